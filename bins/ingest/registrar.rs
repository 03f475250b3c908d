//! Keeps the broker's routes at stock name servers. Each server has a thread, so a dead one delays nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, bounded};
use duemq_client::{BROKERS_NAMESPACE, Client, Dialer};
use duemq_host::clock::wall_time;
use duemq_host::config::Config;
use duemq_model::identity::BrokerIdentity;
use duemq_model::replication::EpochHistory;
use duemq_model::state::TopicConfig;
use duemq_model::units::{Time, TopicId};
use duemq_remoting::bodies::TopicSettings;
use duemq_remoting::codes::request;
use duemq_remoting::frame::Value;
use serde_json::json;

/// A name server drops a broker after 120 s of silence.
const RENEW: Duration = Duration::from_secs(30);
/// A name server of RocketMQ 4 believes whoever spoke last, which may be a leader that does not know that it was replaced.
const RENEW_AMONG_REPLICAS: Duration = Duration::from_secs(3);
const LOOK: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(5);
const PATIENCE_AT_STOP: Duration = Duration::from_millis(500);

type Routes = Arc<Vec<TopicConfig>>;

struct Line {
    routes: Sender<Routes>,
    /// So that newer routes can replace those that the thread has not taken.
    untaken: Receiver<Routes>,
    is_registered: Arc<AtomicBool>,
}

#[derive(Default)]
pub struct Registrar {
    lines: Vec<Line>,
    /// The routes have changed since they were last published.
    pub is_stale: bool,
}

impl Registrar {
    pub fn start(config: &Config, identity: &BrokerIdentity, lineage: &EpochHistory) -> Registrar {
        let start = |server: &String| {
            let ((routes, untaken), is_registered) = (bounded(1), Arc::<AtomicBool>::default());
            let agent = Agent {
                server: server.clone(),
                config: config.clone(),
                identity: identity.clone(),
                lineage: lineage.clone(),
                is_registered: Arc::clone(&is_registered),
                known: BTreeSet::new(),
            };
            let changes = untaken.clone();
            std::thread::spawn(move || agent.run(&changes));
            Line { routes, untaken, is_registered }
        };
        let own = config.network.name_port.map(|port| format!(":{port}"));
        let is_own = |server: &String| {
            let host = own.as_ref().and_then(|port| server.strip_suffix(port));
            host.is_some_and(|host| {
                host == config.network.host() || host == "localhost" || host == "127.0.0.1"
            })
        };
        let lines: Vec<_> =
            config.network.name_servers.iter().filter(|server| !is_own(server)).map(start).collect();
        Registrar { is_stale: true, lines }
    }

    pub fn has_servers(&self) -> bool {
        !self.lines.is_empty()
    }

    pub fn publish(&mut self, routes: Vec<TopicConfig>) {
        let routes = Arc::new(routes);
        self.is_stale = false;
        for line in &self.lines {
            let _ = (line.untaken.try_recv(), line.routes.try_send(routes.clone()));
        }
    }

    pub fn missed(&self) -> usize {
        self.lines.iter().filter(|line| !line.is_registered.load(Ordering::Relaxed)).count()
    }

