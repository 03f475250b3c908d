//! `duemq consume`: a member of a consumer group that prints what it gets.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use duemq_client::{Client, ClientError, PullRequest, PullResult};
use duemq_host::clock::wall_time;
use duemq_host::process::printable;
use duemq_model::limits;
use duemq_model::names::check_name;
use duemq_model::offset_id::OffsetId;
use duemq_model::properties::{self, KEYS, TAGS, UNIQUE_KEY};
use duemq_model::units::Time;
use duemq_remoting::codes::request;
use duemq_remoting::frame::Kind;
use duemq_remoting::message::Received;
use serde::Serialize;

use crate::context::{Options, connect, local_time, millis};

const HEARTBEAT: Duration = Duration::from_secs(20);
const RECONNECT: Duration = Duration::from_millis(200);
const HOLD: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub struct Arguments {
    /// The topic; it need not exist yet
    #[arg(short, long)]
    topic: String,
    /// The consumer group. What this prints counts as consumed for the whole group
    #[arg(short, long, default_value = "duemq-consume")]
    group: String,
    /// Stop after this many messages
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
}

#[derive(Serialize)]
struct Shown<'a> {
    msg_id: String,
    topic: &'a str,
    queue: u16,
    offset: u64,
    tag: Option<&'a str>,
    keys: Vec<&'a str>,
    born_ms: i64,
    due_ms: Option<i64>,
    /// When it entered its queue.
    stored_ms: i64,
    /// From its due time until this command got it.
    late_ms: Option<f64>,
    properties: std::collections::BTreeMap<&'a str, &'a str>,
    /// Bytes that are not UTF-8 show as U+FFFD.
    body: String,
}

struct Consumer<'a> {
    arguments: &'a Arguments,
    client: Client,
    name: String,
    /// The queue of each pull that is under way, by the number its reply will carry.
    pulls: HashMap<i32, u16>,
}

pub fn run(options: &Options, arguments: &Arguments) -> Result<()> {
    check_name("topic", &arguments.topic, limits::TOPIC_NAME)?;
    let (config, mut left) = (options.config()?, arguments.count.unwrap_or(u64::MAX));
    let mut client = connect(&config)?;
    loop {
        let name = format!("duemq-consume@{}-{:08x}", std::process::id(), fastrand::u32(..));
        match consume(options, Consumer { arguments, client, name, pulls: HashMap::new() }, &mut left) {
            Err(error) if is_connection_lost(&error) => {
                eprintln!("Lost the broker ({error}), and waiting for it.")
            }
            ended => return ended,
        }
        client = loop {
            std::thread::sleep(RECONNECT);
            if let Ok(client) = connect(&config) {
                break client;
            }
        };
    }
}

/// Whether the error is one that a new connection may mend.
fn is_connection_lost(error: &anyhow::Error) -> bool {
    error.is::<std::io::Error>() || matches!(error.downcast_ref(), Some(ClientError::Io(_)))
}

fn consume(options: &Options, mut consumer: Consumer, left: &mut u64) -> Result<()> {
    let Arguments { topic, group, .. } = consumer.arguments;
    let (mut next_heartbeat, mut announced) = (Instant::now(), options.json);
    while *left > 0 {
        if Instant::now() >= next_heartbeat {
            next_heartbeat = Instant::now() + HEARTBEAT;
            consumer.client.join(&consumer.name, group, topic, "*")?;
            if !consumer.rebalance()? && !std::mem::replace(&mut announced, true) {
                eprintln!("Waiting for the topic {}, which does not exist yet.", printable(topic));
            }
        }
        let Some(frame) =
            consumer.client.receive(next_heartbeat.saturating_duration_since(Instant::now()))?
        else {
            continue;
        };
        let arrived = wall_time();
        if frame.kind != Kind::Reply {
            consumer.pulls.retain(|_, _| frame.code != request::MOVE_TO_OFFSETS);
            consumer.rebalance()?;
        } else if let Some(queue) = consumer.pulls.remove(&frame.opaque) {
            let PullResult { mut next_offset, messages, .. } = PullResult::from_reply(frame)?;
            for message in messages {
                if *left == 0 {
                    next_offset = message.offset;
                    break;
                }
                show(options, &message, arrived)?;
                *left -= 1;
            }
            consumer.client.commit(Kind::OneWay, group, topic, queue, next_offset)?;
            consumer.pull(queue, next_offset);
        }
    }
    let fields = [("clientID", consumer.name.as_str().into()), ("consumerGroup", group.as_str().into())];
    consumer.client.call(request::UNREGISTER, &fields, &[])?;
    Ok(())
}

