//! Compacted segments: a header, the records that are still needed, and a table that finds them.
//!
//! The table is at the end of the file, and is followed by its number of rows, written three times.
//! Neither has a checksum. The records have theirs, and a reader takes a vote wherever one damaged
//! number could cost more than one record.

use std::io::{self, Write};
use std::ops::Range;

use duemq_model::record::codec::get;
use duemq_model::segment::SegmentHeader;
use duemq_model::units::Position;

/// Two `u32`: a record's distance from the segment's base, and its offset in the file.
type Row = [u8; 8];
const COUNT_COPIES: usize = 3;
pub(crate) const ROW_LEN: u64 = size_of::<Row>() as u64;
/// The length of the counts that end the file.
pub(crate) const TRAILER_LEN: u64 = (COUNT_COPIES * size_of::<u32>()) as u64;
/// The binary search stops at this many rows, as its votes cannot narrow them further.
const ROWS_SEARCHED_IN_ORDER: usize = 5;

/// The table of a mapped compacted segment.
pub(super) struct RecordTable<'a> {
    base: Position,
    /// The file up to the table.
    records: &'a [u8],
    rows: &'a [Row],
}

impl<'a> RecordTable<'a> {
    /// The table of `file`. It is empty if the end of the file is damaged beyond use.
    pub fn of(file: &'a [u8], base: Position) -> RecordTable<'a> {
        let (records, rows) = split_off_rows(file).unwrap_or_default();
        RecordTable { base, records, rows: rows.as_chunks().0 }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// A record's position, and the file's bytes from that record on.
    pub fn row(&self, number: usize) -> Option<(Position, &'a [u8])> {
        let (position, offset) = decode_row(self.base, self.rows.get(number)?)?;
        Some((position, self.records.get(offset as usize..).unwrap_or_default()))
    }

    /// The numbers of the rows whose records begin at these offsets in the file.
    pub fn rows_at(&self, offsets: Range<u64>) -> Range<usize> {
        let rows_before = |end| {
            self.rows
                .partition_point(|row| decode_row(self.base, row).is_some_and(|(_, offset)| offset < end))
        };
        rows_before(offsets.start)..rows_before(offsets.end)
    }

    /// The number of the first row at or after `position`.
    pub fn first_row_from(&self, position: Position) -> usize {
        let is_before = |number| self.row(number).is_some_and(|(at, _)| at < position);
        let mut rows = 0..self.rows.len();
        while rows.len() > ROWS_SEARCHED_IN_ORDER {
            // Two of three rows decide each step, so that a damaged one costs its own record and no other.
            let middle = rows.start.midpoint(rows.end);
            let votes = (middle - 1..=middle + 1).filter(|&number| is_before(number)).count();
            if votes >= 2 {
                rows.start = middle - 1;
            } else {
                rows.end = middle + 1;
            }
        }
        rows.clone().find(|&number| !is_before(number)).unwrap_or(rows.end)
    }

    /// The file's bytes from the record at `position` on, or none if that record was not kept.
    pub fn find(&self, position: Position) -> &'a [u8] {
        // A damaged row can make the search stop a few rows off.
        let near = self.first_row_from(position);
        let numbers = near.saturating_sub(2)..=near + ROWS_SEARCHED_IN_ORDER;
        let mut rows = numbers.filter_map(|number| self.row(number));
        rows.find(|&(at, _)| at == position).map_or(&[], |(_, bytes)| bytes)
    }
}

/// Splits a file into what comes before the table, and the table's rows.
fn split_off_rows(file: &[u8]) -> Option<(&[u8], &[u8])> {
    let (rest, trailer) = file.split_last_chunk::<{ TRAILER_LEN as usize }>()?;
    let [a, b, c] = decode_trailer(trailer)?;
    // Each bit has the value that at least two of the copies give it.
    let count = (a & b | a & c | b & c) as usize;
    rest.split_at_checked(rest.len().checked_sub(count * size_of::<Row>())?)
}

/// The position and the offset of a record in the segment at `base`.
pub(crate) fn decode_row(base: Position, mut row: &[u8]) -> Option<(Position, u64)> {
    let distance: u32 = get(&mut row)?;
    let offset: u32 = get(&mut row)?;
    Some((base + u64::from(distance), offset.into()))
}

/// The copies of the number of rows.
pub(crate) fn decode_trailer(mut trailer: &[u8]) -> Option<[u32; COUNT_COPIES]> {
    Some([get(&mut trailer)?, get(&mut trailer)?, get(&mut trailer)?])
}

/// The end of a file whose records have these positions and offsets. No span exceeds the 32 bits of a row.
pub(crate) fn encode_table(base: Position, rows: &[(Position, u64)]) -> Vec<u8> {
    let numbers = rows.iter().flat_map(|&(position, offset)| [position - base, offset]);
    let numbers = numbers.chain([rows.len() as u64; COUNT_COPIES]);
    numbers.flat_map(|number| (number as u32).to_le_bytes()).collect()
}

/// Writes a compacted segment from records in the order of their positions.
pub(crate) struct CompactedWriter<W> {
    out: W,
    base: Position,
    /// The length of the file so far.
    len: u64,
    rows: Vec<(Position, u64)>,
}

impl<W: Write> CompactedWriter<W> {
    pub fn new(mut out: W, header: SegmentHeader) -> io::Result<CompactedWriter<W>> {
        out.write_all(&header.encode())?;
        Ok(CompactedWriter { out, base: header.base, len: SegmentHeader::LEN as u64, rows: Vec::new() })
    }

