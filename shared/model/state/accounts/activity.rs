//! What has happened in a topic: in all, and in the last minute.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::units::Time;

const MINUTE_MICROS: i64 = 60_000_000;

/// The events of some span of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Events {
    pub sends: u64,
    pub sent_bytes: u64,
    pub releases: u64,
    /// With the messages that a later one has replaced.
    pub cancels: u64,
    /// Sends that were refused, for any cause.
    pub refusals: u64,
    /// The sum of the releases' lateness.
    pub lateness_micros: u64,
    pub worst_lateness_micros: u64,
}

impl Events {
    pub(super) fn release(lateness: Duration) -> Events {
        let micros = lateness.as_micros() as u64;
        Events { releases: 1, lateness_micros: micros, worst_lateness_micros: micros, ..Events::default() }
    }

    #[inline]
    pub fn add(&mut self, other: Events) {
        self.sends += other.sends;
        self.sent_bytes += other.sent_bytes;
        self.releases += other.releases;
        self.cancels += other.cancels;
        self.refusals = self.refusals.saturating_add(other.refusals);
        self.lateness_micros = self.lateness_micros.saturating_add(other.lateness_micros);
        self.worst_lateness_micros = self.worst_lateness_micros.max(other.worst_lateness_micros);
    }
}

/// A topic's events. They go by the times in their records, so a replay gives the same.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Activity {
    pub total: Events,
    /// The minute of the latest event, counted from 1970.
    minute: i64,
    in_that_minute: Events,
    in_minute_before: Events,
}

impl Activity {
    #[inline]
    pub(super) fn add(&mut self, time: Time, events: Events) {
        let minute = time.0.div_euclid(MINUTE_MICROS);
        if minute != self.minute {
            [self.in_minute_before, self.in_that_minute] = self.minutes_up_to(minute);
            self.minute = minute;
        }
        self.total.add(events);
        self.in_that_minute.add(events);
    }

    /// The events of the minute before `minute`, and of that minute.
    fn minutes_up_to(&self, minute: i64) -> [Events; 2] {
        match minute - self.minute {
            0 => [self.in_minute_before, self.in_that_minute],
            1 => [self.in_that_minute, Events::default()],
            _ => [Events::default(); 2],
        }
    }

    /// The events of this minute of the clock and of the one before.
    pub fn recent(&self, now: Time) -> Events {
        let [mut recent, present] = self.minutes_up_to(now.0.div_euclid(MINUTE_MICROS));
        recent.add(present);
        recent
    }

    /// The rate over the last 60 s. The part of them that is in the minute before counts at that minute's mean.
    pub fn per_second(&self, now: Time, count: fn(&Events) -> u64) -> f64 {
        let [before, present] = self.minutes_up_to(now.0.div_euclid(MINUTE_MICROS));
        let elapsed = now.0.rem_euclid(MINUTE_MICROS) as f64 / MINUTE_MICROS as f64;
        (count(&before) as f64 * (1.0 - elapsed) + count(&present) as f64) / 60.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_rate_reads_the_same_at_any_second_and_fades_within_two_minutes() {
        let mut activity = Activity::default();
        let second = |number: i64| Time::from_millis(number * 1000);
        for number in 0..300 {
            if number >= 60 {
                let rate = activity.per_second(second(number), |events| events.sends);
                assert!((rate - 7.0).abs() < 1e-9, "{rate} at second {number}");
            }
            activity.add(second(number), Events { sends: 7, ..Events::default() });
        }
        assert_eq!(activity.per_second(second(330), |events| events.sends), 3.5);
        assert_eq!(activity.recent(second(360)), Events::default());
        assert_eq!(activity.total.sends, 2100);
    }
}
