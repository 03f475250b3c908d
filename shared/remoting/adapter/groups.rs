//! The requests about groups: heartbeats, locks, settings, and who is connected.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use duemq_core::command::{
    ChangeLocks, Command, ConsumeSettings, ConsumerRegistration, FilterExpression, Heartbeat, LockAction,
    NamedQueue, StartingPoint, Subscription,
};
use duemq_core::reply::{ClientConnection, Consumers, SubscriptionInForce};
use duemq_core::{Error, ErrorKind, RequestTag};
use duemq_model::properties::{tag_hash, tags};
use duemq_model::state::GroupConfig;
use serde::{Deserialize, Serialize};

use super::attributes;
use super::consume::filter_language;
use super::errors::rejection;
use super::quirks::{self, TagFlag};
use super::request::RequestContext;
use super::response::Response;
use crate::bodies::{
    BROADCASTING, CLUSTERING, ConsumerData, FROM_FIRST, FROM_LAST, FROM_TIME, GroupSettings, HeartbeatData,
    LockRequestBody, PULLING, PUSHED, SQL_FILTER, SubscriptionData, TAG_FILTER,
};
use crate::frame::{FieldError, Frame};
use crate::retry_policy::RetryPolicy;

/// The values of Java's three enums in their order, because the C++ client gives their numbers.
const CONSUME_TYPES: [&str; 2] = [PULLING, PUSHED];
const MESSAGE_MODELS: [&str; 2] = [BROADCASTING, CLUSTERING];
const STARTING_POINTS: [&str; 6] = [
    FROM_LAST,
    "CONSUME_FROM_LAST_OFFSET_AND_FROM_MIN_WHEN_BOOT_FIRST",
    "CONSUME_FROM_MIN_OFFSET",
    "CONSUME_FROM_MAX_OFFSET",
    FROM_FIRST,
    FROM_TIME,
];

/// Also notes in `tag` whether the response has to ask for the subscriptions.
pub(super) fn read_heartbeat(
    frame: &Frame,
    context: &RequestContext,
    tag: &mut RequestTag,
) -> Result<Command<'static>, FieldError> {
    let body: HeartbeatData = frame.json_body()?;
    TagFlag::LacksSubscriptions.set_if(body.without_sub, tag);
    let producers = body.producer_data_set.unwrap_or_default();
    let consumers = body.consumer_data_set.unwrap_or_default();
    Ok(Command::Heartbeat(Heartbeat {
        client_id: body.client_id,
        language: frame.language.to_string(),
        version: frame.version,
        relies_on_broker_filters: quirks::is_from_go(frame),
        path: if consumers.is_empty() { None } else { (context.find_path)() },
        producer_groups: producers.into_iter().map(|producer| producer.group_name).collect(),
        consumers: consumers.into_iter().map(registration_of).collect(),
    }))
}

fn registration_of(consumer: ConsumerData) -> ConsumerRegistration {
    let settings = ConsumeSettings {
        is_pulling: enum_value(&consumer.consume_type, &CONSUME_TYPES) == Some(PULLING),
        is_broadcasting: enum_value(&consumer.message_model, &MESSAGE_MODELS) == Some(BROADCASTING),
        starting_point: match enum_value(&consumer.consume_from_where, &STARTING_POINTS) {
            None | Some(FROM_LAST) => StartingPoint::Last,
            Some(FROM_FIRST) => StartingPoint::First,
            Some(FROM_TIME) => StartingPoint::Time,
            Some(deprecated) => StartingPoint::Deprecated(deprecated),
        },
    };
    let subscriptions = consumer.subscription_data_set.unwrap_or_default();
    ConsumerRegistration {
        group: consumer.group_name,
        settings,
        subscriptions: subscriptions.into_iter().map(subscription_of).collect(),
    }
}

