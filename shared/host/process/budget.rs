//! Keeps a long job from holding up the loop that runs it.

use std::time::{Duration, Instant};

/// How long one job may work in one turn of the loop.
const TIME_PER_JOB: Duration = Duration::from_millis(1);

/// A job's share of one turn. A job that has spent it keeps its place and goes on in the next turn.
#[derive(Default)]
pub struct Budget {
    until: Option<Instant>,
}

impl Budget {
    /// The time starts at the first call, so every job takes at least one step.
    pub fn is_spent(&mut self) -> bool {
        let now = Instant::now();
        now >= *self.until.get_or_insert(now + TIME_PER_JOB)
    }
}
