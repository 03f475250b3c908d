//! The file `progress`: how far the log and the broker's time are known to have got.
//!
//! Ingest replaces it every few seconds, and at each start and stop. It is not in the log's directory and
//! not in a backup, so it outlives a log that is cut short or put back from an older copy.

use std::io;

use duemq_model::segment::StoreSecret;
use duemq_model::state::ClockMark;
use duemq_model::units::{Monotonic, Position, Time};
use serde::{Deserialize, Serialize};

use crate::{Checkpoint, Store, parity, side_file};

/// Two clocks are never read at the same instant.
const MAX_READING_ERROR_MICROS: u64 = 1000;

/// One moment of a running broker.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProgressNote {
    /// The log was committed up to here.
    pub committed: Position,
    /// The broker's time, or on a follower, the leader's.
    pub time: Time,
    /// Names the boot of the host.
    pub boot: u64,
    pub since_boot: Monotonic,
}

impl ProgressNote {
    /// The store's note, if it has an undamaged one.
    pub fn read(store: &Store) -> Option<ProgressNote> {
        let (secret, note): (StoreSecret, _) = side_file::read(&*store.storage, &store.layout.progress())?;
        (secret == store.secret).then_some(note)
    }

    /// Replaces the store's note durably. No two calls may run at once.
    pub fn write(&self, store: &Store) -> io::Result<()> {
        side_file::write(&*store.storage, &store.layout.progress(), &(store.secret, self))?;
        store.storage.sync_directory(store.layout.root())
    }

    /// Whether the broker's time has not stepped between this note and `mark`.
    pub fn agrees_with(&self, mark: ClockMark) -> bool {
        let boot_offset = self.time.0 - self.since_boot.0;
        self.boot == mark.boot && boot_offset.abs_diff(mark.boot_offset) <= MAX_READING_ERROR_MICROS
    }

    /// The time that the broker's has certainly reached by now.
    pub fn time_reached(&self, boot: u64, since_boot: Monotonic) -> Time {
        if boot == self.boot { self.time + (since_boot - self.since_boot) } else { self.time }
    }
}

/// The furthest position that the store's other files prove to have been committed. A log that ends before
/// it has lost records.
pub fn proven_end(store: &Store) -> Position {
    let Store { layout, storage, .. } = store;
    let noted = ProgressNote::read(store).map(|note| note.committed);
    let hinted: Option<Position> = side_file::read(&**storage, &layout.snapshot_hint());
    // Stale indexes are those of a log that was cut on purpose.
    let checkpoint = Checkpoint::read(store).filter(|_| !storage.exists(&layout.stale_indexes()));
    let indexed = checkpoint.and_then(|checkpoint| checkpoint.last).map(|(position, _)| position + 1);
    [noted, hinted, indexed, parity::proven_end(store)].into_iter().flatten().max().unwrap_or_default()
}
