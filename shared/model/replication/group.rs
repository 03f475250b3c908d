//! The one record in etcd that says who leads a group. It changes only by compare-and-swap.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// An order to lead by force that etcd has not taken by then is void, as the group may have mended since.
pub const FORCE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Replica {
    pub address: SocketAddr,
    /// It is kept beside the log, so a broker that has lost its log is another member.
    pub id: u32,
}

pub type ReplicaSet = BTreeSet<Replica>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ReplicaGroup {
    pub epoch: u32,
    /// It leads only once it has raised the epoch itself, and until its ingest ends.
    pub leader: Replica,
    /// Each has all that was ever committed.
    pub in_sync: ReplicaSet,
    /// Whom an operator wants to lead.
    pub successor: Option<Replica>,
    /// The last epoch whose leader was not chosen from those in sync.
    pub forced_epoch: u32,
}

impl ReplicaGroup {
    /// A new group, or one that an operator has handed to `leader` whatever it lacks.
    pub fn imposed(leader: Replica, last_epoch: u32) -> ReplicaGroup {
        ReplicaGroup {
            epoch: last_epoch + 1,
            leader,
            in_sync: [leader].into(),
            successor: None,
            forced_epoch: last_epoch + 1,
        }
    }

    /// `None` if it may not lead. The old leader stays in the set, as the new one may fail to begin its term.
    pub fn claimed_by(&self, member: Replica) -> Option<ReplicaGroup> {
        Some(ReplicaGroup { epoch: self.epoch + 1, ..self.handed_to(member)? })
    }

    /// By a leader that has stopped.
    pub fn handed_to(&self, member: Replica) -> Option<ReplicaGroup> {
        self.in_sync.contains(&member).then(|| ReplicaGroup {
            leader: member,
            successor: None,
            ..self.clone()
        })
    }
}
