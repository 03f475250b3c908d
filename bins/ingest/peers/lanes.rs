//! Takes the schedulers' offers in turn, and keeps each one's view of its lane current.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::time::{Duration, Instant};

use duemq_host::link::Link;
use duemq_host::process::Budget;
use duemq_model::entry::{IndexId, Parked};
use duemq_model::lane::Lane;
use duemq_model::link::{FromScheduler, HighWatermark, LaneView, Role, TICKETS_PER_OFFER, ToScheduler};
use duemq_model::record::Record;
use duemq_model::state::{Brake, State, Sweep};
use duemq_model::units::{Position, Time};

use super::judge::{Ruling, Throttle, judge};
use super::{Indexing, Seat};
use crate::clock::Clock;
use crate::store::Ledger;

/// How far one lane may run ahead of the dispatcher. It bounds what a flood puts in front of other lanes.
const UNINDEXED_RELEASES: usize = 2048;
/// The same while no other lane has released anything for `ALONE_AFTER`. It keeps the disk and the dispatcher busy at once.
const UNINDEXED_RELEASES_ALONE: usize = 16_384;
const ALONE_AFTER: Duration = Duration::from_secs(1);
const RELEASE_LEN: u64 = 64;

#[derive(Default)]
pub struct Lanes {
    schedulers: BTreeMap<Lane, Scheduler>,
    /// The lanes with an offer or a change to attend to, in the order of their turns.
    turns: VecDeque<Lane>,
    /// The last call of `serve` spent its budget before every lane had its turn.
    is_behind: bool,
    throttles: Throttles,
    /// The last two lanes that had an offer, the later one first.
    offered: [Option<(Lane, Time)>; 2],
}

#[derive(Default)]
struct Throttles {
    /// By the lane of their brake.
    by_lane: BTreeMap<Lane, Throttle>,
    /// When the first of the offers that wait for a throttle can go on.
    deadline: Option<Instant>,
}

pub struct Scheduler {
    pub seat: Seat<ToScheduler, FromScheduler>,
    offer: Option<Offer>,
    /// It has not answered a `Changed` yet.
    owes_answer: bool,
    /// The last that it was sent.
    view: Option<LaneView>,
    unindexed: VecDeque<(Position, usize)>,
    is_alone: bool,
    pub released: u64,
    pub last_lateness: Option<Duration>,
}

#[derive(Default)]
struct Offer {
    tickets: VecDeque<Parked>,
    known_end: u64,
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
            view: None,
            unindexed: VecDeque::new(),
            is_alone: false,
            released: 0,
            last_lateness: None,
        });
        scheduler.seat.link = Some(link);
        (scheduler.offer, scheduler.owes_answer, scheduler.view) = (None, false, None);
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

    /// The timers' scheduler can open a sorted run only once it knows that the log reaches that far.
    pub fn renew_view_of_timers(&mut self, edge: HighWatermark) {
        let Some(scheduler) = self.schedulers.get_mut(&Lane::TIMER) else { return };
        if scheduler.view.take_if(|view| view.high_watermark != edge).is_some() {
            self.touch(Lane::TIMER);
        }
    }

    /// A new rate need not wait for the old one's next release.
    pub fn reset_throttle(&mut self, lane: Lane) {
        self.throttles.by_lane.remove(&lane);
    }

    /// When `serve` has to be called even if nothing else happens.
    pub fn deadline(&self) -> Option<Instant> {
        self.is_behind.then(Instant::now).or(self.throttles.deadline)
    }

    pub fn receive(&mut self, lane: Lane, hung_up: bool, ledger: &Ledger, indexing: &mut Indexing) {
        let Some(scheduler) = self.schedulers.get_mut(&lane) else { return };
        for message in scheduler.seat.receive(hung_up) {
            scheduler.owes_answer = false;
            scheduler.offer = Some(match message {
                FromScheduler::Offer { tickets, known_end } => Offer { tickets: tickets.into(), known_end },
                FromScheduler::Broken(offset) => {
                    // Retention may have removed the entry since the scheduler's last view.
                    if offset >= ledger.state().span(IndexId::Lane(lane)).start {
                        indexing.repair(IndexId::Lane(lane), offset);
                    }
                    Offer::default()
                }
                FromScheduler::BrokenRun(run) => {
                    ledger.discard(run);
                    Offer::default()
                }
                FromScheduler::Seen => continue,
            });
        }
        self.touch(lane);
    }

    /// Gives each waiting lane one turn. A lane that has to wait, for the disk, the dispatcher or a brake, stays in line.
    pub fn serve(&mut self, ledger: &mut Ledger, indexing: &Indexing, clock: &Clock, edge: HighWatermark) {
        self.throttles.deadline = None;
        let mut has_to_wait = |lane: Lane| {
            let Some(scheduler) = self.schedulers.get_mut(&lane) else { return false };
            let offered = scheduler.offer.is_some();
            // A scheduler whose offer waits is silent, and has to hear of removed files all the same.
            let is_stale =
                scheduler.view.as_ref().is_none_or(|view| view.high_watermark.generation != edge.generation);
            if offered {
                let other = self.offered.into_iter().flatten().find(|&(other, _)| other != lane);
                self.offered = [Some((lane, clock.now())), other];
                scheduler.is_alone = other.is_none_or(|(_, time)| clock.now().since(time) >= ALONE_AFTER);
            }
            if offered
                && !scheduler.take_offer(lane, ledger, indexing, &mut self.throttles, clock.now())
                && !is_stale
            {
                return true;
            }
            if !offered && scheduler.owes_answer {
                return false;
            }
            let view = view_of(
                ledger.state(),
                lane,
                indexing.end(IndexId::Lane(lane)),
                clock.mark().boot_offset,
                edge,
            );
            if offered || scheduler.view.as_ref().is_none_or(|old| differs(lane, &view, old)) {
                let say = if offered { ToScheduler::Taken } else { ToScheduler::Changed };
                scheduler.seat.send(say(view.clone()));
                (scheduler.offer, scheduler.owes_answer, scheduler.view) = (None, !offered, Some(view));
            }
            false
        };
        let mut budget = Budget::default();
        let mut unserved = self.turns.len();
        while unserved > 0
            && !budget.is_spent()
            && let Some(lane) = self.turns.pop_front()
        {
            unserved -= 1;
            if has_to_wait(lane) {
                self.turns.push_back(lane);
            }
        }
        self.is_behind = unserved > 0;
    }
}

