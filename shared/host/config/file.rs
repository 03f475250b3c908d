//! The lines of a Java properties file.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};

use encoding_rs::UTF_8;
use java_properties::{LineContent, PropertiesIter};

use super::foreign;

/// This is more than RocketMQ has in all, and bounds the search for misspellings.
const MAX_UNKNOWN_KEYS: usize = 1000;

struct ValueAtLine {
    /// Zero for a value that is not from the file.
    line: usize,
    value: String,
}

/// The keys and values of a file. Each part of the configuration takes its own, and what is left has no
/// effect.
pub struct Settings {
    unread: BTreeMap<String, ValueAtLine>,
    /// The keys that were asked for, whether or not the file has them.
    known: Vec<&'static str>,
    pub warnings: Vec<String>,
}

impl Settings {
    /// Reads the lines. A key may be given twice only with the same value.
    pub fn parse(bytes: &[u8]) -> Result<Settings> {
        let (text, _, _) = UTF_8.decode(bytes);
        let mut settings = Settings { unread: BTreeMap::new(), known: Vec::new(), warnings: Vec::new() };
        for line in PropertiesIter::new_with_encoding(text.as_bytes(), UTF_8) {
            let line = line.map_err(|error| anyhow!("{error}"))?;
            let number = line.line_number();
            if let LineContent::KVPair(key, value) = line.consume_content() {
                settings.insert(key.trim(), ValueAtLine { line: number, value: value.trim().into() })?;
            }
        }
        Ok(settings)
    }

    fn insert(&mut self, key: &str, entry: ValueAtLine) -> Result<()> {
        let line = entry.line;
        if key.is_empty() && entry.value.is_empty() {
            return Ok(());
        }
        // A look-alike such as a full-width = would otherwise turn a known key into an ignored one.
        ensure!(
            !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)),
            "line {line}: {key:?} is not a key; write key=value in UTF-8, and start a comment with #"
        );
        if let Some(other) = self.unread.get(key).filter(|other| other.value != entry.value) {
            bail!("lines {} and {line} give {key} different values", other.line);
        }
        self.unread.insert(key.into(), entry);
        Ok(())
    }

    /// The keys and values that nobody has taken yet.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.unread.iter().map(|(key, entry)| (key.as_str(), entry.value.as_str()))
    }

    /// Overrides the file's value for a key.
    pub fn replace(&mut self, key: &str, value: &str) {
        self.unread.insert(key.into(), ValueAtLine { line: 0, value: value.into() });
    }

    /// Lets `other_spelling` stand for `key`.
    pub fn alias(&mut self, other_spelling: &'static str, key: &str) -> Result<()> {
        self.known.push(other_spelling);
        self.unread.remove(other_spelling).map_or(Ok(()), |entry| self.insert(key, entry))
    }

    /// Removes a key and parses its value. An error names the line, the key and the value.
    pub fn take<T>(&mut self, key: &'static str, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        self.known.push(key);
        let Some(ValueAtLine { line, value }) = self.unread.remove(key) else { return Ok(None) };
        let parsed = check_plain(&value).and_then(parse);
        let place = if line > 0 { format!("line {line}: ") } else { String::new() };
        parsed.map(Some).with_context(|| format!("{place}{key} is {value:?}"))
    }

    /// As `take`, but an error does not repeat the value.
    pub fn take_secret(
        &mut self,
        key: &'static str,
        parse: impl FnOnce(&str) -> Result<String>,
    ) -> Result<Option<String>> {
        self.known.push(key);
        let parse =
            |ValueAtLine { line, value }| parse(&value).with_context(|| format!("line {line}: {key}"));
        self.unread.remove(key).map(parse).transpose()
    }

    /// Treats a key without a value as absent.
    pub fn ignore_if_empty(&mut self, key: &str) {
        self.unread.retain(|other, entry| other != key || !entry.value.is_empty());
    }

    /// Returns the warnings, with those about the keys that nobody took.
    pub fn finish(mut self) -> Result<Vec<String>> {
        for (key, entry) in &self.unread {
            if let Some(meant) = self.known.iter().find(|known| known.eq_ignore_ascii_case(key)) {
                bail!("line {}: {key} is spelled {meant}", entry.line);
            }
        }
        let mut unread: Vec<_> = self.unread.iter().map(|(key, entry)| (entry.line, key.as_str())).collect();
        unread.sort();
        ensure!(
            unread.len() <= MAX_UNKNOWN_KEYS,
            "the file has more than {MAX_UNKNOWN_KEYS} keys that duemq does not know"
        );
        self.warnings.extend(foreign::explain(&unread, &self.known));
        Ok(self.warnings)
    }
}

/// Refuses the mistakes that any value can have.
fn check_plain(value: &str) -> Result<&str> {
    ensure!(!value.is_empty(), "give a value, or remove the line for the default");
    ensure!(!value.contains(char::REPLACEMENT_CHARACTER), "save the file as UTF-8");
    ensure!(!value.contains(|c: char| c.is_control() && c != '\t'), "it holds a control character");
    ensure!(!value.split_whitespace().any(|word| word.starts_with('#')), "a comment needs a line of its own");
    Ok(value)
}
