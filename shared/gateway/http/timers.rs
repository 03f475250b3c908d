//! A timer by its key: arming, reading, moving and cancelling it.

use axum::extract::State;
use duemq_model::admin::ActionResult;
use duemq_model::properties::{CANCEL_KEY, CANCEL_RETRIES, MOVE_KEY, REPLACE_KEY};
use duemq_remoting::gateway::SendReceipt;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::extract::{Idempotency, Json, JsonBody, NoBody, NoParameters, Path, Query};
use super::listing::describe;
use super::pending::Timer;
use super::sending::{NewMessage, Receipt, store};
use super::values::{IdempotencyKey, Key, Moment, Span, TimerPath};
use super::{Outcome, Problem, ProblemCode, Shared};
use crate::call::Call;
use crate::message::IncomingMessage;
use crate::refusal::Refusal;
use crate::service::Gateway;

const NO_DELAY: &str = "a timer needs one of delay, at and level";

/// A new due time. It has one of its fields.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTime {
    /// This long from now.
    delay: Option<Span>,
    /// At this time. A time in the past means now.
    at: Option<Moment>,
    /// The delay of this level from now.
    #[schema(minimum = 1, maximum = 64)]
    level: Option<u8>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct CancelQuery {
    /// Also stop the retries and the open leases of the key's messages.
    #[serde(default)]
    retries: bool,
}

/// What is pending under a key.
#[derive(Serialize, ToSchema)]
pub struct Armed {
    /// The message that is due first.
    #[serde(flatten)]
    soonest: Timer,
    /// How many messages are pending under the key.
    count: u64,
}

/// The result of a move.
#[derive(Serialize, ToSchema)]
pub struct Moved {
    /// How many messages have the new due time.
    moved: u64,
    due_at: Moment,
}

/// The result of a cancel.
#[derive(Serialize, ToSchema)]
pub struct Cancelled {
    /// How many messages this request took. It is 0 if they had been cancelled already.
    cancelled: u64,
}

/// Arm a timer
///
/// The message takes the place of all that is pending under the key. It needs a delay, a time or a level.
/// Without a body, it has the key for one.
#[utoipa::path(
    put,
    path = "/v1/topics/{topic}/timers/{key}",
    operation_id = "arm_timer",
    tag = "timers",
    params(TimerPath, ("Idempotency-Key" = Option<IdempotencyKey>, Header, nullable = false)),
    request_body = NewMessage,
    responses((status = 200, description = "The timer is armed.", body = Receipt))
)]
pub async fn arm(
    State(gateway): Shared,
    call: Call,
    Path(TimerPath { topic, key }): Path<TimerPath>,
    _: Query<NoParameters>,
    Idempotency(idempotency_key): Idempotency,
    body: JsonBody,
) -> Outcome<Receipt> {
    let mut timer: NewMessage = body.parse().await?;
    if !timer.is_delayed() {
        return Err(Problem::invalid(NO_DELAY));
    }
    if timer.body.is_none() && timer.body_base64.is_none() {
        timer.body = Some(key.0.clone());
    }
    // A consumer sees only these keys.
    if timer.keys.iter().all(|other| other.0 != key.0) {
        timer.keys.insert(0, Key(key.0.clone()));
    }
    let mut message = timer.check(&topic.0, idempotency_key)?;
    message.add_property(REPLACE_KEY, &key.0);
    Ok(Json(store(&gateway, &call, &[message]).await?.remove(0)))
}

/// Read a timer
#[utoipa::path(
    get,
    path = "/v1/topics/{topic}/timers/{key}",
    operation_id = "read_timer",
    tag = "timers",
    params(TimerPath),
    responses((status = 200, description = "The timer is pending.", body = Armed))
)]
pub async fn read(
    State(gateway): Shared,
    call: Call,
    Path(TimerPath { topic, key }): Path<TimerPath>,
    _: Query<NoParameters>,
    _: NoBody,
) -> Outcome<Armed> {
    let route = gateway.upstream.whole_route(&topic.0).await?;
    let brokers = Vec::from_iter(&route.brokers);
    let found = gateway.find_pending(&call, &brokers, &topic.0, &key.0).await?;
    let mut pending = Vec::new();
    for (broker, result) in brokers.iter().zip(&found) {
        pending.extend(result.pending.iter().map(|message| (*broker, message)));
    }
    let count = pending.len() as u64;
    let Some((broker, soonest)) = pending.into_iter().min_by_key(|(_, message)| message.due) else {
        return Err(not_pending(&found, &key.0));
    };
    let details = describe(&gateway, &call, broker, vec![soonest.position]).await?;
    Ok(Json(Armed { soonest: Timer::new(broker, soonest, &details[0]), count }))
}

