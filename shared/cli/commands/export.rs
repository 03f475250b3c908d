//! `duemq export`: hands the pending messages to another broker.

use std::time::Duration;

use anyhow::{Result, ensure};
use duemq_admin::text::{local_time_of_millis, message_count};
use duemq_admin::time_input::parse_duration;
use duemq_host::process::printable;
use duemq_migration::export::{ExportOptions, ExportReport, ExportSession, StayingMessage};
use duemq_migration::remote::RemoteBroker;
use serde_json::json;

use crate::options::GlobalOptions;
use crate::output::printable_lines;
use crate::prompt::confirm;

/// How many of the messages that stay for one cause are listed for people. `--json` lists all.
const LISTED_FOR_EACH_CAUSE: u64 = 10;
const SOONEST_MIN: Duration = Duration::from_secs(1);

/// The arguments of `duemq export`.
#[derive(clap::Args)]
pub struct ExportArgs {
    /// The name servers of the other broker
    #[arg(long, value_name = "HOST:PORT;…")]
    to: String,
    /// Its brokerName, if they know several
    #[arg(long, value_name = "NAME")]
    broker: Option<String>,
    /// What is due sooner than this stays, and is released here
    #[arg(long, value_name = "D", default_value = "1m", value_parser = parse_duration)]
    soonest: Duration,
    /// For a broker without timers: how much later than its due time a level may release a message
    #[arg(long, value_name = "D", default_value = "1m", value_parser = parse_duration)]
    max_late: Duration,
    /// Count what would go, list what would stay, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

/// Exports what can go, and lists what stays.
pub fn run(options: &GlobalOptions, args: &ExportArgs) -> Result<()> {
    let config = options.config()?;
    ensure!(args.soonest >= SOONEST_MIN, "--soonest is at least 1s, or a message could fall due on its way");
    let session = ExportSession::open(&config)?;
    let find_destination = || RemoteBroker::find_any(&config, &args.to, args.broker.as_deref());
    if !args.yes && !args.dry_run {
        confirm(&format!("hand the pending messages to {}", printable(&find_destination()?.name)))?;
    }
    let destination = find_destination()?;
    let to = destination.name.clone();
    let limits = ExportOptions { soonest: args.soonest, max_late: args.max_late, dry_run: args.dry_run };
    let report = session.export(destination, limits, &mut |message| print_staying(options, message))?;
    print_report(options, &report, &to, args.dry_run)?;
    ensure!(
        report.released_by_both == 0,
        "the hold on {} was ended on the way, and both brokers release those",
        message_count(report.released_by_both)
    );
    Ok(())
}

fn print_staying(options: &GlobalOptions, message: &StayingMessage) -> Result<()> {
    if !options.json && message.count_for_cause > LISTED_FOR_EACH_CAUSE {
        return Ok(());
    }
    options.print(message, |StayingMessage { due_ms, topic, offset_msg_id, cause, .. }| {
        let due = local_time_of_millis(*due_ms);
        printable(&format!("stays  {due}  {topic}  {offset_msg_id}  {cause}"))
    })
}

fn print_report(options: &GlobalOptions, report: &ExportReport, to: &str, dry_run: bool) -> Result<()> {
    let staying: u64 = report.staying.values().sum();
    let summary = json!({
        "to": to,
        "dry_run": dry_run,
        "exported": report.exported,
        "staying": staying,
        "released_by_both": report.released_by_both,
    });
    let verb = if dry_run { "This would export" } else { "Exported" };
    let exported = message_count(report.exported);
    let mut lines = vec![format!("{verb} {exported} to {to}. Staying here: {staying}.")];
    lines.extend(report.staying.iter().map(|(cause, count)| format!("{count} of them: {cause}.")));
    options.print(&summary, |_| printable_lines(lines))
}
