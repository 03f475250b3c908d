//! Parsers for the kinds of value that `broker.conf` has. Each error says what to write instead.

use std::fmt::Display;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use duemq_model::units::{GIB, KIB, MIB};

/// A number within `range`.
pub fn number<T: FromStr + PartialOrd + Display>(range: RangeInclusive<T>) -> impl Fn(&str) -> Result<T> {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.with_context(|| format!("write a number from {} to {}", range.start(), range.end()))
    }
}

/// A number of bytes within `range`, perhaps with one of the suffixes that systemd uses.
pub fn size(range: RangeInclusive<u64>) -> impl Fn(&str) -> Result<u64> {
    move |text| {
        let mut units = [("K", KIB), ("M", MIB), ("G", GIB), ("", 1)].into_iter();
        let bytes =
            units.find_map(|(unit, bytes)| text.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(bytes));
        bytes.filter(|bytes| range.contains(bytes)).with_context(|| {
            format!(
                "write a size from {} to {} bytes, as a number or with K, M or G",
                range.start(),
                range.end()
            )
        })
    }
}

/// One of some words, in any case.
pub fn choice<T: Copy>(choices: &'static [(&'static str, T)]) -> impl Fn(&str) -> Result<T> {
    move |text| match choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text)) {
        Some(&(_, value)) => Ok(value),
        None => bail!("write {}", choices.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(" or ")),
    }
}

/// A path. A relative one starts at the directory of `file`.
pub fn path(file: Option<&Path>) -> impl Fn(&str) -> Result<PathBuf> {
    move |text| {
        ensure!(!text.starts_with(['~', '$']), "write the path in full: ~ and variables are not expanded");
        ensure!(!text.starts_with(['"', '\'', '“', '‘']), "write the path without quotes");
        Ok(file.and_then(Path::parent).unwrap_or(Path::new("")).join(text).components().collect())
    }
}

/// `true` or `false`, in any case.
pub fn boolean(text: &str) -> Result<bool> {
    choice(&[("true", true), ("false", false)])(text)
}

/// The name of a broker, a cluster or a host.
pub fn name(text: &str) -> Result<String> {
    ensure!(
        text.len() <= 127 && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)),
        "a name has up to 127 letters, digits, dots, - and _"
    );
    Ok(text.into())
}

/// A whole number of seconds.
pub fn seconds(range: RangeInclusive<u64>) -> impl Fn(&str) -> Result<Duration> {
    move |text| number(range.clone())(text).map(Duration::from_secs)
}

/// A whole number of milliseconds.
pub fn millis(range: RangeInclusive<u64>) -> impl Fn(&str) -> Result<Duration> {
    move |text| number(range.clone())(text).map(Duration::from_millis)
}

/// A token or a shared secret, whose bytes must all be allowed.
pub fn secret(is_allowed: fn(u8) -> bool) -> impl Fn(&str) -> Result<String> {
    move |text| {
        ensure!(
            (16..=256).contains(&text.len()) && text.bytes().all(is_allowed),
            "write 16 to 256 letters and digits, as `openssl rand -hex 16` gives"
        );
        Ok(text.into())
    }
}

/// Where a server listens, or `None` for "off". `usual_port` is for the example in an error.
pub fn address_or_off(usual_port: u16) -> impl Fn(&str) -> Result<Option<SocketAddr>> {
    move |text| {
        if text.eq_ignore_ascii_case("off") {
            return Ok(None);
        }
        let address = text.parse().ok().filter(|address: &SocketAddr| address.port() != 0);
        let advice = || format!("write an IP address and a port, such as 127.0.0.1:{usual_port}, or off");
        address.map(Some).with_context(advice)
    }
}
