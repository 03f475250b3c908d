//! The settings and the stored filters of consumer groups.

use super::State;
use crate::record::codec::{Field, get};
use crate::units::TopicId;

/// Bits of one stored byte. Format 3 has only the first.
const CAN_BROADCAST: u8 = 1;
const IS_ORDERED: u8 = 2;

/// The settings of one consumer group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupConfig {
    pub can_consume: bool,
    pub can_broadcast: bool,
    /// The queues of its retry topic. With none, a failed message is a dead letter at once.
    pub retry_queues: u16,
    /// The retries before a dead letter, for a client that names no limit of its own.
    pub max_retries: i32,
    /// Whether the group leases each message group in order.
    pub is_ordered: bool,
}

impl Field<'_> for GroupConfig {
    fn put(&self, out: &mut Vec<u8>) {
        let bit = |is_set: bool, bit: u8| if is_set { bit } else { 0 };
        self.can_consume.put(out);
        (bit(self.can_broadcast, CAN_BROADCAST) | bit(self.is_ordered, IS_ORDERED)).put(out);
        self.retry_queues.put(out);
        self.max_retries.put(out);
    }

    fn get(input: &mut &[u8]) -> Option<GroupConfig> {
        let can_consume = get(input)?;
        let bits: u8 = get(input)?;
        Some(GroupConfig {
            can_consume,
            can_broadcast: bits & CAN_BROADCAST != 0,
            is_ordered: bits & IS_ORDERED != 0,
            retry_queues: get(input)?,
            max_retries: get(input)?,
        })
    }
}

impl Default for GroupConfig {
    fn default() -> GroupConfig {
        GroupConfig {
            can_consume: true,
            can_broadcast: true,
            retry_queues: 1,
            max_retries: 16,
            is_ordered: false,
        }
    }
}

impl State {
    pub(super) fn delete_group(&mut self, name: &str, with_offsets: bool) {
        self.groups.remove(name);
        self.sql_filters.retain(|(group, _), _| group != name);
        self.tag_filters.retain(|(group, _), _| group != name);
        self.pop_modes.retain(|(group, _)| group != name);
        if with_offsets {
            self.delete_offsets_of_group(name);
        }
    }

    pub(super) fn set_pop_mode(&mut self, group: &str, topic: TopicId, is_on: bool) {
        if is_on {
            self.pop_modes.insert((group.into(), topic));
        } else {
            self.pop_modes.remove(&(group.into(), topic));
        }
    }

    /// An empty `sql` removes the filter.
    pub(super) fn set_sql_filter(&mut self, group: &str, topic: &str, sql: &str) {
        let key = (group.to_string(), topic.to_string());
        if sql.is_empty() {
            self.sql_filters.remove(&key);
        } else {
            self.sql_filters.insert(key, sql.to_string());
        }
    }

    /// `None` removes the filter.
    pub(super) fn set_tag_filter(&mut self, group: &str, topic: &str, tag_hashes: Option<&[i32]>) {
        let key = (group.to_string(), topic.to_string());
        if let Some(tag_hashes) = tag_hashes {
            self.tag_filters.insert(key, tag_hashes.to_vec());
        } else {
            self.tag_filters.remove(&key);
        }
    }
}
