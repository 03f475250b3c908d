//! Keeps a follower's dispatcher at work, so that taking over needs no rebuild of the indexes.

use duemq_model::link::{Assignment, HighWatermark, IndexProgress};
use duemq_model::units::Position;

/// A follower's side of the link to its dispatcher. The two take turns.
#[derive(Default)]
pub(super) struct DispatcherFeed {
    /// Whether a dispatcher is linked and has answered its last assignment.
    is_idle: bool,
    told: HighWatermark,
    indexed: Position,
}

impl DispatcherFeed {
    pub fn connect(&mut self) {
        self.is_idle = true;
        self.told = HighWatermark::default();
    }

    pub fn disconnect(&mut self) {
        self.is_idle = false;
    }

    pub fn note_progress(&mut self, progress: &IndexProgress) {
        self.is_idle = true;
        self.indexed = progress.indexed;
    }

    pub fn indexed(&self) -> Position {
        self.indexed
    }

    /// The dispatcher's next assignment, if it is idle and there is something to do.
    pub fn assign(&mut self, watermark: HighWatermark) -> Option<Assignment> {
        let is_done = watermark == self.told && self.indexed >= watermark.committed;
        if is_done || !self.is_idle {
            return None;
        }
        self.is_idle = false;
        self.told = watermark;
        Some(Assignment { high_watermark: watermark, indexed: self.indexed, repairs: Vec::new() })
    }
}
