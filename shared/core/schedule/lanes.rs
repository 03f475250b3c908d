//! Takes the schedulers' offers in turn, and keeps each one's view of its lane current.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::time::Duration;

use duemq_model::entry::{IndexId, Parked};
use duemq_model::lane::Lane;
use duemq_model::link::{FromScheduler, HighWatermark, LaneView, TICKETS_PER_OFFER, ToScheduler};
use duemq_model::record::Record;
use duemq_model::state::{State, Sweep};
use duemq_model::units::{Monotonic, Position, Time};

use super::release::{ReleaseDecision, decide};
use super::throttle::Throttles;
use crate::context::{Budget, Context};
use crate::ports::{Output, StoreRequest};

/// How far one lane may run ahead of the dispatcher. It bounds what a flood puts in front of other lanes.
const MAX_UNINDEXED_RELEASES: usize = 2048;
/// The same for a lane that is alone, which keeps the disk and the dispatcher busy at once.
const MAX_UNINDEXED_RELEASES_ALONE: usize = 16_384;
/// A lane is alone while no other has had an offer, and none of its topics a turn, for this long.
const ALONE_AFTER: Duration = Duration::from_secs(1);
const RELEASE_RECORD_LEN: u64 = 72;

#[derive(Default)]
pub struct Lanes {
    schedulers: BTreeMap<Lane, SchedulerLink>,
    /// The lanes with an offer or a change to attend to, in the order of their turns.
    turns: VecDeque<Lane>,
    /// The last call of `serve` spent its budget before every lane had its turn.
    is_behind: bool,
    throttles: Throttles,
    /// The last two lanes that had an offer, the later one first.
    last_offers: [Option<(Lane, Time)>; 2],
}

/// The core's side of its link to one lane's scheduler.
#[derive(Default)]
struct SchedulerLink {
    activity: LaneActivity,
    offer: Option<Offer>,
    /// The scheduler has not answered a `Changed` yet.
    owes_answer: bool,
    /// The last view that the scheduler was sent.
    view: Option<LaneView>,
    /// For each offer whose releases are not indexed yet, the position of its last record and their count.
    unindexed: VecDeque<(Position, usize)>,
    /// When an offer last had turns.
    last_turns: Option<Time>,
}

/// What a lane has done since ingest started.
#[derive(Clone, Copy, Default)]
pub struct LaneActivity {
    pub has_scheduler: bool,
    pub released: u64,
    pub last_lateness: Option<Duration>,
}

#[derive(Default)]
struct Offer {
    tickets: VecDeque<Parked>,
    /// Among the timers, the offer's tickets are the first of all below this offset.
    known_end: u64,
    /// The tickets of other topics than the one that the lane is behind with.
    turns: VecDeque<Parked>,
    turns_taken: usize,
}

/// What has come of some of an offer's tickets.
#[derive(Default)]
struct Progress {
    appended: usize,
    last_position: Option<Position>,
    /// The last ticket that is closed now, by this turn or an earlier record.
    last_closed: Option<Parked>,
    /// The next ticket waits for a brake, a hold or a postponement.
    is_blocked: bool,
}

/// Whether a lane is done with its turn, or stays in line.
#[derive(PartialEq)]
enum TurnResult {
    Done,
    /// The lane waits for the disk, the dispatcher or a brake.
    Blocked,
}

impl Lanes {
    pub fn activity(&self, lane: Lane) -> LaneActivity {
        self.schedulers.get(&lane).map(|scheduler| scheduler.activity).unwrap_or_default()
    }

    pub fn connect(&mut self, lane: Lane) {
        let scheduler = self.schedulers.entry(lane).or_default();
        scheduler.activity.has_scheduler = true;
        scheduler.offer = None;
        scheduler.owes_answer = false;
        scheduler.view = None;
        self.touch(lane);
    }

    pub fn disconnect(&mut self, lane: Lane) {
        if let Some(scheduler) = self.schedulers.get_mut(&lane) {
            scheduler.activity.has_scheduler = false;
        }
    }

    /// Gives a lane a turn, because something about it may have changed.
    pub fn touch(&mut self, lane: Lane) {
        if !self.turns.contains(&lane) {
            self.turns.push_back(lane);
        }
    }

    pub fn touch_all(&mut self) {
        for lane in Vec::from_iter(self.schedulers.keys().copied()) {
            self.touch(lane);
        }
    }

    /// The timers' scheduler can open a sorted run only once it knows that the log reaches that far.
    pub fn renew_view_of_timers(&mut self, high_watermark: HighWatermark) {
        let Some(scheduler) = self.schedulers.get_mut(&Lane::TIMER) else { return };
        if scheduler.view.take_if(|view| view.high_watermark != high_watermark).is_some() {
            self.touch(Lane::TIMER);
        }
    }

