//! What becomes of a ticket that a scheduler offers. This is the check that keeps a message from being early.

use std::time::Duration;

use duemq_model::entry::{Entry, Parked};
use duemq_model::lane::Lane;
use duemq_model::record::{CloseReason, Record, Release};
use duemq_model::state::{Brake, HoldCause, State, TopicConfig};
use duemq_model::units::{Queue, Time};

/// A longer postponement moves its message to the timers, so that the messages behind it stay on time.
const MAX_WAIT_IN_LANE: Duration = Duration::from_millis(100);

#[derive(Debug, PartialEq)]
pub enum ReleaseDecision {
    /// The offer is stale.
    AlreadyClosed,
    NotDue,
    /// The ticket is in its brake's lane or in the hold's, and stays there for now.
    KeptBack,
    /// The ticket has been postponed so little that its lane waits until this time.
    WaitUntil(Time),
    /// This record closes the ticket: it releases the message, moves it to another lane, or drops it.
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
    let due = state.due_time(&parked);
    let move_to = |lane| {
        let to = parked.moved(state.next_ticket(lane), due);
        ReleaseDecision::Append(Record::Move { from: ticket, to, time: now })
    };
    if due > now + MAX_WAIT_IN_LANE {
        return ReleaseDecision::Append(postpone(state, parked, due, now));
    }
    if due > now {
        return ReleaseDecision::WaitUntil(due);
    }
    if state.hold_on(&parked).is_some() {
        return if ticket.lane == Lane::HOLD { ReleaseDecision::KeptBack } else { move_to(Lane::HOLD) };
    }
    if let Some(brake) = state.brakes.topics.get(&topic.id) {
        let is_in_brakes_lane = ticket.lane == brake.lane;
        let would_overtake = !is_in_brakes_lane && state.pending_in(brake.lane) > 0;
        let is_held = brake.paused || would_overtake || (brake.per_second > 0 && !throttle_allows(brake));
        if is_held && is_in_brakes_lane {
            return ReleaseDecision::KeptBack;
        }
        if is_held {
            return move_to(brake.lane);
        }
    }
    ReleaseDecision::Append(release_record(state, parked.moved(ticket, due), topic, now))
}

/// Gives a message a ticket for its new due time. A new ticket would escape a hold, so a held message goes
/// to the hold's lane, where it waits for that time too.
pub fn postpone(state: &State, parked: Parked, due: Time, now: Time) -> Record<'static> {
    let is_in_doubt = state.hold_on(&parked).is_some_and(|cause| cause != HoldCause::Export);
    let lane = if is_in_doubt { Lane::HOLD } else { Lane::TIMER };
    let to = parked.moved(state.next_ticket(lane), due);
    Record::Move { from: parked.ticket, to, time: now }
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
