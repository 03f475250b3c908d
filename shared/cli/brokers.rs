//! The brokers that a command asks: the one on this host, or with `-n`, every duemq broker of a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use anyhow::{Context, Result, bail, ensure};
use duemq_admin::connection::{connect, dial};
use duemq_client::{Client, ListedBroker, REPLY_TIMEOUT};
use duemq_host::config::{Config, servers};
use duemq_host::process::printable;
use duemq_model::offset_id::OffsetId;
use duemq_remoting::gateway::ID_ADDRESS;
use serde::Serialize;

use crate::options::GlobalOptions;

/// A connection to one of the brokers.
pub struct BrokerConnection {
    /// The broker's name. `None` without `-n`.
    pub name: Option<String>,
    /// The host and the port that a name server lists. `None` for the broker on this host without `-n`.
    listed_at: Option<String>,
    /// The address in the broker's ids.
    pub address: SocketAddr,
    pub client: Client,
}

/// A broker that did not respond. The fields' names are part of `--json`.
#[derive(Serialize)]
pub struct UnreachableBroker {
    pub broker: String,
    pub error: String,
}

/// A value from one broker. In JSON, the broker's name is added to the value's fields.
#[derive(Serialize)]
pub struct FromBroker<T> {
    /// The broker's name. `None` without `-n`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broker: Option<String>,
    #[serde(flatten)]
    pub value: T,
}

impl<T> FromBroker<T> {
    /// Puts the broker's name, if it has one, before `text`, with `separator` between them.
    pub fn label(&self, separator: &str, text: String) -> String {
        match &self.broker {
            Some(name) => format!("{}:{separator}{text}", printable(name)),
            None => text,
        }
    }
}

impl<T> FromBroker<Vec<T>> {
    /// Gives each of the values the broker's name.
    pub fn into_each(self) -> impl Iterator<Item = FromBroker<T>> {
        self.value.into_iter().map(move |value| FromBroker { broker: self.broker.clone(), value })
    }
}

/// The brokers that a command asks, and those that it should have asked and could not.
pub struct BrokerConnections {
    config: Config,
    connected: Vec<BrokerConnection>,
    unreachable: Vec<UnreachableBroker>,
}

impl BrokerConnections {
    /// Connects to the brokers that `options` name. With a `topic`, those that do not have it are left out.
    pub fn open(options: &GlobalOptions, topic: Option<&str>) -> Result<BrokerConnections> {
        let mut brokers =
            BrokerConnections { config: options.config()?, connected: Vec::new(), unreachable: Vec::new() };
        match &options.namesrv {
            Some(name_servers) => brokers.add_cluster(name_servers, options.cluster.as_deref(), topic)?,
            None => {
                let address = brokers.config.network.advertised()?;
                let client = connect(&brokers.config)?;
                brokers.connected.push(BrokerConnection { name: None, listed_at: None, address, client });
            }
        }
        Ok(brokers)
    }

    fn add_cluster(&mut self, name_servers: &str, cluster: Option<&str>, topic: Option<&str>) -> Result<()> {
        let mut listed: Vec<_> = list_brokers(&self.config, name_servers)?.into_iter().collect();
        listed.retain(|(_, listed)| cluster.is_none_or(|wanted| wanted == listed.cluster));
        let clusters = self.add_listed(listed, topic);
        ensure!(
            topic.is_some() || clusters.len() <= 1,
            "choose one of these clusters with --cluster: {clusters:?}"
        );
        if self.connected.is_empty() && self.unreachable.is_empty() {
            let having = topic.map(|topic| format!(" with the topic {topic:?}")).unwrap_or_default();
            bail!("{name_servers} knows no duemq broker{having}");
        }
        Ok(())
    }

