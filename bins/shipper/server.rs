//! The followers' connections. Each has a thread, so that a slow follower holds up no other.

use std::convert::Infallible;
use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Result, ensure};
use duemq_host::clock::monotonic;
use duemq_host::link::Outlet;
use duemq_host::replication::connection::ReplicationConnection;
use duemq_model::link::{FromShipper, Shipment};
use duemq_model::replication::{ChunkKind, Greeting, Introduction};
use duemq_store::Store;
use duemq_workers::shipper::{CHUNK_SIZE, FollowerFeed, Shipper, ShipperError};

/// How long a follower that connects right after the link was made waits for ingest's first shipment.
const FIRST_SHIPMENT_TIMEOUT: Duration = Duration::from_millis(250);
pub const POISONED: &str = "a panic ends the process";

/// What the followers' threads share with the main loop, for as long as one ingest is linked.
pub struct FollowerServer {
    store: Store,
    ingest: Mutex<Outlet<FromShipper>>,
    /// `None` once ingest has gone.
    shipper: Mutex<Option<Shipper>>,
    /// Signals a change of `shipper`.
    changed: Condvar,
}

/// A follower that has one of the shipper's places, until this is dropped.
struct Admission(Arc<FollowerServer>);

impl Drop for Admission {
    fn drop(&mut self) {
        if let Some(shipper) = &mut *self.0.shipper() {
            shipper.dismiss();
        }
    }
}

/// A follower that has been greeted.
pub struct AdmittedFollower {
    feed: FollowerFeed,
    admission: Admission,
}

impl AdmittedFollower {
    /// Sends the log until the connection ends.
    pub fn feed(mut self, mut connection: ReplicationConnection) {
        let server = &self.admission.0;
        let Err(error) = server.feed(&mut connection, &mut self.feed);
        if let Some(&ShipperError::Damaged(position)) = error.downcast_ref() {
            // The next ingest is told when the follower comes back.
            let _ = server.tell_ingest(FromShipper::Damaged(position));
        }
        log::info!("{} no longer follows: {error:#}", self.feed.replica().address);
    }
}

impl FollowerServer {
    pub fn new(broker_name: String, store: Store, ingest: Outlet<FromShipper>) -> Arc<FollowerServer> {
        let shipper = Mutex::new(Some(Shipper::new(broker_name)));
        Arc::new(FollowerServer { store, ingest: Mutex::new(ingest), shipper, changed: Condvar::new() })
    }

    pub fn tell_ingest(&self, message: FromShipper) -> io::Result<()> {
        self.ingest.lock().expect(POISONED).send(message)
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

    /// Gives a follower a place, and returns the greeting to send it.
    pub fn admit(self: Arc<Self>, follower: &Introduction) -> Result<(AdmittedFollower, Greeting)> {
        self.shipper().as_mut().ok_or(ShipperError::NoIngest)?.admit(follower)?;
        let admission = Admission(self.clone());
        let latest = self.wait_for(FIRST_SHIPMENT_TIMEOUT, |_| true)?;
        let (feed, greeting) = FollowerFeed::open(&self.store, follower, latest, CHUNK_SIZE)?;
        Ok((AdmittedFollower { feed, admission }, greeting))
    }

    fn feed(&self, connection: &mut ReplicationConnection, feed: &mut FollowerFeed) -> Result<Infallible> {
        let mut end = connection.receive_acknowledgement(true)?;
        loop {
            let heard = monotonic();
            let latest = latest_of(&self.shipper())?;
            self.tell_ingest(feed.acknowledge(heard, end, latest)?)?;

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
