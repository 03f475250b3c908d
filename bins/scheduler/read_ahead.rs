//! Brings messages that are due soon into memory, so that their consumers don't wait for the disk.

use std::io;
use std::time::Duration;

use duemq::index::{Index, Patience};
use duemq::link::messages::{LogEdge, View};
use duemq::log::Log;
use duemq::units::{MIB, Position, Time};

/// A round starts when a message is due within this time, and covers twice as much.
const LEAD: Duration = Duration::from_millis(400);
const ENTRIES_PER_ROUND: u64 = 2048;
const BYTES_PER_ROUND: u64 = 8 * MIB;

#[derive(Default)]
pub struct ReadAhead {
    log: Option<Log>,
    edge: LogEdge,
    /// The first offset that no round has covered.
    next: u64,
    not_before: Time,
}

impl ReadAhead {
    /// Does a round if one is due, and says when the next is. It follows the lane's oldest run.
    pub fn run(&mut self, index: &Index, view: &View, now: Time) -> io::Result<Option<Time>> {
        if self.edge.generation != view.edge.generation {
            // Its maps would keep removed segments on the disk.
            self.log = None;
        }
        self.edge = view.edge;
        let Some(run) = view.runs.first() else { return Ok(None) };
        self.next = self.next.max(run.start);
        if self.next >= run.end.min(run.start + ENTRIES_PER_ROUND) {
            return Ok(None);
        }
        if now < self.not_before {
            return Ok(Some(self.not_before));
        }
        let entries = index.read(self.next..run.end.min(self.next + ENTRIES_PER_ROUND), Patience::Wait)?;
        let soon = entries.iter().take_while(|entry| entry.time <= now + 2 * LEAD).count();
        self.next += soon as u64;
        self.not_before = entries.get(soon).map_or(now + LEAD / 4, |entry| entry.time - LEAD);
        if soon > 0 {
            let log = match &mut self.log {
                Some(log) => log,
                empty => empty.insert(Log::open(index.store, view.edge.committed)?),
            };
            log.advance(view.edge.committed)?;
            let records = entries[..soon].iter().map(|entry| (entry.position, entry.size() as u64));
            advise(log, records);
        }
        Ok(Some(self.not_before))
    }
}

/// One request for each stretch of neighbouring records.
fn advise(log: &Log, records: impl Iterator<Item = (Position, u64)>) {
    const LONGEST_REQUEST: u64 = MIB / 8;
    let mut stretches: Vec<(Position, u64)> = Vec::new();
    for (position, size) in records {
        match stretches.last_mut() {
            Some((start, len)) if (*start..=*start + *len).contains(&position) && *len < LONGEST_REQUEST => {
                *len = position - *start + size;
            }
            _ => stretches.push((position, size)),
        }
    }
    let mut total = 0;
    for (position, len) in stretches {
        log.read_ahead(position, len as usize);
        total += len;
        if total >= BYTES_PER_ROUND {
            break;
        }
    }
}
