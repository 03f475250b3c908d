//! The reads that ingest asks for.

use std::cell::RefCell;
use std::io::{self, ErrorKind};
use std::ops::Range;

use duemq::index::{Entry, Index, IndexId, Patience};
use duemq::lane::Lane;
use duemq::limits;
use duemq::link::messages::{Job, Outcome};
use duemq::log::{Log, Record, Stored};
use duemq::process::{Counter, Counters};
use duemq::sorted::RunName;
use duemq::sys::page_cache;
use duemq::units::{Position, Queue, Time};

use crate::caches::Caches;

/// Enough for the head of nearly every record.
const FRONT: usize = 2048;

pub struct Reader<'a> {
    pub log: &'a Log,
    pub patience: Patience,
    pub counters: &'a Counters,
    pub caches: &'a Caches,
    /// Stretches of the log that were just found in memory: one of releases, and one of their messages.
    resident: RefCell<[Range<Position>; 2]>,
}

impl<'a> Reader<'a> {
    pub fn new(log: &'a Log, patience: Patience, counters: &'a Counters, caches: &'a Caches) -> Reader<'a> {
        Reader { log, patience, counters, caches, resident: RefCell::default() }
    }

    /// `None` if the job has to wait for the disk and may not.
    pub fn run(&self, job: &Job) -> Option<Outcome> {
        let outcome = match job {
            Job::Pull { queue, offsets, most, tags } => self.pull(*queue, offsets, *most, tags.as_deref()),
            Job::Search { queue, offsets, time } => self.search(*queue, offsets.clone(), *time),
            Job::Due(tickets) => self.due(tickets),
            Job::Look { name, before, sorted } => self.look(*name, *before, *sorted),
            Job::Resolve(positions) => self.resolve(positions),
            Job::Follow { positions, sorted } => self.follow(positions, *sorted),
            Job::Scan { lane, offsets, from, sweeps, topic } => {
                self.scan(*lane, offsets.clone(), *from, sweeps, *topic)
            }
            Job::Describe(positions) => self.describe(positions),
        };
        match outcome {
            Ok(outcome) => Some(outcome),
            Err(error) if error.kind() == ErrorKind::WouldBlock && self.patience == Patience::CachedOnly => {
                None
            }
            Err(error) => Some(
                RunName::damaged_by(&error)
                    .map_or_else(|| Outcome::Failed(error.to_string()), Outcome::BrokenRun),
            ),
        }
    }

    fn pull(
        &self,
        queue: Queue,
        offsets: &Range<u64>,
        most: usize,
        tags: Option<&[i32]>,
    ) -> io::Result<Outcome> {
        let index = IndexId::Queue(queue);
        let examined = if tags.is_some() { limits::ENTRIES_EXAMINED_PER_PULL } else { most as u64 };
        let entries = self.entries(index, offsets.start..offsets.end.min(offsets.start + examined))?;
        if entries.is_empty() {
            return Ok(Outcome::Broken(index, offsets.start));
        }
        let (mut positions, mut bytes, mut next_offset) = (Vec::new(), 0, offsets.start);
        let mut damaged = Vec::new();
        for entry in entries {
            if positions.len() == most {
                break;
            }
            if !entry.is_gap() && tags.is_none_or(|tags| tags.binary_search(&entry.tag_hash).is_ok()) {
                match self.message(entry.position)? {
                    Some(message)
                        if !positions.is_empty() && bytes + message.bytes.len() > limits::BYTES_PER_PULL =>
                    {
                        break;
                    }
                    // Checking the body also brings it into memory.
                    Some(message) if message.body_is_intact() => {
                        bytes += message.bytes.len();
                        positions.push(entry.position);
                    }
                    _ => damaged.push((next_offset, entry.position)),
                }
            }
            next_offset += 1;
        }
        for (offset, position) in damaged {
            self.counters.add(Counter::Damaged, 1);
            log::error!("skipped a damaged message: offset {offset} of {index}, at position {position}");
        }
        Ok(Outcome::Picked { positions, next_offset })
    }

    /// The record with the body that a queue's entry leads to.
    fn message(&self, position: Position) -> io::Result<Option<Stored<'_>>> {
        Ok(match self.record(position)? {
            Some(Stored { record: Record::Release(release), .. }) => self.record(release.parked)?,
            other => other,
        })
    }

    fn record(&self, position: Position) -> io::Result<Option<Stored<'_>>> {
        let stored = self.head(position)?;
        stored.iter().try_for_each(|stored| self.require_in_memory(position, stored.bytes.len()))?;
        Ok(stored)
    }

    /// The record's body may not be in memory.
    pub fn head(&self, position: Position) -> io::Result<Option<Stored<'_>>> {
        self.require_in_memory(position, FRONT)?;
        Ok(self.log.read(position))
    }

    fn require_in_memory(&self, position: Position, len: usize) -> io::Result<()> {
        /// Asking about this much costs little more than asking about one page, and neighbours often follow.
        const STRETCH: usize = 32 << 10;
        let mut resident = self.resident.borrow_mut();
        let covers =
            |stretch: &Range<Position>| stretch.start <= position && position + len as u64 <= stretch.end;
        if self.patience == Patience::Wait || covers(&resident[0]) {
            return Ok(());
        }
        resident.swap(0, 1);
        if covers(&resident[0]) {
            return Ok(());
        }
        // Finding a record in a thin segment reads its table, which is as old as the segment.
        let is_thin = self.log.segment_at(position).is_some_and(|segment| segment.name.thin);
        let is_resident = |&len: &usize| {
            let bytes = self.log.bytes_from(position);
            page_cache::is_resident(&bytes[..bytes.len().min(len)])
        };
        let found = [len.max(STRETCH), len].into_iter().filter(|_| !is_thin).find(is_resident);
        resident[0] = position..position + found.ok_or(ErrorKind::WouldBlock)? as u64;
        Ok(())
    }

    fn search(&self, queue: Queue, mut offsets: Range<u64>, time: Time) -> io::Result<Outcome> {
        let index = IndexId::Queue(queue);
        while !offsets.is_empty() {
            let middle = offsets.start.midpoint(offsets.end);
            match self.entries(index, middle..middle + 1)?.first() {
                Some(entry) if entry.time < time => offsets.start = middle + 1,
                Some(_) => offsets.end = middle,
                None => return Ok(Outcome::Broken(index, middle)),
            }
        }
        Ok(Outcome::Found(offsets.start))
    }

    fn due(&self, tickets: &[(Lane, u64)]) -> io::Result<Outcome> {
        let mut times = Vec::new();
        for &(lane, offset) in tickets {
            let entries = self.entries(IndexId::Lane(lane), offset..offset + 1)?;
            times.extend(entries.first().map(|entry| (lane, entry.time)));
        }
        Ok(Outcome::Due(times))
    }

    pub fn entries(&self, id: IndexId, offsets: Range<u64>) -> io::Result<Vec<Entry>> {
        Index { store: self.log.store(), id }.read(offsets, self.patience)
    }
}
