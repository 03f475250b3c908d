//! Feeds the dispatcher, and knows how much of each queue and lane can be read.

use duemq::index::IndexId;
use duemq::link::Link;
use duemq::link::messages::{Assignment, LogEdge, Progress, REPAIRS_PER_ASSIGNMENT};
use duemq::process::Role;
use duemq::state::State;
use duemq::units::Position;
use rustc_hash::FxHashMap;

use super::Seat;

pub struct Indexing {
    pub seat: Seat<Assignment, Progress>,
    dispatcher_is_busy: bool,
    told: LogEdge,
    indexed: Position,
    ends: FxHashMap<IndexId, u64>,
    /// The ends at start-up, which hold once the dispatcher has got this far.
    recovered: Option<(Position, Vec<(IndexId, u64)>)>,
    repairs: FxHashMap<IndexId, Repair>,
}

struct Repair {
    offset: u64,
    assigned: bool,
}

impl Indexing {
    pub fn new(state: &State, committed: Position) -> Indexing {
        let ends = state.indexes().map(|index| (index, state.span(index).end)).filter(|&(_, end)| end > 0);
        Indexing {
            seat: Seat::new(Role::Dispatcher),
            dispatcher_is_busy: false,
            told: LogEdge::default(),
            indexed: Position::default(),
            ends: FxHashMap::default(),
            recovered: Some((committed, ends.collect())),
            repairs: FxHashMap::default(),
        }
    }

    pub fn connect(&mut self, link: Link<Assignment, Progress>) {
        self.seat.link = Some(link);
        (self.dispatcher_is_busy, self.told) = (false, LogEdge::default());
        self.repairs.values_mut().for_each(|repair| repair.assigned = false);
    }

    pub fn indexed(&self) -> Position {
        self.indexed
    }

    /// Whether some of what the log held at start-up is not indexed yet.
    pub fn is_catching_up(&self) -> bool {
        self.recovered.is_some()
    }

    /// Entries before this offset are written.
    pub fn end(&self, index: IndexId) -> u64 {
        self.ends.get(&index).copied().unwrap_or(0)
    }

    /// The index is reported by `receive` when the entry is whole, or when another repair of it has ended.
    pub fn repair(&mut self, index: IndexId, offset: u64) {
        self.repairs.entry(index).or_insert(Repair { offset, assigned: false });
    }

    pub fn is_repairing(&self, index: IndexId) -> bool {
        self.repairs.contains_key(&index)
    }

    /// Returns the indexes that have more to read.
    pub fn receive(&mut self, hung_up: bool) -> Vec<IndexId> {
        let mut changed = Vec::new();
        for Progress { indexed, mut ends, repaired } in self.seat.receive(hung_up) {
            (self.dispatcher_is_busy, self.indexed) = (false, indexed);
            ends.extend(
                self.recovered
                    .take_if(|(position, _)| *position <= indexed)
                    .into_iter()
                    .flat_map(|(_, ends)| ends),
            );
            for (index, end) in ends {
                let known = self.ends.entry(index).or_default();
                *known = end.max(*known);
                changed.push(index);
            }
            changed.extend(repaired.into_iter().filter(|index| self.repairs.remove(index).is_some()));
        }
        changed
    }

    pub fn assign(&mut self, edge: LogEdge) {
        let idle = edge == self.told && self.indexed >= edge.committed && self.repairs.is_empty();
        if idle || self.dispatcher_is_busy || !self.seat.is_taken() {
            return;
        }
        let new = self.repairs.iter_mut().filter(|(_, repair)| !repair.assigned).take(REPAIRS_PER_ASSIGNMENT);
        let repairs = new.map(|(&index, repair)| {
            repair.assigned = true;
            (index, repair.offset..self.ends.get(&index).copied().unwrap_or(0))
        });
        self.seat.send(Assignment { edge, indexed: self.indexed, repairs: repairs.collect() });
        (self.dispatcher_is_busy, self.told) = (true, edge);
    }
}
