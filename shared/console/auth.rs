//! Which requests to the API need the console's token.

use std::net::IpAddr;

use anyhow::Result;
use bytes::Bytes;
use hyper::header::{self, HeaderName};
use hyper::http::uri::Authority;
use hyper::{Method, StatusCode};
use subtle::ConstantTimeEq;

use crate::response::{HttpResponse, error_response};
use crate::state::ConsoleState;

/// The refusal of a request that needs the token and lacks it. `None` if the request may go on.
pub fn refusal(console: &ConsoleState, request: &hyper::Request<Bytes>) -> Result<Option<HttpResponse>> {
    if has_token(console, request) {
        return Ok(None);
    }
    let what = if request.method() == Method::POST {
        "a change"
    } else if !is_addressed_directly(request) {
        "a visit under a host's name, not its address,"
    } else if console.broker.config()?.security.acl_file.is_some() {
        "with aclEnable, every visit"
    } else {
        return Ok(None);
    };
    Ok(Some(if console.token.is_some() {
        error_response(StatusCode::UNAUTHORIZED, &format!("{what} needs the consoleToken from broker.conf"))
    } else {
        error_response(
            StatusCode::FORBIDDEN,
            &format!("{what} needs a consoleToken, and broker.conf has none"),
        )
    }))
}

fn has_token(console: &ConsoleState, request: &hyper::Request<Bytes>) -> bool {
    let given = header_text(request, header::AUTHORIZATION).strip_prefix("Bearer ").unwrap_or_default();
    console.token.as_ref().is_some_and(|token| token.as_bytes().ct_eq(given.as_bytes()).into())
}

/// Whether the browser asked for an IP address or for localhost.
///
/// Another site can point its own name at this address, and so read the API from the operator's browser.
fn is_addressed_directly(request: &hyper::Request<Bytes>) -> bool {
    let Ok(authority) = header_text(request, header::HOST).parse::<Authority>() else { return false };
    let host = authority.host();
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}

fn header_text(request: &hyper::Request<Bytes>, name: HeaderName) -> &str {
    request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
