//! What each record counts as, for the metrics and for retention.

use duemq_model::lane::Lane;
use duemq_model::metrics::{Counter, Metrics};
use duemq_model::names::{DEAD_LETTER_PREFIX, RETRY_PREFIX};
use duemq_model::record::{CloseReason, Record};
use duemq_model::state::State;

pub fn count(metrics: &Metrics, state: &State, record: &Record) {
    match record {
        Record::Message(message) => {
            let counter = match state.topics.get(message.queue.topic).map_or("", |topic| &topic.name) {
                topic if topic.starts_with(RETRY_PREFIX) => Counter::Retries,
                topic if topic.starts_with(DEAD_LETTER_PREFIX) => Counter::DeadLetters,
                _ => Counter::Sends,
            };
            metrics.add(counter, 1);
        }
        Record::Release(release) if release.ticket.lane != Lane::HALF => {
            metrics.lateness(release.ticket.lane).record(release.time.since(release.due));
        }
        Record::Close { reason: CloseReason::Cancelled | CloseReason::Replaced, .. } => {
            metrics.add(Counter::Cancels, 1);
        }
        Record::Close { reason: CloseReason::Damaged, .. } => {
            metrics.add(Counter::LostMessages, 1);
            // A file can be gone without a trace, and then no damaged stretch has been counted.
            if metrics.get(Counter::UnmendedStretches) == 0 {
                metrics.add(Counter::Damaged, 1);
            }
        }
        _ => {}
    }
}

/// Whether the record gives retention something to remove later.
/// A segment without any is never closed for its age.
pub fn concerns_messages(record: &Record) -> bool {
    matches!(
        record,
        Record::Message(_)
            | Record::Release(_)
            | Record::Close { .. }
            | Record::Move { .. }
            | Record::Tombstone { .. }
            | Record::DeleteTopic(_)
    )
}
