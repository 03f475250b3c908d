//! The errors that come in families.

use std::net::SocketAddr;

use duemq_model::access::Perm;
use duemq_model::lane::Lane;
use duemq_model::limits;
use duemq_model::migration::{ImportPlacement, POSITIONS_PER_CLAIM};
use duemq_model::properties::{
    CANCEL_ID, CANCEL_KEY, CANCEL_RETRIES, DEDUP_KEY, DEDUP_QUERY, DELAY_MILLIS, DELAY_SECONDS,
    DELIVER_MILLIS, DUE_MILLIS, MOVE_KEY, REPLACE_KEY,
};

use super::ErrorKind;

/// What the access rules hold against a request.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Denial {
    /// The adapter could not tell which account made the request.
    #[error("{0}")]
    Unidentified(String),
    #[error("the account {account:?} has no {needed} on the topic {topic:?}")]
    Topic { account: String, topic: String, needed: Perm },
    /// The topic is one that an id or a position has led to, so the error does not name it.
    #[error("the account {account:?} has no {needed} on the topic of that message")]
    TopicOfMessage { account: String, needed: Perm },
    #[error("the account {account:?} has no SUB on the group {group:?}")]
    Group { account: String, group: String },
    #[error("the account {account:?} is not an admin")]
    NotAdmin { account: String },
    #[error("the account {account:?} has to name a topic, or be an admin without topicPerms and groupPerms")]
    EveryTopic { account: String },
    #[error("the account {account:?} gives the client id of another account's producer")]
    ForeignProducerId { account: String },
}

/// What is wrong with a message, whichever broker it is sent to.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum IllegalMessage {
    #[error("the body has {len} bytes, and maxMessageSize is {max}; a batch counts as one body")]
    BodyTooLarge { len: usize, max: usize },
    #[error("the properties have {len} bytes, and the limit is {}", limits::PROPERTIES)]
    PropertiesTooLarge { len: usize },

    #[error("{name:?} is no property of duemq's: did you mean {nearest}?")]
    UnknownProperty { name: String, nearest: &'static str },
    #[error("the property {0} is empty")]
    EmptyProperty(String),
    #[error(
        "a message has only one of {CANCEL_KEY}, {REPLACE_KEY}, {MOVE_KEY}, {DEDUP_QUERY} and {CANCEL_ID}"
    )]
    SeveralRemovals,
    #[error("{CANCEL_RETRIES} is true or false, and goes with {CANCEL_KEY}")]
    StrayCancelRetries,
    #[error(
        "{DEDUP_KEY} is for a message that is stored at once, and not for a cancel, a move or a transaction"
    )]
    MisplacedSendOnceKey,
    #[error("{DEDUP_QUERY} is sent alone, and not in a batch or a transaction")]
    MisplacedSendOnceQuery,
    #[error("the key has {len} bytes, and a send-once key or a transaction's has up to {}", limits::KEPT_KEY)]
    KeyTooLong { len: usize },
    #[error("{0:?} is not one key: it holds a space")]
    SeveralKeys(String),
    #[error("a message with {0} needs a delay")]
    Undelayed(&'static str),
    #[error("a transaction needs the property PGROUP")]
    NoProducerGroup,

    #[error("the property DELAY must be a level's number, not {0:?}")]
    NotALevel(String),
    #[error(
        "delay level {level} is above the highest, {highest}: use a timer, add levels, \
         or set delayLevelOverflow=clamp"
    )]
    LevelTooHigh { level: i64, highest: Lane },
    #[error("the property {property} must be a whole number, not {value:?}")]
    NotANumber { property: &'static str, value: String },
    #[error(
        "the property {property} counts milliseconds since 1970, and {value} looks like seconds \
         or a span: for a span, use {DELAY_MILLIS} or {DELAY_SECONDS}"
    )]
    NotATime { property: &'static str, value: i64 },
    #[error("{what} is {ahead_seconds} s ahead, and timerMaxDelaySec is {max_seconds}")]
    TooFarAhead { what: &'static str, ahead_seconds: u64, max_seconds: u64 },
    #[error("the delay is {delay_ms} ms, and the topic {topic} has the quota max-delay of {max_ms} ms")]
    DelayOverQuota { topic: String, delay_ms: u64, max_ms: u64 },
    #[error("{DUE_MILLIS} only tells when a message was due: to ask for a time, use {DELIVER_MILLIS}")]
    DueTimeAsRequest,

    #[error("{}", Limit::Batch)]
    EmptyBatch,
    #[error("a batch cannot go to a group's own topic")]
    BatchToGroupTopic,
    #[error("a cancel, a replacement, a move or a send-once key belongs on a message, not on its batch")]
    RemovalOnBatch,
    #[error("a batch cannot hold a transaction")]
    TransactionInBatch,

    #[error("that is not an import")]
    ImportTooLarge,
    #[error("{topic} cannot have a queue {queue_id}")]
    ImportQueue { topic: String, queue_id: u16 },
    #[error("queue {queue_id} of {topic} ends at offset {end}, and cannot take {placement:?}")]
    ImportOutOfPlace { topic: String, queue_id: u16, end: u64, placement: ImportPlacement },
    #[error("a claim is for one broker and up to {POSITIONS_PER_CLAIM} messages")]
    ClaimTooLarge,
}

/// Why a pull's filter cannot be applied.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FilterError {
    #[error("bad SQL92 filter: {cause}")]
    BadSql { cause: String, is_over_limit: bool },
    #[error("{0:?} filters are not supported: filter by tag or with SQL92")]
    UnknownLanguage(String),
    #[error("a filter has at most {} tags", limits::TAGS_PER_FILTER)]
    TooManyTags,
    #[error("the subscription is newer than the last heartbeat")]
    Outdated,
    #[error("no heartbeat has given the group's SQL92 filter yet")]
    SqlNotKnown,
    /// Consumers pause for 3 s after it, and pull again.
    #[error("the group {group} is served once this client's next heartbeat gives its subscription")]
    AwaitsHeartbeat { group: String },
}

