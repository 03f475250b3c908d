//! Patterns of addresses, as RocketMQ writes them.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use anyhow::{Context, Result};

/// For each number of an address, the values that it may have.
type Pattern = Vec<Vec<RangeInclusive<u16>>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Addresses {
    /// As they were written.
    pub texts: Vec<String>,
    patterns: Vec<Pattern>,
}

impl Addresses {
    /// A blank text adds nothing.
    pub fn add(&mut self, text: &str) -> Result<()> {
        let text = text.trim();
        if text.is_empty() {
            return Ok(());
        }
        let parts = if text.contains('{') { vec![text] } else { text.split(',').map(str::trim).collect() };
        for part in parts {
            self.patterns.push(pattern(part).with_context(|| {
                format!(
                    "{part:?} is not an address or a pattern such as 10.0.*.*, 10.0.0.1-50 or 10.0.0.{{1,2}}"
                )
            })?);
        }
        self.texts.push(text.into());
        Ok(())
    }

    pub fn contains(&self, address: IpAddr) -> bool {
        let fits = |pattern: &Pattern| {
            let numbers = numbers(address.to_canonical());
            pattern.is_empty()
                || (pattern.len() == numbers.len()
                    && pattern
                        .iter()
                        .zip(numbers)
                        .all(|(ranges, number)| ranges.iter().any(|range| range.contains(&number))))
        };
        self.patterns.iter().any(fits)
    }
}

fn numbers(address: IpAddr) -> Vec<u16> {
    match address {
        IpAddr::V4(address) => address.octets().map(u16::from).into(),
        IpAddr::V6(address) => address.segments().into(),
    }
}

/// An empty pattern fits every address.
fn pattern(text: &str) -> Option<Pattern> {
    if ["*", "*.*.*.*", "*:*:*:*:*:*:*:*"].contains(&text) {
        return Some(Pattern::new());
    }
    let (separator, radix, highest, count) =
        if text.contains(':') { (':', 16, u16::MAX, 8) } else { ('.', 10, 255, 4) };
    let number =
        |text: &str| u16::from_str_radix(text.trim(), radix).ok().filter(|&number| number <= highest);
    let range = |text: &str| match text.split_once('-') {
        _ if text == "*" => Some(0..=highest),
        Some((low, high)) => Some(number(low)?..=number(high)?).filter(|range| !range.is_empty()),
        None => Some(number(text)?..=number(text)?),
    };
    let place = |text: &str| match text.strip_prefix('{').and_then(|text| text.strip_suffix('}')) {
        Some(list) => list.split(',').map(range).collect(),
        None => Some(vec![range(text)?]),
    };
    let places = |text: &str| {
        text.split(separator).filter(|_| !text.is_empty()).map(place).collect::<Option<Pattern>>()
    };
    let pattern = match text.split_once("::") {
        Some((front, back)) => {
            let (front, back) = (places(front)?, places(back)?);
            let zeros = vec![vec![0..=0]; 7usize.checked_sub(front.len() + back.len())? + 1];
            [front, zeros, back].concat()
        }
        None => places(text)?,
    };
    (pattern.len() == count).then_some(pattern)
}
