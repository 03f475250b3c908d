//! One client's connection to a follower, and the connection to the leader that stands in for it.

use std::convert::Infallible;
use std::io;
use std::net::{SocketAddr, TcpStream};
use std::os::fd::AsFd;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use duemq_client::Client;
use duemq_host::config::TlsMode;
use duemq_host::stream::Stream;
use duemq_model::limits;
use duemq_remoting::Frame;
use duemq_remoting::adapter::must_not_be_refused;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::{Kind, Outgoing};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::{Forwarder, Upstream};
use crate::requests::TLS_REQUIRED;

/// How long a request waits for the group to have a leader. A stock client waits a little longer for a send.
const LEADER_TIMEOUT: Duration = Duration::from_millis(2500);
const DIAL_INTERVAL: Duration = Duration::from_millis(20);
/// After a wait in vain, the requests that had piled up are refused at once for this long.
const REFUSAL_PERIOD: Duration = Duration::from_millis(200);
/// How often a connection looks whether the leader has changed.
const LEADER_CHECK_INTERVAL: Duration = Duration::from_millis(200);
/// How often a connection without one to the leader looks whether its client has been silent for too long.
const IDLE_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// Which sockets have something to read.
struct Readable {
    client: bool,
    leader: bool,
}

/// The connection to the leader, made for the first request that needs it.
struct LeaderConnection {
    upstream: Upstream,
    socket: Client,
}

pub(super) struct Relay<'a> {
    forwarder: &'a Forwarder,
    from: SocketAddr,
    client: Client,
    leader: Option<LeaderConnection>,
    /// Whether the client is another follower. Passing its requests on could make a circle.
    is_second_hand: bool,
    lacks_tls: bool,
    /// When the last request arrived whole, or the unfinished one began.
    last_request: Instant,
    /// When a request last waited for a leader in vain.
    gave_up: Option<Instant>,
    /// This connection's part of `Forwarder::buffered`.
    buffered: usize,
}

impl Drop for Relay<'_> {
    fn drop(&mut self) {
        self.forwarder.buffered.fetch_sub(self.buffered, Ordering::Relaxed);
    }
}

