//! The life of a dispatcher, a scheduler or delivery: find ingest, work, and find the next ingest.

use std::time::Duration;

use duemq_core::{Input, Output};
use duemq_model::lane::Lane;
use duemq_model::link::{Done, FromScheduler, Outcome, Role};
use duemq_store::StoreLocation;

use super::driver::{AnyWorker, Effects, Step, new_worker};
use super::{Death, HostId, IngestEvent, ProcessEvent, ProcessId};
use crate::counters::Counter;
use crate::queue::Channel;
use crate::trace::trace;
use crate::world::{Event, World};

/// How often the dispatcher looks for files that others have removed.
const HEARTBEAT: Duration = Duration::from_millis(500);

pub enum WorkerEvent {
    /// An ingest has started.
    IngestIsUp,
    Welcome {
        ingest: ProcessId,
        store: StoreLocation,
    },
    Message {
        ingest: ProcessId,
        message: Output,
    },
    IngestGone(ProcessId),
    Timer,
    Stop,
    RunTask(u64),
    FinishTask(u64),
}

#[derive(Default)]
pub struct WorkerProcess {
    /// The ingest that it is linked to, or has asked for a link.
    ingest: Option<ProcessId>,
    /// Without `ingest`, the worker is finishing its tasks.
    worker: Option<Box<dyn AnyWorker>>,
    to_ingest: Channel,
    /// Whether the process exits once its worker has stopped.
    is_exiting: bool,
}

impl WorkerProcess {
    pub fn is_linked(&self) -> bool {
        self.ingest.is_some() && self.worker.is_some()
    }
}

impl World {
    pub(super) fn start_worker(&mut self, id: ProcessId) {
        self.hosts[id.host.0].workers.insert(id.role, WorkerProcess::default());
        self.find_ingest(id);
    }

    pub(super) fn tear_down_worker(&mut self, id: ProcessId) {
        self.tell_ingest(id, IngestEvent::PeerGone(id));
        self.hosts[id.host.0].workers.remove(&id.role);
    }

    pub(super) fn handle_worker_event(&mut self, id: ProcessId, event: WorkerEvent) {
        let process = self.worker_process(id);
        match event {
            WorkerEvent::IngestIsUp => self.find_ingest(id),
            WorkerEvent::Welcome { ingest, store } if process.ingest == Some(ingest) => {
                self.link_up(id, store)
            }
            WorkerEvent::Message { ingest, message } if process.ingest == Some(ingest) => {
                trace!("{id} gets {message:?}");
                self.step_worker(id, Step::Receive(message));
            }
            WorkerEvent::IngestGone(ingest) if process.ingest == Some(ingest) => self.unlink(id),
            WorkerEvent::Welcome { .. } | WorkerEvent::Message { .. } | WorkerEvent::IngestGone(_) => {}
            WorkerEvent::Timer => self.step_worker(id, Step::Timer),
            WorkerEvent::Stop => {
                process.is_exiting = true;
                self.tell_ingest(id, IngestEvent::PeerGone(id));
                self.unlink(id);
            }
            WorkerEvent::RunTask(number) => {
                self.step_worker(id, Step::RunTask(number));
                let finish = ProcessEvent::Worker(WorkerEvent::FinishTask(number));
                self.schedule_within(self.scenario.latencies.task, Event::Process(id, finish));
            }
            WorkerEvent::FinishTask(number) => self.step_worker(id, Step::FinishTask(number)),
        }
    }

    fn worker_process(&mut self, id: ProcessId) -> &mut WorkerProcess {
        self.hosts[id.host.0].workers.get_mut(&id.role).expect("the process is running")
    }

    /// Asks for a link, if the process is free and an ingest is there.
    fn find_ingest(&mut self, id: ProcessId) {
        let ingest = self.running_process(id.host, Role::Ingest);
        let process = self.worker_process(id);
        if process.ingest.is_some() || process.worker.is_some() {
            return;
        }
        if process.is_exiting {
            return self.end_process(id, Death::Stopped);
        }
        process.ingest = ingest;
        self.tell_ingest(id, IngestEvent::PeerArrived(id));
    }

