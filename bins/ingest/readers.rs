//! Reads the connections in turn, so that no client keeps the others or a release waiting for long.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use duemq_core::SessionId;
use duemq_model::units::{KIB, Monotonic};
use duemq_remoting::Malformed;
use duemq_remoting::frame::Extent;
use rustc_hash::FxHashSet;

use crate::driver::Driver;
use crate::lines::Lines;
use crate::net::Connection;
use crate::requests::{Pause, RequestHandler};

const READ_BYTES_MAX: usize = 256 * KIB as usize;
/// The known and the unknown connections each get this much of a turn.
/// The first senders then have their responses while the rest are read.
const BYTES_PER_TURN: usize = 32 * KIB as usize;
/// The same limit for requests that are short and take long, and for TLS handshakes.
const TIME_PER_TURN: Duration = Duration::from_micros(500);

/// The connections that have something to read or to handle.
pub struct Readers {
    /// The connections that have made a request before. A crowd of new ones cannot keep these waiting.
    known: Lines,
    unknown: Lines,
    /// The connections in any line.
    queued: FxHashSet<SessionId>,
    /// The connections whose next request adds messages, while the log has no room for that.
    awaiting_room: FxHashSet<SessionId>,
    /// The connections that have not read their responses, or have a long request under way.
    held_back: FxHashSet<SessionId>,
    /// What one read fills. Whole frames are handled straight from here.
    buffer: Vec<u8>,
}

/// Why a connection has to be closed.
enum Ending {
    /// The client has gone.
    Closed,
    Malformed(Malformed),
}

impl From<Malformed> for Ending {
    fn from(malformed: Malformed) -> Ending {
        Ending::Malformed(malformed)
    }
}

impl Default for Readers {
    fn default() -> Readers {
        Readers {
            known: Lines::default(),
            unknown: Lines::default(),
            queued: FxHashSet::default(),
            awaiting_room: FxHashSet::default(),
            held_back: FxHashSet::default(),
            buffer: vec![0; READ_BYTES_MAX],
        }
    }
}

impl Readers {
    /// Puts a connection at the end of its line, unless it is in line or paused already.
    pub fn add(&mut self, id: SessionId, connection: &Connection) {
        let is_paused = self.awaiting_room.contains(&id) || self.held_back.contains(&id);
        if !is_paused && self.queued.insert(id) {
            self.lines(connection.is_known).push(connection.line.get(), id);
        }
    }

    fn lines(&mut self, is_known: bool) -> &mut Lines {
        if is_known { &mut self.known } else { &mut self.unknown }
    }

    /// Whether `serve` has to be called without waiting for an event.
    pub fn has_work(&self, driver: &Driver) -> bool {
        !self.queued.is_empty()
            || (!self.awaiting_room.is_empty() && driver.core().has_room_for_sends())
            || self.held_back.iter().any(|&id| !driver.connections.holds_back_requests(id))
    }

    /// Gives the known and the unknown connections one turn each.
    pub fn serve(&mut self, driver: &mut Driver, handler: &mut RequestHandler) {
        self.resume_paused(driver);
        for is_known in [true, false] {
            self.serve_lines(is_known, driver, handler);
        }
    }

    fn resume_paused(&mut self, driver: &Driver) {
        let mut resumed =
            Vec::from_iter(self.held_back.extract_if(|&id| !driver.connections.holds_back_requests(id)));
        let has_new_room = !self.awaiting_room.is_empty() && driver.core().has_room_for_sends();
        if has_new_room {
            resumed.extend(self.awaiting_room.drain());
            // Otherwise one connection could always be last in line.
            fastrand::shuffle(&mut resumed);
        }
        for id in resumed {
            if let Some(connection) = driver.connections.get(id) {
                self.add(id, connection);
            }
        }
        if has_new_room {
            self.known.shuffle_turns();
        }
    }

