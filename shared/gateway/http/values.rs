//! The names, keys and times that requests have. Each is checked as it is read.

use std::time::Duration;

use duemq_admin::time_input::parse_duration;
use duemq_model::limits::{GROUP_NAME, QUERIED_KEY};
use duemq_model::names::check_name;
use duemq_model::units::Time;
use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};
use utoipa::{IntoParams, ToSchema};

use crate::limits;
use crate::service::check_readable_topic;

/// A topic's name: up to 127 letters, digits, `%`, `|`, `_` or `-`.
#[derive(Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(pattern = "^[A-Za-z0-9%|_-]+$", examples("order-timeouts"))]
pub struct TopicName(pub String);

/// A consumer group's name.
#[derive(Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(pattern = "^[A-Za-z0-9%|_-]+$", max_length = 255, examples("closers"))]
pub struct GroupName(pub String);

/// One word of up to 1,024 bytes.
#[derive(Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(pattern = r"^[^\x00-\x20\x7F]+$", max_length = 1024, examples("42"))]
pub struct Key(pub String);

/// One word of up to 250 bytes. A topic stores only the first message that has it.
#[derive(Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(pattern = r"^[^\x00-\x20\x7F]+$", max_length = 250, examples("outbox-7"))]
pub struct IdempotencyKey(pub String);

/// Numbers with the units d, h, m, s or ms, largest first.
#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String, pattern = r"^([0-9]+(\.[0-9]+)?(d|h|m|s|ms) ?)+$", examples("45s"))]
pub struct Span(pub Duration);

/// A time as RFC 3339 has it, with an offset.
#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String, format = DateTime)]
pub struct Moment(pub Time);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct TopicPath {
    pub topic: TopicName,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct TimerPath {
    pub topic: TopicName,
    pub key: Key,
}

impl TryFrom<String> for TopicName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        check_readable_topic(&name).map_err(|error| error.to_string())?;
        Ok(TopicName(name))
    }
}

impl TryFrom<String> for GroupName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        check_name("group", &name, GROUP_NAME).map_err(|error| error.to_string())?;
        Ok(GroupName(name))
    }
}

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        one_word(text, QUERIED_KEY).map(Key)
    }
}

impl TryFrom<String> for IdempotencyKey {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        one_word(text, limits::IDEMPOTENCY_KEY).map(IdempotencyKey)
    }
}

fn one_word(text: String, max_len: usize) -> Result<String, String> {
    let is_word = !text.contains(|c: char| c.is_whitespace() || c.is_control());
    if is_word && (1..=max_len).contains(&text.len()) {
        return Ok(text);
    }
    Err(format!("a key has 1 to {max_len} bytes, with no space and no control character"))
}

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse_duration(&text).map(Span).map_err(|error| error.to_string())
    }
}

impl Span {
    pub fn millis(self) -> u64 {
        self.0.as_millis() as u64
    }
}

impl TryFrom<String> for Moment {
    type Error = &'static str;

    /// It is rounded up, so that a due time is never made earlier.
    fn try_from(text: String) -> Result<Self, &'static str> {
        // The parser would ignore a zone's name in brackets.
        let time: Option<Timestamp> = text.parse().ok().filter(|_| !text.contains('['));
        let time = time
            .ok_or("write a time before 9999 with its offset, as in 2030-01-31T09:30:00+08:00; a query has %2B for +")?;
        // The parser takes a leap second for the second before it.
        let leap = Duration::from_secs(text.contains(":60").into());
        Ok(Moment(Time((time.as_nanosecond() + 999).div_euclid(1000) as i64) + leap))
    }
}

impl Moment {
    pub fn from_millis(millis: i64) -> Moment {
        Moment(Time::from_millis(millis))
    }
}

impl Serialize for Moment {
    /// In UTC, to the millisecond. A producer can claim a time that has no such form, and gets the nearest.
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let time = Timestamp::from_millisecond(self.0.millis().max(0)).unwrap_or(Timestamp::MAX);
        out.collect_str(&format_args!("{time:.3}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_needs_an_offset_and_is_never_made_earlier() {
        let read = |text: &str| Moment::try_from(text.to_owned()).ok().map(|time| time.0.millis_rounded_up());
        assert_eq!(read("2030-01-01T18:00:00+08:00"), Some(1_893_492_000_000));
        assert_eq!(read("2030-01-01T10:00:00.000000001Z"), Some(1_893_492_000_001));
        assert_eq!(read("2030-01-01T09:59:60Z"), Some(1_893_492_000_000));
        for text in ["2030-01-01T10:00:00", "2030-01-01", "1893492000000", "2030-01-01T10:00:00Z[Asia/Tokyo]"]
        {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
