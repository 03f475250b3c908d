//! The system's clocks. The deterministic crates never read them, and are handed the time instead.

use duemq_model::units::{Monotonic, Now, Time};
use nix::time::{ClockId, clock_gettime};

/// Two readings of the monotonic clock this far apart mean that the thread was interrupted between them.
const INTERRUPTED_MICROS: i64 = 125;
const MAX_ATTEMPTS: u32 = 4;

/// The wall clock, which an operator or a time service may step.
pub fn wall_time() -> Time {
    Time(read(ClockId::CLOCK_REALTIME))
}

/// The time since boot, which is the same in every process of this host.
pub fn monotonic() -> Monotonic {
    Monotonic(read(ClockId::CLOCK_BOOTTIME))
}

/// Both clocks.
/// An interruption between the readings would look like a step of the wall clock, so it is retried.
pub fn now() -> Now {
    let mut attempts = 0;
    loop {
        let before = monotonic();
        let now = Now { wall: wall_time(), monotonic: monotonic() };
        attempts += 1;
        if now.monotonic.0 - before.0 < INTERRUPTED_MICROS || attempts == MAX_ATTEMPTS {
            return now;
        }
    }
}

/// Whether the kernel vouches for this reading of the wall clock. It does not if the clock has stepped since.
pub fn is_synchronised(wall: Time) -> bool {
    crate::sys::clock::synchronised_seconds()
        .is_some_and(|seconds| seconds.abs_diff(wall.millis() / 1000) <= 1)
}

fn read(clock: ClockId) -> i64 {
    let time = clock_gettime(clock).expect("Linux has this clock");
    time.tv_sec() * 1_000_000 + time.tv_nsec() / 1000
}
