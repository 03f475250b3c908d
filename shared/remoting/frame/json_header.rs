//! Reading a header in JSON, which is the Java client's default.

use std::borrow::Cow;
use std::fmt;

use duemq_model::limits;
use serde::Deserialize;
use serde::de::{self, Deserializer, Error as _, MapAccess, Visitor};
use serde_json::value::RawValue;
use smallvec::SmallVec;

use super::decoder::USUAL_FIELD_COUNT;
use super::{Encoding, FieldList, Frame, Kind, Malformed};

/// A longer name of a language is dropped, because the broker keeps it for each member of a group.
const LANGUAGE_LEN_MAX: usize = 16;

#[derive(Deserialize)]
#[serde(bound(deserialize = "'a: 'de"))]
struct JsonHeader<'a> {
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
    fields: Option<RawFields<'a>>,
}

/// Gives a frame without its body.
/// `unescaped` takes the first value that has escapes, and others are allocated.
pub(super) fn read<'a>(
    header: &'a [u8],
    fields: FieldList<'a>,
    unescaped: Option<&'a mut String>,
) -> Result<Frame<'a>, Malformed> {
    parse(header, fields, unescaped)
        .or_else(|error| parse_repaired(header).ok_or_else(|| Malformed(format!("bad header: {error}"))))
}

fn parse<'a>(
    header: &'a [u8],
    mut fields: FieldList<'a>,
    mut unescaped: Option<&'a mut String>,
) -> serde_json::Result<Frame<'a>> {
    let mut header: JsonHeader = serde_json::from_slice(header)?;
    if let Some(RawFields(raw_fields)) = &mut header.fields {
        for (key, value) in raw_fields.drain(..) {
            fields.push((key, text_of(value, &mut unescaped)?));
        }
    }
    Ok(Frame {
        encoding: Encoding::Json,
        kind: Kind::of_flag(header.flag),
        code: header.code,
        language: header.language.0.filter(|name| name.len() <= LANGUAGE_LEN_MAX).unwrap_or_default(),
        version: header.version,
        opaque: header.opaque,
        remark: header.remark.0.unwrap_or_default(),
        fields,
        body: Cow::default(),
        has_invalid_text: false,
    })
}

/// Reads a header whose only fault is its text: bytes that are not UTF-8, or half a surrogate pair.
#[cold]
fn parse_repaired(header: &[u8]) -> Option<Frame<'static>> {
    let repaired = without_surrogates(&String::from_utf8_lossy(header));
    let frame = parse(repaired.as_bytes(), Vec::new(), None).ok()?;
    Some(Frame { has_invalid_text: true, ..frame.into_owned() })
}

/// Replaces each escape from `\uD800` to `\uDFFF` in JSON with U+FFFD.
fn without_surrogates(mut json: &str) -> String {
    let mut repaired = String::with_capacity(json.len());
    while let Some((before, escape)) = json.split_once('\\') {
        repaired.push_str(before);
        if let Some((0xD800..=0xDFFF, rest)) = split_code_unit(escape) {
            repaired.push(char::REPLACEMENT_CHARACTER);
            json = rest;
        } else {
            // The escaped character may be a backslash, which starts no escape of its own.
            let (escaped, rest) = escape.split_at(escape.ceil_char_boundary(1));
            repaired.push('\\');
            repaired.push_str(escaped);
            json = rest;
        }
    }
    repaired + json
}

/// A field's value as text. `buffer` is used, and taken, if the value has escapes.
fn text_of<'a>(value: &'a RawValue, buffer: &mut Option<&'a mut String>) -> serde_json::Result<Cow<'a, str>> {
    let json = value.get();
    let Some(text) = json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        // The C++ client writes numbers and booleans without quotes.
        let is_whole_number = json.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        if is_whole_number || matches!(json, "true" | "false") {
            return Ok(json.into());
        }
        return Err(serde_json::Error::custom("a field is not a string, whole number or boolean"));
    };
    if !text.contains('\\') {
        return Ok(text.into());
    }
    if let Some(buffer) = buffer.take()
        && unescape(text, buffer).is_some()
    {
        return Ok(buffer.as_str().into());
    }
    serde_json::from_str(json).map(Cow::Owned)
}

/// Puts the inside of a JSON string in `out`, which serde would allocate anew for each frame.
/// Gives `None` for an escaped surrogate, which is rare and left to serde.
fn unescape(mut text: &str, out: &mut String) -> Option<()> {
    out.clear();
    // The stretches between escapes are short, so a plain loop beats a search that has to be set up.
    while let Some(backslash) = text.bytes().position(|byte| byte == b'\\') {
        out.push_str(&text[..backslash]);
        let escape = &text[backslash + 1..];
        if let Some((unit, rest)) = split_code_unit(escape) {
            out.push(char::from_u32(unit.into())?);
            text = rest;
            continue;
        }
        let (letter, rest) = escape.split_at_checked(1)?;
        out.push_str(match letter {
            "b" => "\u{8}",
            "f" => "\u{c}",
            "n" => "\n",
            "r" => "\r",
            "t" => "\t",
            itself => itself,
        });
        text = rest;
    }
    out.push_str(text);
    Some(())
}

/// Reads `u` and four hex digits, and gives their number and what follows.
fn split_code_unit(escape: &str) -> Option<(u16, &str)> {
    let (digits, rest) = escape.strip_prefix('u')?.split_at_checked(4)?;
    Some((u16::from_str_radix(digits, 16).ok()?, rest))
}

/// The members of `extFields` that are not `null`, with their values still in JSON.
struct RawFields<'a>(SmallVec<[(Cow<'a, str>, &'a RawValue); USUAL_FIELD_COUNT]>);

impl<'de> Deserialize<'de> for RawFields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(RawFieldsVisitor)
    }
}

struct RawFieldsVisitor;

impl<'de> Visitor<'de> for RawFieldsVisitor {
    type Value = RawFields<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut fields = SmallVec::new();
        while let Some((Scalar(key), value)) = map.next_entry::<_, &RawValue>()? {
            // One field beyond the limit is enough for the caller to refuse the header.
            if value.get() != "null" && fields.len() <= limits::FIELDS {
                fields.push((key.unwrap_or_default(), value));
            }
        }
        Ok(RawFields(fields))
    }
}

/// Reads a member of a body that clients give as a number or as text. A list or an object is an error.
pub fn scalar<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(Scalar::deserialize(deserializer)?.0.unwrap_or_default().into())
}

/// A JSON scalar as text, because the C++ client mixes numbers with strings. `null` is `None`.
#[derive(Default)]
struct Scalar<'a>(Option<Cow<'a, str>>);

impl<'de: 'a, 'a> Deserialize<'de> for Scalar<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ScalarVisitor)
    }
}

struct ScalarVisitor;

impl Scalar<'_> {
    fn printed(value: impl ToString) -> Self {
        Scalar(Some(Cow::Owned(value.to_string())))
    }
}

impl<'de> Visitor<'de> for ScalarVisitor {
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

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Scalar::printed(text))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self::Value, E> {
        Ok(Scalar::printed(number))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
        Ok(Scalar::printed(number))
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Self::Value, E> {
        Ok(Scalar::printed(value))
    }
}
