//! Judges a send, and parks its messages or puts them in their queue.

use std::net::SocketAddr;
use std::time::Duration;

use duemq::config::{Flush, Overflow};
use duemq::lane::Lane;
use duemq::limits;
use duemq::log::{Message, Placement, Record};
use duemq::process::Counter;
use duemq::state::PERM_WRITE;
use duemq::units::{Position, Queue};
use duemq::wire::admin::Verdict;
use duemq::wire::codes::{message_flag, request, result};
use duemq::wire::message::OffsetId;
use duemq::wire::names::{check_topic_name, group_of};
use duemq::wire::properties::{self, UNIQUE_KEY};
use duemq::wire::recall::Handle;
use duemq::wire::{DEAD_LETTER_PREFIX, Field, Frame, RETRY_PREFIX, Refusal};

use super::Handled;
use super::timing::{Timing, Wishes, illegal};
use super::topics::choose_queue;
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

/// A send's header, under either of its two sets of field names.
#[derive(Clone, Copy)]
pub(super) struct Send<'a> {
    pub topic: &'a str,
    pub queues_if_new: u16,
    pub queue: i32,
    pub sys_flag: i32,
    pub born_millis: i64,
    pub born_host: SocketAddr,
    pub flag: i32,
    pub properties: &'a str,
    pub reconsume_times: i32,
    max_reconsume_times: Option<i32>,
    pub is_batch: bool,
    version: i32,
    pub body: &'a [u8],
    pub wishes: Wishes<'a>,
}

impl<'a> Send<'a> {
    pub fn of(frame: &'a Frame, born_host: SocketAddr) -> Result<Send<'a>, Refusal> {
        let is_long = matches!(frame.code, request::SEND | request::SEND_REPLY);
        let mut by_letter = [None; 13];
        if !is_long {
            for (key, value) in frame.fields().rev() {
                if let &[letter @ b'a'..=b'm'] = key.as_bytes() {
                    by_letter[usize::from(letter - b'a')] = Some(value);
                }
            }
        }
        let field = |long, short: &'static str| match is_long {
            true => Field { key: long, value: frame.get(long) },
            false => Field { key: short, value: by_letter[usize::from(short.as_bytes()[0] - b'a')] },
        };
        let (topic, properties) =
            (field("topic", "b").text()?, field("properties", "i").value.unwrap_or_default());
        Ok(Send {
            topic,
            properties,
            born_host,
            wishes: Wishes::of(properties, group_of(topic).is_some()),
            version: frame.version,
            body: &frame.body,
            queues_if_new: field("defaultTopicQueueNums", "d").optional_number()?.unwrap_or(4),
            queue: field("queueId", "e").number()?,
            sys_flag: field("sysFlag", "f").optional_number()?.unwrap_or(0),
            born_millis: field("bornTimestamp", "g").optional_number()?.unwrap_or(0),
            flag: field("flag", "h").optional_number()?.unwrap_or(0),
            reconsume_times: field("reconsumeTimes", "j").optional_number()?.unwrap_or(0),
            max_reconsume_times: field("maxReconsumeTimes", "l").optional_number()?,
            is_batch: matches!(field("batch", "m").value, Some("true" | "1")),
        })
    }

    pub fn record_len(&self) -> u64 {
        (RECORD_OVERHEAD + self.properties.len() + self.body.len()) as u64
    }
}

impl Broker {
    pub(super) fn send(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let send = Send::of(frame, self.clients.peer(caller.client).expect("a request has a connection"))?;
        check_topic_name(send.topic)?;
        self.check_size(&send)?;
        let subject =
            send.wishes.key_to_clear()?.map(|key| Subject::Key { topic: send.topic.into(), key: key.into() });
        if subject.is_none() && !self.lookups.has_line(caller.client) {
            return self.carry_out(caller, &send, &Found::default());
        }
        self.look_up(caller, subject, Errand::Send(frame.clone().into_owned(), send.born_host));
        Ok(())
    }

