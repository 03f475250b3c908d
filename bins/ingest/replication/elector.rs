//! The thread that talks to etcd. No promise rests on its lease, which only says when to hold an election.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use crossbeam::channel::{Receiver, Sender, bounded};
use duemq_host::clock::monotonic;
use duemq_host::config::{Config, EtcdSettings};
use duemq_host::process::CounterFile;
use duemq_host::replication::open_registry;
use duemq_model::metrics::Counter;
use duemq_model::replication::Registry;
use duemq_model::replication::{
    FORCE_TIMEOUT, GroupView, Presence, Replica, ReplicaGroup, ReplicaSet, Routes,
};
use duemq_model::units::Time;
use mio::Waker;

const LOOK: Duration = Duration::from_millis(100);
/// A leader whose main loop or disk takes longer than these lets its lease run out.
const LONGEST_ROUND: Duration = Duration::from_secs(3);
const LONGEST_SYNC: Duration = Duration::from_secs(10);
/// A broker without a store gives one that has a store this long to found the group.
const COURTESY: Duration = Duration::from_secs(2);
const PATIENCE_AT_STOP: Duration = Duration::from_secs(1);

/// What ingest and the thread tell each other.
pub struct Board {
    pub presence: Presence,
    /// That of the log's last term.
    pub last_epoch: u32,
    pub may_found: bool,
    /// When an operator last ordered it to lead.
    pub forced: Option<Instant>,
    pub proposal: Option<(i64, ReplicaSet)>,
    pub routes: Option<Arc<Routes>>,
    is_leaving: bool,

    /// The rest is the thread's to write.
    pub groups: Arc<BTreeMap<String, GroupView>>,
    pub won: Option<(ReplicaGroup, i64)>,
    /// The leader whose place it has taken.
    pub replaced: Option<Replica>,
    pub trouble: Option<String>,
}

pub struct Elector {
    board: Arc<Mutex<Board>>,
    nudge: Sender<()>,
    thread: JoinHandle<()>,
}

impl Elector {
    /// `counters` are ingest's own.
    pub fn start(
        config: &Config,
        etcd: &EtcdSettings,
        member: Replica,
        (last_epoch, has_store): (u32, bool),
        may_found: bool,
        counters: CounterFile,
        waker: Arc<Waker>,
    ) -> Result<Elector> {
        let board = Arc::new(Mutex::new(Board {
            presence: Presence { member, has_store, leads: None, lag_bytes: 0, trouble: None },
            last_epoch,
            may_found,
            forced: None,
            proposal: None,
            routes: None,
            is_leaving: false,
            groups: Arc::default(),
            won: None,
            replaced: None,
            trouble: None,
        }));
        let agent = Agent {
            registry: open_registry(etcd, &config.cluster_name)?,
            name: config.broker_name.clone(),

            board: board.clone(),
            counters,
            waker,
            first_look: None,
            epoch: None,
        };
        let (nudge, nudges) = bounded(1);
        Ok(Elector { board, nudge, thread: std::thread::spawn(move || agent.run(&nudges)) })
    }

