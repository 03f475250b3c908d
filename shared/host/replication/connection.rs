//! The socket between a leader's shipper and a follower's ingest.
//!
//! The two exchange random numbers, and each proves with them that it has the `replicationSecret`. The
//! messages are those of `duemq_model::replication`, in bincode.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bincode::config::{Config, standard};
use bincode::error::DecodeError;
use duemq_model::access::Secret;
use duemq_model::replication::{Chunk, Greeting, Introduction};
use duemq_model::units::Position;
use serde::Serialize;
use serde::de::DeserializeOwned;
use subtle::ConstantTimeEq;

use crate::config::Replication;
use crate::stream::Stream;

const VERSION: u32 = 1;
/// The limit on a message, without the bytes that follow a chunk's header.
const MAX_MESSAGE_BYTES: usize = 64 << 10;
const READ_BUFFER_BYTES: usize = 256 << 10;
/// So many of a chunk's bytes go in one write with its header. A small chunk is then one packet.
const BYTES_WITH_HEADER: usize = 32 << 10;
/// Far longer than the leader's heartbeat.
const READ_TIMEOUT: Duration = Duration::from_secs(10);

/// A random number that makes a proof hold for one connection only.
type Nonce = [u8; 16];

/// One end of a replication connection. Every call blocks.
pub struct ReplicationConnection(BufReader<Stream>);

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
    pub fn new(stream: Stream) -> Result<ReplicationConnection> {
        stream.socket().set_read_timeout(Some(READ_TIMEOUT))?;
        Ok(ReplicationConnection(BufReader::with_capacity(READ_BUFFER_BYTES, stream)))
    }

    /// The follower's half of the opening.
    pub fn introduce(&mut self, settings: &Replication, introduction: &Introduction) -> Result<Greeting> {
        let followers_nonce = nonce()?;
        self.send(&(VERSION, followers_nonce), &[])?;
        let leaders_nonce: Nonce = self.receive_unless_refused()?;
        let nonces = [followers_nonce, leaders_nonce].concat();
        self.send(&(proof(settings, "follower", &nonces), introduction), &[])?;
        let (given, greeting): (String, Greeting) = self.receive_unless_refused()?;
        ensure!(is_proof(&given, settings, "leader", &nonces), "it does not have the replicationSecret");
        Ok(greeting)
    }

    /// The leader's half of the opening. `admit` has the last word, and this returns what it gives besides
    /// the greeting.
    pub fn greet<T>(
        &mut self,
        settings: &Replication,
        admit: impl FnOnce(&Introduction) -> Result<(T, Greeting)>,
    ) -> Result<T> {
        let (version, followers_nonce): (u32, Nonce) = self.receive()?;
        if version != VERSION {
            return self.refuse(anyhow!("the two run versions of duemq that cannot replicate"));
        }
        let leaders_nonce = nonce()?;
        self.accept(leaders_nonce)?;
        let nonces = [followers_nonce, leaders_nonce].concat();
        let (given, introduction): (String, Introduction) = self.receive()?;
        if !is_proof(&given, settings, "follower", &nonces) {
            return self.refuse(anyhow!("the two do not have the same replicationSecret"));
        }
        let (admitted, greeting) = admit(&introduction).or_else(|error| self.refuse(error))?;
        self.accept((proof(settings, "leader", &nonces), greeting))?;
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
        self.send(chunk, bytes)
    }

    /// Reads a chunk's header. `receive_bytes` has to follow.
    pub fn receive_chunk(&mut self) -> Result<Chunk> {
        self.receive()
    }

    /// Passes on the chunk's bytes piece by piece, and checks them at the end.
    pub fn receive_bytes(&mut self, chunk: &Chunk, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut unread = (&mut self.0).take(chunk.len);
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
        let mut front = bincode::serde::encode_to_vec(message, encoding())?;
        front.extend_from_slice(first);
        let stream = self.0.get_mut();
        stream.write_all(&front)?;
        stream.write_all(rest)?;
        Ok(stream.flush()?)
    }

    fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        bincode::serde::decode_from_std_read(&mut self.0, encoding()).map_err(|error| match error {
            DecodeError::Io { inner, .. } if inner.kind() == ErrorKind::UnexpectedEof => {
                anyhow!("the connection has ended")
            }
            DecodeError::Io { inner, .. } => anyhow!(inner).context("the connection has failed"),
            _ => anyhow!("that is not duemq's replication"),
        })
    }
}

fn encoding() -> impl Config {
    standard().with_limit::<MAX_MESSAGE_BYTES>()
}

fn nonce() -> Result<Nonce> {
    let mut bytes = Nonce::default();
    getrandom::fill(&mut bytes)?;
    Ok(bytes)
}
