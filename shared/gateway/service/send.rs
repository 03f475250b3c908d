//! Sends, with the cancels and replacements among them, and recalls.

use bytes::Bytes;
use duemq_core::command::BatchEntry;
use duemq_model::message_type::MessageType;
use duemq_model::names::group_of;
use duemq_model::properties::{self, CANCEL_KEY};
use duemq_model::recall::RecallHandle;
use duemq_remoting::batch;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Value;
use duemq_remoting::gateway::{SENDER_KEY, SendReceipt};
use twox_hash::XxHash3_64;

use super::placement::{Place, brokers_in_turn, place_of_group};
use super::{Gateway, aside, overall_status, topic_name};
use crate::call::Call;
use crate::message::{IncomingMessage, Removal, read_send, unpack_bodies};
use crate::proto::{RecallMessageReply, RecallMessageRequest, SendMessageReply, SendResult, Status, code};
use crate::refusal::{Origin, Refusal};
use crate::upstream::{BrokerQueues, Patience, Purpose, Request, Route};

/// About what a message takes while it is sent, besides its properties and its body.
const MESSAGE_BYTES: usize = 512;

/// A send as a broker takes it: one message, or a batch.
#[derive(Clone, Copy)]
struct Submission<'a> {
    call: &'a Call,
    topic: &'a str,
    born_millis: i64,
    properties: &'a str,
    body: &'a [u8],
    is_batch: bool,
    purpose: Purpose,
}

impl Gateway {
    pub(super) async fn send(&self, call: &Call, request: Bytes) -> Result<SendMessageReply, Refusal> {
        let mut messages = read_send(request)?;
        let is_packed = messages.iter().any(|message| message.is_packed);
        if is_packed {
            messages = aside(|| unpack_bodies(&mut messages).map(|()| messages)).await??;
        }
        // A single message only points into its request, whose memory is counted.
        let copy_len =
            |message: &IncomingMessage| MESSAGE_BYTES + 2 * message.properties.len() + message.body.len();
        let is_copied = is_packed || messages.len() > 1;
        let _copies = is_copied
            .then(|| call.connection.memory.reserve(messages.iter().map(copy_len).sum()))
            .transpose()?;
        check_batch(&messages)?;

        let first = &messages[0];
        let batch_body = (messages.len() > 1).then(|| batch_body(&messages));
        let removes = messages.iter().any(|message| message.removal.is_some());
        let send = Submission {
            call,
            topic: &first.topic,
            born_millis: first.born_millis,
            properties: if batch_body.is_some() { "" } else { &first.properties },
            body: batch_body.as_deref().unwrap_or(&first.body),
            is_batch: batch_body.is_some(),
            purpose: if removes { Purpose::Lookups } else { Purpose::Sends },
        };
        let (broker, receipts) = self.store(send, &messages).await?;
        if receipts.len() != messages.len() {
            return Err(Refusal::malformed_response());
        }
        if first.message_type == MessageType::Transaction {
            self.producers.note_transaction(call, &first.topic);
        }
        let entries =
            messages.iter().zip(receipts).map(|(message, receipt)| result_of(message, &broker, receipt));
        let entries = Vec::from_iter(entries);
        Ok(SendMessageReply { status: overall_status(entries.iter().map(|entry| &entry.status)), entries })
    }

    /// Gives the broker's name and its receipts. It waits a little for a broker that cannot be reached.
    async fn store(
        &self,
        send: Submission<'_>,
        messages: &[IncomingMessage],
    ) -> Result<(String, Vec<SendReceipt>), Refusal> {
        let patience = Patience::begin();
        loop {
            let mut route = self.upstream.route(send.topic).await?;
            check_types(&route, messages)?;
            if send.purpose == Purpose::Lookups {
                route = Box::pin(self.upstream.with_unlisted_brokers(route, send.topic)).await?;
            }
            let stored = match &messages[0].removal {
                _ if route.brokers.len() == 1 || send.purpose == Purpose::Sends => {
                    self.store_once(send, &route, &messages[0]).await
                }
                Some(Removal::Cancel) if !send.is_batch => {
                    Box::pin(self.cancel_everywhere(send, &route)).await
                }
                Some(Removal::Replace(key)) if !send.is_batch => {
                    Box::pin(self.replace_everywhere(send, &route, &messages[0], key)).await
                }
                _ => Err(Refusal::new(
                    code::UNSUPPORTED,
                    "a batch cannot cancel or replace in a topic of several brokers",
                )),
            };
            let is_topic_gone = stored.as_ref().is_err_and(|refusal| refusal.code == code::TOPIC_NOT_FOUND);
            if !route.exists || is_topic_gone {
                self.upstream.forget_route(send.topic);
            }
            match stored {
                Ok((broker, receipts)) => return Ok((broker.name.clone(), receipts)),
                Err(refusal) => patience.wait(refusal).await?,
            }
        }
    }

