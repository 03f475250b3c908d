//! Takes each limit of `docs/limits.md` to its value, and reports ingest's longest turn.

mod clients;
mod messages;
mod meter;
mod topics;

use crate::Benchmark;

/// Each row of the tables in `docs/benchmarks.md` is a benchmark of its own.
pub const ROWS: &[Benchmark] = &[
    ("limits/levels", messages::levels),
    ("limits/brakes", messages::brakes),
    ("limits/keys", messages::keys),
    ("limits/batch", messages::batch),
    ("limits/transactions", messages::transactions),
    ("limits/sizes", messages::sizes),
    ("limits/imports", messages::imports),
    ("limits/topics", topics::topics_and_offsets),
    ("limits/queues", topics::wide_topics),
    ("limits/locks", topics::locks),
    ("limits/filters", clients::filters),
    ("limits/pulls", clients::held_pulls),
    ("limits/relays", clients::relays),
    ("limits/members", clients::members),
    ("limits/connections", clients::connections),
    ("limits/followers", clients::followers),
];
