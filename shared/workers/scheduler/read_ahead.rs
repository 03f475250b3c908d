//! Asks the storage for the messages that are due soon. The requests are only advice, and do not wait.

use std::ops::Range;
use std::time::Duration;

use duemq_model::entry::Entry;
use duemq_model::units::{KIB, MIB, Position};
use duemq_store::log::Log;

/// A round of reading ahead starts when a message is due within this time.
pub(super) const LEAD: Duration = Duration::from_millis(400);
/// A round covers the messages that are due within this time.
pub(super) const WINDOW: Duration = Duration::from_millis(800);
/// The pause between rounds while messages keep falling due.
pub(super) const PAUSE: Duration = Duration::from_millis(100);
/// The messages that one round covers at most.
pub(super) const ENTRIES_PER_ROUND: u64 = 2048;

/// A round ends when it has asked for this much.
const BYTES_PER_ROUND: u64 = 8 * MIB;
/// A request of this size is not extended any further.
const BYTES_PER_REQUEST: u64 = 128 * KIB;

/// Asks for the records of `entries`, with one request for each stretch of neighbours.
pub(super) fn request<'a>(log: &Log, entries: impl Iterator<Item = &'a Entry>) {
    let mut requested = 0;
    for stretch in stretches(entries) {
        let len = stretch.end - stretch.start;
        log.read_ahead(stretch.start, len as usize);
        requested += len;
        if requested >= BYTES_PER_ROUND {
            break;
        }
    }
}

fn stretches<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<Range<Position>> {
    let mut stretches: Vec<Range<Position>> = Vec::new();
    for entry in entries {
        let record = entry.position..entry.position + entry.size.upper_bound();
        match stretches.last_mut() {
            Some(last) if can_extend(last, record.start) => last.end = record.end,
            _ => stretches.push(record),
        }
    }
    stretches
}

fn can_extend(stretch: &Range<Position>, next: Position) -> bool {
    (stretch.start..=stretch.end).contains(&next) && stretch.end - stretch.start < BYTES_PER_REQUEST
}
