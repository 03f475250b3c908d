//! Receiving messages under leases, and settling those.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::extract::State;
use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use duemq_model::admin::{Lease, LeaseAction, ReceiveRequest};
use duemq_model::limits::{
    HANDLES_PER_REQUEST, LEASE_HOLDER_NAME, MAX_HOLD, MAX_LEASE, MESSAGES_PER_RECEIVE,
};
use hyper::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::extract::{JsonBody, NoParameters, Path, Query, json_response, list_of_up_to};
use super::values::{GroupName, Moment, Span, TopicName};
use super::{Problem, ProblemCode, Shared};
use crate::call::Call;
use crate::proto::{Message, Resource, Timestamp, encoding};
use crate::service::{Gateway, Wanted};

const DEFAULT_LEASE: Duration = Duration::from_secs(30);
const SHORTEST_LEASE: Duration = Duration::from_millis(1);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct GroupPath {
    topic: TopicName,
    group: GroupName,
}

/// What a consumer asks for. It has at most one of `tags` and `sql`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Receive {
    /// At most this many messages. The default is 1.
    #[schema(minimum = 1, maximum = 128)]
    max_messages: Option<usize>,
    /// How long to wait for a first message, up to 60s. The default is 0s.
    wait: Option<Span>,
    /// How long no other consumer of the group gets each message, up to 12h. The default is 30s.
    lease: Option<Span>,
    /// Only messages with one of these tags, which have `||` between them. The whole group passes the others.
    tags: Option<String>,
    /// Only messages whose properties meet this SQL92 condition. The whole group passes the others.
    sql: Option<String>,
    /// The consumer's name, which `why` shows. The default has its address.
    #[schema(min_length = 1, max_length = 128)]
    consumer: Option<String>,
}

/// A message, and its lease. It has `body` if that is plain text, and else `body_base64`.
#[derive(Serialize, ToSchema)]
pub struct LeasedMessage {
    id: String,
    /// Names the lease in the requests that settle it.
    handle: String,
    /// It is 1 at the first delivery.
    attempt: u32,
    lease_ends_at: Moment,
    /// A retry may be from another of the group's topics.
    topic: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body_base64: Option<String>,
    /// It is there only if the producer compressed the body, and the gateway could not unpack it.
    #[serde(skip_serializing_if = "Option::is_none")]
    compressed: Option<bool>,
    keys: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tag: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message_group: Option<String>,
    properties: BTreeMap<String, String>,
    /// When it was sent, by its producer's clock or by the gateway's.
    sent_at: Moment,
    /// A message without a delay has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    due_at: Option<Moment>,
}

/// The messages of a receive. There are none if none came in time.
#[derive(ToSchema)]
#[allow(dead_code, reason = "it describes what `receive` joins from messages that are JSON already")]
pub struct LeasedMessages {
    messages: Vec<LeasedMessage>,
}

/// Leases to end for good.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Settlement {
    #[serde(deserialize_with = "list_of_up_to::<HANDLES_PER_REQUEST, _, _>")]
    #[schema(min_items = 1, max_items = 1024)]
    handles: Vec<String>,
}

/// Leases to extend.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Extension {
    #[serde(deserialize_with = "list_of_up_to::<HANDLES_PER_REQUEST, _, _>")]
    #[schema(min_items = 1, max_items = 1024)]
    handles: Vec<String>,
    /// They end this long from now, up to 12h.
    lease: Span,
}

/// Leases whose messages are to be delivered again.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Retry {
    #[serde(deserialize_with = "list_of_up_to::<HANDLES_PER_REQUEST, _, _>")]
    #[schema(min_items = 1, max_items = 1024)]
    handles: Vec<String>,
    /// They return this long from now, up to 12h. The default is 0s.
    delay: Option<Span>,
}

