//! One stored message, and the records that say what became of it.

use std::collections::BTreeMap;

use duemq_model::entry::Parked;
use duemq_model::lane::{Lane, Ticket};
use duemq_model::properties;
use duemq_model::record::{CloseReason, Message, Placement, Record, Stored};
use duemq_model::units::{Position, Queue, Time};

pub struct Trail<'a> {
    pub position: Position,
    pub message: Message<'a>,
    pub is_intact: bool,
    pub moves: Vec<Move>,
    /// Its last, and the position of the record that opened that.
    pub ticket: Option<(Parked, Position)>,
    pub close: Option<(CloseReason, Time)>,
    pub arrival: Option<Arrival>,
}

pub struct Move {
    pub from: Ticket,
    pub to: Parked,
    pub time: Time,
}

/// A message's place in its queue.
#[derive(Clone, Copy)]
pub struct Arrival {
    /// Of the message, or of its release.
    pub position: Position,
    pub queue: Queue,
    pub offset: u64,
    pub time: Time,
}

impl Move {
    pub fn is_reschedule(&self) -> bool {
        self.from.lane != Lane::HALF && !self.to.ticket.lane.is_held()
    }
}

impl<'a> Trail<'a> {
    /// One for each message among `records`, oldest first.
    pub fn all(records: &BTreeMap<Position, Stored<'a>>) -> Vec<Trail<'a>> {
        let (mut trails, mut by_ticket) = (BTreeMap::<Position, Trail>::new(), BTreeMap::new());
        for (&position, stored) in records {
            match stored.record {
                Record::Message(message) => drop(trails.insert(position, Trail::new(stored, message))),
                Record::Move { from, to, time } => {
                    if let Some(trail) = trails.get_mut(&to.entry.position) {
                        trail.moves.push(Move { from, to, time });
                        trail.ticket = Some((to, position));
                    }
                }
                Record::Release(release) => {
                    if let Some(trail) = trails.get_mut(&release.parked) {
                        trail.arrival = Some(Arrival {
                            position,
                            queue: release.queue,
                            offset: release.offset,
                            time: release.time,
                        });
                    }
                }
                Record::Close { ticket, time, reason } => {
                    if let Some(trail) = by_ticket.get(&ticket).and_then(|parked| trails.get_mut(parked)) {
                        trail.close = Some((reason, time));
                    }
                }
                _ => {}
            }
            by_ticket.extend(Parked::of(stored).map(|parked| (parked.ticket, parked.entry.position)));
        }
        trails.into_values().collect()
    }

    fn new(stored: &Stored<'a>, message: Message<'a>) -> Trail<'a> {
        let position = stored.position;
        let arrival = match message.placement {
            Placement::Queued { offset } => {
                Some(Arrival { position, queue: message.queue, offset, time: message.stored })
            }
            Placement::Parked { .. } => None,
        };
        let ticket = Parked::of(stored).map(|parked| (parked, position));
        Trail {
            position,
            message,
            is_intact: stored.body_is_intact(),
            moves: Vec::new(),
            ticket,
            close: None,
            arrival,
        }
    }

    pub fn property(&self, name: &str) -> Option<&'a str> {
        properties::get(self.message.properties, name)
    }

    /// The level that it got when it was sent or committed, and when that was.
    pub fn level(&self) -> Option<(Lane, Time)> {
        let sent = match self.message.placement {
            Placement::Parked { ticket, .. } => Some((ticket.lane, self.message.stored)),
            Placement::Queued { .. } => None,
        };
        let moved = self.moves.first().map(|first| (first.to.ticket.lane, first.time));
        sent.into_iter().chain(moved).find(|(lane, _)| lane.is_level())
    }
}
