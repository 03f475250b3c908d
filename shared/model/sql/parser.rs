//! From a filter's text to its expression.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::iter::Peekable;

use super::tokens::{Token, is_in_word, tokens};
use super::{Expression, Value, compare};
use crate::limits;

type Parsed<'a> = Result<Expression<'a>, ParseError>;
type OrderTest = fn(Ordering) -> bool;
type TextTest = fn(&str, &str) -> bool;

const KEYWORDS: [&str; 9] = ["NOT", "AND", "OR", "BETWEEN", "IN", "IS", "CONTAINS", "STARTSWITH", "ENDSWITH"];
const EQUALITIES: [(&str, OrderTest); 2] = [("=", Ordering::is_eq), ("<>", Ordering::is_ne)];
const ORDERS: [(&str, OrderTest); 4] =
    [("<", Ordering::is_lt), ("<=", Ordering::is_le), (">", Ordering::is_gt), (">=", Ordering::is_ge)];
const SEARCHES: [(&str, TextTest); 3] = [
    ("CONTAINS", |text, part| text.contains(part)),
    ("STARTSWITH", |text, part| text.starts_with(part)),
    ("ENDSWITH", |text, part| text.ends_with(part)),
];

/// Why a text is not a filter.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct ParseError {
    pub cause: String,
    /// Whether the filter is too long or nested too deep, rather than malformed.
    pub is_over_limit: bool,
}

impl ParseError {
    pub(super) fn malformed(cause: impl Into<String>) -> ParseError {
        ParseError { cause: cause.into(), is_over_limit: false }
    }

    fn over_limit(cause: String) -> ParseError {
        ParseError { cause, is_over_limit: true }
    }
}

/// Parses a whole filter, which must be a condition.
pub fn parse(filter: &str) -> Result<Expression<'_>, ParseError> {
    if filter.len() > limits::SQL_FILTER {
        let cause = format!("it has {} bytes, and the limit is {}", filter.len(), limits::SQL_FILTER);
        return Err(ParseError::over_limit(cause));
    }
    let mut parser = Parser { tokens: tokens(filter)?.into_iter().peekable(), depth: 0 };
    let expression = parser.disjunction()?;
    if parser.tokens.peek().is_some() {
        return Err(parser.expected("AND, OR or the end"));
    }
    condition(expression)
}

