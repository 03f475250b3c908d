//! At most one time for each key, at which it has to be looked at.

use std::collections::{BTreeMap, BTreeSet};

use duemq_model::units::Monotonic;

pub struct Alarms<Key> {
    by_key: BTreeMap<Key, Monotonic>,
    by_time: BTreeSet<(Monotonic, Key)>,
}

impl<Key> Default for Alarms<Key> {
    fn default() -> Self {
        Alarms { by_key: BTreeMap::new(), by_time: BTreeSet::new() }
    }
}

impl<Key: Ord + Clone> Alarms<Key> {
    /// Replaces the key's alarm. `None` leaves it without one.
    pub fn set(&mut self, key: Key, time: Option<Monotonic>) {
        if let Some(old) = self.by_key.remove(&key) {
            self.by_time.remove(&(old, key.clone()));
        }
        if let Some(time) = time {
            self.by_time.insert((time, key.clone()));
            self.by_key.insert(key, time);
        }
    }

    pub fn deadline(&self) -> Option<Monotonic> {
        self.by_time.first().map(|(time, _)| *time)
    }

    /// Removes an alarm that has rung, and returns its key.
    pub fn pop_rung(&mut self, now: Monotonic) -> Option<Key> {
        self.deadline().filter(|&time| time <= now)?;
        let (_, key) = self.by_time.pop_first()?;
        self.by_key.remove(&key);
        Some(key)
    }
}
