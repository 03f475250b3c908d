//! Opening a connection to a broker or a name server.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use duemq_host::config::Config;
use duemq_host::process::Runtime;
use duemq_host::replication::connection::proof;
use duemq_remoting::codes::{request, result};
use duemq_remoting::gateway::{PROOF, PROOF_PURPOSE};
use rustls::pki_types::ServerName;
use tokio::net::{TcpStream, UnixStream};
use tokio_rustls::TlsConnector;

use super::link::{Link, Pushes, Request, Socket};
use super::{Purpose, Target};
use crate::refusal::{Origin, Refusal};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// A follower may hold the greeting for 2.5 s while its group elects a leader.
const GREETING_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Dialer {
    pub config: Config,
    pub runtime: Runtime,
    pub transaction_checks: Pushes,
    pub hand_overs: Pushes,
}

impl Dialer {
    pub async fn dial(&self, target: &Target, purpose: Purpose) -> Result<Arc<Link>, Refusal> {
        let failure =
            |cause: &dyn std::fmt::Display| Refusal::unreachable(format!("cannot reach {target}: {cause:#}"));
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, self.connect(target, purpose)).await;
        let socket = connected.map_err(|error| failure(&error))?.map_err(|error| failure(&error))?;
        let pushes = match purpose {
            Purpose::Checks => Some(self.transaction_checks.clone()),
            Purpose::HandOvers => Some(self.hand_overs.clone()),
            _ => None,
        };
        let link = Link::start(socket, pushes);
        if purpose == Purpose::Routes {
            return Ok(link);
        }
        // A call that is cancelled meanwhile must not leave the connection open.
        let mut unfinished = CloseOnDrop(Some(&*link));
        let greeted = tokio::time::timeout(GREETING_TIMEOUT, self.greet(&link)).await;
        greeted.map_err(|error| failure(&error))?.map_err(|refusal| match refusal.origin {
            Origin::Broker(result::NOT_SUPPORTED) => {
                failure(&"it is RocketMQ, or a duemq that has to be upgraded before a gateway can use it")
            }
            _ => failure(&refusal.cause),
        })?;
        unfinished.0 = None;
        Ok(link.clone())
    }

    async fn connect(&self, target: &Target, purpose: Purpose) -> Result<Box<dyn Socket>> {
        let is_follower = || self.runtime.standing().is_some_and(|status| !status.is_leader);
        match target {
            // A follower has no socket for the gateway, and passes on what comes to its port.
            // Its leader hands requests over to a gateway of its own.
            Target::Home if purpose != Purpose::HandOvers && is_follower() => {
                let network = &self.config.network;
                self.connect_by_tcp(&network.local().to_string(), || network.host()).await
            }
            Target::Home => {
                let (_open_directory, directory) = self.runtime.short_path()?;
                let socket = UnixStream::connect(directory.join(Runtime::GATEWAY_SOCKET)).await;
                Ok(Box::new(socket.context("ingest is not running, or is starting")?))
            }
            Target::At(server) => {
                let host = server.rsplit_once(':').map_or("", |(host, _)| host.trim_matches(['[', ']']));
                self.connect_by_tcp(server, || host.into()).await
            }
        }
    }

    /// `host` gives the name that the server's certificate must have.
    async fn connect_by_tcp(&self, server: &str, host: impl FnOnce() -> String) -> Result<Box<dyn Socket>> {
        let socket = TcpStream::connect(server).await?;
        socket.set_nodelay(true)?;
        let tls = &self.config.security.tls;
        if !tls.dials {
            return Ok(Box::new(socket));
        }
        let connector = TlsConnector::from(duemq_host::tls::client(tls)?);
        Ok(Box::new(connector.connect(ServerName::try_from(host())?, socket).await.context("TLS failed")?))
    }

    async fn greet(&self, link: &Arc<Link>) -> Result<(), Refusal> {
        let greeting = Request { code: request::GATEWAY, ..Request::default() };
        let challenge = link.call(greeting).await?.body;
        if !challenge.is_empty() {
            let proof = proof(&self.config.replication, PROOF_PURPOSE, &challenge);
            link.call(Request { fields: &[(PROOF, proof.as_str().into())], ..greeting }).await?;
        }
        Ok(())
    }
}

struct CloseOnDrop<'a>(Option<&'a Link>);

impl Drop for CloseOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(link) = self.0 {
            link.close();
        }
    }
}
