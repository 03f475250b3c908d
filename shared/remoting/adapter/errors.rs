//! The core's errors as result codes, and the protocol's own faults as the core's errors.

use duemq_core::{Error, ErrorKind};
use duemq_model::properties;

use crate::codes::{request, result};
use crate::frame::{FieldError, Frame};

/// The result code that tells a client of this kind of error.
pub fn result_code(kind: ErrorKind) -> i32 {
    match kind {
        ErrorKind::Other => result::ERROR,
        ErrorKind::Busy => result::BUSY,
        ErrorKind::Unavailable => result::UNAVAILABLE,
        ErrorKind::IllegalMessage => result::ILLEGAL_MESSAGE,
        ErrorKind::Denied | ErrorKind::Forbidden => result::NO_PERMISSION,
        ErrorKind::NoSuchTopic => result::NO_SUCH_TOPIC,
        ErrorKind::NoSuchGroup => result::NO_SUCH_GROUP,
        ErrorKind::OverLimit => result::OVER_LIMIT,
        ErrorKind::BrokerFull => result::BROKER_FULL,
        ErrorKind::OverQuota => result::OVER_QUOTA,
        ErrorKind::IllegalOperation => result::ILLEGAL_OPERATION,
        ErrorKind::NotFound => result::NOT_FOUND,
        ErrorKind::BadSubscription => result::BAD_SUBSCRIPTION,
        ErrorKind::OutdatedSubscription => result::OUTDATED_SUBSCRIPTION,
        ErrorKind::NoSubscription => result::NO_SUBSCRIPTION,
        ErrorKind::ConsumerOffline => result::CONSUMER_OFFLINE,
        ErrorKind::ConsumerTimedOut => result::CONSUMER_TIMED_OUT,
        ErrorKind::NotSupported => result::NOT_SUPPORTED,
    }
}

/// A refusal for a cause that the core knows nothing of. It is logged and counted like the core's own.
pub fn rejection(kind: ErrorKind, cause: impl Into<String>) -> Error {
    Error::Rejected { kind, cause: cause.into(), is_routine: false }
}

impl From<FieldError> for Error {
    fn from(error: FieldError) -> Error {
        rejection(ErrorKind::Other, error.to_string())
    }
}

pub(super) fn unsupported(code: i32) -> Error {
    rejection(ErrorKind::NotSupported, format!("request {code} is not supported"))
}

/// The error for a header with text that is not UTF-8. It names the field, or the message's property.
pub(super) fn invalid_text(frame: &Frame) -> Error {
    let is_invalid = |(name, value): &(&str, &str)| {
        name.contains(char::REPLACEMENT_CHARACTER) || value.contains(char::REPLACEMENT_CHARACTER)
    };
    let place = match frame.fields().find(is_invalid) {
        Some(("i" | "properties", text)) => match properties::pairs(text).find(is_invalid) {
            Some((name, _)) => format!("the message's property {name:?}"),
            None => "a property of the message".into(),
        },
        Some((name, _)) => format!("the field {name:?}"),
        None => "the request's header".into(),
    };
    let kind = if request::is_send(frame.code) { ErrorKind::IllegalMessage } else { ErrorKind::Other };
    let remedy = "convert keys, tags and other text from GBK or the like before sending";
    rejection(kind, format!("{place} is not UTF-8: {remedy}"))
}
