//! The socket between a shipper and another replica's ingest.
//!
//! The two exchange random numbers, and each proves with them that it has the `replicationSecret`. The
//! messages are those of `duemq_model::replication`, in bincode.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bincode::config::standard;
use bincode::error::DecodeError;
use duemq_model::access::Secret;
use duemq_model::replication::Chunk;
use duemq_model::units::Position;
use duemq_store::Excerpt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use subtle::ConstantTimeEq;

use crate::config::Replication;
use crate::stream::Stream;

/// The limit on a message, without the bytes that follow a chunk's header.
const MAX_MESSAGE_BYTES: usize = 64 << 10;
/// An excerpt can have a snapshot in it, and comes only from a replica that has proved itself.
const MAX_EXCERPT_BYTES: usize = 1 << 30;
const READ_BUFFER_BYTES: usize = 256 << 10;
/// So many of a chunk's bytes go in one write with its header. A small chunk is then one packet.
const BYTES_WITH_HEADER: usize = 32 << 10;
/// Far longer than the leader's heartbeat.
const READ_TIMEOUT: Duration = Duration::from_secs(10);

/// A random number that makes a proof hold for one connection only.
type Nonce = [u8; 16];

/// What the side that connects wants. The number is the first thing that it sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// The log, as release 0.1.0 sends it.
    OldLog = 1,
    /// The log, with `Chunk::is_awaited` and `Shipment::reclaimed` after each header.
    Log = 2,
    /// The answer to one `ExcerptRequest`, which any replica gives.
    Excerpt = 3,
}

/// What a shipper answers to a service that it does not know. The words are those of release 0.1.0.
#[derive(Debug, thiserror::Error)]
#[error("the two run versions of duemq that cannot replicate")]
pub struct UnknownService;

/// One end of a replication connection. Every call blocks.
pub struct ReplicationConnection {
    stream: BufReader<Stream>,
    service: Service,
    /// The caller's nonce, and then the shipper's.
    nonces: Vec<u8>,
}

/// A signature of `subject` which shows that the signer has the `replicationSecret`, or like the other side,
/// has none.
pub fn proof(settings: &Replication, purpose: &str, subject: &[u8]) -> String {
    settings.secret.as_ref().unwrap_or(&Secret::default()).sign(vec![("", purpose)], subject)
}

/// Whether `given` is what `proof` returns. The comparison takes constant time.
pub fn is_proof(given: &str, settings: &Replication, purpose: &str, subject: &[u8]) -> bool {
    proof(settings, purpose, subject).as_bytes().ct_eq(given.as_bytes()).into()
}

impl ReplicationConnection {
    /// Asks a shipper for a service, on a stream that `connect` opens.
    /// A follower makes do with an older leader.
    pub fn dial(service: Service, connect: impl Fn() -> Result<Stream>) -> Result<ReplicationConnection> {
        let mut connection = ReplicationConnection::new(connect()?, service)?;
        let callers_nonce = nonce()?;
        connection.send(&(service as u32, callers_nonce), &[])?;
        match connection.receive::<Result<Nonce, String>>()? {
            Ok(shippers_nonce) => connection.nonces = [callers_nonce, shippers_nonce].concat(),
            Err(cause) if cause == UnknownService.to_string() => {
                ensure!(service == Service::Log, UnknownService);
                return ReplicationConnection::dial(Service::OldLog, connect);
            }
            Err(cause) => bail!("it refuses: {cause}"),
        }
        Ok(connection)
    }

    /// The shipper's side of `dial`.
    pub fn answer(stream: Stream) -> Result<ReplicationConnection> {
        let mut connection = ReplicationConnection::new(stream, Service::Log)?;
        let (number, callers_nonce): (u32, Nonce) = connection.receive()?;
        let known = [Service::OldLog, Service::Log, Service::Excerpt]
            .into_iter()
            .find(|&service| service as u32 == number);
        let Some(service) = known else { return connection.refuse(UnknownService.into()) };
        let shippers_nonce = nonce()?;
        connection.accept(shippers_nonce)?;
        connection.service = service;
        connection.nonces = [callers_nonce, shippers_nonce].concat();
        Ok(connection)
    }

    fn new(stream: Stream, service: Service) -> Result<ReplicationConnection> {
        stream.socket().set_read_timeout(Some(READ_TIMEOUT))?;
        let stream = BufReader::with_capacity(READ_BUFFER_BYTES, stream);
        Ok(ReplicationConnection { stream, service, nonces: Vec::new() })
    }

    pub fn service(&self) -> Service {
        self.service
    }

    pub fn socket(&self) -> &TcpStream {
        self.stream.get_ref().socket()
    }

    /// The caller's half of the opening, in which each side proves that it has the secret.
    pub fn introduce<Hello: Serialize, Welcome: DeserializeOwned>(
        &mut self,
        settings: &Replication,
        introduction: &Hello,
    ) -> Result<Welcome> {
        self.send(&(proof(settings, "follower", &self.nonces), introduction), &[])?;
        let (given, greeting): (String, Welcome) = self.receive_unless_refused()?;
        ensure!(is_proof(&given, settings, "leader", &self.nonces), "it does not have the replicationSecret");
        Ok(greeting)
    }

