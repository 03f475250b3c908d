//! The broker's time: the wall clock, unless that is further ahead than the broker can account for.
//!
//! The broker's time then goes on by what has elapsed, which is never ahead of the true time. When it later
//! jumps to the wall clock, the delays that the jump would cut short are postponed.
//! Spans are in microseconds.

#[cfg(test)]
mod tests;

use std::time::Duration;

use duemq_model::state::{ClockDoubt, ClockDoubtOrigin, ClockMark, Doubts, LaneEnds, Postponement, State};
use duemq_model::units::{Now, Time};

const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;

/// Two clocks are never read at the same instant. A smaller difference than this is not a step.
const NOISE: i64 = 250;
/// A step of at least this size is logged, and one back is expected to be undone.
const NOTABLE_STEP: i64 = SECOND / 10;
/// The default of `maxClockStepSeconds`. An operator who allows larger steps has said that they are time which
/// has passed.
const MAX_SMALL_STEP: i64 = 60 * SECOND;
/// A clock that has stepped back counts as right once it has stayed there for this long.
const RETURN_AWAITED_FOR: i64 = DAY;
/// After a boot, a gap of up to this length is taken for downtime.
const SHORT_DOWNTIME: i64 = 15 * 60 * SECOND;
/// A clock that the kernel calls synchronised is followed across a gap of less than this.
const MAX_VOUCHED_GAP: i64 = 7 * DAY;
/// The most that a follower's measurement overstates its clock's lead by.
const LEAD_ERROR: i64 = SECOND;
/// A new leader whose clock is further ahead than this keeps to the last leader's time.
const MAX_SKEW: i64 = SECOND / 20;

/// What the host and the store's files tell of the time when ingest starts.
#[derive(Clone, Copy, Debug)]
pub struct ClockStart {
    /// Names this boot of this host.
    pub boot: u64,
    /// The broker's time has certainly got this far. `None` for a new store.
    pub reached: Option<Time>,
    /// If this replica has followed, how far its clock was ahead of the last leader's time.
    pub lead: Option<i64>,
    /// Whether the kernel says that a time service keeps the wall clock right.
    pub is_synchronised: bool,
}

pub struct Clock {
    mark: ClockMark,
    doubt: Option<ClockDoubt>,
    /// A larger step ahead is not followed.
    max_step: i64,
    time: Time,
    /// A jump ahead that the log does not know of yet.
    jump: Option<Jump>,
}

/// A jump of the broker's time, and how much of it must not count towards a delay.
#[derive(Clone, Copy)]
struct Jump {
    at: Time,
    doubted_since: Time,
    /// For the delays that were sent during the doubt.
    for_doubted: i64,
    /// For the delays that were sent before it.
    for_earlier: i64,
    /// For all that is pending, dates included.
    for_all: i64,
}

impl Clock {
    /// Goes on from the mark and the doubt in `state`.
    pub fn start(state: &State, start: ClockStart, max_step: Duration, now: Now) -> Clock {
        let max_step = max_step.as_micros() as i64;
        let mut clock =
            Clock { mark: state.clock, doubt: state.doubts.clock, max_step, time: now.wall, jump: None };
        if clock.is_held_back() {
            // Release 0.1.0 kept no doubt beside its mark.
            clock.open_doubt(ClockDoubtOrigin::Step, start.reached.unwrap_or(now.wall));
        }
        match start.reached {
            None => clock.set_time(start.boot, now.wall, now),
            Some(_) if start.lead.is_none() && state.clock.boot == start.boot => clock.observe(now),
            Some(reached) => clock.bridge_gap(start, reached, now),
        }
        if start.is_synchronised {
            clock.trust_kernel();
        }
        clock
    }

    /// Finds the time after a boot or an election, when the mark in the log no longer tells it.
    fn bridge_gap(&mut self, start: ClockStart, reached: Time, now: Now) {
        // A lead that would put the time before the log's was measured before the clock was corrected.
        let lead = start.lead.filter(|lead| now.wall.0 - lead + LEAD_ERROR >= reached.0);
        let max_downtime = self.max_step.max(SHORT_DOWNTIME);
        match lead.map(|lead| Time(now.wall.0 - lead)).filter(|time| time.0 - reached.0 <= max_downtime) {
            Some(leaders_time) => {
                self.set_time(start.boot, leaders_time, now);
                self.judge_step(now, MAX_SKEW, ClockDoubtOrigin::NewLeader);
            }
            None => {
                self.set_time(start.boot, reached, now);
                if let Some(doubt) = &mut self.doubt {
                    doubt.origin = ClockDoubtOrigin::Boot;
                    // A hardware clock in local time is ahead by the same hours at every boot. So a clock
                    // that comes back to where it was before a correction is no more likely to be right.
                    if now.wall.0 - reached.0 > max_downtime {
                        doubt.awaits_return = false;
                    }
                }
                self.judge_step(now, max_downtime, ClockDoubtOrigin::Boot);
            }
        }
    }

