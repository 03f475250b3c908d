//! What the log adds up to. Appending a record and replaying it go through the same `apply`.

mod brakes;
mod groups;
mod lanes;
mod offset_history;
mod queue_history;
mod snapshot;
mod sweeps;
mod topics;

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

pub use brakes::{Brake, Brakes};
pub use groups::GroupConfig;
pub use lanes::{LaneState, TicketState};
pub use queue_history::{AdvanceReason, OffsetHistoryEntry, QueueHistory};
pub use sweeps::{Sweep, Sweeps};
pub use topics::{PERM_INHERIT, PERM_READ, PERM_WRITE, Topic, TopicConfig, Topics};

use offset_history::OffsetHistory;
use roaring::RoaringTreemap;

use crate::entry::{IndexId, Parked};
use crate::lane::{Lane, Ticket};
use crate::levels::LevelTable;
use crate::migration::Claim;
use crate::offset_id::OffsetId;
use crate::record::codec::{Field, get, stored_as_fields};
use crate::record::{CloseReason, Placement, Record};
use crate::replication::EpochHistory;
use crate::units::{Position, Queue, Time, TopicId};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub topics: Topics,
    pub lanes: BTreeMap<Lane, LaneState>,
    /// For each consumer group, the next offset it will read in each queue.
    pub offsets: BTreeMap<String, BTreeMap<Queue, u64>>,
    /// These two are derived from `offsets`: how many there are, and the groups that have any in each topic.
    offset_count: usize,
    groups_by_topic: BTreeMap<TopicId, BTreeSet<String>>,
    history: OffsetHistory,
    /// Oldest first.
    pub level_history: Vec<LevelChange>,
    pub clock: ClockMark,
    pub sweeps: Sweeps,
    pub brakes: Brakes,
    pub groups: BTreeMap<String, GroupConfig>,
    /// By group and topic. Only the broker can apply these, so it must know them before the next heartbeat.
    pub sql_filters: BTreeMap<(String, String), String>,
    /// By group and topic, for clients that may not filter by themselves. Each is sorted hashes, or empty for every tag.
    pub tag_filters: BTreeMap<(String, String), Vec<i32>>,
    /// By their offset in `Lane::HALF`.
    pub open_transactions: BTreeMap<u64, OpenTransaction>,
    /// What was changed while the broker ran, by key.
    pub settings: BTreeMap<String, Setting>,
    /// The names of deleted topics that may still have pending messages.
    pub deleted_topics: BTreeMap<TopicId, String>,
    /// The offsets of dead letters that were replayed or purged.
    pub tombstones: BTreeMap<Queue, RoaringTreemap>,
    /// How far each import has got.
    pub imports: BTreeMap<u64, u64>,
    pub claim: Claim,
    /// It changes only between two segments, so no record but a snapshot has it.
    pub epoch_history: EpochHistory,
}

/// All that it takes to commit a transaction, so that a commit waits for no disk.
#[derive(Clone, Debug, PartialEq)]
pub struct OpenTransaction {
    /// Its due time is that of the first check.
    pub parked: Parked,
    pub group: String,
    /// Those of the message's properties that ask for a delay.
    pub delay: String,
}
stored_as_fields!(OpenTransaction { parked, group, delay });

#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub value: String,
    /// What `broker.conf` said then, or nothing. An edit of that wins.
    pub in_file: String,
}
stored_as_fields!(Setting { value, in_file });

#[derive(Clone, Debug, PartialEq)]
pub struct LevelChange {
    pub time: Time,
    pub table: LevelTable,
    /// What `broker.conf` said when it was last accepted, and at the last start. While it says either, it has not been edited.
    pub file_accepted: LevelTable,
    pub file_seen: LevelTable,
}
stored_as_fields!(LevelChange { time, table, file_accepted, file_seen });

impl LevelChange {
    /// Of all edits of `broker.conf`, a start applies only a new one that just adds levels.
    pub fn applies(&self, file: &LevelTable) -> bool {
        *file != self.file_seen && *file != self.file_accepted && file.extends(&self.table)
    }
}

