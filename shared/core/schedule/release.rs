//! What becomes of a ticket that a scheduler offers. This is the check that keeps a message from being early.

use duemq_model::entry::{Entry, Parked};
use duemq_model::record::{CloseReason, Record, Release};
use duemq_model::state::{Brake, State, TopicConfig};
use duemq_model::units::{Queue, Time};

#[derive(Debug, PartialEq)]
pub enum ReleaseDecision {
    /// The offer is stale.
    AlreadyClosed,
    NotDue,
    /// The ticket is in its brake's lane, and stays there for now.
    Braked,
    /// This record closes the ticket: it releases the message, moves it to a brake's lane, or drops it.
    Append(Record<'static>),
}

/// `throttle_allows` is asked last, and only about a message that would otherwise be released.
pub fn decide(
    state: &State,
    parked: Parked,
    now: Time,
    throttle_allows: impl FnOnce(&Brake) -> bool,
) -> ReleaseDecision {
    let Parked { ticket, entry } = parked;
    let close = |reason| ReleaseDecision::Append(Record::Close { ticket, time: now, reason });
    if !state.is_open(ticket) {
        return ReleaseDecision::AlreadyClosed;
    }
    if entry.time > now {
        return ReleaseDecision::NotDue;
    }
    if entry.is_gap() {
        log::error!("message {} of level {} is lost to damage in the log", ticket.offset, ticket.lane);
        return close(CloseReason::Damaged);
    }
    let Some(topic) = state.topics.get(entry.queue.topic) else { return close(CloseReason::TopicDeleted) };
    if let Some(brake) = state.brakes.topics.get(&topic.id) {
        let is_in_brakes_lane = ticket.lane == brake.lane;
        let would_overtake = !is_in_brakes_lane && state.pending_in(brake.lane) > 0;
        let is_held = brake.paused || would_overtake || (brake.per_second > 0 && !throttle_allows(brake));
        if is_held && is_in_brakes_lane {
            return ReleaseDecision::Braked;
        }
        if is_held {
            let to = parked.moved(state.next_ticket(brake.lane), entry.time);
            return ReleaseDecision::Append(Record::Move { from: ticket, to, time: now });
        }
    }
    ReleaseDecision::Append(release_record(state, parked, topic, now))
}

/// The record that closes a ticket and gives its message the next place in a queue of `topic`.
pub fn release_record(state: &State, parked: Parked, topic: &TopicConfig, now: Time) -> Record<'static> {
    let Entry { position, tag_hash, time: due, queue: wanted, .. } = parked.entry;
    // The topic may have fewer queues by now, and nobody reads the others.
    let queue = Queue { topic: topic.id, id: wanted.id % topic.read_queues.max(1) };
    let offset = state.topics.span(queue).end;
    Record::Release(Release {
        ticket: parked.ticket,
        parked: position,
        queue,
        offset,
        tag_hash,
        due,
        time: now,
    })
}
