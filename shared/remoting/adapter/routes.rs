//! The responses of the built-in name server, written as RocketMQ's writes them.

use std::collections::BTreeMap;

use duemq_core::routes::BrokerRoute;
use duemq_core::{Error, ErrorKind};
use duemq_model::identity::BrokerIdentity;
use serde_json::json;

use super::quirks::{self, TagFlag};
use super::response::Response;
use crate::codes::request;
use crate::frame::Frame;

/// The refusal of a request for the name server's own settings.
pub(super) fn no_settings(code: i32) -> Error {
    Error::Rejected {
        kind: ErrorKind::NotFound,
        cause: "the name service keeps no settings".into(),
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
