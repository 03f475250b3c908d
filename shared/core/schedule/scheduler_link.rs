//! What the core knows of one lane's scheduler: the offer that it has made, and the view that it was sent.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use duemq_model::entry::{IndexId, Parked};
use duemq_model::lane::Lane;
use duemq_model::link::{LaneView, TICKETS_PER_OFFER, ToScheduler};
use duemq_model::record::Record;
use duemq_model::state::{State, Sweep};
use duemq_model::units::{Position, Time};

use super::release::{ReleaseDecision, decide};
use super::throttle::Throttles;
use crate::context::Context;
use crate::ports::Output;

/// How far one lane may run ahead of the dispatcher. It bounds what a flood puts in front of other lanes.
const MAX_UNINDEXED_RELEASES: usize = 2048;
/// The same for a lane that is alone, which keeps the disk and the dispatcher busy at once.
const MAX_UNINDEXED_RELEASES_ALONE: usize = 16_384;
/// A lane with this many releases that are not indexed will soon have to wait for the dispatcher.
const MANY_UNINDEXED_RELEASES: usize = MAX_UNINDEXED_RELEASES / 4;
const RELEASE_RECORD_LEN: u64 = 72;

/// The core's side of its link to one lane's scheduler.
#[derive(Default)]
pub(super) struct SchedulerLink {
    pub activity: LaneActivity,
    pub offer: Option<Offer>,
    /// The scheduler has not answered a `Changed` yet.
    pub owes_answer: bool,
    /// The last view that the scheduler was sent.
    pub view: Option<LaneView>,
    /// The end of the lane's index in that view.
    indexed_end: u64,
    /// For each offer whose releases are not indexed yet, the position of its last record and their count.
    unindexed: VecDeque<(Position, usize)>,
    /// When an offer last had turns.
    pub last_turns: Option<Time>,
}

/// What a lane has done since ingest started.
#[derive(Clone, Copy, Default)]
pub struct LaneActivity {
    pub has_scheduler: bool,
    pub released: u64,
    pub last_lateness: Option<Duration>,
}

#[derive(Default)]
pub(super) struct Offer {
    pub tickets: VecDeque<Parked>,
    /// Among the timers, the offer's tickets are the first of all below this offset.
    pub known_end: u64,
    /// The tickets of other topics than the one that the lane is behind with.
    pub turns: VecDeque<Parked>,
    pub turns_taken: usize,
    /// The offer may have crossed a change, which its scheduler has then ignored.
    pub may_be_outdated: bool,
}

impl Offer {
    /// Whether the lane keeps up: the offer's last ticket is not due yet.
    pub fn is_ahead(&self, now: Time) -> bool {
        self.turns.is_empty() && self.tickets.back().is_some_and(|last| last.entry.time > now)
    }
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
    /// The next ticket is not due before this time.
    next_due: Option<Time>,
}

/// Whether a lane is done with its turn, or stays in line.
#[derive(PartialEq)]
pub(super) enum TurnResult {
    Done,
    /// The lane waits for the disk, the dispatcher or a brake.
    Blocked,
    /// The lane's next ticket is due at this time.
    Early(Time),
}

impl SchedulerLink {
    pub fn tell_of_changes(&mut self, context: &mut Context, lane: Lane) {
        if self.owes_answer {
            return;
        }
        let view = view_of(context, lane);
        if self.view.as_ref().is_none_or(|old| could_change_offer(lane, old, &view)) {
            self.owes_answer = true;
            self.send_view(context, lane, view, ToScheduler::Changed);
        }
    }

    pub fn send_view(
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
        self.indexed_end = context.indexes.end(IndexId::Lane(lane));
    }

    /// Whether the offer can wait here for its next ticket, which is due at `due`.
    /// Otherwise the scheduler may know by now of one that is due sooner.
    pub fn may_keep_offer(&self, context: &Context, lane: Lane, due: Time) -> bool {
        let (Some(offer), Some(view)) = (&self.offer, &self.view) else { return false };
        let state = context.state();
        let is_in_due_order = || {
            lane != Lane::TIMER && state.lanes.get(&lane).is_some_and(|tickets| tickets.runs().count() == 1)
        };
        !offer.may_be_outdated
            && due <= context.time + 2 * view.lead
            && view.boot_offset == state.clock.boot_offset
            && view.high_watermark.generation == context.journal.high_watermark().generation
            && (self.indexed_end == context.indexes.end(IndexId::Lane(lane)) || is_in_due_order())
    }

    fn unindexed_count(&self) -> usize {
        self.unindexed.iter().map(|&(_, count)| count).sum()
    }

    /// How many records this lane may append now.
    fn allowance(&mut self, context: &Context, is_alone: bool) -> usize {
        while self.unindexed.pop_front_if(|(position, _)| *position < context.indexes.indexed()).is_some() {}
        let unindexed = self.unindexed_count();
        let spare_bytes = context.journal.dirty_budget().saturating_sub(context.journal.dirty_bytes());
        let room = (spare_bytes / RELEASE_RECORD_LEN) as usize;
        match is_alone {
            true if unindexed < MAX_UNINDEXED_RELEASES_ALONE => room,
            false if unindexed < MAX_UNINDEXED_RELEASES => room.min(MAX_UNINDEXED_RELEASES / 2),
            _ => 0,
        }
    }

    /// Closes the offer's tickets that are due. Those that it leaves open are offered again.
    pub fn take_offer(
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
            if self.unindexed_count() >= MANY_UNINDEXED_RELEASES {
                context.journal.await_index();
            }
            context.journal.await_commit();
        }
        match in_order.next_due {
            _ if in_order.is_blocked => TurnResult::Blocked,
            Some(due) => TurnResult::Early(due),
            None => TurnResult::Done,
        }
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
                ReleaseDecision::NotDue => return Progress { next_due: Some(parked.entry.time), ..progress },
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
                    context.statistics.count_release(&record);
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

pub(super) fn view_of(context: &Context, lane: Lane) -> LaneView {
    let state = context.state();
    let index = IndexId::Lane(lane);
    let indexed_end = context.indexes.end(index);
    let mut view = LaneView {
        boot_offset: state.clock.boot_offset,
        high_watermark: context.journal.high_watermark(),
        turns_taken: Some(0),
        lead: context.settings.tuning.offer_lead,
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