impl Consumer<'_> {
    /// Says whether the topic exists.
    fn rebalance(&mut self) -> Result<bool> {
        let Arguments { topic, group, .. } = self.arguments;
        let Some(queues) = self.client.queues(topic)? else { return Ok(false) };
        let mut members = self.client.members(group)?;
        members.sort();
        let rank = members
            .iter()
            .position(|member| *member == self.name)
            .context("the broker has lost this member")?;
        let mine = share(queues.read_queue_nums, members.len(), rank);
        self.pulls.retain(|_, queue| mine.contains(queue));
        for queue in mine {
            if !self.pulls.values().any(|&pulled| pulled == queue) {
                let offset = self.client.committed_offset(group, topic, queue)?;
                self.pull(queue, offset.unwrap_or(0));
            }
        }
        Ok(true)
    }

    fn pull(&mut self, queue: u16, offset: u64) {
        let Arguments { topic, group, .. } = self.arguments;
        let opaque = self.client.post_pull(&PullRequest {
            group,
            topic,
            queue,
            offset,
            max_messages: 128,
            hold: HOLD,
            tags: Some("*"),
        });
        self.pulls.insert(opaque, queue);
    }
}

/// The queues of one member, divided as the stock clients do by default.
fn share(queues: u16, members: usize, rank: usize) -> Range<u16> {
    let start = |rank: usize| {
        (rank * (usize::from(queues) / members) + rank.min(usize::from(queues) % members)) as u16
    };
    start(rank)..start(rank + 1)
}

/// The client's id for it, or else the broker's.
pub fn id_of(message: &Received) -> String {
    message
        .property(UNIQUE_KEY)
        .unwrap_or(OffsetId::new(message.store_host, message.position).as_str())
        .into()
}

fn show(options: &Options, message: &Received, arrived: Time) -> Result<()> {
    let msg_id = id_of(message);
    let body = message.plain_body().unwrap_or_else(|error| {
        eprintln!("duemq: cannot decompress {}, so it is shown as it was sent: {error}", printable(&msg_id));
        message.body.clone()
    });
    let shown = Shown {
        msg_id,
        topic: &message.topic,
        queue: message.queue,
        offset: message.offset,
        tag: message.property(TAGS),
        keys: message.property(KEYS).into_iter().flat_map(str::split_whitespace).collect(),
        born_ms: message.born_millis,
        due_ms: message.due_millis(),
        stored_ms: message.store_millis,
        late_ms: message.due_millis().map(|due| (arrived.0 - Time::from_millis(due).0) as f64 / 1000.0),
        properties: properties::pairs(&message.properties).collect(),
        body: String::from_utf8_lossy(&body).into(),
    };
    options.print(&shown, |shown| {
        let mut words = vec![
            local_time(arrived),
            shown.late_ms.map_or("no delay".into(), |late| format!("{} late", millis(late))),
        ];
        words.extend(shown.tag.map(|tag| format!("tag={tag}")));
        words.extend(shown.keys.iter().map(|key| format!("key={key}")));
        words.push(shown.body.clone());
        printable(&words.join("  "))
    })
}

#[cfg(test)]
mod tests {
    use super::share;

    #[test]
    fn queues_are_divided_as_stock_clients_divide_them() {
        assert_eq!([0, 1, 2].map(|rank| share(8, 3, rank)), [0..3, 3..6, 6..8]);
        assert_eq!([0, 1, 2].map(|rank| share(2, 3, rank)), [0..1, 1..2, 2..2]);
    }
}
