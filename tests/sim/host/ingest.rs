//! The shell around the product's `Leader`: its start, its turns and its links, as in `duemq-ingest`.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::error::Error;
use std::ops::Range;
use std::time::Duration;

use duemq_core::replication::ElectionNews;
use duemq_core::{Input, Output, Phase, SessionId};
use duemq_model::lane::Lane;
use duemq_model::link::{Done, FromScheduler, Job, JobId, Role};
use duemq_model::metrics::Counter as Metric;
use duemq_model::segment::{SegmentHeader, StoreSecret};
use duemq_model::state::HoldCause;
use duemq_model::units::{Monotonic, Now, Position, Time};
use duemq_node::replication::{ElectorInput, Leadership};
use duemq_node::{Leader, LeaderSetup, NodeError, Recovery};
use duemq_store::{Mender, Store};
use fastrand::Rng;

use super::environment::SimEnvironment;
use super::sessions::Sessions;
use super::workers::WorkerEvent;
use super::{Death, MIN_FREE_BYTES, ProcessEvent, ProcessId};
use crate::clients::{ClientEvent, FromClient};
use crate::counters::Counter;
use crate::queue::Channel;
use crate::random::Random;
use crate::replication::address_of;
use crate::time::{MICROSECOND, SimTime};
use crate::trace::trace;
use crate::world::{Event, World};

/// A deadline this near is for work in progress, such as a lazy sync, and is never stretched.
const NEAR_DEADLINE: Duration = Duration::from_millis(20);
/// How long an ingest that stops waits for its followers to have the whole log.
const LAST_COMMIT_TIMEOUT: Duration = Duration::from_secs(1);

pub enum IngestEvent {
    PeerArrived(ProcessId),
    PeerGone(ProcessId),
    FromPeer(ProcessId, Input<'static>),
    FromClient(SessionId, FromClient),
    ClientGone(SessionId),
    /// The client stops reading, or starts again.
    ClientDeaf(SessionId, bool),
    FromElector(ElectionNews),
    RunTask(u64),
    FinishTask(u64),
    Stop,
}

/// What the next turn begins with.
#[expect(clippy::large_enum_variant, reason = "nearly all news is an input, so a box would save nothing")]
enum News {
    Input(Input<'static>),
    TaskFinished(u64),
}

struct Link {
    worker: ProcessId,
    to_worker: Channel,
}

/// An ingest that leads.
pub struct Ingest {
    leader: Leader,
    sessions: Sessions,
    environment: SimEnvironment,
    links: BTreeMap<Role, Link>,
    news: VecDeque<News>,
    /// The end of the last turn.
    busy_until: SimTime,
    is_signalled: bool,
    /// After the signal to stop, or the order to hand over, no request is read.
    is_stopping: bool,
    /// When the log was sealed. From then on, only the last responses go out.
    closed: Option<Monotonic>,
    /// The jobs of cancels' searches that delivery has not answered, for the counters of rare paths.
    searches: BTreeSet<JobId>,
    /// The broker's time in the steps of the present turn, each value once.
    brokers_times: Vec<Time>,
    /// The bits of the holds' causes after the last turn.
    hold_causes: u64,
    postponements: usize,
    are_accounts_exact: bool,
    rng: Rng,
}

impl Ingest {
    pub fn committed(&self) -> Position {
        self.leader.core().committed()
    }

    pub fn is_paused(&self, lane: Lane) -> bool {
        self.leader.core().state().brakes.is_paused(lane)
    }

    /// One turn of the loop.
    fn turn(&mut self, now: Now, is_clock_synchronised: bool) -> Result<(), NodeError> {
        self.environment.stopwatch = now.monotonic;
        if self.news.is_empty() && !self.has_requests() && self.leader.core().wants_lull() {
            self.step(now, Input::Lull)?;
        }
        while let Some(news) = self.news.pop_front() {
            match news {
                News::Input(input) => self.step(now, input)?,
                News::TaskFinished(number) => self.finish_task(now, number)?,
            }
        }
        if is_clock_synchronised && self.leader.core().state().clock.held_back > 0 {
            self.step(now, Input::ClockIsSynchronised)?;
        }
        self.step(now, Input::Phase(Phase::ServePeers))?;
        self.flush();
        self.step(now, Input::Phase(Phase::ResumeRequests))?;
        self.is_stopping |= self.is_signalled || self.leader.core().is_handing_over();
        if !self.is_stopping {
            self.read_requests(now)?;
        }
        self.step(now, Input::Phase(Phase::Finish))?;
        self.flush();
        self.is_stopping |= self.leader.core().is_handing_over();
        if self.is_stopping && self.closed.is_none() && self.leader.core().is_drained() {
            self.closed = Some(now.monotonic);
            self.step(now, Input::Close)?;
            self.flush();
        }
        Ok(())
    }

