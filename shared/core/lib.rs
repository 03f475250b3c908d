//! Every decision of a leading ingest, without I/O or a clock.
//!
//! `Core::step` takes the time and one `Input`, and gives log operations, replies and messages to
//! the `Ports`. Start reading at `command`, which lists what clients can ask, and at `dispatch`,
//! which leads from each command to its handler.

pub mod command;
pub mod error;
pub mod replication;
pub mod reply;

mod access;
mod clock;
mod consume;
mod context;
mod dispatch;
mod index_cleanups;
mod input;
mod journal;
mod long_requests;
mod machine;
mod maintenance;
mod mend_requests;
mod metadata;
mod neighbours;
mod ports;
mod produce;
mod progress;
mod rate_limited_log;
mod reads;
mod replicas;
mod reports;
mod retention;
mod schedule;
mod session;
mod settings;
mod statistics;

pub use access::Principal;
pub use clock::ClockStart;
pub use consume::REWIND_PERIOD;
pub use error::{Error, ErrorKind};
pub use input::{AuditText, GatewayNews, HandOverOutcome, Input, Phase};
pub use machine::{Core, CoreSetup};
pub use maintenance::MaintenanceSchedule;
pub use mend_requests::MendRequests;
pub use metadata::routes;
pub use ports::{Clients, LogOperation, Output, Outputs, Ports, StoreRequest};
pub use produce::{SendOptions, Timing, UnansweredSends};
pub use rate_limited_log::RateLimitedLog;
pub use session::{Caller, ConnectionPath, RequestTag, Sender, Session, SessionId, Via};
pub use settings::{LiveSettings, Settings, Tuning};
