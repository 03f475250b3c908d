//! Finds out whether a leader starts from a log that lacks a part of its past, and
//! holds what that leaves in doubt.

use duemq_model::metrics::{Counter, Metrics};
use duemq_model::state::{Hold, HoldCause, LaneEnds};
use duemq_model::units::{Now, Position, Time};
use duemq_store::{ProgressNote, Recovered, Store, side_file};

use super::NodeError;
use crate::replication::Leadership;

/// The positions that are skipped when the log may have gone on elsewhere. No log gets that far past its
/// last proof, so the id of a lost message names no other message.
const GAP_AFTER_LOSS: u64 = 1 << 40;

/// What the files beside the log tell of the last run.
pub struct Past {
    note: Option<ProgressNote>,
    /// How far the log is known to have been committed.
    proven_end: Position,
    /// When the store was backed up, if it has not run since.
    restored_from: Option<Time>,
}

impl Past {
    pub fn read(store: &Store, recovered: &Recovered, leadership: &Leadership, metrics: &Metrics) -> Past {
        if recovered.is_new_store() {
            return Past { note: None, proven_end: Position::default(), restored_from: None };
        }
        let has_followed = leadership.clock_lead().is_some();
        // The counter file outlives a crash of ingest, and is more recent than any other proof.
        // Among replicas it can count what was never committed, and has been cut since.
        let is_counted = metrics.get(Counter::CommittedInStore) == store.secret.fingerprint()
            && recovered.state.epoch_history.terms.is_empty();
        let counted = Position(if is_counted { metrics.get(Counter::Committed) } else { 0 });
        let backed_up: Option<Time> = side_file::read(&*store.storage, &store.layout.backup_time());
        let note = ProgressNote::read(store);
        // A clock that has stepped back gives a backup an earlier time than its records have.
        let has_left_no_trace = note.is_none() && !store.storage.exists(&store.layout.indexes());
        let has_not_run = |backed_up: &Time| recovered.latest <= *backed_up || has_left_no_trace;
        Past {
            note,
            proven_end: duemq_store::proven_end(store).max(counted),
            restored_from: backed_up.filter(|time| has_not_run(time) && !has_followed),
        }
    }

    pub fn proven_end(&self) -> Position {
        self.proven_end
    }

    /// No record in the log is later than this. A new segment opens after a backup's time, which tells
    /// the next start that the backup has run.
    pub fn last_ran(&self, recovered: &Recovered) -> Time {
        self.restored_from.map_or(recovered.latest, |backed_up| Time(backed_up.0 + 1))
    }

    /// The time that the broker's has certainly reached. `None` for a new store.
    pub fn time_reached(&self, recovered: &Recovered, boot: u64, now: Now) -> Option<Time> {
        if recovered.is_new_store() {
            return None;
        }
        // The clock may have stepped back, so the later reading counts, and not the higher one.
        Some(match self.note {
            Some(note) if note.committed > recovered.latest_at => note.time_reached(boot, now.monotonic),
            Some(note) if note.boot == boot => note.time_reached(boot, now.monotonic).max(recovered.latest),
            _ => self.restored_from.unwrap_or(recovered.latest),
        })
    }

    /// Adds the holds to the recovered state, and returns how many losses were found besides damage.
    pub fn hold_what_is_in_doubt(
        &self,
        store: &Store,
        recovered: &mut Recovered,
        leadership: &Leadership,
        now: Now,
    ) -> Result<u64, NodeError> {
        let has_lost_tail = self.proven_end > recovered.end && self.restored_from.is_none();
        let mut holds = Vec::new();
        let mut add = |cause, missing_from: Time, missing_until: Time, tickets: LaneEnds| {
            let missing_until = missing_until.max(missing_from);
            holds.push(Hold { cause, since: now.wall, missing_from, missing_until, tickets });
        };
        let all = recovered.state.lane_ends();
        if let Some(blind_spot) = &recovered.blind_spot {
            // The messages of a topic whose name is lost would go out under another, so
            // later ones are held too.
            let tickets = if recovered.state.topics.has_lost_names() { &all } else { &blind_spot.tickets };
            add(HoldCause::Damage, blind_spot.from, blind_spot.until.unwrap_or(now.wall), tickets.clone());
        }
        if has_lost_tail {
            log::error!(
                "the log ends at position {}, and was committed up to {}: the records between are lost",
                recovered.end,
                self.proven_end
            );
            add(HoldCause::LostTail, recovered.latest, now.wall, all.clone());
        }
        if let Some(backed_up) = self.restored_from {
            log::warn!("the store is a backup of {backed_up}, and lacks all that happened since");
            add(HoldCause::Restore, backed_up, now.wall, all.clone());
        }
        if leadership.may_lack_commits(&recovered.state.epoch_history) {
            add(HoldCause::Promotion, recovered.latest, now.wall, all);
        }
        for hold in holds {
            if recovered.state.pending_under(&hold) > 0 {
                recovered.state.doubts.add_hold(hold);
            }
        }

        let has_gone_on_elsewhere = has_lost_tail || self.restored_from.is_some();
        if has_gone_on_elsewhere {
            recovered.next_base = recovered.next_base.max(aligned(self.proven_end)) + GAP_AFTER_LOSS;
        }
        if has_gone_on_elsewhere || !recovered.damage.is_empty() {
            self.discard_indexes(store, recovered, now)?;
        }
        Ok(has_lost_tail.into())
    }

    /// The indexes may be the only proof of the loss.
    /// It is noted first, in case of a crash before the hold is in the log.
    fn discard_indexes(&self, store: &Store, recovered: &mut Recovered, now: Now) -> Result<(), NodeError> {
        let unwritable = |cause| NodeError::Unwritable { directory: store.layout.root().to_owned(), cause };
        if self.proven_end > recovered.end {
            let of_log = ProgressNote {
                committed: self.proven_end,
                time: recovered.latest,
                boot: 0,
                since_boot: now.monotonic,
            };
            ProgressNote { committed: self.proven_end, ..self.note.unwrap_or(of_log) }
                .write(store)
                .map_err(unwritable)?;
        }
        duemq_store::go_on_without_lost_records(store, &mut recovered.state).map_err(unwritable)
    }
}

fn aligned(position: Position) -> Position {
    Position(position.0.next_multiple_of(4096))
}
