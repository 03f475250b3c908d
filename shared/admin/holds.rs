//! Asking a broker for its holds, and for what it would release if they ended.

use std::collections::BTreeMap;

use anyhow::Result;
use duemq_client::Client;
use duemq_model::admin::{EndHolds, HoldReport, HoldsReport, LevelsReport, PendingMessage};
use duemq_model::state::HoldCause;
use duemq_model::units::Time;
use duemq_remoting::codes::request;
use serde::Serialize;

use crate::pending::PendingFilter;
use crate::requests::levels_report;

/// The holds that are in force.
pub fn holds_report(client: &mut Client) -> Result<HoldsReport> {
    Ok(client.call_json(request::HOLDS, &())?)
}

/// Ends these holds, or none if any has changed since it was reported. Returns the holds that are left.
pub fn end_holds(client: &mut Client, holds: &[HoldReport]) -> Result<HoldsReport> {
    let holds = holds.iter().map(|hold| hold.id).collect();
    Ok(client.call_json(request::END_HOLDS, &EndHolds { holds })?)
}

/// What the end of some holds would do to one topic's messages. The fields' names are part of `--json`.
#[derive(Debug, Default, Serialize)]
pub struct TopicRelease {
    pub topic: String,
    /// The messages that are due, and would go out as fast as the topic's throttle lets them.
    pub at_once: u64,
    /// The messages that are due, and would wait for their topic or their level to be resumed.
    pub paused: u64,
    /// The messages that would go out at their due times.
    pub later: u64,
    /// The messages that another hold covers too.
    pub still_held: u64,
    /// The topic's throttle.
    pub per_second: Option<u32>,
}

/// Counts, by topic, what would become of the messages under the holds that are `ending`.
pub fn preview_release(client: &mut Client, ending: &[HoldReport]) -> Result<Vec<TopicRelease>> {
    let levels = levels_report(client)?;
    let filter = PendingFilter { held: true, ..PendingFilter::default() };
    let listing = filter.listing(client)?;
    let mut topics = BTreeMap::<String, TopicRelease>::new();
    filter.visit_each_once(client, listing, |pending| {
        if ending.iter().any(|hold| pending.holds.contains(&hold.id.cause)) {
            topics.entry(pending.topic.clone()).or_default().count(&pending, ending, &levels);
        }
    })?;
    let named = topics.into_iter().map(|(topic, counts)| {
        let per_second = levels.brake_of(&topic).and_then(|brake| brake.per_second);
        TopicRelease { topic, per_second, ..counts }
    });
    Ok(named.collect())
}

impl TopicRelease {
    fn count(&mut self, pending: &PendingMessage, ending: &[HoldReport], levels: &LevelsReport) {
        let ends = |cause| ending.iter().any(|hold| hold.id.cause == cause);
        let goes_by_wall_clock = ends(HoldCause::Clock) && pending.holds.contains(&HoldCause::Clock);
        let jump_ms = if goes_by_wall_clock { levels.clock_held_back_ms } else { 0 };
        let is_due = pending.due <= Time::from_millis(levels.now_ms + jump_ms);
        // The clock's hold does not keep what is due by the broker's time.
        let is_still_held = pending.holds.iter().any(|&cause| !ends(cause) && cause != HoldCause::Clock);
        if is_still_held {
            self.still_held += 1;
        } else if !is_due {
            self.later += 1;
        } else if levels.is_paused(pending) {
            self.paused += 1;
        } else {
            self.at_once += 1;
        }
    }
}
