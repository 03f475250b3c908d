//! The requests that read messages: pulls, send-backs and queries.

use std::time::Duration;

use duemq_core::command::{
    Command, FilterExpression, FilterLanguage, MessageQuery, Pull, PullFilter, SendBack,
};
use duemq_core::reply::{DataVersion, Messages, PullStatus, Pulled};
use duemq_model::identity::BrokerIdentity;
use duemq_model::units::{Position, Time};

use super::response::Response;
use super::{offsets, quirks};
use crate::bodies::{SQL_FILTER, TAG_FILTER};
use crate::codes::{pull_flag, result};
use crate::frame::{FieldError, Frame};
use crate::message::write_message;

pub(super) fn read_pull<'a>(frame: &'a Frame) -> Result<Command<'a>, FieldError> {
    let queue = offsets::read_queue(frame)?;
    let group = frame.text("consumerGroup")?;
    let flags: i32 = frame.number("sysFlag")?;
    let has = |flag| flags & flag != 0;
    let filter = if has(pull_flag::SUBSCRIPTION) { own_filter(frame) } else { subscribed_filter(frame)? };
    let hold_millis = if has(pull_flag::HOLD) { frame.number("suspendTimeoutMillis")? } else { 0 };
    Ok(Command::Pull(Pull {
        group,
        queue,
        filter,
        hold: Duration::from_millis(hold_millis),
        offset: frame.number("queueOffset")?,
        max_messages: frame.number("maxMsgNums")?,
        commit_offset: if has(pull_flag::COMMIT) { Some(frame.number("commitOffset")?) } else { None },
    }))
}

fn own_filter<'a>(frame: &'a Frame) -> PullFilter<'a> {
    PullFilter::Own(FilterExpression {
        language: filter_language(frame.get("expressionType").unwrap_or_default()),
        text: frame.get("subscription").unwrap_or_default(),
    })
}

/// The Go client up to 2.1.1 does not filter by tag itself, and its requests look like
/// those of later versions.
fn subscribed_filter<'a>(frame: &'a Frame) -> Result<PullFilter<'a>, FieldError> {
    let is_from_go = quirks::is_from_go(frame);
    let language = match frame.get("expressionType") {
        Some(SQL_FILTER) => Some(FilterLanguage::Sql),
        // Go says TAG for an SQL92 filter too.
        Some(TAG_FILTER) if !is_from_go => Some(FilterLanguage::Tags),
        _ => None,
    };
    let version = frame.optional_number("subVersion")?.unwrap_or(0);
    Ok(PullFilter::Subscribed { version, language, relies_on_broker: is_from_go })
}

/// The language that an `expressionType` names. Older clients name none.
pub(super) fn filter_language<Text: AsRef<str>>(name: Text) -> FilterLanguage<Text> {
    match name.as_ref() {
        "" | TAG_FILTER => FilterLanguage::Tags,
        SQL_FILTER => FilterLanguage::Sql,
        _ => FilterLanguage::Other(name),
    }
}

pub(super) fn read_send_back<'a>(frame: &'a Frame) -> Result<Command<'a>, FieldError> {
    Ok(Command::SendBack(SendBack {
        group: frame.text("group")?,
        position: Position(frame.number("offset")?),
        level: frame.number("delayLevel")?,
        max_retries: frame.optional_number("maxReconsumeTimes")?.filter(|&max| max >= 0),
    }))
}

/// Clients try any id as an offset id first, so the position may be any number, even a negative one.
pub(super) fn read_view(frame: &Frame) -> Result<Command<'static>, FieldError> {
    Ok(Command::ViewMessage(Position(frame.number::<i64>("offset")?.cast_unsigned())))
}

pub(super) fn read_query<'a>(frame: &'a Frame) -> Result<Command<'a>, FieldError> {
    let topic = frame.text("topic")?;
    let key = frame.text("key")?;
    let first = Time::from_millis(frame.number("beginTimestamp")?);
    let last = Time::from_millis(frame.number("endTimestamp")?);
    Ok(Command::QueryMessages(MessageQuery {
        topic,
        key,
        is_id: frame.is_true("_UNIQUE_KEY_QUERY") || frame.get("indexType") == Some("U"),
        times: first..last.plus_millis(1),
        max_messages: frame.number("maxNum")?,
    }))
}

pub(super) fn write_pulled(response: Response, pulled: &Pulled, broker: &BrokerIdentity) {
    let (code, remark) = match pulled.status {
        PullStatus::Found => (result::SUCCESS, "FOUND"),
        PullStatus::NoMatch => (result::PULL_AGAIN, "NO_MATCHED_MESSAGE"),
        PullStatus::NothingNew => (result::NOTHING_NEW, "NO_NEW_MESSAGE"),
        PullStatus::OffsetOutOfRange => (result::OFFSET_MOVED, "OFFSET_OUT_OF_RANGE"),
        PullStatus::TopicDeleted => (result::NO_SUCH_TOPIC, "the topic has been deleted"),
    };
    let fields = [
        ("nextBeginOffset", pulled.next_offset.into()),
        ("minOffset", pulled.readable.start.into()),
        ("maxOffset", pulled.readable.end.into()),
        ("suggestWhichBrokerId", 0.into()),
    ];
    response.write(code, remark, &fields, |out| write_messages(out, pulled.messages, broker));
}

pub(super) fn write_query_result(
    response: Response,
    messages: Messages,
    version: DataVersion,
    broker: &BrokerIdentity,
) {
    let fields = [
        ("indexLastUpdateTimestamp", version.time.millis().into()),
        ("indexLastUpdatePhyoffset", version.committed.0.into()),
    ];
    response.succeed(&fields, |out| write_messages(out, messages, broker));
}

/// Writes the messages one after another, as consumers read them.
pub(super) fn write_messages(out: &mut Vec<u8>, messages: Messages, broker: &BrokerIdentity) {
    for message in messages.iter() {
        write_message(&message, broker, messages.topics, out);
    }
}
