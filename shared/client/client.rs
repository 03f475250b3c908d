//! A blocking client, for the command line, the tests and the benchmarks.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use anyhow::Result;
use duemq_host::clock::wall_time;
use duemq_host::stream::Stream;
use duemq_model::names::TEMPLATE_TOPIC;
use duemq_model::replication::QueueData;
use duemq_model::state::TopicConfig;
use duemq_model::units::TopicId;
use duemq_remoting::bodies::{ConsumerData, FROM_FIRST, Heartbeat, Members, Subscription};
use duemq_remoting::codes::{pull_flag, request, result};
use duemq_remoting::frame::{Encoding, Extent, Fields, Kind, Outgoing};
use duemq_remoting::message::Received;
use duemq_remoting::signature::{ACCESS_KEY, Credentials, SIGNATURE};
use duemq_remoting::{Frame, Refusal};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::dialer::Dialer;

pub const REPLY_TIMEOUT: Duration = Duration::from_secs(30);
/// More than TLS holds back, so that what is not read yet is always in the socket.
const LEAST_READ: usize = 32 << 10;
const MOST_READ: usize = 256 << 10;

pub struct Client {
    stream: Stream,
    pub credentials: Option<Credentials>,
    /// How long `reply_to` waits.
    pub patience: Duration,
    pub encoding: Encoding,
    last_opaque: i32,
    unsent: Vec<u8>,
    /// The first `unread` bytes of it are the start of a frame.
    buffer: Vec<u8>,
    unread: usize,
    read_timeout: Duration,
    arrived: VecDeque<Frame<'static>>,
}

#[derive(Clone, Copy, Default)]
pub struct Send<'a> {
    pub topic: &'a str,
    pub queue: i32,
    pub sys_flag: i32,
    pub properties: &'a str,
    pub body: &'a [u8],
}

#[derive(Clone, Copy, Default)]
pub struct Pull<'a> {
    pub group: &'a str,
    pub topic: &'a str,
    pub queue: u16,
    pub offset: u64,
    pub most: u16,
    pub hold: Duration,
    /// Without one, the broker filters by the group's heartbeat.
    pub tags: Option<&'a str>,
}

pub struct Pulled {
    pub code: i32,
    pub next_offset: u64,
    pub messages: Vec<Received>,
}

impl Client {
    pub fn connect(address: impl Into<SocketAddr>) -> io::Result<Client> {
        Dialer::default().dial_at("", address.into())
    }

    pub fn over(stream: Stream, credentials: Option<Credentials>) -> Client {
        Client {
            stream,
            credentials,
            patience: REPLY_TIMEOUT,
            encoding: Encoding::Binary,
            last_opaque: 0,
            unsent: Vec::new(),
            buffer: Vec::new(),
            unread: 0,
            read_timeout: Duration::ZERO,
            arrived: VecDeque::new(),
        }
    }

    /// Buffers a request until the next `flush` or `receive`, and returns the number its reply will carry.
    pub fn post(&mut self, kind: Kind, code: i32, fields: &Fields, body: &[u8]) -> i32 {
        self.last_opaque = self.last_opaque.wrapping_add(1);
        let mut write = |fields: &Fields| {
            Outgoing { encoding: self.encoding, kind, code, opaque: self.last_opaque, remark: "", fields }
                .write(&mut self.unsent, |out| out.extend_from_slice(body))
        };
        match &self.credentials {
            None => write(fields),
            Some(Credentials { key, secret }) => {
                let fields = [fields, &[(ACCESS_KEY, key.as_str().into())]].concat();
                let mut digits = vec![itoa::Buffer::new(); fields.len()];
                let texts =
                    fields.iter().zip(&mut digits).map(|((key, value), digits)| (*key, value.text(digits)));
                let signature = secret.sign(texts.collect(), body);
                write(&[&fields[..], &[(SIGNATURE, signature.as_str().into())]].concat());
            }
        }
        self.last_opaque
    }

    /// What the next `flush` sends, for frames that are written already.
    pub fn unsent(&mut self) -> &mut Vec<u8> {
        &mut self.unsent
    }

    /// How much of an unfinished frame has arrived.
    pub fn unread(&self) -> usize {
        self.unread
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.stream.write_all(&self.unsent).and_then(|()| self.stream.flush())?;
        self.unsent.clear();
        Ok(())
    }

