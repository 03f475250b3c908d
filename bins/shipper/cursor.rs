//! Where a follower is in the leader's log, and what it gets next.

use std::ops::Range;

use anyhow::Result;
use duemq_host::replication::connection::Load;
use duemq_model::link::Shipment;
use duemq_model::record::{Record, SEAL_LEN};
use duemq_model::units::{MIB, Position};
use duemq_store::log::{Log, Segment};

/// A parcel ends with the first batch that reaches this size.
const PARCEL: u64 = MIB;

pub struct Cursor {
    /// It is renewed only when all of it is sent. Until then, its maps keep what retention removes.
    log: Log,
    horizon: Position,
    /// The end of the follower's last batch, or the base of its last segment if that is thin.
    end: Option<Position>,
    has_only_thin: bool,
}

impl Cursor {
    pub fn new(log: Log, end: Option<Position>) -> Cursor {
        Cursor { log, horizon: Position::default(), end, has_only_thin: end.is_none() }
    }

    pub fn end(&self) -> Position {
        self.end.unwrap_or_default()
    }

    pub fn follow(&mut self, leader: &Shipment) -> Result<()> {
        if self.end() >= self.log.end() {
            if std::mem::replace(&mut self.horizon, leader.compacted_up_to) != leader.compacted_up_to {
                self.log.refresh()?;
            }
            self.log.advance(leader.written)?;
        }
        Ok(())
    }

    fn segments(&self) -> &[Segment] {
        let all = self.log.segments();
        &all[..all.partition_point(|segment| segment.name.base < self.log.end())]
    }

    /// How many bytes before `floor` the follower lacks. Positions have gaps, so they do not tell.
    pub fn lag(&self, floor: Position) -> u64 {
        let lacking = |segment: &Segment| match segment.name.compacted {
            true if self.end.is_some_and(|end| end >= segment.name.base) => 0,
            true => segment.file_len(),
            false => segment.file_end().min(floor) - segment.name.base.max(self.end()),
        };
        let segments = self.segments();
        let beyond_the_maps = segments.last().map_or(0, |last| floor - last.file_end());
        let from = segments.partition_point(|segment| segment.name.base <= self.end()).saturating_sub(1);
        segments[from..].iter().map(lacking).sum::<u64>() + beyond_the_maps
    }

    /// The next load, and its bytes in the file of the segment that the cursor is in afterwards.
    pub fn step(&mut self) -> (Load, Range<u64>) {
        let segments = self.segments();
        let slot = self.end.map_or(0, |end| segments.partition_point(|segment| segment.name.base <= end));
        let mut seal = Vec::new();
        if !self.has_only_thin {
            let (from, current) = (self.end(), segments[..slot].last());
            let Some(current) =
                current.filter(|current| !current.name.compacted && from <= self.batches_end(current))
            else {
                return (Load::TooOld, 0..0);
            };
            let (base, end) = (current.name.base, self.parcel_end(current, from));
            if end > from || slot == segments.len() {
                self.end = Some(end);
                return (Load::More, from - base..end - base);
            }
            seal = current.contents(self.log.end())[(from - base) as usize..].into();
        }
        let (next, base) = (&segments[slot], segments[slot].name.base);
        let (load, end, len) = match next.name.compacted {
            true if !self.has_only_thin => return (Load::TooOld, 0..0),
            true => (Load::Thin { base }, base, next.file_len()),
            false => {
                let end = self.parcel_end(next, next.first_record());
                (Load::Full { base, seal }, end, end - base)
            }
        };
        (self.has_only_thin, self.end) = (next.name.compacted, Some(end));
        (load, 0..len)
    }

    pub fn bytes(&self, range: Range<u64>) -> &[u8] {
        let segment = self.log.segment_at(self.end()).filter(|_| !range.is_empty());
        segment.map_or(&[], |segment| {
            &segment.contents(self.log.end())[range.start as usize..range.end as usize]
        })
    }

    fn batches_end(&self, segment: &Segment) -> Position {
        match self.segments().last().is_some_and(|last| last.name == segment.name) {
            true => self.log.end(),
            false => Position(segment.file_end().0.saturating_sub(SEAL_LEN)),
        }
    }

    fn parcel_end(&self, segment: &Segment, from: Position) -> Position {
        let limit = self.batches_end(segment);
        if limit - from <= PARCEL {
            return limit;
        }
        let mut records = self.log.scan(from).records().take_while(|stored| stored.position < limit);
        records
            .find(|stored| matches!(stored.record, Record::Batch(_)) && stored.position - from >= PARCEL)
            .map_or(limit, |stored| stored.position)
    }
}
