//! The broker's time: the wall clock, unless that has leapt ahead.
//!
//! After a leap, the time goes on by what has elapsed since boot, until the wall clock returns or an
//! operator accepts it. Times here are in microseconds.

use std::time::Duration;

use duemq_model::state::ClockMark;
use duemq_model::units::{Now, Time};

/// Two clocks are never read at the same instant. A smaller difference than this is not a step.
const NOISE_MICROS: i64 = 250;
/// A step of at least this size is logged.
const NOTABLE_STEP_MICROS: i64 = 100_000;
/// The most that a follower's measurement overstates its clock's lead by.
const LEAD_ERROR_MICROS: i64 = 1_000_000;
/// A new leader whose clock is further ahead than this keeps to the last leader's time.
const MAX_SKEW_MICROS: i64 = 50_000;

/// What the log and the host tell of the time when ingest starts.
#[derive(Clone, Copy)]
pub struct ClockStart {
    /// The last mark in the log.
    pub stored: ClockMark,
    /// The last time in the log.
    pub latest: Time,
    /// Names this boot of this host.
    pub boot: u64,
    /// A larger step ahead is held back.
    pub max_step: Duration,
    pub now: Now,
}

pub struct Clock {
    mark: ClockMark,
    max_step: i64,
    /// A hold ends once the wall clock is this near.
    tolerance: i64,
    time: Time,
}

impl ClockStart {
    fn mark_holding_back(&self, held_back: i64) -> ClockMark {
        let boot_offset = self.now.wall.0 - held_back - self.now.monotonic.0;
        ClockMark { boot: self.boot, boot_offset, held_back }
    }

    /// The mark by which the last ingest on this host went, as far as it still holds.
    fn carried_on(&self) -> ClockMark {
        if self.stored.boot == self.boot {
            return self.stored;
        }
        // Across a reboot nothing tells a step from downtime, but a clock that was ahead may still be.
        let is_still_ahead = self.now.wall.0 - self.stored.held_back >= self.latest.0;
        self.mark_holding_back(if is_still_ahead { self.stored.held_back } else { 0 })
    }
}

impl Clock {
    /// For a broker without replicas.
    pub fn resume(start: ClockStart) -> Clock {
        Clock::new(start, start.carried_on(), start.max_step.as_micros() as i64)
    }

    /// For a replica. If it has followed, `lead` is how far its clock was ahead of the last leader's time.
    pub fn take_over(start: ClockStart, lead: Option<i64>) -> Clock {
        let mark = match lead {
            None => start.carried_on(),
            Some(lead) => {
                // A lead that would put the time before the log's was measured before the clock was corrected.
                let is_current = start.now.wall.0 - lead + LEAD_ERROR_MICROS >= start.latest.0;
                start.mark_holding_back(if lead > MAX_SKEW_MICROS && is_current { lead } else { 0 })
            }
        };
        Clock::new(start, mark, MAX_SKEW_MICROS)
    }

    fn new(start: ClockStart, mark: ClockMark, tolerance: i64) -> Clock {
        let max_step = start.max_step.as_micros() as i64;
        let mut clock = Clock { mark, max_step, tolerance, time: start.now.wall };
        clock.observe(start.now);
        clock
    }

    /// The broker's time at the last reading.
    pub fn time(&self) -> Time {
        self.time
    }

    /// The mark changes only when the wall clock steps.
    pub fn mark(&self) -> ClockMark {
        self.mark
    }

    /// How far the wall clock is ahead of the broker's time.
    pub fn held_back(&self) -> Duration {
        Duration::from_micros(self.mark.held_back as u64)
    }

