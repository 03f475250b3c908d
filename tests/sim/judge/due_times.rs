//! Never early, not while paused, and late only for a cause.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use duemq_model::admin::When;
use duemq_model::lane::Lane;
use duemq_model::levels::LevelTable;
use duemq_model::state::HoldCause;
use duemq_model::units::Time;

use super::actions::{ActionKind, MessageAction};
use super::{Arrival, Disturbance, Judge, MessageHistory, RequestId};
use crate::message::{Delay, MessageNumber, Released, Topic};
use crate::time::SimTime;

/// A level waits up to a minute for a postponed message, on a timer that an idle world stretches.
const STRETCHED_WAIT: Duration = Duration::from_secs(8 * 60);

/// A level table, and when it can have come into force.
pub struct LevelTableChange {
    table: LevelTable,
    first_asked: SimTime,
    confirmed: Option<SimTime>,
}

impl LevelTableChange {
    pub fn initial(table: LevelTable) -> LevelTableChange {
        LevelTableChange { table, first_asked: SimTime::default(), confirmed: Some(SimTime::default()) }
    }
}

/// What an operator can pause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pausable {
    Lane(Lane),
    Topic(Topic),
}

/// A stretch in which a pause was certainly in force.
pub struct Pause {
    target: Pausable,
    first_asked: SimTime,
    start: SimTime,
    end: Option<SimTime>,
}

/// The operator repeats each of these requests until it is confirmed, and makes no other meanwhile.
impl Judge {
    pub fn levels_sent(&mut self, table: &LevelTable) {
        if self.level_tables.last().is_some_and(|last| last.confirmed.is_some()) {
            let first_asked = self.timeline.now();
            self.level_tables.push(LevelTableChange { table: table.clone(), first_asked, confirmed: None });
        }
    }

    pub fn levels_confirmed(&mut self) {
        let last = self.level_tables.last_mut().expect("the first table is always there");
        last.confirmed = Some(self.timeline.now());
    }

    pub fn pause_sent(&mut self, target: Pausable, is_paused: bool) {
        self.pause_asked.get_or_insert(self.timeline.now());
        if is_paused {
            self.pause_possible(target);
        }
        for pause in self.pauses.iter_mut().filter(|pause| !is_paused && pause.target == target) {
            pause.end.get_or_insert(self.timeline.now());
        }
    }

    /// The target may be paused, until its resumption is confirmed.
    pub fn pause_possible(&mut self, target: Pausable) {
        if let Pausable::Lane(lane) = target {
            self.timeline.set_disturbed(Disturbance::Pause(lane), true);
        }
    }

    pub fn pause_confirmed(&mut self, target: Pausable, is_paused: bool) {
        let first_asked = self.pause_asked.take().expect("the request was sent");
        if is_paused {
            // A repeat writes nothing, so it stands or falls with the first.
            let running = self.pauses.iter().find(|pause| pause.target == target && pause.end.is_none());
            let first_asked = running.map_or(first_asked, |pause| pause.first_asked);
            self.pauses.push(Pause { target, first_asked, start: self.timeline.now(), end: None });
        } else if let Pausable::Lane(lane) = target {
            self.timeline.set_disturbed(Disturbance::Pause(lane), false);
        }
    }
}

impl Judge {
    pub(super) fn check_due_times(&self) {
        for (number, message) in self.numbered_messages() {
            for arrival in message.arrivals.iter().filter(|arrival| arrival.queue.topic != Topic::Unsettled) {
                let earliest = self.earliest_release(number, Some(arrival)) - self.forgotten_lag(arrival);
                if arrival.delivered.entered < earliest {
                    self.condemn(number, "was early");
                }
                if let Some(released) =
                    arrival.delivered.release.filter(|_| message.plan.delay != Delay::None)
                {
                    self.check_pauses(number, arrival, released);
                    self.check_lateness(number, arrival, released);
                }
            }
        }
    }

