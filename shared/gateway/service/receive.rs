//! Receives: leasing messages from a broker, and handing them to a consumer.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use duemq_host::clock::wall_time;
use duemq_model::access::Perm;
use duemq_model::admin::{Lease, LeaseAction, ReceiveRequest};
use duemq_model::limits as broker_limits;
use duemq_remoting::Frame;
use duemq_remoting::codes::{message_flag, request, result};
use duemq_remoting::message::Received;
use futures_util::future::{Either, join, select};
use prost::Message as _;
use tokio::sync::oneshot;

use super::renewals::{RENEWED_LEASE, Source};
use super::settings::POLLING_TIME;
use super::settle::receipt_handle;
use super::{Gateway, aside, group_name, topic_name};
use crate::call::Call;
use crate::limits;
use crate::memory::Reservation;
use crate::message::to_grpc;
use crate::proto::{
    Message, ReceiveMessageReply, ReceiveMessageRequest, Span, Status, Timestamp, code, filter_language,
};
use crate::refusal::{Origin, Refusal};
use crate::upstream::{BrokerQueues, Link, Patience, Purpose, Request, Route};

/// How long a simple consumer waits at one of several brokers before it looks at the next.
const TURN_AT_A_BROKER: Duration = Duration::from_millis(50);
/// How often a consumer looks whether its topic has been created.
const TOPIC_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// What an SDK adds to its polling time by default, to get the deadline of the call.
const USUAL_REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
/// A reply is on its way at least this long before the deadline, if that is not very short.
const TIME_FOR_THE_REPLY: Duration = Duration::from_millis(500);
/// Records of more bytes than this are converted on another thread.
const QUICK_BYTES: usize = 2 * broker_limits::BYTES_PER_PULL;
/// About what a receive holds while it waits, besides its filter.
const WAITING_BYTES: usize = 4096;

/// Takes the outcome of a receive to its call. It closes when the call is cancelled.
type Consumer = oneshot::Sender<Result<Vec<Bytes>, Refusal>>;

/// Gives a leased message the form in which its consumer's protocol has it.
type Encoder = fn(Message, &Lease) -> Bytes;

/// A receive that has passed its checks.
pub struct Wanted {
    call: Call,
    /// Its `wait_ms` is set for each broker that is asked.
    request: ReceiveRequest,
    /// The broker of a push consumer's assignment. A simple consumer is served from all.
    assigned: Option<String>,
    is_renewed: bool,
    until: Instant,
    encode: Encoder,
    _memory: Reservation,
}

/// Leased messages on their way to the consumer.
struct Delivery {
    broker: String,
    /// Each has a message. Its lease is in `leases`.
    replies: Vec<Bytes>,
    leases: Vec<Lease>,
}

impl Gateway {
    pub(super) async fn receive(
        self: &Arc<Self>,
        call: &Call,
        request: ReceiveMessageRequest,
    ) -> Result<Vec<Bytes>, Refusal> {
        let wanted = Wanted::of_grpc(call, request)?;
        self.renewals.note_alive(call);
        if wanted.is_renewed {
            self.renewals.check_room()?;
        }
        let replies = self.lease(wanted).await?;

        let item = |reply: ReceiveMessageReply| Bytes::from(reply.encode_to_vec());
        if replies.is_empty() {
            let status = Some(Status { code: code::NO_MESSAGE, message: "no new message".into() });
            return Ok(vec![item(ReceiveMessageReply { status, ..ReceiveMessageReply::default() })]);
        }
        let server_time = Some(Timestamp::from_millis(wall_time().millis()));
        let first = item(ReceiveMessageReply { status: Status::ok(), ..ReceiveMessageReply::default() });
        let last = item(ReceiveMessageReply { server_time, ..ReceiveMessageReply::default() });
        Ok([first].into_iter().chain(replies).chain([last]).collect())
    }

    /// Gives the encoded messages, or none if none came in time.
    pub async fn lease(self: &Arc<Self>, wanted: Wanted) -> Result<Vec<Bytes>, Refusal> {
        wanted.call.connection.memory.check_room(broker_limits::BYTES_PER_PULL)?;
        // The task outlives a call that is cancelled, so that it can give back what the broker leases then.
        let (sender, outcome) = oneshot::channel();
        tokio::spawn(self.clone().lease_for(wanted, sender));
        outcome.await.map_err(|_| Refusal::new(code::INTERNAL_ERROR, "the gateway is stopping"))?
    }

