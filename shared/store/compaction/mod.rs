//! Rewrites expired segments with only the records that are still needed, under their old positions.
//!
//! A segment's compacted form is on the disk under its name before the full form is removed. A crash in
//! between leaves both: readers take the compacted one, and recovery removes the other.
//!
//! A segment that keeps much is compacted in *pieces*, from its end backwards. Each piece is a compacted
//! segment of its own, whose base lies just before its first record, and it hides the rest of the full one.
//! If the disk has no room for all the pieces, the next round cuts off what is hidden, and goes on.
//! By then the log's readers have mapped the pieces.

mod files;
mod needs;

use std::collections::BTreeMap;
use std::io;

use duemq_model::entry::Parked;
use duemq_model::lane::Lane;
use duemq_model::retention::{Compacted, RetentionPoint};
use duemq_model::segment::SegmentHeader;
use duemq_model::state::{State, TicketState};
use duemq_model::units::Position;
pub(crate) use files::remove_leftovers;
use needs::Needs;
use roaring::RoaringTreemap;

use crate::mending::LogFile;
use crate::{Disk, Found, Log, Mender, Scan, Segment, SegmentName, StoreError};

/// The offsets of some tickets, by lane.
type Tickets = BTreeMap<Lane, RoaringTreemap>;

/// Compacts every segment before `point`, with at most `dirty_budget` bytes unsynced at a time.
/// A segment that fails is logged and left as it is. So is one that has to wait for room.
pub fn compact(
    log: &Log,
    mender: &Mender,
    point: &RetentionPoint,
    format: u32,
    dirty_budget: u64,
) -> Compacted {
    let store = log.store();
    // What is copied gets new parity, so damage has to be mended while the old parity is there.
    let mended = mender.mend(store, Position::default()..point.position, log.end());
    // The lock guards no data, so it works the same if it is poisoned.
    let _lock = store.storage.compaction_lock().lock();
    let mut log = log.clone();
    let prepared = mended.and_then(|_| {
        log.refresh()?;
        files::cut_compacted_ends(&log)?;
        log.refresh()
    });
    if let Err(error) = prepared {
        log::error!("cannot compact the log in {}: {error}", store.layout.log().display());
        return Compacted::default();
    }

    let expired_count = log.segments().partition_point(|segment| segment.name.base < point.position);
    let expired = &log.segments()[..expired_count];
    let needs = Needs::find(&log, expired, point);
    if !needs.are_accounted_for() {
        log::error!(
            "{} pending messages and {} dead letters are not in the log, so retention keeps what it cannot read",
            needs.lost_tickets,
            needs.lost_dead_letters
        );
    }
    let result =
        Compacted { is_complete: true, has_lost_tickets: needs.lost_tickets > 0, forgotten: Tickets::new() };
    Compaction { log: &log, mender, point, needs, format, dirty_budget, result }.run(expired)
}

/// Compacts a follower's log up to `position`, as its leader has. Does nothing unless a full segment
/// with an undamaged snapshot starts there. Returns whether nothing is left to do.
pub fn compact_like_the_leader(
    log: &Log,
    mender: &Mender,
    position: Position,
    dirty_budget: u64,
) -> Result<bool, StoreError> {
    let store = log.store();
    mender.mend_opening(store, position, log.end()).map_err(StoreError::io("mend", store.layout.log()))?;
    let segment = log.segment_at(position).filter(|segment| segment.name == SegmentName::full(position));
    let state = segment.and_then(|segment| log.opening(segment).find_map(|stored| State::restore(&stored)));
    let Some(state) = state else { return Ok(true) };
    Ok(compact(log, mender, &RetentionPoint::new(position, state), store.format()?, dirty_budget).is_complete)
}

/// One round over the segments before a retention point.
struct Compaction<'a> {
    log: &'a Log,
    mender: &'a Mender,
    point: &'a RetentionPoint,
    needs: Needs<'a>,
    format: u32,
    dirty_budget: u64,
    result: Compacted,
}

