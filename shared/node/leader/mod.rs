//! An ingest that leads: the core, and the files that its log operations go to.

mod ends_at_loss;
mod error;
mod files;
mod past;
mod progress;
mod recovery;
mod tasks;

use duemq_core::{Clients, Core, Input, Output, Ports};
use duemq_model::metrics::{Counter, Metrics};
use duemq_model::units::{Monotonic, Now};
use duemq_store::{Log, Store};

pub use error::NodeError;
use files::{LogFiles, StepOutputs};
pub(crate) use past::GAP_AFTER_LOSS;
pub use recovery::{LeaderSetup, Recovery};
use tasks::Outcome;
pub use tasks::{BackgroundTask, TaskOutcome};

/// What a shell provides for a leader, apart from its clients and its storage.
pub trait Environment {
    /// Passes on a message for another process, or takes news for the shell.
    fn emit(&mut self, output: Output);

    /// Runs the task on another thread. Its outcome has to reach [`Leader::finish_task`].
    fn spawn(&mut self, task: BackgroundTask);

    /// Waits for the sync that is under way. Its outcome then goes nowhere else.
    fn wait_for_sync(&mut self) -> TaskOutcome;

    /// The time since boot, read anew.
    fn stopwatch(&mut self) -> Monotonic;
}

/// The core with its store. [`Recovery`] makes one.
pub struct Leader {
    core: Core,
    /// The committed part of the log.
    log: Log,
    files: LogFiles,
    metrics: Metrics,
}

impl Leader {
    pub fn core(&self) -> &Core {
        &self.core
    }

    pub fn store(&self) -> &Store {
        self.files.store()
    }

    /// Gives the core one input, and carries out what it decides. After an error, the leader must be dropped
    /// with all responses that have not left.
    pub fn step(
        &mut self,
        now: Now,
        input: Input,
        clients: &mut dyn Clients,
        environment: &mut dyn Environment,
    ) -> Result<(), NodeError> {
        // The news of the start comes before the first input.
        self.deliver_news(now, clients, environment)?;
        self.step_core(now, input, clients, environment)?;
        self.deliver_news(now, clients, environment)
    }

    /// Tells the core what came of a background task. An error is as grave as one of `step`.
    pub fn finish_task(
        &mut self,
        now: Now,
        outcome: TaskOutcome,
        clients: &mut dyn Clients,
        environment: &mut dyn Environment,
    ) -> Result<(), NodeError> {
        let input = match outcome.0 {
            Outcome::Synced { end, took } => {
                self.files.note_sync_ended();
                Input::Synced { end, took }
            }
            Outcome::SyncFailed(error) => return Err(error.into()),
            Outcome::Noted => return Ok(()),
            Outcome::RetentionPointFound(point) => Input::RetentionPointFound(point),
            Outcome::Compacted(compacted) => {
                self.log.refresh().map_err(NodeError::Map)?;
                Input::Compacted(compacted)
            }
            Outcome::CutsMeasured(cuts) => Input::CutsMeasured(cuts),
            Outcome::Reclaimed(reclaimed) => {
                self.log.refresh().map_err(NodeError::Map)?;
                Input::Reclaimed(reclaimed)
            }
            Outcome::Recounted(recounted) => Input::Recounted(recounted),
            Outcome::DueSpansFound(spans) => Input::DueSpansFound(spans),
            Outcome::LostTimersFound(lost) => Input::LostTimersFound(lost),
            Outcome::KeyFilterLoaded(filter) => Input::KeyFilterLoaded(filter),
            Outcome::Maintained(maintained) => {
                if maintained.has_mended {
                    self.log.refresh().map_err(NodeError::Map)?;
                }
                Input::Maintained(maintained)
            }
        };
        self.step(now, input, clients, environment)
    }

    fn deliver_news(
        &mut self,
        now: Now,
        clients: &mut dyn Clients,
        environment: &mut dyn Environment,
    ) -> Result<(), NodeError> {
        while let Some(news) = self.files.next_news() {
            self.step_core(now, news, clients, environment)?;
        }
        Ok(())
    }

    fn step_core(
        &mut self,
        now: Now,
        input: Input,
        clients: &mut dyn Clients,
        environment: &mut dyn Environment,
    ) -> Result<(), NodeError> {
        let mut outputs = StepOutputs { files: &mut self.files, log: &self.log, environment };
        self.core.step(now, input, Ports { log: &self.log, clients, outputs: &mut outputs });
        // The core has taken its syncs for done. The next start would believe the metric, and miss
        // those records.
        self.files.check().inspect_err(|_| self.metrics.set(Counter::Committed, self.log.end().0))?;
        let end = self.core.readable_end();
        if end != self.log.end() {
            self.log.advance(end).map_err(NodeError::Map)?;
        }
        Ok(())
    }
}
