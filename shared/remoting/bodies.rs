//! The JSON bodies that both ends of a connection use, with RocketMQ's names for their members.

use std::collections::BTreeMap;

use duemq_model::message_type::MessageType;
use duemq_model::state::{GroupConfig, PERM_INHERIT, PERM_READ, PERM_WRITE, TopicConfig};
use duemq_model::units::TopicId;
use serde::{Deserialize, Deserializer, Serialize};

use crate::retry_policy::RetryPolicy;

/// The values of `consumeType`.
pub const PULLING: &str = "CONSUME_ACTIVELY";
pub const PUSHED: &str = "CONSUME_PASSIVELY";
/// The values of `messageModel`.
pub const BROADCASTING: &str = "BROADCASTING";
pub const CLUSTERING: &str = "CLUSTERING";
/// The values of `consumeFromWhere` that RocketMQ has not deprecated.
pub const FROM_LAST: &str = "CONSUME_FROM_LAST_OFFSET";
pub const FROM_FIRST: &str = "CONSUME_FROM_FIRST_OFFSET";
pub const FROM_TIME: &str = "CONSUME_FROM_TIMESTAMP";
/// The values of `expressionType`.
pub const TAG_FILTER: &str = "TAG";
pub const SQL_FILTER: &str = "SQL92";

/// The body of a heartbeat.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HeartbeatData {
    #[serde(rename = "clientID")]
    pub client_id: String,
    pub consumer_data_set: Option<Vec<ConsumerData>>,
    /// Of a producer, only the group's name counts.
    pub producer_data_set: Option<Vec<ConsumerData>>,
    /// The Java client with `useHeartbeatV2` has left the subscriptions out, taking the broker to know them.
    #[serde(skip_serializing)]
    pub without_sub: bool,
}

/// A client's part in one group. The last three members are names, which the C++ client gives as numbers.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConsumerData {
    pub group_name: String,
    pub subscription_data_set: Option<Vec<SubscriptionData>>,
    #[serde(default, deserialize_with = "scalar")]
    pub consume_type: String,
    #[serde(default, deserialize_with = "scalar")]
    pub message_model: String,
    #[serde(default, deserialize_with = "scalar")]
    pub consume_from_where: String,
}

/// What a consumer wants of one topic.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SubscriptionData {
    pub topic: String,
    /// The filter's text.
    pub sub_string: Option<String>,
    pub expression_type: Option<String>,
    /// When the consumer subscribed, in milliseconds. The C++ client puts this number in quotes.
    #[serde(default, deserialize_with = "scalar")]
    pub sub_version: String,
}

/// Reads a text, a number or a truth value as text, and `null` as none.
fn scalar<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Scalar {
        Text(String),
        Number(serde_json::Number),
        Truth(bool),
    }
    Ok(match Option::deserialize(deserializer)? {
        None => String::new(),
        Some(Scalar::Text(text)) => text,
        Some(Scalar::Number(number)) => number.to_string(),
        Some(Scalar::Truth(truth)) => truth.to_string(),
    })
}

/// The response that lists a consumer group's members.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Members {
    pub consumer_id_list: Vec<String>,
}

/// A topic as RocketMQ lists it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TopicSettings {
    pub topic_name: String,
    pub read_queue_nums: u16,
    pub write_queue_nums: u16,
    pub perm: u8,
    pub topic_sys_flag: i32,
    pub topic_filter_type: String,
    pub order: bool,
    pub attributes: BTreeMap<String, String>,
}

impl TopicSettings {
    pub fn new(topic: &TopicConfig) -> TopicSettings {
        let message_type = MessageType::in_sys_flag(topic.sys_flag);
        let attribute = message_type.map(|known| (MessageType::ATTRIBUTE.into(), known.name().into()));
        TopicSettings {
            topic_name: topic.name.clone(),
            read_queue_nums: topic.read_queues,
            write_queue_nums: topic.write_queues,
            perm: topic.perm,
            topic_sys_flag: topic.sys_flag & !TopicConfig::ORDERED_FLAG,
            topic_filter_type: "SINGLE_TAG".into(),
            order: topic.is_ordered(),
            attributes: attribute.into_iter().collect(),
        }
    }

    /// The settings that duemq keeps. The topic has no id yet.
    pub fn config(&self) -> TopicConfig {
        let message_type: Option<MessageType> =
            self.attributes.get(MessageType::ATTRIBUTE).and_then(|name| name.parse().ok());
        let sys_flag = self.topic_sys_flag | if self.order { TopicConfig::ORDERED_FLAG } else { 0 };
        TopicConfig {
            id: TopicId::default(),
            name: self.topic_name.clone(),
            read_queues: self.read_queue_nums,
            write_queues: self.write_queue_nums,
            perm: self.perm & (PERM_READ | PERM_WRITE | PERM_INHERIT),
            sys_flag: message_type.map_or(sys_flag, |known| known.put_in(sys_flag)),
        }
    }
}

/// One queue of a topic on a broker. The members are in the order in which RocketMQ writes them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MessageQueue<Text = String> {
    pub broker_name: Text,
    pub queue_id: u16,
    pub topic: Text,
}

/// The body of a request to lock or unlock queues.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LockRequestBody {
    pub consumer_group: String,
    pub client_id: String,
    pub mq_set: Option<Vec<MessageQueue>>,
}

/// A consumer group as RocketMQ lists it. RocketMQ has more settings, which mean nothing here.
#[derive(Debug, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GroupSettings {
    pub group_name: String,
    pub consume_enable: bool,
    pub consume_broadcast_enable: bool,
    pub consume_message_orderly: bool,
    pub retry_queue_nums: u16,
    pub retry_max_times: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_retry_policy: Option<RetryPolicy>,
}

impl GroupSettings {
    pub fn new(name: &str, config: GroupConfig) -> GroupSettings {
        GroupSettings {
            group_name: name.into(),
            consume_enable: config.can_consume,
            consume_broadcast_enable: config.can_broadcast,
            consume_message_orderly: config.is_ordered,
            retry_queue_nums: config.retry_queues,
            retry_max_times: config.max_retries,
            group_retry_policy: config.backoff.map(RetryPolicy::new),
        }
    }

    pub fn config(&self) -> GroupConfig {
        GroupConfig {
            can_consume: self.consume_enable,
            can_broadcast: self.consume_broadcast_enable,
            retry_queues: self.retry_queue_nums,
            max_retries: self.retry_max_times,
            is_ordered: self.consume_message_orderly,
            backoff: self.group_retry_policy.as_ref().and_then(|policy| policy.backoff().ok()?),
        }
    }
}

impl Default for GroupSettings {
    fn default() -> GroupSettings {
        GroupSettings::new("", GroupConfig::default())
    }
}
