//! Reads the hashes of all send-once keys from the key index.

use std::io;

use duemq_model::keys::{KeyHash, KeyedPosition, SEND_ONCE_HASHES};
use duemq_model::send_once::KeyFilter;
use duemq_model::units::Position;

use super::RunSet;
use crate::{Log, ReadMode};

/// A filter with every send-once key before `sorted`, and room for as many again or for `min_capacity`.
/// `None` while the dispatcher has not sorted that far.
pub fn load_key_filter(log: &Log, sorted: Position, min_capacity: u64) -> io::Result<Option<KeyFilter>> {
    let store = log.store();
    if store.storage.exists(&store.layout.stale_indexes()) {
        return Ok(None);
    }
    let runs = RunSet::<KeyedPosition>::default().reopened(log)?;
    if runs.covered() < sorted {
        return Ok(None);
    }
    let mut count = 0;
    for_each_key(&runs, |_| count += 1)?;
    let mut filter = KeyFilter::with_capacity(min_capacity.max(2 * count));
    for_each_key(&runs, |key| filter.insert(key))?;
    Ok(Some(filter))
}

fn for_each_key(runs: &RunSet<KeyedPosition>, mut found: impl FnMut(KeyHash)) -> io::Result<()> {
    for run in &runs.runs {
        for item in run.from((*SEND_ONCE_HASHES.start(), 0), ReadMode::Wait) {
            let key = item?.name;
            if !SEND_ONCE_HASHES.contains(&key) {
                break;
            }
            found(key);
        }
    }
    Ok(())
}
