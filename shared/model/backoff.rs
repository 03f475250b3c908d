//! How long a group's push consumers over gRPC wait before each retry. RocketMQ calls it `groupRetryPolicy`.

use std::fmt;

use crate::record::codec::{Field, get, put_list};

/// The waits that a group may list.
pub const LISTED_WAITS: usize = 32;

/// All times are milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backoff {
    Exponential {
        initial: u32,
        max: u32,
        multiplier: u32,
    },
    /// The last wait also counts for any later retry.
    Listed(Waits),
}

/// 1 to `LISTED_WAITS` waits. They are inline, so that a group's settings can be copied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Waits {
    len: u8,
    millis: [u32; LISTED_WAITS],
}

impl Waits {
    /// `None` if there are none, or too many.
    pub fn new(listed: &[u32]) -> Option<Waits> {
        let mut millis = [0; LISTED_WAITS];
        millis.get_mut(..listed.len())?.copy_from_slice(listed);
        (!listed.is_empty()).then_some(Waits { len: listed.len() as u8, millis })
    }

    pub fn millis(&self) -> &[u32] {
        &self.millis[..self.len.into()]
    }
}

impl fmt::Debug for Waits {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.millis().fmt(f)
    }
}

const EXPONENTIAL: u8 = 1;
const LISTED: u8 = 2;

/// A byte for the kind, and a list of its numbers.
impl Field<'_> for Backoff {
    fn put(&self, out: &mut Vec<u8>) {
        let (kind, numbers): (u8, &[u32]) = match self {
            &Backoff::Exponential { initial, max, multiplier } => (EXPONENTIAL, &[initial, max, multiplier]),
            Backoff::Listed(waits) => (LISTED, waits.millis()),
        };
        kind.put(out);
        put_list(numbers.iter(), out);
    }

    fn get(input: &mut &[u8]) -> Option<Backoff> {
        match (get(input)?, &get::<Vec<u32>>(input)?[..]) {
            (EXPONENTIAL, &[initial, max, multiplier]) => {
                Some(Backoff::Exponential { initial, max, multiplier })
            }
            (LISTED, waits) => Waits::new(waits).map(Backoff::Listed),
            _ => None,
        }
    }
}
