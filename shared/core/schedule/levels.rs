//! The report on every lane: what is pending, what is due next, and how late the last release was.

use std::time::Duration;

use duemq_model::admin::{HoldsReport, LaneReport, LevelReport, LevelsReport, TopicBrake};
use duemq_model::entry::IndexId;
use duemq_model::lane::Lane;
use duemq_model::link::{ENTRIES_PER_JOB, Job};
use duemq_model::metrics::Counter;
use duemq_model::state::{Brake, State};
use duemq_model::units::Time;

use super::Lanes;
use crate::context::{Context, Handled};
use crate::metadata::level_table;
use crate::reply::Reply;
use crate::session::Caller;

/// The job that reads the due times at the heads of the runs.
/// Apart from the timers, a lane's next message is at one.
pub fn next_due_job(state: &State) -> Job {
    let runs_per_lane = ENTRIES_PER_JOB / state.lanes.len().max(1);
    let ordered_lanes = state.lanes.iter().filter(|&(&lane, _)| lane != Lane::TIMER);
    let heads = ordered_lanes.flat_map(|(&lane, tickets)| {
        tickets.runs().take(runs_per_lane).map(move |run| (IndexId::Lane(lane), run.start))
    });
    Job::Times(heads.collect())
}

/// `due_times` is the outcome of `next_due_job`, and is empty if delivery has not answered.
pub fn report(context: &Context, lanes: &Lanes, caller: Caller, due_times: &[(IndexId, Time)]) -> Handled {
    let state = context.state();
    let table = &state.levels().table;
    let in_use = state.lanes_in_use();
    let level = |&lane: &Lane| LevelReport {
        level: lane.0,
        delay_ms: table.delay(lane).map(|delay| delay.as_millis() as u64),
        lane: report_lane(context, lanes, lane, due_times),
    };
    let brake = |brake: &Brake| TopicBrake {
        topic: state.topics.get(brake.topic).map(|topic| topic.name.clone()).unwrap_or_default(),
        per_second: Some(brake.per_second).filter(|&rate| rate > 0),
        lane: report_lane(context, lanes, brake.lane, due_times),
    };
    let report = LevelsReport {
        now_ms: context.time.millis(),
        levels: in_use.iter().filter(|lane| lane.is_level()).map(level).collect(),
        timers: report_lane(context, lanes, Lane::TIMER, due_times),
        brakes: state
            .brakes
            .topics
            .values()
            .filter(|brake| in_use.contains(&brake.lane))
            .map(brake)
            .collect(),
        hold: HoldsReport::of(state),
        open_transactions: state.pending_in(Lane::HALF),
        topics_being_deleted: state.deleted_topics.values().cloned().collect(),
        table: table.to_string(),
        unaccepted_table: level_table::unaccepted(context).map(ToString::to_string),
        clamped: context.metrics.get(Counter::Clamped),
        clock_held_back_ms: state.clock.held_back / 1000,
    };
    context.succeed(caller, Reply::Levels(report))
}

fn report_lane(context: &Context, lanes: &Lanes, lane: Lane, due_times: &[(IndexId, Time)]) -> LaneReport {
    let millis = |span: Duration| span.as_micros() as f64 / 1000.0;
    let pending = context.state().pending_in(lane);
    let heads = due_times.iter().filter(|(index, _)| *index == IndexId::Lane(lane));
    let next_due = heads.map(|&(_, due)| due).min().filter(|_| pending > 0);
    let activity = lanes.activity(lane);
    LaneReport {
        paused: context.state().brakes.is_paused(lane),
        pending,
        next_due_ms: next_due.map(Time::millis),
        overdue_ms: next_due.map(|due| millis(context.time.since(due))),
        last_lateness_ms: activity.last_lateness.map(millis),
        released: activity.released,
        scheduler_connected: activity.has_scheduler,
    }
}
