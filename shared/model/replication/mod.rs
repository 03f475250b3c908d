//! What the replicas of a broker have in common. `docs/replication.md` describes the protocol.

mod epoch_history;
mod group;
#[cfg(test)]
mod model;
mod quorum;
mod status;
mod view;

pub use epoch_history::{Alignment, EpochHistory, FollowerLog, Term};
pub use group::{FORCE_TIMEOUT, Replica, ReplicaGroup, ReplicaSet};
pub use quorum::Quorum;
pub use status::{FollowerStatus, ReplicaStatus};
pub use view::{GroupView, Presence, QueueData, Routes};
