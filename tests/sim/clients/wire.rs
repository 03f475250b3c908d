//! What travels on a connection: the core's commands and replies, in forms that own their bytes.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use duemq_core::command::{BatchEntry, Command, ReplyToRequester, SendRequest};
use duemq_core::reply::{
    PullStatus, Push, Receipt, Received, RelayedResponse, Reply, ReportKind, ReportPart, ReportRow,
};
use duemq_core::{Caller, Error, Input, RequestTag, SessionId};
use duemq_model::admin::{
    ActionResult, HoldsReport, LaneRange, LeaseStatus, LevelsReport, ScanResponse, TopicReport,
};
use duemq_model::deliverable::Deliverable;
use duemq_model::migration::{Import, ImportItem, ImportPlacement, ImportedMessage};
use duemq_model::units::{Position, Time};

use crate::message::{Body, Delivered, LeasedMessage, MessageNumber, Released, TopicQueue};

#[derive(Debug)]
pub enum FromClient {
    Request {
        id: i32,
        wants_response: bool,
        request: Request,
    },
    /// The response to a request that the broker has passed on.
    RelayResponse {
        id: i32,
    },
}

#[derive(Debug)]
pub enum Request {
    /// Any command that borrows nothing but constants.
    Command(Command<'static>),
    Send {
        queue: TopicQueue,
        messages: Vec<OutgoingMessage>,
        is_batch: bool,
        /// By the producer's clock, which is right.
        born: Time,
    },
    Import {
        from: u64,
        stored: Time,
        messages: Vec<(TopicQueue, ImportPlacement, OutgoingMessage)>,
    },
    ReplyToRequester(OutgoingMessage),
    ConsumeDirectly {
        group: &'static str,
        client_id: &'static str,
        offset_id: String,
    },
}

#[derive(Clone, Debug)]
pub struct OutgoingMessage {
    pub properties: String,
    pub body: Body,
}

impl FromClient {
    pub fn needs_room(&self) -> bool {
        match self {
            FromClient::Request { request: Request::Command(command), .. } => command.needs_room(),
            FromClient::Request { request: Request::Send { .. } | Request::Import { .. }, .. } => true,
            _ => false,
        }
    }

    /// Calls `step` with the input that this is to the core.
    pub fn into_input<T>(self, session: SessionId, step: impl FnOnce(Input) -> T) -> T {
        match self {
            FromClient::RelayResponse { id } => {
                let response = RelayedResponse { status: 0, remark: "", body: b"", max_retries: None };
                step(Input::RelayResponse { session, id, response })
            }
            FromClient::Request { id, wants_response, request } => {
                let caller =
                    Caller { session, wants_response, tag: RequestTag { id, ..RequestTag::default() } };
                request.into_command(|command| step(Input::Command { caller, command, audit: None }))
            }
        }
    }
}

impl Request {
    fn into_command<T>(self, step: impl FnOnce(Command) -> T) -> T {
        match self {
            Request::Command(command) => step(command),
            Request::Send { queue, messages, is_batch: false, born } => step(Command::Send(send_request(
                queue,
                born,
                &messages[0].properties,
                &messages[0].body.bytes(),
            ))),
            Request::Send { queue, messages, is_batch: true, born } => {
                let bodies: Vec<_> = messages.iter().map(|message| message.body.bytes()).collect();
                let entry = |(message, body)| batch_entry(message, body);
                let entries: Vec<_> = messages.iter().zip(&bodies).map(entry).collect();
                step(Command::Send(SendRequest {
                    batch: Some(&entries),
                    ..send_request(queue, born, "", &bodies.concat())
                }))
            }
            Request::Import { from, stored, messages } => {
                let bodies: Vec<_> = messages.iter().map(|(.., message)| message.body.bytes()).collect();
                let items = messages.iter().zip(&bodies).map(|((queue, place, message), body)| ImportItem {
                    topic: queue.topic.name(),
                    queue: queue.id,
                    place: *place,
                    message: Some(imported_message(stored, &message.properties, body)),
                });
                step(Command::Import(Import { source: 1, from, reached: from + 1, items: items.collect() }))
            }
            Request::ReplyToRequester(reply) => {
                let body = reply.body.bytes();
                let queue = TopicQueue::first_of(crate::message::Topic::Orders);
                let message = send_request(queue, Time::default(), &reply.properties, &body);
                step(Command::ReplyToRequester(ReplyToRequester {
                    producer_group: super::PRODUCER_GROUP,
                    message,
                }))
            }
            Request::ConsumeDirectly { group, client_id, offset_id } => {
                step(Command::ConsumeDirectly { group, client_id, offset_id: &offset_id })
            }
        }
    }
}

fn send_request<'a>(queue: TopicQueue, born: Time, properties: &'a str, body: &'a [u8]) -> SendRequest<'a> {
    SendRequest {
        topic: queue.topic.name(),
        queue_id: queue.id.into(),
        queues_if_new: queue.topic.queue_count(),
        sys_flag: 0,
        born_millis: born.millis(),
        reconsume_times: 0,
        max_reconsume_times: None,
        flag: 0,
        properties,
        body,
        batch: None,
        sender_key: None,
    }
}

fn batch_entry<'a>(message: &'a OutgoingMessage, body: &'a Vec<u8>) -> BatchEntry<'a> {
    BatchEntry { flag: 0, properties: &message.properties, body }
}

fn imported_message<'a>(stored: Time, properties: &'a str, body: &'a [u8]) -> ImportedMessage<'a> {
    let born_host = SocketAddr::from(([10, 0, 2, 1], 1));
    ImportedMessage {
        stored,
        born_millis: 0,
        born_host,
        flag: 0,
        sys_flag: 0,
        reconsume_times: 0,
        properties,
        body,
    }
}

#[derive(Debug)]
pub enum ToClient {
    Response { id: i32, response: Response },
    CheckTransaction { body: Option<Body>, offset: u64, position: Position },
    Relayed { id: i32 },
}

impl ToClient {
    /// `None` for a push that the workload has no use for.
    pub fn of_push(push: Push) -> Option<ToClient> {
        match push {
            Push::CheckTransaction { message, offset, position, .. } => {
                Some(ToClient::CheckTransaction { body: Body::parse(message.message.body), offset, position })
            }
            Push::Relayed { id, .. } => Some(ToClient::Relayed { id }),
            Push::Rebalance { .. } | Push::MoveToOffsets { .. } | Push::HandOver(_) => None,
        }
    }
}

#[derive(Debug)]
pub enum Response {
    /// A success whose content the workload does not look at.
    Done,
    Refused(Error),
    /// With the first message for each receipt that is a repeat.
    Sent(Vec<Receipt>, Vec<MessageNumber>),
    Acted(ActionResult),
    /// The positions of the pending messages that a search has found.
    Found(Vec<Position>),
    LaneRanges(Vec<LaneRange>),
    Scanned(ScanResponse),
    Levels(Box<LevelsReport>),
    Holds(HoldsReport),
    Topics(Vec<TopicReport>),
    Pulled {
        status: PullStatus,
        next_offset: u64,
        messages: Vec<Delivered>,
    },
    Received(Vec<LeasedMessage>),
    Settled(Vec<LeaseStatus>),
    /// What a group has yet to consume.
    Lag(u64),
    Offset(u64),
    OffsetsReset(Vec<(u16, u64)>),
    Imported {
        reached: u64,
    },
}

/// The reports that have begun on a connection, by request, each with the response that it will end in.
#[derive(Default)]
pub struct ReportsInProgress(BTreeMap<i32, Response>);

impl ReportsInProgress {
    /// `None` for a part of a report that is not its last.
    pub fn response_of(&mut self, id: i32, reply: Reply) -> Option<Response> {
        Some(match reply {
            Reply::Report(part) => return self.add_part(id, part),
            Reply::Refused(error) => Response::Refused(error.clone()),
            Reply::Sent(sent) => {
                let number_of =
                    |id: &String| MessageNumber(id[1..].parse().expect("every message has an id"));
                Response::Sent(sent.receipts.to_vec(), sent.first_ids.iter().map(number_of).collect())
            }
            Reply::Acted(result) => Response::Acted(result),
            Reply::LaneRanges(ranges) => Response::LaneRanges(ranges),
            Reply::Scanned(scanned) => Response::Scanned(scanned),
            Reply::Levels(levels) => Response::Levels(Box::new(levels)),
            Reply::Holds(holds) => Response::Holds(holds),
            Reply::Pulled(pulled) => Response::Pulled {
                status: pulled.status,
                next_offset: pulled.next_offset,
                messages: pulled.messages.iter().map(|message| as_delivered(&message)).collect(),
            },
            Reply::Received(received) => Response::Received(as_leased(&received)),
            Reply::Settled(settled) => Response::Settled(settled.statuses),
            Reply::Offset(offset) => Response::Offset(offset),
            Reply::OffsetsReset(new) => Response::OffsetsReset(new.offsets.to_vec()),
            Reply::Imported { reached } => Response::Imported { reached },
            _ => Response::Done,
        })
    }

