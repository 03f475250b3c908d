//! The jobs that go from a time to an offset, and from an offset to a time.

use std::io;
use std::ops::Range;

use duemq_model::entry::IndexId;
use duemq_model::link::Outcome;
use duemq_model::units::Time;

use super::reader::Reader;

impl Reader<'_> {
    /// Finds in each index the first entry at or after `time`, by bisection.
    pub fn search_by_time(&self, indexes: &[(IndexId, Range<u64>)], time: Time) -> io::Result<Outcome> {
        self.require_background()?;
        let mut found = Vec::new();
        for (index, mut offsets) in indexes.iter().cloned() {
            while !offsets.is_empty() {
                let middle = offsets.start.midpoint(offsets.end);
                match self.time_at(index, middle)? {
                    Some(entry_time) if entry_time < time => offsets.start = middle + 1,
                    Some(_) => offsets.end = middle,
                    None => return Ok(Outcome::Broken(index, middle)),
                }
            }
            found.push(offsets.start);
        }
        Ok(Outcome::Found(found))
    }

    /// Reads the times of these entries, and leaves out those that are missing.
    pub fn times_of(&self, entries: &[(IndexId, u64)]) -> io::Result<Outcome> {
        self.require_background()?;
        let mut times = Vec::new();
        for &(index, offset) in entries {
            if let Some(time) = self.time_at(index, offset)? {
                times.push((index, time));
            }
        }
        Ok(Outcome::Times(times))
    }

    fn time_at(&self, index: IndexId, offset: u64) -> io::Result<Option<Time>> {
        Ok(self.entries(index, offset..offset + 1)?.first().map(|entry| entry.time))
    }
}
