//! The latest receives that had an attempt id, for a consumer that repeats one because its response was lost.
//!
//! They are not logged. After a restart, the messages of a lost response return when their leases end.

use std::collections::VecDeque;

use duemq_model::lease::{Handle, LeaseId, hash_of};
use rustc_hash::FxHashMap;

use super::lines::ReceiveId;
use crate::reply::GivenLease;

/// The oldest receives are forgotten beyond this many handles. One that has none counts as one.
const MAX_HANDLES: usize = 131_072;

/// What became of the last receive with an attempt id.
pub enum EarlierReceive {
    /// It waits, unless it has ended without messages.
    Waiting(ReceiveId),
    Given(Vec<Handle>),
}

#[derive(Default)]
pub struct Repeats {
    /// By key, with the number of the note that made the entry.
    latest: FxHashMap<u64, (u64, EarlierReceive)>,
    /// The key and the weight of each note, oldest first.
    notes: VecDeque<(u64, usize)>,
    note_count: u64,
    weight: usize,
}

impl Repeats {
    pub fn key(group: &str, topic: &str, holder: &str, attempt_id: &str) -> u64 {
        hash_of(&[group, topic, holder, attempt_id].join("\0"))
    }

    pub fn take(&mut self, key: u64) -> Option<EarlierReceive> {
        self.latest.remove(&key).map(|(_, earlier)| earlier)
    }

    pub fn note_waiting(&mut self, key: u64, id: ReceiveId) {
        self.note(key, 1, EarlierReceive::Waiting(id));
    }

    pub fn note_given(&mut self, key: u64, id: LeaseId, leases: &[GivenLease]) {
        let handles = leases.iter().map(|lease| Handle { queue: lease.queue, offset: lease.offset, id });
        self.note(key, leases.len(), EarlierReceive::Given(handles.collect()));
    }

    fn note(&mut self, key: u64, weight: usize, receive: EarlierReceive) {
        self.latest.insert(key, (self.note_count, receive));
        self.notes.push_back((key, weight));
        self.note_count += 1;
        self.weight += weight;
        while self.weight > MAX_HANDLES {
            let oldest_number = self.note_count - self.notes.len() as u64;
            let Some((key, weight)) = self.notes.pop_front() else { return };
            self.weight -= weight;
            if self.latest.get(&key).is_some_and(|(number, _)| *number == oldest_number) {
                self.latest.remove(&key);
            }
        }
    }
}
