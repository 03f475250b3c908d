//! `duemq dlq`: lists, replays and purges a group's dead letters.

use anyhow::{Result, ensure};
use duemq_admin::dead_letters::{BODY_CHARS_IN_A_TABLE, DeadLetterRow, DeadLetterSelection};
use duemq_admin::text::{local_time_of_millis, message_count};
use serde_json::json;

use crate::options::GlobalOptions;
use crate::prompt::confirm;
use crate::table::Column::{self, Left, Right};
use crate::table::or_dash;

/// A table's columns are as wide as its widest cells, so rows are collected before they are printed.
const ROWS_PER_TABLE: usize = 1000;
const COLUMNS: [Column; 6] =
    [Left("DIED"), Left("TOPIC"), Left("ID"), Right("TRIES"), Left("KEYS"), Left("BODY")];

/// The subcommands of `duemq dlq`.
#[derive(clap::Subcommand)]
pub enum DlqCommand {
    /// Print a group's dead letters, and leave them where they are
    List(DeadLetterArgs),
    /// Give dead letters to their group again, now and with all its retries
    Replay(RemoveArgs),
    /// Remove dead letters for good
    Purge(RemoveArgs),
}

/// Which dead letters a subcommand is about.
#[derive(clap::Args)]
pub struct DeadLetterArgs {
    /// The consumer group
    #[arg(short, long)]
    group: String,
    /// Any of a message's ids. Without one, all of the group's dead letters
    id: Option<String>,
}

/// The arguments of `duemq dlq replay` and `duemq dlq purge`.
#[derive(clap::Args)]
pub struct RemoveArgs {
    #[command(flatten)]
    letters: DeadLetterArgs,
    /// Do not ask before changing all of them
    #[arg(short, long)]
    yes: bool,
}

impl DeadLetterArgs {
    fn selection(&self) -> DeadLetterSelection<'_> {
        DeadLetterSelection { group: &self.group, id: self.id.as_deref() }
    }
}

/// Runs a subcommand of `duemq dlq`.
pub fn run(options: &GlobalOptions, command: &DlqCommand) -> Result<()> {
    match command {
        DlqCommand::List(args) => list(options, &args.selection()),
        DlqCommand::Replay(args) => remove(options, args, true),
        DlqCommand::Purge(args) => remove(options, args, false),
    }
}

fn list(options: &GlobalOptions, selection: &DeadLetterSelection) -> Result<()> {
    let body_chars_max = if options.json { usize::MAX } else { BODY_CHARS_IN_A_TABLE };
    let mut unprinted = Vec::new();
    let count = selection.visit_pages(&mut options.connect()?, u64::MAX, |_, page| {
        unprinted.extend(page.iter().map(|letter| DeadLetterRow::new(letter, body_chars_max)));
        if options.json || unprinted.len() >= ROWS_PER_TABLE {
            options.print_table(&unprinted, &COLUMNS, cells)?;
            unprinted.clear();
        }
        Ok(())
    })?;
    options.print_table(&unprinted, &COLUMNS, cells)?;
    ensure!(count > 0 || selection.id.is_none(), "the group has no dead letter with that id");
    if count == 0 && !options.json {
        eprintln!("The group has no dead letters.");
    }
    Ok(())
}

fn cells(letter: &DeadLetterRow) -> Vec<String> {
    vec![
        local_time_of_millis(letter.died_ms),
        or_dash(letter.topic.as_ref()),
        letter.msg_id.clone(),
        letter.reconsume_times.to_string(),
        letter.keys.join(" "),
        letter.body.clone(),
    ]
}

fn remove(options: &GlobalOptions, args: &RemoveArgs, replay: bool) -> Result<()> {
    let selection = args.letters.selection();
    if selection.id.is_none() && !args.yes {
        let count = selection.count(&mut options.connect()?)?;
        ensure!(count > 0, "the group has no dead letters");
        let verb = if replay { "replay" } else { "purge" };
        confirm(&format!("{verb} {}", message_count(count)))?;
    }
    let count = selection.remove(&mut options.connect()?, replay)?;
    ensure!(count > 0 || selection.id.is_none(), "the group has no dead letter with that id");
    ensure!(count > 0, "the group has no dead letters");
    let verb = if replay { "Replayed" } else { "Purged" };
    options.print(&json!({ "count": count }), |_| format!("{verb} {}.", message_count(count)))
}
