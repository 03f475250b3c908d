//! RocketMQ's requests for leases, which it calls POP.
//!
//! A POP client makes each handle itself, from the fields of the response and the message's place. So a
//! lease's id travels in two of those fields: its time in `popTime`, and its nonce in `reviveQid`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use duemq_core::command::{Command, LeaseName, Peek, Receive, Settle};
use duemq_core::reply::{GivenLease, Messages, Received, Settled};
use duemq_core::{Error, ErrorKind};
use duemq_model::admin::{LeaseAction, LeaseStatus, ReceiveRequest};
use duemq_model::identity::BrokerIdentity;
use duemq_model::lease::LeaseId;
use duemq_model::limits;
use duemq_model::names::RETRY_PREFIX;
use serde::Deserialize;

use super::errors::rejection;
use super::response::Response;
use super::{consume, leases};
use crate::bodies::{SQL_FILTER, TAG_FILTER};
use crate::codes::result;
use crate::frame::{FieldError, Frame, Value};

/// The `initMode` of a consumer that starts at the oldest message.
const FROM_FIRST: &str = "0";
/// In the lists of offsets, this marks a queue of the topic itself. RocketMQ's other marks are for retry
/// topics, which leases do not need.
const PLAIN_TOPIC_MARK: u8 = 0;

pub(super) fn read_pop(frame: &Frame) -> Result<Command<'static>, Error> {
    let mut receive = read_wait(frame)?;
    receive.request.max_messages = frame.number("maxMsgNums")?;
    receive.request.invisible_ms = frame.number("invisibleTime")?;
    receive.request.attempt_id = frame.get("attemptId").map(String::from);
    receive.request.filter = frame.get("exp").unwrap_or_default().into();
    receive.request.is_sql = match frame.get("expType") {
        None | Some("" | TAG_FILTER) => false,
        Some(SQL_FILTER) => true,
        Some(other) => return Err(duemq_core::error::FilterError::UnknownLanguage(other.into()).into()),
    };
    receive.starts_at_first = frame.get("initMode") == Some(FROM_FIRST);
    receive.has_own_retry_limit = frame.language == "JAVA";
    Ok(Command::Receive(receive))
}

pub(super) fn read_notification(frame: &Frame) -> Result<Command<'static>, FieldError> {
    Ok(Command::AwaitMessages(read_wait(frame)?))
}

/// The client's `bornTime` is not looked at, so a consumer whose clock is slow still gets its wait.
fn read_wait(frame: &Frame) -> Result<Box<Receive>, FieldError> {
    let request = ReceiveRequest {
        group: frame.text("consumerGroup")?.into(),
        topic: frame.text("topic")?.into(),
        wait_ms: frame.optional_number::<i64>("pollTime")?.unwrap_or(0).max(0).cast_unsigned(),
        is_ordered: frame.is_true("order"),
        ..ReceiveRequest::default()
    };
    Ok(Box::new(Receive {
        request,
        queue_id: read_queue_id(frame)?,
        skips_retry_topic: true,
        ..Receive::default()
    }))
}

/// A negative number stands for all queues.
fn read_queue_id(frame: &Frame) -> Result<Option<i64>, FieldError> {
    Ok(Some(frame.number("queueId")?).filter(|&id| id >= 0))
}

pub(super) fn read_peek<'a>(frame: &'a Frame) -> Result<Command<'a>, FieldError> {
    Ok(Command::Peek(Peek {
        group: frame.text("consumerGroup")?,
        topic: frame.text("topic")?,
        queue_id: read_queue_id(frame)?,
        max_messages: frame.number("maxMsgNums")?,
    }))
}

pub(super) fn read_acknowledgement(frame: &Frame) -> Result<Command<'static>, Error> {
    read_settle(frame, LeaseAction::Acknowledge)
}

pub(super) fn read_change(frame: &Frame) -> Result<Command<'static>, Error> {
    let invisible_ms = frame.number("invisibleTime")?;
    read_settle(frame, LeaseAction::Extend { invisible_ms, is_uncounted: frame.is_true("suspend") })
}

fn read_settle(frame: &Frame, action: LeaseAction) -> Result<Command<'static>, Error> {
    let lease = LeaseName::Parts {
        topic: frame.text("topic")?.into(),
        queue_id: frame.number("queueId")?,
        offset: frame.number("offset")?,
        id: id_in(frame.text("extraInfo")?)
            .ok_or_else(|| rejection(ErrorKind::Other, "extraInfo is no POP handle"))?,
    };
    Ok(Command::Settle(Settle { group: frame.text("consumerGroup")?.into(), leases: vec![lease], action }))
}

/// A handle begins with a start offset, `popTime`, `invisibleTime` and `reviveQid`.
fn id_in(handle: &str) -> Option<LeaseId> {
    let mut words = handle.split(' ');
    Some(LeaseId { given_millis: words.nth(1)?.parse().ok()?, nonce: words.nth(1)?.parse().ok()? })
}

#[derive(Deserialize)]
struct BatchAcknowledgement {
    acks: Vec<AcknowledgedOffsets>,
}

