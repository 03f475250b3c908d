//! `duemq upgrade-store`: the one step after which an older duemq no longer opens the store.

use anyhow::{Result, ensure};
use duemq_admin::connection::connect;
use duemq_admin::local::existing_store;
use duemq_diagnosis::view::ProcessList;
use duemq_host::config::Config;
use duemq_host::process::Runtime;
use duemq_model::segment::FORMAT;
use duemq_remoting::codes::request;
use serde_json::json;

use crate::options::GlobalOptions;
use crate::prompt::confirm;

/// The arguments of `duemq upgrade-store`.
#[derive(clap::Args)]
pub struct UpgradeStoreArgs {
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

/// Has the running broker give its store the newest format, unless it has that already.
pub fn run(options: &GlobalOptions, UpgradeStoreArgs { yes }: &UpgradeStoreArgs) -> Result<()> {
    let config = options.config()?;
    let mut old_format = existing_store(&config)?.format()?;
    if old_format < FORMAT {
        check_processes_know_the_format(&config)?;
        if !yes {
            confirm(&format!("give the store format {FORMAT}, which older versions of duemq refuse"))?;
        }
        old_format = connect(&config)?.call_json(request::UPGRADE_STORE, &())?;
    }
    let is_changed = old_format < FORMAT;
    let when = if is_changed { "now" } else { "already" };
    let report = json!({ "changed": is_changed, "format": FORMAT });
    options.print(&report, |_| format!("The store has format {FORMAT} {when}."))
}

fn check_processes_know_the_format(config: &Config) -> Result<()> {
    for process in ProcessList::read(&Runtime::of_store(&config.store), config).all() {
        let is_older = process.known_format().is_some_and(|known| known < FORMAT);
        ensure!(!is_older, "{} is an older duemq: restart it first", process.name);
    }
    Ok(())
}
