//! What each address gives, and to whom.

use std::net::IpAddr;

use anyhow::Result;
use bytes::Bytes;
use duemq_model::link::Role;
use http_body_util::Full;
use hyper::header::{self, HeaderName};
use hyper::http::uri::Authority;
use hyper::{Method, Request, Response, StatusCode};
use serde_json::{Value, json};
use subtle::ConstantTimeEq;

use super::{Console, metrics};
use crate::sight::Processes;
use crate::why;

pub const API: &str = "/api/";

type Answer = Response<Full<Bytes>>;

macro_rules! files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("page/", $name)))),*] };
}

const FILES: [(&str, &str); 12] = files![
    "index.html",
    "icon.svg",
    "style.css",
    "app.js",
    "api.js",
    "dom.js",
    "words.js",
    "plots.js",
    "overview.js",
    "pending.js",
    "why.js",
    "groups.js"
];

/// Even if a message's text did end up as markup, it could run and load nothing.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

pub fn answer(console: &Console, request: &Request<Bytes>) -> Answer {
    let (path, reads) = (request.uri().path(), matches!(*request.method(), Method::GET | Method::HEAD));
    let answer = match path.strip_prefix(API) {
        Some(name) => api(console, request, name),
        None if !reads => Ok(failure(StatusCode::METHOD_NOT_ALLOWED, "use GET")),
        None if path == "/metrics" => {
            metrics::text(console).map(|text| respond(StatusCode::OK, metrics::CONTENT_TYPE, text))
        }
        None if path == "/healthz" => health(console),
        None => Ok(file(if path == "/" { "index.html" } else { path.trim_start_matches('/') })),
    };
    answer.unwrap_or_else(|error| failure(StatusCode::SERVICE_UNAVAILABLE, &format!("{error:#}")))
}

fn file(name: &str) -> Answer {
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    match FILES.iter().find(|(known, _)| *known == name) {
        Some((_, content)) => respond(StatusCode::OK, kind, *content),
        None => failure(StatusCode::NOT_FOUND, "there is nothing at this address"),
    }
}

fn health(console: &Console) -> Result<Answer> {
    let processes = Processes::watch(&console.runtime, &console.options.config()?);
    let unwell = processes.0.iter().filter(|process| !process.is_up() && process.role != Role::Console);
    let text: String =
        unwell.map(|process| format!("{} is {}\n", process.name, process.state.name())).collect();
    Ok(match text.is_empty() {
        true => respond(StatusCode::OK, "text/plain", "ok\n"),
        false => respond(StatusCode::SERVICE_UNAVAILABLE, "text/plain", text),
    })
}

fn api(console: &Console, request: &Request<Bytes>, name: &str) -> Result<Answer> {
    let header = |name: HeaderName| {
        request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    };
    let given = header(header::AUTHORIZATION).strip_prefix("Bearer ").unwrap_or_default();
    let has_token =
        console.token.as_ref().is_some_and(|token| token.as_bytes().ct_eq(given.as_bytes()).into());
    let changes = request.method() == Method::POST;
    // Another site can point its own name at this address, and so read from the operator's browser.
    let is_direct = header(header::HOST).parse::<Authority>().is_ok_and(|host| {
        host.host() == "localhost" || host.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    });
    let what = match () {
        () if has_token => None,
        () if changes => Some("a change"),
        () if !is_direct => Some("a visit under a host's name, not its address,"),
        () => console.options.config()?.security.acl_file.map(|_| "with aclEnable, every visit"),
    };
    if let Some(what) = what {
        return Ok(match console.token {
            Some(_) => {
                failure(StatusCode::UNAUTHORIZED, &format!("{what} needs the consoleToken from broker.conf"))
            }
            None => failure(
                StatusCode::FORBIDDEN,
                &format!("{what} needs a consoleToken, and broker.conf has none"),
            ),
        });
    }
    Ok(match call(console, changes, name, request.uri().query().unwrap_or_default(), request.body()) {
        Ok(Some(value)) => respond(StatusCode::OK, "application/json", value.to_string()),
        Ok(None) => failure(StatusCode::NOT_FOUND, "there is nothing at this address, for this method"),
        Err(error) => failure(StatusCode::UNPROCESSABLE_ENTITY, &format!("{error:#}")),
    })
}

fn call(console: &Console, changes: bool, name: &str, query: &str, body: &[u8]) -> Result<Option<Value>> {
    Ok(Some(match (changes, name) {
        (false, "overview") => console.overview()?,
        (false, "forecast") => console.forecast()?,
        (false, "groups") => console.groups()?,
        (false, "pending") => console.pending(serde_urlencoded::from_str(query)?)?,
        (false, "dead-letters") => console.dead_letters(&serde_urlencoded::from_str(query)?)?,
        (false, "why") => json!(why::explain(&console.options, &serde_urlencoded::from_str(query)?)?),
        (true, "cancel") => console.cancel(serde_json::from_slice(body)?)?,
        (true, "reschedule") => console.reschedule(serde_json::from_slice(body)?)?,
        (true, "replay") => console.replay(serde_json::from_slice(body)?)?,
        _ => return Ok(None),
    }))
}

pub fn failure(status: StatusCode, cause: &str) -> Answer {
    respond(status, "application/json", json!({ "error": cause }).to_string())
}

fn respond(status: StatusCode, kind: &'static str, body: impl Into<Bytes>) -> Answer {
    Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, kind)
        .header(header::CONTENT_SECURITY_POLICY, POLICY)
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        .header(header::CACHE_CONTROL, "no-store")
        .body(Full::new(body.into()))
        .expect("the headers are valid")
}
