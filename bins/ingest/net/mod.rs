//! The clients' connections, and getting answers to them.

mod admission;
mod connection;
mod large_answers;
mod transport;

use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use crossbeam::channel::Receiver;
use duemq_host::config::Security;
use duemq_host::process::Budget;
use duemq_model::units::Position;
use duemq_remoting::Frame;
use duemq_remoting::frame::{Encoding, Fields, Kind, Outgoing};
use mio::net::TcpListener;
use mio::{Interest, Registry};
use rustc_hash::{FxHashMap, FxHashSet};
use rustls::ServerConfig;

use admission::recount;
pub use admission::{SHORT_RATION, end_with_a_reset};
pub use connection::Connection;
pub use large_answers::LargeAnswers;

use crate::access::Grant;
use crate::source::Source;

/// Never used twice, so a late answer cannot reach a newer connection.
pub type ClientId = u64;

/// Where an answer goes.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    pub client: ClientId,
    encoding: Encoding,
    opaque: i32,
    pub wants_answer: bool,
}

impl Caller {
    /// For work that the broker sets itself.
    pub const NOBODY: Caller = Caller { client: 0, encoding: Encoding::Json, opaque: 0, wants_answer: false };

    pub fn unanswered(self) -> Caller {
        Caller { wants_answer: false, ..self }
    }

    pub fn of(client: ClientId, frame: &Frame) -> Caller {
        Caller {
            client,
            encoding: frame.encoding,
            opaque: frame.opaque,
            wants_answer: frame.kind == Kind::Request,
        }
    }
}

#[derive(Default)]
pub struct Answer<'a> {
    pub code: i32,
    pub remark: &'a str,
    pub fields: &'a Fields<'a>,
    /// The answer is held until the log is committed up to here.
    pub gate: Position,
}

pub struct Clients {
    listeners: Vec<TcpListener>,
    /// In boxes, so that the table grows quickly.
    connections: FxHashMap<ClientId, Box<Connection>>,
    last_id: ClientId,
    committed: Position,
    holding: FxHashSet<ClientId>,
    unflushed: FxHashSet<ClientId>,
    /// Taken from `unflushed`, and not reached before the budget of the last flush was spent.
    flushing: Vec<ClientId>,
    limits: Security,
    tls: Option<Arc<ServerConfig>>,
    renewals: Receiver<Arc<ServerConfig>>,
    /// How many connections there may be.
    most: usize,
    /// These two are oldest first, and may name connections that have gone or become known.
    strangers: VecDeque<ClientId>,
    surplus: VecDeque<ClientId>,
    /// In all connections.
    pub buffered: usize,
    /// More connections wait to be accepted.
    pub has_backlog: bool,
    /// Known connections that have closed, until their members and waiting requests are removed.
    pub departed: VecDeque<ClientId>,
    /// Those that were closed for taking too much, with the cause.
    pub dropped: Vec<(SocketAddr, String)>,
}

impl Clients {
    /// `tls` is the certificate, and its renewals.
    pub fn new(
        sockets: Vec<std::net::TcpListener>,
        registry: &Registry,
        limits: &Security,
        tls: Option<(Arc<ServerConfig>, Receiver<Arc<ServerConfig>>)>,
    ) -> io::Result<Clients> {
        let (tls, renewals) = tls.unzip();
        let mut listeners = Vec::new();
        for socket in sockets {
            socket.set_nonblocking(true)?;
            let mut listener = TcpListener::from_std(socket);
            registry.register(&mut listener, Source::Listener.token(), Interest::READABLE)?;
            listeners.push(listener);
        }
        Ok(Clients {
            listeners,
            connections: FxHashMap::default(),
            last_id: 0,
            committed: Position::default(),
            holding: FxHashSet::default(),
            unflushed: FxHashSet::default(),
            flushing: Vec::new(),
            limits: limits.clone(),
            tls,
            renewals: renewals.unwrap_or_else(crossbeam::channel::never),
            most: 0,
            strangers: VecDeque::new(),
            surplus: VecDeque::new(),
            buffered: 0,
            has_backlog: false,
            departed: VecDeque::new(),
            dropped: Vec::new(),
        })
    }

