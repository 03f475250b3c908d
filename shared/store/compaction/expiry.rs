//! Compacts the segments that have expired.

use std::io;

use duemq_model::entry::Parked;
use duemq_model::retention::{Compacted, RetentionPoint};
use duemq_model::state::{State, TicketState};
use duemq_model::units::Position;

use super::needs::Needs;
use super::rewrite::{Outcome, Rewriter, end_of};
use super::{files, prepare, report_failure};
use crate::mending::LogFile;
use crate::{Log, Mender, Segment, StoreError};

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
    let (log, latest) = match mended.and_then(|_| prepare(log, mender)) {
        Ok(prepared) => prepared,
        Err(error) => {
            report_failure(log, &error);
            return Compacted::default();
        }
    };

    let expired_count = log.segments().partition_point(|segment| segment.name.base < point.position);
    let expired = &log.segments()[..expired_count];
    let has_known_damage = mender.unmended(store).iter().any(|stretch| stretch.start < point.position);
    let mut needs = Needs::find(&log, expired, point, &latest, has_known_damage);
    if !needs.are_accounted_for() {
        log::error!(
            "{} pending messages and {} in queues are not in the log, so retention keeps what it cannot read",
            needs.lost_tickets,
            needs.lost_in_queues
        );
    }
    let forgotten = std::mem::take(&mut needs.reclaimed_tickets);
    let result = Compacted { is_complete: true, has_lost_tickets: needs.lost_tickets > 0, forgotten };
    let rewriter = Rewriter { log: &log, keeper: &needs, format, dirty_budget };
    Expiry { rewriter, mender, point, needs: &needs, result }.run(expired)
}

/// Compacts a follower's log up to `position`, as its leader has. Does nothing unless a segment
/// with an undamaged snapshot starts there. Returns whether nothing is left to do.
pub fn compact_like_the_leader(
    log: &Log,
    mender: &Mender,
    position: Position,
    dirty_budget: u64,
) -> Result<bool, StoreError> {
    let store = log.store();
    mender.mend_opening(store, position, log.end()).map_err(StoreError::io("mend", store.layout.log()))?;
    let segment = log.segment_at(position).filter(|segment| segment.name.base == position);
    let state = segment.and_then(|segment| log.opening(segment).find_map(|stored| State::restore(&stored)));
    let Some(state) = state else { return Ok(true) };
    Ok(compact(log, mender, &RetentionPoint::new(position, state), store.format()?, dirty_budget).is_complete)
}

/// One round over the segments before a retention point.
struct Expiry<'a> {
    rewriter: Rewriter<'a>,
    mender: &'a Mender,
    point: &'a RetentionPoint,
    needs: &'a Needs<'a>,
    result: Compacted,
}

impl<'a> Expiry<'a> {
    fn run(mut self, expired: &'a [Segment]) -> Compacted {
        let mut too_large = Vec::new();
        let mut has_freed_room = false;
        for segment in expired {
            let outcome = self.rewriter.rewrite_whole(segment);
            has_freed_room |= matches!(outcome, Outcome::Rewritten { .. });
            if outcome == Outcome::NeedsRoom {
                too_large.push(segment);
            }
            self.note(segment, outcome);
        }
        // Room that is about to be free makes for fewer and larger pieces in the next round.
        if let Some(segment) =
            too_large.into_iter().find(|segment| !segment.name.compacted && !has_freed_room)
        {
            self.note(segment, self.rewriter.rewrite_end(segment));
        }
        if let Err(error) = self.forget_missing_files() {
            log::error!("cannot remove the parity of a missing segment: {error}");
        }
        self.result
    }

    fn note(&mut self, segment: &'a Segment, outcome: Outcome) {
        match outcome {
            Outcome::Rewritten { start, .. } => self.forget(segment, start),
            Outcome::Unchanged => {}
            Outcome::NeedsRoom | Outcome::Failed => self.result.is_complete = false,
        }
    }

    /// Notes that the log has lost what the segment did not keep from `start` on.
    fn forget(&mut self, segment: &'a Segment, start: Position) {
        let log = self.rewriter.log;
        for stored in
            log.scan_segment_from(segment, start).records().filter(|stored| !self.needs.include(stored))
        {
            if let Some(Parked { ticket, .. }) = Parked::of(&stored)
                && self.point.state.ticket_state(ticket) != TicketState::Released
            {
                self.result.forgotten.entry(ticket.lane).or_default().insert(ticket.offset);
            }
        }
        if self.needs.are_accounted_for() {
            self.mender.forget_losses(log.store(), start..end_of(log, segment));
        }
    }

    /// A missing segment that nothing is needed of has expired like any other.
    fn forget_missing_files(&self) -> io::Result<()> {
        if !self.needs.are_accounted_for() {
            return Ok(());
        }
        let store = self.rewriter.log.store();
        for file in LogFile::list(store, self.point.position)?.iter().filter(|file| file.is_missing) {
            files::remove(store, file.name)?;
            self.mender.forget_losses(store, file.positions());
        }
        Ok(())
    }
}
