//! The CommitLog as its readers see it. `docs/store-format.md` describes the bytes.

mod replay;
mod scan;
mod segment;
mod tail;
pub mod thin;

use std::io;

pub use replay::{latest_snapshot, replay};
pub use scan::{Found, Scan};
pub use segment::{Segment, SegmentName};
pub use tail::Tail;

use duemq_model::deliverable::LogRead;
use duemq_model::record::{Record, Stored};
use duemq_model::units::{Position, Time};

use crate::Store;
use crate::sys::page_cache;

/// The segments that existed when it was last refreshed, up to a position. Cloning shares the maps.
#[derive(Clone)]
pub struct Log {
    store: Store,
    segments: Vec<Segment>,
    end: Position,
}

impl Log {
    /// Nothing at or after `end` is read.
    pub fn open(store: &Store, end: Position) -> io::Result<Log> {
        let mut log = Log { store: store.clone(), segments: Vec::new(), end };
        log.refresh()?;
        Ok(log)
    }

    /// Maps new and thinned segments, and lets go of those that were removed.
    pub fn refresh(&mut self) -> io::Result<()> {
        'listing: loop {
            let mut segments = Vec::new();
            for name in SegmentName::list(self.store.layout.log())? {
                let known = self.segment_at(name.base);
                match Segment::open(&self.store, name, known)? {
                    Some(segment) => segments.push(segment),
                    // It was thinned after the listing, so its records are under another name.
                    None => continue 'listing,
                }
            }
            self.segments = segments;
            return Ok(());
        }
    }

    /// Makes everything before `end` readable.
    pub fn advance(&mut self, end: Position) -> io::Result<()> {
        self.end = end;
        match self.segments.last() {
            Some(last) if end <= last.file_end() => Ok(()),
            _ => self.refresh(),
        }
    }

    pub fn end(&self) -> Position {
        self.end
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// The record at `position`, if one with an undamaged head starts there.
    pub fn read(&self, position: Position) -> Option<Stored<'_>> {
        self.segment_at(position)?.read(position, self.end)
    }

    /// The mapped bytes from `position` to the end of what is readable in its segment, unchecked.
    pub fn bytes_from(&self, position: Position) -> &[u8] {
        self.segment_at(position).map_or(&[], |segment| segment.bytes_from(position, self.end))
    }

    /// Asks the kernel to start reading these bytes from the disk.
    pub fn read_ahead(&self, position: Position, len: usize) {
        if let Some(segment) = self.segment_at(position) {
            segment.read_ahead(position, len, self.end);
        }
    }

    /// Every record from `from` on, which is a record's position or lies before a segment's first.
    pub fn scan(&self, from: Position) -> Scan<'_> {
        Scan::new(&self.segments[self.slot(from).unwrap_or(0)..], from, self.end)
    }

    pub fn scan_segment<'a>(&self, segment: &'a Segment) -> Scan<'a> {
        Scan::new(std::slice::from_ref(segment), segment.name.base, self.end)
    }

    /// A full segment opens with a batch of two equal snapshots.
    pub fn opening<'a>(&self, segment: &'a Segment) -> impl Iterator<Item = Stored<'a>> + use<'a> {
        self.scan_segment(segment).records().take(3)
    }

    /// No record before a full segment is later than this.
    pub fn opened(&self, segment: &Segment) -> Option<Time> {
        self.opening(segment).find_map(|stored| match stored.record {
            Record::Snapshot { time, .. } => Some(time),
            _ => None,
        })
    }

    pub fn segment_at(&self, position: Position) -> Option<&Segment> {
        self.slot(position).map(|slot| &self.segments[slot])
    }

    fn slot(&self, position: Position) -> Option<usize> {
        self.segments.partition_point(|segment| segment.name.base <= position).checked_sub(1)
    }
}

impl LogRead for Log {
    fn read(&self, position: Position) -> Option<Stored<'_>> {
        Log::read(self, position)
    }

    fn is_in_memory(&self, position: Position) -> bool {
        /// Enough to hold the head of nearly every record.
        const FRONT: usize = 2048;
        // Finding a record in a compacted segment reads its table, which is as old as the segment.
        if self.segment_at(position).is_none_or(|segment| segment.name.thin) {
            return false;
        }
        let bytes = self.bytes_from(position);
        page_cache::is_resident(&bytes[..bytes.len().min(FRONT)])
            && self.read(position).is_some_and(|stored| page_cache::is_resident(stored.bytes))
    }
}
