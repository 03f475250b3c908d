//! The gateway's port: accepting connections within the limits, and speaking TLS and HTTP on them.

mod bodies;
mod codec;
mod connection;
mod grpc;
mod json_api;
mod tls;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use anyhow::Result;
use duemq_host::config::{Config, TlsMode};
use duemq_host::process::Runtime;
use duemq_model::metrics::Counter;
use duemq_model::units::{KIB, MIB};
use duemq_remoting::frame::TLS_HANDSHAKE;
use futures_util::FutureExt;
use futures_util::future::{Either, select};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::AbortHandle;

pub use connection::Connection;
use tls::Certificate;

use crate::http::Api;
use crate::memory::{Memory, Reservation};
use crate::service::Gateway;
use crate::{limits, lock};

/// About what HTTP/2 and TLS hold for one connection.
const CONNECTION_BYTES: usize = 32 * KIB as usize;
/// Files that are kept free for the connections to brokers, and for the runtime directory.
const RESERVED_FILES: usize = 192;
/// A new connection has this long to make a call, before its place can go to another.
const FIRST_CALL_TIMEOUT: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);
/// How much a client may send before the gateway has read it.
const WINDOW_BYTES: u32 = MIB as u32;
/// How much of one reply HTTP/2 takes before the client has read it.
const UNSENT_PER_CALL: usize = 16 * KIB as usize;
/// A silent connection is asked for a sign of life after this long, and has as long again to give it.
const PING_INTERVAL: Duration = Duration::from_secs(60);

pub struct Server {
    gateway: Arc<Gateway>,
    api: Arc<Api>,
    memory: Arc<Memory>,
    certificate: Mutex<Certificate>,
    requires_tls: bool,
    /// How long a client has for a handshake, for a request, and for reading a reply.
    transfer_time: Duration,
    connections: AtomicUsize,
    max_connections: usize,
    /// The setting or the limit that `max_connections` comes from.
    connection_bound: &'static str,
}

/// The cause of refusing a call without TLS.
pub const TLS_ONLY: &str = "the broker takes calls over TLS only (tls.server.mode=enforcing)";

/// One of the server's connections, for as long as its task lives.
struct Place {
    server: Arc<Server>,
    connection: Arc<Connection>,
    _memory: Reservation,
}

impl Drop for Place {
    fn drop(&mut self) {
        self.server.connections.fetch_sub(1, Relaxed);
        self.connection.note_closed();
    }
}

/// The connections that had made no call when they were last looked at, oldest first.
type Newcomers = VecDeque<(Weak<Connection>, AbortHandle)>;

impl Server {
    /// Starts the task that accepts connections.
    pub fn start(
        listener: std::net::TcpListener,
        gateway: Arc<Gateway>,
        config: &Config,
        runtime: &Runtime,
        max_files: usize,
    ) -> Result<Arc<Server>> {
        let security = &config.security;
        let bounds = [
            (security.max_connections, "maxConnections"),
            (security.max_buffered / 2 / CONNECTION_BYTES, "maxBufferedBytes"),
            (max_files.saturating_sub(RESERVED_FILES).max(max_files / 4), "the limit on open files"),
        ];
        let (max_connections, connection_bound) = bounds.into_iter().min().expect("there are bounds");
        let server = Arc::new(Server {
            api: Arc::new(Api::new(gateway.clone(), config)),
            memory: gateway.memory.clone(),
            gateway,
            certificate: Mutex::new(Certificate::load(&security.tls, runtime)?),
            requires_tls: security.tls.mode == TlsMode::Enforcing,
            transfer_time: security.frame_time,
            connections: AtomicUsize::new(0),
            max_connections,
            connection_bound,
        });
        listener.set_nonblocking(true)?;
        tokio::spawn(server.clone().accept(TcpListener::from_std(listener)?));
        Ok(server)
    }

    /// Publishes the gauges, and takes up a renewed certificate.
    pub fn keep_up(&self, runtime: &Runtime) {
        let metrics = &self.gateway.reporter.metrics;
        metrics.set(Counter::GatewayConnections, self.connections.load(Relaxed) as u64);
        metrics.set(Counter::GatewayBufferedBytes, self.memory.used() as u64);
        lock(&self.certificate).refresh(runtime);
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        let mut newcomers = Newcomers::new();
        loop {
            match listener.accept().await {
                Ok((socket, peer)) => self.admit(socket, peer, &mut newcomers),
                Err(error) => {
                    let reporter = &self.gateway.reporter;
                    reporter.warn(
                        "connections left waiting",
                        format_args!("cannot accept a connection: {error}"),
                    );
                    tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                }
            }
            // The calls of the other connections go first, and one that has made way gets to close.
            tokio::task::yield_now().await;
        }
    }

    fn admit(self: &Arc<Self>, socket: TcpStream, peer: SocketAddr, newcomers: &mut Newcomers) {
        let peer = SocketAddr::new(peer.ip().to_canonical(), peer.port());
        if newcomers.len() >= 2 * self.max_connections {
            newcomers.retain(|(connection, _)| connection.upgrade().is_some_and(|alive| alive.is_unused()));
        }
        if self.connections.load(Relaxed) >= self.max_connections && !self.make_room(newcomers) {
            return self.note_dropped(peer, &self.crowding());
        }
        let connection = Arc::new(Connection::new(peer, self.memory.new_share()));
        let handle = Arc::downgrade(&connection);
        self.connections.fetch_add(1, Relaxed);
        let place =
            Place { server: self.clone(), _memory: connection.memory.count(CONNECTION_BYTES), connection };
        newcomers.push_back((handle, tokio::spawn(place.serve(socket)).abort_handle()));
    }

