//! `duemq send`: sends one message, or one for each line of standard input.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::NonEmptyStringValueParser;
use duemq_admin::requests::level_table;
use duemq_admin::text::{format_millis, local_time};
use duemq_admin::time_input::{parse_delay, parse_time};
use duemq_client::{Client, OutgoingMessage};
use duemq_host::clock::wall_time;
use duemq_model::lane::Lane;
use duemq_model::levels::{LevelTable, format_delay};
use duemq_model::limits;
use duemq_model::names::{DEAD_LETTER_PREFIX, group_of};
use duemq_model::properties::{self, DEDUP_KEY, DELAY, DELAY_MILLIS, DELIVER_MILLIS, KEYS, TAGS, UNIQUE_KEY};
use duemq_model::units::Time;
use duemq_remoting::codes::REPEAT_OF;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Serialize;

use crate::options::GlobalOptions;

/// A line that fills this is too long for a body even without its `\r\n`, so the broker refuses it.
const LINE_BYTES_MAX: u64 = limits::BODY as u64 + 3;
/// The queue's number that leaves the choice to the broker.
const ANY_QUEUE: i32 = -1;

/// The arguments of `duemq send`.
#[derive(clap::Args)]
pub struct SendArgs {
    /// The topic, which is created if it is new
    #[arg(short, long)]
    topic: String,
    /// The delay level; `duemq levels` lists them, and 0 means now
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    level: i32,
    /// Any delay, as in 45s or 1h30m
    #[arg(long, value_name = "D", value_parser = parse_delay, conflicts_with_all = ["level", "at"])]
    delay: Option<i64>,
    /// The due time, as in "2030-01-31 09:30"
    #[arg(
        long,
        value_name = "TIME",
        value_parser = parse_time,
        conflicts_with = "level",
        allow_hyphen_values = true
    )]
    at: Option<Time>,
    /// A tag, by which consumers can filter
    #[arg(long)]
    tag: Option<String>,
    /// A business key, such as an order number; may be repeated
    #[arg(long)]
    key: Vec<String>,
    /// Store the message only if the topic has not lately had one with this send-once key
    #[arg(long, value_name = "KEY", requires = "body", value_parser = NonEmptyStringValueParser::new())]
    dedup_key: Option<String>,
    /// Without it, each line of standard input that is not blank is a message
    body: Option<OsString>,
}

/// A message that the broker has stored, as `--json` prints it.
#[derive(Serialize)]
struct SentMessage<'a> {
    msg_id: String,
    offset_msg_id: String,
    topic: &'a str,
    queue: u16,
    level: u8,
    delay_ms: u64,
    /// Whether nothing was stored, because of `--dedup-key`. The ids and the queue are then the first message's.
    repeat: bool,
}

/// Sends the body that is given, or the lines of standard input.
pub fn run(options: &GlobalOptions, args: &SendArgs) -> Result<()> {
    check(args)?;
    let mut client = options.connect()?;
    let levels = level_table(&mut client)?;
    let mut producer = LineProducer { options, args, levels, client, queue: ANY_QUEUE };
    match &args.body {
        Some(body) => producer.send(body.as_bytes()),
        None => producer.send_lines(),
    }
}

fn check(args: &SendArgs) -> Result<()> {
    ensure!(
        args.key.iter().all(|key| !key.is_empty() && !key.contains(' ')),
        "a key is not empty and holds no spaces; repeat --key for several"
    );
    let is_timer = args.delay.is_some() || args.at.is_some();
    ensure!(!is_timer || group_of(&args.topic).is_none(), "a group's own topics take no timers");
    ensure!(
        args.level <= 0 || !args.topic.starts_with(DEAD_LETTER_PREFIX),
        "a dead letter cannot be delayed"
    );
    Ok(())
}

/// Sends messages that differ only in their bodies.
struct LineProducer<'a> {
    options: &'a GlobalOptions,
    args: &'a SendArgs,
    /// The broker's level table, to tell the user each message's delay.
    levels: LevelTable,
    client: Client,
    /// All messages go to one queue, so that they arrive in order. The broker picks it for the first.
    queue: i32,
}

