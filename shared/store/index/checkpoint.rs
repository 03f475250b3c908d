//! The note of how far the indexes are on the disk. The dispatcher writes it after each sync, and goes
//! on from it after a crash.

use duemq_model::units::Position;
use serde::{Deserialize, Serialize};

use crate::{Log, Store, side_file};

/// How far the indexes follow the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Every record before this position is indexed.
    pub next: Position,
    /// The position and the fingerprint of the last record that is indexed.
    pub last: Option<(Position, u64)>,
}

impl Checkpoint {
    /// The store's checkpoint, if it has an undamaged one.
    pub fn read(store: &Store) -> Option<Checkpoint> {
        side_file::read(&*store.storage, &store.layout.index_checkpoint())
    }

    /// Whether the indexes were made from this log.
    /// They were not if the log alone was restored from a backup.
    pub fn fits(&self, log: &Log) -> bool {
        if self.next > log.end() {
            return false;
        }
        let Some((position, fingerprint)) = self.last else { return true };
        let has_expired = log.segment_at(position).is_none_or(|segment| segment.name.compacted);
        has_expired || log.read(position).is_some_and(|stored| stored.fingerprint() == fingerprint)
    }
}
