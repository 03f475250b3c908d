//! Restarts that slow down while a failure lasts. systemd has `RestartSteps=` only from version 254.

use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result};
use duemq_host::clock::monotonic;
use duemq_host::process::Runtime;
use duemq_host::storage::FileSystem;
use duemq_model::units::Monotonic;
use duemq_store::side_file;
use serde::{Deserialize, Serialize};

const RESTARTS_WITHOUT_PAUSE: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const PAUSE_MAX: Duration = Duration::from_secs(5);
/// A failure this long after the last one has another cause.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(10);

/// The failures of one role that have followed each other closely. A file keeps this between runs.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct FailureStreak {
    failures: u32,
    /// The time of the latest failure, in microseconds since boot.
    latest: i64,
}

impl FailureStreak {
    /// The streak after one more failure at `now`.
    fn fail(self, now: i64) -> FailureStreak {
        let lasts = Monotonic(now) - Monotonic(self.latest) < FORGOTTEN_AFTER;
        FailureStreak { failures: if lasts { self.failures.saturating_add(1) } else { 1 }, latest: now }
    }

    fn pause(self) -> Duration {
        match self.failures.checked_sub(RESTARTS_WITHOUT_PAUSE + 1) {
            Some(doublings) => FIRST_PAUSE.saturating_mul(2u32.saturating_pow(doublings)).min(PAUSE_MAX),
            None => Duration::ZERO,
        }
    }
}

/// Runs after a unit's process has ended, and sleeps the longer, the more often that has failed in a row.
pub fn run(runtime: &Runtime, role: &str) -> Result<()> {
    if env::var("SERVICE_RESULT").is_ok_and(|result| result == "success") {
        return Ok(());
    }
    let path = runtime.path().join(format!("{role}.failures"));
    let streak = side_file::read::<FailureStreak>(&FileSystem, &path).unwrap_or_default().fail(monotonic().0);
    let written = side_file::write(&FileSystem, &path, &streak);
    // A full /run is a lasting failure too.
    thread::sleep(if written.is_ok() { streak.pause() } else { PAUSE_MAX });
    written.with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_while_failures_last_and_end_with_them() {
        let mut streak = FailureStreak::default();
        let pauses = [1, 2, 3, 4, 5, 6, 7, 9, 13, 18, 60].map(|second| {
            streak = streak.fail(second * 1_000_000);
            streak.pause().as_millis()
        });
        assert_eq!(pauses, [0, 0, 0, 250, 500, 1000, 2000, 4000, 5000, 5000, 0]);
        assert_eq!(FailureStreak { failures: u32::MAX, latest: 0 }.fail(1).pause(), PAUSE_MAX);
    }
}
