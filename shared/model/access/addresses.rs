//! Patterns of addresses, as RocketMQ writes them.

use std::net::IpAddr;
use std::ops::RangeInclusive;

/// The values that one number of an address may have.
type Allowed = Vec<RangeInclusive<u16>>;
/// What is allowed for each number of an address. An empty pattern fits every address.
type Pattern = Vec<Allowed>;

/// A text is neither an address nor a pattern.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not an address or a pattern such as 10.0.*.*, 10.0.0.1-50 or 10.0.0.{{1,2}}")]
pub struct PatternError(pub String);

/// A set of IP addresses.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Addresses {
    /// The patterns as they were written.
    pub texts: Vec<String>,
    patterns: Vec<Pattern>,
}

impl Addresses {
    /// Adds one pattern, or several with commas between them. A blank text adds nothing.
    pub fn add(&mut self, text: &str) -> Result<(), PatternError> {
        let text = text.trim();
        if text.is_empty() {
            return Ok(());
        }
        // Within braces, commas belong to the pattern.
        let parts = if text.contains('{') { vec![text] } else { text.split(',').map(str::trim).collect() };
        for part in parts {
            self.patterns.push(parse_pattern(part).ok_or_else(|| PatternError(part.into()))?);
        }
        self.texts.push(text.into());
        Ok(())
    }

    /// Whether any pattern fits the address.
    pub fn contains(&self, address: IpAddr) -> bool {
        self.patterns.iter().any(|pattern| fits(pattern, address))
    }
}

fn fits(pattern: &Pattern, address: IpAddr) -> bool {
    let numbers: &[u16] = match address.to_canonical() {
        IpAddr::V4(address) => &address.octets().map(u16::from),
        IpAddr::V6(address) => &address.segments(),
    };
    let allows = |(allowed, number): (&Allowed, &u16)| allowed.iter().any(|range| range.contains(number));
    pattern.is_empty() || (pattern.len() == numbers.len() && pattern.iter().zip(numbers).all(allows))
}

fn parse_pattern(text: &str) -> Option<Pattern> {
    if ["*", "*.*.*.*", "*:*:*:*:*:*:*:*"].contains(&text) {
        return Some(Pattern::new());
    }
    let notation = if text.contains(':') { Notation::IPV6 } else { Notation::IPV4 };
    let pattern = match text.split_once("::") {
        Some((front, back)) => {
            let front = notation.parse_places(front)?;
            let back = notation.parse_places(back)?;
            let omitted = notation.places.checked_sub(front.len() + back.len()).filter(|&count| count > 0)?;
            [front, vec![vec![0..=0]; omitted], back].concat()
        }
        None => notation.parse_places(text)?,
    };
    (pattern.len() == notation.places).then_some(pattern)
}

/// How the addresses of one version of IP are written.
struct Notation {
    separator: char,
    radix: u32,
    max_number: u16,
    places: usize,
}

impl Notation {
    const IPV4: Notation = Notation { separator: '.', radix: 10, max_number: 255, places: 4 };
    const IPV6: Notation = Notation { separator: ':', radix: 16, max_number: u16::MAX, places: 8 };

    fn parse_places(&self, text: &str) -> Option<Pattern> {
        if text.is_empty() {
            return Some(Pattern::new());
        }
        text.split(self.separator).map(|place| self.parse_place(place)).collect()
    }

    /// A range, or a list of ranges in braces.
    fn parse_place(&self, text: &str) -> Option<Allowed> {
        match text.strip_prefix('{').and_then(|text| text.strip_suffix('}')) {
            Some(list) => list.split(',').map(|range| self.parse_range(range)).collect(),
            None => Some(vec![self.parse_range(text)?]),
        }
    }

    /// A star, a number, or two numbers with a hyphen between them.
    fn parse_range(&self, text: &str) -> Option<RangeInclusive<u16>> {
        if text == "*" {
            return Some(0..=self.max_number);
        }
        let (low, high) = text.split_once('-').unwrap_or((text, text));
        let range = self.parse_number(low)?..=self.parse_number(high)?;
        (!range.is_empty()).then_some(range)
    }

    fn parse_number(&self, text: &str) -> Option<u16> {
        u16::from_str_radix(text.trim(), self.radix).ok().filter(|&number| number <= self.max_number)
    }
}
