//! Several connections under one client id: one client that has reconnected or dials
//! several addresses, or twins.
//!
//! A client keeps one connection to each address, and sends no heartbeat on one that it has replaced.
//! So two connections to one address that both go on sending heartbeats are two clients.

use duemq_model::admin::SharedId;
use duemq_model::units::Monotonic;

use super::Member;
use crate::session::SessionId;

/// Beyond this many, an id's connections take turns in the last place.
const CONNECTIONS_PER_ID: usize = 16;

/// The connections that have one client id in one group, each as its last heartbeat described it.
pub(super) struct Namesakes {
    /// In the order in which they were last heard. Outside a change, there is at least one.
    members: Vec<Member>,
    /// When a connection last came under this id.
    last_joined: Monotonic,
}

impl Namesakes {
    pub fn new(joined: Monotonic) -> Namesakes {
        Namesakes { members: Vec::new(), last_joined: joined }
    }

    /// The connection that speaks for the id.
    pub fn latest(&self) -> &Member {
        self.members.last().expect("an id leaves its group with its last connection")
    }

    pub fn on(&self, session: SessionId) -> Option<&Member> {
        self.members.iter().find(|member| member.session == session)
    }

    /// Leaves out a connection that has been silent since another came, which has probably replaced it.
    pub fn active(&self) -> impl Iterator<Item = &Member> + Clone {
        self.members.iter().filter(|member| member.heard >= self.last_joined)
    }

    pub fn one_for_each_client(&self) -> impl Iterator<Item = &Member> {
        let latest = self.latest();
        self.members.iter().filter(move |member| are_twins(member, latest)).chain([latest])
    }

    /// Returns the entry that had to make way: the connection's own, or another's if there are too many.
    pub fn insert(&mut self, mut member: Member) -> Option<Member> {
        let replaced = match self.members.iter().position(|old| old.session == member.session) {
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
        if self.members.len() < 2 || self.latest().settings.is_broadcasting {
            return None;
        }
        let has_twin = |member: &&Member| self.members.iter().any(|other| are_twins(member, other));
        let twins = self.members.iter().filter(has_twin);
        let mut addresses: Vec<_> = twins.filter_map(|twin| Some(twin.path?.client)).collect();
        addresses.sort();
        (!addresses.is_empty()).then(|| SharedId { client_id: name.into(), addresses })
    }
}

/// Both have to be heard after the later one joined, as a heartbeat on a replaced
/// connection may be read late.
fn are_twins(one: &Member, other: &Member) -> bool {
    one.session != other.session
        && one.path.zip(other.path).is_some_and(|(one, other)| one.rivals(other))
        && one.heard.min(other.heard) > one.joined.max(other.joined)
}
