//! Ingest as a follower: the shell around the product's `Follower` and `ReplicaFetcher`, as in `duemq-ingest`.

use std::time::Duration;

use duemq_core::{Input, Output};
use duemq_model::link::Role;
use duemq_model::metrics::Counter as Metric;
use duemq_model::replication::{Chunk, Greeting, Introduction, Membership};
use duemq_model::units::{Now, Position};
use duemq_node::MaintenanceTask;
use duemq_node::replication::{
    AttemptId, ElectorInput, FetchError, FetchProgress, Follower, FollowerInput, FollowerOutput, Opening,
    Promotion, ReplicaFetcher, ReplicaSetup,
};

use super::network::{ConnectionId, READ_TIMEOUT, Socket, ToFollower, ToLeader};
use super::{ReplicaEvent, address_of};
use crate::counters::Counter;
use crate::host::{Death, HostId, IngestEvent, ProcessEvent, ProcessId, WorkerEvent};
use crate::queue::Channel;
use crate::time::SimTime;
use crate::trace::trace;
use crate::world::{Event, World};

/// The main loop notices the fetcher's progress this much later, at most.
const ROUND_INTERVAL: Duration = Duration::from_millis(50);
/// How often a main loop that hears nothing takes a round.
const IDLE_ROUND_INTERVAL: Duration = Duration::from_millis(500);

pub struct FollowerProcess {
    setup: ReplicaSetup,
    follower: Follower,
    fetcher: ReplicaFetcher,
    /// What the next round of the main loop takes in.
    inbox: Vec<FollowerInput>,
    connection: Option<LeaderConnection>,
    /// The dispatcher that is linked, and the channel to it.
    dispatcher: Option<(ProcessId, Channel)>,
    /// Whether the last status has said so.
    is_in_sync: bool,
}

/// An attempt to connect, or the connection that it has made.
struct LeaderConnection {
    attempt: AttemptId,
    leader: String,
    introduction: Introduction,
    /// `None` if nobody has answered the attempt.
    socket: Option<Socket>,
    timeout: SimTime,
    /// The chunk that is being written, and its bytes that have yet to arrive.
    incoming: Option<(Chunk, Vec<u8>)>,
}

impl FollowerProcess {
    pub fn progress(&self) -> FetchProgress {
        self.fetcher.progress()
    }

    pub fn is_in_sync(&self) -> bool {
        self.is_in_sync && self.progress().is_copying && self.progress().is_whole()
    }

    fn connection(&mut self, id: ConnectionId) -> Option<&mut LeaderConnection> {
        self.connection.as_mut().filter(|open| open.socket.as_ref().is_some_and(|socket| socket.id == id))
    }
}

/// The main loop.
impl World {
    pub fn is_following(&self, host: HostId) -> bool {
        self.replicas.as_ref().is_some_and(|replicas| replicas.hosts[host.0].follower.is_some())
    }

    pub(super) fn start_follower(&mut self, id: ProcessId, setup: ReplicaSetup, membership: Membership) {
        let dirty_budget = self.scenario.dirty_budget;
        let seed = self.rng.u64(..);
        let opened =
            self.as_process(id, || Ok(ReplicaFetcher::open(setup.clone(), membership, dirty_budget, seed)?));
        let fetcher = match opened {
            Ok(fetcher) => fetcher,
            Err(death) => return self.end_process(id, death),
        };
        let host = &self.hosts[id.host.0];
        let metrics = host.ingest_metrics.clone();
        // As at the start of a real ingest: the last one may have died in a sync.
        metrics.set(Metric::SyncingSince, 0);
        let now = host.clock.now(self.now).monotonic;
        let follower = Follower::new(
            now,
            setup.clone(),
            fetcher.progress(),
            fetcher.membership(),
            metrics.clone(),
            dirty_budget,
        );
        if setup.settings.is_grouped {
            self.start_elector(id, metrics, follower.candidacy());
        }
        self.replica_host(id.host).follower = Some(Box::new(FollowerProcess {
            setup,
            follower,
            fetcher,
            inbox: Vec::new(),
            connection: None,
            dispatcher: None,
            is_in_sync: false,
        }));
        self.tell_workers(id, || WorkerEvent::IngestIsUp);
        self.run_follower_round(id);
    }

