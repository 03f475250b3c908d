//! From a filter's text to its expression.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::iter::Peekable;

use super::tokens::{Token, is_in_word, tokens};
use super::{Expression, Value, compare};
use crate::limits;

type Parsed<'a> = Result<Expression<'a>, String>;
type Test = fn(Ordering) -> bool;
type Search = fn(&str, &str) -> bool;

const KEYWORDS: [&str; 9] = ["NOT", "AND", "OR", "BETWEEN", "IN", "IS", "CONTAINS", "STARTSWITH", "ENDSWITH"];
const EQUALITIES: [(&str, Test); 2] = [("=", Ordering::is_eq), ("<>", Ordering::is_ne)];
const ORDERS: [(&str, Test); 4] =
    [("<", Ordering::is_lt), ("<=", Ordering::is_le), (">", Ordering::is_gt), (">=", Ordering::is_ge)];
const SEARCHES: [(&str, Search); 3] = [
    ("CONTAINS", |text, part| text.contains(part)),
    ("STARTSWITH", |text, part| text.starts_with(part)),
    ("ENDSWITH", |text, part| text.ends_with(part)),
];

/// Why a text is not a filter.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct ParseError {
    pub cause: String,
    /// It is too long, or nested too deep.
    pub is_over_limit: bool,
}

pub fn parse(filter: &str) -> Result<Expression<'_>, ParseError> {
    if filter.len() > limits::SQL_FILTER {
        let cause = format!("it has {} bytes, and the limit is {}", filter.len(), limits::SQL_FILTER);
        return Err(ParseError { cause, is_over_limit: true });
    }
    let tokens = tokens(filter).map_err(|cause| ParseError { cause, is_over_limit: false })?;
    let mut parser = Parser { tokens: tokens.into_iter().peekable(), depth: 0, is_too_deep: false };
    let expression = parser.junction(true).and_then(|expression| match parser.tokens.peek() {
        None => condition(expression),
        Some(_) => Err(parser.expected("AND, OR or the end")),
    });
    expression.map_err(|cause| ParseError { cause, is_over_limit: parser.is_too_deep })
}

struct Parser<'a> {
    tokens: Peekable<std::vec::IntoIter<Token<'a>>>,
    depth: usize,
    is_too_deep: bool,
}

impl<'a> Parser<'a> {
    fn takes(&mut self, word: &str) -> bool {
        self.tokens.next_if(|token| token.text.eq_ignore_ascii_case(word)).is_some()
    }

