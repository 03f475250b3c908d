//! Recognises a send that a client repeats because ingest died between storing it and responding.
//!
//! Clients give all sends of one message object the same id, so a repeat looks just like a new send.
//! Only a record that is known to be unanswered can therefore stand for one, and it does so once.
//! In any doubt the send is stored: a twin is the client's usual at-least-once, and a
//! swallowed send is a loss.

use std::time::Duration;

use duemq_model::lane::{Lane, Ticket};
use duemq_model::metrics::{Counter, Metrics};
use duemq_model::properties::{self, UNIQUE_KEY};
use duemq_model::record::{Placement, Record, Stored};
use duemq_model::state::{State, TicketState};
use duemq_model::units::{MIB, Position, Queue, Time, TopicId};
use rustc_hash::{FxHashMap, FxHashSet};
use twox_hash::XxHash3_64;

use super::message::IncomingMessage;
use crate::context::Context;
use crate::reply::Receipt;

/// Stock clients give up on a send within this time.
/// A later send is the application's own, and its delay starts anew.
const RESEND_WINDOW: Duration = Duration::from_secs(10);
/// Far more than are ever in flight.
const MAX_RECORDS_READ: usize = 1 << 17;

/// A hash of a send's topic, properties and body. Its queue is left out, as a client's retry goes to another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Fingerprint(u64);

impl Fingerprint {
    /// `None` without an id of the client's making: two equal messages are then two messages.
    fn new(topic: TopicId, properties: &str, body_crc: u32) -> Option<Fingerprint> {
        properties::get(properties, UNIQUE_KEY)?;
        let seed = u64::from(topic.0) << 32 | u64::from(body_crc);
        Some(Fingerprint(XxHash3_64::oneshot_with_seed(seed, properties.as_bytes())))
    }
}

/// A send that the last ingest stored and did not answer.
struct FirstAttempt {
    position: Position,
    queue: Queue,
    placement: Placement,
    stored: Time,
}

impl FirstAttempt {
    /// Whether the stored message still gives its sender what a new one would.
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

/// The sends that a resend can stand for. By default there are none.
#[derive(Default)]
pub struct UnansweredSends {
    by_fingerprint: FxHashMap<Fingerprint, FirstAttempt>,
    /// The time of the newest of them.
    newest: Time,
}

impl UnansweredSends {
    /// How much of the log before the unanswered sends has to be searched for other sends of their objects.
    pub const LOOK_BACK_BYTES: u64 = MIB;

    /// The position before which the last ingest may have answered sends, if the counter file proves one.
    ///
    /// That file outlives only a crash of ingest alone, so after a reboot no send is known to be unanswered.
    pub fn answered_up_to(metrics: &Metrics) -> Option<Position> {
        let marking_start = metrics.get(Counter::AnsweredInStart);
        let is_from_last_start = marking_start != 0 && marking_start + 1 == metrics.get(Counter::Starts);
        is_from_last_start.then(|| Position(metrics.get(Counter::Answered)))
    }

    /// `records` are the log's, from `LOOK_BACK_BYTES` before `answered` to its end.
    pub fn find<'a>(records: impl Iterator<Item = Stored<'a>>, answered: Position) -> UnansweredSends {
        let mut sends = UnansweredSends::default();
        let mut seen = FxHashSet::default();
        for Stored { position, record, body_crc, .. } in records.take(MAX_RECORDS_READ) {
            let Record::Message(message) = record else { continue };
            let Some(fingerprint) = Fingerprint::new(message.queue.topic, message.properties, body_crc)
            else {
                continue;
            };
            if !seen.insert(fingerprint) {
                // An object that was sent before is being reused, perhaps once for each queue.
                sends.by_fingerprint.remove(&fingerprint);
            } else if position >= answered {
                let attempt = FirstAttempt {
                    position,
                    queue: message.queue,
                    placement: message.placement,
                    stored: message.stored,
                };
                sends.by_fingerprint.insert(fingerprint, attempt);
                sends.newest = sends.newest.max(message.stored);
            }
        }
        sends
    }

    /// What the first attempt would have been answered with, if each of these messages repeats one.
    /// A first attempt is given out only once.
    pub(super) fn take(&mut self, context: &Context, messages: &[IncomingMessage]) -> Option<Vec<Receipt>> {
        if self.by_fingerprint.is_empty() {
            return None;
        }
        let topic = context.state().topics.named(messages[0].request.topic)?.id;
        let fingerprint = |IncomingMessage { request, .. }: &IncomingMessage| {
            Fingerprint::new(topic, request.properties, crc32fast::hash(request.body))
        };
        let fingerprints: Vec<_> = messages.iter().map(fingerprint).collect::<Option<_>>()?;
        let attempts: Vec<_> = fingerprints.iter().map(|key| self.by_fingerprint.remove(key)).collect();
        let receipt = |attempt: Option<FirstAttempt>| {
            let attempt =
                attempt.filter(|attempt| attempt.can_stand_for_a_send(context.state(), context.time))?;
            Some(Receipt::stored(attempt.position, attempt.queue, attempt.placement))
        };
        attempts.into_iter().map(receipt).collect()
    }

    /// Frees the memory once no resend can come any more.
    pub(crate) fn expire(&mut self, now: Time) {
        if !self.by_fingerprint.is_empty() && now.since(self.newest) >= RESEND_WINDOW {
            self.by_fingerprint = FxHashMap::default();
        }
    }
}