/// The value of a Java enum that `given` names or numbers.
fn enum_value(given: &str, values: &[&'static str]) -> Option<&'static str> {
    match given.parse::<usize>() {
        Ok(number) => values.get(number).copied(),
        Err(_) => values.iter().copied().find(|&name| name == given),
    }
}

fn subscription_of(data: SubscriptionData) -> Subscription {
    Subscription {
        topic: data.topic,
        filter: FilterExpression {
            language: filter_language(data.expression_type.unwrap_or_default()),
            text: data.sub_string.unwrap_or_default(),
        },
        version: data.sub_version.parse().unwrap_or(0),
    }
}

pub(super) fn read_unregister<'a>(frame: &'a Frame) -> Result<Command<'a>, FieldError> {
    let consumer_group = frame.get("consumerGroup");
    let producer_group = frame.get("producerGroup");
    let leaves_a_group = consumer_group.is_some() || producer_group.is_some();
    let client_id = if leaves_a_group { frame.text("clientID")? } else { "" };
    Ok(Command::Unregister { client_id, consumer_group, producer_group })
}

/// `buffer` takes the filter's language and its text.
pub(super) fn read_filter_check<'a>(
    frame: &Frame,
    buffer: &'a mut String,
) -> Result<Command<'a>, FieldError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct CheckClientRequestBody {
        subscription_data: SubscriptionData,
    }
    let subscription = frame.json_body::<CheckClientRequestBody>()?.subscription_data;
    *buffer = subscription.expression_type.unwrap_or_default();
    let language_len = buffer.len();
    buffer.push_str(&subscription.sub_string.unwrap_or_default());
    let (language, text) = buffer.split_at(language_len);
    Ok(Command::CheckFilter(FilterExpression { language: filter_language(language), text }))
}

pub(super) fn read_locks(
    frame: &Frame,
    context: &RequestContext,
    action: LockAction,
) -> Result<Command<'static>, FieldError> {
    let body: LockRequestBody = frame.json_body()?;
    let queues = body.mq_set.unwrap_or_default().into_iter();
    Ok(Command::ChangeLocks(ChangeLocks {
        action,
        group: body.consumer_group,
        client_id: body.client_id,
        path: (context.find_path)(),
        queues: queues
            .map(|queue| NamedQueue { broker: queue.broker_name, topic: queue.topic, id: queue.queue_id })
            .collect(),
    }))
}

pub(super) fn read_status_query<'a>(frame: &'a Frame) -> Result<Command<'a>, FieldError> {
    Ok(Command::AskConsumerStatus {
        group: frame.text("consumerGroup")?,
        client_id: frame.text("clientId")?,
        with_stacks: frame.is_true("jstackEnable"),
    })
}

pub(super) fn read_consume_directly<'a>(frame: &'a Frame) -> Result<Command<'a>, FieldError> {
    Ok(Command::ConsumeDirectly {
        group: frame.text("consumerGroup")?,
        client_id: frame.text("clientId")?,
        offset_id: frame.text("msgId")?,
    })
}

/// A group as admin tools set it.
#[derive(Deserialize)]
struct GroupChange {
    #[serde(flatten)]
    settings: GroupSettings,
    attributes: Option<BTreeMap<String, Option<String>>>,
}

impl GroupChange {
    /// The group's name and its settings, unless the change asks for something that duemq cannot keep.
    fn check(self) -> Result<(String, GroupConfig), Error> {
        attributes::check_for_group(&self.attributes.unwrap_or_default())?;
        if let Some(Err(error)) = self.settings.group_retry_policy.as_ref().map(RetryPolicy::backoff) {
            return Err(rejection(ErrorKind::OverLimit, error.to_string()));
        }
        let config = self.settings.config();
        Ok((self.settings.group_name, config))
    }
}

/// `buffer` takes the group's name.
pub(super) fn read_group_settings<'a>(frame: &Frame, buffer: &'a mut String) -> Result<Command<'a>, Error> {
    let (name, config) = frame.json_body::<GroupChange>()?.check()?;
    *buffer = name;
    Ok(Command::SetGroup { name: buffer, config })
}

