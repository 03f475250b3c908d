//! Numbers that must not be mixed up with each other.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

/// A place in the log. A position names one record for good, as none is used twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Position(pub u64);

impl Add<u64> for Position {
    type Output = Position;
    fn add(self, bytes: u64) -> Position {
        Position(self.0.saturating_add(bytes))
    }
}

/// The bytes between two positions, or zero if `earlier` is the later one.
impl Sub for Position {
    type Output = u64;
    fn sub(self, earlier: Position) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Microseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Time(pub i64);

impl Time {
    /// From milliseconds since the epoch, as clients count.
    pub fn from_millis(millis: i64) -> Time {
        Time(millis.saturating_mul(1000))
    }

    /// Milliseconds since the epoch, rounded down.
    pub fn millis(self) -> i64 {
        self.0.div_euclid(1000)
    }

    /// Milliseconds since the epoch, for a due time, which rounding must not make earlier.
    pub fn millis_rounded_up(self) -> i64 {
        Time(self.0.saturating_add(999)).millis()
    }

    /// This time moved by a number of milliseconds, which may be negative.
    pub fn plus_millis(self, millis: i64) -> Time {
        Time(self.0.saturating_add(millis.saturating_mul(1000)))
    }

    /// When a delay that starts now ends. That is never a whole millisecond, so it is no `is_date`.
    pub fn after_delay_of(self, millis: i64) -> Time {
        let end = self.plus_millis(millis);
        Time(end.0.saturating_add(end.is_date().into()))
    }

    /// Whether a due time is one that a client has named, and not the end of a delay. Clients name whole
    /// milliseconds. When the broker's time jumps, a date stays where it is and a delay keeps its length.
    pub fn is_date(self) -> bool {
        self.0 % 1000 == 0
    }

    /// The time from `earlier` to this one, or zero if `earlier` is the later one.
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0).max(0) as u64)
    }
}

impl Add<Duration> for Time {
    type Output = Time;
    fn add(self, span: Duration) -> Time {
        Time(self.0.saturating_add(span.as_micros() as i64))
    }
}

impl Sub<Duration> for Time {
    type Output = Time;
    fn sub(self, span: Duration) -> Time {
        Time(self.0.saturating_sub(span.as_micros() as i64))
    }
}

/// In UTC, to the millisecond.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match jiff::Timestamp::from_microsecond(self.0) {
            Ok(time) => write!(f, "{time:.3}"),
            Err(_) => write!(f, "{} ms after 1970", self.millis()),
        }
    }
}

/// Microseconds since boot. Setting the wall clock does not move this one, which also counts through suspend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Monotonic(pub i64);

impl Add<Duration> for Monotonic {
    type Output = Monotonic;
    fn add(self, span: Duration) -> Monotonic {
        Monotonic(self.0.saturating_add(span.as_micros().try_into().unwrap_or(i64::MAX)))
    }
}

/// The time between two readings, or zero if `earlier` is the later one.
impl Sub for Monotonic {
    type Output = Duration;
    fn sub(self, earlier: Monotonic) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0).max(0) as u64)
    }
}

/// The wall clock and the time since boot, read together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Now {
    pub wall: Time,
    pub monotonic: Monotonic,
}

/// A topic's number. None is used twice, so a record of a deleted topic cannot turn up in a new one of the
/// same name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TopicId(pub u32);

/// One of a topic's queues.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Queue {
    pub topic: TopicId,
    pub id: u16,
}
