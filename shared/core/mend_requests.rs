//! The damage that the log's readers have met, from their report until it is mended or given up on.
//!
//! A reader does not skip what it cannot read. It reports the position and waits. After the mend it tries
//! again, and skips only what it has been told is unmendable.

use std::collections::BTreeSet;
use std::time::Duration;

use duemq_model::maintenance::{Maintained, Maintenance, Unmendable};
use duemq_model::units::{Monotonic, Position};

/// The most positions in one task. The readers of any others report them again.
const MAX_POSITIONS: usize = 64;
/// A mend that was put off is tried again after a pause, which grows from the first of these to the second.
const MIN_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct MendRequests {
    asked: BTreeSet<Position>,
    is_mending: bool,
    pause: Duration,
    no_task_before: Monotonic,
    unmendable: Unmendable,
}

impl MendRequests {
    /// Takes a reader's report.
    pub fn ask(&mut self, position: Position) {
        if self.asked.len() < MAX_POSITIONS {
            self.asked.insert(position);
        }
    }

    /// The task to start now, if there is one.
    pub fn next_task(&mut self, now: Monotonic) -> Option<Maintenance> {
        if self.is_mending || self.asked.is_empty() || now < self.no_task_before {
            return None;
        }
        self.is_mending = true;
        Some(Maintenance::Mend(std::mem::take(&mut self.asked).into_iter().collect()))
    }

    /// Takes note that a task of any kind has ended. Returns whether the readers should try again.
    pub fn finish(&mut self, now: Monotonic, maintained: &Maintained) -> bool {
        let Maintenance::Mend(positions) = &maintained.task else {
            if maintained.has_mended {
                self.unmendable = Unmendable::default();
            }
            return false;
        };
        self.is_mending = false;
        self.pause =
            if maintained.is_put_off { (self.pause * 2).clamp(MIN_PAUSE, MAX_PAUSE) } else { Duration::ZERO };
        self.no_task_before = now + self.pause;
        self.asked.retain(|position| !positions.contains(position));
        for stretch in &maintained.unmendable {
            self.unmendable.add(stretch.clone());
        }
        true
    }

    /// Whether a reader waits for a mend.
    pub fn is_busy(&self) -> bool {
        self.is_mending || !self.asked.is_empty()
    }

    /// What the readers are to skip.
    pub fn unmendable(&self) -> &Unmendable {
        &self.unmendable
    }
}
