//! One client's socket and buffers.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::time::Instant;

use duemq::limits;
use duemq::units::{KIB, Position};
use duemq::wire::frame::Encoding;
use mio::net::TcpStream;

/// What an idle connection may keep of a buffer that a burst has grown.
const KEPT_CAPACITY: usize = 4 * KIB as usize;

pub struct Connection {
    socket: TcpStream,
    pub peer: SocketAddr,
    /// That of its latest request, which the broker's own requests follow.
    pub encoding: Encoding,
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
    /// The bytes of its requests that wait behind a look-up.
    pub in_line: usize,
    pub unsent: Vec<u8>,
    sent: usize,
    /// Answers that wait for a commit, and for each commit how many bytes it frees.
    held: Vec<u8>,
    gates: VecDeque<(Position, usize)>,
}

impl Connection {
    pub fn new(socket: TcpStream, peer: SocketAddr) -> Connection {
        Connection {
            socket,
            peer,
            encoding: Encoding::default(),
            last_heard: Instant::now(),
            unread: Vec::new(),
            to_skip: 0,
            readable: false,
            hung_up: false,
            waiting: 0,
            in_line: 0,
            unsent: Vec::new(),
            sent: 0,
            held: Vec::new(),
            gates: VecDeque::new(),
        }
    }

    /// The end of the stream is an error.
    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.socket.read(buffer) {
            Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
            Ok(read) => {
                self.readable = read == buffer.len() || self.hung_up;
                Ok(read)
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.readable = false;
                Ok(0)
            }
            Err(error) => Err(error),
        }
    }

    pub fn is_congested(&self) -> bool {
        self.unsent.len() - self.sent + self.held.len() + self.in_line >= limits::UNSENT_PER_CONNECTION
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
        self.unsent.extend_from_slice(&self.held[..freed]);
        self.held.drain(..freed);
        freed > 0
    }

    /// Sends as much as the socket takes.
    pub fn flush(&mut self) -> io::Result<()> {
        while self.sent < self.unsent.len() {
            match self.socket.write(&self.unsent[self.sent..]) {
                Ok(written) => self.sent += written,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        if self.sent >= self.unsent.len() / 2 {
            self.unsent.drain(..std::mem::take(&mut self.sent));
        }
        Ok(())
    }

    pub fn drop_unsent(&mut self) {
        (self.unsent, self.sent) = (Vec::new(), 0);
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    pub fn shrink(&mut self) {
        for buffer in [&mut self.unread, &mut self.unsent, &mut self.held] {
            if buffer.is_empty() {
                buffer.shrink_to(KEPT_CAPACITY);
            }
        }
    }
}
