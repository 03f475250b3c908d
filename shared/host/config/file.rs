//! The lines of a Java properties file, with the values that overrule them.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};

use encoding_rs::UTF_8;
use java_properties::{LineContent, PropertiesIter};

use super::overrides::Origin;
use super::{foreign, keys};

/// This is more than RocketMQ has in all, and bounds the search for misspellings.
const MAX_UNKNOWN_KEYS: usize = 1000;

struct GivenValue {
    origin: Origin,
    value: String,
}

/// The keys and values of a file. Each part of the configuration takes its own, and what is left has no
/// effect.
pub struct Settings {
    unread: BTreeMap<String, GivenValue>,
    pub warnings: Vec<String>,
}

impl Settings {
    /// Reads the lines. A key may be given twice only with the same value.
    pub fn parse(bytes: &[u8]) -> Result<Settings> {
        let (text, _, _) = UTF_8.decode(bytes);
        let mut settings = Settings { unread: BTreeMap::new(), warnings: Vec::new() };
        for line in PropertiesIter::new_with_encoding(text.as_bytes(), UTF_8) {
            let line = line.map_err(|error| anyhow!("{error}"))?;
            let origin = Origin::Line(line.line_number());
            if let LineContent::KVPair(key, value) = line.consume_content() {
                settings.insert(key.trim(), GivenValue { origin, value: value.trim().into() })?;
            }
        }
        Ok(settings)
    }

    fn insert(&mut self, key: &str, entry: GivenValue) -> Result<()> {
        let origin = &entry.origin;
        if key.is_empty() && entry.value.is_empty() {
            return Ok(());
        }
        // A look-alike such as a full-width = would otherwise turn a known key into an ignored one.
        ensure!(
            !key.is_empty() && key.chars().all(keys::is_in_key),
            "{origin}: {key:?} is not a key; write key=value in UTF-8, and start a comment with #"
        );
        if let Some(other) = self.unread.get(key).filter(|other| other.value != entry.value) {
            bail!("{} and {origin} give {key} different values", other.origin);
        }
        self.unread.insert(key.into(), entry);
        Ok(())
    }

    /// The keys and values that nobody has taken yet.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.unread.iter().map(|(key, entry)| (key.as_str(), entry.value.as_str()))
    }

    /// Where the value of a key was given.
    pub fn origin(&self, key: &str) -> Option<Origin> {
        self.unread.get(key).map(|entry| entry.origin.clone())
    }

    /// Gives a key this value, unless it has one whose origin overrules `origin`.
    pub fn offer(&mut self, key: &str, value: &str, origin: Origin) {
        if self.unread.get(key).is_none_or(|entry| entry.origin <= origin) {
            self.unread.insert(key.into(), GivenValue { origin, value: value.into() });
        }
    }

    /// Lets the key that older versions of RocketMQ have stand for today's.
    pub fn accept_old_spelling(&mut self) -> Result<()> {
        let (old, new) = keys::OLD_SPELLING;
        self.unread.remove(old).map_or(Ok(()), |entry| self.insert(new, entry))
    }

    /// Removes a key and parses its value. An error names the origin, the key and the value.
    pub fn take<T>(&mut self, key: &'static str, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        let Some(GivenValue { origin, value }) = self.remove(key) else { return Ok(None) };
        let parsed = check_plain(&value).and_then(parse).with_context(|| format!("{key} is {value:?}"));
        // Whoever has made a request needs no word on where the value is from.
        if origin == Origin::Request { parsed.map(Some) } else { parsed.map(Some).context(origin) }
    }

    /// As `take`, but an error does not repeat the value.
    pub fn take_secret(
        &mut self,
        key: &'static str,
        parse: impl FnOnce(&str) -> Result<String>,
    ) -> Result<Option<String>> {
        assert!(keys::SECRETS.contains(&key), "{key} is not listed as a secret");
        let parse = |GivenValue { origin, value }| parse(&value).context(key).context(origin);
        self.remove(key).map(parse).transpose()
    }

    fn remove(&mut self, key: &str) -> Option<GivenValue> {
        debug_assert!(keys::all().any(|known| known == key), "{key} is not in keys.rs");
        self.unread.remove(key)
    }

    /// Treats a key without a value as absent.
    pub fn ignore_if_empty(&mut self, key: &str) {
        self.unread.retain(|other, entry| other != key || !entry.value.is_empty());
    }

    /// Returns the warnings, with those about the keys that nobody took.
    pub fn finish(mut self) -> Result<Vec<String>> {
        for (key, entry) in &self.unread {
            if let Some(meant) = keys::all().find(|known| known.eq_ignore_ascii_case(key)) {
                return Err(anyhow!("{key} is spelled {meant}").context(entry.origin.clone()));
            }
        }
        let mut unread: Vec<_> =
            self.unread.iter().map(|(key, entry)| (&entry.origin, key.as_str())).collect();
        unread.sort();
        ensure!(
            unread.len() <= MAX_UNKNOWN_KEYS,
            "the file has more than {MAX_UNKNOWN_KEYS} keys that duemq does not know"
        );
        self.warnings.extend(foreign::explain(&unread));
        Ok(self.warnings)
    }
}

/// Refuses the mistakes that any value can have.
fn check_plain(value: &str) -> Result<&str> {
    ensure!(!value.is_empty(), "give a value, or leave the key out for its default");
    ensure!(!value.contains(char::REPLACEMENT_CHARACTER), "write it in UTF-8");
    ensure!(!value.contains(|c: char| c.is_control() && c != '\t'), "it holds a control character");
    ensure!(!value.split_whitespace().any(|word| word.starts_with('#')), "a comment needs a line of its own");
    Ok(value)
}
