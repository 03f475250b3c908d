//! The first view. It comes from the files, so no process of this broker has to respond to it.

use std::time::Duration;

use anyhow::Result;
use duemq_admin::requests::levels_report;
use duemq_diagnosis::doctor;
use duemq_diagnosis::replicas::{ReplicaRole, replicas_seen_locally};
use duemq_diagnosis::view::{Backlog, StoreView};
use duemq_model::lane::Lane;
use duemq_model::levels::format_delay;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use serde_json::{Value, json};

use crate::history::{LaneHistory, SAMPLE_INTERVAL};
use crate::state::ConsoleState;

/// How long a follower's overview waits for the leader.
const LEADER_TIMEOUT: Duration = Duration::from_secs(2);

/// The processes, the doctor's findings, the lanes with their history, and the main counters.
pub fn overview(console: &ConsoleState) -> Result<Value> {
    let view = StoreView::read(&console.broker)?;
    let overdue = view.overdue()?;
    let mut findings = doctor::findings(&console.broker, &view, &overdue)?;
    let disk = view.log_disk()?;
    let mut replicas = view.replica_status.as_ref().map(|status| replicas_seen_locally(&view.config, status));
    if is_leader_silent(console, &view) {
        findings.insert(0, doctor::silent_leader(&view));
        for leader in replicas.iter_mut().flatten().filter(|row| row.role == ReplicaRole::Leader) {
            leader.role = ReplicaRole::Absent;
            leader.in_sync = false;
            leader.lag_bytes = None;
        }
    }
    let metrics = console.runtime.tallies();
    let total = |counter| metrics.as_ref().map_or(0, |metrics| metrics.get(counter));
    let history = console.history();
    let lanes: Vec<_> =
        overdue.iter().map(|(&lane, backlog)| lane_row(&view, &history, lane, backlog)).collect();
    Ok(json!({
        "broker": view.config.broker_name,
        "version": env!("CARGO_PKG_VERSION"),
        "processes": view.processes.all(),
        "findings": findings,
        "hold": view.holds(),
        "replicas": replicas.unwrap_or_default(),
        "lanes": lanes,
        "history": history.all_lanes,
        "step_ms": SAMPLE_INTERVAL.as_millis() as u64,
        "sends": total(Counter::Sends),
        "refused": view.processes.total(Counter::RefusedSends),
        "cancels": total(Counter::Cancels),
        "dead_letters": view.dead_letter_counts().values().sum::<u64>(),
        "disk": disk,
    }))
}

/// Whether this is a follower whose leader leaves a request unanswered.
///
/// The files cannot tell, because the leader's shipper keeps the link alive while its ingest is frozen.
fn is_leader_silent(console: &ConsoleState, view: &StoreView) -> bool {
    let is_following =
        view.replica_status.as_ref().is_some_and(|status| !status.is_leader && status.trouble.is_none());
    // A follower passes this request on. If its own ingest is not up, the doctor says so.
    is_following
        && console
            .connect(&[], LEADER_TIMEOUT)
            .is_ok_and(|(mut client, _)| levels_report(&mut client).is_err())
}

fn lane_row(view: &StoreView, history: &LaneHistory, lane: Lane, overdue: &Backlog) -> Value {
    let state = &view.state;
    let scheduler = view.processes.all().iter().find(|process| process.role == Role::Scheduler(lane));
    json!({
        "lane": lane.to_string(),
        "delay": state.levels().table.delay(lane).map(format_delay),
        "braked_topic": state.brakes.of_lane(lane).map(|brake| view.topic_name(brake.topic)),
        "paused": state.brakes.is_paused(lane),
        "per_second": state.brakes.of_lane(lane).map(|brake| brake.per_second).filter(|&rate| rate > 0),
        "is_kept_back": view.is_braked(lane) || view.is_kept_by_hold(lane),
        "scheduler": scheduler.map(|process| process.state),
        "pending": overdue.pending,
        "overdue": overdue.due(),
        "overdue_ms": overdue.first_due.map(|due| view.now.since(due).as_millis() as u64),
        "history": history.by_lane.get(&lane).cloned().unwrap_or_default(),
    })
}
