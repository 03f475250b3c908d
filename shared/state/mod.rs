//! What the log adds up to. Appending a record and replaying it go through the same `apply`.

mod lanes;
mod snapshot;
mod topics;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::time::Duration;

pub use lanes::LaneState;
pub use topics::{PERM_INHERIT, PERM_READ, PERM_WRITE, Topic, TopicConfig, Topics};

use crate::index::IndexId;
use crate::lane::{Lane, Ticket};
use crate::levels::LevelTable;
use crate::log::codec::{Field, get, stored_as_fields};
use crate::log::{Placement, Record};
use crate::units::{Queue, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub topics: Topics,
    pub lanes: BTreeMap<Lane, LaneState>,
    /// For each consumer group, the next offset it will read in each queue.
    pub offsets: HashMap<String, BTreeMap<Queue, u64>>,
    /// Oldest first.
    pub level_history: Vec<LevelChange>,
    pub clock: ClockMark,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LevelChange {
    pub time: Time,
    pub table: LevelTable,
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

impl State {
    pub fn apply(&mut self, record: &Record) {
        match record {
            Record::Batch(_) | Record::Seal(_) | Record::Snapshot { .. } => {}
            Record::Message(message) => match message.placement {
                Placement::Queued { offset } => self.topics.fill(message.queue, offset),
                Placement::Parked { ticket, due } => {
                    self.lanes.entry(ticket.lane).or_default().open(ticket.offset, due)
                }
            },
            Record::Release(release) => {
                self.close(release.ticket);
                self.topics.fill(release.queue, release.offset);
            }
            Record::Close { ticket, .. } => self.close(*ticket),
            Record::Topic(config) => self.topics.configure(config.clone()),
            Record::Offset { group, queue, offset } => {
                self.offsets.entry(group.to_string()).or_default().insert(*queue, *offset);
            }
            Record::Levels(change) => {
                if self.level_history.len() == LEVEL_CHANGES_KEPT {
                    self.level_history.remove(0);
                }
                self.level_history.push(change.clone());
            }
            Record::Trim { index: IndexId::Queue(queue), start } => self.topics.trim(*queue, *start),
            Record::Trim { index: IndexId::Lane(lane), start } => {
                self.lanes.entry(*lane).or_default().start = *start
            }
            Record::Clock(mark) => self.clock = *mark,
        }
    }

    fn close(&mut self, ticket: Ticket) {
        self.lanes.entry(ticket.lane).or_default().close(ticket.offset);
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

    /// The lanes that need a scheduler: the table's, and any other that still holds messages.
    pub fn lanes_in_use(&self) -> Vec<Lane> {
        let highest = self.level_history.last().map_or(0, |change| change.table.highest().0);
        let draining = self.lanes.iter().filter(|(lane, state)| lane.0 > highest && state.pending() > 0);
        (1..=highest).map(Lane).chain(draining.map(|(&lane, _)| lane)).collect()
    }
}

impl Field<'_> for LevelChange {
    fn put(&self, out: &mut Vec<u8>) {
        self.time.put(out);
        self.table.delays().iter().map(|delay| delay.as_millis() as u64).collect::<Vec<_>>().put(out);
    }

    fn get(input: &mut &[u8]) -> Option<LevelChange> {
        let (time, millis): (Time, Vec<u64>) = (get(input)?, get(input)?);
        Some(LevelChange {
            time,
            table: LevelTable::new(millis.into_iter().map(Duration::from_millis).collect()).ok()?,
        })
    }
}
