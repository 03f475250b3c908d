//! Which requests to the API need the console's token.

use std::net::IpAddr;

use anyhow::Result;
use bytes::Bytes;
use duemq_diagnosis::localized::{LocalizedText, localized};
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
    let LocalizedText { english: what, chinese: what_zh } = if request.method() == Method::POST {
        localized!("a change", "修改操作")
    } else if !is_addressed_directly(request) {
        localized!("a visit under a host's name, not its address,", "通过主机名（而非 IP 地址）访问")
    } else if console.broker.config()?.security.acl_file.is_some() {
        localized!("with aclEnable, every visit", "启用 aclEnable 后，每次访问都")
    } else {
        return Ok(None);
    };
    Ok(Some(if console.token.is_some() {
        let cause = localized!(
            "{what} needs the consoleToken from broker.conf",
            "{what_zh}需要 broker.conf 中的 consoleToken。"
        );
        error_response(StatusCode::UNAUTHORIZED, &cause)
    } else {
        let cause = localized!(
            "{what} needs a consoleToken, and broker.conf has none",
            "{what_zh}需要 consoleToken，但 broker.conf 中没有设置。"
        );
        error_response(StatusCode::FORBIDDEN, &cause)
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
