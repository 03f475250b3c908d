//! The lines of a Java properties file, and the kinds of value they hold.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use duemq_model::units::{GIB, KIB, MIB};
use encoding_rs::UTF_8;
use java_properties::{LineContent, PropertiesIter};

use super::foreign;

/// More than RocketMQ has in all.
const UNKNOWN_KEYS: usize = 1000;

struct Setting {
    /// Zero for one that is not from the file.
    line: usize,
    value: String,
}

pub struct Settings {
    unread: BTreeMap<String, Setting>,
    known: Vec<&'static str>,
    pub warnings: Vec<String>,
}

impl Settings {
    pub fn parse(bytes: &[u8]) -> Result<Settings> {
        let (text, _, _) = UTF_8.decode(bytes);
        let mut settings = Settings { unread: BTreeMap::new(), known: Vec::new(), warnings: Vec::new() };
        for line in PropertiesIter::new_with_encoding(text.as_bytes(), UTF_8) {
            let line = line.map_err(|error| anyhow!("{error}"))?;
            let number = line.line_number();
            if let LineContent::KVPair(key, value) = line.consume_content() {
                settings.insert(key.trim(), Setting { line: number, value: value.trim().into() })?;
            }
        }
        Ok(settings)
    }

    fn insert(&mut self, key: &str, setting: Setting) -> Result<()> {
        let line = setting.line;
        if key.is_empty() && setting.value.is_empty() {
            return Ok(());
        }
        // A look-alike such as a full-width = would otherwise turn a known key into an ignored one.
        ensure!(
            !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)),
            "line {line}: {key:?} is not a key; write key=value in UTF-8, and start a comment with #"
        );
        if let Some(other) = self.unread.get(key).filter(|other| other.value != setting.value) {
            bail!("lines {} and {line} give {key} different values", other.line);
        }
        self.unread.insert(key.into(), setting);
        Ok(())
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.unread.iter().map(|(key, setting)| (key.as_str(), setting.value.as_str()))
    }

    pub fn replace(&mut self, key: &str, value: &str) {
        self.unread.insert(key.into(), Setting { line: 0, value: value.into() });
    }

    pub fn alias(&mut self, other_spelling: &'static str, key: &str) -> Result<()> {
        self.known.push(other_spelling);
        self.unread.remove(other_spelling).map_or(Ok(()), |setting| self.insert(key, setting))
    }

    pub fn take<T>(&mut self, key: &'static str, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        self.known.push(key);
        let Some(Setting { line, value }) = self.unread.remove(key) else { return Ok(None) };
        let parsed = plain(&value).and_then(parse);
        let place = if line > 0 { format!("line {line}: ") } else { String::new() };
        parsed.map(Some).with_context(|| format!("{place}{key} is {value:?}"))
    }

    /// An error does not repeat the value.
    pub fn take_secret(
        &mut self,
        key: &'static str,
        parse: impl FnOnce(&str) -> Result<String>,
    ) -> Result<Option<String>> {
        self.known.push(key);
        let parse = |Setting { line, value }| parse(&value).with_context(|| format!("line {line}: {key}"));
        self.unread.remove(key).map(parse).transpose()
    }

    pub fn ignore_if_empty(&mut self, key: &str) {
        self.unread.retain(|other, setting| other != key || !setting.value.is_empty());
    }

    /// Returns the warnings, with those about the keys that nobody took.
    pub fn finish(mut self) -> Result<Vec<String>> {
        for (key, setting) in &self.unread {
            if let Some(meant) = self.known.iter().find(|known| known.eq_ignore_ascii_case(key)) {
                bail!("line {}: {key} is spelled {meant}", setting.line);
            }
        }
        let mut unread: Vec<_> =
            self.unread.iter().map(|(key, setting)| (setting.line, key.as_str())).collect();
        unread.sort();
        ensure!(
            unread.len() <= UNKNOWN_KEYS,
            "the file has more than {UNKNOWN_KEYS} keys that duemq does not know"
        );
        self.warnings.extend(foreign::explain(&unread, &self.known));
        Ok(self.warnings)
    }
}

fn plain(value: &str) -> Result<&str> {
    ensure!(!value.is_empty(), "give a value, or remove the line for the default");
    ensure!(!value.contains(char::REPLACEMENT_CHARACTER), "save the file as UTF-8");
    ensure!(!value.contains(|c: char| c.is_control() && c != '\t'), "it holds a control character");
    ensure!(!value.split_whitespace().any(|word| word.starts_with('#')), "a comment needs a line of its own");
    Ok(value)
}

pub fn number<T: FromStr + PartialOrd + Display>(range: RangeInclusive<T>) -> impl Fn(&str) -> Result<T> {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.with_context(|| format!("write a number from {} to {}", range.start(), range.end()))
    }
}

/// Bytes, with the suffixes that systemd uses.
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

pub fn choice<T: Copy>(choices: &'static [(&'static str, T)]) -> impl Fn(&str) -> Result<T> {
    move |text| match choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text)) {
        Some(&(_, value)) => Ok(value),
        None => bail!("write {}", choices.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(" or ")),
    }
}

/// A relative one starts at the directory of `file`.
pub fn path(file: Option<&Path>) -> impl Fn(&str) -> Result<PathBuf> {
    move |text| {
        ensure!(!text.starts_with(['~', '$']), "write the path in full: ~ and variables are not expanded");
        ensure!(!text.starts_with(['"', '\'', '“', '‘']), "write the path without quotes");
        Ok(file.and_then(Path::parent).unwrap_or(Path::new("")).join(text).components().collect())
    }
}

pub fn boolean(text: &str) -> Result<bool> {
    choice(&[("true", true), ("false", false)])(text)
}

pub fn name(text: &str) -> Result<String> {
    ensure!(
        text.len() <= 127 && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)),
        "a name has up to 127 letters, digits, dots, - and _"
    );
    Ok(text.into())
}
