//! The sizes and times that decide how often the workers take their rarer paths.

use std::time::Duration;

use duemq_model::link::{ENDS_PER_PROGRESS, TICKETS_PER_OFFER};
use duemq_model::units::{KIB, MIB};

/// The workers' sizes and times. The product always uses the defaults.
///
/// The simulator makes the values tiny, so that checkpoints, merges and partial offers happen all the
/// time. Each count must be at least 1.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// The records that the dispatcher indexes for one assignment. Repairs may read as many again.
    pub records_per_step: usize,
    /// The indexes that may grow in one assignment. A larger number would not fit a message.
    pub ends_per_progress: usize,
    /// The dispatcher starts a checkpoint after this much log, which bounds its work after a crash.
    pub checkpoint_log_bytes: u64,
    /// The dispatcher starts a checkpoint after this time, if it has indexed anything.
    pub checkpoint_interval: Duration,
    /// How long a stopping dispatcher waits for its last checkpoint before it abandons it.
    pub stop_timeout: Duration,
    /// This much new log starts a sort at once. Readers bridge far more than that by themselves.
    pub sort_log_bytes: u64,
    /// How long a smaller amount of new log waits for a sort.
    pub sort_interval: Duration,
    /// The records that one sort reads.
    pub records_per_sort: usize,
    /// The keys or timers that are gathered in memory before they are written as a sorted run.
    pub items_per_run: usize,
    /// A sorted run with fewer items counts as this many when runs are chosen for a merge.
    pub min_run_weight: u64,
    /// The tickets in a scheduler's offer. A larger number would not fit a message.
    pub tickets_per_offer: usize,
    /// The cold reads that may be running or waiting to be reported. The number is small, so that the
    /// pages that they have read are still in memory when ingest copies them.
    pub cold_reads_in_flight: usize,
}

impl Default for Tuning {
    fn default() -> Tuning {
        Tuning {
            records_per_step: 8192,
            ends_per_progress: ENDS_PER_PROGRESS,
            checkpoint_log_bytes: 64 * MIB,
            checkpoint_interval: Duration::from_secs(20),
            stop_timeout: Duration::from_secs(5),
            sort_log_bytes: 256 * KIB,
            sort_interval: Duration::from_secs(1),
            records_per_sort: 65_536,
            items_per_run: 65_536,
            min_run_weight: 16_384,
            tickets_per_offer: TICKETS_PER_OFFER,
            cold_reads_in_flight: 8,
        }
    }
}
