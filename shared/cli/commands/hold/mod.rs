//! `duemq hold`: what the broker does not release because it is in doubt, and ending that.

mod end;
mod show;

use anyhow::Result;

use crate::options::GlobalOptions;
use end::EndArgs;

pub use show::describe_holds;

/// The subcommands of `duemq hold`.
#[derive(clap::Subcommand)]
pub enum HoldCommand {
    /// Say what the holds keep back, ask, and release it. Pauses and throttles apply
    End(EndArgs),
}

/// Shows the holds, or ends them.
pub fn run(options: &GlobalOptions, command: Option<HoldCommand>) -> Result<()> {
    match command {
        None => show::run(options),
        Some(HoldCommand::End(args)) => end::run(options, &args),
    }
}
