//! A follower's clients. It answers for routes itself, and passes all else on to the leader, so a client with an old route is served too.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use duemq_client::{Client, Dialer};
use duemq_host::config::{Config, TlsMode};
use duemq_host::replication::connection::proof;
use duemq_host::stream::Stream;
use duemq_model::limits;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::{Kind, Outgoing};
use duemq_remoting::{Frame, Refusal};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::elector::{Board, lock};
use crate::net::end_with_a_reset;
use crate::requests::must_not_be_refused;
use crate::routes::{self, Listing};

/// What the signature of a `FORWARDED` request is for.
pub const CLIENT_ADDRESS: &str = "client";
/// Each has a thread.
const CONNECTIONS: usize = 4096;
const STACK: usize = 256 << 10;
/// A little less than a stock client waits for a send.
const WAIT_FOR_A_LEADER: Duration = Duration::from_millis(2500);
const LOOK: Duration = Duration::from_millis(200);

#[derive(Clone, PartialEq)]
pub enum Leader {
    Unknown,
    At(String),
    /// This broker has been promoted, and the connections that it had stay as they are.
    Here,
}

pub struct Forwarder {
    config: Config,
    board: Option<Arc<Mutex<Board>>>,
    leader: Mutex<Leader>,
    connections: AtomicUsize,
    buffered: AtomicUsize,
}

struct Session<'a> {
    forwarder: &'a Forwarder,
    from: SocketAddr,
    client: Client,
    upstream: Option<(Leader, Client)>,
    /// Another follower has sent it here. Sending it on could make a circle.
    is_second_hand: bool,
    lacks_tls: bool,
    /// After a wait in vain, the requests that had piled up are refused at once.
    gave_up: Option<Instant>,
    counted: usize,
}

impl Forwarder {
    pub fn new(config: &Config, board: Option<Arc<Mutex<Board>>>) -> Arc<Forwarder> {
        Arc::new(Forwarder {
            config: config.clone(),
            board,
            leader: Leader::Unknown.into(),
            connections: 0.into(),
            buffered: 0.into(),
        })
    }

    pub fn set_leader(&self, leader: Leader) {
        *lock(&self.leader) = leader;
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }

    pub fn admit(self: &Arc<Self>, socket: TcpStream, from: SocketAddr) -> Result<()> {
        let most = CONNECTIONS.min(self.config.security.max_connections);
        ensure!(self.connections() < most, "a follower takes {most} connections");
        end_with_a_reset(&socket)?;
        let forwarder = self.clone();
        self.connections.fetch_add(1, Ordering::Relaxed);
        let spawned = std::thread::Builder::new().stack_size(STACK).spawn(move || {
            if let Err(error) = forwarder.serve(socket, (from.ip().to_canonical(), from.port()).into()) {
                log::debug!("the connection from {from} has ended: {error:#}");
            }
            forwarder.connections.fetch_sub(1, Ordering::Relaxed);
        });
        Ok(spawned.inspect_err(|_| _ = self.connections.fetch_sub(1, Ordering::Relaxed)).map(drop)?)
    }

    fn serve(&self, socket: TcpStream, from: SocketAddr) -> Result<()> {
        let tls = &self.config.security.tls;
        let stream = Stream::accept(socket, tls, limits::CONNECTION_IDLE)?;
        let lacks_tls = stream.is_plain() && tls.mode == TlsMode::Enforcing;
        let client = Client::over(stream, None);
        let mut session = Session {
            forwarder: self,
            from,
            client,
            upstream: None,
            is_second_hand: false,
            lacks_tls,
            gave_up: None,
            counted: 0,
        };
        let ended = session.run();
        self.buffered.fetch_sub(session.counted, Ordering::Relaxed);
        ended
    }

    fn route(&self, frame: &Frame) -> Option<String> {
        let (topic, groups) = (frame.get("topic")?, lock(self.board.as_ref()?).groups.clone());
        routes::route(&self.config.cluster_name, &Listing::of_topic(&groups, topic, None), frame)
    }

    fn dial(&self, leader: &Leader, client: SocketAddr) -> Result<Client> {
        let dialer = Dialer { credentials: None, ..Dialer::of(&self.config)? };
        let mut upstream = match leader {
            Leader::Unknown => anyhow::bail!("the group has no leader now"),
            Leader::At(leader) => dialer.dial(leader)?,
            Leader::Here => dialer.dial_at(&self.config.network.host(), self.config.network.local())?,
        };
        let client = client.to_string();
        let signature = proof(&self.config.replication, CLIENT_ADDRESS, client.as_bytes());
        upstream.post(
            Kind::OneWay,
            request::FORWARDED,
            &[(CLIENT_ADDRESS, client.as_str().into()), ("proof", signature.as_str().into())],
            &[],
        );
        Ok(upstream)
    }
}