    fn step(&mut self, now: Now, input: Input) -> Result<(), NodeError> {
        self.note_time();
        self.leader.step(now, input, &mut self.sessions, &mut self.environment)
    }

    fn note_time(&mut self) {
        let time = self.leader.core().time();
        if self.brokers_times.last() != Some(&time) {
            self.brokers_times.push(time);
        }
    }

    fn finish_task(&mut self, now: Now, number: u64) -> Result<(), NodeError> {
        let Some(outcome) = self.environment.take_outcome(number) else { return Ok(()) };
        self.leader.finish_task(now, outcome, &mut self.sessions, &mut self.environment)
    }

    fn flush(&mut self) {
        self.sessions.flush(self.leader.core().committed());
    }

    fn has_requests(&self) -> bool {
        !self.is_stopping && self.sessions.readable(self.leader.core().has_room_for_sends()).next().is_some()
    }

    /// Reads from the connections in any order. Now and then it leaves some for the next turn, as a
    /// busy loop does.
    fn read_requests(&mut self, now: Now) -> Result<(), NodeError> {
        loop {
            let readable: Vec<_> = self.sessions.readable(self.leader.core().has_room_for_sends()).collect();
            let Some(session) = self.rng.choice(readable) else { return Ok(()) };
            let request =
                self.sessions.accept(session).unread.pop_front().expect("the connection is readable");
            trace!("  reads from connection {session}: {request:?}");
            request.into_input(session, |input| self.step(now, input))?;
            if self.rng.percent(10) {
                return Ok(());
            }
        }
    }

    /// Whether the process exits now.
    fn has_stopped(&self, now: Monotonic) -> bool {
        let is_over = |closed| self.leader.core().is_fully_committed() || now - closed >= LAST_COMMIT_TIMEOUT;
        self.closed.is_some_and(is_over)
    }

    fn next_deadline(&self) -> Monotonic {
        match self.closed {
            Some(closed) => closed + LAST_COMMIT_TIMEOUT,
            None => self.leader.core().next_deadline(&self.sessions),
        }
    }

    fn is_linked_to(&self, worker: ProcessId) -> bool {
        self.links.get(&worker.role).is_some_and(|link| link.worker == worker)
    }
}

impl World {
    pub(super) fn start_ingest(&mut self, id: ProcessId) {
        if self.replicas.is_some() {
            return self.start_replica(id);
        }
        let host = &mut self.hosts[id.host.0];
        host.mender = Mender::alone(host.ingest_metrics.clone());
        self.start_leader(id, Leadership::alone());
    }

    pub fn start_leader(&mut self, id: ProcessId, leadership: Leadership) {
        if self.replicas.is_none() && self.has_to_believe_wrong_clock(id.host) {
            return self.agenda.give_up();
        }
        self.allow_for_downtime(id.host);
        self.note_unproven_end(id.host);
        match self.recover_and_lead(id, leadership) {
            Ok(leader) => self.begin_leading(id, leader),
            Err(death) => {
                self.counters.count(Counter::CrashInRecovery);
                self.end_process(id, death);
            }
        }
    }

    fn recover_and_lead(&mut self, id: ProcessId, leadership: Leadership) -> Result<Leader, Death> {
        let host = &self.hosts[id.host.0];
        let new_store = Store {
            layout: host.layout.clone(),
            secret: StoreSecret(self.rng.u64(..)),
            storage: host.disk.storage(),
        };
        host.ingest_metrics.add(Metric::Starts, 1);
        let mut setup = LeaderSetup {
            store: new_store,
            settings: self.scenario.settings.clone(),
            min_free_bytes: Some(MIN_FREE_BYTES),
            dirty_budget: self.scenario.dirty_budget,
            leadership,
            metrics: host.ingest_metrics.clone(),
            mender: host.mender.clone(),
            boot_id: host.clock.boot_id(),
            is_clock_synchronised: host.clock.is_synchronised(),
            seed: self.rng.u64(..),
        };
        setup.settings.identity.address = address_of(id.host);
        let now = host.clock.now(self.now);
        let live_settings = self.scenario.live_settings.clone();
        self.as_process(id, move || {
            setup.store = open_store(setup.store)?;
            Ok(Recovery::run(setup, &|| {})?.lead(now, live_settings)?)
        })
    }