    /// Adds a record. This fails if the record is more than 4 GiB from the segment's base.
    pub fn push(&mut self, position: Position, bytes: &[u8]) -> io::Result<()> {
        u32::try_from(position - self.base).map_err(io::Error::other)?;
        self.rows.push((position, self.len));
        self.len += bytes.len() as u64;
        self.out.write_all(bytes)
    }

    /// Writes the table, and hands back the output, which has yet to be flushed.
    pub fn finish(mut self) -> io::Result<W> {
        self.out.write_all(&encode_table(self.base, &self.rows))?;
        Ok(self.out)
    }
}

#[cfg(test)]
mod tests {
    use duemq_model::record::{Record, Seal, Stored};
    use duemq_model::segment::{FORMAT, StoreSecret};

    use super::*;

    const SECRET: StoreSecret = StoreSecret(1);
    const BASE: Position = Position(1 << 20);

    fn file_with_records_at(positions: &[Position]) -> Vec<u8> {
        let header = SegmentHeader { format: FORMAT, secret: SECRET, base: BASE, span: 0 };
        let mut writer = CompactedWriter::new(Vec::new(), header).unwrap();
        for &position in positions {
            let mut bytes = Vec::new();
            Record::Seal(Seal::Rolled).encode(SECRET, position, &mut bytes);
            writer.push(position, &bytes).unwrap();
        }
        writer.finish().unwrap()
    }

    #[test]
    fn a_flipped_bit_in_the_table_costs_one_record_at_most() {
        let positions: Vec<_> = (1..=37).map(|number| BASE + number * 1000).collect();
        let mut file = file_with_records_at(&positions);
        let count_missing = |file: &[u8]| {
            let table = RecordTable::of(file, BASE);
            positions.iter().filter(|&&at| Stored::decode(SECRET, at, table.find(at)).is_none()).count()
        };
        assert_eq!(count_missing(&file), 0);
        assert!(RecordTable::of(&file, BASE).find(BASE + 1500).is_empty());

        let table_start = file.len() - positions.len() * size_of::<Row>() - COUNT_COPIES * size_of::<u32>();
        for bit in table_start * 8..file.len() * 8 {
            file[bit / 8] ^= 1 << (bit % 8);
            assert!(count_missing(&file) <= 1, "bit {bit}");
            file[bit / 8] ^= 1 << (bit % 8);
        }
    }
}
