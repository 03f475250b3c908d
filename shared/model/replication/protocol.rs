//! What a leader's shipper and a follower say to each other. The order of fields and variants is the format.
//!
//! The follower introduces itself, and the leader greets it. Then the two take turns for ever: the follower
//! acknowledges the end of its log, and the leader sends the next chunk.

use serde::{Deserialize, Serialize};

use super::{Replica, Term};
use crate::link::Shipment;
use crate::segment::StoreSecret;
use crate::units::{Position, Time};

/// A follower's first message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Introduction {
    pub broker_name: String,
    pub replica: Replica,
    /// Whether the follower takes part in elections.
    pub is_grouped: bool,
}

/// A leader's first message, from which the follower finds where their logs part.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Greeting {
    pub secret: StoreSecret,
    /// The terms of the leader's log, oldest first.
    pub terms: Vec<Term>,
    /// The end of the leader's log.
    pub written: Position,
}

impl Greeting {
    /// The epoch in which the sender leads.
    pub fn epoch(&self) -> u32 {
        self.terms.last().map_or(0, |term| term.epoch)
    }
}

/// The header of a piece of the leader's log. `len` bytes follow it, which end between two batches.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Chunk {
    pub kind: ChunkKind,
    pub len: u64,
    /// The CRC-32 of the bytes.
    pub crc: u32,
    /// How the leader's log stands.
    #[serde(with = "shipment_for_followers")]
    pub leader: Shipment,
    /// The bytes of the committed log that the follower still lacks after this chunk.
    pub lag: u64,
    /// When the leader heard the follower's acknowledgement, by the leader's time.
    pub heard: Time,
    /// When the leader sent this chunk, by its time.
    pub sent: Time,
    /// Whether the follower is a standby that every commit waits for. It travels after the header, and only
    /// between replicas that are both later than release 0.1.0.
    #[serde(skip)]
    pub is_awaited: bool,
}

/// What the bytes of a chunk are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ChunkKind {
    /// Batches for the open segment. A heartbeat has none.
    Batches,
    /// The start of the segment at `base`. `seal` ends the segment before it.
    NewSegment { base: Position, seal: Vec<u8> },
    /// A whole compacted segment.
    CompactedSegment { base: Position },
    /// No bytes: retention has removed what the follower needs, so it has to start from nothing.
    TooOld,
    /// A whole full segment that lies before a compacted one, because its own compaction has failed or waits
    /// for room. Only a follower that starts from nothing gets it.
    ExpiredSegment { base: Position },
}

/// A shipment is in the middle of a chunk's header, where it cannot grow as it does on a link.
mod shipment_for_followers {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::link::Shipment;

    pub fn serialize<S: Serializer>(shipment: &Shipment, to: S) -> Result<S::Ok, S::Error> {
        let Shipment { written, floor, is_committed, compacted_up_to, snapshot, boot_offset, .. } = shipment;
        (written, floor, is_committed, compacted_up_to, snapshot, boot_offset).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Shipment, D::Error> {
        let (written, floor, is_committed, compacted_up_to, snapshot, boot_offset) =
            Deserialize::deserialize(from)?;
        Ok(Shipment {
            written,
            floor,
            is_committed,
            compacted_up_to,
            snapshot,
            boot_offset,
            ..Shipment::default()
        })
    }
}
