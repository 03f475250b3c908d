//! `duemq levels`: shows each level's state, or changes the level table.

mod set;
mod show;

use anyhow::Result;

use crate::brokers::BrokerConnections;
use crate::options::GlobalOptions;

/// The subcommands of `duemq levels`.
#[derive(clap::Subcommand)]
pub enum LevelsCommand {
    /// Change the level table while the broker runs. Pending messages keep their due times
    Set {
        /// Every level's delay, as in "1s 5s 10s 30s 1m"
        #[arg(required = true)]
        table: Vec<String>,
        /// Allow a level to get another delay, or to go
        #[arg(long)]
        remap: bool,
    },
}

/// Runs a subcommand, or without one, shows the levels.
pub fn run(options: &GlobalOptions, command: Option<LevelsCommand>) -> Result<()> {
    let mut brokers = BrokerConnections::open(options, None)?;
    match command {
        Some(LevelsCommand::Set { table, remap }) => {
            set::run(options, &mut brokers, &table.join(" ").parse()?, remap)?
        }
        None => show::run(options, &mut brokers)?,
    }
    brokers.finish(options)
}
