//! The requests about topics: their settings, their offsets and their rates.

use duemq_core::command::Command;
use duemq_core::reply::{QueueBounds, RATE_WINDOW_SECONDS};
use duemq_core::{Error, ErrorKind};
use duemq_model::identity::BrokerIdentity;
use duemq_model::units::Time;
use serde_json::json;

use super::errors::rejection;
use super::response::{Response, write_json, write_map};
use crate::bodies::{MessageQueue, TopicSettings};
use crate::frame::{FieldError, Frame};

pub(super) fn read_topic_settings(frame: &Frame) -> Result<Command<'static>, FieldError> {
    let settings = TopicSettings {
        topic_name: frame.text("topic")?.into(),
        read_queue_nums: frame.number("readQueueNums")?,
        write_queue_nums: frame.number("writeQueueNums")?,
        perm: frame.number("perm")?,
        topic_sys_flag: frame.optional_number("topicSysFlag")?.unwrap_or(0),
        ..TopicSettings::default()
    };
    Ok(Command::SetTopic(settings.config()))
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
