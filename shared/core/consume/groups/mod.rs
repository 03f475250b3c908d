//! Who is in each group of consumers or producers. Heartbeats rebuild it after a restart.

mod heartbeat;
mod member;
mod namesakes;
mod rebalances;
mod registry;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use duemq_model::metrics::Counter;
use duemq_model::units::Monotonic;

pub use heartbeat::UnappliedHeartbeat;
pub use member::{Member, parse_filter};
use rebalances::Rebalances;
pub use registry::GroupRegistry;

use crate::context::{Budget, Context, Handled, JobState};
use crate::error::Error;
use crate::reply::Reply;
use crate::session::{Caller, SessionId};

/// For this long after a topic's creation, a request for its route means that a consumer is looking for it.
const NEW_TOPIC_AGE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Groups {
    consumers: GroupRegistry,
    producers: GroupRegistry,
    rebalances: Rebalances,
    /// By name.
    new_topics: BTreeMap<String, NewTopic>,
}

struct NewTopic {
    created: Monotonic,
    /// The sessions that have asked for its route since.
    informed: BTreeSet<SessionId>,
}

impl Groups {
    pub fn consumers(&self) -> &GroupRegistry {
        &self.consumers
    }

    pub fn producers(&self) -> &GroupRegistry {
        &self.producers
    }

    pub fn unregister(
        &mut self,
        context: &Context,
        caller: Caller,
        client_id: &str,
        consumer_group: Option<&str>,
        producer_group: Option<&str>,
    ) -> Handled {
        if let Some(group) = consumer_group
            && self.consumers.leave(group, client_id, caller.session)
        {
            self.rebalances.add(group);
        }
        if let Some(group) = producer_group {
            context.principal(caller).require_producer_id(self.producers.account_of(client_id))?;
            self.producers.leave(group, client_id, caller.session);
        }
        context.succeed(caller, Reply::Done)
    }

    pub fn list_members(&self, context: &Context, caller: Caller, group: &str) -> Handled {
        let client_ids: Vec<_> =
            self.consumers.members(group).map(|(client_id, _)| client_id.as_str()).collect();
        if client_ids.is_empty() {
            // So it is after a restart, until the next heartbeat. An error makes clients keep their queues.
            return Err(Error::NoMembers);
        }
        context.succeed(caller, Reply::Members(client_ids))
    }

    /// Has the groups that subscribe to a new or changed topic share out its queues.
    pub fn note_stored_topic(&mut self, topic: String, now: Monotonic) {
        self.rebalance_subscribers(&topic);
        self.new_topics.insert(topic, NewTopic { created: now, informed: BTreeSet::new() });
    }

    /// A Java consumer asks for an unknown route in the middle of a rebalance, too late for that one.
    /// So it gets another.
    pub fn note_route_request(&mut self, session: SessionId, topic: &str) {
        if self.new_topics.get_mut(topic).is_some_and(|new| new.informed.insert(session)) {
            self.rebalance_subscribers(topic);
        }
    }

    pub fn ask_for_rebalance(&mut self, group: &str) {
        self.rebalances.add(group);
    }

    fn rebalance_subscribers(&mut self, topic: &str) {
        for group in self.consumers.subscribers(topic) {
            self.rebalances.add(group);
        }
    }

    /// Removes one member of a closed connection, and says whether it had one.
    pub fn drop_one_of(&mut self, session: SessionId) -> bool {
        if let Some(group) = self.consumers.remove_one_on(session) {
            self.rebalances.add(&group);
            return true;
        }
        self.producers.remove_one_on(session).is_some()
    }

    /// Removes the members that have sent no heartbeat for too long.
    pub fn expire_members(&mut self, context: &mut Context) -> JobState {
        self.count_shared_ids(context);
        let mut budget = Budget::default();
        loop {
            if let Some(group) = self.consumers.remove_one_silent(context.monotonic) {
                self.rebalances.add(&group);
            } else if self.producers.remove_one_silent(context.monotonic).is_none() {
                return JobState::Idle;
            }
            if budget.is_spent(context) {
                return JobState::HasMore;
            }
        }
    }

    pub fn send_rebalances(&mut self, context: &mut Context) -> JobState {
        self.rebalances.send(context, &self.consumers)
    }

    pub fn tick(&mut self, now: Monotonic) {
        self.new_topics.retain(|_, new| now - new.created < NEW_TOPIC_AGE);
        self.rebalances.repeat_owed();
    }

    fn count_shared_ids(&self, context: &Context) {
        context.metrics.set(Counter::SharedClientIds, self.consumers.shared_id_count() as u64);
    }
}
