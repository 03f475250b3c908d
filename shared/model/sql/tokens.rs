//! Cuts a filter into words, symbols and constants.

use std::borrow::Cow;

use super::{ParseError, Value};

/// The longer symbols come first, so that they win over their prefixes.
const SYMBOLS: [&str; 11] = ["<>", "<=", ">=", "<", ">", "=", "(", ")", ",", "+", "-"];

/// A word, a symbol or a constant.
pub struct Token<'a> {
    pub text: &'a str,
    /// The value of a number or of a quoted text.
    pub value: Option<Value<'a>>,
}

/// The tokens of a filter, without its comments.
pub fn tokens(filter: &str) -> Result<Vec<Token<'_>>, ParseError> {
    let mut tokens = Vec::new();
    let mut rest = filter.trim_start();
    while let Some(first) = rest.chars().next() {
        if rest.starts_with("--") {
            rest = rest.split_once('\n').map_or("", |(_, after)| after);
        } else if let Some(comment) = rest.strip_prefix("/*") {
            (_, rest) =
                comment.split_once("*/").ok_or_else(|| ParseError::malformed("a comment has no end"))?;
        } else {
            let token = match first {
                '\'' => quoted(rest)?,
                '0'..='9' | '.' => number(rest)?,
                _ if is_in_word(first) => word(rest),
                _ => symbol(rest)
                    .ok_or_else(|| ParseError::malformed(format!("{first:?} means nothing in a filter")))?,
            };
            rest = &rest[token.text.len()..];
            tokens.push(token);
        }
        rest = rest.trim_start();
    }
    Ok(tokens)
}

fn word(rest: &str) -> Token<'_> {
    let len = rest.find(|c| !is_in_word(c)).unwrap_or(rest.len());
    Token { text: &rest[..len], value: None }
}

fn symbol(rest: &str) -> Option<Token<'static>> {
    let text = SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol))?;
    Some(Token { text, value: None })
}

/// Whether the character can be part of a keyword or of a property's name.
pub fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$'
}

/// A text in single quotes, within which a quote is written twice.
fn quoted(rest: &str) -> Result<Token<'_>, ParseError> {
    let mut len = 0;
    while rest[len..].starts_with('\'') {
        len +=
            rest[len + 1..].find('\'').ok_or_else(|| ParseError::malformed("a text has no closing quote"))?
                + 2;
    }
    let inner = &rest[1..len - 1];
    let text = if inner.contains('\'') { Cow::Owned(inner.replace("''", "'")) } else { Cow::Borrowed(inner) };
    Ok(Token { text: &rest[..len], value: Some(Value::Text(text)) })
}

fn number(rest: &str) -> Result<Token<'_>, ParseError> {
    let is_in_number = |at: usize, c: char| {
        let is_exponent_sign = matches!(c, '+' | '-') && rest[..at].ends_with(['e', 'E']);
        is_in_word(c) || c == '.' || is_exponent_sign
    };
    let len = rest.char_indices().find(|&(at, c)| !is_in_number(at, c)).map_or(rest.len(), |(at, _)| at);
    let text = &rest[..len];
    let integer = text.strip_suffix(['l', 'L']).unwrap_or(text).parse().map(Value::Integer);
    let value = integer
        .or_else(|_| text.parse().map(Value::Real))
        .map_err(|_| ParseError::malformed(format!("{text:?} is not a number")))?;
    Ok(Token { text, value: Some(value) })
}
