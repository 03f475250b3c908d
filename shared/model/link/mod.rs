//! What ingest and the other processes say to each other: positions and offsets, never bodies.
//!
//! Processes of neighbouring releases share these messages, so fields and variants keep their order.

mod delivery;
mod dispatcher;
mod role;
mod scheduler;
mod shipper;

use serde::{Deserialize, Serialize};

pub use delivery::{
    BYTES_PER_WORK, Done, ENTRIES_PER_JOB, Filter, JOBS_PER_WORK, Job, JobId, Outcome, Query, QueryScope,
    Resolved, TICKETS_PER_LOOK, TICKETS_PER_MATCH, TICKETS_PER_SCAN, Work,
};
pub use dispatcher::{Assignment, ENDS_PER_PROGRESS, IndexProgress, REPAIRS_PER_ASSIGNMENT};
pub use role::Role;
pub use scheduler::{FromScheduler, LaneView, TICKETS_PER_OFFER, ToScheduler};
pub use shipper::{FromShipper, SHIPMENTS_PER_RECEIPT, Shipment};

pub use crate::sorted::RunName;
use crate::units::Position;

/// How far the log may be read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HighWatermark {
    pub committed: Position,
    /// Changes when compaction has replaced segments, or a mend has changed them, so that readers map them again.
    pub generation: u64,
}
