//! Finds the records of a compacted file without trusting its table.
//!
//! The records follow each other without gaps, in the order of their positions. Where no row tells a
//! record's position, the position is searched for, as only the right one makes the record pass its check.

use std::collections::BTreeMap;
use std::ops::Range;

use duemq_model::record::ALIGNMENT;
use duemq_model::segment::SegmentHeader;
use duemq_model::units::Position;

use super::LogFile;
use super::check::{HEADER, aligned};
use crate::file_reader::FileReader;
use crate::log::compacted::{ROW_LEN, TRAILER_LEN, decode_row, encode_table};
use crate::{SegmentName, Store, read_header};

/// No record that compaction keeps is shorter, which bounds the share of the file that the table takes.
const MIN_RECORD_LEN: u64 = 24;

/// What is left of a compacted file.
pub(super) struct Salvage {
    base: Position,
    /// The position and the offset of each record, with those that are damaged as far as they are known.
    rows: Vec<(Position, u64)>,
    pub gaps: Vec<Gap>,
    /// The table must not start before this offset.
    records_end: u64,
    file_len: u64,
}

/// Bytes between two good records that hold no good record.
pub(super) struct Gap {
    pub offsets: Range<u64>,
    /// The lost records lay somewhere in here.
    pub positions: Range<Position>,
    /// The position and the offset of each lost record that still has its row or its head.
    pub known: Vec<(Position, u64)>,
}

impl Salvage {
    pub fn of(reader: &mut FileReader, file: &LogFile) -> Salvage {
        Salvage::without(reader, file, &[])
    }

    /// The same, with no search in stretches at the file's end that are known to be `lost`. That search
    /// has failed before, and takes long.
    pub fn without(reader: &mut FileReader, file: &LogFile, lost: &[Range<Position>]) -> Salvage {
        let positions = file.positions();
        let lost_end = lost.iter().find(|lost| lost.start < positions.end && positions.end <= lost.end);
        let search_end = lost_end.map_or_else(|| search_end(file), |lost| lost.start);
        let base = positions.start;
        let old_rows = read_possible_rows(reader);
        let confirmed = old_rows.iter().filter(|&&(offset, position)| reader.has_head(offset, position));
        let confirmed: BTreeMap<u64, Position> = confirmed.copied().collect();

        let file_len = reader.len();
        let mut salvage =
            Salvage { base, rows: Vec::new(), gaps: Vec::new(), records_end: HEADER.end, file_len };
        let mut next_position = base + HEADER.end;
        while let Some((position, offset)) = find_record(
            reader,
            salvage.records_end,
            next_position..positions.end,
            search_end,
            &confirmed,
            &old_rows,
        ) {
            if offset > salvage.records_end {
                salvage.add_gap(salvage.records_end..offset, next_position..position, &old_rows);
            }
            let Some(record) = reader.record(offset, position) else { break };
            salvage.rows.push((position, offset));
            salvage.records_end = (offset + record.len).min(file_len.next_multiple_of(ALIGNMENT));
            next_position = position + record.len;
            if !record.is_intact {
                let offsets = offset..salvage.records_end;
                salvage.gaps.push(Gap {
                    offsets,
                    positions: position..next_position,
                    known: vec![(position, offset)],
                });
            }
        }

        let end = salvage.records_end;
        let starts_table =
            decode_row(base, reader.bytes(end, ROW_LEN)).is_some_and(|(_, at)| at == HEADER.end);
        if !starts_table && end + salvage.table_len() != file_len {
            let gap_end = file_len.saturating_sub(salvage.table_len() + ROW_LEN).max(end + ALIGNMENT);
            salvage.add_gap(end..gap_end, next_position..positions.end, &old_rows);
            salvage.records_end += ALIGNMENT;
        }
        salvage
    }

    /// The offset and the bytes of a table for these records. It ends where the file does, if it fits.
    pub fn table(&self) -> (u64, Vec<u8>) {
        let offset = self.file_len.saturating_sub(self.table_len()).next_multiple_of(ALIGNMENT);
        (offset.max(self.records_end), encode_table(self.base, &self.rows))
    }

    fn table_len(&self) -> u64 {
        self.rows.len() as u64 * ROW_LEN + TRAILER_LEN
    }

