//! The main loop of ingest as a follower.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Write};
use std::net::TcpListener;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Result;
use duemq_core::RateLimitedLog;
use duemq_host::clock::monotonic;
use duemq_host::config::{Config, DirtyBudget};
use duemq_host::link::{Hello, Link, STAND_BY};
use duemq_host::process::{PromotionOrder, Runtime, Watchdog};
use duemq_host::replication::open_registry;
use duemq_model::lane::Lane;
use duemq_model::link::{Assignment, IndexProgress, Role};
use duemq_model::maintenance::Maintained;
use duemq_model::metrics::Counter;
use duemq_model::replication::Membership;
use duemq_node::replication::{
    Elector, Follower, FollowerInput, FollowerOutput, InitialRole, Leadership, Promotion, ReplicaFetcher,
    ReplicaSetup,
};
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Waker};
use signal_hook::consts::SIGHUP;
use signal_hook_mio::v1_0::Signals;

use super::ElectorHandle;
use super::fetcher::FetcherThreads;
use super::forwarder::{Forwarder, Upstream};
use crate::event_source::EventSource;
use crate::ipc::IpcListener;

/// The fetcher does not wake the main loop for a chunk, so the dispatcher hears of one
/// this much later at most.
const ROUND_INTERVAL: Duration = Duration::from_millis(50);

/// What ingest has before it knows its role.
pub struct Standby<'a> {
    pub config: &'a Config,
    pub setup: &'a ReplicaSetup,
    pub runtime: &'a Runtime,
    pub watchdog: &'a Watchdog,
    pub poll: &'a mut Poll,
    pub waker: &'a Arc<Waker>,
    pub signals: &'a mut Signals,
    pub ipc: &'a mut IpcListener,
    pub listeners: &'a [TcpListener],
}

impl Standby<'_> {
    /// Follows until this broker is to lead, which may be at once. `None` if a signal stops it first.
    pub fn await_leadership(self) -> Result<Option<(Leadership, Option<ElectorHandle>)>> {
        let setup = self.setup.clone();
        match setup.initial_role(getrandom::u32()?)? {
            InitialRole::Leader(leadership) => Ok(Some((leadership, None))),
            InitialRole::Follower(membership) => FollowerLoop::start(self, setup, membership)?.run(),
        }
    }
}

/// Drives a `Follower`: it feeds it what the other threads and processes say, and carries out its outputs.
struct FollowerLoop<'a> {
    ingest: Standby<'a>,
    follower: Follower,
    fetcher: Arc<FetcherThreads>,
    forwarder: Arc<Forwarder>,
    elector: Option<ElectorHandle>,
    dispatcher: Option<Link<Assignment, IndexProgress>>,
    /// The processes that have nothing to do until this broker leads. Each waits for its socket to close.
    standing_by: Vec<(Role, UnixStream)>,
    compaction: Option<JoinHandle<bool>>,
    maintenance: Vec<JoinHandle<Maintained>>,
    warnings: RateLimitedLog,
}