    pub fn board(&self) -> MutexGuard<'_, Board> {
        lock(&self.board)
    }

    pub fn shared_board(&self) -> Arc<Mutex<Board>> {
        self.board.clone()
    }

    pub fn nudge(&self) {
        let _ = self.nudge.try_send(());
    }

    /// Gives up the lease, so that nobody waits for it to run out.
    pub fn leave(&self) {
        self.board().is_leaving = true;
        self.nudge();
        let started = Instant::now();
        while !self.thread.is_finished() && started.elapsed() < PATIENCE_AT_STOP {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

pub fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().expect("a panic ends the process")
}

struct Agent {
    registry: Registry,
    name: String,
    board: Arc<Mutex<Board>>,
    counters: CounterFile,
    waker: Arc<Waker>,
    first_look: Option<Instant>,
    /// Once it has been elected.
    epoch: Option<u32>,
}

impl Agent {
    fn run(mut self, nudges: &Receiver<()>) {
        while !lock(&self.board).is_leaving {
            let stepped = self.step();
            let trouble = stepped.as_ref().err().map(|error| format!("{error:#}"));
            let mut board = lock(&self.board);
            match (&board.trouble, &trouble) {
                (None, Some(cause)) => log::warn!(
                    "{cause}; until that ends, the group can neither elect a leader nor go on without a follower"
                ),
                (Some(_), None) => log::info!("etcd answers again"),
                _ => {}
            }
            let has_news = !Arc::ptr_eq(&board.groups, self.registry.groups()) || board.won.is_some();
            (board.groups, board.trouble) = (self.registry.groups().clone(), trouble);
            drop(board);
            if has_news {
                let _ = self.waker.wake();
            }
            if !matches!(stepped, Ok(true)) {
                let _ = nudges.recv_timeout(LOOK);
            }
        }
        let _ = self.registry.withdraw();
    }

    fn is_ingest_stuck(&self) -> bool {
        let age = |counter| {
            Some(self.counters.get(counter))
                .filter(|&since| since > 0)
                .map(|since| Time(monotonic().0).since(Time(since as i64)))
        };
        age(Counter::LastBeat) > Some(LONGEST_ROUND) || age(Counter::SyncingSince) > Some(LONGEST_SYNC)
    }

    /// Says whether it has written something.
    fn step(&mut self) -> Result<bool> {
        let (presence, is_stuck) = (lock(&self.board).presence.clone(), self.is_ingest_stuck());
        if !is_stuck {
            self.registry.show(monotonic(), &self.name, &presence)?;
        }
        self.registry.refresh()?;
        let seen = self.registry.view(&self.name);
        match self.epoch {
            Some(epoch) => self.lead(&seen, presence.member, epoch),
            None if is_stuck => Ok(false),
            None => self.stand(&seen, &presence),
        }
    }

    fn stand(&mut self, seen: &GroupView, &Presence { member, has_store, .. }: &Presence) -> Result<bool> {
        let (is_first_look, waited) =
            (self.first_look.is_none(), self.first_look.get_or_insert_with(Instant::now).elapsed());
        let Board { last_epoch, may_found, forced, .. } = *lock(&self.board);
        let is_forced = forced.is_some_and(|ordered| ordered.elapsed() < FORCE_TIMEOUT);
        let (claim, revision) = match &seen.group {
            None if is_forced => (Some(ReplicaGroup::imposed(member, last_epoch)), 0),
            None if !may_found && has_store => bail!(
                "etcd has no record of the group; run `duemq promote --force` on the broker that led last"
            ),
            None => {
                let goes_first =
                    has_store || (waited >= COURTESY && !seen.present.values().any(|other| other.has_store));
                (goes_first.then(|| ReplicaGroup::imposed(member, last_epoch)), 0)
            }
            Some((group, revision)) if is_forced => {
                (Some(ReplicaGroup::imposed(member, group.epoch.max(last_epoch))), *revision)
            }
            Some((group, _)) if group.epoch < last_epoch => bail!(
                "etcd's record of the group is older than this store; run `duemq promote --force` on the broker that led last"
            ),
            Some((group, revision)) if group.leader == member => {
                // An ingest that has just ended may end again, so another goes first.
                let is_fit = |other: &&Replica| {
                    is_first_look
                        && **other != member
                        && seen.presence(other).is_some_and(|presence| presence.lag_bytes == 0)
                };
                if let Some(handed) = group
                    .successor
                    .iter()
                    .chain(&group.in_sync)
                    .filter(is_fit)
                    .find_map(|&other| group.handed_to(other))
                {
                    log::info!("handing the group over to {}", handed.leader.address);
                    return Ok(self.registry.swap(&self.name, *revision, &handed).map(|_| true)?);
                }
                (group.claimed_by(member), *revision)
            }
            Some((group, revision)) => {
                (group.claimed_by(member).filter(|_| seen.live_leader().is_none()), *revision)
            }
        };
        let Some(group) = claim else { return Ok(false) };
        if let Some(revision) = self.registry.swap(&self.name, revision, &group)? {
            self.epoch = Some(group.epoch);
            let mut board = lock(&self.board);
            board.replaced = seen.group.as_ref().map(|(old, _)| old.leader);
            board.won = Some((group, revision));
        }
        Ok(true)
    }

    fn lead(&mut self, seen: &GroupView, member: Replica, epoch: u32) -> Result<bool> {
        let (group, revision) = seen.group.as_ref().context(
            "etcd has no record of the group; restart this broker, and run `duemq promote --force`",
        )?;
        if group.epoch < epoch {
            bail!(
                "etcd's record of the group is older than this store; restart this broker, and run `duemq promote --force`"
            );
        } else if (group.epoch, group.leader) != (epoch, member) {
            log::warn!("{} leads in epoch {}, so this broker steps down", group.leader.address, group.epoch);
            super::restart();
        }
        let board = lock(&self.board);
        let (proposal, routes) =
            (board.proposal.clone().filter(|(basis, _)| basis == revision), board.routes.clone());
        drop(board);
        if let Some((_, in_sync)) = proposal {
            self.registry.swap(&self.name, *revision, &ReplicaGroup { in_sync, ..group.clone() })?;
        } else if let Some(routes) = routes {
            if self.registry.publish_routes(&self.name, *revision, &routes)? {
                lock(&self.board).routes.take_if(|latest| Arc::ptr_eq(latest, &routes));
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}
