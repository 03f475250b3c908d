//! Times and durations as people type them.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use duemq_host::clock::wall_time;
use duemq_model::units::Time;
use jiff::tz::TimeZone;
use jiff::{Span, SpanTotal, Timestamp, Unit, civil};

/// A smaller number is more likely seconds since 1970, or a date without its dashes.
const UNIX_MILLIS_MIN: i64 = 100_000_000_000;

/// Reads a duration that may be negative, as milliseconds rounded up.
pub fn parse_shift(text: &str) -> Result<i64> {
    // "1:30" could be hours or minutes.
    let span = text.trim().parse::<Span>().ok().filter(|_| !text.contains(':'));
    let in_millis = SpanTotal::from(Unit::Millisecond).days_are_24_hours();
    let millis = span.and_then(|span| span.total(in_millis).ok()).context(
        "write numbers with the units d, h, m, s or ms, largest first, as in 1h30m, up to 100 years",
    )?;
    Ok(millis.ceil() as i64)
}

/// Reads a duration that is not negative, as milliseconds rounded up.
pub fn parse_delay(text: &str) -> Result<i64> {
    let millis = parse_shift(text)?;
    ensure!(millis >= 0, "a delay cannot be negative");
    Ok(millis)
}

/// Reads a duration as `parse_delay` does.
pub fn parse_duration(text: &str) -> Result<Duration> {
    Ok(Duration::from_millis(parse_delay(text)?.unsigned_abs()))
}

/// Reads a time: absolute, in this host's zone, or relative to now.
pub fn parse_time(text: &str) -> Result<Time> {
    parse_time_in(text.trim(), wall_time(), &TimeZone::system())
}

fn parse_time_in(text: &str, now: Time, zone: &TimeZone) -> Result<Time> {
    if text == "now" {
        return Ok(now);
    }
    if text.starts_with(['+', '-']) {
        return Ok(now.plus_millis(parse_shift(text)?));
    }
    if let Ok(millis) = text.parse::<i64>() {
        ensure!(
            millis >= UNIX_MILLIS_MIN,
            "a number counts milliseconds since 1970, and this one is too small for that"
        );
        return Ok(Time::from_millis(millis));
    }
    if let Ok(timestamp) = text.parse::<Timestamp>() {
        return Ok(Time(timestamp.as_microsecond()));
    }
    // The parser would ignore a zone's name in brackets.
    let local: civil::DateTime = text.parse().ok().filter(|_| !text.contains('[')).context(
        "write 2030-01-31 09:30 in local time, 2030-01-31T09:30+08:00, milliseconds since 1970, now, \
         +2h or -10m",
    )?;
    ensure!(local.year().abs() < 9999, "that is too far away");
    let timestamp = zone
        .to_ambiguous_timestamp(local)
        .unambiguous()
        .ok()
        .context("the clocks change then, so add the offset, as in +01:00")?;
    Ok(Time(timestamp.as_microsecond()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_are_read_or_refused() {
        for (text, millis) in [
            ("1h30m", 5_400_000),
            ("45s", 45_000),
            ("1.5s", 1500),
            ("36h", 129_600_000),
            ("2d 5ms", 172_800_005),
            ("-10m", -600_000),
            ("1us", 1),
        ] {
            assert_eq!(parse_shift(text).unwrap(), millis, "{text}");
        }
        for text in ["", "45", "1mo", "1y", "30m1h", "1:30", "1:30:00", "soon", "-1s"] {
            assert!(parse_delay(text).is_err(), "{text}");
        }
    }

    #[test]
    fn times_are_read_or_refused() {
        let berlin = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let at = Time::from_millis(1_893_492_000_000);
        for text in [
            "2030-01-01T10:00:00Z",
            "2030-01-01 18:00+08:00",
            "2030-01-01 11:00",
            "2030-01-01 11:00:00.000",
            "2030-01-01 15:30:00.000+05:30",
            "2030-01-01 06:30:00-03:30",
            &crate::text::local_time(at),
            &at.to_string(),
            "1893492000000",
            "+1m",
        ] {
            assert_eq!(parse_time_in(text, at.plus_millis(-60_000), &berlin).unwrap(), at, "{text}");
        }
        for (text, cause) in [
            ("1893492000", "too small"),
            ("20300101", "too small"),
            ("01/02/2030", "write 2030"),
            ("10:00", "write 2030"),
            ("2030-10-27 02:30", "clocks change"),
            ("2030-03-31 02:30", "clocks change"),
        ] {
            assert!(parse_time_in(text, at, &berlin).unwrap_err().to_string().contains(cause), "{text}");
        }
    }
}
