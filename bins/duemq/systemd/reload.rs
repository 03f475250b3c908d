//! `systemctl reload`. A running process cannot see a new drop-in, but this command starts under it.

use std::env;

use anyhow::{Context, Result};
use duemq_host::config::DirtyBudget;
use duemq_host::process::Runtime;
use duemq_model::link::Role;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::context::Options;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Writer {
    Ingest,
    Dispatcher,
}

pub fn run(options: &Options, runtime: &Runtime, writer: Writer) -> Result<()> {
    let main = env::var("MAINPID").ok().and_then(|pid| pid.parse().ok()).filter(|&pid| pid > 0);
    let main = Pid::from_raw(main.context("the unit has no main process")?);
    let role = match writer {
        Writer::Ingest => Role::Ingest,
        Writer::Dispatcher => Role::Dispatcher,
    };
    let budget = budget(options, writer).context("the dirty budget stays as it is")?;
    runtime.publish_budget(role, budget)?;
    kill(main, Signal::SIGHUP).with_context(|| format!("cannot signal {role}"))
}

fn budget(options: &Options, writer: Writer) -> Result<DirtyBudget> {
    Ok(match (DirtyBudget::from_env()?, writer) {
        (Some(budget), _) => budget,
        (None, Writer::Ingest) => options.config_file()?.ingest_dirty,
        (None, Writer::Dispatcher) => options.config_file()?.dispatcher_dirty,
    })
}
