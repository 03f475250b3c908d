//! Which of a lane's tickets are open.

use std::ops::Range;

use roaring::RoaringTreemap;

use crate::log::codec::{Field, get};
use crate::units::Time;

/// A clock that keeps stepping back could otherwise start runs without end. Beyond this many,
/// a message joins the last run, where it can be late but never early.
const MOST_RUNS: usize = 256;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LaneState {
    /// Index entries before this offset have expired.
    pub start: u64,
    /// The offset of the next ticket.
    pub end: u64,
    open: RoaringTreemap,
    /// The first offset of each run, which is a stretch of tickets in due order.
    run_starts: Vec<u64>,
    last_due: Time,
}

impl LaneState {
    pub(super) fn open(&mut self, offset: u64, due: Time) {
        if self.run_starts.is_empty() || due < self.last_due {
            self.run_starts = self.runs().map(|run| run.start).collect();
            if self.run_starts.len() < MOST_RUNS {
                self.run_starts.push(offset);
            }
        }
        self.open.insert(offset);
        (self.end, self.last_due) = (offset + 1, due);
    }

    pub(super) fn close(&mut self, offset: u64) {
        self.open.remove(offset);
        self.end = self.end.max(offset + 1);
    }

    pub fn is_open(&self, offset: u64) -> bool {
        self.open.contains(offset)
    }

    pub fn pending(&self) -> u64 {
        self.open.len()
    }

    pub fn first_open(&self) -> Option<u64> {
        self.open.min()
    }

    pub fn open_offsets(&self) -> impl Iterator<Item = u64> {
        self.open.iter()
    }

    /// Each run that has an open ticket, from that ticket to the run's end.
    pub fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        let ends = self.run_starts.iter().skip(1).chain([&self.end]);
        self.run_starts.iter().zip(ends).filter_map(|(&start, &end)| {
            let mut open = self.open.iter();
            open.advance_to(start);
            open.next().filter(|&first| first < end).map(|first| first..end)
        })
    }

    /// Stores long stretches of open tickets as ranges.
    pub(super) fn compact(&mut self) {
        self.open.optimize();
    }
}

impl Field<'_> for LaneState {
    fn put(&self, out: &mut Vec<u8>) {
        self.start.put(out);
        self.end.put(out);
        self.last_due.put(out);
        self.run_starts.put(out);
        self.open.serialize_into(out).expect("a vector takes any write");
    }

    fn get(input: &mut &[u8]) -> Option<LaneState> {
        Some(LaneState {
            start: get(input)?,
            end: get(input)?,
            last_due: get(input)?,
            run_starts: get(input)?,
            open: RoaringTreemap::deserialize_from(input).ok()?,
        })
    }
}
