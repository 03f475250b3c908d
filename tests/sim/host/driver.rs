//! The product's dispatcher, scheduler and delivery behind one interface, with the tasks that they spawn.

use std::collections::BTreeMap;
use std::fmt::Debug;

use duemq_core::{Input as CoreInput, Output as CoreOutput};
use duemq_model::link::Role;
use duemq_model::metrics::Metrics;
use duemq_model::units::{KIB, Monotonic};
use duemq_store::Store;
use duemq_workers::{Delivery, Dispatcher, Input, Outbox, Scheduler, Task, Tuning, Worker, WorkerError};

use crate::trace::trace;

/// The least that the dispatcher takes.
const DISPATCHER_DIRTY_BUDGET: u64 = 64 * KIB;

/// What a worker can be asked to do.
pub enum Step {
    Receive(CoreOutput),
    Timer,
    Stop,
    /// Runs the task with this number. Its outcome waits for `FinishTask`.
    RunTask(u64),
    FinishTask(u64),
}

/// What a worker's step has brought about.
#[derive(Default)]
pub struct Effects {
    pub to_ingest: Vec<CoreInput<'static>>,
    /// The number and the name of each new task.
    pub tasks: Vec<(u64, &'static str)>,
}

/// A worker of any role, for the life of one link.
pub trait AnyWorker {
    fn step(&mut self, now: Monotonic, step: Step, effects: &mut Effects) -> Result<(), WorkerError>;
    fn next_deadline(&self) -> Option<Monotonic>;
    fn is_stopped(&self) -> bool;
}

/// `first_task` has to differ from the number of every task of the process's earlier workers.
pub fn new_worker(
    role: Role,
    store: &Store,
    metrics: Metrics,
    tuning: Tuning,
    first_task: u64,
) -> Result<Box<dyn AnyWorker>, WorkerError> {
    Ok(match role {
        Role::Dispatcher => Box::new(Driver::new(
            Dispatcher::new(store, metrics, DISPATCHER_DIRTY_BUDGET, tuning)?,
            |output| if let CoreOutput::ToDispatcher(assignment) = output { Some(assignment) } else { None },
            Box::new(CoreInput::FromDispatcher),
            first_task,
        )),
        Role::Scheduler(lane) => Box::new(Driver::new(
            Scheduler::new(store, lane, tuning),
            |output| if let CoreOutput::ToScheduler(_, view) = output { Some(view) } else { None },
            Box::new(move |message| CoreInput::FromScheduler(lane, message)),
            first_task,
        )),
        Role::Delivery => Box::new(Driver::new(
            Delivery::new(store, metrics, tuning)?,
            |output| if let CoreOutput::ToDelivery(work) = output { Some(work) } else { None },
            Box::new(CoreInput::FromDelivery),
            first_task,
        )),
        Role::Ingest | Role::Console | Role::Shipper | Role::Gateway => unreachable!("{role} is no worker"),
    })
}

struct Driver<W: Worker> {
    worker: W,
    /// Takes the worker's message out of an output of the core.
    unwrap: fn(CoreOutput) -> Option<W::Received>,
    /// Makes an input of the core from the worker's message.
    wrap: Box<dyn Fn(W::Sent) -> CoreInput<'static>>,
    tasks: BTreeMap<u64, W::Task>,
    outcomes: BTreeMap<u64, <W::Task as Task>::Outcome>,
    next_task: u64,
}

impl<W: Worker> Driver<W> {
    fn new(
        worker: W,
        unwrap: fn(CoreOutput) -> Option<W::Received>,
        wrap: Box<dyn Fn(W::Sent) -> CoreInput<'static>>,
        next_task: u64,
    ) -> Driver<W> {
        Driver { worker, unwrap, wrap, tasks: BTreeMap::new(), outcomes: BTreeMap::new(), next_task }
    }
}

impl<W: Worker<Sent: Debug>> AnyWorker for Driver<W> {
    fn step(&mut self, now: Monotonic, step: Step, effects: &mut Effects) -> Result<(), WorkerError> {
        let input = match step {
            Step::Receive(output) => {
                Input::Message((self.unwrap)(output).expect("a link has one kind of message"))
            }
            Step::Timer => Input::Timer,
            Step::Stop => Input::Stop,
            Step::RunTask(number) => {
                if let Some(task) = self.tasks.remove(&number) {
                    trace!("  runs its {} task", task.name());
                    self.outcomes.insert(number, task.run());
                }
                return Ok(());
            }
            Step::FinishTask(number) => match self.outcomes.remove(&number) {
                Some(outcome) => Input::Finished(outcome),
                None => return Ok(()),
            },
        };
        let mut outbox = DriverOutbox::<W> {
            wrap: &*self.wrap,
            tasks: &mut self.tasks,
            next_task: &mut self.next_task,
            effects,
        };
        self.worker.step(now, input, &mut outbox)
    }

    fn next_deadline(&self) -> Option<Monotonic> {
        self.worker.next_deadline()
    }

    fn is_stopped(&self) -> bool {
        self.worker.is_stopped()
    }
}

struct DriverOutbox<'a, W: Worker> {
    wrap: &'a dyn Fn(W::Sent) -> CoreInput<'static>,
    tasks: &'a mut BTreeMap<u64, W::Task>,
    next_task: &'a mut u64,
    effects: &'a mut Effects,
}

impl<W: Worker<Sent: Debug>> Outbox<W> for DriverOutbox<'_, W> {
    fn send(&mut self, message: W::Sent) {
        trace!("  says {message:?}");
        self.effects.to_ingest.push((self.wrap)(message));
    }

    fn spawn(&mut self, task: W::Task) {
        self.effects.tasks.push((*self.next_task, task.name()));
        self.tasks.insert(*self.next_task, task);
        *self.next_task += 1;
    }
}