    /// Goes on to the next broker only if one has certainly not stored the send.
    async fn store_once<'a>(
        &self,
        send: Submission<'_>,
        route: &'a Route,
        first: &IncomingMessage,
    ) -> Result<(&'a BrokerQueues, Vec<SendReceipt>), Refusal> {
        if let Some(message_group) = &first.message_group {
            let place = place_of_group(route, message_group);
            return Ok((place.broker, self.send_to(send, place).await?));
        }
        // Replacements under one key go to one broker, which puts them in order.
        let name = match &first.removal {
            Some(Removal::Replace(key)) => key,
            _ => &first.id,
        };
        let mut first_refusal = None;
        for broker in brokers_in_turn(route, name) {
            match self.send_to(send, Place::anywhere_on(broker)).await {
                Ok(receipts) => return Ok((broker, receipts)),
                Err(refusal) if may_suit_another_broker(&refusal) => first_refusal.get_or_insert(refusal),
                Err(refusal) => return Err(refusal),
            };
        }
        Err(first_refusal.expect("a route has a broker"))
    }

    /// A key's messages may wait on any broker, so a cancel is definite only if all have answered.
    async fn cancel_everywhere<'a>(
        &self,
        cancel: Submission<'_>,
        route: &'a Route,
    ) -> Result<(&'a BrokerQueues, Vec<SendReceipt>), Refusal> {
        let count = self.cancel_on(cancel, route.brokers.iter()).await??;
        Ok((&route.brokers[0], vec![SendReceipt::Cancelled { count }]))
    }

    /// The new message is stored first, so that a failure leaves both and never neither.
    async fn replace_everywhere<'a>(
        &self,
        send: Submission<'_>,
        route: &'a Route,
        message: &IncomingMessage,
        key: &str,
    ) -> Result<(&'a BrokerQueues, Vec<SendReceipt>), Refusal> {
        for broker in &route.brokers {
            self.upstream.link(&broker.target, Purpose::Lookups).await?;
        }
        let (keeper, receipts) = self.store_once(send, route, message).await?;
        let properties =
            properties::rejoin([(properties::UNIQUE_KEY, message.id.as_str()), (CANCEL_KEY, key)]);
        let cancel = Submission { properties: &properties, body: &[], ..send };
        let others = Vec::from_iter(route.brokers.iter().filter(|broker| broker.name != keeper.name));
        match self.cancel_on(cancel, others.into_iter()).await {
            Ok(_) => Ok((keeper, receipts)),
            Err(refusal) => {
                let cause = format!(
                    "the new message is stored, and an older one may be pending too: {}",
                    refusal.cause
                );
                Err(Refusal::new(refusal.code, cause))
            }
        }
    }

    /// The outer error is a broker's failure. The inner one is the verdict if no broker had anything to cancel.
    async fn cancel_on(
        &self,
        cancel: Submission<'_>,
        brokers: impl Iterator<Item = &BrokerQueues>,
    ) -> Result<Result<u64, Refusal>, Refusal> {
        let mut cancelled = None;
        let mut too_late = None;
        let mut unknown = None;
        let mut failure = None;
        for broker in brokers {
            match self.send_to(cancel, Place::anywhere_on(broker)).await.as_deref() {
                Ok([SendReceipt::Cancelled { count }]) => *cancelled.get_or_insert(0) += count,
                Ok(_) => failure = Some(Refusal::malformed_response()),
                Err(refusal) => match refusal.origin {
                    Origin::Broker(result::ILLEGAL_OPERATION) => too_late = Some(refusal.clone()),
                    Origin::Broker(result::NOT_FOUND | result::NO_SUCH_TOPIC) => {
                        unknown = Some(refusal.clone())
                    }
                    _ => failure = Some(refusal.clone()),
                },
            }
        }
        // A cancel that takes nothing must not hide that one of the key's messages was released.
        Ok(match (failure, cancelled, too_late, unknown) {
            (Some(failure), ..) => return Err(failure),
            (_, Some(count @ 1..), ..) => Ok(count),
            (_, _, Some(verdict), _) | (_, None, _, Some(verdict)) => Err(verdict),
            _ => Ok(0),
        })
    }

    async fn send_to(&self, send: Submission<'_>, place: Place<'_>) -> Result<Vec<SendReceipt>, Refusal> {
        let call = send.call;
        let sender_key = XxHash3_64::oneshot(call.client_id.as_bytes());
        // The letters are remoting's short names: topic, queues of a new topic, queue, time, properties, batch.
        let fields: [(_, Value); _] = [
            ("b", send.topic.into()),
            ("d", place.broker.writable.into()),
            ("e", place.queue_id.into()),
            ("g", send.born_millis.into()),
            ("i", send.properties.into()),
            ("m", if send.is_batch { "true" } else { "false" }.into()),
            (SENDER_KEY, sender_key.into()),
        ];
        let fields = if call.has_own_message_ids() { &fields } else { &fields[..fields.len() - 1] };
        let request = Request {
            code: request::SEND_SHORT,
            client: Some(call.on_behalf()),
            fields,
            body: send.body,
            ..Request::default()
        };
        let response = self.upstream.link(&place.broker.target, send.purpose).await?.call(request).await?;
        SendReceipt::read_all(&response.body).ok_or_else(Refusal::malformed_response)
    }

    pub(super) async fn recall(
        &self,
        call: &Call,
        request: RecallMessageRequest,
    ) -> Result<RecallMessageReply, Refusal> {
        let topic = topic_name(&request.topic)?;
        let handle = RecallHandle::decode(&request.recall_handle);
        let handle = handle.ok_or_else(|| Refusal::new(code::BAD_REQUEST, "that is not a recall handle"))?;
        let fields = [("topic", topic.into()), ("recallHandle", request.recall_handle.as_str().into())];
        let recall = Request {
            code: request::RECALL,
            client: Some(call.on_behalf()),
            fields: &fields,
            ..Request::default()
        };
        let response = self.upstream.call(topic, &handle.broker, Purpose::Lookups, recall).await?;
        Ok(RecallMessageReply {
            status: Status::ok(),
            message_id: response.get("msgId").unwrap_or_default().into(),
        })
    }
}

