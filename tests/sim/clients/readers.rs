//! The consumers that read every queue in use, so that the judge sees each release. At the end of a
//! run they audit: they read each queue again, from its start to its end.

use std::time::Duration;

use duemq_core::command::{Command, FilterExpression, FilterLanguage, Pull, PullFilter, QueueName};
use duemq_core::reply::PullStatus;
use duemq_core::{Error, REWIND_PERIOD};
use duemq_model::lane::Lane;

use super::wire::Response;
use super::{Client, Intent, Operation, Purpose};
use crate::counters::Counter;
use crate::judge::{PullResult, RequestId};
use crate::message::TopicQueue;
use crate::random::Random;
use crate::time::{MILLISECOND, SECOND, SimTime};
use crate::world::World;

const READERS_GROUP: &str = "readers";

#[derive(Debug, Default)]
pub struct Reader {
    pub next_offset: u64,
    state: ReaderState,
    /// Counts the times that the reader has started over. A pull of an earlier round is ignored.
    round: u32,
    /// Since when the broker has said that the topic does not exist.
    missing_since: Option<SimTime>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum ReaderState {
    #[default]
    Following,
    /// The world is idle, and so is the reader.
    Asleep,
    /// The topic is being deleted, so its offsets may start again at any moment.
    Suspended,
    Auditing,
    Audited,
}

impl Reader {
    pub fn is_auditing(&self) -> bool {
        self.state == ReaderState::Auditing
    }

    pub fn is_part_of_audit(&self) -> bool {
        matches!(self.state, ReaderState::Auditing | ReaderState::Audited)
    }
}

/// A reader has one of these at a time, scheduled or outstanding.
#[derive(Clone, Copy, Debug)]
pub struct ReaderPull {
    queue: TopicQueue,
    round: u32,
}

pub fn queue_name(queue: TopicQueue) -> QueueName<'static> {
    QueueName { topic: queue.topic.name(), id: queue.id.into() }
}

/// A pull that does not wait, for the messages with a tag or for all.
pub fn plain_pull(
    group: &'static str,
    queue: TopicQueue,
    offset: u64,
    tag: Option<&'static str>,
) -> Pull<'static> {
    Pull {
        group,
        queue: queue_name(queue),
        offset,
        max_messages: 32,
        hold: Duration::ZERO,
        commit_offset: None,
        filter: PullFilter::Own(FilterExpression {
            language: FilterLanguage::Tags,
            text: tag.unwrap_or("*"),
        }),
    }
}

impl World {
    /// A message may be on its way to this queue.
    pub(super) fn start_reading(&mut self, queue: TopicQueue) {
        if !self.clients.readers.contains_key(&queue) {
            self.restart_reader(queue, ReaderState::Following);
        }
    }

    pub fn wake_readers(&mut self) {
        let asleep =
            self.clients.readers.iter_mut().filter(|(_, reader)| reader.state == ReaderState::Asleep);
        let mut pulls = Vec::new();
        for (&queue, reader) in asleep {
            reader.state = ReaderState::Following;
            pulls.push(ReaderPull { queue, round: reader.round });
        }
        for pull in pulls {
            self.act_after(Duration::ZERO, Intent::Pull(pull));
        }
    }

    pub(super) fn suspend_reader(&mut self, queue: TopicQueue) {
        self.restart_reader(queue, ReaderState::Suspended);
    }

    /// Starts a suspended reader again, at the start of its queue.
    pub(super) fn resume_reader(&mut self, queue: TopicQueue) {
        self.restart_reader(queue, ReaderState::Following);
    }

    /// Also reads the group's offsets, and has the groups that lease take what is left.
    pub fn begin_audit(&mut self) {
        self.drain_leases();
        self.act(Intent::Operation(Operation::ReportTopics));
        for queue in self.clients.readers.keys().copied().collect::<Vec<_>>() {
            self.restart_reader(queue, ReaderState::Auditing);
            self.act(Intent::ReadOffset(queue));
        }
    }

    fn restart_reader(&mut self, queue: TopicQueue, state: ReaderState) {
        let reader = self.clients.readers.entry(queue).or_default();
        *reader = Reader { next_offset: 0, state, round: reader.round + 1, missing_since: None };
        let pull = ReaderPull { queue, round: reader.round };
        if state != ReaderState::Suspended {
            self.act_after(MILLISECOND, Intent::Pull(pull));
        }
    }

    /// `None` if the reader has started over since.
    fn reader_of(&mut self, pull: ReaderPull) -> Option<&mut Reader> {
        self.clients.readers.get_mut(&pull.queue).filter(|reader| reader.round == pull.round)
    }

    pub(super) fn pull_as_reader(&mut self, pull: ReaderPull) {
        let is_idle = self.is_idle();
        let hold = self.rng.pick(&[SECOND, 5 * SECOND]);
        let Some(reader) = self.reader_of(pull) else { return };
        if is_idle && !reader.is_auditing() {
            reader.state = ReaderState::Asleep;
            return;
        }
        let hold = if reader.is_auditing() { Duration::ZERO } else { hold };
        let command =
            Command::Pull(Pull { hold, ..plain_pull(READERS_GROUP, pull.queue, reader.next_offset, None) });
        self.send_command(Client::Reader, command, Purpose::ReaderPull(pull));
    }

    pub(super) fn finish_reader_pull(&mut self, request: RequestId, pull: ReaderPull, response: Response) {
        let now = self.now;
        let Some(reader) = self.reader_of(pull) else { return };
        let offset = reader.next_offset;
        match response {
            Response::Pulled { .. } => reader.missing_since = None,
            // The broker watches for offsets from a lost past only so long. A topic that is missing for
            // longer counts as deleted, and its consumers start again.
            Response::Refused(Error::NoSuchTopic(_))
                if *reader.missing_since.get_or_insert(now) + REWIND_PERIOD / 2 < now =>
            {
                reader.next_offset = 0;
            }
            _ => {}
        }
        let is_at_end = matches!(
            response,
            Response::Pulled { status: PullStatus::NothingNew, .. }
                | Response::Refused(Error::NoSuchTopic(_))
        );
        if is_at_end && reader.is_auditing() {
            reader.state = ReaderState::Audited;
            return;
        }
        match response {
            Response::Pulled { next_offset, .. } => {
                reader.next_offset = next_offset;
                self.note_pulled(request, pull.queue, offset, None, &response);
                if next_offset > offset {
                    self.note_activity();
                }
                self.act(Intent::Pull(pull));
            }
            _ => self.act_after(self.scenario.workload.pace.max(100 * MILLISECOND), Intent::Pull(pull)),
        }
    }

    /// Shows the judge the response to a pull from `offset`.
    pub(super) fn note_pulled(
        &mut self,
        request: RequestId,
        queue: TopicQueue,
        offset: u64,
        tag: Option<&'static str>,
        response: &Response,
    ) {
        let Response::Pulled { status, next_offset, messages } = response else { return };
        let is_out_of_range = *status == PullStatus::OffsetOutOfRange;
        let result = PullResult { queue, tag, offsets: offset..*next_offset, is_out_of_range, messages };
        for (number, delivered) in self.judge.pulled(request, &result) {
            match delivered.release.map(|released| released.lane) {
                Some(Lane::HOLD) => self.counters.count(Counter::ReleaseAfterHold),
                Some(lane) if lane.is_held() => self.counters.count(Counter::HeldByBrake),
                _ => {}
            }
            self.clients.consumer.note_arrival(queue.topic, number, delivered);
        }
    }
}
