//! The shell around the product's `Shipper` and its feeds, as in `duemq-shipper`.

use std::collections::BTreeMap;

use duemq_core::{Input, Output};
use duemq_model::link::{FromShipper, Role};
use duemq_model::replication::{ChunkKind, Introduction};
use duemq_model::units::Position;
use duemq_store::Store;
use duemq_workers::shipper::{FollowerFeed, Shipper, ShipperError};

use super::network::{ConnectionId, READ_TIMEOUT, Socket, ToFollower, ToLeader};
use crate::counters::Counter;
use crate::host::{Death, HostId, IngestEvent, ProcessEvent, ProcessId, WorkerEvent};
use crate::queue::Channel;
use crate::scenario::BROKER_NAME;
use crate::time::SimTime;
use crate::trace::trace;
use crate::world::{Event, World};

#[derive(Default)]
pub struct ShipperProcess {
    /// The ingest that the shipper is linked to, or has asked for a link.
    ingest: Option<ProcessId>,
    to_ingest: Channel,
    link: Option<ShipperLink>,
}

/// What lasts as long as the link to one ingest.
struct ShipperLink {
    shipper: Shipper,
    store: Store,
    followers: BTreeMap<ConnectionId, FollowerConnection>,
}

struct FollowerConnection {
    feed: FollowerFeed,
    socket: Socket,
    timeout: SimTime,
}

impl World {
    /// Takes every event of a shipper's process.
    pub fn handle_shipper_event(&mut self, id: ProcessId, event: ProcessEvent) {
        match event {
            ProcessEvent::Start => {
                self.replica_host(id.host).shipper = Some(Box::default());
                self.ask_for_link(id);
            }
            ProcessEvent::Timer(_) => self.feed_followers(id),
            ProcessEvent::Stop => self.end_process(id, Death::Stopped),
            ProcessEvent::Worker(event) => self.hear_ingest(id, event),
            ProcessEvent::Replica(event) => self.handle_replica_event(id, event),
            ProcessEvent::Ingest(_) => unreachable!("the shipper is not ingest"),
        }
    }

    /// The host's shipper, if that is linked to an ingest and so takes connections.
    pub(super) fn listening_shipper(&mut self, host: HostId) -> Option<ProcessId> {
        self.replica_host(host).shipper.as_ref()?.link.as_ref()?;
        self.running_process(host, Role::Shipper)
    }

    pub(super) fn tear_down_shipper(&mut self, id: ProcessId) {
        self.send_over_link(id, IngestEvent::PeerGone(id));
        self.end_link(id);
        self.replica_host(id.host).shipper = None;
    }

    fn hear_ingest(&mut self, id: ProcessId, event: WorkerEvent) {
        let storage = self.hosts[id.host.0].disk.storage();
        let process = self.shipper_of(id);
        match event {
            WorkerEvent::IngestIsUp if process.ingest.is_none() => self.ask_for_link(id),
            WorkerEvent::Welcome { ingest, store } if process.ingest == Some(ingest) => {
                let shipper = Shipper::new(BROKER_NAME.into());
                process.link =
                    Some(ShipperLink { shipper, store: store.on(storage), followers: BTreeMap::new() });
            }
            WorkerEvent::Message { ingest, message: Output::ToShipper(shipment) }
                if process.ingest == Some(ingest) =>
            {
                if let Some(receipt) = self.link_of(id).shipper.receive(shipment) {
                    self.report(id, receipt);
                }
                self.feed_followers(id);
            }
            WorkerEvent::IngestGone(ingest) if process.ingest == Some(ingest) => {
                self.end_link(id);
                self.ask_for_link(id);
            }
            _ => {}
        }
    }

    fn ask_for_link(&mut self, id: ProcessId) {
        self.shipper_of(id).ingest = self.running_process(id.host, Role::Ingest);
        self.send_over_link(id, IngestEvent::PeerArrived(id));
    }

    fn end_link(&mut self, id: ProcessId) {
        let Some(link) = self.shipper_of(id).link.take() else { return };
        for mut connection in link.followers.into_values() {
            self.send_to_follower(
                &mut connection.socket,
                ToFollower::Closed("the connection has ended".into()),
            );
        }
    }

    pub(super) fn hear_follower(&mut self, id: ProcessId, connection: ConnectionId, message: ToLeader) {
        match message {
            ToLeader::Introduction(follower, introduction) => {
                self.greet(id, Socket::new(connection, id.host, follower), &introduction);
            }
            ToLeader::Acknowledgement(end) => self.take_acknowledgement(id, connection, end),
            ToLeader::Closed => self.drop_follower(id, connection, "the follower has gone"),
        }
    }

