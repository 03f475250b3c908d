//! How far this host's clock is ahead of the leader's time, so that nothing is early after a failover.

use duemq_model::units::Time;

/// Clocks drift, so a measurement loses a microsecond of its accuracy in this many.
const MICROS_PER_MICRO_OF_DRIFT: i64 = 5000;
/// The saved lead exceeds the measured one by this many microseconds, which covers the
/// drift during a failover.
const MIN_MARGIN: i64 = 1000;
/// A newly saved lead has room on both sides, as each change costs a sync.
const NEW_MARGIN: i64 = 3000;
const MAX_MARGIN: i64 = 6000;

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
        has_stepped || self.width() <= old.width().saturating_add(old.drift_until(self.measured))
    }

    /// How far the clocks can have drifted apart since this measurement.
    fn drift_until(&self, time: Time) -> i64 {
        (time.0 - self.measured.0).max(0) / MICROS_PER_MICRO_OF_DRIFT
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
        let best = self.best.get_or_insert(new);
        new.max.min(best.max.saturating_add(best.drift_until(new.measured)))
    }
}

/// The lead to save in place of `saved`, if that has to change. It is never less than the `measured` one.
pub(super) fn lead_to_save(saved: i64, measured: i64) -> Option<i64> {
    let margin = saved.saturating_sub(measured);
    let is_close = (MIN_MARGIN..=MAX_MARGIN).contains(&margin);
    (!is_close).then(|| measured.saturating_add(NEW_MARGIN))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_answer_adds_only_the_drift_and_a_step_counts_whole() {
        let mut estimate = ClockLeadEstimate::default();
        let mut measure = |times: [i64; 4]| {
            let [asked, heard, sent, answered] = times.map(Time);
            estimate.measure(RoundTrip { asked, heard, sent, answered })
        };
        assert_eq!(measure([5000, 100, 200, 5300]), 5100);
        assert_eq!(measure([6000, 1100, 1200, 900_000]), 5278);
        assert_eq!(measure([990_000, 1100, 1200, 991_000]), 989_800);
    }

    #[test]
    fn the_saved_lead_never_understates_a_drifting_one_and_seldom_changes() {
        let mut saved = 0;
        let mut saves = 0;
        for measured in (0..20_000).chain((-20_000..20_000).rev()) {
            if let Some(lead) = lead_to_save(saved, measured) {
                saved = lead;
                saves += 1;
            }
            assert!((1000..=6000).contains(&(saved - measured)), "{saved} is saved for {measured}");
        }
        assert!(saves < 30, "{saves} saves");
    }
}
