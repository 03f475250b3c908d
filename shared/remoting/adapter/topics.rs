//! The requests about topics: their settings, their offsets and their rates.

use duemq_core::command::Command;
use duemq_core::reply::{QueueBounds, RATE_WINDOW_SECONDS};
use duemq_core::{Error, ErrorKind};
use duemq_model::admin::TopicsRequest;
use duemq_model::identity::BrokerIdentity;
use duemq_model::message_type::MessageType;
use duemq_model::units::Time;
use serde_json::json;

use super::errors::rejection;
use super::response::{Response, write_json, write_map};
use crate::bodies::{MessageQueue, TopicSettings};
use crate::frame::Frame;

pub(super) fn read_topic_settings(frame: &Frame) -> Result<Command<'static>, Error> {
    let settings = TopicSettings {
        topic_name: frame.text("topic")?.into(),
        read_queue_nums: frame.number("readQueueNums")?,
        write_queue_nums: frame.number("writeQueueNums")?,
        perm: frame.number("perm")?,
        topic_sys_flag: frame.optional_number("topicSysFlag")?.unwrap_or(0),
        ..TopicSettings::default()
    };
    let mut topic = settings.config();
    if let Some(message_type) = read_message_type(frame.get("attributes").unwrap_or_default())? {
        topic.sys_flag = message_type.put_in(topic.sys_flag);
    }
    Ok(Command::SetTopic(topic))
}

/// A request without a body asks for all topics.
pub(super) fn read_report_query(frame: &Frame) -> Result<Command<'static>, Error> {
    let request: Option<TopicsRequest> = if frame.body.is_empty() { None } else { frame.json_body()? };
    Ok(Command::ReportTopics(request.unwrap_or_default()))
}

/// The type that a list of changes to attributes gives, such as `+message.type=DELAY,-other`.
fn read_message_type(changes: &str) -> Result<Option<MessageType>, Error> {
    for change in changes.split(',').map(str::trim) {
        let (key, value) = change.split_once('=').unwrap_or((change, ""));
        if key.strip_prefix('-') == Some(MessageType::ATTRIBUTE) {
            return Ok(Some(MessageType::Mixed));
        }
        if key.trim_start_matches('+') == MessageType::ATTRIBUTE {
            let parsed = value.parse::<MessageType>();
            return parsed.map(Some).map_err(|error| rejection(ErrorKind::NotSupported, error.to_string()));
        }
    }
    Ok(None)
}

/// The key is a topic's name, or `topic@group`.
pub(super) fn read_rates_query<'a>(frame: &'a Frame) -> Result<Command<'a>, Error> {
    let key = frame.text("statsKey")?;
    match (frame.text("statsName")?, key.split_once('@')) {
        ("TOPIC_PUT_NUMS", None) => Ok(Command::ReportRates { topic: key, group: None }),
        ("GROUP_GET_NUMS", Some((topic, group))) => Ok(Command::ReportRates { topic, group: Some(group) }),
        (other, _) => Err(rejection(ErrorKind::Other, format!("the broker keeps no {other:?} for {key:?}"))),
    }
}

pub(super) fn write_topic_offsets(
    response: Response,
    topic: &str,
    queues: &[QueueBounds],
    per_second: f64,
    broker: &BrokerIdentity,
) {
    let rows = queues.iter().zip(0..).map(|(bounds, queue_id)| {
        let offsets = json!({
            "minOffset": bounds.offsets.start,
            "maxOffset": bounds.offsets.end,
            "lastUpdateTimestamp": bounds.last_time.map_or(0, Time::millis),
        });
        (MessageQueue { broker_name: broker.name.as_str(), queue_id, topic }, offsets)
    });
    response.succeed(&[], |out| {
        out.extend_from_slice(br#"{"offsetTable":"#);
        write_map(out, rows);
        out.extend_from_slice(br#","topicPutTps":"#);
        write_json(out, &per_second);
        out.push(b'}');
    });
}

/// `sums` has a count of messages for each of the three windows.
pub(super) fn write_rates(response: Response, sums: [u64; 3]) {
    let [minute, hour, day] = std::array::from_fn(|window| {
        let per_second = sums[window] as f64 / RATE_WINDOW_SECONDS[window] as f64;
        json!({ "sum": sums[window], "tps": per_second, "avgpt": 0.0 })
    });
    response.with_json(&json!({ "statsMinute": minute, "statsHour": hour, "statsDay": day }));
}