    async fn lease_for(self: Arc<Self>, mut wanted: Wanted, mut consumer: Consumer) {
        let delivery = match self.await_messages(&mut wanted, &mut consumer).await {
            Ok(Some((broker, response))) => self.prepare(&wanted, broker, response).await,
            Ok(None) => return drop(consumer.send(Ok(Vec::new()))),
            Err(refusal) => Err(refusal),
        };
        match delivery {
            Ok(Delivery { broker, replies, leases }) => {
                if consumer.send(Ok(replies)).is_err() {
                    self.give_back(&wanted, &broker, leases).await;
                } else if wanted.is_renewed {
                    let ReceiveRequest { group, topic, .. } = wanted.request;
                    self.renewals.add(&wanted.call, Source { broker, group, topic }, leases);
                }
            }
            Err(refusal) => drop(consumer.send(Err(refusal))),
        }
    }

    /// Gives a broker's name and its response with at least one record, or `None` when the time is up.
    async fn await_messages(
        &self,
        wanted: &mut Wanted,
        consumer: &mut Consumer,
    ) -> Result<Option<(String, Frame<'static>)>, Refusal> {
        let mut is_first_round = true;
        loop {
            let route = self.upstream.route(&wanted.request.topic).await?;
            let polled = if route.exists {
                self.poll_brokers(wanted, consumer, &route, is_first_round).await
            } else {
                self.await_topic(wanted, &route, is_first_round).await.map(|()| None)
            };
            is_first_round = false;
            match polled {
                Ok(Some(found)) => return Ok(Some(found)),
                Ok(None) => {}
                // Whatever the broker leased as it went returns when the lease ends.
                Err(refusal) if refusal.origin == Origin::Unanswered => {}
                Err(refusal) if refusal.origin == Origin::Broker(result::NO_SUCH_TOPIC) => {
                    self.upstream.forget_route(&wanted.request.topic);
                    tokio::time::sleep(TOPIC_POLL_INTERVAL).await;
                }
                Err(refusal) if consumer.is_closed() => return Err(refusal),
                // The consumer means to wait for so long anyway, and a broker's restart may take a while.
                Err(refusal) => {
                    Patience::until(wanted.until).wait(refusal).await?;
                    continue;
                }
            }
            if Instant::now() >= wanted.until || consumer.is_closed() {
                return Ok(None);
            }
        }
    }

    /// A consumer may start before the first send has created its topic.
    async fn await_topic(&self, wanted: &Wanted, route: &Route, is_first_round: bool) -> Result<(), Refusal> {
        if is_first_round {
            self.upstream
                .check_access(&route.brokers[0].target, &wanted.call, &wanted.request.topic, Perm::SUB)
                .await?;
        }
        tokio::time::sleep(TOPIC_POLL_INTERVAL.min(wanted.time_left())).await;
        Ok(())
    }

    /// Asks each broker once. One that is down or busy is passed over, unless all are.
    async fn poll_brokers(
        &self,
        wanted: &mut Wanted,
        consumer: &mut Consumer,
        route: &Route,
        is_first_round: bool,
    ) -> Result<Option<(String, Frame<'static>)>, Refusal> {
        let is_assigned = |broker: &&BrokerQueues| wanted.assigned.as_ref() == Some(&broker.name);
        let mut brokers = Vec::from_iter(route.brokers.iter().filter(is_assigned));
        if brokers.is_empty() {
            let is_present = |broker: &&BrokerQueues| broker.away_since.is_none() && broker.readable > 0;
            brokers.extend(route.brokers.iter().filter(is_present));
            fastrand::shuffle(&mut brokers);
        }
        if brokers.is_empty() {
            // That broker says why it cannot be read.
            brokers.push(&route.brokers[0]);
        }
        let turn = match brokers.len() {
            1 => Duration::MAX,
            _ if is_first_round => Duration::ZERO,
            _ => TURN_AT_A_BROKER,
        };
        let mut outcome = None;
        for broker in brokers {
            match self.poll_broker(wanted, consumer, broker, turn).await {
                Ok(response) if response.body.is_empty() => outcome = Some(Ok(None)),
                Ok(response) => return Ok(Some((broker.name.clone(), response))),
                Err(refusal) if !refusal.is_passing() => {
                    return Err(refusal);
                }
                Err(refusal) => drop(outcome.get_or_insert(Err(refusal))),
            }
            if consumer.is_closed() {
                break;
            }
        }
        outcome.expect("a route has a broker")
    }

