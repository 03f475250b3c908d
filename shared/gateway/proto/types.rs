//! The parts that several calls share.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::{Span, Timestamp, code};

/// How a call or one of its entries went. It is the first field of every reply.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Status {
    #[prost(int32, tag = "1")]
    pub code: i32,
    #[prost(string, tag = "2")]
    pub message: String,
}

impl Status {
    pub fn ok() -> Option<Status> {
        Some(Status { code: code::OK, message: "OK".into() })
    }
}

/// A topic or a group. As in RocketMQ, the namespace is only handed back.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Resource {
    #[prost(string, tag = "1")]
    pub namespace: String,
    #[prost(string, tag = "2")]
    pub name: String,
}

impl Resource {
    pub fn named(name: &str) -> Option<Resource> {
        Some(Resource { namespace: String::new(), name: name.into() })
    }

    /// A resource that is left out has the empty name, which no check lets pass.
    pub fn name_of(resource: &Option<Resource>) -> &str {
        resource.as_ref().map_or("", |resource| &resource.name)
    }
}

/// The addresses at which a client reaches a gateway.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Endpoints {
    #[prost(int32, tag = "1")]
    pub scheme: i32,
    #[prost(message, repeated, tag = "2")]
    pub addresses: Vec<Address>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Address {
    #[prost(string, tag = "1")]
    pub host: String,
    #[prost(int32, tag = "2")]
    pub port: i32,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct MessageQueue {
    #[prost(message, optional, tag = "1")]
    pub topic: Option<Resource>,
    /// -1 stands for all queues of the broker.
    #[prost(int32, tag = "2")]
    pub id: i32,
    #[prost(int32, tag = "3")]
    pub permission: i32,
    #[prost(message, optional, tag = "4")]
    pub broker: Option<Broker>,
    /// Numbers of `MessageType`.
    #[prost(int32, repeated, tag = "5")]
    pub accepted_types: Vec<i32>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Broker {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "3")]
    pub endpoints: Option<Endpoints>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct FilterExpression {
    #[prost(int32, tag = "1")]
    pub language: i32,
    #[prost(string, tag = "2")]
    pub text: String,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Message {
    #[prost(message, optional, tag = "1")]
    pub topic: Option<Resource>,
    #[prost(btree_map = "string, string", tag = "2")]
    pub user_properties: BTreeMap<String, String>,
    #[prost(message, optional, tag = "3")]
    pub system: Option<SystemProperties>,
    #[prost(bytes = "bytes", tag = "4")]
    pub body: Bytes,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct SystemProperties {
    #[prost(string, optional, tag = "1")]
    pub tag: Option<String>,
    #[prost(string, repeated, tag = "2")]
    pub keys: Vec<String>,
    #[prost(string, tag = "3")]
    pub message_id: String,
    #[prost(message, optional, tag = "4")]
    pub body_digest: Option<Digest>,
    #[prost(int32, tag = "5")]
    pub body_encoding: i32,
    /// A number of `MessageType`, or above those, a type that duemq does not have.
    #[prost(int32, tag = "6")]
    pub message_type: i32,
    #[prost(message, optional, tag = "7")]
    pub born_time: Option<Timestamp>,
    #[prost(string, tag = "8")]
    pub born_host: String,
    #[prost(message, optional, tag = "9")]
    pub store_time: Option<Timestamp>,
    #[prost(string, tag = "10")]
    pub store_host: String,
    #[prost(message, optional, tag = "11")]
    pub delivery_time: Option<Timestamp>,
    #[prost(string, optional, tag = "12")]
    pub receipt_handle: Option<String>,
    #[prost(int32, tag = "13")]
    pub queue_id: i32,
    #[prost(int64, optional, tag = "14")]
    pub queue_offset: Option<i64>,
    #[prost(message, optional, tag = "15")]
    pub invisible_for: Option<Span>,
    #[prost(int32, optional, tag = "16")]
    pub delivery_attempt: Option<i32>,
    #[prost(string, optional, tag = "17")]
    pub message_group: Option<String>,
    #[prost(string, optional, tag = "18")]
    pub trace_context: Option<String>,
    /// Of a transaction.
    #[prost(message, optional, tag = "19")]
    pub first_check_after: Option<Span>,
    #[prost(message, optional, tag = "20")]
    pub dead_letter_of: Option<DeadLetterOrigin>,
    #[prost(string, optional, tag = "21")]
    pub lite_topic: Option<String>,
    #[prost(int32, optional, tag = "22")]
    pub priority: Option<i32>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Digest {
    #[prost(int32, tag = "1")]
    pub algorithm: i32,
    #[prost(string, tag = "2")]
    pub checksum: String,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct DeadLetterOrigin {
    #[prost(string, tag = "1")]
    pub topic: String,
    #[prost(string, tag = "2")]
    pub message_id: String,
}

/// What a client says of itself, and what the server then tells it to do.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Settings {
    #[prost(int32, optional, tag = "1")]
    pub client_type: Option<i32>,
    #[prost(message, optional, tag = "3")]
    pub retry_policy: Option<RetryPolicy>,
    #[prost(message, optional, tag = "5")]
    pub publishing: Option<Publishing>,
    #[prost(message, optional, tag = "6")]
    pub subscription: Option<Subscription>,
    #[prost(message, optional, tag = "8")]
    pub metrics: Option<ClientMetrics>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Publishing {
    #[prost(message, repeated, tag = "1")]
    pub topics: Vec<Resource>,
    #[prost(int32, tag = "2")]
    pub max_body_size: i32,
    #[prost(bool, tag = "3")]
    pub validates_message_type: bool,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Subscription {
    #[prost(message, optional, tag = "1")]
    pub group: Option<Resource>,
    #[prost(message, repeated, tag = "2")]
    pub entries: Vec<SubscriptionEntry>,
    #[prost(bool, optional, tag = "3")]
    pub is_ordered: Option<bool>,
    #[prost(int32, optional, tag = "4")]
    pub batch_size: Option<i32>,
    #[prost(message, optional, tag = "5")]
    pub polling_time: Option<Span>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct SubscriptionEntry {
    #[prost(message, optional, tag = "1")]
    pub topic: Option<Resource>,
}

/// It has one of the two kinds of back-off.
#[derive(Clone, PartialEq, prost::Message)]
pub struct RetryPolicy {
    #[prost(int32, tag = "1")]
    pub max_attempts: i32,
    #[prost(message, optional, tag = "2")]
    pub exponential: Option<ExponentialBackoff>,
    #[prost(message, optional, tag = "3")]
    pub listed: Option<ListedBackoff>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct ExponentialBackoff {
    #[prost(message, optional, tag = "1")]
    pub initial: Option<Span>,
    #[prost(message, optional, tag = "2")]
    pub max: Option<Span>,
    #[prost(float, tag = "3")]
    pub multiplier: f32,
}

/// The wait after each attempt. The last one also counts for any later attempt.
#[derive(Clone, PartialEq, prost::Message)]
pub struct ListedBackoff {
    #[prost(message, repeated, tag = "1")]
    pub waits: Vec<Span>,
}

/// Whether the client is to export its own metrics.
#[derive(Clone, PartialEq, prost::Message)]
pub struct ClientMetrics {
    #[prost(bool, tag = "1")]
    pub is_on: bool,
}
