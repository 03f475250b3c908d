//! A producer's request: sending a message.

use duemq_host::clock::wall_time;
use duemq_model::names::TEMPLATE_TOPIC;
use duemq_remoting::Frame;
use duemq_remoting::codes::request;
use duemq_remoting::frame::Kind;

use crate::{Client, ClientError, succeeded};

const PRODUCER_GROUP: &str = "duemq";
/// A topic that a send creates gets so many queues, as it does from a stock client.
const QUEUES_OF_A_NEW_TOPIC: i32 = 4;

/// A message as a producer hands it to the broker.
#[derive(Clone, Copy, Default)]
pub struct OutgoingMessage<'a> {
    pub topic: &'a str,
    pub queue: i32,
    /// RocketMQ's bits for compression and transactions.
    pub sys_flag: i32,
    /// The properties in their wire form, which `properties::join` makes.
    pub properties: &'a str,
    pub body: &'a [u8],
}

impl Client {
    /// Sends a message, and returns the broker's acknowledgement.
    pub fn send(&mut self, message: &OutgoingMessage) -> Result<Frame<'static>, ClientError> {
        let opaque = self.post_send(Kind::Request, message);
        Ok(succeeded(self.reply_to(opaque)?)?)
    }

    /// Buffers the send of a message that is born now.
    pub fn post_send(&mut self, kind: Kind, message: &OutgoingMessage) -> i32 {
        self.post_send_as(kind, message, 0, wall_time().millis())
    }

    /// Buffers a send with the application's own flag, and the time at which the message was first sent.
    pub fn post_send_as(
        &mut self,
        kind: Kind,
        message: &OutgoingMessage,
        flag: i32,
        born_millis: i64,
    ) -> i32 {
        // The short form of a send names its fields by letters.
        let fields = [
            ("a", PRODUCER_GROUP.into()),
            ("b", message.topic.into()),
            ("c", TEMPLATE_TOPIC.into()),
            ("d", QUEUES_OF_A_NEW_TOPIC.into()),
            ("e", message.queue.into()),
            ("f", message.sys_flag.into()),
            ("g", born_millis.into()),
            ("h", flag.into()),
            ("i", message.properties.into()),
        ];
        self.post(kind, request::SEND_SHORT, &fields, message.body)
    }
}