    /// The next frame from the broker, or `None` if none comes in time or a signal does.
    pub fn receive(&mut self, timeout: Duration) -> io::Result<Option<Frame<'static>>> {
        let deadline = Instant::now() + timeout;
        while self.arrived.is_empty() && self.read_until(deadline)? {}
        Ok(self.arrived.pop_front())
    }

    /// Other frames that arrive meanwhile are kept for `receive`.
    pub fn reply_to(&mut self, opaque: i32) -> io::Result<Frame<'static>> {
        let deadline = Instant::now() + self.patience;
        loop {
            let found =
                self.arrived.iter().position(|frame| frame.kind == Kind::Reply && frame.opaque == opaque);
            if let Some(reply) = found.and_then(|slot| self.arrived.remove(slot)) {
                return Ok(reply);
            }
            if !self.read_until(deadline)? && Instant::now() >= deadline {
                return Err(io::Error::new(
                    ErrorKind::TimedOut,
                    format!("the broker did not answer within {} seconds", self.patience.as_secs()),
                ));
            }
        }
    }

    fn read_until(&mut self, deadline: Instant) -> io::Result<bool> {
        let mut arrived = std::mem::take(&mut self.arrived);
        let left = deadline.saturating_duration_since(Instant::now());
        let read = self.read_frames(left, |frame| arrived.push_back(frame.into_owned()));
        self.arrived = arrived;
        read
    }

    /// Reads once, and passes on each frame without copying it. It says whether anything came in time.
    pub fn read_frames(&mut self, timeout: Duration, mut take: impl FnMut(Frame)) -> io::Result<bool> {
        self.read_with_bytes(timeout, |frame, _| take(frame))
    }

    pub fn read_with_bytes(
        &mut self,
        timeout: Duration,
        mut take: impl FnMut(Frame, &[u8]),
    ) -> io::Result<bool> {
        self.flush()?;
        let timeout = timeout.max(Duration::from_micros(1));
        if std::mem::replace(&mut self.read_timeout, timeout) != timeout {
            self.stream.socket().set_read_timeout(Some(timeout))?;
        }
        self.buffer.resize(self.buffer.len().max(self.unread + LEAST_READ), 0);
        let end = match self.stream.read(&mut self.buffer[self.unread..]) {
            Ok(0) => {
                return Err(io::Error::new(ErrorKind::UnexpectedEof, "the broker closed the connection"));
            }
            Ok(read) => self.unread + read,
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                return Ok(false);
            }
            Err(error) => return Err(error),
        };
        let mut rest = &self.buffer[..end];
        while let Some(extent) = Extent::of(rest).map_err(io::Error::other)?.filter(|e| e.end <= rest.len()) {
            take(Frame::decode(rest, extent).map_err(io::Error::other)?, &rest[..extent.end]);
            rest = &rest[extent.end..];
        }
        self.unread = rest.len();
        if self.unread < end {
            self.buffer.copy_within(end - self.unread..end, 0);
        }
        if end == self.buffer.len() && end < MOST_READ {
            self.buffer.resize(2 * end, 0);
        }
        Ok(true)
    }

    /// A result other than success becomes a `Refusal`.
    pub fn call(&mut self, code: i32, fields: &Fields, body: &[u8]) -> Result<Frame<'static>> {
        let opaque = self.post(Kind::Request, code, fields, body);
        Ok(succeeded(self.reply_to(opaque)?)?)
    }

    /// One of duemq's own requests, whose bodies are JSON.
    pub fn ask<T: DeserializeOwned>(&mut self, code: i32, body: &impl Serialize) -> Result<T> {
        Ok(self.call(code, &[], &serde_json::to_vec(body)?)?.json_body()?)
    }

    pub fn post_send(&mut self, kind: Kind, send: &Send) -> i32 {
        self.post_send_as(kind, send, 0, wall_time().millis())
    }

    /// With the application's flag, and the time at which the message was first sent.
    pub fn post_send_as(&mut self, kind: Kind, send: &Send, flag: i32, born_millis: i64) -> i32 {
        const QUEUES_OF_A_NEW_TOPIC: i32 = 4;
        let fields = [
            ("a", "duemq".into()),
            ("b", send.topic.into()),
            ("c", TEMPLATE_TOPIC.into()),
            ("d", QUEUES_OF_A_NEW_TOPIC.into()),
            ("e", send.queue.into()),
            ("f", send.sys_flag.into()),
            ("g", born_millis.into()),
            ("h", flag.into()),
            ("i", send.properties.into()),
        ];
        self.post(kind, request::SEND_SHORT, &fields, send.body)
    }

    pub fn send(&mut self, send: &Send) -> Result<Frame<'static>> {
        let opaque = self.post_send(Kind::Request, send);
        Ok(succeeded(self.reply_to(opaque)?)?)
    }

    pub fn post_pull(&mut self, pull: &Pull) -> i32 {
        let hold = if pull.hold.is_zero() { 0 } else { pull_flag::HOLD };
        let fields = [
            ("consumerGroup", pull.group.into()),
            ("topic", pull.topic.into()),
            ("queueId", pull.queue.into()),
            ("queueOffset", pull.offset.into()),
            ("maxMsgNums", pull.most.into()),
            ("sysFlag", (hold | pull.tags.map_or(0, |_| pull_flag::SUBSCRIPTION)).into()),
            ("commitOffset", 0.into()),
            ("suspendTimeoutMillis", (pull.hold.as_millis() as u64).into()),
            ("subVersion", 0.into()),
            ("subscription", pull.tags.unwrap_or_default().into()),
        ];
        self.post(Kind::Request, request::PULL, &fields, &[])
    }

    pub fn pull(&mut self, pull: &Pull) -> Result<Pulled> {
        let opaque = self.post_pull(pull);
        Pulled::from_reply(self.reply_to(opaque)?)
    }

    /// Of one broker. `None` if the topic does not exist.
    pub fn queues(&mut self, topic: &str) -> Result<Option<QueueData>> {
        Ok(self.route(topic)?.pop())
    }

    pub fn update_topic(&mut self, topic: &str, queues: u16, perm: u16) -> Result<()> {
        self.set_topic(&TopicConfig {
            perm: perm as u8,
            ..TopicConfig::new(TopicId::default(), topic, queues)
        })
    }

    pub fn set_topic(&mut self, topic: &TopicConfig) -> Result<()> {
        let fields = [
            ("topic", topic.name.as_str().into()),
            ("topicSysFlag", topic.sys_flag.into()),
            ("defaultTopic", TEMPLATE_TOPIC.into()),
            ("readQueueNums", topic.read_queues.into()),
            ("writeQueueNums", topic.write_queues.into()),
            ("perm", u16::from(topic.perm).into()),
            ("topicFilterType", "SINGLE_TAG".into()),
            ("order", "false".into()),
        ];
        self.call(request::UPDATE_TOPIC, &fields, &[]).map(drop)
    }

    pub fn join(&mut self, client_id: &str, group: &str, topic: &str, tags: &str) -> Result<()> {
        let subscription = Subscription {
            topic: topic.into(),
            sub_string: Some(tags.into()),
            expression_type: Some("TAG".into()),
            sub_version: "0".into(),
        };
        let consumer = ConsumerData {
            group_name: group.into(),
            subscription_data_set: Some(vec![subscription]),
            consume_from_where: FROM_FIRST.into(),
            ..ConsumerData::default()
        };
        let heartbeat = Heartbeat {
            client_id: client_id.into(),
            consumer_data_set: Some(vec![consumer]),
            ..Heartbeat::default()
        };
        self.call(request::HEARTBEAT, &[], &serde_json::to_vec(&heartbeat)?).map(drop)
    }

    pub fn members(&mut self, group: &str) -> Result<Vec<String>> {
        let reply = self.call(request::MEMBERS, &[("consumerGroup", group.into())], &[])?;
        Ok(reply.json_body::<Members>()?.consumer_id_list)
    }

    /// Asks one of the requests that answer with an offset in a queue.
    pub fn offset(&mut self, code: i32, topic: &str, queue: u16, more: &Fields) -> Result<u64> {
        let fields = [&[("topic", topic.into()), ("queueId", queue.into())], more].concat();
        Ok(self.call(code, &fields, &[])?.number("offset")?)
    }

    /// `None` if the group has none and the queue's start has expired.
    pub fn committed_offset(&mut self, group: &str, topic: &str, queue: u16) -> Result<Option<u64>> {
        unless(
            result::NOT_FOUND,
            self.offset(request::READ_OFFSET, topic, queue, &[("consumerGroup", group.into())]),
        )
    }

    pub fn commit(&mut self, kind: Kind, group: &str, topic: &str, queue: u16, offset: u64) -> Result<()> {
        let fields = [
            ("consumerGroup", group.into()),
            ("topic", topic.into()),
            ("queueId", queue.into()),
            ("commitOffset", offset.into()),
        ];
        match kind {
            Kind::Request => drop(self.call(request::COMMIT_OFFSET, &fields, &[])?),
            _ => drop(self.post(kind, request::COMMIT_OFFSET, &fields, &[])),
        }
        Ok(())
    }
}

impl AsFd for Client {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.socket().as_fd()
    }
}

impl Pulled {
    pub fn from_reply(reply: Frame) -> Result<Pulled> {
        let reply = match reply.code {
            result::NOTHING_NEW | result::PULL_AGAIN | result::OFFSET_MOVED => reply,
            result::UNAVAILABLE => {
                return Err(io::Error::new(ErrorKind::ConnectionAborted, &*reply.remark).into());
            }
            _ => succeeded(reply)?,
        };
        let messages = Received::decode_all(&reply.body)?;
        Ok(Pulled { code: reply.code, next_offset: reply.number("nextBeginOffset")?, messages })
    }
}

pub fn succeeded(reply: Frame) -> Result<Frame, Refusal> {
    match reply.code {
        result::SUCCESS => Ok(reply),
        code => Err(Refusal::new(code, reply.remark)),
    }
}

pub fn unless<T>(code: i32, answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.code == code) => Ok(None),
        other => other.map(Some),
    }
}
