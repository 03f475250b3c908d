//! The contract between a worker and whatever drives it: a process's shell, or the simulator.

use duemq_model::units::Monotonic;

use crate::WorkerError;

/// One role beside ingest, for the life of one link to ingest. A new link gets a new worker.
///
/// A driver does this:
/// 1. Passes each message from ingest as [`Input::Message`], in order.
/// 2. Runs each task that the worker spawns, in any order, and passes its outcome as [`Input::Finished`].
/// 3. Passes [`Input::Timer`] when [`Worker::next_deadline`] has come, and about twice a second anyway.
/// 4. Passes [`Input::Stop`] when the link ends, and keeps to 2 and 3 until [`Worker::is_stopped`].
///
/// Dropping a worker and its tasks at any other moment is the same as killing its process, and is safe.
pub trait Worker: Sized {
    /// A message from ingest.
    type Received;
    /// A message for ingest.
    type Sent;
    /// The worker's background work.
    type Task: Task;

    /// Handles one input. An error ends the process, and its supervisor starts it again.
    fn step(
        &mut self,
        now: Monotonic,
        input: Input<Self>,
        out: &mut impl Outbox<Self>,
    ) -> Result<(), WorkerError>;

    /// When the worker needs [`Input::Timer`]. An idle worker has no deadline.
    fn next_deadline(&self) -> Option<Monotonic>;

    /// Whether the worker has been told to stop, and all of its tasks have come back.
    fn is_stopped(&self) -> bool;
}

/// Something that has happened to a worker.
pub enum Input<W: Worker> {
    /// Ingest has sent a message.
    Message(W::Received),
    /// A task that the worker spawned has ended.
    Finished(<W::Task as Task>::Outcome),
    /// Time has passed. Workers also use this input to notice files that another process has removed.
    Timer,
    /// Ingest has gone, or the process is to end. No message follows.
    Stop,
}

/// Work that may wait for the disk or take long, and so runs apart from the worker's steps.
pub trait Task: Send + 'static {
    /// What the worker learns when the task has ended.
    type Outcome: Send + 'static;

    /// The kind of task, for traces.
    fn name(&self) -> &'static str;

    /// Whether nobody waits for the task, so that it should leave the processors to others.
    fn is_background(&self) -> bool {
        false
    }

    /// Does the work.
    fn run(self) -> Self::Outcome;
}

/// The task of a worker that has no background work. No value of this type exists.
pub enum NoTask {}

impl Task for NoTask {
    type Outcome = NoTask;

    fn name(&self) -> &'static str {
        match *self {}
    }

    fn run(self) -> NoTask {
        self
    }
}

/// Takes what a step gives out.
/// A shell acts on each call at once, so that the rest of the step delays nothing.
pub trait Outbox<W: Worker> {
    /// Sends a message to ingest.
    fn send(&mut self, message: W::Sent);

    /// Has a task run in the background.
    fn spawn(&mut self, task: W::Task);
}

/// An outbox that only collects, for tests and the simulator.
pub struct Outputs<W: Worker> {
    /// The messages for ingest, oldest first.
    pub messages: Vec<W::Sent>,
    /// The tasks that are to be run.
    pub tasks: Vec<W::Task>,
}

impl<W: Worker> Default for Outputs<W> {
    fn default() -> Self {
        Outputs { messages: Vec::new(), tasks: Vec::new() }
    }
}

impl<W: Worker> Outbox<W> for Outputs<W> {
    fn send(&mut self, message: W::Sent) {
        self.messages.push(message);
    }

    fn spawn(&mut self, task: W::Task) {
        self.tasks.push(task);
    }
}

/// The earlier of two optional times.
pub(crate) fn earlier<T: Ord>(first: Option<T>, second: Option<T>) -> Option<T> {
    match (first, second) {
        (Some(first), Some(second)) => Some(first.min(second)),
        (first, second) => first.or(second),
    }
}
