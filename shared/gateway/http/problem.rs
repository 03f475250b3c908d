//! Errors, in the form of RFC 9457.

use axum::response::{IntoResponse, Response};
use duemq_model::properties::{CANCEL_RETRIES, DELAY_MILLIS, DELIVER_MILLIS};
use duemq_remoting::codes::result;
use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use serde::Serialize;
use utoipa::ToSchema;

use crate::proto::code;
use crate::refusal::{Origin, Refusal};

pub const MEDIA_TYPE: &str = "application/problem+json";
/// A detail can quote what a client has sent, so it is cut to this many bytes.
const DETAIL_LEN_MAX: usize = 1200;
/// What a broker calls the parts of a request, and what this API calls them.
const OWN_WORDS: [(&str, &str); 3] =
    [(CANCEL_RETRIES, "?retries"), (DELAY_MILLIS, "the delay"), (DELIVER_MILLIS, "the time")];

/// The kind of a problem, for programs. A code never changes its meaning or its status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProblemCode {
    InvalidRequest,
    Unauthorized,
    Forbidden,
    NoSuchPath,
    NoSuchTopic,
    NoSuchGroup,
    Unknown,
    NotPending,
    WrongMethod,
    TooLate,
    BadHandle,
    TooLarge,
    WrongMediaType,
    OverLimit,
    OverQuota,
    NotSupported,
    Internal,
    Busy,
}

impl ProblemCode {
    fn status(self) -> StatusCode {
        use ProblemCode::*;
        match self {
            InvalidRequest => StatusCode::BAD_REQUEST,
            Unauthorized => StatusCode::UNAUTHORIZED,
            Forbidden => StatusCode::FORBIDDEN,
            NoSuchPath | NoSuchTopic | NoSuchGroup | Unknown | NotPending => StatusCode::NOT_FOUND,
            WrongMethod => StatusCode::METHOD_NOT_ALLOWED,
            TooLate | BadHandle => StatusCode::CONFLICT,
            TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            WrongMediaType => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            OverLimit | NotSupported => StatusCode::UNPROCESSABLE_ENTITY,
            OverQuota => StatusCode::TOO_MANY_REQUESTS,
            Internal => StatusCode::INTERNAL_SERVER_ERROR,
            Busy => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    fn of(refusal: &Refusal) -> ProblemCode {
        match (refusal.origin, refusal.code) {
            (Origin::Broker(result::ILLEGAL_OPERATION), _) => ProblemCode::TooLate,
            (Origin::Broker(result::OVER_LIMIT | result::BROKER_FULL), _) => ProblemCode::OverLimit,
            (Origin::Broker(result::OVER_QUOTA), _) => ProblemCode::OverQuota,
            (Origin::Broker(result::ERROR), _) => ProblemCode::Internal,
            _ if refusal.is_passing() => ProblemCode::Busy,
            (_, code::UNAUTHORIZED) => ProblemCode::Unauthorized,
            (_, code::FORBIDDEN) => ProblemCode::Forbidden,
            (_, code::NOT_FOUND) => ProblemCode::Unknown,
            (_, code::TOPIC_NOT_FOUND) => ProblemCode::NoSuchTopic,
            (_, code::GROUP_NOT_FOUND) => ProblemCode::NoSuchGroup,
            (_, code::BAD_HANDLE) => ProblemCode::BadHandle,
            (_, code::BODY_TOO_LARGE | code::PROPERTIES_TOO_LARGE) => ProblemCode::TooLarge,
            (_, code::UNSUPPORTED) => ProblemCode::NotSupported,
            _ => ProblemCode::InvalidRequest,
        }
    }
}

/// Why a request was not carried out.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Problem {
    /// The name of the status.
    title: String,
    /// The response's status.
    status: u16,
    pub code: ProblemCode,
    /// The cause, for people.
    pub detail: String,
    /// Of a request about leases, the handles for which it failed. It was carried out for the others.
    #[serde(skip_serializing_if = "Option::is_none")]
    handles: Option<Vec<String>>,
    /// Whether it is for the gateway to log this. A broker logs its own refusals.
    #[serde(skip)]
    pub is_gateways_own: bool,
}

impl Problem {
    pub fn new(code: ProblemCode, detail: impl Into<String>) -> Problem {
        let mut detail = detail.into();
        detail.truncate(detail.floor_char_boundary(DETAIL_LEN_MAX));
        let status = code.status();
        Problem {
            title: status.canonical_reason().unwrap_or_default().into(),
            status: status.as_u16(),
            code,
            detail,
            handles: None,
            // That a key has nothing pending is an answer, and no fault.
            is_gateways_own: !matches!(code, ProblemCode::Unknown | ProblemCode::NotPending),
        }
    }

    pub fn invalid(detail: impl Into<String>) -> Problem {
        Problem::new(ProblemCode::InvalidRequest, detail)
    }

    pub fn about_handles(self, handles: Vec<String>) -> Problem {
        Problem { handles: Some(handles), ..self }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Problem {
        let cause =
            OWN_WORDS.iter().fold(refusal.cause.clone(), |cause, (brokers, own)| cause.replace(brokers, own));
        Problem {
            is_gateways_own: !matches!(refusal.origin, Origin::Broker(_)),
            ..Problem::new(ProblemCode::of(&refusal), cause)
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let body = serde_json::to_string(&self).expect("a problem is JSON") + "\n";
        let mut response = (self.code.status(), [(CONTENT_TYPE, MEDIA_TYPE)], body).into_response();
        let advice = match self.code {
            ProblemCode::Unauthorized => Some((WWW_AUTHENTICATE, r#"Basic realm="duemq", charset="UTF-8""#)),
            ProblemCode::Busy | ProblemCode::OverQuota => Some((RETRY_AFTER, "1")),
            _ => None,
        };
        if let Some((name, value)) = advice {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        response.extensions_mut().insert(self);
        response
    }
}