/// Receive messages, with a long poll
#[utoipa::path(
    post,
    path = "/v1/topics/{topic}/groups/{group}/receive",
    operation_id = "receive",
    tag = "leases",
    params(GroupPath),
    request_body = Receive,
    responses((status = 200, description = "The messages are leased.", body = LeasedMessages))
)]
pub async fn receive(
    State(gateway): Shared,
    call: Call,
    Path(GroupPath { topic, group }): Path<GroupPath>,
    _: Query<NoParameters>,
    body: JsonBody,
) -> Result<Response, Problem> {
    let Receive { max_messages, wait, lease, tags, sql, consumer } = body.parse().await?;
    let max_messages @ 1..=MESSAGES_PER_RECEIVE = max_messages.unwrap_or(1) else {
        return Err(Problem::invalid(format!(
            "max_messages: write a number from 1 to {MESSAGES_PER_RECEIVE}"
        )));
    };
    let wait = wait.map_or(Duration::ZERO, |wait| wait.0);
    if wait > MAX_HOLD {
        return Err(Problem::invalid(format!("wait: write up to {}s", MAX_HOLD.as_secs())));
    }
    if tags.is_some() && sql.is_some() {
        return Err(Problem::invalid("give only one of tags and sql"));
    }
    let holder = consumer.unwrap_or_else(|| call.client_id.clone());
    if !(1..=LEASE_HOLDER_NAME).contains(&holder.len()) || holder.contains(char::is_control) {
        let detail = format!("consumer: write 1 to {LEASE_HOLDER_NAME} bytes, with no control character");
        return Err(Problem::invalid(detail));
    }
    let request = ReceiveRequest {
        group: group.0,
        topic: topic.0,
        is_sql: sql.is_some(),
        filter: sql.or(tags).unwrap_or_default(),
        max_messages,
        invisible_ms: lease_millis(lease.unwrap_or(Span(DEFAULT_LEASE)))?,
        holder,
        ..ReceiveRequest::default()
    };
    let messages = gateway.lease(Wanted::new(&call, request, wait, encode)?).await?;

    let mut text = Vec::with_capacity(messages.iter().map(|message| message.len() + 1).sum::<usize>() + 16);
    text.extend_from_slice(br#"{"messages":["#);
    for (number, message) in messages.into_iter().enumerate() {
        if number > 0 {
            text.push(b',');
        }
        text.extend_from_slice(&message);
    }
    text.extend_from_slice(b"]}\n");
    Ok(json_response(text.into()))
}

/// Acknowledge messages
///
/// They never return. A repeat of the request succeeds too.
#[utoipa::path(
    post,
    path = "/v1/topics/{topic}/groups/{group}/acknowledge",
    operation_id = "acknowledge",
    tag = "leases",
    params(GroupPath),
    request_body = Settlement,
    responses((status = 204, description = "All are acknowledged."))
)]
pub async fn acknowledge(
    State(gateway): Shared,
    call: Call,
    Path(path): Path<GroupPath>,
    _: Query<NoParameters>,
    body: JsonBody,
) -> Result<StatusCode, Problem> {
    let Settlement { handles } = body.parse().await?;
    settle(&gateway, &call, path, handles, LeaseAction::Acknowledge).await
}

/// Extend leases
///
/// Their handles stay the same.
#[utoipa::path(
    post,
    path = "/v1/topics/{topic}/groups/{group}/extend",
    operation_id = "extend",
    tag = "leases",
    params(GroupPath),
    request_body = Extension,
    responses((status = 204, description = "All are extended."))
)]
pub async fn extend(
    State(gateway): Shared,
    call: Call,
    Path(path): Path<GroupPath>,
    _: Query<NoParameters>,
    body: JsonBody,
) -> Result<StatusCode, Problem> {
    let Extension { handles, lease } = body.parse().await?;
    let action = LeaseAction::Extend { invisible_ms: lease_millis(lease)?, is_uncounted: false };
    settle(&gateway, &call, path, handles, action).await
}

