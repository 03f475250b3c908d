//! `duemq`: the command line.
//!
//! `arguments` lists the commands, and `commands` has a file or a folder for each. A command parses its
//! arguments and prints. What it shares with the console is in `duemq-admin` and `duemq-diagnosis`.

mod arguments;
mod brokers;
mod commands;
mod inquiry;
mod options;
mod output;
mod prompt;
mod table;

use std::env;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{CommandFactory, Parser};
use duemq_host::process::printable;
use duemq_model::admin::Action;

use arguments::{CliCommand, CommandLine};
use options::GlobalOptions;
use output::OutputError;

/// Runs the command in the process's arguments, and returns its exit status.
pub fn main() -> ExitCode {
    let CommandLine { mut options, command } = match CommandLine::try_parse() {
        Ok(command_line) => command_line,
        // The usual status for a bad argument would read as the doctor's "critical".
        Err(error) if error.use_stderr() && env::args_os().any(|word| word == "doctor") => {
            let _ = error.print();
            return commands::doctor::EXIT_UNKNOWN.into();
        }
        Err(error) => error.exit(),
    };
    if command.takes_name_servers() {
        options.default_to_name_servers_in_env();
    }
    let failure = match command {
        CliCommand::Doctor(_) => commands::doctor::EXIT_UNKNOWN.into(),
        _ => ExitCode::FAILURE,
    };
    run(&options, command).unwrap_or_else(|error| {
        // A reader that has had enough, as in `duemq consume | head`, needs no message.
        if !error.downcast_ref::<OutputError>().is_some_and(OutputError::is_broken_pipe) {
            eprintln!("duemq: {}", printable(&format!("{error:#}")));
        }
        failure
    })
}

/// The commands and their arguments, from which the reference is made.
pub fn command_line() -> clap::Command {
    CommandLine::command()
}

fn run(options: &GlobalOptions, command: CliCommand) -> Result<ExitCode> {
    ensure!(
        options.namesrv.is_none() || command.takes_name_servers(),
        "this command does not take -n: it acts on the broker of this host"
    );
    match command {
        CliCommand::Console => return Ok(duemq_console::run(options.broker())),
        CliCommand::Doctor(args) => return commands::doctor::run(options, args),
        CliCommand::Acl(command) => commands::acl::run(options, &command),
        CliCommand::Backup(args) => commands::backup::run(options, &args),
        CliCommand::Bench(args) => commands::bench::run(options, &args),
        CliCommand::Cancel { selection, retries } => commands::change::run(
            options,
            &selection,
            if retries { Action::CancelWithRetries } else { Action::Cancel },
        ),
        CliCommand::CheckConfig(args) => commands::check_config::run(options, &args),
        CliCommand::Clock(command) => commands::clock::run(options, &command),
        CliCommand::Cluster(command) => commands::cluster::run(options, &command),
        CliCommand::Completions { shell } => {
            commands::manual::print_completions(CommandLine::command(), shell)
        }
        CliCommand::Consume(args) => commands::consume::run(options, &args),
        CliCommand::Dlq(command) => commands::dlq::run(options, &command),
        CliCommand::Dump(args) => commands::dump::run(options, &args),
        CliCommand::Export(args) => commands::export::run(options, &args),
        CliCommand::Group(command) => commands::group::run(options, &command),
        CliCommand::Hold { command } => commands::hold::run(options, command),
        CliCommand::Import(args) => commands::import::run(options, &args),
        CliCommand::Inquire => commands::inquire::run(options),
        CliCommand::Levels { command } => commands::levels::run(options, command),
        CliCommand::Manual => commands::manual::print_page(CommandLine::command()),
        CliCommand::Migrate(args) => commands::migrate::run(options, &args),
        CliCommand::Pause(args) => commands::brakes::pause(options, args),
        CliCommand::Pending(args) => commands::pending::run(options, &args),
        CliCommand::Promote(args) => commands::cluster::promote::run(options, &args),
        CliCommand::Reschedule { time, selection } => {
            commands::change::run(options, &selection, time.action())
        }
        CliCommand::Resume(args) => commands::brakes::resume(options, args),
        CliCommand::Send(args) => commands::send::run(options, &args),
        CliCommand::Status => commands::status::run(options),
        CliCommand::Systemd(command) => commands::systemd::run(options, &command),
        CliCommand::Throttle(args) => commands::brakes::throttle(options, args),
        CliCommand::Topic(command) => commands::topic::run(options, &command),
        CliCommand::Up(args) => commands::up::run(options, &args),
        CliCommand::UpgradeStore(args) => commands::upgrade_store::run(options, &args),
        CliCommand::Verify => commands::verify::run(options),
        CliCommand::Why(args) => commands::why::run(options, args),
    }?;
    Ok(ExitCode::SUCCESS)
}
