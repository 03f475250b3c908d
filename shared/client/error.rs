//! How a request can fail.

use std::fmt::Display;
use std::io;

use duemq_remoting::codes::result;
use duemq_remoting::frame::FieldError;
use duemq_remoting::{Frame, Refusal};

/// Why a request has no result.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// The broker replied with a code other than success. The connection is still usable.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The connection broke or timed out, so the request may or may not have been carried out.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The broker reported success, but its reply lacks a field or has a body that cannot be read.
    #[error("the broker's reply cannot be read: {0}")]
    BadReply(String),
}

impl From<FieldError> for ClientError {
    fn from(error: FieldError) -> ClientError {
        ClientError::bad_reply(error)
    }
}

impl ClientError {
    pub(crate) fn bad_reply(cause: impl Display) -> ClientError {
        ClientError::BadReply(cause.to_string())
    }

    /// The result code of the broker's reply, if this error is a refusal.
    pub fn refusal_code(&self) -> Option<i32> {
        match self {
            ClientError::Refused(refusal) => Some(refusal.code),
            ClientError::Io(_) | ClientError::BadReply(_) => None,
        }
    }
}

/// Passes on a reply that reports success, and turns any other into its refusal.
pub fn succeeded(reply: Frame) -> Result<Frame, Refusal> {
    match reply.code {
        result::SUCCESS => Ok(reply),
        code => Err(Refusal::new(code, reply.remark)),
    }
}

/// Turns a refusal with this result code into `None`, for a caller to whom "not found" is no failure.
pub fn none_if_refused<T>(code: i32, outcome: Result<T, ClientError>) -> Result<Option<T>, ClientError> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.refusal_code() == Some(code) => Ok(None),
        Err(error) => Err(error),
    }
}
