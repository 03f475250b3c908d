//! Finds the flaws in a file of the log: the bytes that fail the checks of its header, records or table.
//!
//! These checks alone decide what is damaged. Parity is asked only where they have failed, so parity that
//! is out of date cannot change a good byte.

use std::io;
use std::ops::Range;

use duemq_model::record::{ALIGNMENT, SEAL_LEN};
use duemq_model::segment::SegmentHeader;

use super::LogFile;
use crate::file_reader::FileReader;
use crate::log::compacted::{ROW_LEN, TRAILER_LEN, decode_row, decode_trailer};

pub(super) const HEADER: Range<u64> = 0..SegmentHeader::LEN as u64;

/// What a check of a part of a file has found.
pub(super) struct Checked {
    /// Offsets in the file, in order. A compacted file is flawed as a whole, because a record and its
    /// row cannot tell which of them is wrong.
    pub flaws: Vec<Range<u64>>,
    /// The offsets that were checked.
    pub offsets: Range<u64>,
    /// The place to go on from, unless the file has ended.
    pub next: Option<u64>,
}

/// Checks about `len` bytes from a `place` on: an offset in a full segment, or a row of a compacted one.
pub(super) fn check(file: &LogFile, reader: &mut FileReader, place: u64, len: u64) -> io::Result<Checked> {
    if file.name.compacted {
        return Ok(check_compacted(reader, place, len));
    }
    let mut checked = check_full(reader, place..place.saturating_add(len));
    if checked.has_reached_unsealed_end {
        // The parity, or the seal that must be there, tells of bytes that were cut off.
        let sealed_len = file.next_base.map_or(0, |_| reader.len() + SEAL_LEN);
        let has_flawed_end = checked.flaws.last().is_some_and(|flaw| flaw.end >= reader.len());
        let least_len = file.covered_len()?.max(if has_flawed_end { 0 } else { sealed_len });
        if least_len > reader.len() {
            add_flaw(&mut checked.flaws, reader.len()..least_len);
        }
    }
    let FullCheck { mut flaws, offsets, has_ended, .. } = checked;
    flaws.extend(reader.unreadable_pages(offsets.clone()));
    flaws.sort_by_key(|flaw| flaw.start);
    Ok(Checked { flaws, next: (!has_ended).then_some(offsets.end), offsets })
}

struct FullCheck {
    flaws: Vec<Range<u64>>,
    offsets: Range<u64>,
    has_ended: bool,
    has_reached_unsealed_end: bool,
}

/// Checks every record that has a byte within `offsets`.
fn check_full(reader: &mut FileReader, offsets: Range<u64>) -> FullCheck {
    let base = reader.name.base;
    let len = reader.len();
    let start = record_start_before(reader, offsets.start.min(len));
    let mut flaws = Vec::new();
    if start < HEADER.end && !reader.has_header() {
        flaws.push(HEADER);
    }
    let mut offset = start.max(HEADER.end);
    let mut is_sealed = false;
    while offset < offsets.end.min(len) && !is_sealed {
        let record = reader.record(offset, base + offset);
        let end = match record {
            Some(record) => offset + record.len,
            None => aligned(offset..len).find(|&next| reader.has_head(next, base + next)).unwrap_or(len),
        };
        if !record.is_some_and(|record| record.is_intact) {
            add_flaw(&mut flaws, offset..end);
        }
        is_sealed = record.is_some_and(|record| record.is_seal);
        offset = end;
    }
    FullCheck {
        flaws,
        offsets: start..offset,
        has_ended: is_sealed || offset >= len,
        has_reached_unsealed_end: !is_sealed && offset >= len,
    }
}

/// The start of the last undamaged head at or before `offset`, or 0. Damage is thus always found whole.
fn record_start_before(reader: &mut FileReader, offset: u64) -> u64 {
    let base = reader.name.base;
    let candidates = (HEADER.end / ALIGNMENT..=offset / ALIGNMENT).rev().map(|unit| unit * ALIGNMENT);
    let mut starts = candidates.filter(|&start| reader.has_head(start, base + start));
    starts.next().unwrap_or(0)
}

/// The offsets at which a record can start. `offsets` starts at one.
pub(super) fn aligned(offsets: Range<u64>) -> impl Iterator<Item = u64> {
    offsets.step_by(ALIGNMENT as usize)
}

/// Joins a flaw to the one before if they touch. The header stays apart, as it holds no record.
fn add_flaw(flaws: &mut Vec<Range<u64>>, flaw: Range<u64>) {
    match flaws.last_mut() {
        Some(last) if last.end >= flaw.start && *last != HEADER => last.end = last.end.max(flaw.end),
        _ => flaws.push(flaw),
    }
}

fn check_compacted(reader: &mut FileReader, first_row: u64, len: u64) -> Checked {
    let mut table = reader.afresh();
    let whole = 0..reader.len().max(HEADER.end);
    let checked = check_rows(reader, &mut table, first_row, len);
    let is_readable = [&*reader, &table].iter().all(|part| part.unreadable_pages(whole.clone()).count() == 0);
    let flawed = Checked { flaws: vec![whole.clone()], offsets: whole, next: None };
    checked.filter(|_| is_readable).unwrap_or(flawed)
}

/// `None` at the first flaw.
fn check_rows(reader: &mut FileReader, table: &mut FileReader, first_row: u64, len: u64) -> Option<Checked> {
    let (count, table_start) = locate_table(table)?;
    let base = reader.name.base;
    let mut row = |number| decode_row(base, table.bytes(table_start + number * ROW_LEN, ROW_LEN));
    // A place from before the file was rewritten may lie beyond it.
    let first_row = if first_row < count { first_row } else { 0 };
    let start = if first_row == 0 { reader.has_header().then_some(0)? } else { row(first_row)?.1 };

    let mut offset = start.max(HEADER.end);
    for number in first_row..count {
        let (position, _) = row(number).filter(|&(_, at)| at == offset)?;
        if offset - start >= len && number > first_row {
            return Some(Checked { flaws: Vec::new(), offsets: start..offset, next: Some(number) });
        }
        offset += reader.record(offset, position).filter(|record| record.is_intact)?.len;
    }
    (offset <= table_start).then(|| Checked { flaws: Vec::new(), offsets: start..reader.len(), next: None })
}

/// The number of rows in a compacted file and the offset of the first, if its last bytes are undamaged.
pub(super) fn locate_table(reader: &mut FileReader) -> Option<(u64, u64)> {
    let trailer_start = reader.len().checked_sub(TRAILER_LEN)?;
    let [a, b, c] = decode_trailer(reader.bytes(trailer_start, TRAILER_LEN))?;
    let count = (a > 0 && a == b && a == c).then_some(u64::from(a))?;
    Some((count, trailer_start.checked_sub(count * ROW_LEN)?))
}
