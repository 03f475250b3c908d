//! The table that gives each delay level its delay.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::lane::Lane;
use crate::limits;

const UNITS: [(char, u64); 4] = [('d', 86_400), ('h', 3600), ('m', 60), ('s', 1)];

const COMMAS: [char; 3] = [',', '，', '、'];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LevelTable(Vec<Duration>);

impl LevelTable {
    pub fn new(delays: Vec<Duration>) -> Result<LevelTable> {
        ensure!(!delays.is_empty(), "the table has no level");
        ensure!(delays.len() <= limits::LEVELS, "{} levels are more than {}", delays.len(), limits::LEVELS);
        Ok(LevelTable(delays))
    }

    pub fn delays(&self) -> &[Duration] {
        &self.0
    }

    pub fn delay(&self, lane: Lane) -> Option<Duration> {
        self.0.get(usize::from(lane.0).checked_sub(1)?).copied()
    }

    pub fn highest(&self) -> Lane {
        Lane(self.0.len() as u8)
    }

    /// Whether every level of `old` means the same here.
    pub fn extends(&self, old: &LevelTable) -> bool {
        self.0.starts_with(&old.0)
    }

    /// A line for each level that would mean something else or go, then one for each retry that this moves.
    pub fn changes_from(&self, old: &LevelTable) -> Vec<String> {
        const RETRIES: u8 = 16;
        let show = |delay: Option<Duration>| delay.map_or("removed".into(), format_delay);
        let changed = old.lanes().filter(|&lane| self.delay(lane) != old.delay(lane));
        let levels = changed
            .map(|lane| format!("level {lane}: {} → {}", show(old.delay(lane)), show(self.delay(lane))));
        // A consumer's first retry waits at level 3, and one beyond the table at the highest.
        let retries = (1..=RETRIES).filter_map(|retry| {
            let [before, after] = [old, self].map(|table| table.delay(Lane(retry + 2).min(table.highest())));
            (before != after).then(|| format!("retry {retry}: {} → {}", show(before), show(after)))
        });
        levels.chain(retries).collect()
    }

    pub fn lanes(&self) -> impl Iterator<Item = Lane> + use<> {
        (1..=self.highest().0).map(Lane)
    }
}

impl Default for LevelTable {
    fn default() -> LevelTable {
        "1s 5s 10s 30s 1m 2m 3m 4m 5m 6m 7m 8m 9m 10m 20m 30m 1h 2h"
            .parse()
            .expect("the stock table is valid")
    }
}

impl FromStr for LevelTable {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<LevelTable> {
        // Two commas in a row could stand for a level that is missing, which would renumber the rest.
        ensure!(
            text.trim().trim_end_matches(COMMAS).split(COMMAS).all(|part| !part.trim().is_empty())
                || text.trim().is_empty(),
            "a comma has no level before it"
        );
        let delays = text
            .split(|c: char| c.is_whitespace() || COMMAS.contains(&c))
            .filter(|word| !word.is_empty())
            .zip(1..)
            .map(|(word, level)| parse_delay(word).with_context(|| format!("level {level} is {word:?}")));
        LevelTable::new(delays.collect::<Result<_>>()?)
    }
}

impl fmt::Display for LevelTable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.iter().map(|&delay| format_delay(delay)).collect::<Vec<_>>().join(" "))
    }
}

fn parse_delay(word: &str) -> Result<Duration> {
    let seconds = UNITS
        .iter()
        .find_map(|&(unit, seconds)| {
            Some(word.strip_suffix(unit)?.parse::<u64>().ok()?.saturating_mul(seconds))
        })
        .context("write a whole number and s, m, h or d, with spaces between levels")?;
    let delay = Duration::from_secs(seconds);
    ensure!(delay <= limits::MAX_DELAY, "the longest delay is {}", format_delay(limits::MAX_DELAY));
    Ok(delay)
}

/// In the largest unit that gives a whole number.
pub fn format_delay(delay: Duration) -> String {
    let seconds = delay.as_secs();
    let (unit, size) =
        UNITS.into_iter().find(|&(_, size)| seconds > 0 && seconds.is_multiple_of(size)).unwrap_or(('s', 1));
    format!("{}{unit}", seconds / size)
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
