//! `duemq`: the command line.

mod acl;
mod bench;
mod brakes;
mod check_config;
mod clock;
mod cluster;
mod console;
mod consume;
mod context;
mod dead_letters;
mod doctor;
mod fleet;
mod groups;
mod inquire;
mod levels;
mod manual;
mod moving;
mod offline;
mod pending;
mod send;
mod sight;
mod status;
mod systemd;
mod times;
mod topics;
mod up;
mod upgrade;
mod why;

use std::io::ErrorKind;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use duemq_host::process::printable;
use duemq_model::admin::Action;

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
    /// Say where a message is, and what keeps it from each consumer group
    Why(why::Arguments),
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
    /// Show the access rules
    #[command(subcommand)]
    Acl(acl::Command),
    /// Show each process of the broker, and its counters
    Status,
    /// Check the broker and its host. It exits with 0 if all is well, 1 for a warning, 2 if critical, 3 if it cannot tell
    Doctor(doctor::Arguments),
    /// Measure sends and lateness on a running broker, duemq or RocketMQ, in topics of its own
    Bench(bench::Arguments),
    /// Check a broker.conf as a start does, and print the settings in effect
    CheckConfig(check_config::Arguments),
    /// Serve the web console, /metrics and /healthz. `duemq up` and systemd run it
    Console,
    /// Print the log's records, also from a stopped or damaged store
    Dump(offline::dump::Arguments),
    /// Check every record and index entry of the store, running or not
    Verify,
    /// Copy the store, running or not, to a new directory
    Backup(offline::backup::Arguments),
    /// Show the replicas and their leaders, or change the leader
    #[command(subcommand)]
    Cluster(cluster::Command),
    /// Make this standby the leader
    Promote(cluster::Promote),
    /// Copy the topics and groups of a running RocketMQ broker, or say what it still holds
    Migrate(moving::migrate::Arguments),
    /// Bring over the topics, groups, offsets and messages of a stopped RocketMQ broker's store
    Import(moving::import::Arguments),
    /// Hand the pending messages to another broker, duemq or RocketMQ
    Export(moving::export::Arguments),
    /// What ingest runs for a `why` or `doctor` on another host
    #[command(hide = true)]
    Inquire,
    /// Deal with a step of the wall clock
    #[command(subcommand)]
    Clock(clock::Command),
    /// Give a running broker's store the newest format, after which an older duemq refuses it
    UpgradeStore(upgrade::Arguments),
    /// Print the script that completes duemq's commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, in roff
    #[command(hide = true)]
    Manual,
    /// What the systemd units run
    #[command(subcommand, hide = true)]
    Systemd(systemd::Command),
}

fn main() -> ExitCode {
    let Arguments { options, command } = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        // The usual status for a bad argument would read as "critical".
        Err(error) if error.use_stderr() && std::env::args_os().any(|word| word == "doctor") => {
            let _ = error.print();
            return doctor::EXIT_UNKNOWN.into();
        }
        Err(error) => error.exit(),
    };
    let failure =
        if matches!(command, Command::Doctor(_)) { doctor::EXIT_UNKNOWN.into() } else { ExitCode::FAILURE };
    let error = match run(&options, command) {
        Ok(code) => return code,
        Err(error) => error,
    };
    // As in `duemq consume | head`.
    if error
        .downcast_ref::<context::OutputFailed>()
        .is_none_or(|failed| failed.0.kind() != ErrorKind::BrokenPipe)
    {
        eprintln!("duemq: {}", printable(&format!("{error:#}")));
    }
    failure
}

fn run(options: &Options, command: Command) -> Result<ExitCode> {
    use Command::{Cancel, Doctor, Levels, Pause, Pending, Reschedule, Resume, Throttle, Why};
    let asks_several = matches!(
        command,
        Why(_)
            | Pending(_)
            | Cancel(_)
            | Reschedule { .. }
            | Pause(_)
            | Resume(_)
            | Throttle(_)
            | Levels { .. }
            | Doctor(_)
    );
    anyhow::ensure!(
        asks_several || options.namesrv.is_none(),
        "this command does not take -n: it acts on the broker in broker.conf"
    );
    match command {
        Command::Console => return Ok(console::run(options.clone())),
        Command::Doctor(arguments) => return doctor::run(options, &arguments),
        Command::Why(arguments) => why::run(options, &arguments),
        Command::CheckConfig(arguments) => check_config::run(options, &arguments),
        Command::Dump(arguments) => offline::dump::run(options, &arguments),
        Command::UpgradeStore(arguments) => upgrade::run(options, &arguments),
        Command::Completions { shell } => manual::completions(Arguments::command(), shell),
        Command::Manual => manual::page(Arguments::command()),
        Command::Up => up::run(options),
        Command::Cluster(command) => cluster::run(options, &command),
        Command::Promote(arguments) => cluster::promote(options, &arguments),
        Command::Inquire => inquire::answer(options),
        Command::Migrate(arguments) => moving::migrate::run(options, &arguments),
        Command::Import(arguments) => moving::import::run(options, &arguments),
        Command::Export(arguments) => moving::export::run(options, &arguments),
        Command::Acl(command) => acl::run(options, &command),
        Command::Bench(arguments) => bench::run(options, &arguments),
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
    }?;
    Ok(ExitCode::SUCCESS)
}
