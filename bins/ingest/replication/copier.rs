//! The follower's thread that copies the leader's log, and says so only once it is on the disk.

use std::convert::Infallible;
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use duemq_client::Dialer;
use duemq_host::clock::wall_time;
use duemq_host::config::Config;
use duemq_host::replication::connection::ReplicationConnection;
use duemq_host::storage::file_system;
use duemq_host::stream::resolve;
use duemq_model::link::Shipment;
use duemq_model::replication::{Alignment, FollowerLog};
use duemq_model::replication::{Chunk, ChunkKind, Greeting, Introduction};
use duemq_model::units::{Position, Time};
use duemq_store::index::Checkpoint;
use duemq_store::log::{Log, Tail, latest_snapshot};
use duemq_store::{ChunkTarget, ReplicaLog, ReplicaLogError, SetAside, Store, recover};

use super::Membership;
use super::elector::lock;
use super::leaders_time::LeadersTime;

const FIRST_RETRY: Duration = Duration::from_millis(20);
const LONGEST_RETRY: Duration = Duration::from_millis(400);
/// Smaller changes of the clock's lead are not worth a sync.
const NOTABLE_LEAD_MICROS: u64 = 5000;

/// What the copier and the main loop tell each other.
#[derive(Default)]
pub struct Progress {
    /// The leader's host and `listenPort`.
    target: Option<String>,
    /// No leader of an earlier epoch is followed.
    pub least_epoch: u32,
    socket: Option<TcpStream>,
    is_over: bool,
    /// How much of the copy a leader has called committed.
    committed: Position,

    pub membership: Membership,
    /// Once the log has a full segment.
    pub store: Option<Store>,
    /// That of the log's last term, or of the leader that it is aligned with.
    pub epoch: u32,
    pub end: Position,
    pub leader: Shipment,
    pub lag: u64,
    /// Counts the times that files may have been replaced, and that indexes became wrong.
    pub alignments: u64,
    pub resets: u64,
    pub trouble: Option<String>,
}

pub struct Copier {
    config: Config,
    address: SocketAddr,
    dirty_budget: u64,
    progress: Mutex<Progress>,
    /// It is held while the log is written.
    files: Mutex<()>,
}

impl Copier {
    pub fn new(
        config: &Config,
        address: SocketAddr,
        dirty_budget: u64,
        membership: Membership,
    ) -> Result<Arc<Copier>> {
        let mut progress = Progress {
            membership,
            trouble: Some("it has not reached a leader yet".into()),
            ..Progress::default()
        };
        if let Some(store) = config
            .store
            .inspect(&file_system())?
            .filter(|_| config.store.identity().exists() || !progress.membership.is_partial)
        {
            let log = Log::open(&store, Position(u64::MAX))?;
            let (snapshot, state) = latest_snapshot(&log)
                .context("the log has no undamaged snapshot: remove the store, to copy it anew")?;
            (progress.epoch, progress.end) =
                (state.epoch_history.epoch(), Tail::survey(&mut { log }, snapshot, &|| {})?.end());
            progress.store = Some(store);
        }
        Ok(Arc::new(Copier {
            config: config.clone(),
            address,
            dirty_budget,
            progress: progress.into(),
            files: Mutex::new(()),
        }))
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        lock(&self.progress)
    }

    /// Each leader gets a thread of its own, as the last one's may be waiting for a dead host.
    pub fn follow(self: &Arc<Self>, target: Option<String>) {
        let mut progress = self.progress();
        if progress.target != target {
            progress.socket.take().map(|socket| socket.shutdown(Shutdown::Both));
            (progress.target, progress.trouble) =
                (target.clone(), Some("it has not reached the leader yet".into()));
            let copier = self.clone();
            target.map(|target| std::thread::spawn(move || copier.run(&target)));
        }
    }

    /// Afterwards no leader hears from it again, and the log is left alone.
    pub fn stop(self: &Arc<Self>) -> Membership {
        self.progress().is_over = true;
        self.follow(None);
        drop(lock(&self.files));
        self.progress().membership.clone()
    }

    pub fn change_membership(&self, change: impl FnOnce(&mut Membership)) -> Result<()> {
        let mut progress = self.progress();
        let before = progress.membership.clone();
        change(&mut progress.membership);
        if progress.membership == before { Ok(()) } else { progress.membership.write(&self.config.store) }
    }

