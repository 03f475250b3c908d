//! The clients: their connections, and the requests that wait for a response.
//!
//! Clients know a broker only by its responses. They tell the judge of every request and response.

mod actions;
mod consumer;
mod leases;
mod operations;
mod operator;
mod other_commands;
mod producer;
mod readers;
mod topics;
mod transactions;
mod wire;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use duemq_core::command::Command;
use duemq_core::{Error, SessionId};

pub use operations::Operation;
#[cfg(test)]
pub use wire::OutgoingMessage;
pub use wire::{FromClient, ReportsInProgress, Request, Response, ToClient};

use crate::host::{HostId, IngestEvent, ProcessEvent, ProcessId};
use crate::judge::{ActionId, ActionKind, OffsetWriteId, RequestId, Route, Selection};
use crate::message::{MessageNumber, Topic, TopicQueue};
use crate::queue::Channel;
use crate::random::Random;
use crate::time::MILLISECOND;
use crate::trace::trace;
use crate::world::{Event, World};
use consumer::{Consumer, PlannedSendBack};
use leases::{LeaseIntent, LeasePurpose, Leasers};
use operator::Operator;
use producer::{PlannedSend, SendAttempt, StoredCopy};
use readers::{Reader, ReaderPull};

const PRODUCER_GROUP: &str = "shop";
/// How long a client waits, at most, before it repeats a request.
const MAX_RETRY_DELAY: Duration = Duration::from_millis(300);

/// Each has one connection at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Client {
    Producer(u8),
    /// Reads every queue, so that the judge sees all that is released.
    Reader,
    /// Commits offsets, sends messages back and asks for reports.
    Consumer,
    /// Leases orders for any of the groups that do so.
    Leaser(u8),
    /// Changes settings, one after the other.
    Operator,
}

pub enum ClientEvent {
    Act(Intent),
    Received(SessionId, ToClient),
    ConnectionLost(SessionId),
}

/// Something that a client is going to do, as soon as a broker leads.
#[derive(Debug)]
pub enum Intent {
    Operation(Operation),
    Resend(PlannedSend),
    EndTransaction(MessageNumber, StoredCopy),
    SendBack(PlannedSendBack),
    Pull(ReaderPull),
    Lease(LeaseIntent),
    /// The operator's next request.
    Operate,
    AskWhatIsPending,
    ReadOffset(TopicQueue),
}

/// What a request is for, and so what is to be done with its response.
#[derive(Debug)]
enum Purpose {
    Send(SendAttempt),
    /// With the action that the commit carries out, if there is one.
    EndTransaction(MessageNumber, StoredCopy, Option<(ActionId, ActionKind)>),
    Action(ActionId, ActionKind),
    Find(Selection),
    ListPending(Option<Topic>),
    ReportTopics,
    ReaderPull(ReaderPull),
    FilteredPull {
        queue: TopicQueue,
        offset: u64,
        tag: &'static str,
    },
    CommitOffset(OffsetWriteId, u64),
    ResetOffsets(Vec<OffsetWriteId>),
    ReadOffset(TopicQueue),
    SendBack(PlannedSendBack),
    Lease(LeasePurpose),
    Operator(Option<ActionId>),
    AskWhatIsPending,
    Other,
}

struct Connection {
    id: SessionId,
    ingest: ProcessId,
    to_ingest: Channel,
}

/// A request that has had neither its response nor lost its connection.
#[derive(Debug)]
struct Outstanding {
    connection: SessionId,
    request: RequestId,
    purpose: Purpose,
}

#[derive(Default)]
pub struct Clients {
    connections: BTreeMap<Client, Connection>,
    /// By the number that the request carries.
    outstanding: BTreeMap<i32, Outstanding>,
    requests_sent: i32,
    /// What waits for a broker to lead, or for an idle stretch to end.
    waiting: Vec<Intent>,
    /// How many intents are in the event queue, apart from the readers' pulls.
    scheduled: usize,
    /// What the sends were answered with.
    receipts: BTreeMap<MessageNumber, StoredCopy>,
    readers: BTreeMap<TopicQueue, Reader>,
    consumer: Consumer,
    leasers: Leasers,
    operator: Operator,
}

impl Clients {
    /// Whether all that was begun has ended. Readers go on pulling, unless they are auditing.
    pub fn are_done(&self) -> bool {
        let is_endless = |outstanding: &Outstanding| matches!(outstanding.purpose, Purpose::ReaderPull(_));
        let has_audit = self.readers.values().any(Reader::is_part_of_audit);
        self.scheduled == 0
            && self.waiting.is_empty()
            && self.outstanding.values().all(|outstanding| is_endless(outstanding) && !has_audit)
            && self.readers.values().all(|reader| !reader.is_auditing())
    }
}

/// Shows what the clients wait for.
impl fmt::Debug for Clients {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Clients { outstanding, waiting, readers, operator, .. } = self;
        write!(f, "\n  {outstanding:?}\n  without a leader: {waiting:?}\n  {readers:?}\n  {operator:?}")
    }
}