impl<'a> FollowerLoop<'a> {
    fn start(ingest: Standby<'a>, setup: ReplicaSetup, membership: Membership) -> Result<FollowerLoop<'a>> {
        let Standby { config, runtime, watchdog, waker, .. } = ingest;
        let dirty_budget = DirtyBudget::in_force(runtime, Role::Ingest, |config| config.ingest_dirty)?;
        let fetcher = ReplicaFetcher::open(setup.clone(), membership, dirty_budget, getrandom::u64()?)?;
        watchdog.beat();
        let metrics = &watchdog.metrics;
        let follower = Follower::new(
            monotonic(),
            setup.clone(),
            fetcher.progress(),
            fetcher.membership(),
            metrics.clone(),
            dirty_budget,
        );
        let mut elector = None;
        if let Some(etcd) = &config.replication.etcd {
            let registry = open_registry(etcd, &config.cluster_name)?;
            let candidate =
                Elector::new(registry, config.broker_name.clone(), metrics.clone(), follower.candidacy());
            elector = Some(ElectorHandle::start(candidate, waker.clone()));
        }
        if runtime.lanes().is_empty() {
            let lanes: BTreeSet<Lane> = config.levels.lanes().chain([Lane::TIMER]).collect();
            runtime.publish_lanes(&Vec::from_iter(lanes))?;
        }
        Ok(FollowerLoop {
            fetcher: FetcherThreads::new(config, setup, fetcher, waker.clone()),
            forwarder: Forwarder::new(config, elector.as_ref().map(ElectorHandle::state)),
            ingest,
            follower,
            elector,
            dispatcher: None,
            standing_by: Vec::new(),
            compaction: None,
            maintenance: Vec::new(),
            warnings: RateLimitedLog::default(),
        })
    }

    fn run(mut self) -> Result<Option<(Leadership, Option<ElectorHandle>)>> {
        for listener in self.ingest.listeners {
            listener.set_nonblocking(true)?;
            let token = EventSource::Listener.token();
            self.ingest.poll.registry().register(
                &mut SourceFd(&listener.as_raw_fd()),
                token,
                Interest::READABLE,
            )?;
        }
        // The tools find the first status as soon as ingest is ready.
        let mut promotion = self.step()?;
        self.ingest.watchdog.report(true, "a follower");
        let mut events = Events::with_capacity(64);
        loop {
            if let Some(promotion) = promotion {
                return self.take_over(promotion).map(Some);
            }
            self.accept_clients();
            self.welcome_peers();
            self.wait(&mut events)?;
            if self.ingest.signals.pending().any(|signal| signal != SIGHUP) {
                self.stop();
                return Ok(None);
            }
            self.collect_inputs(&events);
            promotion = self.step()?;
        }
    }

    fn wait(&mut self, events: &mut Events) -> io::Result<()> {
        self.ingest.watchdog.beat();
        self.warnings.tick(monotonic());
        let until_deadline =
            self.follower.deadline().map_or(ROUND_INTERVAL, |deadline| deadline - monotonic());
        match self.ingest.poll.poll(events, Some(until_deadline.min(ROUND_INTERVAL))) {
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
            polled => polled,
        }
    }

    fn feed(&mut self, input: FollowerInput) {
        self.follower.receive(monotonic(), input);
    }

    fn collect_inputs(&mut self, events: &Events) {
        for event in events {
            if EventSource::of(event.token()) == EventSource::Peer(Role::Dispatcher) {
                self.read_dispatcher(event.is_read_closed() || event.is_error());
            }
        }
        for input in self.fetcher.take_inputs() {
            self.feed(input);
        }
        if let Some(news) = self.elector.as_ref().and_then(ElectorHandle::take_news) {
            self.feed(FollowerInput::Election(news));
        }
        if let Some(election) = self.elector.as_ref().and_then(ElectorHandle::take_win) {
            self.feed(FollowerInput::Won(election));
        }
        if let Some(thread) = self.compaction.take_if(|thread| thread.is_finished()) {
            let is_complete = thread.join().expect("a panic on any thread ends the process");
            self.feed(FollowerInput::CompactionEnded { is_complete });
        }
        for thread in self.maintenance.extract_if(.., |thread| thread.is_finished()) {
            let maintained = thread.join().expect("a panic on any thread ends the process");
            self.follower.receive(monotonic(), FollowerInput::Maintained(maintained));
        }
        if self.follower.may_be_promoted()
            && let Some(PromotionOrder { is_forced }) = self.ingest.runtime.take_promotion()
        {
            self.feed(FollowerInput::PromotionOrdered { is_forced });
        }
    }

    /// Returns why this broker is to lead, once it is.
    fn step(&mut self) -> Result<Option<Promotion>> {
        let mut outputs = Vec::new();
        self.follower.step(monotonic(), &mut |output| outputs.push(output));
        self.fetcher.describe_group(self.follower.min_epoch(), self.follower.peers());
        for output in outputs {
            match output {
                FollowerOutput::Connect { attempt, leader } => self.fetcher.connect(attempt, leader),
                FollowerOutput::Disconnect => self.fetcher.disconnect(),
                FollowerOutput::ForwardTo(leader) => {
                    self.forwarder.set_upstream(leader.map_or(Upstream::Unknown, Upstream::At));
                }
                FollowerOutput::ToElector(candidacy) => {
                    self.elector.as_ref().expect("a member of a group has an elector").stand_with(candidacy);
                }
                FollowerOutput::RestartDispatcher => {
                    self.dispatcher = None;
                    self.standing_by.retain(|(role, _)| *role != Role::Dispatcher);
                }
                FollowerOutput::ToDispatcher(assignment) => self.assign(assignment),
                FollowerOutput::Compact(task) => {
                    self.compaction = Some(std::thread::spawn(move || task.run()))
                }
                FollowerOutput::Maintain(task) => {
                    self.maintenance.push(std::thread::spawn(move || task.run()))
                }
                FollowerOutput::Status(status) => self.ingest.runtime.publish_standing(Some(&status))?,
                FollowerOutput::Lead(promotion) => return Ok(Some(promotion)),
            }
        }
        Ok(None)
    }

    fn take_over(self, promotion: Promotion) -> Result<(Leadership, Option<ElectorHandle>)> {
        for listener in self.ingest.listeners {
            self.ingest.poll.registry().deregister(&mut SourceFd(&listener.as_raw_fd()))?;
        }
        self.forwarder.set_upstream(Upstream::Here);
        let leadership = self.fetcher.stop().into_leadership(promotion)?;
        if let Some(elector) = &self.elector {
            elector.repeat_news();
        }
        Ok((leadership, self.elector))
    }

    fn stop(&self) {
        self.fetcher.stop();
        if let Some(elector) = &self.elector {
            elector.leave();
        }
        if let Some(task) = self.follower.last_maintenance() {
            task.run();
        }
        log::info!("stopped following");
    }

    fn accept_clients(&mut self) {
        let metrics = &self.ingest.watchdog.metrics;
        for listener in self.ingest.listeners {
            while let Ok((socket, from)) = listener.accept() {
                if let Err(error) = self.forwarder.admit(socket, from) {
                    metrics.add(Counter::DroppedConnections, 1);
                    let text = format_args!("closed the connection from {from}: {error}");
                    self.warnings.warn(monotonic(), "connections that were closed", text);
                }
            }
        }
        metrics.set(Counter::Connections, self.forwarder.connections() as u64);
    }

    fn welcome_peers(&mut self) {
        for (hello, stream) in self.ingest.ipc.arrivals(self.ingest.poll.registry()) {
            let role = hello.role;
            if let Err(error) = self.welcome(hello, stream) {
                log::warn!("cannot link to {role}: {error:#}");
            }
        }
    }

    /// Only the dispatcher has work on a follower, and only once there is a log.
    fn welcome(&mut self, hello: Hello, mut stream: UnixStream) -> Result<()> {
        let role = hello.role;
        if let Some(store) = self.follower.store().filter(|_| role == Role::Dispatcher) {
            self.dispatcher =
                Some(self.ingest.ipc.welcome((hello, stream), &store, self.ingest.poll.registry())?);
            self.feed(FollowerInput::DispatcherConnected);
        } else {
            self.standing_by.retain(|(other, _)| *other != role);
            stream.write_all(&[STAND_BY])?;
            self.standing_by.push((role, stream));
        }
        Ok(())
    }

    /// `has_hung_up` is what the event said: the end of the stream gets no event of its own after a message.
    fn read_dispatcher(&mut self, has_hung_up: bool) {
        let Some(link) = &self.dispatcher else { return };
        let Ok(messages) = link.receive() else { return self.lose_dispatcher() };
        for progress in messages {
            self.feed(FollowerInput::Indexed(progress));
        }
        if has_hung_up {
            self.lose_dispatcher();
        }
    }

    fn assign(&mut self, assignment: Assignment) {
        if self.dispatcher.as_ref().is_some_and(|link| link.send(assignment).is_err()) {
            self.lose_dispatcher();
        }
    }

    fn lose_dispatcher(&mut self) {
        log::info!("{} has gone", Role::Dispatcher);
        self.dispatcher = None;
        self.feed(FollowerInput::DispatcherGone);
    }
}
