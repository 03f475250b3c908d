//! The consumer group: its offsets, its filtered pulls, and the messages that it sends back.

use std::collections::BTreeSet;

use duemq_core::command::{Command, MissingOffset, Pull, ResetOffsets, ResetTarget, SendBack};
use duemq_core::{Error, ErrorKind};

use super::readers::{plain_pull, queue_name};
use super::wire::{Request, Response};
use super::{Client, Intent, Purpose};
use crate::judge::{Acknowledgement, OffsetWriteId, RequestId};
use crate::message::{Delay, Delivered, GROUP, MessageNumber, MessagePlan, TAGS, Topic, TopicQueue};
use crate::random::Random;
use crate::world::World;

const MAX_RETRIES: i32 = 2;
/// The level of a first retry whose consumer names none.
const FIRST_RETRY_LEVEL: i32 = 3;

#[derive(Default)]
pub struct Consumer {
    /// What has arrived and may yet be sent back.
    consumed: Vec<(MessageNumber, Delivered)>,
    /// The dead letters that have arrived and may yet be removed.
    pub dead_letters: Vec<(MessageNumber, Delivered)>,
    /// A twin is left alone, since the judge could not tell its retry from that of the first copy.
    arrived: BTreeSet<MessageNumber>,
}

impl Consumer {
    pub fn note_arrival(&mut self, topic: Topic, number: MessageNumber, delivered: Delivered) {
        if !self.arrived.insert(number) {
            return;
        }
        match topic {
            Topic::Orders | Topic::Payments | Topic::Campaign => self.consumed.push((number, delivered)),
            // A replayed dead letter counts its retries from zero again, and is left alone for the same
            // reason.
            Topic::Retries if delivered.retries > 0 => self.consumed.push((number, delivered)),
            Topic::DeadLetters => self.dead_letters.push((number, delivered)),
            Topic::Retries | Topic::Scratch | Topic::Unsettled => {}
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct PlannedSendBack {
    failed: Delivered,
    /// The topic that it came from.
    topic: Topic,
    level: i64,
    /// The retry or the dead letter that this makes.
    copy: MessageNumber,
}

impl World {
    /// A queue of a topic that is never deleted, and an offset that the queue has reached.
    fn random_place(&mut self) -> (TopicQueue, u64) {
        let queue = TopicQueue { topic: Topic::Orders, id: self.rng.u16(..Topic::Orders.queue_count()) };
        let reached = self.clients.readers.get(&queue).map_or(0, |reader| reader.next_offset);
        (queue, self.rng.u64(..=reached))
    }

    /// Half of these pulls carry a commit.
    pub(super) fn pull_with_filter(&mut self) {
        let (queue, offset) = self.random_place();
        let tag = self.rng.pick(&TAGS);
        let request = self.begin_request(Client::Consumer);
        let commit_offset = self.rng.bool().then_some(offset);
        if commit_offset.is_some() {
            self.judge.offset_sent(request, queue, commit_offset);
        }
        let command = Command::Pull(Pull { commit_offset, ..plain_pull(GROUP, queue, offset, Some(tag)) });
        let purpose = Purpose::FilteredPull { queue, offset, tag };
        self.transmit(Client::Consumer, request, Request::Command(command), Some(purpose));
    }

    pub(super) fn commit_offset(&mut self) {
        let (queue, offset) = self.random_place();
        let request = self.begin_request(Client::Consumer);
        let write = self.judge.offset_sent(request, queue, Some(offset));
        let command = Command::CommitOffset { group: GROUP, queue: queue_name(queue), offset };
        let purpose = self.rng.percent(80).then_some(Purpose::CommitOffset(write, offset));
        self.transmit(Client::Consumer, request, Request::Command(command), purpose);
    }

    pub(super) fn finish_commit(&mut self, write: OffsetWriteId, offset: u64, response: &Response) {
        if let Response::Done = response {
            self.judge.offset_acknowledged(write, offset);
        }
    }

    pub(super) fn read_some_offset(&mut self) {
        let (queue, _) = self.random_place();
        self.read_offset(queue);
    }

    pub(super) fn read_offset(&mut self, queue: TopicQueue) {
        let command =
            Command::ReadOffset { group: GROUP, queue: queue_name(queue), if_missing: MissingOffset::Report };
        self.send_command(Client::Consumer, command, Purpose::ReadOffset(queue));
    }

    pub(super) fn finish_offset_read(&mut self, request: RequestId, queue: TopicQueue, response: &Response) {
        match response {
            Response::Offset(offset) => self.judge.offset_read(request, queue, Some(*offset)),
            Response::Refused(Error::NoOffset) => self.judge.offset_read(request, queue, None),
            _ => {}
        }
    }

    pub(super) fn reset_offsets(&mut self) {
        let time = self.now.wall() - self.random_wait();
        let target = if self.rng.bool() { ResetTarget::Time(time) } else { ResetTarget::Offset(u64::MAX) };
        let topic = Topic::Orders;
        let request = self.begin_request(Client::Consumer);
        let queues = (0..topic.queue_count()).map(|id| TopicQueue { topic, id });
        let writes = queues.map(|queue| self.judge.offset_sent(request, queue, None)).collect();
        let command = Command::ResetOffsets(ResetOffsets {
            group: GROUP,
            topic: topic.name(),
            queue_id: None,
            target,
            stated_millis: time.millis(),
            may_skip: self.rng.bool(),
        });
        self.transmit(
            Client::Consumer,
            request,
            Request::Command(command),
            Some(Purpose::ResetOffsets(writes)),
        );
    }

    /// `writes` has one for each queue, by id.
    pub(super) fn finish_reset(&mut self, writes: &[OffsetWriteId], response: Response) {
        let Response::OffsetsReset(offsets) = response else { return };
        for (id, offset) in offsets {
            self.judge.offset_acknowledged(writes[usize::from(id)], offset);
        }
    }

    pub(super) fn begin_send_back(&mut self) {
        let Some((number, failed)) = self.clients.consumer.consumed.pop() else { return };
        let level = self.rng.i32(-1..=2);
        let (topic, delay) = match level {
            _ if level < 0 || failed.retries >= MAX_RETRIES => (Topic::DeadLetters, Delay::None),
            0 => (Topic::Retries, Delay::Level((FIRST_RETRY_LEVEL + failed.retries) as u8)),
            _ => (Topic::Retries, Delay::Level(level as u8)),
        };
        let copy = self.plan_copy(number, topic, delay, failed.retries + 1, false);
        let topic = self.judge.message(number).plan.queue.topic;
        self.attempt_send_back(PlannedSendBack { failed, topic, level: level.into(), copy });
    }

    /// Tells the judge of a copy that the broker is about to make of a message.
    pub(super) fn plan_copy(
        &mut self,
        original: MessageNumber,
        topic: Topic,
        delay: Delay,
        retries: i32,
        is_idempotent: bool,
    ) -> MessageNumber {
        let queue = TopicQueue::first_of(topic);
        self.start_reading(queue);
        let plan = MessagePlan {
            queue,
            delay,
            retries,
            key: None,
            transaction: None,
            at_commit: None,
            send_once: None,
            ..self.judge.message(original).plan
        };
        self.judge.add_message(plan, is_idempotent)
    }

    pub(super) fn attempt_send_back(&mut self, send_back: PlannedSendBack) {
        let PlannedSendBack { failed, level, copy, .. } = send_back;
        let request = self.begin_request(Client::Consumer);
        self.judge.send_attempted(copy, request);
        let command = Command::SendBack(SendBack {
            group: GROUP,
            position: failed.position,
            level,
            max_retries: Some(MAX_RETRIES),
        });
        self.transmit(
            Client::Consumer,
            request,
            Request::Command(command),
            Some(Purpose::SendBack(send_back)),
        );
    }

    pub(super) fn consider_another_send_back(&mut self, send_back: PlannedSendBack) {
        if self.rng.percent(70) {
            self.retry_later(Intent::SendBack(send_back));
        }
    }

    pub(super) fn finish_send_back(
        &mut self,
        request: RequestId,
        send_back: PlannedSendBack,
        response: Response,
    ) {
        let Response::Refused(error) = response else {
            let acknowledgement = Acknowledgement { request, position: None, is_durable: true };
            return self.judge.send_acknowledged(send_back.copy, acknowledgement);
        };
        let expires = self.judge.earliest_expiry(send_back.topic, send_back.failed.entered);
        let has_cause = match error {
            Error::NotDelivered(_) => {
                expires <= self.judge.timeline.latest_time_of(request)
                    || self.judge.was_damaged(&send_back.failed)
            }
            _ => matches!(error.kind(), ErrorKind::Busy | ErrorKind::Unavailable),
        };
        assert!(has_cause, "a good send-back was refused: {error}");
        self.judge.send_refused(send_back.copy, request);
    }
}
