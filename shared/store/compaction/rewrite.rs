//! Rewrites one segment with only the records that are still needed, under their old positions.
//!
//! A segment's compacted form is on the disk under its name before the full form is removed. A crash in
//! between leaves both: readers take the compacted one, and recovery removes the other.
//!
//! A segment that keeps much is compacted in *pieces*, from its end backwards. Each piece is a compacted
//! segment of its own, whose base lies just before its first record, and it hides the rest of the full one.
//! If the disk has no room for all the pieces, the next round cuts off what is hidden, and goes on.
//! By then the log's readers have mapped the pieces.

use std::io;

use duemq_model::segment::SegmentHeader;
use duemq_model::units::Position;

use super::files;
use crate::{Disk, Found, Log, Segment, SegmentName};

/// Decides what a rewritten segment keeps.
pub(super) trait Keeper {
    /// The position and the bytes of what has to be kept of something that a scan has found.
    fn kept_part<'a>(&self, segment: &'a Segment, found: &Found<'a>) -> Option<(Position, &'a [u8])>;

    /// Whether a segment is to be rewritten by this plan.
    fn accepts(&self, segment: &Segment, plan: &SegmentPlan) -> bool;
}

/// What rewriting one segment would do.
#[derive(Default)]
pub(super) struct SegmentPlan {
    /// In order. There are none if nothing is kept.
    pieces: Vec<Piece>,
    pub dropped_bytes: u64,
    pub has_damage: bool,
}

impl SegmentPlan {
    pub fn kept_bytes(&self) -> u64 {
        self.pieces.iter().map(|piece| piece.kept_bytes).sum()
    }

    /// Whether too little would be gained for the cost of writing the rest again.
    pub fn gains_little(&self) -> bool {
        self.dropped_bytes < self.kept_bytes() / 4
    }
}

/// A stretch of a segment that becomes one file.
#[derive(Clone, Copy)]
struct Piece {
    base: Position,
    kept_bytes: u64,
}

/// What has come of one segment.
#[derive(PartialEq)]
pub(super) enum Outcome {
    /// The segment is rewritten from `start` on. Its room is free once the readers have let go of it.
    Rewritten {
        start: Position,
        copied_bytes: u64,
        dropped_bytes: u64,
    },
    Unchanged,
    NeedsRoom,
    /// The failure is logged, and the segment is as it was.
    Failed,
}

/// Rewrites sealed segments of one log.
pub(super) struct Rewriter<'a> {
    pub log: &'a Log,
    pub keeper: &'a dyn Keeper,
    pub format: u32,
    /// The most bytes that are unsynced at a time.
    pub dirty_budget: u64,
}

impl<'a> Rewriter<'a> {
    /// Rewrites a segment if the disk has room for all that it keeps.
    pub fn rewrite_whole(&self, segment: &'a Segment) -> Outcome {
        self.conclude(segment, self.try_whole(segment))
    }

    /// Rewrites as much of a full segment's end as there is room for.
    pub fn rewrite_end(&self, segment: &'a Segment) -> Outcome {
        self.conclude(segment, self.try_end(segment))
    }

    fn conclude(&self, segment: &Segment, result: io::Result<Outcome>) -> Outcome {
        result.unwrap_or_else(|error| {
            let store = self.log.store();
            log::error!("cannot compact {}: {error}", segment.name.path(store.layout.log()).display());
            // If this fails too, the next compaction overwrites the file.
            let _ = store.storage.remove_file(&store.layout.unfinished_compaction());
            Outcome::Failed
        })
    }

    fn try_whole(&self, segment: &'a Segment) -> io::Result<Outcome> {
        let store = self.log.store();
        let base = segment.name.base;
        let disk = self.disk()?;
        // A file that fits the disk's floor twice can be compacted again when the disk is full.
        let plan = self.plan(segment, if segment.name.compacted { u64::MAX } else { disk.floor / 2 });
        if !self.keeper.accepts(segment, &plan) {
            return Ok(Outcome::Unchanged);
        }
        if plan.kept_bytes() > room_on(disk) {
            return Ok(Outcome::NeedsRoom);
        }

        let mut end = end_of(self.log, segment);
        for piece in plan.pieces.iter().rev() {
            end = self.write_piece(segment, piece.base, end)?;
        }
        files::remove(store, SegmentName::full(base))?;
        if plan.pieces.is_empty() {
            files::remove(store, SegmentName::compacted(base))?;
        }
        // A file that a power cut brought back would have tickets that the state no longer knows.
        store.storage.sync_directory(store.layout.log())?;
        Ok(Outcome::Rewritten {
            start: base,
            copied_bytes: plan.kept_bytes(),
            dropped_bytes: plan.dropped_bytes,
        })
    }

