//! What stands in for ingest's threads and links: a task becomes two events, and an output a message.

use std::collections::BTreeMap;
use std::time::Duration;

use duemq_core::Output;
use duemq_model::units::Monotonic;
use duemq_node::{BackgroundTask, Environment, TaskOutcome};
use fastrand::Rng;

enum TaskState {
    Waiting(BackgroundTask),
    Finished(TaskOutcome),
}

pub struct SimEnvironment {
    /// What the leader has emitted, and the world has yet to pass on.
    pub outputs: Vec<Output>,
    /// The number of each task that the world has yet to schedule, with whether it is a sync.
    pub new_tasks: Vec<(u64, bool)>,
    /// The time within the present turn. It runs ahead of the turn's own time.
    pub stopwatch: Monotonic,
    max_stopwatch_step: Duration,
    tasks: BTreeMap<u64, TaskState>,
    tasks_spawned: u64,
    latest_sync: u64,
    rng: Rng,
}

impl SimEnvironment {
    pub fn new(max_stopwatch_step: Duration, seed: u64) -> SimEnvironment {
        SimEnvironment {
            outputs: Vec::new(),
            new_tasks: Vec::new(),
            stopwatch: Monotonic::default(),
            max_stopwatch_step,
            tasks: BTreeMap::new(),
            tasks_spawned: 0,
            latest_sync: 0,
            rng: Rng::with_seed(seed),
        }
    }

    /// Whether the task is a compaction that has yet to run.
    pub fn is_compaction(&self, number: u64) -> bool {
        matches!(self.tasks.get(&number), Some(TaskState::Waiting(task)) if task.holds_removed_files())
    }

    /// Does nothing for a sync that the leader has waited for meanwhile.
    pub fn run_task(&mut self, number: u64) {
        if let Some(TaskState::Waiting(task)) = self.tasks.get(&number) {
            let outcome = task.run(&|| self.stopwatch);
            self.tasks.insert(number, TaskState::Finished(outcome));
        }
    }

    pub fn take_outcome(&mut self, number: u64) -> Option<TaskOutcome> {
        match self.tasks.remove(&number)? {
            TaskState::Finished(outcome) => Some(outcome),
            TaskState::Waiting(_) => unreachable!("a task runs before it finishes"),
        }
    }
}

impl Environment for SimEnvironment {
    fn emit(&mut self, output: Output) {
        self.outputs.push(output);
    }

    fn spawn(&mut self, task: BackgroundTask) {
        self.tasks_spawned += 1;
        if task.is_sync() {
            assert!(!self.tasks.contains_key(&self.latest_sync), "two syncs are under way");
            self.latest_sync = self.tasks_spawned;
        }
        self.new_tasks.push((self.tasks_spawned, task.is_sync()));
        self.tasks.insert(self.tasks_spawned, TaskState::Waiting(task));
    }

    fn wait_for_sync(&mut self) -> TaskOutcome {
        self.run_task(self.latest_sync);
        self.take_outcome(self.latest_sync).expect("the leader waits only for a sync that is under way")
    }

    fn stopwatch(&mut self) -> Monotonic {
        let step = self.rng.u64(..=self.max_stopwatch_step.as_micros() as u64);
        self.stopwatch = self.stopwatch + Duration::from_micros(step);
        self.stopwatch
    }
}