#[derive(Deserialize)]
struct AcknowledgedOffsets {
    #[serde(rename = "c")]
    group: String,
    #[serde(rename = "t")]
    topic: String,
    #[serde(rename = "q")]
    queue_id: u16,
    #[serde(rename = "so")]
    start_offset: u64,
    #[serde(rename = "pt")]
    given_millis: i64,
    #[serde(rename = "rq")]
    nonce: u32,
    /// In Base64, a bit for each offset from the start, the lowest first.
    #[serde(rename = "b")]
    bits: String,
}

pub(super) fn read_batch_acknowledgement(frame: &Frame) -> Result<Command<'static>, Error> {
    let BatchAcknowledgement { acks } = frame.json_body()?;
    let group = acks.first().map(|first| first.group.clone()).unwrap_or_default();
    let mut leases = Vec::new();
    for ack in acks {
        let is_sound = ack.group == group && ack.topic.len() <= RETRY_PREFIX.len() + limits::GROUP_NAME;
        let Some(bits) = STANDARD.decode(&ack.bits).ok().filter(|_| is_sound) else {
            return Err(rejection(
                ErrorKind::Other,
                "a batch acknowledges bits in Base64, of one group's topics",
            ));
        };
        let set_bits =
            bits.iter().zip((0..).step_by(8)).filter(|&(&byte, _)| byte != 0).flat_map(|(byte, first)| {
                (0..8).filter(move |bit| byte >> bit & 1 != 0).map(move |bit: u64| first + bit)
            });
        let named = set_bits.map(|distance| LeaseName::Parts {
            topic: ack.topic.clone(),
            queue_id: ack.queue_id,
            offset: ack.start_offset.saturating_add(distance),
            id: LeaseId { given_millis: ack.given_millis, nonce: ack.nonce },
        });
        // One more than the limit is enough for the core to refuse the request.
        leases.extend(named.take(limits::HANDLES_PER_REQUEST + 1 - leases.len()));
    }
    Ok(Command::Settle(Settle { group, leases, action: LeaseAction::Acknowledge }))
}

/// Clients insist on these three fields in every response to a pop, a peek or a change.
fn lease_fields(id: LeaseId, invisible_millis: i64) -> Vec<(&'static str, Value<'static>)> {
    let nonce = i64::from(id.nonce);
    vec![
        ("popTime", id.given_millis.into()),
        ("invisibleTime", invisible_millis.into()),
        ("reviveQid", nonce.into()),
    ]
}

pub(super) fn write_popped(response: Response, received: &Received, broker: &BrokerIdentity) {
    let list = |offsets_of: fn(&[GivenLease]) -> &[GivenLease]| {
        let by_queue = received.leases.chunk_by(|one, other| one.queue == other.queue).map(|leases| {
            let offsets: Vec<_> = offsets_of(leases).iter().map(|lease| lease.offset.to_string()).collect();
            format!("{PLAIN_TOPIC_MARK} {} {}", leases[0].queue.id, offsets.join(","))
        });
        Vec::from_iter(by_queue).join(";")
    };
    let start_offsets = list(|leases| &leases[..1]);
    let all_offsets = list(|leases| leases);
    let mut fields: Vec<(_, Value)> = lease_fields(received.id, received.invisible.as_millis() as i64);
    fields.push(("restNum", received.backlog.into()));
    if received.leases.is_empty() {
        return response.write(result::POLL_TIMED_OUT, "NO_NEW_MESSAGE", &fields, |_| {});
    }
    fields.push(("startOffsetInfo", start_offsets.as_str().into()));
    fields.push(("msgOffsetInfo", all_offsets.as_str().into()));
    response.write(result::SUCCESS, "FOUND", &fields, |out| leases::write_leased(out, received, broker));
}

pub(super) fn write_peeked(response: Response, messages: Messages, broker: &BrokerIdentity) {
    let mut fields = lease_fields(LeaseId::default(), 0);
    fields.push(("restNum", 0.into()));
    let code = if messages.iter().next().is_some() { result::SUCCESS } else { result::NOTHING_NEW };
    response.write(code, "", &fields, |out| consume::write_messages(out, messages, broker));
}

/// An extension keeps the lease's id, so its `invisibleTime` counts from the first `popTime`.
pub(super) fn write_settled(response: Response, settled: &Settled) {
    let id = settled.first_id;
    let fields = lease_fields(id, settled.deadline_millis.saturating_sub(id.given_millis));
    let refused = settled.statuses.iter().filter(|&&status| status != LeaseStatus::Done).count();
    if refused == 0 {
        return response.with_fields(&fields);
    }
    let total = settled.statuses.len();
    let cause = format!(
        "{refused} of {total} handles name no open lease: their messages are settled, or given out again"
    );
    response.write(result::NO_SUCH_LEASE, &cause, &fields, |_| {});
}

/// The setting `maxReconsumeTimes` in a consumer's report on itself, which is not quite JSON.
pub(super) fn max_retries_in(report: &[u8]) -> Option<i32> {
    const KEY: &[u8] = b"\"maxReconsumeTimes\":\"";
    let value = &report[memchr::memmem::find(report, KEY)? + KEY.len()..];
    str::from_utf8(&value[..memchr::memchr(b'"', value)?]).ok()?.parse().ok()
}
