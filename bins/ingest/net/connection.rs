//! One client's socket and buffers.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::time::Instant;

use super::transport::Transport;
use crate::access::Grant;
use duemq_model::units::Position;
use duemq_remoting::frame::Encoding;

pub struct Connection {
    pub transport: Transport,
    pub peer: SocketAddr,
    /// Of its latest request.
    pub grant: Grant,
    /// It has made a request, and with access control, shown an account.
    pub is_known: bool,
    /// It came when there were too many. It is told so, and closed.
    pub is_surplus: bool,
    pub opened: Instant,
    /// Since then, a frame or a handshake has waited for the client.
    pub unfinished_since: Option<Instant>,
    /// Its part in the total of what is buffered.
    pub(super) counted: usize,
    /// That of its latest request, which the broker's own requests follow.
    pub encoding: Encoding,
    /// Its latest request was the C++ client's, or that of the Python client that wraps it.
    pub is_cpp: bool,
    pub last_heard: Instant,
    /// Read, and not handled yet.
    pub unread: Vec<u8>,
    /// How much of a refused frame is still to come.
    pub to_skip: usize,
    /// The socket may have more. It is edge-triggered, so this holds until a read says otherwise.
    pub readable: bool,
    /// The client has closed its side, so a short read no longer means that the socket is empty.
    pub hung_up: bool,
    /// Requests of this connection that wait for delivery or for a message.
    pub waiting: usize,
    pub waiting_bytes: usize,
    /// Those that are being carried out in steps.
    pub long_requests: usize,
    /// The bytes of its requests that wait behind a look-up.
    pub in_line: usize,
    /// The bytes of messages in the answer to its latest pull, as a guess at the next.
    pub pulled_bytes: Option<usize>,
    pub unsent: Vec<u8>,
    sent: usize,
    /// Answers that wait for a commit, and for each commit how many bytes it frees.
    held: Vec<u8>,
    gates: VecDeque<(Position, usize)>,
}

impl Connection {
    pub fn new(transport: Transport, peer: SocketAddr) -> Connection {
        Connection {
            transport,
            peer,
            grant: Grant::default(),
            is_known: false,
            is_surplus: false,
            opened: Instant::now(),
            unfinished_since: None,
            counted: 0,
            waiting_bytes: 0,
            encoding: Encoding::default(),
            is_cpp: false,
            last_heard: Instant::now(),
            unread: Vec::new(),
            to_skip: 0,
            readable: false,
            hung_up: false,
            waiting: 0,
            long_requests: 0,
            in_line: 0,
            pulled_bytes: None,
            unsent: Vec::new(),
            sent: 0,
            held: Vec::new(),
            gates: VecDeque::new(),
        }
    }

    /// The end of the stream is an error.
    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (read, has_more) = self.transport.read(buffer)?;
        self.readable = has_more || (self.hung_up && read > 0);
        Ok(read)
    }

    /// What stands between its next request and the answer.
    pub fn backlog(&self) -> usize {
        self.unsent.len() - self.sent + self.held.len() + self.in_line
    }

    pub fn buffered(&self) -> usize {
        let buffers = self.unread.capacity() + self.unsent.capacity() + self.held.capacity();
        buffers + self.in_line + self.waiting_bytes + self.transport.buffered()
    }

    /// Its rank when memory runs out. What only waits for the broker counts for little, since a slow disk is not the client's fault.
    pub fn blame(&self) -> usize {
        let waits_for_client = self.unfinished_since.is_some() || self.has_unsent();
        let excused = self.held.capacity() + if waits_for_client { 0 } else { self.unread.capacity() };
        self.buffered() - excused + excused / 64
    }

    pub fn holds_answers(&self) -> bool {
        !self.gates.is_empty()
    }

    /// Keeps what `write` produces until the log is committed up to `gate`.
    pub fn hold(&mut self, gate: Position, write: impl FnOnce(&mut Vec<u8>)) {
        let before = self.held.len();
        write(&mut self.held);
        let len = self.held.len() - before;
        match self.gates.back_mut() {
            Some((last, bytes)) if *last == gate => *bytes += len,
            _ => self.gates.push_back((gate, len)),
        }
    }

    /// Says whether that freed anything.
    pub fn open_gates(&mut self, committed: Position) -> bool {
        let mut freed = 0;
        while let Some((_, bytes)) = self.gates.pop_front_if(|(gate, _)| *gate <= committed) {
            freed += bytes;
        }
        if self.unsent.is_empty() && freed == self.held.len() {
            // It spares a copy, which takes milliseconds for a large answer.
            std::mem::swap(&mut self.unsent, &mut self.held);
        } else {
            self.unsent.extend_from_slice(&self.held[..freed]);
            self.held.drain(..freed);
        }
        freed > 0
    }

    /// Sends as much as the socket takes.
    pub fn flush(&mut self) -> io::Result<()> {
        self.sent += self.transport.write(&self.unsent[self.sent..])?;
        if self.sent >= self.unsent.len() / 2 {
            self.unsent.drain(..std::mem::take(&mut self.sent));
        }
        Ok(())
    }

    pub fn drop_unsent(&mut self) {
        (self.unsent, self.sent) = (Vec::new(), 0);
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty() || self.transport.has_unsent()
    }

    pub fn shrink(&mut self) {
        for buffer in [&mut self.unread, &mut self.unsent, &mut self.held] {
            buffer.shrink_to(2 * buffer.len());
        }
    }
}
