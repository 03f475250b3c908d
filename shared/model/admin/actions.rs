//! Cancelling and rescheduling pending messages, and removing dead letters.

use serde::{Deserialize, Serialize};

use super::PendingMessage;
use crate::units::Position;

/// The most positions that one request names.
pub const POSITIONS_PER_REQUEST: usize = 32;

/// Asks for something to be done to pending messages.
#[derive(Debug, Serialize, Deserialize)]
pub struct ActionRequest {
    pub target: MessageSelector,
    pub action: Action,
}

/// Which messages an action is for.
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

/// What is done to the selected messages that are pending.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Action {
    /// Only lists them.
    Find,
    Cancel,
    Reschedule(When),
    /// Closes claimed messages, which another broker has taken over.
    HandOver,
    /// For a key only. It also stops the retries of the key's messages.
    CancelWithRetries,
}

/// The new due time of a rescheduled message.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum When {
    /// From now.
    InMillis(i64),
    /// Since the epoch.
    AtMillis(i64),
    /// From each message's own due time.
    ShiftMillis(i64),
}

/// How the selected messages stood.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ActionResult {
    /// The messages that were pending, and so were acted on.
    /// Under a key, the other two counts stop at its last cancel.
    pub done: u64,
    /// The messages that had been cancelled before.
    pub already_cancelled: u64,
    /// The messages that had been released.
    pub too_late: u64,
    /// After a cancel by key, the retries of the key's messages that are still pending.
    #[serde(default)]
    pub pending_retries: u64,
    /// For `Find`, the pending messages. For `Reschedule`, the first of them as it is now.
    pub pending: Vec<PendingMessage>,
}

/// An `ActionResult` in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CancelVerdict {
    Done,
    AlreadyCancelled,
    TooLate,
    Unknown,
}

impl ActionResult {
    /// The outcome that matters most: any message that was acted on, else any that was released.
    pub fn verdict(&self) -> CancelVerdict {
        match (self.done, self.too_late, self.already_cancelled) {
            (1.., _, _) => CancelVerdict::Done,
            (_, 1.., _) => CancelVerdict::TooLate,
            (_, _, 1..) => CancelVerdict::AlreadyCancelled,
            _ => CancelVerdict::Unknown,
        }
    }
}

/// Removes dead letters from their queue. The response says how many of them were still there.
#[derive(Debug, Serialize, Deserialize)]
pub struct RemoveDeadLetters {
    pub group: String,
    pub positions: Vec<Position>,
    /// Whether each is given to its group again.
    pub replay: bool,
}
