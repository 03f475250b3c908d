//! The JSON bodies that both ends of a connection use.

use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Heartbeat {
    #[serde(rename = "clientID")]
    pub client_id: String,
    pub consumer_data_set: Option<Vec<ConsumerData>>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ConsumerData {
    pub group_name: String,
    pub subscription_data_set: Option<Vec<Subscription>>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Subscription {
    pub topic: String,
    pub sub_string: Option<String>,
    pub expression_type: Option<String>,
    /// A number, which the C++ client puts in quotes.
    pub sub_version: serde_json::Value,
}

impl Subscription {
    pub fn version(&self) -> i64 {
        self.sub_version.as_i64().or_else(|| self.sub_version.as_str()?.parse().ok()).unwrap_or(0)
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Members {
    pub consumer_id_list: Vec<String>,
}

/// The part of a route that tells a topic's queues on one broker.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QueueData {
    pub broker_name: String,
    pub perm: u8,
    pub read_queue_nums: u16,
    pub topic_sys_flag: i32,
    pub write_queue_nums: u16,
}
