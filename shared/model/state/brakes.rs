//! What an operator has paused or throttled.

use std::collections::{BTreeMap, BTreeSet};

use crate::lane::Lane;
use crate::record::codec::{Field, get, put_list, stored_as_fields};
use crate::units::TopicId;

/// A pause or a rate limit on one topic. A message that falls due while the brake is on moves to the brake's
/// lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Brake {
    pub topic: TopicId,
    pub lane: Lane,
    pub paused: bool,
    /// The most releases in a second, or zero for no limit.
    pub per_second: u32,
}
stored_as_fields!(Brake { topic, lane, paused, per_second });

impl Brake {
    /// Whether the brake holds any message back.
    pub fn is_on(&self) -> bool {
        self.paused || self.per_second > 0
    }
}

/// The brakes on topics, and the paused lanes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Brakes {
    /// A brake that is off stays here until another topic takes its lane, which may still be draining.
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

    /// The brake whose held messages wait in `lane`.
    pub fn of_lane(&self, lane: Lane) -> Option<&Brake> {
        self.topics.values().find(|brake| brake.lane == lane)
    }

    /// Whether nothing may be released from `lane`, by its own pause or by its brake's.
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
        let brakes: Vec<Brake> = get(input)?;
        let paused_lanes: Vec<Lane> = get(input)?;
        Some(Brakes {
            topics: brakes.into_iter().map(|brake| (brake.topic, brake)).collect(),
            paused_lanes: paused_lanes.into_iter().collect(),
        })
    }
}
