//! `duemq import`: brings a stopped RocketMQ store over.

use std::path::PathBuf;

use anyhow::Result;
use duemq_migration::import::{ImportOptions, ImportOutcome, ImportReport};

use crate::options::GlobalOptions;
use crate::output::printable_lines;

/// The arguments of `duemq import`.
#[derive(clap::Args)]
pub struct ImportArgs {
    /// RocketMQ's storePathRootDir. It is only read
    directory: PathBuf,
    /// The directories of its storePathCommitLog and readOnlyCommitLogStorePaths, if the log is elsewhere
    #[arg(long, value_name = "DIRECTORY,…", value_delimiter = ',')]
    commit_log: Vec<PathBuf>,
    /// Leave out what every clustering group has read. Broadcasting consumers may not have read it
    #[arg(long)]
    skip_consumed: bool,
    /// Go on although RocketMQ's indexes name unread or pending messages that its log no longer has
    #[arg(long)]
    without_lost: bool,
    /// Go on although transactions are open. Their messages are not brought over
    #[arg(long)]
    without_transactions: bool,
    /// Count what would be brought over, and change nothing
    #[arg(long)]
    dry_run: bool,
}

/// Imports the store, or goes on with an import of it that was interrupted.
pub fn run(options: &GlobalOptions, args: &ImportArgs) -> Result<()> {
    let import = ImportOptions {
        root: &args.directory,
        log_directories: &args.commit_log,
        skip_consumed: args.skip_consumed,
        without_lost: args.without_lost,
        without_transactions: args.without_transactions,
        dry_run: args.dry_run,
    };
    options.print(&duemq_migration::import::run(&options.config()?, &import)?, describe)
}

fn describe(report: &ImportReport) -> String {
    let mut lines: Vec<_> = report.notes.iter().map(|note| format!("Note: {note}")).collect();
    lines.extend(report.lost.iter().map(|loss| format!("Lost: {loss}")));
    if report.outcome == ImportOutcome::DryRun && !report.lost.is_empty() {
        lines.push("The import refuses to go on without those, unless you add --without-lost.".into());
    }
    if let open @ 1.. = report.open_transactions {
        lines.push(format!("Note: {open} transactions are open, and their messages are left out."));
    }
    let verb = match report.outcome {
        ImportOutcome::DryRun => "This would import",
        ImportOutcome::AlreadyImported => "Nothing was changed. An earlier run imported",
        ImportOutcome::Imported | ImportOutcome::Resumed => "Imported",
    };
    let ImportReport { topics, groups, unconsumed, consumed, delayed, timers, .. } = report;
    lines.push(format!(
        "{verb}: topics {topics}, groups {groups}, unconsumed messages {unconsumed}, \
         consumed messages {consumed}, delayed messages {delayed}, timers {timers}."
    ));
    printable_lines(lines)
}
