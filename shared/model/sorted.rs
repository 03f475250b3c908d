//! What sorted runs hold and how they are named. The store has their files.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::entry::Parked;
use crate::lane::Lane;
use crate::record::codec::{Field, stored_as_fields};
use crate::units::{Position, Time, TopicId};

/// What timers and keys are sorted by, and a ticket's place among those of its lane and topic.
pub type Key = (u64, u64);

/// What a run holds.
pub trait Item: Copy + Send + Sync + for<'a> Field<'a> + 'static {
    /// What the items are sorted by.
    type Key: Copy + Ord + Default + Send + Sync + Serialize + DeserializeOwned;
    /// The set of runs that holds items of this type.
    const RUN_SET: RunSetId;
    /// The length of the stored form.
    const LEN: usize;
    /// The item's place in the order.
    fn key(&self) -> Self::Key;
}

/// Names one of the store's sets of runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RunSetId {
    /// Records by the hash of a key.
    Keys,
    /// Timers by due time.
    Timers,
    /// Tickets by lane and topic.
    Topics,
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
    type Key = Key;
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

/// A ticket in the runs that keep each lane's tickets apart by topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TopicTicket(pub Parked);
stored_as_fields!(TopicTicket { 0 });

impl Item for TopicTicket {
    type Key = (Lane, TopicId, Key);
    const RUN_SET: RunSetId = RunSetId::Topics;
    const LEN: usize = Parked::LEN;

    #[inline]
    fn key(&self) -> Self::Key {
        (self.0.ticket.lane, self.0.entry.queue.topic, place_in_lane(&self.0))
    }
}

/// A timer's place is that in due order. In any other lane, the offset alone gives the order.
#[inline]
pub fn place_in_lane(parked: &Parked) -> Key {
    if parked.ticket.lane == Lane::TIMER { parked.key() } else { (0, parked.ticket.offset) }
}
