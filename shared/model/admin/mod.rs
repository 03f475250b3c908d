//! The bodies of duemq's own requests and of their responses.
//!
//! `--json` prints some of them as they are, so fields are only ever added.

mod actions;
mod holds;
mod lanes;
mod leases;
mod pending;
mod reports;
mod topics;

pub use actions::{
    Action, ActionRequest, ActionResult, CancelVerdict, MessageSelector, POSITIONS_PER_REQUEST,
    RemoveDeadLetters, When,
};
pub use holds::{EndHolds, HoldId, HoldReport, HoldsReport};
pub use lanes::{BrakeSet, ClockAccepted, LaneReport, LevelReport, LevelsReport, SetBrake, TopicBrake};
pub use leases::{Lease, LeaseAction, LeaseStatus, ReceiveRequest, SettleRequest};
pub use pending::{
    LaneRange, LaneRanges, MAX_DETAIL_LEN, MessageDetails, PendingMessage, ScanRequest, ScanResponse,
};
pub use reports::{GroupReport, QueueLag, SharedId};
pub use topics::{AccountReport, DueSpan, DueSpans, ReportContext, SetTopic, TopicReport, TopicsRequest};
