//! The calls of RocketMQ's `MessagingService`. Each family has a file, and `Gateway::dispatch` leads to them.

mod batches;
mod checks;
mod hand_overs;
mod keyed;
mod placement;
mod receive;
mod renewals;
mod routes;
mod send;
mod settings;
mod settle;
mod telemetry;
mod transactions;

use std::sync::Arc;

use bytes::Bytes;
use duemq_host::config::Config;
use duemq_host::process::Runtime;
use duemq_model::limits::{GROUP_NAME, TOPIC_NAME};
use duemq_model::metrics::Counter;
use duemq_model::names::{NameError, check_name, group_of};
use prost::Message;
use tokio::sync::mpsc;

use checks::Producers;
pub use hand_overs::HandOver;
pub use receive::Wanted;
use renewals::Renewals;
pub use send::Stored;

use crate::call::Call;
use crate::limits;
use crate::memory::Memory;
use crate::proto::{Resource, Status, StatusReply, code};
use crate::refusal::{Origin, Refusal};
use crate::reporter::Reporter;
use crate::server::Connection;
use crate::upstream::Upstream;

/// The calls, by the last part of their paths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    QueryRoute,
    QueryAssignment,
    Heartbeat,
    Telemetry,
    NotifyClientTermination,
    SendMessage,
    EndTransaction,
    RecallMessage,
    ReceiveMessage,
    AckMessage,
    ChangeInvisibleDuration,
    ForwardMessageToDeadLetterQueue,
    /// Any other, such as those for pull consumers and for lite topics.
    Unknown,
}

impl Method {
    pub fn named(name: &str) -> Method {
        match name {
            "QueryRoute" => Method::QueryRoute,
            "QueryAssignment" => Method::QueryAssignment,
            "Heartbeat" => Method::Heartbeat,
            "Telemetry" => Method::Telemetry,
            "NotifyClientTermination" => Method::NotifyClientTermination,
            "SendMessage" => Method::SendMessage,
            "EndTransaction" => Method::EndTransaction,
            "RecallMessage" => Method::RecallMessage,
            "ReceiveMessage" => Method::ReceiveMessage,
            "AckMessage" => Method::AckMessage,
            "ChangeInvisibleDuration" => Method::ChangeInvisibleDuration,
            "ForwardMessageToDeadLetterQueue" => Method::ForwardMessageToDeadLetterQueue,
            _ => Method::Unknown,
        }
    }

    pub fn max_request_len(self) -> usize {
        if self == Method::SendMessage { limits::SEND_REQUEST } else { limits::OTHER_REQUEST }
    }
}

/// What all calls share.
pub struct Gateway {
    pub reporter: Arc<Reporter>,
    pub upstream: Arc<Upstream>,
    pub memory: Arc<Memory>,
    producers: Producers,
    renewals: Renewals,
}

impl Gateway {
    /// Starts the tasks that work without a call: they renew leases, pass on questions about transactions,
    /// and take what ingest hands over.
    pub fn start(config: &Config, runtime: &Runtime, reporter: Arc<Reporter>) -> Arc<Gateway> {
        let (checks, transaction_checks) = mpsc::channel(1);
        let (hand_overs, handed_over) = mpsc::channel(1);
        let gateway = Arc::new(Gateway {
            reporter,
            upstream: Upstream::new(config, runtime, checks, hand_overs),
            memory: Memory::new(config.security.max_buffered),
            producers: Producers::default(),
            renewals: Renewals::default(),
        });
        tokio::spawn(gateway.clone().announce_producers());
        tokio::spawn(gateway.clone().pass_on_checks(transaction_checks));
        tokio::spawn(gateway.clone().renew_leases());
        if config.may_have_neighbours() {
            tokio::spawn(gateway.clone().ask_for_hand_overs());
            tokio::spawn(gateway.clone().take_hand_overs(handed_over));
        }
        gateway
    }

    /// The encoded replies to a call with one request. Only a receive has more than one.
    pub async fn answer(
        self: &Arc<Self>,
        connection: &Connection,
        method: Method,
        call: Result<Call, Refusal>,
        request: Bytes,
    ) -> Vec<Bytes> {
        let answered = match call {
            Ok(call) => self.dispatch(method, call, request).await,
            Err(refusal) => Err(refusal),
        };
        answered.unwrap_or_else(|refusal| {
            self.note_refusal(connection, method, &refusal);
            one(StatusReply { status: refusal.status() })
        })
    }

