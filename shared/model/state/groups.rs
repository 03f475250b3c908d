//! The settings and the stored filters of consumer groups.

use super::State;
use crate::record::codec::stored_as_fields;

/// The settings of one consumer group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupConfig {
    pub can_consume: bool,
    pub can_broadcast: bool,
    /// The queues of its retry topic. With none, a failed message is a dead letter at once.
    pub retry_queues: u16,
    /// The retries before a dead letter, for a client that names no limit of its own.
    pub max_retries: i32,
}
stored_as_fields!(GroupConfig { can_consume, can_broadcast, retry_queues, max_retries });

impl Default for GroupConfig {
    fn default() -> GroupConfig {
        GroupConfig { can_consume: true, can_broadcast: true, retry_queues: 1, max_retries: 16 }
    }
}

impl State {
    pub(super) fn delete_group(&mut self, name: &str, with_offsets: bool) {
        self.groups.remove(name);
        self.sql_filters.retain(|(group, _), _| group != name);
        self.tag_filters.retain(|(group, _), _| group != name);
        if with_offsets {
            self.delete_offsets_of_group(name);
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
