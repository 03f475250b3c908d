//! `duemq group`: consumer groups, their lag and their offsets.

use anyhow::{Result, ensure};
use duemq_admin::pending::count_pending_in;
use duemq_admin::requests::{group_report, group_reports, topic_reports, update_group};
use duemq_admin::time_input::parse_time;
use duemq_client::{Client, none_if_refused};
use duemq_diagnosis::localized::LocalizedText;
use duemq_host::process::printable;
use duemq_model::admin::{GroupReport, QueueLag};
use duemq_model::names::{DEAD_LETTER_PREFIX, RETRY_PREFIX};
use duemq_model::state::GroupConfig;
use duemq_remoting::bodies::GroupSettings;
use duemq_remoting::codes::{request, result};
use serde_json::json;

use crate::options::GlobalOptions;
use crate::output::print_line;
use crate::prompt::confirm;
use crate::table::Column::{self, Left, Right};
use crate::table::or_dash;

/// The time that stands for a topic's end in a request.
const END_OF_TOPIC: i64 = -1;
/// The queue's number that stands for all queues in a request.
const ALL_QUEUES: i32 = -1;
const GROUP_COLUMNS: [Column; 6] =
    [Left("GROUP"), Right("MEMBERS"), Right("LAG"), Right("DEAD LETTERS"), Right("RETRIES"), Left("")];
const LAG_COLUMNS: [Column; 6] =
    [Left("TOPIC"), Right("QUEUE"), Right("COMMITTED"), Right("END"), Right("LAG"), Right("LEASED")];