    fn begin_leading(&mut self, id: ProcessId, leader: Leader) {
        self.note_term(id, &leader.core().state().epoch_history);
        // A start may replay records that the last one had no need to.
        if self.judge.has_lost_records() && !self.agenda.is_healed() {
            self.distrust_brakes();
        }
        self.judge.leader_started();
        self.hosts[id.host.0].secret = Some(leader.store().secret);
        self.note_time_at_start(id.host, leader.core().time(), &leader.core().state().doubts);
        self.hosts[id.host.0].ingest = Some(Box::new(Ingest {
            leader,
            sessions: Sessions::default(),
            environment: SimEnvironment::new(self.scenario.latencies.stopwatch, self.rng.u64(..)),
            links: BTreeMap::new(),
            news: VecDeque::new(),
            busy_until: self.now,
            is_signalled: false,
            is_stopping: false,
            closed: None,
            searches: BTreeSet::new(),
            brokers_times: Vec::new(),
            hold_causes: 0,
            postponements: 0,
            are_accounts_exact: true,
            rng: self.rng.fork(),
        }));
        self.note_activity();
        self.review_health();
        self.tell_workers(id, || WorkerEvent::IngestIsUp);
        self.wake_clients();
        self.run_turn(id);
    }

    pub(super) fn tear_down_ingest(&mut self, id: ProcessId) {
        self.hosts[id.host.0].ingest = None;
        self.collect_metrics(id.host);
        self.tell_workers(id, || WorkerEvent::IngestGone(id));
        self.judge.timeline.end_ingest(id.incarnation);
        self.reset_connections_to(id);
    }

    pub(super) fn handle_ingest_event(&mut self, id: ProcessId, event: IngestEvent) {
        let Some(ingest) = self.hosts[id.host.0].ingest.as_deref_mut() else { return };
        match event {
            IngestEvent::RunTask(number) => return self.run_ingest_task(id, number),
            IngestEvent::FinishTask(number) => ingest.news.push_back(News::TaskFinished(number)),
            IngestEvent::PeerArrived(worker) => self.welcome(id, worker),
            IngestEvent::PeerGone(worker) if ingest.is_linked_to(worker) => {
                ingest.links.remove(&worker.role);
                ingest.news.push_back(News::Input(Input::PeerGone(worker.role)));
            }
            IngestEvent::FromPeer(worker, input) if ingest.is_linked_to(worker) => {
                if let Input::FromDelivery(Done::Now(outcomes) | Done::Later(outcomes)) = &input {
                    ingest.searches.retain(|search| outcomes.iter().all(|(job, _)| job != search));
                }
                if let Input::FromScheduler(_, FromScheduler::Offer { turns, .. }) = &input {
                    self.counters.add(Counter::TopicTookTurn, (!turns.is_empty()).into());
                }
                ingest.news.push_back(News::Input(input));
            }
            IngestEvent::PeerGone(_) | IngestEvent::FromPeer(..) => {}
            IngestEvent::FromClient(session, request) => {
                ingest.sessions.accept(session).unread.push_back(request)
            }
            IngestEvent::ClientGone(session) => {
                if ingest.sessions.close(session) {
                    ingest.news.push_back(News::Input(Input::SessionClosed(session)));
                }
            }
            IngestEvent::ClientDeaf(session, is_deaf) => {
                if let Some(connection) = ingest.sessions.get_mut(session) {
                    connection.is_deaf = is_deaf;
                }
            }
            IngestEvent::FromElector(news) => ingest.news.push_back(News::Input(Input::Election(news))),
            IngestEvent::Stop => ingest.is_signalled = true,
        }
        self.schedule_turn(id, self.now);
    }

