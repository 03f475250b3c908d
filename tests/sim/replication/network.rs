//! The connections between replicas. They behave as TCP does: a message is late rather than lost, the end of
//! a process is told to the other side, and the loss of a host is not.

use std::collections::BTreeMap;
use std::time::Duration;

use duemq_model::replication::{Chunk, Greeting, Introduction};
use duemq_model::units::Position;

use super::ReplicaEvent;
use crate::host::{HostId, ProcessEvent, ProcessId};
use crate::queue::Channel;
use crate::time::SimTime;
use crate::world::{Event, World};

/// A side that hears nothing for this long ends its connection.
pub const READ_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ConnectionId(pub u64);

#[derive(Debug)]
pub enum ToLeader {
    /// The first message, with the process that has connected.
    Introduction(ProcessId, Introduction),
    Acknowledgement(Option<Position>),
    Closed,
}

pub enum ToFollower {
    Greeting(Greeting),
    Chunk(Chunk, Vec<u8>),
    /// The connection has ended, for this cause.
    Closed(String),
}

/// The sending half of one end of a connection.
pub struct Socket {
    pub id: ConnectionId,
    own_host: HostId,
    peer: ProcessId,
    channel: Channel,
}

impl Socket {
    pub fn new(id: ConnectionId, own_host: HostId, peer: ProcessId) -> Socket {
        Socket { id, own_host, peer, channel: Channel::default() }
    }
}

#[derive(Default)]
pub struct Network {
    /// Until when nothing gets from the first host to the second.
    blocked_until: BTreeMap<(HostId, HostId), SimTime>,
}

impl Network {
    pub fn block(&mut self, from: HostId, to: HostId, until: SimTime) {
        let end = self.blocked_until.entry((from, to)).or_default();
        *end = until.max(*end);
    }

    /// The first time from `now` on at which a message can leave.
    pub fn next_opening(&self, from: HostId, to: HostId, now: SimTime) -> SimTime {
        self.blocked_until.get(&(from, to)).map_or(now, |&until| until.max(now))
    }
}

impl World {
    pub(super) fn send_to_leader(&mut self, socket: &mut Socket, message: ToLeader) {
        self.send_between_hosts(socket, ReplicaEvent::FromFollower(socket.id, message));
    }

    pub(super) fn send_to_follower(&mut self, socket: &mut Socket, message: ToFollower) {
        self.send_between_hosts(socket, ReplicaEvent::FromLeader(socket.id, message));
    }

    pub(super) fn network_delay(&mut self) -> Duration {
        let max = self.replicas().scenario.network_latency;
        self.latency(max)
    }

    fn send_between_hosts(&mut self, socket: &mut Socket, event: ReplicaEvent) {
        if !self.hosts[socket.own_host.0].is_on {
            return;
        }
        let now = self.now;
        let departure = self.replicas().network.next_opening(socket.own_host, socket.peer.host, now);
        let arrival = socket.channel.arrival(departure, self.network_delay());
        self.schedule(arrival, Event::Process(socket.peer, ProcessEvent::Replica(event)));
    }
}