impl LineProducer<'_> {
    fn send_lines(&mut self) -> Result<()> {
        if io::stdin().is_terminal() {
            eprintln!("Type one message on each line. Ctrl-D ends.");
        }
        // Input with a byte order mark, as Windows writes it, becomes UTF-8. Any other is left as it is.
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(io::stdin());
        let mut input = BufReader::new(decoded);
        let mut sent = 0;
        let mut number = 0;
        while let Some(line) = read_line(&mut input).context("cannot read the input")? {
            number += 1;
            if !line.trim_ascii().is_empty() {
                self.send(&line)
                    .with_context(|| format!("stopped at line {number}, after {sent} messages"))?;
                sent += 1;
            }
        }
        ensure!(sent > 0, "nothing was sent: give a body, or lines on standard input");
        Ok(())
    }

    fn send(&mut self, body: &[u8]) -> Result<()> {
        ensure!(!body.is_empty(), "the body is empty");
        let topic = &self.args.topic;
        let msg_id = format!("{:032X}", fastrand::u128(..));
        let properties = self.properties(&msg_id)?;
        let message =
            OutgoingMessage { topic, queue: self.queue, properties: &properties, body, sys_flag: 0 };
        let reply = self.client.send(&message)?;
        self.queue = reply.number("queueId")?;

        let level = Lane(self.args.level.clamp(0, self.levels.highest().0.into()) as u8);
        let first_id = reply.get(REPEAT_OF);
        let sent = SentMessage {
            msg_id: first_id.map_or(msg_id, String::from),
            repeat: first_id.is_some(),
            offset_msg_id: reply.text("msgId")?.into(),
            topic,
            queue: self.queue as u16,
            level: level.0,
            delay_ms: self.delay_ms(level),
        };
        self.options.print(&sent, |sent| match sent.repeat {
            true => format!("stored nothing: {topic} has had {} with this --dedup-key", sent.msg_id),
            false => format!("sent {} to {topic}, {}", sent.msg_id, self.describe_delay(sent)),
        })
    }

    fn properties(&self, msg_id: &str) -> Result<String> {
        let args = self.args;
        // A very old time would be taken for seconds, and means now all the same.
        let deliver_at = args.at.map(|at| if at < wall_time() { 0 } else { at.millis_rounded_up() });
        let pairs = [
            (UNIQUE_KEY, Some(msg_id.to_string())),
            (DELAY, (args.level > 0).then(|| args.level.to_string())),
            (DELAY_MILLIS, args.delay.map(|millis| millis.to_string())),
            (DELIVER_MILLIS, deliver_at.map(|millis| millis.to_string())),
            (DEDUP_KEY, args.dedup_key.clone()),
            (TAGS, args.tag.clone()),
            (KEYS, Some(args.key.join(" "))),
        ];
        let given = pairs.iter().filter_map(|(name, value)| Some((*name, value.as_deref()?)));
        properties::join(given.filter(|(_, value)| !value.is_empty()))
            .context("a tag or key cannot hold the bytes 1 and 2")
    }

    fn delay_ms(&self, level: Lane) -> u64 {
        match (self.args.delay, self.args.at) {
            (Some(millis), _) => millis.unsigned_abs(),
            (None, Some(at)) => at.since(wall_time()).as_millis() as u64,
            (None, None) => self.levels.delay(level).unwrap_or_default().as_millis() as u64,
        }
    }

    fn describe_delay(&self, sent: &SentMessage) -> String {
        let SendArgs { level: asked, delay, at, .. } = self.args;
        if sent.delay_ms == 0 {
            return "due now".into();
        }
        if let Some(at) = at {
            return format!("due at {}", local_time(*at));
        }
        if delay.is_some() {
            return format!("due in {}", format_millis(sent.delay_ms as f64));
        }
        let level_delay = format_delay(Duration::from_millis(sent.delay_ms));
        if *asked > sent.level.into() {
            return format!("due in {level_delay} (level {asked} became {}, the highest)", sent.level);
        }
        format!("due in {level_delay}")
    }
}

/// The next line without its end. `None` at the end of the input.
fn read_line(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    if input.take(LINE_BYTES_MAX).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    line.pop_if(|byte| *byte == b'\n');
    line.pop_if(|byte| *byte == b'\r');
    Ok(Some(line))
}
