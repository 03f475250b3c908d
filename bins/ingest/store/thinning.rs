//! Rewrites expired segments with only the records that are still needed, under their old positions.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use duemq_model::entry::Parked;
use duemq_model::lane::Lane;
use duemq_model::record::{ALIGNMENT, Placement, Record, Stored};
pub use duemq_model::retention::{Compacted, RetentionPoint};
use duemq_model::segment::SegmentHeader;
use duemq_model::state::{LaneState, State, TicketState};
use duemq_model::units::Position;
use duemq_store::log::{Found, Log, Segment, SegmentName, thin};
use duemq_store::{Paced, Store, if_found, sync_directory};
use roaring::RoaringTreemap;

/// A sweep that a follower began may outlast its promotion.
pub static TURN: Mutex<()> = Mutex::new(());

pub fn unfinished(store: &Store) -> PathBuf {
    store.layout.log().join("thin.new")
}

struct Thinning<'a> {
    log: &'a Log,
    horizon: &'a RetentionPoint,
    format: u32,
    dirty_budget: u64,
    /// The messages that are pending under another ticket than their own, by position over `ALIGNMENT`.
    moved: RoaringTreemap,
}

/// Thins every segment before the horizon.
pub fn sweep(log: &Log, horizon: &RetentionPoint, format: u32, dirty_budget: u64) -> Compacted {
    let _turn = TURN.lock();
    let segments = log.segments().iter().take_while(|segment| segment.name.base < horizon.position);
    let any_moved = horizon.state.lanes.values().any(LaneState::has_moved);
    let records =
        segments.clone().filter(|_| any_moved).flat_map(|segment| log.scan_segment(segment).records());
    let moved = records.filter_map(|stored| match stored.record {
        Record::Move { to, .. } if horizon.state.is_open(to.ticket) => Some(to.entry.position.0 / ALIGNMENT),
        _ => None,
    });
    let thinning = Thinning { log, horizon, format, dirty_budget, moved: moved.collect() };
    let mut thinned = Compacted { is_complete: true, ..Compacted::default() };
    for segment in segments {
        match thinning.thin(segment) {
            Ok(forgotten) => forgotten
                .into_iter()
                .for_each(|(lane, offsets)| *thinned.forgotten.entry(lane).or_default() |= offsets),
            Err(error) => {
                log::error!("cannot thin {}: {error}", segment.name.path(log.store().layout.log()).display());
                let _ = fs::remove_file(unfinished(log.store()));
                thinned.is_complete = false;
            }
        }
    }
    thinned
}

/// For a follower, whose leader has thinned its own log up to `position`.
pub fn sweep_like_the_leader(log: &Log, position: Position, dirty_budget: u64) -> anyhow::Result<()> {
    let segment = log
        .segment_at(position)
        .filter(|segment| segment.name == SegmentName { base: position, thin: false });
    if let Some(state) =
        segment.and_then(|segment| log.opening(segment).find_map(|stored| State::restore(&stored)))
    {
        sweep(log, &RetentionPoint::new(position, state), log.store().layout.format()?, dirty_budget);
    }
    Ok(())
}

impl Thinning<'_> {
    fn keeps(&self, stored: &Stored) -> bool {
        let RetentionPoint { state, dead_letter_topics, .. } = self.horizon;
        let is_open = || Parked::of(stored).is_some_and(|parked| state.is_open(parked.ticket));
        match &stored.record {
            Record::Message(message) => {
                let is_dead_letter = matches!(message.placement, Placement::Queued { offset } if dead_letter_topics.contains(&message.queue.topic) && state.holds(message.queue, offset));
                is_dead_letter || is_open() || self.moved.contains(stored.position.0 / ALIGNMENT)
            }

            _ => is_open(),
        }
    }

    fn thin(&self, segment: &Segment) -> io::Result<BTreeMap<Lane, RoaringTreemap>> {
        let (log, store, base) = (self.log, self.log.store(), segment.name.base);
        let directory = store.layout.log();
        let (mut kept, mut dropped, mut forgotten) = (0, 0, BTreeMap::<_, RoaringTreemap>::new());
        for found in log.scan_segment(segment) {
            match found {
                Found::Record(stored) if self.keeps(&stored) => kept += stored.bytes.len(),
                Found::Record(stored) => {
                    dropped += stored.bytes.len();
                    if let Some(Parked { ticket, .. }) = Parked::of(&stored)
                        && self.horizon.state.ticket_state(ticket) != TicketState::Released
                    {
                        forgotten.entry(ticket.lane).or_default().insert(ticket.offset);
                    }
                }
                Found::Damage(range) => {
                    log::error!("retention passed over damage at position {}", range.start)
                }
            }
        }
        let [full, thin] = [false, true].map(|thin| SegmentName { base, thin }.path(directory));
        if kept == 0 {
            if_found(fs::remove_file(full))?;
            return if_found(fs::remove_file(thin)).map(|_| forgotten);
        }
        if segment.name.thin && dropped < kept / 4 {
            return Ok(BTreeMap::new());
        }
        let out = Paced::create(&unfinished(store), self.dirty_budget)?;
        let mut writer = thin::Writer::new(out, SegmentHeader { base, ..store.identity(self.format) })?;
        for stored in log.scan_segment(segment).records().filter(|stored| self.keeps(stored)) {
            writer.push(&stored)?;
        }
        writer.finish()?.flush()?;
        fs::rename(unfinished(store), thin)?;
        sync_directory(directory)?;
        if_found(fs::remove_file(full)).map(|_| forgotten)
    }
}
