//! Judges a message, and parks it or puts it in its queue.

use std::borrow::Cow;
use std::net::SocketAddr;
use std::time::Duration;

use duemq::config::{Flush, Overflow};
use duemq::lane::Lane;
use duemq::limits;
use duemq::log::{Message, Placement, Record};
use duemq::process::Counter;
use duemq::units::{Position, Queue};
use duemq::wire::admin::Verdict;
use duemq::wire::codes::{message_flag, request, result};
use duemq::wire::message::OffsetId;
use duemq::wire::names::check_topic_name;
use duemq::wire::properties::{self, UNIQUE_KEY};
use duemq::wire::recall::Handle;
use duemq::wire::{DEAD_LETTER_PREFIX, Frame, RETRY_PREFIX, Refusal};

use super::Handled;
use super::timing::{Timing, Wishes, illegal};
use crate::broker::Broker;
use crate::lookups::{Errand, Found, Subject};
use crate::net::{Answer, Caller};
use crate::resends::Receipt;

/// The number by which 5.0.0 names itself. Older clients cannot recall, and are spared the handle.
const FIRST_VERSION_THAT_RECALLS: i32 = 413;
/// More than a message's record has besides its properties and body.
const RECORD_OVERHEAD: usize = 128;
/// Sooner than this, a message cannot wait for the next sync that nobody asked for.
const DUE_SOON: Duration = Duration::from_millis(50);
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
    version: i32,
    body: &'a [u8],
    wishes: Wishes<'a>,
}

impl<'a> Send<'a> {
    fn of(frame: &'a Frame) -> Result<Send<'a>, Refusal> {
        let key = |long, short| if frame.code == request::SEND { long } else { short };
        let (topic, properties) =
            (frame.text(key("topic", "b"))?, frame.get(key("properties", "i")).unwrap_or_default());
        Ok(Send {
            topic,
            properties,
            wishes: Wishes::of(properties, is_a_groups(topic)),
            version: frame.version,
            body: &frame.body,
            queues_if_new: frame.optional_number(key("defaultTopicQueueNums", "d"))?.unwrap_or(4),
            queue: frame.number(key("queueId", "e"))?,
            sys_flag: frame.optional_number(key("sysFlag", "f"))?.unwrap_or(0),
            born_millis: frame.optional_number(key("bornTimestamp", "g"))?.unwrap_or(0),
            flag: frame.optional_number(key("flag", "h"))?.unwrap_or(0),
            reconsume_times: frame.optional_number(key("reconsumeTimes", "j"))?.unwrap_or(0),
            max_reconsume_times: frame
                .optional_number(key("maxReconsumeTimes", "l"))?
                .unwrap_or(USUAL_MAX_RECONSUME_TIMES),
            is_batch: matches!(frame.get(key("batch", "m")), Some("true" | "1")),
        })
    }
}

pub(super) fn is_a_groups(topic: &str) -> bool {
    topic.starts_with(RETRY_PREFIX) || topic.starts_with(DEAD_LETTER_PREFIX)
}

impl Broker {
    pub(super) fn send(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let send = Send::of(frame)?;
        self.check_message(&send)?;
        let from = self.clients.get(caller.client).expect("a request has a connection").peer;
        let subject =
            send.wishes.key_to_clear()?.map(|key| Subject::Key { topic: send.topic.into(), key: key.into() });
        if subject.is_none() && !self.lookups.has_line(caller.client) {
            return self.store_message(caller, &send, from, &Found::default());
        }
        self.look_up(caller, subject, Errand::Send(frame.clone().into_owned(), from));
        Ok(())
    }

    /// `found` is what its key led to, if it has one.
    pub(super) fn send_in_turn(
        &mut self,
        caller: Caller,
        frame: &Frame,
        from: SocketAddr,
        found: &Found,
    ) -> Handled {
        let send = Send::of(frame)?;
        let Some(key) = send.wishes.cancel_key else { return self.store_message(caller, &send, from, found) };
        let topic = self.ledger.state().topics.named(send.topic).map(|topic| topic.id).unwrap_or_default();
        let position = match found.acted().verdict() {
            Verdict::Done => self.clear(topic, key, &found.pending, 0),
            Verdict::AlreadyCancelled => Position::default(),
            verdict => {
                return self.answer_not_cancelled(
                    caller,
                    verdict,
                    &format!("the key {key:?} of {}", send.topic),
                );
            }
        };
        // Clients show it as the queue offset.
        let offset = found.pending.len() as u64;
        self.acknowledge(
            caller,
            &send,
            Receipt { position, queue: Queue { topic, id: send.queue.max(0) as u16 }, offset, due: None },
        )
    }