    /// How many bytes may be copied now.
    pub fn room(&self) -> io::Result<u64> {
        self.disk().map(room_on)
    }

    fn try_end(&self, segment: &'a Segment) -> io::Result<Outcome> {
        let disk = self.disk()?;
        let room = room_on(disk);
        let plan = self.plan(segment, room.min(disk.floor / 2));
        let old_end = end_of(self.log, segment);
        let mut end = old_end;
        let mut copied_bytes = 0;
        // The first piece would take the segment's place, which is for `rewrite_whole` to do.
        for piece in plan.pieces.iter().skip(1).rev() {
            if copied_bytes + piece.kept_bytes > room {
                break;
            }
            copied_bytes += piece.kept_bytes;
            end = self.write_piece(segment, piece.base, end)?;
        }
        if end == old_end {
            log::warn!("the disk has no room to compact the segment at {}", segment.name.base);
            return Ok(Outcome::NeedsRoom);
        }
        let dropped_bytes = (segment.file_end().min(old_end) - end).saturating_sub(copied_bytes);
        Ok(Outcome::Rewritten { start: end, copied_bytes, dropped_bytes })
    }

    /// Divides what a segment keeps into pieces of at most `max_bytes`, or of one record.
    fn plan(&self, segment: &'a Segment, max_bytes: u64) -> SegmentPlan {
        let mut plan = SegmentPlan::default();
        for found in self.log.scan_segment(segment) {
            plan.has_damage |= matches!(&found, Found::Damage(_));
            let Some((position, bytes)) = self.keeper.kept_part(segment, &found) else {
                if let Found::Record(stored) = found {
                    plan.dropped_bytes += stored.bytes.len() as u64;
                }
                continue;
            };
            let kept_bytes = bytes.len() as u64;
            // Damage can be shorter than the header that a piece begins with.
            let may_start_piece = matches!(found, Found::Record(_));
            let is_too_close = |last: &Piece| position - last.base <= 2 * SegmentHeader::LEN as u64;
            match plan.pieces.last_mut() {
                None => plan.pieces.push(Piece { base: segment.name.base, kept_bytes }),
                Some(last)
                    if last.kept_bytes + kept_bytes <= max_bytes
                        || !may_start_piece
                        || is_too_close(last) =>
                {
                    last.kept_bytes += kept_bytes;
                }
                Some(_) => {
                    let base = Position(position.0 - SegmentHeader::LEN as u64);
                    plan.pieces.push(Piece { base, kept_bytes });
                }
            }
        }
        plan
    }

    /// Writes the piece at `base`, with the records before `end`. Returns the end of the piece before it.
    fn write_piece(&self, segment: &'a Segment, base: Position, end: Position) -> io::Result<Position> {
        let store = self.log.store();
        let start = base + SegmentHeader::LEN as u64;
        let found = self.log.scan_segment_from(segment, start);
        let kept = found.filter_map(|found| self.keeper.kept_part(segment, &found));
        let header = SegmentHeader { base, ..store.identity(self.format) };
        files::write_compacted(
            store,
            header,
            kept.take_while(|&(position, _)| position < end),
            self.dirty_budget,
        )?;
        Ok(start)
    }

    fn disk(&self) -> io::Result<Disk> {
        let store = self.log.store();
        Disk::of(&*store.storage, store.layout.log(), None)
    }
}

/// The position before which a sealed segment has its records.
pub(super) fn end_of(log: &Log, segment: &Segment) -> Position {
    log.segment_after(segment).map_or(log.end(), Segment::first_record)
}

/// With less above the floor, a share of it would be too small to get anywhere.
const MIN_ROOM_TO_SHARE: u64 = 3 << 20;

/// How many bytes of records may be copied.
/// The rest is for their table and parity, and for the broker's work. While there is room for sends, they keep most of it.
fn room_on(disk: Disk) -> u64 {
    let above_floor = disk.free.saturating_sub(disk.floor);
    if above_floor >= MIN_ROOM_TO_SHARE { above_floor / 3 } else { disk.free / 3 * 2 }
}
