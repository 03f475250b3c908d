//! duemq's own requests, which its command line makes.

use std::time::Duration;

use duemq_model::admin::{ClockAccepted, LaneReport, LevelReport, LevelsReport, TopicBrake};
use duemq_model::entry::IndexId;
use duemq_model::lane::Lane;
use duemq_model::link::{ENTRIES_PER_JOB, Job};
use duemq_model::metrics::Counter;
use duemq_model::segment::FORMAT;
use duemq_model::units::Time;
use duemq_remoting::Refusal;
use duemq_remoting::codes::result;

use super::Handled;
use crate::broker::Broker;
use crate::net::Caller;
use crate::waiting::Ask;

impl Broker {
    pub(super) fn levels(&mut self, caller: Caller) -> Handled {
        self.defer(caller, Ask::Levels)
    }

    /// Apart from the timers, the next message of a lane is at the head of one of its runs.
    pub(super) fn next_due_job(&self) -> Job {
        let lanes = &self.ledger.state().lanes;
        let share = ENTRIES_PER_JOB / lanes.len().max(1);
        let heads = lanes.iter().filter(|&(&lane, _)| lane != Lane::TIMER).flat_map(|(&lane, state)| {
            state.runs().take(share).map(move |run| (IndexId::Lane(lane), run.start))
        });
        Job::Times(heads.collect())
    }

    pub(super) fn answer_levels(&mut self, caller: Caller, due_times: &[(IndexId, Time)]) {
        let (state, now) = (self.ledger.state(), self.clock.now());
        let millis = |span: Duration| span.as_micros() as f64 / 1000.0;
        let report = |lane: Lane| {
            let pending = state.pending_in(lane);
            let next_due = due_times
                .iter()
                .filter(|(of, _)| *of == IndexId::Lane(lane) && pending > 0)
                .map(|&(_, due)| due)
                .min();
            let scheduler = self.lanes.get(lane);
            LaneReport {
                paused: state.brakes.is_paused(lane),
                pending,
                next_due_ms: next_due.map(Time::millis),
                overdue_ms: next_due.map(|due| millis(now.since(due))),
                last_lateness_ms: scheduler.and_then(|scheduler| scheduler.last_lateness).map(millis),
                released: scheduler.map_or(0, |scheduler| scheduler.released),
                scheduler_connected: scheduler.is_some_and(|scheduler| scheduler.seat.is_taken()),
            }
        };
        let (table, in_use) = (&state.levels().table, state.lanes_in_use());
        let level = |&lane: &Lane| LevelReport {
            level: lane.0,
            delay_ms: table.delay(lane).map(|delay| delay.as_millis() as u64),
            lane: report(lane),
        };
        let brakes = state.brakes.topics.values().filter(|brake| in_use.contains(&brake.lane)).map(|brake| {
            TopicBrake {
                topic: state.topics.get(brake.topic).map(|topic| topic.name.clone()).unwrap_or_default(),
                per_second: Some(brake.per_second).filter(|&rate| rate > 0),
                lane: report(brake.lane),
            }
        });
        let levels = LevelsReport {
            now_ms: now.millis(),
            levels: in_use.iter().filter(|lane| lane.is_level()).map(level).collect(),
            timers: report(Lane::TIMER),
            brakes: brakes.collect(),
            open_transactions: state.pending_in(Lane::HALF),
            topics_being_deleted: state.deleted_topics.values().cloned().collect(),
            table: table.to_string(),
            unaccepted_table: self.unaccepted_table().map(ToString::to_string),
            clamped: self.pulse.metrics.get(Counter::Clamped),
            clock_held_back_ms: self.clock.held_back().as_millis() as i64,
        };
        let _ = self.succeed_with_json(caller, &levels);
    }

    /// The answer is the format that it had.
    pub(super) fn upgrade_store(&mut self, caller: Caller) -> Handled {
        let old = self.ledger.format();
        if old < FORMAT {
            self.ledger.upgrade().map_err(|error| Refusal::new(result::ERROR, format!("{error:#}")))?;
            log::warn!(
                "the store has format {FORMAT} now, and a duemq that knows only format {old} will refuse it"
            );
        }
        self.succeed_with_json(caller, &old)
    }

    pub(super) fn accept_clock(&mut self, caller: Caller) -> Handled {
        let step = self.clock.held_back();
        if step.is_zero() {
            return Err(Refusal::new(
                result::ERROR,
                "the broker follows the clock already: there is no step to accept",
            ));
        }
        log::warn!("the clock's step of {} s is accepted, and what is due by it is released", step.as_secs());
        self.clock.accept();
        self.log_clock();
        self.succeed_with_json(caller, &ClockAccepted { stepped_ms: step.as_millis() as i64 })
    }
}
