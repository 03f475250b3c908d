//! `duemq status`: read from the processes' counter files, so it works while they are stuck.

use std::time::Duration;

use anyhow::{Result, ensure};
use duemq::process::{Counter, Counters, Role, Runtime};
use duemq::units::{Time, micros_since_boot};
use indicatif::HumanBytes;
use serde::Serialize;

use crate::context::{Options, local_time, millis, table};

/// Several missed beats.
const STUCK_AFTER: Duration = Duration::from_secs(3);

#[derive(Serialize)]
struct Status {
    processes: Vec<Process>,
    disk_full: bool,
    clock_held_back_ms: u64,
    clamped: u64,
    refused_sends: u64,
    resends: u64,
    damaged: u64,
    expired_unconsumed: u64,
}

#[derive(Serialize)]
struct Process {
    name: String,
    state: &'static str,
    pid: Option<u64>,
    started_ms: Option<u64>,
    restarts: u64,
    dirty_bytes: Option<u64>,
    dirty_budget: Option<u64>,
}

pub fn run(options: &Options) -> Result<()> {
    let config = options.config()?;
    let runtime = Runtime::of_store(&config.store);
    ensure!(
        !runtime.lanes().is_empty(),
        "no broker that this user may see has the store {}",
        config.store.root().display()
    );
    let roles: Vec<_> = Role::all(runtime.lanes()).map(|role| (role, runtime.watch(role))).collect();
    let total = |counter| {
        roles.iter().flat_map(|(_, counters)| counters).map(|counters| counters.get(counter)).sum::<u64>()
    };
    let status = Status {
        processes: roles.iter().map(|(role, counters)| process(*role, counters.as_ref())).collect(),
        disk_full: total(Counter::DiskFull) > 0,
        clock_held_back_ms: total(Counter::ClockHeldBackMillis),
        clamped: total(Counter::Clamped),
        refused_sends: total(Counter::RefusedSends),
        resends: total(Counter::Resends),
        damaged: total(Counter::Damaged),
        expired_unconsumed: total(Counter::ExpiredUnconsumed),
    };
    options.print(&status, describe)?;
    let unwell = status.processes.iter().filter(|process| process.state != "up").count();
    ensure!(unwell == 0, "{unwell} of {} processes are not up", status.processes.len());
    Ok(())
}

fn process(role: Role, counters: Option<&Counters>) -> Process {
    let alive = counters.filter(|counters| counters.owner_is_alive());
    let get = |counter| alive.map(|counters| counters.get(counter));
    let state = match get(Counter::LastBeat).map(|beat| Time(micros_since_boot()).since(Time(beat as i64))) {
        None => "down",
        Some(silence) if silence >= STUCK_AFTER => "stuck",
        Some(_) if get(Counter::Ready) == Some(1) => "up",
        Some(_) if role == Role::Ingest => "recovering",
        Some(_) => "waiting",
    };
    let dirty_budget = get(Counter::DirtyBudget).filter(|&budget| budget > 0);
    Process {
        name: role.to_string(),
        state,
        pid: get(Counter::Pid),
        started_ms: get(Counter::StartedMillis),
        restarts: counters.map_or(0, |counters| counters.get(Counter::Starts).saturating_sub(1)),
        dirty_bytes: dirty_budget.and(get(Counter::DirtyBytes)),
        dirty_budget,
    }
}

fn describe(status: &Status) -> String {
    let rows = status.processes.iter().map(|process| {
        let dirty = process.dirty_bytes.zip(process.dirty_budget);
        vec![
            process.name.clone(),
            process.state.into(),
            process.pid.map_or("-".into(), |pid| pid.to_string()),
            process.started_ms.map_or("-".into(), |started| local_time(Time::from_millis(started as i64))),
            process.restarts.to_string(),
            dirty.map_or(String::new(), |(dirty, budget)| {
                format!("{} of {}", HumanBytes(dirty), HumanBytes(budget))
            }),
        ]
    });
    let mut text = table(&["PROCESS", "STATE", "PID", "SINCE", "RESTARTS", "DIRTY"], &[0, 1, 3, 5], rows);
    let counts = [
        (status.refused_sends, "Refused sends"),
        (status.clamped, "Levels above the table"),
        (status.resends, "Resends answered with their first result"),
        (status.damaged, "Damaged records met"),
        (status.expired_unconsumed, "Messages that expired unconsumed"),
    ];
    let mut notes: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{what}: {count}"))
        .collect();
    notes.extend(status.disk_full.then(|| "The disk is full, and sends are refused.".into()));
    let step = millis(status.clock_held_back_ms as f64);
    notes.extend(
        (status.clock_held_back_ms > 0)
            .then(|| format!("The clock has leapt {step} ahead and is not followed.")),
    );
    if !notes.is_empty() {
        text += &format!("\n\n{}", notes.join("\n"));
    }
    text
}
