//! The work on files that takes too long for the main thread.

use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use duemq_model::admin::DueSpans;
use duemq_model::link::RunName;
use duemq_model::maintenance::{LostTimers, Maintained};
use duemq_model::retention::{Compacted, Cut, Reclaim, Reclaimed, Recounted, RetentionPoint};
use duemq_model::send_once::KeyFilter;
use duemq_model::state::{LaneEnds, State};
use duemq_model::units::{Monotonic, Position, Time, TopicId};
use duemq_store::sorted::{RunFile, find_due_spans, find_lost_timers, load_key_filter};
use duemq_store::{Log, Mender, SegmentFile, Store, WriteError, side_file};
use roaring::RoaringTreemap;

use super::progress::ProgressFile;
use crate::MaintenanceTask;

/// A job that the shell runs on another thread. Its outcome goes to `Leader::finish_task`.
pub struct BackgroundTask(pub(super) Job);

pub(super) enum Job {
    Sync { file: SegmentFile, end: Position },
    NoteSnapshot { store: Store, position: Position },
    NoteProgress { file: ProgressFile, committed: Position, time: Time, since_boot: Monotonic },
    FindRetentionPoint { log: Log, keep: Duration, compacted_up_to: Position, now: RangeInclusive<Time> },
    Compact { log: Log, mender: Mender, point: Arc<RetentionPoint>, format: u32, dirty_budget: u64 },
    MeasureCuts { log: Log, cuts: Vec<Cut>, expired: Position },
    Reclaim { log: Log, mender: Mender, round: Reclaim, dirty_budget: u64 },
    Recount { log: Log, mender: Mender },
    FindDueSpans { log: Log, tickets: Box<State>, indexed: LaneEnds, only: Option<TopicId> },
    Maintain(MaintenanceTask),
    FindLostTimers { log: Log, mender: Mender, open: RoaringTreemap },
    LoadKeyFilter { log: Log, sorted: Position, min_capacity: u64 },
}

/// What came of a [`BackgroundTask`].
pub struct TaskOutcome(pub(super) Outcome);

pub(super) enum Outcome {
    Synced { end: Position, took: Duration },
    SyncFailed(WriteError),
    Noted,
    RetentionPointFound(Option<Arc<RetentionPoint>>),
    Compacted(Compacted),
    CutsMeasured(Vec<Cut>),
    Reclaimed(Reclaimed),
    Recounted(Option<Recounted>),
    DueSpansFound(DueSpans),
    Maintained(Maintained),
    LostTimersFound(LostTimers),
    KeyFilterLoaded(Option<KeyFilter>),
}

impl BackgroundTask {
    /// Syncs of the log are frequent, and at most one is under way.
    pub fn is_sync(&self) -> bool {
        matches!(self.0, Job::Sync { .. })
    }

    /// Whether the task removes files that it has mapped. Dropping it can then take long.
    pub fn holds_removed_files(&self) -> bool {
        matches!(self.0, Job::Compact { .. } | Job::Reclaim { .. })
    }

    /// Does the work. `stopwatch` serves only to time a sync.
    pub fn run(&self, stopwatch: &dyn Fn() -> Monotonic) -> TaskOutcome {
        TaskOutcome(match &self.0 {
            Job::Sync { file, end } => {
                let start = stopwatch();
                match file.sync() {
                    Ok(()) => Outcome::Synced { end: *end, took: stopwatch() - start },
                    Err(error) => Outcome::SyncFailed(error),
                }
            }
            Job::NoteSnapshot { store, position } => {
                let path = store.layout.snapshot_hint();
                if let Err(error) = side_file::write(&*store.storage, &path, position) {
                    log::warn!("cannot write {}, so a restart will take longer: {error}", path.display());
                }
                Outcome::Noted
            }
            Job::NoteProgress { file, committed, time, since_boot } => {
                file.note(*committed, *time, *since_boot);
                Outcome::Noted
            }
            Job::FindRetentionPoint { log, keep, compacted_up_to, now } => Outcome::RetentionPointFound(
                duemq_store::find_retention_point(log, *keep, *compacted_up_to, now.clone()).map(Arc::new),
            ),
            Job::Compact { log, mender, point, format, dirty_budget } => {
                Outcome::Compacted(duemq_store::compact(log, mender, point, *format, *dirty_budget))
            }
            Job::MeasureCuts { log, cuts, expired } => {
                Outcome::CutsMeasured(duemq_store::measure_cuts(log, cuts, *expired))
            }
            Job::Reclaim { log, mender, round, dirty_budget } => {
                Outcome::Reclaimed(duemq_store::reclaim(log, mender, *round, *dirty_budget))
            }
            Job::Recount { log, mender } => {
                let recounted = duemq_store::recount(log, mender);
                Outcome::Recounted(
                    recounted.inspect_err(|error| note_failed_read(log, "recount the topics", error)).ok(),
                )
            }
            Job::FindDueSpans { log, tickets, indexed, only } => {
                Outcome::DueSpansFound(find_due_spans(log, tickets, indexed, *only).unwrap_or_else(|error| {
                    note_failed_read(log, "read the topics' due times", &error);
                    DueSpans::new()
                }))
            }
            Job::Maintain(task) => Outcome::Maintained(task.run()),
            Job::FindLostTimers { log, mender, open } => {
                let lost_until = mender.unmended(log.store()).last().map(|stretch| stretch.start);
                let found = find_lost_timers(log, open, lost_until.unwrap_or_default());
                Outcome::LostTimersFound(found.unwrap_or_else(|error| {
                    note_failed_read(log, "look for lost timers", &error);
                    LostTimers::default()
                }))
            }
            Job::LoadKeyFilter { log, sorted, min_capacity } => Outcome::KeyFilterLoaded(
                load_key_filter(log, *sorted, *min_capacity).unwrap_or_else(|error| {
                    note_failed_read(log, "read the send-once keys", &error);
                    None
                }),
            ),
        })
    }
}

/// Logs that a task could not read the sorted runs, and has a damaged one made anew.
fn note_failed_read(log: &Log, task: &str, error: &io::Error) {
    log::warn!("cannot {task}, and will try again: {error}");
    if let Some(run) = RunName::damaged_by(error) {
        // If this fails, whoever reads the run next has it removed.
        let _ = run.discard(log.store());
    }
}
