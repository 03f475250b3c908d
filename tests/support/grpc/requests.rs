//! Short ways to make gRPC's messages and requests, and to read its replies.

use std::time::Duration;

use duemq_gateway::proto::*;
use duemq_model::message_type::MessageType;

/// A normal message with a new id.
pub fn message(topic: &str, body: &str) -> Message {
    let system = SystemProperties {
        message_id: format!("01{:032X}", fastrand::u128(..)),
        message_type: MessageType::Normal as i32,
        body_encoding: encoding::IDENTITY,
        born_time: Some(Timestamp::from_millis(duemq_host::clock::wall_time().millis())),
        ..SystemProperties::default()
    };
    Message {
        topic: Resource::named(topic),
        system: Some(system),
        body: body.to_owned().into(),
        ..Message::default()
    }
}

/// Changes a message that is to be sent, and reads one that was received.
pub trait MessageParts: Sized {
    fn with(self, change: impl FnOnce(&mut SystemProperties)) -> Self;
    fn with_property(self, name: &str, value: &str) -> Self;
    fn system(&self) -> &SystemProperties;
    fn text(&self) -> &str;

    fn due_at(self, millis: i64) -> Self {
        self.with(|system| {
            system.message_type = MessageType::Delay as i32;
            system.delivery_time = Some(Timestamp::from_millis(millis));
        })
    }

    fn due_in(self, delay: Duration) -> Self {
        self.due_at((duemq_host::clock::wall_time() + delay).millis())
    }

    fn with_key(self, key: &str) -> Self {
        self.with(|system| system.keys.push(key.into()))
    }

    fn in_group(self, message_group: &str) -> Self {
        self.with(|system| {
            system.message_type = MessageType::Fifo as i32;
            system.message_group = Some(message_group.into());
        })
    }

    fn in_transaction(self) -> Self {
        self.with(|system| system.message_type = MessageType::Transaction as i32)
    }

    fn handle(&self) -> &str {
        self.system().receipt_handle.as_ref().unwrap()
    }

    fn attempt(&self) -> i32 {
        self.system().delivery_attempt.unwrap()
    }
}

impl MessageParts for Message {
    fn with(mut self, change: impl FnOnce(&mut SystemProperties)) -> Message {
        change(self.system.as_mut().unwrap());
        self
    }

    fn with_property(mut self, name: &str, value: &str) -> Message {
        self.user_properties.insert(name.into(), value.into());
        self
    }

    fn system(&self) -> &SystemProperties {
        self.system.as_ref().unwrap()
    }

    fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }
}

/// A simple consumer's receive of up to 32 messages, which waits 5 s and leases them for an hour.
pub fn receive_request(group: &str, topic: &str) -> ReceiveMessageRequest {
    ReceiveMessageRequest {
        group: Resource::named(group),
        queue: Some(MessageQueue { topic: Resource::named(topic), ..MessageQueue::default() }),
        filter: Some(FilterExpression { language: filter_language::TAG, text: "*".into() }),
        batch_size: 32,
        invisible_for: Some(Duration::from_secs(3600).into()),
        polling_time: Some(Duration::from_secs(5).into()),
        ..ReceiveMessageRequest::default()
    }
}

pub fn ack_request<'a>(
    group: &str,
    topic: &str,
    handles: impl IntoIterator<Item = &'a str>,
) -> AckMessageRequest {
    let entry = |handle: &str| AckEntry { receipt_handle: handle.into(), ..AckEntry::default() };
    AckMessageRequest {
        group: Resource::named(group),
        topic: Resource::named(topic),
        entries: handles.into_iter().map(entry).collect(),
    }
}

pub fn producer_settings(topics: &[&str]) -> Settings {
    let topics = topics.iter().filter_map(|topic| Resource::named(topic)).collect();
    let publishing = Some(Publishing { topics, ..Publishing::default() });
    Settings { client_type: Some(client_type::PRODUCER), publishing, ..Settings::default() }
}

pub fn consumer_settings(client_type: i32, group: &str) -> Settings {
    let subscription = Some(Subscription { group: Resource::named(group), ..Subscription::default() });
    Settings { client_type: Some(client_type), subscription, ..Settings::default() }
}

/// A status other than success as an error.
pub fn checked(status: Option<Status>) -> Result<(), Status> {
    let status = status.expect("every reply has a status");
    if status.code == code::OK { Ok(()) } else { Err(status) }
}

/// The messages among the replies of a receive. Finding none is no error.
pub fn received(replies: Vec<ReceiveMessageReply>) -> Result<Vec<Message>, Status> {
    match checked(replies.iter().find_map(|reply| reply.status.clone())) {
        Err(status) if status.code != code::NO_MESSAGE => Err(status),
        _ => Ok(replies.into_iter().filter_map(|reply| reply.message).collect()),
    }
}
