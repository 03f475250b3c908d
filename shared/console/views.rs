//! What the page shows. The overview comes from the files, so no process has to respond to it.

use std::collections::BTreeSet;
use std::env;

use anyhow::{Result, ensure};
use duemq_admin::dead_letters::DeadLetterSelection;
use duemq_admin::pending::PendingFilter;
use duemq_admin::requests::group_reports;
use duemq_diagnosis::doctor;
use duemq_diagnosis::replicas::replicas_seen_locally;
use duemq_diagnosis::view::{Backlog, StoreView, TopicLag};
use duemq_model::lane::Lane;
use duemq_model::levels::format_delay;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::history::{LaneHistory, SAMPLE_INTERVAL};
use crate::state::ConsoleState;

const MESSAGE_ROWS_MAX: usize = 100;
const GROUP_ROWS_MAX: usize = 500;
const TOPIC_ROWS_MAX: usize = 200;

/// The query of `GET /api/topics`.
#[derive(Deserialize)]
pub struct TopicQuery {
    /// A part of the topic's name.
    #[serde(default)]
    topic: String,
}

/// The query of `GET /api/pending`.
#[derive(Deserialize)]
pub struct PendingQuery {
    topic: Option<String>,
    key: Option<String>,
    tag: Option<String>,
    level: Option<String>,
    #[serde(default)]
    held: bool,
}

/// The query of `GET /api/dead-letters`.
#[derive(Deserialize)]
pub struct DeadLetterQuery {
    group: String,
}

/// The processes, the doctor's findings, the lanes with their history, and the main counters.
pub fn overview(console: &ConsoleState) -> Result<Value> {
    let view = StoreView::read(&console.broker)?;
    let overdue = view.overdue()?;
    let findings = doctor::findings(&console.broker, &view, &overdue)?;
    let disk = view.log_disk()?;
    let replicas = view.replica_status.as_ref().map(|status| replicas_seen_locally(&view.config, status));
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

fn lane_row(view: &StoreView, history: &LaneHistory, lane: Lane, overdue: &Backlog) -> Value {
    let state = &view.state;
    let scheduler = view.processes.all().iter().find(|process| process.role == Role::Scheduler(lane));
    json!({
        "lane": lane.to_string(),
        "delay": state.levels().table.delay(lane).map(format_delay),
        "braked_topic": state.brakes.of_lane(lane).map(|brake| view.topic_name(brake.topic)),
        "paused": state.brakes.is_paused(lane),
        "scheduler": scheduler.map(|process| process.state),
        "pending": overdue.pending,
        "overdue": overdue.due(),
        "overdue_ms": overdue.first_due.map(|due| view.now.since(due).as_millis() as u64),
        "history": history.by_lane.get(&lane).cloned().unwrap_or_default(),
    })
}

/// The accounts of the topics that match. Those that hold most come first.
pub fn topics(console: &ConsoleState, TopicQuery { topic }: TopicQuery) -> Result<Value> {
    let reports = StoreView::read(&console.broker)?.topic_reports();
    let rows: Vec<_> =
        reports.iter().filter(|report| report.topic.contains(&topic)).take(TOPIC_ROWS_MAX).collect();
    Ok(json!({ "rows": rows, "limit": TOPIC_ROWS_MAX }))
}

/// Each consumer group with its lag and dead letters, and its members if ingest tells them.
pub fn groups(console: &ConsoleState) -> Result<Value> {
    let view = StoreView::read(&console.broker)?;
    let reports =
        console.connect(&[]).and_then(|(mut client, _)| group_reports(&mut client)).unwrap_or_default();
    let lags = view.lags();
    let dead_letters = view.dead_letter_counts();

    let mut names: BTreeSet<&str> = dead_letters.keys().copied().collect();
    names.extend(view.state.groups.keys().chain(view.state.offsets.keys()).map(String::as_str));
    let row = |name: &str| {
        let topics: Vec<_> = lags.iter().filter(|lag| lag.group == Some(name)).map(lag_row).collect();
        json!({
            "group": name,
            "members": reports.iter().find(|report| report.group == name).map(|report| report.members),
            "topics": topics,
            "dead_letters": dead_letters.get(name).copied().unwrap_or(0),
        })
    };
    let rows: Vec<_> = names.into_iter().take(GROUP_ROWS_MAX).map(row).collect();
    Ok(json!({ "rows": rows, "limit": GROUP_ROWS_MAX }))
}

fn lag_row(lag: &TopicLag) -> Value {
    let waited_ms = lag.age.map(|age| age.as_millis() as u64);
    json!({ "topic": lag.topic, "lag": lag.messages, "leased": lag.leased, "waited_ms": waited_ms })
}

/// The soonest due of the pending messages that match.
pub fn pending(
    console: &ConsoleState,
    PendingQuery { topic, key, tag, level, held }: PendingQuery,
) -> Result<Value> {
    ensure!(topic.is_some() || key.is_none(), "a key needs its topic");
    let level = level.map(|level| level.parse().map_err(anyhow::Error::msg)).transpose()?;
    let limit = Some(MESSAGE_ROWS_MAX as u64);
    let filter = PendingFilter { topic, key, tag, level, held, limit, ..PendingFilter::default() };
    let (mut client, address) = console.connect(&[Role::Delivery])?;
    let rows = filter.rows(&mut client, address)?;
    Ok(json!({ "rows": rows, "limit": MESSAGE_ROWS_MAX }))
}

/// A group's oldest dead letters.
pub fn dead_letters(console: &ConsoleState, DeadLetterQuery { group }: DeadLetterQuery) -> Result<Value> {
    let (mut client, _) = console.connect(&[Role::Delivery])?;
    let rows = DeadLetterSelection { group: &group, id: None }.oldest(&mut client, MESSAGE_ROWS_MAX)?;
    Ok(json!({ "rows": rows, "limit": MESSAGE_ROWS_MAX }))
}
