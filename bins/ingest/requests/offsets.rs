//! How far each group has read, and where queues start and end.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use duemq_model::limits;
use duemq_model::names::{RETRY_PREFIX, check_name};
use duemq_model::record::Record;
use duemq_model::units::{Queue, Time};
use duemq_remoting::bodies::{FROM_FIRST, FROM_TIME, GO, PULLING, is_cpp};
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Kind;
use duemq_remoting::{Frame, Refusal};

use super::Handled;
use crate::broker::Broker;
use crate::net::{Caller, ClientId};
use crate::waiting::Ask;

/// Commits that the next tick writes to the log. Every pull carries one, and only the latest matters.
#[derive(Default)]
pub struct UnloggedOffsets {
    by_group: HashMap<String, BTreeMap<Queue, (u64, Mover)>>,
    count: usize,
    /// Those among them for which the group has no offset in the log.
    new_count: usize,
}

#[derive(Clone, Copy)]
pub enum Mover {
    Client(ClientId),
    Reset,
}

/// With this many, they are logged before the next tick, so that logging them is a short job.
const MAX_UNLOGGED_OFFSETS: usize = 1024;

/// RocketMQ takes a queue for young while its start is in memory.
const MESSAGES_IN_A_YOUNG_QUEUE: u64 = 100_000;

impl Broker {
    pub(super) fn read_offset(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let group = frame.text("consumerGroup")?;
        self.log_offsets();
        let state = self.ledger.state();
        let queue = self.named_queue(frame).ok().map(|(queue, _)| queue);
        let offset = queue.and_then(|queue| state.offset(group, queue)).or_else(|| {
            let span = queue.map_or(0..0, |queue| state.topics.span(queue));
            self.starting_offset(caller, frame, group, span)
        });
        match offset {
            Some(offset) => return self.succeed(caller, &[("offset", offset.into())], &[]),
            None => self.answer_negative(caller, result::NOT_FOUND, "the group has no offset in this queue"),
        }
        Ok(())
    }

    /// Where a group starts in a queue in which it has no offset. `None` lets the client choose.
    fn starting_offset(&self, caller: Caller, frame: &Frame, group: &str, span: Range<u64>) -> Option<u64> {
        if frame.get("setZeroIfNotFound") == Some("false") {
            return None;
        }
        // Every retry is the group's to consume. Left to choose, a client that starts at a time jumps to the end.
        if frame.get("topic").and_then(|topic| topic.strip_prefix(RETRY_PREFIX)) == Some(group) {
            return Some(span.start);
        }
        // On a young queue a new group starts at the beginning even if it asks for the end, as in RocketMQ.
        // Otherwise what arrives before its first rebalance would be skipped.
        let if_young = (span.start == 0 && span.end <= MESSAGES_IN_A_YOUNG_QUEUE).then_some(0);
        let Some(member) = self.groups.member(group, caller.client) else { return if_young };
        let from_where = member.manner.consume_from_where;
        if frame.language != GO && !is_cpp(&frame.language) {
            return if_young.filter(|_| from_where != FROM_TIME);
        }
        if member.manner.consume_type == PULLING {
            return if_young;
        }
        // Push consumers in Go and C++ cannot be left to choose. Go up to 2.1.1 would never take the queue.
        // Nor would C++ if it starts at a time, and later Go reads its local time as UTC. The broker is not told that time.
        match from_where {
            FROM_FIRST | FROM_TIME => Some(span.start),
            _ => if_young.or(Some(span.end)),
        }
    }

    pub(super) fn commit_offset(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let (queue, _) = self.named_queue(frame)?;
        self.note_offset(
            frame.text("consumerGroup")?,
            queue,
            frame.number("commitOffset")?,
            Mover::Client(caller.client),
        )?;
        if frame.kind == Kind::OneWay {
            return Ok(());
        }
        self.log_offsets();
        self.succeed(caller, &[], &[])
    }

    pub(super) fn note_offset(&mut self, group: &str, queue: Queue, offset: u64, mover: Mover) -> Handled {
        check_name("group", group, limits::GROUP_NAME)?;
        if self.unlogged_offsets.count >= MAX_UNLOGGED_OFFSETS {
            self.log_offsets();
        }
        let (state, unlogged) = (self.ledger.state(), &mut self.unlogged_offsets);
        // An offset beyond the end would skip messages that have yet to come.
        let offset = offset.min(state.topics.span(queue).end);
        if let Some(noted) = unlogged.by_group.get_mut(group).and_then(|offsets| offsets.get_mut(&queue)) {
            *noted = (offset, mover);
            return Ok(());
        }
        match state.offset(group, queue) {
            Some(logged) if logged == offset => return Ok(()),
            Some(_) => {}
            None if state.offset_count() + unlogged.new_count >= limits::CONSUMER_OFFSETS => {
                let cause = format!(
                    "the broker keeps {} consumer offsets, which is the limit",
                    limits::CONSUMER_OFFSETS
                );
                return Err(Refusal::new(result::OVER_LIMIT, cause));
            }
            None => unlogged.new_count += 1,
        }
        unlogged.count += 1;
        unlogged.by_group.entry(group.into()).or_default().insert(queue, (offset, mover));
        Ok(())
    }

    pub fn log_offsets(&mut self) {
        for (group, offsets) in std::mem::take(&mut self.unlogged_offsets).by_group {
            for (queue, (offset, mover)) in offsets {
                self.log_stints(&group, queue, offset, mover);
                self.progress.note_commit(&group, queue);
                let consumed = offset.saturating_sub(
                    self.ledger
                        .state()
                        .offset(&group, queue)
                        .unwrap_or(0)
                        .max(self.ledger.state().topics.span(queue).start),
                );
                self.rates.count_consumed(queue.topic, &group, consumed);
                self.ledger.append(&Record::Offset { group: &group, queue, offset });
            }
        }
    }

    pub(super) fn queue_bound(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let span = self.ledger.state().span(self.named_index(frame)?);
        let offset = if frame.code == request::MAX_OFFSET { span.end } else { span.start };
        self.succeed(caller, &[("offset", offset.into())], &[])
    }

    pub(super) fn search_offset(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let or_before =
            frame.get("boundaryType").is_some_and(|boundary| boundary.eq_ignore_ascii_case("upper"));
        let time = Time::from_millis(frame.number("timestamp")?).plus_millis(or_before.into());
        self.defer(caller, Ask::Search { index: self.named_index(frame)?, time, or_before })
    }

    pub(super) fn earliest_time(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let index = self.named_index(frame)?;
        self.read_times(
            caller,
            frame.code,
            self.indexed(index).take(1).map(|offset| (index, offset)).collect(),
            move |broker, times| {
                broker.succeed(
                    caller,
                    &[("timestamp", times.get(&index).map_or(-1, |time| time.millis()).into())],
                    &[],
                )
            },
        )
    }
}
