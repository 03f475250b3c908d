//! Decides when the log gets its parity, is scrubbed, and is mended again.
//! Leaders and followers both go by it.

use std::time::Duration;

use duemq_model::maintenance::{Maintained, Maintenance, ScrubSettings};
use duemq_model::units::{Monotonic, Position};

/// The least time between two tasks of a kind. It is a little less than a leader's tick.
const STEP_INTERVAL: Duration = Duration::from_millis(400);
/// An idle broker looks this often for parity that has been lost.
const IDLE_PROTECT_INTERVAL: Duration = Duration::from_secs(60);
/// The scrubber leaves the disk to a broker that has just started.
const FIRST_SCRUB_AFTER: Duration = Duration::from_secs(60);
/// A scrubber that was held up does not catch up on more than this.
const MAX_SCRUB_CREDIT: Duration = Duration::from_secs(1);
const MIN_RETRY_PAUSE: Duration = Duration::from_secs(1);
const MAX_RETRY_PAUSE: Duration = Duration::from_secs(300);

/// When each kind of task is next due.
pub struct MaintenanceSchedule {
    protecting: Recurring,
    /// How far the whole log has its parity.
    protected: Option<Position>,

    scrub: ScrubSettings,
    scrubbing: Recurring,
    /// When the scrubber's pass began, or is to begin.
    pass_start: Monotonic,

    retrying: Recurring,
    retry_pause: Duration,
    unmended_count: u64,
}

/// One kind of task.
struct Recurring {
    last_start: Monotonic,
    is_running: bool,
}

impl Recurring {
    /// Starts a task if none is running and the last began at least `pause` ago.
    /// Returns how long ago that was.
    fn start_after(&mut self, pause: Duration, now: Monotonic) -> Option<Duration> {
        let elapsed = now - self.last_start;
        if self.is_running || elapsed < pause {
            return None;
        }
        *self = Recurring { last_start: now, is_running: true };
        Some(elapsed)
    }
}

impl MaintenanceSchedule {
    pub fn new(scrub: ScrubSettings, now: Monotonic) -> MaintenanceSchedule {
        let idle = || Recurring { last_start: now, is_running: false };
        MaintenanceSchedule {
            protecting: idle(),
            protected: None,
            scrub,
            scrubbing: idle(),
            pass_start: now + FIRST_SCRUB_AFTER.min(scrub.interval),
            retrying: idle(),
            retry_pause: MIN_RETRY_PAUSE,
            unmended_count: 0,
        }
    }

    /// The tasks to start now. `unmended_count` is the number of stretches that are known to be damaged.
    pub fn due(&mut self, now: Monotonic, committed: Position, unmended_count: u64) -> Vec<Maintenance> {
        if committed == Position::default() {
            return Vec::new();
        }
        let tasks = [self.protect(now, committed), self.scrub(now), self.mend_again(now, unmended_count)];
        tasks.into_iter().flatten().collect()
    }

    /// Takes note that a task has ended.
    pub fn finish(&mut self, maintained: &Maintained) {
        match maintained.task {
            Maintenance::Protect => {
                self.protecting.is_running = false;
                self.protected = self.protected.filter(|_| maintained.is_complete);
            }
            Maintenance::Scrub { .. } => {
                self.scrubbing.is_running = false;
                if maintained.is_complete {
                    self.pass_start = (self.pass_start + self.scrub.interval).max(self.scrubbing.last_start);
                }
            }
            Maintenance::MendAgain => self.retrying.is_running = false,
            Maintenance::Mend(_) => {}
        }
        if maintained.has_mended {
            self.protected = None;
        }
    }

    fn protect(&mut self, now: Monotonic, committed: Position) -> Option<Maintenance> {
        let pause = if self.protected == Some(committed) { IDLE_PROTECT_INTERVAL } else { STEP_INTERVAL };
        self.protecting.start_after(pause, now)?;
        self.protected = Some(committed);
        Some(Maintenance::Protect)
    }

    fn scrub(&mut self, now: Monotonic) -> Option<Maintenance> {
        if self.scrub.bytes_per_second == 0 || now < self.pass_start {
            return None;
        }
        let credit = self.scrubbing.start_after(STEP_INTERVAL, now)?.min(MAX_SCRUB_CREDIT);
        Some(Maintenance::Scrub {
            bytes: (self.scrub.bytes_per_second * credit.as_millis() as u64).div_ceil(1000),
        })
    }

    /// Tries soon after the damage has changed, and then less and less often.
    fn mend_again(&mut self, now: Monotonic, unmended_count: u64) -> Option<Maintenance> {
        if std::mem::replace(&mut self.unmended_count, unmended_count) != unmended_count {
            self.retry_pause = MIN_RETRY_PAUSE;
        }
        if unmended_count == 0 {
            return None;
        }
        self.retrying.start_after(self.retry_pause, now)?;
        self.retry_pause = (self.retry_pause * 2).min(MAX_RETRY_PAUSE);
        Some(Maintenance::MendAgain)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tasks of two minutes in which the log does not grow, and each task ends at once.
    fn tasks_while_idle(scrub: ScrubSettings, is_complete: bool) -> Vec<Maintenance> {
        let start = Monotonic::default();
        let mut schedule = MaintenanceSchedule::new(scrub, start);
        let mut tasks = Vec::new();
        for tick in 1..=240 {
            for task in schedule.due(start + Duration::from_millis(500) * tick, Position(4096), 0) {
                let is_complete = is_complete || task == Maintenance::Protect;
                schedule.finish(&Maintained { is_complete, ..Maintained::nothing(task.clone()) });
                tasks.push(task);
            }
        }
        tasks
    }

    #[test]
    fn an_idle_broker_with_a_small_log_leaves_its_disk_alone() {
        let tasks = tasks_while_idle(ScrubSettings::default(), true);
        assert_eq!(tasks.len(), 3, "{tasks:?}");
    }

    #[test]
    fn the_scrubber_keeps_to_its_rate() {
        for bytes_per_second in [0, 1000] {
            let scrub = ScrubSettings { bytes_per_second, interval: Duration::ZERO };
            let bytes = tasks_while_idle(scrub, false).into_iter().map(|task| match task {
                Maintenance::Scrub { bytes } => bytes,
                _ => 0,
            });
            assert_eq!(bytes.sum::<u64>(), 120 * bytes_per_second);
        }
    }
}