    /// Each handler's future is in a box, so that a call takes only the memory of its own.
    async fn dispatch(
        self: &Arc<Self>,
        method: Method,
        call: Call,
        request: Bytes,
    ) -> Result<Vec<Bytes>, Refusal> {
        let done = || one(StatusReply { status: Status::ok() });
        let call = &call;
        Ok(match method {
            Method::QueryRoute => one(Box::pin(self.query_route(call, decode(request)?)).await?),
            Method::QueryAssignment => one(Box::pin(self.query_assignment(call, decode(request)?)).await?),
            Method::Heartbeat => {
                self.renewals.note_alive(call);
                done()
            }
            Method::NotifyClientTermination => {
                self.producers.remove(call);
                self.renewals.note_gone(call);
                done()
            }
            Method::SendMessage => one(Box::pin(self.send(call, request)).await?),
            Method::RecallMessage => one(Box::pin(self.recall(call, decode(request)?)).await?),
            Method::EndTransaction => {
                Box::pin(self.end_transaction(call, decode(request)?)).await.map(|()| done())?
            }
            Method::ReceiveMessage => self.receive(call, decode(request)?).await?,
            Method::AckMessage => one(Box::pin(self.acknowledge(call, decode(request)?)).await?),
            Method::ChangeInvisibleDuration => {
                one(Box::pin(self.change_invisibility(call, decode(request)?)).await)
            }
            Method::ForwardMessageToDeadLetterQueue => {
                Box::pin(self.make_dead_letter(call, decode(request)?)).await.map(|()| done())?
            }
            Method::Telemetry | Method::Unknown => unreachable!("the server deals with these itself"),
        })
    }

    /// Counts a refusal, and logs it unless a broker has.
    pub fn note_refusal(&self, connection: &Connection, method: Method, refusal: &Refusal) {
        let reporter = &self.reporter;
        reporter.metrics.add(Counter::GatewayRefusals, 1);
        if matches!(refusal.origin, Origin::Broker(_)) {
            return;
        }
        if method == Method::SendMessage {
            reporter.metrics.add(Counter::RefusedSends, 1);
        }
        let Refusal { code, cause, .. } = refusal;
        reporter.warn(
            "refused calls",
            format_args!("refused {method:?} from {} with {code}: {cause}", connection.peer),
        );
    }
}

fn decode<T: Message + Default>(request: Bytes) -> Result<T, Refusal> {
    T::decode(request).map_err(Refusal::malformed_request)
}

fn one(reply: impl Message) -> Vec<Bytes> {
    vec![reply.encode_to_vec().into()]
}

/// The name of a topic to read or to ask about, which may be one of the broker's own.
fn topic_name(topic: &Option<Resource>) -> Result<&str, Refusal> {
    let name = Resource::name_of(topic);
    check_readable_topic(name).map(|()| name).map_err(|error| Refusal::bad_name(code::BAD_TOPIC, error))
}

pub fn check_readable_topic(name: &str) -> Result<(), NameError> {
    match group_of(name) {
        Some(group) => check_name("group", group, GROUP_NAME),
        None => check_name("topic", name, TOPIC_NAME),
    }
}

fn group_name(group: &Option<Resource>) -> Result<&str, Refusal> {
    let name = Resource::name_of(group);
    check_name("group", name, GROUP_NAME)
        .map(|()| name)
        .map_err(|error| Refusal::bad_name(code::BAD_GROUP, error))
}

/// The status of a reply whose entries have these: their own if they agree.
fn overall_status<'a>(mut entries: impl Iterator<Item = &'a Option<Status>>) -> Option<Status> {
    let first = entries.next()?.as_ref()?;
    if entries.flatten().all(|other| other.code == first.code) {
        return Some(first.clone());
    }
    Some(Status { code: code::MIXED_RESULTS, message: "the entries have different results".into() })
}

/// Runs work on a large or compressed body on another thread, so that no other call waits for it.
pub async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Refusal::new(code::INTERNAL_ERROR, error.to_string()))
}