    /// Adds the other brokers of this one's cluster that have the topic, as a key's messages may wait on any.
    pub fn add_neighbours(&mut self, topic: &str) -> Result<()> {
        let Config { network, broker_name, cluster_name, .. } = &self.config;
        if !self.config.may_have_neighbours() {
            return Ok(());
        }
        // Without stock name servers, the broker itself knows the groups in etcd.
        let name_servers = match network.name_servers.is_empty() {
            true => network.route_address(),
            false => network.name_servers.join(";"),
        };
        let mut listed = match list_brokers(&self.config, &name_servers) {
            Ok(listed) => Vec::from_iter(listed),
            Err(error) => {
                self.add_unreachable(name_servers, &error);
                return Ok(());
            }
        };
        listed.retain(|(name, listed)| name != broker_name && listed.cluster == *cluster_name);
        self.add_listed(listed, Some(topic));
        if self.connected.len() > 1 && !self.connected[0].client.has_topic(topic)? {
            self.connected.remove(0);
        }
        Ok(())
    }

    /// Returns the clusters of the brokers that it has connected to.
    fn add_listed(
        &mut self,
        mut listed: Vec<(String, ListedBroker)>,
        topic: Option<&str>,
    ) -> BTreeSet<String> {
        let probes = in_parallel(&mut listed, |(_, listed)| probe(&self.config, &listed.address, topic));
        let mut clusters = BTreeSet::new();
        for ((name, listed), probed) in listed.into_iter().zip(probes) {
            match probed {
                Ok(Probed::RocketMq) => {
                    eprintln!("{} is a RocketMQ broker, and is not asked.", printable(&name))
                }
                Ok(Probed::WithoutTopic) => {}
                Ok(Probed::Usable(client, address)) => {
                    clusters.insert(listed.cluster);
                    self.connected.push(BrokerConnection {
                        name: Some(name),
                        listed_at: Some(listed.address),
                        address,
                        client: *client,
                    });
                }
                Err(error) => self.add_unreachable(name, &error),
            }
        }
        clusters
    }

    fn add_unreachable(&mut self, broker: String, error: &anyhow::Error) {
        self.unreachable.push(UnreachableBroker { broker, error: format!("{error:#}") });
    }

    /// Leaves only the broker whose address is in `id`, if there is one.
    /// A broker that had that address earlier would take the id for one of its own.
    pub fn keep_owner_of(&mut self, id: &str) -> Result<()> {
        if let Some(owner) = owner_of(id, self.connected.iter().map(|broker| broker.address))? {
            self.connected.retain(|broker| broker.address == owner);
        }
        Ok(())
    }

    /// The brokers that have failed to respond so far.
    pub fn unreachable(&self) -> &[UnreachableBroker] {
        &self.unreachable
    }

    /// Whether the broker with this name has responded to everything so far.
    pub fn is_connected(&self, name: &Option<String>) -> bool {
        self.connected.iter().any(|broker| broker.name == *name)
    }

    /// Asks all at once. With `-n`, one that fails counts as unreachable from then on.
    /// Without, that is an error.
    pub fn ask_each<T: Send>(
        &mut self,
        ask: impl Fn(&mut BrokerConnection) -> Result<T> + Sync,
    ) -> Result<Vec<FromBroker<T>>> {
        let responses = in_parallel(&mut self.connected, ask);
        let mut values = Vec::new();
        for (connection, response) in std::mem::take(&mut self.connected).into_iter().zip(responses) {
            match (response, connection.name.clone()) {
                (Ok(value), broker) => {
                    values.push(FromBroker { broker, value });
                    self.connected.push(connection);
                }
                (Err(error), Some(broker)) => self.add_unreachable(broker, &error),
                (Err(error), None) => return Err(error),
            }
        }
        Ok(values)
    }

    /// Connects anew, after a wait for the user in which the connections may have been closed.
    pub fn reconnect(&mut self) -> Result<()> {
        let config = self.config.clone();
        self.ask_each(|broker| {
            broker.client = match &broker.listed_at {
                Some(server) => dial(&config, server)?.0,
                None => connect(&config)?,
            };
            broker.client.reply_timeout = REPLY_TIMEOUT;
            Ok(())
        })?;
        Ok(())
    }

