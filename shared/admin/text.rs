//! Times, durations, counts and commands, written for people.

use std::time::Duration;

use duemq_model::units::Time;
use jiff::Timestamp;
use jiff::tz::TimeZone;

/// Writes a time in this host's zone, with its UTC offset. Every option that takes a time reads it back.
pub fn local_time(time: Time) -> String {
    match Timestamp::from_microsecond(time.0) {
        Ok(timestamp) => {
            timestamp.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S%.3f%:z").to_string()
        }
        Err(_) => time.to_string(),
    }
}

/// Writes Unix milliseconds as `local_time` does.
pub fn local_time_of_millis(unix_millis: i64) -> String {
    local_time(Time::from_millis(unix_millis))
}

/// Writes a duration to about three digits.
pub fn format_duration(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{:.1} ms", duration.as_secs_f64() * 1000.0),
        1..60 => format!("{:.1} s", duration.as_secs_f64()),
        seconds @ 60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds @ 3600..86_400 => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d {}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

/// Writes milliseconds as `format_duration` does. A negative number counts as zero.
pub fn format_millis(millis: f64) -> String {
    format_duration(Duration::from_secs_f64(millis.max(0.0) / 1000.0))
}

/// "1 message" or "2 messages".
pub fn message_count(count: u64) -> String {
    format!("{count} message{}", plural_suffix(count))
}

/// The "s" that an English noun takes after `count`.
pub fn plural_suffix(count: u64) -> &'static str {
    if count == 1 { "" } else { "s" }
}

/// Quotes `word`, so that a shell takes it as one word.
pub fn shell_quote(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into()
}