    pub fn reset_throttle(&mut self, lane: Lane) {
        self.throttles.reset(lane);
    }

    /// When `serve` has to be called even if nothing else happens.
    pub fn deadline(&self) -> Option<Monotonic> {
        if self.is_behind { Some(Monotonic::default()) } else { self.throttles.deadline() }
    }

    pub fn receive(&mut self, context: &mut Context, lane: Lane, message: FromScheduler) {
        self.touch(lane);
        let Some(scheduler) = self.schedulers.get_mut(&lane) else { return };
        scheduler.owes_answer = false;
        let offer = match message {
            FromScheduler::Seen => return,
            FromScheduler::Offer { tickets, known_end, turns } => {
                if !turns.is_empty() {
                    scheduler.last_turns = Some(context.time);
                }
                Offer { tickets: tickets.into(), known_end, turns: turns.into(), turns_taken: 0 }
            }
            FromScheduler::Broken(offset) => {
                // Retention may have removed the entry since the scheduler's last view.
                if offset >= context.state().span(IndexId::Lane(lane)).start {
                    context.indexes.repair(IndexId::Lane(lane), offset);
                }
                Offer::default()
            }
            FromScheduler::BrokenRun(run) => {
                context.ask_store(StoreRequest::DiscardRun(run));
                Offer::default()
            }
        };
        scheduler.offer = Some(offer);
    }

    /// Gives each waiting lane one turn. A lane that is blocked stays in line.
    pub fn serve(&mut self, context: &mut Context) {
        self.throttles.clear_deadline();
        let mut budget = Budget::default();
        let mut unserved = self.turns.len();
        while unserved > 0
            && !budget.is_spent(context)
            && let Some(lane) = self.turns.pop_front()
        {
            unserved -= 1;
            if self.take_turn(context, lane) == TurnResult::Blocked {
                self.turns.push_back(lane);
            }
            context.end_step();
        }
        self.is_behind = unserved > 0;
    }

    fn take_turn(&mut self, context: &mut Context, lane: Lane) -> TurnResult {
        let Some(scheduler) = self.schedulers.get_mut(&lane) else { return TurnResult::Done };
        if scheduler.offer.is_none() {
            scheduler.tell_of_changes(context, lane);
            return TurnResult::Done;
        }
        let other = self.last_offers.into_iter().flatten().find(|&(other, _)| other != lane);
        self.last_offers = [Some((lane, context.time)), other];
        let last_company = other.map(|(_, time)| time).max(scheduler.last_turns);
        let is_alone = last_company.is_none_or(|time| context.time.since(time) >= ALONE_AFTER);

        let result = scheduler.take_offer(context, lane, is_alone, &mut self.throttles);
        // A scheduler whose offer waits is silent, and has to hear of removed files all the same.
        let generation = context.journal.high_watermark().generation;
        let knows_files =
            scheduler.view.as_ref().is_some_and(|view| view.high_watermark.generation == generation);
        if result == TurnResult::Blocked && knows_files {
            return TurnResult::Blocked;
        }
        let turns_taken = scheduler.offer.take().map(|offer| offer.turns_taken);
        scheduler.send_view(
            context,
            lane,
            LaneView { turns_taken, ..view_of(context, lane) },
            ToScheduler::Taken,
        );
        TurnResult::Done
    }
}

impl SchedulerLink {
    fn tell_of_changes(&mut self, context: &mut Context, lane: Lane) {
        if self.owes_answer {
            return;
        }
        let view = view_of(context, lane);
        if self.view.as_ref().is_none_or(|old| could_change_offer(lane, old, &view)) {
            self.owes_answer = true;
            self.send_view(context, lane, view, ToScheduler::Changed);
        }
    }

    fn send_view(
        &mut self,
        context: &mut Context,
        lane: Lane,
        view: LaneView,
        message: fn(LaneView) -> ToScheduler,
    ) {
        if self.activity.has_scheduler {
            context.emit(Output::ToScheduler(lane, message(view.clone())));
        }
        self.view = Some(view);
    }

    /// How many records this lane may append now.
    fn allowance(&mut self, context: &Context, is_alone: bool) -> usize {
        while self.unindexed.pop_front_if(|(position, _)| *position < context.indexes.indexed()).is_some() {}
        let unindexed: usize = self.unindexed.iter().map(|&(_, count)| count).sum();
        let spare_bytes = context.journal.dirty_budget().saturating_sub(context.journal.dirty_bytes());
        let room = (spare_bytes / RELEASE_RECORD_LEN) as usize;
        match is_alone {
            true if unindexed < MAX_UNINDEXED_RELEASES_ALONE => room,
            false if unindexed < MAX_UNINDEXED_RELEASES => room.min(MAX_UNINDEXED_RELEASES / 2),
            _ => 0,
        }
    }

