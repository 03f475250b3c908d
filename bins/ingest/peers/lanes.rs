//! Judges what the schedulers offer, and keeps each one's view of its lane current.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::time::Duration;

use duemq::index::{Entry, IndexId};
use duemq::lane::{Lane, Ticket};
use duemq::link::Link;
use duemq::link::messages::{FromScheduler, LogEdge, ToScheduler, View};
use duemq::log::{CloseReason, Record, Release};
use duemq::process::Role;
use duemq::state::State;
use duemq::units::{Position, Queue, Time};

use super::{Indexing, Seat};
use crate::clock::Clock;
use crate::store::Ledger;

/// How far one lane may run ahead of the dispatcher. It bounds what a flood puts in front of other lanes.
const UNINDEXED_RELEASES: usize = 2048;
const RELEASE_LEN: u64 = 64;

#[derive(Default)]
pub struct Lanes {
    schedulers: BTreeMap<Lane, Scheduler>,
    /// The lanes with an offer or a change to attend to, in the order of their turns.
    turns: VecDeque<Lane>,
}

pub struct Scheduler {
    pub seat: Seat<ToScheduler, FromScheduler>,
    offer: Option<Vec<(u64, Entry)>>,
    /// It has not answered a `Changed` yet.
    owes_answer: bool,
    view: View,
    unindexed: VecDeque<(Position, usize)>,
    pub released: u64,
    pub last_lateness: Option<Duration>,
}

impl Lanes {
    pub fn get(&self, lane: Lane) -> Option<&Scheduler> {
        self.schedulers.get(&lane)
    }

    pub fn connect(&mut self, lane: Lane, link: Link<ToScheduler, FromScheduler>) {
        let scheduler = self.schedulers.entry(lane).or_insert_with(|| Scheduler {
            seat: Seat::new(Role::Scheduler(lane)),
            offer: None,
            owes_answer: false,
            view: View::default(),
            unindexed: VecDeque::new(),
            released: 0,
            last_lateness: None,
        });
        scheduler.seat.link = Some(link);
        (scheduler.offer, scheduler.owes_answer, scheduler.view) = (None, false, View::default());
        self.touch(lane);
    }

    /// Something about the lane may have changed.
    pub fn touch(&mut self, lane: Lane) {
        if !self.turns.contains(&lane) {
            self.turns.push_back(lane);
        }
    }

    pub fn touch_all(&mut self) {
        self.schedulers.keys().copied().collect::<Vec<_>>().into_iter().for_each(|lane| self.touch(lane));
    }

    pub fn receive(&mut self, lane: Lane, hung_up: bool, indexing: &mut Indexing) {
        let Some(scheduler) = self.schedulers.get_mut(&lane) else { return };
        for message in scheduler.seat.receive(hung_up) {
            scheduler.owes_answer = false;
            match message {
                FromScheduler::Offer(tickets) => scheduler.offer = Some(tickets),
                FromScheduler::Broken(offset) => {
                    indexing.repair(IndexId::Lane(lane), offset);
                    scheduler.offer = Some(Vec::new());
                }
                FromScheduler::Seen => {}
            }
        }
        self.touch(lane);
    }

    /// Gives each waiting lane one turn. A lane that has to wait for the disk or the dispatcher keeps its place.
    pub fn serve(&mut self, ledger: &mut Ledger, indexing: &Indexing, clock: &Clock, edge: LogEdge) {
        self.turns.retain(|&lane| {
            let Some(scheduler) = self.schedulers.get_mut(&lane) else { return false };
            let offered = scheduler.offer.is_some();
            if offered && !scheduler.take_offer(lane, ledger, indexing, clock.now()) {
                return true;
            }
            if !offered && scheduler.owes_answer {
                return false;
            }
            let runs = visible_runs(ledger.state(), lane, indexing.end(IndexId::Lane(lane)));
            let view = View { boot_offset: clock.mark().boot_offset, runs, edge };
            if offered {
                scheduler.seat.send(ToScheduler::Taken(view.clone()));
            } else if differs(&view, &scheduler.view) {
                scheduler.seat.send(ToScheduler::Changed(view.clone()));
                scheduler.owes_answer = true;
            }
            scheduler.view = view;
            false
        });
    }
}

impl Scheduler {
    /// Says whether the offer is dealt with. Tickets that it leaves open are offered again.
    fn take_offer(&mut self, lane: Lane, ledger: &mut Ledger, indexing: &Indexing, now: Time) -> bool {
        while self.unindexed.pop_front_if(|(position, _)| *position < indexing.indexed()).is_some() {}
        let ahead: usize = self.unindexed.iter().map(|&(_, count)| count).sum();
        let room = (ledger.dirty_budget.saturating_sub(ledger.dirty()) / RELEASE_LEN) as usize;
        let is_stuck =
            self.offer.as_ref().is_some_and(Vec::is_empty) && indexing.is_repairing(IndexId::Lane(lane));
        if ahead >= UNINDEXED_RELEASES || room == 0 || is_stuck {
            return false;
        }
        let (mut last, mut count) = (None, 0);
        for (offset, entry) in self.offer.take().into_iter().flatten().take(room) {
            let Some(record) = judge(ledger.state(), Ticket { lane, offset }, &entry, now) else { continue };
            (last, count) = (Some(ledger.append(&record)), count + 1);
            if let Record::Release(release) = record {
                self.released += 1;
                self.last_lateness = Some(now.since(release.due));
            }
        }
        if let Some(position) = last {
            self.unindexed.push_back((position, count));
            ledger.await_commit();
        }
        true
    }
}

/// The record that closes an offered ticket, unless it is closed already or not due.
pub fn judge(state: &State, ticket: Ticket, entry: &Entry, now: Time) -> Option<Record<'static>> {
    if !state.is_open(ticket) || entry.time > now {
        return None;
    }
    let Some(topic) = state.topics.get(entry.queue.topic).filter(|_| !entry.is_gap()) else {
        log::error!("message {} of level {} is lost to damage in the log", ticket.offset, ticket.lane);
        return Some(Record::Close { ticket, time: now, reason: CloseReason::Damaged });
    };
    // The topic may have fewer queues by now, and nobody reads the others.
    let queue = Queue { id: entry.queue.id % topic.read_queues.max(1), ..entry.queue };
    let offset = state.topics.span(queue).end;
    let Entry { position: parked, tag_hash, time: due, .. } = *entry;
    Some(Record::Release(Release { ticket, parked, queue, offset, tag_hash, due, time: now }))
}

pub fn visible_runs(state: &State, lane: Lane, indexed_end: u64) -> Vec<Range<u64>> {
    let runs = state.lanes.get(&lane).into_iter().flat_map(|lane| lane.runs());
    runs.map(|run| run.start..run.end.min(indexed_end)).filter(|run| !run.is_empty()).collect()
}

/// A run that has only grown at its end cannot have anything due sooner.
fn differs(new: &View, old: &View) -> bool {
    new.boot_offset != old.boot_offset
        || new.edge.generation != old.edge.generation
        || !new.runs.iter().map(|run| run.start).eq(old.runs.iter().map(|run| run.start))
}
