//! Checks what a follower is about to get, so that damage which can be mended is not copied.

use std::ops::Range;

use duemq_model::units::Position;
use duemq_store::{Found, Log, NotedDamage, Segment};

/// The first damage at `positions` of a segment that ingest has not given up on.
///
/// What ingest has noted as beyond mending is sent as it is, or the follower could never get past it.
pub(super) fn find_new_damage(log: &Log, segment: &Segment, positions: Range<Position>) -> Option<Position> {
    if positions.is_empty() {
        return None;
    }
    if positions.start == segment.name.base && segment.header().is_none() {
        return Some(positions.start);
    }
    let damaged = log.scan(positions.start).map(|found| match found {
        Found::Record(stored) => (stored.position..stored.end(), !stored.body_is_intact()),
        Found::Damage(stretch) => (stretch, true),
    });
    let mut noted = None;
    for (stretch, is_damaged) in damaged.take_while(|(stretch, _)| stretch.start < positions.end) {
        // A compacted segment is mended whole, and its damage has no exact place.
        let place = if segment.name.compacted { &positions } else { &stretch };
        let overlaps = |known: &Range<Position>| known.start < place.end && place.start < known.end;
        if is_damaged
            && !noted.get_or_insert_with(|| NotedDamage::read(log.store()).lost).iter().any(overlaps)
        {
            return Some(stretch.start);
        }
    }
    None
}
