//! Opening a connection, with TLS and credentials where they are called for.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, ServerConnection, StreamOwned};

use super::client::{Client, REPLY_TIMEOUT};
use crate::acl::LOCAL_KEY;
use crate::acl::signature::{Credentials, Secret};
use crate::config::{Config, Tls};
use crate::process::Runtime;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default)]
pub struct Dialer {
    pub tls: Option<Arc<ClientConfig>>,
    pub credentials: Option<Credentials>,
}

impl Dialer {
    /// For any broker. It has the credentials in the environment, where no other user can see them.
    pub fn of(config: &Config) -> Result<Dialer> {
        let tls = &config.security.tls;
        let variable = |name| std::env::var(name).ok().filter(|text| !text.is_empty());
        let credentials = match (variable("DUEMQ_ACCESS_KEY"), variable("DUEMQ_SECRET_KEY")) {
            (Some(key), Some(secret)) => Some(Credentials { key, secret: Secret::new(secret) }),
            (None, None) => None,
            _ => bail!("set both DUEMQ_ACCESS_KEY and DUEMQ_SECRET_KEY"),
        };
        Ok(Dialer { tls: tls.dials.then(|| crate::tls::client(tls)).transpose()?, credentials })
    }

    /// For the broker on this host. Whoever can read its runtime directory needs no account.
    pub fn local(config: &Config, user: &str) -> Result<Dialer> {
        let mut dialer = Dialer::of(config)?;
        if dialer.credentials.is_none() && config.security.acl_file.is_some() {
            let secret = Runtime::of_store(&config.store).local_secret();
            dialer.credentials =
                secret.map(|secret| Credentials { key: format!("{LOCAL_KEY}{user}"), secret });
        }
        Ok(dialer)
    }

    /// `server` is a host and a port.
    pub fn dial(&self, server: &str) -> Result<Client> {
        let (host, address) = resolve(server)?;
        self.dial_at(host, address).with_context(|| format!("nothing answers at {server}"))
    }

    /// `host` is the name that the certificate must have.
    pub fn dial_at(&self, host: &str, address: SocketAddr) -> io::Result<Client> {
        Ok(Client::over(self.open(host, address)?, self.credentials.clone()))
    }

    pub fn open(&self, host: &str, address: SocketAddr) -> io::Result<Stream> {
        let mut socket = TcpStream::connect_timeout(&address, CONNECT_TIMEOUT)?;
        socket.set_nodelay(true)?;
        socket.set_write_timeout(Some(REPLY_TIMEOUT))?;
        let Some(config) = &self.tls else { return Ok(Stream::Plain(socket)) };
        let name = ServerName::try_from(host.to_string()).map_err(io::Error::other)?;
        let mut session = ClientConnection::new(config.clone(), name).map_err(io::Error::other)?;
        socket.set_read_timeout(Some(CONNECT_TIMEOUT))?;
        while session.is_handshaking() {
            session
                .complete_io(&mut socket)
                .map_err(|error| io::Error::new(error.kind(), format!("TLS failed: {error}")))?;
        }
        Ok(Stream::Tls(StreamOwned::new(session, socket).into()))
    }
}

/// Also gives the host as it was written.
pub fn resolve(server: &str) -> Result<(&str, SocketAddr)> {
    let found = server.to_socket_addrs().into_iter().flatten().min_by_key(SocketAddr::is_ipv6);
    let host = server.rsplit_once(':').map(|(host, _)| host.trim_matches(['[', ']']));
    host.zip(found)
        .with_context(|| format!("{server:?} is not a known host and a port, such as 127.0.0.1:10911"))
}

pub enum Stream {
    Plain(TcpStream),
    Tls(Box<StreamOwned<ClientConnection, TcpStream>>),
    AcceptedTls(Box<StreamOwned<ServerConnection, TcpStream>>),
}

impl Stream {
    /// The serving side. The first byte tells whether the other side speaks TLS, which then has `patience` to send it.
    pub fn accept(socket: TcpStream, tls: &Tls, patience: Duration) -> Result<Stream> {
        const HANDSHAKE: u8 = 0x16;
        let mut first = [0];
        socket.set_nonblocking(false)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(patience))?;
        socket.set_write_timeout(Some(REPLY_TIMEOUT))?;
        socket.peek(&mut first)?;
        if first != [HANDSHAKE] {
            return Ok(Stream::Plain(socket));
        }
        let session = ServerConnection::new(
            crate::tls::server_from_files(tls)?.context("it speaks TLS, which is off here")?,
        )?;
        Ok(Stream::AcceptedTls(StreamOwned::new(session, socket).into()))
    }

    pub fn is_plain(&self) -> bool {
        matches!(self, Stream::Plain(_))
    }
    pub fn socket(&self) -> &TcpStream {
        match self {
            Stream::Plain(socket) => socket,
            Stream::Tls(stream) => &stream.sock,
            Stream::AcceptedTls(stream) => &stream.sock,
        }
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Stream::Plain(socket) => socket.read(buffer),
            Stream::Tls(stream) => stream.read(buffer),
            Stream::AcceptedTls(stream) => stream.read(buffer),
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Stream::Plain(socket) => socket.write(bytes),
            Stream::Tls(stream) => stream.write(bytes),
            Stream::AcceptedTls(stream) => stream.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Stream::Plain(_) => Ok(()),
            Stream::Tls(stream) => stream.flush(),
            Stream::AcceptedTls(stream) => stream.flush(),
        }
    }
}
