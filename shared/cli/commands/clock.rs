//! `duemq clock`: dealing with a leap of the wall clock.

use anyhow::Result;
use duemq_admin::text::format_millis;
use duemq_model::admin::ClockAccepted;
use duemq_remoting::codes::request;

use crate::options::GlobalOptions;

/// The subcommands of `duemq clock`.
#[derive(clap::Subcommand)]
pub enum ClockCommand {
    /// Take a clock that has leapt ahead for the truth, and release all that is due by it
    Accept,
}

/// Has the broker follow a leap that it has held back.
pub fn run(options: &GlobalOptions, ClockCommand::Accept: &ClockCommand) -> Result<()> {
    let accepted: ClockAccepted = options.connect()?.call(request::ACCEPT_CLOCK, &[], &[])?.json_body()?;
    let step = format_millis(accepted.stepped_ms as f64);
    options.print(&accepted, |_| format!("The broker's time has moved {step} ahead."))
}
