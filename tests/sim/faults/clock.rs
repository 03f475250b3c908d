//! The faults of a host's clock, and what the judge has to allow for each.

use std::time::Duration;

use duemq_model::state::{Doubts, HoldCause};
use duemq_model::units::Time;
use duemq_store::latest_snapshot;

use super::Remedy;
use crate::host::HostId;
use crate::random::Random;
use crate::time::{HOUR, MILLISECOND, MINUTE, SECOND, SimTime, YEAR};
use crate::world::{Event, World};

/// After a boot, the broker takes a gap of up to this length for downtime.
const SHORT_DOWNTIME: Duration = Duration::from_secs(15 * 60);
/// A broker at work notes its time on the disk at least this often.
const NOTE_INTERVAL: Duration = Duration::from_secs(65);
/// A note that a turn has asked for is on the disk after this long.
const NOTE_LATENCY: Duration = Duration::from_secs(2);

/// What a broker that starts can know of its past.
#[derive(Default)]
pub struct ClockEvidence {
    /// The boot in which the last leader ran. `None` before the first.
    boot_id: Option<u64>,
    /// A broker's time that is on the disk, give or take `NOTE_INTERVAL`.
    noted: Time,
    /// The true time and the broker's at a turn whose note may be under way.
    being_noted: (SimTime, Time),
    /// Whether a fault may have taken that time off the disk.
    pub(super) is_damaged: bool,
    /// A broker that is down or frozen sees several small steps as one.
    sum_of_steps_ahead: Duration,
}

impl ClockEvidence {
    /// A leader has taken a turn, and nothing has been wrong with its disk.
    pub fn note_turn(&mut self, now: SimTime, brokers_time: Time) {
        if now - self.being_noted.0 >= NOTE_LATENCY {
            self.noted = std::mem::replace(&mut self.being_noted, (now, brokers_time)).1;
        }
    }
}

impl World {
    pub(super) fn step_clock(&mut self, host: HostId) {
        let max_step = self.scenario.settings.max_clock_step;
        let is_forward = self.rng.bool();
        let step = self.rng.span(MILLISECOND, if is_forward { max_step / 2 } else { 100 * SECOND });
        self.hosts[host.0].clock.step(if is_forward { micros(step) } else { -micros(step) });
        self.judge.timeline.clock_error += step;
        if is_forward {
            self.clock_evidence.sum_of_steps_ahead += step;
            // Each postponement is rounded up to a whole millisecond.
            self.judge.timeline.clock_lag += MILLISECOND;
        }
        if self.clock_evidence.sum_of_steps_ahead > max_step {
            self.judge.allow_hold(HoldCause::Clock);
        }
    }

    /// The broker must not follow a leap, so the judge allows no more error for it.
    pub(super) fn leap_clock(&mut self, host: HostId, duration: Duration) {
        if self.may_leap(host) {
            let leap = self.rng.span(HOUR, YEAR);
            self.hosts[host.0].clock.leap(micros(leap));
            self.schedule_end_of_leap(host, duration);
        }
    }

    /// The host is off for `downtime`, and most of its wrong clocks are put right `duration` after that.
    pub(super) fn boot_with_wrong_clock(&mut self, host: HostId, downtime: Duration, duration: Duration) {
        if !self.may_leap(host) {
            return;
        }
        self.cut_power(host, downtime);
        let leap = self.rng.span(HOUR, YEAR);
        match self.rng.u32(..10) {
            // No broker can tell this from downtime.
            0 => {
                let step = self.rng.span(SECOND, SHORT_DOWNTIME - MINUTE);
                self.hosts[host.0].clock.step(micros(step));
                self.judge.timeline.clock_error += step;
            }
            1..=3 => {
                // Messages may be late by as much, and a run with replicas cannot skip over idle hours.
                let leap = if self.replicas.is_some() { self.rng.span(SECOND, 2 * MINUTE) } else { leap };
                self.hosts[host.0].clock.leap_in_hardware(-micros(leap));
                self.judge.timeline.clock_lag += leap;
                self.schedule_end_of_leap(host, downtime + duration);
            }
            4..=7 => {
                self.hosts[host.0].clock.leap_in_hardware(micros(leap));
                self.schedule_end_of_leap(host, downtime + duration);
            }
            _ => {
                self.hosts[host.0].clock.leap_in_hardware(micros(leap));
                let duration = self.rng.span(SECOND, self.scenario.workload.horizon);
                self.schedule_end_of_leap(host, downtime + duration);
            }
        }
    }

