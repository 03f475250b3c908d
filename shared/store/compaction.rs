//! Rewrites expired segments with only the records that are still needed, under their old positions.
//!
//! A segment's compacted form is on the disk under its name before the full form is removed. A crash in
//! between leaves both: readers take the compacted one, and recovery removes the other.

use std::collections::BTreeMap;
use std::io::{self, Write};

use duemq_model::entry::Parked;
use duemq_model::lane::Lane;
use duemq_model::record::{ALIGNMENT, Placement, Record, Stored};
use duemq_model::retention::{Compacted, RetentionPoint};
use duemq_model::segment::SegmentHeader;
use duemq_model::state::{LaneState, State, TicketState};
use duemq_model::units::Position;
use roaring::RoaringTreemap;

use crate::file_reader::Caching;
use crate::log::compacted::CompactedWriter;
use crate::storage::remove_if_present;
use crate::{Found, Log, PacedWriter, Segment, SegmentName, Store, StoreError, parity};

/// The offsets of some tickets, by lane.
type Tickets = BTreeMap<Lane, RoaringTreemap>;

/// Compacts every segment before `point`, with at most `dirty_budget` bytes unsynced at a time.
/// A segment that fails is logged and left as it is.
pub fn compact(log: &Log, point: &RetentionPoint, format: u32, dirty_budget: u64) -> Compacted {
    let store = log.store();
    // The lock guards no data, so it works the same if it is poisoned.
    let _lock = store.storage.compaction_lock().lock();
    let expired_count = log.segments().partition_point(|segment| segment.name.base < point.position);
    let expired = &log.segments()[..expired_count];
    let moved = find_moved_messages(log, expired, &point.state);
    let compaction = Compaction { log, point, format, dirty_budget, moved };

    let mut compacted = Compacted { is_complete: true, forgotten: Tickets::new() };
    for segment in expired {
        match compaction.compact_segment(segment) {
            Ok(forgotten) => {
                for (lane, offsets) in forgotten {
                    *compacted.forgotten.entry(lane).or_default() |= offsets;
                }
            }
            Err(error) => {
                log::error!("cannot compact {}: {error}", segment.name.path(store.layout.log()).display());
                // If this fails too, the next compaction overwrites the file.
                let _ = store.storage.remove_file(&store.layout.unfinished_compaction());
                compacted.is_complete = false;
            }
        }
    }
    compacted
}

/// Compacts a follower's log up to `position`, as its leader has. Does nothing unless a full segment
/// with an undamaged snapshot starts there.
pub fn compact_like_the_leader(log: &Log, position: Position, dirty_budget: u64) -> Result<(), StoreError> {
    let segment = log.segment_at(position).filter(|segment| segment.name == SegmentName::full(position));
    let state = segment.and_then(|segment| log.opening(segment).find_map(|stored| State::restore(&stored)));
    if let Some(state) = state {
        compact(log, &RetentionPoint::new(position, state), log.store().format()?, dirty_budget);
    }
    Ok(())
}

/// Removes what a crash during a compaction has left, unless a compaction is running now.
pub(crate) fn remove_leftovers(log: &Log) -> io::Result<()> {
    let storage = &*log.store().storage;
    let layout = &log.store().layout;
    let Ok(_lock) = storage.compaction_lock().try_lock() else { return Ok(()) };
    for segment in log.segments().iter().filter(|segment| segment.name.compacted) {
        let full_path = SegmentName::full(segment.name.base).path(layout.log());
        if storage.exists(&full_path) {
            // The crash may have come before the compacted form's name was synced.
            storage.sync_directory(layout.log())?;
            remove_log_file(log.store(), SegmentName::full(segment.name.base))?;
        }
    }
    remove_if_present(storage, &layout.unfinished_mend())?;
    remove_if_present(storage, &layout.unfinished_compaction())?;
    Ok(())
}

/// Removes a file after its parity, which would otherwise tell that the file is missing.
fn remove_log_file(store: &Store, name: SegmentName) -> io::Result<()> {
    let _lock = store.storage.mending_lock().lock();
    parity::remove(store, name)?;
    remove_if_present(&*store.storage, &name.path(store.layout.log())).map(drop)
}

