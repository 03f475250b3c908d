//! Routes as a name server writes them, for this broker and for the other groups in etcd.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use duemq_model::replication::{GroupView, QueueData};
use duemq_remoting::Frame;
use serde_json::json;

/// Clients from 4.9.4 on want a number that is a key in quotes. Some older ones misread that.
const FIRST_VERSION_WITH_QUOTED_KEYS: i32 = 401;

pub struct Listing {
    pub address: SocketAddr,
    pub queues: QueueData,
}

impl Listing {
    /// A group without a live leader is left out, unless no other has the topic. `own` is a leader's name, and what it has itself.
    pub fn of_topic(
        groups: &BTreeMap<String, GroupView>,
        topic: &str,
        own: Option<(&str, Option<Listing>)>,
    ) -> Vec<Listing> {
        let (own_name, own) = own.unwrap_or_default();
        let listed = groups.iter().filter(|(name, _)| *name != own_name).filter_map(|(_, seen)| {
            let listing = Listing {
                address: seen.group.as_ref()?.0.leader.address,
                queues: seen.routes.get(topic)?.clone(),
            };
            Some((seen.live_leader().is_some(), listing))
        });
        let all: Vec<_> = own.map(|own| (true, own)).into_iter().chain(listed).collect();
        let any_is_live = all.iter().any(|(is_live, _)| *is_live);
        let mut listings: Vec<_> = all
            .into_iter()
            .filter(|(is_live, _)| *is_live == any_is_live)
            .map(|(_, listing)| listing)
            .collect();
        listings.sort_by(|a, b| a.queues.broker_name.cmp(&b.queues.broker_name));
        listings
    }
}

/// Not JSON unless `quoted`. The Rust client cannot read it without `enableActingMaster`.
fn broker_data(cluster: &str, name: &str, address: SocketAddr, quoted: bool) -> String {
    let (master, name, cluster) = (if quoted { "\"0\"" } else { "0" }, json!(name), json!(cluster));
    format!(
        r#"{{"brokerAddrs":{{{master}:"{address}"}},"brokerName":{name},"cluster":{cluster},"enableActingMaster":false}}"#
    )
}

/// `None` if no broker has the topic.
pub fn route(cluster: &str, listings: &[Listing], asked: &Frame) -> Option<String> {
    let quoted = asked.version >= FIRST_VERSION_WITH_QUOTED_KEYS
        || asked.get("acceptStandardJsonOnly") == Some("true");
    let brokers: Vec<_> = listings
        .iter()
        .map(|listing| broker_data(cluster, &listing.queues.broker_name, listing.address, quoted))
        .collect();
    let queues = json!(listings.iter().map(|listing| &listing.queues).collect::<Vec<_>>());
    (!listings.is_empty()).then(|| {
        format!(r#"{{"brokerDatas":[{}],"filterServerTable":{{}},"queueDatas":{queues}}}"#, brokers.join(","))
    })
}

pub fn cluster(cluster: &str, brokers: &BTreeMap<&str, SocketAddr>) -> String {
    let table: Vec<_> = brokers
        .iter()
        .map(|(name, &address)| format!("{}:{}", json!(name), broker_data(cluster, name, address, false)))
        .collect();
    let (names, cluster) = (json!(brokers.keys().collect::<Vec<_>>()), json!(cluster));
    format!(r#"{{"brokerAddrTable":{{{}}},"clusterAddrTable":{{{cluster}:{names}}}}}"#, table.join(","))
}
