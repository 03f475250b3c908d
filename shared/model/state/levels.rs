//! The level table in force, and those before it.

use super::State;
use crate::levels::LevelTable;
use crate::record::codec::stored_as_fields;
use crate::units::Time;

const MAX_LEVEL_CHANGES: usize = 256;

/// A level table, and what is needed to tell whether `broker.conf` was edited since it took effect.
#[derive(Clone, Debug, PartialEq)]
pub struct LevelChange {
    pub time: Time,
    pub table: LevelTable,
    /// The file's table when it was last accepted.
    pub file_accepted: LevelTable,
    /// The file's table at the last start.
    pub file_seen: LevelTable,
}
stored_as_fields!(LevelChange { time, table, file_accepted, file_seen });

impl LevelChange {
    /// Whether a start takes over the file's table: only after a new edit that does nothing but add levels.
    pub fn applies(&self, file: &LevelTable) -> bool {
        let is_edited = *file != self.file_seen && *file != self.file_accepted;
        is_edited && file.extends(&self.table)
    }
}

impl State {
    /// The table in force. Ingest logs one before it serves anything.
    pub fn levels(&self) -> &LevelChange {
        self.level_history.last().expect("a store has a level table")
    }

    pub(super) fn change_levels(&mut self, change: &LevelChange) {
        if self.level_history.last() == Some(change) {
            return;
        }
        if self.level_history.len() == MAX_LEVEL_CHANGES {
            self.level_history.remove(0);
        }
        self.level_history.push(change.clone());
    }
}