    fn set_time(&mut self, boot: u64, time: Time, now: Now) {
        self.mark.boot = boot;
        self.mark.boot_offset = time.0 - now.monotonic.0;
        self.time = time;
    }

    /// The broker's time at the last reading.
    pub fn time(&self) -> Time {
        self.time
    }

    /// The mark changes only when the wall clock steps.
    pub fn mark(&self) -> ClockMark {
        self.mark
    }

    /// How far the wall clock is ahead of the broker's time.
    pub fn held_back(&self) -> Duration {
        Duration::from_micros(self.mark.held_back as u64)
    }

    fn is_held_back(&self) -> bool {
        self.mark.held_back > 0
    }

    /// Takes a new reading of the host's clocks.
    pub fn observe(&mut self, now: Now) {
        let origin =
            self.doubt.filter(|_| self.is_held_back()).map_or(ClockDoubtOrigin::Step, |doubt| doubt.origin);
        self.judge_step(now, self.tolerance(origin), origin);
    }

    /// How far ahead of the elapsed time a clock may be and yet be right.
    fn tolerance(&self, origin: ClockDoubtOrigin) -> i64 {
        match origin {
            ClockDoubtOrigin::Step => self.max_step,
            ClockDoubtOrigin::Boot => self.max_step.max(SHORT_DOWNTIME),
            ClockDoubtOrigin::NewLeader => MAX_SKEW,
        }
    }

    /// Follows the wall clock, or holds the broker's time back from it.
    fn judge_step(&mut self, now: Now, tolerance: i64, origin: ClockDoubtOrigin) {
        self.time = Time(now.monotonic.0 + self.mark.boot_offset);
        let step = now.wall.0 - self.time.0;
        let is_takeover = origin == ClockDoubtOrigin::NewLeader;
        if step.abs() <= NOISE && !self.is_held_back() && !is_takeover {
            self.time = now.wall;
            self.doubt.take_if(|doubt| now.wall.0 - doubt.last_step.0 >= RETURN_AWAITED_FOR);
        } else if step <= tolerance || self.is_return(step) {
            // A new leader cannot tell whose clock is right, so what is pending keeps to the slower one.
            let for_all = if is_takeover && step <= tolerance { step } else { 0 };
            // By the time since boot, no time has passed in a step, so a small one shortens no delay.
            let beyond_return = step - self.doubt.map_or(0, |doubt| doubt.stepped_back);
            let keeps_delays =
                origin != ClockDoubtOrigin::Boot && (NOTABLE_STEP..=MAX_SMALL_STEP).contains(&beyond_return);
            self.log_step(step, origin);
            self.follow(step, origin, if keeps_delays { beyond_return } else { 0 }, for_all);
        } else {
            let was_held_back = self.is_held_back();
            if (step - self.mark.held_back).abs() > NOISE || !was_held_back {
                self.mark.held_back = step;
            }
            let doubt = self.open_doubt(origin, self.time);
            // A gap that was left at a boot may be downtime, whoever leads now.
            if is_takeover && !(was_held_back && doubt.origin == ClockDoubtOrigin::Boot) {
                doubt.origin = origin;
            }
        }
    }

    /// Whether a step ahead takes the clock back to where it was before it stepped back.
    fn is_return(&self, step: i64) -> bool {
        let Some(doubt) = self.doubt.filter(|doubt| doubt.stepped_back > 0 && doubt.awaits_return) else {
            return false;
        };
        let max_beyond = self.tolerance(doubt.origin).max(self.max_step);
        (-self.max_step..=max_beyond).contains(&(step - doubt.stepped_back))
    }

