//! The work that keeps the log's files whole, which ingest does in the background.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::entry::Parked;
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
    /// Where the positions that readers have reported stay unreadable.
    pub unmendable: Vec<Range<Position>>,
    /// Some of those positions are not given up on: a replica has yet to answer, or the disk has failed the mend.
    pub is_put_off: bool,
}

impl Maintained {
    /// The result of a task that has got nowhere.
    pub fn nothing(task: Maintenance) -> Maintained {
        Maintained { task, is_complete: false, has_mended: false, unmendable: Vec::new(), is_put_off: false }
    }
}

/// The stretches of the log that ingest has last failed to mend for its readers, and that they skip.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unmendable(VecDeque<Range<Position>>);

impl Unmendable {
    /// Keeps a link's messages small. A stretch that is forgotten is reported and tried again.
    const MAX_STRETCHES: usize = 256;

    /// What an ingest stands for that does not mend: its readers skip all damage.
    pub fn everything() -> Unmendable {
        Unmendable([Position::default()..Position(u64::MAX)].into())
    }

    pub fn add(&mut self, stretch: Range<Position>) {
        self.0.retain(|known| *known != stretch);
        if self.0.len() == Unmendable::MAX_STRETCHES {
            self.0.pop_front();
        }
        self.0.push_back(stretch);
    }

    pub fn contains(&self, position: Position) -> bool {
        self.0.iter().any(|stretch| stretch.contains(&position))
    }

    /// Whether `position` is in a stretch that ingest has found damaged, and so has counted. For any other
    /// record that it cannot read, such as one in a file that is gone without a trace,
    /// it names the position alone.
    pub fn is_counted(&self, position: Position) -> bool {
        let is_stretch = |stretch: &&Range<Position>| stretch.end - stretch.start > 1;
        *self != Unmendable::everything()
            && self.0.iter().filter(is_stretch).any(|stretch| stretch.contains(&position))
    }
}

/// The open timers that are in no sorted run. Each has its index entry if that still leads to its message.
#[derive(Debug, Default)]
pub struct LostTimers {
    pub found: Vec<Parked>,
    /// A later search would find no more.
    pub is_complete: bool,
}
