//! The threads that connect to the leader and run the replica fetcher there.
//!
//! Each attempt has a thread of its own, as the last one's may still be waiting for a dead host. Only one at
//! a time gets past the greeting.

use std::convert::Infallible;
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use duemq_host::clock::{now, wall_time};
use duemq_host::config::Config;
use duemq_host::replication::connection::{ReplicationConnection, Service};
use duemq_model::replication::ReplicaSet;
use duemq_node::replication::{
    AttemptId, FetchError, FetchProgress, FollowerInput, Opening, ReplicaFetcher, ReplicaSetup,
};
use mio::Waker;

use super::{dial, lock};

/// What the main loop and the fetching threads tell each other. Nobody holds it across a call to the disk.
struct Exchange {
    /// The only attempt that may use the fetcher.
    wanted: Option<AttemptId>,
    /// That attempt's socket, once it has been greeted.
    socket: Option<TcpStream>,
    min_epoch: u32,
    peers: ReplicaSet,
    progress: FetchProgress,
    /// The attempt that has observed `progress`, until the main loop has taken it.
    observed_by: Option<AttemptId>,
    /// The attempts that have ended, and why.
    ended: Vec<(AttemptId, String)>,
}

/// The replica fetcher, shared between the main loop and the threads that drive it.
pub(super) struct FetcherThreads {
    config: Config,
    setup: ReplicaSetup,
    waker: Arc<Waker>,
    exchange: Mutex<Exchange>,
    /// A thread holds it for as long as its connection lasts. `None` after `stop`.
    fetcher: Mutex<Option<ReplicaFetcher>>,
}

impl FetcherThreads {
    pub fn new(
        config: &Config,
        setup: ReplicaSetup,
        fetcher: ReplicaFetcher,
        waker: Arc<Waker>,
    ) -> Arc<Self> {
        let exchange = Exchange {
            wanted: None,
            socket: None,
            min_epoch: 0,
            peers: fetcher.membership().peers.clone(),
            progress: fetcher.progress(),
            observed_by: None,
            ended: Vec::new(),
        };
        Arc::new(FetcherThreads {
            config: config.clone(),
            setup,
            waker,
            exchange: Mutex::new(exchange),
            fetcher: Mutex::new(Some(fetcher)),
        })
    }

    /// What has happened since the last call.
    pub fn take_inputs(&self) -> Vec<FollowerInput> {
        let mut exchange = lock(&self.exchange);
        let mut inputs = Vec::new();
        if let Some(attempt) = exchange.observed_by.take() {
            inputs.push(FollowerInput::Fetched { attempt, progress: exchange.progress });
        }
        for (attempt, cause) in exchange.ended.drain(..) {
            inputs.push(FollowerInput::Disconnected { attempt, cause });
        }
        inputs
    }

    /// Passes on what the follower has learnt from etcd.
    pub fn describe_group(&self, min_epoch: u32, peers: &ReplicaSet) {
        let mut exchange = lock(&self.exchange);
        exchange.min_epoch = min_epoch;
        exchange.peers.clone_from(peers);
    }

    pub fn connect(self: &Arc<Self>, attempt: AttemptId, leader: String) {
        lock(&self.exchange).wanted = Some(attempt);
        let threads = self.clone();
        std::thread::spawn(move || {
            let Err(error) = threads.follow(attempt, &leader);
            lock(&threads.exchange).ended.push((attempt, format!("{error:#}")));
            // A main loop that is not woken finds the news in its next round.
            let _ = threads.waker.wake();
        });
    }

    pub fn disconnect(&self) {
        let mut exchange = lock(&self.exchange);
        exchange.wanted = None;
        if let Some(socket) = exchange.socket.take() {
            // This fails only for a socket that is closed already.
            let _ = socket.shutdown(Shutdown::Both);
        }
    }

    /// Waits for the chunk that is being written. Afterwards no leader hears from this replica again.
    pub fn stop(&self) -> ReplicaFetcher {
        self.disconnect();
        lock(&self.fetcher).take().expect("following ends once")
    }

    fn follow(&self, attempt: AttemptId, leader: &str) -> Result<Infallible> {
        let mut connection = dial(&self.config, leader, Service::Log)?;
        let socket = connection.socket().try_clone()?;
        let introduction = self.setup.introduction(lock(&self.exchange).progress.replica);
        let greeting = connection.introduce(&self.config.replication, &introduction)?;

        let mut fetcher = lock(&self.fetcher);
        let min_epoch = self.claim_turn(attempt, socket)?;
        let opening = Opening { leader, introduction: &introduction, greeting: &greeting, min_epoch };
        let mut session = FetchConnection {
            fetcher: fetcher.as_mut().expect("no attempt is wanted after the stop"),
            connection,
            exchange: &self.exchange,
            observe: &mut |progress| {
                let mut exchange = lock(&self.exchange);
                exchange.progress = progress;
                exchange.observed_by = Some(attempt);
            },
        };
        let Err(error) = session.copy(&opening);
        if error.downcast_ref().is_some_and(FetchError::is_fatal) {
            log::error!("{error:#}; stopping, so that a restart recovers the log");
            std::process::exit(1);
        }
        session.fetcher.disconnect(session.observe);
        lock(&self.exchange).socket = None;
        Err(error)
    }

    /// Lets `disconnect` end this attempt's connection from now on.
    /// Returns the latest epoch that etcd has shown.
    fn claim_turn(&self, attempt: AttemptId, socket: TcpStream) -> Result<u32> {
        let mut exchange = lock(&self.exchange);
        ensure!(exchange.wanted == Some(attempt), "it is no longer wanted");
        exchange.socket = Some(socket);
        Ok(exchange.min_epoch)
    }
}

/// A connection that has been greeted, and has the fetcher to itself.
struct FetchConnection<'a> {
    fetcher: &'a mut ReplicaFetcher,
    connection: ReplicationConnection,
    exchange: &'a Mutex<Exchange>,
    observe: &'a mut dyn FnMut(FetchProgress),
}

impl FetchConnection<'_> {
    fn copy(&mut self, opening: &Opening) -> Result<Infallible> {
        let FetchConnection { fetcher, connection, exchange, observe } = self;
        fetcher.align(wall_time(), opening, observe)?;
        connection.send_acknowledgement(fetcher.acknowledge(wall_time()), true)?;
        loop {
            let chunk = connection.receive_chunk()?;
            fetcher.begin_chunk(now(), &chunk, observe)?;
            connection.receive_bytes(&chunk, |piece| Ok(fetcher.write(piece)?))?;
            fetcher.finish_chunk(&chunk, observe)?;
            connection.send_acknowledgement(fetcher.acknowledge(wall_time()), false)?;
            let peers = lock(exchange).peers.clone();
            fetcher.remember_peers(&peers)?;
        }
    }
}
