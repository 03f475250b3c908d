//! The file `ends-at-loss`: where the queues ended when a start found a part of the log's past missing.
//!
//! The core sends consumers back by it. It outlives restarts, until one ingest has run for `REWIND_PERIOD`.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use duemq_model::entry::IndexId;
use duemq_model::segment::StoreSecret;
use duemq_model::state::State;
use duemq_model::units::Queue;
use duemq_store::{Store, if_found, side_file};

type QueueEnds = BTreeMap<Queue, u64>;

fn path(store: &Store) -> PathBuf {
    store.layout.root().join("ends-at-loss")
}

pub(super) fn read(store: &Store) -> Option<QueueEnds> {
    let (secret, ends): (StoreSecret, _) = side_file::read(&*store.storage, &path(store))?;
    (secret == store.secret).then_some(ends)
}

/// Notes the ends in `state` durably. Those of an earlier loss stay, where they are lower.
pub(super) fn write(store: &Store, state: &State) -> io::Result<QueueEnds> {
    let earlier = read(store);
    let mut ends = QueueEnds::new();
    for index in state.indexes() {
        let IndexId::Queue(queue) = index else { continue };
        let earlier_end = earlier.as_ref().map_or(u64::MAX, |ends| ends.get(&queue).copied().unwrap_or(0));
        ends.insert(queue, state.span(index).end.min(earlier_end));
    }
    ends.retain(|_, end| *end > 0);
    side_file::write(&*store.storage, &path(store), &(store.secret, &ends))?;
    store.storage.sync_directory(store.layout.root())?;
    Ok(ends)
}

/// A failure is logged. The next start then sends some consumers back without need.
pub(super) fn remove(store: &Store) {
    if let Err(error) = if_found(store.storage.remove_file(&path(store))) {
        log::warn!("cannot remove {}: {error}", path(store).display());
    }
}