impl Throttles {
    fn allow(&mut self, brake: &Brake) -> bool {
        let now = Instant::now();
        self.by_lane.entry(brake.lane).or_insert(Throttle { next: now }).allows(brake.per_second, now)
    }

    fn wait_for(&mut self, lane: Lane) {
        self.deadline =
            self.deadline.into_iter().chain(self.by_lane.get(&lane).map(|throttle| throttle.next)).min();
    }
}

impl Scheduler {
    /// Says whether the offer is dealt with. Tickets that it leaves open are offered again.
    fn take_offer(
        &mut self,
        lane: Lane,
        ledger: &mut Ledger,
        indexing: &Indexing,
        throttles: &mut Throttles,
        now: Time,
    ) -> bool {
        let Some(offer) = &mut self.offer else { return true };
        while self.unindexed.pop_front_if(|(position, _)| *position < indexing.indexed()).is_some() {}
        let ahead: usize = self.unindexed.iter().map(|&(_, count)| count).sum();
        let room = (ledger.dirty_budget.saturating_sub(ledger.dirty()) / RELEASE_LEN) as usize;
        let is_stuck = offer.tickets.is_empty() && indexing.is_repairing(IndexId::Lane(lane));
        let window = if self.is_alone { UNINDEXED_RELEASES_ALONE } else { UNINDEXED_RELEASES };
        if ahead >= window || room == 0 || is_stuck || ledger.state().brakes.is_paused(lane) {
            return false;
        }
        let most = if self.is_alone { room } else { room.min(UNINDEXED_RELEASES / 2) };
        let (mut last_record, mut count, mut last_closed, mut is_braked) = (None, 0, None, false);
        while let Some(&parked) = offer.tickets.front().filter(|_| count < most) {
            match judge(ledger.state(), parked, now, |brake| throttles.allow(brake)) {
                Ruling::Closed => {}
                Ruling::NotDue => break,
                Ruling::Braked => {
                    throttles.wait_for(lane);
                    is_braked = true;
                    break;
                }
                Ruling::Close(record) => {
                    (last_record, count) = (Some(ledger.append(&record)), count + 1);
                    if let Record::Release(release) = record {
                        self.released += 1;
                        self.last_lateness = Some(now.since(release.due));
                    }
                }
            }
            last_closed = offer.tickets.pop_front();
        }
        if let Some(Parked { ticket, entry }) = last_closed.filter(|_| lane == Lane::TIMER) {
            let known_end = offer.known_end.min(ledger.state().next_ticket(lane).offset);
            ledger.append(&Record::Sweep(Sweep { known_end, due: entry.time, offset: ticket.offset }));
        }
        if let Some(position) = last_record {
            self.unindexed.push_back((position, count));
            ledger.expects_more |= count >= TICKETS_PER_OFFER / 2;
            ledger.await_commit();
        }
        !is_braked
    }
}

fn view_of(state: &State, lane: Lane, indexed_end: u64, boot_offset: i64, edge: HighWatermark) -> LaneView {
    match lane {
        Lane::TIMER => {
            let indexed = state.span(IndexId::Lane(lane)).start..indexed_end;
            LaneView { boot_offset, runs: vec![indexed], sweeps: state.sweeps.clone(), high_watermark: edge }
        }
        _ => LaneView {
            boot_offset,
            runs: visible_runs(state, lane, indexed_end),
            high_watermark: edge,
            ..LaneView::default()
        },
    }
}

pub fn visible_runs(state: &State, lane: Lane, indexed_end: u64) -> Vec<Range<u64>> {
    let runs = state.lanes.get(&lane).into_iter().flat_map(|lane| lane.runs());
    runs.map(|run| run.start..run.end.min(indexed_end)).filter(|run| !run.is_empty()).collect()
}

/// A run that has only grown at its end cannot have anything due sooner. The timers can.
fn differs(lane: Lane, new: &LaneView, old: &LaneView) -> bool {
    new.boot_offset != old.boot_offset
        || new.high_watermark.generation != old.high_watermark.generation
        || (lane == Lane::TIMER && new.runs != old.runs)
        || !new.runs.iter().map(|run| run.start).eq(old.runs.iter().map(|run| run.start))
}