    fn add_part(&mut self, id: i32, part: ReportPart) -> Option<Response> {
        match part {
            ReportPart::Begin(kind) => {
                let response = match kind {
                    ReportKind::FoundMessages(_) => Response::Found(Vec::new()),
                    ReportKind::Topics => Response::Topics(Vec::new()),
                    ReportKind::Group(_) => Response::Lag(0),
                    _ => Response::Done,
                };
                self.0.insert(id, response);
                None
            }
            ReportPart::Row(row) => {
                let report = self.0.get_mut(&id).expect("a report begins before its rows");
                match (report, row) {
                    (Response::Found(positions), ReportRow::Pending(pending)) => {
                        positions.push(pending.position)
                    }
                    (Response::Topics(topics), ReportRow::Topic(topic)) => topics.push(topic.clone()),
                    (Response::Lag(lag), ReportRow::QueueLag(queue)) if !is_recovered(&queue.topic) => {
                        *lag += queue.lag
                    }
                    _ => {}
                }
                None
            }
            ReportPart::End => Some(self.0.remove(&id).expect("a report begins before it ends")),
        }
    }
}

/// No client of the simulator reads a topic that has lost its name to damage.
fn is_recovered(topic: &str) -> bool {
    topic.starts_with("DUEMQ_RECOVERED_")
}

fn as_leased(received: &Received) -> Vec<LeasedMessage> {
    let parts = received.messages.iter().zip(received.leases).zip(received.handles());
    let leased = parts.map(|((message, lease), handle)| LeasedMessage {
        message: as_delivered(&message),
        queue_id: lease.queue.id,
        attempt: lease.attempt,
        handle,
    });
    leased.collect()
}

/// The parts of a message that the protocol's adapter puts on the wire.
fn as_delivered(deliverable: &Deliverable) -> Delivered {
    let Deliverable { position, release, message, .. } = deliverable;
    let (_, offset) = deliverable.place().expect("a pull returns only what is in a queue");
    Delivered {
        offset,
        position: *position,
        origin: release.map_or(*position, |release| release.parked),
        body: Body::parse(message.body),
        size: message.size().upper_bound(),
        retries: message.reconsume_times,
        entered: release.map_or(message.stored, |release| release.time),
        release: release.map(|release| Released { lane: release.ticket.lane, due: release.due }),
    }
}
