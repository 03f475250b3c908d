//! Accepting connections within the limit on their number, and closing those that are silent or slow.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use duemq_core::SessionId;
use duemq_host::clock;
use duemq_model::limits;
use duemq_model::units::Monotonic;
use mio::net::{TcpListener, TcpStream, UnixListener};
use mio::{Interest, Registry};
use nix::libc::linger;
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::socket::{setsockopt, sockopt};
use rustls::ServerConfig;

use super::connection::Ends;
use super::transport::Transport;
use super::{Connection, Connections};
use crate::event_source::EventSource;
use crate::reloaded::Reloaded;

/// For each port, so that a crowd at the door keeps no release waiting.
const ACCEPTS_PER_TURN: usize = 32;
/// Connections that opened together may fall silent together, and each close is a system call.
const CLOSES_PER_TIDY: usize = 128;
/// This many connections beyond the limit are accepted, only to tell their clients of it.
const SURPLUS_MAX: usize = 32;
/// A new connection has this long to make a request, before its place can go to another.
const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(1);

/// The ports, and the connections that are first to lose their places.
pub(super) struct Admission {
    listeners: Vec<TcpListener>,
    gateway_listener: UnixListener,
    tls: Option<Reloaded<Arc<ServerConfig>>>,
    /// More connections may be waiting to be accepted.
    has_backlog: bool,
    last_id: SessionId,
    /// How many connections there may be, by `maxConnections` and by the limit on open files.
    max_connections: usize,
    /// The connections that have made no request, oldest first. Some may have gone or made one by now.
    unknown: VecDeque<SessionId>,
    /// The connections beyond the limit, oldest first. Some may have gone by now.
    surplus: VecDeque<SessionId>,
}

/// Why upkeep closes a connection.
enum Expiry {
    /// It came beyond the limit, and has had its time to learn of that.
    Surplus,
    UnfinishedFrame,
    Idle,
}

impl Admission {
    pub fn new(
        sockets: Vec<std::net::TcpListener>,
        gateway_socket: std::os::unix::net::UnixListener,
        tls: Option<Reloaded<Arc<ServerConfig>>>,
        registry: &Registry,
    ) -> io::Result<Admission> {
        let mut listeners = Vec::new();
        for socket in sockets {
            socket.set_nonblocking(true)?;
            let mut listener = TcpListener::from_std(socket);
            registry.register(&mut listener, EventSource::Listener.token(), Interest::READABLE)?;
            listeners.push(listener);
        }
        gateway_socket.set_nonblocking(true)?;
        let mut gateway_listener = UnixListener::from_std(gateway_socket);
        registry.register(&mut gateway_listener, EventSource::Listener.token(), Interest::READABLE)?;
        Ok(Admission {
            listeners,
            gateway_listener,
            tls,
            has_backlog: false,
            last_id: 0,
            max_connections: 0,
            unknown: VecDeque::new(),
            surplus: VecDeque::new(),
        })
    }
}

impl Connections {
    /// Whether `accept` has to be called without waiting for an event.
    pub fn has_backlog(&self) -> bool {
        self.admission.has_backlog
    }

    pub fn note_backlog(&mut self) {
        self.admission.has_backlog = true;
    }

    /// Accepts one turn's share of connections.
    /// `reserved_files` are kept free for the log and the other processes.
    pub fn accept(&mut self, registry: &Registry, reserved_files: usize) {
        self.admission.has_backlog = false;
        if let Err(error) = self.try_accept(registry, reserved_files) {
            let text = format_args!("cannot accept a connection: {error}");
            self.warnings.warn(clock::monotonic(), "connections left waiting", text);
        }
    }

    /// After an error, the other connections wait for the next call.
    fn try_accept(&mut self, registry: &Registry, reserved_files: usize) -> io::Result<()> {
        let (max_files, _) = getrlimit(Resource::RLIMIT_NOFILE)?;
        let files_for_clients = (max_files as usize).saturating_sub(reserved_files + SURPLUS_MAX);
        self.admission.max_connections = self.limits.max_connections.min(files_for_clients);
        self.admit_gateway(registry)?;
        for port in 0..self.admission.listeners.len() {
            for count in 1..=ACCEPTS_PER_TURN {
                let (socket, peer) = match self.admission.listeners[port].accept() {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                    Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
                    accepted => accepted?,
                };
                self.admission.has_backlog |= count == ACCEPTS_PER_TURN;
                self.admit(socket, peer, registry)?;
            }
        }
        Ok(())
    }

    /// The gateway opens only a few connections, and they have a place however many others there are.
    fn admit_gateway(&mut self, registry: &Registry) -> io::Result<()> {
        loop {
            let mut socket = match self.admission.gateway_listener.accept() {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                accepted => accepted?.0,
            };
            self.admission.last_id += 1;
            let id = self.admission.last_id;
            let token = EventSource::Client(id).token();
            registry.register(&mut socket, token, Interest::READABLE | Interest::WRITABLE)?;
            self.open
                .insert(id, Box::new(Connection::new(Transport::local(socket), None, clock::monotonic())));
        }
    }

