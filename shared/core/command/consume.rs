//! The commands of consumers, and those that act on their groups.

use std::time::Duration;

use duemq_model::units::{Position, Time};

use super::QueueName;
use crate::session::ConnectionPath;

/// A request for the messages of a queue from an offset on.
#[derive(Debug)]
pub struct Pull<'a> {
    pub group: &'a str,
    pub queue: QueueName<'a>,
    pub offset: u64,
    pub max_messages: usize,
    /// How long to wait for a message if the queue has none.
    pub hold: Duration,
    /// The group's offset, which a pull may carry along.
    pub commit_offset: Option<u64>,
    pub filter: PullFilter<'a>,
}

#[derive(Debug)]
pub enum PullFilter<'a> {
    /// The pull brings its own.
    Own(FilterExpression<&'a str>),
    /// The one in the group's heartbeats.
    Subscribed {
        /// When the consumer subscribed, in milliseconds by its own clock.
        version: i64,
        /// What the consumer says its filter is, if that can be believed.
        language: Option<FilterLanguage<&'a str>>,
        /// The consumer may not filter by tag itself, so it must not be given other tags than its own.
        relies_on_broker: bool,
    },
}

/// A filter as a consumer wrote it.
#[derive(Clone, Debug, Default)]
pub struct FilterExpression<Text = String> {
    pub language: FilterLanguage<Text>,
    pub text: Text,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FilterLanguage<Text = String> {
    #[default]
    Tags,
    Sql,
    /// One that the broker does not know, by its name.
    Other(Text),
}

/// A message that a consumer has failed, and wants again later.
#[derive(Debug)]
pub struct SendBack<'a> {
    pub group: &'a str,
    /// The position that the message was delivered with.
    pub position: Position,
    /// The retry's delay level. Zero leaves it to the broker, and a negative one makes a dead letter.
    pub level: i64,
    /// Overrides the group's setting.
    pub max_retries: Option<i32>,
}

/// What to answer when a group has no offset in a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MissingOffset {
    /// Say so, always.
    Report,
    /// Say so, unless the client would then skip what it should consume.
    ClientMayChoose,
    /// The client's push consumers cannot choose a starting point, so the broker does it for them.
    BrokerChooses,
}

/// A client's groups and subscriptions, which it repeats every 30 s.
#[derive(Debug)]
pub struct Heartbeat {
    pub client_id: String,
    /// The client's programming language and version, which admin tools show.
    pub language: String,
    pub version: i32,
    /// The client's consumers may not filter by tag themselves, so the store keeps their tags.
    pub relies_on_broker_filters: bool,
    pub path: Option<ConnectionPath>,
    pub producer_groups: Vec<String>,
    pub consumers: Vec<ConsumerRegistration>,
}

/// A client's part in one consumer group.
#[derive(Debug, Default)]
pub struct ConsumerRegistration {
    pub group: String,
    pub settings: ConsumeSettings,
    pub subscriptions: Vec<Subscription>,
}

#[derive(Clone, Debug, Default)]
pub struct Subscription {
    pub topic: String,
    pub filter: FilterExpression,
    /// When the consumer subscribed, in milliseconds by its own clock.
    pub version: i64,
}

/// How a consumer consumes.
#[derive(Clone, Copy, Debug, Default)]
pub struct ConsumeSettings {
    /// A pull consumer, which keeps its own place and commits when its application says.
    pub is_pulling: bool,
    /// Each member takes every queue, and keeps its offsets to itself.
    pub is_broadcasting: bool,
    pub starting_point: StartingPoint,
}

/// Where a consumer starts in a queue in which its group has no offset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StartingPoint {
    #[default]
    Last,
    First,
    Time,
    /// One that RocketMQ has deprecated and treats as `Last`, by the name that admin tools show.
    Deprecated(&'static str),
}

/// A request by a member of an orderly group to have queues to itself, or to give them up.
#[derive(Debug)]
pub struct ChangeLocks {
    pub action: LockAction,
    pub group: String,
    pub client_id: String,
    pub path: Option<ConnectionPath>,
    pub queues: Vec<NamedQueue>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockAction {
    Lock,
    Unlock,
}

/// A queue in a request for locks. The reply repeats the broker's name as the client gave it.
#[derive(Clone, Debug)]
pub struct NamedQueue {
    pub broker: String,
    pub topic: String,
    pub id: u16,
}

/// A request to move a group to another place in a topic.
#[derive(Debug)]
pub struct ResetOffsets<'a> {
    pub group: &'a str,
    pub topic: &'a str,
    /// `None` for all of the topic's queues.
    pub queue_id: Option<i32>,
    pub target: ResetTarget,
    /// The time in the request, which the consumers are told whatever the target is.
    pub stated_millis: i64,
    /// Without it, offsets only go back.
    pub may_skip: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum ResetTarget {
    /// The first message at or after this time.
    Time(Time),
    /// It is limited to what the queue holds, so `u64::MAX` is the queue's end.
    Offset(u64),
}
