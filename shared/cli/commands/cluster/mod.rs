//! `duemq cluster` and `duemq promote`: who leads, and changing that.

mod group_state;
mod handover;
pub mod promote;
mod retire;
mod shrink;
mod status;

use anyhow::Result;
use duemq_host::stream::resolve;

use crate::options::GlobalOptions;

/// The subcommands of `duemq cluster`.
#[derive(clap::Subcommand)]
pub enum ClusterCommand {
    /// Show each replica's role, epoch and lag. It fails if a group has no leader at work
    Status,
    /// Let another replica lead this broker's group, with no send failing
    Handover {
        /// Its address [default: any that is in sync]
        #[arg(long, value_name = "HOST:PORT")]
        to: Option<String>,
    },
    /// Let the last replica of this broker's group commit alone, until another joins it
    Shrink {
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
    /// Remove this broker's stopped group and its routes from etcd. The stores stay as they are
    Retire {
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
}

/// Runs a subcommand of `duemq cluster`.
pub fn run(options: &GlobalOptions, command: &ClusterCommand) -> Result<()> {
    let config = options.config()?;
    match command {
        ClusterCommand::Status => status::run(options, &config),
        ClusterCommand::Handover { to } => {
            let successor = to.as_deref().map(resolve).transpose()?.map(|(_, address)| address);
            handover::run(options, &config, successor)
        }
        ClusterCommand::Shrink { yes } => shrink::run(options, &config, *yes),
        ClusterCommand::Retire { yes } => retire::run(options, &config, *yes),
    }
}