    /// Closes the oldest connection that has made no call, if it has had the time for one.
    fn make_room(&self, newcomers: &mut Newcomers) -> bool {
        while let Some((oldest, task)) = newcomers.front() {
            match oldest.upgrade().filter(|connection| connection.is_unused()) {
                Some(connection) if connection.age() < FIRST_CALL_TIMEOUT => return false,
                Some(connection) => {
                    task.abort();
                    self.note_dropped(
                        connection.peer,
                        &format!("it had made no call, and {}", self.crowding()),
                    );
                    newcomers.pop_front();
                    return true;
                }
                None => newcomers.pop_front(),
            };
        }
        false
    }

    fn crowding(&self) -> String {
        format!(
            "the gateway has {} connections, which is all that {} allows",
            self.max_connections, self.connection_bound
        )
    }

    fn note_dropped(&self, peer: SocketAddr, cause: &str) {
        let reporter = &self.gateway.reporter;
        reporter.metrics.add(Counter::DroppedConnections, 1);
        reporter.warn("dropped connections", format_args!("closed the connection from {peer}: {cause}"));
    }
}

impl Place {
    async fn serve(self, socket: TcpStream) {
        let Place { server, connection, .. } = &self;
        let peer = connection.peer;
        let serving = pin!(self.speak(socket));
        let watching = pin!(connection.watch(server.transfer_time));
        match select(serving, watching).await {
            Either::Left((Ok(()), _)) | Either::Right((connection::Expiry::Idle, _)) => {}
            Either::Left((Err(fault), _)) => {
                let text = format_args!("closed the connection from {peer}: {fault}");
                server.gateway.reporter.warn("malformed connections", text);
            }
            Either::Right((connection::Expiry::Stalled, _)) => {
                let seconds = server.transfer_time.as_secs();
                let cause = format!(
                    "it did not finish a request or read a reply within {seconds} s (maxFrameSeconds)"
                );
                server.note_dropped(peer, &cause);
            }
        }
    }

    /// The connection's first byte tells whether it has TLS. A client that merely goes away is no error.
    async fn speak(&self, socket: TcpStream) -> Result<(), String> {
        let opening = self.connection.begin_transfer();
        let mut first = [0];
        if socket.set_nodelay(true).is_err() || !matches!(socket.peek(&mut first).await, Ok(1)) {
            return Ok(());
        }
        if first != [TLS_HANDSHAKE] {
            drop(opening);
            return self.speak_http(socket, false).await;
        }
        let acceptor = lock(&self.server.certificate).acceptor();
        let acceptor = acceptor.ok_or("it speaks TLS, and tls.server.mode is disabled")?;
        let stream = acceptor.accept(socket).await.map_err(|error| format!("TLS failed: {error}"))?;
        drop(opening);
        self.speak_http(stream, true).await
    }

    async fn speak_http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        has_tls: bool,
    ) -> Result<(), String> {
        let lacks_tls = self.server.requires_tls && !has_tls;
        let service = service_fn(|request| {
            let connection = self.connection.clone();
            // The boxes keep these large futures from being copied on their way into the call's task.
            if grpc::is_grpc(&request) {
                let gateway = self.server.gateway.clone();
                grpc::respond(gateway, connection, lacks_tls, request).map(Ok::<_, Infallible>).boxed()
            } else {
                json_api::respond(self.server.api.clone(), connection, has_tls, request).map(Ok).boxed()
            }
        });
        let mut builder = auto::Builder::new(TokioExecutor::new());
        builder
            .http1()
            .timer(TokioTimer::new())
            .header_read_timeout(self.server.transfer_time)
            .max_buf_size(limits::HTTP1_HEAD)
            // A reply is then not copied, and so counts against the connection until it is written.
            .writev(true);
        builder
            .http2()
            .timer(TokioTimer::new())
            .auto_date_header(false)
            .max_concurrent_streams(limits::CALLS_PER_CONNECTION)
            .max_header_list_size(limits::HEADERS)
            .initial_connection_window_size(WINDOW_BYTES)
            .initial_stream_window_size(WINDOW_BYTES)
            .max_send_buf_size(UNSENT_PER_CALL)
            .keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_INTERVAL);
        let Err(error) = builder.serve_connection(TokioIo::new(stream), service).await else { return Ok(()) };
        let is_unused = self.connection.is_unused();
        match error.downcast_ref::<hyper::Error>() {
            Some(error) if error.is_parse_too_large() => {
                Err(format!("a request's line and headers have up to {} bytes", limits::HTTP1_HEAD))
            }
            Some(error) if error.is_parse() && is_unused => {
                Err("it does not speak gRPC or HTTP; a client of remoting needs the name server's port"
                    .into())
            }
            Some(error) if error.is_parse() => Err(error.to_string()),
            // After a first request, this is merely a client that had no other.
            Some(error) if error.is_timeout() && is_unused => {
                Err("it did not finish a request's headers in time (maxFrameSeconds)".into())
            }
            _ => Ok(()),
        }
    }
}
