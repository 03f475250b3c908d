//! The quotas and the retention that an operator has given a topic.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::State;
use crate::record::codec::{Field, get, stored_as_fields};
use crate::settings::Quotas;
use crate::units::TopicId;

/// What a topic has in place of the broker's defaults.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopicPolicy {
    /// Each is `None` for the broker's default, and 0 for no limit.
    pub max_pending: Option<u64>,
    pub max_bytes: Option<u64>,
    pub max_delay_ms: Option<u64>,
    pub max_sends_per_second: Option<u64>,
    pub retention: TopicRetention,
}
stored_as_fields!(TopicPolicy { max_pending, max_bytes, max_delay_ms, max_sends_per_second, retention });

impl TopicPolicy {
    /// The quotas that are in force, given the broker's.
    #[inline]
    pub fn quotas(&self, defaults: Quotas) -> Quotas {
        let choose = |own: Option<u64>, default| own.map_or(default, |own| Some(own).filter(|&own| own > 0));
        Quotas {
            max_pending: choose(self.max_pending, defaults.max_pending),
            max_bytes: choose(self.max_bytes, defaults.max_bytes),
            max_delay_ms: choose(self.max_delay_ms, defaults.max_delay_ms),
            max_sends_per_second: choose(self.max_sends_per_second, defaults.max_sends_per_second),
        }
    }
}

/// How long a topic keeps a message in its queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TopicRetention {
    /// For the broker's `fileReservedTime`.
    #[default]
    Default,
    /// Until every group of the topic has read it.
    UntilRead,
    /// For this many milliseconds.
    Millis(u64),
}

impl TopicRetention {
    /// The topic's own time, if it has one.
    pub fn time(self) -> Option<Duration> {
        match self {
            TopicRetention::Millis(millis) => Some(Duration::from_millis(millis)),
            TopicRetention::Default | TopicRetention::UntilRead => None,
        }
    }
}

/// A byte for the kind, and for a time, its milliseconds.
impl Field<'_> for TopicRetention {
    fn put(&self, out: &mut Vec<u8>) {
        match *self {
            TopicRetention::Default => 0u8.put(out),
            TopicRetention::UntilRead => 1u8.put(out),
            TopicRetention::Millis(millis) => (2u8, millis).put(out),
        }
    }

    fn get(input: &mut &[u8]) -> Option<TopicRetention> {
        match get(input)? {
            0u8 => Some(TopicRetention::Default),
            1 => Some(TopicRetention::UntilRead),
            2 => get(input).map(TopicRetention::Millis),
            _ => None,
        }
    }
}

impl State {
    pub(super) fn set_policy(&mut self, topic: TopicId, policy: TopicPolicy) {
        if policy == TopicPolicy::default() {
            self.policies.remove(&topic);
        } else {
            self.policies.insert(topic, policy);
        }
    }

    #[inline]
    pub fn policy(&self, topic: TopicId) -> TopicPolicy {
        self.policies.get(&topic).copied().unwrap_or_default()
    }

    /// Whether the topic exists, and has no retention of its own.
    pub fn has_brokers_retention(&self, topic: TopicId) -> bool {
        self.topics.get(topic).is_some() && self.policy(topic).retention == TopicRetention::Default
    }

    /// The topics that have a retention of their own.
    pub fn own_retentions(&self) -> impl Iterator<Item = (TopicId, TopicRetention)> {
        let all = self.policies.iter().map(|(&topic, policy)| (topic, policy.retention));
        all.filter(|&(_, retention)| retention != TopicRetention::Default)
    }
}
