//! The rules and messages that the replicas of a broker share.
//! `docs/replication-protocol.md` describes the protocol.

mod ballot;
mod election;
mod epoch_history;
mod etcd;
mod group;
mod membership;
#[cfg(test)]
mod model_check;
mod protocol;
mod quorum;
mod registry;
mod status;
mod view;

pub use ballot::{Ballot, CopySummary, LogEnd};
pub use election::{Election, Obstacle};
pub use epoch_history::{Alignment, AlignmentRefusal, EpochHistory, FollowerLog, Term};
pub use etcd::{Etcd, EtcdError, EtcdValue, Guard, LeaseId};
pub use group::{FORCE_TIMEOUT, Replica, ReplicaGroup, ReplicaSet};
pub use membership::Membership;
pub use protocol::{Chunk, ChunkKind, Greeting, Introduction};
pub use quorum::{Proposal, Quorum};
pub use registry::{Registry, RegistryError};
pub use status::{FollowerStatus, ReplicaStatus};
pub use view::{GroupView, Presence, QueueData, Routes};
