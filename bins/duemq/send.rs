//! `duemq send`.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result, ensure};

use duemq_client::{Client, OutgoingMessage};
use duemq_host::clock::wall_time;
use duemq_model::lane::Lane;
use duemq_model::levels::{LevelTable, format_delay};
use duemq_model::limits;
use duemq_model::names::{DEAD_LETTER_PREFIX, group_of};
use duemq_model::properties::{self, DELAY, DELAY_MILLIS, DELIVER_MILLIS, KEYS, TAGS, UNIQUE_KEY};
use duemq_model::units::Time;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Serialize;

use crate::context::{Options, connect, local_time, millis};
use crate::{levels, times};

#[derive(clap::Args)]
pub struct Arguments {
    /// The topic, which is created if it is new
    #[arg(short, long)]
    topic: String,
    /// The delay level; `duemq levels` lists them, and 0 means now
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    level: i32,
    /// Any delay, as in 45s or 1h30m
    #[arg(long, value_name = "D", value_parser = times::delay, conflicts_with_all = ["level", "at"])]
    delay: Option<i64>,
    /// The due time, as in "2030-01-31 09:30"
    #[arg(long, value_name = "TIME", value_parser = times::time, conflicts_with = "level", allow_hyphen_values = true)]
    at: Option<Time>,
    /// A tag, by which consumers can filter
    #[arg(long)]
    tag: Option<String>,
    /// A business key, such as an order number; may be repeated
    #[arg(long)]
    key: Vec<String>,
    /// Without it, each line of standard input that is not blank is a message
    body: Option<OsString>,
}

#[derive(Serialize)]
struct Sent<'a> {
    msg_id: String,
    offset_msg_id: String,
    topic: &'a str,
    queue: u16,
    level: u8,
    delay_ms: u64,
}

struct Sender<'a> {
    options: &'a Options,
    arguments: &'a Arguments,
    table: LevelTable,
    client: Client,
    /// All go to one queue, so that they arrive in order. The broker picks it for the first.
    queue: i32,
}

pub fn run(options: &Options, arguments: &Arguments) -> Result<()> {
    ensure!(
        !arguments.key.iter().any(|key| key.is_empty() || key.contains(' ')),
        "a key is not empty and holds no spaces; repeat --key for several"
    );
    let Arguments { topic, level, delay, at, .. } = arguments;
    ensure!(
        group_of(topic).is_none() || (delay.is_none() && at.is_none()),
        "a group's own topics take no timers"
    );
    ensure!(!topic.starts_with(DEAD_LETTER_PREFIX) || *level <= 0, "a dead letter cannot be delayed");
    let mut client = connect(&options.config()?)?;
    let mut sender = Sender { options, arguments, table: levels::table_of(&mut client)?, client, queue: -1 };
    match &arguments.body {
        Some(body) => sender.send(body.as_bytes()),
        None => sender.send_lines(),
    }
}

impl Sender<'_> {
    fn send_lines(&mut self) -> Result<()> {
        if io::stdin().is_terminal() {
            eprintln!("Type one message on each line. Ctrl-D ends.");
        }
        let mut input = BufReader::new(
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(io::stdin()),
        );
        let mut sent = 0;
        for number in 1u64.. {
            let mut line = Vec::new();
            if input
                .by_ref()
                .take(limits::BODY as u64 + 3)
                .read_until(b'\n', &mut line)
                .context("cannot read the input")?
                == 0
            {
                break;
            }
            let body = line.strip_suffix(b"\n").unwrap_or(&line);
            let body = body.strip_suffix(b"\r").unwrap_or(body);
            if !body.trim_ascii().is_empty() {
                self.send(body)
                    .with_context(|| format!("stopped at line {number}, after {sent} messages"))?;
                sent += 1;
            }
        }
        ensure!(sent > 0, "nothing was sent: give a body, or lines on standard input");
        Ok(())
    }

    fn send(&mut self, body: &[u8]) -> Result<()> {
        ensure!(!body.is_empty(), "the body is empty");
        let Arguments { topic, level, delay, at, tag, key, .. } = self.arguments;
        let (msg_id, keys) = (format!("{:032X}", fastrand::u128(..)), key.join(" "));
        let text = |number: Option<i64>| number.map(|number| number.to_string()).unwrap_or_default();
        let pairs = [
            (UNIQUE_KEY, msg_id.as_str()),
            (DELAY, &text((*level > 0).then_some((*level).into()))),
            (DELAY_MILLIS, &text(*delay)),
            // Very old times would be taken for seconds, and mean now all the same.
            (DELIVER_MILLIS, &text(at.map(|at| if at < wall_time() { 0 } else { at.millis_rounded_up() }))),
            (TAGS, tag.as_deref().unwrap_or_default()),
            (KEYS, &keys),
        ];
        let properties = properties::join(pairs.into_iter().filter(|(_, value)| !value.is_empty()))
            .context("a tag or key cannot hold the bytes 1 and 2")?;
        let send = OutgoingMessage {
            topic,
            queue: self.queue,
            properties: &properties,
            body,
            ..OutgoingMessage::default()
        };
        let reply = self.client.send(&send)?;
        self.queue = reply.number("queueId")?;

        let lane = Lane((*level).clamp(0, self.table.highest().0.into()) as u8);
        let level_delay = self.table.delay(lane).unwrap_or_default();
        let timer_millis = delay.or(at.map(|at| at.since(wall_time()).as_millis() as i64));
        let delay_ms = timer_millis.map_or(level_delay.as_millis() as u64, i64::unsigned_abs);
        let (offset_msg_id, queue) = (reply.text("msgId")?.into(), self.queue as u16);
        let sent = Sent { msg_id, offset_msg_id, topic, queue, level: lane.0, delay_ms };
        self.options.print(&sent, |sent| {
            let when = match (at, delay) {
                _ if delay_ms == 0 => "due now".into(),
                (Some(at), _) => format!("due at {}", local_time(*at)),
                (_, Some(_)) => format!("due in {}", millis(delay_ms as f64)),
                _ if *level > lane.0.into() => {
                    format!("due in {} (level {level} became {lane}, the highest)", format_delay(level_delay))
                }
                _ => format!("due in {}", format_delay(level_delay)),
            };
            format!("sent {} to {topic}, {when}", sent.msg_id)
        })
    }
}
