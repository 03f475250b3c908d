//! RocketMQ's SQL92 filters: conditions on a message's properties.

mod parser;
#[cfg(test)]
mod tests;
mod tokens;

use std::borrow::Cow;
use std::cell::Cell;
use std::cmp::Ordering;
use std::collections::BTreeSet;

use crate::properties;

pub use parser::{ParseError, parse};

/// The value of a constant, a property or a condition. `Null` is also SQL's "unknown".
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    Real(f64),
    Text(Cow<'a, str>),
}

/// A parsed filter, which borrows from its text.
#[derive(Clone, Debug)]
pub enum Expression<'a> {
    Constant(Value<'a>),
    Property(&'a str),
    Not(Box<Self>),
    /// `AND`.
    All(Vec<Self>),
    /// `OR`.
    Any(Vec<Self>),
    /// Two sides, and the orders of them that make the comparison true.
    Compare(Box<[Self; 2]>, fn(Ordering) -> bool),
    IsNull(Box<Self>),
    In(Box<Self>, BTreeSet<Cow<'a, str>>),
    /// `CONTAINS`, `STARTSWITH` or `ENDSWITH`. For a missing property these are false and not unknown, even
    /// when negated.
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
    /// The bytes of properties that the filter went through, as a measure of the work.
    pub bytes_examined: usize,
}

/// A message's properties, sorted once so that no reference to one has to scan them all.
struct PropertyTable<'a> {
    /// Pairs with one name keep their order.
    by_name: Vec<(&'a str, &'a str)>,
    bytes_examined: Cell<usize>,
}

impl<'a> PropertyTable<'a> {
    fn new(text: &'a str) -> PropertyTable<'a> {
        let mut by_name: Vec<_> = properties::pairs(text).collect();
        by_name.sort_by_key(|&(name, _)| name);
        PropertyTable { by_name, bytes_examined: Cell::new(text.len()) }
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
    /// Whether a message with these properties passes the filter.
    pub fn matches(&self, properties: &str) -> bool {
        self.evaluate(properties).matches
    }

    /// As `matches`, with what it cost.
    pub fn evaluate(&self, properties: &str) -> Evaluation {
        let properties = PropertyTable::new(properties);
        let matches = self.truth(&properties) == Some(Some(true));
        Evaluation { matches, bytes_examined: properties.bytes_examined.get() }
    }

    /// The outer `None` is as for `value`, and the inner one is SQL's "unknown".
    fn truth(&self, properties: &PropertyTable) -> Option<Option<bool>> {
        Some(match self.value(properties)? {
            Value::Null => None,
            value => Some(value == Value::Bool(true)),
        })
    }

    /// `None` if a text was compared with a number and is not one. As in RocketMQ, nothing matches then.
    fn value<'a>(&'a self, properties: &PropertyTable<'a>) -> Option<Value<'a>> {
        Some(match self {
            Expression::Constant(Value::Text(text)) => Value::Text(Cow::Borrowed(text)),
            Expression::Constant(value) => value.clone(),
            Expression::Property(name) => {
                properties.get(name).map_or(Value::Null, |text| Value::Text(text.into()))
            }
            Expression::Not(inner) => {
                inner.truth(properties)?.map_or(Value::Null, |truth| Value::Bool(!truth))
            }
            Expression::All(terms) => junction(terms, false, properties)?,
            Expression::Any(terms) => junction(terms, true, properties)?,
            Expression::Compare(sides, test) => {
                let left = sides[0].value(properties)?;
                let right = sides[1].value(properties)?;
                if left == Value::Null || right == Value::Null {
                    Value::Null
                } else {
                    Value::Bool(test(compare(&left, &right)?))
                }
            }
            Expression::IsNull(inner) => Value::Bool(inner.value(properties)? == Value::Null),
            Expression::In(inner, texts) => match inner.value(properties)? {
                Value::Text(text) => Value::Bool(texts.contains(&*text)),
                _ => Value::Null,
            },
            Expression::Search { text, part, test, expected } => match text.value(properties)? {
                Value::Text(text) => Value::Bool(!part.is_empty() && test(&text, part) == *expected),
                _ => Value::Bool(false),
            },
        })
    }
}

/// `AND` or `OR` in three-valued logic. The first term that is `decisive` settles the result.
fn junction(terms: &[Expression], decisive: bool, properties: &PropertyTable) -> Option<Value<'static>> {
    let mut result = Value::Bool(!decisive);
    for term in terms {
        match term.truth(properties)? {
            Some(truth) if truth == decisive => return Some(Value::Bool(decisive)),
            Some(_) => {}
            None => result = Value::Null,
        }
    }
    Some(result)
}

/// Orders two values. A text is read as the kind of value that it is compared with.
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
