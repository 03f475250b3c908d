//! The requests about offsets: how far a group has read, where a queue starts and ends, and resets.

use duemq_core::command::{Command, MissingOffset, QueueName, ResetOffsets, ResetTarget};
use duemq_core::reply::NewOffsets;
use duemq_model::identity::BrokerIdentity;
use duemq_model::units::Time;
use serde_json::json;

use super::quirks;
use super::response::{Response, write_json, write_map};
use crate::bodies::MessageQueue;
use crate::frame::{FieldError, Frame};

/// As the time of a reset, this means the end of each queue.
const LATEST: i64 = -1;

/// The queue that a request's fields name.
pub(super) fn read_queue<'a>(frame: &'a Frame) -> Result<QueueName<'a>, FieldError> {
    Ok(QueueName { topic: frame.text("topic")?, id: frame.number("queueId")? })
}

pub(super) fn read_offset_query<'a>(frame: &'a Frame) -> Result<Command<'a>, FieldError> {
    let if_missing = if frame.get("setZeroIfNotFound") == Some("false") {
        MissingOffset::Report
    } else if quirks::is_from_go(frame) || quirks::is_from_cpp(frame) {
        // Left to choose, Go up to 2.1.1 would never take the queue. Nor would C++ if it starts at a time,
        // and later Go reads its local time as UTC.
        MissingOffset::BrokerChooses
    } else {
        MissingOffset::ClientMayChoose
    };
    Ok(Command::ReadOffset { group: frame.text("consumerGroup")?, queue: read_queue(frame)?, if_missing })
}

pub(super) fn read_commit<'a>(frame: &'a Frame) -> Result<Command<'a>, FieldError> {
    Ok(Command::CommitOffset {
        queue: read_queue(frame)?,
        group: frame.text("consumerGroup")?,
        offset: frame.number("commitOffset")?,
    })
}

/// The upper boundary is the last message at or before the time, and so the last one
/// before the next millisecond.
pub(super) fn read_search<'a>(frame: &'a Frame) -> Result<Command<'a>, FieldError> {
    let is_upper = frame.get("boundaryType").is_some_and(|boundary| boundary.eq_ignore_ascii_case("upper"));
    let time = Time::from_millis(frame.number("timestamp")?).plus_millis(is_upper.into());
    Ok(Command::SearchOffset { queue: read_queue(frame)?, time, or_before: is_upper })
}

pub(super) fn read_reset<'a>(frame: &'a Frame) -> Result<Command<'a>, FieldError> {
    let group = frame.text("group")?;
    let topic = frame.text("topic")?;
    // Admin tools write -1 for a queue or an offset that they do not mean.
    let queue_id = frame.optional_number::<i32>("queueId")?.filter(|&id| id >= 0);
    let stated_millis = frame.number("timestamp")?;
    let offset = frame.optional_number::<i64>("offset")?.and_then(|offset| u64::try_from(offset).ok());
    let target = match offset {
        Some(offset) if queue_id.is_some() => ResetTarget::Offset(offset),
        _ if stated_millis == LATEST => ResetTarget::Offset(u64::MAX),
        _ => ResetTarget::Time(Time::from_millis(stated_millis)),
    };
    let may_skip = frame.get("isForce") != Some("false");
    Ok(Command::ResetOffsets(ResetOffsets { group, topic, queue_id, target, stated_millis, may_skip }))
}

pub(super) fn read_group_offsets_query<'a>(frame: &'a Frame) -> Result<Command<'a>, FieldError> {
    Ok(Command::ReportGroupOffsets {
        group: frame.text("consumerGroup")?,
        topic: frame.get("topic").filter(|topic| !topic.trim().is_empty()),
    })
}

pub(super) fn write_earliest_time(response: Response, time: Option<Time>) {
    response.with_fields(&[("timestamp", time.map_or(-1, Time::millis).into())]);
}

/// The body of a reset's response, and of the request that tells its consumers.
pub(super) fn write_new_offsets(out: &mut Vec<u8>, new: NewOffsets, broker: &BrokerIdentity) {
    let rows = new.offsets.iter().map(|&(queue_id, offset)| {
        (MessageQueue { broker_name: broker.name.as_str(), queue_id, topic: new.topic }, offset)
    });
    out.extend_from_slice(br#"{"offsetTable":"#);
    write_map(out, rows);
    out.push(b'}');
}

/// The C++ client reads only real JSON, and so gets a list in place of the map.
pub(super) fn write_new_offsets_for_cpp(out: &mut Vec<u8>, new: NewOffsets, broker: &BrokerIdentity) {
    let rows = new.offsets.iter().map(|(queue_id, offset)| {
        json!({ "brokerName": broker.name, "offset": offset, "queueId": queue_id, "topic": new.topic })
    });
    write_json(out, &json!({ "offsetTable": Vec::from_iter(rows) }));
}
