//! The connections that have not proven yet that they are followers. Anybody can make them, so their number
//! and their lines in the log are bounded.

use std::collections::VecDeque;
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::server::POISONED;

/// Beyond this many, a new connection takes the place of the oldest.
const MAX_STRANGERS: usize = 16;
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Strangers {
    /// Oldest first.
    sockets: Mutex<VecDeque<(SocketAddr, TcpStream)>>,
    last_warning: Mutex<Option<Instant>>,
}

impl Strangers {
    pub fn add(&self, from: SocketAddr, socket: &TcpStream) {
        let mut sockets = self.sockets.lock().expect(POISONED);
        if sockets.len() == MAX_STRANGERS
            && let Some((_, oldest)) = sockets.pop_front()
        {
            // This fails only for a socket that is closed already.
            let _ = oldest.shutdown(Shutdown::Both);
        }
        if let Ok(handle) = socket.try_clone() {
            sockets.push_back((from, handle));
        }
    }

    /// The connection has been greeted or refused.
    pub fn remove(&self, from: SocketAddr) {
        self.sockets.lock().expect(POISONED).retain(|(other, _)| *other != from);
    }

    pub fn log_refusal(&self, from: SocketAddr, cause: &anyhow::Error) {
        let mut last_warning = self.last_warning.lock().expect(POISONED);
        if last_warning.is_none_or(|last| last.elapsed() >= WARNING_INTERVAL) {
            *last_warning = Some(Instant::now());
            log::warn!("refused a replica at {}: {cause:#}", from.ip());
        }
    }
}
