//! The requests that the broker makes of its clients.

use std::net::SocketAddr;

use duemq_core::command::ReplyToRequester;
use duemq_core::reply::{NewOffsets, Push, RelayedRequest};
use duemq_model::deliverable::Deliverable;
use duemq_model::identity::BrokerIdentity;
use duemq_model::names::TEMPLATE_TOPIC;
use duemq_model::offset_id::OffsetId;
use duemq_model::properties::{self, CHECKS, REPLY_TIME, UNIQUE_KEY};
use duemq_model::record::Message;
use duemq_model::state::Topics;
use duemq_model::units::{Position, Time};

use super::encoder::ConnectionState;
use super::{consume, hand_overs, offsets};
use crate::codes::request;
use crate::frame::{Encoding, Fields, Kind, Outgoing};
use crate::message::{ShownPlace, write_message_at};

/// The place for one request to a client.
struct PushWriter<'a> {
    encoding: Encoding,
    /// The number that the client's response will carry. Without one, the request is one-way.
    opaque: Option<i32>,
    broker: &'a BrokerIdentity,
    out: &'a mut Vec<u8>,
}

pub(super) fn write(
    push: Push<'_>,
    connection: &ConnectionState,
    broker: &BrokerIdentity,
    out: &mut Vec<u8>,
) {
    let writer = PushWriter { encoding: connection.encoding, opaque: None, broker, out };
    match push {
        Push::Rebalance { group } => {
            writer.write(request::REBALANCE, &[("consumerGroup", group.into())], |_| {})
        }
        Push::MoveToOffsets { group, new, stated_millis } => {
            writer.write_move(group, new, stated_millis, connection.is_cpp);
        }
        Push::CheckTransaction { message, topics, topic, queue_id, offset, position, check_number } => {
            let place = ShownPlace { topic, queue_id, offset };
            writer.write_transaction_check(message, topics, place, position, check_number);
        }
        Push::Relayed { id, request } => PushWriter { opaque: Some(id), ..writer }.write_relayed(request),
        Push::HandOver(request) => hand_overs::write(request, broker, writer.out),
    }
}

impl PushWriter<'_> {
    fn write(self, code: i32, fields: &Fields, write_body: impl FnOnce(&mut Vec<u8>)) {
        let kind = if self.opaque.is_some() { Kind::Request } else { Kind::OneWay };
        Outgoing {
            encoding: self.encoding,
            kind,
            code,
            opaque: self.opaque.unwrap_or(0),
            remark: "",
            fields,
        }
        .write(self.out, write_body);
    }

    fn write_move(self, group: &str, new: NewOffsets, stated_millis: i64, is_for_cpp: bool) {
        let broker = self.broker;
        let fields = [
            ("topic", new.topic.into()),
            ("group", group.into()),
            ("timestamp", stated_millis.into()),
            ("isForce", "true".into()),
        ];
        let write_offsets =
            if is_for_cpp { offsets::write_new_offsets_for_cpp } else { offsets::write_new_offsets };
        self.write(request::MOVE_TO_OFFSETS, &fields, |out| write_offsets(out, new, broker));
    }

    fn write_transaction_check(
        self,
        prepared: Deliverable,
        topics: &Topics,
        place: ShownPlace,
        position: Position,
        check_number: u32,
    ) {
        let broker = self.broker;
        let offset_id = OffsetId::new(broker.address, position);
        let id = properties::get(prepared.message.properties, UNIQUE_KEY).unwrap_or(offset_id.as_str());
        let fields = [
            ("commitLogOffset", position.0.into()),
            ("tranStateTableOffset", place.offset.into()),
            ("msgId", id.into()),
            ("transactionId", id.into()),
            ("offsetMsgId", offset_id.as_str().into()),
            ("topic", place.topic.into()),
            ("bname", broker.name.as_str().into()),
        ];
        let properties = with_property(prepared.message.properties, CHECKS, check_number.into());
        let numbered =
            Deliverable { message: Message { properties: &properties, ..prepared.message }, ..prepared };
        self.write(request::CHECK_TRANSACTION, &fields, |out| {
            write_message_at(&numbered, place, broker, topics, out);
        });
    }

    fn write_relayed(self, request: RelayedRequest) {
        let broker = self.broker;
        match request {
            RelayedRequest::Reply { reply, from, time } => self.write_reply_to_requester(reply, from, time),
            RelayedRequest::ConsumerStatus { group, client_id, with_stacks } => {
                let fields = [
                    ("consumerGroup", group.into()),
                    ("clientId", client_id.into()),
                    ("jstackEnable", if with_stacks { "true" } else { "false" }.into()),
                ];
                self.write(request::CONSUMER_STATUS, &fields, |_| {});
            }
            RelayedRequest::ConsumeDirectly { group, client_id, offset_id, message } => {
                let fields = [
                    ("consumerGroup", group.into()),
                    ("clientId", client_id.into()),
                    ("msgId", offset_id.into()),
                    ("brokerName", broker.name.as_str().into()),
                ];
                self.write(request::CONSUME_DIRECTLY, &fields, |out| {
                    consume::write_messages(out, message, broker)
                });
            }
        }
    }

    fn write_reply_to_requester(self, reply: ReplyToRequester, from: SocketAddr, time: Time) {
        let message = reply.message;
        let properties = with_property(message.properties, REPLY_TIME, time.millis());
        let born_host = from.to_string();
        let store_host = self.broker.address.to_string();
        let fields = [
            ("producerGroup", reply.producer_group.into()),
            ("topic", message.topic.into()),
            ("defaultTopic", TEMPLATE_TOPIC.into()),
            ("defaultTopicQueueNums", message.queues_if_new.into()),
            ("queueId", message.queue_id.into()),
            ("sysFlag", message.sys_flag.into()),
            ("bornTimestamp", message.born_millis.into()),
            ("flag", message.flag.into()),
            ("properties", properties.as_str().into()),
            ("reconsumeTimes", message.reconsume_times.into()),
            ("unitMode", "false".into()),
            ("bornHost", born_host.as_str().into()),
            ("storeHost", store_host.as_str().into()),
            ("storeTimestamp", time.millis().into()),
        ];
        self.write(request::PUSH_REPLY, &fields, |out| out.extend_from_slice(message.body));
    }
}

/// A message's properties with one more at their end.
fn with_property(properties: &str, name: &str, number: i64) -> String {
    properties::rejoin(properties::pairs(properties).chain([(name, number.to_string().as_str())]))
}
