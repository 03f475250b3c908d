//! A host's clocks: the wall clock, which faults can step, and the time since boot.

use std::time::Duration;

use duemq_model::units::{Monotonic, Now, Time};

use crate::time::SimTime;

/// How long a host has been up when its first process starts.
const BOOT_MICROS: i64 = 5_000_000;

pub struct HostClock {
    /// How far the wall clock is ahead of true time.
    lead_micros: i64,
    /// The part of the lead that comes from a leap which has been neither corrected nor accepted.
    leap: Duration,
    /// All leaps so far, together.
    sum_of_leaps: Duration,
    booted: SimTime,
    boot_id: u64,
}

impl HostClock {
    /// A clock that is right. No two boots of any hosts may have the same id.
    pub fn new(boot_id: u64) -> HostClock {
        HostClock {
            lead_micros: 0,
            leap: Duration::ZERO,
            sum_of_leaps: Duration::ZERO,
            booted: SimTime::default(),
            boot_id,
        }
    }

    pub fn now(&self, time: SimTime) -> Now {
        let uptime = (time - self.booted).as_micros() as i64;
        Now { wall: Time(time.wall().0 + self.lead_micros), monotonic: Monotonic(BOOT_MICROS + uptime) }
    }

    /// The true time at which the time since boot reaches `deadline`.
    pub fn time_of(&self, deadline: Monotonic) -> SimTime {
        self.booted + (deadline - Monotonic(BOOT_MICROS))
    }

    pub fn boot_id(&self) -> u64 {
        self.boot_id
    }

    /// The kernel vouches only for a clock that is right.
    pub fn is_synchronised(&self) -> bool {
        self.lead_micros == 0
    }

    /// Sets the wall clock ahead, or back if `micros` is negative.
    pub fn step(&mut self, micros: i64) {
        self.lead_micros += micros;
    }

    /// Sets the wall clock so far ahead that the broker must not follow it.
    pub fn leap(&mut self, leap: Duration) {
        self.leap = leap;
        self.sum_of_leaps += leap;
        self.step(leap.as_micros() as i64);
    }

    pub fn has_leapt(&self) -> bool {
        !self.leap.is_zero()
    }

    pub fn sum_of_leaps(&self) -> Duration {
        self.sum_of_leaps
    }

    pub fn return_from_leap(&mut self) {
        let leap = self.keep_leap();
        self.step(-(leap.as_micros() as i64));
    }

    /// Leaves the clock ahead for good, and returns by how much it had leapt.
    pub fn keep_leap(&mut self) -> Duration {
        std::mem::take(&mut self.leap)
    }

    /// Starts the time since boot anew. The hardware clock has had every step, and no leap.
    pub fn reboot(&mut self, time: SimTime, boot_id: u64) {
        self.return_from_leap();
        self.booted = time;
        self.boot_id = boot_id;
    }
}
