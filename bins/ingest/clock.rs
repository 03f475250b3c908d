//! The broker's time: the wall clock, unless that has leapt ahead.

use std::time::Duration;

use duemq_host::clock::{monotonic, wall_time};
use duemq_model::state::ClockMark;
use duemq_model::units::Time;
use twox_hash::XxHash3_64;

/// Two clocks are never read at the same instant. A smaller difference than this is not a step.
const NOISE_MICROS: i64 = 250;

/// The most that a measurement overstates a lead by.
const LEAD_ERROR_MICROS: i64 = 1_000_000;
/// A new leader whose clock is further ahead than this keeps to the last leader's time.
const SKEW_MICROS: i64 = 50_000;

/// The wall clock and the time since boot, read together.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    wall: Time,
    since_boot: i64,
}

impl Reading {
    pub fn take() -> Reading {
        let mut tries = 0;
        loop {
            let (before, wall, since_boot) = (monotonic().0, wall_time(), monotonic().0);
            tries += 1;
            if since_boot - before < NOISE_MICROS / 2 || tries == 4 {
                return Reading { wall, since_boot };
            }
        }
    }
}

pub fn boot_id() -> std::io::Result<u64> {
    std::fs::read("/proc/sys/kernel/random/boot_id").map(|id| XxHash3_64::oneshot(&id))
}

pub struct Clock {
    mark: ClockMark,
    max_step: i64,
    /// A hold ends once the wall clock is this near.
    near: i64,
    now: Time,
}

impl Clock {
    /// `stored` and `latest` are the log's last mark and the last time in it.
    pub fn resume(stored: ClockMark, latest: Time, boot: u64, max_step: Duration, reading: Reading) -> Clock {
        Clock::start(
            Clock::carried_on(stored, latest, boot, reading),
            max_step,
            max_step.as_micros() as i64,
            reading,
        )
    }

    /// For a replica. If it has followed, `lead` is how far its clock was ahead of the last leader's time.
    pub fn take_over(
        stored: ClockMark,
        latest: Time,
        boot: u64,
        max_step: Duration,
        reading: Reading,
        lead: Option<i64>,
    ) -> Clock {
        // A lead that would put the time before the log's was measured before the clock was corrected.
        let holds = |&lead: &i64| lead > SKEW_MICROS && reading.wall.0 - lead + LEAD_ERROR_MICROS >= latest.0;
        let mark = match lead.map(|lead| Some(lead).filter(holds).unwrap_or(0)) {
            Some(held_back) => {
                ClockMark { boot, boot_offset: reading.wall.0 - held_back - reading.since_boot, held_back }
            }
            None => Clock::carried_on(stored, latest, boot, reading),
        };
        Clock::start(mark, max_step, SKEW_MICROS, reading)
    }

    fn carried_on(stored: ClockMark, latest: Time, boot: u64, reading: Reading) -> ClockMark {
        // Across a reboot nothing tells a step from downtime, but a clock that was ahead may still be.
        let still_ahead = reading.wall.0 - stored.held_back >= latest.0;
        let held_back = if still_ahead { stored.held_back } else { 0 };
        let rebooted =
            ClockMark { boot, boot_offset: reading.wall.0 - held_back - reading.since_boot, held_back };
        if stored.boot == boot { stored } else { rebooted }
    }

    fn start(mark: ClockMark, max_step: Duration, near: i64, reading: Reading) -> Clock {
        let mut clock = Clock { mark, near, max_step: max_step.as_micros() as i64, now: reading.wall };
        clock.observe(reading);
        clock
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// Changes only when the wall clock steps.
    pub fn mark(&self) -> ClockMark {
        self.mark
    }

    pub fn held_back(&self) -> Duration {
        Duration::from_micros(self.mark.held_back as u64)
    }

    pub fn observe(&mut self, reading: Reading) {
        let by_elapsed_time = Time(reading.since_boot + self.mark.boot_offset);
        let step = reading.wall.0 - by_elapsed_time.0;
        if step > if self.mark.held_back > 0 { self.near } else { self.max_step } {
            if (step - self.mark.held_back).abs() > NOISE_MICROS {
                self.mark.held_back = step;
            }
            self.now = by_elapsed_time;
            return;
        }
        if self.mark.held_back > 0 {
            log::warn!("the clock has returned, and releases follow it again");
        } else if step.abs() >= 100_000 {
            log::warn!("the clock stepped by {:+.3} s, and releases follow it", step as f64 / 1e6);
        }
        if step.abs() > NOISE_MICROS {
            self.mark.boot_offset += step;
        }
        (self.now, self.mark.held_back) = (reading.wall, 0);
    }

    /// Takes the wall clock for the truth.
    pub fn accept(&mut self) {
        self.now = self.now + self.held_back();
        self.mark.boot_offset += std::mem::take(&mut self.mark.held_back);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: i64 = 1_000_000;
    const LIMIT: Duration = Duration::from_secs(60);

    fn at(wall: i64, since_boot: i64) -> Reading {
        Reading { wall: Time(wall * SECOND), since_boot: since_boot * SECOND }
    }

    fn seconds(clock: &Clock) -> (i64, u64) {
        (clock.now().0 / SECOND, clock.held_back().as_secs())
    }

    fn held_back_by_an_hour() -> Clock {
        let mut clock = Clock::resume(ClockMark::default(), Time(0), 1, LIMIT, at(1000, 10));
        clock.observe(at(4601, 11));
        assert_eq!(seconds(&clock), (1001, 3600));
        clock
    }

    #[test]
    fn small_steps_and_steps_back_are_followed() {
        let mut clock = Clock::resume(ClockMark::default(), Time(0), 1, LIMIT, at(1000, 10));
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
        let (mark, latest) = (held_back_by_an_hour().mark(), Time(1001 * SECOND));
        assert_eq!(seconds(&Clock::resume(mark, latest, 1, LIMIT, at(4700, 110))), (1100, 3600));
        assert_eq!(seconds(&Clock::resume(mark, latest, 2, LIMIT, at(4700, 5))), (1100, 3600));
        assert_eq!(seconds(&Clock::resume(mark, latest, 2, LIMIT, at(1100, 5))), (1100, 0));
    }

    #[test]
    fn a_new_leader_keeps_to_the_old_time_unless_its_clock_was_corrected_since() {
        let take_over = |wall| {
            Clock::take_over(
                ClockMark::default(),
                Time(1000 * SECOND),
                1,
                LIMIT,
                at(wall, 10),
                Some(3600 * SECOND),
            )
        };
        assert_eq!((seconds(&take_over(4602)), seconds(&take_over(1002))), ((1002, 3600), (1002, 0)));
    }

    #[test]
    fn a_leap_while_ingest_is_down_is_noticed() {
        let mark = Clock::resume(ClockMark::default(), Time(0), 1, LIMIT, at(1000, 10)).mark();
        assert_eq!(seconds(&Clock::resume(mark, Time(0), 1, LIMIT, at(9000, 20))), (1010, 7990));
    }
}