    fn link_up(&mut self, id: ProcessId, location: StoreLocation) {
        let host = &self.hosts[id.host.0];
        let store = location.on(host.disk.storage());
        let metrics = host.worker_metrics.clone();
        let tuning = self.scenario.worker_tuning;
        let first_task = self.new_id() << 32;
        match self.as_process(id, || Ok(new_worker(id.role, &store, metrics, tuning, first_task)?)) {
            Ok(worker) => self.worker_process(id).worker = Some(worker),
            Err(death) => self.end_process(id, death),
        }
        self.review_health();
    }

    fn unlink(&mut self, id: ProcessId) {
        let process = self.worker_process(id);
        let was_linked = process.is_linked();
        process.ingest = None;
        self.review_health();
        if was_linked { self.step_worker(id, Step::Stop) } else { self.find_ingest(id) }
    }

    fn step_worker(&mut self, id: ProcessId, step: Step) {
        let Some(mut worker) = self.worker_process(id).worker.take() else { return };
        let now = self.hosts[id.host.0].clock.now(self.now).monotonic;
        let mut effects = Effects::default();
        let outcome = self.as_process(id, || Ok(worker.step(now, step, &mut effects)?));
        self.pass_on_worker_effects(id, effects);
        if let Err(death) = outcome {
            self.counters.count(Counter::CrashInWorker);
            return self.end_process(id, death);
        }
        if self.worker_process(id).ingest.is_none() && worker.is_stopped() {
            return self.find_ingest(id);
        }

        if let Some(deadline) = worker.next_deadline() {
            let host = &self.hosts[id.host.0];
            let time = host.clock.time_of(deadline);
            // The timers' scheduler polls for sorted runs, and a frozen dispatcher may write none for years.
            // The dispatcher polls while it waits at damage, which it can report only when ingest asks.
            let may_poll = match id.role {
                Role::Scheduler(Lane::TIMER) => host.is_frozen(Role::Dispatcher),
                Role::Dispatcher => host.was_damaged,
                _ => false,
            };
            self.set_timer(id, if may_poll { self.stretched(time) } else { time });
        }
        if id.role == Role::Dispatcher {
            self.set_timer(id, self.stretched(self.now + HEARTBEAT));
        }
        self.worker_process(id).worker = Some(worker);
    }

    fn pass_on_worker_effects(&mut self, id: ProcessId, effects: Effects) {
        for message in effects.to_ingest {
            self.observe_message(id.host, &message);
            self.tell_ingest(id, IngestEvent::FromPeer(id, message));
        }
        for (number, name) in effects.tasks {
            match name {
                "merge" => self.counters.count(Counter::RunMerge),
                "cold read" => self.counters.count(Counter::ColdRead),
                _ => {}
            }
            let run = ProcessEvent::Worker(WorkerEvent::RunTask(number));
            self.schedule_within(self.scenario.latencies.task, Event::Process(id, run));
        }
    }

    fn observe_message(&mut self, host: HostId, message: &Input) {
        match message {
            Input::FromScheduler(_, FromScheduler::Seen) => {}
            // A paused lane repeats its offer whenever the log grows, which open leases make it do for ever.
            Input::FromScheduler(lane, FromScheduler::Offer { .. })
                if self.hosts[host.0].is_paused(*lane) => {}
            Input::FromScheduler(_, offer) => {
                self.counters.add(Counter::DamagedRun, matches!(offer, FromScheduler::BrokenRun(_)).into());
                self.note_activity();
            }
            Input::FromDelivery(Done::Now(outcomes) | Done::Later(outcomes)) => {
                let damaged = outcomes.iter().filter(|(_, outcome)| matches!(outcome, Outcome::BrokenRun(_)));
                self.counters.add(Counter::DamagedRun, damaged.count() as u64);
            }
            _ => {}
        }
    }

    /// Sends an event over the worker's link, if it has one.
    fn tell_ingest(&mut self, id: ProcessId, event: IngestEvent) {
        let delay = self.link_delay();
        let now = self.now;
        let process = self.worker_process(id);
        if let Some(ingest) = process.ingest {
            let arrival = process.to_ingest.arrival(now, delay);
            self.schedule(arrival, Event::Process(ingest, ProcessEvent::Ingest(event)));
        }
    }
}
