//! The one record in etcd that says who leads a group. It changes only by compare-and-swap.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// An order to lead by force is void if etcd has not taken it in this time, as the group may have mended.
pub const FORCE_TIMEOUT: Duration = Duration::from_secs(5);

/// The name of one copy of a broker's log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Replica {
    pub address: SocketAddr,
    /// A random number that is kept beside the log, so a broker that has lost its log is another replica.
    pub id: u32,
}

pub type ReplicaSet = BTreeSet<Replica>;

/// A group's record in etcd.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ReplicaGroup {
    pub epoch: u32,
    /// This replica leads only once it has raised the epoch itself, and only until its ingest ends.
    pub leader: Replica,
    /// The replicas that have been given all that was ever committed.
    pub in_sync: ReplicaSet,
    /// The replica that an operator wants to lead.
    pub successor: Option<Replica>,
    /// The last epoch whose leader was not known to have all that was committed.
    pub forced_epoch: u32,
    /// Whether an operator wants the leader to go on alone. The leader's next write takes the request away.
    #[serde(default)]
    pub is_shrinking: bool,
}

impl ReplicaGroup {
    /// The record of a new group, or of one that an operator has handed to `leader` whatever that lacks.
    pub fn imposed(leader: Replica, last_epoch: u32) -> ReplicaGroup {
        let epoch = last_epoch + 1;
        ReplicaGroup {
            epoch,
            leader,
            in_sync: [leader].into(),
            successor: None,
            forced_epoch: epoch,
            is_shrinking: false,
        }
    }

    /// The record with which a leader that has stopped lets `replica`, which runs release 0.1.0, claim the
    /// group at once. `None` if that replica may not lead.
    pub fn handed_to(&self, replica: Replica) -> Option<ReplicaGroup> {
        let may_lead = self.in_sync.contains(&replica);
        may_lead.then(|| ReplicaGroup { leader: replica, successor: None, ..self.clone() })
    }
}
