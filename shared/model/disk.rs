//! What the store and the core both know of the disk.

use crate::units::{KIB, MIB};

/// The room on the store's file system, at its latest review.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DiskReport {
    /// Why sends are refused, if there is too little room for them.
    pub shortage: Option<String>,
    /// In bytes.
    pub free: u64,
    /// As `df` shows it.
    pub used_percent: u64,
}

/// Above this, a sync's own data takes longer than what zeros ahead save or a change of thread adds.
pub const SMALL_SYNC_BYTES: u64 = 128 * KIB;

/// How many bytes of zeros to keep ahead of the log's records while syncs are small.
pub fn zeros_ahead(dirty_budget: u64) -> u64 {
    MIB.min(dirty_budget / 8)
}
