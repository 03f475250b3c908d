//! The dispatcher: turns the log into indexes, and rebuilds the entries that readers find damaged.
//!
//! The dispatcher alone writes the store's `indexes` directory. Its steps write the indexes of queues
//! and lanes. Tasks sync those indexes, and sort keys and timers, so that neither delays a release.

mod checkpoint;
mod checkpointer;
mod index_writer;
mod indexer;
mod repair;
mod resume;
mod sorting;
mod task;

use duemq_model::link::{Assignment, HighWatermark, IndexProgress};
use duemq_model::metrics::{Counter, Metrics};
use duemq_model::units::{Monotonic, Position};
use duemq_store::Store;
use duemq_store::log::Log;

use crate::worker::earlier;
use crate::{Input, Outbox, Tuning, Worker, WorkerError};
use checkpointer::Checkpointer;
use indexer::Indexer;
use sorting::SortScheduler;
use task::OutcomeKind;
pub use task::{DispatcherOutcome, DispatcherTask};

/// The dispatcher of one store.
pub struct Dispatcher {
    log: Log,
    /// The generation of the segments that `log` maps.
    generation: u64,
    metrics: Metrics,
    tuning: Tuning,
    budgets: DirtyBudgets,
    /// Absent until the first assignment. Only the log's end shows whether the indexes are of this log.
    stages: Option<Stages>,
    is_stopping: bool,
}

/// The parts of a dispatcher that write files.
struct Stages {
    indexer: Indexer,
    checkpointer: Checkpointer,
    sorting: SortScheduler,
    /// An assignment that waits for a checkpoint to make room in the dirty budget.
    waiting: Option<Assignment>,
}

/// The bytes that may be written and not yet synced, by what they are for.
#[derive(Clone, Copy)]
struct DirtyBudgets {
    indexes: u64,
    sorting: u64,
}

impl DirtyBudgets {
    fn divide(total: u64) -> DirtyBudgets {
        let sorting = total / 4;
        DirtyBudgets { indexes: total - sorting, sorting }
    }
}

impl Dispatcher {
    /// A dispatcher that waits for its first assignment. `dirty_budget` limits the bytes that it has
    /// written and not yet synced.
    pub fn new(
        store: &Store,
        metrics: Metrics,
        dirty_budget: u64,
        tuning: Tuning,
    ) -> Result<Dispatcher, WorkerError> {
        let log = Log::open(store, Position::default()).map_err(WorkerError::OpenLog)?;
        metrics.set(Counter::DirtyBudget, dirty_budget);
        Ok(Dispatcher {
            log,
            generation: 0,
            metrics,
            tuning,
            budgets: DirtyBudgets::divide(dirty_budget),
            stages: None,
            is_stopping: false,
        })
    }

    /// Changes the dirty budget. Tasks that are under way keep the old one.
    pub fn set_dirty_budget(&mut self, bytes: u64) {
        self.metrics.set(Counter::DirtyBudget, bytes);
        self.budgets = DirtyBudgets::divide(bytes);
    }

    fn accept(&mut self, now: Monotonic, assignment: Assignment) -> Result<(), WorkerError> {
        assert!(!self.is_stopping, "an assignment came after the link had ended");
        self.follow_log(assignment.high_watermark).map_err(WorkerError::OpenLog)?;
        let stages = match self.stages.take() {
            Some(stages) => stages,
            None => self.start_stages(now, &assignment)?,
        };
        let stages = self.stages.insert(stages);
        assert!(stages.waiting.is_none(), "ingest sent an assignment before the last one was done");
        stages.sorting.follow(assignment.high_watermark, &assignment.unmendable);
        stages.waiting = Some(assignment);
        Ok(())
    }

    fn follow_log(&mut self, watermark: HighWatermark) -> std::io::Result<()> {
        if self.generation != watermark.generation {
            self.generation = watermark.generation;
            self.log.refresh()?;
        }
        self.log.advance(watermark.committed)
    }

    fn start_stages(&self, now: Monotonic, first: &Assignment) -> Result<Stages, WorkerError> {
        let reached = resume::starting_point(&self.log, first.indexed, &self.tuning)?;
        let has_predecessor = first.indexed > Position::default();
        let inherited = has_predecessor.then(|| self.log.clone());
        Ok(Stages {
            indexer: Indexer::new(self.log.store(), reached, self.tuning),
            checkpointer: Checkpointer::new(now, inherited, self.tuning),
            sorting: SortScheduler::new(now, self.log.clone(), first.high_watermark, self.tuning),
            waiting: None,
        })
    }

    fn finish_task(
        &mut self,
        outcome: DispatcherOutcome,
        out: &mut impl Outbox<Self>,
    ) -> Result<(), WorkerError> {
        let stages = self.stages.as_mut().expect("only the stages spawn tasks");
        match outcome.0 {
            OutcomeKind::Checkpoint(result) => stages.checkpointer.finish(result)?,
            OutcomeKind::Sort(sorted) => stages.sorting.finish_sort(sorted, out),
            OutcomeKind::Merge(merged) => stages.sorting.finish_merge(merged),
        }
        Ok(())
    }

    fn begin_stop(&mut self, now: Monotonic) {
        self.is_stopping = true;
        if let Some(stages) = &mut self.stages {
            stages.waiting = None;
            stages.checkpointer.begin_stop(now);
            stages.sorting.begin_stop();
        }
    }

    /// Does whatever the last input has made possible. Indexing comes first, because releases wait for it.
    fn proceed(&mut self, now: Monotonic, out: &mut impl Outbox<Self>) -> Result<(), WorkerError> {
        let Some(Stages { indexer, checkpointer, sorting, waiting }) = &mut self.stages else {
            return Ok(());
        };
        let budget = self.budgets.indexes;
        if let Some(assignment) = waiting.take_if(|_| checkpointer.make_room(now, indexer, budget, out)) {
            let mut progress =
                indexer.index(&self.log, assignment.repairs, &assignment.unmendable, budget)?;
            progress.damage.extend(sorting.take_damage());
            out.send(progress);
        }
        checkpointer.start_if_due(now, &self.log, indexer, budget, out);
        sorting.start_if_due(now, self.budgets.sorting, out);
        self.metrics.set(Counter::DirtyBytes, indexer.writer().dirty_bytes() + checkpointer.syncing_bytes());
        Ok(())
    }
}

impl Worker for Dispatcher {
    type Received = Assignment;
    type Sent = IndexProgress;
    type Task = DispatcherTask;

    fn step(
        &mut self,
        now: Monotonic,
        input: Input<Self>,
        out: &mut impl Outbox<Self>,
    ) -> Result<(), WorkerError> {
        match input {
            Input::Message(assignment) => self.accept(now, assignment)?,
            Input::Finished(outcome) => self.finish_task(outcome, out)?,
            Input::Timer => {}
            Input::Stop => self.begin_stop(now),
        }
        self.proceed(now, out)
    }

    fn next_deadline(&self) -> Option<Monotonic> {
        let stages = self.stages.as_ref()?;
        earlier(stages.checkpointer.next_deadline(&stages.indexer), stages.sorting.next_deadline())
    }

    fn is_stopped(&self) -> bool {
        let are_done = |stages: &Stages| stages.checkpointer.is_stopped() && stages.sorting.is_idle();
        self.is_stopping && self.stages.as_ref().is_none_or(are_done)
    }
}
