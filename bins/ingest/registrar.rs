//! Keeps the broker's routes at stock name servers. Each server has a thread, so a dead one delays nothing.
//!
//! The threads also watch whether the servers know of other duemq brokers.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use crossbeam::atomic::AtomicCell;
use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, bounded};
use duemq_client::{BROKERS_NAMESPACE, Client, Dialer};
use duemq_host::clock::wall_time;
use duemq_host::config::Config;
use duemq_host::stream::resolve;
use duemq_model::identity::BrokerIdentity;
use duemq_model::replication::{EpochHistory, QueueData};
use duemq_model::state::TopicConfig;
use duemq_model::units::{Time, TopicId};
use duemq_remoting::codes::request;
use duemq_remoting::registration;

/// A name server drops a broker after 120 s of silence.
const RENEW_INTERVAL: Duration = Duration::from_secs(30);
/// A name server of RocketMQ 4 believes whoever spoke last, which may be a leader that does not know that
/// it was replaced. So a broker with replicas speaks more often.
const RENEW_INTERVAL_AMONG_REPLICAS: Duration = Duration::from_secs(3);
/// How often a thread asks for the duemq brokers, or tries to make a new connection.
const CHECK_INTERVAL: Duration = Duration::from_millis(500);
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(5);
const DEREGISTER_TIMEOUT: Duration = Duration::from_millis(500);
/// Further look-ups of routes, and answers to them, are dropped. The core asks again.
const MAX_QUEUED_LOOKUPS: usize = 1024;

/// The topics that have a route on this broker.
type RoutedTopics = Arc<Vec<TopicConfig>>;
/// A topic, and its queues on each broker that a name server lists.
type ListedRoute = (String, Vec<QueueData>);
/// Whether a name server knew of another duemq broker when it was last asked. `None` until it has answered.
type KnowsNeighbours = Arc<AtomicCell<Option<bool>>>;

pub struct Registrar {
    threads: Vec<ServerThread>,
    /// The topics whose routes are wanted. Any thread that is connected takes them.
    lookups: Sender<String>,
    listed_routes: Receiver<ListedRoute>,
    /// What the core was last told.
    are_neighbours_listed: bool,
}

/// The main thread's end of the thread for one name server.
struct ServerThread {
    /// Dropping this makes the thread deregister and end.
    topics: Sender<RoutedTopics>,
    /// The other end of `topics`, so that newer routes can replace those that the thread has not taken.
    untaken: Receiver<RoutedTopics>,
    knows_neighbours: KnowsNeighbours,
    is_registered: Arc<AtomicBool>,
}

impl Registrar {
    /// The stock name servers among those in `namesrvAddr`, which may also name the built-in one.
    pub fn servers(config: &Config) -> Vec<&String> {
        let network = &config.network;
        let own_port = network.name_port.map(|port| format!(":{port}"));
        let is_built_in = |server: &str| {
            let host = own_port.as_ref().and_then(|port| server.strip_suffix(port));
            host.is_some_and(|host| host == network.host() || host == "localhost" || host == "127.0.0.1")
        };
        network.name_servers.iter().filter(|server| !is_built_in(server)).collect()
    }

    pub fn start(config: &Config, identity: &BrokerIdentity, history: &EpochHistory) -> Registrar {
        let mut threads = Vec::new();
        let (lookups, wanted_routes) = bounded(MAX_QUEUED_LOOKUPS);
        let (answers, listed_routes) = bounded(MAX_QUEUED_LOOKUPS);
        for server in Registrar::servers(config) {
            let (topics, untaken) = bounded(1);
            let is_registered = Arc::<AtomicBool>::default();
            let knows_neighbours = KnowsNeighbours::default();
            let registrant = Registrant {
                server: server.clone(),
                config: config.clone(),
                identity: identity.clone(),
                history: history.clone(),
                changes: untaken.clone(),
                is_registered: is_registered.clone(),
                knows_neighbours: knows_neighbours.clone(),
                registered_topics: BTreeSet::new(),
                wanted_routes: wanted_routes.clone(),
                answers: answers.clone(),
            };
            std::thread::spawn(move || registrant.run());
            threads.push(ServerThread { topics, untaken, knows_neighbours, is_registered });
        }
        Registrar { threads, lookups, listed_routes, are_neighbours_listed: false }
    }

    /// Whether there may be another duemq broker, if that has changed. There may until a server has answered.
    pub fn take_news_of_neighbours(&mut self) -> Option<bool> {
        let answers = self.threads.iter().filter_map(|thread| thread.knows_neighbours.load());
        let are_listed = answers.max().unwrap_or(!self.threads.is_empty());
        let were_listed = std::mem::replace(&mut self.are_neighbours_listed, are_listed);
        (are_listed != were_listed).then_some(are_listed)
    }

    pub fn look_up(&self, topic: String) {
        let _dropped = self.lookups.try_send(topic);
    }

    pub fn next_listed_route(&self) -> Option<ListedRoute> {
        self.listed_routes.try_recv().ok()
    }

    /// Has every name server told of these topics, in place of the earlier ones.
    pub fn publish(&self, topics: Vec<TopicConfig>) {
        let topics = Arc::new(topics);
        for thread in &self.threads {
            let _outdated = thread.untaken.try_recv();
            thread
                .topics
                .try_send(topics.clone())
                .expect("only this thread fills the queue, and it is empty");
        }
    }

    /// How many of the name servers do not have this broker's routes.
    pub fn missed_servers(&self) -> usize {
        self.threads.iter().filter(|thread| !thread.is_registered.load(Ordering::Relaxed)).count()
    }

