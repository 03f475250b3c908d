//! Judges a message, and parks it or puts it in its queue.

use std::borrow::Cow;

use duemq::config::{Flush, Overflow};
use duemq::lane::{Lane, Ticket};
use duemq::limits;
use duemq::log::{Message, Placement, Record};
use duemq::process::Counter;
use duemq::units::{Position, Queue};
use duemq::wire::codes::{message_flag, request, result};
use duemq::wire::message::OffsetId;
use duemq::wire::names::check_topic_name;
use duemq::wire::properties::{self, DELAY, TAGS, TIMERS, TRANSACTION};
use duemq::wire::{DEAD_LETTER_PREFIX, Frame, RETRY_PREFIX, Refusal};

use super::Handled;
use crate::broker::Broker;
use crate::net::{Answer, Caller};
use crate::resends::Receipt;

const USUAL_MAX_RECONSUME_TIMES: i32 = 16;

/// A send's header, under either of its two sets of field names.
struct Send<'a> {
    topic: &'a str,
    queues_if_new: u16,
    queue: i32,
    sys_flag: i32,
    born_millis: i64,
    flag: i32,
    properties: &'a str,
    reconsume_times: i32,
    max_reconsume_times: i32,
    is_batch: bool,
}

impl<'a> Send<'a> {
    fn of(frame: &'a Frame) -> Result<Send<'a>, Refusal> {
        let key = |long, short| if frame.code == request::SEND { long } else { short };
        Ok(Send {
            topic: frame.text(key("topic", "b"))?,
            queues_if_new: frame.optional_number(key("defaultTopicQueueNums", "d"))?.unwrap_or(4),
            queue: frame.number(key("queueId", "e"))?,
            sys_flag: frame.optional_number(key("sysFlag", "f"))?.unwrap_or(0),
            born_millis: frame.optional_number(key("bornTimestamp", "g"))?.unwrap_or(0),
            flag: frame.optional_number(key("flag", "h"))?.unwrap_or(0),
            properties: frame.get(key("properties", "i")).unwrap_or_default(),
            reconsume_times: frame.optional_number(key("reconsumeTimes", "j"))?.unwrap_or(0),
            max_reconsume_times: frame
                .optional_number(key("maxReconsumeTimes", "l"))?
                .unwrap_or(USUAL_MAX_RECONSUME_TIMES),
            is_batch: matches!(frame.get(key("batch", "m")), Some("true" | "1")),
        })
    }
}

/// The properties that the broker acts on.
#[derive(Default)]
struct Wishes<'a> {
    tag: &'a str,
    level: Option<&'a str>,
    timer: Option<&'a str>,
    is_transaction: bool,
}

impl<'a> Wishes<'a> {
    fn of(properties: &'a str) -> Wishes<'a> {
        let mut wishes = Wishes::default();
        for (name, value) in properties::pairs(properties) {
            match name {
                TAGS => wishes.tag = value,
                DELAY => wishes.level = Some(value),
                TRANSACTION => wishes.is_transaction = value.eq_ignore_ascii_case("true"),
                _ if TIMERS.contains(&name) => wishes.timer = Some(name),
                _ => {}
            }
        }
        wishes
    }
}

fn illegal(cause: String) -> Refusal {
    Refusal::new(result::ILLEGAL_MESSAGE, cause)
}

impl Broker {
    pub(super) fn send(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let send = Send::of(frame)?;
        let wishes = Wishes::of(send.properties);
        self.check_message(&send, &wishes, frame.body.len())?;
        // A consumer that cannot hand a message back sends it to its retry topic itself.
        let retried_group = send.topic.strip_prefix(RETRY_PREFIX);
        let (topic, queue, level) = match retried_group {
            Some(group) if send.reconsume_times > send.max_reconsume_times => {
                (Cow::Owned(format!("{DEAD_LETTER_PREFIX}{group}")), 0, 0)
            }
            _ => (Cow::Borrowed(send.topic), send.queue, requested_level(&wishes, retried_group.is_some())?),
        };
        let highest = self.config.levels.highest();
        let overflows = level > i64::from(highest.0) && retried_group.is_none();
        if overflows && self.config.overflow == Overflow::Reject {
            return Err(illegal(format!(
                "delay level {level} is above the highest, {highest} (delayLevelOverflow=reject)"
            )));
        }
        let known = self.ledger.state().topics.named(&topic).map(|topic| topic.id);
        if let Some(receipt) = known.and_then(|topic| self.resends.find(topic, send.properties, &frame.body))
        {
            self.pulse.counters.add(Counter::Resends, 1);
            return self.acknowledge(caller, receipt);
        }
        if let Some(cause) = self.ledger.space.shortage() {
            return Err(Refusal::new(result::UNAVAILABLE, cause));
        }
        let queue = self.queue_for_send(&topic, queue, send.queues_if_new)?;
        let born_host = self.clients.get(caller.client).expect("a request has a connection").peer;
        if overflows {
            self.pulse.counters.add(Counter::Clamped, 1);
            let text = format_args!(
                "{born_host} asked for delay level {level} on {topic} and got the highest, {highest}"
            );
            self.complaints.warn("clamped levels", text);
        }
        let placement = self.place(queue, Lane(level.clamp(0, highest.0.into()) as u8));
        let position = self.ledger.append(&Record::Message(Message {
            queue,
            placement,
            born_host,
            stored: self.clock.now(),
            born_millis: send.born_millis,
            flag: send.flag,
            sys_flag: send.sys_flag
                & (message_flag::COMPRESSED | message_flag::MULTI_TAGS | message_flag::COMPRESSION),
            reconsume_times: send.reconsume_times,
            tag_hash: properties::tag_hash(wishes.tag),
            properties: send.properties,
            body: &frame.body,
        }));
        if matches!(placement, Placement::Queued { .. }) {
            // A consumer may be waiting, and sees it only once it is committed.
            self.ledger.await_commit();
        }
        let receipt = Receipt::new(position, queue, placement);
        self.resends.remember(send.properties, &frame.body, receipt);
        self.acknowledge(caller, receipt)
    }