    /// A name server that is not told in time notices the closed connection.
    pub fn stop(&mut self) {
        let (registered, until): (Vec<_>, _) = (
            self.lines.drain(..).map(|line| line.is_registered).collect(),
            Instant::now() + PATIENCE_AT_STOP,
        );
        while registered.iter().any(|flag| flag.load(Ordering::Relaxed)) && Instant::now() < until {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

struct Agent {
    server: String,
    config: Config,
    identity: BrokerIdentity,
    lineage: EpochHistory,
    is_registered: Arc<AtomicBool>,
    /// The topics that this server has been told of.
    known: BTreeSet<String>,
}

impl Agent {
    fn run(mut self, changes: &Receiver<Routes>) {
        let Ok(mut routes) = changes.recv() else { return };
        let mut last_cause = String::new();
        while let Err(error) = self.serve(&mut routes, changes) {
            let cause = format!("{error:#}");
            if self.is_registered.swap(false, Ordering::Relaxed) || cause != last_cause {
                log::warn!(
                    "cannot register with the name server {}, and will keep trying: {cause}",
                    self.server
                );
            }
            last_cause = cause;
            match changes.recv_timeout(LOOK) {
                Err(RecvTimeoutError::Disconnected) => break,
                newer => routes = newer.unwrap_or(routes),
            }
        }
        self.is_registered.store(false, Ordering::Relaxed);
    }

    /// Returns when the broker stops.
    fn serve(&mut self, routes: &mut Routes, changes: &Receiver<Routes>) -> Result<()> {
        let mut client = Dialer { credentials: None, ..Dialer::of(&self.config)? }.dial(&self.server)?;
        client.reply_timeout = PATIENCE;
        let BrokerIdentity { name, cluster, address } = &self.identity;
        let is_own =
            |other: &str| self.lineage.addresses.iter().chain([address]).any(|own| own.to_string() == other);
        if let Some(other) = client.brokers()?.remove(name).filter(|other| !is_own(&other.address)) {
            bail!("the broker at {} has the brokerName {name} there already", other.address);
        }
        let (mut version, mut renew_at) = (wall_time(), Instant::now());
        let entry = format!("{cluster} {address}");
        client.call(
            request::PUT_NAME_SETTING,
            &[
                ("namespace", BROKERS_NAMESPACE.into()),
                ("key", name.as_str().into()),
                ("value", entry.as_str().into()),
            ],
            &[],
        )?;
        loop {
            if Instant::now() >= renew_at {
                self.register(&mut client, routes, version)?;
                renew_at = Instant::now()
                    + if self.lineage.addresses.len() > 1 { RENEW_AMONG_REPLICAS } else { RENEW };
            }
            match changes.recv_timeout(LOOK) {
                Ok(newer) => (*routes, version, renew_at) = (newer, wall_time(), Instant::now()),
                // It fails if the server has closed the connection.
                Err(RecvTimeoutError::Timeout) => drop(client.receive(Duration::ZERO)?),
                Err(RecvTimeoutError::Disconnected) => {
                    return self.call(&mut client, request::DEREGISTER, &[]);
                }
            }
        }
    }

    /// The server takes the topics only if `version` is new to it.
    fn register(&mut self, client: &mut Client, routes: &[TopicConfig], version: Time) -> Result<()> {
        let mut table: BTreeMap<_, _> =
            routes.iter().map(|topic| (topic.name.clone(), TopicSettings::new(topic))).collect();
        let names: BTreeSet<_> = table.keys().cloned().collect();
        // A server can forget a topic only for all brokers, so a route that others share is closed instead.
        for deleted in self.known.difference(&names) {
            let route = client.route(deleted)?;
            if route.iter().any(|queues| queues.broker_name != self.identity.name) {
                let closed = TopicConfig { perm: 0, ..TopicConfig::new(TopicId::default(), deleted, 0) };
                table.insert(deleted.clone(), TopicSettings::new(&closed));
            } else if !route.is_empty() {
                client.call(request::DELETE_ROUTE, &[("topic", deleted.as_str().into())], &[])?;
            }
        }
        let version = json!({ "counter": version.0, "timestamp": version.millis(), "stateVersion": self.lineage.epoch() });
        let body = json!({ "filterServerList": [], "topicConfigSerializeWrapper": { "dataVersion": version, "topicConfigTable": table } });
        self.call(client, request::REGISTER, body.to_string().as_bytes())?;
        self.known = names;
        if !self.is_registered.swap(true, Ordering::Relaxed) {
            log::info!("registered with the name server {}", self.server);
        }
        Ok(())
    }

    fn call(&self, client: &mut Client, code: i32, body: &[u8]) -> Result<()> {
        let address = self.identity.address.to_string();
        let fields = [
            ("brokerName", self.identity.name.as_str().into()),
            ("brokerAddr", address.as_str().into()),
            ("clusterName", self.identity.cluster.as_str().into()),
            ("brokerId", 0.into()),
            ("haServerAddr", address.as_str().into()),
            ("compressed", "false".into()),
            ("bodyCrc32", Value::Number((crc32fast::hash(body) & 0x7FFF_FFFF).into())),
        ];
        client.call(code, &fields, body)?;
        Ok(())
    }
}
