//! The core's side of its link to the delivery process. The two take turns.

use duemq_model::link::{Done, HighWatermark, Job, JobId, Outcome, Work};
use duemq_model::maintenance::Unmendable;

#[derive(Default)]
pub struct DeliveryLink {
    is_connected: bool,
    /// Delivery has not answered its last work yet.
    is_busy: bool,
    /// Delivery has sent outcomes that took the disk, and sends no more of those until
    /// it hears that they arrived.
    owes_receipt: bool,
    /// The generation of the log that delivery was last told of.
    generation: u64,
}

impl DeliveryLink {
    pub fn connect(&mut self) {
        *self = DeliveryLink { is_connected: true, generation: self.generation, ..DeliveryLink::default() };
    }

    pub fn disconnect(&mut self) {
        self.is_connected = false;
    }

    pub fn takes_work(&self) -> bool {
        self.is_connected && !self.is_busy
    }

    /// The message for these jobs. With no jobs, there is one only if delivery has something else to learn.
    pub fn assign(
        &mut self,
        high_watermark: HighWatermark,
        jobs: Vec<(JobId, Job)>,
        unmendable: &Unmendable,
    ) -> Option<Work> {
        assert!(self.takes_work(), "delivery gets one piece of work at a time");
        if jobs.is_empty() && !self.owes_receipt && high_watermark.generation == self.generation {
            return None;
        }
        self.is_busy = true;
        self.generation = high_watermark.generation;
        Some(Work {
            high_watermark,
            jobs,
            got_later: std::mem::take(&mut self.owes_receipt),
            unmendable: unmendable.clone(),
        })
    }

    pub fn receive(&mut self, done: Done) -> Vec<(JobId, Outcome)> {
        match done {
            Done::Now(outcomes) => {
                self.is_busy = false;
                outcomes
            }
            Done::Later(outcomes) => {
                self.owes_receipt = true;
                outcomes
            }
        }
    }
}
