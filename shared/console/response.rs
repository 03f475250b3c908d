//! HTTP responses, with the headers that each of them carries.

use bytes::Bytes;
use duemq_diagnosis::localized::LocalizedText;
use http_body_util::Full;
use hyper::{StatusCode, header};
use serde_json::json;

/// A response whose body is in memory.
pub type HttpResponse = hyper::Response<Full<Bytes>>;

/// Even if a message's text did end up as markup, it could run and load nothing.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

/// A response that browsers neither cache nor take for another type.
pub fn http_response(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> HttpResponse {
    hyper::Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, content_type)
        .header(header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY)
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        .header(header::CACHE_CONTROL, "no-store")
        .body(Full::new(body.into()))
        .expect("the headers are valid")
}

/// A response with `value` for its body.
pub fn json_response(status: StatusCode, value: &serde_json::Value) -> HttpResponse {
    http_response(status, "application/json", value.to_string())
}

/// A failure, as an object that has its cause in both of the page's languages.
pub fn error_response(status: StatusCode, cause: &LocalizedText) -> HttpResponse {
    json_response(status, &json!({ "error": cause.english, "error_zh": cause.chinese }))
}
