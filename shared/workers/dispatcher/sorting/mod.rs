//! Keeps the sorted runs of keys, of timers and of tickets by topic, in tasks, so that sorting delays no release.
//!
//! A *sort* reads on in the log, and writes new runs. A *merge* joins neighbouring runs into one
//! unfinished file, which the next sort publishes. So only sorts name or remove runs, and they run one
//! at a time: the [`Sorter`] travels inside its task, and comes back with the outcome.

mod merge;
mod run_set_writer;
mod sorter;

use duemq_model::link::HighWatermark;
use duemq_model::maintenance::Unmendable;
use duemq_model::units::{Monotonic, Position};
use duemq_store::log::Log;

use super::task::{Cancellation, TaskKind};
use super::{Dispatcher, DispatcherTask};
use crate::{Outbox, Tuning};
pub(super) use merge::{MergeOutcome, MergeTask};
use sorter::Sorter;
pub(super) use sorter::{SortOutcome, SortTask};

/// The files that sorting writes at once: a new run, and a merge in each set of runs.
const FILES_AT_ONCE: u64 = 4;

/// Decides when to sort.
pub(super) struct SortScheduler {
    tuning: Tuning,
    /// Absent while a sort has it.
    sorter: Option<Box<Sorter>>,
    /// How far the log may be read.
    watermark: HighWatermark,
    /// The watermark that the latest sort was given.
    latest_watermark: HighWatermark,
    latest_started: Monotonic,
    /// Whether the latest sort left records unread.
    has_more: bool,
    /// Whether the latest sort failed. Only the first failure in a row is logged.
    is_failing: bool,
    unmendable: Unmendable,
    /// The damage at which the latest sort has stopped, until ingest is told of it.
    damage: Option<Position>,
    /// Whether the latest sort has stopped at damage. It is tried again after each interval.
    awaits_mend: bool,
    running_merges: usize,
    /// The merges that wait for the next sort to publish them.
    finished_merges: Vec<MergeOutcome>,
    cancellation: Cancellation,
}

impl SortScheduler {
    pub fn new(now: Monotonic, log: Log, watermark: HighWatermark, tuning: Tuning) -> SortScheduler {
        SortScheduler {
            tuning,
            sorter: Some(Box::new(Sorter::new(log, watermark.generation))),
            watermark,
            latest_watermark: watermark,
            latest_started: now,
            has_more: true,
            is_failing: false,
            unmendable: Unmendable::default(),
            damage: None,
            awaits_mend: false,
            running_merges: 0,
            finished_merges: Vec::new(),
            cancellation: Cancellation::default(),
        }
    }

    pub fn follow(&mut self, watermark: HighWatermark, unmendable: &Unmendable) {
        // What was met before a mend, or before ingest gave up, may be settled now.
        if watermark.generation != self.watermark.generation || *unmendable != self.unmendable {
            self.damage = None;
            self.has_more |= self.awaits_mend;
        }
        self.watermark = watermark;
        self.unmendable.clone_from(unmendable);
    }

    /// The damage that ingest has to be told of, if any.
    pub fn take_damage(&mut self) -> Option<Position> {
        self.damage.take()
    }

    pub fn start_if_due(&mut self, now: Monotonic, dirty_budget: u64, out: &mut impl Outbox<Dispatcher>) {
        if self.cancellation.is_requested() || !self.is_due(now) {
            return;
        }
        let Some(sorter) = self.sorter.take() else { return };
        self.latest_watermark = self.watermark;
        self.latest_started = now;
        let settings = SortSettings {
            now,
            tuning: self.tuning,
            dirty_budget_per_file: (dirty_budget / FILES_AT_ONCE).max(1),
            cancellation: self.cancellation.clone(),
        };
        out.spawn(DispatcherTask(TaskKind::Sort(SortTask {
            sorter,
            watermark: self.watermark,
            unmendable: self.unmendable.clone(),
            finished_merges: std::mem::take(&mut self.finished_merges),
            settings,
        })));
    }

    /// A sort is due after the interval even without new records, to look for runs that were removed.
    fn is_due(&self, now: Monotonic) -> bool {
        // The unused positions at the end of a segment count too, so a new segment's
        // snapshot is sorted at once.
        let new_bytes = self.watermark.committed - self.latest_watermark.committed;
        self.has_more
            || !self.finished_merges.is_empty()
            || new_bytes >= self.tuning.sort_log_bytes
            || self.watermark.generation != self.latest_watermark.generation
            || now >= self.latest_started + self.tuning.sort_interval
    }

    pub fn finish_sort(&mut self, outcome: SortOutcome, out: &mut impl Outbox<Dispatcher>) {
        assert!(self.sorter.is_none(), "a sort has ended that was never started");
        self.damage = outcome.sorter.damage();
        self.awaits_mend = self.damage.is_some();
        self.sorter = Some(outcome.sorter);
        let was_failing = std::mem::replace(&mut self.is_failing, outcome.has_more.is_err());
        self.has_more = outcome.has_more.unwrap_or_else(|error| {
            if !was_failing {
                log::error!("cannot sort keys and timers, and will keep trying: {error}");
            }
            false
        });
        if self.cancellation.is_requested() {
            return;
        }
        for merge in outcome.new_merges {
            self.running_merges += 1;
            out.spawn(DispatcherTask(TaskKind::Merge(merge)));
        }
    }

    pub fn finish_merge(&mut self, outcome: MergeOutcome) {
        assert!(self.running_merges > 0, "a merge has ended that was never started");
        self.running_merges -= 1;
        self.finished_merges.push(outcome);
    }

    /// Starts no more tasks, and asks the running ones to end. The next dispatcher repeats their work.
    pub fn begin_stop(&mut self) {
        self.cancellation.request();
    }

    /// Whether no task is out, and so nothing writes to the runs.
    pub fn is_idle(&self) -> bool {
        self.sorter.is_some() && self.running_merges == 0
    }

    pub fn next_deadline(&self) -> Option<Monotonic> {
        let can_start = self.sorter.is_some() && !self.cancellation.is_requested();
        let has_work = self.is_failing || self.awaits_mend || self.watermark != self.latest_watermark;
        (can_start && has_work).then(|| self.latest_started + self.tuning.sort_interval)
    }
}

/// What one sort, and the merges that it proposes, have to go by.
#[derive(Clone)]
struct SortSettings {
    /// When the sort was spawned.
    now: Monotonic,
    tuning: Tuning,
    dirty_budget_per_file: u64,
    cancellation: Cancellation,
}
