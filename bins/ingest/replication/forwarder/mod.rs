//! A follower's clients. The follower answers for routes itself, and passes every other request on to the
//! leader, so a client with an old route is served too.

mod relay;

use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail, ensure};
use duemq_client::Client;
use duemq_client::Dialer;
use duemq_core::routes::routes_of_topic;
use duemq_host::config::Config;
use duemq_host::replication::connection::proof;
use duemq_remoting::Frame;
use duemq_remoting::adapter::{ForwardedClient, route_body};
use duemq_remoting::codes::request;
use duemq_remoting::frame::Kind;
use duemq_remoting::gateway::INCLUDES_LEADERLESS;

use super::elector::ElectionState;
use super::lock;
use crate::net::end_with_a_reset;
use relay::Relay;

/// Each connection has a thread.
const MAX_CONNECTIONS: usize = 4096;
const THREAD_STACK_BYTES: usize = 256 << 10;

/// Where requests are passed on to.
#[derive(Clone, PartialEq)]
pub enum Upstream {
    Unknown,
    /// The leader's host and `listenPort`.
    At(String),
    /// This broker has been promoted, and the connections that it had as a follower stay as they are.
    Here,
}

/// What the threads of a follower's connections share.
pub struct Forwarder {
    config: Config,
    /// `None` without etcd, where only the leader knows routes.
    election: Option<Arc<Mutex<ElectionState>>>,
    upstream: Mutex<Upstream>,
    connections: AtomicUsize,
    /// The bytes that all connections hold of unfinished requests.
    buffered: AtomicUsize,
}

impl Forwarder {
    pub fn new(config: &Config, election: Option<Arc<Mutex<ElectionState>>>) -> Arc<Forwarder> {
        Arc::new(Forwarder {
            config: config.clone(),
            election,
            upstream: Mutex::new(Upstream::Unknown),
            connections: AtomicUsize::new(0),
            buffered: AtomicUsize::new(0),
        })
    }

    pub fn set_upstream(&self, upstream: Upstream) {
        *lock(&self.upstream) = upstream;
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }

    /// Gives a client's connection its thread, unless there are too many.
    pub fn admit(self: &Arc<Self>, socket: TcpStream, from: SocketAddr) -> Result<()> {
        let limit = MAX_CONNECTIONS.min(self.config.security.max_connections);
        ensure!(self.connections() < limit, "a follower takes {limit} connections");
        end_with_a_reset(&socket)?;
        let forwarder = self.clone();
        let serve = move || {
            let client = SocketAddr::new(from.ip().to_canonical(), from.port());
            let Err(error) = Relay::accept(&forwarder, socket, client).and_then(Relay::run);
            log::debug!("the connection from {from} has ended: {error:#}");
            forwarder.connections.fetch_sub(1, Ordering::Relaxed);
        };
        self.connections.fetch_add(1, Ordering::Relaxed);
        if let Err(error) = std::thread::Builder::new().stack_size(THREAD_STACK_BYTES).spawn(serve) {
            self.connections.fetch_sub(1, Ordering::Relaxed);
            return Err(error.into());
        }
        Ok(())
    }

    fn upstream(&self) -> Upstream {
        lock(&self.upstream).clone()
    }

    /// The body that answers a `ROUTE` request, if etcd knows the topic.
    fn route(&self, frame: &Frame) -> Option<String> {
        let topic = frame.get("topic")?;
        let groups = lock(self.election.as_ref()?).groups();
        let routes = routes_of_topic(&groups, topic, None, frame.is_true(INCLUDES_LEADERLESS));
        route_body(&self.config.cluster_name, &routes, frame)
    }

    /// Connects to the leader, and tells it whose requests will follow, for its ACL.
    fn dial(&self, upstream: &Upstream, client: SocketAddr) -> Result<Client> {
        let dialer = Dialer { credentials: None, ..Dialer::of(&self.config)? };
        let mut leader = match upstream {
            Upstream::Unknown => bail!("the group has no leader now"),
            Upstream::At(address) => dialer.dial(address)?,
            Upstream::Here => dialer.dial_at(&self.config.network.host(), self.config.network.local())?,
        };
        let client = client.to_string();
        let signature = proof(&self.config.replication, ForwardedClient::ADDRESS_FIELD, client.as_bytes());
        let fields = ForwardedClient { address: &client, proof: &signature }.fields();
        leader.post(Kind::OneWay, request::FORWARDED, &fields, &[]);
        Ok(leader)
    }
}