    fn takes_one_of<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(word, _)| self.takes(word)).map(|&(_, meaning)| meaning)
    }

    fn require(&mut self, word: &str) -> Result<(), String> {
        if self.takes(word) { Ok(()) } else { Err(self.expected(word)) }
    }

    fn expected(&mut self, what: &str) -> String {
        format!(
            "expected {what}, and found {}",
            self.tokens.peek().map_or("the end".into(), |token| format!("{:?}", token.text))
        )
    }

    fn deeper(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<'a>) -> Parsed<'a> {
        if self.depth == limits::SQL_DEPTH {
            self.is_too_deep = true;
            return Err(format!("it is nested more than {} deep", limits::SQL_DEPTH));
        }
        self.depth += 1;
        parse(self).inspect(|_| self.depth -= 1)
    }

    fn junction(&mut self, is_or: bool) -> Parsed<'a> {
        let mut terms = Vec::new();
        while terms.is_empty() || self.takes(if is_or { "OR" } else { "AND" }) {
            terms.push(if is_or { self.junction(false) } else { self.predicate() }?);
        }
        match terms.len() {
            1 => Ok(terms.remove(0)),
            _ => Ok(Expression::Junction(is_or, terms.into_iter().map(condition).collect::<Result<_, _>>()?)),
        }
    }

    fn predicate(&mut self) -> Parsed<'a> {
        if self.takes("NOT") {
            return Ok(negated(true, condition(self.deeper(Self::predicate)?)?));
        }
        let left = self.operand()?;
        if let Some(test) = self.takes_one_of(&EQUALITIES) {
            return match [left, self.operand()?] {
                [Expression::Constant(Value::Null), _] | [_, Expression::Constant(Value::Null)] => {
                    Err("write IS NULL or IS NOT NULL".into())
                }
                sides => Ok(Expression::Compare(sides.into(), test)),
            };
        }
        if let Some(test) = self.takes_one_of(&ORDERS) {
            return ordered([left, self.operand()?], test);
        }
        if self.takes("IS") {
            let not = self.takes("NOT");
            return self.require("NULL").map(|()| negated(not, Expression::IsNull(left.into())));
        }
        let not = self.takes("NOT");
        if self.takes("BETWEEN") {
            self.between(left).map(|between| negated(not, between))
        } else if self.takes("IN") {
            self.require("(")?;
            let mut texts = vec![self.text()?];
            while self.takes(",") {
                texts.push(self.text()?);
            }
            self.require(")").map(|()| negated(not, Expression::In(left.into(), texts.into_iter().collect())))
        } else if let Some(test) = self.takes_one_of(&SEARCHES) {
            Ok(Expression::Search { text: left.into(), part: self.text()?, test, expected: !not })
        } else if not {
            Err(self.expected("BETWEEN, IN, CONTAINS, STARTSWITH or ENDSWITH"))
        } else {
            Ok(left)
        }
    }

    fn between(&mut self, value: Expression<'a>) -> Parsed<'a> {
        let (low, (), high) = (self.operand()?, self.require("AND")?, self.operand()?);
        if let (Expression::Constant(low), Expression::Constant(high)) = (&low, &high)
            && compare(low, high) == Some(Ordering::Greater)
        {
            return Err("BETWEEN takes the lower bound first".into());
        }
        Ok(Expression::Junction(
            false,
            vec![ordered([value.clone(), low], Ordering::is_ge)?, ordered([value, high], Ordering::is_le)?],
        ))
    }

    fn text(&mut self) -> Result<Cow<'a, str>, String> {
        match self.tokens.next_if(|token| matches!(token.value, Some(Value::Text(_)))) {
            Some(Token { value: Some(Value::Text(text)), .. }) => Ok(text),
            _ => Err(self.expected("a text in single quotes")),
        }
    }

    fn operand(&mut self) -> Parsed<'a> {
        if self.takes("(") {
            let inner = self.deeper(|parser| parser.junction(true))?;
            return self.require(")").map(|()| inner);
        }
        if let Some(sign) = self.takes_one_of(&[("+", 1), ("-", -1)]) {
            return match self.deeper(Self::operand)? {
                Expression::Constant(Value::Integer(number)) => {
                    Ok(Expression::Constant(Value::Integer(number * i64::from(sign))))
                }
                Expression::Constant(Value::Real(number)) => {
                    Ok(Expression::Constant(Value::Real(number * f64::from(sign))))
                }
                _ => Err("only a number takes a sign".into()),
            };
        }
        if let Some(truth) =
            self.takes_one_of(&[("TRUE", Some(true)), ("FALSE", Some(false)), ("NULL", None)])
        {
            return Ok(Expression::Constant(truth.map_or(Value::Null, Value::Bool)));
        }
        let is_name = |text: &str| {
            text.starts_with(is_in_word) && !KEYWORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
        };
        match self.tokens.next_if(|token| token.value.is_some() || is_name(token.text)) {
            Some(Token { text, value }) => Ok(value.map_or(Expression::Property(text), Expression::Constant)),
            None => Err(self.expected("a property or a constant")),
        }
    }
}

fn negated(not: bool, expression: Expression) -> Expression {
    if not { Expression::Not(expression.into()) } else { expression }
}

fn condition(expression: Expression) -> Parsed {
    match expression {
        Expression::Constant(Value::Integer(_) | Value::Real(_) | Value::Text(_)) => {
            Err("a number or a text is not a condition".into())
        }
        _ => Ok(expression),
    }
}

fn ordered(sides: [Expression; 2], test: Test) -> Parsed {
    let is_ordered = |side: &Expression| {
        matches!(side, Expression::Property(_) | Expression::Constant(Value::Integer(_) | Value::Real(_)))
    };
    if sides.iter().all(is_ordered) {
        Ok(Expression::Compare(sides.into(), test))
    } else {
        Err("only numbers and properties have an order".into())
    }
}