    fn greet(&mut self, id: ProcessId, mut socket: Socket, introduction: &Introduction) {
        let chunk_size = self.replicas().scenario.chunk_size;
        let admit = |link: &mut ShipperLink| {
            let latest = link.shipper.latest()?;
            link.shipper.admit(introduction)?;
            FollowerFeed::open(&link.store, introduction, latest, chunk_size)
                .inspect_err(|_| link.shipper.dismiss())
        };
        match self.shipper_of(id).link.as_mut().ok_or(ShipperError::NoIngest).and_then(admit) {
            Ok((feed, greeting)) => {
                self.send_to_follower(&mut socket, ToFollower::Greeting(greeting));
                let timeout = self.now + READ_TIMEOUT;
                self.link_of(id).followers.insert(socket.id, FollowerConnection { feed, socket, timeout });
                self.set_timer(id, timeout);
            }
            Err(error) => {
                self.send_to_follower(&mut socket, ToFollower::Closed(format!("it refuses: {error}")))
            }
        }
    }

    fn take_acknowledgement(&mut self, id: ProcessId, connection: ConnectionId, end: Option<Position>) {
        let now = self.hosts[id.host.0].clock.now(self.now).monotonic;
        let Some(link) = &mut self.shipper_of(id).link else { return };
        let Some(follower) = link.followers.get_mut(&connection) else { return };
        let latest = link.shipper.latest().expect("ingest has spoken before any greeting");
        let report =
            follower.feed.acknowledge(now, end, latest).expect("a follower acknowledges what it was sent");
        self.report(id, report);
        self.feed_followers(id);
    }

    /// Sends each follower the chunk that is due, and ends the connections that have been silent.
    fn feed_followers(&mut self, id: ProcessId) {
        let Some(link) = &self.shipper_of(id).link else { return };
        let Ok(latest) = link.shipper.latest() else { return };
        for connection in link.followers.keys().copied().collect::<Vec<_>>() {
            let follower = &self.link_of(id).followers[&connection];
            let timeout = follower.timeout;
            let deadline = follower.feed.deadline(latest);
            match deadline.map(|deadline| self.hosts[id.host.0].clock.time_of(deadline)) {
                Some(time) if time <= self.now => self.send_chunk(id, connection),
                None if timeout <= self.now => self.drop_follower(id, connection, "timed out"),
                time => self.set_timer(id, time.unwrap_or(timeout)),
            }
        }
    }

    fn send_chunk(&mut self, id: ProcessId, connection: ConnectionId) {
        let now = self.hosts[id.host.0].clock.now(self.now).monotonic;
        let link = self.link_of(id);
        let latest = link.shipper.latest().expect("ingest has spoken before any greeting");
        let mut follower = link.followers.remove(&connection).expect("the follower is connected");
        let (chunk, bytes) = match follower.feed.next_chunk(now, latest) {
            Ok(next) => next,
            Err(ShipperError::Damaged(position)) => {
                link.followers.insert(connection, follower);
                self.report(id, FromShipper::Damaged(position));
                return self.drop_follower(id, connection, "the leader's log is damaged");
            }
            Err(ShipperError::LogWasCut) => {
                link.followers.insert(connection, follower);
                return self.drop_follower(id, connection, "the log has been cut");
            }
            Err(error) => panic!("the leader's log cannot be read: {error}"),
        };
        trace!("{id} sends {chunk:?} on {connection:?}");
        let is_last = matches!(chunk.kind, ChunkKind::TooOld);
        let is_compacted = matches!(chunk.kind, ChunkKind::CompactedSegment { .. });
        self.counters.add(Counter::CompactedSegmentShipped, is_compacted.into());
        let message = ToFollower::Chunk(chunk, bytes.to_vec());
        self.send_to_follower(&mut follower.socket, message);
        follower.timeout = self.now + READ_TIMEOUT;
        self.set_timer(id, follower.timeout);
        self.link_of(id).followers.insert(connection, follower);
        if is_last {
            self.drop_follower(id, connection, "it starts from nothing");
        }
    }

    fn drop_follower(&mut self, id: ProcessId, connection: ConnectionId, cause: &str) {
        let Some(link) = &mut self.shipper_of(id).link else { return };
        let Some(mut follower) = link.followers.remove(&connection) else { return };
        link.shipper.dismiss();
        trace!("{id} ends {connection:?}: {cause}");
        self.send_to_follower(&mut follower.socket, ToFollower::Closed(cause.into()));
    }

    fn report(&mut self, id: ProcessId, message: FromShipper) {
        self.send_over_link(id, IngestEvent::FromPeer(id, Input::FromShipper(message)));
    }

    fn send_over_link(&mut self, id: ProcessId, event: IngestEvent) {
        let delay = self.link_delay();
        let now = self.now;
        let process = self.shipper_of(id);
        if let Some(ingest) = process.ingest {
            let arrival = process.to_ingest.arrival(now, delay);
            self.schedule(arrival, Event::Process(ingest, ProcessEvent::Ingest(event)));
        }
    }

    fn shipper_of(&mut self, id: ProcessId) -> &mut ShipperProcess {
        self.replica_host(id.host).shipper.as_mut().expect("the shipper is running")
    }

    fn link_of(&mut self, id: ProcessId) -> &mut ShipperLink {
        self.shipper_of(id).link.as_mut().expect("the shipper is linked")
    }
}
