//! The groups that lease the orders:
//! their receives, what they do with each lease, and their moves to pulling.

use std::collections::BTreeSet;
use std::time::Duration;

use duemq_core::command::{Command, LeaseName, MissingOffset, Pull, QueueName, Receive, Settle};
use duemq_core::reply::PullStatus;
use duemq_core::{Error, ErrorKind};
use duemq_model::admin::{LeaseAction, LeaseStatus, ReceiveRequest};
use duemq_model::state::GroupConfig;

use super::readers::{plain_pull, queue_name};
use super::wire::{Request, Response};
use super::{Client, Intent, Purpose};
use crate::counters::Counter;
use crate::judge::{DeliveryId, LeasingGroup, ReceiveId, RequestId, SettlementId};
use crate::message::{Topic, TopicQueue};
use crate::random::Random;
use crate::time::{MILLISECOND, SECOND};
use crate::world::World;

const CONSUMERS: u8 = 3;
/// The end of a run has to outlast a lease.
const MAX_INVISIBLE: Duration = Duration::from_secs(20);

#[derive(Debug, Default)]
pub struct Leasers {
    groups: BTreeSet<LeasingGroup>,
    /// Every delivery with its handle, however stale.
    handles: Vec<(DeliveryId, LeasingGroup, String)>,
    attempt_ids: u32,
    /// The latest commit of a consumer that pulled.
    last_commit: Option<RequestId>,
}

#[derive(Clone, Copy, Debug)]
pub struct PlannedReceive {
    group: LeasingGroup,
    invisible: Duration,
    wait: Duration,
    attempt_id: Option<u32>,
    /// The run is ending, and all that comes is acknowledged.
    is_draining: bool,
}

/// A request that is yet to be sent.
#[derive(Clone, Copy, Debug)]
pub enum LeaseIntent {
    Receive(PlannedReceive),
    /// For the handle at this place in `Leasers::handles`.
    Settle(usize, LeaseAction),
    AskForLag(LeasingGroup),
    ReadOffset(LeasingGroup, TopicQueue),
    ReadDeadLetters(LeasingGroup, u64),
}

#[derive(Debug)]
pub enum LeasePurpose {
    LimitRetries(LeasingGroup),
    Receive(ReceiveId, PlannedReceive),
    Settle(SettlementId),
    /// The first of two requests that show what the group counts as settled.
    ReadOffset(LeasingGroup, TopicQueue),
    ReadQueueStart {
        group: LeasingGroup,
        queue: TopicQueue,
        read: RequestId,
        committed: u64,
    },
    /// The first of the three requests of a consumer that pulls.
    FindPlace(TopicQueue),
    Pull {
        queue: TopicQueue,
        began: RequestId,
    },
    AskForLag(LeasingGroup),
    ReadDeadLetters(LeasingGroup, u64),
}

impl World {
    pub(super) fn use_leases(&mut self) {
        let group = self.rng.pick(&LeasingGroup::ALL);
        let queue = TopicQueue { topic: Topic::Orders, id: self.rng.u16(..Topic::Orders.queue_count()) };
        match self.rng.u32(..20) {
            0..=1 => self.limit_retries(group),
            2 => self.act_on_leases(LeaseIntent::ReadOffset(group, queue)),
            3..=4 => self
                .send_for_leases(offset_query(LeasingGroup::Moving, queue), LeasePurpose::FindPlace(queue)),
            5..=7 if !self.clients.leasers.handles.is_empty() => {
                let place = self.rng.usize(..self.clients.leasers.handles.len());
                let action = self.random_lease_action();
                self.act_on_leases(LeaseIntent::Settle(place, action));
            }
            _ => {
                self.clients.leasers.attempt_ids += 1;
                let receive = PlannedReceive {
                    group,
                    invisible: self.random_invisibility(),
                    wait: if self.rng.bool() { Duration::ZERO } else { self.random_invisibility() },
                    attempt_id: self.rng.bool().then_some(self.clients.leasers.attempt_ids),
                    is_draining: false,
                };
                self.send_receive(receive);
            }
        }
    }

    /// Has each group take all that is left, and then read its dead letters.
    pub(super) fn drain_leases(&mut self) {
        for group in self.clients.leasers.groups.clone() {
            self.drain_group(group);
        }
    }

    fn drain_group(&mut self, group: LeasingGroup) {
        let receive = PlannedReceive {
            group,
            invisible: MAX_INVISIBLE,
            wait: SECOND,
            attempt_id: None,
            is_draining: true,
        };
        self.act(Intent::Lease(LeaseIntent::Receive(receive)));
    }

    fn random_invisibility(&mut self) -> Duration {
        let max = (10 * self.scenario.workload.pace).min(MAX_INVISIBLE);
        Duration::from_millis(self.rng.span(MILLISECOND, max).as_millis() as u64)
    }

