//! The retries that would bring a key's released messages to their consumers again.
//!
//! A group that pulls has a parked copy for each. In a group that leases, any open lease can end in one.

use duemq_model::entry::Parked;
use duemq_model::lease::OnExpiry;
use duemq_model::record::{CloseReason, Record};
use duemq_model::state::State;
use duemq_model::units::Queue;

use super::{SearchResult, Subject, tickets};
use crate::context::{Context, Event};

#[derive(Default)]
pub struct PendingRetries {
    copies: Vec<Parked>,
    /// Where the key's messages are in their queues.
    deliveries: Vec<(Queue, u64)>,
}

impl PendingRetries {
    pub fn subjects(topic: &str, key: &str) -> [Subject; 2] {
        [
            Subject::Retries { topic: topic.into(), key: key.into() },
            Subject::Deliveries { topic: topic.into(), key: key.into() },
        ]
    }

    /// Takes the results for `subjects` off `found`. There are no retries if those were not searched for.
    pub fn take(found: &mut impl Iterator<Item = SearchResult>) -> PendingRetries {
        let copies = found.next().unwrap_or_default().pending;
        let deliveries = found.next().unwrap_or_default().deliveries;
        PendingRetries { copies, deliveries }
    }

    pub fn count(&self, state: &State) -> u64 {
        (self.open_copies(state).len() + self.open_leases(state).len()) as u64
    }

    /// Returns how many there were.
    pub fn stop(&self, context: &mut Context) -> u64 {
        let count = self.count(context.state());
        tickets::close_all(context, &self.open_copies(context.state()), CloseReason::Cancelled);
        for (group, queue, offset) in self.open_leases(context.state()) {
            context.journal.append(&Record::CancelLease { group: &group, queue, offset, time: context.time });
            // In an ordered group, the key's next message can go out now.
            context.announce(Event::GroupMoved { topic: queue.topic });
        }
        count
    }

    /// A copy that an export has claimed is the other broker's to cancel.
    fn open_copies(&self, state: &State) -> Vec<Parked> {
        let is_open = |copy: &Parked| {
            state.is_open(copy.ticket)
                && super::export::check_unclaimed(state, std::slice::from_ref(copy)).is_ok()
        };
        self.copies.iter().copied().filter(is_open).collect()
    }

    /// Each is a group, a queue and an offset. A message that has had no attempt yet is no retry, and one that
    /// is given up will not come again.
    fn open_leases(&self, state: &State) -> Vec<(String, Queue, u64)> {
        let mut open = Vec::new();
        for &(queue, offset) in &self.deliveries {
            for (group, leases) in state.leases.in_queue(queue) {
                if leases
                    .get(offset)
                    .is_some_and(|lease| lease.attempt > 0 && lease.on_expiry != OnExpiry::GivenUp)
                {
                    open.push((group.into(), queue, offset));
                }
            }
        }
        open
    }
}
