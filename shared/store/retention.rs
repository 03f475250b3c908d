//! Finds how much of the log has expired, and how much of a queue.

use std::io;
use std::ops::RangeInclusive;
use std::time::Duration;

use duemq_model::entry::{Entry, IndexId};
use duemq_model::maintenance::Unmendable;
use duemq_model::record::{Record, Stored};
use duemq_model::retention::{Cut, RetentionPoint};
use duemq_model::state::{Amount, State};
use duemq_model::units::{Position, Time};
use rustc_hash::FxHashMap;

use crate::{Index, Log, ReadMode, Store};

/// Most cuts by age end at their first entry, so the reads start small and grow.
const ENTRIES_IN_FIRST_READ: u64 = 16;
const MAX_ENTRIES_PER_READ: u64 = 8192;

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
    let candidates = later_segments.filter(|segment| segment.name.base > compacted_up_to);
    let readable = candidates.filter(|segment| log.load_opening(segment));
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

/// Finds where each cut ends and how many bytes it takes away. Those that take nothing are left out.
pub fn measure_cuts(log: &Log, cuts: &[Cut], expired: Position) -> Vec<Cut> {
    let measured = cuts.iter().filter_map(|cut| match measure(log.store(), cut) {
        Ok(measured) => Some(measured),
        Err(error) => {
            log::error!("cannot read the index {}: {error}", IndexId::Queue(cut.queue));
            cut.age_limit.is_none().then(|| cut.clone())
        }
    });
    let mut cuts: Vec<_> = measured.filter(|cut| !cut.offsets.is_empty()).collect();
    measure_in_log(log, &mut cuts, expired);
    cuts
}

/// Measures the cuts whose indexes lack entries, as they may after a crash, by the log before `expired`.
fn measure_in_log(log: &Log, cuts: &mut [Cut], expired: Position) {
    let unmeasured = cuts.iter_mut().filter(|cut| cut.bytes.is_none());
    let mut found: FxHashMap<_, _> =
        unmeasured.map(|cut| (IndexId::Queue(cut.queue), (cut, Amount::default()))).collect();
    if found.is_empty() {
        return;
    }
    let nothing_given_up = Unmendable::default();
    for stored in
        log.scan_carefully(Position::default(), &nothing_given_up).take_while(|it| it.position < expired)
    {
        if let Some((index, offset, entry)) = Entry::of(&stored)
            && let Some((cut, amount)) = found.get_mut(&index)
            && let Some(bytes) = entry.size.bytes().filter(|_| cut.offsets.contains(&offset))
        {
            *amount = *amount + Amount::new(1, bytes);
        }
    }
    for (cut, amount) in found.into_values() {
        cut.bytes = (amount.messages() == cut.offsets.end - cut.offsets.start).then(|| amount.bytes());
    }
}

fn measure(store: &Store, cut: &Cut) -> io::Result<Cut> {
    let index = Index { store, id: IndexId::Queue(cut.queue) };
    let mut measured = Cut { offsets: cut.offsets.start..cut.offsets.start, ..cut.clone() };
    let mut bytes = Some(0);
    let mut offset = cut.offsets.start;
    let mut entries_per_read = ENTRIES_IN_FIRST_READ;
    while offset < cut.offsets.end {
        for slot in
            index.read_slots(offset..cut.offsets.end.min(offset + entries_per_read), ReadMode::Wait)?
        {
            let entry = slot.filter(|entry| !entry.is_gap());
            bytes = bytes.zip(entry.and_then(|entry| entry.size.bytes())).map(|(sum, size)| sum + size);
            offset += 1;
            // A message whose age is not known expires with the next one that is old enough.
            let is_old_enough = match (cut.age_limit, entry) {
                (None, _) => true,
                (Some(limit), Some(entry)) if entry.time <= limit.old_until => true,
                (Some(limit), Some(entry)) if entry.time <= limit.young_until => return Ok(measured),
                (Some(_), _) => false,
            };
            if is_old_enough {
                measured.offsets.end = offset;
                measured.bytes = bytes;
            }
        }
        entries_per_read = (8 * entries_per_read).min(MAX_ENTRIES_PER_READ);
    }
    Ok(measured)
}
