//! `duemq upgrade-store`: the one step after which an older duemq no longer opens the store.

use anyhow::{Result, ensure};
use duemq_host::process::Runtime;
use duemq_host::storage::{FileSystem, file_system};
use duemq_model::segment::FORMAT;
use duemq_remoting::codes::request;
use serde_json::json;

use crate::context::{Options, confirm, connect};
use crate::sight::Processes;

#[derive(clap::Args)]
pub struct Arguments {
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

pub fn run(options: &Options, Arguments { yes }: &Arguments) -> Result<()> {
    let config = options.config()?;
    ensure!(
        config.store.inspect(&file_system())?.is_some(),
        "there is no store in {}",
        config.store.root().display()
    );
    let mut old = config.store.format(&FileSystem)?;
    if old < FORMAT {
        for process in Processes::watch(&Runtime::of_store(&config.store), &config).0 {
            ensure!(
                process.known_format().is_none_or(|known| known >= FORMAT),
                "{} is an older duemq: restart it first",
                process.name
            );
        }
        if !yes {
            confirm(&format!("give the store format {FORMAT}, which older versions of duemq refuse"))?;
        }
        old = connect(&config)?.call_json(request::UPGRADE_STORE, &())?;
    }
    options.print(&json!({ "changed": old < FORMAT, "format": FORMAT }), |_| {
        format!("The store has format {FORMAT} {}.", if old < FORMAT { "now" } else { "already" })
    })
}