    fn check_message(&self, send: &Send, wishes: &Wishes, body_len: usize) -> Handled {
        check_topic_name(send.topic)?;
        let (properties_len, max_body) = (send.properties.len(), self.config.max_body);
        let is_half = wishes.is_transaction && !send.topic.starts_with(RETRY_PREFIX);
        if body_len > max_body {
            Err(illegal(format!("the body has {body_len} bytes, and maxMessageSize is {max_body}")))
        } else if properties_len > limits::PROPERTIES {
            Err(illegal(format!(
                "the properties have {properties_len} bytes, and the limit is {}",
                limits::PROPERTIES
            )))
        } else if send.is_batch {
            Err(Refusal::new(
                result::NOT_SUPPORTED,
                "batches are not supported: send the messages one by one",
            ))
        } else if is_half || send.sys_flag & message_flag::TRANSACTION != 0 {
            Err(Refusal::new(result::NOT_SUPPORTED, "transactional messages are not supported"))
        } else {
            Ok(())
        }
    }

    /// A level that the table lacks, which is only 0, means now.
    fn place(&self, queue: Queue, lane: Lane) -> Placement {
        let state = self.ledger.state();
        match self.config.levels.delay(lane) {
            Some(delay) => {
                let offset = state.lanes.get(&lane).map_or(0, |lane| lane.end);
                Placement::Parked { ticket: Ticket { lane, offset }, due: self.clock.now() + delay }
            }
            None => Placement::Queued { offset: state.topics.span(queue).end },
        }
    }

    fn acknowledge(&mut self, caller: Caller, receipt: Receipt) -> Handled {
        let gate = match self.config.flush {
            Flush::Sync => self.ledger.await_commit(),
            // Sockets are flushed after the log is written, so it is with the kernel by then.
            Flush::Async => Position::default(),
        };
        let id = OffsetId::new(self.identity.address, receipt.position);
        let fields = &[
            ("msgId", id.as_str().into()),
            ("queueId", receipt.queue.id.into()),
            ("queueOffset", receipt.offset.into()),
            ("MSG_REGION", "DefaultRegion".into()),
            ("TRACE_ON", "true".into()),
        ];
        self.clients.answer(caller, Answer { fields, gate, ..Answer::default() }, |_| {});
        Ok(())
    }
}

fn requested_level(wishes: &Wishes, is_retry: bool) -> Result<i64, Refusal> {
    let not_a_number = |text| illegal(format!("the property DELAY must be a level's number, not {text:?}"));
    let level = wishes.level.map_or(Ok(0), |text| text.parse().map_err(|_| not_a_number(text)))?;
    match wishes.timer {
        // Delivering it at once would be early.
        Some(name) if level <= 0 && !is_retry => {
            Err(Refusal::new(result::NOT_SUPPORTED, format!("{name} is not supported: use a delay level")))
        }
        _ => Ok(level),
    }
}
