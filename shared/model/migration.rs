//! The bodies of the requests by which messages come in from RocketMQ's store, and go out to another broker.

use std::net::SocketAddr;

use bincode::config::{Config, standard};
use serde::{Deserialize, Serialize};

use crate::lane::Lane;
use crate::limits;
use crate::record::codec::stored_as_fields;
use crate::units::{Position, Time};

/// The most items in one `Import`.
pub const ITEMS_PER_IMPORT: usize = 2048;
/// The most positions in a `Claim`.
pub const POSITIONS_PER_CLAIM: usize = 256;

/// One step of an import. The broker stores all of it together with the new `reached`, and only if it had
/// reached `from`. The response is what the broker has reached then.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Import<'a> {
    /// Tells one of RocketMQ's stores from another.
    pub source: u64,
    pub from: u64,
    pub reached: u64,
    #[serde(borrow)]
    pub items: Vec<ImportItem<'a>>,
}

/// A message for a queue, or that queue's first offset.
#[derive(Debug, Serialize, Deserialize)]
pub struct ImportItem<'a> {
    pub topic: &'a str,
    pub queue: u16,
    pub place: ImportPlacement,
    /// `None` for an `ImportPlacement::Start`.
    #[serde(borrow)]
    pub message: Option<ImportedMessage<'a>>,
}

/// Where an imported item goes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ImportPlacement {
    /// The queue, which is unused, starts at this offset.
    Start(u64),
    /// Into its queue, at this offset.
    Queued(u64),
    /// Into this lane, with this due time.
    Parked(Lane, Time),
}

/// A message as RocketMQ's store had it.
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

/// Writes a body in one piece, where serde would write it byte by byte.
fn as_bytes<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

fn encoding() -> impl Config {
    standard().with_limit::<{ limits::FRAME }>()
}

impl<'a> Import<'a> {
    /// The body of the request.
    pub fn encode(&self) -> Vec<u8> {
        bincode::serde::encode_to_vec(self, encoding()).expect("a vector takes any write")
    }

    /// `None` if the bytes are malformed.
    pub fn decode(bytes: &'a [u8]) -> Option<Import<'a>> {
        bincode::serde::borrow_decode_from_slice(bytes, encoding()).ok().map(|(import, _)| import)
    }
}

/// Pending messages that are on their way to another broker, which may have them already. So they cannot be
/// cancelled or moved.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    /// The other broker's name.
    pub target: String,
    pub positions: Vec<Position>,
}
stored_as_fields!(Claim { target, positions });

/// Replaces the claim only if that is `expected`, so that two exports cannot run at once. The response is the
/// claim as it is then.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SetClaim {
    pub expected: Claim,
    pub claim: Claim,
}