impl FilterError {
    pub(super) fn kind(&self) -> ErrorKind {
        match self {
            FilterError::BadSql { is_over_limit: true, .. } | FilterError::TooManyTags => {
                ErrorKind::OverLimit
            }
            FilterError::BadSql { .. } | FilterError::UnknownLanguage(_) => ErrorKind::BadSubscription,
            FilterError::Outdated => ErrorKind::OutdatedSubscription,
            FilterError::SqlNotKnown | FilterError::AwaitsHeartbeat { .. } => ErrorKind::NoSubscription,
        }
    }
}

/// The setting by which an operator has closed the broker, a topic or a group.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Closed {
    #[error("brokerPermission closes the broker to senders")]
    BrokerToSenders,
    #[error("brokerPermission closes the broker to readers")]
    BrokerToReaders,
    #[error("the topic {0} is closed to senders")]
    TopicToSenders(String),
    #[error("the topic {0} is closed to readers")]
    TopicToReaders(String),
    #[error("the group {0} may not consume")]
    GroupToConsuming(String),
    #[error("the group {0} may not broadcast")]
    GroupToBroadcasting(String),
}

/// What stands in the way of a request for now. Nothing was changed, unless its text says otherwise.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Busy {
    #[error("the dispatcher or delivery is not answering")]
    WorkerSilent,
    #[error("an index is being rebuilt")]
    IndexRepair,
    #[error("the indexes are being rebuilt")]
    CatchingUp,
    #[error(
        "nothing was changed: the dispatcher or delivery is down or behind, \
         so the broker cannot tell what is pending"
    )]
    SearchStalled,
    #[error("nothing was changed: the search did not end within {seconds} s")]
    SearchTooLong { seconds: u64 },
    #[error(
        "nothing was changed: other brokers may have the topic, and this broker's gateway, \
         which reaches them, is down or behind; see that duemq-gateway is installed and runs"
    )]
    NoGateway,
    #[error(
        "the request may have been carried out in part, so send it again: this broker's gateway, \
         a name server or another broker of the topic has not answered in time"
    )]
    HandOverUnanswered,
    #[error(
        "nothing was changed: an earlier request about a key on this connection was not answered in time"
    )]
    BehindUnanswered,
    #[error("nothing was changed: the request that this is a part of has been answered already")]
    HandOverHasEnded,
    #[error(
        "nothing was changed: it is being exported to {target}; if that was interrupted, \
         run `duemq export` again"
    )]
    BeingExported { target: String },
    #[error(
        "no offset was changed: the consumer at {0} has not read what it was sent, and cannot be told; \
         try again, or stop it first"
    )]
    ConsumerCongested(SocketAddr),
    #[error(
        "no offset was changed: the broker was restored or promoted, and that offset may be from before; \
         pull first, or use `duemq group reset`"
    )]
    OffsetOfLostPast,
    #[error("the client that this is for is behind, or has gone")]
    RecipientCongested,
    #[error("this connection has not read its earlier answers")]
    CallerCongested,
    #[error("the broker is answering {0} such questions already")]
    Inquiries(usize),
}