/// How the broker's time relates to the host's clocks, so that a restart can notice a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClockMark {
    /// Names one boot of one host.
    pub boot: u64,
    /// The broker's time less the time since that boot, in microseconds.
    pub boot_offset: i64,
    /// How far the wall clock is ahead of the broker's time, in microseconds.
    pub held_back: i64,
}
stored_as_fields!(ClockMark { boot, boot_offset, held_back });

const LEVEL_CHANGES_KEPT: usize = 256;
/// Deleting a topic drops about this many histories, which takes milliseconds. Any others age out, and
/// nothing can ask for them meanwhile, as the topic's id is never used again.
const HISTORIES_DROPPED_WITH_TOPIC: usize = 4096;

impl State {
    pub fn apply(&mut self, record: &Record) {
        match record {
            Record::Batch(_) | Record::Seal(_) | Record::Snapshot { .. } | Record::KeyCleared { .. } => {}
            Record::Message(message) => match message.placement {
                Placement::Queued { offset } => self.topics.fill(message.queue, offset),
                Placement::Parked { ticket, due } => self.open(ticket, due),
            },
            Record::Release(release) => {
                self.close(release.ticket, TicketState::Released);
                self.topics.fill(release.queue, release.offset);
            }
            Record::Close { ticket, reason: CloseReason::Exported, .. } => {
                self.close(*ticket, TicketState::Released)
            }
            Record::Imported { source, reached } => drop(self.imports.insert(*source, *reached)),
            Record::Claim(claim) => self.claim.clone_from(claim),
            // A damaged message will never arrive either.
            Record::Close { ticket, .. } => self.close(*ticket, TicketState::Cancelled),
            Record::Move { from, to, .. } => {
                self.close(*from, TicketState::Moved);
                self.open(to.ticket, to.entry.time);
            }
            Record::Sweep(sweep) => self.sweeps.add(*sweep),
            Record::Brake(brake) => self.brakes.set(*brake),
            Record::Pause { lane, paused } => self.brakes.pause(*lane, *paused),
            Record::Topic(config) => self.topics.configure(config.clone()),
            Record::Offset { group, queue, offset } => self.set_offset(group, *queue, *offset),
            Record::OffsetHistoryEntry { group, queue, entry: stint } => {
                self.history.add(group, *queue, stint.clone())
            }
            Record::DeleteOffsets { group, topic } => {
                self.history.forget(group, queues_of(*topic));
                self.forget_offsets(group, *topic);
            }
            Record::Levels(change) if self.level_history.last() == Some(change) => {}
            Record::Levels(change) => {
                if self.level_history.len() == LEVEL_CHANGES_KEPT {
                    self.level_history.remove(0);
                }
                self.level_history.push(change.clone());
            }
            Record::Trim { index: IndexId::Queue(queue), start } => {
                self.topics.trim(*queue, *start);
                self.tombstones.get_mut(queue).map(|tombstones| tombstones.remove_range(..*start));
            }
            Record::Tombstone { queue, offset } => {
                self.tombstones.entry(*queue).or_default().insert(*offset);
            }
            Record::Group { name, config } => drop(self.groups.insert(name.to_string(), *config)),
            Record::DeleteGroup { name, with_offsets } => {
                self.groups.remove(*name);
                self.sql_filters.retain(|(group, _), _| group != name);
                self.tag_filters.retain(|(group, _), _| group != name);
                if *with_offsets {
                    self.forget_all_offsets(name);
                }
            }
            Record::SqlFilter { group, topic, sql } => {
                let key = (group.to_string(), topic.to_string());
                if sql.is_empty() {
                    self.sql_filters.remove(&key)
                } else {
                    self.sql_filters.insert(key, sql.to_string())
                };
            }
            Record::TagFilter { group, topic, tag_hashes } => {
                let key = (group.to_string(), topic.to_string());
                match tag_hashes {
                    Some(tag_hashes) => self.tag_filters.insert(key, tag_hashes.clone()),
                    None => self.tag_filters.remove(&key),
                };
            }
            Record::OpenTransaction(half) if self.is_open(half.parked.ticket) => {
                drop(self.open_transactions.insert(half.parked.ticket.offset, half.clone()))
            }
            Record::OpenTransaction(_) => {}
            Record::Setting { key, setting } => drop(self.settings.insert(key.to_string(), setting.clone())),
            Record::DeleteTopic(topic) => self.delete_topic(*topic),
            Record::TopicDrained(topic) => drop(self.deleted_topics.remove(topic)),
            Record::Trim { index: IndexId::Lane(lane), start } => {
                self.lanes.entry(*lane).or_default().start = *start
            }
            Record::Clock(mark) => self.clock = *mark,
        }
    }

