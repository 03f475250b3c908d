//! Why a command was not carried out. The text of an error is what its client is told.

mod causes;
mod kind;

use duemq_model::lane::Lane;
use duemq_model::limits;
use duemq_model::names::NameError;
use duemq_model::properties::CANCEL_RETRIES;
use duemq_model::record::Record;
use duemq_model::units::{MIB, Position};

pub use causes::{Busy, Closed, Denial, FilterError, IllegalMessage, Limit, Quota};
pub use kind::ErrorKind;

const BATCH_HAS_CANCELLED: &str =
    "; nothing of the batch was stored, and its cancels and moves were carried out";

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The shell or a protocol's adapter has refused the request, for a cause that the core knows nothing of.
    #[error("{cause}")]
    Rejected {
        kind: ErrorKind,
        cause: String,
        /// A routine refusal is not logged.
        is_routine: bool,
    },

    #[error("denied by the ACL: {0}")]
    Denied(#[from] Denial),
    #[error(transparent)]
    Name(#[from] NameError),
    #[error(transparent)]
    IllegalMessage(#[from] IllegalMessage),
    #[error(transparent)]
    Filter(#[from] FilterError),
    #[error(transparent)]
    Closed(#[from] Closed),
    #[error(transparent)]
    Busy(#[from] Busy),
    #[error(transparent)]
    OverLimit(#[from] Limit),
    /// A limit that a producer can get round by sending to another broker.
    #[error(transparent)]
    BrokerFull(Limit),

    #[error("{0}")]
    DiskFull(String),
    #[error(
        "the disk is nearly full, and the topic {topic} holds {:.1} MiB of it: its sends are refused, \
         so that the {:.1} MiB that are spare go to smaller topics",
        *held as f64 / MIB as f64,
        *spare as f64 / MIB as f64
    )]
    OverShare { topic: String, held: u64, spare: u64 },
    #[error("the topic {topic} {quota}{}", if *has_cancelled { BATCH_HAS_CANCELLED } else { "" })]
    OverQuota { topic: String, quota: Quota, has_cancelled: bool },
    #[error(
        "quotas and a topic's own retention need store format {}, and this store has format {format}: \
         run `duemq upgrade-store`",
        Record::ACCOUNT_FORMAT
    )]
    AccountsNeedUpgrade { format: u32 },
    #[error("the broker waits for a replica: {0}")]
    ReplicaMissing(String),
    #[error("the broker is stopping")]
    Stopping,
    #[error("the broker could not read its store; its log has the cause")]
    ReadFailed,
    #[error("nothing was changed, as the broker could not read its store: {0}")]
    LookupFailed(String),
    #[error("{0}")]
    InquiryFailed(String),
    #[error("this broker's gateway has given an answer that does not fit the request")]
    WrongGatewayOutcome,

    // Topics and levels
    #[error("the topic {0:?} does not exist")]
    NoSuchTopic(String),
    #[error("the topic {0} does not exist, and autoCreateTopicEnable is false")]
    TopicNotCreated(String),
    #[error(
        "a group's retries and dead letters are never refused for a quota, so their topics can have none"
    )]
    QuotaOnGroupsTopic,
    #[error("the topic has been deleted")]
    TopicDeleted,
    #[error("the topic does not exist")]
    NoRoute,
    #[error("a topic keeps its route until it is deleted from the broker")]
    RouteInUse,
    #[error("the topic {topic} has no queue {id}: it has {count}, numbered from 0")]
    NoSuchQueue { topic: String, id: i64, count: u16 },
    #[error("a topic has 1 to {} queues", limits::QUEUES_PER_TOPIC)]
    NoQueues,
    #[error("nothing was changed: the list has the topic {0} twice")]
    TopicListedTwice(String),
    #[error("the topic {0:?} is not marked as ordered")]
    NotOrdered(String),
    #[error(
        "an ordered topic is sent to in all its queues, and {topic} has {write_queues} here: \
         change that with `mqadmin updateTopic`"
    )]
    OrderedQueuesDiffer { topic: String, write_queues: u16 },
    #[error("this name server knows no broker {0:?}")]
    NoSuchBroker(String),
    #[error("each broker keeps its own routes: send this to the name server of {0}")]
    OtherBroker(String),
    #[error("there is no level {0}")]
    NoSuchLevel(Lane),
    #[error("nothing was changed; if this is meant, use `duemq levels set --remap`: {}", changes.join(", "))]
    LevelsWouldChange { changes: Vec<String> },
    #[error("the broker follows the clock already: there is no step to accept")]
    NoStepToAccept,
    #[error("there is no hold to end")]
    NoHold,
    #[error("nothing was changed, as the holds are no longer those that were shown: look at them again")]
    HoldsHaveChanged,
    #[error("nothing is removed from the store while there is a hold: see `duemq hold`")]
    RemovalUnderHold,

    // Pending messages
    #[error("too late: {0} has been released")]
    TooLate(String),
    #[error(
        "too late: {what} has been released, and {retries} of its retries are pending; {CANCEL_RETRIES}=true stops them"
    )]
    TooLateWithRetries { what: String, retries: u64 },
    #[error("too late: {0} has been cancelled")]
    CancelledAlready(String),
    /// What the brokers of a topic have together said of a request that took nothing.
    #[error("{cause}")]
    JointVerdict { is_too_late: bool, cause: String },
    #[error("unknown: no message has lately had the send-once key {0:?}")]
    NoFirstSend(String),
    #[error("{feature} needs store format 4, and this store has {format}: run `duemq upgrade-store`")]
    KeysNeedUpgrade { feature: &'static str, format: u32 },
    #[error("only a cancel by key can stop retries")]
    RetriesNeedKey,
    #[error("the transaction has ended while this commit waited")]
    TransactionHasEnded,
    #[error("unknown: {0} was never delayed here, or has expired")]
    NeverDelayed(String),
    #[error("the handle is for the topic {topic:?} on the broker {broker:?}")]
    ForeignHandle { topic: String, broker: String },
    #[error(
        "nothing was cancelled: the handle is from before an export, and fits {sends} sends of the message {id:?} \
         that are due within seconds of each other; cancel them by key or by id"
    )]
    AmbiguousHandle { id: String, sends: usize },
    #[error("a message has no due time until its transaction is committed")]
    NotCommitted,
    #[error("only what an export has claimed can be handed over")]
    NotClaimed,
    #[error("a request names at most {} positions", duemq_model::admin::POSITIONS_PER_REQUEST)]
    TooManyPositions,
    #[error("the group {group:?} has no open transaction at position {position}")]
    NoOpenTransaction { group: String, position: Position },
    #[error("the topic has no transaction {0:?}")]
    NoSuchTransaction(String),
    #[error("too late: the transaction {0:?} has been committed")]
    CommittedAlready(String),
    #[error("too late: the transaction {0:?} has been rolled back or cancelled")]
    RolledBackAlready(String),

    // Stored messages
    #[error("there is no message at position {0}")]
    NoMessageAt(Position),
    #[error("no message has the offset id {0:?}")]
    NoMessageWithOffsetId(String),
    #[error("no message has that key in that time")]
    NoMessageWithKey,
    #[error("no message was delivered from position {0}, or it has expired or is damaged")]
    NotDelivered(Position),

    // Leases
    #[error("leases and POP need store format 4, and this store has {format}: run `duemq upgrade-store`")]
    LeasesNeedUpgrade { format: u32 },
    #[error("a receive asks for at least one message")]
    NoMessagesAsked,
    #[error("a group's retry topic is always pulled")]
    RetryTopicIsPulled,
    #[error("the group has settled its leases up to offset {0}: to go back, use `duemq group reset`")]
    CommitBehindLeases(u64),

    // Groups
    #[error("the group {0:?} does not exist")]
    NoSuchGroup(String),
    #[error("the group {0:?} does not exist, and autoCreateSubscriptionGroup is false")]
    GroupNotCreated(String),
    #[error("a group has 0 or more retries, and up to {} queues for them", limits::QUEUES_PER_TOPIC)]
    NegativeRetries,
    #[error(
        "nothing was changed: {setting} needs store format 4, and this store has {format}: \
         run `duemq upgrade-store`"
    )]
    GroupNeedsUpgrade { setting: &'static str, format: u32 },
    #[error("nothing was changed: the list has the group {0} twice")]
    GroupListedTwice(String),
    #[error("the group has no offset in this queue")]
    NoOffset,
    #[error("the group has no members")]
    NoMembers,
    #[error("the group {0:?} is not online")]
    GroupOffline(String),
    #[error("the producer group {0:?} is not online")]
    ProducersOffline(String),
    #[error("the consumer {client_id:?} of the group {group:?} is not online")]
    ConsumerOffline { group: String, client_id: String },
    #[error("the requester {0:?} is not connected")]
    RequesterOffline(String),
    #[error("the client that this is for did not answer")]
    ConsumerSilent,
    #[error("the client that this is for did not answer")]
    RequesterSilent,
    #[error("pull consumers keep their own place and would undo this: stop them first")]
    PullConsumersRunning,
    #[error("the topic {topic} has no such queue")]
    NoQueueToReset { topic: String },
    #[error("a member of {group} subscribes to {topic}: stop it first")]
    StillSubscribed { group: String, topic: String },
    #[error("the group {group:?} has no offsets in {topic}")]
    NoOffsetsToForget { group: String, topic: String },
}
