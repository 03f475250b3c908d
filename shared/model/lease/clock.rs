//! The time by which leases end. It counts only what has certainly elapsed, so no wall clock ends one early.

use std::ops::Add;
use std::time::Duration;

use crate::record::codec::stored_as_fields;
use crate::units::{Monotonic, Time};

/// Microseconds on the lease clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LeaseTime(pub i64);
stored_as_fields!(LeaseTime { 0 });

impl LeaseTime {
    /// A deadline that has always passed.
    pub const PAST: LeaseTime = LeaseTime(0);
    pub const NEVER: LeaseTime = LeaseTime(i64::MAX);

    /// The time from `earlier` to this one, or zero if `earlier` is the later one.
    pub fn since(self, earlier: LeaseTime) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0).max(0) as u64)
    }
}

impl Add<Duration> for LeaseTime {
    type Output = LeaseTime;
    fn add(self, span: Duration) -> LeaseTime {
        LeaseTime(self.0.saturating_add(span.as_micros() as i64))
    }
}

/// A reading of the lease clock, with the other clocks at that moment.
///
/// Within one boot and one term, the lease clock runs with the time since boot. After a boot or a failover
/// nothing proves how much time has passed, so it goes on from its last reading.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LeaseClock {
    pub reading: LeaseTime,
    pub boot: u64,
    pub epoch: u32,
    /// Microseconds since that boot.
    pub monotonic: i64,
    /// The broker's time, by which deadlines are shown.
    pub time: Time,
}
stored_as_fields!(LeaseClock { reading, boot, epoch, monotonic, time });

impl LeaseClock {
    /// How long ago the reading was taken. `None` if that was in another boot or term.
    pub fn age(&self, boot: u64, epoch: u32, now: Monotonic) -> Option<Duration> {
        let is_running = *self != LeaseClock::default() && self.boot == boot && self.epoch == epoch;
        is_running.then(|| now - Monotonic(self.monotonic))
    }

    /// The broker's time at `deadline`, if both clocks go on as they did at the reading.
    pub fn time_at(&self, deadline: LeaseTime) -> Time {
        Time(self.time.0.saturating_add(deadline.0.saturating_sub(self.reading.0)))
    }
}