    /// A clock that is ahead stays so, and the operator says that it is right. One that is behind is
    /// corrected.
    pub(super) fn keep_leap(&mut self, host: HostId) {
        let clock = &mut self.hosts[host.0].clock;
        if !clock.leap_back().is_zero() {
            return clock.return_from_leap();
        }
        self.judge.timeline.clock_error += clock.keep_leap();
        self.accept_clock();
    }

    /// Whether the clock has leapt, and damage has left the log no snapshot whose time would tell of that.
    pub fn has_to_believe_wrong_clock(&self, host: HostId) -> bool {
        let machine = &self.hosts[host.0];
        machine.clock.has_leapt()
            && self.judge.has_lost_records()
            && machine.open_log().is_some_and(|log| latest_snapshot(&log).is_none())
    }

    /// Tells the judge what a broker cannot know that is about to lead on `host`.
    pub fn allow_for_downtime(&mut self, host: HostId) {
        if self.clock_evidence.is_damaged {
            self.judge.allow_hold(HoldCause::Clock);
        }
        let clock = &self.hosts[host.0].clock;
        // A first start may have ended with its segment on the disk, before it could lead.
        let age = self.now.wall().since(SimTime::default().wall());
        if self.clock_evidence.boot_id.is_none() && age + NOTE_INTERVAL > SHORT_DOWNTIME {
            self.judge.allow_hold(HoldCause::Clock);
            self.judge.timeline.clock_lag += age;
        }
        if self.clock_evidence.boot_id.is_none_or(|last| last == clock.boot_id()) {
            return;
        }
        let true_gap = self.now.wall().since(self.clock_evidence.noted) + NOTE_INTERVAL;
        let seen_gap = clock.now(self.now).wall.since(self.clock_evidence.noted) + NOTE_INTERVAL;
        if seen_gap > SHORT_DOWNTIME {
            self.judge.allow_hold(HoldCause::Clock);
        }
        // A delay that was sent while the clock was in doubt does not count the downtime.
        if self.judge.may_hold(HoldCause::Clock) || !self.judge.timeline.clock_error.is_zero() {
            self.judge.timeline.clock_lag += true_gap;
        }
    }

    /// A new leader has its first segment on the disk.
    pub fn note_time_at_start(&mut self, host: HostId, brokers_time: Time, doubts: &Doubts) {
        let evidence = &mut self.clock_evidence;
        if std::mem::take(&mut evidence.is_damaged) {
            // The start may have had to go on from any earlier time, and then have postponed by the whole gap.
            let reached =
                if doubts.postponements.is_empty() { brokers_time } else { SimTime::default().wall() };
            self.judge.timeline.clock_lag += self.now.wall().since(reached.min(brokers_time));
        }
        evidence.boot_id = Some(self.hosts[host.0].clock.boot_id());
        evidence.noted = brokers_time;
        evidence.being_noted = (self.now, brokers_time);
    }

    /// A new store has to believe its clock, and an operator must not accept a leap that came after the
    /// decision.
    fn may_leap(&self, host: HostId) -> bool {
        self.clock_evidence.boot_id.is_some()
            && !self.hosts[host.0].clock.has_leapt()
            && !self.clients.is_accepting_clock()
    }

    /// Among replicas the other hosts show that the clock is wrong, so nobody accepts it.
    fn schedule_end_of_leap(&mut self, host: HostId, duration: Duration) {
        self.judge.allow_hold(HoldCause::Clock);
        let is_accepted = self.replicas.is_none() && self.rng.percent(20);
        let remedy = if is_accepted { Remedy::AcceptClock(host) } else { Remedy::CorrectClock(host) };
        self.schedule(self.now + duration, Event::Remedy(remedy));
    }
}

fn micros(span: Duration) -> i64 {
    span.as_micros() as i64
}
