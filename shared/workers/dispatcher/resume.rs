//! Decides where in the log a new dispatcher starts.

use std::io;

use duemq_model::units::Position;
use duemq_store::index::Checkpoint;
use duemq_store::log::Log;
use duemq_store::{Store, if_found};

use crate::{Tuning, WorkerError};

/// How far the indexes on the disk can be trusted. Indexes that do not belong to this log are removed.
///
/// `reported` is how far an earlier dispatcher got for the same ingest. No power cut can have come
/// since, so its entries are there even if they were never synced.
pub(super) fn starting_point(
    log: &Log,
    reported: Position,
    tuning: &Tuning,
) -> Result<Checkpoint, WorkerError> {
    let store = log.store();
    let stale_mark = store.layout.stale_indexes();
    if store.storage.exists(&stale_mark) {
        remove_indexes(store).map_err(WorkerError::RemoveIndexes)?;
        store.storage.remove_file(&stale_mark).map_err(WorkerError::RemoveIndexes)?;
        return Ok(Checkpoint::default());
    }
    match Checkpoint::read(store) {
        Some(checkpoint) if checkpoint.fits(log) && checkpoint.next >= reported => return Ok(checkpoint),
        _ if reported > Position::default() => return Ok(Checkpoint { next: reported, last: None }),
        Some(_) => {
            log::warn!("the indexes were made from another log: rebuilding them");
            remove_indexes(store).map_err(WorkerError::RemoveIndexes)?;
        }
        None if log.bytes_between(Position::default(), log.end()) > tuning.checkpoint_log_bytes => {
            log::warn!("without {}, the indexes are rebuilt", store.layout.index_checkpoint().display());
        }
        // A young store may crash before its first checkpoint, and has lost nothing then.
        None => {}
    }
    Ok(Checkpoint::default())
}

fn remove_indexes(store: &Store) -> io::Result<()> {
    if_found(store.storage.remove_directory(&store.layout.indexes()))?;
    store.storage.sync_directory(store.layout.root())
}