    /// Fails if any broker has not responded, as a partial result is no success.
    /// Every command ends with this.
    pub fn finish(&self, options: &GlobalOptions) -> Result<()> {
        let mut causes = Vec::new();
        for unreachable in &self.unreachable {
            options.print_if_json(unreachable)?;
            causes.push(format!("{} ({})", unreachable.broker, unreachable.error));
        }
        ensure!(causes.is_empty(), "this is incomplete, as these did not answer: {}", causes.join(", "));
        Ok(())
    }
}

/// What a broker that a name server lists turns out to be.
enum Probed {
    RocketMq,
    WithoutTopic,
    Usable(Box<Client>, SocketAddr),
}

/// The one of the brokers' `addresses` that is in `id`.
///
/// Containers on different hosts can have the same address, and then the id may name a message on each.
fn owner_of(id: &str, addresses: impl Iterator<Item = SocketAddr>) -> Result<Option<SocketAddr>> {
    let mut owners = addresses.filter(|&address| OffsetId::parse(address, id).is_some());
    let owner = owners.next();
    if let Some(address) = owners.next() {
        bail!(
            "nothing was changed: several brokers have {address} in their ids; give the client's id or a key"
        );
    }
    Ok(owner)
}

fn probe(config: &Config, server: &str, topic: Option<&str>) -> Result<Probed> {
    let (mut client, mut address) = dial(config, server)?;
    if !client.is_duemq()? {
        return Ok(Probed::RocketMq);
    }
    if let Some(topic) = topic
        && !client.has_topic(topic)?
    {
        return Ok(Probed::WithoutTopic);
    }
    // A name may resolve differently here and there, so only the broker knows the address in its ids.
    if server.parse::<SocketAddr>().is_err()
        && let Ok(settings) = client.settings()
        && let Some(told) = settings.get(ID_ADDRESS).and_then(|told| told.parse().ok())
    {
        address = told;
    }
    client.reply_timeout = REPLY_TIMEOUT;
    Ok(Probed::Usable(Box::new(client), address))
}

/// The brokers that are registered now, and the duemq brokers that ever have been, by name.
fn list_brokers(config: &Config, name_servers: &str) -> Result<BTreeMap<String, ListedBroker>> {
    let mut servers = servers(name_servers).context("-n")?;
    let responses = in_parallel(&mut servers, |server| {
        let (mut client, _) = dial(config, server)?;
        Ok((client.registered_brokers()?, client.brokers()?))
    });
    let mut brokers = BTreeMap::new();
    let mut registered_now = BTreeMap::new();
    let mut failures = Vec::new();
    for (server, response) in servers.iter().zip(responses) {
        match response {
            Ok((ever, now)) => {
                brokers.extend(ever);
                registered_now.extend(now);
            }
            Err(error) => failures.push((server, error)),
        }
    }
    // Brokers register with every name server, so one that responds is enough.
    if failures.len() == servers.len() {
        let (_, first_error) = failures.remove(0);
        return Err(first_error);
    }
    for (server, error) in failures {
        eprintln!("{}", printable(&format!("Note: the name server {server} did not answer: {error:#}")));
    }
    // A broker's present address replaces the one that it once had.
    brokers.extend(registered_now);
    Ok(brokers)
}

/// Does `work` on each of `inputs`, with a thread for each.
fn in_parallel<I: Send, T: Send>(
    inputs: &mut [I],
    work: impl Fn(&mut I) -> Result<T> + Sync,
) -> Vec<Result<T>> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = inputs.iter_mut().map(|input| scope.spawn(|| work(input))).collect();
        threads.into_iter().map(|thread| thread.join().expect("a panic ends the process")).collect()
    })
}

#[cfg(test)]
mod tests {
    use duemq_model::units::Position;

    use super::*;

    #[test]
    fn an_id_whose_address_several_brokers_have_is_refused() {
        let [first, second] = [2, 3].map(|host| SocketAddr::from(([172, 17, 0, host], 10911)));
        let id = OffsetId::new(first, Position(48));
        assert_eq!(owner_of(id.as_str(), [second, first].into_iter()).unwrap(), Some(first));
        assert_eq!(owner_of(id.as_str(), [second, second].into_iter()).unwrap(), None);
        assert!(owner_of(id.as_str(), [first, second, first].into_iter()).is_err());
    }
}