    /// The receive is withdrawn as soon as its consumer goes.
    async fn poll_broker(
        &self,
        wanted: &mut Wanted,
        consumer: &mut Consumer,
        broker: &BrokerQueues,
        turn: Duration,
    ) -> Result<Frame<'static>, Refusal> {
        let link = self.upstream.link(&broker.target, Purpose::Consuming).await?;
        let wait = wanted.time_left().min(turn);
        wanted.request.wait_ms = wait.as_micros().div_ceil(1000) as u64;
        let mut response = pin!(ask(&link, &wanted.call, &wanted.request));
        if let Either::Left((response, _)) = select(response.as_mut(), pin!(consumer.closed())).await {
            return response;
        }
        let withdrawal = ReceiveRequest { is_withdrawal: true, wait_ms: 0, ..wanted.request.clone() };
        let (response, _) = join(response, Box::pin(ask(&link, &wanted.call, &withdrawal))).await;
        response
    }

    /// Converts as many of the messages as there is memory for, and gives the others back.
    async fn prepare(
        &self,
        wanted: &Wanted,
        broker: String,
        response: Frame<'static>,
    ) -> Result<Delivery, Refusal> {
        let leases = response.get(Lease::FIELD).and_then(|json| serde_json::from_str(json).ok());
        let mut leases: Vec<Lease> = leases.ok_or_else(Refusal::malformed_response)?;
        let converted = self.convert(wanted, &broker, response, &leases).await;
        let left_over = leases.split_off(converted.as_ref().map_or(0, Vec::len));
        self.give_back(wanted, &broker, left_over).await;
        Ok(Delivery { broker, replies: converted?, leases })
    }

    async fn convert(
        &self,
        wanted: &Wanted,
        broker: &str,
        response: Frame<'static>,
        leases: &[Lease],
    ) -> Result<Vec<Bytes>, Refusal> {
        let memory = &wanted.call.connection.memory;
        let len = response.body.len();
        let _records = memory.reserve(len)?;
        let records =
            Received::decode_all(&response.body).ok().filter(|records| records.len() == leases.len());
        let records = records.ok_or_else(Refusal::malformed_response)?;
        drop(response);

        let is_packed = records.iter().any(|record| record.sys_flag & message_flag::COMPRESSED != 0);
        let invisible_for = Duration::from_millis(wanted.request.invisible_ms).into();
        let leased = Vec::from_iter(records.into_iter().zip(leases.iter().cloned()));
        let broker = broker.to_owned();
        let encode = wanted.encode;
        let encode_all = move || encode_messages(leased, &broker, invisible_for, encode);
        if !is_packed && len <= QUICK_BYTES {
            return Ok(encode_all());
        }
        let replies = aside(encode_all).await?;
        memory.check_room(replies.iter().map(Bytes::len).sum::<usize>().saturating_sub(len))?;
        Ok(replies)
    }

    /// Returns messages that the consumer has not seen, so they lose no attempt.
    async fn give_back(&self, wanted: &Wanted, broker: &str, leases: Vec<Lease>) {
        if leases.is_empty() {
            return;
        }
        let ReceiveRequest { group, topic, .. } = &wanted.request;
        let source = Source { broker: broker.into(), group: group.clone(), topic: topic.clone() };
        let handles = leases.into_iter().map(|lease| lease.handle).collect();
        let action = LeaseAction::Extend { invisible_ms: 0, is_uncounted: true };
        // After a failure they return when their leases end.
        let _ = Box::pin(self.settle(&wanted.call, &source, handles, action)).await;
    }
}

/// Makes one receive at a broker, on behalf of a call.
async fn ask(link: &Arc<Link>, call: &Call, receive: &ReceiveRequest) -> Result<Frame<'static>, Refusal> {
    let body = serde_json::to_vec(receive).expect("a receive is JSON");
    link.call(Request {
        code: request::RECEIVE,
        client: Some(call.on_behalf()),
        fields: &[],
        body: &body,
        wait: Duration::from_millis(receive.wait_ms),
    })
    .await
}

/// Stops after the message with which the unpacked bodies reach the size of the largest one.
fn encode_messages(
    leased: Vec<(Received, Lease)>,
    broker: &str,
    invisible_for: Span,
    encode: Encoder,
) -> Vec<Bytes> {
    let mut replies: Vec<Bytes> = Vec::new();
    let mut len = 0;
    for (record, lease) in leased {
        let mut message = to_grpc(record);
        let system = message.system.get_or_insert_default();
        system.receipt_handle = Some(receipt_handle(broker, &lease.handle));
        system.delivery_attempt = Some(lease.attempt as i32);
        system.invisible_for = Some(invisible_for);
        system.delivery_time = lease.due_ms.map(Timestamp::from_millis).or(system.delivery_time);
        let reply = encode(message, &lease);
        len += reply.len();
        if len > broker_limits::FRAME && !replies.is_empty() {
            break;
        }
        replies.push(reply);
    }
    replies
}