/// Move a timer, if it is still pending
///
/// What is pending under the key gets the new due time, and keeps its body and its id. Nothing is ever armed.
#[utoipa::path(
    patch,
    path = "/v1/topics/{topic}/timers/{key}",
    operation_id = "move_timer",
    tag = "timers",
    params(TimerPath),
    request_body = NewTime,
    responses((status = 200, description = "The timer has the new due time.", body = Moved))
)]
pub async fn reschedule(
    State(gateway): Shared,
    call: Call,
    Path(TimerPath { topic, key }): Path<TimerPath>,
    _: Query<NoParameters>,
    idempotency: Idempotency,
    body: JsonBody,
) -> Outcome<Moved> {
    let NewTime { delay, at, level } = body.parse().await?;
    let request = NewMessage { delay, at, level, ..NewMessage::default() };
    if !request.is_delayed() {
        return Err(Problem::invalid(NO_DELAY));
    }
    let mut message = request.check_bodiless(&topic.0)?;
    message.add_property(MOVE_KEY, &key.0);
    match act(&gateway, &call, idempotency, message).await? {
        SendReceipt::Moved { count, due_millis } => {
            Ok(Json(Moved { moved: count, due_at: Moment::from_millis(due_millis) }))
        }
        _ => Err(Refusal::malformed_response().into()),
    }
}

/// Cancel a timer
#[utoipa::path(
    delete,
    path = "/v1/topics/{topic}/timers/{key}",
    operation_id = "cancel_timer",
    tag = "timers",
    params(TimerPath, CancelQuery),
    responses((status = 200, description = "What was pending under the key never arrives.", body = Cancelled))
)]
pub async fn cancel(
    State(gateway): Shared,
    call: Call,
    Path(TimerPath { topic, key }): Path<TimerPath>,
    Query(CancelQuery { retries }): Query<CancelQuery>,
    idempotency: Idempotency,
    _: NoBody,
) -> Outcome<Cancelled> {
    let mut message = NewMessage::default().check_bodiless(&topic.0)?;
    message.add_property(CANCEL_KEY, &key.0);
    if retries {
        message.add_property(CANCEL_RETRIES, "true");
    }
    match act(&gateway, &call, idempotency, message).await? {
        SendReceipt::Cancelled { count } => Ok(Json(Cancelled { cancelled: count })),
        _ => Err(Refusal::malformed_response().into()),
    }
}

/// Carries out a cancel or a move.
async fn act(
    gateway: &Gateway,
    call: &Call,
    Idempotency(idempotency_key): Idempotency,
    message: IncomingMessage,
) -> Result<SendReceipt, Problem> {
    if idempotency_key.is_some() {
        return Err(Problem::invalid("a cancel or a move takes no Idempotency-Key: each one is carried out"));
    }
    Ok(gateway.submit(call, &[message]).await?.remove(0).receipts.remove(0))
}

/// Says what the brokers know of a key under which they list nothing.
fn not_pending(found: &[ActionResult], key: &str) -> Problem {
    let fate = if found.iter().any(|result| result.done > 0) {
        "its transaction is still open"
    } else if found.iter().any(|result| result.too_late > 0) {
        "it has been released"
    } else if found.iter().any(|result| result.already_cancelled > 0) {
        "it has been cancelled"
    } else {
        let detail = format!("no message with the key {key:?} was delayed here, or its record has expired");
        return Problem::new(ProblemCode::Unknown, detail);
    };
    Problem::new(ProblemCode::NotPending, format!("the timer {key:?} is not pending: {fate}"))
}