    fn delete_topic(&mut self, topic: TopicId) {
        let Some(name) = self.topics.remove(topic) else { return };
        let mut histories_dropped = 0;
        for group in self.groups_by_topic.remove(&topic).unwrap_or_default() {
            if histories_dropped < HISTORIES_DROPPED_WITH_TOPIC {
                histories_dropped += self.history.forget(&group, queues_of(topic));
            }
            self.forget_offsets(&group, topic);
        }
        self.tombstones.retain(|queue, _| queue.topic != topic);
        self.sql_filters.retain(|(_, filtered), _| *filtered != name);
        self.tag_filters.retain(|(_, filtered), _| *filtered != name);
        self.brakes.topics.remove(&topic);
        self.deleted_topics.insert(topic, name);
    }

    fn set_offset(&mut self, group: &str, queue: Queue, offset: u64) {
        if self.offsets.entry(group.into()).or_default().insert(queue, offset).is_none() {
            self.offset_count += 1;
            self.groups_by_topic.entry(queue.topic).or_default().insert(group.into());
        }
    }

    fn forget_offsets(&mut self, group: &str, topic: TopicId) {
        self.unlist_group(group, topic);
        let Some(offsets) = self.offsets.get_mut(group) else { return };
        let ends = [offsets.first_key_value(), offsets.last_key_value()];
        if ends.into_iter().flatten().all(|(queue, _)| queue.topic == topic) {
            self.offset_count -= offsets.len();
            self.offsets.remove(group);
        } else {
            self.offset_count -= offsets.extract_if(queues_of(topic), |_, _| true).count();
        }
    }

    fn forget_all_offsets(&mut self, group: &str) {
        self.history.forget(group, ..);
        let offsets = self.offsets.remove(group).unwrap_or_default();
        self.offset_count -= offsets.len();
        let mut topics: Vec<_> = offsets.keys().map(|queue| queue.topic).collect();
        topics.dedup();
        for topic in topics {
            self.unlist_group(group, topic);
        }
    }

    fn unlist_group(&mut self, group: &str, topic: TopicId) {
        let Some(groups) = self.groups_by_topic.get_mut(&topic) else { return };
        groups.remove(group);
        if groups.is_empty() {
            self.groups_by_topic.remove(&topic);
        }
    }

    fn open(&mut self, ticket: Ticket, due: Time) {
        // Timers are sorted elsewhere, and what a brake holds is due already, so neither needs runs.
        let run_order = if ticket.lane.is_level() { due } else { Time::default() };
        self.lanes.entry(ticket.lane).or_default().open(ticket.offset, run_order);
    }

    fn close(&mut self, ticket: Ticket, ticket_state: TicketState) {
        self.lanes.entry(ticket.lane).or_default().close(ticket.offset, ticket_state);
        if ticket.lane == Lane::HALF {
            self.open_transactions.remove(&ticket.offset);
        }
    }

    /// Whether the message at this offset has neither expired nor been removed.
    pub fn holds(&self, queue: Queue, offset: u64) -> bool {
        self.topics.span(queue).contains(&offset)
            && !self.tombstones.get(&queue).is_some_and(|tombstones| tombstones.contains(offset))
    }

    pub fn count_in(&self, queue: Queue) -> u64 {
        let span = self.topics.span(queue);
        span.end - span.start - self.tombstones.get(&queue).map_or(0, RoaringTreemap::len)
    }

    /// The first stretch of `offsets` in which nothing is tombstones.
    pub fn first_live_range(&self, queue: Queue, mut offsets: Range<u64>) -> Range<u64> {
        if let Some(tombstones) = self.tombstones.get(&queue) {
            let mut tombstones = tombstones.iter();
            tombstones.advance_to(offsets.start);
            let next = tombstones.find(|&offset| offset > offsets.start || offsets.next().is_none());
            offsets.end = offsets.end.min(next.unwrap_or(u64::MAX));
        }
        offsets
    }

