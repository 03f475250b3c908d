//! `duemq migrate`: makes this broker ready to take over from a running RocketMQ broker.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use duemq_client::{Client, none_if_refused};
use duemq_host::process::printable;
use duemq_model::levels::LevelTable;
use duemq_model::state::{PERM_WRITE, TopicConfig};
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Kind;
use serde::Serialize;

use super::catalogue::{Catalogue, Tables};
use super::{Other, drain, progress_bar};
use crate::context::{Options, connect};
use crate::times;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// The name servers of the RocketMQ broker [default: namesrvAddr in broker.conf]
    #[arg(long, value_name = "HOST:PORT;…", global = true)]
    from: Option<String>,
    /// Its brokerName, if they know several
    #[arg(long, value_name = "NAME", global = true)]
    broker: Option<String>,
    /// Show what would be copied, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Say what the RocketMQ broker still holds, and when it can be switched off
    Status {
        /// Once it holds nothing, look again after this long: more than its clients keep their routes
        #[arg(long, value_name = "D", default_value = "35s", value_parser = times::delay)]
        watch: i64,
    },
}

#[derive(Default, Serialize)]
struct Report {
    from: String,
    dry_run: bool,
    /// Those that were new here, or different.
    topics: Vec<String>,
    groups: Vec<String>,
    /// Pairs of a group and a queue that now start at the queue's first message.
    offsets: u64,
    notes: Vec<String>,
}

pub fn run(options: &Options, Arguments { command, from, broker, dry_run }: &Arguments) -> Result<()> {
    let config = options.config()?;
    let from = from.clone().or(Some(config.network.name_servers.join(";")).filter(|list| !list.is_empty()));
    let from = from.context("give the RocketMQ broker's name server with --from")?;
    let mut old = Other::find(&config, &from, broker.as_deref(), |client| Ok(!client.is_duemq()?))?;
    if let Some(Command::Status { watch }) = command {
        return drain::report(options, &mut old, Duration::from_millis(watch.unsigned_abs()));
    }
    ensure!(
        old.name != config.broker_name,
        "both brokers have the brokerName {}, and clients could not tell their queues apart: give duemq another",
        old.name
    );
    let new = &mut connect(&config)?;
    let mut notes = compare(&old.client.settings()?, &new.settings()?)?;
    let catalogue = Catalogue::ask(&mut old.client)?;
    notes.extend(catalogue.notes.iter().cloned());
    if config.network.name_servers.is_empty() {
        notes.push(format!(
            "broker.conf has no namesrvAddr, so the clients of {from} will not find this broker."
        ));
    }
    let report = Report { from: old.name, dry_run: *dry_run, notes, ..copy(&catalogue, new, *dry_run)? };
    options.print(&report, describe)
}

/// Gives notes on the settings that differ.
fn compare(old: &BTreeMap<String, String>, new: &BTreeMap<String, String>) -> Result<Vec<String>> {
    let table = |settings: &BTreeMap<String, String>| {
        settings
            .get("messageDelayLevel")
            .context("a broker does not tell its messageDelayLevel")?
            .parse::<LevelTable>()
            .map_err(anyhow::Error::from)
    };
    let (theirs, ours) = (table(old)?, table(new)?);
    ensure!(
        theirs == ours,
        "the level tables differ ({}); make this one the same with: duemq levels set --remap \"{theirs}\"",
        ours.changes_from(&theirs).join(", ")
    );
    let keys = [
        "autoCreateTopicEnable",
        "autoCreateSubscriptionGroup",
        "fileReservedTime",
        "maxMessageSize",
        "aclEnable",
    ];
    let differing = keys
        .into_iter()
        .filter_map(|key| Some((key, old.get(key)?, new.get(key)?)))
        .filter(|(_, theirs, ours)| theirs != ours);
    Ok(differing.map(|(key, theirs, ours)| format!("{key} is {theirs} there, and {ours} here.")).collect())
}

fn copy(catalogue: &Catalogue, new: &mut Client, dry_run: bool) -> Result<Report> {
    let (mut report, progress) = (
        Report::default(),
        progress_bar("Copying", (catalogue.topics.len() + catalogue.groups.len()) as u64)?,
    );
    let mut table = |code| anyhow::Ok(new.call(code, &[], &[])?.json_body::<Tables>()?);
    let (topics, groups) = (
        table(request::ALL_TOPICS)?.topic_config_table,
        table(request::ALL_GROUPS)?.subscription_group_table,
    );
    for group in progress.wrap_iter(catalogue.groups.iter()) {
        if groups.get(&group.group_name).is_none_or(|here| here.config() != group.config()) {
            report.groups.push(group.group_name.clone());
            if !dry_run {
                new.call(request::UPDATE_GROUP, &[], &serde_json::to_vec(group)?)?;
            }
        }
    }
    for (name, topic) in progress.wrap_iter(catalogue.topics.iter()) {
        let here = topics.get(name).map(|here| here.config());
        // Queues that have messages must stay readable, and closing the old broker must not close this one.
        let topic = TopicConfig {
            read_queues: topic.read_queues.max(here.as_ref().map_or(0, |here| here.read_queues)),
            perm: topic.perm | here.as_ref().map_or(0, |here| here.perm & PERM_WRITE),
            ..topic.clone()
        };
        let differs = here.as_ref() != Some(&topic);
        // It stays closed until its groups have their offsets, so that none can start past the first messages.
        if differs && !dry_run {
            new.set_topic(&TopicConfig { perm: here.as_ref().map_or(0, |here| here.perm), ..topic.clone() })?;
        }
        for (group, queue) in catalogue
            .groups_of(name)
            .flat_map(|group| (0..topic.read_queues).map(move |queue| (group, queue)))
        {
            let fields = [("consumerGroup", group.into()), ("setZeroIfNotFound", "false".into())];
            if none_if_refused(result::NOT_FOUND, new.offset(request::READ_OFFSET, name, queue, &fields))?
                .is_none()
            {
                report.offsets += 1;
                if !dry_run {
                    new.commit(Kind::Request, group, name, queue, 0)?;
                }
            }
        }
        if differs && !dry_run {
            new.set_topic(&topic)?;
        }
        report.topics.extend(differs.then(|| name.clone()));
    }
    progress.finish_and_clear();
    Ok(report)
}

fn describe(Report { from, dry_run, topics, groups, offsets, notes }: &Report) -> String {
    let mut lines: Vec<_> = topics
        .iter()
        .map(|topic| format!("topic  {topic}"))
        .chain(groups.iter().map(|group| format!("group  {group}")))
        .collect();
    lines.extend(notes.iter().map(|note| format!("Note: {note}")));
    lines.push(match (topics.len(), groups.len()) {
        (0, 0) if *offsets == 0 => format!("This broker has all the topics and groups of {from} already."),
        (topics, groups) => {
            let verb = if *dry_run { "This would copy" } else { "Copied" };
            format!("{verb} from {from}: topics {topics}, groups {groups}, starting offsets {offsets}.")
        }
    });
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}
