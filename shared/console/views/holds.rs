//! All that keeps due messages back: the broker's holds, and the operator's pauses and throttles.

use anyhow::Result;
use duemq_diagnosis::view::StoreView;
use serde_json::{Value, json};

use crate::state::ConsoleState;

/// The holds, and each brake that is on with the number of due messages that it keeps back.
pub fn holds(console: &ConsoleState) -> Result<Value> {
    let view = StoreView::read(&console.broker)?;
    let brakes = &view.state.brakes;
    let backlogs = view.backlogs(&[view.now])?;
    let levels = brakes.paused_lanes.iter().map(|lane| {
        let kept_back = backlogs.get(lane).map_or(0, |backlog| backlog.due());
        json!({ "level": lane.to_string(), "paused": true, "per_second": null, "kept_back": kept_back })
    });
    let topics = brakes.topics.values().filter(|brake| brake.is_on()).map(|brake| {
        json!({
            "topic": view.topic_name(brake.topic),
            "paused": brake.paused,
            "per_second": Some(brake.per_second).filter(|&rate| rate > 0),
            "kept_back": view.state.pending_in(brake.lane),
        })
    });
    Ok(json!({ "hold": view.holds(), "brakes": Vec::from_iter(levels.chain(topics)) }))
}