fn encode_for_grpc(message: Message, _: &Lease) -> Bytes {
    ReceiveMessageReply { message: Some(message), ..ReceiveMessageReply::default() }.encode_to_vec().into()
}

impl Wanted {
    /// A receive from all brokers, whose leases the gateway does not renew.
    pub fn new(
        call: &Call,
        request: ReceiveRequest,
        wait: Duration,
        encode: Encoder,
    ) -> Result<Wanted, Refusal> {
        Ok(Wanted {
            call: call.clone(),
            _memory: call.connection.memory.reserve(WAITING_BYTES + 2 * request.filter.len())?,
            request: ReceiveRequest { wait_id: Some(fastrand::u64(..)), ..request },
            assigned: None,
            is_renewed: false,
            until: Instant::now() + wait,
            encode,
        })
    }

    fn of_grpc(call: &Call, request: ReceiveMessageRequest) -> Result<Wanted, Refusal> {
        let wait = waiting_time(request.polling_time, call.timeout)?;
        let queue = request.queue.unwrap_or_default();
        let Ok(max_messages @ 1..) = usize::try_from(request.batch_size) else {
            return Err(Refusal::new(code::BAD_REQUEST, "a receive asks for at least one message"));
        };
        let invisible_for = if request.renews_itself {
            Some(RENEWED_LEASE)
        } else {
            request.invisible_for.and_then(Span::duration)
        };
        let Some(invisible_for) =
            invisible_for.filter(|time| !time.is_zero() && *time <= broker_limits::MAX_LEASE)
        else {
            return Err(Refusal::new(
                code::BAD_INVISIBLE_TIME,
                "a received message is invisible for 1 ms to 12 h",
            ));
        };
        if request.attempt_id.as_ref().is_some_and(|id| id.len() > limits::SYSTEM_TEXT) {
            return Err(Refusal::new(
                code::BAD_REQUEST,
                format!("an attempt's id has up to {} bytes", limits::SYSTEM_TEXT),
            ));
        }
        let filter = request.filter.unwrap_or_default();
        let receive = ReceiveRequest {
            group: group_name(&request.group)?.into(),
            topic: topic_name(&queue.topic)?.into(),
            filter: filter.text,
            is_sql: filter.language == filter_language::SQL,
            max_messages,
            invisible_ms: invisible_for.as_micros().div_ceil(1000) as u64,
            holder: call.client_id.clone(),
            attempt_id: request.attempt_id.filter(|id| !id.is_empty()),
            ..ReceiveRequest::default()
        };
        Ok(Wanted {
            assigned: queue.broker.map(|broker| broker.name).filter(|_| request.renews_itself),
            is_renewed: request.renews_itself,
            ..Wanted::new(call, receive, wait, encode_for_grpc)?
        })
    }

    fn time_left(&self) -> Duration {
        self.until.saturating_duration_since(Instant::now())
    }
}

/// How long to wait for a first message. Some SDKs tell that only by the deadline of the call.
fn waiting_time(polling_time: Option<Span>, timeout: Option<Duration>) -> Result<Duration, Refusal> {
    let before_deadline = |margin: Duration| timeout.map(|timeout| timeout - margin.min(timeout / 2));
    let wait = match polling_time.map(Span::duration) {
        Some(Some(asked)) => before_deadline(TIME_FOR_THE_REPLY).map_or(asked, |longest| asked.min(longest)),
        Some(None) => return Err(Refusal::new(code::BAD_POLLING_TIME, "the polling time is negative")),
        None => before_deadline(USUAL_REQUEST_TIMEOUT).unwrap_or(POLLING_TIME),
    };
    Ok(wait.min(broker_limits::MAX_HOLD))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_receive_waits_as_long_as_it_asks_and_ends_before_its_deadline() {
        let wait = |asked: Option<u64>, timeout: Option<u64>| {
            let asked = asked.map(|millis| Duration::from_millis(millis).into());
            waiting_time(asked, timeout.map(Duration::from_millis)).unwrap().as_millis()
        };
        assert_eq!(wait(Some(5000), Some(8000)), 5000);
        assert_eq!(wait(Some(0), Some(3000)), 0);
        assert_eq!(wait(Some(5000), Some(2000)), 1500);
        assert_eq!(wait(Some(600_000), None), 60_000);
        assert_eq!(wait(None, Some(8000)), 5000);
        assert_eq!(wait(None, Some(3000)), 1500);
        assert_eq!(wait(None, None), 20_000);
    }
}
