//! What the page shows, with a file for each of its views.
//!
//! Most of it comes from the files, so no process has to respond. The lists of messages come from ingest.

mod dead_letters;
mod groups;
mod holds;
mod leases;
mod overview;
mod pending;
mod pulse;
mod search;
mod topics;

use std::time::Duration;

pub use dead_letters::dead_letters;
pub use groups::groups;
pub use holds::holds;
pub use leases::leases;
pub use overview::overview;
pub use pending::{known_level, pending};
pub use pulse::pulse;
pub use search::search;
pub use topics::{topic_names, topics};

const MESSAGE_ROWS_MAX: usize = 100;
/// How long a list waits for each of ingest's responses.
const READ_TIMEOUT: Duration = Duration::from_secs(10);
