//! A host's clocks: the wall clock, which faults can step, and the time since boot.

use std::time::Duration;

use duemq_model::units::{Monotonic, Now, Time};

use crate::time::SimTime;

/// How long a host has been up when its first process starts.
const BOOT_MICROS: i64 = 5_000_000;
/// A time service keeps the clock at least this near to true time.
const MAX_SYNCHRONISED_ERROR_MICROS: i64 = 1_000_000;

pub struct HostClock {
    /// How far the wall clock is ahead of true time.
    lead_micros: i64,
    /// The part of the lead that comes from a leap which has been neither corrected nor accepted.
    leap_micros: i64,
    /// Whether the hardware clock has that leap too, so that it outlasts a boot.
    is_leap_in_hardware: bool,
    has_time_service: bool,
    booted: SimTime,
    boot_id: u64,
}

impl HostClock {
    /// A clock that is right.
    pub fn new(has_time_service: bool) -> HostClock {
        HostClock {
            lead_micros: 0,
            leap_micros: 0,
            is_leap_in_hardware: false,
            has_time_service,
            booted: SimTime::default(),
            boot_id: 0,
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
        self.has_time_service && self.lead_micros.abs() < MAX_SYNCHRONISED_ERROR_MICROS
    }

    /// Sets the wall clock ahead, or back if `micros` is negative.
    pub fn step(&mut self, micros: i64) {
        self.lead_micros += micros;
    }

    /// Sets the wall clock far ahead or far back, until it is corrected or the host boots.
    pub fn leap(&mut self, micros: i64) {
        self.leap_micros = micros;
        self.step(micros);
    }

    /// The same for the hardware clock, which a boot does not put right.
    pub fn leap_in_hardware(&mut self, micros: i64) {
        self.leap(micros);
        self.is_leap_in_hardware = true;
    }

    pub fn has_leapt(&self) -> bool {
        self.leap_micros != 0
    }

    /// How far a leap has set the clock back.
    pub fn leap_back(&self) -> Duration {
        Duration::from_micros(self.leap_micros.min(0).unsigned_abs())
    }

    pub fn return_from_leap(&mut self) {
        self.step(-self.leap_micros);
        self.keep_leap();
    }

    /// Leaves the clock wrong for good, and returns by how much it had leapt.
    pub fn keep_leap(&mut self) -> Duration {
        self.is_leap_in_hardware = false;
        Duration::from_micros(std::mem::take(&mut self.leap_micros).unsigned_abs())
    }

    /// Starts the time since boot anew. No two boots of any hosts may have the same id.
    pub fn reboot(&mut self, time: SimTime, boot_id: u64) {
        if !self.is_leap_in_hardware {
            self.return_from_leap();
        }
        self.booted = time;
        self.boot_id = boot_id;
    }
}
