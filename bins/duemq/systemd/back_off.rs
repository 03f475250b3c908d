//! Restarts that slow down while a failure lasts. systemd has `RestartSteps=` only from version 254.

use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result};
use duemq_host::clock::monotonic;
use duemq_host::process::Runtime;
use duemq_host::storage::FileSystem;
use duemq_model::units::Time;
use duemq_store::side_file;
use serde::{Deserialize, Serialize};

const PROMPT_RESTARTS: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A failure this long after the last one has another cause.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Streak {
    failures: u32,
    /// In microseconds since boot.
    latest: i64,
}

impl Streak {
    fn fail(self, now: i64) -> Streak {
        let lasts = Time(now).since(Time(self.latest)) < FORGOTTEN_AFTER;
        Streak { failures: if lasts { self.failures.saturating_add(1) } else { 1 }, latest: now }
    }

    fn pause(self) -> Duration {
        match self.failures.checked_sub(PROMPT_RESTARTS + 1) {
            Some(doublings) => FIRST_PAUSE.saturating_mul(2u32.saturating_pow(doublings)).min(LONGEST_PAUSE),
            None => Duration::ZERO,
        }
    }
}

pub fn run(runtime: &Runtime, role: &str) -> Result<()> {
    if env::var("SERVICE_RESULT").is_ok_and(|result| result == "success") {
        return Ok(());
    }
    let path = runtime.path().join(format!("{role}.failures"));
    let streak = side_file::read::<Streak>(&FileSystem, &path).unwrap_or_default().fail(monotonic().0);
    let written = side_file::write(&FileSystem, &path, &streak);
    // A full /run is a lasting failure too.
    thread::sleep(if written.is_ok() { streak.pause() } else { LONGEST_PAUSE });
    written.with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_while_failures_last_and_end_with_them() {
        let mut streak = Streak::default();
        let pauses = [1, 2, 3, 4, 5, 6, 7, 9, 13, 18, 60].map(|second| {
            streak = streak.fail(second * 1_000_000);
            streak.pause().as_millis()
        });
        assert_eq!(pauses, [0, 0, 0, 250, 500, 1000, 2000, 4000, 5000, 5000, 0]);
        assert_eq!(Streak { failures: u32::MAX, latest: 0 }.fail(1).pause(), LONGEST_PAUSE);
    }
}
