//! True time, which no fault can set.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::Duration;

use duemq_model::units::Time;

pub const MICROSECOND: Duration = Duration::from_micros(1);
pub const MILLISECOND: Duration = Duration::from_millis(1);
pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(86_400);
pub const YEAR: Duration = Duration::from_secs(365 * 86_400);

/// What a right clock shows when a run starts: a day in January 2027.
const START_OF_RUN: Time = Time(1_800_000_000_000_000);

/// Microseconds since the run started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SimTime(pub u64);

impl SimTime {
    /// What a right clock shows at this time.
    pub fn wall(self) -> Time {
        Time(START_OF_RUN.0 + self.0 as i64)
    }

    /// The time at which a right clock shows `wall`, or the start of the run if that is later.
    pub fn of_wall(wall: Time) -> SimTime {
        SimTime::default() + wall.since(START_OF_RUN)
    }
}

impl Add<Duration> for SimTime {
    type Output = SimTime;

    fn add(self, span: Duration) -> SimTime {
        SimTime(self.0 + span.as_micros() as u64)
    }
}

/// The difference is zero if `earlier` is later.
impl Sub for SimTime {
    type Output = Duration;

    fn sub(self, earlier: SimTime) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0))
    }
}

impl fmt::Display for SimTime {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{:06}", self.0 / 1_000_000, self.0 % 1_000_000)
    }
}
