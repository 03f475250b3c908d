//! `duemq systemd`: the helpers that the units run.

mod back_off;
mod configure;
mod drop_ins;
mod lanes;
mod reload;
mod systemctl;

use anyhow::{Context, Result};
use duemq_host::process::{Runtime, start_logging};

use crate::options::GlobalOptions;
use reload::StoreWriterRole;

/// The subcommands of `duemq systemd`.
#[derive(clap::Subcommand)]
pub enum SystemdCommand {
    /// Exit with 0 if the units have to change to follow broker.conf, else with 1
    Outdated,
    /// Make the units follow broker.conf
    Configure,
    /// Let the next ingest take a new store or address, although the last one crashed
    ForgetCrash,
    /// Keep a scheduler for each lane that ingest asks for
    Lanes,
    /// Give a unit's main process its current dirty budget
    Reload { writer: StoreWriterRole },
    /// Hold up the restart of a process that fails again and again
    BackOff { role: String },
}

/// Runs a helper. Its failure goes through the log, so that the journal has it as an error.
pub fn run(options: &GlobalOptions, command: &SystemdCommand) -> Result<()> {
    start_logging("systemd".into());
    let runtime = Runtime::from_env()
        .with_context(|| format!("only the units run this: {} is not set", Runtime::ENV))?;
    let outcome = match command {
        SystemdCommand::Outdated if configure::is_needed(options, &runtime) => Ok(()),
        SystemdCommand::Outdated => std::process::exit(1),
        SystemdCommand::Configure => configure::run(options),
        SystemdCommand::ForgetCrash => {
            configure::forget_crash(&runtime);
            Ok(())
        }
        SystemdCommand::Lanes => lanes::run(&runtime),
        SystemdCommand::Reload { writer } => reload::run(options, &runtime, *writer),
        SystemdCommand::BackOff { role } => back_off::run(&runtime, role),
    };
    if let Err(error) = outcome {
        log::error!("{error:#}");
        std::process::exit(1);
    }
    Ok(())
}
