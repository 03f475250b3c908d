//! Feeds the dispatcher, and knows how much of each queue and lane can be read.

use duemq_host::link::Link;
use duemq_model::entry::IndexId;
use duemq_model::link::{Assignment, HighWatermark, IndexProgress, REPAIRS_PER_ASSIGNMENT, Role};
use duemq_model::state::State;
use duemq_model::units::Position;
use rustc_hash::FxHashMap;

use super::Seat;

pub struct Indexing {
    pub seat: Seat<Assignment, IndexProgress>,
    dispatcher_is_busy: bool,
    told: HighWatermark,
    indexed: Position,
    ends: FxHashMap<IndexId, End>,
    /// The end of the log at start-up, until the dispatcher has got that far.
    catching_up_to: Option<Position>,
    repairs: FxHashMap<IndexId, Repair>,
}

#[derive(Default)]
struct End {
    /// It holds once the dispatcher has caught up.
    at_start_up: u64,
    reported: u64,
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
            told: HighWatermark::default(),
            indexed: Position::default(),
            ends: ends.map(|(index, at_start_up)| (index, End { at_start_up, reported: 0 })).collect(),
            catching_up_to: Some(committed),
            repairs: FxHashMap::default(),
        }
    }

    pub fn connect(&mut self, link: Link<Assignment, IndexProgress>) {
        self.seat.link = Some(link);
        (self.dispatcher_is_busy, self.told) = (false, HighWatermark::default());
        self.repairs.values_mut().for_each(|repair| repair.assigned = false);
    }

    pub fn indexed(&self) -> Position {
        self.indexed
    }

    /// Whether some of what the log held at start-up is not indexed yet.
    pub fn is_catching_up(&self) -> bool {
        self.catching_up_to.is_some()
    }

    /// Entries before this offset are written.
    pub fn end(&self, index: IndexId) -> u64 {
        match self.ends.get(&index) {
            None => 0,
            Some(end) if self.is_catching_up() => end.reported,
            Some(end) => end.reported.max(end.at_start_up),
        }
    }

    /// For a queue of a deleted topic.
    pub fn forget(&mut self, index: IndexId) {
        self.ends.remove(&index);
    }

    /// The index is reported by `receive` when the entry is whole, or when another repair of it has ended.
    pub fn repair(&mut self, index: IndexId, offset: u64) {
        self.repairs.entry(index).or_insert(Repair { offset, assigned: false });
    }

    pub fn is_repairing(&self, index: IndexId) -> bool {
        self.repairs.contains_key(&index)
    }

    /// Returns the indexes that have more to read. When the catching up ends, any other may have more too.
    pub fn receive(&mut self, hung_up: bool) -> Vec<IndexId> {
        let mut changed = Vec::new();
        for IndexProgress { indexed, ends, repaired } in self.seat.receive(hung_up) {
            (self.dispatcher_is_busy, self.indexed) = (false, indexed);
            self.catching_up_to.take_if(|position| *position <= indexed);
            for (index, end) in ends {
                let known = self.ends.entry(index).or_default();
                known.reported = end.max(known.reported);
                changed.push(index);
            }
            changed.extend(repaired.into_iter().filter(|index| self.repairs.remove(index).is_some()));
        }
        changed
    }

    pub fn assign(&mut self, edge: HighWatermark) {
        let idle = edge == self.told && self.indexed >= edge.committed && self.repairs.is_empty();
        if idle || self.dispatcher_is_busy || !self.seat.is_taken() {
            return;
        }
        let new = self.repairs.iter_mut().filter(|(_, repair)| !repair.assigned).take(REPAIRS_PER_ASSIGNMENT);
        let starts: Vec<_> = new
            .map(|(&index, repair)| {
                repair.assigned = true;
                (index, repair.offset)
            })
            .collect();
        let repairs = starts.into_iter().map(|(index, start)| (index, start..self.end(index))).collect();
        self.seat.send(Assignment { high_watermark: edge, indexed: self.indexed, repairs });
        (self.dispatcher_is_busy, self.told) = (true, edge);
    }
}
