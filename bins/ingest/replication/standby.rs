//! Ingest as a follower. Its copy is indexed and thinned as it comes, so taking over needs no rebuild.

use std::io::{ErrorKind, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;
use duemq_host::config::{Config, DirtyBudget};
use duemq_host::link::STAND_BY;
use duemq_host::process::{Runtime, Watchdog};
use duemq_host::storage::FileSystem;
use duemq_model::lane::Lane;
use duemq_model::link::{HighWatermark, Role};
use duemq_model::metrics::Counter;
use duemq_model::replication::{Presence, ReplicaGroup, ReplicaStatus};
use duemq_model::state::State;
use duemq_model::units::Position;
use duemq_store::log::Log;
use duemq_store::side_file;
use indicatif::HumanBytes;
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Waker};
use signal_hook::consts::SIGHUP;
use signal_hook_mio::v1_0::Signals;

use super::copier::Copier;
use super::forwarder::{Forwarder, Leader};
use super::{Elector, Mandate, Membership};
use crate::complaints::Complaints;
use crate::peers::{Hub, Indexing};
use crate::source::Source;

const LOOK: Duration = Duration::from_millis(50);
const BETWEEN_REPORTS: Duration = Duration::from_secs(5);

/// What ingest has before it knows its role.
pub struct Standby<'a> {
    pub config: &'a Config,
    pub address: SocketAddr,
    pub runtime: &'a Runtime,
    pub pulse: &'a Watchdog,
    pub poll: &'a mut Poll,
    pub waker: &'a Arc<Waker>,
    pub signals: &'a mut Signals,
    pub hub: &'a mut Hub,
    pub listeners: &'a [TcpListener],
}

struct Follower<'a> {
    host: Standby<'a>,
    copier: Arc<Copier>,
    forwarder: Arc<Forwarder>,
    elector: Option<Elector>,
    recorded_leader: Option<SocketAddr>,
    dirty_budget: u64,
    indexing: Indexing,
    /// The processes that have nothing to do until it leads.
    standing_by: Vec<(Role, UnixStream)>,
    resets: u64,
    sweeps: u64,
    /// The leader's, as far as they have been followed.
    horizon: Position,
    snapshot: Position,
    sweep: Option<JoinHandle<()>>,
    standing: Option<ReplicaStatus>,
    ticked: Instant,
    reported: Instant,
    complaints: Complaints,
}

impl Standby<'_> {
    /// Follows until it is to lead, which may be at once. `None` if a signal stops it first.
    pub fn await_mandate(self) -> Result<Option<Mandate>> {
        let (config, mut membership) = (self.config, Membership::read(&self.config.store)?);
        let replica_of = config.replication.replica_of.as_ref();
        membership.promoted_from.take_if(|leader| Some(&*leader) != replica_of);
        if config.replication.etcd.is_none() && replica_of == membership.promoted_from.as_ref() {
            anyhow::ensure!(
                !membership.is_partial,
                "this store is an unfinished copy: set replicaOf again, or remove it"
            );
            anyhow::ensure!(
                !membership.has_been_grouped,
                "this store is a replica in a group, where another may lead: set etcdEndpoints again, or to leave the group for good, delete {}",
                Membership::path(&config.store).display()
            );
            replica_of
                .iter()
                .for_each(|_| log::warn!("this broker was promoted: remove replicaOf from broker.conf"));
            return Ok(Some(Mandate { membership, election: None }));
        }
        membership.write(&config.store)?;
        let dirty_budget = DirtyBudget::in_force(self.runtime, Role::Ingest, |config| config.ingest_dirty)?;
        let copier = Copier::new(config, self.address, dirty_budget, membership.clone())?;
        let holding = {
            let progress = copier.progress();
            (progress.epoch, progress.store.is_some())
        };
        self.pulse.beat();
        let start = |etcd| {
            let counters = self.runtime.watch(Role::Ingest).expect("they are this process's own");
            Elector::start(
                config,
                etcd,
                membership.member(self.address),
                holding,
                !(membership.has_been_grouped || membership.has_followed || membership.is_partial),
                counters,
                self.waker.clone(),
            )
        };
        let elector = config.replication.etcd.as_ref().map(start).transpose()?;
        Follower {
            forwarder: Forwarder::new(config, elector.as_ref().map(Elector::shared_board)),
            host: self,
            copier,
            elector,
            recorded_leader: None,
            dirty_budget,
            indexing: Indexing::new(&State::default(), Position::default()),
            standing_by: Vec::new(),
            resets: 0,
            sweeps: 0,
            horizon: Position::default(),
            snapshot: Position::default(),
            sweep: None,
            standing: None,
            ticked: Instant::now(),
            reported: Instant::now(),
            complaints: Complaints::default(),
        }
        .run()
    }
}

