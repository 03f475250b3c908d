//! What the store and the core both know of the disk.

use crate::units::{KIB, MIB, Position};

/// The room on the store's file system, at its latest review.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DiskReport {
    /// Why sends are refused, if there is too little room for them.
    pub shortage: Option<String>,
    /// In bytes.
    pub free: u64,
    /// As `df` shows it.
    pub used_percent: u64,
    /// The bytes that are free beyond the floor and the reserve. What the active segment has not used is not among them.
    pub spare: u64,
    /// The open tickets that the reserve was sized for.
    pub pending: u64,
    /// The bytes in the log's files.
    pub log_bytes: u64,
    /// The size of the log's file system, in bytes.
    pub size: u64,
    /// `used_percent` for the file system that has the indexes.
    pub index_used_percent: u64,
    /// The position at which the log's oldest file begins.
    pub log_start: Position,
}

impl DiskReport {
    /// Whether the store is so near to filling its disk that cancelled messages have to go.
    /// That is well before any topic is over its share.
    pub fn is_tight(&self) -> bool {
        let footprint = self.log_bytes + self.pending * BYTES_BESIDE_PENDING_RECORD;
        self.shortage.is_some() || is_over_share(2 * footprint, self.spare)
    }
}

/// About what a pending message takes of the reserve and of the indexes.
pub const BYTES_BESIDE_PENDING_RECORD: u64 = 400;

/// A topic may take this many times what is spare. So a topic that is alone gets eight ninths of the disk,
/// and whatever the others hold, the largest is refused while there is still room for the small ones.
const SHARE_OF_SPARE: u64 = 8;

/// The disk fills in steps of about a mebibyte, so a large topic leaves this much besides.
const MARGIN: u64 = 4 * MIB;

/// Whether a topic with this footprint has to leave the rest of the disk to the others.
#[inline]
pub fn is_over_share(footprint: u64, spare: u64) -> bool {
    footprint / SHARE_OF_SPARE + footprint.min(MARGIN) > spare
}

/// How much more a topic with this footprint can take before it is over its share, if no other grows.
pub fn room_within_share(footprint: u64, spare: u64) -> u64 {
    spare.saturating_sub(MARGIN).saturating_mul(SHARE_OF_SPARE).saturating_sub(footprint)
        / (SHARE_OF_SPARE + 1)
}

/// Above this, a sync's own data takes longer than what zeros ahead save.
const MAX_SYNC_BYTES_WITH_ZEROS: u64 = 128 * KIB;

/// How many bytes of zeros to keep ahead of the log's records, for syncs of about `sync_bytes`.
///
/// The sync that carries the zeros is slow, so small syncs, whose lateness shows, get few at a time.
pub fn zeros_ahead(sync_bytes: u64, dirty_budget: u64) -> Option<u64> {
    let bytes = (32 * sync_bytes).clamp(256 * KIB, MIB).min(dirty_budget / 8);
    (sync_bytes <= MAX_SYNC_BYTES_WITH_ZEROS).then_some(bytes)
}
