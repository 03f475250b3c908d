//! What the log remembers of the clocks.

use serde::{Deserialize, Serialize};

use crate::stored_as_fields;
use crate::units::Time;

/// How the broker's time relates to the host's clocks, so that a restart can notice a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClockMark {
    /// Identifies one boot of one host.
    pub boot: u64,
    /// The broker's time minus the time since that boot, in microseconds.
    pub boot_offset: i64,
    /// How far the wall clock is ahead of the broker's time, in microseconds.
    pub held_back: i64,
}
stored_as_fields!(ClockMark { boot, boot_offset, held_back });

/// A time during which the broker's time may be behind the true one, and so may jump ahead.
///
/// Either the wall clock is ahead and is not followed, or it has stepped back and may return.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClockDoubt {
    /// The earliest that the broker's time has been during the doubt.
    pub since: Time,
    pub origin: ClockDoubtOrigin,
    /// How far the wall clock has stepped back and not returned, in microseconds.
    pub stepped_back: i64,
    /// The broker's time just after the last step that it followed, or when the doubt began.
    pub last_step: Time,
    /// Whether a step ahead by as much would be followed, as the undoing of that step.
    pub awaits_return: bool,
}

/// Where a doubt about the clock arose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClockDoubtOrigin {
    /// The clock stepped, and the time since boot did not.
    Step,
    /// The host has booted since the broker last ran, so nothing tells how long it was down.
    Boot,
    /// This leader's clock differs from the last leader's time.
    NewLeader,
}
