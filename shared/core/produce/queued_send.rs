//! A send that waits in its connection's line, behind a look-up or for one of its own.

use std::net::SocketAddr;

use super::message::IncomingMessage;
use crate::command::SendRequest;

/// The messages of one send, with their own copies of the texts and bodies.
pub struct QueuedSend {
    /// The fields that all messages share. Its texts and its body are empty.
    shared: SendRequest<'static>,
    topic: String,
    born_host: SocketAddr,
    messages: Vec<QueuedMessage>,
}

struct QueuedMessage {
    flag: i32,
    properties: String,
    body: Vec<u8>,
}

impl QueuedSend {
    pub(super) fn new(messages: &[IncomingMessage]) -> QueuedSend {
        let first = &messages[0].request;
        let shared = SendRequest {
            topic: "",
            queue_id: first.queue_id,
            queues_if_new: first.queues_if_new,
            sys_flag: first.sys_flag,
            born_millis: first.born_millis,
            reconsume_times: first.reconsume_times,
            max_reconsume_times: first.max_reconsume_times,
            flag: 0,
            properties: "",
            body: &[],
            batch: first.batch.map(|_| &[][..]),
        };
        let copy = |IncomingMessage { request, .. }: &IncomingMessage| QueuedMessage {
            flag: request.flag,
            properties: request.properties.into(),
            body: request.body.into(),
        };
        QueuedSend {
            shared,
            topic: first.topic.into(),
            born_host: messages[0].born_host,
            messages: messages.iter().map(copy).collect(),
        }
    }

    /// One request for each message.
    pub fn requests(&self) -> impl Iterator<Item = SendRequest<'_>> {
        self.messages.iter().map(|message| SendRequest {
            topic: &self.topic,
            flag: message.flag,
            properties: &message.properties,
            body: &message.body,
            ..self.shared
        })
    }

    pub(super) fn messages(&self) -> impl Iterator<Item = IncomingMessage<'_>> {
        self.requests().map(|request| IncomingMessage::new(request, self.born_host))
    }

    /// About what the send takes in memory.
    pub fn bytes(&self) -> usize {
        let message_bytes = |message: &QueuedMessage| {
            size_of::<QueuedMessage>() + message.properties.len() + message.body.len()
        };
        self.messages.iter().map(message_bytes).sum()
    }
}
