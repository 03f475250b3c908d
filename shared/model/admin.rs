//! The bodies of duemq's own requests and their answers. `--json` prints some as they are, so fields are only ever added.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::entry::Parked;
use crate::lane::Lane;
use crate::sorted::{Item, Key, key_after};
use crate::units::{Position, Time};

#[derive(Debug, Serialize, Deserialize)]
pub struct LevelsReport {
    pub now_ms: i64,
    pub levels: Vec<LevelReport>,
    pub timers: LaneReport,
    pub brakes: Vec<TopicBrake>,
    /// Neither committed nor rolled back. They do not count as pending.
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

#[derive(Debug, Serialize, Deserialize)]
pub struct LevelReport {
    pub level: u8,
    /// Absent for a level that the table no longer names and that still holds messages.
    pub delay_ms: Option<u64>,
    #[serde(flatten)]
    pub lane: LaneReport,
}

/// Its pending messages are those that fell due and are held back.
#[derive(Debug, Serialize, Deserialize)]
pub struct TopicBrake {
    pub topic: String,
    pub per_second: Option<u32>,
    #[serde(flatten)]
    pub lane: LaneReport,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LaneReport {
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
    pub paused: bool,
}

impl LevelsReport {
    pub fn pending(&self) -> u64 {
        let lanes =
            self.levels.iter().map(|level| &level.lane).chain(self.brakes.iter().map(|brake| &brake.lane));
        lanes.chain([&self.timers]).map(|lane| lane.pending).sum()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ClockAccepted {
    pub stepped_ms: i64,
}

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
    /// Zero lifts it.
    Throttle {
        topic: String,
        per_second: u32,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct BrakeSet {
    /// False if it was so already.
    pub changed: bool,
    pub paused: bool,
    pub per_second: Option<u32>,
    /// The lane's pending messages, or those held back from the topic.
    pub held: u64,
}

/// A stretch of one lane, which gives its messages in due order. A brake's lane gives them in the order they were held.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LaneRange {
    pub lane: Lane,
    pub start: u64,
    pub end: u64,
    /// Among the timers, where to go on.
    pub from: Key,
}

impl LaneRange {
    /// What is left after a scan that ended at `last`.
    pub fn after(self, last: Option<Parked>) -> Option<LaneRange> {
        let rest = match self.lane {
            Lane::TIMER => LaneRange { from: key_after(last?.key()), ..self },
            _ => LaneRange { start: last?.ticket.offset + 1, ..self },
        };
        (rest.start < rest.end).then_some(rest)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LaneRanges {
    pub sources: Vec<LaneRange>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ScanRequest {
    pub source: LaneRange,
    pub topic: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ScanResponse {
    /// Perhaps none, even though more follow.
    pub found: Vec<PendingMessage>,
    /// None of the rest is due before this.
    pub reached: Time,
    pub rest: Option<LaneRange>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingMessage {
    pub position: Position,
    pub lane: Lane,
    pub due: Time,
    pub topic: String,
    pub queue: u16,
    pub tag_hash: i32,
}

/// What only a message's own record tells. Long texts are cut short.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MessageDetails {
    pub id: String,
    pub tag: String,
    pub keys: String,
    pub sent: Time,
    /// The level that it was sent with.
    pub level: Option<Lane>,
}

pub const MAX_DETAIL_LEN: usize = 200;
pub const POSITIONS_PER_REQUEST: usize = 32;

#[derive(Debug, Serialize, Deserialize)]
pub struct ActionRequest {
    pub target: MessageSelector,
    pub action: Action,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum MessageSelector {
    /// Either of a message's ids.
    Id(String),
    Key {
        topic: String,
        key: String,
    },
    Positions(Vec<Position>),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Action {
    Find,
    Cancel,
    Reschedule(When),
    /// Closes claimed messages, which another broker has taken over.
    HandOver,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum When {
    InMillis(i64),
    AtMillis(i64),
    /// From each message's own due time.
    ShiftMillis(i64),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ActionResult {
    /// The messages that were pending, and so were acted on. Under a key, the other two counts stop at its last cancel.
    pub done: u64,
    pub already_cancelled: u64,
    pub too_late: u64,
    /// For `Find`, the pending messages. For `Reschedule`, the first of them as it is now.
    pub pending: Vec<PendingMessage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CancelVerdict {
    Done,
    AlreadyCancelled,
    TooLate,
    Unknown,
}

impl ActionResult {
    pub fn verdict(&self) -> CancelVerdict {
        match (self.done, self.too_late, self.already_cancelled) {
            (1.., _, _) => CancelVerdict::Done,
            (_, 1.., _) => CancelVerdict::TooLate,
            (_, _, 1..) => CancelVerdict::AlreadyCancelled,
            _ => CancelVerdict::Unknown,
        }
    }
}

/// Its answer is how many of them were still there.
#[derive(Debug, Serialize, Deserialize)]
pub struct RemoveDeadLetters {
    pub group: String,
    pub positions: Vec<Position>,
    /// Give each to its group again.
    pub replay: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TopicReport {
    pub topic: String,
    pub read_queues: u16,
    pub write_queues: u16,
    pub readable: bool,
    pub writable: bool,
    /// Those in its queues that have not expired.
    pub messages: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct GroupReport {
    pub group: String,
    pub members: usize,
    pub can_consume: bool,
    pub can_broadcast: bool,
    pub max_retries: i32,
    pub retry_queues: u16,
    pub lag: u64,
    pub dead_letters: u64,
    /// Only where one group was asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub queues: Vec<QueueLag>,
    #[serde(default)]
    pub shared_ids: Vec<SharedId>,
}

/// A client id that several consumers of one group have, so that they all take the same queues.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SharedId {
    pub client_id: String,
    /// Where they connect from.
    pub addresses: Vec<SocketAddr>,
}

impl SharedId {
    pub const REMEDY: &str = "Give each its own instance name (setInstanceName in Java, WithInstance in Go).";

    pub fn listed_addresses(&self) -> String {
        self.addresses.iter().map(SocketAddr::to_string).collect::<Vec<_>>().join(", ")
    }

    /// What is wrong, without the remedy.
    pub fn describe(&self, group: &str) -> String {
        format!(
            "{} consumers of the group {group} have the client id {:?}, from {}. They take the same queues, so messages are consumed more than once.",
            self.addresses.len(),
            self.client_id,
            self.listed_addresses()
        )
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct QueueLag {
    pub topic: String,
    pub queue: u16,
    pub committed: Option<u64>,
    pub end: u64,
    pub lag: u64,
}
