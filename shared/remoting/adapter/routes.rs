//! The requests to the built-in name server, and its responses, written as RocketMQ's writes them.

use std::collections::BTreeMap;

use duemq_core::command::Command;
use duemq_core::routes::BrokerRoute;
use duemq_core::{Error, ErrorKind};
use duemq_model::identity::BrokerIdentity;
use serde_json::json;

use super::errors::rejection;
use super::quirks::{self, TagFlag};
use super::response::Response;
use crate::codes::request;
use crate::frame::Frame;

/// The one namespace of settings that the name server has. A key is a topic, and a value is like `a:8;b:4`,
/// which names each of its brokers with a number of queues.
const ORDERED_TOPICS: &str = "ORDER_TOPIC_CONFIG";

fn is_about_ordered_topics(frame: &Frame) -> bool {
    frame.get("namespace") == Some(ORDERED_TOPICS)
}

pub(super) fn read_setting_change<'a>(frame: &'a Frame) -> Result<Command<'a>, Error> {
    if frame.text("namespace")? != ORDERED_TOPICS {
        let cause = format!("the name service keeps no settings but those of {ORDERED_TOPICS}");
        return Err(rejection(ErrorKind::NotSupported, cause));
    }
    let read_broker = |entry: &'a str| {
        let (name, queues) = entry.split_once(':')?;
        Some((name, queues.parse().ok()?))
    };
    let brokers: Option<_> = frame.text("value")?.split_terminator(';').map(read_broker).collect();
    let cause = "the value names brokers with their numbers of queues, like broker-a:8;broker-b:8";
    let brokers = brokers.ok_or_else(|| rejection(ErrorKind::Other, cause))?;
    Ok(Command::SetOrderedQueues { topic: frame.text("key")?, brokers })
}

pub(super) fn read_setting_deletion<'a>(frame: &'a Frame) -> Result<Command<'a>, Error> {
    if !is_about_ordered_topics(frame) {
        return Ok(Command::DeleteNameServerSetting);
    }
    Ok(Command::SetOrderedQueues { topic: frame.text("key")?, brokers: Vec::new() })
}

pub(super) fn read_setting_query<'a>(frame: &'a Frame) -> Result<Command<'a>, Error> {
    if !is_about_ordered_topics(frame) {
        return Err(no_settings(frame.code));
    }
    Ok(Command::ReadOrderedQueues { topic: frame.text("key")? })
}

pub(super) fn write_ordered_queues(response: Response, brokers: &[BrokerRoute]) {
    let entry_of =
        |broker: &BrokerRoute| format!("{}:{}", broker.queues.broker_name, broker.queues.write_queue_nums);
    let value = Vec::from_iter(brokers.iter().map(entry_of)).join(";");
    response.with_fields(&[("value", value.as_str().into())]);
}

/// The response to a change of the write permission.
pub(super) fn write_changed_count(response: Response, count: usize) {
    let is_wipe = response.tag.kind == request::WIPE_WRITE_PERMISSION;
    let field = if is_wipe { "wipeTopicCount" } else { "addTopicCount" };
    response.with_fields(&[(field, (count as u64).into())]);
}

/// The refusal of a request for any other settings of the name server.
pub(super) fn no_settings(code: i32) -> Error {
    Error::Rejected {
        kind: ErrorKind::NotFound,
        cause: "the name service keeps no such settings".into(),
        // duemq's own commands list the settings, to learn of other brokers.
        is_routine: code == request::NAME_SETTINGS,
    }
}

/// `own` is this broker as the client knows it, which depends on the port that the client has come through.
pub(super) fn write_route(response: Response, own: &BrokerIdentity, mut brokers: Vec<BrokerRoute>) {
    if let Some(broker) = brokers.iter_mut().find(|broker| broker.queues.broker_name == own.name) {
        broker.address.clone_from(&own.route_address);
    }
    let body = route(&own.cluster, &brokers, TagFlag::WantsQuotedKeys.is_set(response.tag));
    response.with_body(body.as_bytes());
}

/// The body that answers `request`, for a follower that has no core to ask.
/// `None` if no broker has the topic.
pub fn route_body(cluster: &str, brokers: &[BrokerRoute], request: &Frame) -> Option<String> {
    (!brokers.is_empty()).then(|| route(cluster, brokers, quirks::wants_quoted_keys(request)))
}

fn route(cluster: &str, brokers: &[BrokerRoute], quotes_keys: bool) -> String {
    let data_of =
        |broker: &BrokerRoute| broker_data(cluster, &broker.queues.broker_name, &broker.address, quotes_keys);
    let broker_datas = Vec::from_iter(brokers.iter().map(data_of)).join(",");
    let queue_datas = json!(Vec::from_iter(brokers.iter().map(|broker| &broker.queues)));
    format!(r#"{{"brokerDatas":[{broker_datas}],"filterServerTable":{{}},"queueDatas":{queue_datas}}}"#)
}

/// `brokers` has the address of each, by name.
pub(super) fn write_cluster(response: Response, own: &BrokerIdentity, brokers: &BTreeMap<&str, String>) {
    let cluster = own.cluster.as_str();
    let member_of = |(name, address): (&&str, &String)| {
        let address = if *name == own.name { &own.route_address } else { address };
        format!("{}:{}", json!(name), broker_data(cluster, name, address, false))
    };
    let by_broker = Vec::from_iter(brokers.iter().map(member_of)).join(",");
    let by_cluster = json!({ cluster: Vec::from_iter(brokers.keys()) });
    let body = format!(r#"{{"brokerAddrTable":{{{by_broker}}},"clusterAddrTable":{by_cluster}}}"#);
    response.with_body(body.as_bytes());
}

/// One broker's entry, which is JSON only with `quotes_keys`.
///
/// The Rust client cannot read it without `enableActingMaster`.
fn broker_data(cluster: &str, name: &str, address: &str, quotes_keys: bool) -> String {
    let master_id = if quotes_keys { "\"0\"" } else { "0" };
    let addresses = format!("{{{master_id}:{}}}", json!(address));
    let name = json!(name);
    let cluster = json!(cluster);
    format!(
        r#"{{"brokerAddrs":{addresses},"brokerName":{name},"cluster":{cluster},"enableActingMaster":false}}"#
    )
}