    pub(super) fn tear_down_follower(&mut self, id: ProcessId) {
        if let Some(process) = self.replica_host(id.host).follower.take()
            && let Some(mut socket) = process.connection.and_then(|connection| connection.socket)
        {
            self.send_to_leader(&mut socket, ToLeader::Closed);
        }
    }

    /// A follower takes no clients, and of the workers it links only the dispatcher.
    pub fn handle_follower_event(&mut self, id: ProcessId, event: IngestEvent) {
        let process = self.follower_of(id);
        let linked = process.dispatcher.map(|(worker, _)| worker);
        match event {
            IngestEvent::PeerArrived(worker) if worker.role == Role::Dispatcher => {
                let Some(store) = process.follower.store() else { return };
                process.dispatcher = Some((worker, Channel::default()));
                self.tell_dispatcher(id, WorkerEvent::Welcome { ingest: id, store: store.location() });
                self.wake_follower(id, FollowerInput::DispatcherConnected);
            }
            IngestEvent::PeerGone(worker) if Some(worker) == linked => {
                process.dispatcher = None;
                self.wake_follower(id, FollowerInput::DispatcherGone);
            }
            IngestEvent::FromPeer(worker, Input::FromDispatcher(progress)) if Some(worker) == linked => {
                self.wake_follower(id, FollowerInput::Indexed(progress));
            }
            IngestEvent::Stop => self.stop_follower(id),
            _ => {}
        }
    }

    /// Gives the main loop an input that wakes it.
    pub(super) fn wake_follower(&mut self, id: ProcessId, input: FollowerInput) {
        self.follower_of(id).inbox.push(input);
        let time = self.now + self.link_delay();
        self.set_timer(id, time);
    }

    pub fn run_follower_round(&mut self, id: ProcessId) {
        let time = self.now;
        if self.follower_of(id).connection.as_ref().is_some_and(|connection| connection.timeout <= time)
            && let Err(death) = self.close_connection(id, "timed out".into())
        {
            return self.end_process(id, death);
        }
        let now = self.hosts[id.host.0].clock.now(self.now).monotonic;
        let is_to_be_promoted = self.replicas().operator.is_promoting(id.host);
        let process = self.follower_of(id);
        for input in process.inbox.drain(..) {
            process.follower.receive(now, input);
        }
        if is_to_be_promoted && process.follower.may_be_promoted() {
            process.follower.receive(now, FollowerInput::PromotionOrdered { is_forced: false });
        }
        let mut outputs = Vec::new();
        process.follower.step(now, &mut |output| outputs.push(output));

        if let Some(deadline) = process.follower.deadline() {
            self.set_timer(id, self.hosts[id.host.0].clock.time_of(deadline));
        }
        self.set_timer(id, self.now + IDLE_ROUND_INTERVAL);
        if let Err(death) =
            outputs.into_iter().try_for_each(|output| self.pass_on_follower_output(id, output))
        {
            self.end_process(id, death);
        }
    }

