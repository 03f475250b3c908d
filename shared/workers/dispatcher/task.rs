//! The dispatcher's background work.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::checkpoint::CheckpointTask;
use super::sorting::{MergeOutcome, MergeTask, SortOutcome, SortTask};
use crate::Task;

/// A checkpoint, a sort or a merge.
pub struct DispatcherTask(pub(super) TaskKind);

impl DispatcherTask {
    /// The tasks that can be out at once: a checkpoint, a sort, and a merge each of keys and timers.
    pub const MAX_AT_ONCE: usize = 4;
}

pub(super) enum TaskKind {
    Checkpoint(CheckpointTask),
    Sort(SortTask),
    Merge(MergeTask),
}

/// How a [`DispatcherTask`] has ended.
pub struct DispatcherOutcome(pub(super) OutcomeKind);

pub(super) enum OutcomeKind {
    Checkpoint(io::Result<()>),
    Sort(SortOutcome),
    Merge(MergeOutcome),
}

impl Task for DispatcherTask {
    type Outcome = DispatcherOutcome;

    fn name(&self) -> &'static str {
        match self.0 {
            TaskKind::Checkpoint(_) => "checkpoint",
            TaskKind::Sort(_) => "sort",
            TaskKind::Merge(_) => "merge",
        }
    }

    fn is_background(&self) -> bool {
        matches!(self.0, TaskKind::Merge(_))
    }

    fn run(self) -> DispatcherOutcome {
        DispatcherOutcome(match self.0 {
            TaskKind::Checkpoint(task) => OutcomeKind::Checkpoint(task.run()),
            TaskKind::Sort(task) => OutcomeKind::Sort(task.run()),
            TaskKind::Merge(task) => OutcomeKind::Merge(task.run()),
        })
    }
}

/// A flag by which a stopping dispatcher asks tasks to end early. Clones share the flag.
#[derive(Clone, Default)]
pub(super) struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
