//! The answers to duemq's own requests. `--json` prints them as they are, so fields are only ever added.

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct Levels {
    pub now_ms: i64,
    pub levels: Vec<Level>,
    /// Sends that asked for a level above the table and got the highest.
    pub clamped: u64,
    /// How far the wall clock is ahead of the time by which messages are released.
    pub clock_held_back_ms: i64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Level {
    pub level: u8,
    /// Absent for a level that the table no longer names and that still holds messages.
    pub delay_ms: Option<u64>,
    pub pending: u64,
    /// Absent if nothing is pending, or if the dispatcher or delivery is down.
    pub next_due_ms: Option<i64>,
    /// How long the next message has been due.
    pub overdue_ms: Option<f64>,
    /// How long after its due time the latest release came.
    pub last_lateness_ms: Option<f64>,
    /// Since ingest started.
    pub released: u64,
    pub scheduler_connected: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ClockAccepted {
    pub stepped_ms: i64,
}
