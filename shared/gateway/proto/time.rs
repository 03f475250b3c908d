//! Protobuf's two types for time.

use std::time::Duration;

const NANOS_PER_MILLI: i64 = 1_000_000;

/// A time since 1970.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Timestamp {
    #[prost(int64, tag = "1")]
    pub seconds: i64,
    #[prost(int32, tag = "2")]
    pub nanos: i32,
}

impl Timestamp {
    pub fn from_millis(millis: i64) -> Timestamp {
        Timestamp {
            seconds: millis.div_euclid(1000),
            nanos: (millis.rem_euclid(1000) * NANOS_PER_MILLI) as i32,
        }
    }

    /// Rounded up, so that a due time is never made earlier.
    pub fn millis_rounded_up(self) -> i64 {
        let millis = (i64::from(self.nanos) + NANOS_PER_MILLI - 1).div_euclid(NANOS_PER_MILLI);
        self.seconds.saturating_mul(1000).saturating_add(millis)
    }
}

/// What protobuf calls a `Duration`.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Span {
    #[prost(int64, tag = "1")]
    pub seconds: i64,
    #[prost(int32, tag = "2")]
    pub nanos: i32,
}

impl Span {
    /// `None` if the span is negative.
    pub fn duration(self) -> Option<Duration> {
        Duration::from_secs(self.seconds.try_into().ok()?)
            .checked_add(Duration::from_nanos(self.nanos.try_into().ok()?))
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Span {
        Span { seconds: duration.as_secs() as i64, nanos: duration.subsec_nanos() as i32 }
    }
}
