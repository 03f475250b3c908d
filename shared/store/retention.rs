//! Finds how much of the log has expired.

use std::ops::RangeInclusive;
use std::time::Duration;

use duemq_model::record::{Record, Stored};
use duemq_model::retention::RetentionPoint;
use duemq_model::state::State;
use duemq_model::units::{Position, Time};

use crate::Log;

/// Enough for the heads of the records that open a segment, unless its snapshots are large.
const OPENING_BYTES: usize = 64 << 10;

/// A snapshot that opens a segment.
struct OpeningSnapshot<'a> {
    base: Position,
    time: Time,
    stored: Stored<'a>,
}

/// The start of the latest segment that opened at least `keep` ago, if that is after `compacted_up_to`.
/// Every record before it is older than messages are kept. The true time is between the ends of `now`.
pub fn find_retention_point(
    log: &Log,
    keep: Duration,
    compacted_up_to: Position,
    now: RangeInclusive<Time>,
) -> Option<RetentionPoint> {
    // Nothing comes before the first segment, so its start is no use as a retention point.
    let later_segments = log.segments().iter().skip(1);
    let candidates =
        later_segments.filter(|segment| !segment.name.compacted && segment.name.base > compacted_up_to);
    let readable = candidates.filter(|segment| log.load(segment.name.base, OPENING_BYTES));
    let snapshots = readable.flat_map(|segment| {
        log.opening(segment).filter_map(|stored| match stored.record {
            Record::Snapshot { time, .. } => Some(OpeningSnapshot { base: segment.name.base, time, stored }),
            _ => None,
        })
    });
    // After steps of the clock, a snapshot from the future tells nothing, and one that looks old may
    // follow a young one.
    let expired: Vec<_> = snapshots
        .filter(|snapshot| snapshot.time <= *now.end())
        .take_while(|snapshot| snapshot.time + keep <= *now.start())
        .collect();
    expired
        .iter()
        .rev()
        .find_map(|snapshot| Some(RetentionPoint::new(snapshot.base, State::restore(&snapshot.stored)?)))
}