/// A recursive-descent parser, with a method for each rule of the grammar.
struct Parser<'a> {
    tokens: Peekable<std::vec::IntoIter<Token<'a>>>,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// Consumes the next token if it is `word`, in any case.
    fn accept(&mut self, word: &str) -> bool {
        self.tokens.next_if(|token| token.text.eq_ignore_ascii_case(word)).is_some()
    }

    fn accept_one_of<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(word, _)| self.accept(word)).map(|&(_, meaning)| meaning)
    }

    fn require(&mut self, word: &str) -> Result<(), ParseError> {
        if self.accept(word) { Ok(()) } else { Err(self.expected(word)) }
    }

    fn expected(&mut self, what: &str) -> ParseError {
        let found = self.tokens.peek().map_or("the end".into(), |token| format!("{:?}", token.text));
        ParseError::malformed(format!("expected {what}, and found {found}"))
    }

    /// Parses one level further down. The limit keeps a filter from exhausting the stack.
    fn deeper(&mut self, parse: fn(&mut Self) -> Parsed<'a>) -> Parsed<'a> {
        if self.depth == limits::SQL_DEPTH {
            return Err(ParseError::over_limit(format!("it is nested more than {} deep", limits::SQL_DEPTH)));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn disjunction(&mut self) -> Parsed<'a> {
        self.joined_by("OR", Self::conjunction, Expression::Any)
    }

    fn conjunction(&mut self) -> Parsed<'a> {
        self.joined_by("AND", Self::predicate, Expression::All)
    }

    /// One term alone, or several conditions with `word` between them.
    fn joined_by(
        &mut self,
        word: &str,
        term: fn(&mut Self) -> Parsed<'a>,
        join: fn(Vec<Expression<'a>>) -> Expression<'a>,
    ) -> Parsed<'a> {
        let mut terms = vec![term(self)?];
        while self.accept(word) {
            terms.push(term(self)?);
        }
        if terms.len() == 1 {
            return Ok(terms.remove(0));
        }
        Ok(join(terms.into_iter().map(condition).collect::<Result<_, _>>()?))
    }

    fn predicate(&mut self) -> Parsed<'a> {
        if self.accept("NOT") {
            let inner = condition(self.deeper(Self::predicate)?)?;
            return Ok(Expression::Not(inner.into()));
        }
        let left = self.operand()?;
        if let Some(test) = self.accept_one_of(&EQUALITIES) {
            return equality([left, self.operand()?], test);
        }
        if let Some(test) = self.accept_one_of(&ORDERS) {
            return ordered([left, self.operand()?], test);
        }
        if self.accept("IS") {
            let is_negated = self.accept("NOT");
            self.require("NULL")?;
            return Ok(negated(is_negated, Expression::IsNull(left.into())));
        }
        let is_negated = self.accept("NOT");
        if self.accept("BETWEEN") {
            Ok(negated(is_negated, self.between(left)?))
        } else if self.accept("IN") {
            Ok(negated(is_negated, Expression::In(left.into(), self.text_list()?)))
        } else if let Some(test) = self.accept_one_of(&SEARCHES) {
            Ok(Expression::Search { text: left.into(), part: self.text()?, test, expected: !is_negated })
        } else if is_negated {
            Err(self.expected("BETWEEN, IN, CONTAINS, STARTSWITH or ENDSWITH"))
        } else {
            Ok(left)
        }
    }

    fn between(&mut self, value: Expression<'a>) -> Parsed<'a> {
        let low = self.operand()?;
        self.require("AND")?;
        let high = self.operand()?;
        if let (Expression::Constant(low), Expression::Constant(high)) = (&low, &high)
            && compare(low, high) == Some(Ordering::Greater)
        {
            return Err(ParseError::malformed("BETWEEN takes the lower bound first"));
        }
        let from_low = ordered([value.clone(), low], Ordering::is_ge)?;
        let to_high = ordered([value, high], Ordering::is_le)?;
        Ok(Expression::All(vec![from_low, to_high]))
    }

    fn text_list(&mut self) -> Result<BTreeSet<Cow<'a, str>>, ParseError> {
        self.require("(")?;
        let mut texts = BTreeSet::from([self.text()?]);
        while self.accept(",") {
            texts.insert(self.text()?);
        }
        self.require(")")?;
        Ok(texts)
    }

    fn text(&mut self) -> Result<Cow<'a, str>, ParseError> {
        match self.tokens.next_if(|token| matches!(token.value, Some(Value::Text(_)))) {
            Some(Token { value: Some(Value::Text(text)), .. }) => Ok(text),
            _ => Err(self.expected("a text in single quotes")),
        }
    }

    fn operand(&mut self) -> Parsed<'a> {
        if self.accept("(") {
            let inner = self.deeper(Self::disjunction)?;
            self.require(")")?;
            return Ok(inner);
        }
        if let Some(sign) = self.accept_one_of(&[("+", 1), ("-", -1)]) {
            return match self.deeper(Self::operand)? {
                Expression::Constant(Value::Integer(number)) => {
                    Ok(Expression::Constant(Value::Integer(number * i64::from(sign))))
                }
                Expression::Constant(Value::Real(number)) => {
                    Ok(Expression::Constant(Value::Real(number * f64::from(sign))))
                }
                _ => Err(ParseError::malformed("only a number accept a sign")),
            };
        }
        if let Some(truth) =
            self.accept_one_of(&[("TRUE", Some(true)), ("FALSE", Some(false)), ("NULL", None)])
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

fn negated(is_negated: bool, expression: Expression) -> Expression {
    if is_negated { Expression::Not(expression.into()) } else { expression }
}

/// Refuses an expression that can never be true or false.
fn condition(expression: Expression) -> Parsed {
    match expression {
        Expression::Constant(Value::Integer(_) | Value::Real(_) | Value::Text(_)) => {
            Err(ParseError::malformed("a number or a text is not a condition"))
        }
        _ => Ok(expression),
    }
}

fn equality(sides: [Expression; 2], test: OrderTest) -> Parsed {
    if sides.iter().any(|side| matches!(side, Expression::Constant(Value::Null))) {
        return Err(ParseError::malformed("write IS NULL or IS NOT NULL"));
    }
    Ok(Expression::Compare(sides.into(), test))
}

fn ordered(sides: [Expression; 2], test: OrderTest) -> Parsed {
    let is_ordered = |side: &Expression| {
        matches!(side, Expression::Property(_) | Expression::Constant(Value::Integer(_) | Value::Real(_)))
    };
    if sides.iter().all(is_ordered) {
        Ok(Expression::Compare(sides.into(), test))
    } else {
        Err(ParseError::malformed("only numbers and properties have an order"))
    }
}
