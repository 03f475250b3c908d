//! Accepting connections, and closing those that take too much: of the open files, of the memory, or of time.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use duemq_model::limits;
use duemq_model::units::KIB;
use mio::{Interest, Registry};
use nix::libc::linger;
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::socket::{setsockopt, sockopt};

use super::transport::Transport;
use super::{ClientId, Clients, Connection};
use crate::source::Source;

/// So that a crowd at the door keeps no release waiting.
const ACCEPTS_PER_ROUND: usize = 32;
/// Connections that opened together may fall silent together, and each close is a system call.
const CLOSES_PER_TIDY: usize = 128;
/// Beyond the limit, for telling clients about it.
const SURPLUS: usize = 32;
/// A new connection has this long to make a request, before its place can go to another.
const GRACE: Duration = Duration::from_secs(1);
/// While memory is short, a connection may have this much unsent, or of an unfinished frame.
pub const SHORT_RATION: usize = 64 * KIB as usize;

impl Clients {
    /// `other_files` are kept free for the log and the other processes. After an error, the rest wait for the next call.
    pub fn accept(&mut self, registry: &Registry, other_files: usize) -> io::Result<()> {
        let files = getrlimit(Resource::RLIMIT_NOFILE)?.0 as usize;
        self.most = self.limits.max_connections.min(files.saturating_sub(other_files + SURPLUS));
        self.has_backlog = false;
        for listener in 0..self.listeners.len() {
            for count in 1..=ACCEPTS_PER_ROUND {
                let (mut socket, peer) = match self.listeners[listener].accept() {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                    Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
                    accepted => accepted?,
                };
                self.has_backlog |= count == ACCEPTS_PER_ROUND;
                socket.set_nodelay(true)?;
                end_with_a_reset(&socket)?;
                let is_surplus = !self.make_room();
                self.last_id += 1;
                registry.register(
                    &mut socket,
                    Source::Client(self.last_id).token(),
                    Interest::READABLE | Interest::WRITABLE,
                )?;
                let mut connection = Connection::new(
                    Transport::new(socket, self.tls.clone()),
                    (peer.ip().to_canonical(), peer.port()).into(),
                );
                connection.is_surplus = is_surplus;
                self.connections.insert(self.last_id, Box::new(connection));
                if is_surplus { &mut self.surplus } else { &mut self.strangers }.push_back(self.last_id);
            }
        }
        Ok(())
    }

    /// Says whether there is a place. It takes that of the oldest connection that has asked for nothing.
    fn make_room(&mut self) -> bool {
        self.surplus.retain(|id| self.connections.contains_key(id));
        while self.connections.len() - self.surplus.len() >= self.most {
            let is_stranger =
                |id: &ClientId| self.connections.get(id).is_some_and(|connection| !connection.is_known);
            while self.strangers.pop_front_if(|id| !is_stranger(id)).is_some() {}
            let Some(id) = self.strangers.pop_front_if(|id| self.connections[id].opened.elapsed() >= GRACE)
            else {
                if self.surplus.len() == SURPLUS
                    && let Some(id) = self.surplus.pop_front()
                {
                    self.drop_connection(id, self.crowded());
                }
                return false;
            };
            self.drop_connection(id, format!("it had asked for nothing, and {}", self.crowded()));
        }
        true
    }

    pub fn crowded(&self) -> String {
        let bound = if self.most < self.limits.max_connections {
            "the limit on open files"
        } else {
            "maxConnections"
        };
        format!("the broker has {} connections, which is all that {bound} allows", self.most)
    }

    fn drop_connection(&mut self, id: ClientId, cause: String) {
        self.dropped.extend(self.peer(id).map(|peer| (peer, cause)));
        self.close(id);
    }

    pub fn is_short_of_memory(&self) -> bool {
        self.buffered >= self.limits.max_buffered / 4 * 3
    }

    pub fn is_congested(&self, id: ClientId) -> bool {
        let allowed = match self.buffered {
            buffered if buffered > self.limits.max_buffered => 0,
            _ if self.is_short_of_memory() => SHORT_RATION,
            _ => limits::UNSENT_PER_CONNECTION,
        };
        self.connections.get(&id).is_some_and(|connection| connection.backlog() >= allowed)
    }

    /// Whether its next request has to wait for its earlier ones, or for the client to read their answers.
    pub fn holds_back_requests(&self, id: ClientId) -> bool {
        self.is_congested(id)
            || self.connections.get(&id).is_some_and(|connection| connection.long_requests > 0)
    }

    /// After a change to a connection's buffers.
    pub fn recount(&mut self, id: ClientId) {
        self.connections
            .get_mut(&id)
            .into_iter()
            .for_each(|connection| recount(connection, &mut self.buffered));
    }

    /// Closes the connections that are most to blame, if all together hold too much.
    pub(super) fn shed(&mut self) {
        if self.buffered <= self.limits.max_buffered {
            return;
        }
        self.shrink();
        let mut by_blame: Vec<_> = self
            .connections
            .iter()
            .map(|(&id, connection)| (connection.blame(), connection.counted, id))
            .collect();
        by_blame.sort_unstable();
        while self.buffered > self.limits.max_buffered / 8 * 7
            && let Some((_, bytes, id)) = by_blame.pop()
        {
            self.drop_connection(
                id,
                format!("it held {bytes} bytes, and all together more than maxBufferedBytes"),
            );
        }
    }

    fn shrink(&mut self) {
        for connection in self.connections.values_mut() {
            connection.shrink();
            recount(connection, &mut self.buffered);
        }
    }

    /// Closes silent and slow connections, and takes back the memory of quiet ones. Says whether more may be left to close.
    pub fn tidy(&mut self, now: Instant) -> bool {
        self.shrink();
        self.tls = self.renewals.try_iter().last().or(self.tls.take());
        self.strangers.retain(|id| self.connections.get(id).is_some_and(|connection| !connection.is_known));
        let frame_time = self.limits.frame_time;
        let ended = self.connections.iter().filter_map(|(&id, connection)| match &**connection {
            Connection { is_surplus: true, opened, .. } if now - *opened >= GRACE => {
                Some((id, Some(self.crowded())))
            }
            Connection { unfinished_since: Some(since), .. } if now - *since >= frame_time => Some((
                id,
                Some(format!(
                    "it did not finish a frame within {} s (maxFrameSeconds)",
                    frame_time.as_secs()
                )),
            )),
            _ => (now - connection.last_heard >= limits::CONNECTION_IDLE).then_some((id, None)),
        });
        let ended: Vec<_> = ended.take(CLOSES_PER_TIDY).collect();
        let has_more = ended.len() == CLOSES_PER_TIDY;
        for (id, cause) in ended {
            match cause {
                Some(cause) => self.drop_connection(id, cause),
                None => self.close(id),
            }
        }
        has_more
    }
}

pub(super) fn recount(connection: &mut Connection, total: &mut usize) {
    let bytes = connection.buffered();
    *total = *total + bytes - std::mem::replace(&mut connection.counted, bytes);
}

/// On a reset the Java client fails its open requests at once and sends them again.
/// After an orderly close it would wait for their timeouts, which leaves no time to retry.
pub fn end_with_a_reset(socket: &impl std::os::fd::AsFd) -> io::Result<()> {
    Ok(setsockopt(socket, sockopt::Linger, &linger { l_onoff: 1, l_linger: 0 })?)
}
