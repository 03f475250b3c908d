//! The requests about topics: their settings, their offsets and their rates.

use duemq_core::command::{Command, RateSubject, RateUnit};
use duemq_core::reply::{QueueBounds, Rate};
use duemq_core::{Error, ErrorKind};
use duemq_model::admin::TopicsRequest;
use duemq_model::identity::BrokerIdentity;
use duemq_model::state::TopicConfig;
use duemq_model::units::Time;
use serde::Deserialize;
use serde_json::json;

use super::attributes;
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
        order: frame.is_true("order"),
        ..TopicSettings::default()
    };
    let changes = attributes::split(frame.get("attributes").unwrap_or_default());
    Ok(Command::SetTopic(with_attributes(settings.config(), changes)?))
}

pub(super) fn read_topic_list(frame: &Frame) -> Result<Command<'static>, Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct CreateTopicListRequestBody {
        topic_config_list: Vec<TopicSettings>,
    }
    let config_of = |settings: &TopicSettings| {
        let changes = settings.attributes.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        with_attributes(settings.config(), changes)
    };
    let list = frame.json_body::<CreateTopicListRequestBody>()?.topic_config_list;
    Ok(Command::SetTopics(list.iter().map(config_of).collect::<Result<_, _>>()?))
}

fn with_attributes<'a>(
    mut topic: TopicConfig,
    changes: impl Iterator<Item = (&'a str, &'a str)>,
) -> Result<TopicConfig, Error> {
    if let Some(message_type) = attributes::read_for_topic(changes)? {
        topic.sys_flag = message_type.put_in(topic.sys_flag);
    }
    Ok(topic)
}

/// A request without a body asks for all topics.
pub(super) fn read_report_query(frame: &Frame) -> Result<Command<'static>, Error> {
    let request: Option<TopicsRequest> = if frame.body.is_empty() { None } else { frame.json_body()? };
    Ok(Command::ReportTopics(request.unwrap_or_default()))
}

/// The key is a topic's name, `topic@group`, or for the whole broker, the cluster's name.
pub(super) fn read_rates_query<'a>(frame: &'a Frame) -> Result<Command<'a>, Error> {
    let name = frame.text("statsName")?;
    let key = frame.text("statsKey")?;
    let subject = match (name, key.split_once('@')) {
        ("BROKER_PUT_NUMS", _) => RateSubject::Stored,
        ("BROKER_GET_NUMS", _) => RateSubject::Delivered,
        ("TOPIC_PUT_NUMS" | "TOPIC_PUT_SIZE", None) => RateSubject::Entered { topic: key },
        ("GROUP_GET_NUMS" | "GROUP_GET_SIZE", Some((topic, group))) => {
            RateSubject::DeliveredTo { topic, group }
        }
        ("SNDBCK_PUT_NUMS", Some((topic, group))) => RateSubject::SentBackBy { topic, group },
        _ => return Err(rejection(ErrorKind::Other, format!("the broker keeps no {name:?} for {key:?}"))),
    };
    let unit = if name.ends_with("_SIZE") { RateUnit::Bytes } else { RateUnit::Messages };
    Ok(Command::ReportRates { subject, unit })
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

pub(super) fn write_rates(response: Response, rates: [Rate; 3]) {
    let [minute, hour, day] =
        rates.map(|rate| json!({ "sum": rate.sum, "tps": rate.per_second, "avgpt": 0.0 }));
    response.with_json(&json!({ "statsMinute": minute, "statsHour": hour, "statsDay": day }));
}
