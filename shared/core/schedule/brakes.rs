//! Pausing, resuming and throttling.

use duemq_model::admin::{BrakeSet, SetBrake};
use duemq_model::lane::Lane;
use duemq_model::record::Record;
use duemq_model::state::{Brake, State};
use duemq_model::units::TopicId;

use super::Lanes;
use crate::context::{Context, Event, Handled};
use crate::error::{Error, Limit};
use crate::metadata::topics;
use crate::reply::Reply;
use crate::session::Caller;

pub fn set_brake(context: &mut Context, lanes: &mut Lanes, caller: Caller, request: SetBrake) -> Handled {
    let result = match request {
        SetBrake::PauseLane { lane, paused } => pause_lane(context, lane, paused)?,
        SetBrake::PauseTopic { topic, paused } => {
            brake_topic(context, lanes, &topic, |old| Brake { paused, ..old })?
        }
        SetBrake::Throttle { topic, per_second } => {
            brake_topic(context, lanes, &topic, |old| Brake { per_second, ..old })?
        }
    };
    context.succeed(caller, Reply::BrakeSet(result))
}

fn pause_lane(context: &mut Context, lane: Lane, paused: bool) -> Result<BrakeSet, Error> {
    let state = context.state();
    if lane.is_held() || !state.lanes_in_use().contains(&lane) {
        return Err(Error::NoSuchLevel(lane));
    }
    let changed = state.brakes.paused_lanes.contains(&lane) != paused;
    let held = state.pending_in(lane);
    if changed {
        log::warn!("level {lane} is {}", if paused { "paused" } else { "resumed" });
        context.journal.append_twice(&Record::Pause { lane, paused });
    }
    Ok(BrakeSet { changed, paused, per_second: None, held })
}

fn brake_topic(
    context: &mut Context,
    lanes: &mut Lanes,
    name: &str,
    change: impl FnOnce(Brake) -> Brake,
) -> Result<BrakeSet, Error> {
    let old = brake_of(context.state(), topics::find(context.state(), name)?.id).ok_or(Limit::Brakes)?;
    let new = change(old);
    let per_second = Some(new.per_second).filter(|&rate| rate > 0);
    let held = context.state().pending_in(new.lane);
    if new != old {
        let pause = if new.paused { "paused" } else { "not paused" };
        let rate = per_second.map_or("not throttled".into(), |rate| format!("throttled to {rate} a second"));
        log::warn!("the topic {name} is {pause} and {rate}");
        context.journal.append_twice(&Record::Brake(new));
        lanes.reset_throttle(new.lane);
        context.announce(Event::LanesChanged);
    }
    Ok(BrakeSet { changed: new != old, paused: new.paused, per_second, held })
}

/// The topic's brake, or one that is off in a free lane. `None` if no lane is free.
fn brake_of(state: &State, topic: TopicId) -> Option<Brake> {
    if let Some(&brake) = state.brakes.topics.get(&topic) {
        return Some(brake);
    }
    let is_free =
        |&lane: &Lane| state.pending_in(lane) == 0 && !state.brakes.of_lane(lane).is_some_and(Brake::is_on);
    Some(Brake { topic, lane: Lane::all_held().find(is_free)?, paused: false, per_second: 0 })
}