    pub(super) fn run_turn(&mut self, id: ProcessId) {
        let Some(mut ingest) = self.hosts[id.host.0].ingest.take() else { return };
        let now = self.hosts[id.host.0].clock.now(self.now);
        let committed_before = ingest.leader.core().committed();
        trace!("{id} takes a turn, with the log committed up to {committed_before}");
        let written_before = ingest.leader.core().written();
        let is_clock_synchronised = self.hosts[id.host.0].clock.is_synchronised();
        let outcome = self.as_process(id, || Ok(ingest.turn(now, is_clock_synchronised)?));
        // A turn that was cut short may have written more than the core knows.
        let written_after = ingest.leader.core().written() + u64::from(outcome.is_err());
        self.observe_turn(id, &mut ingest, written_before..written_after);
        ingest.busy_until = self.now + (ingest.environment.stopwatch - now.monotonic) + MICROSECOND;

        let core = ingest.leader.core();
        let has_rolled = core.committed() - committed_before >= SegmentHeader::HEADROOM;
        self.counters.add(Counter::RollInSearch, (has_rolled && !ingest.searches.is_empty()).into());
        self.counters.add(Counter::SegmentOverflow, self.hosts[id.host.0].disk.take_growths());
        if outcome.is_ok() {
            self.note_commit(id, core.committed());
        }
        let next_turn = match outcome {
            Ok(()) if ingest.has_stopped(now.monotonic) => Err(Death::Stopped),
            Ok(()) if ingest.has_requests() || core.wants_lull() => Ok(self.now),
            Ok(()) => Ok(self.hosts[id.host.0].clock.time_of(ingest.next_deadline())),
            Err(death) => {
                self.counters.count(Counter::CrashInStep);
                Err(death)
            }
        };
        self.hosts[id.host.0].ingest = Some(ingest);

        self.pass_on_ingest_effects(id);
        match next_turn {
            Ok(time) if time <= self.now + NEAR_DEADLINE => self.schedule_turn(id, time),
            Ok(time) => self.schedule_turn(id, self.stretched(time)),
            Err(Death::Stopped) if self.ingest_of(id).is_signalled => {
                self.leave_group(id);
                self.end_process(id, Death::Stopped);
            }
            Err(death) => self.end_process(id, death),
        }
    }

    /// Notes what a turn has written, and which doubts have arisen.
    fn observe_turn(&mut self, id: ProcessId, ingest: &mut Ingest, written: Range<Position>) {
        ingest.note_time();
        let core = ingest.leader.core();
        self.history.note_turn(written, self.now, &ingest.brokers_times);
        ingest.brokers_times.clear();
        if !self.has_met_disk_fault(id) {
            self.clock_evidence.note_turn(self.now, core.time());
        }

        let causes = self.hosts[id.host.0].ingest_metrics.get(Metric::HoldCauses);
        let new_causes = causes & !std::mem::replace(&mut ingest.hold_causes, causes);
        for cause in HoldCause::ALL.into_iter().filter(|cause| new_causes & cause.bit() != 0) {
            self.counters.count(Counter::of_hold(cause));
            self.judge.hold_shown(cause);
        }
        let postponements = core.state().doubts.postponements.len();
        let before = std::mem::replace(&mut ingest.postponements, postponements);
        self.counters.add(Counter::Postponement, (postponements > before).into());
        self.judge.has_postponed |= postponements > 0;
        let are_exact = core.state().exact_accounts().is_some();
        let were_exact = std::mem::replace(&mut ingest.are_accounts_exact, are_exact);
        self.counters.add(Counter::Recount, (are_exact && !were_exact).into());
    }

    fn ingest_of(&mut self, id: ProcessId) -> &mut Ingest {
        self.hosts[id.host.0].ingest.as_deref_mut().expect("the process leads")
    }

    fn schedule_turn(&mut self, id: ProcessId, time: SimTime) {
        let time = time.max(self.ingest_of(id).busy_until);
        self.set_timer(id, time);
    }

    fn run_ingest_task(&mut self, id: ProcessId, number: u64) {
        let Some(mut ingest) = self.hosts[id.host.0].ingest.take() else { return };
        let is_compaction = ingest.environment.is_compaction(number);
        if is_compaction {
            trace!("{id} compacts");
            self.counters.count(Counter::Compaction);
            self.counters.add(Counter::CompactionInSearch, (!ingest.searches.is_empty()).into());
            if let Some(trap) =
                self.hosts[id.host.0].compaction_trap.take().filter(|_| !self.agenda.is_healed())
            {
                self.set_trap(id.host, Role::Ingest, Some(trap));
            }
        }
        let outcome = self.as_process(id, || {
            ingest.environment.run_task(number);
            Ok(())
        });
        self.hosts[id.host.0].ingest = Some(ingest);
        match outcome {
            Ok(()) => {
                let finish = ProcessEvent::Ingest(IngestEvent::FinishTask(number));
                let max =
                    if is_compaction { self.scenario.latencies.task } else { self.scenario.latencies.link };
                self.schedule_within(max, Event::Process(id, finish));
            }
            Err(death) => {
                self.counters.add(Counter::CrashInCompaction, is_compaction.into());
                self.end_process(id, death);
            }
        }
    }