    fn log_step(&self, step: i64, origin: ClockDoubtOrigin) {
        let is_downtime = origin == ClockDoubtOrigin::Boot && step > 0;
        if self.is_held_back() {
            log::warn!("the clock has returned, and releases follow it again");
        } else if step.abs() >= NOTABLE_STEP && !is_downtime {
            log::warn!("the clock stepped by {:+.3} s, and releases follow it", step as f64 / 1e6);
        }
    }

    fn open_doubt(&mut self, origin: ClockDoubtOrigin, since: Time) -> &mut ClockDoubt {
        let doubt = self.doubt.get_or_insert(ClockDoubt {
            since,
            origin,
            stepped_back: 0,
            last_step: since,
            awaits_return: true,
        });
        doubt.since = doubt.since.min(since);
        doubt
    }

    /// Moves the broker's time by `step`, to the wall clock. The last two are as in `Jump`.
    fn follow(&mut self, step: i64, origin: ClockDoubtOrigin, for_earlier: i64, for_all: i64) {
        let stepped_back = self.doubt.map_or(0, |doubt| doubt.stepped_back);
        // A clock that was behind may have hidden downtime, so no part of a step is known to have passed since
        // a doubt began.
        let for_doubted = step - for_all;
        if step > 0 {
            self.jump = Some(Jump {
                at: self.time,
                doubted_since: self.doubt.map_or(self.time, |doubt| doubt.since),
                for_doubted,
                for_earlier,
                for_all,
            });
        }
        self.time = Time(self.time.0 + step);
        self.mark.boot_offset += step;
        self.mark.held_back = 0;
        match stepped_back - step {
            left @ NOTABLE_STEP.. => {
                let time = self.time;
                let doubt = self.open_doubt(origin, time);
                doubt.stepped_back = left;
                doubt.last_step = time;
            }
            _ => self.doubt = None,
        }
    }

    /// Takes the wall clock for the truth, on an operator's word.
    /// What was pending before the doubt goes by it.
    pub fn accept(&mut self) {
        self.follow(self.mark.held_back, ClockDoubtOrigin::Step, 0, 0);
        self.doubt = None;
    }

    /// Takes the kernel's word that the wall clock is right, unless the gap is too long for that.
    pub fn trust_kernel(&mut self) {
        let Some(doubt) = self.doubt.filter(|_| self.is_held_back()) else { return };
        let step = self.mark.held_back;
        let gap = step - doubt.stepped_back;
        if gap >= MAX_VOUCHED_GAP {
            return;
        }
        log::warn!(
            "the kernel says that the clock is synchronised, so releases follow its step of {} s",
            step / SECOND
        );
        // Within one boot, a paused host and a slow clock that is put right look alike. After the
        // second, no time has passed for a delay, so every delay keeps its length.
        let for_earlier = if doubt.origin == ClockDoubtOrigin::Boot { 0 } else { gap };
        self.follow(step, doubt.origin, for_earlier, 0);
        self.doubt = None;
    }

    /// The doubts that the log should have in place of those in `state`, if the clock has changed them.
    #[inline]
    pub fn changed_doubts(&mut self, state: &State) -> Option<Doubts> {
        if self.jump.is_none() && self.doubt == state.doubts.clock {
            return None;
        }
        let mut doubts = state.doubts.clone();
        if doubts.clock.is_none() {
            doubts.tickets_before_clock_doubt = state.lane_ends_without_brakes();
        }
        if let Some(jump) = self.jump.take() {
            jump.postpone(&mut doubts, state.lane_ends_without_brakes());
        }
        doubts.clock = self.doubt;
        if doubts.clock.is_none() {
            doubts.tickets_before_clock_doubt = LaneEnds::default();
        }
        (doubts != state.doubts).then_some(doubts)
    }
}

impl Jump {
    fn postpone(self, doubts: &mut Doubts, lane_ends: LaneEnds) {
        let doubt_began = doubts.tickets_before_clock_doubt.clone();
        let parts = [
            (LaneEnds::default(), doubt_began.clone(), false, self.for_earlier),
            (doubt_began, lane_ends.clone(), false, self.for_doubted),
            (LaneEnds::default(), lane_ends, true, self.for_all),
        ];
        for (first_tickets, end_tickets, covers_dates, span) in parts {
            if span > 0 && first_tickets != end_tickets {
                doubts.add_postponement(Postponement {
                    first_tickets,
                    end_tickets,
                    covers_dates,
                    doubted_since: self.doubted_since,
                    jumped_at: self.at,
                    millis: Time(span).millis_rounded_up(),
                });
            }
        }
    }
}
