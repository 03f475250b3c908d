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

    /// The segment that the next record or damage is in. The scan moves on to it, and reads no record.
    pub(super) fn upcoming_segment(&mut self) -> Option<&'a Segment> {
        while self.next < self.end {
            let (segment, later) = self.segments.split_first()?;
            let has_more = match segment.name.compacted {
                true => self.row.is_none_or(|row| row < segment.table().len()),
                false => self.next.max(segment.first_record()) < self.limit_in(segment),
            };
            if has_more {
                return Some(segment);
            }
            let next_base = later.first().map_or(self.end, |segment| segment.name.base);
            *self = Scan::new(later, next_base.min(self.end), self.end);
        }
        None
    }

    /// In a compacted segment, reads the front of the next record from the disk. Returns whether that worked.
    pub(super) fn load_upcoming_row(&self) -> bool {
        self.segments.first().is_none_or(|segment| {
            let row = segment.table().row(self.row_in(segment));
            row.is_none_or(|(_, bytes)| segment.load_front(bytes))
        })
    }

    /// Where the records of the present segment end. A compacted piece hides the rest of a full segment.
    fn limit_in(&self, segment: &Segment) -> Position {
        let next = self.segments.get(1).map_or(self.end, Segment::first_record).min(self.end);
        if segment.name.compacted { next } else { next.min(segment.file_end()) }
    }

    fn row_in(&self, segment: &Segment) -> usize {
        match self.row {
            Some(row) => row,
            None if self.next <= segment.first_record() => 0,
            None => segment.table().first_row_from(self.next),
        }
    }

    fn next_in_full(&mut self, segment: &'a Segment) -> Found<'a> {
        let start = self.next.max(segment.first_record());
        let limit = self.limit_in(segment);
        let contents = self.contents;
        let read = |position: Position| {
            Stored::decode(segment.secret(), position, &contents[(position - segment.name.base) as usize..])
        };
        if let Some(stored) = read(start) {
            // A crash can come between writing a seal and cutting the file there.
            self.next = if matches!(stored.record, Record::Seal(_)) { limit } else { stored.end() };
            return Found::Record(stored);
        }
        let mut candidates = (start.0..limit.0).step_by(ALIGNMENT as usize).map(Position);
        self.next = candidates.find(|&position| read(position).is_some()).unwrap_or(limit);
        Found::Damage(start..self.next)
    }

    /// `None` if the scan has started after the segment's last record.
    fn next_in_compacted(&mut self, segment: &'a Segment) -> Option<Found<'a>> {
        let table = segment.table();
        let row = self.row_in(segment);
        self.row = Some(row + 1);
        // A compaction that keeps nothing leaves no file, so a table without rows is a damaged one.
        if table.is_empty() {
            return Some(Found::Damage(segment.first_record()..segment.file_end()));
        }
        let (position, bytes) = table.row(row)?;
        let Some(stored) = Stored::decode(segment.secret(), position, bytes) else {
            // A damaged row can name any position.
            let possible = self.next.max(segment.first_record())..self.limit_in(segment);
            let position = if possible.contains(&position) { position } else { possible.start };
            return Some(Found::Damage(position..position + ALIGNMENT));
        };
        self.next = stored.end();
        Some(Found::Record(stored))
    }
}

impl<'a> Iterator for Scan<'a> {
    type Item = Found<'a>;

    fn next(&mut self) -> Option<Found<'a>> {
        loop {
            let segment = self.upcoming_segment()?;
            if !segment.name.compacted {
                return Some(self.next_in_full(segment));
            }
            if let Some(found) = self.next_in_compacted(segment) {
                return Some(found);
            }
        }
    }
}