impl Busy {
    pub(super) fn is_routine(&self) -> bool {
        matches!(self, Busy::WorkerSilent | Busy::IndexRepair | Busy::CallerCongested)
    }
}

/// The quota of its topic that a send would pass, by the name that `duemq topic change` has for it.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Quota {
    #[error("has {pending} messages pending, and the quota max-pending is {max}")]
    Pending { pending: u64, max: u64 },
    #[error("holds {held} bytes, the send has {sent} more, and the quota max-bytes is {max}")]
    Bytes { held: u64, sent: u64, max: u64 },
    #[error("is sent to faster than its quota max-sends-per-second of {max} allows")]
    SendsPerSecond { max: u64 },
}

/// The stated limit that a request would pass.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Limit {
    #[error(
        "a batch has 1 to {} messages, which share up to 16 MiB of copies of its properties",
        limits::MESSAGES_PER_BATCH
    )]
    Batch,
    #[error(
        "nothing was changed: the batch cancels or moves more than {} messages, which is the limit",
        limits::MESSAGES_PER_KEY
    )]
    CancelsInBatch,
    #[error(
        "nothing was changed: more than {} messages are pending under this key, which is the limit: \
         choose them by tag or time",
        limits::MESSAGES_PER_KEY
    )]
    MessagesUnderKey,
    #[error("{} transactions are open, which is the limit", limits::OPEN_TRANSACTIONS)]
    OpenTransactions,
    #[error("{} topics have a brake, which is the limit", limits::BRAKED_TOPICS)]
    Brakes,

    #[error("the broker has {} topics, which is the limit", limits::TOPICS)]
    Topics,
    #[error("all topics together have at most {} queues", limits::QUEUES)]
    Queues,
    #[error("a topic has 1 to {} queues", limits::QUEUES_PER_TOPIC)]
    QueuesOfTopic,
    #[error("the broker has {} groups, which is the limit", limits::GROUPS)]
    Groups,
    #[error("a group has 0 or more retries, and up to {} queues for them", limits::QUEUES_PER_TOPIC)]
    RetryQueues,
    #[error("the broker keeps {} consumer offsets, which is the limit", limits::CONSUMER_OFFSETS)]
    ConsumerOffsets,
    #[error("the broker keeps {} queue locks, which is the limit", limits::CONSUMER_OFFSETS)]
    Locks,
    #[error("the group reads more than {} queues: ask for one topic", limits::QUEUES_PER_REPORT)]
    QueuesInReport,
    #[error("the groups read more than {} queues together: ask for one group", limits::QUEUES_PER_REPORT)]
    QueuesOfAllGroups,
    #[error("nothing was changed: a list has at most {} topics or groups", limits::CONFIGS_PER_REQUEST)]
    ConfigsInRequest,

    #[error(
        "a client has an id of up to {} bytes and up to {} groups",
        limits::CLIENT_ID,
        limits::GROUPS_PER_HEARTBEAT
    )]
    Heartbeat,
    #[error("a client has an id of up to {} bytes", limits::CLIENT_ID)]
    ClientId,
    #[error("the members of all groups and their subscriptions take 128 MiB, which is the limit")]
    Membership,
    #[error(
        "this connection has {} requests waiting, which is the limit",
        limits::WAITING_REQUESTS_PER_CONNECTION
    )]
    PendingRequestsOfConnection,
    #[error("the broker has {} requests waiting, which is the limit", limits::WAITING_REQUESTS)]
    PendingRequests,
    #[error("{} requests wait for clients' answers, which is the limit", limits::RELAYED_REQUESTS)]
    RelayedRequests,

    #[error("a lease lasts from 1 ms to {} h", limits::MAX_LEASE.as_secs() / 3600)]
    LeaseLength,
    #[error("a request names 1 to {} leases", limits::HANDLES_PER_REQUEST)]
    Handles,
    #[error("a filter has at most {} bytes", limits::SQL_FILTER)]
    Filter,
    #[error(
        "a group waits on one topic with at most {} different filters and queues",
        limits::SUBSCRIPTIONS_PER_GROUP_AND_TOPIC
    )]
    Subscriptions,
    #[error("{} pairs of a group and a topic are set to POP, which is the limit", limits::POP_MODES)]
    PopModes,

    #[error("a key to look up has at most {} bytes", limits::QUERIED_KEY)]
    QueriedKey,
    #[error("a question has at most {0} bytes")]
    Question(usize),
    #[error("a quota of delay and a retention are at most a hundred years, and a retention is at least 1 s")]
    TopicPolicy,
    #[error("a store takes at most {0} imports")]
    Imports(usize),
}
