//! Sends and recalls. `keyed` and `batches` have the sends that concern more than one broker.

use bytes::Bytes;
use duemq_core::command::BatchEntry;
use duemq_model::message_type::MessageType;
use duemq_model::names::group_of;
use duemq_model::recall::RecallHandle;
use duemq_remoting::batch;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Value;
use duemq_remoting::gateway::{SENDER_KEY, SendReceipt};
use duemq_remoting::hand_over;
use twox_hash::XxHash3_64;

use super::placement::{Place, brokers_in_turn, place_of_group};
use super::{Gateway, aside, overall_status, topic_name};
use crate::call::Call;
use crate::message::{IncomingMessage, read_send, unpack_bodies};
use crate::proto::{RecallMessageReply, RecallMessageRequest, SendMessageReply, SendResult, Status, code};
use crate::refusal::{Origin, Refusal};
use crate::upstream::{BrokerQueues, Patience, Purpose, Request, Route, Target};

/// About what a message takes while it is sent, besides its properties and its body.
const MESSAGE_BYTES: usize = 512;

/// A send as a broker takes it: one message, or a batch.
#[derive(Clone, Copy)]
pub(super) struct Submission<'a> {
    pub call: &'a Call,
    pub topic: &'a str,
    pub born_millis: i64,
    pub flag: i32,
    pub properties: &'a str,
    pub body: &'a [u8],
    pub is_batch: bool,
    /// Whether an equal send from the same client is a retry of this one.
    pub has_own_ids: bool,
    pub purpose: Purpose,
}

impl<'a> Submission<'a> {
    /// `batch_body` is what the function of that name gives for these messages.
    pub fn of(
        call: &'a Call,
        messages: &'a [IncomingMessage],
        batch_body: Option<&'a [u8]>,
    ) -> Submission<'a> {
        let first = &messages[0];
        let is_batch = batch_body.is_some();
        // A transaction's key is looked up at its commit.
        let needs_lookup = first.message_type != MessageType::Transaction
            && messages.iter().any(|message| message.keyed_action.is_some());
        Submission {
            call,
            topic: &first.topic,
            born_millis: first.born_millis,
            flag: first.flag,
            properties: if is_batch { "" } else { &first.properties },
            body: batch_body.unwrap_or(&first.body),
            is_batch,
            has_own_ids: call.has_own_message_ids(),
            purpose: if needs_lookup { Purpose::Lookups } else { Purpose::Sends },
        }
    }
}

/// What one broker has made of some messages.
pub struct Stored {
    pub broker: String,
    pub receipts: Vec<SendReceipt>,
}

impl Gateway {
    pub(super) async fn send(&self, call: &Call, request: Bytes) -> Result<SendMessageReply, Refusal> {
        let mut messages = read_send(request)?;
        let is_packed = messages.iter().any(|message| message.is_packed);
        if is_packed {
            messages = aside(|| unpack_bodies(&mut messages).map(|()| messages)).await??;
        }
        // A message that was not unpacked only points into its request, whose memory is counted.
        let unpacked_len = || messages.iter().map(|message| message.body.len()).sum();
        let _unpacked = is_packed.then(|| call.connection.memory.reserve(unpacked_len())).transpose()?;

        let mut entries = Vec::with_capacity(messages.len());
        for Stored { broker, receipts } in self.submit(call, &messages).await? {
            let unanswered = messages[entries.len()..].iter();
            entries.extend(
                unanswered.zip(receipts).map(|(message, receipt)| result_of(message, &broker, receipt)),
            );
        }
        if messages[0].message_type == MessageType::Transaction {
            self.producers.note_transaction(call, &messages[0].topic);
        }
        Ok(SendMessageReply { status: overall_status(entries.iter().map(|entry| &entry.status)), entries })
    }

    /// Carries out a send of one message or more. The result has a receipt for each, in their order.
    pub async fn submit(&self, call: &Call, messages: &[IncomingMessage]) -> Result<Vec<Stored>, Refusal> {
        check_batch(messages)?;
        if messages.len() > 1 && messages.iter().any(IncomingMessage::is_keyed) {
            let route = Box::pin(self.upstream.whole_route(&messages[0].topic)).await?;
            if route.brokers.len() > 1 {
                check_types(&route, messages)?;
                let patience = Patience::begin();
                while let Err(refusal) = Box::pin(self.upstream.reach_all(&route.brokers)).await {
                    patience.wait(refusal).await?;
                }
                return Box::pin(self.store_in_parts(call, messages)).await;
            }
        }
        Ok(vec![self.store(call, messages).await?])
    }

