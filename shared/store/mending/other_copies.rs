//! The second source of good bytes, after parity: the logs of other replicas.

use std::ops::Range;

use duemq_model::segment::StoreSecret;
use duemq_model::units::{MIB, Position};
use serde::{Deserialize, Serialize};

use crate::Log;

/// An excerpt ends with the record that takes it to this many bytes.
const EXCERPT_BYTES: u64 = MIB;

/// The other replicas of a store.
pub trait OtherCopies: Send + Sync {
    /// The [`Excerpt::of`] `positions` from each replica that answers. The call may wait for the network.
    ///
    /// Every record is checked before it is written, so an excerpt may be damaged. But a record of another
    /// history would pass that check: `ExcerptRequest` has a replica offer only records of the asker's.
    fn fetch(&self, secret: StoreSecret, positions: Range<Position>) -> Vec<Excerpt>;

    /// Whether a replica that should have `stretch` was asked for it, and has given no final answer.
    fn may_yet_give(&self, _stretch: &Range<Position>) -> bool {
        false
    }
}

/// What a broker without replicas has.
pub struct NoOtherCopies;

impl OtherCopies for NoOtherCopies {
    fn fetch(&self, _: StoreSecret, _: Range<Position>) -> Vec<Excerpt> {
        Vec::new()
    }
}

/// The first undamaged records that one copy has of a stretch of the log. The asker comes back for the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    /// The stored header of the segment, if the stretch starts at its base.
    pub header: Option<Vec<u8>>,
    /// In the order of their positions, each in its stored form.
    pub records: Vec<(Position, Vec<u8>)>,
    /// The copy has records there, and nothing proves yet that they are of the asker's history.
    pub is_withheld: bool,
}

impl Excerpt {
    /// The records of `log` that start within `positions`, up to about 1 MiB of them. This reads the disk.
    pub fn of(log: &Log, positions: Range<Position>) -> Excerpt {
        let segment = log.segment_at(positions.start).filter(|segment| segment.name.base == positions.start);
        let header = segment.and_then(|segment| segment.header()).map(|header| header.encode());
        let mut records = Vec::new();
        let mut bytes = 0;
        for stored in log.scan(positions.start).records() {
            if stored.position >= positions.end || bytes >= EXCERPT_BYTES {
                break;
            }
            if stored.position >= positions.start && stored.body_is_intact() {
                bytes += stored.bytes.len() as u64;
                records.push((stored.position, stored.bytes.to_vec()));
            }
        }
        Excerpt { header, records, is_withheld: false }
    }
}
