//! `duemq clock`.

use anyhow::Result;
use duemq_model::admin::ClockAccepted;
use duemq_remoting::codes::request;

use crate::context::{Options, connect, millis};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Take a clock that has leapt ahead for the truth, and release all that is due by it
    Accept,
}

pub fn run(options: &Options, Command::Accept: &Command) -> Result<()> {
    let accepted: ClockAccepted =
        connect(&options.config()?)?.call(request::ACCEPT_CLOCK, &[], &[])?.json_body()?;
    options.print(&accepted, |accepted| {
        format!("The broker's time has moved {} ahead.", millis(accepted.stepped_ms as f64))
    })
}
