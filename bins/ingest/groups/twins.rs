//! Several connections under one client id: one client that has reconnected or dials several addresses, or twins.
//!
//! A client keeps one connection to each address, and sends no heartbeat on one that it has replaced.
//! So two connections to one address that both go on sending heartbeats are two clients.

use std::net::{IpAddr, SocketAddr};
use std::time::Instant;

use duemq_model::admin::SharedId;
use duemq_remoting::bodies::BROADCASTING;

use super::Member;
use crate::net::{ClientId, Connection};

/// Beyond this many, an id's connections take turns in the last place.
const CONNECTIONS_PER_ID: usize = 16;

/// The way by which a connection reaches this broker.
#[derive(Clone, Copy)]
pub struct Route {
    pub client: SocketAddr,
    /// This broker's end, which tells the VIP port from the main one.
    local: SocketAddr,
    /// The follower that passes the client's requests on.
    follower: Option<IpAddr>,
}

impl Route {
    pub fn of(connection: &Connection) -> Option<Route> {
        let (local, remote) = connection.transport.ends().ok()?;
        let remote = SocketAddr::new(remote.ip().to_canonical(), remote.port());
        let follower = (remote != connection.peer).then_some(remote.ip());
        Some(Route { client: connection.peer, local, follower })
    }

    /// Whether one client would not keep both. Followers on one host look alike, so behind them only the clients' hosts tell.
    pub fn rivals(self, other: Route) -> bool {
        let is_same_way = self.local == other.local && self.follower == other.follower;
        is_same_way && (self.follower.is_none() || self.client.ip() != other.client.ip())
    }
}

/// The connections that have one client id in one group, each as its last heartbeat described it.
pub(super) struct Namesakes {
    /// The one that was heard last is last. Outside a change, there is at least one.
    members: Vec<Member>,
    /// When a connection last came under this id.
    last_joined: Instant,
}

impl Namesakes {
    pub fn new(joined: Instant) -> Namesakes {
        Namesakes { members: Vec::new(), last_joined: joined }
    }

    /// The one that speaks for the id.
    pub fn latest(&self) -> &Member {
        self.members.last().expect("an id leaves its group with its last connection")
    }

    pub fn on(&self, client: ClientId) -> Option<&Member> {
        self.members.iter().find(|member| member.client == client)
    }

    /// One that has been silent since another came has probably been replaced by that.
    pub fn active(&self) -> impl Iterator<Item = &Member> + Clone {
        self.members.iter().filter(|member| member.heard >= self.last_joined)
    }

    pub fn one_for_each_client(&self) -> impl Iterator<Item = &Member> {
        let latest = self.latest();
        self.members.iter().filter(move |member| are_twins(member, latest)).chain([latest])
    }

    /// Returns the entry that had to make way: the connection's own, or another's if there are too many.
    pub fn insert(&mut self, mut member: Member) -> Option<Member> {
        let replaced = match self.members.iter().position(|old| old.client == member.client) {
            Some(own) => {
                member.joined = self.members[own].joined;
                Some(self.members.remove(own))
            }
            None if self.members.len() == CONNECTIONS_PER_ID => self.members.pop(),
            None => None,
        };
        self.last_joined = self.last_joined.max(member.joined);
        self.members.push(member);
        replaced
    }

    /// Returns what was removed. The last active connection takes the silent ones with it.
    pub fn remove(&mut self, is_gone: impl Fn(&Member) -> bool) -> Vec<Member> {
        let mut removed: Vec<_> = self.members.extract_if(.., |member| is_gone(member)).collect();
        if self.active().next().is_none() {
            removed.append(&mut self.members);
        }
        removed
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// `None` unless several consumers are known to have the id, which is `name`.
    pub fn shared_id(&self, name: &str) -> Option<SharedId> {
        // Each member of a broadcasting group is meant to take every queue.
        if self.members.len() < 2 || self.latest().manner.message_model == BROADCASTING {
            return None;
        }
        let has_twin = |member: &&Member| self.members.iter().any(|other| are_twins(member, other));
        let twins = self.members.iter().filter(has_twin);
        let mut addresses: Vec<_> = twins.filter_map(|twin| Some(twin.route?.client)).collect();
        addresses.sort();
        (!addresses.is_empty()).then(|| SharedId { client_id: name.into(), addresses })
    }
}

/// Both have to be heard after the later one joined, as a heartbeat on a replaced connection may be read late.
fn are_twins(one: &Member, other: &Member) -> bool {
    one.client != other.client
        && one.route.zip(other.route).is_some_and(|(one, other)| one.rivals(other))
        && one.heard.min(other.heard) > one.joined.max(other.joined)
}
