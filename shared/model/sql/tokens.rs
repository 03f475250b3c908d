//! Cuts a filter into words, symbols and constants.

use std::borrow::Cow;

use super::Value;

const SYMBOLS: [&str; 11] = ["<>", "<=", ">=", "<", ">", "=", "(", ")", ",", "+", "-"];

pub struct Token<'a> {
    pub text: &'a str,
    /// Of a number or a quoted text.
    pub value: Option<Value<'a>>,
}

pub fn tokens(mut rest: &str) -> Result<Vec<Token<'_>>, String> {
    let mut tokens = Vec::new();
    loop {
        rest = rest.trim_start();
        let Some(first) = rest.chars().next() else { return Ok(tokens) };
        let len = if rest.starts_with("--") {
            rest.find('\n').unwrap_or(rest.len())
        } else if let Some(comment) = rest.strip_prefix("/*") {
            comment.find("*/").ok_or("a comment has no end")? + 4
        } else {
            let token = match first {
                '\'' => quoted(rest)?,
                '0'..='9' | '.' => number(rest)?,
                _ if is_in_word(first) => {
                    Token { text: rest.split(|c| !is_in_word(c)).next().unwrap_or(rest), value: None }
                }
                _ => {
                    let symbol = SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol));
                    Token {
                        text: symbol.ok_or_else(|| format!("{first:?} means nothing in a filter"))?,
                        value: None,
                    }
                }
            };
            let len = token.text.len();
            tokens.push(token);
            len
        };
        rest = &rest[len..];
    }
}

pub fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$'
}

/// A quote within it is written twice.
fn quoted(rest: &str) -> Result<Token<'_>, String> {
    let mut len = 0;
    while rest[len..].starts_with('\'') {
        len += rest[len + 1..].find('\'').ok_or("a text has no closing quote")? + 2;
    }
    let inner = &rest[1..len - 1];
    let text = if inner.contains('\'') { Cow::Owned(inner.replace("''", "'")) } else { Cow::Borrowed(inner) };
    Ok(Token { text: &rest[..len], value: Some(Value::Text(text)) })
}

fn number(rest: &str) -> Result<Token<'_>, String> {
    let is_in_number = |(at, c): &(usize, char)| {
        is_in_word(*c) || *c == '.' || ("+-".contains(*c) && rest[..*at].ends_with(['e', 'E']))
    };
    let text = &rest[..rest.char_indices().find(|next| !is_in_number(next)).map_or(rest.len(), |(at, _)| at)];
    let integer = text.strip_suffix(['l', 'L']).unwrap_or(text).parse().map(Value::Integer);
    let value = integer
        .or_else(|_| text.parse().map(Value::Real))
        .map_err(|_| format!("{text:?} is not a number"))?;
    Ok(Token { text, value: Some(value) })
}
