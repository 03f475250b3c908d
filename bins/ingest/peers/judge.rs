//! What becomes of a ticket that a scheduler offers.

use std::time::{Duration, Instant};

use duemq_model::entry::{Entry, Parked};
use duemq_model::record::{CloseReason, Record, Release};
use duemq_model::state::{Brake, State, TopicConfig};
use duemq_model::units::{Queue, Time};

#[derive(Debug, PartialEq)]
pub enum Ruling {
    Closed,
    NotDue,
    /// It is in its brake's lane, and stays there for now.
    Braked,
    Close(Record<'static>),
}

/// `throttle_allows` is asked last, and only about a message that would otherwise be released.
pub fn judge(
    state: &State,
    parked: Parked,
    now: Time,
    throttle_allows: impl FnOnce(&Brake) -> bool,
) -> Ruling {
    let Parked { ticket, entry } = parked;
    if !state.is_open(ticket) {
        return Ruling::Closed;
    }
    if entry.time > now {
        return Ruling::NotDue;
    }
    if entry.is_gap() {
        log::error!("message {} of level {} is lost to damage in the log", ticket.offset, ticket.lane);
        return Ruling::Close(Record::Close { ticket, time: now, reason: CloseReason::Damaged });
    }
    let Some(topic) = state.topics.get(entry.queue.topic) else {
        return Ruling::Close(Record::Close { ticket, time: now, reason: CloseReason::TopicDeleted });
    };
    if let Some(brake) = state.brakes.topics.get(&topic.id) {
        let is_held = ticket.lane == brake.lane;
        let would_overtake = !is_held && state.pending_in(brake.lane) > 0;
        if brake.paused || would_overtake || (brake.per_second > 0 && !throttle_allows(brake)) {
            let to = parked.moved(state.next_ticket(brake.lane), entry.time);
            return if is_held {
                Ruling::Braked
            } else {
                Ruling::Close(Record::Move { from: ticket, to, time: now })
            };
        }
    }
    Ruling::Close(release(state, parked, topic, now))
}

pub fn release(
    state: &State,
    Parked { ticket, entry }: Parked,
    topic: &TopicConfig,
    now: Time,
) -> Record<'static> {
    // The topic may have fewer queues by now, and nobody reads the others.
    let queue = Queue { topic: topic.id, id: entry.queue.id % topic.read_queues.max(1) };
    let offset = state.topics.span(queue).end;
    let Entry { position: parked, tag_hash, time: due, .. } = entry;
    Record::Release(Release { ticket, parked, queue, offset, tag_hash, due, time: now })
}

/// Spaces releases evenly.
pub struct Throttle {
    pub next: Instant,
}

impl Throttle {
    /// It makes up for a turn that comes this late, so that a high rate can be reached.
    const SLACK: Duration = Duration::from_millis(10);

    pub fn allows(&mut self, per_second: u32, now: Instant) -> bool {
        let allowed = self.next <= now;
        if allowed {
            let slot = if now - self.next > Throttle::SLACK { now } else { self.next };
            self.next = slot + Duration::from_secs(1) / per_second;
        }
        allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_throttle_reaches_its_rate_and_saves_nothing_up() {
        for per_second in [1, 70, 50_000] {
            let started = Instant::now();
            let mut throttle = Throttle { next: started };
            let mut released_at = |millis| {
                let now = started + Duration::from_millis(millis);
                std::iter::repeat_with(|| throttle.allows(per_second, now))
                    .take_while(|&allowed| allowed)
                    .count() as u32
            };
            let in_ten_seconds: u32 = (0..=10_000).step_by(2).map(&mut released_at).sum();
            assert_eq!(in_ten_seconds, 10 * per_second + 1);
            assert_eq!(released_at(60_000), 1);
        }
    }
}
