//! Notices the end of a mass cancel. A snapshot then lets the dispatcher drop those tickets from its sorted
//! runs, so that listings do not have to pass them.

use duemq_model::record::Record;

/// Fewer closed tickets than this take a listing only milliseconds.
const MIN_CLOSINGS: u64 = 32_768;

/// Counts the tickets that were cancelled or moved since the last snapshot.
#[derive(Default)]
pub struct MassClosings {
    count: u64,
    count_at_last_tick: u64,
}

impl MassClosings {
    #[inline]
    pub fn note(&mut self, record: &Record) {
        self.count += u64::from(matches!(record, Record::Close { .. } | Record::Move { .. }));
    }

    /// To be asked at each tick. It is true once many are closed, and hardly any since the last tick.
    pub fn has_ended(&mut self) -> bool {
        let since_last_tick = self.count - std::mem::replace(&mut self.count_at_last_tick, self.count);
        self.count >= MIN_CLOSINGS && since_last_tick < self.count / 100
    }
}
