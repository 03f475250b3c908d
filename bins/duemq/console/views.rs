//! What the page shows of the whole broker. It comes from the files, so no process has to answer.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use duemq_host::storage::FileSystem;
use duemq_model::admin::GroupReport;
use duemq_model::levels::format_delay;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_model::units::Time;
use duemq_remoting::codes::request;
use duemq_store::Disk;
use serde_json::{Value, json};

use super::{Console, history};
use crate::doctor;
use crate::sight::Sight;

/// The name, and how many bars of how many seconds.
const HORIZONS: [(&str, u32, u64); 3] = [("hour", 60, 60), ("day", 48, 1800), ("month", 30, 86_400)];
const GROUPS_SHOWN: usize = 500;

pub struct Forecast {
    value: Value,
    fresh_until: Instant,
}

impl Console {
    pub(super) fn overview(&self) -> Result<Value> {
        let sight = Sight::take(&self.options)?;
        let (state, tallies) = (&sight.state, self.runtime.tallies());
        let backlogs = sight.overdue()?;
        let findings = doctor::examine(&self.options, &sight, &backlogs)?;
        let disk = Disk::of(&FileSystem, sight.config.store.log(), sight.config.min_free_bytes)?;
        let history = self.history.lock().expect("a panic ends the process");
        let lanes = backlogs.into_iter().map(|(lane, backlog)| {
            json!({
                "lane": lane.to_string(),
                "delay": state.levels().table.delay(lane).map(format_delay),
                "braked_topic": state.brakes.of_lane(lane).map(|brake| sight.topic_name(brake.topic)),
                "paused": state.brakes.is_paused(lane),
                "scheduler": sight.processes.0.iter().find(|process| process.role == Role::Scheduler(lane)).map(|process| process.state),
                "pending": backlog.pending,
                "overdue": backlog.due[0],
                "overdue_ms": backlog.first_due.map(|due| sight.now.since(due).as_millis() as u64),
                "history": history.lanes.get(&lane).cloned().unwrap_or_default(),
            })
        });
        let tally = |tally| tallies.as_ref().map_or(0, |tallies| tallies.get(tally));
        Ok(json!({
            "broker": sight.config.broker_name,
            "version": env!("CARGO_PKG_VERSION"),
            "processes": sight.processes.0,
            "findings": findings,
        "replicas": sight.standing.as_ref().map(|standing| crate::cluster::replicas(&sight.config, standing)).unwrap_or_default(),
            "lanes": lanes.collect::<Vec<_>>(),
            "history": history.all,
            "step_ms": history::STEP.as_millis() as u64,
            "sends": tally(Counter::Sends),
            "refused": sight.processes.total(Counter::RefusedSends),
            "cancels": tally(Counter::Cancels),
            "dead_letters": sight.dead_letters().values().sum::<u64>(),
            "disk": disk,
        }))
    }

    pub(super) fn forecast(&self) -> Result<Value> {
        let mut cached = self.forecast.lock().expect("a panic ends the process");
        if let Some(forecast) = cached.as_ref().filter(|forecast| Instant::now() < forecast.fresh_until) {
            return Ok(forecast.value.clone());
        }
        let (started, sight) = (Instant::now(), Sight::take(&self.options)?);
        let end_of = |bar: u32, seconds| sight.now + bar * Duration::from_secs(seconds);
        let edges =
            HORIZONS.iter().flat_map(|&(_, bars, seconds)| (0..=bars).map(move |bar| end_of(bar, seconds)));
        let edges = Vec::from_iter(edges.collect::<BTreeSet<_>>());
        let backlogs = sight.backlogs(&edges)?;
        let due_by = |time: Time| -> u64 {
            backlogs
                .values()
                .flat_map(|backlog| &backlog.due[..edges.partition_point(|&edge| edge <= time)])
                .sum()
        };
        let horizons = HORIZONS.map(|(name, bars, seconds)| {
            let counts: Vec<_> = (0..bars)
                .map(|bar| due_by(end_of(bar + 1, seconds)) - due_by(end_of(bar, seconds)))
                .collect();
            (name, json!({ "start_ms": sight.now.millis(), "step_ms": seconds * 1000, "counts": counts }))
        });
        // It reads every timer of the month, so a large backlog is counted seldom.
        let fresh_until = Instant::now() + 20 * started.elapsed();
        Ok(cached.insert(Forecast { value: json!(BTreeMap::from(horizons)), fresh_until }).value.clone())
    }

    pub(super) fn groups(&self) -> Result<Value> {
        let sight = Sight::take(&self.options)?;
        let reports: Option<Vec<GroupReport>> = self
            .connect(&[])
            .and_then(|(mut client, _)| Ok(client.call_json(request::GROUPS, &None::<String>)?))
            .ok();
        let (lags, dead_letters) = (sight.lags(), sight.dead_letters());
        let names = sight
            .state
            .groups
            .keys()
            .chain(sight.state.offsets.keys())
            .map(String::as_str)
            .chain(dead_letters.keys().copied());
        let groups = BTreeSet::from_iter(names).into_iter().take(GROUPS_SHOWN).map(|name| {
            let topics = lags.iter().filter(|lag| lag.group == Some(name)).map(|lag| {
                json!({ "topic": lag.topic, "lag": lag.messages, "waited_ms": lag.oldest.map(|oldest| sight.now.since(oldest).as_millis() as u64) })
            });
            json!({
                "group": name,
                "members": reports.iter().flatten().find(|report| report.group == name).map(|report| report.members),
                "topics": topics.collect::<Vec<_>>(),
                "dead_letters": dead_letters.get(name).copied().unwrap_or(0),
            })
        });
        Ok(json!({ "rows": groups.collect::<Vec<_>>(), "limit": GROUPS_SHOWN }))
    }
}