/// Return messages
///
/// Each is delivered again with its attempt raised, or after its last attempt becomes a dead letter.
#[utoipa::path(
    post,
    path = "/v1/topics/{topic}/groups/{group}/return",
    operation_id = "return_messages",
    tag = "leases",
    params(GroupPath),
    request_body = Retry,
    responses((status = 204, description = "All will return."))
)]
pub async fn give_back(
    State(gateway): Shared,
    call: Call,
    Path(path): Path<GroupPath>,
    _: Query<NoParameters>,
    body: JsonBody,
) -> Result<StatusCode, Problem> {
    let Retry { handles, delay } = body.parse().await?;
    if delay.is_some_and(|delay| delay.0 > MAX_LEASE) {
        return Err(Problem::invalid("delay: write up to 12h"));
    }
    let action = LeaseAction::Extend { invisible_ms: delay.map_or(0, Span::millis), is_uncounted: false };
    settle(&gateway, &call, path, handles, action).await
}

/// Give messages up
///
/// They become dead letters of the group.
#[utoipa::path(
    post,
    path = "/v1/topics/{topic}/groups/{group}/give-up",
    operation_id = "give_up",
    tag = "leases",
    params(GroupPath),
    request_body = Settlement,
    responses((status = 204, description = "None returns."))
)]
pub async fn give_up(
    State(gateway): Shared,
    call: Call,
    Path(path): Path<GroupPath>,
    _: Query<NoParameters>,
    body: JsonBody,
) -> Result<StatusCode, Problem> {
    let Settlement { handles } = body.parse().await?;
    settle(&gateway, &call, path, handles, LeaseAction::DeadLetter).await
}

/// Succeeds only if the action does for every handle. A problem lists those for which it did not.
async fn settle(
    gateway: &Gateway,
    call: &Call,
    GroupPath { topic, group }: GroupPath,
    handles: Vec<String>,
    action: LeaseAction,
) -> Result<StatusCode, Problem> {
    if handles.is_empty() {
        return Err(Problem::invalid("handles: give at least one"));
    }
    let borrowed = Vec::from_iter(handles.iter().map(String::as_str));
    let verdicts = gateway.settle_all(call, &group.0, &topic.0, &borrowed, action).await;
    let mut failed = Vec::new();
    let mut problems = Vec::new();
    for (handle, verdict) in handles.into_iter().zip(verdicts) {
        if let Err(refusal) = verdict {
            failed.push(handle);
            problems.push(Problem::from(refusal));
        }
    }
    // A bad handle is final, and must not hide a failure for which the request should be repeated.
    match problems.into_iter().min_by_key(|problem| problem.code == ProblemCode::BadHandle) {
        Some(problem) => Err(problem.about_handles(failed)),
        None => Ok(StatusCode::NO_CONTENT),
    }
}

fn lease_millis(lease: Span) -> Result<u64, Problem> {
    let is_allowed = (SHORTEST_LEASE..=MAX_LEASE).contains(&lease.0);
    if is_allowed { Ok(lease.millis()) } else { Err(Problem::invalid("lease: write from 1ms to 12h")) }
}

fn encode(message: Message, lease: &Lease) -> Bytes {
    let system = message.system.unwrap_or_default();
    let is_compressed = system.body_encoding == encoding::GZIP;
    // JSON takes six bytes for most control characters.
    let is_rare_control = |byte: u8| byte < b' ' && !b"\n\r\t".contains(&byte);
    let text = str::from_utf8(&message.body)
        .ok()
        .filter(|text| !is_compressed && !text.bytes().any(is_rare_control));
    let moment = |time: Timestamp| Moment::from_millis(time.millis_rounded_up());
    let leased = LeasedMessage {
        id: system.message_id,
        handle: system.receipt_handle.unwrap_or_default(),
        attempt: lease.attempt,
        lease_ends_at: Moment::from_millis(lease.deadline_ms),
        topic: Resource::name_of(&message.topic).into(),
        body: text.map(String::from),
        body_base64: text.is_none().then(|| STANDARD.encode(&message.body)),
        compressed: is_compressed.then_some(true),
        keys: system.keys,
        tag: system.tag,
        message_group: system.message_group,
        properties: message.user_properties,
        sent_at: moment(system.born_time.unwrap_or_default()),
        due_at: system.delivery_time.map(moment),
    };
    serde_json::to_vec(&leased).expect("a message is JSON").into()
}
