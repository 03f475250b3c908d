//! One thread for each follower, so that a slow one holds up no other.

use std::collections::VecDeque;
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use duemq_host::clock::monotonic;
use duemq_host::config::{Config, TlsMode};
use duemq_host::link::Outlet;
use duemq_host::replication::connection::{
    Chunk, Greeting, HEARTBEAT, Introduction, Load, ReplicationConnection,
};
use duemq_host::stream::Stream;
use duemq_model::link::{FromShipper, Shipment};
use duemq_model::units::{Position, Time};
use duemq_store::Store;
use duemq_store::log::{Log, latest_snapshot};

use crate::cursor::Cursor;

/// Of connections that have not been greeted. A new one takes the place of the oldest.
const STRANGERS: usize = 16;
const FOLLOWERS: usize = 8;
const TIME_TO_SPEAK: Duration = Duration::from_secs(5);
const BETWEEN_COMPLAINTS: Duration = Duration::from_secs(10);
const POISONED: &str = "a panic ends the process";

pub struct Source {
    config: Config,
    store: Store,
    /// `None` once ingest has gone.
    latest: Mutex<Option<Shipment>>,
    changed: Condvar,
    door: Mutex<Door>,
}

#[derive(Default)]
struct Door {
    strangers: VecDeque<(SocketAddr, TcpStream)>,
    followers: usize,
    complained: Option<Instant>,
}

impl Source {
    pub fn new(config: Config, store: Store) -> Source {
        Source {
            config,
            store,
            latest: Some(Shipment::default()).into(),
            changed: Condvar::new(),
            door: Mutex::default(),
        }
    }

    pub fn announce(&self, shipment: Option<Shipment>) {
        *self.latest.lock().expect(POISONED) = shipment;
        self.changed.notify_all();
    }

    /// It waits for a heartbeat at most.
    fn beyond(&self, end: Position) -> Result<Shipment> {
        let is_idle = |latest: &mut Option<Shipment>| latest.is_some_and(|latest| latest.written <= end);
        let (latest, _) = self
            .changed
            .wait_timeout_while(self.latest.lock().expect(POISONED), HEARTBEAT, is_idle)
            .expect(POISONED);
        latest.filter(|latest| latest.written > Position::default()).context("ingest is not there")
    }

    pub fn admit(self: &Arc<Self>, socket: TcpStream, from: SocketAddr, ingest: Outlet<FromShipper>) {
        let mut door = self.door.lock().expect(POISONED);
        if door.strangers.len() == STRANGERS
            && let Some((_, oldest)) = door.strangers.pop_front()
        {
            let _ = oldest.shutdown(Shutdown::Both);
        }
        door.strangers.extend(socket.try_clone().map(|handle| (from, handle)));
        let source = self.clone();
        std::thread::spawn(move || source.serve(socket, from, &ingest));
    }

    fn serve(&self, socket: TcpStream, from: SocketAddr, ingest: &Outlet<FromShipper>) {
        let greeted = self.greet(socket);
        let mut door = self.door.lock().expect(POISONED);
        door.strangers.retain(|(other, _)| *other != from);
        let (mut line, follower, log) = match greeted {
            Ok(greeted) => greeted,
            Err(error) => {
                if door.complained.is_none_or(|last| last.elapsed() >= BETWEEN_COMPLAINTS) {
                    door.complained = Some(Instant::now());
                    log::warn!("refused a follower at {}: {error:#}", from.ip());
                }
                return;
            }
        };
        door.followers += 1;
        drop(door);
        let Err(error) = self.feed(&mut line, &follower, log, ingest);
        log::info!("{} no longer follows: {error:#}", follower.member.address);
        self.door.lock().expect(POISONED).followers -= 1;
    }

    fn greet(&self, socket: TcpStream) -> Result<(ReplicationConnection, Introduction, Log)> {
        let Config { security, replication, broker_name, .. } = &self.config;
        let stream = Stream::accept(socket, &security.tls, TIME_TO_SPEAK)?;
        let lacks_tls = stream.is_plain() && security.tls.mode == TlsMode::Enforcing;
        let (mut line, mut greeted_with) = (ReplicationConnection::new(stream)?, None);
        let follower = line.greet(replication, |follower| {
            ensure!(!lacks_tls, "the leader takes TLS only: set useTLS on the follower");
            ensure!(
                follower.broker_name == *broker_name,
                "the leader's brokerName is {broker_name}, and the follower needs the same"
            );
            ensure!(
                self.door.lock().expect(POISONED).followers < FOLLOWERS,
                "the leader has {FOLLOWERS} followers already"
            );
            let written = self.beyond(Position::default())?.written;
            let log = greeted_with.insert(Log::open(&self.store, written)?);
            let (_, state) = latest_snapshot(log).context("the leader's log has no undamaged snapshot")?;
            Ok(Greeting { secret: self.store.secret, terms: state.epoch_history.terms, written })
        })?;
        Ok((line, follower, greeted_with.expect("it was greeted")))
    }

    fn feed(
        &self,
        line: &mut ReplicationConnection,
        follower: &Introduction,
        log: Log,
        ingest: &Outlet<FromShipper>,
    ) -> Result<std::convert::Infallible> {
        let mut cursor = Cursor::new(log, line.receive()?);
        log::info!("{} follows", follower.member.address);
        loop {
            let heard = monotonic().0;
            let (end, known) = (cursor.end(), self.beyond(Position::default())?);
            ingest.send(FromShipper::Copied {
                member: follower.member,
                is_grouped: follower.is_grouped,
                end,
                lag: cursor.lag(known.floor),
            })?;
            let leader = self.beyond(end)?;
            cursor.follow(&leader)?;
            let (load, range) = cursor.step();
            let (bytes, is_last) = (cursor.bytes(range), matches!(load, Load::TooOld));
            let (len, crc, lag) = (bytes.len() as u64, crc32fast::hash(bytes), cursor.lag(leader.floor));
            let [heard, sent] =
                [heard, monotonic().0].map(|since_boot| Time(since_boot + leader.boot_offset));
            line.send(&Chunk { load, len, crc, leader, lag, heard, sent }, bytes)?;
            ensure!(!is_last, "retention has removed what it needs, so it starts from nothing");
            ensure!(line.receive::<Position>()? == cursor.end(), "it is not where it should be");
        }
    }
}
