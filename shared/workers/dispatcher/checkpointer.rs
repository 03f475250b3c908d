//! Decides when to make a checkpoint. One runs at a time.

use std::io;

use duemq_model::units::Monotonic;
use duemq_store::index::Checkpoint;
use duemq_store::log::Log;

use super::checkpoint::CheckpointTask;
use super::indexer::Indexer;
use super::task::{Cancellation, TaskKind};
use super::{Dispatcher, DispatcherTask};
use crate::{Outbox, Tuning, WorkerError};

/// Starts checkpoints, so that unsynced entries stay within the dirty budget and a crash costs little work.
pub(super) struct Checkpointer {
    tuning: Tuning,
    /// The checkpoint that was started last.
    latest: Checkpoint,
    latest_started: Monotonic,
    /// While a checkpoint runs, the dirty bytes that it has to write.
    syncing: Option<u64>,
    /// For the first checkpoint, the log as far as an earlier dispatcher may have indexed it.
    inherited: Option<Log>,
    cancellation: Cancellation,
    stop: Option<Stop>,
}

/// The way to the last checkpoint, which only saves the next dispatcher some work.
///
/// Each file takes a sync of its own, so tens of thousands can take longer than a supervisor waits, and
/// a restarted ingest releases nothing meanwhile. So the wait has a deadline.
struct Stop {
    deadline: Monotonic,
    /// Whether the last checkpoint has yet to start.
    needs_checkpoint: bool,
}

impl Checkpointer {
    pub fn new(now: Monotonic, inherited: Option<Log>, tuning: Tuning) -> Checkpointer {
        Checkpointer {
            tuning,
            latest: Checkpoint::default(),
            latest_started: now,
            syncing: None,
            inherited,
            cancellation: Cancellation::default(),
            stop: None,
        }
    }

    /// The dirty bytes that the running checkpoint has to write.
    pub fn syncing_bytes(&self) -> u64 {
        self.syncing.unwrap_or(0)
    }

    /// Starts a checkpoint if the indexer has little room left. Returns whether the indexer may go on now.
    pub fn make_room(
        &mut self,
        now: Monotonic,
        indexer: &mut Indexer,
        budget: u64,
        out: &mut impl Outbox<Dispatcher>,
    ) -> bool {
        let writer = indexer.writer();
        if writer.dirty_bytes() < writer.dirty_limit(budget) * 3 / 4 {
            return true;
        }
        if self.syncing.is_some() {
            return false;
        }
        self.start(now, indexer, out);
        true
    }

    pub fn start_if_due(
        &mut self,
        now: Monotonic,
        log: &Log,
        indexer: &mut Indexer,
        budget: u64,
        out: &mut impl Outbox<Dispatcher>,
    ) {
        let is_free = self.syncing.is_none();
        let is_due = match &mut self.stop {
            None => is_free && self.is_due(now, log, indexer, budget),
            Some(stop) if now >= stop.deadline => {
                stop.needs_checkpoint = false;
                self.cancellation.request();
                false
            }
            Some(stop) => is_free && std::mem::take(&mut stop.needs_checkpoint),
        };
        if is_due {
            self.start(now, indexer, out);
        }
    }

    fn is_due(&self, now: Monotonic, log: &Log, indexer: &Indexer, budget: u64) -> bool {
        let writer = indexer.writer();
        let is_half_full = writer.dirty_bytes() >= writer.dirty_limit(budget) / 2;
        // The more files are written, the more a checkpoint costs, and the more log it has to be worth.
        let max_log_bytes = self.tuning.checkpoint_log_bytes.max(4 * writer.min_dirty_limit());
        let is_far_behind = log.bytes_between(self.latest.next, indexer.reached().next) >= max_log_bytes;
        let is_old = self.time_due(indexer).is_some_and(|due| due <= now);
        is_half_full || is_far_behind || is_old
    }

    /// When time alone calls for a checkpoint.
    fn time_due(&self, indexer: &Indexer) -> Option<Monotonic> {
        (indexer.reached() != self.latest).then(|| self.latest_started + self.tuning.checkpoint_interval)
    }

    fn start(&mut self, now: Monotonic, indexer: &mut Indexer, out: &mut impl Outbox<Dispatcher>) {
        assert!(self.syncing.is_none(), "two checkpoints would run at once");
        self.syncing = Some(indexer.writer().dirty_bytes());
        self.latest = indexer.reached();
        self.latest_started = now;
        out.spawn(DispatcherTask(TaskKind::Checkpoint(CheckpointTask {
            store: indexer.writer().store().clone(),
            reached: self.latest,
            files: indexer.take_dirty_files(),
            inherited: self.inherited.take(),
            cancellation: self.cancellation.clone(),
        })));
    }

    /// Takes the outcome of the running checkpoint.
    pub fn finish(&mut self, result: io::Result<()>) -> Result<(), WorkerError> {
        assert!(self.syncing.is_some(), "a checkpoint has ended that was never started");
        self.syncing = None;
        result.map_err(WorkerError::SyncIndexes)
    }

    pub fn begin_stop(&mut self, now: Monotonic) {
        self.stop.get_or_insert(Stop { deadline: now + self.tuning.stop_timeout, needs_checkpoint: true });
    }

    pub fn is_stopped(&self) -> bool {
        self.syncing.is_none() && self.stop.as_ref().is_some_and(|stop| !stop.needs_checkpoint)
    }

    pub fn next_deadline(&self, indexer: &Indexer) -> Option<Monotonic> {
        let is_running = self.syncing.is_some();
        match &self.stop {
            None if !is_running => self.time_due(indexer),
            Some(stop) if is_running && !self.cancellation.is_requested() => Some(stop.deadline),
            _ => None,
        }
    }
}
