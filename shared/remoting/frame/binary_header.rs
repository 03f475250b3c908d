//! Reading a header in RocketMQ's own binary encoding.

use std::borrow::Cow;

use bytes::Buf;
use duemq_model::limits;

use super::{Encoding, FieldList, Frame, Kind};

/// The names of clients' languages, by their number in a binary header.
const LANGUAGES: [&str; 14] = [
    "JAVA", "CPP", "DOTNET", "PYTHON", "DELPHI", "ERLANG", "RUBY", "OTHER", "HTTP", "GO", "PHP", "OMS",
    "RUST", "NODE_JS",
];

/// Gives a frame without its body, or `None` if the header is cut short.
pub(super) fn read<'a>(mut input: &'a [u8], mut fields: FieldList<'a>) -> Option<Frame<'a>> {
    let code = input.try_get_i16().ok()?;
    let language = input.try_get_u8().ok()?;
    let version = input.try_get_i16().ok()?;
    let opaque = input.try_get_i32().ok()?;
    let flag = input.try_get_i32().ok()?;
    let remark = take_text::<4>(&mut input)?;
    let fields_len = input.try_get_u32().ok()? as usize;

    let mut input = input.get(..fields_len)?;
    let mut has_invalid_text = was_repaired(&remark);
    // One field beyond the limit is enough for the caller to refuse the header.
    while !input.is_empty() && fields.len() <= limits::FIELDS {
        let key = take_text::<2>(&mut input)?;
        let value = take_text::<4>(&mut input)?;
        has_invalid_text |= was_repaired(&key) || was_repaired(&value);
        fields.push((key, value));
    }
    Some(Frame {
        encoding: Encoding::Binary,
        kind: Kind::of_flag(flag),
        code: code.into(),
        language: LANGUAGES.get(usize::from(language)).copied().unwrap_or_default().into(),
        version: version.into(),
        opaque,
        remark,
        fields,
        body: Cow::default(),
        has_invalid_text,
    })
}

/// Takes a big-endian length and that many bytes of text. What is not UTF-8 becomes U+FFFD.
#[inline(always)]
fn take_text<'a, const LENGTH_BYTES: usize>(input: &mut &'a [u8]) -> Option<Cow<'a, str>> {
    let len = input.split_off(..LENGTH_BYTES)?.iter().fold(0, |len, &byte| len << 8 | usize::from(byte));
    let (text, _had_errors) = encoding_rs::UTF_8.decode_without_bom_handling(input.split_off(..len)?);
    Some(text)
}

/// `take_text` copies only the text that it has to repair.
#[allow(clippy::ptr_arg, reason = "it is the variant that tells")]
fn was_repaired(text: &Cow<str>) -> bool {
    matches!(text, Cow::Owned(_))
}
