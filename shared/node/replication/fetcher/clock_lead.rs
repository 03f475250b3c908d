//! How far this host's clock is ahead of the leader's time, so that nothing is early after a failover.

use duemq_model::units::Time;

/// Clocks drift, so a measurement loses a microsecond of its accuracy in this many.
const MICROS_PER_MICRO_OF_DRIFT: i64 = 5000;

/// The times of one acknowledgement and of the chunk that answers it.
#[derive(Clone, Copy)]
pub(super) struct RoundTrip {
    /// By this host's clock.
    pub asked: Time,
    /// By the leader's time.
    pub heard: Time,
    /// By the leader's time.
    pub sent: Time,
    /// By this host's clock.
    pub answered: Time,
}

/// What one round trip says about the lead, in microseconds.
#[derive(Clone, Copy)]
struct LeadBounds {
    min: i64,
    max: i64,
    measured: Time,
}

impl LeadBounds {
    fn width(&self) -> i64 {
        self.max.saturating_sub(self.min)
    }

    /// Whether these bounds are better than older ones, or show that a clock has stepped since.
    fn replace(&self, old: &LeadBounds) -> bool {
        let has_stepped = self.min > old.max || self.max < old.min;
        let drift = (self.measured.0 - old.measured.0) / MICROS_PER_MICRO_OF_DRIFT;
        has_stepped || self.width() <= old.width().saturating_add(drift)
    }
}

/// Keeps the closest bounds that a connection's round trips have given.
#[derive(Default)]
pub(super) struct ClockLeadEstimate {
    best: Option<LeadBounds>,
}

impl ClockLeadEstimate {
    /// Returns the most that the lead can be, in microseconds.
    pub fn measure(&mut self, trip: RoundTrip) -> i64 {
        let new = LeadBounds {
            min: trip.asked.0.saturating_sub(trip.heard.0),
            max: trip.answered.0.saturating_sub(trip.sent.0),
            measured: trip.answered,
        };
        self.best.take_if(|old| new.replace(old));
        self.best.get_or_insert(new).max
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_answer_changes_nothing_and_a_step_does() {
        let mut estimate = ClockLeadEstimate::default();
        let mut measure = |times: [i64; 4]| {
            let [asked, heard, sent, answered] = times.map(Time);
            estimate.measure(RoundTrip { asked, heard, sent, answered })
        };
        assert_eq!(measure([5000, 100, 200, 5300]), 5100);
        assert_eq!(measure([6000, 1100, 1200, 900_000]), 5100);
        assert_eq!(measure([990_000, 1100, 1200, 991_000]), 989_800);
    }
}