impl Follower<'_> {
    fn run(mut self) -> Result<Option<Mandate>> {
        let Standby { config, runtime, pulse, listeners, .. } = self.host;
        for listener in listeners {
            listener.set_nonblocking(true)?;
            self.host.poll.registry().register(
                &mut SourceFd(&listener.as_raw_fd()),
                Source::Listener.token(),
                Interest::READABLE,
            )?;
        }
        if runtime.lanes().is_empty() {
            runtime.publish_lanes(&Vec::from_iter(std::collections::BTreeSet::from_iter(
                config.levels.lanes().chain([Lane::TIMER]),
            )))?;
        }
        self.publish_standing()?;
        pulse.report(true, "a follower");
        let mut events = Events::with_capacity(64);
        let election = loop {
            if let Some(election) = self.heed_orders()? {
                break election;
            }
            self.accept();
            self.serve_peers();
            self.thin();
            self.publish_standing()?;
            match self.host.poll.poll(&mut events, Some(LOOK)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                polled => polled?,
            }
            for event in
                events.iter().filter(|event| Source::of(event.token()) == Source::Peer(Role::Dispatcher))
            {
                self.indexing.receive(event.is_read_closed() || event.is_error());
            }
            if self.host.signals.pending().any(|signal| signal != SIGHUP) {
                self.copier.stop();
                self.elector.iter().for_each(Elector::leave);
                log::info!("stopped following");
                return Ok(None);
            }
        };
        for listener in listeners {
            self.host.poll.registry().deregister(&mut SourceFd(&listener.as_raw_fd()))?;
        }
        self.forwarder.set_leader(Leader::Here);
        Ok(Some(Mandate {
            membership: self.copier.stop(),
            election: self
                .elector
                .zip(election)
                .map(|(elector, (group, revision))| (elector, group, revision)),
        }))
    }

    /// Finds out whom to follow. It gives something once that is nobody.
    fn heed_orders(&mut self) -> Result<Option<Option<(ReplicaGroup, i64)>>> {
        let (config, mut progress) = (self.host.config, self.copier.progress());
        let is_whole = progress.store.is_some() && !progress.membership.is_partial;
        let is_promoted = is_whole && std::fs::remove_file(self.host.runtime.promotion()).is_ok();
        let (leader, is_alive) = match &self.elector {
            None if is_promoted => {
                drop(progress);
                log::warn!("this broker is promoted: remove replicaOf from broker.conf");
                self.copier.change_membership(|membership| {
                    membership.promoted_from = config.replication.replica_of.clone();
                    (membership.has_followed, membership.has_been_grouped) = (true, false);
                })?;
                return Ok(Some(None));
            }
            None => (config.replication.replica_of.clone(), true),
            Some(elector) => {
                let mut board = elector.board();
                if let Some(won) = board.won.take() {
                    return Ok(Some(Some(won)));
                }
                let member = progress.membership.member(self.host.address);
                let trouble = progress.trouble.as_ref().map(|_| "it is not connected to a leader".into());
                board.presence = Presence {
                    member,
                    has_store: progress.store.is_some(),
                    leads: None,
                    lag_bytes: progress.lag,
                    trouble,
                };
                board.last_epoch = progress.epoch;
                board.forced = is_promoted.then(Instant::now).or(board.forced);
                board.may_found &= progress.alignments == 0;
                let seen = board.groups.get(&config.broker_name);
                let group = seen.and_then(|seen| seen.group.as_ref()).map(|(group, _)| group);
                progress.least_epoch = progress.least_epoch.max(group.map_or(0, |group| group.epoch));
                // The leader goes on if etcd loses the record, and so do its followers.
                self.recorded_leader = group.map(|group| group.leader.address).or(self.recorded_leader);
                (
                    self.recorded_leader
                        .filter(|&leader| leader != member.address)
                        .map(|leader| leader.to_string()),
                    seen.is_some_and(|seen| seen.live_leader().is_some()),
                )
            }
        };
        // A leader that cannot reach etcd may still be at work.
        let is_alive = is_alive || progress.trouble.is_none();
        let is_grouped = self.elector.is_some() && progress.alignments > 0;
        drop(progress);
        self.copier.change_membership(|membership| membership.has_been_grouped |= is_grouped)?;
        self.forwarder.set_leader(leader.clone().filter(|_| is_alive).map_or(Leader::Unknown, Leader::At));
        self.copier.follow(leader);
        Ok(None)
    }

    fn accept(&mut self) {
        for listener in self.host.listeners {
            while let Ok((socket, from)) = listener.accept() {
                if let Err(error) = self.forwarder.admit(socket, from) {
                    self.host.pulse.metrics.add(Counter::DroppedConnections, 1);
                    self.complaints.warn(
                        "connections that were closed",
                        format_args!("closed the connection from {from}: {error}"),
                    );
                }
            }
        }
    }

    fn serve_peers(&mut self) {
        let (progress, registry) = (self.copier.progress(), self.host.poll.registry());
        if std::mem::replace(&mut self.resets, progress.resets) != progress.resets {
            // The dispatcher comes back, and starts from what the store holds now.
            self.indexing = Indexing::new(&State::default(), Position::default());
            self.standing_by.retain(|(role, _)| *role != Role::Dispatcher);
            (self.horizon, self.snapshot) = Default::default();
        }
        for (hello, mut stream) in self.host.hub.arrivals(registry) {
            let role = hello.role;
            let welcomed = match progress.store.as_ref().filter(|_| role == Role::Dispatcher) {
                Some(store) => self
                    .host
                    .hub
                    .welcome((hello, stream), store, registry)
                    .map(|link| self.indexing.connect(link)),
                None => {
                    self.standing_by.retain(|(other, _)| *other != role);
                    stream
                        .write_all(&[STAND_BY])
                        .map(|()| self.standing_by.push((role, stream)))
                        .map_err(Into::into)
                }
            };
            welcomed.unwrap_or_else(|error| log::warn!("cannot link to {role}: {error:#}"));
        }
        let committed = progress.end.min(progress.leader.floor);
        if progress.leader.is_committed {
            self.indexing.assign(HighWatermark { committed, generation: progress.alignments + self.sweeps });
        }
        let counters = &self.host.pulse.metrics;
        counters
            .set(Counter::Committed, if progress.leader.is_committed { committed } else { progress.end }.0);
        counters.set(Counter::Indexed, self.indexing.indexed().0);
        counters.set(Counter::Connections, self.forwarder.connections() as u64);
        counters.set(Counter::ClockHeldBackMillis, 0);
    }

    /// Also notes the latest snapshot, which bounds the replay when it takes over.
    fn thin(&mut self) {
        self.sweeps += u64::from(self.sweep.take_if(|sweep| sweep.is_finished()).is_some());
        let progress = self.copier.progress();
        let (leader, budget) = (progress.leader, self.dirty_budget / 8);
        let Some(store) = progress.store.clone().filter(|_| leader.is_committed) else { return };
        let (committed, has_caught_up) = (progress.end.min(leader.floor), progress.end >= leader.floor);
        drop(progress);
        if (self.snapshot + 1..committed).contains(&leader.snapshot) {
            self.snapshot = leader.snapshot;
            if let Err(error) = side_file::write(&FileSystem, &store.layout.snapshot_hint(), &leader.snapshot)
            {
                log::warn!("cannot note the latest snapshot, so taking over will take longer: {error}");
            }
        }
        if leader.compacted_up_to > self.horizon && has_caught_up && self.sweep.is_none() {
            self.horizon = leader.compacted_up_to;
            self.sweep = Some(std::thread::spawn(move || {
                let log = Log::open(&store, committed).map_err(anyhow::Error::from);
                if let Err(error) = log.and_then(|log| {
                    Ok(duemq_store::compact_like_the_leader(&log, leader.compacted_up_to, budget)?)
                }) {
                    log::error!("cannot thin the log: {error:#}");
                }
            }));
        }
    }

    fn publish_standing(&mut self) -> Result<()> {
        self.host.pulse.beat();
        let progress = self.copier.progress();
        let member = progress.membership.member(self.host.address);
        let mut standing = ReplicaStatus {
            epoch: progress.epoch,
            leader: self.host.config.replication.replica_of.clone(),
            is_whole: progress.store.is_some() && !progress.membership.is_partial,
            is_in_sync: progress.trouble.is_none() && progress.lag == 0,
            lag_bytes: progress.lag,
            trouble: progress.trouble.clone(),
            ..ReplicaStatus::default()
        };
        drop(progress);
        if let Some(board) = self.elector.as_ref().map(Elector::board) {
            let group = board.groups.get(&self.host.config.broker_name).and_then(|seen| seen.group.as_ref());
            standing.leader = self.recorded_leader.map(|leader| leader.to_string());
            standing.is_in_sync = group.is_some_and(|(group, _)| group.in_sync.contains(&member));
            standing.etcd_trouble.clone_from(&board.trouble);
        }
        if standing.is_in_sync || standing.trouble.is_some() {
            self.reported = Instant::now();
        } else if self.reported.elapsed() >= BETWEEN_REPORTS && standing.lag_bytes > 0 {
            self.reported = Instant::now();
            log::info!("catching up, with {} to go", HumanBytes(standing.lag_bytes));
        }
        if self.ticked.elapsed() >= Watchdog::INTERVAL {
            self.ticked = Instant::now();
            self.complaints.tick();
        }
        if self.standing.as_ref() != Some(&standing) {
            self.host.runtime.publish_standing(Some(self.standing.insert(standing)))?;
        }
        Ok(())
    }
}
