//! `systemctl reload`. A running process cannot see a new drop-in, but this command starts under it.

use std::env;

use anyhow::{Context, Result};
use duemq_host::config::DirtyBudget;
use duemq_host::process::Runtime;
use duemq_model::link::Role;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::options::GlobalOptions;

/// A process that writes to the store, and so has a dirty budget.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum StoreWriterRole {
    Ingest,
    Dispatcher,
}

/// Publishes the unit's present dirty budget, and signals its main process to read that.
pub fn run(options: &GlobalOptions, runtime: &Runtime, writer: StoreWriterRole) -> Result<()> {
    let main = env::var("MAINPID").ok().and_then(|pid| pid.parse().ok()).filter(|&pid| pid > 0);
    let main = Pid::from_raw(main.context("the unit has no main process")?);
    let role = match writer {
        StoreWriterRole::Ingest => Role::Ingest,
        StoreWriterRole::Dispatcher => Role::Dispatcher,
    };
    let budget = budget(options, writer).context("the dirty budget stays as it is")?;
    runtime.publish_budget(role, budget)?;
    kill(main, Signal::SIGHUP).with_context(|| format!("cannot signal {role}"))
}

/// The budget in the unit's environment, or else the one in `broker.conf`.
fn budget(options: &GlobalOptions, writer: StoreWriterRole) -> Result<DirtyBudget> {
    Ok(match (DirtyBudget::from_env()?, writer) {
        (Some(budget), _) => budget,
        (None, StoreWriterRole::Ingest) => options.broker().config_on_disk()?.ingest_dirty,
        (None, StoreWriterRole::Dispatcher) => options.broker().config_on_disk()?.dispatcher_dirty,
    })
}