impl World {
    pub fn begin_operation(&mut self, operation: Operation) {
        self.act(Intent::Operation(operation));
    }

    pub fn handle_client_event(&mut self, event: ClientEvent) {
        match event {
            ClientEvent::Act(intent) => {
                self.clients.scheduled -= usize::from(!matches!(intent, Intent::Pull(_)));
                self.act(intent);
            }
            ClientEvent::Received(connection, message) => {
                if let Some(client) = self.client_of(connection) {
                    trace!("{client:?} gets on connection {connection}: {message:?}");
                    self.receive(client, message);
                }
            }
            ClientEvent::ConnectionLost(connection) => self.lose_connection(connection),
        }
    }

    /// A broker has begun to lead, or an idle stretch has ended.
    pub fn wake_clients(&mut self) {
        for intent in std::mem::take(&mut self.clients.waiting) {
            let delay = self.link_delay();
            self.act_after(delay, intent);
        }
    }

    /// An ingest has ended. Responses that are on their way may still arrive before the reset does.
    pub fn reset_connections_to(&mut self, ingest: ProcessId) {
        let connections = self.clients.connections.values().filter(|connection| connection.ingest == ingest);
        for connection in connections.map(|connection| connection.id).collect::<Vec<_>>() {
            self.schedule_within(
                self.scenario.latencies.link,
                Event::Client(ClientEvent::ConnectionLost(connection)),
            );
        }
    }

    /// The requests that are on their way still reach ingest. The operator is spared, as it has to
    /// know that a request is over before it makes the next.
    pub fn reset_random_connection(&mut self) {
        let clients: Vec<_> =
            self.clients.connections.keys().filter(|&&client| client != Client::Operator).collect();
        if let Some(&client) = self.rng.choice(clients) {
            let connection = self.clients.connections[&client].id;
            self.send_to_ingest(client, IngestEvent::ClientGone(connection));
            self.lose_connection(connection);
        }
    }

    pub fn deafen_random_client(&mut self, duration: Duration) {
        let Some(connection) = self.rng.choice(self.clients.connections.values()) else { return };
        let (id, ingest) = (connection.id, connection.ingest);
        for (time, is_deaf) in [(self.now, true), (self.now + duration, false)] {
            self.schedule(
                time,
                Event::Process(ingest, ProcessEvent::Ingest(IngestEvent::ClientDeaf(id, is_deaf))),
            );
        }
    }

    fn act(&mut self, intent: Intent) {
        if self.leader().is_none() {
            return self.clients.waiting.push(intent);
        }
        match intent {
            Intent::Operation(operation) => self.perform(operation),
            Intent::Resend(send) => self.attempt_send(send),
            Intent::EndTransaction(number, copy) => self.end_transaction(number, copy),
            Intent::SendBack(send_back) => self.attempt_send_back(send_back),
            Intent::Pull(pull) => self.pull_as_reader(pull),
            Intent::Lease(intent) => self.act_on_leases(intent),
            Intent::Operate => self.attempt_chore(),
            Intent::AskWhatIsPending => {
                self.send_command(Client::Consumer, Command::ReportLevels, Purpose::AskWhatIsPending);
            }
            Intent::ReadOffset(queue) => self.read_offset(queue),
        }
    }

    fn act_after(&mut self, delay: Duration, intent: Intent) {
        self.clients.scheduled += usize::from(!matches!(intent, Intent::Pull(_)));
        self.schedule(self.now + delay, Event::Client(ClientEvent::Act(intent)));
    }

    /// Retries rest while the world is idle, since a fault may last for years.
    fn retry_later(&mut self, intent: Intent) {
        if self.is_idle() {
            return self.clients.waiting.push(intent);
        }
        let delay = self.rng.span(MILLISECOND, MAX_RETRY_DELAY);
        self.act_after(delay, intent);
    }

    /// Connects if need be, and tells the judge that a request is about to be sent.
    fn begin_request(&mut self, client: Client) -> RequestId {
        if !self.clients.connections.contains_key(&client) {
            let ingest = self.leader().expect("clients act only while a broker leads");
            let connection = Connection { id: self.new_id(), ingest, to_ingest: Channel::default() };
            self.clients.connections.insert(client, connection);
        }
        let connection = &self.clients.connections[&client];
        self.judge.timeline.begin(Route { connection: connection.id, ingest: connection.ingest.incarnation })
    }

    /// Sends a request that was begun. Without a purpose, it is one-way.
    fn transmit(&mut self, client: Client, request: RequestId, content: Request, purpose: Option<Purpose>) {
        self.clients.requests_sent += 1;
        let id = self.clients.requests_sent;
        let connection = self.clients.connections[&client].id;
        let message = FromClient::Request { id, wants_response: purpose.is_some(), request: content };
        trace!("{client:?} sends on connection {connection}: {message:?}");
        if let Some(purpose) = purpose {
            self.clients.outstanding.insert(id, Outstanding { connection, request, purpose });
        }
        self.send_to_ingest(client, IngestEvent::FromClient(connection, message));
    }