/// What compacting one segment would do.
#[derive(Default)]
struct SegmentPlan {
    /// In order. There are none if nothing is kept.
    pieces: Vec<Piece>,
    dropped_bytes: u64,
    has_damage: bool,
}

/// A stretch of a segment that becomes one file.
#[derive(Clone, Copy)]
struct Piece {
    base: Position,
    kept_bytes: u64,
}

/// What has come of one segment.
#[derive(PartialEq)]
enum Outcome {
    /// Its room is free once the readers have let go of it.
    Compacted,
    Unchanged,
    NeedsRoom,
}

impl<'a> Compaction<'a> {
    fn run(mut self, expired: &'a [Segment]) -> Compacted {
        let mut too_large = Vec::new();
        let mut has_freed_room = false;
        for segment in expired {
            match self.attempt(segment, Compaction::compact_whole) {
                Outcome::Compacted => has_freed_room = true,
                Outcome::Unchanged => {}
                Outcome::NeedsRoom => too_large.push(segment),
            }
        }
        self.result.is_complete &= too_large.is_empty();
        // Room that is about to be free makes for fewer and larger pieces in the next round.
        if let Some(segment) =
            too_large.into_iter().find(|segment| !segment.name.compacted && !has_freed_room)
        {
            self.attempt(segment, Compaction::compact_end);
        }
        if let Err(error) = self.forget_missing_files() {
            log::error!("cannot remove the parity of a missing segment: {error}");
        }
        self.result
    }

