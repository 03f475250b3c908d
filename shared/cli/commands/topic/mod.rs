//! `duemq topic`: lists, shows, creates, changes and deletes topics.

mod policy;
mod report;

use anyhow::{Result, ensure};
use duemq_admin::pending::count_pending_in;
use duemq_admin::requests::{ask_for_topics, topic_report};
use duemq_admin::text::message_count;
use duemq_client::Client;
use duemq_model::admin::{SetTopic, TopicReport, TopicsRequest};
use duemq_model::limits;
use duemq_model::state::{PERM_READ, PERM_WRITE};
use duemq_remoting::codes::request;
use serde_json::json;

use crate::options::GlobalOptions;
use crate::prompt::confirm;
use policy::PolicyArgs;

const DEFAULT_QUEUES: u16 = 8;

/// The subcommands of `duemq topic`.
#[derive(clap::Subcommand)]
pub enum TopicCommand {
    /// Show what each topic holds, and how fast it is sent to
    List,
    /// Show one topic's account, quotas and retention
    Show {
        /// The topic
        #[arg(short, long)]
        topic: String,
    },
    /// Create a topic: with 8 queues, readable and writable, unless said otherwise
    Create(TopicArgs),
    /// Change what is given, and keep the rest
    Change(TopicArgs),
    /// Delete a topic with its messages, and cancel those that are pending
    Delete {
        /// The topic
        #[arg(short, long)]
        topic: String,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
}

/// The arguments of `duemq topic create` and `duemq topic change`.
#[derive(clap::Args)]
pub struct TopicArgs {
    /// The topic
    #[arg(short, long)]
    topic: String,
    /// The number of queues. Consumers that pull stop reading those that go
    #[arg(long, value_name = "N", value_parser = queue_count_parser())]
    queues: Option<u16>,
    /// The number that producers use. Lower this first, to let queues drain
    #[arg(long, value_name = "N", value_parser = queue_count_parser())]
    write_queues: Option<u16>,
    /// Whether consumers may read it
    #[arg(long, value_name = "BOOL")]
    readable: Option<bool>,
    /// Whether producers may send to it
    #[arg(long, value_name = "BOOL")]
    writable: Option<bool>,
    #[command(flatten)]
    policy: PolicyArgs,
}

fn queue_count_parser() -> clap::builder::RangedI64ValueParser<u16> {
    clap::value_parser!(u16).range(1..=limits::QUEUES_PER_TOPIC.into())
}

/// Runs a subcommand of `duemq topic`.
pub fn run(options: &GlobalOptions, command: &TopicCommand) -> Result<()> {
    let client = &mut options.connect()?;
    match command {
        TopicCommand::List => {
            let topics = ask_for_topics(client, &TopicsRequest { topic: None, with_due_times: true })?;
            options.print_table(&topics, &report::COLUMNS, report::cells)
        }
        TopicCommand::Show { topic } => options.print(&topic_report(client, topic, true)?, report::describe),
        TopicCommand::Create(args) => {
            ensure!(!client.has_topic(&args.topic)?, "the topic {} exists already", args.topic);
            store(options, client, &default_topic(&args.topic), args)
        }
        TopicCommand::Change(args) => {
            let changes_queues = args.queues.is_some() || args.write_queues.is_some();
            let changes_permissions = args.readable.is_some() || args.writable.is_some();
            ensure!(changes_queues || changes_permissions || !args.policy.is_empty(), "say what to change");
            let old = topic_report(client, &args.topic, false)?;
            store(options, client, &old, args)
        }
        TopicCommand::Delete { topic, yes } => {
            let known = topic_report(client, topic, false)?;
            delete(options, client, &known, *yes)
        }
    }
}

fn default_topic(name: &str) -> TopicReport {
    TopicReport {
        topic: name.into(),
        read_queues: DEFAULT_QUEUES,
        write_queues: DEFAULT_QUEUES,
        readable: true,
        writable: true,
        ..TopicReport::default()
    }
}

/// Stores `old` with the changes of `args`, and prints the result.
fn store(options: &GlobalOptions, client: &mut Client, old: &TopicReport, args: &TopicArgs) -> Result<()> {
    let read = if args.readable.unwrap_or(old.readable) { PERM_READ } else { 0 };
    let write = if args.writable.unwrap_or(old.writable) { PERM_WRITE } else { 0 };
    let new = SetTopic {
        topic: old.topic.clone(),
        read_queues: args.queues.unwrap_or(old.read_queues),
        write_queues: args.write_queues.or(args.queues).unwrap_or(old.write_queues),
        perm: read | write,
        policy: args.policy.applied_to(old.policy),
    };
    ensure!(new.write_queues <= new.read_queues, "nobody would read the queues beyond {}", new.read_queues);
    if args.policy.is_empty() {
        // RocketMQ's own request keeps the policy, and a broker of any release knows it.
        let fields = [
            ("topic", new.topic.as_str().into()),
            ("readQueueNums", new.read_queues.into()),
            ("writeQueueNums", new.write_queues.into()),
            ("perm", u16::from(new.perm).into()),
        ];
        client.call(request::UPDATE_TOPIC, &fields, &[])?;
    } else {
        client.call(request::SET_TOPIC, &[], &serde_json::to_vec(&new)?)?;
    }
    options.print_table(&[topic_report(client, &new.topic, true)?], &report::COLUMNS, report::cells)
}

fn delete(options: &GlobalOptions, client: &mut Client, known: &TopicReport, yes: bool) -> Result<()> {
    let topic = &known.topic;
    let stored = message_count(known.messages);
    let pending = count_pending_in(client, topic)?;
    if !yes {
        confirm(&format!("delete {topic} with {stored}, and cancel {pending} that are pending"))?;
    }
    options.connect()?.delete_topic(topic)?;
    let report = json!({ "topic": topic, "messages": known.messages, "cancelled": pending });
    let text = format!("Deleted {topic} with {stored}, and cancelled {pending} that were pending.");
    options.print(&report, |_| text)
}
