//! What a consumer has found out about a workload: how late its messages were, and which promises were
//! broken.

use std::fmt;
use std::ops::{AddAssign, Range};

use duemq_model::units::Time;
use serde::Serialize;

/// Counts of the messages for which the broker broke a promise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct DeliveryFaults {
    pub early: u64,
    pub missing: u64,
    pub repeated: u64,
}

impl DeliveryFaults {
    /// Whether every message arrived once, and none early.
    pub fn is_none(&self) -> bool {
        *self == DeliveryFaults::default()
    }
}

impl AddAssign for DeliveryFaults {
    fn add_assign(&mut self, other: DeliveryFaults) {
        self.early += other.early;
        self.missing += other.missing;
        self.repeated += other.repeated;
    }
}

impl fmt::Display for DeliveryFaults {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} early, {} missing, {} repeated", self.early, self.missing, self.repeated)
    }
}

/// The first arrival of one message.
#[derive(Clone, Copy)]
struct LatenessSample {
    due: Time,
    late_millis: f64,
}

/// The lateness of every message that arrived, and the faults among all that were sent.
#[derive(Default)]
pub struct Arrivals {
    samples: Vec<LatenessSample>,
    pub faults: DeliveryFaults,
}

impl Arrivals {
    pub(super) fn record(&mut self, due: Time, arrived: Time) {
        let late_micros = arrived.0 - due.0;
        self.samples.push(LatenessSample { due, late_millis: late_micros as f64 / 1000.0 });
    }

    /// A percentile of lateness, in milliseconds. The result is not a number if nothing arrived.
    pub fn percentile(&self, percent: usize) -> f64 {
        let mut millis: Vec<_> = self.samples.iter().map(|sample| sample.late_millis).collect();
        let Some(last_index) = millis.len().checked_sub(1) else { return f64::NAN };
        let (_, value, _) = millis.select_nth_unstable_by(last_index * percent / 100, f64::total_cmp);
        *value
    }

    /// The arrivals of the messages that were due in a span of time. The faults are still those of all.
    pub fn due_between(&self, times: Range<Time>) -> Arrivals {
        let samples = self.samples.iter().copied().filter(|sample| times.contains(&sample.due));
        Arrivals { samples: samples.collect(), faults: self.faults }
    }
}

impl fmt::Display for Arrivals {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [median, p99, worst] = [50, 99, 100].map(|percent| self.percentile(percent));
        write!(f, "median {median:.2} ms, p99 {p99:.2} ms, worst {worst:.1} ms, of {}", self.samples.len())
    }
}