    /// Messages of one level and queue arrive in the order sent, unless a clock, a table, a hold or an
    /// operator interferes.
    pub(super) fn check_order(&self) {
        let is_clock_right = self.timeline.clock_error.is_zero() && self.timeline.clock_lag.is_zero();
        if !is_clock_right || self.level_tables.len() > 1 {
            return;
        }
        let mut latest_by_level = BTreeMap::new();
        for (number, message) in self.numbered_messages() {
            let (Delay::Level(level), [arrival], &[send]) =
                (message.plan.delay, &message.arrivals[..], &message.attempts[..])
            else {
                continue;
            };
            let is_plain = message.plan.transaction.is_none() && arrival.queue.topic != Topic::Scratch;
            let was_held = arrival.delivered.release.is_some_and(|released| released.lane == Lane::HOLD);
            if !is_plain
                || was_held
                || message.hand_over_sent.is_some()
                || self.reschedules_of(number).next().is_some()
            {
                continue;
            }
            if self.is_lost(&arrival.delivered) {
                continue;
            }
            let offset = arrival.delivered.offset;
            if let Some((earlier, earlier_offset)) =
                latest_by_level.insert((arrival.queue, level), (send, offset))
                && self.timeline.ended_before(earlier, send)
                && earlier_offset > offset
            {
                self.condemn(number, "overtook an earlier message of its level");
            }
        }
    }

    /// The earliest true time at which the message may enter its queue.
    /// `arrival` tells which reschedules certainly found it pending.
    pub(super) fn earliest_release(&self, number: MessageNumber, arrival: Option<&Arrival>) -> Time {
        let message = self.message(number);
        let Some(start) = message.decisions.first().or(message.attempts.first()).copied() else {
            return Time::default();
        };
        let mut earliest = match message.plan.delay {
            Delay::Until(due) => due - self.timeline.clock_error,
            _ => self.timeline.earliest_time_of(start) + *self.delays_of(message).start(),
        };

        let reschedules: Vec<_> = self.reschedules_of(number).collect();
        let are_in_order = reschedules
            .is_sorted_by(|(first, _), (second, _)| self.timeline.precedes(first.request, second.request));
        let mut unordered_shifts = 0;
        for (action, when) in reschedules {
            let moved = match when {
                When::InMillis(millis) => self.timeline.earliest_time_of(action.request).plus_millis(millis),
                When::AtMillis(millis) => Time::from_millis(millis) - self.timeline.clock_error,
                When::ShiftMillis(millis) if are_in_order => earliest.plus_millis(millis),
                When::ShiftMillis(millis) => {
                    unordered_shifts += millis.min(0);
                    earliest
                }
            };
            let is_certain =
                are_in_order && arrival.is_some_and(|arrival| self.found_pending(action, number, arrival));
            earliest = if is_certain { moved } else { earliest.min(moved) };
        }
        earliest.plus_millis(unordered_shifts)
    }

    /// The reschedules that may have moved the message.
    fn reschedules_of(&self, number: MessageNumber) -> impl Iterator<Item = (&MessageAction, When)> {
        self.actions_on(number).filter_map(|action| match action.kind {
            ActionKind::Reschedule(when) => Some((action, when)),
            ActionKind::Cancel => None,
        })
    }

