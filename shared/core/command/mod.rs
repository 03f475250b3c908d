//! What clients can ask of the broker, in no protocol's terms.

mod consume;
mod leases;
mod permission;
mod produce;

use duemq_model::access::Perm;
use duemq_model::admin::{
    ActionRequest, EndHolds, RemoveDeadLetters, ScanRequest, SetBrake, SetTopic, TopicsRequest,
};
use duemq_model::diagnostics::{GroupDiagnosticsRequest, MessageName};
use duemq_model::levels::LevelTable;
use duemq_model::migration::{Import, SetClaim};
use duemq_model::recall::RecallHandle;
use duemq_model::state::{GroupConfig, Setting, TopicConfig};
use duemq_model::units::{Position, Time};

pub use consume::{
    ChangeLocks, ConsumeSettings, ConsumerRegistration, FilterExpression, FilterLanguage, Heartbeat,
    LockAction, MissingOffset, NamedQueue, Pull, PullFilter, ResetOffsets, ResetTarget, SendBack,
    StartingPoint, Subscription,
};
pub use leases::{AskAssignment, LeaseName, Peek, QueueDivision, Receive, Settle};
pub use produce::{BatchEntry, EndTransaction, ReplyToRequester, SendRequest, TransactionOutcome};

use crate::settings::LiveSettings;

/// A queue as a client names it. The core checks that the topic has it.
#[derive(Clone, Copy, Debug)]
pub struct QueueName<'a> {
    pub topic: &'a str,
    pub id: i64,
}

