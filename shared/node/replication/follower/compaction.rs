//! A follower compacts its own copy, as far as the leader has compacted its log.

use duemq_model::units::Position;
use duemq_store::{Log, Mender, Store, compact_like_the_leader};

use crate::replication::describe_error;

/// A compaction that the shell runs off the main thread. It may outlast the follower's promotion.
pub struct FollowerCompaction {
    pub(super) store: Store,
    pub(super) mender: Mender,
    /// The log is read up to here.
    pub(super) committed: Position,
    /// The leader's retention point.
    pub(super) up_to: Position,
    pub(super) dirty_budget: u64,
}

impl FollowerCompaction {
    /// Returns whether nothing is left to do. A failure is logged.
    pub fn run(&self) -> bool {
        let cause = match Log::open(&self.store, self.committed) {
            Err(error) => describe_error(&error),
            Ok(log) => match compact_like_the_leader(&log, &self.mender, self.up_to, self.dirty_budget) {
                Err(error) => describe_error(&error),
                Ok(is_complete) => return is_complete,
            },
        };
        log::error!("cannot compact the log: {cause}");
        false
    }
}
