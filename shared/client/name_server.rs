//! What a name server knows of brokers.

use std::collections::BTreeMap;

use anyhow::Result;
use duemq_model::replication::QueueData;
use duemq_remoting::codes::{request, result};
use duemq_remoting::fastjson;
use serde::Deserialize;

use crate::{Client, unless};

/// A name server forgets a broker as soon as it is down. So each duemq broker also leaves its name among the
/// server's settings, in this namespace, with its cluster and address for a value.
pub const ROLL: &str = "DUEMQ_BROKERS";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    pub cluster: String,
    /// Of the master, as a host and a port.
    pub address: String,
}

impl Client {
    /// By name. A broker that has no master is left out.
    pub fn brokers(&mut self) -> Result<BTreeMap<String, Listed>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Cluster {
            #[serde(default)]
            broker_addr_table: BTreeMap<String, BrokerData>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct BrokerData {
            cluster: String,
            broker_addrs: BTreeMap<String, String>,
        }
        let cluster: Cluster = fastjson::from_slice(&self.call(request::CLUSTER, &[], &[])?.body)?;
        let master = |(name, mut data): (String, BrokerData)| {
            Some((name, Listed { address: data.broker_addrs.remove("0")?, cluster: data.cluster }))
        };
        Ok(cluster.broker_addr_table.into_iter().filter_map(master).collect())
    }

    /// The duemq brokers that have ever registered, by name.
    pub fn roll(&mut self) -> Result<BTreeMap<String, Listed>> {
        #[derive(Default, Deserialize)]
        struct Settings {
            table: BTreeMap<String, String>,
        }
        let reply =
            unless(result::NOT_FOUND, self.call(request::NAME_SETTINGS, &[("namespace", ROLL.into())], &[]))?;
        let settings: Settings = reply.map(|reply| reply.json_body()).transpose()?.unwrap_or_default();
        let listed = |(name, value): (String, String)| {
            let (cluster, address) = value.split_once(' ')?;
            Some((name, Listed { cluster: cluster.into(), address: address.into() }))
        };
        Ok(settings.table.into_iter().filter_map(listed).collect())
    }

    /// One for each broker that has the topic.
    pub fn route(&mut self, topic: &str) -> Result<Vec<QueueData>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Route {
            queue_datas: Vec<QueueData>,
        }
        match unless(result::NO_SUCH_TOPIC, self.call(request::ROUTE, &[("topic", topic.into())], &[]))? {
            Some(reply) => Ok(fastjson::from_slice::<Route>(&reply.body)?.queue_datas),
            None => Ok(Vec::new()),
        }
    }

    /// Asked of a broker.
    pub fn has_topic(&mut self, topic: &str) -> Result<bool> {
        Ok(unless(result::NO_SUCH_TOPIC, self.call(request::TOPIC_CONFIG, &[("topic", topic.into())], &[]))?
            .is_some())
    }

    /// A broker's settings.
    pub fn settings(&mut self) -> Result<BTreeMap<String, String>> {
        let reply = self.call(request::READ_CONFIG, &[], &[])?;
        // RocketMQ writes the values as they are, with no escapes.
        let text = String::from_utf8_lossy(&reply.body);
        Ok(text
            .lines()
            .filter_map(|line| line.split_once('='))
            .map(|(key, value)| (key.into(), value.trim().into()))
            .collect())
    }

    /// What `mqadmin brokerStatus` prints.
    pub fn runtime(&mut self) -> Result<BTreeMap<String, String>> {
        #[derive(Deserialize)]
        struct Runtime {
            table: BTreeMap<String, String>,
        }
        Ok(self.call(request::RUNTIME, &[], &[])?.json_body::<Runtime>()?.table)
    }

    pub fn is_duemq(&mut self) -> Result<bool> {
        Ok(self.runtime()?.contains_key("duemqVersion"))
    }
}