    pub fn observe(&mut self, now: Now) {
        let by_elapsed_time = Time(now.monotonic.0 + self.mark.boot_offset);
        let step = now.wall.0 - by_elapsed_time.0;
        let is_holding = self.mark.held_back > 0;
        let max_step = if is_holding { self.tolerance } else { self.max_step };
        if step > max_step {
            if (step - self.mark.held_back).abs() > NOISE_MICROS {
                self.mark.held_back = step;
            }
            self.time = by_elapsed_time;
            return;
        }
        if is_holding {
            log::warn!("the clock has returned, and releases follow it again");
        } else if step.abs() >= NOTABLE_STEP_MICROS {
            log::warn!("the clock stepped by {:+.3} s, and releases follow it", step as f64 / 1e6);
        }
        if step.abs() > NOISE_MICROS {
            self.mark.boot_offset += step;
        }
        self.mark.held_back = 0;
        self.time = now.wall;
    }

    /// Takes the wall clock for the truth.
    pub fn accept(&mut self) {
        self.time = self.time + self.held_back();
        self.mark.boot_offset += self.mark.held_back;
        self.mark.held_back = 0;
    }

    pub fn warn_if_held_back(&self) {
        if !self.held_back().is_zero() {
            log::error!(
                "the clock has leapt {} s ahead, so releases and retention go by elapsed time; \
                 correct the clock, or run `duemq clock accept` if it is right",
                self.held_back().as_secs()
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use duemq_model::units::Monotonic;

    use super::*;

    const SECOND: i64 = 1_000_000;

    fn at(wall: i64, since_boot: i64) -> Now {
        Now { wall: Time(wall * SECOND), monotonic: Monotonic(since_boot * SECOND) }
    }

    fn start(stored: ClockMark, latest: i64, boot: u64, now: Now) -> ClockStart {
        ClockStart { stored, latest: Time(latest * SECOND), boot, max_step: Duration::from_secs(60), now }
    }

    fn new_clock() -> Clock {
        Clock::resume(start(ClockMark::default(), 0, 1, at(1000, 10)))
    }

    /// The broker's time, and how far the wall clock is ahead of that.
    fn seconds(clock: &Clock) -> (i64, u64) {
        (clock.time().0 / SECOND, clock.held_back().as_secs())
    }

    fn held_back_by_an_hour() -> Clock {
        let mut clock = new_clock();
        clock.observe(at(4601, 11));
        assert_eq!(seconds(&clock), (1001, 3600));
        clock
    }

    #[test]
    fn small_steps_and_steps_back_are_followed() {
        let mut clock = new_clock();
        clock.observe(at(1061, 11));
        assert_eq!(seconds(&clock), (1061, 0));
        clock.observe(at(200, 12));
        assert_eq!(seconds(&clock), (200, 0));
    }

    #[test]
    fn a_leap_is_held_back_until_the_clock_returns_or_is_accepted() {
        let mut clock = held_back_by_an_hour();
        clock.observe(at(4610, 20));
        assert_eq!(seconds(&clock), (1010, 3600));
        clock.observe(at(1011, 21));
        assert_eq!(seconds(&clock), (1011, 0));

        let mut clock = held_back_by_an_hour();
        clock.accept();
        clock.observe(at(4602, 12));
        assert_eq!(seconds(&clock), (4602, 0));
    }

    #[test]
    fn a_hold_outlives_a_restart_and_a_reboot() {
        let mark = held_back_by_an_hour().mark();
        let resume = |boot, now| seconds(&Clock::resume(start(mark, 1001, boot, now)));
        assert_eq!(resume(1, at(4700, 110)), (1100, 3600));
        assert_eq!(resume(2, at(4700, 5)), (1100, 3600));
        assert_eq!(resume(2, at(1100, 5)), (1100, 0));
    }

    #[test]
    fn a_new_leader_keeps_to_the_old_time_unless_its_clock_was_corrected_since() {
        let take_over = |wall| {
            let start = start(ClockMark::default(), 1000, 1, at(wall, 10));
            seconds(&Clock::take_over(start, Some(3600 * SECOND)))
        };
        assert_eq!(take_over(4602), (1002, 3600));
        assert_eq!(take_over(1002), (1002, 0));
    }

    #[test]
    fn a_leap_while_ingest_is_down_is_noticed() {
        let clock = Clock::resume(start(new_clock().mark(), 0, 1, at(9000, 20)));
        assert_eq!(seconds(&clock), (1010, 7990));
    }
}
