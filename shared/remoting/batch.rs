//! The body of a send that holds several messages.

use bytes::{Buf, BufMut};
use duemq_core::command::BatchEntry;

/// Each entry starts with its size, a magic number and a checksum. Clients leave the last two at zero.
const UNUSED_PREFIX_LEN: usize = 12;

/// The messages of a batch.
/// An entry that is cut short, or whose properties are not UTF-8, is `None` and the last.
pub fn entries(mut input: &[u8]) -> impl Iterator<Item = Option<BatchEntry<'_>>> {
    std::iter::from_fn(move || {
        if input.is_empty() {
            return None;
        }
        let entry = take_entry(&mut input);
        if entry.is_none() {
            input = &[];
        }
        Some(entry)
    })
}

/// Appends one message to a batch's body. Its properties are at most `limits::PROPERTIES` long.
pub fn write_entry(entry: BatchEntry, out: &mut Vec<u8>) {
    let len = UNUSED_PREFIX_LEN + 4 + 4 + entry.body.len() + 2 + entry.properties.len();
    out.put_u32(len as u32);
    out.put_bytes(0, UNUSED_PREFIX_LEN - 4);
    out.put_i32(entry.flag);
    out.put_u32(entry.body.len() as u32);
    out.put_slice(entry.body);
    out.put_u16(entry.properties.len() as u16);
    out.put_slice(entry.properties.as_bytes());
}

fn take_entry<'a>(input: &mut &'a [u8]) -> Option<BatchEntry<'a>> {
    input.split_off(..UNUSED_PREFIX_LEN)?;
    let flag = input.try_get_i32().ok()?;
    let body_len = input.try_get_u32().ok()?;
    let body = input.split_off(..body_len as usize)?;
    let properties_len = input.try_get_u16().ok()?;
    let properties = str::from_utf8(input.split_off(..properties_len.into())?).ok()?;
    Some(BatchEntry { flag, properties, body })
}
