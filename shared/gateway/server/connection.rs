//! What the calls of one connection share, and the watch on a client that is idle or too slow.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use duemq_model::limits;

use crate::memory::MemoryShare;

pub struct Connection {
    pub peer: SocketAddr,
    /// The same, as each request to a broker has it.
    pub peer_text: String,
    pub memory: Arc<MemoryShare>,
    opened: Instant,
    is_closed: AtomicBool,
    calls_begun: AtomicUsize,
    calls_ended: AtomicUsize,
    /// The unfinished transfers that began in an even period of the watch, and in an odd one.
    transfers: [AtomicUsize; 2],
    period: AtomicUsize,
}

/// Why the watch ends a connection.
pub enum Expiry {
    Idle,
    /// A transfer has lasted for a whole period.
    Stalled,
}

/// A handshake, a request or a reply that waits for the client. Dropping it says that it is finished.
pub struct Transfer {
    connection: Arc<Connection>,
    slot: usize,
}

/// A call that is under way, until this is dropped.
pub struct OpenCall(Arc<Connection>);

impl Connection {
    pub fn new(peer: SocketAddr, memory: Arc<MemoryShare>) -> Connection {
        Connection {
            peer,
            peer_text: peer.to_string(),
            memory,
            opened: Instant::now(),
            is_closed: AtomicBool::new(false),
            calls_begun: AtomicUsize::new(0),
            calls_ended: AtomicUsize::new(0),
            transfers: Default::default(),
            period: AtomicUsize::new(0),
        }
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }

    pub(super) fn note_closed(&self) {
        self.is_closed.store(true, Relaxed);
    }

    /// Whether the connection is open and has never made a call.
    pub(super) fn is_unused(&self) -> bool {
        self.calls_begun.load(Relaxed) == 0 && !self.is_closed()
    }

    pub(super) fn age(&self) -> Duration {
        self.opened.elapsed()
    }

    pub(super) fn begin_call(self: &Arc<Self>) -> OpenCall {
        self.calls_begun.fetch_add(1, Relaxed);
        OpenCall(self.clone())
    }

    pub(super) fn begin_transfer(self: &Arc<Self>) -> Transfer {
        let slot = self.period.load(Relaxed) % 2;
        self.transfers[slot].fetch_add(1, Relaxed);
        Transfer { connection: self.clone(), slot }
    }

    /// Returns when the connection is to be closed. A transfer gets between one `period` and two.
    pub(super) async fn watch(&self, period: Duration) -> Expiry {
        let mut last_busy = Instant::now();
        let mut ended_before = 0;
        loop {
            tokio::time::sleep(period).await;
            let next_slot = (self.period.load(Relaxed) + 1) % 2;
            if self.transfers[next_slot].load(Relaxed) > 0 {
                return Expiry::Stalled;
            }
            self.period.fetch_add(1, Relaxed);

            if self.calls_begun.load(Relaxed) > ended_before {
                last_busy = Instant::now();
            } else if last_busy.elapsed() >= limits::CONNECTION_IDLE {
                return Expiry::Idle;
            }
            ended_before = self.calls_ended.load(Relaxed);
        }
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        self.connection.transfers[self.slot].fetch_sub(1, Relaxed);
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        self.0.calls_ended.fetch_add(1, Relaxed);
    }
}
