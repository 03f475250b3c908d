//! The body of a send that holds several messages.

use bytes::Buf;

pub struct BatchEntry<'a> {
    pub flag: i32,
    pub properties: &'a str,
    pub body: &'a [u8],
}

/// An entry that is cut short, or whose properties are not text, is `None` and ends the row.
pub fn entries(mut input: &[u8]) -> impl Iterator<Item = Option<BatchEntry<'_>>> {
    std::iter::from_fn(move || {
        let entry = (!input.is_empty()).then(|| entry(&mut input))?;
        input = if entry.is_some() { input } else { &[] };
        Some(entry)
    })
}

fn entry<'a>(input: &mut &'a [u8]) -> Option<BatchEntry<'a>> {
    let _size_magic_and_checksum = input.split_off(..12)?;
    let (flag, body_len) = (input.try_get_i32().ok()?, input.try_get_u32().ok()?);
    let (body, properties_len) = (input.split_off(..body_len as usize)?, input.try_get_u16().ok()?);
    Some(BatchEntry {
        flag,
        body,
        properties: str::from_utf8(input.split_off(..properties_len.into())?).ok()?,
    })
}
