//! What becomes of a ticket that a scheduler offers. This is the check that keeps a message from being early.

use std::time::Duration;

use duemq_model::entry::{Entry, Parked};
use duemq_model::lane::Lane;
use duemq_model::record::{CloseReason, Record, Release};
use duemq_model::state::{Brake, HoldCause, State, TopicConfig};
use duemq_model::units::{Queue, Time};

/// A longer postponement moves its message to the timers, so that the messages behind it stay on time.
const MAX_WAIT_IN_LANE: Duration = Duration::from_millis(100);
/// A level keeps the order of its sends, which a detour through the timers can upset. What is behind a
/// postponed message in its level is nearly always due later, so the level loses little by waiting.
const MAX_WAIT_IN_LEVEL: Duration = Duration::from_secs(60);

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
    let close = |reason| ReleaseDecision::Append(Record::close(&parked, now, reason));
    if !state.is_open(ticket) {
        return ReleaseDecision::AlreadyClosed;
    }
    if entry.is_gap() {
        log::error!("message {} of level {} is lost to damage in the log", ticket.offset, ticket.lane);
        return close(CloseReason::Damaged);
    }
    if entry.time > now {
        return ReleaseDecision::NotDue;
    }
    let Some(topic) = state.topics.get(entry.queue.topic) else { return close(CloseReason::TopicDeleted) };
    let due = state.due_time(&parked);
    let move_to = |lane| {
        let to = parked.moved(state.next_ticket(lane), due);
        ReleaseDecision::Append(Record::Move { from: ticket, to, time: now })
    };
    let max_wait = if ticket.lane.is_level() { MAX_WAIT_IN_LEVEL } else { MAX_WAIT_IN_LANE };
    if due > now + max_wait {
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
    let Entry { position, tag_hash, time: due, queue: wanted, size } = parked.entry;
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
        size,
    })
}

#[cfg(test)]
mod tests {
    use duemq_model::lane::Ticket;
    use duemq_model::state::{LaneEnds, Postponement};
    use duemq_model::units::{Position, TopicId};

    use super::*;

    /// What becomes of a message in `lane` that is due at second 10 and postponed by three seconds.
    fn decide_at(lane: Lane, now_millis: i64) -> ReleaseDecision {
        let mut state = State::default();
        state.apply(&Record::Topic(TopicConfig::new(TopicId(1), "t", 1)));
        let queue = Queue { topic: TopicId(1), id: 0 };
        let parked =
            Parked::new(state.next_ticket(lane), Position(64), Time::from_millis(10_000), queue, 0, 1);
        let from = Ticket { lane: Lane::HALF, offset: 0 };
        state.apply(&Record::Move { from, to: parked, time: Time(0) });
        state.doubts.add_postponement(Postponement {
            first_tickets: LaneEnds::default(),
            end_tickets: state.lane_ends(),
            covers_dates: true,
            doubted_since: Time(0),
            jumped_at: Time(0),
            millis: 3000,
        });
        decide(&state, parked, Time::from_millis(now_millis), |_| true)
    }

    #[test]
    fn a_postponed_message_keeps_its_place_in_a_level_and_makes_way_among_the_timers() {
        let due = Time::from_millis(13_000);
        assert_eq!(decide_at(Lane(1), 10_000), ReleaseDecision::WaitUntil(due));
        assert_eq!(decide_at(Lane(1), 12_999), ReleaseDecision::WaitUntil(due));
        assert!(matches!(decide_at(Lane(1), 13_000), ReleaseDecision::Append(Record::Release(_))));
        let moved = decide_at(Lane::TIMER, 10_000);
        assert!(matches!(moved, ReleaseDecision::Append(Record::Move { to, .. }) if to.entry.time == due));
    }
}
