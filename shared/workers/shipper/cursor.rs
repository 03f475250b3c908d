//! Where a follower is in the leader's log, and what it gets next.

use std::io;
use std::ops::Range;

use duemq_model::link::Shipment;
use duemq_model::record::{Record, SEAL_LEN};
use duemq_model::replication::ChunkKind;
use duemq_model::retention::Reclaim;
use duemq_model::units::Position;
use duemq_store::{Log, Segment, SegmentName};

use super::damage::find_new_damage;

/// How far a follower has the log.
#[derive(Clone, Copy)]
enum Copied {
    Nothing,
    /// Only expired segments, of which the last has this base.
    Expired {
        base: Position,
    },
    /// Batches up to this position.
    Batches {
        end: Position,
    },
}

pub(super) struct Cursor {
    /// The log is renewed only when all of it is sent. Until then, its maps keep what retention removes.
    log: Log,
    /// The leader's retention point and its latest reclaim when the log was last renewed.
    compacted: (Position, Option<Reclaim>),
    copied: Copied,
    /// A chunk ends with the first batch that makes it this large.
    chunk_size: u64,
}

impl Cursor {
    pub fn new(log: Log, chunk_size: u64) -> Cursor {
        Cursor { log, compacted: Default::default(), copied: Copied::Nothing, chunk_size }
    }

    /// `end` is that of the follower's last batch, if it has any.
    pub fn start_at(&mut self, end: Option<Position>) {
        self.copied = end.map_or(Copied::Nothing, |end| Copied::Batches { end });
    }

    /// The position that the follower acknowledges.
    pub fn end(&self) -> Position {
        match self.copied {
            Copied::Nothing => Position::default(),
            Copied::Expired { base } => base,
            Copied::Batches { end } => end,
        }
    }

    /// Makes what ingest has written since readable, once the follower has all before it.
    pub fn catch_up_with(&mut self, leader: &Shipment) -> io::Result<()> {
        if self.end() < self.log.end() {
            return Ok(());
        }
        let compacted = (leader.compacted_up_to, leader.reclaimed);
        if self.compacted != compacted {
            self.compacted = compacted;
            self.log.refresh()?;
        }
        self.log.advance(leader.written)
    }

    /// How many bytes before `floor` the follower lacks. Positions have gaps, so they do not tell.
    pub fn lag(&self, floor: Position) -> u64 {
        let segments = self.segments();
        let begun = self.begun_segments();
        let lacking_in =
            |segment: &Segment| segment.file_end().min(floor) - segment.name.base.max(self.end());
        let has_batches = matches!(self.copied, Copied::Batches { .. });
        let current = segments[..begun].last().filter(|segment| has_batches && !segment.name.compacted);
        let later = segments[begun..].iter().map(|segment| match segment.name.compacted {
            true => segment.file_len(),
            false => lacking_in(segment),
        });
        let beyond_the_maps =
            segments.last().map_or(0, |last| self.log.bytes_between(last.file_end(), floor));
        current.map_or(0, lacking_in) + later.sum::<u64>() + beyond_the_maps
    }

    /// Moves past the next chunk. Returns its kind, and its bytes in the file of the segment that the cursor
    /// is in afterwards.
    pub fn advance(&mut self) -> (ChunkKind, Range<u64>) {
        let Copied::Batches { end: from } = self.copied else { return self.advance_in_new_copy() };
        let segments = self.segments();
        let begun = self.begun_segments();
        let has_batch_at = |segment: &&Segment| !segment.name.compacted && from <= self.batches_end(segment);
        let Some(current) = segments[..begun].last().filter(has_batch_at) else {
            return (ChunkKind::TooOld, 0..0);
        };
        let base = current.name.base;
        let end = self.chunk_end(current, from);
        match segments.get(begun).filter(|_| end == from) {
            None => {
                self.copied = Copied::Batches { end };
                (ChunkKind::Batches, from - base..end - base)
            }
            Some(next) if next.name.compacted => (ChunkKind::TooOld, 0..0),
            Some(_) => {
                let seal = current.contents(self.log.end())[(from - base) as usize..].to_vec();
                self.begin_next_segment(seal)
            }
        }
    }

