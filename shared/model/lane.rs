//! Where delayed messages wait.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::limits;

/// A sequence of parked messages with a scheduler of its own: a delay level, the timers, or what a brake
/// holds back from one topic. A level's lane has the level's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Lane(pub u8);

impl Lane {
    /// The messages with a due time of their own.
    pub const TIMER: Lane = Lane(65);
    /// The half messages of open transactions. Nothing falls due here, so this lane has no scheduler.
    pub const HALF: Lane = Lane(66);
    /// The messages that have fallen due under a hold.
    pub const HOLD: Lane = Lane(127);
    /// The lanes above this number belong to brakes.
    const BEFORE_HELD: u8 = 127;

    /// The lanes that brakes can use.
    pub fn all_held() -> impl Iterator<Item = Lane> {
        (1..=limits::BRAKED_TOPICS).map(|number| Lane(Lane::BEFORE_HELD + number))
    }

    /// Whether this is the lane of a delay level.
    #[inline]
    pub fn is_level(self) -> bool {
        (1..=limits::LEVELS).contains(&usize::from(self.0))
    }

    /// Whether this lane has messages that are due and are kept back, by a brake or by a hold.
    pub fn is_held(self) -> bool {
        self == Lane::HOLD || self.0 > Lane::BEFORE_HELD
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Lane::TIMER => f.write_str("timer"),
            Lane::HALF => f.write_str("half"),
            Lane::HOLD => f.write_str("hold"),
            _ if self.is_held() => write!(f, "held{}", self.0 - Lane::BEFORE_HELD),
            _ => self.0.fmt(f),
        }
    }
}

/// A text does not name a lane that has a scheduler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("write a level from 1 to {}, or timer", limits::LEVELS)]
pub struct ParseLaneError;

impl FromStr for Lane {
    type Err = ParseLaneError;

    fn from_str(text: &str) -> Result<Lane, ParseLaneError> {
        let level = text.parse().ok().map(Lane).filter(|lane| lane.is_level());
        let named =
            || Lane::all_held().chain([Lane::TIMER, Lane::HOLD]).find(|lane| lane.to_string() == text);
        level.or_else(named).ok_or(ParseLaneError)
    }
}

/// A parked message's place in its lane. A ticket is open until the first record that closes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ticket {
    pub lane: Lane,
    pub offset: u64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_brake_shares_the_lane_of_the_hold_or_its_name() {
        assert!(Lane::all_held().all(|lane| lane != Lane::HOLD));
        for lane in Lane::all_held().chain([Lane::HOLD]) {
            assert!(lane.is_held());
            assert_eq!(lane.to_string().parse(), Ok(lane));
        }
    }
}
