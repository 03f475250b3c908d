//! `duemq status`: reads the processes' counter files, so it works while they are stuck.

use anyhow::{Result, ensure};
use duemq_admin::local::replica_status;
use duemq_admin::text::local_time_of_millis;
use duemq_diagnosis::holds::{ExplainedHold, ExplainedHolds};
use duemq_diagnosis::view::{ProcessList, ProcessStatus, StoreView};
use duemq_host::process::Runtime;
use duemq_model::metrics::Counter;
use duemq_model::state::HoldCause;
use indicatif::HumanBytes;
use serde::Serialize;

use super::hold::describe_holds;
use crate::options::GlobalOptions;
use crate::table::Column::{self, Left, Right};
use crate::table::{format_table, or_dash};

const COLUMNS: [Column; 7] = [
    Left("PROCESS"),
    Left("STATE"),
    Right("PID"),
    Left("SINCE"),
    Right("RESTARTS"),
    Right("MEMORY"),
    Left("DIRTY"),
];

/// The processes, and the counters that should be zero. The fields' names are part of `--json`.
#[derive(Serialize)]
struct BrokerStatus<'a> {
    processes: &'a [ProcessStatus],
    disk_full: bool,
    clock_held_back_ms: u64,
    clamped: u64,
    refused_sends: u64,
    resends: u64,
    repeated_sends: u64,
    damaged: u64,
    expired_unconsumed: u64,
    /// The causes of the holds that are in force.
    hold_causes: Vec<HoldCause>,
    /// What the log tells of those holds. It is empty if the log cannot be read.
    hold: ExplainedHolds,
}

/// Prints each process, and fails unless all are up.
pub fn run(options: &GlobalOptions) -> Result<()> {
    let config = options.config()?;
    let runtime = Runtime::of_store(&config.store);
    ensure!(
        !runtime.lanes().is_empty(),
        "no broker that this user may see has the store {}",
        config.store.root().display()
    );
    let processes = ProcessList::read(&runtime, &config);
    let (hold_causes, hold) = read_holds(options, &runtime, &processes);
    let status = BrokerStatus {
        processes: processes.all(),
        disk_full: processes.total(Counter::DiskFull) > 0,
        clock_held_back_ms: processes.total(Counter::ClockHeldBackMillis),
        clamped: processes.total(Counter::Clamped),
        refused_sends: processes.total(Counter::RefusedSends),
        resends: processes.total(Counter::Resends),
        repeated_sends: processes.total(Counter::RepeatedSends),
        damaged: processes.total(Counter::Damaged),
        expired_unconsumed: processes.total(Counter::ExpiredUnconsumed),
        hold_causes,
        hold,
    };
    options.print(&status, describe)?;
    let not_up = processes.not_up().count();
    ensure!(not_up == 0, "{not_up} of {} processes are not up", processes.all().len());
    Ok(())
}

/// The log is replayed only if there may be a hold. A follower's counters do not tell of its leader's.
fn read_holds(
    options: &GlobalOptions,
    runtime: &Runtime,
    processes: &ProcessList,
) -> (Vec<HoldCause>, ExplainedHolds) {
    let published = processes.hold_causes();
    let is_follower = replica_status(runtime).is_some_and(|status| !status.is_leader);
    if (is_follower || !published.is_empty())
        && let Ok(view) = StoreView::read(&options.broker())
    {
        let in_log = view.holds();
        return (in_log.holds.iter().map(ExplainedHold::cause).collect(), in_log);
    }
    (published, ExplainedHolds::default())
}

fn describe(status: &BrokerStatus) -> String {
    let mut paragraphs = vec![format_table(&COLUMNS, status.processes.iter().map(cells))];
    let remarks = remarks(status);
    if !remarks.is_empty() {
        paragraphs.push(remarks.join("\n"));
    }
    paragraphs.extend(describe_holds(&status.hold));
    paragraphs.join("\n\n")
}

fn cells(process: &ProcessStatus) -> Vec<String> {
    let dirty = match process.dirty_bytes.zip(process.dirty_budget) {
        Some((dirty, budget)) => format!("{} of {}", HumanBytes(dirty), HumanBytes(budget)),
        None => String::new(),
    };
    vec![
        process.name.clone(),
        process.state.name(),
        or_dash(process.pid),
        or_dash(process.since_ms.map(local_time_of_millis)),
        process.restarts.to_string(),
        or_dash(process.memory_bytes.map(HumanBytes)),
        dirty,
    ]
}

/// A line for each counter that is not zero.
fn remarks(status: &BrokerStatus) -> Vec<String> {
    let counts = [
        ("Refused sends", status.refused_sends),
        ("Levels above the table", status.clamped),
        ("Resends answered with their first result", status.resends),
        ("Repeats of a send-once key", status.repeated_sends),
        ("Damaged records met", status.damaged),
        ("Messages that expired unconsumed", status.expired_unconsumed),
    ];
    let mut remarks: Vec<_> = counts
        .iter()
        .filter(|(_, count)| *count > 0)
        .map(|(what, count)| format!("{what}: {count}"))
        .collect();
    if status.disk_full {
        remarks.push("The disk is full, and sends are refused.".into());
    }
    for cause in status.hold_causes.iter().filter(|&&cause| status.hold.of(cause).is_none()) {
        remarks.push(format!("Messages are held, as {cause}. `duemq hold` says more."));
    }
    remarks
}
