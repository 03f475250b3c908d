//! What each record counts as in the metrics.

use duemq::lane::Lane;
use duemq::log::{CloseReason, Record};
use duemq::process::{Tallies, Tally};
use duemq::state::State;
use duemq::wire::{DEAD_LETTER_PREFIX, RETRY_PREFIX};

pub fn count(tallies: &Tallies, state: &State, record: &Record) {
    match record {
        Record::Message(message) => {
            tallies.add(match state.topics.get(message.queue.topic).map_or("", |topic| &topic.name) {
                topic if topic.starts_with(RETRY_PREFIX) => Tally::Retries,
                topic if topic.starts_with(DEAD_LETTER_PREFIX) => Tally::DeadLetters,
                _ => Tally::Sends,
            })
        }
        Record::Release(release) if release.ticket.lane != Lane::HALF => {
            tallies.lateness(release.ticket.lane).record(release.time.since(release.due))
        }
        Record::Close { reason: CloseReason::Cancelled | CloseReason::Replaced, .. } => {
            tallies.add(Tally::Cancels)
        }
        _ => {}
    }
}
