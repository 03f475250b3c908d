//! Requests about a key that came over remoting, or with a commit, and that ingest has handed over.
//!
//! They take the way of the gateway's own calls. `duemq_remoting::hand_over` has the protocol.

use std::collections::HashMap;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::{Duration, Instant};

use duemq_host::clock::monotonic;
use duemq_model::limits::HAND_OVER_TIME;
use duemq_model::names::group_of;
use duemq_model::offset_id::OffsetId;
use duemq_model::properties::{self, CANCEL_KEY};
use duemq_model::recall::RecallHandle;
use duemq_model::units::{Monotonic, Position};
use duemq_remoting::adapter::NOT_CANCELLED;
use duemq_remoting::codes::{request, result};
use duemq_remoting::gateway::{ID_ADDRESS, OnBehalfOf, SendReceipt};
use duemq_remoting::hand_over::{HEADER, Header, NUMBER, Outcome};
use duemq_remoting::{Frame, batch};
use tokio::sync::mpsc;

use super::keyed::is_too_late;
use super::placement::Place;
use super::send::{Submission, batch_body};
use super::{Gateway, Stored};
use crate::call::Call;
use crate::lock;
use crate::message::{IncomingMessage, KeyedAction};
use crate::proto::code;
use crate::refusal::{Origin, Refusal};
use crate::server::Connection;
use crate::upstream::{BrokerQueues, Purpose, Request, Route, Target};

/// How soon the gateway is back at an ingest that has restarted, or has become a leader.
const LINK_CHECK_INTERVAL: Duration = Duration::from_millis(50);
/// Well within the time after which ingest closes a silent connection.
const REMINDER_INTERVAL: Duration = Duration::from_secs(20);
/// A hand-over's bytes are held as its frame, as its messages, and as the requests to brokers.
const COPIES: usize = 3;

/// What all parts of one hand-over go by.
pub struct HandOver {
    pub header: Header,
    route: Arc<Route>,
    /// The addresses in the ids of the brokers that have a host's name in their routes, by broker name.
    id_addresses: Mutex<HashMap<String, SocketAddr>>,
}

impl HandOver {
    /// The queue of a send, and how many queues its topic gets if it is new.
    ///
    /// The client has chosen a queue of this broker. Another broker uses the same number as far as it can,
    /// so that messages which were sent to one queue stay together there.
    pub(super) fn queue_at(&self, place: Place) -> (i32, u16) {
        let Header { queue_id, queues_if_new, .. } = self.header;
        match place.broker {
            BrokerQueues { target: Target::Home, .. } => (queue_id, queues_if_new),
            &BrokerQueues { writable, .. } if queue_id >= 0 && writable > 0 => {
                (queue_id % i32::from(writable), writable)
            }
            other => (place.queue_id, other.writable),
        }
    }

    /// Learns from a broker's response to a send which address its ids have.
    pub(super) fn note_id_address(&self, broker: &str, response: &Frame) {
        if let Some(address) = response.get(ID_ADDRESS).and_then(|address| address.parse().ok()) {
            lock(&self.id_addresses).insert(broker.into(), address);
        }
    }

    fn offset_id(&self, broker: &str, position: Position) -> Result<String, Refusal> {
        let target = self.route.brokers.iter().find(|known| known.name == broker).map(|known| &known.target);
        let address = match target {
            Some(Target::At(_)) if let Some(&told) = lock(&self.id_addresses).get(broker) => told,
            Some(Target::At(address)) => address.parse().map_err(|_| Refusal::malformed_response())?,
            Some(Target::Home) | None => self.header.store_host,
        };
        Ok(OffsetId::new(address, position).as_str().into())
    }
}

/// One message's part of the response to a send.
struct Answer {
    offset_id: String,
    queue_id: u16,
    offset: u64,
    repeat_of: Option<String>,
    recall_handle: Option<String>,
}

impl Gateway {
    /// Keeps a connection open on which ingest can hand requests over.
    pub(super) async fn ask_for_hand_overs(self: Arc<Self>) {
        let reminder = Request { code: request::TAKE_HAND_OVERS, ..Request::default() };
        loop {
            let next_reminder = Instant::now() + REMINDER_INTERVAL;
            // Ingest may be starting, or be a follower. It tells its clients if it misses the gateway.
            if let Ok(link) = self.upstream.link(&Target::Home, Purpose::HandOvers).await
                && link.call(reminder).await.is_ok()
            {
                while !link.is_closed() && Instant::now() < next_reminder {
                    tokio::time::sleep(LINK_CHECK_INTERVAL).await;
                }
            } else {
                tokio::time::sleep(LINK_CHECK_INTERVAL).await;
            }
        }
    }

