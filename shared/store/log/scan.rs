//! Reading records in order, and finding the next one after damage.

use std::ops::Range;

use duemq_model::record::{ALIGNMENT, Record, Stored};
use duemq_model::units::Position;

use super::Segment;

pub enum Found<'a> {
    Record(Stored<'a>),
    /// Bytes that should be records and are not.
    Damage(Range<Position>),
}

pub struct Scan<'a> {
    segments: &'a [Segment],
    next: Position,
    end: Position,
    /// The next row, in a thin segment.
    row: Option<usize>,
}

impl<'a> Scan<'a> {
    pub(super) fn new(segments: &'a [Segment], from: Position, end: Position) -> Scan<'a> {
        Scan { segments, next: from, end, row: None }
    }

    /// Where a later scan would go on.
    pub fn position(&self) -> Position {
        self.next
    }

    /// Leaves out the damage.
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
        if let Some(stored) = segment.read(start, self.end) {
            // A crash can come between writing a seal and cutting the file there.
            self.next = if matches!(stored.record, Record::Seal(_)) { limit } else { stored.end() };
            return Some(Found::Record(stored));
        }
        let mut candidates = (start.0..limit.0).step_by(ALIGNMENT as usize).map(Position);
        self.next = candidates.find(|&position| segment.read(position, self.end).is_some()).unwrap_or(limit);
        Some(Found::Damage(start..self.next))
    }

    fn next_in_thin(&mut self, segment: &'a Segment) -> Option<Found<'a>> {
        let table = segment.table();
        if table.is_empty() && self.row.replace(0).is_none() {
            return Some(Found::Damage(segment.first_record()..segment.file_end()));
        }
        let from_start = self.next <= segment.first_record();
        let row =
            self.row.get_or_insert_with(|| if from_start { 0 } else { table.first_row_from(self.next) });
        let (position, bytes) = table.row(*row)?;
        *row += 1;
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
            let found =
                if segment.name.thin { self.next_in_thin(segment) } else { self.next_in_full(segment) };
            if found.is_some() {
                return found;
            }
            self.next = later.first().map_or(self.end, |segment| segment.name.base.min(self.end));
            (self.segments, self.row) = (later, None);
        }
        None
    }
}
