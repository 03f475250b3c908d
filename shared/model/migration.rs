//! The bodies of the requests by which messages come in from RocketMQ's store, and go out to another broker.

use std::net::SocketAddr;

use bincode::config::{Config, standard};
use serde::{Deserialize, Serialize};

use crate::lane::Lane;
use crate::limits;
use crate::units::{Position, Time};

pub const ITEMS_PER_IMPORT: usize = 2048;
pub const POSITIONS_PER_CLAIM: usize = 256;

/// It is stored whole, together with the new `reached`, and only if the broker has reached `from`. The answer is what it has reached.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Import<'a> {
    /// Tells one of RocketMQ's stores from another.
    pub source: u64,
    pub from: u64,
    pub reached: u64,
    #[serde(borrow)]
    pub items: Vec<ImportItem<'a>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ImportItem<'a> {
    pub topic: &'a str,
    pub queue: u16,
    pub place: ImportPlacement,
    /// `None` for a `Place::Start`.
    #[serde(borrow)]
    pub message: Option<ImportedMessage<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ImportPlacement {
    /// The queue, which is unused, starts at this offset.
    Start(u64),
    Queued(u64),
    Parked(Lane, Time),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ImportedMessage<'a> {
    pub stored: Time,
    pub born_millis: i64,
    pub born_host: SocketAddr,
    pub flag: i32,
    pub sys_flag: i32,
    pub reconsume_times: i32,
    pub properties: &'a str,
    #[serde(serialize_with = "as_bytes")]
    pub body: &'a [u8],
}

fn as_bytes<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

fn encoding() -> impl Config {
    standard().with_limit::<{ limits::FRAME }>()
}

impl<'a> Import<'a> {
    pub fn encode(&self) -> Vec<u8> {
        bincode::serde::encode_to_vec(self, encoding()).expect("a vector takes any write")
    }

    pub fn decode(bytes: &'a [u8]) -> Option<Import<'a>> {
        bincode::serde::borrow_decode_from_slice(bytes, encoding()).ok().map(|(import, _)| import)
    }
}

/// Pending messages that are on their way to another broker, which may have them already. They cannot be cancelled or moved.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    /// The other broker's name.
    pub target: String,
    pub positions: Vec<Position>,
}

/// It replaces the claim if that is `expected`, so that two exports cannot run at once. The answer is the claim as it is then.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SetClaim {
    pub expected: Claim,
    pub claim: Claim,
}
