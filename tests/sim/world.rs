//! One run of one seed: the hosts, the clients and the judge, and the loop that moves from event to event.

use std::time::Duration;

use fastrand::Rng;

use crate::agenda::Agenda;
use crate::clients::{ClientEvent, Clients};
use crate::counters::{Counter, Counters};
use crate::faults::{ClockEvidence, Fault, Remedy};
use crate::history::WriteHistory;
use crate::host::{Host, HostId, ProcessEvent, ProcessId};
use crate::judge::Judge;
use crate::queue::EventQueue;
use crate::random::Random;
use crate::replication::{Replicas, is_replicated};
use crate::scenario::Scenario;
use crate::time::{MICROSECOND, SECOND, SimTime};
use crate::trace::{self, trace};

/// No run needs nearly as many events. One that takes more has a process that spins.
const MAX_EVENTS: u64 = 1_000_000;
/// The world is idle once no client, scheduler or fault has done anything for this long.
const IDLE_AFTER: Duration = Duration::from_secs(2);
/// In an idle world, a periodic wake-up comes this many times as late as the world has been idle.
const STRETCH_FACTOR: u32 = 7;

#[expect(clippy::large_enum_variant, reason = "most events are of processes, so a box would save nothing")]
pub enum Event {
    /// The next step of the workload.
    Agenda,
    Process(ProcessId, ProcessEvent),
    Client(ClientEvent),
    /// The end of a fault.
    Remedy(Remedy),
}

pub struct World {
    pub scenario: Scenario,
    pub rng: Rng,
    pub now: SimTime,
    pub hosts: Vec<Host>,
    /// `None` for a single broker.
    pub replicas: Option<Replicas>,
    pub clients: Clients,
    pub judge: Judge,
    pub history: WriteHistory,
    pub clock_evidence: ClockEvidence,
    pub counters: Counters,
    pub agenda: Agenda,
    queue: EventQueue<Event>,
    last_activity: SimTime,
    last_id: u64,
}

impl World {
    pub fn new(seed: u64, extra_faults: &[Fault]) -> World {
        let mut rng = Rng::with_seed(seed);
        let scenario = Scenario::choose(&mut rng, is_replicated(seed), extra_faults);
        trace!("{scenario:?}");
        let retention = scenario.live_settings.retention.keep;
        World {
            hosts: (0..scenario.hosts()).map(|_| Host::new(&scenario, &mut rng)).collect(),
            replicas: Replicas::new(&scenario, &mut rng),
            clients: Clients::default(),
            judge: Judge::new(
                scenario.settings.flush,
                retention,
                scenario.live_settings.dedup_window,
                scenario.settings.levels_in_file.clone(),
            ),
            history: WriteHistory::default(),
            clock_evidence: ClockEvidence::default(),
            counters: Counters::default(),
            agenda: Agenda::new(&scenario.workload),
            queue: EventQueue::new(),
            now: SimTime::default(),
            last_activity: SimTime::default(),
            last_id: 0,
            scenario,
            rng,
        }
    }

    /// Runs to the end of the agenda, and has the judge check all that happened.
    pub fn run(&mut self) {
        self.skew_clocks();
        for host in self.host_ids() {
            self.boot(host);
        }
        self.schedule(self.now, Event::Agenda);

        let mut events = 0;
        while !self.agenda.is_over() {
            let (time, event) = self.queue.pop().expect("the agenda always has a next step");
            self.now = time;
            self.judge.timeline.advance(time);
            trace::set_time(time);
            self.dispatch(event);
            events += 1;
            assert!(events < MAX_EVENTS, "the run does not end: something keeps busy without progress");
        }
        if self.agenda.is_given_up() {
            return;
        }
        for host in self.host_ids() {
            self.collect_metrics(host);
        }
        self.judge.conclude();
        self.counters.add(Counter::Releases, self.judge.release_count() as u64);
    }

    pub fn dispatch(&mut self, event: Event) {
        match event {
            Event::Agenda => self.follow_agenda(),
            Event::Process(process, event) => self.handle_process_event(process, event),
            Event::Client(event) => self.handle_client_event(event),
            Event::Remedy(remedy) => self.apply_remedy(remedy),
        }
    }

    pub fn schedule(&mut self, time: SimTime, event: Event) {
        self.queue.schedule(time.max(self.now), event);
    }

    /// Schedules an event after a random delay of up to `max`.
    pub fn schedule_within(&mut self, max: Duration, event: Event) {
        let time = self.now + self.latency(max);
        self.schedule(time, event);
    }

    /// A random delay of up to `max`.
    pub fn latency(&mut self, max: Duration) -> Duration {
        self.rng.span((max / 30).max(MICROSECOND), max)
    }

    /// The time that a message takes on a link or a connection.
    pub fn link_delay(&mut self) -> Duration {
        self.latency(self.scenario.latencies.link)
    }

    /// A number that this run has not used before.
    pub fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn host_ids(&self) -> impl Iterator<Item = HostId> + use<> {
        (0..self.hosts.len()).map(HostId)
    }

    /// Replicas never are, as they renew their leases and watch each other all the time.
    pub fn is_idle(&self) -> bool {
        self.replicas.is_none() && self.now - self.last_activity > IDLE_AFTER
    }

    /// When a periodic wake-up comes that is wanted at `deadline`.
    ///
    /// An idle broker ticks twice a second and does nothing, which would make a year cost 63 million
    /// events. So the ticks thin out, as if the host were suspended between them.
    pub fn stretched(&self, deadline: SimTime) -> SimTime {
        if !self.is_idle() {
            return deadline;
        }
        let idle_time = self.now - self.last_activity - IDLE_AFTER;
        deadline.max(self.now + (idle_time * STRETCH_FACTOR).max(SECOND))
    }

    /// Ends an idle stretch: periodic wake-ups come on time again, and consumers pull again.
    pub fn note_activity(&mut self) {
        let was_idle = self.is_idle();
        self.last_activity = self.now;
        if was_idle {
            self.wake_processes();
            self.wake_readers();
            self.wake_clients();
        }
    }
}
