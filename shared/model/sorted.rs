//! What sorted runs hold and how they are named. The store has their files.

use serde::{Deserialize, Serialize};

use crate::entry::Parked;
use crate::record::codec::Field;
use crate::units::{Position, Time};

/// What the items of a run are sorted by.
pub type Key = (u64, u64);

/// What a run holds.
pub trait Item: Copy + Send + Sync + for<'a> Field<'a> + 'static {
    /// The set of runs that holds items of this type.
    const RUN_SET: RunSetId;
    /// The length of the stored form.
    const LEN: usize;
    /// The item's place in the order.
    fn key(&self) -> Key;
}

/// Names one of the store's two sets of runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RunSetId {
    /// Records by the hash of a key.
    Keys,
    /// Timers by due time.
    Timers,
}

/// Names the run that was made from one range of the log. As an error, it says that this run is damaged: once
/// the file is removed, the dispatcher makes it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("the run of {run_set:?} from position {from} is damaged")]
pub struct RunName {
    pub run_set: RunSetId,
    pub from: Position,
    pub to: Position,
}

impl Item for Parked {
    const RUN_SET: RunSetId = RunSetId::Timers;
    const LEN: usize = 36;

    /// Equal due times keep the order of sending.
    #[inline]
    fn key(&self) -> Key {
        timer_key(self.entry.time, self.ticket.offset)
    }
}

/// A timer's place in due order.
#[inline]
pub fn timer_key(due: Time, offset: u64) -> Key {
    (due.0.max(0) as u64, offset)
}

/// The smallest key that is greater than this one.
pub fn key_after((due, offset): Key) -> Key {
    (due, offset + 1)
}
