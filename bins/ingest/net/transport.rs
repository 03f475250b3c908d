//! A client's socket, with or without TLS. Its first byte tells which.

use std::io::{self, ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::sync::Arc;

use duemq_model::units::KIB;
use duemq_remoting::frame::TLS_HANDSHAKE;
use mio::net::TcpStream;
use rustls::{ServerConfig, ServerConnection};

/// About what a session holds while records go in and out.
const SESSION_BYTES: usize = 16 * KIB as usize;

enum Layer {
    Undecided(Arc<ServerConfig>),
    Plain,
    Tls(Box<ServerConnection>),
}

pub struct Transport {
    socket: TcpStream,
    layer: Layer,
}

impl Transport {
    pub fn new(socket: TcpStream, tls: Option<Arc<ServerConfig>>) -> Transport {
        Transport { socket, layer: tls.map_or(Layer::Plain, Layer::Undecided) }
    }

    /// The socket's own address, and that of its other end.
    pub fn ends(&self) -> io::Result<(SocketAddr, SocketAddr)> {
        Ok((self.socket.local_addr()?, self.socket.peer_addr()?))
    }

    pub fn is_tls(&self) -> bool {
        matches!(self.layer, Layer::Tls(_))
    }

    pub fn is_handshaking(&self) -> bool {
        matches!(&self.layer, Layer::Tls(session) if session.is_handshaking())
    }

    pub fn has_unsent(&self) -> bool {
        matches!(&self.layer, Layer::Tls(session) if session.wants_write())
    }

    pub fn buffered(&self) -> usize {
        usize::from(self.is_tls()) * SESSION_BYTES + usize::from(self.has_unsent()) * 4 * SESSION_BYTES
    }

    /// Also says whether the socket may have more. The end of the stream is an error.
    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<(usize, bool)> {
        let read = match &mut self.layer {
            Layer::Plain => self.socket.read(buffer).and_then(some).map(|read| (read, read == buffer.len())),
            Layer::Tls(session) => read_tls(session, &mut self.socket, buffer),
            Layer::Undecided(config) => match self.socket.peek(&mut buffer[..1]).and_then(some) {
                Ok(_) => {
                    self.layer = match buffer[0] {
                        TLS_HANDSHAKE => Layer::Tls(
                            ServerConnection::new(config.clone()).map_err(io::Error::other)?.into(),
                        ),
                        _ => Layer::Plain,
                    };
                    return self.read(buffer);
                }
                Err(error) => Err(error),
            },
        };
        match read {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok((0, false)),
            read => read,
        }
    }

    /// Takes as much as it can without waiting.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut taken = 0;
        loop {
            let written = match &mut self.layer {
                Layer::Tls(session) if session.wants_write() => {
                    session.write_tls(&mut self.socket).map(|_| 0)
                }
                _ if taken == bytes.len() => return Ok(taken),
                Layer::Tls(session) if session.is_handshaking() => return Ok(taken),
                Layer::Tls(session) => session.writer().write(&bytes[taken..]).and_then(some),
                _ => self.socket.write(&bytes[taken..]),
            };
            match written {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(taken),
                written => taken += written?,
            }
        }
    }
}

fn some(count: usize) -> io::Result<usize> {
    if count == 0 { Err(ErrorKind::UnexpectedEof.into()) } else { Ok(count) }
}

fn read_tls(
    session: &mut ServerConnection,
    socket: &mut TcpStream,
    buffer: &mut [u8],
) -> io::Result<(usize, bool)> {
    let (mut filled, mut raw) = (0, 0);
    // A client can send records without end that hold no data.
    while filled < buffer.len() && raw < buffer.len() {
        let step = match session.reader().read(&mut buffer[filled..]).and_then(some) {
            Ok(read) => {
                filled += read;
                continue;
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => session.read_tls(socket).and_then(some),
            Err(error) => Err(error),
        };
        match step {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok((filled, false)),
            // The next read meets it again.
            Err(_) if filled > 0 => break,
            step => raw += step?,
        }
        if let Err(error) = session.process_new_packets() {
            // The alert tells the client why.
            let _ = session.write_tls(socket);
            return Err(io::Error::new(ErrorKind::InvalidData, error));
        }
    }
    Ok((filled, true))
}