    /// Stores the messages together. It waits a little for a broker that cannot be reached.
    pub(super) async fn store(&self, call: &Call, messages: &[IncomingMessage]) -> Result<Stored, Refusal> {
        let first = &messages[0];
        let is_batch = messages.len() > 1;
        let copy_len =
            |message: &IncomingMessage| MESSAGE_BYTES + 2 * message.properties.len() + message.body.len();
        let _copies = is_batch
            .then(|| call.connection.memory.reserve(messages.iter().map(copy_len).sum()))
            .transpose()?;
        let batch_body = batch_body(messages);
        let send = Submission::of(call, messages, batch_body.as_deref());

        // A transaction's cancel or move may wait on any broker, whose ingest takes its commit to the others.
        let is_keyed = match first.message_type {
            MessageType::Transaction => first.is_keyed() && first.is_for_delivery(),
            _ => messages.iter().any(IncomingMessage::is_keyed),
        };
        let patience = Patience::begin();
        loop {
            let route = match is_keyed {
                true => Box::pin(self.upstream.whole_route(send.topic)).await?,
                false => self.upstream.route(send.topic).await?,
            };
            check_types(&route, messages)?;
            let stored = match is_keyed && route.brokers.len() > 1 {
                true => Box::pin(self.store_keyed(send, &route, first)).await,
                false => self.store_once(send, &route, first).await,
            };
            let is_topic_gone = stored.as_ref().is_err_and(|refusal| refusal.code == code::TOPIC_NOT_FOUND);
            if !route.exists || is_topic_gone {
                self.upstream.forget_route(send.topic);
            }
            match stored {
                Ok((broker, receipts)) if receipts.len() == messages.len() => {
                    return Ok(Stored { broker: broker.name.clone(), receipts });
                }
                Ok(_) => return Err(Refusal::malformed_response()),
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
        let mut first_refusal = None;
        for broker in brokers_in_turn(route, &first.id) {
            match self.send_to(send, Place::anywhere_on(broker)).await {
                Ok(receipts) => return Ok((broker, receipts)),
                Err(refusal) if may_suit_another_broker(&refusal) => first_refusal.get_or_insert(refusal),
                Err(refusal) => return Err(refusal),
            };
        }
        Err(first_refusal.expect("a route has a broker"))
    }

    pub(super) async fn send_to(
        &self,
        send: Submission<'_>,
        place: Place<'_>,
    ) -> Result<Vec<SendReceipt>, Refusal> {
        let call = send.call;
        let handed = call.hand_over.as_deref();
        let (queue_id, queues_if_new) =
            handed.map_or((place.queue_id, place.broker.writable), |handed| handed.queue_at(place));
        // The letters are remoting's short names: topic, queues of a new topic, queue, time, properties, batch.
        let mut fields: Vec<(_, Value)> = vec![
            ("b", send.topic.into()),
            ("d", queues_if_new.into()),
            ("e", queue_id.into()),
            ("g", send.born_millis.into()),
            ("i", send.properties.into()),
            ("m", if send.is_batch { "true" } else { "false" }.into()),
        ];
        if send.has_own_ids {
            fields.push((SENDER_KEY, XxHash3_64::oneshot(call.client_id.as_bytes()).into()));
        }
        if let Some(header) = handed.map(|handed| &handed.header) {
            // These are the system's flag, the application's flag, the attempts so far, and their limit.
            fields.extend([
                ("f", header.sys_flag.into()),
                ("h", send.flag.into()),
                ("j", header.reconsume_times.into()),
            ]);
            fields.extend(header.max_reconsume_times.map(|max| ("l", max.into())));
            if place.broker.target == Target::Home {
                fields.push((hand_over::NUMBER, header.number.into()));
            }
        }
        let request = Request {
            code: request::SEND_SHORT,
            client: Some(call.on_behalf()),
            fields: &fields,
            body: send.body,
            ..Request::default()
        };
        let response = self.upstream.link(&place.broker.target, send.purpose).await?.call(request).await?;
        if let Some(handed) = handed {
            handed.note_id_address(&place.broker.name, &response);
        }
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
    if messages.len() > 1 && messages.iter().any(|message| message.message_type == MessageType::Transaction) {
        return Err(Refusal::new(code::BAD_REQUEST, "a batch cannot hold a transaction"));
    }
    if messages.iter().all(|other| other.topic == first.topic && other.message_group == first.message_group) {
        return Ok(());
    }
    Err(Refusal::new(code::BAD_REQUEST, "the messages of a batch have one topic and one message group"))
}

/// A cancel or a move is never delivered, so it suits a topic of any type.
fn check_types(route: &Route, messages: &[IncomingMessage]) -> Result<(), Refusal> {
    let stored = messages.iter().filter(|message| message.is_for_delivery());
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

/// `None` for a single message.
pub(super) fn batch_body(messages: &[IncomingMessage]) -> Option<Vec<u8>> {
    if messages.len() == 1 {
        return None;
    }
    let mut body = Vec::new();
    for message in messages {
        batch::write_entry(
            BatchEntry { flag: message.flag, properties: &message.properties, body: &message.body },
            &mut body,
        );
    }
    Some(body)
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
        SendReceipt::Queued { offset, .. } | SendReceipt::Cancelled { count: offset } => {
            result.offset = offset as i64
        }
        SendReceipt::Parked { offset, position, due_millis, .. } => {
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
                Refusal::new(code::NOT_FOUND, "the cancel or move was too late, or found nothing").status();
        }
    }
    result
}