/// A batch goes to one queue.
fn check_batch(messages: &[IncomingMessage]) -> Result<(), Refusal> {
    let first = &messages[0];
    if messages.iter().all(|other| other.topic == first.topic && other.message_group == first.message_group) {
        return Ok(());
    }
    Err(Refusal::new(code::BAD_REQUEST, "the messages of a batch have one topic and one message group"))
}

/// A cancel is not stored, so it suits a topic of any type.
fn check_types(route: &Route, messages: &[IncomingMessage]) -> Result<(), Refusal> {
    let stored = messages.iter().filter(|message| !matches!(message.removal, Some(Removal::Cancel)));
    for message in stored {
        let mut types = route.brokers.iter().filter_map(|broker| broker.message_type);
        if let Some(wanted) = types.find(|wanted| !wanted.takes(message.message_type)) {
            let (wanted, given) = (wanted.name(), message.message_type.name());
            let cause =
                format!("the topic {} has message.type={wanted}, and the message is {given}", message.topic);
            return Err(Refusal::new(code::WRONG_MESSAGE_TYPE, cause));
        }
    }
    Ok(())
}

fn batch_body(messages: &[IncomingMessage]) -> Vec<u8> {
    let mut body = Vec::new();
    for message in messages {
        batch::write_entry(
            BatchEntry { flag: 0, properties: &message.properties, body: &message.body },
            &mut body,
        );
    }
    body
}

fn may_suit_another_broker(refusal: &Refusal) -> bool {
    use result::{BROKER_FULL, BUSY, NO_SUCH_TOPIC, UNAVAILABLE};
    matches!(
        refusal.origin,
        Origin::Unreachable | Origin::Broker(UNAVAILABLE | BROKER_FULL | BUSY | NO_SUCH_TOPIC)
    )
}

fn result_of(message: &IncomingMessage, broker: &str, receipt: SendReceipt) -> SendResult {
    result_with_id(message, &message.id, broker, receipt)
}

/// A repeat of a send-once key is answered with the id of the first message.
fn result_with_id(message: &IncomingMessage, id: &str, broker: &str, receipt: SendReceipt) -> SendResult {
    let topic = &message.topic;
    let mut result = SendResult {
        status: Status::ok(),
        message_id: id.into(),
        transaction_id: id.into(),
        ..SendResult::default()
    };
    match receipt {
        // The offset of a cancel is the number of messages that it took.
        SendReceipt::Queued { offset } | SendReceipt::Cancelled { count: offset } => {
            result.offset = offset as i64
        }
        SendReceipt::Parked { offset, position, due_millis } => {
            result.offset = offset as i64;
            if message.message_type != MessageType::Transaction && group_of(topic).is_none() {
                result.recall_handle =
                    RecallHandle { topic: topic.as_str(), broker, due_millis, id, position: Some(position) }
                        .encode();
            }
        }
        SendReceipt::Moved { count, .. } => result.offset = count as i64,
        SendReceipt::Repeated { id, first } => {
            let id = if id.is_empty() { message.id.clone() } else { id };
            return result_with_id(message, &id, broker, *first);
        }
        SendReceipt::NotCancelled => {
            result.status =
                Refusal::new(code::NOT_FOUND, "the cancel was too late, or found nothing").status();
        }
    }
    result
}
