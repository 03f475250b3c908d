//! Reading records in order, and finding the next one after damage.

use std::ops::Range;

use duemq_model::record::{ALIGNMENT, Record, Stored};
use duemq_model::units::Position;

use super::Segment;

/// What a scan comes upon.
pub enum Found<'a> {
    Record(Stored<'a>),
    /// Bytes that should be records and are not.
    Damage(Range<Position>),
}

/// An iterator over a stretch of the log.
pub struct Scan<'a> {
    /// The segment that is being read, and those after it.
    segments: &'a [Segment],
    /// The readable bytes of the segment that is being read.
    contents: &'a [u8],
    next: Position,
    end: Position,
    /// In a compacted segment, the next row of its table, once the scan has entered it.
    row: Option<usize>,
}

impl<'a> Scan<'a> {
    pub(super) fn new(segments: &'a [Segment], from: Position, end: Position) -> Scan<'a> {
        let contents = segments.first().map_or(&[][..], |segment| segment.contents(end));
        Scan { segments, contents, next: from, end, row: None }
    }

    /// Where a later scan would go on.
    pub fn position(&self) -> Position {
        self.next
    }

    /// The records alone, without the damage between them.
    pub fn records(self) -> impl Iterator<Item = Stored<'a>> {
        self.filter_map(|found| match found {
            Found::Record(stored) => Some(stored),
            Found::Damage(_) => None,
        })
    }

    fn next_in_full(&mut self, segment: &'a Segment) -> Option<Found<'a>> {
        let start = self.next.max(segment.first_record());
        let limit = segment.file_end().min(self.end);
        if start >= limit {
            return None;
        }
        let contents = self.contents;
        let read = |position: Position| {
            Stored::decode(segment.secret(), position, &contents[(position - segment.name.base) as usize..])
        };
        if let Some(stored) = read(start) {
            // A crash can come between writing a seal and cutting the file there.
            self.next = if matches!(stored.record, Record::Seal(_)) { limit } else { stored.end() };
            return Some(Found::Record(stored));
        }
        let mut candidates = (start.0..limit.0).step_by(ALIGNMENT as usize).map(Position);
        self.next = candidates.find(|&position| read(position).is_some()).unwrap_or(limit);
        Some(Found::Damage(start..self.next))
    }

    fn next_in_compacted(&mut self, segment: &'a Segment) -> Option<Found<'a>> {
        let table = segment.table();
        let row = match self.row {
            Some(row) => row,
            // A compaction that keeps nothing leaves no file, so a table without rows is a damaged one.
            None if table.is_empty() => {
                self.row = Some(0);
                return Some(Found::Damage(segment.first_record()..segment.file_end()));
            }
            None if self.next <= segment.first_record() => 0,
            None => table.first_row_from(self.next),
        };
        let (position, bytes) = table.row(row)?;
        self.row = Some(row + 1);
        let Some(stored) = Stored::decode(segment.secret(), position, bytes) else {
            return Some(Found::Damage(position..position + ALIGNMENT));
        };
        self.next = stored.end();
        Some(Found::Record(stored))
    }
}

impl<'a> Iterator for Scan<'a> {
    type Item = Found<'a>;

    fn next(&mut self) -> Option<Found<'a>> {
        while self.next < self.end {
            let (segment, later) = self.segments.split_first()?;
            let found = match segment.name.compacted {
                true => self.next_in_compacted(segment),
                false => self.next_in_full(segment),
            };
            if found.is_some() {
                return found;
            }
            let next_base = later.first().map_or(self.end, |segment| segment.name.base);
            *self = Scan::new(later, next_base.min(self.end), self.end);
        }
        None
    }
}