    /// The position in an id of the broker at `own`, or of any that has led it.
    pub fn position_of(&self, own: SocketAddr, id: &str) -> Option<Position> {
        self.epoch_history.addresses_with(own).find_map(|broker| OffsetId::parse(broker, id))
    }

    pub fn ticket_state(&self, ticket: Ticket) -> TicketState {
        self.lanes.get(&ticket.lane).map_or(TicketState::Released, |lane| lane.ticket_state(ticket.offset))
    }

    pub fn next_ticket(&self, lane: Lane) -> Ticket {
        Ticket { lane, offset: self.span(IndexId::Lane(lane)).end }
    }

    pub fn pending_in(&self, lane: Lane) -> u64 {
        self.lanes.get(&lane).map_or(0, LaneState::pending)
    }

    /// The table in force. Ingest logs one before it serves anything.
    pub fn levels(&self) -> &LevelChange {
        self.level_history.last().expect("a store has a level table")
    }

    pub fn is_open(&self, ticket: Ticket) -> bool {
        self.lanes.get(&ticket.lane).is_some_and(|lane| lane.is_open(ticket.offset))
    }

    pub fn pending(&self) -> u64 {
        self.lanes.values().map(LaneState::pending).sum()
    }

    /// From the oldest offset that has not expired to the next one that will be given out.
    pub fn span(&self, index: IndexId) -> Range<u64> {
        match index {
            IndexId::Queue(queue) => self.topics.span(queue),
            IndexId::Lane(lane) => self.lanes.get(&lane).map_or(0..0, |lane| lane.start..lane.end),
        }
    }

    pub fn indexes(&self) -> impl Iterator<Item = IndexId> {
        let queues = self.topics.iter().flat_map(Topic::queues).map(IndexId::Queue);
        queues.chain(self.lanes.keys().copied().map(IndexId::Lane))
    }

    pub fn offset(&self, group: &str, queue: Queue) -> Option<u64> {
        self.offsets.get(group)?.get(&queue).copied()
    }

    /// One for each group and queue.
    pub fn offset_count(&self) -> usize {
        self.offset_count
    }

    /// Those that have an offset in any of the topic's queues.
    pub fn groups_in(&self, topic: TopicId) -> impl Iterator<Item = &String> {
        self.groups_by_topic.get(&topic).into_iter().flatten()
    }

    pub fn has_offsets_in(&self, group: &str, topic: TopicId) -> bool {
        self.groups_by_topic.get(&topic).is_some_and(|groups| groups.contains(group))
    }

    pub fn queue_history(&self, group: &str, queue: Queue) -> Option<&QueueHistory> {
        self.history.get(group, queue)
    }

    pub fn history_entry(&self, group: &str, queue: Queue, offset: u64) -> Option<&OffsetHistoryEntry> {
        self.queue_history(group, queue)?.at(offset)
    }

    /// The lanes that need a scheduler: the table's, the timers', each brake's, and any that is paused or still holds messages.
    pub fn lanes_in_use(&self) -> Vec<Lane> {
        let braked = self.brakes.topics.values().filter(|brake| brake.is_on()).map(|brake| brake.lane);
        let draining = self
            .lanes
            .iter()
            .filter(|&(&lane, state)| lane != Lane::HALF && state.pending() > 0)
            .map(|(&lane, _)| lane);
        let lanes = self
            .levels()
            .table
            .lanes()
            .chain([Lane::TIMER])
            .chain(braked)
            .chain(draining)
            .chain(self.brakes.paused_lanes.iter().copied());
        BTreeSet::from_iter(lanes).into_iter().collect()
    }
}

fn queues_of(topic: TopicId) -> RangeInclusive<Queue> {
    Queue { topic, id: 0 }..=Queue { topic, id: u16::MAX }
}

impl Field<'_> for LevelTable {
    fn put(&self, out: &mut Vec<u8>) {
        self.delays().iter().map(|delay| delay.as_millis() as u64).collect::<Vec<_>>().put(out);
    }

    fn get(input: &mut &[u8]) -> Option<LevelTable> {
        LevelTable::new(get::<Vec<u64>>(input)?.into_iter().map(Duration::from_millis).collect()).ok()
    }
}
