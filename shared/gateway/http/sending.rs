//! Sending messages: now, after a delay, at a time or at a level.

use std::collections::BTreeMap;

use axum::extract::State;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use duemq_host::clock::wall_time;
use duemq_model::limits::LEVELS;
use duemq_model::message_type::MessageType;
use duemq_model::properties::{
    BORN_AT_GATEWAY, DEDUP_KEY, DELAY, DELAY_MILLIS, DELIVER_MILLIS, TIMERS, has_own_prefix,
};
use duemq_remoting::gateway::SendReceipt;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::extract::{self, Idempotency, Json, JsonBody, NoParameters, Object, Path, Query, list_of_up_to};
use super::values::{IdempotencyKey, Key, Moment, Span, TopicPath};
use super::{Outcome, Problem, Shared};
use crate::call::Call;
use crate::limits::{KEYS, MESSAGES_PER_POST};
use crate::message::IncomingMessage;
use crate::proto::{Message, Resource, SystemProperties, Timestamp};
use crate::refusal::Refusal;
use crate::service::{Gateway, Stored};

/// The start of 2002. An earlier due time is more likely a variable that was never set.
const DUE_MILLIS_MIN: i64 = 1_009_843_200_000;

/// A message to send. It has one of `body` and `body_base64`, and at most one of `delay`, `at` and `level`.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMessage {
    /// The body, as text.
    #[schema(min_length = 1)]
    pub body: Option<String>,
    /// The body, as bytes in Base64.
    #[schema(min_length = 1)]
    pub body_base64: Option<String>,
    /// It is due this long after it reaches the broker.
    pub delay: Option<Span>,
    /// It is due at this time. A time in the past means now.
    pub at: Option<Moment>,
    /// It is due after the delay of this level.
    #[schema(minimum = 1, maximum = 64)]
    pub level: Option<u8>,
    /// What consumers can filter it by.
    pub tag: Option<String>,
    /// What it can be read, moved and cancelled by while it is pending.
    #[serde(default, deserialize_with = "list_of_up_to::<KEYS, _, _>")]
    #[schema(max_items = 128)]
    pub keys: Vec<Key>,
    /// An ordered consumer group gets the messages of one message group in order.
    pub message_group: Option<String>,
    /// The application's own names and values.
    #[serde(default, deserialize_with = "extract::properties")]
    pub properties: BTreeMap<String, String>,
    /// The same as the header `Idempotency-Key`, for this message alone.
    pub idempotency_key: Option<IdempotencyKey>,
}

/// Messages that are sent together. They have one message group, or none.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewBatch {
    #[serde(deserialize_with = "list_of_up_to::<MESSAGES_PER_POST, _, _>")]
    #[schema(value_type = Vec<NewMessage>, min_items = 1, max_items = 1000)]
    messages: Vec<Object<NewMessage>>,
}

/// One message, or a batch.
#[derive(Deserialize, ToSchema)]
#[serde(untagged)]
pub enum SendRequest {
    Batch(NewBatch),
    One(Box<NewMessage>),
}

/// What has become of a message that was sent.
#[derive(Serialize, ToSchema)]
pub struct Receipt {
    id: String,
    /// A message without a delay has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    due_at: Option<Moment>,
    /// Whether an earlier message had the idempotency key. Nothing was stored then, and this is its receipt.
    repeated: bool,
}

/// A receipt for each message, in their order.
#[derive(Serialize, ToSchema)]
pub struct Receipts {
    messages: Vec<Receipt>,
}

/// Send one message or many
#[utoipa::path(
    post,
    path = "/v1/topics/{topic}/messages",
    operation_id = "send",
    tag = "messages",
    params(TopicPath, ("Idempotency-Key" = Option<IdempotencyKey>, Header, nullable = false)),
    request_body = SendRequest,
    responses((status = 200, description = "The messages are stored.", body = Receipts))
)]
pub async fn send(
    State(gateway): Shared,
    call: Call,
    Path(TopicPath { topic }): Path<TopicPath>,
    _: Query<NoParameters>,
    Idempotency(idempotency_key): Idempotency,
    body: JsonBody,
) -> Outcome<Receipts> {
    let messages = match SendRequest::read(&body).await? {
        SendRequest::One(message) => vec![message.check(&topic.0, idempotency_key)?],
        SendRequest::Batch(batch) => batch.check(&topic.0, idempotency_key)?,
    };
    Ok(Json(Receipts { messages: store(&gateway, &call, &messages).await? }))
}

/// Stores messages that consumers are to get.
pub async fn store(
    gateway: &Gateway,
    call: &Call,
    messages: &[IncomingMessage],
) -> Result<Vec<Receipt>, Problem> {
    let receipts =
        gateway.submit(call, messages).await?.into_iter().flat_map(|Stored { receipts, .. }| receipts);
    messages
        .iter()
        .zip(receipts)
        .map(|(message, receipt)| Receipt::new(message.id.clone(), receipt))
        .collect()
}

impl SendRequest {
    /// Serde's own choice between the two would lose the cause of an error.
    async fn read(body: &JsonBody) -> Result<SendRequest, Problem> {
        #[derive(Deserialize)]
        struct Outline {
            messages: Option<IgnoredAny>,
        }

        Ok(match body.parse::<Outline>().await?.messages {
            Some(_) => SendRequest::Batch(body.parse().await?),
            None => SendRequest::One(body.parse().await?),
        })
    }
}

