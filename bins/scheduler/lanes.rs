//! The two kinds of lane: one whose index is in due order, and the timers, which the dispatcher sorts.

use std::io;
use std::time::Duration;

use duemq_model::entry::{Entry, IndexId, Parked};
use duemq_model::lane::Lane;
use duemq_model::link::{FromScheduler, LaneView, TICKETS_PER_OFFER};
use duemq_model::sorted::{Item, Key, RunName, key_after};
use duemq_model::units::Time;
use duemq_store::Store;
use duemq_store::index::{Index, ReadMode};
use duemq_store::sorted::RunFile;
use duemq_store::sorted::timers::Timers;

use crate::maps::Maps;
use crate::plan::{self, Plan};

/// Reading ahead starts when a message is due within this time, and covers twice as much.
const LEAD: Duration = Duration::from_millis(400);
const ENTRIES_PER_ROUND: u64 = 2048;
const WAIT_FOR_RUNS: Duration = Duration::from_millis(20);

pub trait Schedule {
    fn plan(&mut self, view: &LaneView, now: Time) -> io::Result<Plan>;

    /// Brings messages that are due soon into memory, so that their consumers don't wait for the
    /// disk. It says when to call it again.
    fn read_ahead(&mut self, view: &LaneView, now: Time) -> io::Result<Option<Time>>;

    /// Whether it keeps a removed file on the disk until its next plan.
    fn is_outdated(&self) -> bool {
        false
    }
}

pub fn of<'a>(store: &'a Store, lane: Lane) -> Box<dyn Schedule + 'a> {
    let maps = Maps::new(store);
    match lane {
        Lane::TIMER => {
            Box::new(Sorted { maps, timers: Timers::default(), unread: (0, 0), not_before: Time::default() })
        }
        _ => Box::new(InOrder {
            maps,
            lane,
            index: Index { store, id: IndexId::Lane(lane) },
            unread: 0,
            not_before: Time::default(),
        }),
    }
}

struct InOrder<'a> {
    maps: Maps<'a>,
    lane: Lane,
    index: Index<'a>,
    /// The first offset that has not been read ahead.
    unread: u64,
    not_before: Time,
}

impl Schedule for InOrder<'_> {
    fn plan(&mut self, view: &LaneView, now: Time) -> io::Result<Plan> {
        plan::plan(self.lane, &view.runs, now, |offsets| self.index.read(offsets, ReadMode::Wait))
    }

    /// It follows the lane's oldest run.
    fn read_ahead(&mut self, view: &LaneView, now: Time) -> io::Result<Option<Time>> {
        self.maps.drop_if_replaced(view.high_watermark);
        let Some(run) = view.runs.first() else { return Ok(None) };
        self.unread = self.unread.max(run.start);
        if self.unread >= run.end.min(run.start + ENTRIES_PER_ROUND) {
            return Ok(None);
        }
        if now >= self.not_before {
            let entries =
                self.index.read(self.unread..run.end.min(self.unread + ENTRIES_PER_ROUND), ReadMode::Wait)?;
            let soon = entries.iter().take_while(|entry| entry.time <= now + 2 * LEAD).count();
            self.unread += soon as u64;
            self.not_before = entries.get(soon).map_or(now + LEAD / 4, |entry| entry.time - LEAD);
            self.maps.read_ahead(view.high_watermark, &entries[..soon])?;
        }
        Ok(Some(self.not_before))
    }
}

struct Sorted<'a> {
    maps: Maps<'a>,
    timers: Timers,
    /// The first key that has not been read ahead.
    unread: Key,
    not_before: Time,
}

impl Sorted<'_> {
    fn try_plan(&mut self, view: &LaneView, now: Time) -> io::Result<Plan> {
        let indexed = view.runs.first().cloned().unwrap_or_default();
        let wanted_end = indexed.end.max(indexed.start);
        let broken = self.timers.follow(
            self.maps.log(view.high_watermark)?,
            indexed,
            &view.sweeps,
            duemq_host::clock::monotonic(),
        )?;
        let (tickets, next_due) = self.timers.first((0, 0), now, TICKETS_PER_OFFER)?;
        let known_end = self.timers.known_end();
        Ok(match broken {
            _ if !tickets.is_empty() => Plan::Say(FromScheduler::Offer { tickets, known_end }),
            Some(offset) => Plan::Say(FromScheduler::Broken(offset)),
            None => Plan::Wait(
                next_due.into_iter().chain((known_end < wanted_end).then(|| now + WAIT_FOR_RUNS)).min(),
            ),
        })
    }
}

impl Schedule for Sorted<'_> {
    fn plan(&mut self, view: &LaneView, now: Time) -> io::Result<Plan> {
        self.try_plan(view, now).or_else(|error| {
            let damaged = RunName::damaged_by(&error).ok_or(error)?;
            self.timers = Timers::default();
            Ok(Plan::Say(FromScheduler::BrokenRun(damaged)))
        })
    }

    fn read_ahead(&mut self, view: &LaneView, now: Time) -> io::Result<Option<Time>> {
        if (self.not_before - LEAD..self.not_before).contains(&now) {
            return Ok(Some(self.not_before));
        }
        // The plan reports a damaged run when it gets there.
        let (soon, later) =
            self.timers.first(self.unread, now + 2 * LEAD, ENTRIES_PER_ROUND as usize).unwrap_or_default();
        let Some(last) = soon.last() else { return Ok(later.map(|due| due - LEAD)) };
        (self.unread, self.not_before) = (key_after(last.key()), now + LEAD / 4);
        self.maps.read_ahead(
            view.high_watermark,
            &soon.iter().map(|&Parked { entry, .. }| entry).collect::<Vec<Entry>>(),
        )?;
        Ok(Some(self.not_before))
    }

    fn is_outdated(&self) -> bool {
        self.timers.is_outdated()
    }
}