/// The messages that are pending under another ticket than their own, as positions over `ALIGNMENT`.
fn find_moved_messages(log: &Log, segments: &[Segment], state: &State) -> RoaringTreemap {
    if !state.lanes.values().any(LaneState::has_moved) {
        return RoaringTreemap::new();
    }
    let records = segments.iter().flat_map(|segment| log.scan_segment(segment).records());
    let moved = records.filter_map(|stored| match stored.record {
        Record::Move { to, .. } if state.is_open(to.ticket) => Some(to.entry.position.0 / ALIGNMENT),
        _ => None,
    });
    moved.collect()
}

/// One pass over the segments before a retention point.
struct Compaction<'a> {
    log: &'a Log,
    point: &'a RetentionPoint,
    format: u32,
    dirty_budget: u64,
    /// What `find_moved_messages` found.
    moved: RoaringTreemap,
}

/// What compacting one segment would do.
#[derive(Default)]
struct SegmentPlan {
    kept_bytes: usize,
    dropped_bytes: usize,
    /// The cancelled and moved tickets whose records would be dropped.
    forgotten: Tickets,
}

impl Compaction<'_> {
    /// Returns the cancelled and moved tickets of which no record is left.
    fn compact_segment(&self, segment: &Segment) -> io::Result<Tickets> {
        let store = self.log.store();
        let base = segment.name.base;
        let plan = self.plan(segment);
        if plan.kept_bytes == 0 {
            remove_log_file(store, SegmentName::full(base))?;
            remove_log_file(store, SegmentName::compacted(base))?;
            return Ok(plan.forgotten);
        }
        // Too little would be gained for the cost of writing the rest again.
        if segment.name.compacted && plan.dropped_bytes < plan.kept_bytes / 4 {
            return Ok(Tickets::new());
        }
        self.write_compacted(segment)?;
        remove_log_file(store, SegmentName::full(base))?;
        Ok(plan.forgotten)
    }

    fn plan(&self, segment: &Segment) -> SegmentPlan {
        let mut plan = SegmentPlan::default();
        for found in self.log.scan_segment(segment) {
            match found {
                Found::Record(stored) if self.keeps(&stored) => plan.kept_bytes += stored.bytes.len(),
                Found::Record(stored) => {
                    plan.dropped_bytes += stored.bytes.len();
                    if let Some(Parked { ticket, .. }) = Parked::of(&stored)
                        && self.point.state.ticket_state(ticket) != TicketState::Released
                    {
                        plan.forgotten.entry(ticket.lane).or_default().insert(ticket.offset);
                    }
                }
                Found::Damage(range) => {
                    log::error!("retention passed over damage at position {}", range.start);
                }
            }
        }
        plan
    }

    /// Whether a record is still needed: it opens a ticket that was open at the retention point, or it is
    /// a message that was pending under another ticket then, or it is a dead letter.
    fn keeps(&self, stored: &Stored) -> bool {
        if Parked::of(stored).is_some_and(|parked| self.point.state.is_open(parked.ticket)) {
            return true;
        }
        let Record::Message(message) = &stored.record else { return false };
        match message.placement {
            Placement::Queued { offset } if self.point.keeps_dead_letter(message.queue, offset) => true,
            _ => self.moved.contains(stored.position.0 / ALIGNMENT),
        }
    }

    /// Puts the segment's compacted form on the disk, in place of an earlier one.
    fn write_compacted(&self, segment: &Segment) -> io::Result<()> {
        let store = self.log.store();
        let base = segment.name.base;
        let unfinished = store.layout.unfinished_compaction();
        let out = PacedWriter::create(&*store.storage, &unfinished, self.dirty_budget)?;
        let mut writer = CompactedWriter::new(out, SegmentHeader { base, ..store.identity(self.format) })?;
        for stored in self.log.scan_segment(segment).records().filter(|stored| self.keeps(stored)) {
            writer.push(&stored)?;
        }
        writer.finish()?.flush()?;
        let name = SegmentName::compacted(base);
        let lock = store.storage.mending_lock().lock();
        parity::remove(store, name)?;
        store.storage.rename(&unfinished, &name.path(store.layout.log()))?;
        store.storage.sync_directory(store.layout.log())?;
        drop(lock);
        if self.format >= parity::FIRST_FORMAT {
            parity::protect_file(store, name, self.log.end(), Caching::Usual, u64::MAX)?;
        }
        Ok(())
    }
}
