//! Takes turns with the delivery process.

use duemq_host::link::Link;
use duemq_model::link::{Done, HighWatermark, Job, JobId, Outcome, Role, Work};

use super::Seat;

pub struct Delivery {
    pub seat: Seat<Work, Done>,
    is_busy: bool,
    got_later: bool,
    generation: u64,
}

impl Delivery {
    pub fn new() -> Delivery {
        Delivery { seat: Seat::new(Role::Delivery), is_busy: false, got_later: false, generation: 0 }
    }

    pub fn connect(&mut self, link: Link<Work, Done>) {
        self.seat.link = Some(link);
        (self.is_busy, self.got_later) = (false, false);
    }

    pub fn takes_work(&self) -> bool {
        self.seat.is_taken() && !self.is_busy
    }

    /// Only while `takes_work`. With no jobs, it speaks only if delivery has something else to learn.
    pub fn assign(&mut self, edge: HighWatermark, jobs: Vec<(JobId, Job)>) {
        if !jobs.is_empty() || self.got_later || edge.generation != self.generation {
            self.seat.send(Work { high_watermark: edge, jobs, got_later: self.got_later });
            (self.is_busy, self.got_later, self.generation) = (true, false, edge.generation);
        }
    }

    pub fn receive(&mut self, hung_up: bool) -> Vec<(JobId, Outcome)> {
        let mut outcomes = Vec::new();
        for done in self.seat.receive(hung_up) {
            self.is_busy &= !matches!(done, Done::Now(_));
            self.got_later |= matches!(done, Done::Later(_));
            let (Done::Now(done) | Done::Later(done)) = done;
            outcomes.extend(done);
        }
        outcomes
    }
}