    /// A gap keeps at least one row, so that the log's readers come upon the damage.
    fn add_gap(&mut self, offsets: Range<u64>, positions: Range<Position>, old_rows: &[(u64, Position)]) {
        let first = old_rows.partition_point(|&(offset, _)| offset < offsets.start);
        let mut known: Vec<(Position, u64)> = Vec::new();
        for &(offset, position) in old_rows[first..].iter().take_while(|(offset, _)| *offset < offsets.end) {
            let follows = known.last().is_none_or(|&(before, at)| {
                offset >= at + MIN_RECORD_LEN && position - before >= offset - at
            });
            if follows && positions.contains(&position) {
                known.push((position, offset));
            }
        }
        if known.first().is_none_or(|&(_, offset)| offset != offsets.start) {
            known.retain(|&(position, _)| position > positions.start);
            self.rows.push((positions.start, offsets.start));
        }
        self.rows.extend(&known);
        self.gaps.push(Gap { offsets, positions, known });
    }
}

/// Reads the end of the file as rows, as far back as the table can reach. Sorted, with the offset first.
fn read_possible_rows(reader: &mut FileReader) -> Vec<(u64, Position)> {
    let len = reader.len();
    let base = reader.name.base;
    let max_table_len = len / MIN_RECORD_LEN * ROW_LEN + TRAILER_LEN;
    let start = len.saturating_sub(max_table_len) / ALIGNMENT * ALIGNMENT;
    let mut found = BTreeMap::new();
    for row_offset in aligned(start..len) {
        if let Some((position, offset)) = decode_row(base, reader.bytes(row_offset, ROW_LEN))
            && (HEADER.end..row_offset).contains(&offset)
            && offset.is_multiple_of(ALIGNMENT)
            && position.0.is_multiple_of(ALIGNMENT)
            // Compaction only ever moves a record towards the start of its file.
            && position - base >= offset
        {
            found.insert(row_offset, (offset, position));
        }
    }
    // Eight bytes of a record can pass for a row, but hardly for one that is next to another or to the trailer.
    let is_in_table = |row_offset: u64, row: (u64, Position)| {
        found.get(&(row_offset - ROW_LEN)).is_some_and(|before| before.0 < row.0)
            || found.get(&(row_offset + ROW_LEN)).is_some_and(|after| after.0 > row.0)
            || row_offset + ROW_LEN + TRAILER_LEN == len
    };
    let mut rows: Vec<_> = found
        .iter()
        .filter(|&(&row_offset, &row)| is_in_table(row_offset, row))
        .map(|(_, &row)| row)
        .collect();
    rows.sort_unstable();
    rows
}

/// The position and the offset of the first record with a good head from the offset `from` on.
fn find_record(
    reader: &mut FileReader,
    from: u64,
    positions: Range<Position>,
    search_end: Position,
    confirmed: &BTreeMap<u64, Position>,
    old_rows: &[(u64, Position)],
) -> Option<(Position, u64)> {
    let next_confirmed = confirmed.range(from..).find(|(_, position)| positions.contains(position));
    let next_confirmed = next_confirmed.map(|(&offset, &position)| (position, offset));
    let (last_position, last_offset) = next_confirmed.unwrap_or((positions.end, reader.len()));
    let secret = reader.secret();
    let base = reader.name.base;
    let searched = aligned(from..last_offset).find_map(|offset| {
        let prefix = reader.prefix(offset)?;
        let front = reader.bytes(offset, prefix.front_len());
        let possible = positions.start..last_position;
        let search = |positions| prefix.search_position(secret, positions, front);
        let position = match old_rows.binary_search_by_key(&offset, |&(offset, _)| offset) {
            // The row has its offset, so it is the head that is damaged, or else a small part of the row.
            // To try every position in vain would take seconds, at each attempt to mend the file.
            Ok(row) => one_byte_from(old_rows[row].1 - base)
                .map(|distance| base + distance)
                .filter(|position| possible.contains(position))
                .find_map(|position| search(position..position + 1)),
            Err(_) => search(possible.start..possible.end.min(search_end)),
        };
        Some((position?, offset))
    });
    searched.or(next_confirmed)
}

/// How far a position that no row tells is searched for. Where the next segment's base is too far away
/// to tell the span that the file once had, as after a restore, it is taken to be no longer than the
/// store's others.
fn search_end(file: &LogFile) -> Position {
    let Range { start, end } = file.positions();
    if end - start < SegmentHeader::MAX_SPAN {
        return end;
    }
    let Store { layout, storage, .. } = file.store;
    let names = SegmentName::list(&**storage, layout.log()).unwrap_or_default();
    let headers = names.iter().filter_map(|name| read_header(&**storage, &name.path(layout.log())).ok()?);
    headers.map(|header| header.span).filter(|&span| span > 0).max().map_or(end, |span| start + span)
}

/// The numbers that differ from a row's `distance` in at most one of its four bytes.
fn one_byte_from(distance: u64) -> impl Iterator<Item = u64> {
    let with_any_byte =
        move |shift: u32| (0..=0xff_u64).map(move |byte| distance & !(0xff << shift) | byte << shift);
    [0, 8, 16, 24].into_iter().flat_map(with_any_byte)
}
