//! The task that reads the log, and gathers its keys and tickets into sorted runs.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use duemq_model::entry::Parked;
use duemq_model::keys;
use duemq_model::keys::KeyedPosition;
use duemq_model::lane::{Lane, Ticket};
use duemq_model::link::HighWatermark;
use duemq_model::maintenance::Unmendable;
use duemq_model::record::{Record, Stored};
use duemq_model::sorted::{RunSetId, TopicTicket};
use duemq_model::state::{LaneEnds, LaneState, State};
use duemq_model::units::Position;
use duemq_store::log::Log;

use super::SortSettings;
use super::merge::{CompactionFilter, MergeOutcome, MergeTask};
use super::run_set_writer::RunSetWriter;

type Lanes = BTreeMap<Lane, LaneState>;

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
    topics: RunSetWriter<TopicTicket>,
    /// The lanes as of the latest snapshot that was read.
    lanes: Arc<Lanes>,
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
            topics: RunSetWriter::default(),
            lanes: Arc::default(),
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
            RunSetId::Topics => self.topics.take_merge(outcome.result),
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
        self.topics.review(&self.log, settings.now)?;
        if self.topics.next() >= self.keys.next().min(self.timers.next()) {
            return self.read_records(unmendable, settings);
        }
        // The runs by topic are being made from an old log, for which no cancel and no timer may wait.
        let has_more = self.read_records(unmendable, settings)?;
        Ok(self.catch_up_with_topics(unmendable, settings)? || has_more)
    }

    /// Returns whether records are left to read.
    fn read_records(&mut self, unmendable: &Unmendable, settings: &SortSettings) -> io::Result<bool> {
        let Sorter { log, keys, timers, topics, lanes, damage, .. } = self;
        let max_records = settings.tuning.records_per_sort;
        let mut count = 0;
        let mut reached = keys.next().min(timers.next());
        let mut scan = log.scan_carefully(reached, unmendable);
        for stored in scan.by_ref().take(max_records) {
            count += 1;
            let snapshot_ends = restore_state(log, &stored).map(|state| {
                let ends = state.lane_ends();
                *lanes = Arc::new(state.lanes);
                timers.suspect_waste();
                topics.suspect_waste();
                ends
            });
            if keys.next() <= stored.position {
                gather_keys(keys, log, &stored);
                keys.end_record(log, &stored, settings)?;
            }
            if timers.next() <= stored.position {
                gather_timer(timers, &stored, snapshot_ends.as_ref());
                timers.end_record(log, &stored, settings)?;
            }
            if (reached..=stored.position).contains(&topics.next()) {
                gather_by_topic(topics, lanes, &stored, snapshot_ends.as_ref());
                topics.end_record(log, &stored, settings)?;
            }
            reached = stored.end();
            // A writer goes back when one of its runs has gone missing.
            let has_gone_back = keys.next().min(timers.next()) < reached;
            if has_gone_back || settings.cancellation.is_requested() {
                return Ok(true);
            }
        }
        *damage = scan.damage();
        Ok(count == max_records)
    }

    /// As `read_records`, for the runs by topic alone.
    fn catch_up_with_topics(&mut self, unmendable: &Unmendable, settings: &SortSettings) -> io::Result<bool> {
        let Sorter { log, topics, lanes, damage, .. } = self;
        let max_records = settings.tuning.records_per_sort;
        let mut count = 0;
        let mut scan = log.scan_carefully(topics.next(), unmendable);
        for stored in scan.by_ref().take(max_records) {
            count += 1;
            let snapshot_ends = restore_state(log, &stored).map(|state| state.lane_ends());
            gather_by_topic(topics, lanes, &stored, snapshot_ends.as_ref());
            topics.end_record(log, &stored, settings)?;
            if topics.next() < stored.end() || settings.cancellation.is_requested() {
                return Ok(true);
            }
        }
        *damage = damage.or(scan.damage());
        Ok(count == max_records)
    }

    fn due_merges(&mut self, settings: &SortSettings) -> Vec<MergeTask> {
        let store = self.log.store();
        let keys = self.keys.due_merge(store, settings, || key_filter(self.log.clone()));
        let lanes = self.lanes.clone();
        let timers = self
            .timers
            .due_merge(store, settings, || Box::new(move |timer| may_be_open(&lanes, timer.ticket)));
        let lanes = self.lanes.clone();
        let topics = self.topics.due_merge(store, settings, || {
            Box::new(move |TopicTicket(parked)| may_be_open(&lanes, parked.ticket))
        });
        let merges =
            [keys.map(MergeTask::Keys), timers.map(MergeTask::Timers), topics.map(MergeTask::Topics)];
        merges.into_iter().flatten().collect()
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

/// `snapshot_ends` are the lanes' ends if the record is a snapshot. Compaction may have removed a lane's last
/// tickets, and then only a snapshot knows its end.
fn gather_timer(writer: &mut RunSetWriter<Parked>, stored: &Stored, snapshot_ends: Option<&LaneEnds>) {
    if let Some(timer) = Parked::of(stored).filter(|timer| timer.ticket.lane == Lane::TIMER) {
        writer.push(timer);
        writer.lane_ends.include(timer.ticket);
    }
    if let Some(ends) = snapshot_ends {
        writer.lane_ends.raise_to(&LaneEnds::from_ends([(Lane::TIMER, ends.of(Lane::TIMER))]));
    }
}

/// The same for every lane in which messages fall due.
fn gather_by_topic(
    writer: &mut RunSetWriter<TopicTicket>,
    lanes: &Lanes,
    stored: &Stored,
    snapshot_ends: Option<&LaneEnds>,
) {
    if let Some(parked) = Parked::of(stored).filter(|parked| parked.ticket.lane != Lane::HALF) {
        if may_be_open(lanes, parked.ticket) {
            writer.push(TopicTicket(parked));
        }
        writer.lane_ends.include(parked.ticket);
    }
    if let Some(ends) = snapshot_ends {
        writer.lane_ends.raise_to(ends);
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

/// A ticket is needed unless the snapshot shows it as closed.
fn may_be_open(lanes: &Lanes, ticket: Ticket) -> bool {
    lanes.get(&ticket.lane).is_none_or(|lane| ticket.offset >= lane.end || lane.is_open(ticket.offset))
}
