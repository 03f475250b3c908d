//! The table that gives each delay level its delay.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::lane::Lane;
use crate::limits;

/// The units of a delay with their seconds, largest first.
const UNITS: [(char, u64); 4] = [('d', 86_400), ('h', 3600), ('m', 60), ('s', 1)];
/// Levels may have one of these between them, as well as spaces.
const COMMAS: [char; 3] = [',', '，', '、'];
/// The retries that a group gets by default.
const DEFAULT_RETRIES: u8 = 16;

/// Why a text or a list of delays is not a level table.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LevelTableError {
    #[error("the table has no level")]
    Empty,
    #[error("{0} levels are more than {max}", max = limits::LEVELS)]
    TooManyLevels(usize),
    #[error("a comma has no level before it")]
    StrayComma,
    #[error("level {level} is {text:?}: write a whole number and s, m, h or d, with spaces between levels")]
    MalformedDelay { level: usize, text: String },
    #[error("level {level} is {text:?}: the longest delay is {}", format_delay(limits::MAX_DELAY))]
    DelayTooLong { level: usize, text: String },
}

/// The delay of each level, from level 1 on. A table is never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LevelTable(Vec<Duration>);

impl LevelTable {
    /// A table whose level 1 has the first of `delays`.
    pub fn new(delays: Vec<Duration>) -> Result<LevelTable, LevelTableError> {
        match delays.len() {
            0 => Err(LevelTableError::Empty),
            1..=limits::LEVELS => Ok(LevelTable(delays)),
            count => Err(LevelTableError::TooManyLevels(count)),
        }
    }

    /// The delays, from that of level 1 on.
    pub fn delays(&self) -> &[Duration] {
        &self.0
    }

    /// The delay of a level, or `None` if the table has no such level.
    pub fn delay(&self, lane: Lane) -> Option<Duration> {
        self.0.get(usize::from(lane.0).checked_sub(1)?).copied()
    }

    /// The lane of the last level.
    pub fn highest(&self) -> Lane {
        Lane(self.0.len() as u8)
    }

    /// Whether every level of `old` means the same here.
    pub fn extends(&self, old: &LevelTable) -> bool {
        self.0.starts_with(&old.0)
    }

    /// A line for each level of `old` that this table changes or removes, then one for each retry that moves.
    pub fn changes_from(&self, old: &LevelTable) -> Vec<String> {
        let show = |delay: Option<Duration>| delay.map_or("removed".into(), format_delay);
        let mut lines = Vec::new();
        for lane in old.lanes() {
            let before = old.delay(lane);
            let after = self.delay(lane);
            if before != after {
                lines.push(format!("level {lane}: {} → {}", show(before), show(after)));
            }
        }
        for retry in 1..=DEFAULT_RETRIES {
            let before = old.retry_delay(retry);
            let after = self.retry_delay(retry);
            if before != after {
                lines.push(format!("retry {retry}: {} → {}", show(before), show(after)));
            }
        }
        lines
    }

    /// A consumer's first retry waits at level 3, and one beyond the table at the highest level.
    fn retry_delay(&self, retry: u8) -> Option<Duration> {
        self.delay(Lane(retry + 2).min(self.highest()))
    }

    /// The lane of each level.
    pub fn lanes(&self) -> impl Iterator<Item = Lane> + use<> {
        (1..=self.highest().0).map(Lane)
    }
}

/// RocketMQ's table.
impl Default for LevelTable {
    fn default() -> LevelTable {
        "1s 5s 10s 30s 1m 2m 3m 4m 5m 6m 7m 8m 9m 10m 20m 30m 1h 2h"
            .parse()
            .expect("the stock table is valid")
    }
}

impl FromStr for LevelTable {
    type Err = LevelTableError;

    fn from_str(text: &str) -> Result<LevelTable, LevelTableError> {
        let text = text.trim();
        // Two commas in a row could stand for a level that is missing, which would renumber the rest.
        let has_gap = text.trim_end_matches(COMMAS).split(COMMAS).any(|part| part.trim().is_empty());
        if has_gap && !text.is_empty() {
            return Err(LevelTableError::StrayComma);
        }
        let is_separator = |c: char| c.is_whitespace() || COMMAS.contains(&c);
        let words = text.split(is_separator).filter(|word| !word.is_empty());
        let delays = words.zip(1..).map(|(word, level)| parse_delay(word, level));
        LevelTable::new(delays.collect::<Result<_, _>>()?)
    }
}

impl fmt::Display for LevelTable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.iter().map(|&delay| format_delay(delay)).collect::<Vec<_>>().join(" "))
    }
}

fn parse_delay(word: &str, level: usize) -> Result<Duration, LevelTableError> {
    let in_unit = |(unit, unit_seconds): (char, u64)| {
        let count: u64 = word.strip_suffix(unit)?.parse().ok()?;
        Some(Duration::from_secs(count.saturating_mul(unit_seconds)))
    };
    match UNITS.into_iter().find_map(in_unit) {
        Some(delay) if delay <= limits::MAX_DELAY => Ok(delay),
        Some(_) => Err(LevelTableError::DelayTooLong { level, text: word.into() }),
        None => Err(LevelTableError::MalformedDelay { level, text: word.into() }),
    }
}

/// A delay in the largest unit that gives a whole number.
pub fn format_delay(delay: Duration) -> String {
    let seconds = delay.as_secs();
    for (unit, unit_seconds) in UNITS {
        if seconds > 0 && seconds.is_multiple_of(unit_seconds) {
            return format!("{}{unit}", seconds / unit_seconds);
        }
    }
    "0s".into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stock_table_has_18_levels() {
        let table = LevelTable::default();
        assert_eq!(table.highest(), Lane(18));
        assert_eq!(table.delay(Lane(3)), Some(Duration::from_secs(10)));
        assert_eq!(table.delay(Lane(18)), Some(Duration::from_secs(7200)));
        assert_eq!((table.delay(Lane(0)), table.delay(Lane(19))), (None, None));
    }

    #[test]
    fn a_change_lists_the_levels_and_retries_that_it_moves() {
        let old = LevelTable::default();
        let new: LevelTable = old.to_string().replace("20m", "15m").replace(" 2h", "").parse().unwrap();
        let expected =
            ["level 15: 20m → 15m", "level 18: 2h → removed", "retry 13: 20m → 15m", "retry 16: 2h → 1h"];
        assert_eq!(new.changes_from(&old), expected);
        assert!(!new.extends(&old) && format!("{old} 1d").parse::<LevelTable>().unwrap().extends(&old));
    }

    #[test]
    fn spacing_does_not_matter() {
        for text in [" 90s \t120s  1d ", "90s,120s, 1d,", "90s\u{3000}120s\u{a0}1d", "90s，120s、1d"] {
            assert_eq!(text.parse::<LevelTable>().unwrap().to_string(), "90s 2m 1d");
        }
    }

    #[test]
    fn a_bad_table_names_its_fault() {
        let many = "1s ".repeat(65);
        for (text, cause) in [
            ("1s 5", "level 2 is \"5\""),
            ("1s;5s", "spaces between levels"),
            ("1s,,5s", "a comma has no level"),
            ("1s 1x", "level 2 is \"1x\""),
            ("-1s", "level 1"),
            ("500ms", "s, m, h or d"),
            ("99999999999999999d", "longest delay is 36500d"),
            ("", "no level"),
            (&many, "65 levels"),
        ] {
            let error = format!("{:#}", text.parse::<LevelTable>().unwrap_err());
            assert!(error.contains(cause), "{text:?} gave {error}");
        }
    }
}
