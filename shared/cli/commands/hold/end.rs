//! `duemq hold end`: says what the holds keep back, asks, and ends those that it has shown.

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use duemq_admin::holds::{TopicRelease, end_holds, holds_report, preview_release};
use duemq_admin::text::{format_millis, message_count, plural_suffix};
use duemq_diagnosis::holds::{ExplainedHold, ExplainedHolds};
use duemq_host::process::printable;
use duemq_migration::export::ExportLock;
use duemq_model::admin::{HoldReport, HoldsReport};
use duemq_model::state::HoldCause;
use serde_json::json;

use super::show::{describe_holds, heading};
use crate::options::GlobalOptions;
use crate::output::{print_line, printable_lines};
use crate::prompt::confirm;
use crate::table::Column::{self, Left, Right};
use crate::table::format_table;

const COLUMNS: [Column; 6] =
    [Left("TOPIC"), Right("AT ONCE"), Right("PAUSED"), Right("LATER"), Right("STILL HELD"), Left("THROTTLE")];

/// The arguments of `duemq hold end`.
#[derive(clap::Args)]
pub struct EndArgs {
    /// End only the holds with these causes
    #[arg(long, value_name = "CAUSE", value_delimiter = ',', value_parser = cause_parser())]
    cause: Vec<HoldCause>,
    /// Say what would be released, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

fn cause_parser() -> impl TypedValueParser<Value = HoldCause> {
    let names = PossibleValuesParser::new(HoldCause::ALL.map(HoldCause::name));
    names.try_map(|name| HoldCause::ALL.into_iter().find(|cause| cause.name() == name).ok_or("no such cause"))
}

/// Ends the holds that `args` choose. Having none to end is an error.
pub fn run(options: &GlobalOptions, args: &EndArgs) -> Result<()> {
    let mut client = options.connect()?;
    let ending = choose(holds_report(&mut client)?, &args.cause)?;
    let _export_lock = lock_out_exports(options, &ending)?;
    let topics = preview_release(&mut client, &ending).context("cannot tell what would be released")?;
    let at_once: u64 = topics.iter().map(|topic| topic.at_once).sum();
    let duemq = options.broker().command_prefix();
    if !options.json {
        print_line(&describe_plan(&ending, &topics, &duemq))?;
    }

    let holds = format!("{} hold{}", ending.len(), plural_suffix(ending.len() as u64));
    let what = format!("end {holds} and release {} at once", message_count(at_once));
    let mut report = json!({ "verdict": "dry_run", "holds": ending, "at_once": at_once, "topics": topics });
    if args.dry_run {
        return options.print(&report, |_| format!("This would {what}."));
    }
    if !args.yes {
        confirm(&what)?;
        client = options.connect()?;
    }
    let left = end_holds(&mut client, &ending)?;
    report["verdict"] = "ended".into();
    report["left"] = json!(left.holds);
    options.print(&report, |_| {
        let mut paragraphs = vec![format!("Ended {holds}.")];
        paragraphs.extend(describe_holds(&ExplainedHolds::new(&left, &duemq)));
        paragraphs.join("\n\n")
    })
}

/// The holds that have one of `causes`, or all if none is given.
fn choose(in_force: HoldsReport, causes: &[HoldCause]) -> Result<Vec<HoldReport>> {
    let mut holds = in_force.holds;
    ensure!(!holds.is_empty(), "there is no hold to end");
    for &cause in causes {
        let is_in_force = holds.iter().any(|hold| hold.id.cause == cause);
        ensure!(is_in_force, "there is no hold with the cause {}, and nothing was changed", cause.name());
    }
    holds.retain(|hold| causes.is_empty() || causes.contains(&hold.id.cause));
    Ok(holds)
}

/// A running export needs its claim, or what it is sending could be released here too.
fn lock_out_exports(options: &GlobalOptions, ending: &[HoldReport]) -> Result<Option<ExportLock>> {
    if ending.iter().all(|hold| hold.id.cause != HoldCause::Export) {
        return Ok(None);
    }
    let lock = ExportLock::try_take(&options.config()?)?;
    ensure!(lock.is_some(), "an export is running, and ends its own hold; --cause chooses the others");
    Ok(lock)
}

/// The holds with their risks, and what would become of each topic's messages. It ends with an empty line.
fn describe_plan(ending: &[HoldReport], topics: &[TopicRelease], duemq: &str) -> String {
    let mut paragraphs: Vec<_> =
        ending.iter().map(|hold| describe_risk(&ExplainedHold::new(hold, duemq))).collect();
    if !topics.is_empty() {
        paragraphs.push(format_table(&COLUMNS, topics.iter().map(cells)));
    }
    if topics.iter().any(|topic| topic.at_once > 0 && topic.per_second.is_none()) {
        paragraphs.push(format!(
            "To space a topic's messages out, first run: {duemq} throttle -t TOPIC --per-second N"
        ));
    }
    paragraphs.join("\n\n") + "\n"
}

fn describe_risk(hold: &ExplainedHold) -> String {
    printable_lines([
        heading(hold),
        format!("  {}", hold.reason.english),
        format!("  {}", hold.coverage.english),
        format!("  Risk: {}", hold.risk().english),
    ])
}

fn cells(topic: &TopicRelease) -> Vec<String> {
    let throttle = match topic.per_second {
        Some(rate) if topic.at_once > 0 => {
            format!(
                "{rate}/s, which takes {}",
                format_millis(topic.at_once as f64 * 1000.0 / f64::from(rate))
            )
        }
        Some(rate) => format!("{rate}/s"),
        None => "none".into(),
    };
    let counts = [topic.at_once, topic.paused, topic.later, topic.still_held].map(|count| count.to_string());
    [printable(&topic.topic)].into_iter().chain(counts).chain([throttle]).collect()
}
