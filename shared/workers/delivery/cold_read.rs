//! Delivery's background work.

use std::sync::Arc;

use duemq_model::link::{Job, JobId, Outcome};
use duemq_model::maintenance::Unmendable;
use duemq_model::units::Monotonic;
use duemq_store::ReadMode;
use duemq_store::log::Log;

use super::reader::{Reader, SharedState};
use crate::Task;

/// A job that has to wait for the disk, or that may take long.
pub struct ColdRead {
    pub(super) id: JobId,
    pub(super) job: Job,
    pub(super) log: Arc<Log>,
    pub(super) shared: Arc<SharedState>,
    pub(super) unmendable: Arc<Unmendable>,
    /// When the task was spawned.
    pub(super) now: Monotonic,
}

impl Task for ColdRead {
    type Outcome = (JobId, Outcome);

    fn name(&self) -> &'static str {
        "cold read"
    }

    fn run(self) -> (JobId, Outcome) {
        let reader = Reader::new(&self.log, &self.shared, &self.unmendable, ReadMode::Wait, self.now);
        let outcome = reader.run(&self.job).expect("a reader that may wait finishes every job");
        (self.id, outcome)
    }
}
