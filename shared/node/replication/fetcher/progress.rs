//! How a follower's copy stands, as the fetcher tells the main loop.

use duemq_model::link::Shipment;
use duemq_model::replication::{CopySummary, LogEnd, Replica};
use duemq_model::segment::StoreSecret;
use duemq_model::units::Position;

/// How the copy stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FetchProgress {
    /// This replica's name. A log that is copied anew gets another.
    pub replica: Replica,
    /// The store's secret, once the log has a segment that has not expired.
    pub secret: Option<StoreSecret>,
    /// Whether the log is a copy that has never caught up.
    pub is_partial: bool,
    /// Whether damage has left the log without a snapshot, so that it tells neither its state nor its terms.
    pub lacks_snapshot: bool,
    /// As in `Membership`.
    pub has_failed_replay: bool,
    /// Whether this replica may write its group's first record to etcd.
    pub may_found: bool,
    /// Whether this replica has followed another since it last led.
    pub has_followed: bool,
    /// The epoch of the log's last term, or of the leader that the log is aligned with.
    pub epoch: u32,
    /// The epoch of the log's last term.
    pub log_epoch: u32,
    /// The log is on the disk up to here.
    pub end: Position,
    /// The log is known to have been committed up to here. A log that ends sooner has lost records.
    pub proven_end: Position,
    /// Whether the copy has had all of a leader's log since ingest started, and so is no copy from the past.
    pub is_current: bool,
    /// Whether this is a standby that has all that is committed, and that every further commit waits for.
    pub has_every_commit: bool,
    /// What the leader has last said of its own log.
    pub leader: Shipment,
    /// The bytes of the committed log that the copy lacks.
    pub lag: u64,
    /// Whether a chunk has arrived on a connection that still stands.
    pub is_copying: bool,
    /// Counts the times that files may have been replaced.
    pub alignments: u64,
    /// Counts the times that the indexes have become wrong.
    pub resets: u64,
}

impl FetchProgress {
    /// Whether the copy has caught up at least once, so that it makes sense by itself.
    pub fn is_whole(&self) -> bool {
        self.secret.is_some() && !self.is_partial && !self.lacks_snapshot
    }

    /// How much of the copy is committed. `None` until the leader has said so.
    pub fn committed(&self) -> Option<Position> {
        self.leader.is_committed.then(|| self.end.min(self.leader.floor))
    }

    /// The copy as an election compares it. `None` unless it is whole.
    pub fn summary(&self, is_damaged: bool) -> Option<CopySummary> {
        Some(CopySummary {
            store: self.secret.filter(|_| self.is_whole())?.fingerprint(),
            end: LogEnd { epoch: self.log_epoch, position: self.end },
            committed: self.proven_end,
            is_current: self.is_current,
            is_damaged: is_damaged || self.has_failed_replay,
            has_failed_replay: self.has_failed_replay,
        })
    }
}
