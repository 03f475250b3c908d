//! What the log adds up to. Appending a record and replaying it go through the same `apply`.

mod brakes;
mod lanes;
mod snapshot;
mod sweeps;
mod topics;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::time::Duration;

pub use brakes::{Brake, Brakes};
pub use lanes::{Fate, LaneState};
pub use sweeps::{Sweep, Sweeps};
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
    pub sweeps: Sweeps,
    pub brakes: Brakes,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LevelChange {
    pub time: Time,
    pub table: LevelTable,
    /// What `broker.conf` said when it was last accepted. While it says the same, it has not been edited.
    pub file: LevelTable,
}

stored_as_fields!(LevelChange { time, table, file });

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
            Record::Batch(_) | Record::Seal(_) | Record::Snapshot { .. } | Record::Cleared { .. } => {}
            Record::Message(message) => match message.placement {
                Placement::Queued { offset } => self.topics.fill(message.queue, offset),
                Placement::Parked { ticket, due } => self.open(ticket, due),
            },
            Record::Release(release) => {
                self.close(release.ticket, Fate::Released);
                self.topics.fill(release.queue, release.offset);
            }
            // A damaged message will never arrive either.
            Record::Close { ticket, .. } => self.close(*ticket, Fate::Cancelled),
            Record::Move { from, to, .. } => {
                self.close(*from, Fate::Moved);
                self.open(to.ticket, to.entry.time);
            }
            Record::Sweep(sweep) => self.sweeps.add(*sweep),
            Record::Brake(brake) => self.brakes.set(*brake),
            Record::Pause { lane, paused } => self.brakes.pause(*lane, *paused),
            Record::Topic(config) => self.topics.configure(config.clone()),
            Record::Offset { group, queue, offset } => {
                self.offsets.entry(group.to_string()).or_default().insert(*queue, *offset);
            }
            Record::Levels(change) if self.level_history.last() == Some(change) => {}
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

    fn open(&mut self, ticket: Ticket, due: Time) {
        // Timers are sorted elsewhere, and what a brake holds is due already, so neither needs runs.
        let run_order = if ticket.lane.is_level() { due } else { Time::default() };
        self.lanes.entry(ticket.lane).or_default().open(ticket.offset, run_order);
    }

    fn close(&mut self, ticket: Ticket, fate: Fate) {
        self.lanes.entry(ticket.lane).or_default().close(ticket.offset, fate);
    }

    pub fn fate(&self, ticket: Ticket) -> Fate {
        self.lanes.get(&ticket.lane).map_or(Fate::Released, |lane| lane.fate(ticket.offset))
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

    /// The lanes that need a scheduler: the table's, the timers', each brake's, and any that is paused or still holds messages.
    pub fn lanes_in_use(&self) -> Vec<Lane> {
        let braked = self.brakes.topics.values().filter(|brake| brake.is_on()).map(|brake| brake.lane);
        let draining = self.lanes.iter().filter(|(_, state)| state.pending() > 0).map(|(&lane, _)| lane);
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

impl Field<'_> for LevelTable {
    fn put(&self, out: &mut Vec<u8>) {
        self.delays().iter().map(|delay| delay.as_millis() as u64).collect::<Vec<_>>().put(out);
    }

    fn get(input: &mut &[u8]) -> Option<LevelTable> {
        LevelTable::new(get::<Vec<u64>>(input)?.into_iter().map(Duration::from_millis).collect()).ok()
    }
}
