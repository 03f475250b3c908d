//! Where delayed messages wait.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::limits;

/// A line of parked messages with a scheduler of its own. Lanes 1 to 64 are the delay levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Lane(pub u8);

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Lane {
    type Err = String;

    fn from_str(text: &str) -> Result<Lane, String> {
        match text.parse() {
            Ok(level) if (1..=limits::LEVELS).contains(&usize::from(level)) => Ok(Lane(level)),
            _ => Err(format!("a level is a number from 1 to {}", limits::LEVELS)),
        }
    }
}

/// A parked message's place in its lane. It is open until the first record that closes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ticket {
    pub lane: Lane,
    pub offset: u64,
}
