//! The connection between a leader's shipper and a follower's ingest. The two take turns.
//!
//! Each proves the secret, and the leader greets. Then the follower says where its log ends, and gets the next parcel, for ever.

use std::io::{BufReader, Read, Write};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bincode::config::{Config, standard};
use duemq_model::access::Secret;
use duemq_model::link::Shipment;
use duemq_model::replication::{Replica, Term};
use duemq_model::segment::StoreSecret;
use duemq_model::units::{Position, Time};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use crate::config::Replication;
use crate::stream::Stream;

const VERSION: u32 = 1;
const LARGEST_MESSAGE: usize = 64 << 10;
/// A leader with nothing to send answers after this long.
pub const HEARTBEAT: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, Serialize, Deserialize)]
pub struct Introduction {
    pub broker_name: String,
    pub member: Replica,
    /// It takes part in elections.
    pub is_grouped: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Greeting {
    pub secret: StoreSecret,
    pub terms: Vec<Term>,
    pub written: Position,
}

/// `len` bytes follow it. They end between two batches.
#[derive(Debug, Serialize, Deserialize)]
pub struct Chunk {
    pub load: Load,
    pub len: u64,
    pub crc: u32,
    pub leader: Shipment,
    /// What the follower will still lack of the committed log.
    pub lag: u64,
    /// By the leader's time: when it heard the follower, and when it answered.
    pub heard: Time,
    pub sent: Time,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Load {
    /// For the open segment. It may be nothing.
    More,
    /// The start of a segment, and the seal of the one before it.
    Full {
        base: Position,
        seal: Vec<u8>,
    },
    Thin {
        base: Position,
    },
    /// Retention has removed what the follower needs, so it has to start from nothing.
    TooOld,
}

pub struct ReplicationConnection(BufReader<Stream>);

fn encoding() -> impl Config {
    standard().with_limit::<LARGEST_MESSAGE>()
}

/// It shows that the signer has the `replicationSecret`, or like the other side, none.
pub fn proof(settings: &Replication, purpose: &str, subject: &[u8]) -> String {
    settings.secret.as_ref().unwrap_or(&Secret::default()).sign(vec![("", purpose)], subject)
}

pub fn is_proof(given: &str, settings: &Replication, purpose: &str, subject: &[u8]) -> bool {
    proof(settings, purpose, subject).as_bytes().ct_eq(given.as_bytes()).into()
}

fn nonce() -> Result<[u8; 16]> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)?;
    Ok(bytes)
}

impl ReplicationConnection {
    pub fn new(stream: Stream) -> Result<ReplicationConnection> {
        stream.socket().set_read_timeout(Some(PATIENCE))?;
        Ok(ReplicationConnection(BufReader::with_capacity(256 << 10, stream)))
    }

    /// The follower's half of the opening.
    pub fn introduce(&mut self, settings: &Replication, introduction: &Introduction) -> Result<Greeting> {
        let own = nonce()?;
        self.send(&(VERSION, own), &[])?;
        let both = [own, self.receive_unless_refused()?].concat();
        self.send(&(proof(settings, "follower", &both), introduction), &[])?;
        let (given, greeting): (String, Greeting) = self.receive_unless_refused()?;
        ensure!(is_proof(&given, settings, "leader", &both), "it does not have the replicationSecret");
        Ok(greeting)
    }

    /// The leader's half. `admit` has the last word.
    pub fn greet(
        &mut self,
        settings: &Replication,
        admit: impl FnOnce(&Introduction) -> Result<Greeting>,
    ) -> Result<Introduction> {
        let ((version, theirs), own): ((u32, [u8; 16]), _) = (self.receive()?, nonce()?);
        self.answer(
            Some(own)
                .filter(|_| version == VERSION)
                .context("the two run versions of duemq that cannot replicate"),
        )?;
        let ((given, introduction), both): ((String, Introduction), _) =
            (self.receive()?, [theirs, own].concat());
        let greeting = match is_proof(&given, settings, "follower", &both) {
            true => admit(&introduction),
            false => Err(anyhow!("the two do not have the same replicationSecret")),
        };
        self.answer(greeting.map(|greeting| (proof(settings, "leader", &both), greeting)))?;
        Ok(introduction)
    }

    /// A refusal is told to the other side, and is an error on both.
    fn answer(&mut self, answer: Result<impl Serialize>) -> Result<()> {
        self.send(&answer.as_ref().map_err(|error| format!("{error:#}")), &[])?;
        answer.map(drop)
    }

    fn receive_unless_refused<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.receive::<Result<T, String>>()?.map_err(|cause| anyhow!("it refuses: {cause}"))
    }

    pub fn send(&mut self, message: &impl Serialize, bytes: &[u8]) -> Result<()> {
        let mut out = bincode::serde::encode_to_vec(message, encoding())?;
        // A small parcel is one packet, and one wake-up.
        let (first, rest) = bytes.split_at(bytes.len().min(32 << 10));
        out.extend_from_slice(first);
        let stream = self.0.get_mut();
        Ok(stream.write_all(&out).and_then(|()| stream.write_all(rest)).and_then(|()| stream.flush())?)
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        bincode::serde::decode_from_std_read(&mut self.0, encoding()).map_err(|error| match error {
            bincode::error::DecodeError::Io { inner, .. }
                if inner.kind() == std::io::ErrorKind::UnexpectedEof =>
            {
                anyhow!("the connection has ended")
            }
            bincode::error::DecodeError::Io { inner, .. } => {
                anyhow!(inner).context("the connection has failed")
            }
            _ => anyhow!("that is not duemq's replication"),
        })
    }

    /// Passes on the parcel's bytes piece by piece, and checks them at the end.
    pub fn unload(&mut self, parcel: &Chunk, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        use std::io::BufRead;
        let (mut bytes, mut crc) = ((&mut self.0).take(parcel.len), crc32fast::Hasher::new());
        while bytes.limit() > 0 {
            let piece = bytes.fill_buf().context("the connection has failed")?;
            let len = piece.len();
            ensure!(len > 0, "the connection has ended");
            crc.update(piece);
            take(piece)?;
            bytes.consume(len);
        }
        ensure!(crc.finalize() == parcel.crc, "bytes were changed on the way");
        Ok(())
    }
}
