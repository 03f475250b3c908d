//! The result of `duemq migrate status`. The fields' names are part of `--json`.

use duemq_model::units::Time;
use serde::Serialize;

/// What a RocketMQ broker holds at one moment.
#[derive(Default, Serialize)]
pub struct DrainStatus {
    pub broker: String,
    /// Whether the broker is closed to senders.
    pub read_only: bool,
    /// Whether the broker got messages while it was watched, from clients that have old routes.
    pub still_gets_messages: bool,
    /// An upper bound of the transactions that are open.
    pub half_messages: u64,
    pub timers: u64,
    /// The messages that wait for a level, among them the retries that are not due yet.
    pub delayed: u64,
    /// The retries that are due and not consumed.
    pub retries: u64,
    pub unconsumed: u64,
    pub dead_letters: u64,
    /// No delayed message or timer is due later than this.
    pub last_due_ms: Option<i64>,
    pub lags: Vec<UnreadMessages>,
    /// The topics with messages in which no group has an offset. A broadcasting group has none.
    pub unread_topics: Vec<String>,
    pub can_switch_off: bool,
    /// The sum of all queues' ends, which grows with every message that arrives.
    #[serde(skip)]
    pub(super) queue_ends: u64,
}

/// What one group has not read of one topic.
#[derive(Serialize)]
pub struct UnreadMessages {
    pub topic: String,
    /// Absent for dead letters.
    pub group: Option<String>,
    pub messages: u64,
}

impl DrainStatus {
    pub(super) fn is_empty(&self) -> bool {
        self.half_messages + self.timers + self.delayed + self.retries + self.unconsumed + self.dead_letters
            == 0
    }

    pub(super) fn note_due(&mut self, due: Time) {
        self.last_due_ms = self.last_due_ms.max(Some(due.millis()));
    }

    pub(super) fn note_unread(&mut self, topic: &str, group: Option<&str>, messages: u64) {
        if messages > 0 {
            self.lags.push(UnreadMessages { topic: topic.into(), group: group.map(String::from), messages });
        }
    }
}
