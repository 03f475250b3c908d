//! Where delayed messages wait.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::limits;

/// A line of parked messages with a scheduler of its own: a delay level, the timers, or what a
/// brake holds back from one topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Lane(pub u8);

impl Lane {
    pub const TIMER: Lane = Lane(65);
    /// Transactions that are neither committed nor rolled back. Nothing falls due in it, so it has no scheduler.
    pub const HALF: Lane = Lane(66);
    const BEFORE_HELD: u8 = 127;

    pub fn all_held() -> impl Iterator<Item = Lane> {
        (1..=limits::BRAKED_TOPICS).map(|number| Lane(Lane::BEFORE_HELD + number))
    }

    pub fn is_level(self) -> bool {
        (1..=limits::LEVELS).contains(&usize::from(self.0))
    }

    pub fn is_held(self) -> bool {
        self.0 > Lane::BEFORE_HELD
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Lane::TIMER => f.write_str("timer"),
            Lane::HALF => f.write_str("half"),
            _ if self.is_held() => write!(f, "held{}", self.0 - Lane::BEFORE_HELD),
            _ => self.0.fmt(f),
        }
    }
}

impl FromStr for Lane {
    type Err = String;

    fn from_str(text: &str) -> Result<Lane, String> {
        let level = text.parse().ok().map(Lane).filter(|lane| lane.is_level());
        let named = || Lane::all_held().chain([Lane::TIMER]).find(|lane| lane.to_string() == text);
        level.or_else(named).ok_or_else(|| format!("write a level from 1 to {}, or timer", limits::LEVELS))
    }
}

/// A parked message's place in its lane. It is open until the first record that closes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ticket {
    pub lane: Lane,
    pub offset: u64,
}