/// The subcommands of `duemq group`.
#[derive(clap::Subcommand)]
pub enum GroupCommand {
    /// Show each consumer group's members, lag and dead letters
    List,
    /// Create a group
    Create(GroupArgs),
    /// Change what is given, and keep the rest
    Change(GroupArgs),
    /// Delete a group with its offsets, retries and dead letters
    Delete {
        /// The consumer group
        #[arg(short, long)]
        group: String,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
    /// Show how far a group is behind in each queue
    Lag {
        /// The consumer group
        #[arg(short, long)]
        group: String,
    },
    /// Drop a group's offsets in a topic that it no longer reads
    Forget {
        /// The consumer group
        #[arg(short, long)]
        group: String,
        /// The topic
        #[arg(short, long)]
        topic: String,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
    /// Move a group to another place in a topic, forward or back
    Reset {
        /// The consumer group
        #[arg(short, long)]
        group: String,
        /// The topic
        #[arg(short, long)]
        topic: String,
        /// start, end, or a time of release such as "2030-01-31 09:30" or -2h
        #[arg(long, value_name = "PLACE", value_parser = parse_place, allow_hyphen_values = true)]
        to: i64,
        /// Move it in this queue only
        #[arg(long, value_name = "N")]
        queue: Option<u16>,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
}

/// The arguments of `duemq group create` and `duemq group change`.
#[derive(clap::Args)]
pub struct GroupArgs {
    /// The consumer group
    #[arg(short, long)]
    group: String,
    /// Whether its members get messages
    #[arg(long, value_name = "BOOL")]
    consume: Option<bool>,
    /// Whether they may consume by broadcast
    #[arg(long, value_name = "BOOL")]
    broadcast: Option<bool>,
    /// Retries before a message is a dead letter, for clients that do not say
    #[arg(long, value_name = "N")]
    max_retries: Option<u16>,
    /// Whether members that lease get each message group in order
    #[arg(long, value_name = "BOOL")]
    ordered: Option<bool>,
}

/// Reads a place in a topic as the time, in Unix milliseconds, that a request names it by.
fn parse_place(text: &str) -> Result<i64> {
    match text {
        "start" => Ok(0),
        "end" => Ok(END_OF_TOPIC),
        _ => Ok(parse_time(text)?.millis().max(0)),
    }
}

/// Runs a subcommand of `duemq group`.
pub fn run(options: &GlobalOptions, command: &GroupCommand) -> Result<()> {
    let client = &mut options.connect()?;
    match command {
        GroupCommand::List => print_groups(options, &group_reports(client)?),
        GroupCommand::Create(args) => create(options, client, args),
        GroupCommand::Change(args) => change(options, client, args),
        GroupCommand::Delete { group, yes } => delete(options, client, group, *yes),
        GroupCommand::Lag { group } => print_lag(options, &group_report(client, group)?.queues),
        GroupCommand::Forget { group, topic, yes } => {
            if !yes {
                confirm(&format!("make {group} start afresh if it reads {topic} again"))?;
            }
            forget_offsets(options, group, topic)
        }
        GroupCommand::Reset { group, topic, to, queue, yes } => {
            // An unknown group is reported before the user is asked.
            group_report(client, group)?;
            if !yes {
                confirm(&format!("make {group} skip or repeat messages of {topic}"))?;
            }
            reset_offsets(options, group, topic, *queue, *to)
        }
    }
}

fn create(options: &GlobalOptions, client: &mut Client, args: &GroupArgs) -> Result<()> {
    ensure!(!exists(client, &args.group)?, "the group {} exists already", args.group);
    store(options, client, GroupConfig::default(), args)
}

/// A group with only members or offsets is listed too, but exists only if consumers may create their groups.
fn exists(client: &mut Client, group: &str) -> Result<bool> {
    let reply = client.call(request::GROUP_CONFIG, &[("group", group.into())], &[]);
    Ok(none_if_refused(result::NO_SUCH_GROUP, reply)?.is_some() && group_report(client, group).is_ok())
}

fn change(options: &GlobalOptions, client: &mut Client, args: &GroupArgs) -> Result<()> {
    let changes_anything = args.consume.is_some()
        || args.broadcast.is_some()
        || args.max_retries.is_some()
        || args.ordered.is_some();
    ensure!(changes_anything, "say what to change");
    let GroupReport { can_consume, can_broadcast, max_retries, retry_queues, is_ordered, .. } =
        group_report(client, &args.group)?;
    let listed = client.call(request::GROUP_CONFIG, &[("group", args.group.as_str().into())], &[])?;
    let backoff = listed.json_body::<GroupSettings>()?.config().backoff;
    let old = GroupConfig { can_consume, can_broadcast, max_retries, retry_queues, is_ordered, backoff };
    store(options, client, old, args)
}

/// Stores `old` with the changes of `args`, and prints the result.
fn store(options: &GlobalOptions, client: &mut Client, old: GroupConfig, args: &GroupArgs) -> Result<()> {
    let new = GroupConfig {
        can_consume: args.consume.unwrap_or(old.can_consume),
        can_broadcast: args.broadcast.unwrap_or(old.can_broadcast),
        max_retries: args.max_retries.map_or(old.max_retries, i32::from),
        is_ordered: args.ordered.unwrap_or(old.is_ordered),
        ..old
    };
    update_group(client, &GroupSettings::new(&args.group, new))?;
    let stored = group_report(client, &args.group)?;
    ensure!(
        stored.is_ordered == new.is_ordered,
        "the group is stored, but not as ordered, which needs store format 4: run `duemq upgrade-store`"
    );
    print_groups(options, &[stored])
}

fn delete(options: &GlobalOptions, client: &mut Client, group: &str, yes: bool) -> Result<()> {
    let GroupReport { members, dead_letters, .. } = group_report(client, group)?;
    ensure!(members == 0, "the group has {members} members, which would bring it back: stop them first");
    let retry_topic = format!("{RETRY_PREFIX}{group}");
    let has_retried = topic_reports(client)?.iter().any(|known| known.topic == retry_topic);
    let retries = if has_retried { count_pending_in(client, &retry_topic)? } else { 0 };
    let what = format!("{group} with its offsets, {retries} pending retries and {dead_letters} dead letters");
    if !yes {
        confirm(&format!("delete {what}"))?;
    }
    let client = &mut options.connect()?;
    client.delete_topic(&retry_topic)?;
    client.delete_topic(&format!("{DEAD_LETTER_PREFIX}{group}"))?;
    let fields = [("groupName", group.into()), ("removeOffset", "true".into())];
    client.call(request::DELETE_GROUP, &fields, &[])?;
    let report = json!({ "group": group, "retries": retries, "dead_letters": dead_letters });
    options.print(&report, |_| format!("Deleted {what}."))
}

fn forget_offsets(options: &GlobalOptions, group: &str, topic: &str) -> Result<()> {
    let fields = [("group", group.into()), ("topic", topic.into())];
    options.connect()?.call(request::FORGET_OFFSETS, &fields, &[])?;
    let report = json!({ "group": group, "topic": topic });
    options.print(&report, |_| format!("{group} has no offsets in {topic} now."))
}

fn reset_offsets(
    options: &GlobalOptions,
    group: &str,
    topic: &str,
    queue: Option<u16>,
    to_millis: i64,
) -> Result<()> {
    let client = &mut options.connect()?;
    let fields = [
        ("group", group.into()),
        ("topic", topic.into()),
        ("timestamp", to_millis.into()),
        ("queueId", queue.map_or(ALL_QUEUES, i32::from).into()),
    ];
    client.call(request::RESET_OFFSETS, &fields, &[])?;
    let mut queues = group_report(client, group)?.queues;
    queues.retain(|queue| queue.topic == topic);
    print_lag(options, &queues)
}

fn print_groups(options: &GlobalOptions, groups: &[GroupReport]) -> Result<()> {
    options.print_table(groups, &GROUP_COLUMNS, group_cells)?;
    if options.json {
        return Ok(());
    }
    for report in groups {
        for shared in &report.shared_ids {
            let warning = LocalizedText::of_shared_id(&report.group, shared).english;
            print_line(&printable(&format!("Warning: {warning}")))?;
        }
    }
    Ok(())
}

fn group_cells(group: &GroupReport) -> Vec<String> {
    let restriction = match (group.can_consume, group.can_broadcast) {
        (false, _) => "may not consume",
        (true, false) => "may not broadcast",
        (true, true) if group.is_ordered => "ordered",
        (true, true) => "",
    };
    vec![
        group.group.clone(),
        group.members.to_string(),
        group.lag.to_string(),
        group.dead_letters.to_string(),
        group.max_retries.to_string(),
        restriction.into(),
    ]
}

fn print_lag(options: &GlobalOptions, queues: &[QueueLag]) -> Result<()> {
    let is_leasing = queues.iter().any(|queue| queue.leased.is_some());
    let columns = if is_leasing { &LAG_COLUMNS[..] } else { &LAG_COLUMNS[..LAG_COLUMNS.len() - 1] };
    options.print_table(queues, columns, |queue| {
        let mut cells = vec![
            queue.topic.clone(),
            queue.queue.to_string(),
            or_dash(queue.committed),
            queue.end.to_string(),
            queue.lag.to_string(),
        ];
        cells.extend(is_leasing.then(|| or_dash(queue.leased)));
        cells
    })
}
