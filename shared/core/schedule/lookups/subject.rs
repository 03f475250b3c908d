//! What a look-up is for, and what it finds.

use std::fmt;

use duemq_model::access::Perm;
use duemq_model::admin::{ActionResult, CancelVerdict};
use duemq_model::entry::Parked;
use duemq_model::keys::KeyHash;
use duemq_model::names::group_of;
use duemq_model::state::Topics;
use duemq_model::units::{Position, TopicId};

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
    /// Those on which the principal has a permission.
    Permitted {
        principal: Principal,
        needed: Perm,
        includes_retries: bool,
    },
}

impl Scope {
    pub fn includes(&self, topics: &Topics, topic: TopicId) -> bool {
        match self {
            Scope::Topic(wanted) => *wanted == topic,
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
}

impl SearchResult {
    /// The result of an action on all the pending messages, without their list.
    pub fn counts(&self) -> ActionResult {
        ActionResult {
            done: self.pending.len() as u64,
            already_cancelled: self.cancelled,
            too_late: self.released,
            pending: Vec::new(),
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