    fn pass_on_follower_output(&mut self, id: ProcessId, output: FollowerOutput) -> Result<(), Death> {
        match output {
            FollowerOutput::Connect { attempt, leader } => self.connect(id, attempt, leader),
            FollowerOutput::Disconnect => self.close_connection(id, "it is no longer wanted".into())?,
            FollowerOutput::ForwardTo(_) => {}
            FollowerOutput::ToElector(candidacy) => {
                self.tell_elector(id, ElectorInput::FromFollower(candidacy))
            }
            FollowerOutput::RestartDispatcher => {
                // A new process takes the place of a new link.
                self.follower_of(id).dispatcher = None;
                self.ask_to_stop(id.host, Role::Dispatcher);
            }
            FollowerOutput::ToDispatcher(assignment) => {
                let message = Output::ToDispatcher(assignment);
                self.tell_dispatcher(id, WorkerEvent::Message { ingest: id, message });
            }
            FollowerOutput::Compact(compaction) => {
                self.replica_host(id.host).compaction = Some(compaction);
                self.schedule_follower_compaction(id);
            }
            FollowerOutput::Maintain(task) => {
                let event = Event::Process(id, ProcessEvent::Replica(ReplicaEvent::RunMaintenance(task)));
                self.schedule_within(self.scenario.latencies.task, event);
            }
            FollowerOutput::Status(status) => {
                trace!("{id} says {status:?}");
                self.follower_of(id).is_in_sync = status.is_in_sync;
                self.review_health();
            }
            FollowerOutput::Lead(promotion) => self.take_over(id, promotion)?,
        }
        Ok(())
    }

    /// The leader gets another `ProcessId`, so that nothing which was sent to the follower reaches it.
    fn take_over(&mut self, id: ProcessId, promotion: Promotion) -> Result<(), Death> {
        self.close_connection(id, "it leads".into())?;
        let process = self.replica_host(id.host).follower.take().expect("the process follows");
        let leadership = self.as_process(id, || Ok(process.fetcher.into_leadership(promotion)?))?;
        self.tell_workers(id, || WorkerEvent::IngestGone(id));
        let leader = self.rename_process(id);
        self.schedule_follower_compaction(leader);
        self.start_leader(leader, leadership);
        if self.is_alive(leader) {
            self.resume_elector(leader);
        }
        Ok(())
    }

    fn schedule_follower_compaction(&mut self, id: ProcessId) {
        let event = Event::Process(id, ProcessEvent::Replica(ReplicaEvent::RunCompaction));
        self.schedule_within(self.scenario.latencies.task, event);
    }

    pub(super) fn run_follower_compaction(&mut self, id: ProcessId) {
        let Some(compaction) = self.replica_host(id.host).compaction.take() else { return };
        trace!("{id} compacts like its leader");
        self.counters.count(Counter::FollowerCompaction);
        match self.as_process(id, || Ok(compaction.run())) {
            Ok(is_complete) if self.is_following(id.host) => {
                self.wake_follower(id, FollowerInput::CompactionEnded { is_complete })
            }
            Ok(_) => {}
            Err(death) => self.end_process(id, death),
        }
    }

    pub(super) fn run_follower_maintenance(&mut self, id: ProcessId, task: &MaintenanceTask) {
        match self.as_process(id, || Ok(task.run())) {
            Ok(maintained) => self.wake_follower(id, FollowerInput::Maintained(maintained)),
            Err(death) => self.end_process(id, death),
        }
    }

    fn stop_follower(&mut self, id: ProcessId) {
        self.leave_group(id);
        let task = self.follower_of(id).follower.last_maintenance();
        let outcome = self.as_process(id, || Ok(task.map(|task| task.run())));
        self.end_process(id, outcome.err().unwrap_or(Death::Stopped));
    }

    fn tell_dispatcher(&mut self, id: ProcessId, event: WorkerEvent) {
        let delay = self.link_delay();
        let now = self.now;
        let Some((worker, channel)) = &mut self.follower_of(id).dispatcher else { return };
        let arrival = channel.arrival(now, delay);
        let event = Event::Process(*worker, ProcessEvent::Worker(event));
        self.schedule(arrival, event);
    }

    fn follower_of(&mut self, id: ProcessId) -> &mut FollowerProcess {
        self.replica_host(id.host).follower.as_mut().expect("the process follows")
    }
}

