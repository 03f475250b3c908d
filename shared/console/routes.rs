//! What each URL gives.

use anyhow::Result;
use bytes::Bytes;
use duemq_diagnosis::view::ProcessList;
use duemq_diagnosis::why;
use duemq_model::link::Role;
use hyper::{Method, StatusCode};
use serde_json::json;

use crate::assets::serve_file;
use crate::response::{HttpResponse, error_response, http_response, json_response};
use crate::state::ConsoleState;
use crate::{actions, auth, metrics, views};

/// The paths that the page calls start with this.
pub const API_PREFIX: &str = "/api/";

/// Makes the response to one request. This may wait for the disk or for ingest.
pub fn route(console: &ConsoleState, request: &hyper::Request<Bytes>) -> HttpResponse {
    let path = request.uri().path();
    let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
    let response = match path.strip_prefix(API_PREFIX) {
        Some(name) => api(console, request, name),
        None if !is_read => Ok(error_response(StatusCode::METHOD_NOT_ALLOWED, "use GET")),
        None if path == "/metrics" => {
            metrics::render(console).map(|text| http_response(StatusCode::OK, metrics::CONTENT_TYPE, text))
        }
        None if path == "/healthz" => health(console),
        None => Ok(serve_file(path)),
    };
    response.unwrap_or_else(|error| error_response(StatusCode::SERVICE_UNAVAILABLE, &format!("{error:#}")))
}

fn health(console: &ConsoleState) -> Result<HttpResponse> {
    let processes = ProcessList::read(&console.runtime, &console.broker.config()?);
    let problems: String = processes
        .not_up()
        .filter(|process| process.role != Role::Console)
        .map(|process| format!("{} is {}\n", process.name, process.state.name()))
        .collect();
    Ok(if problems.is_empty() {
        http_response(StatusCode::OK, "text/plain", "ok\n")
    } else {
        http_response(StatusCode::SERVICE_UNAVAILABLE, "text/plain", problems)
    })
}

fn api(console: &ConsoleState, request: &hyper::Request<Bytes>, name: &str) -> Result<HttpResponse> {
    if let Some(refusal) = auth::refusal(console, request)? {
        return Ok(refusal);
    }
    let result = if request.method() == Method::POST {
        change(console, name, request.body())
    } else {
        read(console, name, request.uri().query().unwrap_or_default())
    };
    Ok(match result {
        Ok(Some(value)) => json_response(StatusCode::OK, &value),
        Ok(None) => {
            error_response(StatusCode::NOT_FOUND, "there is nothing at this address, for this method")
        }
        Err(error) => error_response(StatusCode::UNPROCESSABLE_ENTITY, &format!("{error:#}")),
    })
}

/// `None` if there is no view with this name.
fn read(console: &ConsoleState, name: &str, query: &str) -> Result<Option<serde_json::Value>> {
    let value = match name {
        "overview" => views::overview(console)?,
        "forecast" => console.forecast().get(&console.broker)?,
        "topics" => views::topics(console, serde_urlencoded::from_str(query)?)?,
        "groups" => views::groups(console)?,
        "pending" => views::pending(console, serde_urlencoded::from_str(query)?)?,
        "dead-letters" => views::dead_letters(console, serde_urlencoded::from_str(query)?)?,
        "why" => json!(why::explain(&console.broker, &serde_urlencoded::from_str(query)?)?),
        _ => return Ok(None),
    };
    Ok(Some(value))
}

/// `None` if there is no action with this name.
fn change(console: &ConsoleState, name: &str, body: &[u8]) -> Result<Option<serde_json::Value>> {
    let count = match name {
        "cancel" => actions::cancel(console, serde_json::from_slice(body)?)?,
        "reschedule" => actions::reschedule(console, serde_json::from_slice(body)?)?,
        "replay" => actions::replay(console, serde_json::from_slice(body)?)?,
        _ => return Ok(None),
    };
    Ok(Some(json!({ "count": count })))
}
