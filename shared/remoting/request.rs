//! Reading a frame: a request at the broker, or a reply at a client.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use bytes::Buf;
use duemq_model::limits;
use duemq_model::names::NameError;
use serde::Deserialize;
use serde::de::{self, DeserializeOwned, Deserializer, MapAccess, Visitor};

use crate::codes::result;
use crate::frame::{Encoding, Extent, FLAG_ONE_WAY, FLAG_REPLY, Kind, PREFIX};

/// Bytes that are not the protocol. Nothing after them can be trusted.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub String);

/// A result other than success, and its cause in words.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Refusal {
    pub code: i32,
    pub cause: String,
}

impl Refusal {
    pub fn new(code: i32, cause: impl Into<String>) -> Refusal {
        const LONGEST_CAUSE: usize = 3000;
        let mut cause = cause.into();
        cause.truncate(cause.floor_char_boundary(LONGEST_CAUSE));
        Refusal { code, cause }
    }
}

impl From<NameError> for Refusal {
    fn from(error: NameError) -> Refusal {
        let code = match error {
            NameError::TooLong { .. } => result::OVER_LIMIT,
            NameError::Malformed { .. } => result::ERROR,
            NameError::Reserved(_) | NameError::ReservedForLevels => result::NO_PERMISSION,
        };
        Refusal::new(code, error.to_string())
    }
}

#[derive(Clone, Debug)]
pub struct Frame<'a> {
    pub encoding: Encoding,
    pub kind: Kind,
    pub code: i32,
    pub language: Cow<'a, str>,
    pub version: i32,
    pub opaque: i32,
    pub remark: Cow<'a, str>,
    fields: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    pub body: Cow<'a, [u8]>,
    /// Text in the header was not UTF-8, and has U+FFFD where it was not. The frame can be answered, but not acted on.
    pub has_invalid_text: bool,
}

impl<'a> Frame<'a> {
    /// `bytes` starts with the frame and holds its header. The body is as much of it as is there.
    pub fn decode(bytes: &'a [u8], extent: Extent) -> Result<Frame<'a>, Malformed> {
        let raw = &bytes[PREFIX..extent.header_end];
        let header = match extent.encoding {
            Encoding::Json => match serde_json::from_slice(raw) {
                Ok(header) => header,
                Err(error) => Header::from_repaired_json(raw)
                    .ok_or_else(|| Malformed(format!("bad header: {error}")))?,
            },
            Encoding::Binary => {
                Header::from_binary(raw).ok_or_else(|| Malformed("a binary header is cut short".into()))?
            }
        };
        if header.fields.as_ref().is_some_and(|fields| fields.0.len() > limits::FIELDS) {
            return Err(Malformed(format!("a header has more than {} fields", limits::FIELDS)));
        }
        Ok(Frame {
            encoding: extent.encoding,
            kind: match header.flag {
                flag if flag & FLAG_REPLY != 0 => Kind::Reply,
                flag if flag & FLAG_ONE_WAY != 0 => Kind::OneWay,
                _ => Kind::Request,
            },
            code: header.code,
            language: header.language.0.filter(|name| name.len() <= LONGEST_LANGUAGE).unwrap_or_default(),
            version: header.version,
            opaque: header.opaque,
            remark: header.remark.0.unwrap_or_default(),
            fields: header.fields.map(|fields| fields.0).unwrap_or_default(),
            body: Cow::Borrowed(&bytes[extent.header_end..extent.end.min(bytes.len())]),
            has_invalid_text: header.has_invalid_text,
        })
    }

    pub fn into_owned(self) -> Frame<'static> {
        let own = |text: Cow<str>| Cow::Owned(text.into_owned());
        Frame {
            language: own(self.language),
            remark: own(self.remark),
            fields: self.fields.into_iter().map(|(key, value)| (own(key), own(value))).collect(),
            body: Cow::Owned(self.body.into_owned()),
            ..self
        }
    }

    /// The bytes in its fields and body.
    pub fn size(&self) -> usize {
        self.body.len()
            + self.remark.len()
            + self
                .fields
                .iter()
                .map(|field| size_of_val(field) + field.0.len() + field.1.len())
                .sum::<usize>()
    }

    /// In the order in which they were sent. Of two with one key, the first counts.
    pub fn fields(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        self.fields.iter().map(|(key, value)| (key.as_ref(), value.as_ref()))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.fields.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_ref())
    }

    pub fn text(&self, key: &str) -> Result<&str, Refusal> {
        self.get(key).ok_or_else(|| missing(key))
    }

    pub fn number<T: FromStr>(&self, key: &str) -> Result<T, Refusal> {
        Field { key, value: self.get(key) }.number()
    }

    pub fn optional_number<T: FromStr>(&self, key: &str) -> Result<Option<T>, Refusal> {
        Field { key, value: self.get(key) }.optional_number()
    }

    pub fn json_body<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        serde_json::from_slice(&self.body)
            .map_err(|error| Refusal::new(result::ERROR, format!("bad body: {error}")))
    }
}