    fn welcome(&mut self, id: ProcessId, worker: ProcessId) {
        let ingest = self.ingest_of(id);
        ingest.links.insert(worker.role, Link { worker, to_worker: Channel::default() });
        ingest.news.push_back(News::Input(Input::PeerConnected(worker.role)));
        let store = ingest.leader.store().location();
        self.tell_worker(id, worker.role, WorkerEvent::Welcome { ingest: id, store });
    }

    /// Passes on what a turn has sent or spawned, even if the turn ended in a crash.
    fn pass_on_ingest_effects(&mut self, id: ProcessId) {
        for output in std::mem::take(&mut self.ingest_of(id).environment.outputs) {
            self.pass_on_output(id, output);
        }
        for (number, is_sync) in std::mem::take(&mut self.ingest_of(id).environment.new_tasks) {
            let max = if is_sync { self.scenario.latencies.sync } else { self.scenario.latencies.task };
            self.schedule_within(max, Event::Process(id, ProcessEvent::Ingest(IngestEvent::RunTask(number))));
        }
        for (session, message) in std::mem::take(&mut self.ingest_of(id).sessions.flushed) {
            let delay = self.link_delay();
            let now = self.now;
            let arrival = self.ingest_of(id).sessions.accept(session).to_client.arrival(now, delay);
            self.schedule(arrival, Event::Client(ClientEvent::Received(session, message)));
        }
    }

    fn pass_on_output(&mut self, id: ProcessId, output: Output) {
        let role = match &output {
            Output::ToDispatcher(assignment) => {
                self.counters.add(Counter::IndexRepair, assignment.repairs.len() as u64);
                Role::Dispatcher
            }
            Output::ToScheduler(lane, _) => Role::Scheduler(*lane),
            Output::ToDelivery(work) => {
                for (number, job) in &work.jobs {
                    self.observe_job(id, *number, job);
                }
                Role::Delivery
            }
            Output::LanesInUse(lanes) => return self.supervise_schedulers(id.host, lanes),
            Output::Inquiry { caller, .. } => {
                let input = Input::InquiryFinished { caller: *caller, answer: Ok(b"{}") };
                self.ingest_of(id).news.push_back(News::Input(input));
                return self.schedule_turn(id, self.now);
            }
            Output::ToShipper(_) => Role::Shipper,
            Output::ToElector(message) => {
                return self.tell_elector(id, ElectorInput::FromLeader(message.clone()));
            }
            Output::Routes(_) | Output::LookUpRoute(_) | Output::ReplicaStatus(_) => return,
        };
        self.tell_worker(id, role, WorkerEvent::Message { ingest: id, message: output });
    }

    fn observe_job(&mut self, id: ProcessId, number: JobId, job: &Job) {
        match job {
            Job::Look { .. } => self.counters.count(Counter::SearchOnDisk),
            Job::Follow { .. } => self.counters.count(Counter::FollowedMove),
            Job::Resolve(_) | Job::Match { .. } | Job::MatchMessages { .. } => {}
            _ => return,
        }
        self.ingest_of(id).searches.insert(number);
    }

    /// Sends an event over a link, if there is one.
    fn tell_worker(&mut self, id: ProcessId, role: Role, event: WorkerEvent) {
        let delay = self.link_delay();
        let now = self.now;
        if let Some(link) = self.ingest_of(id).links.get_mut(&role) {
            let arrival = link.to_worker.arrival(now, delay);
            let worker = link.worker;
            self.schedule(arrival, Event::Process(worker, ProcessEvent::Worker(event)));
        }
    }

    /// Lets every worker of the host notice something by itself.
    pub fn tell_workers(&mut self, id: ProcessId, event: impl Fn() -> WorkerEvent) {
        for role in self.hosts[id.host.0].roles() {
            if let Some(worker) = self.running_process(id.host, role).filter(|_| role != Role::Ingest) {
                self.schedule_within(
                    self.scenario.latencies.link,
                    Event::Process(worker, ProcessEvent::Worker(event())),
                );
            }
        }
    }
}

/// The store that is on the disk, or else `new`.
fn open_store(new: Store) -> Result<Store, Box<dyn Error>> {
    new.layout.create_directories(&*new.storage)?;
    Ok(new.layout.inspect(&new.storage)?.unwrap_or(new))
}