    fn is_wanted(&self, target: &str) -> bool {
        self.progress().target.as_deref() == Some(target)
    }

    fn run(&self, target: &str) {
        let (mut retry, mut logged) = (FIRST_RETRY, String::new());
        while self.is_wanted(target) {
            let Err(error) = self.session(target);
            if error.downcast_ref().is_some_and(ReplicaLogError::is_fatal) {
                log::error!("{error}; stopping, so that a restart recovers the log");
                std::process::exit(1);
            }
            let cause = format!("cannot follow {target}: {error:#}");
            if !self.is_wanted(target) {
                break;
            } else if self.progress().trouble.replace(cause.clone()).is_none() {
                (retry, logged) = (FIRST_RETRY, String::new());
            } else if retry == LONGEST_RETRY && cause != logged {
                log::warn!("{cause}");
                logged = cause;
            }
            std::thread::sleep(retry);
            retry = (retry + retry / 4).min(LONGEST_RETRY);
        }
    }

    fn session(&self, target: &str) -> Result<Infallible> {
        let (host, mut address) = resolve(target)?;
        address.set_port(address.port().saturating_add(1));
        let stream = Dialer::of(&self.config)?.open(host, address).with_context(|| {
            format!("nothing takes followers at {address}, where a leader with a brokerRole does")
        })?;
        let (socket, member) =
            (stream.socket().try_clone()?, self.progress().membership.member(self.address));
        let introduction = Introduction {
            broker_name: self.config.broker_name.clone(),
            replica: member,
            is_grouped: self.config.replication.etcd.is_some(),
        };
        let mut line = ReplicationConnection::new(stream)?;
        let greeting = line.introduce(&self.config.replication, &introduction)?;

        let _files = lock(&self.files);
        let (mut progress, epoch) = (self.progress(), greeting.terms.last().map_or(0, |term| term.epoch));
        ensure!(
            !progress.is_over
                && progress.target.as_deref() == Some(target)
                && progress.membership.id == member.id,
            "it is no longer wanted"
        );
        ensure!(epoch >= progress.least_epoch, "its epoch, {epoch}, is over");
        (progress.socket, progress.leader, progress.least_epoch) = (Some(socket), Shipment::default(), epoch);
        drop(progress);
        let (copy, end) = self.align(&greeting)?;
        log::info!("following {target} in epoch {epoch}");
        let mut progress = self.progress();
        (progress.epoch, progress.alignments) = (epoch, progress.alignments + 1);
        drop(progress);
        let asked = wall_time();
        line.send_acknowledgement(end, true)?;
        self.copy(copy, &mut line, asked)
    }

    /// Makes the log a beginning of the leader's, and gives its end.
    fn align(
        &self,
        Greeting { secret, terms, written }: &Greeting,
    ) -> Result<(ReplicaLog, Option<Position>)> {
        let (store, own) = (
            Store { layout: self.config.store.clone(), secret: *secret, storage: file_system() },
            self.progress().store.clone(),
        );
        let root = store.layout.root().display().to_string();
        let Some(own) = own else {
            self.change_membership(|membership| {
                (membership.is_partial, membership.has_followed) = (true, true)
            })?;
            return Ok((ReplicaLog::from_nothing(store, self.dirty_budget)?, None));
        };
        ensure!(
            own == store,
            "{root} holds another store than the leader's; decide which of the two to keep, as a follower starts with an empty directory"
        );
        let recovered = recover(&store, &|| {})?;
        let holding = FollowerLog {
            terms: &recovered.state.epoch_history.terms,
            end: recovered.end,
            synced: recovered.synced,
        };
        let (end, is_forced) = match holding.align(terms, *written) {
            Alignment::Keep { end, is_forced } => (end, is_forced),
            Alignment::Replace => return self.discard(&store),
            Alignment::Refuse(cause) => bail!("{cause}; to follow it all the same, move {root} away"),
        };
        ensure!(
            is_forced || end == recovered.end || !self.has_committed_beyond(end),
            "it lacks what was committed, as after a restore from a backup; run `duemq promote --force` here, or to follow it all the same, move {root} away"
        );
        self.change_membership(|membership| membership.has_followed = true)?;
        let mut progress = self.progress();
        (progress.end, progress.committed) = (end, progress.committed.min(end));
        drop(progress);
        let log = Log::open(&store, recovered.end)?;
        if end < recovered.end && is_forced {
            let SetAside { directory, messages: count } = ReplicaLog::set_aside(&log, end, wall_time())?;
            self.progress().resets += 1;
            if count > 0 {
                log::error!(
                    "the promoted leader lacks {count} messages of this store, from position {end} on; they are kept in {}",
                    directory.display()
                );
            }
        } else if end < recovered.end {
            log::info!("cutting off what was never committed, from position {end} on");
        }
        if log.segment_at(end).is_none_or(|segment| segment.name.compacted || end > segment.file_end()) {
            return self.discard(&store);
        }
        Ok((ReplicaLog::cut_at(store, end, self.dirty_budget)?, Some(end)))
    }