/// The fetcher's thread.
impl World {
    fn connect(&mut self, id: ProcessId, attempt: AttemptId, leader: String) {
        let host =
            self.host_ids().find(|&host| address_of(host).to_string() == leader).expect("a host leads");
        let shipper = self.listening_shipper(host);
        let now = self.now;
        let is_reachable = self.replicas().network.next_opening(host, id.host, now) == now;
        if shipper.is_none() && is_reachable && self.hosts[host.0].is_on {
            let cause = "nothing takes followers there".into();
            return self.wake_follower(id, FollowerInput::Disconnected { attempt, cause });
        }
        let process = self.follower_of(id);
        let introduction = process.setup.introduction(process.progress().replica);
        let mut socket = shipper.map(|shipper| Socket::new(ConnectionId(self.new_id()), id.host, shipper));
        if let Some(socket) = &mut socket {
            self.send_to_leader(socket, ToLeader::Introduction(id, introduction.clone()));
        }
        // The kernel repeats an unanswered attempt, so a host that is back is soon found.
        let timeout = now + if socket.is_some() { READ_TIMEOUT } else { IDLE_ROUND_INTERVAL };
        self.follower_of(id).connection =
            Some(LeaderConnection { attempt, leader, introduction, socket, timeout, incoming: None });
    }

    /// Ends the connection from the follower's side, if there is one.
    pub(super) fn close_connection(&mut self, id: ProcessId, cause: String) -> Result<(), Death> {
        if self.follower_of(id).connection.is_none() {
            return Ok(());
        }
        trace!("{id} ends its connection: {cause}");
        self.use_fetcher(id, |fetcher, _, observe| fetcher.disconnect(observe))?;
        let connection = self.follower_of(id).connection.take().expect("it was there above");
        if let Some(mut socket) = connection.socket {
            self.send_to_leader(&mut socket, ToLeader::Closed);
        }
        self.wake_follower(id, FollowerInput::Disconnected { attempt: connection.attempt, cause });
        Ok(())
    }

    pub(super) fn hear_leader(&mut self, id: ProcessId, connection: ConnectionId, message: ToFollower) {
        let timeout = self.now + READ_TIMEOUT;
        let Some(connection) = self.follower_of(id).connection(connection) else { return };
        connection.timeout = timeout;
        let outcome = match message {
            ToFollower::Greeting(greeting) => self.align(id, &greeting),
            ToFollower::Chunk(chunk, bytes) => self.begin_chunk(id, chunk, bytes),
            ToFollower::Closed(cause) => self.close_connection(id, cause),
        };
        self.end_if_dead(id, outcome);
    }

    fn align(&mut self, id: ProcessId, greeting: &Greeting) -> Result<(), Death> {
        let process = self.follower_of(id);
        let before = process.progress();
        let min_epoch = process.follower.min_epoch();
        let connection = process.connection.as_ref().expect("a greeting comes on a connection");
        let leader = connection.leader.clone();
        let introduction = connection.introduction.clone();
        let opening = Opening { leader: &leader, introduction: &introduction, greeting, min_epoch };
        if !self.try_fetcher(id, |fetcher, now, observe| fetcher.align(now.wall, &opening, observe))? {
            return Ok(());
        }
        let after = self.follower_of(id).progress();
        self.counters.add(Counter::TailCut, (after.end < before.end).into());
        let is_late_copy = before.secret.is_none() && greeting.terms.len() > 1;
        self.counters.add(Counter::CopyFromNothing, is_late_copy.into());
        self.acknowledge(id)
    }

    /// Writes a part of the chunk. The rest comes later, so that a fault can strike in between.
    fn begin_chunk(&mut self, id: ProcessId, chunk: Chunk, mut bytes: Vec<u8>) -> Result<(), Death> {
        let rest = bytes.split_off(self.rng.usize(..=bytes.len()));
        let has_begun = self.try_fetcher(id, |fetcher, now, observe| {
            fetcher.begin_chunk(now, &chunk, observe)?;
            write_piece(fetcher, &bytes)
        })?;
        if !has_begun {
            return Ok(());
        }
        let is_heartbeat = chunk.len == 0;
        let connection = self.follower_of(id).connection.as_mut().expect("a chunk comes on a connection");
        connection.incoming = Some((chunk, rest));
        let connection = connection.socket.as_ref().expect("a chunk comes on a socket").id;
        if is_heartbeat {
            return self.sync_chunk(id, connection);
        }
        let finish = Event::Process(id, ProcessEvent::Replica(ReplicaEvent::FinishChunk(connection)));
        self.schedule_within(self.scenario.latencies.sync, finish);
        Ok(())
    }