    fn send_command(&mut self, client: Client, command: Command<'static>, purpose: Purpose) {
        let request = self.begin_request(client);
        self.transmit(client, request, Request::Command(command), Some(purpose));
    }

    fn send_to_ingest(&mut self, client: Client, event: IngestEvent) {
        let delay = self.link_delay();
        let connection = self.clients.connections.get_mut(&client).expect("the client is connected");
        let arrival = connection.to_ingest.arrival(self.now, delay);
        let ingest = connection.ingest;
        self.schedule(arrival, Event::Process(ingest, ProcessEvent::Ingest(event)));
    }

    /// The host that a client is connected to.
    fn broker_of(&self, client: Client) -> HostId {
        self.clients.connections[&client].ingest.host
    }

    fn client_of(&self, connection: SessionId) -> Option<Client> {
        self.clients.connections.iter().find(|(_, open)| open.id == connection).map(|(&client, _)| client)
    }

    fn lose_connection(&mut self, connection: SessionId) {
        let Some(client) = self.client_of(connection) else { return };
        trace!("{client:?} loses connection {connection}");
        let ingest = self.clients.connections.remove(&client).expect("the client was found by it").ingest;
        if !self.is_alive(ingest) {
            // Some requests may have been sent since the ingest ended.
            self.judge.timeline.end_ingest(ingest.incarnation);
        }
        let lost =
            self.clients.outstanding.extract_if(.., |_, outstanding| outstanding.connection == connection);
        for (_, outstanding) in lost.collect::<Vec<_>>() {
            self.handle_loss(outstanding.purpose);
        }
    }

    fn receive(&mut self, client: Client, message: ToClient) {
        match message {
            ToClient::Response { id, response } => {
                let outstanding = self.clients.outstanding.remove(&id).expect("a request gets one response");
                match response {
                    Response::Refused(error @ (Error::ReadFailed | Error::LookupFailed(_))) => {
                        panic!("a request failed, and no read of the disk has: {error}")
                    }
                    Response::Pulled { status, next_offset, messages } => {
                        let messages = messages.into_iter().map(|it| self.history.in_true_time(it)).collect();
                        self.handle_response(outstanding, Response::Pulled { status, next_offset, messages })
                    }
                    response => self.handle_response(outstanding, response),
                }
            }
            ToClient::CheckTransaction { body, offset, position } => self.answer_check(
                body,
                StoredCopy { broker: self.broker_of(client), position, offset, due: None },
            ),
            ToClient::Relayed { id } => {
                let connection = self.clients.connections[&client].id;
                self.send_to_ingest(
                    client,
                    IngestEvent::FromClient(connection, FromClient::RelayResponse { id }),
                );
            }
        }
    }

    fn handle_response(&mut self, outstanding: Outstanding, response: Response) {
        let Outstanding { request, purpose, .. } = outstanding;
        self.judge.timeline.end(request);
        match purpose {
            Purpose::Send(attempt) => self.finish_send(attempt, response),
            Purpose::EndTransaction(number, copy, action) => {
                self.finish_transaction(number, copy, request, action, &response)
            }
            Purpose::Action(action, kind) => self.finish_action(action, kind, response),
            Purpose::Find(selection) => self.finish_find(request, selection, response),
            Purpose::ListPending(topic) => self.continue_listing(request, topic, response),
            Purpose::ReportTopics => {
                if let Response::Topics(reports) = response {
                    self.judge.topics_reported(request, &reports);
                }
            }
            Purpose::ReaderPull(pull) => self.finish_reader_pull(request, pull, response),
            Purpose::FilteredPull { queue, offset, tag } => {
                self.note_pulled(request, queue, offset, Some(tag), &response);
            }
            Purpose::CommitOffset(write, offset) => self.finish_commit(write, offset, &response),
            Purpose::ResetOffsets(writes) => self.finish_reset(&writes, response),
            Purpose::ReadOffset(queue) => self.finish_offset_read(request, queue, &response),
            Purpose::SendBack(send_back) => self.finish_send_back(request, send_back, response),
            Purpose::Lease(purpose) => self.finish_lease_request(request, purpose, response),
            Purpose::Operator(action) => self.finish_chore(request, action, response),
            Purpose::AskWhatIsPending => self.note_pending(response),
            Purpose::Other => {}
        }
    }

    /// The request may have taken effect or not.
    fn handle_loss(&mut self, purpose: Purpose) {
        match purpose {
            Purpose::Send(attempt) => self.consider_resend(attempt.send),
            Purpose::ReaderPull(pull) => self.retry_later(Intent::Pull(pull)),
            Purpose::SendBack(send_back) => self.consider_another_send_back(send_back),
            Purpose::Lease(purpose) => self.lose_lease_request(purpose),
            Purpose::Operator(_) => self.retry_later(Intent::Operate),
            _ => {}
        }
    }
}
