//! What a look-up is for, and what it finds.

use std::fmt;

use duemq_model::access::Perm;
use duemq_model::admin::{ActionResult, CancelVerdict};
use duemq_model::entry::Parked;
use duemq_model::keys::KeyHash;
use duemq_model::names::{RETRY_PREFIX, group_of};
use duemq_model::send_once::FirstSend;
use duemq_model::state::{State, Topics};
use duemq_model::units::{Position, Queue, TopicId};

use crate::access::Principal;

/// What one search is for.
pub enum Subject {
    /// The topic may be created by a send that is ahead in the line, so it has no id yet.
    InTopic {
        topic: String,
        label: Label<String>,
    },
    Resolved {
        key: LookupKey,
        scope: Scope,
    },
    /// The waiting retries, in any group, of the topic's messages with this key.
    Retries {
        topic: String,
        key: String,
    },
    /// Where the topic's latest messages with this key are in their queues, if any group leases from it.
    Deliveries {
        topic: String,
        key: String,
    },
    /// The message that a send with this send-once key would repeat.
    FirstSend {
        topic: String,
        key: String,
    },
}

/// What a producer knows its messages by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Label<Text> {
    Key(Text),
    /// The client's id.
    Id(Text),
}

impl Label<&str> {
    pub fn owned(self) -> Label<String> {
        match self {
            Label::Key(key) => Label::Key(key.into()),
            Label::Id(id) => Label::Id(id.into()),
        }
    }
}

impl fmt::Display for Label<&str> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Label::Key(key) => write!(f, "the key {key:?}"),
            Label::Id(id) => write!(f, "the message {id:?}"),
        }
    }
}

/// What leads to the messages.
#[derive(Clone, Debug)]
pub enum LookupKey {
    /// The hash of a key or of a client's id.
    Hash(KeyHash),
    Positions(Vec<Position>),
}

/// Which topics' messages count.
#[derive(Clone)]
pub enum Scope {
    Topic(TopicId),
    RetryTopics,
    /// Those on which the principal has a permission.
    Permitted {
        principal: Principal,
        needed: Perm,
        includes_retries: bool,
    },
}

impl Scope {
    /// Whether this is one topic, whose own retention has removed messages.
    pub fn has_own_expiries(&self, state: &State) -> bool {
        let (&Scope::Topic(topic), Some(accounts)) = (self, &state.accounts) else { return false };
        accounts.get(topic).is_some_and(|account| account.has_own_expiries)
    }

    pub fn includes(&self, topics: &Topics, topic: TopicId) -> bool {
        match self {
            Scope::Topic(wanted) => *wanted == topic,
            Scope::RetryTopics => topics.get(topic).is_some_and(|topic| topic.name.starts_with(RETRY_PREFIX)),
            Scope::Permitted { principal, needed, includes_retries } => {
                let is_groups_own = topics.get(topic).is_some_and(|topic| group_of(&topic.name).is_some());
                principal.may_reach(topics, topic, *needed) && (*includes_retries || !is_groups_own)
            }
        }
    }
}

/// What has become of the messages that a subject leads to.
#[derive(Debug, Default)]
pub struct SearchResult {
    /// In due order.
    pub pending: Vec<Parked>,
    pub cancelled: u64,
    /// Also those that were never delayed.
    pub released: u64,
    /// Whether an open transaction will put a replacement under the key. That is not among `pending`, as it
    /// takes effect only at its commit.
    pub has_open_replacement: bool,
    /// For `Subject::Deliveries`: queues, and offsets in them.
    pub deliveries: Vec<(Queue, u64)>,
    /// For `Subject::FirstSend`.
    pub first_send: Option<FirstSend>,
}

impl SearchResult {
    /// The result of an action on all the pending messages, without their list.
    pub fn counts(&self) -> ActionResult {
        ActionResult {
            done: self.pending.len() as u64,
            already_cancelled: self.cancelled,
            too_late: self.released,
            ..ActionResult::default()
        }
    }

    /// The verdict on a cancel that takes none of the pending messages.
    /// While any is left, it is never "cancelled".
    pub fn verdict_on_closed(&self) -> CancelVerdict {
        let already_cancelled = if self.pending.is_empty() { self.cancelled } else { 0 };
        ActionResult { done: 0, already_cancelled, ..self.counts() }.verdict()
    }

    /// Takes what a request means that names a client's id and a due time.
    ///
    /// All sends of one message object have that id, so the time chooses among them. A lone send is
    /// meant whatever its time, as it may have been rescheduled.
    pub fn take_send(&mut self, is_due_then: impl Fn(&Parked) -> bool) -> Vec<Parked> {
        let is_alone = self.pending.len() as u64 + self.cancelled + self.released == 1;
        self.pending.extract_if(.., |parked| is_alone || is_due_then(parked)).collect()
    }
}
