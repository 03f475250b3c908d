//! The elector's thread, which waits for etcd so that the main loop never does.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam::channel::{Receiver, Sender, bounded, unbounded};
use duemq_core::replication::{ElectionNews, ToElector, WonElection};
use duemq_host::clock::monotonic;
use duemq_model::replication::GroupView;
use duemq_node::replication::{Candidacy, Elector, ElectorInput, ElectorOutput};
use mio::Waker;

use super::{lock, restart};

/// How long a stop waits for etcd to take the lease back.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(1);

/// What the elector's thread leaves for the other threads.
#[derive(Default)]
pub(super) struct ElectionState {
    news: ElectionNews,
    /// Whether the main loop has taken `news`.
    is_read: bool,
    won: Option<WonElection>,
}

impl ElectionState {
    /// The cluster's groups, as etcd last showed them.
    pub fn groups(&self) -> Arc<BTreeMap<String, GroupView>> {
        self.news.groups.clone()
    }
}

enum ElectorOrder {
    Take(ElectorInput),
    /// Gives up the lease and ends. The sender is dropped when that is done.
    Leave(Sender<()>),
}

/// The main loop's side of the elector's thread.
pub struct ElectorHandle {
    state: Arc<Mutex<ElectionState>>,
    /// The thread empties it between two calls to etcd, each of which has a timeout.
    orders: Sender<ElectorOrder>,
}

impl ElectorHandle {
    /// The thread wakes `waker` whenever it has something for the main loop.
    pub(super) fn start(elector: Elector, waker: Arc<Waker>) -> ElectorHandle {
        let state = Arc::<Mutex<ElectionState>>::default();
        let (orders, inbox) = unbounded();
        let shared = state.clone();
        std::thread::spawn(move || run(elector, &inbox, &shared, &waker));
        ElectorHandle { state, orders }
    }

    /// What etcd shows, if that has changed since the last call. A new leader's first call always has it.
    pub fn take_news(&self) -> Option<ElectionNews> {
        let mut state = lock(&self.state);
        if state.is_read {
            return None;
        }
        state.is_read = true;
        Some(state.news.clone())
    }

    /// Passes on what the leader wants in etcd. It never blocks.
    pub fn send(&self, message: ToElector) {
        self.order(ElectorOrder::Take(ElectorInput::FromLeader(message)));
    }

    /// Gives up the lease, so that nobody waits for it to run out.
    pub fn leave(&self) {
        let (done, has_left) = bounded(0);
        self.order(ElectorOrder::Leave(done));
        // Either way the process ends next.
        let _ = has_left.recv_timeout(LEAVE_TIMEOUT);
    }

    pub(super) fn stand_with(&self, candidacy: Candidacy) {
        self.order(ElectorOrder::Take(ElectorInput::FromFollower(candidacy)));
    }

    pub(super) fn take_win(&self) -> Option<WonElection> {
        lock(&self.state).won.take()
    }

    /// Has the next `take_news` repeat what the follower has read, for the leader that it becomes.
    pub(super) fn repeat_news(&self) {
        lock(&self.state).is_read = false;
    }

    pub(super) fn state(&self) -> Arc<Mutex<ElectionState>> {
        self.state.clone()
    }

    fn order(&self, order: ElectorOrder) {
        // The thread ends only after `leave`.
        let _ = self.orders.send(order);
    }
}

fn run(mut elector: Elector, inbox: &Receiver<ElectorOrder>, state: &Mutex<ElectionState>, waker: &Waker) {
    loop {
        match inbox.recv_timeout(elector.deadline() - monotonic()) {
            Ok(ElectorOrder::Take(input)) => elector.receive(input),
            Ok(ElectorOrder::Leave(_done)) => return elector.leave(),
            Err(error) if error.is_disconnected() => return,
            Err(_) => step(&mut elector, state, waker),
        }
    }
}

/// A win is published together with the news of its round, so a new leader knows the other groups at once.
fn step(elector: &mut Elector, state: &Mutex<ElectionState>, waker: &Waker) {
    let mut news = None;
    let mut won = None;
    elector.step(monotonic(), &mut |output| match output {
        ElectorOutput::News(latest) => news = Some(latest),
        ElectorOutput::Won(election) => won = Some(election),
        ElectorOutput::Deposed => restart(),
    });
    if news.is_none() && won.is_none() {
        return;
    }
    let mut state = lock(state);
    if let Some(news) = news {
        state.news = news;
        state.is_read = false;
    }
    if won.is_some() {
        state.won = won;
    }
    // A main loop that is not woken finds the news at its next tick.
    let _ = waker.wake();
}
