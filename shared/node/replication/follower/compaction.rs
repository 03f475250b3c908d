//! A follower compacts its own copy, as far as the leader has compacted its log.

use duemq_model::retention::Reclaim;
use duemq_model::units::Position;
use duemq_store::{Log, Mender, Store, compact_like_the_leader, reclaim};

use crate::replication::describe_error;

/// A compaction that the shell runs off the main thread. It may outlast the follower's promotion.
pub struct FollowerCompaction {
    pub(super) store: Store,
    pub(super) mender: Mender,
    /// The log is read up to here.
    pub(super) committed: Position,
    /// The leader's retention point, unless the copy is compacted up to there.
    pub(super) up_to: Option<Position>,
    /// The leader's latest reclaim, unless it has been repeated here.
    pub(super) reclaim: Option<Reclaim>,
    pub(super) dirty_budget: u64,
}

impl FollowerCompaction {
    /// Returns whether nothing is left to do. A failure is logged.
    pub fn run(&self) -> bool {
        let FollowerCompaction { mender, dirty_budget, .. } = self;
        let fail = |cause: String| {
            log::error!("cannot compact the log: {cause}");
            false
        };
        let log = match Log::open(&self.store, self.committed) {
            Ok(log) => log,
            Err(error) => return fail(describe_error(&error)),
        };
        let has_expired_all = self.up_to.is_none_or(|up_to| {
            compact_like_the_leader(&log, mender, up_to, *dirty_budget)
                .unwrap_or_else(|error| fail(describe_error(&error)))
        });
        let has_more = self.reclaim.is_some_and(|round| reclaim(&log, mender, round, *dirty_budget).has_more);
        has_expired_all && !has_more
    }
}
