//! What ingest and the other processes say to each other: positions and offsets, never bodies.
//!
//! Processes of neighbouring releases share these messages, so fields and variants keep their order.

mod delivery;
mod dispatcher;
mod role;
mod scheduler;
mod shipper;

use serde::{Deserialize, Deserializer, Serialize};

pub use delivery::{
    BYTES_PER_WORK, Done, ENTRIES_PER_JOB, Filter, JOBS_PER_WORK, Job, JobId, Outcome, Query, QueryScope,
    Resolved, TICKETS_PER_LOOK, TICKETS_PER_MATCH, TICKETS_PER_SCAN, Work,
};
pub use dispatcher::{
    Assignment, ENDS_PER_PROGRESS, IDLE_ASSIGNMENT_INTERVAL, IndexProgress, REPAIRS_PER_ASSIGNMENT,
};
pub use role::Role;
pub use scheduler::{FromScheduler, LaneView, TICKETS_PER_OFFER, ToScheduler};
pub use shipper::{FromShipper, SHIPMENTS_PER_RECEIPT, Shipment};

use crate::maintenance::Unmendable;
pub use crate::sorted::RunName;
use crate::units::Position;

/// How far the log may be read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HighWatermark {
    pub committed: Position,
    /// Changes when compaction has replaced segments, or a mend has changed them, so
    /// that readers map them again.
    pub generation: u64,
}

/// Reads the last field of a message, which ends before it if it is from release 0.1.0.
fn absent_is_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Ok(T::deserialize(from).unwrap_or_default())
}

/// The same for what ingest cannot mend.
/// That release mends nothing, and would not understand a report of damage.
fn absent_is_everything<'de, D: Deserializer<'de>>(from: D) -> Result<Unmendable, D::Error> {
    Ok(Unmendable::deserialize(from).unwrap_or_else(|_| Unmendable::everything()))
}
