//! Keeps consumers from skipping messages after the log has lost a part of its past.
//!
//! A restored or promoted broker gives out queue offsets that the lost part had given out already. A consumer
//! that has run all the while asks for the offset after those, and would skip the new messages before it.
//! So each connection's first pull from a queue has to start within what is known to be this log's past.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use duemq_model::units::{Monotonic, Queue};

use crate::session::SessionId;

/// A running consumer has found the broker again long before this. One that starts asks for its group's offset.
pub const REWIND_PERIOD: Duration = Duration::from_secs(600);
/// Beyond this many, they are all forgotten, which only makes their consumers repeat some messages.
const MAX_CHECKED_READERS: usize = 1 << 20;

#[derive(Default)]
pub struct Rewinds {
    /// The ends that the queues had when the loss was found. A queue that is not here was empty.
    ends: BTreeMap<Queue, u64>,
    until: Monotonic,
    /// By group, the connections whose offsets in a queue are known to be this log's.
    checked: BTreeMap<String, BTreeSet<(Queue, SessionId)>>,
    checked_count: usize,
}

impl Rewinds {
    pub fn after_loss(ends: BTreeMap<Queue, u64>, now: Monotonic) -> Rewinds {
        Rewinds { ends, until: now + REWIND_PERIOD, ..Rewinds::default() }
    }

    /// Where the queue ended at the loss. `None` once offsets of the lost past are no longer expected.
    #[inline]
    pub fn end_at_loss(&mut self, now: Monotonic, queue: Queue) -> Option<u64> {
        if now < self.until {
            return Some(self.ends.get(&queue).copied().unwrap_or(0));
        }
        if self.until != Monotonic::default() {
            *self = Rewinds::default();
        }
        None
    }

    pub fn is_checked(&self, group: &str, queue: Queue, session: SessionId) -> bool {
        self.checked.get(group).is_some_and(|readers| readers.contains(&(queue, session)))
    }

    /// Whether any of the group's connections is. A client need not commit where it pulls.
    pub fn is_any_checked(&self, group: &str, queue: Queue) -> bool {
        let of_queue = (queue, SessionId::MIN)..=(queue, SessionId::MAX);
        self.checked.get(group).is_some_and(|readers| readers.range(of_queue).next().is_some())
    }

    pub fn note_checked(&mut self, group: &str, queue: Queue, session: SessionId) {
        if self.checked_count == MAX_CHECKED_READERS {
            self.checked.clear();
            self.checked_count = 0;
        }
        self.checked_count += 1;
        self.checked.entry(group.into()).or_default().insert((queue, session));
    }
}
