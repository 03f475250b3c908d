//! The report on the lanes, and the requests that pause or throttle them.

use serde::{Deserialize, Serialize};

use super::{HoldsReport, PendingMessage};
use crate::lane::Lane;

/// The state of every lane, and of the level table.
#[derive(Debug, Serialize, Deserialize)]
pub struct LevelsReport {
    /// The broker's time.
    pub now_ms: i64,
    pub levels: Vec<LevelReport>,
    pub timers: LaneReport,
    pub brakes: Vec<TopicBrake>,
    /// The holds, and how many messages have fallen due under them.
    #[serde(default)]
    pub hold: HoldsReport,
    /// Transactions that are neither committed nor rolled back, which do not count as pending.
    pub open_transactions: u64,
    /// Pending messages of deleted topics, which are being cancelled, may be among the counts.
    pub topics_being_deleted: Vec<String>,
    /// The table in force.
    pub table: String,
    /// What `broker.conf` said at the start, if that is an edit which was not applied.
    pub unaccepted_table: Option<String>,
    /// Sends that asked for a level above the table and got the highest.
    pub clamped: u64,
    /// How far the wall clock is ahead of the time by which messages are released.
    pub clock_held_back_ms: i64,
}

/// One delay level.
#[derive(Debug, Serialize, Deserialize)]
pub struct LevelReport {
    pub level: u8,
    /// Absent for a level that the table no longer names and that still holds messages.
    pub delay_ms: Option<u64>,
    #[serde(flatten)]
    pub lane: LaneReport,
}

/// A topic that is paused or throttled. Its pending messages are those that fell due and are held back.
#[derive(Debug, Serialize, Deserialize)]
pub struct TopicBrake {
    pub topic: String,
    pub per_second: Option<u32>,
    #[serde(flatten)]
    pub lane: LaneReport,
}

/// The state of one lane.
#[derive(Debug, Serialize, Deserialize)]
pub struct LaneReport {
    pub pending: u64,
    /// Absent if nothing is pending, or if the dispatcher or delivery is down.
    pub next_due_ms: Option<i64>,
    /// How long the next message has been due.
    pub overdue_ms: Option<f64>,
    /// How long after its due time the latest release came.
    pub last_lateness_ms: Option<f64>,
    /// Releases since ingest started.
    pub released: u64,
    pub scheduler_connected: bool,
    pub paused: bool,
}

impl LevelsReport {
    /// The pending messages of all lanes.
    pub fn pending(&self) -> u64 {
        let in_levels: u64 = self.levels.iter().map(|level| level.lane.pending).sum();
        let held_back: u64 = self.brakes.iter().map(|brake| brake.lane.pending).sum();
        in_levels + held_back + self.timers.pending + self.hold.waiting
    }

    /// The pause or throttle of a topic.
    pub fn brake_of(&self, topic: &str) -> Option<&TopicBrake> {
        self.brakes.iter().find(|brake| brake.topic == topic)
    }

    /// Whether the message's lane or its topic is paused.
    pub fn is_paused(&self, pending: &PendingMessage) -> bool {
        (pending.lane == Lane::TIMER && self.timers.paused)
            || self.levels.iter().any(|level| level.level == pending.lane.0 && level.lane.paused)
            || self.brake_of(&pending.topic).is_some_and(|brake| brake.lane.paused)
    }
}

/// The response to an operator who accepts a step of the wall clock.
#[derive(Debug, Serialize, Deserialize)]
pub struct ClockAccepted {
    pub stepped_ms: i64,
}

/// Pauses, resumes or throttles.
#[derive(Debug, Serialize, Deserialize)]
pub enum SetBrake {
    PauseLane {
        lane: Lane,
        paused: bool,
    },
    PauseTopic {
        topic: String,
        paused: bool,
    },
    /// A `per_second` of zero lifts the limit.
    Throttle {
        topic: String,
        per_second: u32,
    },
}

/// The response to `SetBrake`.
#[derive(Debug, Serialize, Deserialize)]
pub struct BrakeSet {
    /// False if the brake was set that way already.
    pub changed: bool,
    pub paused: bool,
    pub per_second: Option<u32>,
    /// The lane's pending messages, or those held back from the topic.
    pub held: u64,
}