    /// The shipper's half of the opening. `admit` has the last word, and this returns what it gives besides
    /// the greeting.
    pub fn greet<Hello: DeserializeOwned, Welcome: Serialize, T>(
        &mut self,
        settings: &Replication,
        admit: impl FnOnce(&Hello) -> Result<(T, Welcome)>,
    ) -> Result<T> {
        let (given, introduction): (String, Hello) = self.receive()?;
        if !is_proof(&given, settings, "follower", &self.nonces) {
            return self.refuse(anyhow!("the two do not have the same replicationSecret"));
        }
        let (admitted, greeting) = admit(&introduction).or_else(|error| self.refuse(error))?;
        self.accept((proof(settings, "leader", &self.nonces), greeting))?;
        Ok(admitted)
    }

    /// Says where the follower's log ends. Only the `is_first` acknowledgement of a connection can say that
    /// the log has nothing.
    pub fn send_acknowledgement(&mut self, end: Option<Position>, is_first: bool) -> Result<()> {
        if is_first {
            return self.send(&end, &[]);
        }
        self.send(&end.expect("a log has an end after its first chunk"), &[])
    }

    pub fn receive_acknowledgement(&mut self, is_first: bool) -> Result<Option<Position>> {
        if is_first { self.receive() } else { self.receive().map(Some) }
    }

    pub fn send_chunk(&mut self, chunk: &Chunk, bytes: &[u8]) -> Result<()> {
        match self.service {
            Service::OldLog => self.send(chunk, bytes),
            _ => self.send(&(chunk, chunk.is_awaited, chunk.leader.reclaimed), bytes),
        }
    }

    /// Reads a chunk's header. `receive_bytes` has to follow.
    pub fn receive_chunk(&mut self) -> Result<Chunk> {
        let mut chunk: Chunk = self.receive()?;
        if self.service != Service::OldLog {
            (chunk.is_awaited, chunk.leader.reclaimed) = self.receive()?;
        }
        Ok(chunk)
    }

    /// Passes on the chunk's bytes piece by piece, and checks them at the end.
    pub fn receive_bytes(&mut self, chunk: &Chunk, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut unread = (&mut self.stream).take(chunk.len);
        let mut crc = crc32fast::Hasher::new();
        while unread.limit() > 0 {
            let piece = unread.fill_buf().context("the connection has failed")?;
            let len = piece.len();
            ensure!(len > 0, "the connection has ended");
            crc.update(piece);
            take(piece)?;
            unread.consume(len);
        }
        ensure!(crc.finalize() == chunk.crc, "bytes were changed on the way");
        Ok(())
    }

    pub fn send_excerpt(&mut self, excerpt: &Excerpt) -> Result<()> {
        self.send(excerpt, &[])
    }

    pub fn receive_excerpt(&mut self) -> Result<Excerpt> {
        self.receive_up_to::<_, MAX_EXCERPT_BYTES>()
    }

    fn accept(&mut self, response: impl Serialize) -> Result<()> {
        self.send(&Ok::<_, String>(response), &[])
    }

    /// A refusal is told to the other side, and is an error on both.
    fn refuse<T>(&mut self, cause: anyhow::Error) -> Result<T> {
        self.send(&Err::<(), _>(format!("{cause:#}")), &[])?;
        Err(cause)
    }

    fn receive_unless_refused<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.receive::<Result<T, String>>()?.map_err(|cause| anyhow!("it refuses: {cause}"))
    }

    fn send(&mut self, message: &impl Serialize, bytes: &[u8]) -> Result<()> {
        let (first, rest) = bytes.split_at(bytes.len().min(BYTES_WITH_HEADER));
        let mut front = bincode::serde::encode_to_vec(message, standard())?;
        front.extend_from_slice(first);
        let stream = self.stream.get_mut();
        stream.write_all(&front)?;
        stream.write_all(rest)?;
        Ok(stream.flush()?)
    }

    fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.receive_up_to::<T, MAX_MESSAGE_BYTES>()
    }

    fn receive_up_to<T: DeserializeOwned, const MAX_BYTES: usize>(&mut self) -> Result<T> {
        let encoding = standard().with_limit::<MAX_BYTES>();
        bincode::serde::decode_from_std_read(&mut self.stream, encoding).map_err(|error| match error {
            DecodeError::Io { inner, .. } if inner.kind() == ErrorKind::UnexpectedEof => {
                anyhow!("the connection has ended")
            }
            DecodeError::Io { inner, .. } => anyhow!(inner).context("the connection has failed"),
            _ => anyhow!("that is not duemq's replication"),
        })
    }
}

fn nonce() -> Result<Nonce> {
    let mut bytes = Nonce::default();
    getrandom::fill(&mut bytes)?;
    Ok(bytes)
}