impl<'a> Relay<'a> {
    pub fn accept(forwarder: &'a Forwarder, socket: TcpStream, from: SocketAddr) -> Result<Relay<'a>> {
        let tls = &forwarder.config.security.tls;
        let stream = Stream::accept(socket, tls, limits::CONNECTION_IDLE)?;
        Ok(Relay {
            forwarder,
            from,
            lacks_tls: stream.is_plain() && tls.mode == TlsMode::Enforcing,
            client: Client::over(stream, None),
            leader: None,
            is_second_hand: false,
            last_request: Instant::now(),
            gave_up: None,
            buffered: 0,
        })
    }

    /// Passes frames both ways until either side ends, or the leader changes.
    pub fn run(mut self) -> Result<Infallible> {
        loop {
            let readable = self.wait()?;
            self.pass_on_responses(readable.leader)?;
            let requests = if readable.client { self.read_requests()? } else { Vec::new() };
            self.check_limits()?;
            for (frame, bytes) in &requests {
                self.handle_request(frame, bytes);
            }
            if let Some(leader) = &mut self.leader {
                leader.socket.flush()?;
            }
            self.client.flush()?;
        }
    }

    fn wait(&self) -> io::Result<Readable> {
        let mut polled = vec![PollFd::new(self.client.as_fd(), PollFlags::POLLIN)];
        let mut timeout = IDLE_CHECK_INTERVAL;
        if let Some(leader) = &self.leader {
            polled.push(PollFd::new(leader.socket.as_fd(), PollFlags::POLLIN));
            timeout = LEADER_CHECK_INTERVAL;
        }
        match poll(&mut polled, PollTimeout::try_from(timeout).map_err(io::Error::other)?) {
            Ok(_) | Err(nix::Error::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        let is_ready = |slot: usize| polled.get(slot).is_some_and(|socket| socket.any() == Some(true));
        Ok(Readable { client: is_ready(0), leader: is_ready(1) })
    }

    fn pass_on_responses(&mut self, is_readable: bool) -> Result<()> {
        let Some(leader) = &mut self.leader else { return Ok(()) };
        if is_readable {
            let unsent = self.client.unsent();
            leader.socket.read_with_bytes(Duration::ZERO, |_, bytes| unsent.extend_from_slice(bytes))?;
        }
        let current = self.forwarder.upstream();
        ensure!(current == leader.upstream || current == Upstream::Unknown, "the leader has changed");
        Ok(())
    }

    /// The requests that have arrived whole, each with its bytes.
    fn read_requests(&mut self) -> Result<Vec<(Frame<'static>, Vec<u8>)>> {
        let was_idle = self.client.unread() == 0;
        let mut requests = Vec::new();
        self.client.read_with_bytes(Duration::ZERO, |frame, bytes| {
            requests.push((frame.into_owned(), bytes.to_vec()));
        })?;
        if was_idle || !requests.is_empty() {
            self.last_request = Instant::now();
        }
        Ok(requests)
    }

    fn check_limits(&mut self) -> Result<()> {
        let security = &self.forwarder.config.security;
        let unread = self.client.unread();
        let timeout = if unread > 0 { security.frame_time } else { limits::CONNECTION_IDLE };
        ensure!(self.last_request.elapsed() < timeout, "it is silent");
        // A buffer keeps its largest size.
        let grown = unread.saturating_sub(self.buffered);
        self.buffered += grown;
        let total = self.forwarder.buffered.fetch_add(grown, Ordering::Relaxed) + grown;
        ensure!(grown == 0 || total <= security.max_buffered / 2, "all connections together hold too much");
        Ok(())
    }

    fn handle_request(&mut self, frame: &Frame, bytes: &[u8]) {
        self.is_second_hand |= frame.code == request::FORWARDED;
        if self.lacks_tls {
            return self.respond(frame, result::NO_PERMISSION, TLS_REQUIRED, &[]);
        }
        let is_for_route = frame.code == request::ROUTE;
        if is_for_route && let Some(route) = self.forwarder.route(frame) {
            return self.respond(frame, result::SUCCESS, "", route.as_bytes());
        }
        // A client has other name servers to ask, so a request for a route does not wait.
        match self.connect_to_leader(!is_for_route) {
            Ok(leader) => leader.unsent().extend_from_slice(bytes),
            Err(error) => {
                let remark = format!("this broker is a follower, and cannot reach a leader: {error:#}");
                self.respond(frame, result::UNAVAILABLE, &remark, &[]);
            }
        }
    }

    fn respond(&mut self, request: &Frame, code: i32, remark: &str, body: &[u8]) {
        if request.kind != Kind::Request || must_not_be_refused(request) {
            return;
        }
        let Frame { encoding, opaque, .. } = *request;
        let response = Outgoing { encoding, kind: Kind::Reply, code, opaque, remark, fields: &[] };
        response.write(self.client.unsent(), |out| out.extend_from_slice(body));
    }

    fn connect_to_leader(&mut self, may_wait: bool) -> Result<&mut Client> {
        let connection = match self.leader.take() {
            Some(connection) => connection,
            None => self.dial_leader(may_wait)?,
        };
        Ok(&mut self.leader.insert(connection).socket)
    }

    fn dial_leader(&mut self, may_wait: bool) -> Result<LeaderConnection> {
        let started = Instant::now();
        let may_wait = may_wait && self.gave_up.is_none_or(|at| at.elapsed() >= REFUSAL_PERIOD);
        loop {
            let upstream = match self.forwarder.upstream() {
                Upstream::At(_) if self.is_second_hand => Upstream::Unknown,
                upstream => upstream,
            };
            match self.forwarder.dial(&upstream, self.from) {
                Ok(socket) => return Ok(LeaderConnection { upstream, socket }),
                Err(_) if may_wait && started.elapsed() < LEADER_TIMEOUT => std::thread::sleep(DIAL_INTERVAL),
                Err(error) => {
                    self.gave_up = Some(Instant::now());
                    return Err(error);
                }
            }
        }
    }
}
