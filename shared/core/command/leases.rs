//! The commands of consumers that lease single messages, and of those that ask how to consume.

use duemq_model::admin::{LeaseAction, ReceiveRequest};
use duemq_model::lease::LeaseId;

/// A request for messages of a topic, each for a time.
#[derive(Debug, Default)]
pub struct Receive {
    /// With no `holder`, the consumer is named as its heartbeat names it.
    pub request: ReceiveRequest,
    /// `None` for any of the topic's queues.
    pub queue_id: Option<i64>,
    /// A new group starts at the oldest message even of a queue that is not young.
    pub starts_at_first: bool,
    /// The consumer pulls its group's retry topic itself.
    pub skips_retry_topic: bool,
    /// The consumer has a limit of retries of its own, beyond which it acknowledges what it has failed.
    pub has_own_retry_limit: bool,
}

/// A request to do one thing to some of a group's leases.
#[derive(Debug)]
pub struct Settle {
    pub group: String,
    pub leases: Vec<LeaseName>,
    pub action: LeaseAction,
}

/// A lease as a client names it.
#[derive(Clone, Debug)]
pub enum LeaseName {
    /// The text that the broker gave it.
    Handle(String),
    /// For clients that make a handle themselves.
    Parts { topic: String, queue_id: u16, offset: u64, id: LeaseId },
}

/// A request for the messages that a group would lease next, which leases none.
#[derive(Debug)]
pub struct Peek<'a> {
    pub group: &'a str,
    pub topic: &'a str,
    /// `None` for any of the topic's queues.
    pub queue_id: Option<i64>,
    pub max_messages: usize,
}

/// A consumer's question which queues of a topic are its own, and whether to lease or to pull them.
#[derive(Debug)]
pub struct AskAssignment {
    pub group: String,
    pub topic: String,
    pub client_id: String,
    pub division: QueueDivision,
}

/// How queues that are pulled are divided among a group's members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueDivision {
    /// Each member gets a run of neighbouring queues.
    Runs,
    /// The queues are dealt out one by one.
    RoundRobin,
    /// Each member gets every queue.
    Broadcast,
}
