//! The brokers that a command asks: the one on this host, or with `-n`, every duemq broker of a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use duemq_client::{Client, Dialer, ListedBroker, REPLY_TIMEOUT};
use duemq_host::config::{Config, servers};
use duemq_host::process::printable;
use duemq_host::stream::resolve;
use serde::Serialize;

use crate::context::{Options, connect, user};

/// For a first answer. A frozen broker accepts connections.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Member {
    /// `None` without `-n`.
    pub name: Option<String>,
    /// As in its ids.
    pub address: SocketAddr,
    pub client: Client,
}

#[derive(Clone, Serialize)]
pub struct Absence {
    pub broker: String,
    pub error: String,
}

pub struct Fleet {
    config: Config,
    pub members: Vec<Member>,
    pub absent: Vec<Absence>,
}

/// In JSON, `value` has the broker's name added.
#[derive(Serialize)]
pub struct Of<T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broker: Option<String>,
    #[serde(flatten)]
    pub value: T,
}

impl<T> Of<T> {
    /// Puts the broker's name before `text`, with `between` them.
    pub fn label(&self, between: &str, text: String) -> String {
        self.broker.as_ref().map_or_else(String::new, |name| format!("{}:{between}", printable(name))) + &text
    }
}

impl Fleet {
    /// With a `topic`, it leaves out the brokers that say they do not have it.
    pub fn reach(options: &Options, topic: Option<&str>) -> Result<Fleet> {
        let config = options.config()?;
        let Some(name_servers) = &options.namesrv else {
            let members =
                vec![Member { name: None, address: config.network.advertised()?, client: connect(&config)? }];
            return Ok(Fleet { config, members, absent: Vec::new() });
        };
        let (listed, mut absent) = (list(&config, name_servers)?, Vec::new());
        let listed = listed
            .into_iter()
            .filter(|(_, listed)| options.cluster.as_ref().is_none_or(|wanted| *wanted == listed.cluster));
        let (mut members, mut clusters) = (Vec::new(), BTreeSet::new());
        let probe = |(_, ListedBroker { address, .. }): &mut (String, ListedBroker)| {
            let mut member = dial(&config, address)?;
            let is_duemq = member.client.is_duemq()?;
            let has_topic =
                topic.filter(|_| is_duemq).map_or(Ok(true), |topic| member.client.has_topic(topic))?;
            member.client.reply_timeout = REPLY_TIMEOUT;
            Ok((member, is_duemq, has_topic))
        };
        let mut listed: Vec<_> = listed.collect();
        let probed = side_by_side(&mut listed, probe);
        for ((name, ListedBroker { cluster, .. }), probed) in listed.into_iter().zip(probed) {
            match probed {
                Ok((_, false, _)) => {
                    eprintln!("{} is a RocketMQ broker, and is not asked.", printable(&name))
                }
                Ok((_, _, false)) => {}
                Ok((member, ..)) => {
                    clusters.insert(cluster);
                    members.push(Member { name: Some(name), ..member });
                }
                Err(error) => absent.push(Absence { broker: name, error: format!("{error:#}") }),
            }
        }
        ensure!(
            topic.is_some() || clusters.len() <= 1,
            "choose one of these clusters with --cluster: {clusters:?}"
        );
        let having = topic.map(|topic| format!(" with the topic {topic:?}")).unwrap_or_default();
        ensure!(!members.is_empty() || !absent.is_empty(), "{name_servers} knows no duemq broker{having}");
        Ok(Fleet { config, members, absent })
    }

    /// Asks all at once. With `-n`, one that fails is absent from then on.
    pub fn each<T: Send>(&mut self, ask: impl Fn(&mut Member) -> Result<T> + Sync) -> Result<Vec<Of<T>>> {
        let (answers, mut values) = (side_by_side(&mut self.members, ask), Vec::new());
        for (member, answer) in std::mem::take(&mut self.members).into_iter().zip(answers) {
            match (answer, member.name.clone()) {
                (Ok(value), broker) => {
                    values.push(Of { broker, value });
                    self.members.push(member);
                }
                (Err(error), Some(broker)) => {
                    self.absent.push(Absence { broker, error: format!("{error:#}") })
                }
                (Err(error), None) => return Err(error),
            }
        }
        Ok(values)
    }

    /// After a wait for the user, in which the connections may have been closed.
    pub fn redial(&mut self) -> Result<()> {
        let config = self.config.clone();
        let redial = |member: &mut Member| {
            member.client = if member.name.is_some() {
                dial(&config, &member.address.to_string())?.client
            } else {
                connect(&config)?
            };
            member.client.reply_timeout = REPLY_TIMEOUT;
            Ok(())
        };
        self.each(redial).map(drop)
    }

    /// The last step of every command: a partial answer is a failure.
    pub fn finish(&self, options: &Options) -> Result<()> {
        if options.json {
            self.absent.iter().try_for_each(|absence| options.print(absence, |_| String::new()))?;
        }
        let causes: Vec<_> =
            self.absent.iter().map(|Absence { broker, error }| format!("{broker} ({error})")).collect();
        ensure!(causes.is_empty(), "this is incomplete, as these did not answer: {}", causes.join(", "));
        Ok(())
    }
}

/// The brokers that are registered, and the duemq brokers that have been.
fn list(config: &Config, name_servers: &str) -> Result<BTreeMap<String, ListedBroker>> {
    let mut servers = servers(name_servers).context("-n")?;
    let answers = side_by_side(&mut servers, |server| {
        let mut client = dial(config, server)?.client;
        Ok((client.registered_brokers()?, client.brokers()?))
    });
    let (mut once, mut now, mut failures) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    for (server, answer) in servers.iter().zip(answers) {
        match answer {
            Ok((roll, brokers)) => {
                once.extend(roll);
                now.extend(brokers);
            }
            Err(error) => failures
                .push(Absence { broker: format!("the name server {server}"), error: format!("{error:#}") }),
        }
    }
    if failures.len() == servers.len() {
        bail!("{}", failures[0].error);
    }
    // Brokers register with every name server, so one is enough.
    failures.iter().for_each(|Absence { broker, error }| {
        eprintln!("{}", printable(&format!("Note: {broker} did not answer: {error}")))
    });
    once.extend(now);
    Ok(once)
}

/// The first of `name_servers` that answers.
pub fn name_server(config: &Config, name_servers: &str) -> Result<Client> {
    let mut last = Err(anyhow!("no name server"));
    for server in servers(name_servers)? {
        last = dial(config, &server)
            .and_then(|Member { mut client, .. }| Ok(client.brokers().map(|_| client)?));
        if last.is_ok() {
            break;
        }
    }
    last
}

/// The broker on this host needs no account from its own user.
pub fn dial(config: &Config, server: &str) -> Result<Member> {
    let (host, address) = resolve(server)?;
    let is_own = config.network.advertised().is_ok_and(|own| own.ip() == address.ip())
        && config.network.listen_addresses().iter().any(|own| own.port() == address.port());
    let dialer = if is_own { Dialer::local(config, &user())? } else { Dialer::of(config)? };
    let mut client = dialer.dial_at(host, address).with_context(|| format!("cannot reach {server}"))?;
    client.reply_timeout = PATIENCE;
    Ok(Member { name: None, address, client })
}

fn side_by_side<I: Send, T: Send>(
    inputs: &mut [I],
    work: impl Fn(&mut I) -> Result<T> + Sync,
) -> Vec<Result<T>> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = inputs.iter_mut().map(|input| scope.spawn(|| work(input))).collect();
        threads.into_iter().map(|thread| thread.join().expect("a panic ends the process")).collect()
    })
}
