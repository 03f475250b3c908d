//! Recognises a send that a client repeats because ingest died between storing it and answering.
//!
//! Clients give all sends of one message object the same id, so a repeat looks just like a new send.
//! Only a record that is known to be unanswered can therefore stand for one, and it does so once.
//! In any doubt the send is stored: a twin is the client's usual at-least-once, and a swallowed send is a loss.

use std::time::Duration;

use duemq_model::lane::{Lane, Ticket};
use duemq_model::metrics::{Counter, Metrics};
use duemq_model::properties::{self, UNIQUE_KEY};
use duemq_model::record::{ALIGNMENT, Placement, Record, Stored};
use duemq_model::state::{State, TicketState};
use duemq_model::units::{MIB, Position, Queue, Time, TopicId};
use duemq_store::log::Log;
use rustc_hash::{FxHashMap, FxHashSet};
use twox_hash::XxHash3_64;

/// Stock clients give up on a send within this time. A later send is the application's own, and its delay starts anew.
const RESEND_WINDOW: Duration = Duration::from_secs(10);
/// Far more than are ever in flight.
const RECORDS_READ_MAX: usize = 1 << 17;
/// How much of the log before the unanswered sends is searched for other sends of their objects.
const LOOK_BACK_BYTES: u64 = MIB;

/// What a send is answered with.
#[derive(Clone, Copy)]
pub struct Receipt {
    pub position: Position,
    pub queue: Queue,
    pub offset: u64,
    pub due: Option<Time>,
}

impl Receipt {
    pub fn new(position: Position, queue: Queue, placement: Placement) -> Receipt {
        match placement {
            Placement::Queued { offset } => Receipt { position, queue, offset, due: None },
            Placement::Parked { ticket, due } => {
                Receipt { position, queue, offset: ticket.offset, due: Some(due) }
            }
        }
    }
}

/// A hash of a send's topic, properties and body. Its queue is left out, as a client's retry goes to another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint(u64);

impl Fingerprint {
    /// Without an id of the client's making, two equal messages are two messages.
    pub fn new(topic: TopicId, properties: &str, body_crc: u32) -> Option<Fingerprint> {
        properties::get(properties, UNIQUE_KEY)?;
        let seed = u64::from(topic.0) << 32 | u64::from(body_crc);
        Some(Fingerprint(XxHash3_64::oneshot_with_seed(seed, properties.as_bytes())))
    }
}

/// A send that the last ingest stored and did not answer.
struct Unanswered {
    position: Position,
    queue: Queue,
    placement: Placement,
    stored: Time,
}

impl Unanswered {
    /// Whether it still gives its sender what a new message would.
    fn can_stand_for_a_send(&self, state: &State, now: Time) -> bool {
        let is_intact = match self.placement {
            Placement::Queued { .. } => true,
            // Once its first check is due, the producer may roll it back, having heard of no such send.
            Placement::Parked { ticket: ticket @ Ticket { lane: Lane::HALF, .. }, due } => {
                state.is_open(ticket) && now < due
            }
            Placement::Parked { ticket, .. } => {
                matches!(state.ticket_state(ticket), TicketState::Pending | TicketState::Released)
            }
        };
        is_intact && now.since(self.stored) < RESEND_WINDOW
    }
}

pub struct Resends {
    unanswered: FxHashMap<Fingerprint, Unanswered>,
    /// The time of the newest of those.
    newest: Time,
    /// Sends before this position need no commit for their answers, or get none.
    answered_without_commit: Position,
}

impl Resends {
    /// No send that is in the log can have a resend.
    pub fn none(log: &Log) -> Resends {
        Resends {
            unanswered: FxHashMap::default(),
            newest: Time::default(),
            answered_without_commit: log.end(),
        }
    }

    /// Reads from the counter file how far the last ingest's answers went. That file outlives only a
    /// crash of ingest alone, so after a reboot or a failover no send is known to be unanswered.
    pub fn after_start(log: &Log, counters: &Metrics) -> Resends {
        let mut resends = Resends::none(log);
        let marking_start = counters.get(Counter::AnsweredInStart);
        if marking_start == 0 || marking_start + 1 != counters.get(Counter::Starts) {
            return resends;
        }
        let answered = Position(counters.get(Counter::Answered));
        // An object that was sent before is being reused, perhaps once for each queue.
        let mut seen = FxHashSet::default();
        let records = log.scan(look_back_from(log, answered)).records().take(RECORDS_READ_MAX);
        for Stored { position, record, body_crc, .. } in records {
            let Record::Message(message) = record else { continue };
            let Some(fingerprint) = Fingerprint::new(message.queue.topic, message.properties, body_crc)
            else {
                continue;
            };
            if !seen.insert(fingerprint) {
                resends.unanswered.remove(&fingerprint);
            } else if position >= answered {
                let (queue, placement, stored) = (message.queue, message.placement, message.stored);
                resends.unanswered.insert(fingerprint, Unanswered { position, queue, placement, stored });
                resends.newest = resends.newest.max(stored);
            }
        }
        resends
    }

    pub fn is_empty(&self) -> bool {
        self.unanswered.is_empty()
    }

    /// The first attempt's results, if each message of a send has one. Those can never be had again.
    pub fn take(&mut self, messages: &[Fingerprint], state: &State, now: Time) -> Option<Vec<Receipt>> {
        let firsts: Vec<_> = messages.iter().map(|fingerprint| self.unanswered.remove(fingerprint)).collect();
        firsts
            .into_iter()
            .map(|first| {
                let first = first.filter(|first| first.can_stand_for_a_send(state, now))?;
                Some(Receipt::new(first.position, first.queue, first.placement))
            })
            .collect()
    }

    /// After a send whose answer does not wait for the disk, or that gets none. `end` is the log's.
    pub fn note_answered(&mut self, end: Position) {
        self.answered_without_commit = end;
    }

    /// Before any answer goes out: tells the next ingest which sends may have had theirs.
    pub fn publish_answered(&self, committed: Position, counters: &Metrics) {
        counters.set(Counter::Answered, committed.max(self.answered_without_commit).0);
        counters.set(Counter::AnsweredInStart, counters.get(Counter::Starts));
    }

    pub fn tick(&mut self, now: Time) {
        if !self.is_empty() && now.since(self.newest) >= RESEND_WINDOW {
            self.unanswered = FxHashMap::default();
        }
    }
}

/// Not necessarily a record's position: a scan finds the next one.
fn look_back_from(log: &Log, position: Position) -> Position {
    match log.segment_at(position).filter(|segment| !segment.name.compacted) {
        Some(segment) => {
            let within = (position - segment.name.base).saturating_sub(LOOK_BACK_BYTES);
            segment.name.base + within / ALIGNMENT * ALIGNMENT
        }
        None => log.end(),
    }
}
