//! The names of topics and groups: which are allowed, and which have a meaning.

use crate::limits;

/// Shows the messages that are parked at a level, under the name that RocketMQ parks them in.
pub const SCHEDULE_TOPIC: &str = "SCHEDULE_TOPIC_XXXX";
/// Shows the parked timers likewise.
pub const TIMER_TOPIC: &str = "rmq_sys_wheel_timer";
/// Shows the half messages of transactions likewise.
pub const HALF_TOPIC: &str = "RMQ_SYS_TRANS_HALF_TOPIC";
/// Gets the transactions that no producer would settle.
pub const UNSETTLED_TOPIC: &str = "TRANS_CHECK_MAX_TIME_TOPIC";
/// Where clients write their traces.
pub const TRACE_TOPIC: &str = "RMQ_SYS_TRACE_TOPIC";
/// The group of admin tools, which always exists.
pub const TOOLS_GROUP: &str = "TOOLS_CONSUMER";
/// The topic whose route a producer borrows for a topic that does not exist yet.
pub const TEMPLATE_TOPIC: &str = "TBW102";
/// With a group's name after it, the topic of that group's retries.
pub const RETRY_PREFIX: &str = "%RETRY%";
/// With a group's name after it, the topic of that group's dead letters.
pub const DEAD_LETTER_PREFIX: &str = "%DLQ%";

const SYSTEM_TOPICS: [&str; 6] = [
    TEMPLATE_TOPIC,
    "SELF_TEST_TOPIC",
    "OFFSET_MOVED_EVENT",
    HALF_TOPIC,
    "RMQ_SYS_TRANS_OP_HALF_TOPIC",
    UNSETTLED_TOPIC,
];

/// Why a topic or a group may not have a name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    #[error("a {what}'s name has 1 to {max_len} letters, digits, %, |, _ or -, unlike {name:?}")]
    TooLong { what: &'static str, name: String, max_len: usize },
    #[error("a {what}'s name has 1 to {max_len} letters, digits, %, |, _ or -, unlike {name:?}")]
    Malformed { what: &'static str, name: String, max_len: usize },
    #[error("{0} is a system topic")]
    Reserved(String),
    #[error("{SCHEDULE_TOPIC} is the broker's own: send to the real topic, with a delay level")]
    ReservedForLevels,
}

impl NameError {
    /// Whether the name is that of one of the broker's own topics.
    pub fn is_reserved(&self) -> bool {
        matches!(self, NameError::Reserved(_) | NameError::ReservedForLevels)
    }
}

/// Checks the length and the characters of a name. `what` is "topic" or "group".
pub fn check_name(what: &'static str, name: &str, max_len: usize) -> Result<(), NameError> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() | matches!(byte, b'%' | b'|' | b'_' | b'-');
    if name.len() > max_len {
        return Err(NameError::TooLong { what, name: name.into(), max_len });
    }
    // Every send comes through here, and a loop without an early exit is vectorised.
    let are_all_allowed = name.bytes().fold(true, |all, byte| all & is_allowed(byte));
    if name.is_empty() || !are_all_allowed {
        return Err(NameError::Malformed { what, name: name.into(), max_len });
    }
    Ok(())
}

/// Checks the name of a topic that is to be created or sent to.
pub fn check_topic_name(name: &str) -> Result<(), NameError> {
    if name == SCHEDULE_TOPIC {
        Err(NameError::ReservedForLevels)
    } else if SYSTEM_TOPICS.contains(&name) || name.starts_with("rmq_sys_") {
        Err(NameError::Reserved(name.into()))
    } else if let Some(group) = group_of(name) {
        check_name("group", group, limits::GROUP_NAME)
    } else {
        check_name("topic", name, limits::TOPIC_NAME)
    }
}

/// The group whose retries or dead letters a topic holds.
#[inline]
pub fn group_of(topic: &str) -> Option<&str> {
    topic.strip_prefix(RETRY_PREFIX).or_else(|| topic.strip_prefix(DEAD_LETTER_PREFIX))
}