    /// A new copy gets every segment up to the last compacted one as a whole file.
    fn advance_in_new_copy(&mut self) -> (ChunkKind, Range<u64>) {
        let lacking = &self.segments()[self.begun_segments()..];
        if !lacking.iter().any(|segment| segment.name.compacted) {
            return self.begin_next_segment(Vec::new());
        }
        let SegmentName { base, compacted } = lacking[0].name;
        let len = lacking[0].file_len();
        self.copied = Copied::Expired { base };
        let kind =
            if compacted { ChunkKind::CompactedSegment { base } } else { ChunkKind::ExpiredSegment { base } };
        (kind, 0..len)
    }

    /// `seal` ends the segment that the follower has open, if any.
    fn begin_next_segment(&mut self, seal: Vec<u8>) -> (ChunkKind, Range<u64>) {
        let next = &self.segments()[self.begun_segments()];
        let base = next.name.base;
        let end = self.chunk_end(next, next.first_record());
        self.copied = Copied::Batches { end };
        (ChunkKind::NewSegment { base, seal }, 0..end - base)
    }

    /// Finds damage in the chunk that `advance` has just returned, which began at `from`.
    /// What lies beyond `floor` has only just been written, and is not checked.
    pub fn find_damage(&self, from: Position, kind: &ChunkKind, floor: Position) -> Option<Position> {
        let segment = self.log.segment_at(self.end())?;
        let until = self.end().min(floor);
        match kind {
            ChunkKind::Batches => find_new_damage(&self.log, segment, from..until),
            ChunkKind::NewSegment { base, seal } => {
                let sealed = self.log.segment_at(from).filter(|_| !seal.is_empty());
                let in_seal =
                    sealed.and_then(|sealed| find_new_damage(&self.log, sealed, from..sealed.file_end()));
                in_seal.or_else(|| find_new_damage(&self.log, segment, *base..until))
            }
            ChunkKind::CompactedSegment { base } | ChunkKind::ExpiredSegment { base } => {
                let next = self.segments().get(self.begun_segments())?;
                find_new_damage(&self.log, segment, *base..next.name.base)
            }
            ChunkKind::TooOld => None,
        }
    }

    /// The bytes of the range that `advance` has just returned. `None` if the file no longer has them.
    pub fn bytes(&self, range: Range<u64>) -> Option<&[u8]> {
        match self.log.segment_at(self.end()).filter(|_| !range.is_empty()) {
            Some(segment) => segment.contents(self.log.end()).get(range.start as usize..range.end as usize),
            None => Some(&[]),
        }
    }

    /// The segments that ingest has told of. The directory may have newer ones.
    fn segments(&self) -> &[Segment] {
        let all = self.log.segments();
        &all[..all.partition_point(|segment| segment.name.base < self.log.end())]
    }

    /// How many of `segments` the follower has, whole or in part.
    fn begun_segments(&self) -> usize {
        match self.copied {
            Copied::Nothing => 0,
            _ => self.segments().partition_point(|segment| segment.name.base <= self.end()),
        }
    }

    /// Where the last batch of a segment ends, which is before its seal.
    fn batches_end(&self, segment: &Segment) -> Position {
        let is_last = self.segments().last().is_some_and(|last| last.name == segment.name);
        if is_last { self.log.end() } else { Position(segment.file_end().0.saturating_sub(SEAL_LEN)) }
    }

    fn chunk_end(&self, segment: &Segment, from: Position) -> Position {
        let limit = self.batches_end(segment);
        if limit - from <= self.chunk_size {
            return limit;
        }
        let records = self.log.scan(from).records().take_while(|stored| stored.position < limit);
        let batches = records.filter(|stored| matches!(stored.record, Record::Batch(_)));
        let mut starts = batches.map(|stored| stored.position);
        starts.find(|&start| start - from >= self.chunk_size).unwrap_or(limit)
    }
}