    fn random_lease_action(&mut self) -> LeaseAction {
        let invisible_ms = if self.rng.bool() { 0 } else { self.random_invisibility().as_millis() as u64 };
        match self.rng.u32(..10) {
            0..=4 => LeaseAction::Acknowledge,
            5 => LeaseAction::DeadLetter,
            _ => LeaseAction::Extend { invisible_ms, is_uncounted: self.rng.percent(25) },
        }
    }

    fn random_leaser(&mut self) -> Client {
        Client::Leaser(self.rng.u8(..CONSUMERS))
    }

    fn send_for_leases(&mut self, command: Command<'static>, purpose: LeasePurpose) {
        let client = self.random_leaser();
        self.send_command(client, command, Purpose::Lease(purpose));
    }

    fn limit_retries(&mut self, group: LeasingGroup) {
        let config =
            GroupConfig { max_retries: LeasingGroup::MAX_RETRIES.cast_signed(), ..GroupConfig::default() };
        self.send_for_leases(
            Command::SetGroup { name: group.name(), config },
            LeasePurpose::LimitRetries(group),
        );
    }

    pub(super) fn act_on_leases(&mut self, intent: LeaseIntent) {
        match intent {
            LeaseIntent::Receive(receive) => self.send_receive(receive),
            LeaseIntent::Settle(place, action) => self.send_settlement(place, action),
            LeaseIntent::AskForLag(group) => {
                self.send_for_leases(
                    Command::ReportGroup { group: group.name() },
                    LeasePurpose::AskForLag(group),
                );
            }
            LeaseIntent::ReadOffset(group, queue) => {
                self.send_for_leases(offset_query(group, queue), LeasePurpose::ReadOffset(group, queue));
            }
            LeaseIntent::ReadDeadLetters(group, offset) => {
                let queue = QueueName { topic: group.dead_letter_topic(), id: 0 };
                let pull = Pull {
                    queue,
                    ..plain_pull("auditors", TopicQueue::first_of(Topic::Orders), offset, None)
                };
                self.send_for_leases(Command::Pull(pull), LeasePurpose::ReadDeadLetters(group, offset));
            }
        }
    }

    fn send_receive(&mut self, planned: PlannedReceive) {
        let PlannedReceive { group, invisible, wait, attempt_id, is_draining } = planned;
        self.clients.leasers.groups.insert(group);
        let client = self.random_leaser();
        let request = self.begin_request(client);
        let receive = self.judge.leases.receive_sent(group, request, invisible, attempt_id);
        let wanted = ReceiveRequest {
            group: group.name().into(),
            topic: Topic::Orders.name().into(),
            filter: group.tag().unwrap_or_default().into(),
            is_sql: false,
            max_messages: if is_draining { 32 } else { self.rng.pick(&[1, 3, 32]) },
            invisible_ms: invisible.as_millis() as u64,
            wait_ms: wait.as_millis() as u64,
            is_ordered: group == LeasingGroup::Ordered,
            holder: "leaser".into(),
            attempt_id: attempt_id.map(|id| id.to_string()),
            ..ReceiveRequest::default()
        };
        let command = Command::Receive(Box::new(Receive {
            request: wanted,
            starts_at_first: true,
            ..Receive::default()
        }));
        let purpose = Purpose::Lease(LeasePurpose::Receive(receive, planned));
        self.transmit(client, request, Request::Command(command), Some(purpose));
    }

    fn send_settlement(&mut self, place: usize, action: LeaseAction) {
        let (delivery, group, handle) = self.clients.leasers.handles[place].clone();
        let client = self.random_leaser();
        let request = self.begin_request(client);
        let settlement = self.judge.leases.settlement_sent(delivery, request, action);
        let command = Command::Settle(Settle {
            group: group.name().into(),
            leases: vec![LeaseName::Handle(handle)],
            action,
        });
        self.transmit(
            client,
            request,
            Request::Command(command),
            Some(Purpose::Lease(LeasePurpose::Settle(settlement))),
        );
    }

