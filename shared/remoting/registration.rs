//! The requests by which a broker registers with a stock name server.

use std::collections::BTreeMap;

use duemq_model::identity::BrokerIdentity;
use duemq_model::state::TopicConfig;
use duemq_model::units::Time;
use serde_json::json;

use crate::bodies::TopicSettings;
use crate::frame::Value;
use crate::message::CHECKSUM_BITS;

/// The id by which RocketMQ knows the leader among a broker's replicas.
const MASTER_ID: i32 = 0;

/// The fields for registering with `body`, or for deregistering with none.
/// `address` is the broker's, as text.
pub fn fields<'a>(
    broker: &'a BrokerIdentity,
    address: &'a str,
    body: &[u8],
) -> [(&'static str, Value<'a>); 7] {
    [
        ("brokerName", broker.name.as_str().into()),
        ("brokerAddr", address.into()),
        ("clusterName", broker.cluster.as_str().into()),
        ("brokerId", MASTER_ID.into()),
        ("haServerAddr", address.into()),
        ("compressed", "false".into()),
        ("bodyCrc32", Value::Number((crc32fast::hash(body) & CHECKSUM_BITS).into())),
    ]
}

/// The body for registering these topics. `changed_at` and the leader's `epoch` make up their version.
pub fn body<'a>(topics: impl Iterator<Item = &'a TopicConfig>, changed_at: Time, epoch: u32) -> Vec<u8> {
    let table = BTreeMap::from_iter(topics.map(|topic| (&topic.name, TopicSettings::new(topic))));
    let version = json!({ "counter": changed_at.0, "timestamp": changed_at.millis(), "stateVersion": epoch });
    let body = json!({
        "filterServerList": [],
        "topicConfigSerializeWrapper": { "dataVersion": version, "topicConfigTable": table },
    });
    body.to_string().into_bytes()
}

/// The fields for storing one of a name server's own settings.
pub fn setting<'a>(namespace: &'a str, key: &'a str, value: &'a str) -> [(&'static str, Value<'a>); 3] {
    [("namespace", namespace.into()), ("key", key.into()), ("value", value.into())]
}

/// The fields for deleting a topic's route.
pub fn route_of(topic: &str) -> [(&'static str, Value<'_>); 1] {
    [("topic", topic.into())]
}
