//! How far this host's clock is ahead of the leader's time, so that nothing is early after a failover.

use std::ops::RangeInclusive;

use duemq_model::units::Time;

/// Clocks drift, so a measurement loses a microsecond of its accuracy in this many.
const AGEING: i64 = 5000;

#[derive(Default)]
pub struct LeadersTime {
    /// The closest bounds, in microseconds, and when they were measured.
    best: Option<(RangeInclusive<i64>, Time)>,
}

impl LeadersTime {
    /// `asked` and `answered` are by this clock, and the others by the leader's. It gives the most that the lead can be.
    pub fn measure(&mut self, asked: Time, heard: Time, sent: Time, answered: Time) -> i64 {
        let new = asked.0.saturating_sub(heard.0)..=answered.0.saturating_sub(sent.0);
        let width = |bounds: &RangeInclusive<i64>| bounds.end().saturating_sub(*bounds.start());
        self.best.take_if(|(old, measured)| {
            let has_stepped = new.start() > old.end() || new.end() < old.start();
            has_stepped || width(&new) <= width(old).saturating_add((answered.0 - measured.0) / AGEING)
        });
        *self.best.get_or_insert((new, answered)).0.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_answer_changes_nothing_and_a_step_does() {
        let mut time = LeadersTime::default();
        let mut measure =
            |times: [i64; 4]| time.measure(Time(times[0]), Time(times[1]), Time(times[2]), Time(times[3]));
        assert_eq!(measure([5000, 100, 200, 5300]), 5100);
        assert_eq!(measure([6000, 1100, 1200, 900_000]), 5100);
        assert_eq!(measure([990_000, 1100, 1200, 991_000]), 989_800);
    }
}