    fn serve_lines(&mut self, is_known: bool, driver: &mut Driver, handler: &mut RequestHandler) {
        let deadline = Instant::now() + TIME_PER_TURN;
        let mut bytes = 0;
        // A connection that goes back to the end of the line waits for the next turn.
        for _ in 0..self.lines(is_known).len() {
            if bytes >= BYTES_PER_TURN || Instant::now() >= deadline {
                return;
            }
            let Some(id) = self.lines(is_known).pop() else { return };
            self.queued.remove(&id);
            match self.serve_connection(id, deadline, driver, handler) {
                Ok(len) => bytes += len,
                Err(Ending::Closed) => driver.connections.close(id),
                Err(Ending::Malformed(fault)) => driver.connections.close_malformed(id, &fault),
            }
        }
    }

    /// Reads once, and handles the whole frames that are there. Gives the bytes that count against the turn.
    fn serve_connection(
        &mut self,
        id: SessionId,
        deadline: Instant,
        driver: &mut Driver,
        handler: &mut RequestHandler,
    ) -> Result<usize, Ending> {
        let connection = driver.connections.get_mut(id).ok_or(Ending::Closed)?;
        let fresh = read_if_needed(connection, &mut self.buffer)?;
        let mut unread = std::mem::take(&mut connection.unread);
        let len = unread.len() + fresh.len();
        // After the read, so that a delay counts from no earlier than the moment its message arrived.
        let now = driver.read_clock().monotonic;

        let taken = if unread.is_empty() {
            let taken = handler.take_frames(driver, id, fresh, deadline)?;
            unread.extend_from_slice(&fresh[taken.len..]);
            taken
        } else {
            unread.extend_from_slice(fresh);
            let taken = handler.take_frames(driver, id, &unread, deadline)?;
            unread.drain(..taken.len);
            taken
        };

        let connection = driver.connections.get_mut(id).ok_or(Ending::Closed)?;
        // While a refused frame is skipped, the buffer that held its start is given back.
        connection.unread = if connection.bytes_to_skip > 0 { Vec::new() } else { unread };
        connection.last_heard = now;
        note_progress(connection, taken.pause, taken.len > 0, now);
        self.put_back(id, connection, taken.pause);
        driver.connections.recount(id);
        // TLS may have records of its own to send.
        driver.connections.mark_writable(id);
        Ok(len.min(READ_BYTES_MAX))
    }

    fn put_back(&mut self, id: SessionId, connection: &Connection, pause: Pause) {
        match pause {
            Pause::NoRoom => {
                self.awaiting_room.insert(id);
            }
            Pause::HeldBack => {
                self.held_back.insert(id);
            }
            // The socket's next event brings the connection back.
            Pause::Incomplete if !connection.is_readable() => {}
            Pause::Incomplete | Pause::TimeIsUp => self.add(id, connection),
        }
    }
}

/// Reads nothing while a whole frame is waiting, so that a connection's buffer cannot outgrow its handling.
fn read_if_needed<'a>(connection: &mut Connection, buffer: &'a mut [u8]) -> Result<&'a [u8], Ending> {
    let has_whole_frame =
        Extent::of(&connection.unread)?.is_some_and(|extent| extent.end <= connection.unread.len());
    if has_whole_frame || !connection.is_readable() {
        return Ok(&[]);
    }
    connection.read(buffer).map_err(|error| match error.kind() {
        ErrorKind::InvalidData => Ending::Malformed(Malformed(format!("TLS failed: {error}"))),
        _ => Ending::Closed,
    })
}

/// Keeps the time since which the broker has waited for the rest of one frame or handshake.
fn note_progress(connection: &mut Connection, pause: Pause, has_taken_a_frame: bool, now: Monotonic) {
    let has_begun = !connection.unread.is_empty()
        || connection.bytes_to_skip > 0
        || connection.transport.is_handshaking();
    connection.unfinished_since = match connection.unfinished_since {
        _ if pause != Pause::Incomplete || !has_begun => None,
        Some(since) if !has_taken_a_frame => Some(since),
        _ => Some(now),
    };
}
