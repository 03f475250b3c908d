//! The task that reads the log, and gathers its keys and timers into sorted runs.

use std::io;
use std::sync::Arc;

use duemq_model::entry::Parked;
use duemq_model::keys;
use duemq_model::keys::KeyedPosition;
use duemq_model::lane::Lane;
use duemq_model::link::HighWatermark;
use duemq_model::maintenance::Unmendable;
use duemq_model::record::{Record, Stored};
use duemq_model::sorted::RunSetId;
use duemq_model::state::{LaneState, State};
use duemq_model::units::Position;
use duemq_store::log::Log;

use super::SortSettings;
use super::merge::{CompactionFilter, MergeOutcome, MergeTask};
use super::run_set_writer::RunSetWriter;

/// One bounded round of sorting.
pub(in crate::dispatcher) struct SortTask {
    pub(super) sorter: Box<Sorter>,
    pub(super) watermark: HighWatermark,
    pub(super) unmendable: Unmendable,
    pub(super) finished_merges: Vec<MergeOutcome>,
    pub(super) settings: SortSettings,
}

/// How a [`SortTask`] has ended.
pub(in crate::dispatcher) struct SortOutcome {
    pub(super) sorter: Box<Sorter>,
    /// Whether records are left to read, or why the sort failed.
    pub(super) has_more: io::Result<bool>,
    /// The merges that are to be started.
    pub(super) new_merges: Vec<MergeTask>,
}

impl SortTask {
    pub fn run(self) -> SortOutcome {
        let SortTask { mut sorter, watermark, unmendable, finished_merges, settings } = self;
        for outcome in finished_merges {
            sorter.take_merge(outcome);
        }
        let has_more = sorter.sort(watermark, &unmendable, &settings);
        let new_merges = if has_more.is_ok() { sorter.due_merges(&settings) } else { Vec::new() };
        SortOutcome { sorter, has_more, new_merges }
    }
}

/// What is kept from one sort to the next.
pub(super) struct Sorter {
    log: Log,
    /// The generation of the segments that `log` maps.
    generation: u64,
    keys: RunSetWriter<KeyedPosition>,
    timers: RunSetWriter<Parked>,
    /// The timers' lane as of the latest snapshot that was read.
    timer_lane: Arc<LaneState>,
    /// The damage at which the latest sort has stopped.
    damage: Option<Position>,
}

impl Sorter {
    pub fn new(log: Log, generation: u64) -> Sorter {
        Sorter {
            log,
            generation,
            keys: RunSetWriter::default(),
            timers: RunSetWriter::default(),
            timer_lane: Arc::default(),
            damage: None,
        }
    }

    pub fn damage(&self) -> Option<Position> {
        self.damage
    }

    fn take_merge(&mut self, outcome: MergeOutcome) {
        match outcome.run_set {
            RunSetId::Keys => self.keys.take_merge(outcome.result),
            RunSetId::Timers => self.timers.take_merge(outcome.result),
        }
    }

    /// Returns whether records are left to read.
    fn sort(
        &mut self,
        watermark: HighWatermark,
        unmendable: &Unmendable,
        settings: &SortSettings,
    ) -> io::Result<bool> {
        self.damage = None;
        if self.generation != watermark.generation {
            self.log.refresh()?;
            self.generation = watermark.generation;
            // Compaction has removed records, and with them the need for their keys.
            self.keys.suspect_waste();
        }
        self.log.advance(watermark.committed)?;
        self.keys.review(&self.log, settings.now)?;
        self.timers.review(&self.log, settings.now)?;
        self.read_records(unmendable, settings)
    }

    /// Returns whether records are left to read.
    fn read_records(&mut self, unmendable: &Unmendable, settings: &SortSettings) -> io::Result<bool> {
        let Sorter { log, keys, timers, timer_lane, damage, .. } = self;
        let max_records = settings.tuning.records_per_sort;
        let mut count = 0;
        let mut scan = log.scan_carefully(keys.next().min(timers.next()), unmendable);
        for stored in scan.by_ref().take(max_records) {
            count += 1;
            if let Some(state) = restore_state(log, &stored) {
                *timer_lane = Arc::new(state.lanes.get(&Lane::TIMER).cloned().unwrap_or_default());
                timers.suspect_waste();
            }
            if keys.next() <= stored.position {
                gather_keys(keys, log, &stored);
                keys.end_record(log, &stored, settings)?;
            }
            if timers.next() <= stored.position {
                gather_timer(timers, timer_lane, &stored);
                timers.end_record(log, &stored, settings)?;
            }
            // A writer goes back when one of its runs has gone missing.
            let has_gone_back = keys.next().min(timers.next()) < stored.end();
            if has_gone_back || settings.cancellation.is_requested() {
                return Ok(true);
            }
        }
        *damage = scan.damage();
        Ok(count == max_records)
    }

    fn due_merges(&mut self, settings: &SortSettings) -> Vec<MergeTask> {
        let store = self.log.store();
        let mut merges = Vec::new();
        if let Some(merge) = self.keys.due_merge(store, settings, || key_filter(self.log.clone())) {
            merges.push(MergeTask::Keys(merge));
        }
        if let Some(merge) = self.timers.due_merge(store, settings, || timer_filter(self.timer_lane.clone()))
        {
            merges.push(MergeTask::Timers(merge));
        }
        merges
    }
}

/// The state in a snapshot. One that cannot be read is done without, as another follows.
fn restore_state(log: &Log, stored: &Stored) -> Option<State> {
    let is_snapshot = matches!(stored.record, Record::Snapshot { .. });
    (is_snapshot && log.load(stored.position, stored.bytes.len())).then(|| State::restore(stored))?
}

fn gather_keys(writer: &mut RunSetWriter<KeyedPosition>, log: &Log, stored: &Stored) {
    let position = stored.position;
    keys::for_each_hash(log.store().secret, &stored.record, |name| {
        writer.push(KeyedPosition { name, position })
    });
}

fn gather_timer(writer: &mut RunSetWriter<Parked>, timer_lane: &LaneState, stored: &Stored) {
    if let Some(timer) = Parked::of(stored)
        && timer.ticket.lane == Lane::TIMER
    {
        writer.push(timer);
        writer.timers_end = timer.ticket.offset + 1;
    }
    // Compaction may have removed the lane's last timers, and then only the snapshot knows its end.
    if matches!(stored.record, Record::Snapshot { .. }) {
        writer.timers_end = writer.timers_end.max(timer_lane.end);
    }
}

/// A key is needed for as long as the log has its record.
fn key_filter(log: Log) -> CompactionFilter<KeyedPosition> {
    let is_in_log = move |position: Position| match log.segment_at(position) {
        Some(segment) if segment.name.compacted => {
            !log.bytes_from(position).is_empty() || log.may_have_lost(position)
        }
        Some(_) => true,
        None => false,
    };
    Box::new(move |key| is_in_log(key.position))
}

/// A timer is needed unless the snapshot shows it as closed.
fn timer_filter(lane: Arc<LaneState>) -> CompactionFilter<Parked> {
    Box::new(move |timer| timer.ticket.offset >= lane.end || lane.is_open(timer.ticket.offset))
}
