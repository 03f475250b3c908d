//! Keeping what all connections hold within `maxBufferedBytes`.

use duemq_core::SessionId;
use duemq_model::limits;
use duemq_model::units::KIB;

use super::{Connection, Connections};

/// While memory is short, a connection may have this much unsent, or of an unfinished frame.
pub const BYTES_WHILE_SHORT: usize = 64 * KIB as usize;

impl Connections {
    pub fn is_short_of_memory(&self) -> bool {
        self.buffered_bytes >= self.limits.max_buffered / 4 * 3
    }

    /// Whether the connection has so much unsent that it is given nothing more for now.
    pub(super) fn has_too_much_unsent(&self, connection: &Connection) -> bool {
        let allowed = if self.buffered_bytes > self.limits.max_buffered {
            0
        } else if self.is_short_of_memory() {
            BYTES_WHILE_SHORT
        } else {
            limits::UNSENT_PER_CONNECTION
        };
        connection.backlog_bytes() >= allowed
    }

    /// Whether a connection's next request has to wait for its earlier ones, or for the
    /// client to read their responses.
    pub fn holds_back_requests(&self, id: SessionId) -> bool {
        self.get(id).is_some_and(|connection| {
            self.has_too_much_unsent(connection) || connection.session.has_long_request()
        })
    }

    /// Brings the total up to date after a change to a connection's buffers.
    pub fn recount(&mut self, id: SessionId) {
        if let Some(connection) = self.open.get_mut(&id) {
            connection.recount(&mut self.buffered_bytes);
        }
    }

    pub(super) fn shrink_buffers(&mut self) {
        for connection in self.open.values_mut() {
            connection.shrink_buffers();
            connection.recount(&mut self.buffered_bytes);
        }
    }

    /// Closes the connections that are most to blame, if all together hold too much.
    pub(super) fn shed_excess(&mut self) {
        if self.buffered_bytes <= self.limits.max_buffered {
            return;
        }
        self.shrink_buffers();
        let mut by_blame = Vec::from_iter(
            self.open.iter().map(|(&id, connection)| (connection.blame(), connection.counted_bytes, id)),
        );
        by_blame.sort_unstable();
        while self.buffered_bytes > self.limits.max_buffered / 8 * 7
            && let Some((_, bytes, id)) = by_blame.pop()
        {
            self.evict(id, &format!("it held {bytes} bytes, and all together more than maxBufferedBytes"));
        }
    }
}
