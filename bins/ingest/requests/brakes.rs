//! Pausing, resuming and throttling.

use duemq_model::admin::{BrakeSet, SetBrake};
use duemq_model::lane::Lane;
use duemq_model::limits;
use duemq_model::record::Record;
use duemq_model::state::Brake;
use duemq_remoting::codes::result;
use duemq_remoting::{Frame, Refusal};

use super::Handled;
use crate::broker::Broker;
use crate::net::Caller;

impl Broker {
    pub(super) fn set_brake(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let set = match frame.json_body()? {
            SetBrake::PauseLane { lane, paused } => self.pause_lane(lane, paused)?,
            SetBrake::PauseTopic { topic, paused } => {
                self.brake_topic(&topic, |brake| brake.paused = paused)?
            }
            SetBrake::Throttle { topic, per_second } => {
                self.brake_topic(&topic, |brake| brake.per_second = per_second)?
            }
        };
        self.succeed_with_json(caller, &set)
    }

    fn pause_lane(&mut self, lane: Lane, paused: bool) -> Result<BrakeSet, Refusal> {
        let state = self.ledger.state();
        let (changed, held) = (state.brakes.paused_lanes.contains(&lane) != paused, state.pending_in(lane));
        if lane.is_held() || !state.lanes_in_use().contains(&lane) {
            return Err(Refusal::new(result::ERROR, format!("there is no level {lane}")));
        }
        if changed {
            log::warn!("level {lane} is {}", if paused { "paused" } else { "resumed" });
            self.append_twice(&Record::Pause { lane, paused });
        }
        Ok(BrakeSet { changed, paused, per_second: None, held })
    }

    fn brake_topic(&mut self, name: &str, change: impl FnOnce(&mut Brake)) -> Result<BrakeSet, Refusal> {
        let (topic, state) = (self.known_topic(name)?.id, self.ledger.state());
        let is_free = |&lane: &Lane| {
            state.pending_in(lane) == 0 && !state.brakes.of_lane(lane).is_some_and(Brake::is_on)
        };
        let new =
            || Some(Brake { topic, lane: Lane::all_held().find(is_free)?, paused: false, per_second: 0 });
        let Some(old) = state.brakes.topics.get(&topic).copied().or_else(new) else {
            return Err(Refusal::new(
                result::OVER_LIMIT,
                format!("{} topics have a brake, which is the limit", limits::BRAKED_TOPICS),
            ));
        };
        let (mut brake, held) = (old, state.pending_in(old.lane));
        change(&mut brake);
        let per_second = Some(brake.per_second).filter(|&rate| rate > 0);
        if brake != old {
            let rate =
                per_second.map_or("not throttled".into(), |rate| format!("throttled to {rate} a second"));
            log::warn!(
                "the topic {name} is {} and {rate}",
                if brake.paused { "paused" } else { "not paused" }
            );
            self.append_twice(&Record::Brake(brake));
            self.lanes.reset_throttle(brake.lane);
            self.needs_tick = true;
        }
        Ok(BrakeSet { changed: brake != old, paused: brake.paused, per_second, held })
    }
}
