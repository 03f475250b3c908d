//! `duemq topic`: lists, creates, changes and deletes topics.

use anyhow::{Context, Result, ensure};
use duemq_admin::pending::count_pending_in;
use duemq_admin::requests::topic_reports;
use duemq_admin::text::message_count;
use duemq_client::Client;
use duemq_model::admin::TopicReport;
use duemq_model::limits;
use duemq_model::state::{PERM_READ, PERM_WRITE};
use duemq_remoting::codes::request;
use serde_json::json;

use crate::options::GlobalOptions;
use crate::prompt::confirm;
use crate::table::Column::{self, Left, Right};

const DEFAULT_QUEUES: u16 = 8;
const COLUMNS: [Column; 5] =
    [Left("TOPIC"), Right("QUEUES"), Right("WRITE QUEUES"), Right("MESSAGES"), Left("")];

/// The subcommands of `duemq topic`.
#[derive(clap::Subcommand)]
pub enum TopicCommand {
    /// Show each topic's queues, permissions and messages
    List,
    /// Create a topic: with 8 queues, readable and writable, unless said otherwise
    Create(TopicArgs),
    /// Change what is given, and keep the rest
    Change(TopicArgs),
    /// Delete a topic with its messages, and cancel those that are pending
    Delete {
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
}

fn queue_count_parser() -> clap::builder::RangedI64ValueParser<u16> {
    clap::value_parser!(u16).range(1..=limits::QUEUES_PER_TOPIC.into())
}

/// Runs a subcommand of `duemq topic`.
pub fn run(options: &GlobalOptions, command: &TopicCommand) -> Result<()> {
    let client = &mut options.connect()?;
    let topics = topic_reports(client)?;
    let find = |name: &str| {
        let topic = topics.iter().find(|known| known.topic == name);
        topic.with_context(|| format!("the topic {name:?} does not exist"))
    };
    match command {
        TopicCommand::List => options.print_table(&topics, &COLUMNS, cells),
        TopicCommand::Create(args) => {
            ensure!(find(&args.topic).is_err(), "the topic {} exists already", args.topic);
            store(options, client, &default_topic(&args.topic), args)
        }
        TopicCommand::Change(args) => {
            let changes_queues = args.queues.is_some() || args.write_queues.is_some();
            let changes_permissions = args.readable.is_some() || args.writable.is_some();
            ensure!(changes_queues || changes_permissions, "say what to change");
            store(options, client, find(&args.topic)?, args)
        }
        TopicCommand::Delete { topic, yes } => delete(options, client, find(topic)?, *yes),
    }
}

fn default_topic(name: &str) -> TopicReport {
    TopicReport {
        topic: name.into(),
        read_queues: DEFAULT_QUEUES,
        write_queues: DEFAULT_QUEUES,
        readable: true,
        writable: true,
        messages: 0,
    }
}

/// Stores `old` with the changes of `args`, and prints the result.
fn store(options: &GlobalOptions, client: &mut Client, old: &TopicReport, args: &TopicArgs) -> Result<()> {
    let new = TopicReport {
        topic: old.topic.clone(),
        read_queues: args.queues.unwrap_or(old.read_queues),
        write_queues: args.write_queues.or(args.queues).unwrap_or(old.write_queues),
        readable: args.readable.unwrap_or(old.readable),
        writable: args.writable.unwrap_or(old.writable),
        messages: old.messages,
    };
    ensure!(new.write_queues <= new.read_queues, "nobody would read the queues beyond {}", new.read_queues);
    let read = if new.readable { PERM_READ } else { 0 };
    let write = if new.writable { PERM_WRITE } else { 0 };
    let fields = [
        ("topic", new.topic.as_str().into()),
        ("readQueueNums", new.read_queues.into()),
        ("writeQueueNums", new.write_queues.into()),
        ("perm", u16::from(read | write).into()),
    ];
    client.call(request::UPDATE_TOPIC, &fields, &[])?;
    options.print_table(&[new], &COLUMNS, cells)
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

fn cells(topic: &TopicReport) -> Vec<String> {
    let restriction = match (topic.readable, topic.writable) {
        (true, true) => "",
        (true, false) => "closed to senders",
        (false, true) => "closed to readers",
        (false, false) => "closed",
    };
    vec![
        topic.topic.clone(),
        topic.read_queues.to_string(),
        topic.write_queues.to_string(),
        topic.messages.to_string(),
        restriction.into(),
    ]
}
