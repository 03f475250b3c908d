//! What the replicas of a broker have in common. `docs/replication.md` describes the protocol.

mod etcd;
mod group;
pub mod line;
mod lineage;
#[cfg(test)]
mod model;
mod quorum;
mod registry;
mod standing;

pub use group::{FORCE_LAPSES, Group, Member, Members};
pub use lineage::{Alignment, Holding, Lineage, Term};
pub use quorum::Quorum;
pub use registry::{Presence, Registry, Routes, Seen};
pub use standing::{FollowerStanding, Standing};
