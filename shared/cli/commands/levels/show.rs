//! `duemq levels`: each lane's delay, pending messages, next due time and lateness.

use std::time::Duration;

use anyhow::Result;
use duemq_admin::pending::next_timer_due;
use duemq_admin::requests::levels_report;
use duemq_admin::text::{format_millis, local_time_of_millis};
use duemq_client::Client;
use duemq_diagnosis::holds::ExplainedHolds;
use duemq_model::admin::{LaneReport, LevelsReport};
use duemq_model::levels::{LevelTable, format_delay};

use crate::brokers::BrokerConnections;
use crate::commands::hold::describe_holds;
use crate::options::GlobalOptions;
use crate::table::Column::{self, Left, Right};
use crate::table::{format_table, or_dash};

const LEVEL_COLUMNS: [Column; 7] = [
    Right("LEVEL"),
    Right("DELAY"),
    Right("PENDING"),
    Left("NEXT DUE"),
    Right("RELEASED"),
    Right("LATENESS"),
    Left(""),
];
const BRAKE_COLUMNS: [Column; 7] = [
    Left("BRAKED TOPIC"),
    Right("THROTTLE"),
    Right("HELD"),
    Left("DUE SINCE"),
    Right("RELEASED"),
    Right("LATENESS"),
    Left(""),
];
/// A level whose next message has been due for this long is marked as overdue.
const OVERDUE_AFTER_MS: f64 = 1000.0;

/// Prints the levels of each broker.
pub fn run(options: &GlobalOptions, brokers: &mut BrokerConnections) -> Result<()> {
    let duemq = options.broker().command_prefix();
    for report in brokers.ask_each(|broker| report_with_next_timer(&mut broker.client))? {
        options.print(&report, |report| report.label("\n", describe(&report.value, &duemq)))?;
    }
    Ok(())
}

/// Ingest does not know which timer is due first, so a listing has to tell.
fn report_with_next_timer(client: &mut Client) -> Result<LevelsReport> {
    let mut report = levels_report(client)?;
    // Without delivery there is no due time, as for the levels.
    if report.timers.pending > 0
        && let Ok(Some(due)) = next_timer_due(client)
    {
        report.timers.next_due_ms = Some(due.millis());
        report.timers.overdue_ms = Some((report.now_ms - due.millis()).max(0) as f64);
    }
    Ok(report)
}

/// `duemq` is how a suggested command begins.
fn describe(report: &LevelsReport, duemq: &str) -> String {
    let mut rows = Vec::new();
    for level in &report.levels {
        let delay = level.delay_ms.map(Duration::from_millis).map_or("removed".into(), format_delay);
        rows.push(cells(level.level.to_string(), delay, &level.lane, false));
    }
    rows.push(cells("timer".into(), "any".into(), &report.timers, false));
    let mut parts = vec![format_table(&LEVEL_COLUMNS, rows)];
    if !report.brakes.is_empty() {
        let rows = report.brakes.iter().map(|brake| {
            let throttle = or_dash(brake.per_second.map(|rate| format!("{rate}/s")));
            cells(brake.topic.clone(), throttle, &brake.lane, true)
        });
        parts.push(format_table(&BRAKE_COLUMNS, rows));
    }
    parts.extend(describe_holds(&ExplainedHolds::new(&report.hold, duemq)));
    parts.extend(remarks(report));
    parts.join("\n\n")
}

/// `is_brake` marks the lane of a topic's brake, whose messages are overdue on purpose.
fn cells(name: String, setting: String, lane: &LaneReport, is_brake: bool) -> Vec<String> {
    let overdue_ms = lane.overdue_ms.filter(|&overdue| overdue > 0.0);
    let note = if lane.paused {
        "paused"
    } else if !lane.scheduler_connected {
        "its scheduler is down"
    } else if !is_brake && overdue_ms.is_some_and(|overdue| overdue >= OVERDUE_AFTER_MS) {
        "overdue"
    } else if lane.pending > 0 && lane.next_due_ms.is_none() {
        "not indexed yet, or delivery is down"
    } else {
        ""
    };
    vec![
        name,
        setting,
        lane.pending.to_string(),
        or_dash(lane.next_due_ms.map(local_time_of_millis)),
        lane.released.to_string(),
        or_dash(overdue_ms.or(lane.last_lateness_ms).map(format_millis)),
        note.into(),
    ]
}

/// The paragraphs under the tables.
fn remarks(report: &LevelsReport) -> Vec<String> {
    let mut remarks = Vec::new();
    if let open @ 1.. = report.open_transactions {
        remarks.push(format!("Transactions that are neither committed nor rolled back: {open}."));
    }
    if !report.topics_being_deleted.is_empty() {
        let topics = report.topics_being_deleted.join(", ");
        remarks.push(format!("The pending messages of these deleted topics are being cancelled: {topics}."));
    }
    if let clamped @ 1.. = report.clamped {
        remarks.push(format!("{clamped} sends asked for a level above the table and got the highest."));
    }
    if let Some(Ok(file)) = report.unaccepted_table.as_deref().map(str::parse::<LevelTable>)
        && let Ok(in_force) = report.table.parse()
    {
        remarks.push(format!(
            "WARNING: the setting messageDelayLevel is not applied, \
             because it changes what levels mean:\n  {}\n\
             Undo the edit, or accept it with: duemq levels set --remap \"{file}\"",
            file.changes_from(&in_force).join("\n  ")
        ));
    }
    remarks
}
