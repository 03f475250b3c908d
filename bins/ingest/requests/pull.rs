//! Pulls: reading the request, and writing what delivery picked.

use std::time::{Duration, Instant};

use duemq_model::deliverable::Deliverable;
use duemq_model::entry::IndexId;
use duemq_model::limits;
use duemq_model::link::Filter;
use duemq_model::state::PERM_READ;
use duemq_model::units::Position;
use duemq_remoting::bodies::BROADCASTING;
use duemq_remoting::codes::{pull_flag, request, result};
use duemq_remoting::message::ConsumerForm;
use duemq_remoting::{Frame, Refusal};

use super::Handled;
use super::offsets::Mover;
use super::subscriptions::awaits_heartbeat;
use crate::broker::Broker;
use crate::groups::parse_filter;
use crate::net::{Answer, Caller};
use crate::waiting::{Ask, Pull};

impl Broker {
    pub(super) fn pull(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let (index, topic) = (self.named_index(frame)?, frame.text("topic")?);
        let (group, flags) = (frame.text("consumerGroup")?, frame.number::<i32>("sysFlag")?);
        self.check_may_read(caller, group, topic)?;
        self.denials.forget(topic, group);
        let (filter, stored_tags) = match flags & pull_flag::SUBSCRIPTION {
            0 => self.subscribed_filter(caller, frame, group, topic)?,
            _ => {
                let expression = frame.get("subscription").unwrap_or_default();
                (parse_filter(frame.get("expressionType"), expression)?, None)
            }
        };
        let hold = match flags & pull_flag::HOLD {
            0 => Duration::ZERO,
            _ => Duration::from_millis(frame.number("suspendTimeoutMillis")?).min(limits::MAX_HOLD),
        };
        let pull = Pull {
            index,
            offset: frame.number("queueOffset")?,
            most: frame.number::<usize>("maxMsgNums")?.clamp(1, self.config.max_messages_per_pull),
            filter,
            stored_tags,
            hold_until: Instant::now() + hold,
        };
        if let IndexId::Queue(queue) = index {
            if flags & pull_flag::COMMIT != 0 {
                self.note_offset(group, queue, frame.number("commitOffset")?, Mover::Client(caller.client))?;
            }
            let filter = frame.get("subscription").filter(|_| flags & pull_flag::SUBSCRIPTION != 0);
            let filter = filter.map(|text| (text, matches!(pull.filter, Filter::Sql(_))));
            let committed = self.ledger.state().offset(group, queue);
            self.progress.note_pull((group, queue), caller.client, pull.offset, committed, filter);
        }
        self.defer(caller, Ask::Pull(pull))
    }

    fn check_may_read(&self, caller: Caller, group: &str, topic: &str) -> Handled {
        let config = self.group(group)?;
        let broadcasts = || {
            self.groups
                .member(group, caller.client)
                .is_some_and(|member| member.manner.message_model == BROADCASTING)
        };
        let cause = if self.config.perm & PERM_READ == 0 {
            "brokerPermission closes the broker to readers".into()
        } else if self.ledger.state().topics.named(topic).is_some_and(|topic| topic.perm & PERM_READ == 0) {
            format!("the topic {topic} is closed to readers")
        } else if !config.can_consume {
            format!("the group {group} may not consume")
        } else if !config.can_broadcast && broadcasts() {
            format!("the group {group} may not broadcast")
        } else {
            return Ok(());
        };
        Err(Refusal::new(result::NO_PERMISSION, cause))
    }

    /// Answers with what delivery picked. Under stored tags, that ends before the first message that they leave out.
    pub(super) fn answer_picked(
        &mut self,
        caller: Caller,
        pull: &Pull,
        picked: &[Position],
        next_offset: u64,
    ) {
        let first_unwanted = pull.stored_tags.as_ref().and_then(|tags| {
            picked.iter().enumerate().find_map(|(count, &position)| {
                let deliverable = Deliverable::at(&self.ledger.log, position)?;
                let is_unwanted = tags.hashes.binary_search(&deliverable.message.tag_hash).is_err();
                let (_, offset) = deliverable.place().filter(|_| is_unwanted)?;
                Some((count, offset))
            })
        });
        let (count, next_offset) = first_unwanted.unwrap_or((picked.len(), next_offset));
        if let Some(tags) = &pull.stored_tags
            && next_offset == pull.offset
            && !self.groups.has_subscription(&tags.group, &tags.topic, caller.client)
        {
            return self.refuse(caller, request::PULL, &awaits_heartbeat(&tags.group));
        }
        let code = if count == 0 { result::PULL_AGAIN } else { result::SUCCESS };
        self.answer_pull(caller, pull.index, code, next_offset, &picked[..count]);
    }

    pub(super) fn answer_pull(
        &mut self,
        caller: Caller,
        index: IndexId,
        code: i32,
        next_offset: u64,
        picked: &[Position],
    ) {
        let (remark, gate) = match code {
            result::SUCCESS => ("FOUND", Position::default()),
            result::PULL_AGAIN => ("NO_MATCHED_MESSAGE", Position::default()),
            result::NOTHING_NEW => ("NO_NEW_MESSAGE", Position::default()),
            result::NO_SUCH_TOPIC => ("the topic has been deleted", self.ledger.await_commit()),
            _ => ("OFFSET_OUT_OF_RANGE", self.ledger.await_commit()),
        };
        let (topics, log) = (&self.ledger.state().topics, &self.ledger.log);
        let indexed = self.indexed(index);
        let fields = &[
            ("nextBeginOffset", next_offset.into()),
            ("minOffset", indexed.start.into()),
            ("maxOffset", indexed.end.into()),
            ("suggestWhichBrokerId", 0.into()),
        ];

        let mut bytes = 0;
        self.clients.answer(caller, Answer { code, remark, fields, gate }, |out| {
            let before = out.len();
            for message in picked.iter().filter_map(|&position| Deliverable::at(log, position)) {
                message.write(&self.identity, topics, out);
            }
            bytes = out.len() - before;
        });
        if let Some(connection) = self.clients.get(caller.client).filter(|_| code != result::NOTHING_NEW) {
            connection.pulled_bytes = Some(bytes);
        }
    }
}
