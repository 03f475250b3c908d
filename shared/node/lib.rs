//! One ingest without sockets, threads or a clock: the core joined to its store.
//!
//! `duemq-ingest` and the simulator are both shells round this crate. A [`Leader`] takes requests and
//! writes the log. The types in [`replication`] copy another broker's log until this one may lead.

mod leader;
mod maintenance;
pub mod replication;

pub use leader::{BackgroundTask, Environment, Leader, LeaderSetup, NodeError, Recovery, TaskOutcome};
pub use maintenance::MaintenanceTask;