    /// `found` is what its key led to, if it has one.
    pub(super) fn carry_out(&mut self, caller: Caller, send: &Send, found: &Found) -> Handled {
        self.check_unclaimed(&found.pending)?;
        let receipt = match send.wishes.cancel_key {
            _ if send.is_batch => {
                return self.store_batch(send).and_then(|receipts| self.acknowledge(caller, send, &receipts));
            }
            None => self.store_message(send, found)?,
            Some(key) => {
                let topic =
                    self.ledger.state().topics.named(send.topic).map(|topic| topic.id).unwrap_or_default();
                let position = match found.acted().verdict() {
                    Verdict::Done => self.clear(topic, key, &found.pending, None),
                    Verdict::AlreadyCancelled => Position::default(),
                    verdict => {
                        return self.answer_not_cancelled(
                            caller,
                            verdict,
                            &format!("the key {key:?} of {}", send.topic),
                        );
                    }
                };
                // Clients show the count as the queue offset.
                Receipt {
                    position,
                    queue: Queue { topic, id: send.queue.max(0) as u16 },
                    offset: found.pending.len() as u64,
                    due: None,
                }
            }
        };
        self.acknowledge(caller, send, &[receipt])
    }

    fn store_message(&mut self, send: &Send, replaced: &Found) -> Result<Receipt, Refusal> {
        if let Some(group) =
            send.topic.strip_prefix(RETRY_PREFIX).filter(|group| self.has_had_its_retries(send, group))
        {
            return self.store_message(
                &Send { topic: &format!("{DEAD_LETTER_PREFIX}{group}"), queue: -1, ..*send },
                replaced,
            );
        }
        let timing = self.timing_of(send)?;
        // A replacement that is sent again replaces itself, which restarts its delay and leaves no twin.
        let is_replaced =
            |first: &Receipt| replaced.pending.iter().any(|parked| parked.entry.position == first.position);
        if let Some(receipt) = self.first_result(send).filter(|first| !is_replaced(first)) {
            self.pulse.counters.add(Counter::Resends, 1);
            return Ok(receipt);
        }
        let queue = self.admit(send)?;
        if let Some(key) = send.wishes.replace_key {
            self.clear(queue.topic, key, &replaced.pending, Some(send));
        }
        Ok(if send.wishes.is_transaction {
            self.open_transaction(send, queue)
        } else {
            self.append_sent(send, queue, timing)
        })
    }

    /// A consumer that cannot hand a message back sends it to its retry topic itself. An orderly one does so only to give it up.
    fn has_had_its_retries(&self, send: &Send, group: &str) -> bool {
        let config = self.group(group).unwrap_or_default();
        let most = send.max_reconsume_times.unwrap_or(config.max_retries);
        send.reconsume_times > most || (send.reconsume_times == most && self.locks.any_of(group))
    }

    pub(super) fn check_size(&self, send: &Send) -> Handled {
        let (body_len, properties_len, max_body) =
            (send.body.len(), send.properties.len(), self.config.max_body);
        if body_len > max_body {
            Err(illegal(format!("the body has {body_len} bytes, and maxMessageSize is {max_body}")))
        } else if properties_len > limits::PROPERTIES {
            Err(illegal(format!(
                "the properties have {properties_len} bytes, and the limit is {}",
                limits::PROPERTIES
            )))
        } else {
            Ok(())
        }
    }

    pub(super) fn timing_of(&self, send: &Send) -> Result<Timing, Refusal> {
        let highest = self.ledger.state().levels().table.highest();
        match send.wishes.timing(self.clock.now(), self.config.longest_timer)? {
            _ if send.topic.starts_with(DEAD_LETTER_PREFIX) => Ok(Timing::Now),
            timing if send.topic.starts_with(RETRY_PREFIX) => Ok(timing),
            Timing::Level(level) if level > highest.0.into() && self.config.overflow == Overflow::Reject => {
                Err(illegal(format!(
                    "delay level {level} is above the highest, {highest} (delayLevelOverflow=reject)"
                )))
            }
            timing => Ok(timing),
        }
    }

    pub(super) fn first_result(&self, send: &Send) -> Option<Receipt> {
        self.resends.find(
            || Some(self.ledger.state().topics.named(send.topic)?.id),
            send.properties,
            send.body,
        )
    }

    /// The last checks, and the first change: it may create the topic.
    pub(super) fn admit(&mut self, send: &Send) -> Result<Queue, Refusal> {
        let topic = self.ledger.state().topics.named(send.topic);
        if let Some(cause) = self.ledger.space.shortage() {
            return Err(Refusal::new(result::UNAVAILABLE, cause));
        } else if self.config.perm & PERM_WRITE == 0 && group_of(send.topic).is_none() {
            return Err(Refusal::new(result::NO_PERMISSION, "brokerPermission closes the broker to senders"));
        } else if topic.is_some_and(|topic| topic.perm & PERM_WRITE == 0) {
            return Err(Refusal::new(
                result::NO_PERMISSION,
                format!("the topic {} is closed to senders", send.topic),
            ));
        } else if send.wishes.is_transaction {
            self.check_transaction(send)?;
        }
        match topic {
            Some(topic) => choose_queue(topic, send.queue),
            None => self.queue_for_send(send.topic, send.queue, send.queues_if_new),
        }
    }

