//! The settings of a consumer group.

use crate::record::codec::stored_as_fields;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupConfig {
    pub can_consume: bool,
    pub can_broadcast: bool,
    /// With none, a failed message is a dead letter at once.
    pub retry_queues: u16,
    /// For a client that does not say.
    pub max_retries: i32,
}
stored_as_fields!(GroupConfig { can_consume, can_broadcast, retry_queues, max_retries });

impl Default for GroupConfig {
    fn default() -> GroupConfig {
        GroupConfig { can_consume: true, can_broadcast: true, retry_queues: 1, max_retries: 16 }
    }
}