impl Session<'_> {
    fn run(&mut self) -> Result<()> {
        let security = &self.forwarder.config.security;
        let mut last_frame = Instant::now();
        loop {
            let (client_spoke, leader_spoke) = self.wait()?;
            if let Some((leader, upstream)) = &mut self.upstream {
                let out = self.client.unsent();
                if leader_spoke {
                    upstream.read_with_bytes(Duration::ZERO, |_, bytes| out.extend_from_slice(bytes))?;
                }
                let current = lock(&self.forwarder.leader).clone();
                ensure!(current == *leader || current == Leader::Unknown, "the leader has changed");
            }
            let (mut requests, was_idle) = (Vec::new(), self.client.unread() == 0);
            if client_spoke {
                self.client.read_with_bytes(Duration::ZERO, |frame, bytes| {
                    requests.push((frame.into_owned(), bytes.to_vec()))
                })?;
            }
            if !requests.is_empty() || (was_idle && client_spoke) {
                last_frame = Instant::now();
            }
            ensure!(
                last_frame.elapsed()
                    < if self.client.unread() > 0 { security.frame_time } else { limits::CONNECTION_IDLE },
                "it is silent"
            );
            // A buffer keeps its largest size.
            let grown = self.client.unread().saturating_sub(self.counted);
            self.counted += grown;
            let total = self.forwarder.buffered.fetch_add(grown, Ordering::Relaxed) + grown;
            ensure!(
                grown == 0 || total <= security.max_buffered / 2,
                "all connections together hold too much"
            );
            requests.iter().for_each(|(frame, bytes)| self.take(frame, bytes));
            self.upstream.iter_mut().try_for_each(|(_, upstream)| upstream.flush())?;
            self.client.flush()?;
        }
    }

    fn wait(&self) -> io::Result<(bool, bool)> {
        let sockets = [&self.client].into_iter().chain(self.upstream.as_ref().map(|(_, upstream)| upstream));
        let mut polled: Vec<_> =
            sockets.map(|client| PollFd::new(client.as_fd(), PollFlags::POLLIN)).collect();
        let timeout = if self.upstream.is_some() { LOOK } else { 5 * LOOK };
        match poll(&mut polled, PollTimeout::try_from(timeout).map_err(io::Error::other)?) {
            Ok(_) | Err(nix::Error::EINTR) => {
                Ok([0, 1].map(|slot| polled.get(slot).is_some_and(|fd| fd.any() == Some(true))).into())
            }
            Err(error) => Err(error.into()),
        }
    }

    fn take(&mut self, frame: &Frame, bytes: &[u8]) {
        self.is_second_hand |= frame.code == request::FORWARDED;
        let answer = if self.lacks_tls {
            Err(Refusal::new(
                result::NO_PERMISSION,
                "the broker takes requests over TLS only (tls.server.mode=enforcing)",
            ))
        } else if frame.code == request::ROUTE
            && let Some(route) = self.forwarder.route(frame)
        {
            Ok(route)
        } else {
            match self.upstream(frame.code != request::ROUTE) {
                Ok(upstream) => return upstream.unsent().extend_from_slice(bytes),
                Err(error) => Err(Refusal::new(
                    result::UNAVAILABLE,
                    format!("this broker is a follower, and cannot reach a leader: {error:#}"),
                )),
            }
        };
        if frame.kind == Kind::Request && !must_not_be_refused(frame) {
            let (code, remark) =
                answer.as_ref().err().map_or((result::SUCCESS, ""), |refusal| (refusal.code, &refusal.cause));
            Outgoing {
                encoding: frame.encoding,
                kind: Kind::Reply,
                code,
                opaque: frame.opaque,
                remark,
                fields: &[],
            }
            .write(self.client.unsent(), |out| {
                out.extend_from_slice(answer.as_deref().unwrap_or_default().as_bytes())
            });
        }
    }

    fn upstream(&mut self, may_wait: bool) -> Result<&mut Client> {
        let (started, may_wait) =
            (Instant::now(), may_wait && self.gave_up.is_none_or(|at| at.elapsed() >= LOOK));
        while self.upstream.is_none() {
            let leader = Some(lock(&self.forwarder.leader).clone())
                .filter(|leader| !self.is_second_hand || *leader == Leader::Here)
                .unwrap_or(Leader::Unknown);
            match self.forwarder.dial(&leader, self.from) {
                Ok(upstream) => self.upstream = Some((leader, upstream)),
                Err(_) if may_wait && started.elapsed() < WAIT_FOR_A_LEADER => std::thread::sleep(LOOK / 10),
                Err(error) => {
                    self.gave_up = Some(Instant::now());
                    return Err(error);
                }
            }
        }
        self.upstream.as_mut().map(|(_, upstream)| upstream).context("it was just opened")
    }
}
