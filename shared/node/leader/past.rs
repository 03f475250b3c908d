//! Finds out whether a leader starts from a log that lacks a part of its past, and
//! holds what that leaves in doubt.

use std::io;
use std::path::PathBuf;

use duemq_model::metrics::{Counter, Metrics};
use duemq_model::state::{Hold, HoldCause, LaneEnds};
use duemq_model::units::{Now, Position, Time};
use duemq_store::{ProgressNote, Recovered, Store, side_file};

use super::NodeError;
use crate::replication::Leadership;

/// The positions that are skipped when the log may have gone on elsewhere. No log gets that far past its
/// last proof, so the id of a lost message names no other message.
pub const GAP_AFTER_LOSS: u64 = 1 << 40;

/// What the files beside the log tell of the last run.
#[derive(Default)]
pub struct Past {
    note: Option<ProgressNote>,
    /// How far the log is known to have been committed.
    proven_end: Position,
    /// When the store was backed up, if it has not run since.
    restored_from: Option<Time>,
    /// Whether this replica has followed another since it last led. Its note then has that leader's time.
    has_followed: bool,
}

/// What a start has found to be missing.
pub struct Gaps {
    /// Whether the log is shorter than it is known to have been.
    pub has_lost_tail: bool,
    /// Whether consumers may have been given queue offsets that the log does not know.
    pub may_reuse_offsets: bool,
}

impl Past {
    pub fn read(store: &Store, recovered: &Recovered, leadership: &Leadership, metrics: &Metrics) -> Past {
        if recovered.is_new_store() {
            return Past::default();
        }
        let has_followed = leadership.clock_lead().is_some();
        let counted = counted_end(store, metrics, !recovered.state.epoch_history.terms.is_empty());
        // What a follower has copied may never have been committed, so it counts only if it is gone.
        let lost_copy = Some(leadership.copied_end()).filter(|&copied| copied > recovered.end);
        let note = ProgressNote::read(store);
        Past {
            note,
            proven_end: duemq_store::proven_end(store).max(counted).max(lost_copy.unwrap_or_default()),
            restored_from: time_of_new_backup(store, recovered, note.is_some()).filter(|_| !has_followed),
            has_followed,
        }
    }

    pub fn proven_end(&self) -> Position {
        self.proven_end
    }

    /// Notes that a backup has run. The segment at `base`, which has the hold, must be on the disk.
    pub fn note_restore(&self, store: &Store, base: Position) -> io::Result<()> {
        let Some(backed_up) = self.restored_from else { return Ok(()) };
        side_file::write(&*store.storage, &restore_note(store), &(backed_up, base))?;
        store.storage.sync_directory(store.layout.root())
    }

    /// The time that the broker's has certainly reached. `None` for a new store, or if damage has left no time.
    pub fn time_reached(&self, recovered: &Recovered, boot: u64, now: Now) -> Option<Time> {
        let has_noted_time = self.note.is_some_and(|note| note.time != Time::default());
        if recovered.is_new_store() || (!has_noted_time && recovered.latest == Time::default()) {
            return None;
        }
        // A backup's time proves nothing, as the clock may have been wrong then.
        let Some(note) = self.note else { return Some(recovered.reached) };
        let noted = note.time_reached(boot, now.monotonic);
        let mark = recovered.state.clock;
        Some(match self.has_followed {
            _ if recovered.latest == Time::default() => noted,
            // The clock may have stepped back, so the later reading counts, and not the higher one.
            true if note.committed > recovered.latest_at => noted,
            true if note.boot == boot => noted.max(recovered.reached),
            // The note's own time may lie beyond a step that the log has lost, and so has postponed nothing for.
            false if note.boot == mark.boot => {
                Time(note.since_boot.0 + mark.boot_offset).max(recovered.reached)
            }
            _ => recovered.reached,
        })
    }

    /// Adds the holds to the recovered state.
    pub fn hold_what_is_in_doubt(
        &self,
        store: &Store,
        recovered: &mut Recovered,
        leadership: &Leadership,
        now: Now,
    ) -> Result<Gaps, NodeError> {
        let has_lost_tail = self.proven_end > recovered.end && self.restored_from.is_none();
        let mut holds = Vec::new();
        let mut add = |cause, missing_from: Time, missing_until: Time, tickets: LaneEnds| {
            let missing_until = missing_until.max(missing_from);
            holds.push(Hold { cause, since: now.wall, missing_from, missing_until, tickets });
        };
        let all = recovered.state.lane_ends();
        if let Some(blind_spot) = &recovered.blind_spot {
            // Later messages are in doubt too if they would go out under another topic's name, or if their
            // due times were reckoned from a clock that the log has forgotten.
            let has_lost_step =
                self.note.is_some_and(|note| !self.has_followed && !note.agrees_with(recovered.state.clock));
            let covers_all = recovered.state.topics.has_lost_names() || has_lost_step;
            let tickets = if covers_all { &all } else { &blind_spot.tickets };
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
            let was_clock_ahead = recovered.state.clock.held_back > 0 || backed_up > now.wall;
            let missing_from = if was_clock_ahead { recovered.latest } else { backed_up };
            add(HoldCause::Restore, missing_from, now.wall, all.clone());
        }
        let may_lack_commits = leadership.may_lack_commits(&recovered.state.epoch_history);
        if may_lack_commits {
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
        let may_reuse_offsets = has_gone_on_elsewhere || may_lack_commits || !recovered.damage.is_empty();
        Ok(Gaps { has_lost_tail, may_reuse_offsets })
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

/// When the store was backed up, if it is a backup that has not run since.
fn time_of_new_backup(store: &Store, recovered: &Recovered, has_progress_note: bool) -> Option<Time> {
    let Store { layout, storage, .. } = store;
    if !storage.exists(&layout.backup_time()) {
        return None;
    }
    // These decide where times cannot: the clock may have stepped back before the backup, or its time
    // be damaged.
    let is_unused = !has_progress_note && !storage.exists(&layout.indexes());
    let Some(backed_up) = side_file::read::<Time>(&**storage, &layout.backup_time()) else {
        return is_unused.then_some(recovered.latest);
    };
    let is_new = match side_file::read::<(Time, Position)>(&**storage, &restore_note(store)) {
        Some((restored, first_run)) if restored == backed_up => recovered.end < first_run,
        // Release 0.1.0 made no such note.
        _ => is_unused || recovered.latest <= backed_up,
    };
    is_new.then_some(backed_up)
}

/// The file that tells which backup has run here, and from which position on.
fn restore_note(store: &Store) -> PathBuf {
    store.layout.root().join("restored")
}

/// How far the counter file says that the log was committed. It outlives a crash of ingest, and is more
/// recent than any other proof. Among replicas it can count what was never committed, and has been cut
/// since.
pub fn counted_end(store: &Store, metrics: &Metrics, has_replicas: bool) -> Position {
    let is_proof = metrics.get(Counter::CommittedInStore) == store.secret.fingerprint() && !has_replicas;
    Position(if is_proof { metrics.get(Counter::Committed) } else { 0 })
}

fn aligned(position: Position) -> Position {
    Position(position.0.next_multiple_of(4096))
}
