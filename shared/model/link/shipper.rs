//! Between ingest and the shipper.

use serde::{Deserialize, Serialize};

use crate::appended::or_default;
use crate::replication::Replica;
use crate::retention::Reclaim;
use crate::units::Position;

/// The state of the leader's log, which ingest tells the shipper, and the shipper each follower.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shipment {
    /// The end of the last batch, synced or not.
    pub written: Position,
    /// Nothing after this position has ever been committed.
    pub floor: Position,
    /// Whether all before `floor` is committed, which is not so until the followers have the start of the
    /// term.
    pub is_committed: bool,
    /// Retention has compacted the log up to here.
    pub compacted_up_to: Position,
    /// The position of the latest snapshot.
    pub snapshot: Position,
    /// The broker's time minus the time since boot, in microseconds.
    pub boot_offset: i64,
    /// The ids of the standbys that every commit from `floor` on waits for. Followers are not sent these.
    #[serde(deserialize_with = "or_default")]
    pub awaited_standbys: [Option<u32>; 2],
    /// The leader's latest reclaim, which a follower repeats in its own copy.
    #[serde(deserialize_with = "or_default")]
    pub reclaimed: Option<Reclaim>,
}

/// What the shipper tells ingest.
#[derive(Debug, Serialize, Deserialize)]
pub enum FromShipper {
    /// The shipper has read `SHIPMENTS_PER_RECEIPT` more shipments.
    Receipt,
    /// The follower has the log on its disk up to `end`, and lacks `lag` bytes of what is committed.
    Copied { member: Replica, is_grouped: bool, end: Position, lag: u64 },
    /// A follower needs the record at this position, which is damaged.
    /// It waits until ingest has tried to mend that.
    Damaged(Position),
}

/// Twice as many shipments may be unread, which is far less than a channel holds.
pub const SHIPMENTS_PER_RECEIPT: usize = 8;
