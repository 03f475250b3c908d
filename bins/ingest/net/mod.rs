//! The clients' connections: accepting them, keeping their buffers within limits, and writing to them.

mod admission;
mod connection;
mod io_threads;
mod lending;
mod memory;
mod outbox;
mod responses;
mod transport;
mod wire;

use std::collections::VecDeque;
use std::fmt;
use std::io;
use std::sync::Arc;

use duemq_core::{RateLimitedLog, SessionId};
use duemq_host::clock;
use duemq_host::config::Security;
use duemq_model::metrics::{Counter, Metrics};
use duemq_model::units::Position;
use duemq_remoting::adapter::Encoder;
use mio::Registry;
use rustc_hash::{FxHashMap, FxHashSet};
use rustls::ServerConfig;

use admission::Admission;
pub use admission::end_with_a_reset;
pub use connection::Connection;
pub use io_threads::IoThreads;
pub use lending::Returned;
pub use memory::BYTES_WHILE_SHORT;

use crate::reloaded::Reloaded;
use crate::settings::BrokerConf;

/// All open connections of clients. The core sees them through `duemq_core::Clients`.
pub struct Connections {
    /// In boxes, so that the table grows quickly.
    open: FxHashMap<SessionId, Box<Connection>>,
    /// The known connections that have closed, until the core is told.
    closed: VecDeque<SessionId>,
    admission: Admission,
    limits: Security,
    external_port: Option<u16>,
    /// The sum of what the connections hold in memory.
    buffered_bytes: usize,

    io_threads: IoThreads,
    encoder: Encoder,
    broker_conf: BrokerConf,
    /// How far the log was committed at the last flush.
    committed: Position,
    /// The connections with responses that wait for a commit.
    gated: FxHashSet<SessionId>,
    /// The connections with something to send.
    unflushed: FxHashSet<SessionId>,
    /// Those that were taken from `unflushed`, and not reached before the last flush had spent its budget.
    flushing: Vec<SessionId>,

    metrics: Metrics,
    warnings: RateLimitedLog,
}

/// What a leader takes its clients with.
pub struct ConnectionsSetup {
    pub listeners: Vec<std::net::TcpListener>,
    pub gateway_listener: std::os::unix::net::UnixListener,
    /// `None` if the broker has no certificate.
    pub tls: Option<Reloaded<Arc<ServerConfig>>>,
    pub limits: Security,
    /// The `externalListenPort`.
    pub external_port: Option<u16>,
    pub io_threads: IoThreads,
    pub encoder: Encoder,
    pub broker_conf: BrokerConf,
    pub metrics: Metrics,
}

impl Connections {
    pub fn new(setup: ConnectionsSetup, registry: &Registry) -> io::Result<Connections> {
        Ok(Connections {
            open: FxHashMap::default(),
            closed: VecDeque::new(),
            admission: Admission::new(setup.listeners, setup.gateway_listener, setup.tls, registry)?,
            limits: setup.limits,
            external_port: setup.external_port,
            buffered_bytes: 0,
            io_threads: setup.io_threads,
            encoder: setup.encoder,
            broker_conf: setup.broker_conf,
            committed: Position::default(),
            gated: FxHashSet::default(),
            unflushed: FxHashSet::default(),
            flushing: Vec::new(),
            metrics: setup.metrics,
            warnings: RateLimitedLog::default(),
        })
    }

    pub fn get(&self, id: SessionId) -> Option<&Connection> {
        self.open.get(&id).map(Box::as_ref)
    }

    pub fn get_mut(&mut self, id: SessionId) -> Option<&mut Connection> {
        self.open.get_mut(&id).map(Box::as_mut)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (SessionId, &mut Connection)> {
        self.open.iter_mut().map(|(&id, connection)| (id, connection.as_mut()))
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn broker_conf(&self) -> &BrokerConf {
        &self.broker_conf
    }

    pub fn close(&mut self, id: SessionId) {
        let Some(connection) = self.open.remove(&id) else { return };
        self.buffered_bytes -= connection.counted_bytes;
        if connection.is_known {
            self.closed.push_back(id);
        }
    }

    /// Closes a connection that does not speak the protocol.
    pub fn close_malformed(&mut self, id: SessionId, fault: &dyn fmt::Display) {
        self.close_with_warning(id, "malformed frames", fault);
    }

    /// Closes a connection that takes too much: of the open files, of the memory, or of time.
    fn evict(&mut self, id: SessionId, cause: &str) {
        self.metrics.add(Counter::DroppedConnections, 1);
        self.close_with_warning(id, "dropped connections", &cause);
    }

    fn close_with_warning(&mut self, id: SessionId, kind: &'static str, cause: &dyn fmt::Display) {
        if let Some(connection) = self.open.get(&id) {
            let text = format_args!("closed the connection from {}: {cause}", connection.session.peer);
            self.warnings.warn(clock::monotonic(), kind, text);
        }
        self.close(id);
    }

    /// Whether a connection has closed that the core has not been told of.
    pub fn has_closed(&self) -> bool {
        !self.closed.is_empty()
    }

    pub fn next_closed(&mut self) -> Option<SessionId> {
        self.closed.pop_front()
    }
}
