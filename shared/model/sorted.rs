//! What sorted runs hold and how they are named. The store has their files.

use serde::{Deserialize, Serialize};

use crate::entry::Parked;
use crate::record::codec::Field;
use crate::units::{Position, Time};

pub type Key = (u64, u64);

pub trait Item: Copy + Send + Sync + for<'a> Field<'a> + 'static {
    const RUN_SET: RunSetId;
    /// Of the stored form.
    const LEN: usize;
    fn key(&self) -> Key;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RunSetId {
    Keys,
    Timers,
}

/// As an error, it says that this run is damaged. Once its file is removed, the dispatcher makes it again.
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
    fn key(&self) -> Key {
        timer_key(self.entry.time, self.ticket.offset)
    }
}

pub fn timer_key(due: Time, offset: u64) -> Key {
    (due.0.max(0) as u64, offset)
}

pub fn key_after((due, offset): Key) -> Key {
    (due, offset + 1)
}