    fn store_message(
        &mut self,
        caller: Caller,
        send: &Send,
        born_host: SocketAddr,
        replaced: &Found,
    ) -> Handled {
        // A consumer that cannot hand a message back sends it to its retry topic itself.
        let retried_group = send.topic.strip_prefix(RETRY_PREFIX);
        let (topic, queue, timing) = match retried_group {
            Some(group) if send.reconsume_times > send.max_reconsume_times => {
                (Cow::Owned(format!("{DEAD_LETTER_PREFIX}{group}")), 0, Timing::Now)
            }
            _ => (
                Cow::Borrowed(send.topic),
                send.queue,
                send.wishes.timing(self.clock.now(), self.config.longest_timer)?,
            ),
        };
        let highest = self.ledger.state().levels().table.highest();
        let overflow = match timing {
            Timing::Level(level) if level > highest.0.into() && retried_group.is_none() => Some(level),
            _ => None,
        };
        if let Some(level) = overflow.filter(|_| self.config.overflow == Overflow::Reject) {
            return Err(illegal(format!(
                "delay level {level} is above the highest, {highest} (delayLevelOverflow=reject)"
            )));
        }
        let known = self.ledger.state().topics.named(&topic).map(|topic| topic.id);
        if let Some(receipt) = known.and_then(|topic| self.resends.find(topic, send.properties, send.body)) {
            self.pulse.counters.add(Counter::Resends, 1);
            return self.acknowledge(caller, send, receipt);
        }
        if let Some(cause) = self.ledger.space.shortage() {
            return Err(Refusal::new(result::UNAVAILABLE, cause));
        }
        let queue = self.queue_for_send(&topic, queue, send.queues_if_new)?;
        if let Some(level) = overflow {
            self.pulse.counters.add(Counter::Clamped, 1);
            let text = format_args!(
                "{born_host} asked for delay level {level} on {topic} and got the highest, {highest}"
            );
            self.complaints.warn("clamped levels", text);
        }
        if let Some(key) = send.wishes.replace_key {
            self.clear(
                queue.topic,
                key,
                &replaced.pending,
                (RECORD_OVERHEAD + send.properties.len() + send.body.len()) as u64,
            );
        }
        let placement = self.place(queue, timing);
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
            tag_hash: properties::tag_hash(send.wishes.tag),
            properties: send.properties,
            body: send.body,
        }));
        let receipt = Receipt::new(position, queue, placement);
        if receipt.due.is_none_or(|due| due <= self.clock.now() + DUE_SOON) {
            // A consumer may be waiting, and sees it only once it is committed.
            self.ledger.await_commit();
        }
        self.resends.remember(send.properties, send.body, receipt);
        self.acknowledge(caller, send, receipt)
    }

    fn check_message(&self, send: &Send) -> Handled {
        check_topic_name(send.topic)?;
        let (body_len, properties_len, max_body) =
            (send.body.len(), send.properties.len(), self.config.max_body);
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
        } else if send.wishes.is_transaction || send.sys_flag & message_flag::TRANSACTION != 0 {
            Err(Refusal::new(result::NOT_SUPPORTED, "transactional messages are not supported"))
        } else {
            Ok(())
        }
    }

    fn place(&self, queue: Queue, timing: Timing) -> Placement {
        let state = self.ledger.state();
        let (lane, due) = match timing {
            Timing::Now => return Placement::Queued { offset: state.topics.span(queue).end },
            Timing::At(due) => (Lane::TIMER, due),
            Timing::Level(level) => {
                let table = &state.levels().table;
                let lane = Lane(level.min(table.highest().0.into()) as u8);
                (lane, self.clock.now() + table.delay(lane).expect("it is in the table"))
            }
        };
        Placement::Parked { ticket: state.next_ticket(lane), due }
    }

    fn acknowledge(&mut self, caller: Caller, send: &Send, receipt: Receipt) -> Handled {
        let cancels = send.wishes.cancel_key.or(send.wishes.replace_key).is_some();
        let gate = match self.config.flush {
            // Sockets are flushed after the log is written, so it is with the kernel by then.
            Flush::Async if !cancels => Position::default(),
            _ => self.ledger.await_commit(),
        };
        let id = OffsetId::new(self.identity.address, receipt.position);
        let handle = receipt
            .due
            .filter(|_| send.version >= FIRST_VERSION_THAT_RECALLS && !is_a_groups(send.topic))
            .map(|due| {
                let id = properties::get(send.properties, UNIQUE_KEY).unwrap_or(id.as_str());
                Handle::encode(send.topic, &self.identity.name, due.millis(), id)
            });
        let fields = [
            ("msgId", id.as_str().into()),
            ("queueId", receipt.queue.id.into()),
            ("queueOffset", receipt.offset.into()),
            ("MSG_REGION", "DefaultRegion".into()),
            ("TRACE_ON", "true".into()),
            ("recallHandle", handle.as_deref().unwrap_or_default().into()),
        ];
        let fields = &fields[..fields.len() - usize::from(handle.is_none())];
        self.clients.answer(caller, Answer { fields, gate, ..Answer::default() }, |_| {});
        Ok(())
    }
}
