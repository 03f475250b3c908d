//! Each lane's tickets by topic: the sorted runs, and the tails of the lanes that are in no run yet.
//!
//! What a reader does with one topic costs the same however many tickets the others have.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::time::Duration;

use duemq_model::entry::{IndexId, Parked};
use duemq_model::lane::{Lane, Ticket};
use duemq_model::sorted::{Item, Key, TopicTicket, key_after, place_in_lane, timer_key};
use duemq_model::state::Sweeps;
use duemq_model::units::{Monotonic, TopicId};

use super::{RunReader, RunSet};
use crate::{Index, Log, ReadMode};

/// The most tickets of a lane that are held in memory. The dispatcher makes a run long before there are so many.
const MAX_TAIL: u64 = 262_144;
const MAX_RECENT: usize = 1024;
const ENTRIES_PER_READ: u64 = 8192;
/// How often to look for new runs.
const REOPEN_INTERVAL: Duration = Duration::from_millis(200);

/// A reader of the tickets that may be open.
#[derive(Default)]
pub struct TicketsByTopic {
    run_set: RunSet<TopicTicket>,
    /// When the runs were last looked for.
    reopened_at: Option<Monotonic>,
    tails: BTreeMap<Lane, Tail>,
}

/// A lane's tickets after the runs. Each part is in the order of a run.
#[derive(Default)]
struct Tail {
    older: Vec<TopicTicket>,
    /// These are apart, so that a new ticket does not have all the others sorted again.
    recent: Vec<TopicTicket>,
    end: u64,
}

impl Tail {
    fn add(&mut self, new: Vec<TopicTicket>) {
        if new.is_empty() {
            return;
        }
        self.end += new.len() as u64;
        self.recent.extend(new);
        if self.recent.len() > MAX_RECENT {
            self.older.append(&mut self.recent);
            self.older.sort_by_key(TopicTicket::key);
        }
        self.recent.sort_by_key(TopicTicket::key);
    }
}

/// Asks for the tickets of one topic at some places in a lane.
#[derive(Clone)]
pub struct TopicQuery<'a> {
    pub lane: Lane,
    pub topic: TopicId,
    pub places: Range<Key>,
    /// The timers that these cover are left out.
    pub sweeps: &'a Sweeps,
}

impl TopicQuery<'_> {
    /// Every place that a ticket can have.
    pub const ALL_PLACES: Range<Key> = (0, 0)..(u64::MAX, 0);

    /// The places of all tickets in some ranges of a lane. The timers' places do not go by their offsets.
    pub fn places_of(lane: Lane, ranges: impl Iterator<Item = Range<u64>>) -> Vec<Range<Key>> {
        match lane {
            Lane::TIMER => vec![TopicQuery::ALL_PLACES],
            _ => ranges.map(|offsets| (0, offsets.start)..(0, offsets.end)).collect(),
        }
    }

    fn is_swept(&self, parked: &Parked) -> bool {
        self.lane == Lane::TIMER && self.sweeps.cover(parked.entry.time, parked.ticket.offset)
    }
}

impl TicketsByTopic {
    /// Whether this reader keeps a removed file on the disk.
    pub fn is_outdated(&self) -> bool {
        self.run_set.is_outdated()
    }

    /// Takes in the `indexed` offsets of a lane, before which the lane's index need not have entries.
    /// Returns whether it knows every ticket up to their end. It does not while the runs or the index are rebuilt.
    pub fn follow(&mut self, log: &Log, lane: Lane, indexed: Range<u64>, now: Monotonic) -> io::Result<bool> {
        let is_far_behind =
            |this: &Self| indexed.end.saturating_sub(this.sorted_end(lane, &indexed)) > MAX_TAIL;
        if is_far_behind(self) || self.reopened_at.is_none_or(|at| now - at >= REOPEN_INTERVAL) {
            self.reopened_at = Some(now);
            self.replace_runs(self.run_set.reopened(log)?);
        }
        let sorted_end = self.sorted_end(lane, &indexed);
        if is_far_behind(self) {
            return Ok(false);
        }

        let tail = self.tails.entry(lane).or_default();
        tail.end = tail.end.max(sorted_end);
        let mut new = Vec::new();
        let read = read_tickets(log, lane, tail.end..indexed.end, |parked| new.push(TopicTicket(parked)));
        tail.add(new);
        read.map(|()| tail.end >= indexed.end)
    }

    /// Any ticket before this offset that is not in the runs is closed. Only the timers' index can lose open ones.
    fn sorted_end(&self, lane: Lane, indexed: &Range<u64>) -> u64 {
        let end = self.run_set.runs.last().map_or(0, |run| run.lane_ends().of(lane));
        if lane == Lane::TIMER { end } else { end.max(indexed.start) }
    }

    fn replace_runs(&mut self, new: RunSet<TopicTicket>) {
        // Runs that are being rebuilt cover less than the removed ones that are still open here.
        if new.covered() < self.run_set.covered() {
            return;
        }
        if new.covered() > self.run_set.covered() {
            let ends = new.lane_ends();
            for part in self.tails.values_mut().flat_map(|tail| [&mut tail.older, &mut tail.recent]) {
                part.retain(|TopicTicket(parked)| !ends.is_after(parked.ticket));
            }
        }
        self.run_set = new;
    }