    fn attempt(
        &mut self,
        segment: &'a Segment,
        action: fn(&mut Self, &'a Segment) -> io::Result<Outcome>,
    ) -> Outcome {
        action(self, segment).unwrap_or_else(|error| {
            let store = self.log.store();
            log::error!("cannot compact {}: {error}", segment.name.path(store.layout.log()).display());
            // If this fails too, the next compaction overwrites the file.
            let _ = store.storage.remove_file(&store.layout.unfinished_compaction());
            self.result.is_complete = false;
            Outcome::Unchanged
        })
    }

    fn compact_whole(&mut self, segment: &'a Segment) -> io::Result<Outcome> {
        let store = self.log.store();
        let base = segment.name.base;
        let disk = self.disk()?;
        // A file that fits the disk's floor twice can be compacted again when the disk is full.
        let plan = self.plan(segment, if segment.name.compacted { u64::MAX } else { disk.floor / 2 });
        let kept_bytes: u64 = plan.pieces.iter().map(|piece| piece.kept_bytes).sum();
        if segment.name.compacted {
            let may_hide_what_is_needed = plan.has_damage && !self.needs.are_accounted_for();
            // Too little would be gained for the cost of writing the rest again.
            let gains_little = !plan.has_damage && plan.dropped_bytes < kept_bytes / 4;
            if may_hide_what_is_needed || gains_little {
                return Ok(Outcome::Unchanged);
            }
        }
        if kept_bytes > room_on(disk) {
            return Ok(Outcome::NeedsRoom);
        }

        let mut end = self.end_of(segment);
        for piece in plan.pieces.iter().rev() {
            end = self.write_piece(segment, piece.base, end)?;
        }
        files::remove(store, SegmentName::full(base))?;
        if plan.pieces.is_empty() {
            files::remove(store, SegmentName::compacted(base))?;
        }
        // A file that a power cut brought back would have tickets that the state no longer knows.
        store.storage.sync_directory(store.layout.log())?;
        self.forget(segment, base);
        Ok(Outcome::Compacted)
    }

    /// Compacts as much of a full segment's end as there is room for.
    fn compact_end(&mut self, segment: &'a Segment) -> io::Result<Outcome> {
        let disk = self.disk()?;
        let mut room = room_on(disk);
        let plan = self.plan(segment, room.min(disk.floor / 2));
        let mut end = self.end_of(segment);
        let mut outcome = Outcome::NeedsRoom;
        // The first piece would take the segment's place, which is for `compact_whole` to do.
        for piece in plan.pieces.iter().skip(1).rev() {
            let Some(room_left) = room.checked_sub(piece.kept_bytes) else { break };
            room = room_left;
            end = self.write_piece(segment, piece.base, end)?;
            outcome = Outcome::Compacted;
        }
        match outcome {
            Outcome::Compacted => self.forget(segment, end),
            _ => log::warn!("the disk has no room to compact the segment at {}", segment.name.base),
        }
        Ok(outcome)
    }

    /// Divides what a segment keeps into pieces of at most `max_bytes`, or of one record.
    fn plan(&self, segment: &'a Segment, max_bytes: u64) -> SegmentPlan {
        let mut plan = SegmentPlan::default();
        for found in self.log.scan_segment(segment) {
            plan.has_damage |= matches!(&found, Found::Damage(_));
            let Some((position, bytes)) = self.kept_part(segment, &found) else {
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

    /// The position and the bytes of what has to be kept. Unreadable bytes are kept as they are
    /// while they may be a record that is needed, so that another replica can still mend them.
    fn kept_part(&self, segment: &'a Segment, found: &Found<'a>) -> Option<(Position, &'a [u8])> {
        match found {
            Found::Record(stored) => self.needs.include(stored).then_some((stored.position, stored.bytes)),
            Found::Damage(_) if segment.name.compacted || self.needs.are_accounted_for() => None,
            Found::Damage(range) => {
                let offset = |position| (position - segment.name.base) as usize;
                let bytes = &segment.contents(range.end)[offset(range.start)..];
                // A file that was cut can end anywhere, and the next record has to be aligned.
                let (words, _) = bytes.as_chunks::<8>();
                (!words.is_empty()).then_some((range.start, words.as_flattened()))
            }
        }
    }

    /// Writes the piece at `base`, with the records before `end`. Returns the end of the piece before it.
    fn write_piece(&self, segment: &'a Segment, base: Position, end: Position) -> io::Result<Position> {
        let store = self.log.store();
        let start = base + SegmentHeader::LEN as u64;
        let kept = self.scan_from(segment, start).filter_map(|found| self.kept_part(segment, &found));
        let header = SegmentHeader { base, ..store.identity(self.format) };
        files::write_compacted(
            store,
            header,
            kept.take_while(|&(position, _)| position < end),
            self.dirty_budget,
        )?;
        Ok(start)
    }

    /// Notes that the log has lost what the segment did not keep from `start` on.
    fn forget(&mut self, segment: &'a Segment, start: Position) {
        for stored in self.scan_from(segment, start).records().filter(|stored| !self.needs.include(stored)) {
            if let Some(Parked { ticket, .. }) = Parked::of(&stored)
                && self.point.state.ticket_state(ticket) != TicketState::Released
            {
                self.result.forgotten.entry(ticket.lane).or_default().insert(ticket.offset);
            }
        }
        if self.needs.are_accounted_for() {
            self.mender.forget_losses(self.log.store(), start..self.end_of(segment));
        }
    }

    /// A missing segment that nothing is needed of has expired like any other.
    fn forget_missing_files(&self) -> io::Result<()> {
        if !self.needs.are_accounted_for() {
            return Ok(());
        }
        let store = self.log.store();
        for file in LogFile::list(store, self.point.position)?.iter().filter(|file| file.is_missing) {
            files::remove(store, file.name)?;
            self.mender.forget_losses(store, file.positions());
        }
        Ok(())
    }

    fn scan_from(&self, segment: &'a Segment, start: Position) -> Scan<'a> {
        self.log.scan_segment_from(segment, start)
    }

    /// The position before which the segment has its records.
    fn end_of(&self, segment: &Segment) -> Position {
        self.log.segment_after(segment).map_or(self.point.position, Segment::first_record)
    }

    fn disk(&self) -> io::Result<Disk> {
        let store = self.log.store();
        Disk::of(&*store.storage, store.layout.log(), None)
    }
}

/// How many bytes of records may be copied.
/// The rest is for their table and parity, and for the broker's work.
fn room_on(disk: Disk) -> u64 {
    disk.free / 3 * 2
}
