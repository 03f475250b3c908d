//! Finds the messages that nobody needs any more, in segments that have not expired.
//!
//! Those are the messages of deleted topics, those that a topic's own retention has let go, and on a tight disk
//! those that were cancelled. Whatever is not shown to be one of them is kept.

use std::cell::RefCell;
use std::collections::BTreeMap;

use duemq_model::entry::{IndexId, Parked};
use duemq_model::lane::{Lane, Ticket};
use duemq_model::maintenance::Unmendable;
use duemq_model::properties::{self, DEDUP_KEY};
use duemq_model::record::{ALIGNMENT, Message, Placement, Record, Stored};
use duemq_model::state::{State, TicketState, TopicRetention};
use duemq_model::units::{Position, Queue, Time};
use roaring::RoaringTreemap;
use rustc_hash::FxHashMap;

use crate::{Index, Log, Segment};

/// What a record tells of the message that it is about.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Needed,
    Garbage,
    /// A later move or release decides.
    Undecided,
}

/// Judges messages by the state at the end of the log.
pub(super) struct Judge<'a> {
    log: &'a Log,
    state: &'a State,
    is_disk_tight: bool,
    /// The broker's time has reached this.
    now: Time,
    /// When the first message that a queue still has got there, if its index tells.
    oldest_in_queue: RefCell<FxHashMap<Queue, Option<Time>>>,
}

impl<'a> Judge<'a> {
    pub fn new(log: &'a Log, state: &'a State, is_disk_tight: bool, now: Time) -> Judge<'a> {
        Judge { log, state, is_disk_tight, now, oldest_in_queue: RefCell::default() }
    }

    /// The verdict on a message, as far as its own record tells.
    pub fn of_message(&self, stored: &Stored, message: &Message) -> Verdict {
        let verdict = match message.placement {
            Placement::Queued { offset } => self.of_place(message.queue, offset),
            Placement::Parked { .. } => self.of_ticket(&Parked::of(stored).expect("the message is parked")),
        };
        // The message is the only proof that its send-once key was used.
        let proves_key = || {
            self.state.topics.get(message.queue.topic).is_some()
                && properties::get(message.properties, DEDUP_KEY).is_some()
        };
        if verdict != Verdict::Needed && proves_key() { Verdict::Needed } else { verdict }
    }

    /// The verdict on a message that got this place in a queue.
    pub fn of_place(&self, queue: Queue, offset: u64) -> Verdict {
        if self.state.holds(queue, offset) { Verdict::Needed } else { Verdict::Garbage }
    }

    /// The verdict on a message that has had this ticket.
    pub fn of_ticket(&self, Parked { ticket, entry }: &Parked) -> Verdict {
        let topic = entry.queue.topic;
        let ticket_state = self.state.ticket_state(*ticket);
        if self.state.topics.get(topic).is_none() {
            return match ticket_state {
                TicketState::Pending => Verdict::Needed,
                TicketState::Moved if self.state.deleted_topics.contains_key(&topic) => Verdict::Undecided,
                // A transaction that the broker has given up on is in a queue of another topic.
                TicketState::Released if ticket.lane == Lane::HALF => Verdict::Undecided,
                _ => Verdict::Garbage,
            };
        }
        let retention = self.state.policy(topic).retention;
        let is_default = retention == TopicRetention::Default;
        let drops_cancelled = self.is_disk_tight
            || retention == TopicRetention::UntilRead
            || retention.time().is_some_and(|keep| entry.time + keep <= self.now);
        match ticket_state {
            TicketState::Cancelled if drops_cancelled => Verdict::Garbage,
            TicketState::Moved if self.is_disk_tight || !is_default => Verdict::Undecided,
            TicketState::Released if !is_default && self.may_have_expired(entry.queue, entry.time) => {
                Verdict::Undecided
            }
            _ => Verdict::Needed,
        }
    }

    /// A message that was due after the oldest in its queue got there is behind that one. This only saves a
    /// search, as a wrong index can make it keep a message and never drop one.
    fn may_have_expired(&self, queue: Queue, due: Time) -> bool {
        let read_oldest = || {
            let span = Some(self.state.topics.span(queue)).filter(|span| !span.is_empty())?;
            let index = Index { store: self.log.store(), id: IndexId::Queue(queue) };
            Some(index.entry(span.start).ok()?.filter(|entry| !entry.is_gap())?.time)
        };
        self.oldest_in_queue
            .borrow_mut()
            .entry(queue)
            .or_insert_with(read_oldest)
            .is_none_or(|oldest| due <= oldest)
    }
}

/// The messages in some segments that are garbage.
#[derive(Default)]
pub(super) struct Garbage {
    /// Their positions, over `ALIGNMENT`.
    messages: RoaringTreemap,
    /// The tickets that they have had.
    tickets: BTreeMap<Lane, RoaringTreemap>,
}

impl Garbage {
    /// Reads `segments`, which are in order, and as much of the later log as it takes to decide on their messages.
    /// `is_log_whole` says that no damage is known.
    pub fn find(judge: &Judge, segments: &[&Segment], is_log_whole: bool) -> Garbage {
        let log = judge.log;
        let mut garbage = Garbage::default();
        let mut undecided = RoaringTreemap::new();
        for stored in segments.iter().flat_map(|segment| log.scan_segment(segment).records()) {
            let Record::Message(message) = &stored.record else { continue };
            match judge.of_message(&stored, message) {
                Verdict::Needed => {}
                Verdict::Garbage => {
                    garbage.add(stored.position, Parked::of(&stored).map(|parked| parked.ticket))
                }
                Verdict::Undecided => {
                    undecided.insert(stored.position.0 / ALIGNMENT);
                }
            }
        }
        garbage.decide(judge, undecided, is_log_whole);
        garbage
    }

    fn decide(&mut self, judge: &Judge, mut undecided: RoaringTreemap, is_log_whole: bool) {
        let Some(first) = undecided.min() else { return };
        let nothing_given_up = Unmendable::default();
        let mut scan = judge.log.scan_carefully(Position(first * ALIGNMENT), &nothing_given_up);
        while !undecided.is_empty()
            && let Some(stored) = scan.next()
        {
            let (message, verdict, ticket) = match stored.record {
                Record::Move { to, .. } if undecided.contains(to.entry.position.0 / ALIGNMENT) => {
                    (to.entry.position, judge.of_ticket(&to), Some(to.ticket))
                }
                Record::Release(release) if undecided.contains(release.parked.0 / ALIGNMENT) => {
                    (release.parked, judge.of_place(release.queue, release.offset), None)
                }
                _ => continue,
            };
            if verdict != Verdict::Undecided {
                undecided.remove(message.0 / ALIGNMENT);
            }
            if verdict == Verdict::Garbage {
                self.add(message, ticket);
            }
        }
        // No open ticket and no queue leads to the rest.
        if is_log_whole && scan.damage().is_none() {
            self.messages |= undecided;
        }
    }

    fn add(&mut self, message: Position, last_ticket: Option<Ticket>) {
        self.messages.insert(message.0 / ALIGNMENT);
        if let Some(ticket) = last_ticket {
            self.tickets.entry(ticket.lane).or_default().insert(ticket.offset);
        }
    }

    pub fn has_message(&self, position: Position) -> bool {
        self.messages.contains(position.0 / ALIGNMENT)
    }

    pub fn has_ticket(&self, ticket: Ticket) -> bool {
        self.tickets.get(&ticket.lane).is_some_and(|offsets| offsets.contains(ticket.offset))
    }
}