    /// Deregisters. A name server that is not told in time notices the closed connection.
    pub fn stop(&mut self) {
        let flags = Vec::from_iter(self.threads.drain(..).map(|thread| thread.is_registered));
        let deadline = Instant::now() + DEREGISTER_TIMEOUT;
        while flags.iter().any(|flag| flag.load(Ordering::Relaxed)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

/// The thread that keeps this broker registered with one name server.
struct Registrant {
    server: String,
    config: Config,
    identity: BrokerIdentity,
    history: EpochHistory,
    changes: Receiver<RoutedTopics>,
    is_registered: Arc<AtomicBool>,
    knows_neighbours: KnowsNeighbours,
    /// The topics that this server has been told of.
    registered_topics: BTreeSet<String>,
    wanted_routes: Receiver<String>,
    answers: Sender<ListedRoute>,
}

impl Registrant {
    fn run(mut self) {
        let Ok(mut topics) = self.changes.recv() else { return };
        let mut last_cause = String::new();
        while let Err(error) = self.stay_registered(&mut topics) {
            let cause = format!("{error:#}");
            let was_registered = self.is_registered.swap(false, Ordering::Relaxed);
            if was_registered || cause != last_cause {
                log::warn!(
                    "cannot register with the name server {}, and will keep trying: {cause}",
                    self.server
                );
            }
            last_cause = cause;
            match self.changes.recv_timeout(CHECK_INTERVAL) {
                Ok(newer) => topics = newer,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        self.is_registered.store(false, Ordering::Relaxed);
    }

    /// Registers over one connection until that fails, or until the broker stops.
    fn stay_registered(&mut self, topics: &mut RoutedTopics) -> Result<()> {
        let mut client = self.connect()?;
        let has_replicas = self.history.addresses.len() > 1;
        let renew_interval = if has_replicas { RENEW_INTERVAL_AMONG_REPLICAS } else { RENEW_INTERVAL };
        let mut changed_at = wall_time();
        let mut renew_at = Instant::now();
        loop {
            // This also fails if the server has closed the connection.
            let brokers = client.registered_brokers()?;
            self.knows_neighbours.store(Some(brokers.keys().any(|name| *name != self.identity.name)));
            if Instant::now() >= renew_at {
                self.register(&mut client, topics, changed_at)?;
                renew_at = Instant::now() + renew_interval;
            }
            for topic in self.wanted_routes.try_iter().take(MAX_QUEUED_LOOKUPS) {
                let queues = client.route(&topic)?;
                let _dropped = self.answers.try_send((topic, queues));
            }
            match self.changes.recv_timeout(CHECK_INTERVAL) {
                Ok(newer) => {
                    *topics = newer;
                    changed_at = wall_time();
                    renew_at = Instant::now();
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return self.call(&mut client, request::DEREGISTER, &[]);
                }
            }
        }
    }

    /// Connects, and claims the broker's name there unless another broker has it.
    fn connect(&self) -> Result<Client> {
        let mut client = Dialer { credentials: None, ..Dialer::of(&self.config)? }.dial(&self.server)?;
        client.reply_timeout = RESPONSE_TIMEOUT;
        let BrokerIdentity { name, cluster, route_address, .. } = &self.identity;
        if let Some(other) = client.brokers()?.remove(name)
            && !self.is_own(&other.address)
        {
            bail!("the broker at {} has the brokerName {name} there already", other.address);
        }
        let entry = format!("{cluster} {route_address}");
        client.call(
            request::PUT_NAME_SETTING,
            &registration::setting(BROKERS_NAMESPACE, name, &entry),
            &[],
        )?;
        Ok(client)
    }

    /// Whether an address that a name server lists is this broker's, or that of a replica which has led.
    fn is_own(&self, listed: &str) -> bool {
        let has_led =
            |(_, address)| self.history.addresses_with(self.identity.address).any(|own| own == address);
        listed == self.identity.route_address || resolve(listed).is_ok_and(has_led)
    }

    /// The server takes the topics only if `changed_at` is new to it.
    fn register(&mut self, client: &mut Client, topics: &[TopicConfig], changed_at: Time) -> Result<()> {
        let names = BTreeSet::from_iter(topics.iter().map(|topic| topic.name.clone()));
        let closed = self.withdraw(client, self.registered_topics.difference(&names))?;
        let body = registration::body(topics.iter().chain(&closed), changed_at, self.history.epoch());
        self.call(client, request::REGISTER, &body)?;
        self.registered_topics = names;
        if !self.is_registered.swap(true, Ordering::Relaxed) {
            log::info!("registered with the name server {}", self.server);
        }
        Ok(())
    }

    /// Deletes the routes of deleted topics.
    ///
    /// A server can forget a topic only for all brokers.
    /// So for a route that others share, this gives a closed topic to register instead.
    fn withdraw<'a>(
        &self,
        client: &mut Client,
        deleted: impl Iterator<Item = &'a String>,
    ) -> Result<Vec<TopicConfig>> {
        let mut closed = Vec::new();
        for topic in deleted {
            let route = client.route(topic)?;
            if route.iter().any(|queues| queues.broker_name != self.identity.name) {
                closed.push(TopicConfig { perm: 0, ..TopicConfig::new(TopicId::default(), topic, 0) });
            } else if !route.is_empty() {
                client.call(request::DELETE_ROUTE, &registration::route_of(topic), &[])?;
            }
        }
        Ok(closed)
    }

    /// Registers or deregisters, which take the same fields.
    fn call(&self, client: &mut Client, code: i32, body: &[u8]) -> Result<()> {
        client.call(code, &registration::fields(&self.identity, &self.identity.route_address, body), body)?;
        Ok(())
    }
}
