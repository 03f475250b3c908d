//! A topic's own retention and quotas: when each can have been in force, and what it allows.

use std::time::Duration;

use duemq_model::state::{TopicPolicy, TopicRetention};
use duemq_model::units::Time;

use super::Judge;
use crate::message::{Delivered, Topic, TopicQueue};
use crate::time::SimTime;

/// A topic's policy, and when the broker has confirmed it.
pub struct PolicyChange {
    topic: Topic,
    policy: TopicPolicy,
    confirmed: Option<SimTime>,
}

impl Judge {
    /// The operator repeats the request until it is confirmed, and makes no other meanwhile.
    pub fn policy_sent(&mut self, topic: Topic, policy: TopicPolicy) {
        if self.policies.last().is_none_or(|last| last.confirmed.is_some()) {
            self.policies.push(PolicyChange { topic, policy, confirmed: None });
        }
    }

    pub fn policy_confirmed(&mut self) {
        self.policies.last_mut().expect("a policy was sent").confirmed = Some(self.timeline.now());
    }

    /// The policies that the topic may have had at any time from `since` on.
    fn policies_since(&self, topic: Topic, since: Time) -> Vec<TopicPolicy> {
        let mut policies = vec![TopicPolicy::default()];
        for change in self.policies.iter().filter(|change| change.topic == topic) {
            let has_replaced_all = change.confirmed.is_some_and(|confirmed| confirmed.wall() < since);
            if has_replaced_all && !self.has_lost_records() {
                policies.clear();
            }
            policies.push(change.policy);
        }
        policies
    }

    /// Whether the topic may have had a policy of some kind.
    pub fn may_have_had(&self, topic: Topic, is_of_kind: impl Fn(&TopicPolicy) -> bool) -> bool {
        self.policies_since(topic, Time::default()).iter().any(is_of_kind)
    }

    /// The earliest that a message can expire which entered a queue of the topic at `entered` or later.
    pub fn earliest_expiry(&self, topic: Topic, entered: Time) -> Time {
        let time_of = |policy: &TopicPolicy| match policy.retention {
            TopicRetention::Default => self.retention,
            TopicRetention::UntilRead => Duration::ZERO,
            TopicRetention::Millis(millis) => Duration::from_millis(millis),
        };
        let shortest = self.policies_since(topic, entered).iter().map(time_of).min();
        entered + shortest.expect("a topic always has a policy")
    }

    /// Whether the topic has kept what is unread ever since the message entered it, and the group has not read it.
    pub(super) fn is_kept_for_group(&self, queue: TopicQueue, delivered: &Delivered) -> bool {
        let policies = self.policies_since(queue.topic, delivered.entered);
        policies.iter().all(|policy| policy.retention == TopicRetention::UntilRead)
            && self.is_unread_since_it_entered(queue, delivered)
    }
}
