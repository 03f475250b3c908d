//! One client's socket and buffers.

use std::cell::Cell;
use std::io;
use std::net::SocketAddr;

use duemq_core::{ConnectionPath, Session};
use duemq_model::units::Monotonic;
use duemq_remoting::adapter::ConnectionState;

use super::outbox::Outbox;
use super::transport::{Transport, canonical};
use crate::gateway::GatewayTrust;
use crate::lines::LineId;

pub struct Connection {
    /// The core's part of the connection.
    pub session: Session,
    /// The adapter's part.
    pub protocol: ConnectionState,
    pub transport: Transport,
    pub(super) outbox: Outbox,

    /// The client has made a request, and under access control, has shown an account.
    pub is_known: bool,
    /// The connection came when there were too many. Its requests are refused, and it is soon closed.
    pub is_surplus: bool,
    pub gateway_trust: GatewayTrust,
    /// The line in which it waits to be read, which goes by the topic of its last send.
    pub line: Cell<LineId>,
    pub(super) opened: Monotonic,
    pub last_heard: Monotonic,
    /// Since when a frame or a TLS handshake has waited for the client to go on.
    pub unfinished_since: Option<Monotonic>,

    /// What has been read from the socket and not handled yet.
    pub unread: Vec<u8>,
    /// How much of a refused frame is still to come, and will be thrown away.
    pub bytes_to_skip: usize,
    /// The socket may have more. Its events are edge-triggered, so this holds until a read says otherwise.
    is_readable: bool,
    /// The client has closed its side, so a short read no longer means that the socket is empty.
    has_hung_up: bool,
    /// This connection's part in the total of what is buffered.
    pub(super) counted_bytes: usize,
}

impl Connection {
    pub(super) fn new(transport: Transport, peer: SocketAddr, now: Monotonic) -> Connection {
        Connection {
            session: Session::new(peer),
            protocol: ConnectionState::default(),
            transport,
            outbox: Outbox::default(),
            is_known: false,
            is_surplus: false,
            gateway_trust: GatewayTrust::None,
            line: Cell::default(),
            opened: now,
            last_heard: now,
            unfinished_since: None,
            unread: Vec::new(),
            bytes_to_skip: 0,
            is_readable: false,
            has_hung_up: false,
            counted_bytes: 0,
        }
    }

    /// The way by which the client reaches this broker. `None` if the socket has failed, or is the gateway's.
    pub fn path(&self) -> Option<ConnectionPath> {
        let socket = self.transport.tcp_socket()?;
        let local = socket.local_addr().ok()?;
        let remote = canonical(socket.peer_addr().ok()?);
        let client = self.session.peer;
        Some(ConnectionPath { client, local, follower: (remote != client).then_some(remote.ip()) })
    }

    pub fn is_readable(&self) -> bool {
        self.is_readable
    }

    pub fn mark_readable(&mut self, has_hung_up: bool) {
        self.is_readable = true;
        self.has_hung_up |= has_hung_up;
    }

    /// Reads into `buffer`, and gives what is not to be skipped. The end of the stream is an error.
    pub fn read<'a>(&mut self, buffer: &'a mut [u8]) -> io::Result<&'a [u8]> {
        let read = self.transport.read(buffer)?;
        self.is_readable = read.may_have_more || (self.has_hung_up && read.len > 0);
        let skipped = read.len.min(self.bytes_to_skip);
        self.bytes_to_skip -= skipped;
        Ok(&buffer[skipped..read.len])
    }

    /// Sends as much as the socket takes.
    pub(super) fn flush(&mut self) {
        match self.transport.write(self.outbox.unsent()) {
            Ok(len) => self.outbox.advance(len),
            // What the client sent before it went may still be in the socket, so only a read closes it.
            Err(_) => self.outbox.discard_unsent(),
        }
    }

    pub(super) fn has_unsent(&self) -> bool {
        !self.outbox.unsent().is_empty() || self.transport.has_unsent()
    }

    /// The bytes that stand between the connection's next request and its response.
    pub(super) fn backlog_bytes(&self) -> usize {
        self.outbox.len() + self.session.queued_bytes()
    }

    fn buffered_bytes(&self) -> usize {
        self.unread.capacity()
            + self.outbox.capacity()
            + self.session.held_bytes()
            + self.transport.buffered_bytes()
    }

    /// Brings this connection's part in `total` up to date.
    pub(super) fn recount(&mut self, total: &mut usize) {
        *total -= self.counted_bytes;
        self.counted_bytes = self.buffered_bytes();
        *total += self.counted_bytes;
    }

    /// The connection's rank when memory runs out.
    ///
    /// What only waits for the broker counts for little, because a slow disk is not the client's fault.
    pub(super) fn blame(&self) -> usize {
        let waits_for_client = self.unfinished_since.is_some() || self.has_unsent();
        let mut excused = self.outbox.held_capacity();
        if !waits_for_client {
            excused += self.unread.capacity();
        }
        self.buffered_bytes() - excused + excused / 64
    }

    pub(super) fn shrink_buffers(&mut self) {
        self.unread.shrink_to(2 * self.unread.len());
        self.outbox.shrink();
    }
}