    /// The first `max` tickets that a query asks for, in the order of their places.
    pub fn first(&self, query: &TopicQuery, max: usize) -> io::Result<Vec<Parked>> {
        let mut query = query.clone();
        let mut found = Vec::new();
        for mut source in self.sources(query.lane) {
            let mut numbers = source.numbers_of(&query)?;
            let wanted = found.len() + max;
            while found.len() < wanted
                && let Some(number) = numbers.next()
            {
                found.extend(Some(source.get(number)?).filter(|parked| !query.is_swept(parked)));
            }
            found.sort_by_key(place_in_lane);
            if let Some(surplus) = found.get(max) {
                query.places.end = place_in_lane(surplus);
                found.truncate(max);
            }
        }
        Ok(found)
    }

    /// Calls `visit` with the numbers that each source has for each topic, or for `only` one, in each of `ranges`.
    pub fn visit_topics(
        &self,
        lane: Lane,
        only: Option<TopicId>,
        ranges: &[Range<Key>],
        sweeps: &Sweeps,
        mut visit: impl FnMut(TopicId, &mut Source, Range<u64>) -> io::Result<()>,
    ) -> io::Result<()> {
        for mut source in self.sources(lane) {
            let mut next_topic = only.unwrap_or_default();
            while let Some(topic) = source.first_topic_from(lane, next_topic)?
                && only.is_none_or(|only| only == topic)
            {
                for places in ranges.iter().cloned() {
                    let numbers = source.numbers_of(&TopicQuery { lane, topic, places, sweeps })?;
                    visit(topic, &mut source, numbers)?;
                }
                next_topic = TopicId(topic.0 + 1);
            }
        }
        Ok(())
    }

    /// The runs, and then the parts of the lane's tail.
    fn sources(&self, lane: Lane) -> impl Iterator<Item = Source<'_>> {
        let runs = self.run_set.runs.iter().filter(|run| run.count() > 0).map(|run| Source {
            items: Items::Run(run.reader(ReadMode::Wait)),
            count: run.count(),
            timers_end: run.timers_end(),
        });
        let tail = self.tails.get(&lane).into_iter().flat_map(|tail| {
            [&tail.older, &tail.recent].map(|part| Source {
                items: Items::Tail(part),
                count: part.len() as u64,
                timers_end: tail.end,
            })
        });
        runs.chain(tail)
    }
}

/// Calls `visit` with the tickets at these offsets of a lane's index. It stops at an entry that is missing.
pub fn read_tickets(
    log: &Log,
    lane: Lane,
    mut offsets: Range<u64>,
    mut visit: impl FnMut(Parked),
) -> io::Result<()> {
    let index = Index { store: log.store(), id: IndexId::Lane(lane) };
    while !offsets.is_empty() {
        let entries =
            index.read(offsets.start..offsets.end.min(offsets.start + ENTRIES_PER_READ), ReadMode::Wait)?;
        if entries.is_empty() {
            break;
        }
        for (entry, offset) in entries.into_iter().zip(&mut offsets) {
            visit(Parked { ticket: Ticket { lane, offset }, entry });
        }
    }
    Ok(())
}

/// A run or a tail, whose tickets are read by their numbers.
pub struct Source<'a> {
    items: Items<'a>,
    count: u64,
    /// It has no timer from this offset on.
    timers_end: u64,
}

enum Items<'a> {
    Run(RunReader<'a, TopicTicket>),
    Tail(&'a [TopicTicket]),
}

impl Source<'_> {
    #[inline]
    pub fn get(&mut self, number: u64) -> io::Result<Parked> {
        match &mut self.items {
            Items::Run(reader) => Ok(reader.get(number)?.0),
            Items::Tail(tickets) => Ok(tickets[number as usize].0),
        }
    }

    /// How many tickets come before this place.
    fn rank(&mut self, key: (Lane, TopicId, Key)) -> io::Result<u64> {
        match &mut self.items {
            Items::Run(reader) => reader.rank(key),
            Items::Tail(tickets) => Ok(tickets.partition_point(|ticket| ticket.key() < key) as u64),
        }
    }

    /// The numbers of the tickets that a query asks for. Some of the timers among them may be swept.
    fn numbers_of(&mut self, query: &TopicQuery) -> io::Result<Range<u64>> {
        let floor = query.sweeps.floor(self.timers_end).filter(|_| query.lane == Lane::TIMER);
        let first_open = floor.map_or((0, 0), |(due, offset)| key_after(timer_key(due, offset)));
        let start = self.rank((query.lane, query.topic, query.places.start.max(first_open)))?;
        Ok(start..self.rank((query.lane, query.topic, query.places.end))?)
    }

    /// The first topic from `topic` on that has a ticket in the lane.
    fn first_topic_from(&mut self, lane: Lane, topic: TopicId) -> io::Result<Option<TopicId>> {
        let number = self.rank((lane, topic, (0, 0)))?;
        let first = (number < self.count).then(|| self.get(number)).transpose()?;
        Ok(first.filter(|parked| parked.ticket.lane == lane).map(|parked| parked.entry.queue.topic))
    }
}
