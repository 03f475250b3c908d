//! `duemq topic`.

use anyhow::{Context, Result, ensure};
use duemq_client::Client;
use duemq_model::admin::TopicReport;
use duemq_model::limits;
use duemq_model::state::{PERM_READ, PERM_WRITE};
use duemq_remoting::codes::request;
use serde_json::json;

use crate::context::{Options, confirm, connect, messages};
use crate::pending;

const USUAL_QUEUES: u16 = 8;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each topic's queues, permissions and messages
    List,
    /// Create a topic: with 8 queues, readable and writable, unless said otherwise
    Create(Settings),
    /// Change what is given, and keep the rest
    Change(Settings),
    /// Delete a topic with its messages, and cancel those that are pending
    Delete {
        #[arg(short, long)]
        topic: String,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(clap::Args)]
pub struct Settings {
    #[arg(short, long)]
    topic: String,
    /// The number of queues. Consumers stop reading those that go
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=limits::QUEUES_PER_TOPIC.into()))]
    queues: Option<u16>,
    /// The number that producers use. Lower this first, to let queues drain
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=limits::QUEUES_PER_TOPIC.into()))]
    write_queues: Option<u16>,
    /// Whether consumers may read it
    #[arg(long, value_name = "BOOL")]
    readable: Option<bool>,
    /// Whether producers may send to it
    #[arg(long, value_name = "BOOL")]
    writable: Option<bool>,
}

pub fn run(options: &Options, command: &Command) -> Result<()> {
    let client = &mut connect(&options.config()?)?;
    let mut topics: Vec<TopicReport> = client.call_json(request::TOPICS, &())?;
    topics.sort_by(|a, b| a.topic.cmp(&b.topic));
    let find = |name: &str| {
        topics
            .iter()
            .find(|known| known.topic == name)
            .with_context(|| format!("the topic {name:?} does not exist"))
    };
    match command {
        Command::List => show(options, &topics),
        Command::Create(settings) => {
            ensure!(find(&settings.topic).is_err(), "the topic {} exists already", settings.topic);
            let usual = TopicReport {
                topic: settings.topic.clone(),
                read_queues: USUAL_QUEUES,
                write_queues: USUAL_QUEUES,
                readable: true,
                writable: true,
                messages: 0,
            };
            store(options, client, &usual, settings)
        }
        Command::Change(settings @ Settings { topic, queues, write_queues, readable, writable }) => {
            ensure!(
                queues.or(*write_queues).is_some() || readable.or(*writable).is_some(),
                "say what to change"
            );
            store(options, client, find(topic)?, settings)
        }
        Command::Delete { topic, yes } => {
            let (stored, pending) = (find(topic)?.messages, pending::count_in(client, topic)?);
            if !yes {
                confirm(&format!(
                    "delete {topic} with {}, and cancel {pending} that are pending",
                    messages(stored)
                ))?;
            }
            connect(&options.config()?)?.call(
                request::DELETE_TOPIC,
                &[("topic", topic.as_str().into())],
                &[],
            )?;
            options.print(&json!({ "topic": topic, "messages": stored, "cancelled": pending }), |_| {
                format!(
                    "Deleted {topic} with {}, and cancelled {pending} that were pending.",
                    messages(stored)
                )
            })
        }
    }
}

fn store(options: &Options, client: &mut Client, old: &TopicReport, settings: &Settings) -> Result<()> {
    let new = TopicReport {
        topic: old.topic.clone(),
        read_queues: settings.queues.unwrap_or(old.read_queues),
        write_queues: settings.write_queues.or(settings.queues).unwrap_or(old.write_queues),
        readable: settings.readable.unwrap_or(old.readable),
        writable: settings.writable.unwrap_or(old.writable),
        messages: old.messages,
    };
    ensure!(new.write_queues <= new.read_queues, "nobody would read the queues beyond {}", new.read_queues);
    let fields = [
        ("topic", new.topic.as_str().into()),
        ("readQueueNums", new.read_queues.into()),
        ("writeQueueNums", new.write_queues.into()),
        ("perm", u16::from(u8::from(new.readable) * PERM_READ + u8::from(new.writable) * PERM_WRITE).into()),
    ];
    client.call(request::UPDATE_TOPIC, &fields, &[])?;
    show(options, &[new])
}

fn show(options: &Options, topics: &[TopicReport]) -> Result<()> {
    options.print_table(topics, &["TOPIC", "QUEUES", "WRITE QUEUES", "MESSAGES", ""], &[0, 4], |topic| {
        let closed = match (topic.readable, topic.writable) {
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
            closed.into(),
        ]
    })
}
