//! One message on its way into the log.

use std::net::SocketAddr;

use duemq_model::entry::Parked;
use duemq_model::lane::{Lane, Ticket};
use duemq_model::names::{DEAD_LETTER_PREFIX, group_of};
use duemq_model::properties;
use duemq_model::record::{Message, Placement, Record};
use duemq_model::units::{Position, Queue, Time};

use super::options::{Removal, SendOptions, Timing};
use crate::command::SendRequest;
use crate::context::Context;
use crate::journal::DUE_SOON;
use crate::reply::Receipt;

/// A single send or one message of a batch, with what its properties ask for.
#[derive(Clone, Copy)]
pub struct IncomingMessage<'a> {
    /// Of a batch's message, the batch's fields with the message's own flag, properties and body.
    pub request: SendRequest<'a>,
    pub born_host: SocketAddr,
    pub options: SendOptions<'a>,
}

impl<'a> IncomingMessage<'a> {
    pub fn new(request: SendRequest<'a>, born_host: SocketAddr) -> IncomingMessage<'a> {
        let mut options = SendOptions::of(request.properties);
        if group_of(request.topic).is_some() {
            options = options.for_group_topic(request.reconsume_times > 0);
        }
        if request.topic.starts_with(DEAD_LETTER_PREFIX) {
            options = options.without_leftover_level();
        }
        IncomingMessage { request, born_host, options }
    }

    /// What the message takes away when it is sent. A transaction does that at its commit instead.
    pub fn removal(&self) -> Option<Removal<'a>> {
        self.options.removal().filter(|_| !self.options.is_transaction)
    }

    /// Whether the message only cancels or moves, and is not stored itself.
    pub fn is_only_request(&self) -> bool {
        !matches!(self.removal(), None | Some(Removal::Replace(_)))
    }

    /// Whether what becomes of the message depends on other messages of its topic.
    pub fn is_keyed(&self) -> bool {
        let options = &self.options;
        self.removal().is_some() || options.send_once_key.is_some() || options.send_once_query.is_some()
    }

    /// Appends the message, and returns its position.
    pub fn append(&self, context: &mut Context, queue: Queue, placement: Placement) -> Position {
        let message = Message {
            queue,
            placement,
            born_host: self.born_host,
            stored: context.time,
            born_millis: self.request.born_millis,
            flag: self.request.flag,
            sys_flag: self.request.sys_flag,
            reconsume_times: self.request.reconsume_times,
            tag_hash: properties::tag_hash(self.options.tag),
            properties: self.request.properties,
            body: self.request.body,
        };
        append_message(context, message)
    }

    /// The bytes that the message would take in its topic's account, if it were parked.
    pub fn bytes(&self) -> u64 {
        Message::size_of_parked(self.request.properties, self.request.body).upper_bound()
    }

    /// The index entry of the message, once it is parked at `position`.
    pub fn parked(&self, position: Position, queue: Queue, ticket: Ticket, due: Time) -> Parked {
        let len = self.bytes() as usize;
        Parked::new(ticket, position, due, queue, properties::tag_hash(self.options.tag), len)
    }
}

/// Where a message with this timing goes next: to the end of its queue, or to the end of a lane.
pub fn place(context: &Context, queue: Queue, timing: Timing) -> Placement {
    let state = context.state();
    match timing {
        Timing::Now => Placement::Queued { offset: state.topics.span(queue).end },
        Timing::At(due) => Placement::Parked { ticket: state.next_ticket(Lane::TIMER), due },
        Timing::Level(level) => {
            let (lane, due) = lane_and_due_time(context, level);
            Placement::Parked { ticket: state.next_ticket(lane), due }
        }
    }
}

/// When a message with this timing is due.
pub fn due_time(context: &Context, timing: Timing) -> Time {
    match timing {
        Timing::Now => context.time,
        Timing::At(due) => due,
        Timing::Level(level) => lane_and_due_time(context, level).1,
    }
}

fn lane_and_due_time(context: &Context, level: i64) -> (Lane, Time) {
    let table = &context.state().levels().table;
    let lane = Lane(level.clamp(1, table.highest().0.into()) as u8);
    let delay = table.delay(lane).expect("the level is in the table");
    (lane, context.time.after_delay_of(delay.as_millis() as i64))
}

/// Appends a message, and returns its position.
pub fn append_message(context: &mut Context, message: Message) -> Position {
    let position = context.journal.append(&Record::Message(message));
    context.statistics.count_stored(&message);
    let is_needed_soon = match message.placement {
        Placement::Queued { .. } => true,
        Placement::Parked { due, .. } => due <= context.time + DUE_SOON,
    };
    if is_needed_soon {
        // A consumer may be waiting, and sees the message only once it is committed.
        context.journal.await_commit();
    }
    position
}

impl Receipt {
    pub(super) fn stored(position: Position, queue: Queue, placement: Placement) -> Receipt {
        match placement {
            Placement::Queued { offset } => Receipt::Stored { position, queue, offset, due: None },
            Placement::Parked { ticket, due } => {
                Receipt::Stored { position, queue, offset: ticket.offset, due: Some(due) }
            }
        }
    }
}
