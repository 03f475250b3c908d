//! How far the timers have been worked off, in due order.
//!
//! The bitmap of open tickets is the truth. Sweeps only let a reader of the sorted timers skip those
//! that are closed without asking about each, so forgetting one costs time and nothing else.

use serde::{Deserialize, Serialize};

use crate::record::codec::stored_as_fields;
use crate::units::Time;

const MAX_SWEEPS: usize = 8;

/// A mark in due order. Every timer with an offset below `known_end` is closed if it comes no later than
/// `due` and `offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sweep {
    pub known_end: u64,
    pub due: Time,
    pub offset: u64,
}
stored_as_fields!(Sweep { known_end, due, offset });

/// The sweeps that no other one implies. There is usually one, and there are more for a while after a timer
/// arrives that is due before the last that was released.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sweeps(Vec<Sweep>);
stored_as_fields!(Sweeps { 0 });

impl Sweeps {
    /// Adds a sweep, and drops those that it implies.
    pub fn add(&mut self, new: Sweep) {
        self.0.retain(|old| old.known_end > new.known_end || (old.due, old.offset) > (new.due, new.offset));
        if self.0.len() == MAX_SWEEPS {
            // The oldest reaches furthest in due order, so it is the one to keep.
            self.0.remove(1);
        }
        self.0.push(new);
    }

    /// Whether some sweep says that this timer is closed.
    #[inline]
    pub fn cover(&self, due: Time, offset: u64) -> bool {
        self.0.iter().any(|sweep| offset < sweep.known_end && (due, offset) <= (sweep.due, sweep.offset))
    }

    /// The last due time and offset up to which all timers with offsets below `end` are closed.
    pub fn floor(&self, end: u64) -> Option<(Time, u64)> {
        self.0.iter().filter(|sweep| sweep.known_end >= end).map(|sweep| (sweep.due, sweep.offset)).max()
    }
}
