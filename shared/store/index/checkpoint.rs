use duemq_model::units::Position;
use serde::{Deserialize, Serialize};

use crate::log::Log;
use crate::{Layout, side_file};

/// How far the indexes follow the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Every record before this position is indexed.
    pub next: Position,
    /// The last of them, with its fingerprint.
    pub last: Option<(Position, u64)>,
}

impl Checkpoint {
    pub fn read(layout: &Layout) -> Option<Checkpoint> {
        side_file::read(&layout.index_checkpoint())
    }

    /// It does not after the log alone was restored from a backup.
    pub fn fits(&self, log: &Log) -> bool {
        let is_there = |(position, fingerprint)| {
            let expired = log.segment_at(position).is_none_or(|segment| segment.name.thin);
            expired || log.read(position).is_some_and(|stored| stored.fingerprint() == fingerprint)
        };
        self.next <= log.end() && self.last.is_none_or(is_there)
    }
}