    fn admit(&mut self, mut socket: TcpStream, peer: SocketAddr, registry: &Registry) -> io::Result<()> {
        socket.set_nodelay(true)?;
        end_with_a_reset(&socket)?;
        let ends = Ends { local: socket.local_addr()?, remote: canonical(peer) };
        let now = clock::monotonic();
        let has_place = self.make_room(now);
        self.admission.last_id += 1;
        let id = self.admission.last_id;
        registry.register(
            &mut socket,
            EventSource::Client(id).token(),
            Interest::READABLE | Interest::WRITABLE,
        )?;
        let tls = self.admission.tls.as_ref().map(|tls| tls.current.clone());
        let mut connection = Connection::new(Transport::new(socket, tls), Some(ends), now);
        connection.is_surplus = !has_place;
        connection.protocol.is_external = self.external_port == Some(ends.local.port());
        self.open.insert(id, Box::new(connection));
        if has_place {
            self.admission.unknown.push_back(id);
        } else {
            self.admission.surplus.push_back(id);
        }
        Ok(())
    }

    /// Says whether a new connection has a place. It may get that of the oldest which has asked for nothing.
    fn make_room(&mut self, now: Monotonic) -> bool {
        self.admission.surplus.retain(|id| self.open.contains_key(id));
        while self.open.len() - self.admission.surplus.len() >= self.admission.max_connections {
            let Some(id) = self.take_overdue_unknown(now) else {
                self.make_room_for_surplus();
                return false;
            };
            self.evict(id, &format!("it had asked for nothing, and {}", self.crowding()));
        }
        true
    }

    /// The oldest connection that has made no request, if it has had the time for one.
    fn take_overdue_unknown(&mut self, now: Monotonic) -> Option<SessionId> {
        let unknown = &mut self.admission.unknown;
        while let Some(id) = unknown.front() {
            match self.open.get(id).filter(|connection| !connection.is_known) {
                Some(connection) if now - connection.opened < FIRST_REQUEST_TIMEOUT => return None,
                Some(_) => return unknown.pop_front(),
                None => unknown.pop_front(),
            };
        }
        None
    }

    fn make_room_for_surplus(&mut self) {
        if self.admission.surplus.len() == SURPLUS_MAX
            && let Some(oldest) = self.admission.surplus.pop_front()
        {
            self.evict(oldest, &self.crowding());
        }
    }

    /// Why a connection beyond the limit is refused.
    pub fn crowding(&self) -> String {
        let max = self.admission.max_connections;
        let bound =
            if max < self.limits.max_connections { "the limit on open files" } else { "maxConnections" };
        format!("the broker has {max} connections, which is all that {bound} allows")
    }

    /// Upkeep: closes silent and slow connections, takes back the memory of quiet ones,
    /// and renews the certificate.
    ///
    /// Says whether more connections may be left to close.
    pub fn tidy(&mut self, now: Monotonic) -> bool {
        self.warnings.tick(now);
        self.shrink_buffers();
        if let Some(tls) = &mut self.admission.tls {
            tls.refresh();
        }
        self.admission.unknown.retain(|id| self.open.get(id).is_some_and(|connection| !connection.is_known));

        let expiries =
            self.open.iter().filter_map(|(&id, connection)| Some((id, self.expiry_of(connection, now)?)));
        let expired = Vec::from_iter(expiries.take(CLOSES_PER_TIDY));
        let may_have_more = expired.len() == CLOSES_PER_TIDY;
        for (id, expiry) in expired {
            match expiry {
                Expiry::Surplus => self.evict(id, &self.crowding()),
                Expiry::UnfinishedFrame => {
                    let seconds = self.limits.frame_time.as_secs();
                    self.evict(
                        id,
                        &format!("it did not finish a frame within {seconds} s (maxFrameSeconds)"),
                    );
                }
                Expiry::Idle => self.close(id),
            }
        }
        may_have_more
    }

    fn expiry_of(&self, connection: &Connection, now: Monotonic) -> Option<Expiry> {
        if connection.is_surplus && now - connection.opened >= FIRST_REQUEST_TIMEOUT {
            Some(Expiry::Surplus)
        } else if connection.unfinished_since.is_some_and(|since| now - since >= self.limits.frame_time) {
            Some(Expiry::UnfinishedFrame)
        } else if now - connection.last_heard >= limits::CONNECTION_IDLE {
            Some(Expiry::Idle)
        } else {
            None
        }
    }
}

/// An IPv4 address as itself, also when a socket for IPv6 has accepted it.
fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}

/// Makes closing the socket reset its connection.
///
/// On a reset the Java client fails its open requests at once and sends them again.
/// After an orderly close it would wait for their timeouts, which leaves no time to retry.
pub fn end_with_a_reset(socket: &impl AsFd) -> io::Result<()> {
    Ok(setsockopt(socket, sockopt::Linger, &linger { l_onoff: 1, l_linger: 0 })?)
}
