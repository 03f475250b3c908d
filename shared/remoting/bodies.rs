//! The JSON bodies that both ends of a connection use.

use std::collections::BTreeMap;

use duemq_model::state::{GroupConfig, PERM_INHERIT, PERM_READ, PERM_WRITE, TopicConfig};
use duemq_model::units::TopicId;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::request::scalar;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Heartbeat {
    #[serde(rename = "clientID")]
    pub client_id: String,
    pub consumer_data_set: Option<Vec<ConsumerData>>,
    pub producer_data_set: Option<Vec<ConsumerData>>,
    /// The Java client with `useHeartbeatV2` has left the subscriptions out, since it takes the broker to know them.
    #[serde(skip_serializing)]
    pub without_sub: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConsumerData {
    pub group_name: String,
    pub subscription_data_set: Option<Vec<Subscription>>,
    /// These three are names, which the C++ client gives as numbers.
    #[serde(default, deserialize_with = "scalar")]
    pub consume_type: String,
    #[serde(default, deserialize_with = "scalar")]
    pub message_model: String,
    #[serde(default, deserialize_with = "scalar")]
    pub consume_from_where: String,
}

/// The Go client's language, as the header of a request names it.
pub const GO: &str = "GO";

/// Whether a request's language is that of the C++ client, or of the Python client that wraps it.
pub fn is_cpp(language: &str) -> bool {
    matches!(language, "CPP" | "PYTHON")
}

pub const PULLING: &str = "CONSUME_ACTIVELY";
pub const BROADCASTING: &str = "BROADCASTING";
pub const FROM_FIRST: &str = "CONSUME_FROM_FIRST_OFFSET";
pub const FROM_TIME: &str = "CONSUME_FROM_TIMESTAMP";

/// How a consumer consumes, in the names that Java uses.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ConsumeSettings {
    pub consume_type: &'static str,
    pub message_model: &'static str,
    pub consume_from_where: &'static str,
}

impl ConsumerData {
    pub fn manner(&self) -> ConsumeSettings {
        let name = |value: &str, names: &[&'static str], usual: usize| {
            let is_meant = |&(number, name): &(usize, &&str)| value.parse() == Ok(number) || value == *name;
            *names.iter().enumerate().find(is_meant).map_or(&names[usual], |(_, name)| name)
        };
        let starts = [
            "CONSUME_FROM_LAST_OFFSET",
            "CONSUME_FROM_LAST_OFFSET_AND_FROM_MIN_WHEN_BOOT_FIRST",
            "CONSUME_FROM_MIN_OFFSET",
            "CONSUME_FROM_MAX_OFFSET",
            FROM_FIRST,
            FROM_TIME,
        ];
        ConsumeSettings {
            consume_type: name(&self.consume_type, &[PULLING, "CONSUME_PASSIVELY"], 1),
            message_model: name(&self.message_model, &[BROADCASTING, "CLUSTERING"], 1),
            consume_from_where: name(&self.consume_from_where, &starts, 0),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Subscription {
    pub topic: String,
    pub sub_string: Option<String>,
    pub expression_type: Option<String>,
    /// A number, which the C++ client puts in quotes.
    #[serde(default, deserialize_with = "scalar")]
    pub sub_version: String,
}

impl Subscription {
    pub fn version(&self) -> i64 {
        self.sub_version.parse().unwrap_or(0)
    }
}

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
        TopicSettings {
            topic_name: topic.name.clone(),
            read_queue_nums: topic.read_queues,
            write_queue_nums: topic.write_queues,
            perm: topic.perm,
            topic_sys_flag: topic.sys_flag,
            topic_filter_type: "SINGLE_TAG".into(),
            ..TopicSettings::default()
        }
    }

    /// It has no id.
    pub fn config(&self) -> TopicConfig {
        TopicConfig {
            id: TopicId::default(),
            name: self.topic_name.clone(),
            read_queues: self.read_queue_nums,
            write_queues: self.write_queue_nums,
            perm: self.perm & (PERM_READ | PERM_WRITE | PERM_INHERIT),
            sys_flag: self.topic_sys_flag,
        }
    }
}

/// In the order in which RocketMQ writes the fields.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NamedQueue {
    pub broker_name: String,
    pub queue_id: u16,
    pub topic: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Locking {
    pub consumer_group: String,
    pub client_id: String,
    pub mq_set: Option<Vec<NamedQueue>>,
}

/// RocketMQ has more settings, which mean nothing here.
#[derive(Debug, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GroupSettings {
    pub group_name: String,
    pub consume_enable: bool,
    pub consume_broadcast_enable: bool,
    pub retry_queue_nums: u16,
    pub retry_max_times: i32,
}

impl GroupSettings {
    pub fn new(name: &str, config: GroupConfig) -> GroupSettings {
        GroupSettings {
            group_name: name.into(),
            consume_enable: config.can_consume,
            consume_broadcast_enable: config.can_broadcast,
            retry_queue_nums: config.retry_queues,
            retry_max_times: config.max_retries,
        }
    }

    pub fn config(&self) -> GroupConfig {
        GroupConfig {
            can_consume: self.consume_enable,
            can_broadcast: self.consume_broadcast_enable,
            retry_queues: self.retry_queue_nums,
            max_retries: self.retry_max_times,
        }
    }
}

impl Default for GroupSettings {
    fn default() -> GroupSettings {
        GroupSettings::new("", GroupConfig::default())
    }
}

/// A map with objects for keys, which is not JSON, and is what Java clients read.
pub fn queue_table(rows: impl IntoIterator<Item = (NamedQueue, Value)>) -> String {
    let rows: Vec<_> =
        rows.into_iter().map(|(queue, value)| format!("{}:{value}", serde_json::json!(queue))).collect();
    format!("{{{}}}", rows.join(","))
}