    pub(super) fn append_sent(&mut self, send: &Send, queue: Queue, timing: Timing) -> Receipt {
        let highest = self.ledger.state().levels().table.highest();
        if let Timing::Level(level) = timing
            && level > highest.0.into()
            && group_of(send.topic).is_none()
        {
            self.pulse.counters.add(Counter::Clamped, 1);
            let Send { born_host, topic, .. } = send;
            self.complaints.warn(
                "clamped levels",
                format_args!(
                    "{born_host} asked for delay level {level} on {topic} and got the highest, {highest}"
                ),
            );
        }
        self.append_placed(send, queue, self.place(queue, timing))
    }

    pub(super) fn append_placed(&mut self, send: &Send, queue: Queue, placement: Placement) -> Receipt {
        let receipt = self.append_message(Message {
            queue,
            placement,
            born_host: send.born_host,
            stored: self.clock.now(),
            born_millis: send.born_millis,
            flag: send.flag,
            sys_flag: send.sys_flag & message_flag::OF_THE_SENDER,
            reconsume_times: send.reconsume_times,
            tag_hash: properties::tag_hash(send.wishes.tag),
            properties: send.properties,
            body: send.body,
        });
        self.resends.remember(send.properties, send.body, receipt);
        receipt
    }

    pub(super) fn append_message(&mut self, message: Message) -> Receipt {
        let receipt =
            Receipt::new(self.ledger.append(&Record::Message(message)), message.queue, message.placement);
        if receipt.due.is_none_or(|due| due <= self.clock.now() + DUE_SOON) {
            // A consumer may be waiting, and sees it only once it is committed.
            self.ledger.await_commit();
        }
        receipt
    }

    pub(super) fn place(&self, queue: Queue, timing: Timing) -> Placement {
        let state = self.ledger.state();
        let (lane, due) = match timing {
            Timing::Now => return Placement::Queued { offset: state.topics.span(queue).end },
            Timing::At(due) => (Lane::TIMER, due),
            Timing::Level(level) => {
                let table = &state.levels().table;
                let lane = Lane(level.clamp(1, table.highest().0.into()) as u8);
                (lane, self.clock.now() + table.delay(lane).expect("it is in the table"))
            }
        };
        Placement::Parked { ticket: state.next_ticket(lane), due }
    }

    fn acknowledge(&mut self, caller: Caller, send: &Send, receipts: &[Receipt]) -> Handled {
        // A producer acts on a transaction's answer, and a position that a power cut took would fail its commit.
        let must_last =
            send.wishes.cancel_key.or(send.wishes.replace_key).is_some() || send.wishes.is_transaction;
        let gate = match self.config.flush {
            // Sockets are flushed after the log is written, so it is with the kernel by then.
            Flush::Async if !must_last && !self.awaits_followers() => Position::default(),
            _ => self.ledger.await_commit(),
        };
        let (first, id_of) =
            (receipts[0], |receipt: &Receipt| OffsetId::new(self.identity.address, receipt.position));
        let (id, all_ids) = (
            id_of(&first),
            send.is_batch.then(|| {
                receipts.iter().map(|r| id_of(r).as_str().to_string()).collect::<Vec<_>>().join(",")
            }),
        );
        let is_delayed = !send.is_batch
            && (!send.wishes.is_transaction
                || self.timing_of(send).is_ok_and(|timing| timing != Timing::Now));
        let can_recall =
            send.version >= FIRST_VERSION_THAT_RECALLS && is_delayed && group_of(send.topic).is_none();
        let handle = first.due.filter(|_| can_recall).map(|due| {
            let id = properties::get(send.properties, UNIQUE_KEY).unwrap_or(id.as_str());
            Handle::encode(send.topic, &self.identity.name, due.millis(), id)
        });
        let fields = [
            ("msgId", all_ids.as_deref().unwrap_or(id.as_str()).into()),
            ("queueId", first.queue.id.into()),
            ("queueOffset", first.offset.into()),
            ("MSG_REGION", "DefaultRegion".into()),
            ("TRACE_ON", "true".into()),
            ("recallHandle", handle.as_deref().unwrap_or_default().into()),
        ];
        let fields = &fields[..fields.len() - usize::from(handle.is_none())];
        self.clients.answer(caller, Answer { fields, gate, ..Answer::default() }, |_| {});
        Ok(())
    }
}
