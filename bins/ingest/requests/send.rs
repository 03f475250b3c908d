//! Judges a send, and parks its messages or puts them in their queue.

use std::net::SocketAddr;
use std::time::Duration;

use duemq_host::config::LevelOverflow;
use duemq_model::entry::Parked;
use duemq_model::lane::{Lane, Ticket};
use duemq_model::metrics::Counter;
use duemq_model::names::{DEAD_LETTER_PREFIX, RETRY_PREFIX, check_topic_name, group_of};
use duemq_model::record::{Message, Placement, Record};
use duemq_model::state::PERM_WRITE;
use duemq_model::units::{Position, Queue, Time, TopicId};
use duemq_model::{limits, properties};
use duemq_remoting::codes::{message_flag, request, result};
use duemq_remoting::{Field, Frame, Refusal};
use smallvec::SmallVec;

use super::Handled;
use super::batch::Batch;
use super::removals::{Targets, subjects_of};
use super::timing::{Removal, Timing, Wishes, illegal};
use super::topics::choose_queue;
use crate::broker::Broker;
use crate::lookups::{Errand, Found};
use crate::net::Caller;
use crate::resends::{Fingerprint, Receipt};

/// More than a message's record has besides its properties and body.
const RECORD_OVERHEAD: usize = 128;
/// Sooner than this, a message cannot wait for the next sync that nobody asked for.
const DUE_SOON: Duration = Duration::from_millis(50);

/// In a batch's answer, the id of a cancel that was too late or found nothing ends in this.
const NOT_CANCELLED: Position = Position(u64::MAX);

/// One value for each message of a send. Only a batch has to allocate it.
type PerMessage<T> = SmallVec<[T; 1]>;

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
    pub version: i32,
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
        let reconsume_times = field("reconsumeTimes", "j").optional_number()?.unwrap_or(0);
        let mut wishes = Wishes::of(properties);
        if group_of(topic).is_some() {
            wishes = wishes.for_group_topic(reconsume_times > 0);
        }
        if topic.starts_with(DEAD_LETTER_PREFIX) {
            wishes = wishes.without_leftover_level();
        }
        Ok(Send {
            topic,
            properties,
            born_host,
            wishes,
            version: frame.version,
            body: &frame.body,
            queues_if_new: field("defaultTopicQueueNums", "d").optional_number()?.unwrap_or(4),
            queue: field("queueId", "e").number()?,
            sys_flag: field("sysFlag", "f").optional_number()?.unwrap_or(0),
            born_millis: field("bornTimestamp", "g").optional_number()?.unwrap_or(0),
            flag: field("flag", "h").optional_number()?.unwrap_or(0),
            reconsume_times,
            max_reconsume_times: field("maxReconsumeTimes", "l").optional_number()?,
            is_batch: matches!(field("batch", "m").value, Some("true" | "1")),
        })
    }

    pub fn record_len(&self) -> u64 {
        (RECORD_OVERHEAD + self.properties.len() + self.body.len()) as u64
    }

    /// The ticket that it got when it was stored.
    pub fn parked(&self, receipt: &Receipt, ticket: Ticket, due: Time) -> Parked {
        let tag_hash = properties::tag_hash(self.wishes.tag);
        Parked::new(ticket, receipt.position, due, receipt.queue, tag_hash, self.record_len() as usize)
    }

    /// Calls `act` with the messages of a batch, or else with this one, unless any is not understood.
    fn with_messages(&self, act: impl FnOnce(&[Send]) -> Handled) -> Handled {
        if self.is_batch {
            act(&Batch::of(self)?.messages()?)
        } else {
            self.wishes.check()?;
            act(std::slice::from_ref(self))
        }
    }
}

impl Broker {
    pub(super) fn send(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let send = Send::of(frame, self.clients.peer(caller.client).expect("a request has a connection"))?;
        check_topic_name(send.topic)?;
        self.check_size(&send)?;
        send.with_messages(|messages| {
            let subjects = subjects_of(messages);
            if subjects.is_empty() && !self.lookups.has_line(caller.client) {
                return self.carry_out(caller, messages, Targets::default());
            }
            self.look_up(caller, subjects, Errand::Send(frame.clone().into_owned(), send.born_host));
            Ok(())
        })
    }

    /// For a send that has waited in its connection's line. `found` is what its cancels and replacements lead to.
    pub(super) fn resume_send(&mut self, caller: Caller, send: &Send, found: Vec<Found>) -> Handled {
        send.with_messages(|messages| self.carry_out(caller, messages, Targets::new(messages, found)?))
    }

