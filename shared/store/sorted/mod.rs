//! Indexes in an order other than the log's: messages by key, timers by due time, and tickets by topic.
//!
//! Each is a set of runs. A run is a sorted file that never changes, made from one stretch of the log.
//! The dispatcher writes and merges the runs, and any process reads them. What is newer than the last
//! run, a reader gets elsewhere.

mod by_topic;
mod due_spans;
mod files;
mod format;
mod lost_timers;
mod run;
mod run_set;
mod run_writer;
mod send_once_keys;
pub mod timers;

pub use by_topic::{TicketsByTopic, TopicQuery, read_tickets};
pub use due_spans::find_due_spans;
pub use files::{RunDirectory, RunFile};
pub use lost_timers::find_lost_timers;
pub use run::{Cursor, Run, RunReader};
pub use run_set::RunSet;
pub use run_writer::RunWriter;
pub use send_once_keys::load_key_filter;
