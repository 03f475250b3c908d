//! `duemq`: the command line.

mod brakes;
mod clock;
mod consume;
mod context;
mod dead_letters;
mod groups;
mod levels;
mod offline;
mod pending;
mod send;
mod status;
mod systemd;
mod times;
mod topics;
mod up;

use std::io::ErrorKind;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use duemq::process::printable;
use duemq::wire::admin::Action;

use context::Options;
use pending::change;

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
    /// List the messages that are waiting, in due order
    Pending(pending::Arguments),
    /// Withdraw pending messages, by id, by key or by filter
    Cancel(change::Choice),
    /// Give pending messages another due time
    Reschedule {
        #[command(flatten)]
        time: change::NewTime,
        #[command(flatten)]
        choice: change::Choice,
    },
    /// Hold back the delayed messages of a topic or a level
    Pause(brakes::Scope),
    /// End a pause. A throttle stays
    Resume(brakes::Scope),
    /// Limit how fast a topic's delayed messages are released
    Throttle(brakes::Throttle),
    /// Show each level's delay, pending messages, next due time and lateness, or change the table
    Levels {
        #[command(subcommand)]
        command: Option<levels::Command>,
    },
    /// List, create, change and delete topics
    #[command(subcommand)]
    Topic(topics::Command),
    /// The same for consumer groups, and their lag and offsets
    #[command(subcommand)]
    Group(groups::Command),
    /// List, replay and purge a group's dead letters
    #[command(subcommand)]
    Dlq(dead_letters::Command),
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
        Command::Pending(arguments) => pending::run(options, &arguments),
        Command::Cancel(choice) => change::run(options, &choice, Action::Cancel),
        Command::Reschedule { time, choice } => change::run(options, &choice, time.action()),
        Command::Pause(scope) => brakes::pause(options, scope, true),
        Command::Resume(scope) => brakes::pause(options, scope, false),
        Command::Throttle(arguments) => brakes::throttle(options, arguments),
        Command::Levels { command } => levels::run(options, command),
        Command::Topic(command) => topics::run(options, &command),
        Command::Group(command) => groups::run(options, &command),
        Command::Dlq(command) => dead_letters::run(options, &command),
        Command::Status => status::run(options),
        Command::Verify => offline::verify::run(options),
        Command::Backup(arguments) => offline::backup::run(options, &arguments),
        Command::Clock(command) => clock::run(options, &command),
        Command::Systemd(command) => systemd::run(options, &command),
    }
}