    pub(super) fn finish_chunk(&mut self, id: ProcessId, connection: ConnectionId) {
        let outcome = self.sync_chunk(id, connection);
        self.end_if_dead(id, outcome);
    }

    fn sync_chunk(&mut self, id: ProcessId, connection: ConnectionId) -> Result<(), Death> {
        let Some(connection) = self.follower_of(id).connection(connection) else { return Ok(()) };
        let (chunk, rest) = connection.incoming.take().expect("a chunk has begun");
        let is_synced = self.try_fetcher(id, |fetcher, _, observe| {
            write_piece(fetcher, &rest)?;
            fetcher.finish_chunk(&chunk, observe)
        })?;
        if is_synced {
            self.acknowledge(id)?;
            let peers = self.follower_of(id).follower.peers().clone();
            self.try_fetcher(id, |fetcher, _, _| fetcher.remember_peers(&peers))?;
        }
        Ok(())
    }

    fn acknowledge(&mut self, id: ProcessId) -> Result<(), Death> {
        let end: Option<Position> = self.use_fetcher(id, |fetcher, now, _| fetcher.acknowledge(now.wall))?;
        trace!("{id} acknowledges {end:?}");
        let mut connection = self.follower_of(id).connection.take().expect("the follower is connected");
        let socket = connection.socket.as_mut().expect("the follower has been greeted");
        self.send_to_leader(socket, ToLeader::Acknowledgement(end));
        self.follower_of(id).connection = Some(connection);
        self.watch_standby(end.unwrap_or_default());
        Ok(())
    }

    /// Says whether the call has succeeded. If not, the connection has been closed.
    fn try_fetcher(
        &mut self,
        id: ProcessId,
        call: impl FnOnce(&mut ReplicaFetcher, Now, &mut dyn FnMut(FetchProgress)) -> Result<(), FetchError>,
    ) -> Result<bool, Death> {
        match self.use_fetcher(id, call)? {
            Ok(()) => return Ok(true),
            Err(error) if error.is_fatal() => return Err(Death::Failed(error.to_string())),
            Err(error) => {
                self.counters.add(Counter::CopyDiscarded, matches!(error, FetchError::Discarded).into());
                self.close_connection(id, format!("{error:?}"))?;
            }
        }
        Ok(false)
    }

    /// Makes a call of the fetcher as the process, and leaves what it observes for the main loop.
    fn use_fetcher<T>(
        &mut self,
        id: ProcessId,
        call: impl FnOnce(&mut ReplicaFetcher, Now, &mut dyn FnMut(FetchProgress)) -> T,
    ) -> Result<T, Death> {
        let now = self.hosts[id.host.0].clock.now(self.now);
        let mut process = self.replica_host(id.host).follower.take().expect("the process follows");
        let mut observed = None;
        let outcome =
            self.as_process(id, || Ok(call(&mut process.fetcher, now, &mut |new| observed = Some(new))));
        if let Some(progress) = observed {
            let attempt = process.connection.as_ref().expect("the fetcher works for a connection").attempt;
            process.inbox.push(FollowerInput::Fetched { attempt, progress });
            let round = self.now + self.latency(ROUND_INTERVAL);
            self.set_timer(id, round);
        }
        self.replica_host(id.host).follower = Some(process);
        outcome
    }

    pub(super) fn end_if_dead(&mut self, id: ProcessId, outcome: Result<(), Death>) {
        if let Err(death) = outcome {
            self.counters.count(Counter::CrashInFetcher);
            self.end_process(id, death);
        }
    }
}

/// A socket never gives an empty piece.
fn write_piece(fetcher: &mut ReplicaFetcher, piece: &[u8]) -> Result<(), FetchError> {
    if piece.is_empty() { Ok(()) } else { fetcher.write(piece) }
}
