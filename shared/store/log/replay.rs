//! Rebuilds the state from the log.

use duemq_model::state::State;
use duemq_model::units::Position;

use super::Log;
use crate::side_file;

/// The latest undamaged snapshot that can be found without reading the whole log, and its position.
pub fn latest_snapshot(log: &Log) -> Option<(Position, State)> {
    // A reader may have listed a segment that is newer than what it is allowed to read.
    let segments = log.segments().iter().rev().skip_while(|segment| segment.name.base >= log.end());
    let last = segments.clone().next()?.name.base;
    let hint = side_file::read(&log.store().layout.snapshot_hint()).filter(|&hint: &Position| hint > last);
    let full_segments = segments.take_while(|segment| !segment.name.thin);
    let openings = full_segments.flat_map(|segment| log.opening(segment));
    let hinted = hint.and_then(|position| log.read(position));
    hinted.into_iter().chain(openings).find_map(|stored| Some((stored.position, State::restore(&stored)?)))
}

/// As of the log's end. `None` if it has no undamaged snapshot.
pub fn replay(log: &Log) -> Option<State> {
    let (snapshot, mut state) = latest_snapshot(log)?;
    log.scan(snapshot).records().for_each(|stored| state.apply(&stored.record));
    Some(state)
}
