//! Makes a store safe to go on with after records are lost for good.
//!
//! Consumers and indexes may know offsets and ids that only the lost records gave out. None of those may be
//! given out again, and nothing that was derived from those records may be believed.

use std::io;

use duemq_model::entry::IndexId;
use duemq_model::state::{State, Sweeps};
use duemq_model::units::TopicId;

use crate::{Index, Store, if_found, side_file};

/// Changes `state`, which has to reach the log in a snapshot before the dispatcher starts.
pub fn go_on_without_lost_records(store: &Store, state: &mut State) -> io::Result<()> {
    skip_offsets_in_use(store, state)?;
    retire_topic_ids_in_use(store, state)?;
    // A timer whose release is lost is open again, and a sweep would hide it from its scheduler for ever.
    state.sweeps = Sweeps::default();
    if let Some(accounts) = &mut state.accounts {
        accounts.errors.miscounts += 1;
    }
    mark_indexes_stale(store)
}

/// A new message with an offset that a consumer is past would be skipped by that consumer.
fn skip_offsets_in_use(store: &Store, state: &mut State) -> io::Result<()> {
    for (&queue, &next_offset) in state.offsets.values().flatten() {
        if let Some(consumed) = next_offset.checked_sub(1) {
            state.topics.fill(queue, consumed);
        }
    }
    for id in state.indexes().collect::<Vec<_>>() {
        let IndexId::Queue(queue) = id else { continue };
        let index = Index { store, id };
        while index.entry(state.span(id).end)?.is_some() {
            state.topics.fill(queue, state.span(id).end);
        }
    }
    Ok(())
}

fn retire_topic_ids_in_use(store: &Store, state: &mut State) -> io::Result<()> {
    for name in if_found(store.storage.list(&store.layout.indexes()))?.unwrap_or_default() {
        let digits = name.strip_prefix("topic-").and_then(|rest| rest.split('-').next());
        if let Some(id) = digits.and_then(|digits| digits.parse().ok()) {
            state.topics.retire_id(TopicId(id));
        }
    }
    Ok(())
}

/// Has the dispatcher rebuild the indexes, because records that it may have indexed are gone or about to go.
pub(crate) fn mark_indexes_stale(store: &Store) -> io::Result<()> {
    side_file::replace(&*store.storage, &store.layout.stale_indexes(), &[])?;
    store.storage.sync_directory(store.layout.root())
}
