//! Finding the snapshots in a log, and the state that follows from them.

use duemq_model::maintenance::Unmendable;
use duemq_model::record::{Record, Stored};
use duemq_model::state::State;
use duemq_model::units::{Position, Time};

use super::{Log, Segment};
use crate::side_file;

/// The records that open a full segment: the start of a batch, and two equal snapshots.
const OPENING_RECORDS: usize = 3;
/// Enough for the heads of those records, unless the snapshots are large.
const OPENING_BYTES: usize = 64 << 10;

impl Log {
    /// Reads the front of a segment from the disk, and returns whether that worked.
    pub(crate) fn load_opening(&self, segment: &Segment) -> bool {
        match segment.name.compacted {
            true => segment.load_table() && segment.load_start(OPENING_BYTES),
            false => self.load(segment.name.base, OPENING_BYTES),
        }
    }

    /// The first batch of a full segment, which holds two equal snapshots. A segment that was compacted before it
    /// expired still begins with one of them.
    pub fn opening<'a>(&self, segment: &'a Segment) -> impl Iterator<Item = Stored<'a>> + use<'a> {
        self.scan_segment(segment).records().take(OPENING_RECORDS)
    }

    /// When a segment was opened, unless it has expired. No record before the segment is later than this.
    pub fn opened(&self, segment: &Segment) -> Option<Time> {
        self.opening(segment).find_map(|stored| match stored.record {
            Record::Snapshot { time, .. } => Some(time),
            _ => None,
        })
    }
}

/// The position and the content of the latest undamaged snapshot that can be found without a search: the
/// one that the hint names, or else one that opens a segment.
pub fn latest_snapshot(log: &Log) -> Option<(Position, State)> {
    // A reader may have listed a segment that is newer than what it is allowed to read.
    let newest_first = log.segments.iter().rev().skip_while(|segment| segment.name.base >= log.end);
    let last_base = newest_first.clone().next()?.name.base;

    let hint: Option<Position> = side_file::read(&*log.store.storage, &log.store.layout.snapshot_hint());
    let hinted = hint.filter(|&hint| hint > last_base).and_then(|hint| log.read(hint));
    let full_segments = newest_first.take_while(|segment| !segment.name.compacted);
    let openings = full_segments.flat_map(|segment| log.opening(segment));
    let mut candidates = hinted.into_iter().chain(openings);
    candidates.find_map(|stored| Some((stored.position, State::restore(&stored)?)))
}

/// The state at the log's end. `None` if the log has no undamaged snapshot.
pub fn replay(log: &Log) -> Option<State> {
    let (snapshot, mut state) = latest_snapshot(log)?;
    for stored in log.scan(snapshot).records() {
        state.apply(&stored.record);
    }
    Some(state)
}

/// The same for ingest's own tasks, which must not touch a page that the disk cannot read.
/// The error is the position of damage that is not `unmendable`.
pub(crate) fn replay_carefully(log: &Log, unmendable: &Unmendable) -> Result<State, Position> {
    let last = log.segments.iter().rfind(|segment| segment.name.base < log.end).ok_or(log.end)?;
    let hint: Option<Position> = side_file::read(&*log.store.storage, &log.store.layout.snapshot_hint());
    let hint = hint.filter(|&hint| hint > last.name.base && hint < log.end && log.has_whole_record(hint));

    let mut state: Option<State> = None;
    let mut scan = log.scan_carefully(hint.unwrap_or(last.name.base), unmendable);
    for stored in scan.by_ref() {
        match &mut state {
            Some(state) => state.apply(&stored.record),
            None if log.load(stored.position, stored.bytes.len()) => state = State::restore(&stored),
            None => {}
        }
    }
    match scan.damage() {
        Some(position) => Err(position),
        None => state.ok_or(last.name.base),
    }
}
