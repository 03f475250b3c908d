//! The topics of one measurement, and the messages that are sent to them.

use std::net::SocketAddr;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use duemq_model::lane::Lane;
use duemq_model::levels::LevelTable;
use duemq_model::properties::{self, DELAY, DELAY_MILLIS, DELIVER_MILLIS, KEYS, UNIQUE_KEY};
use duemq_model::state::{PERM_READ, PERM_WRITE};
use duemq_model::units::Time;
use duemq_remoting::codes::request;
use duemq_remoting::frame::{Encoding, Kind};

use crate::dialer::Dialer;
use crate::{Client, Send};

/// A message's number and its due time.
pub const SHORTEST_BODY: usize = 16;

#[derive(Clone, Debug)]
pub struct Target {
    pub address: SocketAddr,
    /// The name in its certificate.
    pub host: String,
    pub dialer: Dialer,
    pub encoding: Encoding,
}

impl Target {
    pub fn at(address: SocketAddr) -> Target {
        Target {
            address,
            host: address.ip().to_string(),
            dialer: Dialer::default(),
            encoding: Encoding::Binary,
        }
    }

    pub fn connect(&self) -> Result<Client> {
        let mut client = self
            .dialer
            .dial_at(&self.host, self.address)
            .with_context(|| format!("no broker answers at {}", self.address))?;
        client.encoding = self.encoding;
        Ok(client)
    }

    pub fn levels(&self) -> Result<LevelTable> {
        let settings = self.connect()?.settings().context("cannot read the broker's settings")?;
        settings.get("messageDelayLevel").context("the broker does not tell its messageDelayLevel")?.parse()
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Delay {
    /// Zero is no delay.
    Level(u8),
    /// Each of these levels in turn.
    Levels(u8, u8),
    Timer(Duration),
    At(Time),
    /// Timers at random times from an hour to 30 days ahead, each under a key of its own.
    Month,
}

pub struct Course {
    pub target: Target,
    levels: LevelTable,
    topics: Vec<String>,
    queues_per_topic: u16,
    sent: AtomicU64,
}

impl Course {
    /// With new topics, whose names start with `duemq-bench-`.
    pub fn new(target: &Target, topics: usize, queues_per_topic: u16) -> Result<Course> {
        let names = (0..topics).map(|_| format!("duemq-bench-{:012x}", fastrand::u64(..1 << 48)));
        Course::with_topics(target, names.collect(), queues_per_topic)
    }

    pub fn with_topics(target: &Target, topics: Vec<String>, queues_per_topic: u16) -> Result<Course> {
        let (levels, mut client) = (target.levels()?, target.connect()?);
        for topic in &topics {
            client
                .update_topic(topic, queues_per_topic, (PERM_READ | PERM_WRITE).into())
                .with_context(|| format!("cannot create the topic {topic}"))?;
        }
        Ok(Course { target: target.clone(), levels, topics, queues_per_topic, sent: 0.into() })
    }

    pub fn delete_topics(&self) -> Result<()> {
        let mut client = self.target.connect()?;
        self.topics.iter().try_for_each(|topic| {
            let deleted = client.call(request::DELETE_TOPIC, &[("topic", topic.as_str().into())], &[]);
            deleted.map(drop).with_context(|| format!("cannot delete the topic {topic}"))
        })
    }

    pub fn sent(&self) -> u64 {
        self.sent.load(Ordering::Relaxed)
    }

    pub(super) fn queues(&self) -> Range<u64> {
        0..self.topics.len() as u64 * u64::from(self.queues_per_topic)
    }

    /// The topic and queue of the message with this number.
    pub(super) fn queue(&self, number: u64) -> (&str, u16) {
        let per_topic = u64::from(self.queues_per_topic);
        (&self.topics[(number / per_topic) as usize % self.topics.len()], (number % per_topic) as u16)
    }
}

/// Makes messages with the properties that the Java client gives them, without allocating.
pub(super) struct Sender<'a> {
    course: &'a Course,
    delay: Delay,
    properties: Vec<u8>,
    body: Vec<u8>,
    random: fastrand::Rng,
    pub last_due: Time,
}

impl<'a> Sender<'a> {
    pub fn new(course: &'a Course, delay: Delay, body_len: usize) -> Sender<'a> {
        let (mut random, mut body) = (fastrand::Rng::new(), vec![0; body_len.max(SHORTEST_BODY)]);
        random.fill(&mut body);
        Sender { course, delay, properties: Vec::new(), body, random, last_due: Time::default() }
    }

    /// `now` is before the message leaves.
    pub fn post(&mut self, client: &mut Client, now: Time) {
        let number = self.course.sent.fetch_add(1, Ordering::Relaxed);
        let level = |level: u8| {
            (DELAY, level.into(), now + self.course.levels.delay(Lane(level)).unwrap_or_default())
        };
        let timer = |millis: i64| (DELAY_MILLIS, millis, now.plus_millis(millis));
        let (name, value, due) = match self.delay {
            Delay::Level(only) => level(only),
            Delay::Levels(first, last) => level(first + (number % u64::from(last - first + 1)) as u8),
            Delay::Timer(span) => timer(span.as_millis() as i64),
            Delay::At(time) => (DELIVER_MILLIS, time.millis(), time),
            Delay::Month => timer(self.random.i64(3_600_000..30 * 86_400_000)),
        };
        self.last_due = self.last_due.max(due);
        let bits = self.random.u128(..);
        let id: [u8; 32] =
            std::array::from_fn(|digit| b"0123456789ABCDEF"[(bits >> (4 * digit)) as usize & 15]);
        let id = str::from_utf8(&id).expect("hex digits are text");
        self.properties.clear();
        properties::put(&mut self.properties, UNIQUE_KEY, id);
        properties::put(&mut self.properties, "WAIT", "true");
        properties::put(&mut self.properties, name, itoa::Buffer::new().format(value));
        if matches!(self.delay, Delay::Month) {
            properties::put(&mut self.properties, KEYS, &id[..16]);
        }
        self.body[..8].copy_from_slice(&number.to_le_bytes());
        self.body[8..SHORTEST_BODY].copy_from_slice(&due.0.to_le_bytes());
        let (topic, queue) = self.course.queue(number);
        let properties = str::from_utf8(&self.properties).expect("it was made of text");
        client.post_send(
            Kind::Request,
            &Send { topic, queue: queue.into(), sys_flag: 0, properties, body: &self.body },
        );
    }
}

/// The number and due time in a body.
pub(super) fn label(body: &[u8]) -> Option<(u64, Time)> {
    let (number, rest) = body.split_first_chunk()?;
    Some((u64::from_le_bytes(*number), Time(i64::from_le_bytes(*rest.first_chunk()?))))
}
