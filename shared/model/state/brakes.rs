//! What an operator has paused or throttled.

use std::collections::{BTreeMap, BTreeSet};

use crate::lane::Lane;
use crate::record::codec::{Field, get, put_list, stored_as_fields};
use crate::units::TopicId;

/// A message that falls due while its topic's brake is on moves to the brake's lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Brake {
    pub topic: TopicId,
    pub lane: Lane,
    pub paused: bool,
    /// Zero is no limit.
    pub per_second: u32,
}
stored_as_fields!(Brake { topic, lane, paused, per_second });

impl Brake {
    pub fn is_on(&self) -> bool {
        self.paused || self.per_second > 0
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Brakes {
    /// One that is off stays until another topic takes its lane, because that lane may still be draining.
    pub topics: BTreeMap<TopicId, Brake>,
    pub paused_lanes: BTreeSet<Lane>,
}

impl Brakes {
    pub(super) fn set(&mut self, brake: Brake) {
        self.topics.retain(|_, other| other.lane != brake.lane);
        self.topics.insert(brake.topic, brake);
    }

    pub(super) fn pause(&mut self, lane: Lane, paused: bool) {
        if paused {
            self.paused_lanes.insert(lane);
        } else {
            self.paused_lanes.remove(&lane);
        }
    }

    pub fn of_lane(&self, lane: Lane) -> Option<&Brake> {
        self.topics.values().find(|brake| brake.lane == lane)
    }

    pub fn is_paused(&self, lane: Lane) -> bool {
        self.paused_lanes.contains(&lane) || self.of_lane(lane).is_some_and(|brake| brake.paused)
    }
}

impl Field<'_> for Brakes {
    fn put(&self, out: &mut Vec<u8>) {
        put_list(self.topics.values(), out);
        put_list(self.paused_lanes.iter(), out);
    }

    fn get(input: &mut &[u8]) -> Option<Brakes> {
        let (topics, lanes): (Vec<Brake>, Vec<Lane>) = (get(input)?, get(input)?);
        let topics = topics.into_iter().map(|brake| (brake.topic, brake)).collect();
        Some(Brakes { topics, paused_lanes: lanes.into_iter().collect() })
    }
}
