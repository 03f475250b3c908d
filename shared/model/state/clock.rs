//! What the log remembers of the clocks.

use crate::record::codec::stored_as_fields;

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
