//! The roles beside ingest, as deterministic step functions.
//!
//! A worker is handed the time and one input, and gives out messages for ingest and background tasks.
//! No worker has a socket, a thread or a clock, and files are reached only through the store's
//! `Storage`. So the product's shells and the simulator drive the same code. Start at [`Worker`].

mod delivery;
mod dispatcher;
mod error;
mod scheduler;
pub mod shipper;
mod tuning;
mod worker;

pub use delivery::{ColdRead, Delivery};
pub use dispatcher::{Dispatcher, DispatcherOutcome, DispatcherTask};
pub use error::WorkerError;
pub use scheduler::Scheduler;
pub use tuning::Tuning;
pub use worker::{Input, NoTask, Outbox, Outputs, Task, Worker};