pub(super) fn read_group_list(frame: &Frame) -> Result<Command<'static>, Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct SubscriptionGroupList {
        group_config_list: Vec<GroupChange>,
    }
    let list = frame.json_body::<SubscriptionGroupList>()?.group_config_list;
    Ok(Command::SetGroups(list.into_iter().map(GroupChange::check).collect::<Result<_, _>>()?))
}

/// RocketMQ 4 and 5 have different names for the wish to delete the offsets too.
pub(super) fn read_group_deletion<'a>(frame: &'a Frame) -> Result<Command<'a>, FieldError> {
    Ok(Command::DeleteGroup {
        name: frame.text("groupName")?,
        with_offsets: frame.is_true("removeOffset") || frame.is_true("cleanOffset"),
    })
}

/// The body is one group's name, which `name` takes, or `null` for all groups.
pub(super) fn read_report_query<'a>(frame: &Frame, name: &'a mut String) -> Result<Command<'a>, FieldError> {
    let Some(group) = frame.json_body()? else { return Ok(Command::ReportGroups) };
    *name = group;
    Ok(Command::ReportGroup { group: name })
}

/// A consumer group that is online, as RocketMQ's tools read it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ConsumersBody<'a> {
    consume_from_where: &'static str,
    consume_type: &'static str,
    message_model: &'static str,
    subscription_table: BTreeMap<&'a str, SubscriptionBody<'a>>,
    connection_set: Vec<ConnectionBody<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SubscriptionBody<'a> {
    topic: &'a str,
    sub_string: &'a str,
    sub_version: i64,
    class_filter_mode: bool,
    expression_type: &'static str,
    code_set: Vec<i32>,
    tags_set: Vec<&'a str>,
}

impl<'a> SubscriptionBody<'a> {
    fn new(topic: &'a str, subscription: &SubscriptionInForce<'a>) -> SubscriptionBody<'a> {
        let tags = if subscription.is_sql { Vec::new() } else { tags(subscription.expression).collect() };
        SubscriptionBody {
            topic,
            sub_string: subscription.expression,
            sub_version: subscription.version,
            class_filter_mode: false,
            expression_type: if subscription.is_sql { SQL_FILTER } else { TAG_FILTER },
            code_set: tags.iter().map(|tag| tag_hash(tag)).collect(),
            tags_set: tags,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ConnectionBody<'a> {
    client_id: &'a str,
    client_addr: Option<SocketAddr>,
    language: &'a str,
    version: i32,
}

fn connection_set<'a>(connections: &[ClientConnection<'a>]) -> Vec<ConnectionBody<'a>> {
    let body_of = |connection: &ClientConnection<'a>| ConnectionBody {
        client_id: connection.client_id,
        client_addr: connection.address,
        language: connection.language,
        version: connection.version,
    };
    connections.iter().map(body_of).collect()
}

pub(super) fn write_consumers(response: Response, consumers: &Consumers) {
    let settings = consumers.settings;
    let subscriptions = consumers.subscriptions.iter();
    response.with_json(&ConsumersBody {
        consume_from_where: match settings.starting_point {
            StartingPoint::Last => FROM_LAST,
            StartingPoint::First => FROM_FIRST,
            StartingPoint::Time => FROM_TIME,
            StartingPoint::Deprecated(name) => name,
        },
        consume_type: if settings.is_pulling { PULLING } else { PUSHED },
        message_model: if settings.is_broadcasting { BROADCASTING } else { CLUSTERING },
        subscription_table: subscriptions
            .map(|(&topic, subscription)| (topic, SubscriptionBody::new(topic, subscription)))
            .collect(),
        connection_set: connection_set(&consumers.connections),
    });
}

pub(super) fn write_producers(response: Response, connections: &[ClientConnection]) {
    response.with_member("connectionSet", &connection_set(connections));
}
