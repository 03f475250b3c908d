//! What each record counts as in the metrics.

use duemq_model::lane::Lane;
use duemq_model::metrics::{Counter, Metrics};
use duemq_model::names::{DEAD_LETTER_PREFIX, RETRY_PREFIX};
use duemq_model::record::{CloseReason, Record};
use duemq_model::state::State;

pub fn count(tallies: &Metrics, state: &State, record: &Record) {
    match record {
        Record::Message(message) => tallies.add(
            match state.topics.get(message.queue.topic).map_or("", |topic| &topic.name) {
                topic if topic.starts_with(RETRY_PREFIX) => Counter::Retries,
                topic if topic.starts_with(DEAD_LETTER_PREFIX) => Counter::DeadLetters,
                _ => Counter::Sends,
            },
            1,
        ),
        Record::Release(release) if release.ticket.lane != Lane::HALF => {
            tallies.lateness(release.ticket.lane).record(release.time.since(release.due))
        }
        Record::Close { reason: CloseReason::Cancelled | CloseReason::Replaced, .. } => {
            tallies.add(Counter::Cancels, 1)
        }
        _ => {}
    }
}
