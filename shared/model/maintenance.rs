//! The work that keeps the log's files whole, which ingest does in the background.

use std::time::Duration;

use crate::units::{MIB, Position};

/// How much of the disk's time the scrubber takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScrubSettings {
    /// 0 turns the scrubber off.
    pub bytes_per_second: u64,
    /// The least time between the starts of two passes, so that a small log leaves its disk idle.
    pub interval: Duration,
}

impl Default for ScrubSettings {
    fn default() -> ScrubSettings {
        ScrubSettings { bytes_per_second: 2 * MIB, interval: Duration::from_secs(3600) }
    }
}

/// One task. At most one of each kind is under way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Maintenance {
    /// Writes the parity that the committed log lacks.
    Protect,
    /// Checks the next part of the log.
    Scrub { bytes: u64 },
    /// Mends the records at which readers have met damage.
    Mend(Vec<Position>),
    /// Tries again to mend what could not be mended before.
    MendAgain,
}

/// What came of a task.
#[derive(Clone, Debug)]
pub struct Maintained {
    pub task: Maintenance,
    /// The whole log has its parity, or the scrubber's pass is complete.
    pub is_complete: bool,
    /// Files have changed, so the log's readers have to map them again.
    pub has_mended: bool,
}
