//! The followers' connections. Each has a thread, so that a slow follower holds up no other.

use std::convert::Infallible;
use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Result, ensure};
use duemq_host::clock::monotonic;
use duemq_host::config::{Config, TlsMode};
use duemq_host::link::Outlet;
use duemq_host::replication::connection::ReplicationConnection;
use duemq_host::stream::Stream;
use duemq_model::link::{FromShipper, Shipment};
use duemq_model::replication::{ChunkKind, Greeting, Introduction};
use duemq_store::Store;
use duemq_workers::shipper::{CHUNK_SIZE, FollowerFeed, Shipper, ShipperError};

use crate::strangers::Strangers;

/// How long a new connection may take to send its first bytes.
const FIRST_BYTES_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a follower that connects right after the link was made waits for ingest's first shipment.
const FIRST_SHIPMENT_TIMEOUT: Duration = Duration::from_millis(250);
pub const POISONED: &str = "a panic ends the process";

/// What the followers' threads share with the main loop, for as long as one ingest is linked.
pub struct FollowerServer {
    config: Config,
    store: Store,
    /// `None` once ingest has gone.
    shipper: Mutex<Option<Shipper>>,
    /// Signals a change of `shipper`.
    changed: Condvar,
    strangers: Strangers,
}

/// A follower that has one of the shipper's places, until this is dropped.
struct Admission<'a>(&'a FollowerServer);

impl Drop for Admission<'_> {
    fn drop(&mut self) {
        if let Some(shipper) = &mut *self.0.shipper() {
            shipper.dismiss();
        }
    }
}

impl FollowerServer {
    pub fn new(config: Config, store: Store) -> Arc<FollowerServer> {
        let shipper = Mutex::new(Some(Shipper::new(config.broker_name.clone())));
        let strangers = Strangers::default();
        Arc::new(FollowerServer { config, store, shipper, changed: Condvar::new(), strangers })
    }

    /// Takes messages from ingest, and returns the receipts that are due.
    pub fn receive(&self, shipments: Vec<Shipment>) -> Vec<FromShipper> {
        let mut guard = self.shipper();
        let shipper = guard.as_mut().expect("ingest speaks only while it is linked");
        let receipts = shipments.into_iter().filter_map(|shipment| shipper.receive(shipment)).collect();
        drop(guard);
        self.changed.notify_all();
        receipts
    }

    /// Ingest has gone. Each connection ends at its next turn.
    pub fn close(&self) {
        *self.shipper() = None;
        self.changed.notify_all();
    }

    /// Gives a new connection its thread.
    pub fn accept(self: &Arc<Self>, socket: TcpStream, from: SocketAddr, ingest: Outlet<FromShipper>) {
        self.strangers.add(from, &socket);
        let server = self.clone();
        std::thread::spawn(move || server.serve(socket, from, &ingest));
    }

    fn serve(&self, socket: TcpStream, from: SocketAddr, ingest: &Outlet<FromShipper>) {
        let greeted = self.greet(socket);
        self.strangers.remove(from);
        match greeted {
            Ok((mut connection, (mut feed, _admission))) => {
                let Err(error) = self.feed(&mut connection, &mut feed, ingest);
                log::info!("{} no longer follows: {error:#}", feed.replica().address);
            }
            Err(error) => self.strangers.log_refusal(from, &error),
        }
    }

    fn greet(&self, socket: TcpStream) -> Result<(ReplicationConnection, (FollowerFeed, Admission<'_>))> {
        let tls = &self.config.security.tls;
        let stream = Stream::accept(socket, tls, FIRST_BYTES_TIMEOUT)?;
        let lacks_tls = stream.is_plain() && tls.mode == TlsMode::Enforcing;
        let mut connection = ReplicationConnection::answer(stream)?;
        let admitted = connection.greet(&self.config.replication, |follower| {
            ensure!(!lacks_tls, "the leader takes TLS only: set useTLS on the follower");
            self.admit(follower)
        })?;
        Ok((connection, admitted))
    }

    fn admit(&self, follower: &Introduction) -> Result<((FollowerFeed, Admission<'_>), Greeting)> {
        self.shipper().as_mut().ok_or(ShipperError::NoIngest)?.admit(follower)?;
        let admission = Admission(self);
        let latest = self.wait_for(FIRST_SHIPMENT_TIMEOUT, |_| true)?;
        let (feed, greeting) = FollowerFeed::open(&self.store, follower, latest, CHUNK_SIZE)?;
        Ok(((feed, admission), greeting))
    }

    fn feed(
        &self,
        connection: &mut ReplicationConnection,
        feed: &mut FollowerFeed,
        ingest: &Outlet<FromShipper>,
    ) -> Result<Infallible> {
        let mut end = connection.receive_acknowledgement(true)?;
        loop {
            let heard = monotonic();
            let latest = latest_of(&self.shipper())?;
            ingest.send(feed.acknowledge(heard, end, latest)?)?;

            let timeout = feed.deadline(latest).expect("it is the leader's turn") - heard;
            let latest = self.wait_for(timeout, |latest| feed.deadline(latest) <= Some(heard))?;
            let (chunk, bytes) = feed.next_chunk(monotonic(), latest)?;
            connection.send_chunk(&chunk, bytes)?;
            ensure!(!matches!(chunk.kind, ChunkKind::TooOld), ShipperError::TooOld);
            end = connection.receive_acknowledgement(false)?;
        }
    }

    /// Returns the latest shipment once it `is_wanted`, or after `timeout`.
    fn wait_for(&self, timeout: Duration, is_wanted: impl Fn(Shipment) -> bool) -> Result<Shipment> {
        let goes_on = |shipper: &mut Option<Shipper>| {
            shipper.as_ref().is_some_and(|shipper| !shipper.latest().is_ok_and(&is_wanted))
        };
        let (shipper, _) = self.changed.wait_timeout_while(self.shipper(), timeout, goes_on).expect(POISONED);
        Ok(latest_of(&shipper)?)
    }

    fn shipper(&self) -> MutexGuard<'_, Option<Shipper>> {
        self.shipper.lock().expect(POISONED)
    }
}

fn latest_of(shipper: &Option<Shipper>) -> Result<Shipment, ShipperError> {
    shipper.as_ref().ok_or(ShipperError::NoIngest)?.latest()
}
