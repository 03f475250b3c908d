//! Thin segments: a header, the records that are still needed, and a table that finds them.
//!
//! The table is at the end of the file and is followed by its length, written three times.

use std::io::{self, Write};

use duemq_model::record::Stored;
use duemq_model::record::codec::get;
use duemq_model::segment::SegmentHeader;
use duemq_model::units::Position;

/// A record's distance from the segment's base, and its offset in the file.
type Row = [u8; 8];
const COUNT_COPIES: usize = 3;

pub(super) struct Table<'a> {
    base: Position,
    records: &'a [u8],
    rows: &'a [Row],
}

impl<'a> Table<'a> {
    pub fn of(file: &'a [u8], base: Position) -> Table<'a> {
        let parts = || {
            let (rest, counts) = file.split_last_chunk::<{ 4 * COUNT_COPIES }>()?;
            let counts = &mut counts.as_slice();
            let (a, b, c): (u32, u32, u32) = (get(counts)?, get(counts)?, get(counts)?);
            let count = (a & b | a & c | b & c) as usize;
            rest.split_at_checked(rest.len().checked_sub(count * size_of::<Row>())?)
        };
        let (records, rows) = parts().unwrap_or_default();
        Table { base, records, rows: rows.as_chunks().0 }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// A record's position, and the file's bytes from that record on.
    pub fn row(&self, number: usize) -> Option<(Position, &'a [u8])> {
        let row = &mut self.rows.get(number)?.as_slice();
        let (distance, offset): (u32, u32) = (get(row)?, get(row)?);
        Some((self.base + u64::from(distance), self.records.get(offset as usize..).unwrap_or_default()))
    }

    pub fn first_row_from(&self, position: Position) -> usize {
        // Two of three rows decide each step, so that a damaged one costs its own record and no other.
        let before = |number| self.row(number).is_some_and(|(at, _)| at < position);
        let (mut low, mut high) = (0, self.rows.len());
        while high - low > 5 {
            let middle = (low + high) / 2;
            let votes = (middle - 1..=middle + 1).filter(|&number| before(number)).count();
            if votes >= 2 { low = middle - 1 } else { high = middle + 1 }
        }
        (low..high).find(|&number| !before(number)).unwrap_or(high)
    }

    pub fn find(&self, position: Position) -> &'a [u8] {
        let near = self.first_row_from(position);
        let mut rows = (near.saturating_sub(2)..near + 6).filter_map(|number| self.row(number));
        rows.find(|&(at, _)| at == position).map_or(&[], |(_, bytes)| bytes)
    }
}

/// Writes a thin segment from records in the order of their positions.
pub struct Writer<W> {
    out: W,
    base: Position,
    written: u32,
    table: Vec<u8>,
}

impl<W: Write> Writer<W> {
    pub fn new(mut out: W, header: SegmentHeader) -> io::Result<Writer<W>> {
        out.write_all(&header.encode())?;
        Ok(Writer { out, base: header.base, written: SegmentHeader::LEN as u32, table: Vec::new() })
    }

    pub fn push(&mut self, record: &Stored) -> io::Result<()> {
        let distance = u32::try_from(record.position - self.base).map_err(io::Error::other)?;
        self.table.extend(distance.to_le_bytes());
        self.table.extend(self.written.to_le_bytes());
        self.written += record.bytes.len() as u32;
        self.out.write_all(record.bytes)
    }

    pub fn finish(mut self) -> io::Result<W> {
        let count = (self.table.len() / size_of::<Row>()) as u32;
        self.table.extend(count.to_le_bytes().repeat(COUNT_COPIES));
        self.out.write_all(&self.table)?;
        Ok(self.out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use duemq_model::record::{Record, Seal};
    use duemq_model::segment::StoreSecret;

    #[test]
    fn a_flipped_bit_in_the_table_costs_one_record_at_most() {
        let (secret, base) = (StoreSecret(1), Position(1 << 20));
        let positions: Vec<_> = (1..=37).map(|n| base + n * 1000).collect();
        let mut writer = Writer::new(Vec::new(), SegmentHeader { format: 1, secret, base, span: 0 }).unwrap();
        for &position in &positions {
            let mut bytes = Vec::new();
            Record::Seal(Seal::Rolled).encode(secret, position, &mut bytes);
            writer.push(&Stored::decode(secret, position, &bytes).unwrap()).unwrap();
        }
        let mut file = writer.finish().unwrap();
        let missing = |file: &[u8]| {
            let table = Table::of(file, base);
            positions.iter().filter(|&&at| Stored::decode(secret, at, table.find(at)).is_none()).count()
        };
        assert_eq!(missing(&file), 0);
        assert!(Table::of(&file, base).find(base + 1500).is_empty());
        for bit in (file.len() - positions.len() * 8 - 12) * 8..file.len() * 8 {
            file[bit / 8] ^= 1 << (bit % 8);
            assert!(missing(&file) <= 1, "bit {bit}");
            file[bit / 8] ^= 1 << (bit % 8);
        }
    }
}
