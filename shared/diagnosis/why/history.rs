//! One stored message, and the records that say what became of it.

use std::collections::BTreeMap;

use duemq_model::entry::Parked;
use duemq_model::lane::Lane;
use duemq_model::properties;
use duemq_model::record::{CloseReason, Message, Placement, Record, Release, Stored};
use duemq_model::units::{Position, Queue, Time};

use super::moves::{MoveReason, is_postponed_by};
use crate::view::StoreView;

/// A message, with its moves, its release and its close as far as the log still has them.
pub struct MessageHistory<'a> {
    pub position: Position,
    pub message: Message<'a>,
    /// Whether the body matches its checksum.
    pub is_intact: bool,
    pub moves: Vec<TicketMove>,
    /// The message's latest ticket, if it was ever parked.
    pub ticket: Option<OpenedTicket>,
    /// Why and when that ticket was closed without a release.
    pub close: Option<(CloseReason, Time)>,
    /// Where the message entered a queue, if it has.
    pub queued: Option<QueuePlace>,
    /// When a cancel last ended each group's lease there.
    pub cancelled_leases: BTreeMap<&'a str, Time>,
}

/// A ticket, and where the log opens it.
#[derive(Clone, Copy)]
pub struct OpenedTicket {
    pub parked: Parked,
    /// The position of the message, or of the move that gave it this ticket.
    pub opened_at: Position,
}

/// A change from one ticket to the next.
pub struct TicketMove {
    pub reason: MoveReason,
    pub to: Parked,
    pub time: Time,
}

/// A message's place in its queue.
#[derive(Clone, Copy)]
pub struct QueuePlace {
    /// The position of the message, or of its release if it was parked.
    pub position: Position,
    pub queue: Queue,
    pub offset: u64,
    /// When the message entered the queue.
    pub time: Time,
    /// When it was due there, with its postponements.
    pub due: Time,
}

impl<'a> MessageHistory<'a> {
    /// One history for each message among `records`, oldest first.
    pub fn all(view: &StoreView, records: &BTreeMap<Position, Stored<'a>>) -> Vec<MessageHistory<'a>> {
        let mut histories = BTreeMap::<Position, MessageHistory>::new();
        // A close names only its ticket.
        let mut message_by_ticket = BTreeMap::new();
        for (&position, stored) in records {
            match stored.record {
                Record::Message(message) => {
                    histories.insert(position, MessageHistory::new(stored, message));
                }
                Record::Move { from, to, time } => {
                    if let Some(history) = histories.get_mut(&to.entry.position) {
                        let is_postponement = history.ticket.is_some_and(|last| {
                            last.parked.ticket == from && is_postponed_by(view, last.parked, stored)
                        });
                        let reason = MoveReason::of(from.lane, to.ticket.lane, is_postponement);
                        history.moves.push(TicketMove { reason, to, time });
                        history.ticket = Some(OpenedTicket { parked: to, opened_at: position });
                    }
                }
                Record::Release(Release { parked, queue, offset, time, due, .. }) => {
                    if let Some(history) = histories.get_mut(&parked) {
                        history.queued = Some(QueuePlace { position, queue, offset, time, due });
                    }
                }
                Record::Close { ticket, time, reason, .. } => {
                    if let Some(message) = message_by_ticket.get(&ticket)
                        && let Some(history) = histories.get_mut(message)
                    {
                        history.close = Some((reason, time));
                    }
                }
                Record::CancelLease { group, queue, offset, time } => {
                    let is_there = |place: QueuePlace| (place.queue, place.offset) == (queue, offset);
                    if let Some(history) = histories.values_mut().find(|it| it.queued.is_some_and(is_there)) {
                        history.cancelled_leases.insert(group, time);
                    }
                }
                _ => {}
            }
            if let Some(parked) = Parked::of(stored) {
                message_by_ticket.insert(parked.ticket, parked.entry.position);
            }
        }
        histories.into_values().collect()
    }

    fn new(stored: &Stored<'a>, message: Message<'a>) -> MessageHistory<'a> {
        let position = stored.position;
        let queued = match message.placement {
            Placement::Queued { offset } => {
                let time = message.stored;
                Some(QueuePlace { position, queue: message.queue, offset, time, due: time })
            }
            Placement::Parked { .. } => None,
        };
        MessageHistory {
            position,
            message,
            is_intact: stored.body_is_intact(),
            moves: Vec::new(),
            ticket: Parked::of(stored).map(|parked| OpenedTicket { parked, opened_at: position }),
            close: None,
            queued,
            cancelled_leases: BTreeMap::new(),
        }
    }

    /// One of the message's properties.
    pub fn property(&self, name: &str) -> Option<&'a str> {
        properties::get(self.message.properties, name)
    }

    /// The level that the message got when it was sent or its transaction committed, and when that was.
    pub fn level(&self) -> Option<(Lane, Time)> {
        if let Placement::Parked { ticket, .. } = self.message.placement
            && ticket.lane.is_level()
        {
            return Some((ticket.lane, self.message.stored));
        }
        let first_move = self.moves.first()?;
        let lane = first_move.to.ticket.lane;
        lane.is_level().then_some((lane, first_move.time))
    }
}
