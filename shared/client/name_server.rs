//! Requests that ask a name server about brokers and routes.

use std::collections::BTreeMap;

use duemq_model::replication::QueueData;
use duemq_remoting::codes::{request, result};
use duemq_remoting::{Frame, fastjson};
use serde::Deserialize;

use crate::broker_info::key_value_table;
use crate::{Client, ClientError, none_if_refused};

/// A name server forgets a broker as soon as that is down. So each duemq broker also leaves its name in the
/// name server's key-value store, under this namespace. The value is the broker's cluster, a space and its
/// address.
pub const BROKERS_NAMESPACE: &str = "DUEMQ_BROKERS";
/// The `brokerId` of a master, as it stands in a name server's tables.
const MASTER_ID: &str = "0";

/// A broker as a name server lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedBroker {
    pub cluster: String,
    /// The master's host and port.
    pub address: String,
}

/// The part of the reply to `CLUSTER` that says where the brokers are.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClusterBody {
    #[serde(default)]
    broker_addr_table: BTreeMap<String, BrokerAddresses>,
}

/// The replicas that share one broker name.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BrokerAddresses {
    cluster: String,
    /// Each replica's address, by its `brokerId`.
    broker_addrs: BTreeMap<String, String>,
}

/// The part of the reply to `ROUTE` that lists the queues.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RouteBody {
    queue_datas: Vec<QueueData>,
}

/// Reads a name server's reply with its settings under `BROKERS_NAMESPACE`.
pub fn read_registered_brokers(reply: &Frame) -> Result<BTreeMap<String, ListedBroker>, ClientError> {
    let mut brokers = BTreeMap::new();
    for (name, value) in key_value_table(reply)? {
        if let Some((cluster, address)) = value.split_once(' ') {
            brokers.insert(name, ListedBroker { cluster: cluster.into(), address: address.into() });
        }
    }
    Ok(brokers)
}

impl Client {
    /// The brokers that are up, by name. A broker that has no master is left out.
    pub fn brokers(&mut self) -> Result<BTreeMap<String, ListedBroker>, ClientError> {
        let reply = self.call(request::CLUSTER, &[], &[])?;
        let body: ClusterBody = fastjson::from_slice(&reply.body).map_err(ClientError::bad_reply)?;
        let mut brokers = BTreeMap::new();
        for (name, mut replicas) in body.broker_addr_table {
            if let Some(address) = replicas.broker_addrs.remove(MASTER_ID) {
                brokers.insert(name, ListedBroker { cluster: replicas.cluster, address });
            }
        }
        Ok(brokers)
    }

    /// The duemq brokers that have ever registered, by name, whether they are up or not.
    pub fn registered_brokers(&mut self) -> Result<BTreeMap<String, ListedBroker>, ClientError> {
        let reply = self.call(request::NAME_SETTINGS, &[("namespace", BROKERS_NAMESPACE.into())], &[]);
        let Some(reply) = none_if_refused(result::NOT_FOUND, reply)? else { return Ok(BTreeMap::new()) };
        read_registered_brokers(&reply)
    }

    /// The topic's queues on each broker that has it. The list is empty if none has.
    pub fn route(&mut self, topic: &str) -> Result<Vec<QueueData>, ClientError> {
        let reply = self.call(request::ROUTE, &[("topic", topic.into())], &[]);
        let Some(reply) = none_if_refused(result::NO_SUCH_TOPIC, reply)? else { return Ok(Vec::new()) };
        let body: RouteBody = fastjson::from_slice(&reply.body).map_err(ClientError::bad_reply)?;
        Ok(body.queue_datas)
    }
}