    pub fn get(&mut self, id: ClientId) -> Option<&mut Connection> {
        self.connections.get_mut(&id).map(Box::as_mut)
    }

    pub fn grant(&self, id: ClientId) -> Option<&Grant> {
        self.connections.get(&id).map(|connection| &connection.grant)
    }

    /// Returns the connections for which `change` gave a new grant.
    pub fn regrant(&mut self, change: impl Fn(&Grant) -> Option<Grant>) -> FxHashSet<ClientId> {
        let changed = self.connections.iter_mut().filter_map(|(&id, connection)| {
            connection.grant = change(&connection.grant)?;
            Some(id)
        });
        changed.collect()
    }

    pub fn answer(&mut self, caller: Caller, answer: Answer, body: impl FnOnce(&mut Vec<u8>)) {
        let Some(connection) = self.connections.get_mut(&caller.client).filter(|_| caller.wants_answer)
        else {
            return;
        };
        let Answer { code, remark, fields, gate } = answer;
        let frame = Outgoing {
            encoding: caller.encoding,
            kind: Kind::Reply,
            code,
            opaque: caller.opaque,
            remark,
            fields,
        };
        if gate > self.committed {
            connection.hold(gate, |out| frame.write(out, body));
            self.holding.insert(caller.client);
        } else {
            frame.write(&mut connection.unsent, body);
            self.unflushed.insert(caller.client);
        }
        recount(connection, &mut self.buffered);
    }

    /// A request of the broker's own. With an `opaque`, the client answers it. Says whether it is on its way.
    #[must_use]
    pub fn tell(
        &mut self,
        id: ClientId,
        code: i32,
        opaque: Option<i32>,
        fields: &Fields,
        body: &[u8],
    ) -> bool {
        let is_congested = self.is_congested(id);
        let Some(connection) = self.connections.get_mut(&id).filter(|_| !is_congested) else {
            return false;
        };
        let (kind, opaque) = opaque.map_or((Kind::OneWay, 0), |opaque| (Kind::Request, opaque));
        Outgoing { encoding: connection.encoding, kind, code, opaque, remark: "", fields }
            .write(&mut connection.unsent, |out| out.extend_from_slice(body));
        self.unflushed.insert(id);
        true
    }

    pub fn by_peer(&self) -> HashMap<SocketAddr, ClientId> {
        self.connections.iter().map(|(&id, connection)| (connection.peer, id)).collect()
    }

    pub fn peer(&self, id: ClientId) -> Option<SocketAddr> {
        self.connections.get(&id).map(|connection| connection.peer)
    }

    pub fn mark_writable(&mut self, id: ClientId) {
        if self.connections.get(&id).is_some_and(|connection| connection.has_unsent()) {
            self.unflushed.insert(id);
        }
    }

    /// Sends what is ready, with the answers that waited for the log to be committed this far.
    pub fn flush(&mut self, committed: Position) {
        if std::mem::replace(&mut self.committed, committed) != committed {
            self.holding.retain(|id| {
                let Some(connection) = self.connections.get_mut(id) else { return false };
                if connection.open_gates(committed) {
                    self.unflushed.insert(*id);
                }
                connection.holds_answers()
            });
        }
        let mut budget = Budget::default();
        while self.has_more_to_flush() && !budget.is_spent() {
            let Some(id) = self.flushing.pop() else {
                self.flushing.extend(self.unflushed.drain());
                continue;
            };
            let Some(connection) = self.connections.get_mut(&id) else { continue };
            if connection.flush().is_err() {
                // What it sent before it went may still be in the socket, and is read before the close.
                connection.drop_unsent();
            }
            recount(connection, &mut self.buffered);
        }
        self.shed();
    }

    /// Whether `flush` has to be called again without waiting for an event.
    pub fn has_more_to_flush(&self) -> bool {
        !self.flushing.is_empty() || !self.unflushed.is_empty()
    }

    pub fn count(&self) -> usize {
        self.connections.len()
    }

    pub fn has_unsent(&self) -> bool {
        self.connections.values().any(|connection| connection.has_unsent())
    }

    pub fn close(&mut self, id: ClientId) {
        if let Some(connection) = self.connections.remove(&id) {
            self.buffered -= connection.counted;
            self.departed.extend(connection.is_known.then_some(id));
        }
    }
}
