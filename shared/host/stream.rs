//! A blocking connection, with TLS or without.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, ServerConnection, StreamOwned};

use crate::config::Tls;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// The first byte that a TLS client sends.
const TLS_HANDSHAKE: u8 = 0x16;

/// Looks up a host and a port, and prefers IPv4. Also gives the host as it was written.
pub fn resolve(server: &str) -> Result<(&str, SocketAddr)> {
    let found = server.to_socket_addrs().into_iter().flatten().min_by_key(SocketAddr::is_ipv6);
    let host = server.rsplit_once(':').map(|(host, _)| host.trim_matches(['[', ']']));
    host.zip(found)
        .with_context(|| format!("{server:?} is not a known host and a port, such as 127.0.0.1:10911"))
}

/// Either end of a connection.
pub enum Stream {
    Plain(TcpStream),
    Tls(Box<StreamOwned<ClientConnection, TcpStream>>),
    AcceptedTls(Box<StreamOwned<ServerConnection, TcpStream>>),
}

impl Stream {
    /// Opens a connection. With `tls`, the server's certificate must have the name `host`.
    pub fn connect(tls: Option<&Arc<ClientConfig>>, host: &str, address: SocketAddr) -> io::Result<Stream> {
        let mut socket = TcpStream::connect_timeout(&address, CONNECT_TIMEOUT)?;
        socket.set_nodelay(true)?;
        socket.set_write_timeout(Some(WRITE_TIMEOUT))?;
        let Some(config) = tls else { return Ok(Stream::Plain(socket)) };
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

    /// Serves a connection. The client's first byte tells whether it speaks TLS, and must come within
    /// `read_timeout`.
    pub fn accept(socket: TcpStream, tls: &Tls, read_timeout: Duration) -> Result<Stream> {
        let mut first = [0];
        socket.set_nonblocking(false)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(read_timeout))?;
        socket.set_write_timeout(Some(WRITE_TIMEOUT))?;
        socket.peek(&mut first)?;
        if first != [TLS_HANDSHAKE] {
            return Ok(Stream::Plain(socket));
        }
        let config = crate::tls::server_from_files(tls)?.context("it speaks TLS, which is off here")?;
        let session = ServerConnection::new(config)?;
        Ok(Stream::AcceptedTls(StreamOwned::new(session, socket).into()))
    }

    /// Whether the connection has no TLS.
    pub fn is_plain(&self) -> bool {
        matches!(self, Stream::Plain(_))
    }

    /// The socket underneath, for its timeouts and addresses.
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
