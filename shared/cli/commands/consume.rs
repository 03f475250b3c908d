//! `duemq consume`: a member of a consumer group that prints what it gets.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Context, Result};
use duemq_admin::connection::connect;
use duemq_admin::message::message_id;
use duemq_admin::text::{format_millis, local_time};
use duemq_client::{Client, ClientError, PullRequest, PullResult};
use duemq_host::clock::wall_time;
use duemq_host::config::Config;
use duemq_host::process::printable;
use duemq_model::limits;
use duemq_model::names::check_name;
use duemq_model::properties::{self, KEYS, TAGS};
use duemq_model::units::Time;
use duemq_remoting::Frame;
use duemq_remoting::codes::request;
use duemq_remoting::frame::Kind;
use duemq_remoting::message::Received;
use serde::Serialize;

use crate::options::GlobalOptions;

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(20);
const RECONNECT_INTERVAL: Duration = Duration::from_millis(200);
/// How long the broker may hold a pull that finds nothing.
const PULL_HOLD: Duration = Duration::from_secs(15);
const MESSAGES_PER_PULL: u16 = 128;

/// The arguments of `duemq consume`.
#[derive(clap::Args)]
pub struct ConsumeArgs {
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

/// A message as `--json` prints it.
#[derive(Serialize)]
struct ConsumedMessage<'a> {
    msg_id: String,
    topic: &'a str,
    queue: u16,
    offset: u64,
    tag: Option<&'a str>,
    keys: Vec<&'a str>,
    born_ms: i64,
    due_ms: Option<i64>,
    /// When the message entered its queue.
    stored_ms: i64,
    /// The time from its due time until this command got it.
    late_ms: Option<f64>,
    properties: BTreeMap<&'a str, &'a str>,
    /// The body. Bytes that are not UTF-8 show as U+FFFD.
    body: String,
}

/// Prints messages until there have been enough, and waits for a broker that has gone away.
pub fn run(options: &GlobalOptions, args: &ConsumeArgs) -> Result<()> {
    check_name("topic", &args.topic, limits::TOPIC_NAME)?;
    let config = options.config()?;
    let mut messages_left = args.count.unwrap_or(u64::MAX);
    let mut client = connect(&config)?;
    loop {
        match GroupMember::new(options, args, client).consume(&mut messages_left) {
            Err(error) if is_connection_error(&error) => {
                eprintln!("Lost the broker ({error}), and waiting for it.")
            }
            ended => return ended,
        }
        client = await_broker(&config);
    }
}

fn is_connection_error(error: &anyhow::Error) -> bool {
    error.is::<io::Error>() || matches!(error.downcast_ref(), Some(ClientError::Io(_)))
}

fn await_broker(config: &Config) -> Client {
    loop {
        thread::sleep(RECONNECT_INTERVAL);
        if let Ok(client) = connect(config) {
            return client;
        }
    }
}

/// This command's membership of its group, which lasts as long as one connection.
struct GroupMember<'a> {
    options: &'a GlobalOptions,
    topic: &'a str,
    group: &'a str,
    client: Client,
    client_id: String,
    /// The queue of each pull that is under way, by the number that its response will carry.
    pulls: HashMap<i32, u16>,
    has_announced_waiting: bool,
}

