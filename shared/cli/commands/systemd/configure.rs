//! Keeps the units in step with `broker.conf`, at the moments when ingest is about to read it.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use duemq_admin::text::shell_quote;
use duemq_host::config::Config;
use duemq_host::process::Runtime;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_store::if_found;

use super::drop_ins::{self, DropIn};
use super::systemctl::systemctl;
use crate::options::GlobalOptions;

/// Whether the units differ from `broker.conf`, and may be changed now.
///
/// This runs as the broker's user, so that root reads nothing that the broker wrote.
pub fn is_needed(options: &GlobalOptions, runtime: &Runtime) -> bool {
    // Ingest runs, or has crashed. Either way it keeps its store and addresses.
    if runtime.watch(Role::Ingest).is_some_and(|counters| counters.get(Counter::Pid) != 0) {
        return false;
    }
    // Ingest reports a broken file, and goes on with its last settings.
    let Ok(config) = options.broker().config_on_disk() else { return false };
    for directory in drop_ins::other_directories(&config) {
        if directory.try_exists().is_ok_and(|exists| !exists) {
            let path = shell_quote(&directory.to_string_lossy());
            log::error!("the store needs a directory: install -d -o duemq -g duemq -m 700 {path}");
        }
    }
    // `run` reports an error, which also marks the unit as failed.
    !changes(&config).is_ok_and(|changes| changes.is_empty())
}

/// Lets the units change although the last ingest crashed.
///
/// Otherwise a broker whose disk has died could never be moved to another.
pub fn forget_crash(runtime: &Runtime) {
    if let Some(counters) = runtime.watch(Role::Ingest).filter(|counters| !counters.owner_is_alive()) {
        counters.set(Counter::Pid, 0);
    }
}

/// Writes the drop-ins that differ, and restarts their units.
pub fn run(options: &GlobalOptions) -> Result<()> {
    let changes = changes(&options.broker().config_on_disk()?)?;
    for drop_in in &changes {
        write(drop_in).with_context(|| format!("cannot write {}", path(drop_in).display()))?;
    }
    systemctl(&["daemon-reload"])?;
    for DropIn { unit, .. } in changes {
        log::info!("{unit} has new settings from broker.conf");
        // Units that are about to start, as ingest is, are left alone.
        systemctl(&["try-restart", &unit.replace("@.", "@*.")])?;
    }
    Ok(())
}

/// The drop-ins that are not on the disk as `config` wants them.
fn changes(config: &Config) -> Result<Vec<DropIn>> {
    let differs = |drop_in: &DropIn| fs::read_to_string(path(drop_in)).ok() != drop_in.text;
    Ok(drop_ins::of(config)?.into_iter().filter(differs).collect())
}

fn write(drop_in: &DropIn) -> std::io::Result<()> {
    let path = path(drop_in);
    let Some(text) = &drop_in.text else {
        if_found(fs::remove_file(path))?;
        return Ok(());
    };
    if let Some(directory) = path.parent() {
        fs::create_dir_all(directory)?;
    }
    fs::write(path, text)
}

/// The drop-in's file. Its name sorts before an operator's drop-ins, which therefore win.
fn path(drop_in: &DropIn) -> PathBuf {
    format!("/run/systemd/system/{}.d/00-broker.conf", drop_in.unit).into()
}