    /// Only what is committed gets indexed, so the indexes tell after a restart.
    fn has_committed_beyond(&self, end: Position) -> bool {
        let layout = &self.config.store;
        let indexed = duemq_store::side_file::read::<Checkpoint>(
            &duemq_host::storage::FileSystem,
            &layout.index_checkpoint(),
        )
        .filter(|_| !layout.stale_indexes().exists())
        .and_then(|checkpoint| checkpoint.last);
        self.progress().committed > end || indexed.is_some_and(|(position, _)| position >= end)
    }

    /// It becomes another member first, so that it cannot be elected for what it no longer has.
    fn discard<T>(&self, store: &Store) -> Result<T> {
        log::warn!("the leader no longer has what this store needs to go on, so it is copied anew");
        let id = getrandom::u32()?;
        self.change_membership(|membership| {
            (membership.id, membership.is_partial, membership.has_followed) = (id, true, true)
        })?;
        let mut progress = self.progress();
        (progress.store, progress.end, progress.resets) = (None, Position::default(), progress.resets + 1);
        progress.committed = Position::default();
        drop(progress);
        ReplicaLog::from_nothing(store.clone(), self.dirty_budget)?;
        bail!("it starts from nothing")
    }

    fn copy(
        &self,
        mut copy: ReplicaLog,
        line: &mut ReplicationConnection,
        mut asked: Time,
    ) -> Result<Infallible> {
        let (mut time, mut noted_lead) = (LeadersTime::default(), None);
        loop {
            let parcel: Chunk = line.receive_chunk()?;
            let lead = time.measure(asked, parcel.heard, parcel.sent, wall_time());
            copy.begin(match &parcel.kind {
                ChunkKind::Batches => ChunkTarget::OpenSegment,
                ChunkKind::NewSegment { base, seal } => ChunkTarget::NewSegment { base: *base, seal },
                ChunkKind::CompactedSegment { base } => ChunkTarget::CompactedSegment { base: *base },
                ChunkKind::TooOld => return self.discard(copy.store()),
            })?;
            line.receive_bytes(&parcel, |piece| Ok(copy.write(piece)?))?;
            let end = copy.finish()?;
            let mut progress = self.progress();
            if progress.store.is_none() && matches!(parcel.kind, ChunkKind::NewSegment { .. }) {
                (progress.store, progress.resets) = (Some(copy.store().clone()), progress.resets + 1);
            }
            (progress.end, progress.leader, progress.lag, progress.trouble) =
                (end, parcel.leader, parcel.lag, None);
            if parcel.leader.is_committed {
                progress.committed = progress.committed.max(end.min(parcel.leader.floor));
            }
            let has_caught_up = progress.membership.is_partial && end >= parcel.leader.floor;
            let lead_has_moved =
                noted_lead.is_none_or(|noted: i64| lead.abs_diff(noted) >= NOTABLE_LEAD_MICROS);
            drop(progress);
            if has_caught_up {
                log::info!("caught up with the leader");
                self.change_membership(|membership| membership.is_partial = false)?;
            }
            if lead_has_moved {
                noted_lead = Some(lead);
                self.change_membership(|membership| membership.clock_lead = lead)?;
            }
            asked = wall_time();
            line.send_acknowledgement(Some(end), false)?;
        }
    }
}
