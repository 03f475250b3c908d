//! The port for other replicas, `listenPort` plus 1. It is open whatever ingest is doing, so that a follower
//! and a replica that is starting can mend the others too.

use std::convert::Infallible;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use duemq_host::config::{Config, TlsMode};
use duemq_host::process::Runtime;
use duemq_host::replication::connection::{ReplicationConnection, Service};
use duemq_host::storage::file_system;
use duemq_host::stream::Stream;
use duemq_store::{Excerpt, ExcerptRequest};
use duemq_workers::shipper::ShipperError;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};

use crate::server::{FollowerServer, POISONED};
use crate::strangers::Strangers;

/// How long a new connection may take to send its first bytes.
const FIRST_BYTES_TIMEOUT: Duration = Duration::from_secs(5);
/// How often the settings are looked for while ingest has published none.
const SETTINGS_RETRY: Duration = Duration::from_millis(20);
/// How often, in milliseconds, they are read again. An ingest that restarts may have another address.
const SETTINGS_REVIEW_MILLIS: u16 = 500;

#[derive(Default)]
pub struct ReplicaPort {
    /// `None` unless a leading ingest is linked.
    server: Mutex<Option<Arc<FollowerServer>>>,
    strangers: Strangers,
}

impl ReplicaPort {
    /// Listens on a thread of its own, which ends the process if it cannot.
    pub fn open(runtime: Runtime) -> Arc<ReplicaPort> {
        let port = Arc::<ReplicaPort>::default();
        let listening = port.clone();
        std::thread::spawn(move || {
            let Err(error) = listening.listen(&runtime);
            log::error!("{error:#}");
            std::process::exit(1);
        });
        port
    }

    /// Says who serves the followers that connect from now on.
    pub fn set_server(&self, server: Option<Arc<FollowerServer>>) {
        *self.server.lock().expect(POISONED) = server;
    }

    fn listen(self: Arc<Self>, runtime: &Runtime) -> Result<Infallible> {
        loop {
            let Some(address) = settings_in_force(runtime).as_ref().map(address_for_replicas) else {
                std::thread::sleep(SETTINGS_RETRY);
                continue;
            };
            let listener = TcpListener::bind(address)
                .with_context(|| format!("cannot listen for replicas on {address} (listenPort + 1)"))?;
            listener.set_nonblocking(true)?;
            while let Some(config) = wait_for_callers(&listener, runtime)?
                && address_for_replicas(&config) == address
            {
                while let Ok((socket, from)) = listener.accept() {
                    self.strangers.add(from, &socket);
                    let port = self.clone();
                    let config = config.clone();
                    std::thread::spawn(move || port.serve(socket, from, &config));
                }
            }
        }
    }

    fn serve(&self, socket: TcpStream, from: SocketAddr, config: &Config) {
        let served = self.try_serve(socket, from, config);
        self.strangers.remove(from);
        // Followers call on a new leader before it is ready, and that is no news.
        if let Err(error) = served
            && !matches!(error.downcast_ref(), Some(ShipperError::NoIngest))
        {
            self.strangers.log_refusal(from, &error);
        }
    }

    fn try_serve(&self, socket: TcpStream, from: SocketAddr, config: &Config) -> Result<()> {
        let tls = &config.security.tls;
        let stream = Stream::accept(socket, tls, FIRST_BYTES_TIMEOUT)?;
        let lacks_tls = stream.is_plain() && tls.mode == TlsMode::Enforcing;
        let check_tls = || {
            ensure!(!lacks_tls, "the leader takes TLS only: set useTLS on the follower");
            Ok(())
        };
        let mut connection = ReplicationConnection::answer(stream)?;
        if connection.service() == Service::Excerpt {
            let excerpt = connection.greet(&config.replication, |request| {
                check_tls()?;
                Ok((read_excerpt(config, request)?, ()))
            })?;
            return connection.send_excerpt(&excerpt);
        }
        let follower = connection.greet(&config.replication, |introduction| {
            check_tls()?;
            let server = self.server.lock().expect(POISONED).clone();
            server.ok_or(ShipperError::NoIngest)?.admit(introduction)
        })?;
        self.strangers.remove(from);
        follower.feed(connection);
        Ok(())
    }
}

/// The settings that ingest has last started with, if they allow replicas.
fn settings_in_force(runtime: &Runtime) -> Option<Config> {
    runtime.settings()?.parse().ok().filter(|config| config.replication.ships)
}

fn address_for_replicas(config: &Config) -> SocketAddr {
    SocketAddr::new(config.network.bind, config.network.port + 1)
}

/// Returns the settings in force when somebody connects, or after a while.
fn wait_for_callers(listener: &TcpListener, runtime: &Runtime) -> Result<Option<Config>> {
    match poll(&mut [PollFd::new(listener.as_fd(), PollFlags::POLLIN)], SETTINGS_REVIEW_MILLIS) {
        Ok(_) | Err(Errno::EINTR) => Ok(settings_in_force(runtime)),
        Err(error) => Err(error.into()),
    }
}

fn read_excerpt(config: &Config, request: &ExcerptRequest) -> Result<Excerpt> {
    match config.store.inspect(&file_system())? {
        Some(store) => request.answer(&store).context("cannot read the log"),
        None => Ok(Excerpt::default()),
    }
}
