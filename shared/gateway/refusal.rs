//! Why a call was not carried out, in the protocol's codes.

use duemq_model::names::NameError;
use duemq_remoting::Frame;
use duemq_remoting::codes::result;

use crate::proto::{Status, code};

/// A cause can quote what a client has sent, so it is cut to this many bytes.
const CAUSE_LEN_MAX: usize = 1000;

/// Who has refused, which says whether the request can have had any effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The gateway, by its own checks.
    Gateway,
    /// A broker, with this result code of remoting. The broker has logged and counted it.
    Broker(i32),
    /// Nobody: no connection to the broker could be made, so the request was not sent.
    Unreachable,
    /// Nobody: the request was sent and got no response, so it may have been carried out.
    Unanswered,
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub code: i32,
    pub cause: String,
    pub origin: Origin,
}

impl Refusal {
    /// A refusal of the gateway's own.
    pub fn new(code: i32, cause: impl Into<String>) -> Refusal {
        let mut cause = cause.into();
        cause.truncate(cause.floor_char_boundary(CAUSE_LEN_MAX));
        Refusal { code, cause, origin: Origin::Gateway }
    }

    pub fn unreachable(cause: impl Into<String>) -> Refusal {
        Refusal { origin: Origin::Unreachable, ..Refusal::new(code::INTERNAL_ERROR, cause) }
    }

    pub fn unanswered(code: i32, cause: &str) -> Refusal {
        let cause = format!("{cause}, so the request may or may not have been carried out");
        Refusal { origin: Origin::Unanswered, ..Refusal::new(code, cause) }
    }

    pub fn bad_name(code: i32, error: NameError) -> Refusal {
        Refusal::new(code, error.to_string())
    }

    pub fn malformed_request(error: prost::DecodeError) -> Refusal {
        Refusal::new(code::BAD_REQUEST, error.to_string())
    }

    pub fn malformed_response() -> Refusal {
        Refusal::unanswered(code::INTERNAL_ERROR, "the broker's response cannot be read")
    }

    pub fn short_of_memory() -> Refusal {
        let cause = "the gateway is near maxBufferedBytes, or this connection has a quarter of that";
        Refusal::new(code::TOO_MANY_REQUESTS, cause)
    }

    /// What a broker's response says, if that is no success.
    pub fn in_response(response: &Frame) -> Option<Refusal> {
        let code = match response.code {
            result::SUCCESS => return None,
            result::UNIDENTIFIED => code::UNAUTHORIZED,
            result::NO_PERMISSION => code::FORBIDDEN,
            result::NO_SUCH_TOPIC => code::TOPIC_NOT_FOUND,
            result::NO_SUCH_GROUP => code::GROUP_NOT_FOUND,
            result::NOT_FOUND => code::NOT_FOUND,
            result::BODY_TOO_LARGE => code::BODY_TOO_LARGE,
            result::PROPERTIES_TOO_LARGE => code::PROPERTIES_TOO_LARGE,
            result::BAD_DELAY => code::BAD_DELIVERY_TIME,
            result::BAD_PROPERTY => code::BAD_PROPERTY,
            result::BAD_SUBSCRIPTION => code::BAD_FILTER,
            result::ILLEGAL_MESSAGE | result::ILLEGAL_OPERATION | result::OVER_LIMIT => code::BAD_REQUEST,
            result::BUSY | result::BROKER_FULL | result::OVER_QUOTA => code::TOO_MANY_REQUESTS,
            result::NOT_SUPPORTED => code::UNSUPPORTED,
            _ => code::INTERNAL_ERROR,
        };
        Some(Refusal { origin: Origin::Broker(response.code), ..Refusal::new(code, &*response.remark) })
    }

    /// Whether it is about who the caller is.
    pub fn is_denial(&self) -> bool {
        matches!(self.code, code::UNAUTHORIZED | code::FORBIDDEN)
    }

    /// Whether the same request may succeed in a moment.
    pub fn is_passing(&self) -> bool {
        matches!(self.code, code::TOO_MANY_REQUESTS | code::INTERNAL_ERROR | code::TIMEOUT)
    }

    pub fn status(&self) -> Option<Status> {
        Some(Status { code: self.code, message: self.cause.clone() })
    }

    /// For a call that has no reply to put a status in.
    pub fn grpc_status(&self) -> tonic::Status {
        let code = match self.code {
            code::UNAUTHORIZED => tonic::Code::Unauthenticated,
            code::FORBIDDEN => tonic::Code::PermissionDenied,
            code::TOO_MANY_REQUESTS | code::BODY_TOO_LARGE => tonic::Code::ResourceExhausted,
            code::NOT_IMPLEMENTED => tonic::Code::Unimplemented,
            code::INTERNAL_ERROR | code::TIMEOUT => tonic::Code::Unavailable,
            _ => tonic::Code::InvalidArgument,
        };
        tonic::Status::new(code, &self.cause)
    }
}
