//! Keeps a follower's dispatcher at work, so that taking over needs no rebuild of the indexes.

use duemq_core::MendRequests;
use duemq_model::link::{Assignment, HighWatermark, IDLE_ASSIGNMENT_INTERVAL, IndexProgress};
use duemq_model::units::{Monotonic, Position};

/// A follower's side of the link to its dispatcher. The two take turns.
#[derive(Default)]
pub(super) struct DispatcherFeed {
    /// Whether a dispatcher is linked and has answered its last assignment.
    is_idle: bool,
    told: HighWatermark,
    indexed: Position,
    /// The dispatcher's last report named damage, so some of its work stands still until a mend has ended.
    is_at_damage: bool,
    last_assigned: Monotonic,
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
        self.is_at_damage = !progress.damage.is_empty();
    }

    pub fn indexed(&self) -> Position {
        self.indexed
    }

    /// The dispatcher's next assignment, if it is idle and there is something to do.
    pub fn assign(
        &mut self,
        watermark: HighWatermark,
        mends: &MendRequests,
        now: Monotonic,
    ) -> Option<Assignment> {
        let has_work = if self.is_at_damage { !mends.is_busy() } else { self.indexed < watermark.committed };
        let is_done =
            watermark == self.told && !has_work && now - self.last_assigned < IDLE_ASSIGNMENT_INTERVAL;
        if is_done || !self.is_idle {
            return None;
        }
        self.is_idle = false;
        self.told = watermark;
        self.last_assigned = now;
        Some(Assignment {
            high_watermark: watermark,
            indexed: self.indexed,
            repairs: Vec::new(),
            unmendable: mends.unmendable().clone(),
        })
    }
}