/// A field that has been looked for.
pub struct Field<'a, 'k> {
    pub key: &'k str,
    pub value: Option<&'a str>,
}

impl<'a> Field<'a, '_> {
    pub fn text(&self) -> Result<&'a str, Refusal> {
        self.value.ok_or_else(|| missing(self.key))
    }

    pub fn number<T: FromStr>(&self) -> Result<T, Refusal> {
        let (key, text) = (self.key, self.text()?);
        text.parse().map_err(|_| {
            Refusal::new(result::ERROR, format!("the field {key} is not a number in its range: {text:?}"))
        })
    }

    pub fn optional_number<T: FromStr>(&self) -> Result<Option<T>, Refusal> {
        self.value.map(|_| self.number()).transpose()
    }
}

fn missing(key: &str) -> Refusal {
    Refusal::new(result::ERROR, format!("the field {key} is missing"))
}

#[derive(Deserialize)]
struct Header<'a> {
    code: i32,
    #[serde(default, borrow)]
    language: Scalar<'a>,
    #[serde(default)]
    version: i32,
    #[serde(default)]
    opaque: i32,
    #[serde(default)]
    flag: i32,
    #[serde(default, borrow)]
    remark: Scalar<'a>,
    #[serde(default, borrow, rename = "extFields")]
    fields: Option<NamedFields<'a>>,
    #[serde(skip)]
    has_invalid_text: bool,
}

impl<'a> Header<'a> {
    /// Reads a JSON header whose only fault is its text: bytes that are not UTF-8, or half a surrogate pair.
    #[cold]
    fn from_repaired_json(raw: &[u8]) -> Option<Header<'static>> {
        let repaired = without_surrogates(&String::from_utf8_lossy(raw));
        let header: Header = serde_json::from_str(&repaired).ok()?;
        let own = |text: Cow<str>| Cow::Owned(text.into_owned());
        let own_fields = |fields: NamedFields| {
            NamedFields(fields.0.into_iter().map(|(key, value)| (own(key), own(value))).collect())
        };
        Some(Header {
            code: header.code,
            language: Scalar(header.language.0.map(own)),
            version: header.version,
            opaque: header.opaque,
            flag: header.flag,
            remark: Scalar(header.remark.0.map(own)),
            fields: header.fields.map(own_fields),
            has_invalid_text: true,
        })
    }

    fn from_binary(mut input: &'a [u8]) -> Option<Header<'a>> {
        #[inline(always)]
        fn text<'a, const LENGTH_BYTES: usize>(input: &mut &'a [u8]) -> Option<Cow<'a, str>> {
            let len =
                input.split_off(..LENGTH_BYTES)?.iter().fold(0, |len, &byte| len << 8 | usize::from(byte));
            input.split_off(..len).map(|bytes| encoding_rs::UTF_8.decode_without_bom_handling(bytes).0)
        }
        let code = input.try_get_i16().ok()?.into();
        let language = Scalar(LANGUAGES.get(usize::from(input.try_get_u8().ok()?)).map(|&name| name.into()));
        let version = input.try_get_i16().ok()?.into();
        let (opaque, flag) = (input.try_get_i32().ok()?, input.try_get_i32().ok()?);
        let remark = Scalar(Some(text::<4>(&mut input)?));
        let len = input.try_get_u32().ok()? as usize;
        let mut input = input.get(..len)?;
        let mut fields = Vec::with_capacity(USUAL_FIELDS);
        while !input.is_empty() && fields.len() <= limits::FIELDS {
            fields.push((text::<2>(&mut input)?, text::<4>(&mut input)?));
        }
        // Decoding copies only the text that it has to repair.
        let is_repaired = |text: &Cow<str>| matches!(text, Cow::Owned(_));
        let has_invalid_text = remark.0.as_ref().is_some_and(is_repaired)
            || fields.iter().any(|(key, value)| is_repaired(key) || is_repaired(value));
        let fields = Some(NamedFields(fields));
        Some(Header { code, language, version, opaque, flag, remark, fields, has_invalid_text })
    }
}

