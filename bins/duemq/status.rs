//! `duemq status`: read from the processes' counter files, so it works while they are stuck.

use anyhow::{Result, ensure};
use duemq_host::process::Runtime;
use duemq_model::metrics::Counter;
use duemq_model::units::Time;
use indicatif::HumanBytes;
use serde::Serialize;

use crate::context::{Options, local_time, millis, table};
use crate::sight::{Process, Processes};

#[derive(Serialize)]
struct Status<'a> {
    processes: &'a [Process],
    disk_full: bool,
    clock_held_back_ms: u64,
    clamped: u64,
    refused_sends: u64,
    resends: u64,
    damaged: u64,
    expired_unconsumed: u64,
}

pub fn run(options: &Options) -> Result<()> {
    let config = options.config()?;
    let runtime = Runtime::of_store(&config.store);
    ensure!(
        !runtime.lanes().is_empty(),
        "no broker that this user may see has the store {}",
        config.store.root().display()
    );
    let processes = Processes::watch(&runtime, &config);
    let total = |counter| processes.total(counter);
    let status = Status {
        processes: &processes.0,
        disk_full: total(Counter::DiskFull) > 0,
        clock_held_back_ms: total(Counter::ClockHeldBackMillis),
        clamped: total(Counter::Clamped),
        refused_sends: total(Counter::RefusedSends),
        resends: total(Counter::Resends),
        damaged: total(Counter::Damaged),
        expired_unconsumed: total(Counter::ExpiredUnconsumed),
    };
    options.print(&status, describe)?;
    let unwell = status.processes.iter().filter(|process| !process.is_up()).count();
    ensure!(unwell == 0, "{unwell} of {} processes are not up", status.processes.len());
    Ok(())
}

fn describe(status: &Status) -> String {
    let rows = status.processes.iter().map(|process| {
        let dirty = process.dirty_bytes.zip(process.dirty_budget);
        vec![
            process.name.clone(),
            process.state.name(),
            process.pid.map_or("-".into(), |pid| pid.to_string()),
            process.since_ms.map_or("-".into(), |since| local_time(Time::from_millis(since))),
            process.restarts.to_string(),
            process.memory_bytes.map_or("-".into(), |bytes| HumanBytes(bytes).to_string()),
            dirty.map_or(String::new(), |(dirty, budget)| {
                format!("{} of {}", HumanBytes(dirty), HumanBytes(budget))
            }),
        ]
    });
    let mut text =
        table(&["PROCESS", "STATE", "PID", "SINCE", "RESTARTS", "MEMORY", "DIRTY"], &[0, 1, 3, 6], rows);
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