    /// `messages` are those of one send, so all have one topic and queue.
    fn carry_out<'a>(&mut self, caller: Caller, messages: &[Send<'a>], mut targets: Targets<'a>) -> Handled {
        let first = &messages[0];
        if let Some(group) = self.group_that_gives_up(first) {
            let topic = format!("{DEAD_LETTER_PREFIX}{group}");
            let letter = Send { topic: &topic, queue: -1, wishes: first.wishes.without_delay(), ..*first };
            return self.carry_out(caller, &[letter], Targets::default());
        }
        if !targets.is_empty() {
            self.check_unclaimed(&targets.pending().copied().collect::<Vec<_>>())?;
        }
        let timings =
            messages.iter().map(|message| self.timing_of(message)).collect::<Result<PerMessage<_>, _>>()?;
        if caller.wants_answer
            && targets.is_empty()
            && let Some(receipts) = self.first_results(messages)
        {
            self.pulse.metrics.add(Counter::Resends, 1);
            return self.acknowledge(caller, messages, &receipts);
        }
        // Cancels need no queue, and go on where sends are refused.
        let stored = messages.iter().filter(|message| !message.is_cancel());
        let queue = stored.clone().next().map(|message| self.admit(message)).transpose()?;
        self.ledger
            .make_room(stored.map(Send::record_len).sum::<u64>() + targets.record_bytes(messages.len()));

        let mut receipts = PerMessage::with_capacity(messages.len());
        let mut failed_cancels = Vec::new();
        for (message, timing) in messages.iter().zip(timings) {
            let removed = message.wishes.removal().map(|_| self.remove(message, timing, &mut targets));
            receipts.push(match (removed, queue) {
                (Some(Ok(receipt)), _) if message.is_cancel() => receipt,
                (Some(Err(refusal)), _) => {
                    failed_cancels.push(refusal);
                    let queue =
                        queue.unwrap_or(Queue { topic: TopicId::default(), id: first.queue.max(0) as u16 });
                    Receipt { position: NOT_CANCELLED, queue, offset: 0, due: None }
                }
                (_, queue) => {
                    self.store_message(message, queue.expect("it was admitted"), timing, &mut targets)
                }
            });
        }
        if failed_cancels.len() == messages.len() {
            return self.answer_not_cancelled(caller, &failed_cancels[0]);
        }
        for refusal in failed_cancels {
            self.complaints.warn(
                "cancels that failed in batches",
                format_args!("a cancel in a batch failed: {refusal}"),
            );
        }
        self.acknowledge(caller, messages, &receipts)
    }

    fn store_message<'a>(
        &mut self,
        message: &Send<'a>,
        queue: Queue,
        timing: Timing,
        targets: &mut Targets<'a>,
    ) -> Receipt {
        if message.wishes.is_transaction {
            return self.open_transaction(message, queue);
        }
        self.warn_if_clamped(message, timing);
        let placement = self.place(queue, timing);
        let receipt = self.append_placed(message, queue, placement);
        if let Placement::Parked { ticket, due } = placement
            && !targets.is_empty()
        {
            targets.note_parked(message, message.parked(&receipt, ticket, due));
        }
        receipt
    }

    /// The group whose retry this is, if it has had them all.
    ///
    /// A consumer that cannot hand a message back sends it to its retry topic itself. An orderly one does so only to give it up.
    fn group_that_gives_up<'a>(&self, send: &Send<'a>) -> Option<&'a str> {
        let group = send.topic.strip_prefix(RETRY_PREFIX).filter(|_| send.wishes.removal().is_none())?;
        let config = self.group(group).unwrap_or_default();
        let most = send.max_reconsume_times.unwrap_or(config.max_retries);
        let is_spent =
            send.reconsume_times > most || (send.reconsume_times == most && self.locks.any_of(group));
        is_spent.then_some(group)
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
        let timing = send.wishes.timing(self.clock.now(), self.config.longest_timer);
        match timing {
            // A cancel by key is carried out at once, whatever delay it has.
            _ if matches!(send.wishes.removal(), Some(Removal::CancelKey(_))) => Ok(Timing::Now),
            Ok(Timing::Level(level))
                if level > highest.0.into()
                    && self.config.overflow == LevelOverflow::Reject
                    && !send.topic.starts_with(RETRY_PREFIX) =>
            {
                Err(illegal(format!(
                    "delay level {level} is above the highest, {highest}: use a timer, add levels, \
                     or set delayLevelOverflow=clamp"
                )))
            }
            timing => timing,
        }
    }

    /// What the first attempt would have been answered with, if this send repeats one.
    fn first_results(&mut self, messages: &[Send]) -> Option<Vec<Receipt>> {
        if self.resends.is_empty() {
            return None;
        }
        let topic = self.ledger.state().topics.named(messages[0].topic)?.id;
        let fingerprint =
            |message: &Send| Fingerprint::new(topic, message.properties, crc32fast::hash(message.body));
        let fingerprints = messages.iter().map(fingerprint).collect::<Option<Vec<_>>>()?;
        self.resends.take(&fingerprints, self.ledger.state(), self.clock.now())
    }

    /// The last checks, and the first change: it may create the topic.
    fn admit(&mut self, send: &Send) -> Result<Queue, Refusal> {
        let topic = self.ledger.state().topics.named(send.topic);
        if let Some(cause) = self.ledger.space.report().shortage.as_deref() {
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

    fn warn_if_clamped(&mut self, send: &Send, timing: Timing) {
        let highest = self.ledger.state().levels().table.highest();
        if let Timing::Level(level) = timing
            && level > highest.0.into()
            && group_of(send.topic).is_none()
        {
            self.pulse.metrics.add(Counter::Clamped, 1);
            let Send { born_host, topic, .. } = send;
            self.complaints.warn(
                "clamped levels",
                format_args!(
                    "{born_host} asked for delay level {level} on {topic} and got the highest, {highest}"
                ),
            );
        }
    }

    pub(super) fn append_placed(&mut self, send: &Send, queue: Queue, placement: Placement) -> Receipt {
        self.append_message(Message {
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
        })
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
}
