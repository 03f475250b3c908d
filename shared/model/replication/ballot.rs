//! What a replica says of itself while its group has no leader.

use serde::{Deserialize, Serialize};

use super::ReplicaSet;
use crate::units::Position;

/// Where a log ends. Of two logs, the one with the greater end has all that the other has committed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LogEnd {
    /// The epoch of the log's last term.
    pub epoch: u32,
    /// The end of its last batch.
    pub position: Position,
}

/// A whole copy of the log, as it is compared with the others.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CopySummary {
    /// The fingerprint of the store's secret.
    pub store: u64,
    pub end: LogEnd,
    /// The replica knows that the log was committed up to here.
    pub committed: Position,
    /// Whether the copy has caught up with a leader since its ingest started, and so was not put back from
    /// the past.
    pub is_current: bool,
    /// Whether the copy has damage that is not mended.
    pub is_damaged: bool,
    /// Whether that damage is in the part from which a leader's state is made.
    #[serde(default)]
    pub has_failed_replay: bool,
}

impl CopySummary {
    /// Whether the copy has lost records that it once had.
    pub fn is_cut_short(&self) -> bool {
        self.committed > self.end.position
    }
}

/// A replica's part in an election. It is a promise too: the replica takes nothing from any leader for as
/// long as the group's record has `revision`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ballot {
    /// 0 if etcd has no record.
    pub revision: i64,
    /// The latest epoch that the replica knows of.
    pub max_epoch: u32,
    /// `None` if the replica has never caught up.
    pub copy: Option<CopySummary>,
    /// The in-sync set, as the replica last knew it while it led or copied.
    pub peers: ReplicaSet,
    /// Whether the replica wrote its log's last term. Its commits then waited for all of `peers`.
    pub has_led: bool,
    /// Whether the replica's last ingest ended as the leader. It may end again, so others go first.
    pub yields: bool,
    /// Whether the replica could commit nothing without a second one.
    pub needs_second: bool,
}
