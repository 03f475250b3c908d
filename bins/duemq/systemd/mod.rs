//! `duemq systemd`: the helpers that the units run.

mod back_off;
mod configure;
mod drop_ins;
mod lanes;
mod reload;

use std::process;

use anyhow::{Context, Result, ensure};
use duemq_host::process::{Runtime, start_logging};

use crate::context::Options;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Exit with 0 if the units have to change to follow broker.conf, else with 1
    Outdated,
    /// Make the units follow broker.conf
    Configure,
    /// Let the next ingest take a new store or address, although the last one crashed
    ForgetCrash,
    /// Keep a scheduler for each lane that ingest asks for
    Lanes,
    /// Give a unit's main process its current dirty budget
    Reload { writer: reload::Writer },
    /// Hold up the restart of a process that fails again and again
    BackOff { role: String },
}

pub fn run(options: &Options, command: &Command) -> Result<()> {
    start_logging("systemd".into());
    let runtime = Runtime::from_env()
        .with_context(|| format!("only the units run this: {} is not set", Runtime::ENV))?;
    let outcome = match command {
        Command::Outdated if configure::is_needed(options, &runtime) => Ok(()),
        Command::Outdated => process::exit(1),
        Command::Configure => configure::run(options),
        Command::ForgetCrash => {
            configure::forget_crash(&runtime);
            Ok(())
        }
        Command::Lanes => lanes::run(&runtime),
        Command::Reload { writer } => reload::run(options, &runtime, *writer),
        Command::BackOff { role } => back_off::run(&runtime, role),
    };
    // Through the log, so that the journal has it as an error.
    if let Err(error) = outcome {
        log::error!("{error:#}");
        process::exit(1);
    }
    Ok(())
}

/// Queues jobs without waiting for them, since they may be ordered after the caller's own.
fn systemctl(arguments: &[&str]) -> Result<()> {
    let output = process::Command::new("systemctl")
        .arg("--no-block")
        .args(arguments)
        // systemctl would send its own exit status to the caller's supervisor.
        .env_remove("NOTIFY_SOCKET")
        .output()
        .context("cannot run systemctl")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "systemctl {}: {}", arguments.join(" "), complaint.trim());
    Ok(())
}
