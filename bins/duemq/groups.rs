//! `duemq group`.

use anyhow::{Context, Result, ensure};
use duemq_client::{Client, none_if_refused};
use duemq_host::process::printable;
use duemq_model::admin::{GroupReport, QueueLag, TopicReport};
use duemq_model::names::{DEAD_LETTER_PREFIX, RETRY_PREFIX};
use duemq_model::state::GroupConfig;
use duemq_remoting::bodies::GroupSettings;
use duemq_remoting::codes::{request, result};
use serde_json::json;

use crate::context::{Options, confirm, connect};
use crate::sight::Say;
use crate::{pending, times};

/// The time that stands for a topic's end in a request.
const END: i64 = -1;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each consumer group's members, lag and dead letters
    List,
    /// Create a group
    Create(Settings),
    /// Change what is given, and keep the rest
    Change(Settings),
    /// Delete a group with its offsets, retries and dead letters
    Delete {
        #[arg(short, long)]
        group: String,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
    /// Show how far a group is behind in each queue
    Lag {
        #[arg(short, long)]
        group: String,
    },
    /// Drop a group's offsets in a topic that it no longer reads
    Forget {
        #[arg(short, long)]
        group: String,
        #[arg(short, long)]
        topic: String,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
    /// Move a group to another place in a topic, forward or back
    Reset {
        #[arg(short, long)]
        group: String,
        #[arg(short, long)]
        topic: String,
        /// start, end, or a time of release such as "2030-01-31 09:30" or -2h
        #[arg(long, value_name = "PLACE", value_parser = place, allow_hyphen_values = true)]
        to: i64,
        /// Move it in this queue only
        #[arg(long, value_name = "N")]
        queue: Option<u16>,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(clap::Args)]
pub struct Settings {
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
}

fn place(text: &str) -> Result<i64> {
    match text {
        "start" => Ok(0),
        "end" => Ok(END),
        _ => Ok(times::time(text)?.millis().max(0)),
    }
}

pub fn report(client: &mut Client, group: &str) -> Result<GroupReport> {
    client
        .call_json::<Vec<GroupReport>>(request::GROUPS, &group)?
        .pop()
        .with_context(|| format!("the group {group:?} does not exist"))
}

/// A group with only members or offsets is listed too, but does not exist unless consumers may create their groups.
fn exists(client: &mut Client, group: &str) -> Result<bool> {
    let settings = none_if_refused(
        result::NO_SUCH_GROUP,
        client.call(request::GROUP_CONFIG, &[("group", group.into())], &[]),
    )?;
    Ok(settings.is_some() && report(client, group).is_ok())
}

pub fn run(options: &Options, command: &Command) -> Result<()> {
    let config = options.config()?;
    let client = &mut connect(&config)?;
    match command {
        Command::List => show(options, &client.call_json::<Vec<_>>(request::GROUPS, &())?),
        Command::Create(settings) => {
            ensure!(!exists(client, &settings.group)?, "the group {} exists already", settings.group);
            store(options, client, GroupConfig::default(), settings)
        }
        Command::Change(settings) => {
            ensure!(
                settings.consume.or(settings.broadcast).is_some() || settings.max_retries.is_some(),
                "say what to change"
            );
            let GroupReport { can_consume, can_broadcast, max_retries, retry_queues, .. } =
                report(client, &settings.group)?;
            store(
                options,
                client,
                GroupConfig { can_consume, can_broadcast, max_retries, retry_queues },
                settings,
            )
        }
        Command::Delete { group, yes } => delete(options, client, group, *yes),
        Command::Forget { group, topic, yes } => {
            if !yes {
                confirm(&format!("make {group} start afresh if it reads {topic} again"))?;
            }
            let fields = [("group", group.as_str().into()), ("topic", topic.as_str().into())];
            connect(&config)?.call(request::FORGET_OFFSETS, &fields, &[])?;
            options.print(&json!({ "group": group, "topic": topic }), |_| {
                format!("{group} has no offsets in {topic} now.")
            })
        }
        Command::Lag { group } => show_lag(options, &report(client, group)?.queues),
        Command::Reset { group, topic, to, queue, yes } => {
            report(client, group)?;
            if !yes {
                confirm(&format!("make {group} skip or repeat messages of {topic}"))?;
            }
            let client = &mut connect(&config)?;
            let fields = [
                ("group", group.as_str().into()),
                ("topic", topic.as_str().into()),
                ("timestamp", (*to).into()),
                ("queueId", queue.map_or(-1, i32::from).into()),
            ];
            client.call(request::RESET_OFFSETS, &fields, &[])?;
            show_lag(
                options,
                &report(client, group)?
                    .queues
                    .into_iter()
                    .filter(|queue| queue.topic == *topic)
                    .collect::<Vec<_>>(),
            )
        }
    }
}

fn store(options: &Options, client: &mut Client, old: GroupConfig, settings: &Settings) -> Result<()> {
    let new = GroupConfig {
        can_consume: settings.consume.unwrap_or(old.can_consume),
        can_broadcast: settings.broadcast.unwrap_or(old.can_broadcast),
        max_retries: settings.max_retries.map_or(old.max_retries, i32::from),
        ..old
    };
    client.call(
        request::UPDATE_GROUP,
        &[],
        &serde_json::to_vec(&GroupSettings::new(&settings.group, new))?,
    )?;
    show(options, &[report(client, &settings.group)?])
}

fn delete(options: &Options, client: &mut Client, group: &str, yes: bool) -> Result<()> {
    let GroupReport { members, dead_letters, .. } = report(client, group)?;
    ensure!(members == 0, "the group has {members} members, which would bring it back: stop them first");
    let topics = [RETRY_PREFIX, DEAD_LETTER_PREFIX].map(|prefix| format!("{prefix}{group}"));
    let has_retried = client
        .call_json::<Vec<TopicReport>>(request::TOPICS, &())?
        .iter()
        .any(|known| known.topic == topics[0]);
    let retries = if has_retried { pending::count_in(client, &topics[0])? } else { 0 };
    let what = format!("{group} with its offsets, {retries} pending retries and {dead_letters} dead letters");
    if !yes {
        confirm(&format!("delete {what}"))?;
    }
    let client = &mut connect(&options.config()?)?;
    for topic in &topics {
        client.call(request::DELETE_TOPIC, &[("topic", topic.as_str().into())], &[])?;
    }
    client.call(
        request::DELETE_GROUP,
        &[("groupName", group.into()), ("removeOffset", "true".into())],
        &[],
    )?;
    options.print(&json!({ "group": group, "retries": retries, "dead_letters": dead_letters }), |_| {
        format!("Deleted {what}.")
    })
}

fn show(options: &Options, groups: &[GroupReport]) -> Result<()> {
    options.print_table(
        groups,
        &["GROUP", "MEMBERS", "LAG", "DEAD LETTERS", "RETRIES", ""],
        &[0, 5],
        |group| {
            let closed = if !group.can_consume {
                "may not consume"
            } else if !group.can_broadcast {
                "may not broadcast"
            } else {
                ""
            };
            let numbers = [group.members as u64, group.lag, group.dead_letters, group.max_retries as u64]
                .map(|number| number.to_string());
            [group.group.clone()].into_iter().chain(numbers).chain([closed.into()]).collect()
        },
    )?;
    for report in groups.iter().filter(|_| !options.json) {
        for shared in &report.shared_ids {
            let warning = Say::of_shared_id(&report.group, shared).text;
            options.print(&(), |()| printable(&format!("Warning: {warning}")))?;
        }
    }
    Ok(())
}

fn show_lag(options: &Options, queues: &[QueueLag]) -> Result<()> {
    options.print_table(queues, &["TOPIC", "QUEUE", "COMMITTED", "END", "LAG"], &[0], |queue| {
        let committed = queue.committed.map_or("-".into(), |offset| offset.to_string());
        vec![
            queue.topic.clone(),
            queue.queue.to_string(),
            committed,
            queue.end.to_string(),
            queue.lag.to_string(),
        ]
    })
}
