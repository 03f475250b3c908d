//! The clients' connections: accepting them, and getting answers to them.

mod connection;

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Instant;

use duemq::limits;
use duemq::units::Position;
use duemq::wire::Frame;
use duemq::wire::frame::{Encoding, Fields, Kind, Outgoing};
use mio::net::TcpListener;
use mio::{Interest, Registry};
use nix::libc::linger;
use nix::sys::socket::{setsockopt, sockopt};
use rustc_hash::{FxHashMap, FxHashSet};

pub use connection::Connection;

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
    connections: FxHashMap<ClientId, Connection>,
    last_id: ClientId,
    committed: Position,
    holding: FxHashSet<ClientId>,
    unflushed: FxHashSet<ClientId>,
    /// Closed since the broker last looked.
    pub departed: Vec<ClientId>,
}

impl Clients {
    pub fn new(sockets: Vec<std::net::TcpListener>, registry: &Registry) -> io::Result<Clients> {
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
            departed: Vec::new(),
        })
    }

    /// After an error, such as too many open files, the rest wait for the next call.
    pub fn accept(&mut self, registry: &Registry) -> io::Result<()> {
        for listener in &self.listeners {
            loop {
                let (mut socket, peer) = match listener.accept() {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                    Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
                    accepted => accepted?,
                };
                socket.set_nodelay(true)?;
                // On a reset the Java client fails its open requests at once and sends them again.
                // After an orderly close it would wait for their timeouts, which leaves no time to retry.
                setsockopt(&socket, sockopt::Linger, &linger { l_onoff: 1, l_linger: 0 })?;
                self.last_id += 1;
                let token = Source::Client(self.last_id).token();
                registry.register(&mut socket, token, Interest::READABLE | Interest::WRITABLE)?;
                self.connections.insert(
                    self.last_id,
                    Connection::new(socket, (peer.ip().to_canonical(), peer.port()).into()),
                );
            }
        }
        Ok(())
    }

    pub fn get(&mut self, id: ClientId) -> Option<&mut Connection> {
        self.connections.get_mut(&id)
    }

    pub fn is_congested(&self, id: ClientId) -> bool {
        self.connections.get(&id).is_some_and(Connection::is_congested)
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
    }

    /// A request of the broker's own. With an `opaque`, the client answers it. Says whether it is on its way.
    pub fn tell(
        &mut self,
        id: ClientId,
        code: i32,
        opaque: Option<i32>,
        fields: &Fields,
        body: &[u8],
    ) -> bool {
        let Some(connection) = self.connections.get_mut(&id).filter(|connection| !connection.is_congested())
        else {
            return false;
        };
        let (kind, opaque) = opaque.map_or((Kind::OneWay, 0), |opaque| (Kind::Request, opaque));
        Outgoing { encoding: connection.encoding, kind, code, opaque, remark: "", fields }
            .write(&mut connection.unsent, |out| out.extend_from_slice(body));
        self.unflushed.insert(id);
        true
    }

    pub fn connection_from(&self, peer: SocketAddr) -> Option<ClientId> {
        self.connections.iter().find(|(_, connection)| connection.peer == peer).map(|(&id, _)| id)
    }

    pub fn peer(&self, id: ClientId) -> Option<SocketAddr> {
        self.connections.get(&id).map(|connection| connection.peer)
    }

    pub fn mark_writable(&mut self, id: ClientId) {
        if self.connections.get(&id).is_some_and(Connection::has_unsent) {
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
        for id in self.unflushed.drain() {
            if self.connections.get_mut(&id).is_some_and(|connection| connection.flush().is_err()) {
                // What it sent before it went may still be in the socket, and is read before the close.
                self.connections.entry(id).and_modify(Connection::drop_unsent);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.connections.is_empty()
    }

    pub fn has_unsent(&self) -> bool {
        self.connections.values().any(Connection::has_unsent)
    }

    pub fn close(&mut self, id: ClientId) {
        if self.connections.remove(&id).is_some() {
            self.departed.push(id);
        }
    }

    /// Closes silent connections, and takes back the memory of quiet ones.
    pub fn tidy(&mut self, now: Instant) {
        self.connections.values_mut().for_each(Connection::shrink);
        let silent = self
            .connections
            .extract_if(|_, connection| now - connection.last_heard >= limits::CONNECTION_IDLE);
        self.departed.extend(silent.map(|(id, _)| id));
    }
}
