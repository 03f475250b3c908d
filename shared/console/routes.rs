//! What each URL gives.

use anyhow::{Context, Result};
use bytes::Bytes;
use duemq_diagnosis::localized::localized;
use duemq_diagnosis::view::ProcessList;
use duemq_diagnosis::why;
use duemq_model::link::Role;
use hyper::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::assets::serve_file;
use crate::failure::failure_response;
use crate::paging::Paging;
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
        None if !is_read => {
            Ok(error_response(StatusCode::METHOD_NOT_ALLOWED, &localized!("use GET", "请使用 GET。")))
        }
        None if path == "/metrics" => {
            metrics::render(console).map(|text| http_response(StatusCode::OK, metrics::CONTENT_TYPE, text))
        }
        None if path == "/healthz" => health(console),
        None => Ok(serve_file(path)),
    };
    response.unwrap_or_else(|error| failure_response(StatusCode::SERVICE_UNAVAILABLE, &error))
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
            let cause =
                localized!("there is nothing at this address, for this method", "这个地址不支持该请求。");
            error_response(StatusCode::NOT_FOUND, &cause)
        }
        Err(error) => failure_response(StatusCode::UNPROCESSABLE_ENTITY, &error),
    })
}

/// `None` if there is no view with this name.
fn read(console: &ConsoleState, name: &str, query: &str) -> Result<Option<Value>> {
    let paging = || from_query::<Paging>(query);
    let value = match name {
        "pulse" => views::pulse(console)?,
        "overview" => views::overview(console)?,
        "forecast" => console.forecast().get(&console.broker)?,
        "holds" => views::holds(console)?,
        "topics" => views::topics(console, from_query(query)?, paging()?)?,
        "topic-names" => views::topic_names(console, from_query(query)?)?,
        "groups" => views::groups(console, from_query(query)?, paging()?)?,
        "leases" => views::leases(console, from_query(query)?, paging()?)?,
        "pending" => views::pending(console, from_query(query)?, paging()?)?,
        "dead-letters" => views::dead_letters(console, from_query(query)?, paging()?)?,
        "search" => views::search(console, from_query(query)?, paging()?)?,
        "why" => json!(why::explain(&console.broker, &from_query(query)?)?),
        _ => return Ok(None),
    };
    Ok(Some(value))
}

/// `None` if there is no action with this name.
fn change(console: &ConsoleState, name: &str, body: &[u8]) -> Result<Option<Value>> {
    let value = match name {
        "cancel" => actions::cancel(console, from_body(body)?)?,
        "reschedule" => actions::reschedule(console, from_body(body)?)?,
        "replay" => actions::replay(console, from_body(body)?)?,
        "pause" => actions::set_paused(console, from_body(body)?, true)?,
        "resume" => actions::set_paused(console, from_body(body)?, false)?,
        "throttle" => actions::throttle(console, from_body(body)?)?,
        _ => return Ok(None),
    };
    Ok(Some(value))
}

fn from_query<T: DeserializeOwned>(query: &str) -> Result<T> {
    serde_urlencoded::from_str(query).context(localized!("the query cannot be read", "无法解析查询参数。"))
}

fn from_body<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).context(localized!("the body cannot be read", "无法解析请求体。"))
}