    /// Closes the offer's tickets that are due. Those that it leaves open are offered again.
    fn take_offer(
        &mut self,
        context: &mut Context,
        lane: Lane,
        is_alone: bool,
        throttles: &mut Throttles,
    ) -> TurnResult {
        let allowance = self.allowance(context, is_alone);
        let Some(offer) = &mut self.offer else { return TurnResult::Done };
        let awaits_repair = offer.tickets.is_empty() && context.indexes.is_repairing(IndexId::Lane(lane));
        if allowance == 0 || awaits_repair || context.state().brakes.is_paused(lane) {
            return TurnResult::Blocked;
        }

        let turns_before = offer.turns.len();
        let in_turns = self.activity.take(context, &mut offer.turns, allowance.div_ceil(2), throttles);
        offer.turns_taken += turns_before - offer.turns.len();
        let in_order =
            self.activity.take(context, &mut offer.tickets, allowance - in_turns.appended, throttles);

        if let Some(Parked { ticket, entry }) = in_order.last_closed.filter(|_| lane == Lane::TIMER) {
            let known_end = offer.known_end.min(context.state().next_ticket(lane).offset);
            context.journal.append(&Record::Sweep(Sweep {
                known_end,
                due: entry.time,
                offset: ticket.offset,
            }));
        }
        if let Some(position) = in_order.last_position.or(in_turns.last_position) {
            let appended = in_turns.appended + in_order.appended;
            self.unindexed.push_back((position, appended));
            if appended >= TICKETS_PER_OFFER / 2 {
                context.journal.expect_more();
            }
            context.journal.await_commit();
        }
        if in_order.is_blocked { TurnResult::Blocked } else { TurnResult::Done }
    }
}

impl LaneActivity {
    /// Closes the first of `tickets` that are due, with up to `allowance` records, and takes them off the list.
    fn take(
        &mut self,
        context: &mut Context,
        tickets: &mut VecDeque<Parked>,
        allowance: usize,
        throttles: &mut Throttles,
    ) -> Progress {
        let mut progress = Progress::default();
        while progress.appended < allowance
            && let Some(&parked) = tickets.front()
        {
            match decide(context.state(), parked, context.time, |brake| {
                throttles.allow(brake, context.monotonic)
            }) {
                ReleaseDecision::AlreadyClosed => {}
                ReleaseDecision::NotDue => break,
                ReleaseDecision::WaitUntil(due) => {
                    throttles.wake_at(context.monotonic + due.since(context.time));
                    return Progress { is_blocked: true, ..progress };
                }
                ReleaseDecision::KeptBack => {
                    throttles.wait_for(parked.ticket.lane);
                    return Progress { is_blocked: true, ..progress };
                }
                ReleaseDecision::Append(record) => {
                    progress.last_position = Some(context.journal.append(&record));
                    progress.appended += 1;
                    if let Record::Release(release) = record {
                        self.released += 1;
                        self.last_lateness = Some(release.time.since(release.due));
                    }
                }
            }
            progress.last_closed = tickets.pop_front();
        }
        progress
    }
}

fn view_of(context: &Context, lane: Lane) -> LaneView {
    let state = context.state();
    let index = IndexId::Lane(lane);
    let indexed_end = context.indexes.end(index);
    let mut view = LaneView {
        boot_offset: state.clock.boot_offset,
        high_watermark: context.journal.high_watermark(),
        turns_taken: Some(0),
        ..LaneView::default()
    };
    if lane == Lane::TIMER {
        view.runs.push(state.span(index).start..indexed_end);
        view.sweeps = state.sweeps.clone();
    } else {
        view.runs = visible_runs(state, lane, indexed_end);
    }
    view
}

/// A lane's runs, as far as they are indexed.
pub(super) fn visible_runs(state: &State, lane: Lane, indexed_end: u64) -> Vec<Range<u64>> {
    let runs = state.lanes.get(&lane).into_iter().flat_map(|lane| lane.runs());
    runs.map(|run| run.start..run.end.min(indexed_end)).filter(|run| !run.is_empty()).collect()
}

/// A run that has only grown at its end cannot have anything due sooner. The timers can.
fn could_change_offer(lane: Lane, old: &LaneView, new: &LaneView) -> bool {
    new.boot_offset != old.boot_offset
        || new.high_watermark.generation != old.high_watermark.generation
        || (lane == Lane::TIMER && new.runs != old.runs)
        || !new.runs.iter().map(|run| run.start).eq(old.runs.iter().map(|run| run.start))
}
