//! `duemq`: the command line.

mod clock;
mod consume;
mod context;
mod levels;
mod offline;
mod send;
mod status;
mod systemd;
mod up;

use std::io::ErrorKind;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use duemq::process::printable;

use context::Options;

/// A broker for delayed messages that stock RocketMQ clients use unchanged.
#[derive(Parser)]
#[command(name = "duemq", version)]
struct Arguments {
    #[command(flatten)]
    options: Options,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the broker until it is interrupted
    Up,
    /// Send a message, or one for each line of standard input
    Send(send::Arguments),
    /// Print a topic's messages as they arrive, and how late each was
    Consume(consume::Arguments),
    /// Show each level's delay, pending messages, next due time and lateness
    Levels,
    /// Show each process of the broker, and its counters
    Status,
    /// Check every record and index entry of the store, running or not
    Verify,
    /// Copy the store, running or not, to a new directory
    Backup(offline::backup::Arguments),
    /// Deal with a step of the wall clock
    #[command(subcommand)]
    Clock(clock::Command),
    /// What the systemd units run
    #[command(subcommand, hide = true)]
    Systemd(systemd::Command),
}

fn main() -> ExitCode {
    let Arguments { options, command } = Arguments::parse();
    let Err(error) = run(&options, command) else { return ExitCode::SUCCESS };
    // As in `duemq consume | head`.
    if error
        .downcast_ref::<context::OutputFailed>()
        .is_none_or(|failed| failed.0.kind() != ErrorKind::BrokenPipe)
    {
        eprintln!("duemq: {}", printable(&format!("{error:#}")));
    }
    ExitCode::FAILURE
}

fn run(options: &Options, command: Command) -> Result<()> {
    match command {
        Command::Up => up::run(options),
        Command::Send(arguments) => send::run(options, &arguments),
        Command::Consume(arguments) => consume::run(options, &arguments),
        Command::Levels => levels::run(options),
        Command::Status => status::run(options),
        Command::Verify => offline::verify::run(options),
        Command::Backup(arguments) => offline::backup::run(options, &arguments),
        Command::Clock(command) => clock::run(options, &command),
        Command::Systemd(command) => systemd::run(options, &command),
    }
}