/// One request. Each variant's comment names the reply that it gets when it succeeds.
#[derive(Debug)]
pub enum Command<'a> {
    // Producing
    /// `Reply::Sent`
    Send(SendRequest<'a>),
    /// `Reply::Done`
    EndTransaction(EndTransaction<'a>),
    /// `Reply::Done`, also if the transaction has ended in that way before. `id` is the client's id of its message.
    EndTransactionById { topic: &'a str, id: &'a str, outcome: TransactionOutcome },
    /// `Reply::Relayed`
    ReplyToRequester(ReplyToRequester<'a>),

    // What is pending
    /// `Reply::Recalled`. `topic` is the one that the client believes the handle to be for.
    Recall { topic: &'a str, handle: RecallHandle },
    /// `Reply::Acted`, or for `Action::Find`, `ReportKind::FoundMessages`
    Act(ActionRequest),
    /// `Reply::LaneRanges`
    ListLaneRanges,
    /// `Reply::Scanned`
    ScanLane(ScanRequest),
    /// `Reply::Described`
    Describe(Vec<Position>),
    /// `Reply::BrakeSet`
    SetBrake(SetBrake),
    /// `Reply::Levels`
    ReportLevels,
    /// `Reply::ClockAccepted`
    AcceptClock,
    /// `Reply::Holds`
    ReportHolds,
    /// `Reply::Holds`, with those that are left
    EndHolds(EndHolds),

    // Consuming
    /// `Reply::Pulled`
    Pull(Pull<'a>),
    /// `Reply::Done`
    SendBack(SendBack<'a>),
    /// `Reply::Offset`
    ReadOffset { group: &'a str, queue: QueueName<'a>, if_missing: MissingOffset },
    /// `Reply::Done`
    CommitOffset { group: &'a str, queue: QueueName<'a>, offset: u64 },
    /// `Reply::Offset`: the first message at or after `time`, or with `or_before`, the last one before it.
    SearchOffset { queue: QueueName<'a>, time: Time, or_before: bool },
    /// `Reply::Offset`: that of the oldest message which has not expired.
    ReadQueueStart(QueueName<'a>),
    /// `Reply::Offset`: the one that the next message will get.
    ReadQueueEnd(QueueName<'a>),
    /// `Reply::EarliestTime`
    ReadEarliestTime(QueueName<'a>),
    /// `Reply::OffsetsReset`
    ResetOffsets(ResetOffsets<'a>),
    /// `Reply::Done`
    ForgetOffsets { group: &'a str, topic: &'a str },
    /// `Reply::DeadLettersRemoved`
    RemoveDeadLetters(RemoveDeadLetters),
    /// `Reply::Message`
    ViewMessage(Position),
    /// `Reply::QueryResult`
    QueryMessages(MessageQuery<'a>),

    // Leases
    /// `Reply::Received`
    Receive(Box<Receive>),
    /// `Reply::Settled`
    Settle(Settle),
    /// `Reply::HasMessages`, as soon as a receive would find one.
    AwaitMessages(Box<Receive>),
    /// `Reply::Peeked`
    Peek(Peek<'a>),
    /// `Reply::WaitingReceives`
    CountReceives { group: &'a str, topic: &'a str },
    /// `Reply::Assignment`
    AskAssignment(AskAssignment),
    /// `Reply::Done`
    SetPopMode { group: String, topic: String, is_on: bool },

    // Groups
    /// `Reply::Done`
    Heartbeat(Heartbeat),
    /// `Reply::Done`
    Unregister { client_id: &'a str, consumer_group: Option<&'a str>, producer_group: Option<&'a str> },
    /// `Reply::Done`, if the filter is valid.
    CheckFilter(FilterExpression<&'a str>),
    /// `Reply::Members`
    ListMembers { group: &'a str },
    /// `ReportKind::LockedQueues`, or for unlocking, `Reply::Done`
    ChangeLocks(ChangeLocks),
    /// `Reply::Relayed`
    AskConsumerStatus { group: &'a str, client_id: &'a str, with_stacks: bool },
    /// `Reply::Relayed`
    ConsumeDirectly { group: &'a str, client_id: &'a str, offset_id: &'a str },
    /// `Reply::Done`
    SetGroup { name: &'a str, config: GroupConfig },
    /// `Reply::Done`. The groups are by name.
    SetGroups(Vec<(String, GroupConfig)>),
    /// `Reply::Done`
    DeleteGroup { name: &'a str, with_offsets: bool },
    /// `Reply::GroupConfig`
    ReadGroupConfig { group: &'a str },
    /// `ReportKind::GroupConfigs`
    ListGroupConfigs,
    /// `ReportKind::Groups`
    ReportGroups,
    /// `ReportKind::Group`, or an empty `ReportKind::Groups` if there is no such group.
    ReportGroup { group: &'a str },
    /// `ReportKind::GroupOffsets`
    ReportGroupOffsets { group: &'a str, topic: Option<&'a str> },
    /// `ReportKind::BrokerOffsets`
    ReportBrokerOffsets { only_ordered_topics: bool },
    /// `ReportKind::Producers`
    ListAllProducers,
    /// `Reply::Consumers`
    ListConsumers { group: &'a str },
    /// `Reply::Producers`
    ListProducers { group: &'a str },
    /// `Reply::GroupNames`
    ListGroupsOfTopic { topic: &'a str },

    // Topics and routes
    /// `Reply::Done`. The core chooses the topic's id.
    SetTopic(TopicConfig),
    /// `Reply::Done`. If one of the topics is refused, none is set.
    SetTopics(Vec<TopicConfig>),
    /// `Reply::Done`. It also replaces the topic's quotas and retention.
    SetTopicWithPolicy(SetTopic),
    /// `Reply::Done`
    DeleteTopic { topic: &'a str },
    /// `Reply::Done`, if the topic is gone. The name server has no list of its own.
    DeleteRoute { topic: &'a str },
    /// `Reply::Done`. The name server has no such setting, and admin tools delete some without asking.
    DeleteNameServerSetting,
    /// `Reply::OrderedQueues`
    ReadOrderedQueues { topic: &'a str },
    /// `Reply::Done`. `brokers` has the name and the number of queues of each broker on which the topic is ordered.
    SetOrderedQueues { topic: &'a str, brokers: Vec<(&'a str, u16)> },
    /// `Reply::TopicConfig`
    ReadTopicConfig { topic: &'a str },
    /// `ReportKind::TopicConfigs`
    ListTopicConfigs,
    /// `ReportKind::Topics`
    ReportTopics(TopicsRequest),
    /// `Reply::TopicOffsets`
    ReportTopicOffsets { topic: &'a str },
    /// `Reply::Rates`
    ReportRates { subject: RateSubject<'a>, unit: RateUnit },
    /// `Reply::Done`, if the principal has that permission. The topic need not exist.
    CheckAccess { topic: &'a str, needed: Perm },
    /// `Reply::Route`
    ReadRoute { topic: &'a str, includes_leaderless: bool },
    /// `Reply::Cluster`
    ReadCluster,
    /// `Reply::TopicNames`
    ListTopicNames,
    /// `Reply::SystemTopics`
    ListSystemTopics,
    /// `Reply::RoutesChanged`. Routes send no producer to a broker whose write permission is wiped.
    SetWritePermission { broker: &'a str, is_wiped: bool },

    // The broker
    /// `Reply::Settings`
    ReadSettings,
    /// `Reply::Done`
    ChangeSettings(Box<ChangeSettings>),
    /// `Reply::Runtime`
    ReportRuntime,
    /// `Reply::Done`, once the removal is ordered. What has expired then goes at once, whatever the hour.
    RemoveExpired,
    /// `Reply::Done`, once the indexes of expired messages and of deleted topics are removed.
    CleanIndexes,
    /// `Reply::StoreUpgraded`
    UpgradeStore,
    /// `Reply::Imported`
    Import(Import<'a>),
    /// `Reply::Claim`
    SetClaim(SetClaim),
    /// `Reply::RefusedSends`
    ListRefusedSends(MessageName),
    /// `Reply::GroupDiagnostics`
    DiagnoseGroups(GroupDiagnosticsRequest),
    /// `Reply::Inquiry`
    Inquire { question: &'a [u8] },
}

/// What a rate is about.
#[derive(Clone, Copy, Debug)]
pub enum RateSubject<'a> {
    /// Every message that the broker stores.
    Stored,
    /// Every message that it gives to a consumer.
    Delivered,
    /// The messages that enter the queues of a topic.
    Entered {
        topic: &'a str,
    },
    DeliveredTo {
        topic: &'a str,
        group: &'a str,
    },
    SentBackBy {
        topic: &'a str,
        group: &'a str,
    },
}

/// What a rate counts.
#[derive(Clone, Copy, Debug)]
pub enum RateUnit {
    Messages,
    Bytes,
}

/// A search for the newest messages that have a key or a client's id.
#[derive(Debug)]
pub struct MessageQuery<'a> {
    pub topic: &'a str,
    pub key: &'a str,
    /// Whether `key` is a client's id for a message.
    pub is_id: bool,
    pub times: std::ops::Range<Time>,
    pub max_messages: usize,
}

/// Changes to a running broker's settings.
/// The shell has parsed them together with `broker.conf` and the earlier changes.
#[derive(Debug)]
pub struct ChangeSettings {
    /// What to store, by key. The level table is not among them.
    pub changes: Vec<(String, Setting)>,
    /// What all the settings come to afterwards.
    pub result: LiveSettings,
    pub levels: Option<LevelTable>,
    /// Whether `levels` may change what a level's number means.
    pub remap: bool,
}

impl Command<'_> {
    /// Whether the command adds messages to the log, and so has to wait while too much
    /// of the log is unsynced.
    pub fn needs_room(&self) -> bool {
        matches!(self, Command::Send(_) | Command::SendBack(_) | Command::Import(_))
    }

    /// Every response waits for a commit, so while replicas are missing, only the name server works.
    /// A send-back is carried out all the same, since its client may forget the
    /// message, and its response waits.
    pub(crate) fn works_without_replicas(&self) -> bool {
        matches!(
            self,
            Command::ReadRoute { .. } | Command::ReadCluster | Command::ListTopicNames | Command::SendBack(_)
        )
    }

    /// Consumers' offsets are gathered before they are logged. Every command finds them in the state,
    /// apart from these frequent ones, which do not look.
    pub(crate) fn ignores_unlogged_offsets(&self) -> bool {
        matches!(
            self,
            Command::Send(_)
                | Command::EndTransaction(_)
                | Command::EndTransactionById { .. }
                | Command::CheckAccess { .. }
                | Command::ReplyToRequester(_)
                | Command::Recall { .. }
                | Command::Pull(_)
                | Command::SendBack(_)
                | Command::CommitOffset { .. }
                | Command::Heartbeat(_)
                | Command::ListMembers { .. }
                | Command::ChangeLocks(_)
                | Command::ReadRoute { .. }
                | Command::ReadCluster
                | Command::ListTopicNames
                | Command::ReadQueueStart(_)
                | Command::ReadQueueEnd(_)
                | Command::ReadEarliestTime(_)
                | Command::SearchOffset { .. }
        )
    }
}