    /// The shortest and the longest delay that the message may have been given.
    fn delays_of(&self, message: &MessageHistory) -> RangeInclusive<Duration> {
        let level = match message.plan.delay {
            Delay::None | Delay::Until(_) => return Duration::ZERO..=Duration::ZERO,
            Delay::For(delay) => return delay..=delay,
            Delay::Level(level) => Lane(level),
        };
        let first_sent = message.attempts.first().map(|&first| self.timeline.sent(first).time);
        let last_ended = match message.plan.transaction {
            Some(_) => None,
            None => self.last_attempt(message).map(|last| self.timeline.ended(last).time),
        };
        let mut shortest = Duration::MAX;
        let mut longest = Duration::ZERO;
        for (count, change) in self.level_tables.iter().enumerate() {
            let replaced = self.level_tables.get(count + 1).and_then(|next| {
                next.confirmed.filter(|&confirmed| !self.has_loss_within(next.first_asked..=confirmed))
            });
            let is_too_old = replaced.is_some() && replaced < first_sent;
            let is_too_new = last_ended.is_some_and(|ended| ended < change.first_asked);
            if !is_too_old && !is_too_new {
                let delay = change.table.delay(level.min(change.table.highest())).unwrap_or_default();
                shortest = shortest.min(delay);
                longest = longest.max(delay);
            }
        }
        shortest..=longest
    }

    /// The attempt that can have taken effect last.
    fn last_attempt(&self, message: &MessageHistory) -> Option<RequestId> {
        message.attempts.iter().copied().max_by_key(|&attempt| self.timeline.ended(attempt))
    }

    fn check_pauses(&self, number: MessageNumber, arrival: &Arrival, released: Released) {
        let entered = arrival.delivered.entered;
        let covers = |pause: &Pause| {
            [Pausable::Lane(released.lane), Pausable::Topic(arrival.queue.topic)].contains(&pause.target)
                && pause.start.wall() < entered
                && pause.end.is_none_or(|end| entered < end.wall())
                && !self.has_loss_within(pause.first_asked..=pause.start)
        };
        // A pause stays with a topic that has lost its name, and does not pass to a new one of that name.
        if self.pauses.iter().any(covers) && !self.has_lost_name(arrival.queue.topic) {
            self.condemn(number, "was released during a pause");
        }
    }

    /// A stopped level delays only itself.
    fn check_lateness(&self, number: MessageNumber, arrival: &Arrival, released: Released) {
        let message = self.message(number);
        let Some(last_attempt) = self.last_attempt(message) else { return };
        let stored_by = self.timeline.latest_time_of(last_attempt);
        let error = self.timeline.clock_error + self.timeline.clock_lag;
        if message.plan.transaction.is_none() && self.reschedules_of(number).next().is_none() {
            let on_its_way =
                self.timeline.ended(last_attempt).time - self.timeline.sent(message.attempts[0]).time;
            let latest_due = match message.plan.delay {
                // While the clock is in doubt, a date becomes the delay that was left when the message
                // was born, which a client tells in whole milliseconds.
                Delay::Until(due) if self.may_hold(HoldCause::Clock) => {
                    (due + on_its_way + Duration::from_millis(1)).max(stored_by) + self.timeline.clock_error
                }
                // An import can put a date in a level, where it is postponed like a delay if the clock returns.
                Delay::Until(due) => due.max(stored_by) + self.timeline.clock_error,
                _ => stored_by + *self.delays_of(message).end(),
            };
            // A postponement is rounded up to a whole millisecond, and a delay never ends on one.
            let rounding =
                Duration::from_millis(self.may_hold(HoldCause::Clock).into()) + Duration::from_micros(1);
            if released.due > latest_due + error + rounding {
                self.condemn(number, "was given a later due time than it asked for");
            }
        }
        if arrival.delivered.entered < released.due {
            self.condemn(number, "was early: it was released before its own due time");
        }

        // A brake or a hold keeps messages for as long as the operator likes.
        let wait = if self.has_postponed { STRETCHED_WAIT } else { Duration::ZERO };
        let overdue = SimTime::of_wall(stored_by.max(released.due + error + wait));
        let entered = SimTime::of_wall(arrival.delivered.entered);
        // A message whose release was lost is pending again only since that loss.
        let overdue = overdue.max(self.last_loss_before(entered));
        if !released.lane.is_held() && self.timeline.has_calm(overdue..entered, Some(released.lane)) {
            self.condemn(number, "was late, while nothing was wrong with the broker or its level");
        }
    }
}
