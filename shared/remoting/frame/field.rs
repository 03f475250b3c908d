//! Reading one named field of a header as text or as a number.

use std::str::FromStr;

/// A frame lacks a field or a body of the form that its code calls for.
#[derive(Debug, thiserror::Error)]
pub enum FieldError {
    #[error("the field {key} is missing")]
    Missing { key: &'static str },
    #[error("the field {key} is not a number in its range: {text:?}")]
    NotANumber { key: &'static str, text: String },
    #[error("bad body: {0}")]
    BadBody(serde_json::Error),
}

/// The result of looking a field up. The key is kept for the error's text.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub key: &'static str,
    pub value: Option<&'a str>,
}

impl<'a> Field<'a> {
    pub fn text(self) -> Result<&'a str, FieldError> {
        self.value.ok_or(FieldError::Missing { key: self.key })
    }

    pub fn number<T: FromStr>(self) -> Result<T, FieldError> {
        let text = self.text()?;
        text.parse().map_err(|_| FieldError::NotANumber { key: self.key, text: text.into() })
    }

    pub fn optional_number<T: FromStr>(self) -> Result<Option<T>, FieldError> {
        match self.value {
            Some(_) => self.number().map(Some),
            None => Ok(None),
        }
    }
}