impl<'a> GroupMember<'a> {
    fn new(options: &'a GlobalOptions, args: &'a ConsumeArgs, client: Client) -> GroupMember<'a> {
        GroupMember {
            options,
            topic: &args.topic,
            group: &args.group,
            client,
            client_id: format!("duemq-consume@{}-{:08x}", std::process::id(), fastrand::u32(..)),
            pulls: HashMap::new(),
            has_announced_waiting: false,
        }
    }

    /// Counts `messages_left` down to zero, and then leaves the group.
    fn consume(mut self, messages_left: &mut u64) -> Result<()> {
        let mut next_heartbeat = Instant::now();
        while *messages_left > 0 {
            if Instant::now() >= next_heartbeat {
                next_heartbeat = Instant::now() + HEARTBEAT_INTERVAL;
                self.send_heartbeat()?;
            }
            let timeout = next_heartbeat.saturating_duration_since(Instant::now());
            match self.client.receive(timeout)? {
                Some(reply) if reply.kind == Kind::Reply => self.take_pulled(reply, messages_left)?,
                Some(notice) => self.take_notice(&notice)?,
                None => {}
            }
        }
        let fields = [("clientID", self.client_id.as_str().into()), ("consumerGroup", self.group.into())];
        self.client.call(request::UNREGISTER, &fields, &[])?;
        Ok(())
    }

    fn send_heartbeat(&mut self) -> Result<()> {
        self.client.join(&self.client_id, self.group, self.topic, "*")?;
        let topic_exists = self.rebalance()?;
        if !topic_exists && !self.has_announced_waiting && !self.options.json {
            self.has_announced_waiting = true;
            eprintln!("Waiting for the topic {}, which does not exist yet.", printable(self.topic));
        }
        Ok(())
    }

    /// The broker says that the group's members or offsets have changed.
    fn take_notice(&mut self, notice: &Frame) -> Result<()> {
        if notice.code == request::MOVE_TO_OFFSETS {
            self.pulls.clear();
        }
        self.rebalance()?;
        Ok(())
    }

    /// Prints and commits what a pull has brought, unless its queue has gone to another member since.
    fn take_pulled(&mut self, reply: Frame, messages_left: &mut u64) -> Result<()> {
        let arrived = wall_time();
        let Some(queue) = self.pulls.remove(&reply.opaque) else { return Ok(()) };
        let pulled = PullResult::from_reply(reply)?;
        let mut next_offset = pulled.next_offset;
        for message in &pulled.messages {
            if *messages_left == 0 {
                next_offset = message.offset;
                break;
            }
            print_message(self.options, message, arrived)?;
            *messages_left -= 1;
        }
        self.client.commit(Kind::OneWay, self.group, self.topic, queue, next_offset)?;
        self.pull(queue, next_offset);
        Ok(())
    }

    /// Pulls from this member's share of the queues, and from no other. Returns whether the topic exists.
    fn rebalance(&mut self) -> Result<bool> {
        let Some(queue_count) = self.client.read_queues(self.topic)? else { return Ok(false) };
        let mut members = self.client.members(self.group)?;
        members.sort();
        let rank = members.iter().position(|member| *member == self.client_id);
        let rank = rank.context("the broker has lost this member")?;
        let own_queues = share(queue_count, members.len(), rank);
        self.pulls.retain(|_, queue| own_queues.contains(queue));
        for queue in own_queues {
            if !self.pulls.values().any(|&pulled| pulled == queue) {
                let offset = self.client.committed_offset(self.group, self.topic, queue)?;
                self.pull(queue, offset.unwrap_or(0));
            }
        }
        Ok(true)
    }

    fn pull(&mut self, queue: u16, offset: u64) {
        let pull = PullRequest {
            group: self.group,
            topic: self.topic,
            queue,
            offset,
            max_messages: MESSAGES_PER_PULL,
            hold: PULL_HOLD,
            tags: Some("*"),
        };
        self.pulls.insert(self.client.post_pull(&pull), queue);
    }
}

/// The queues of one member, divided as the stock clients do by default.
fn share(queues: u16, members: usize, rank: usize) -> Range<u16> {
    let each = usize::from(queues) / members;
    let with_one_more = usize::from(queues) % members;
    let start_of = |rank: usize| (rank * each + rank.min(with_one_more)) as u16;
    start_of(rank)..start_of(rank + 1)
}

fn print_message(options: &GlobalOptions, message: &Received, arrived: Time) -> Result<()> {
    let msg_id = message_id(message);
    let body = message.plain_body().unwrap_or_else(|error| {
        eprintln!("duemq: cannot decompress {}, so it is shown as it was sent: {error}", printable(&msg_id));
        message.body.clone()
    });
    let consumed = ConsumedMessage {
        msg_id,
        topic: &message.topic,
        queue: message.queue,
        offset: message.offset,
        tag: message.property(TAGS),
        keys: message.property(KEYS).unwrap_or_default().split_whitespace().collect(),
        born_ms: message.born_millis,
        due_ms: message.due_millis(),
        stored_ms: message.store_millis,
        late_ms: message.due_millis().map(|due| (arrived.0 - Time::from_millis(due).0) as f64 / 1000.0),
        properties: properties::pairs(&message.properties).collect(),
        body: String::from_utf8_lossy(&body).into(),
    };
    options.print(&consumed, |consumed| describe(consumed, arrived))
}

fn describe(message: &ConsumedMessage, arrived: Time) -> String {
    let lateness = message.late_ms.map_or("no delay".into(), |late| format!("{} late", format_millis(late)));
    let mut words = vec![local_time(arrived), lateness];
    if let Some(tag) = message.tag {
        words.push(format!("tag={tag}"));
    }
    words.extend(message.keys.iter().map(|key| format!("key={key}")));
    words.push(message.body.clone());
    printable(&words.join("  "))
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