    pub(super) async fn take_hand_overs(self: Arc<Self>, mut pushes: mpsc::Receiver<Frame<'static>>) {
        while let Some(push) = pushes.recv().await {
            match push.get(HEADER).and_then(|header| serde_json::from_str(header).ok()) {
                Some(header) => drop(tokio::spawn(self.clone().answer_hand_over(header, push))),
                None => self.reporter.warn(
                    "unreadable hand-overs",
                    format_args!("cannot read ingest's request {}: restart both from one release", push.code),
                ),
            }
        }
    }

    /// Ingest responds to the client, and logs and counts a refusal.
    async fn answer_hand_over(self: Arc<Self>, header: Header, push: Frame<'static>) {
        let fields = [(NUMBER, header.number.into())];
        let give_up_at = Monotonic(header.give_up_at);
        let Some(outcome) = only_before(give_up_at, self.carry_out(header, &push)).await else { return };
        let body =
            serde_json::to_vec(&outcome.unwrap_or_else(outcome_of_refusal)).expect("an outcome is JSON");
        let end =
            Request { code: request::END_HAND_OVER, fields: &fields, body: &body, ..Request::default() };
        // If this fails, the ingest that was waiting has gone.
        if let Ok(link) = self.upstream.link(&Target::Home, Purpose::HandOvers).await {
            let _ = link.call(end).await;
        }
    }

    async fn carry_out(&self, header: Header, push: &Frame<'_>) -> Result<Outcome, Refusal> {
        let Some(route) = self.shared_route(&header).await? else { return Ok(Outcome::Alone) };
        let unreadable =
            || Refusal::new(code::INTERNAL_ERROR, "the gateway cannot read what ingest has handed over");
        let client = OnBehalfOf::of(push).ok_or_else(unreadable)?;
        let connection =
            Connection::new(client.address.parse().map_err(|_| unreadable())?, self.memory.new_share());
        let _memory = connection.memory.reserve(COPIES * push.body.len())?;
        let mut messages = Vec::new();
        for entry in batch::entries(&push.body) {
            messages.push(IncomingMessage::handed_over(
                &header.topic,
                header.born_millis,
                entry.ok_or_else(unreadable)?,
            ));
        }
        let first = messages.first().ok_or_else(unreadable)?;

        // A lone cancel or move takes what it can. Anything else changes nothing while a broker is down.
        // It does not wait for that broker, as the client's later sends wait for it.
        if header.is_batch || first.is_for_delivery() {
            self.upstream.reach_all(&route.brokers).await?;
        }
        let hand_over = Arc::new(HandOver { header, route, id_addresses: Mutex::default() });
        let call = &Call::handed_over(connection.into(), client, hand_over.clone());
        if hand_over.header.is_commit {
            return self.commit_elsewhere(call, &hand_over.route, &messages).await;
        }
        let stored = match hand_over.header.is_batch {
            true => self.store_in_parts(call, &messages).await?,
            false => vec![self.store_handed_over(call, &hand_over, &messages).await?],
        };
        outcome_of_send(&hand_over, &messages, &stored)
    }

    /// `None` if no other duemq broker has the topic.
    async fn shared_route(&self, header: &Header) -> Result<Option<Arc<Route>>, Refusal> {
        let is_home = |broker: &BrokerQueues| broker.target == Target::Home;
        let mut route = self.upstream.whole_route(&header.topic).await;
        // The send just before a cancel may have created the topic here.
        if header.has_topic && route.as_ref().is_ok_and(|route| !route.brokers.iter().any(is_home)) {
            self.upstream.forget_route(&header.topic);
            route = self.upstream.whole_route(&header.topic).await;
        }
        match route {
            Ok(route) => Ok((!route.brokers.iter().all(is_home)).then_some(route)),
            Err(refusal) if refusal.code == code::TOPIC_NOT_FOUND => Ok(None),
            Err(refusal) => Err(refusal),
        }
    }

    /// `part` is one keyed message, or plain ones of a batch. Those stay where the client has sent them.
    pub(super) async fn store_handed_over(
        &self,
        call: &Call,
        hand_over: &HandOver,
        part: &[IncomingMessage],
    ) -> Result<Stored, Refusal> {
        let batch_body = batch_body(part);
        let send = Submission::of(call, part, batch_body.as_deref());
        let home = BrokerQueues::unlisted(self.upstream.home_name(), Target::Home);
        let (broker, receipts) = match part[0].is_keyed() {
            // On one connection to each broker, a late cancel stays ahead of the client's next request.
            true => {
                self.store_keyed(Submission { purpose: Purpose::Lookups, ..send }, &hand_over.route, &part[0])
                    .await?
            }
            false => (&home, self.send_to(send, Place::anywhere_on(&home)).await?),
        };
        if receipts.len() != part.len() {
            return Err(Refusal::malformed_response());
        }
        Ok(Stored { broker: broker.name.clone(), receipts })
    }