    pub(super) fn finish_lease_request(
        &mut self,
        request: RequestId,
        purpose: LeasePurpose,
        response: Response,
    ) {
        match (purpose, response) {
            (LeasePurpose::LimitRetries(group), Response::Done) => {
                self.judge.leases.retries_limited(group, request)
            }
            (LeasePurpose::Receive(receive, planned), response) => {
                self.finish_receive(receive, planned, response)
            }
            (LeasePurpose::Settle(settlement), Response::Settled(statuses)) => {
                self.judge.leases.settlement_answered(settlement, statuses[0]);
                match statuses[0] {
                    LeaseStatus::Done => self.counters.count(Counter::LeaseSettled),
                    LeaseStatus::Stale => self.counters.count(Counter::StaleHandle),
                    LeaseStatus::Settled => {}
                    LeaseStatus::Invalid => panic!("the broker does not know a handle of its own"),
                }
            }
            (LeasePurpose::ReadOffset(group, queue), Response::Offset(committed)) => {
                let purpose = LeasePurpose::ReadQueueStart { group, queue, read: request, committed };
                self.follow_up(Command::ReadQueueStart(queue_name(queue)), purpose);
            }
            (LeasePurpose::ReadQueueStart { group, queue, read, committed }, Response::Offset(start)) => {
                self.judge.leases.offsets_passed(group, queue, start..committed, read);
            }
            (LeasePurpose::FindPlace(queue), Response::Offset(offset)) => {
                let pull =
                    Pull { max_messages: 3, ..plain_pull(LeasingGroup::Moving.name(), queue, offset, None) };
                self.follow_up(Command::Pull(pull), LeasePurpose::Pull { queue, began: request });
            }
            (LeasePurpose::Pull { queue, began }, Response::Pulled { status, next_offset, messages }) => {
                if matches!(status, PullStatus::Found | PullStatus::NoMatch) {
                    self.judge.leases.pulled(&messages);
                    self.commit_pulled(queue, next_offset, began);
                }
            }
            (LeasePurpose::AskForLag(group), Response::Lag(1..)) => self.drain_group(group),
            (LeasePurpose::AskForLag(group), Response::Lag(0) | Response::Done) => {
                for id in 0..Topic::Orders.queue_count() {
                    self.act(Intent::Lease(LeaseIntent::ReadOffset(
                        group,
                        TopicQueue { topic: Topic::Orders, id },
                    )));
                }
                self.act(Intent::Lease(LeaseIntent::ReadDeadLetters(group, 0)));
            }
            (LeasePurpose::ReadDeadLetters(group, _), Response::Pulled { status, next_offset, messages }) => {
                self.counters.add(Counter::LeaseDeadLetter, messages.len() as u64);
                self.judge.leases.dead_letters_read(group, messages);
                if status != PullStatus::NothingNew {
                    self.act(Intent::Lease(LeaseIntent::ReadDeadLetters(group, next_offset)));
                }
            }
            (LeasePurpose::ReadDeadLetters(..), Response::Refused(Error::NoSuchTopic(_))) => {}
            (purpose, _) => self.lose_lease_request(purpose),
        }
    }

    /// The next request of a series, which ends here if no broker leads.
    fn follow_up(&mut self, command: Command<'static>, purpose: LeasePurpose) {
        if self.leader().is_some() {
            self.send_for_leases(command, purpose);
        }
    }

    /// One consumer at a time pulls a queue, so no commit is sent while an earlier one may yet take effect.
    fn commit_pulled(&mut self, queue: TopicQueue, offset: u64, began: RequestId) {
        let last = self.clients.leasers.last_commit;
        if self.leader().is_none() || last.is_some_and(|last| !self.judge.timeline.ended_before(last, began))
        {
            return;
        }
        self.counters.count(Counter::MoveToPulling);
        let client = self.random_leaser();
        let request = self.begin_request(client);
        self.clients.leasers.last_commit = Some(request);
        let command =
            Command::CommitOffset { group: LeasingGroup::Moving.name(), queue: queue_name(queue), offset };
        self.transmit(client, request, Request::Command(command), Some(Purpose::Other));
    }

    fn finish_receive(&mut self, receive: ReceiveId, planned: PlannedReceive, response: Response) {
        let group = planned.group;
        let leased = match response {
            Response::Received(leased) => leased,
            Response::Refused(error) => {
                let has_cause = matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::NoSuchTopic);
                assert!(has_cause, "a good receive was refused: {error}");
                Vec::new()
            }
            other => panic!("a receive was answered with {other:?}"),
        };
        self.judge.leases.receive_answered(receive);
        for message in leased {
            self.counters.add(Counter::LeaseEnded, (message.attempt > 1).into());
            let place = self.clients.leasers.handles.len();
            let delivery = self.judge.leases.delivered(receive, &message);
            self.clients.leasers.handles.push((delivery, group, message.handle));
            if planned.is_draining {
                self.act(Intent::Lease(LeaseIntent::Settle(place, LeaseAction::Acknowledge)));
            } else if self.rng.percent(70) {
                let delay = self.rng.span(MILLISECOND / 10, 2 * planned.invisible);
                let action = self.random_lease_action();
                self.act_after(delay, Intent::Lease(LeaseIntent::Settle(place, action)));
            }
        }
        if planned.is_draining {
            let delay = self.scenario.latencies.sync;
            self.act_after(delay, Intent::Lease(LeaseIntent::AskForLag(group)));
        }
    }

    /// The request was refused, or has lost its connection.
    pub(super) fn lose_lease_request(&mut self, purpose: LeasePurpose) {
        let again = match purpose {
            LeasePurpose::Receive(_, planned) if planned.is_draining || planned.attempt_id.is_some() => {
                LeaseIntent::Receive(planned)
            }
            LeasePurpose::AskForLag(group) => LeaseIntent::AskForLag(group),
            LeasePurpose::ReadDeadLetters(group, offset) => LeaseIntent::ReadDeadLetters(group, offset),
            _ => return,
        };
        self.retry_later(Intent::Lease(again));
    }
}

fn offset_query(group: LeasingGroup, queue: TopicQueue) -> Command<'static> {
    Command::ReadOffset { group: group.name(), queue: queue_name(queue), if_missing: MissingOffset::Report }
}
