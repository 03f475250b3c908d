//! RocketMQ's SQL92 filters: conditions on a message's properties.

mod parser;
#[cfg(test)]
mod tests;
mod tokens;

use std::borrow::Cow;
use std::cell::Cell;
use std::cmp::Ordering;
use std::collections::HashSet;

use crate::properties;

pub use parser::{ParseError, parse};

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    Real(f64),
    Text(Cow<'a, str>),
}

#[derive(Clone, Debug)]
pub enum Expression<'a> {
    Constant(Value<'a>),
    Property(&'a str),
    Not(Box<Self>),
    /// `OR` if the flag is set, else `AND`: the flag is the value that settles it.
    Junction(bool, Vec<Self>),
    Compare(Box<[Self; 2]>, fn(Ordering) -> bool),
    IsNull(Box<Self>),
    In(Box<Self>, HashSet<Cow<'a, str>>),
    /// Unlike the others, it is false and not unknown for a missing property, even when negated.
    Search {
        text: Box<Self>,
        part: Cow<'a, str>,
        test: fn(&str, &str) -> bool,
        expected: bool,
    },
}

/// What a filter made of a message.
pub struct Evaluation {
    pub matches: bool,
    /// The bytes of properties that it went through, as a measure of the work.
    pub bytes_examined: usize,
}

/// A message's properties, sorted once so that no reference to one has to scan them all.
struct Properties<'a> {
    /// Pairs with one name keep their order.
    by_name: Vec<(&'a str, &'a str)>,
    bytes_examined: Cell<usize>,
}

impl<'a> Properties<'a> {
    fn new(text: &'a str) -> Properties<'a> {
        let mut by_name: Vec<_> = properties::pairs(text).collect();
        by_name.sort_by_key(|&(name, _)| name);
        Properties { by_name, bytes_examined: Cell::new(text.len()) }
    }

    /// Of two pairs with one name, the later counts.
    fn get(&self, name: &str) -> Option<&'a str> {
        let end = self.by_name.partition_point(|&(other, _)| other <= name);
        let &(_, value) = self.by_name[..end].last().filter(|(other, _)| *other == name)?;
        self.bytes_examined.update(|bytes| bytes + value.len());
        Some(value)
    }
}

impl Expression<'_> {
    pub fn matches(&self, properties: &str) -> bool {
        self.evaluate(properties).matches
    }

    pub fn evaluate(&self, properties: &str) -> Evaluation {
        let properties = Properties::new(properties);
        let matches = self.truth(&properties) == Some(Some(true));
        Evaluation { matches, bytes_examined: properties.bytes_examined.get() }
    }

    /// The inner `None` is SQL's "unknown".
    fn truth(&self, properties: &Properties) -> Option<Option<bool>> {
        Some(match self.value(properties)? {
            Value::Null => None,
            value => Some(value == Value::Bool(true)),
        })
    }

    /// `None` if a text was compared with a number and is not one. As in RocketMQ, nothing matches then.
    fn value<'a>(&'a self, properties: &Properties<'a>) -> Option<Value<'a>> {
        let known = |truth: Option<bool>| truth.map_or(Value::Null, Value::Bool);
        Some(match self {
            Expression::Constant(Value::Text(text)) => Value::Text(Cow::Borrowed(text)),
            Expression::Constant(value) => value.clone(),
            Expression::Property(name) => {
                properties.get(name).map_or(Value::Null, |text| Value::Text(text.into()))
            }
            Expression::Not(inner) => known(inner.truth(properties)?.map(|truth| !truth)),
            Expression::Junction(settles, terms) => {
                let mut result = Some(!settles);
                for term in terms {
                    match term.truth(properties)? {
                        Some(truth) if truth == *settles => return Some(Value::Bool(truth)),
                        truth => result = result.and(truth),
                    }
                }
                known(result)
            }
            Expression::Compare(sides, test) => {
                match (sides[0].value(properties)?, sides[1].value(properties)?) {
                    (Value::Null, _) | (_, Value::Null) => Value::Null,
                    (left, right) => Value::Bool(test(compare(&left, &right)?)),
                }
            }
            Expression::IsNull(inner) => Value::Bool(inner.value(properties)? == Value::Null),
            Expression::In(inner, texts) => match inner.value(properties)? {
                Value::Text(text) => Value::Bool(texts.contains(&*text)),
                _ => Value::Null,
            },
            Expression::Search { text, part, test, expected } => Value::Bool(
                matches!(text.value(properties)?, Value::Text(text) if !part.is_empty() && test(&text, part) == *expected),
            ),
        })
    }
}

/// A text is read as the kind of value that it is compared with.
fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    use Value::{Bool, Integer, Real, Text};
    match (left, right) {
        (Text(left), Text(right)) => Some(left.cmp(right)),
        (Text(text), Bool(right)) => Some(text.eq_ignore_ascii_case("true").cmp(right)),
        (Text(text), Integer(right)) => Some(text.parse::<i64>().ok()?.cmp(right)),
        (Text(text), Real(right)) => text.trim().parse::<f64>().ok()?.partial_cmp(right),
        (Bool(left), Bool(right)) => Some(left.cmp(right)),
        (Integer(left), Integer(right)) => Some(left.cmp(right)),
        (Real(left), Real(right)) => left.partial_cmp(right),
        (Real(left), Integer(right)) => left.partial_cmp(&(*right as f64)),
        (_, Text(_)) | (Integer(_), Real(_)) => compare(right, left).map(Ordering::reverse),
        _ => None,
    }
}