    /// The other brokers' part of a commit. To them, a replacement is a cancel.
    async fn commit_elsewhere(
        &self,
        call: &Call,
        route: &Route,
        request: &[IncomingMessage],
    ) -> Result<Outcome, Refusal> {
        let properties = match &request[0].keyed_action {
            Some(KeyedAction::Replace(key)) => properties::rejoin([(CANCEL_KEY, key.as_str())]),
            _ => request[0].properties.clone(),
        };
        let send = Submission { properties: &properties, ..Submission::of(call, request, None) };
        let others = Vec::from_iter(route.brokers.iter().filter(|broker| broker.target != Target::Home));
        match self.act_on(send, &others).await? {
            Ok(SendReceipt::Cancelled { count } | SendReceipt::Moved { count, .. }) => {
                Ok(Outcome::Removed { count })
            }
            Ok(_) => Err(Refusal::malformed_response()),
            Err(verdict) => {
                let code = if is_too_late(&verdict) { result::ILLEGAL_OPERATION } else { result::NOT_FOUND };
                Ok(Outcome::Refused { code, cause: verdict.cause })
            }
        }
    }
}

/// Runs `work`, and begins none of its steps after `deadline`. The client may have gone on without it by then.
///
/// A plain timeout would run one more step in a process that wakes from a freeze.
async fn only_before<T>(deadline: Monotonic, work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    let while_in_time = poll_fn(|context| match monotonic() < deadline {
        true => work.as_mut().poll(context).map(Some),
        false => Poll::Ready(None),
    });
    tokio::time::timeout(HAND_OVER_TIME, while_in_time).await.ok().flatten()
}

/// Whatever no broker has refused in so many words makes the request busy.
fn outcome_of_refusal(Refusal { origin, cause, .. }: Refusal) -> Outcome {
    match origin {
        Origin::Broker(code) => Outcome::Refused { code, cause },
        Origin::Unreachable => {
            let cause =
                format!("a request about a key needs every broker of its topic; try again later: {cause}");
            Outcome::Refused { code: result::BUSY, cause }
        }
        Origin::Gateway | Origin::Unanswered => Outcome::Refused { code: result::BUSY, cause },
    }
}

/// `stored` has one receipt for each message.
fn outcome_of_send(
    hand_over: &HandOver,
    messages: &[IncomingMessage],
    stored: &[Stored],
) -> Result<Outcome, Refusal> {
    let mut answers = Vec::with_capacity(messages.len());
    for (message, Stored { broker, receipts }) in messages.iter().zip(stored) {
        answers.push(answer_of(hand_over, &message.id, broker, &receipts[0])?);
    }
    let offset_ids = Vec::from_iter(answers.iter().map(|answer| answer.offset_id.as_str())).join(",");
    let Answer { queue_id, offset, repeat_of, recall_handle, .. } = answers.swap_remove(0);
    let if_single = |text: Option<String>| text.filter(|_| !hand_over.header.is_batch);
    Ok(Outcome::Sent {
        offset_ids,
        queue_id,
        offset,
        repeat_of: if_single(repeat_of),
        recall_handle: if_single(recall_handle),
    })
}

/// `id` is the client's for the message, or empty.
fn answer_of(hand_over: &HandOver, id: &str, broker: &str, receipt: &SendReceipt) -> Result<Answer, Refusal> {
    let header = &hand_over.header;
    let answer = |offset_id, queue_id, offset| Answer {
        offset_id,
        queue_id,
        offset,
        repeat_of: None,
        recall_handle: None,
    };
    let unstored = |position, count| {
        answer(
            OffsetId::new(header.store_host, position).as_str().into(),
            header.queue_id.max(0) as u16,
            count,
        )
    };
    Ok(match *receipt {
        SendReceipt::Cancelled { count } | SendReceipt::Moved { count, .. } => {
            unstored(Position::default(), count)
        }
        SendReceipt::NotCancelled => unstored(NOT_CANCELLED, 0),
        SendReceipt::Queued { queue_id, offset, position } => {
            answer(hand_over.offset_id(broker, position)?, queue_id, offset)
        }
        SendReceipt::Parked { queue_id, offset, position, due_millis } => {
            let offset_id = hand_over.offset_id(broker, position)?;
            let topic = header.topic.as_str();
            let id = if id.is_empty() { &offset_id } else { id };
            let handle = RecallHandle { topic, broker, due_millis, id, position: Some(position) };
            let recall_handle = group_of(topic).is_none().then(|| handle.encode());
            Answer { recall_handle, ..answer(offset_id, queue_id, offset) }
        }
        SendReceipt::Repeated { ref id, ref first } => {
            let first = answer_of(hand_over, id, broker, first)?;
            let repeat_of = if id.is_empty() { &first.offset_id } else { id };
            Answer { repeat_of: Some(repeat_of.clone()), ..first }
        }
    })
}