/// Replaces each escape from `\uD800` to `\uDFFF` in JSON with U+FFFD.
fn without_surrogates(mut json: &str) -> String {
    let mut repaired = String::with_capacity(json.len());
    while let Some((before, escape)) = json.split_once('\\') {
        repaired.push_str(before);
        let unit = escape.strip_prefix('u').and_then(|hex| u16::from_str_radix(hex.get(..4)?, 16).ok());
        if matches!(unit, Some(0xD800..=0xDFFF)) {
            repaired.push(char::REPLACEMENT_CHARACTER);
            json = &escape["uD800".len()..];
        } else {
            // The escaped character may be a backslash, which starts no escape of its own.
            let mut rest = escape.chars();
            repaired.push('\\');
            repaired.extend(rest.next());
            json = rest.as_str();
        }
    }
    repaired + json
}

const LANGUAGES: [&str; 14] = [
    "JAVA", "CPP", "DOTNET", "PYTHON", "DELPHI", "ERLANG", "RUBY", "OTHER", "HTTP", "GO", "PHP", "OMS",
    "RUST", "NODE_JS",
];
const LONGEST_LANGUAGE: usize = 16;
const USUAL_FIELDS: usize = 16;

struct NamedFields<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl<'de: 'a, 'a> Deserialize<'de> for NamedFields<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Pairs;
        impl<'de> Visitor<'de> for Pairs {
            type Value = NamedFields<'de>;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }
            fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
                let mut fields = Vec::with_capacity(USUAL_FIELDS);
                while let Some((Scalar(key), Scalar(value))) = map.next_entry()? {
                    fields.extend(key.zip(value).filter(|_| fields.len() <= limits::FIELDS));
                }
                Ok(NamedFields(fields))
            }
        }
        deserializer.deserialize_map(Pairs)
    }
}

/// For a member of a body that clients give as a number or as text. A list or an object is an error.
pub fn scalar<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(Scalar::deserialize(deserializer)?.0.unwrap_or_default().into())
}

/// A JSON scalar as text, since the C++ client mixes numbers with strings. `null` is no text.
#[derive(Default)]
struct Scalar<'a>(Option<Cow<'a, str>>);

impl<'de: 'a, 'a> Deserialize<'de> for Scalar<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        macro_rules! as_text {
            ($($visit:ident: $type:ty),*) => {$(
                fn $visit<E: de::Error>(self, value: $type) -> Result<Self::Value, E> {
                    Ok(Scalar(Some(Cow::Owned(value.to_string()))))
                }
            )*};
        }
        struct Text;
        impl<'de> Visitor<'de> for Text {
            type Value = Scalar<'de>;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string, whole number or boolean")
            }
            fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Self::Value, E> {
                Ok(Scalar(Some(Cow::Borrowed(text))))
            }
            fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
                Ok(Scalar(None))
            }
            as_text!(visit_str: &str, visit_i64: i64, visit_u64: u64, visit_bool: bool);
        }
        deserializer.deserialize_any(Text)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::frame::Outgoing;

    fn decode(bytes: &[u8]) -> Option<Frame<'_>> {
        let extent = Extent::of(bytes).ok()?.filter(|extent| extent.end <= bytes.len())?;
        Frame::decode(bytes, extent).ok()
    }

    #[test]
    fn a_header_may_hold_bare_numbers_nulls_and_unknown_keys() {
        let header = br#"{"code":310,"extFields":{"b":"t","e":3,"m":false,"x":null},"remark":null,"more":[1]}
"#;
        let len = header.len() as u32;
        let bytes = [&(len + 4).to_be_bytes(), &len.to_be_bytes(), &header[..]].concat();
        let frame = decode(&bytes).unwrap();
        assert_eq!(
            (frame.code, frame.get("e"), frame.get("m"), frame.get("x")),
            (310, Some("3"), Some("false"), None)
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_frame_reads_back_and_a_spoiled_one_never_panics(
            binary: bool, opaque: i32, number: i64, text in "(?s).*", body: Vec<u8>, spoil: (usize, u8),
        ) {
            let encoding = if binary { Encoding::Binary } else { Encoding::Json };
            let fields = [("text", text.as_str().into()), ("number", number.into())];
            let mut bytes = Vec::new();
            Outgoing { encoding, kind: Kind::OneWay, code: 310, opaque, remark: &text, fields: &fields }
                .write(&mut bytes, |out| out.extend(&body));
            let frame = decode(&bytes).unwrap();
            prop_assert_eq!((frame.kind, frame.code, frame.opaque), (Kind::OneWay, 310, opaque));
            prop_assert_eq!((&*frame.remark, frame.get("text"), &*frame.body), (&*text, Some(&*text), &*body));
            prop_assert_eq!(frame.number::<i64>("number").unwrap(), number);
            let at = spoil.0 % bytes.len();
            bytes[at] = spoil.1;
            decode(&bytes);
        }
    }
}
