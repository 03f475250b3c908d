//! Pulls: reading the request, and writing what delivery picked.

use std::time::{Duration, Instant};

use duemq::index::IndexId;
use duemq::limits;
use duemq::state::PERM_READ;
use duemq::units::{Position, Queue};
use duemq::wire::codes::{pull_flag, result};
use duemq::wire::message::Deliverable;
use duemq::wire::{Frame, Refusal};

use super::Handled;
use crate::broker::Broker;
use crate::groups::Filter;
use crate::net::{Answer, Caller};
use crate::waiting::{Ask, Pull};

impl Broker {
    pub(super) fn pull(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let (queue, topic) = self.named_queue(frame)?;
        if topic.perm & PERM_READ == 0 {
            return Err(Refusal::new(
                result::NO_PERMISSION,
                format!("the topic {} is closed to readers", topic.name),
            ));
        }
        let (group, flags) = (frame.text("consumerGroup")?, frame.number::<i32>("sysFlag")?);
        let filter = match flags & pull_flag::SUBSCRIPTION {
            0 => self.groups.filter(group, &topic.name, frame.optional_number("subVersion")?.unwrap_or(0)),
            _ => Filter::new(frame.get("expressionType"), frame.get("subscription").unwrap_or_default()),
        };
        let hold = match flags & pull_flag::HOLD {
            0 => Duration::ZERO,
            _ => Duration::from_millis(frame.number("suspendTimeoutMillis")?).min(limits::LONGEST_HOLD),
        };
        let pull = Pull {
            queue,
            offset: frame.number("queueOffset")?,
            most: frame.number::<usize>("maxMsgNums")?.clamp(1, limits::MESSAGES_PER_PULL),
            tags: filter.tags()?,
            hold_until: Instant::now() + hold,
        };
        if flags & pull_flag::COMMIT != 0 {
            self.note_offset(group, queue, frame.number("commitOffset")?)?;
        }
        self.defer(caller, Ask::Pull(pull))
    }

    pub(super) fn answer_pull(
        &mut self,
        caller: Caller,
        queue: Queue,
        code: i32,
        next_offset: u64,
        picked: &[Position],
    ) {
        let (remark, gate) = match code {
            result::SUCCESS => ("FOUND", Position::default()),
            result::PULL_AGAIN => ("NO_MATCHED_MESSAGE", Position::default()),
            result::NOTHING_NEW => ("NO_NEW_MESSAGE", Position::default()),
            _ => ("OFFSET_OUT_OF_RANGE", self.ledger.await_commit()),
        };
        let (topics, log) = (&self.ledger.state().topics, &self.ledger.log);
        let start = topics.span(queue).start;
        let fields = &[
            ("nextBeginOffset", next_offset.into()),
            ("minOffset", start.into()),
            ("maxOffset", self.indexing.end(IndexId::Queue(queue)).max(start).into()),
            ("suggestWhichBrokerId", 0.into()),
        ];
        let topic = topics.get(queue.topic).map_or("", |topic| &topic.name);
        self.clients.answer(caller, Answer { code, remark, fields, gate }, |out| {
            for message in picked.iter().filter_map(|&position| Deliverable::at(log, position)) {
                message.write(&self.identity, topic, out);
            }
        });
    }
}