impl NewBatch {
    /// The batch's idempotency key counts for each message, with that message's number after it.
    fn check(self, topic: &str, batch_key: Option<IdempotencyKey>) -> Result<Vec<IncomingMessage>, Problem> {
        if self.messages.is_empty() {
            return Err(Problem::invalid("messages: a batch has at least one"));
        }
        let check = |(number, Object(message)): (usize, Object<NewMessage>)| {
            let key = batch_key.as_ref().map(|key| IdempotencyKey(format!("{}#{number}", key.0)));
            let checked = message.check(topic, key);
            checked.map_err(|problem| {
                Problem::new(problem.code, format!("messages[{number}]: {}", problem.detail))
            })
        };
        self.messages.into_iter().enumerate().map(check).collect()
    }
}

impl NewMessage {
    /// Gives the message the broker's form, with a new id. `key_in_header` is the request's idempotency key.
    pub fn check(
        mut self,
        topic: &str,
        key_in_header: Option<IdempotencyKey>,
    ) -> Result<IncomingMessage, Problem> {
        let body = match (self.body.take(), self.body_base64.take()) {
            (Some(text), None) => text.into_bytes(),
            (None, Some(encoded)) => {
                STANDARD.decode(encoded).map_err(|error| Problem::invalid(format!("body_base64: {error}")))?
            }
            _ => return Err(Problem::invalid("a message has one of body and body_base64")),
        };
        if body.is_empty() {
            return Err(Problem::invalid("the body is empty"));
        }
        let idempotency_key = match (self.idempotency_key.take(), key_in_header) {
            (Some(_), Some(_)) => {
                return Err(Problem::invalid("give idempotency_key or Idempotency-Key, not both"));
            }
            (in_body, in_header) => in_body.or(in_header),
        };
        let mut message = self.with_body(topic, body)?;
        if let Some(key) = idempotency_key {
            message.add_property(DEDUP_KEY, &key.0);
        }
        Ok(message)
    }

    /// The same for a cancel or a move, which has no body.
    pub fn check_bodiless(self, topic: &str) -> Result<IncomingMessage, Problem> {
        self.with_body(topic, Vec::new())
    }

    fn with_body(self, topic: &str, body: Vec<u8>) -> Result<IncomingMessage, Problem> {
        let timing = self.timing()?;
        let is_brokers = |name: &&String| has_own_prefix(name) || TIMERS.contains(&name.as_str());
        if let Some(name) = self.properties.keys().find(is_brokers) {
            let detail =
                format!("the property {name:?} is the broker's own: use this API's fields and paths");
            return Err(Problem::invalid(detail));
        }
        if let Some((name, _)) = self.properties.iter().find(|(_, value)| value.is_empty()) {
            return Err(Problem::invalid(format!(
                "the property {name:?} is empty, and would not be delivered"
            )));
        }
        let system = SystemProperties {
            message_id: format!("{:032X}", fastrand::u128(..)),
            born_time: Some(Timestamp::from_millis(wall_time().millis())),
            tag: self.tag,
            keys: self.keys.into_iter().map(|key| key.0).collect(),
            message_group: self.message_group,
            ..SystemProperties::default()
        };
        let mut message = IncomingMessage::new(Message {
            topic: Resource::named(topic),
            user_properties: self.properties,
            system: Some(system),
            body: body.into(),
        })?;
        if let Some((name, value)) = timing {
            message.message_type = MessageType::Delay;
            message.add_property(name, &value.to_string());
        }
        if self.at.is_some() {
            message.add_property(BORN_AT_GATEWAY, "true");
        }
        Ok(message)
    }

    pub fn is_delayed(&self) -> bool {
        self.delay.is_some() || self.at.is_some() || self.level.is_some()
    }

    /// The property that asks for the message's delay, and its value.
    fn timing(&self) -> Result<Option<(&'static str, i64)>, Problem> {
        match (self.delay, self.at.map(|time| time.0.millis_rounded_up()), self.level) {
            (None, None, None) => Ok(None),
            (Some(delay), None, None) => Ok(Some((DELAY_MILLIS, delay.millis() as i64))),
            (None, Some(millis @ DUE_MILLIS_MIN..), None) => Ok(Some((DELIVER_MILLIS, millis))),
            (None, Some(_), None) => Err(Problem::invalid("at: a time before 2002 is taken for a mistake")),
            (None, None, Some(level)) if (1..=LEVELS).contains(&level.into()) => {
                Ok(Some((DELAY, level.into())))
            }
            (None, None, Some(_)) => {
                Err(Problem::invalid(format!("level: write a number from 1 to {LEVELS}")))
            }
            _ => Err(Problem::invalid("give only one of delay, at and level")),
        }
    }
}

impl Receipt {
    fn new(id: String, receipt: SendReceipt) -> Result<Receipt, Problem> {
        let due_at = match receipt {
            SendReceipt::Queued { .. } => None,
            SendReceipt::Parked { due_millis, .. } => Some(Moment::from_millis(due_millis)),
            SendReceipt::Repeated { id, first } => {
                return Ok(Receipt { repeated: true, ..Receipt::new(id, *first)? });
            }
            _ => return Err(Refusal::malformed_response().into()),
        };
        Ok(Receipt { id, due_at, repeated: false })
    }
}
