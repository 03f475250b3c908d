//! The reads that ingest asks for.

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind};
use std::ops::Range;

use duemq_model::entry::{Entry, IndexId};
use duemq_model::link::{Filter, Job, Outcome};
use duemq_model::metrics::{Counter, Metrics};
use duemq_model::record::{Record, Stored};
use duemq_model::sorted::RunName;
use duemq_model::units::{Position, Time};
use duemq_model::{limits, sql};
use duemq_store::index::{Index, ReadMode};
use duemq_store::log::Log;
use duemq_store::sorted::RunFile;

use crate::caches::Caches;

/// Enough for the head of nearly every record.
const FRONT: usize = 2048;
/// A pull ends once its SQL92 filter has gone through this many bytes of properties.
const BYTES_FILTERED_PER_PULL: usize = 512 << 10;
/// If the lengths of a filter and of one message's properties multiply to more, that message alone
/// can take a millisecond.
const SLOW_FILTERING: usize = 16 << 20;

pub struct Reader<'a> {
    pub log: &'a Log,
    pub patience: ReadMode,
    pub counters: &'a Metrics,
    pub caches: &'a Caches,
    /// Stretches of the log that were just found in memory: one of releases, and one of their messages.
    resident: RefCell<[Range<Position>; 2]>,
}

impl<'a> Reader<'a> {
    pub fn new(log: &'a Log, patience: ReadMode, counters: &'a Metrics, caches: &'a Caches) -> Reader<'a> {
        Reader { log, patience, counters, caches, resident: RefCell::default() }
    }

    /// `None` if the job has to wait for the disk and may not.
    pub fn run(&self, job: &Job) -> Option<Outcome> {
        let outcome = match job {
            Job::Pull { index, offsets, max_messages: most, filter } => {
                self.pull(*index, offsets, *most, filter)
            }
            Job::Search { indexes, time } => self.search(indexes, *time),
            Job::Times(entries) => self.times(entries),
            Job::Fetch(positions) => self.fetch(positions, usize::MAX),
            Job::Query(query) => self.query(query),
            Job::Look { name, within, sorted } => self.look(*name, within.clone(), *sorted),
            Job::Resolve(positions) => self.resolve(positions),
            Job::Follow { positions, sorted } => self.follow(positions, *sorted),
            Job::Scan { lane, offsets, from, sweeps, topic } => {
                self.scan(*lane, offsets.clone(), *from, sweeps, *topic)
            }
            Job::Match { name, lane, offsets, sorted } => self.match_tickets(*name, *lane, offsets, *sorted),
            Job::Describe(positions) => self.describe(positions),
        };
        match outcome {
            Ok(outcome) => Some(outcome),
            Err(error) if error.kind() == ErrorKind::WouldBlock && self.patience == ReadMode::CachedOnly => {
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
        index: IndexId,
        offsets: &Range<u64>,
        most: usize,
        filter: &Filter,
    ) -> io::Result<Outcome> {
        let (examined, sql) = match filter {
            Filter::All => (most as u64, None),
            Filter::Tags(_) => (limits::ENTRIES_EXAMINED_PER_PULL, None),
            // The longer it is, the longer each message takes.
            Filter::Sql(text) => {
                (((1 << 18) / text.len().max(256)) as u64, Some(sql::parse(text).map_err(io::Error::other)?))
            }
        };
        let has_tag = |entry: &Entry| !matches!(filter, Filter::Tags(tags) if tags.binary_search(&entry.tag_hash).is_err());
        let bytes_filtered = Cell::new(0);
        let is_filtered_out = |stored: &Stored| -> io::Result<bool> {
            let (Filter::Sql(text), Some(sql), Record::Message(message)) = (filter, &sql, &stored.record)
            else {
                return Ok(false);
            };
            if text.len() * message.properties.len() > SLOW_FILTERING {
                self.leave_to_another_thread()?;
            }
            let evaluation = sql.evaluate(message.properties);
            bytes_filtered.update(|bytes| bytes + evaluation.bytes_examined);
            Ok(!evaluation.matches)
        };
        let entries = self.entries(index, offsets.start..offsets.end.min(offsets.start + examined))?;
        if entries.is_empty() {
            return Ok(Outcome::Broken(index, offsets.start));
        }
        let (mut positions, mut bytes, mut next_offset) = (Vec::new(), 0, offsets.start);
        let mut damaged = Vec::new();
        for entry in entries {
            if positions.len() == most || bytes_filtered.get() >= BYTES_FILTERED_PER_PULL {
                break;
            }
            if !entry.is_gap() && has_tag(&entry) {
                match self.message(entry.position)? {
                    Some(message) if is_filtered_out(&message)? => {}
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
                    // In a lane, closed tickets expire before their neighbours.
                    None if matches!(index, IndexId::Lane(_)) => {}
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

    /// Up to `most_bytes`, but always one.
    pub fn fetch(&self, positions: &[Position], most_bytes: usize) -> io::Result<Outcome> {
        let (mut picked, mut bytes) = (Vec::new(), 0);
        for &position in positions {
            let is_whole =
                |stored: &Stored| matches!(stored.record, Record::Message(_)) && stored.body_is_intact();
            if let Some(message) = self.message(position)?.filter(is_whole) {
                bytes += message.bytes.len();
                if bytes > most_bytes && !picked.is_empty() {
                    break;
                }
                picked.push(position);
            }
        }
        Ok(Outcome::Picked { positions: picked, next_offset: 0 })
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
        if self.patience == ReadMode::Wait || covers(&resident[0]) {
            return Ok(());
        }
        resident.swap(0, 1);
        if covers(&resident[0]) {
            return Ok(());
        }
        let found = [len.max(STRETCH), len].into_iter().find(|&len| self.log.is_resident(position, len));
        resident[0] = position..position + found.ok_or(ErrorKind::WouldBlock)? as u64;
        Ok(())
    }

    fn search(&self, indexes: &[(IndexId, Range<u64>)], time: Time) -> io::Result<Outcome> {
        self.leave_to_another_thread()?;
        let mut found = Vec::new();
        for (index, mut offsets) in indexes.iter().cloned() {
            while !offsets.is_empty() {
                let middle = offsets.start.midpoint(offsets.end);
                match self.entries(index, middle..middle + 1)?.first() {
                    Some(entry) if entry.time < time => offsets.start = middle + 1,
                    Some(_) => offsets.end = middle,
                    None => return Ok(Outcome::Broken(index, middle)),
                }
            }
            found.push(offsets.start);
        }
        Ok(Outcome::Found(found))
    }

    fn times(&self, entries: &[(IndexId, u64)]) -> io::Result<Outcome> {
        self.leave_to_another_thread()?;
        let mut times = Vec::new();
        for &(index, offset) in entries {
            times.extend(self.entries(index, offset..offset + 1)?.first().map(|entry| (index, entry.time)));
        }
        Ok(Outcome::Times(times))
    }

    /// For a job that is too long for the thread that answers pulls.
    pub fn leave_to_another_thread(&self) -> io::Result<()> {
        match self.patience {
            ReadMode::Wait => Ok(()),
            ReadMode::CachedOnly => Err(ErrorKind::WouldBlock.into()),
        }
    }

    pub fn entries(&self, id: IndexId, offsets: Range<u64>) -> io::Result<Vec<Entry>> {
        Index { store: self.log.store(), id }.read(offsets, self.patience)
    }
}
