//! Producers: sends of every kind, and their resends.

use std::time::Duration;

use duemq_core::reply::Receipt;
use duemq_core::{Error, ErrorKind};
use duemq_model::admin::{CancelVerdict, When};
use duemq_model::properties;
use duemq_model::settings::Flush;
use duemq_model::state::TopicPolicy;
use duemq_model::units::{Position, Time};

use super::actions::outcome_of_refusal;
use super::wire::{OutgoingMessage, Request, Response};
use super::{Client, Intent, Operation, PRODUCER_GROUP, Purpose};
use crate::counters::Counter;
use crate::host::HostId;
use crate::judge::{Acknowledgement, ActionId, ActionKind, ActionOutcome, RequestId, Selection};
use crate::message::{
    Body, Decision, Delay, Key, KeyedChange, MessageNumber, MessagePlan, TAGS, Topic, TopicQueue,
};
use crate::random::Random;
use crate::time::{MILLISECOND, SECOND};
use crate::world::World;

const PRODUCERS: u8 = 2;
const MAX_BATCH: usize = 8;
const MAX_CAMPAIGN: usize = 24;
/// As many as the Java client makes.
const ATTEMPTS: u32 = 3;

/// What a send or a check tells of one stored copy of a message.
#[derive(Clone, Copy, Debug)]
pub struct StoredCopy {
    /// The host that has told of it, whose address is part of its offset id.
    pub broker: HostId,
    pub position: Position,
    pub offset: u64,
    pub due: Option<Time>,
}

/// A send, which stays the same through its resends.
#[derive(Debug)]
pub struct PlannedSend {
    client: Client,
    queue: TopicQueue,
    parts: Vec<Part>,
    is_batch: bool,
    is_one_way: bool,
    attempts_left: u32,
}

/// One message of a send. A replacement both cancels and is stored.
#[derive(Debug)]
struct Part {
    /// A cancel that stops retries has a second action, for those.
    actions: Vec<(ActionKind, Selection)>,
    stores: Option<MessageNumber>,
    message: OutgoingMessage,
}

/// One attempt at a send, with what the judge knows each of its parts by.
#[derive(Debug)]
pub struct SendAttempt {
    pub send: PlannedSend,
    actions: Vec<Vec<ActionId>>,
    stores: Vec<Option<RequestId>>,
}

impl Part {
    /// A cancel or a move, with these properties.
    fn request(pairs: &[(&str, String)], actions: Vec<(ActionKind, Selection)>) -> Part {
        // No message has this body, so the judge notices if a request is delivered.
        let body = Body { number: MessageNumber(u32::MAX as usize), padding: 0 };
        let properties = properties::rejoin(pairs.iter().map(|(name, value)| (*name, value.as_str())));
        Part { actions, stores: None, message: OutgoingMessage { properties, body } }
    }
}

impl World {
    pub(super) fn random_producer(&mut self) -> Client {
        Client::Producer(self.rng.u8(..PRODUCERS))
    }

    pub(super) fn random_key(&mut self) -> Key {
        Key(self.rng.u32(..self.scenario.workload.keys))
    }

    /// In whole milliseconds. Half are so short that they end within the burst, and race with its requests.
    pub(super) fn random_wait(&mut self) -> Duration {
        let workload = &self.scenario.workload;
        let max = if self.rng.bool() { workload.horizon } else { 10 * workload.pace };
        Duration::from_millis(self.rng.span((max / 1000).max(MILLISECOND), max).as_millis() as u64)
    }

    /// A whole millisecond, a random wait from now.
    pub(super) fn random_due_time(&mut self) -> Time {
        Time::from_millis((self.now + self.random_wait()).wall().millis())
    }

    /// A new message with this delay, and random other traits.
    pub(super) fn plan_message(&mut self, queue: TopicQueue, delay: Delay) -> MessagePlan {
        let padding = self.rng.magnitude(1, self.scenario.workload.max_padding) as usize;
        MessagePlan {
            queue,
            body: Body { number: self.judge.next_number(), padding },
            key: self.rng.percent(70).then(|| self.random_key()),
            tag: self.rng.pick(&TAGS),
            delay,
            transaction: None,
            at_commit: None,
            send_once: None,
            retries: 0,
        }
    }

    pub(super) fn begin_send(&mut self, operation: Operation) {
        let mut queue = self.random_queue();
        let parts = match operation {
            Operation::SendBatch => {
                let kinds = [
                    (Operation::Send, 6),
                    (Operation::SendCancel, 1),
                    (Operation::SendReplacement, 1),
                    (Operation::SendMove, 1),
                    (Operation::SendOnce, 3 * u32::from(self.has_operation(Operation::SendOnce))),
                ];
                let count = self.rng.usize(1..=MAX_BATCH);
                let kinds: Vec<_> = (0..count).filter_map(|_| self.rng.weighted(&kinds)).collect();
                kinds.into_iter().map(|kind| self.plan_part(kind, queue)).collect()
            }
            Operation::SendCancel => {
                queue = self.random_message().map_or(queue, |number| self.judge.message(number).plan.queue);
                vec![self.plan_part(operation, queue)]
            }
            _ => vec![self.plan_part(operation, queue)],
        };
        self.send_parts(operation, queue, parts);
    }

    pub(super) fn begin_campaign(&mut self) {
        let delay = if self.rng.bool() { Delay::Level(1) } else { Delay::Until(self.random_due_time()) };
        let campaign = (TopicQueue::first_of(Topic::Campaign), self.rng.usize(MAX_BATCH..=MAX_CAMPAIGN));
        for (queue, count) in [campaign, (self.random_queue(), 1), (self.random_queue(), 3)] {
            let plan_one = |_| {
                let plan = self.plan_message(queue, delay);
                self.part_of(plan, false)
            };
            let parts = (0..count).map(plan_one).collect();
            self.send_parts(Operation::SendBatch, queue, parts);
        }
    }

    fn send_parts(&mut self, operation: Operation, queue: TopicQueue, parts: Vec<Part>) {
        let send = PlannedSend {
            client: self.random_producer(),
            queue,
            parts,
            is_batch: operation == Operation::SendBatch,
            is_one_way: operation == Operation::SendOneWay,
            attempts_left: ATTEMPTS,
        };
        self.start_reading(queue);
        self.attempt_send(send);
    }

    fn plan_part(&mut self, kind: Operation, queue: TopicQueue) -> Part {
        match kind {
            Operation::SendCancel => return self.plan_cancel_message(queue.topic),
            Operation::SendMove => return self.plan_move(queue.topic),
            _ => {}
        }
        let is_replacement = kind == Operation::SendReplacement;
        let delay = match self.rng.u32(u32::from(is_replacement)..8) {
            0 => Delay::None,
            // Now and then the level is above the table.
            1..=3 => Delay::Level(self.rng.u8(1..=3).min(self.rng.u8(1..=3))),
            _ => self.random_timer(),
        };
        let mut plan = self.plan_message(queue, delay);
        match kind {
            Operation::SendReplacement => plan.key = Some(self.random_key()),
            Operation::SendOnce => plan.send_once = Some(self.random_key()),
            Operation::SendKeyedTransaction => {
                let change = self.rng.pick(&[KeyedChange::Cancel, KeyedChange::Replace, KeyedChange::Move]);
                let key = self.random_key();
                plan.at_commit = Some((change, key));
                plan.key = (change == KeyedChange::Replace).then_some(key);
                plan.delay = if change == KeyedChange::Cancel { Delay::None } else { self.random_timer() };
            }
            _ => {}
        }
        if matches!(kind, Operation::SendTransaction | Operation::SendKeyedTransaction) {
            let decisions = [Decision::Commit, Decision::Commit, Decision::Rollback, Decision::Undecided];
            plan.transaction = Some(self.rng.pick(&decisions));
            self.start_reading(TopicQueue::first_of(Topic::Unsettled));
        }
        self.part_of(plan, is_replacement)
    }

    fn part_of(&mut self, plan: MessagePlan, is_replacement: bool) -> Part {
        let key_property = if is_replacement { properties::REPLACE_KEY } else { properties::KEYS };
        let replaced = plan.key.filter(|_| is_replacement);
        Part {
            actions: Vec::from_iter(
                replaced.map(|key| (ActionKind::Cancel, Selection::Key(plan.queue.topic, key))),
            ),
            stores: Some(self.judge.add_message(plan, false)),
            message: OutgoingMessage { properties: properties_of(&plan, key_property), body: plan.body },
        }
    }

    fn random_timer(&mut self) -> Delay {
        if self.rng.percent(75) {
            Delay::For(self.random_wait())
        } else {
            Delay::Until(self.random_due_time())
        }
    }

    /// A cancel by key, or RocketMQ's marker for a client's id.
    fn plan_cancel_message(&mut self, topic: Topic) -> Part {
        let marked =
            self.random_message().filter(|&number| self.judge.message(number).plan.queue.topic == topic);
        if let Some(number) = marked.filter(|_| self.rng.percent(40)) {
            let pairs = [(properties::CANCEL_ID, number.to_string())];
            return Part::request(&pairs, vec![(ActionKind::Cancel, Selection::Message(number))]);
        }
        let key = self.random_key();
        let mut pairs = vec![(properties::CANCEL_KEY, key.to_string())];
        let mut actions = vec![(ActionKind::Cancel, Selection::Key(topic, key))];
        // The judge of leases knows of no other end of one than its consumer's.
        if !self.has_operation(Operation::Lease) && self.rng.bool() {
            pairs.push((properties::CANCEL_RETRIES, "true".into()));
            actions.push((ActionKind::Cancel, Selection::Retries(topic, key)));
        }
        Part::request(&pairs, actions)
    }

    fn plan_move(&mut self, topic: Topic) -> Part {
        let key = self.random_key();
        let delay = self.random_timer();
        let pairs =
            Vec::from_iter([(properties::MOVE_KEY, key.to_string())].into_iter().chain(property_of(delay)));
        Part::request(&pairs, vec![(ActionKind::Reschedule(when_of(delay)), Selection::Key(topic, key))])
    }

    pub(super) fn attempt_send(&mut self, mut send: PlannedSend) {
        send.attempts_left -= 1;
        let PlannedSend { client, queue, is_batch, .. } = send;
        let request = self.begin_request(client);
        let mut actions = Vec::new();
        let mut stores = Vec::new();
        for part in &send.parts {
            actions.push(Vec::from_iter(part.actions.iter().map(|&(kind, selection)| {
                let request = self.begin_request(client);
                self.judge.action_sent(request, kind, selection)
            })));
            stores.push(part.stores.map(|number| {
                let request = self.begin_request(client);
                self.judge.send_attempted(number, request);
                request
            }));
        }
        let messages = send.parts.iter().map(|part| part.message.clone()).collect();
        let purpose = (!send.is_one_way).then_some(Purpose::Send(SendAttempt { send, actions, stores }));
        self.transmit(
            client,
            request,
            Request::Send { queue, messages, is_batch, born: self.now.wall() },
            purpose,
        );
    }

    pub(super) fn consider_resend(&mut self, send: PlannedSend) {
        if send.attempts_left > 0 && self.rng.percent(80) {
            self.retry_later(Intent::Resend(send));
        }
    }

    pub(super) fn finish_send(&mut self, attempt: SendAttempt, response: Response) {
        match response {
            Response::Sent(receipts, firsts) => self.note_receipts(&attempt, &receipts, &firsts),
            Response::Refused(error) => self.note_refused_send(&attempt, &error),
            other => panic!("a send got the response {other:?}"),
        }
    }

    fn note_receipts(&mut self, attempt: &SendAttempt, receipts: &[Receipt], firsts: &[MessageNumber]) {
        let parts = &attempt.send.parts;
        assert_eq!(receipts.len(), parts.len(), "a send gets one receipt for each message");
        let is_transaction = |part: &Part| {
            part.stores.is_some_and(|number| self.judge.message(number).plan.transaction.is_some())
        };
        let is_durable = self.scenario.settings.flush == Flush::Sync
            || parts.iter().any(|part| !part.actions.is_empty() || is_transaction(part));

        let mut firsts = firsts.iter();
        for (slot, &receipt) in receipts.iter().enumerate() {
            self.note_outcome_of_part(attempt, slot, outcome_of_receipt(receipt));
            let Some((number, request)) = parts[slot].stores.zip(attempt.stores[slot]) else { continue };
            let (Receipt::Stored { position, offset, due, .. }
            | Receipt::Repeated { position, offset, due, .. }) = receipt
            else {
                panic!("{number} got the receipt {receipt:?}")
            };
            self.judge.timeline.end(request);
            if let Receipt::Repeated { .. } = receipt {
                let &first = firsts.next().expect("each repeat names its first message");
                self.counters.count(Counter::RepeatedSend);
                self.judge.send_repeated(number, request, first, position);
                if first != number {
                    continue;
                }
            }
            self.judge
                .send_acknowledged(number, Acknowledgement { request, position: Some(position), is_durable });
            let copy = StoredCopy { broker: self.broker_of(attempt.send.client), position, offset, due };
            self.clients.receipts.insert(number, copy);
            // The other transactions wait for the broker's check.
            if self.judge.message(number).plan.transaction.is_some() && self.rng.percent(70) {
                let delay = self.rng.span(MILLISECOND, 3 * SECOND);
                self.act_after(delay, Intent::EndTransaction(number, copy));
            }
        }
    }

    fn note_outcome_of_part(&mut self, attempt: &SendAttempt, slot: usize, mut outcome: ActionOutcome) {
        let planned = &attempt.send.parts[slot].actions;
        // The count of a cancel that stops retries includes those, so it tells nothing of either action.
        if planned.len() > 1 && matches!(outcome, ActionOutcome::CarriedOut { count: Some(1..), .. }) {
            outcome = ActionOutcome::CarriedOut { verdict: None, count: None };
        }
        for (&action, &(kind, _)) in attempt.actions[slot].iter().zip(planned) {
            self.note_outcome(action, kind, outcome);
            if let ActionOutcome::CarriedOut { verdict, .. } = &mut outcome {
                *verdict = None;
            }
        }
    }

    fn note_refused_send(&mut self, attempt: &SendAttempt, error: &Error) {
        let has_level = |number| matches!(self.judge.message(number).plan.delay, Delay::Level(_));
        let parts = &attempt.send.parts;
        let stored = || parts.iter().filter_map(|part| part.stores);
        // No quota stands in the way of a cancel or a move.
        let may_meet = |has_quota: fn(&TopicPolicy) -> bool| {
            stored().any(|number| !self.judge.message(number).plan.is_only_request())
                && self.judge.may_have_had(attempt.send.queue.topic, has_quota)
        };
        let has_cause = match error.kind() {
            ErrorKind::Busy | ErrorKind::Unavailable => true,
            ErrorKind::IllegalMessage => stored().any(has_level) || may_meet(|it| it.max_delay_ms.is_some()),
            ErrorKind::OverQuota => {
                may_meet(|it| it.max_pending.or(it.max_bytes).or(it.max_sends_per_second).is_some())
            }
            _ => error.is_verdict(),
        };
        assert!(has_cause, "a good send was refused: {error}");
        self.counters
            .add(Counter::TooLateWithRetries, matches!(error, Error::TooLateWithRetries { .. }).into());
        self.counters.add(Counter::RefusedDiskFull, matches!(error, Error::DiskFull(_)).into());
        self.counters.add(Counter::RefusedOverShare, matches!(error, Error::OverShare { .. }).into());
        let is_over_quota = error.kind() == ErrorKind::OverQuota;
        self.counters.add(Counter::RefusedOverQuota, is_over_quota.into());

        // A batch whose cancels all fail gets the verdict of its first.
        let mut outcome = outcome_of_refusal(error);
        for (slot, part) in parts.iter().enumerate() {
            if is_over_quota && part.stores.is_none() {
                self.note_outcome_of_part(
                    attempt,
                    slot,
                    ActionOutcome::CarriedOut { verdict: None, count: None },
                );
                continue;
            }
            self.note_outcome_of_part(attempt, slot, outcome);
            if let ActionOutcome::CarriedOut { verdict, .. } = &mut outcome {
                *verdict = None;
            }
            if let Some((number, request)) = part.stores.zip(attempt.stores[slot]) {
                self.judge.send_refused(number, request);
            }
        }
    }
}

fn outcome_of_receipt(receipt: Receipt) -> ActionOutcome {
    let (verdict, count) = match receipt {
        Receipt::Stored { .. } | Receipt::Repeated { .. } => (None, None),
        Receipt::NotCancelled { .. } => (None, Some(0)),
        Receipt::Cancelled { count: 0, .. } => (Some(CancelVerdict::AlreadyCancelled), Some(0)),
        Receipt::Cancelled { count, .. } | Receipt::Moved { count, .. } => {
            (Some(CancelVerdict::Done), Some(count))
        }
    };
    ActionOutcome::CarriedOut { verdict, count }
}

/// The properties that a stock client would give the message. Its key goes under `key_property`.
pub fn properties_of(plan: &MessagePlan, key_property: &'static str) -> String {
    let mut pairs =
        vec![(properties::UNIQUE_KEY, plan.body.number.to_string()), (properties::TAGS, plan.tag.into())];
    if let Some(key) = plan.key {
        pairs.push((key_property, key.to_string()));
        pairs.push((properties::MESSAGE_GROUP, key.to_string()));
    }
    pairs.extend(property_of(plan.delay));
    pairs.extend(plan.send_once.map(|key| (properties::DEDUP_KEY, key.to_string())));
    pairs.extend(plan.at_commit.map(|(change, key)| match change {
        KeyedChange::Cancel => (properties::CANCEL_KEY, key.to_string()),
        KeyedChange::Replace => (properties::REPLACE_KEY, key.to_string()),
        KeyedChange::Move => (properties::MOVE_KEY, key.to_string()),
    }));
    if plan.transaction.is_some() {
        pairs.push((properties::TRANSACTION, "true".into()));
        pairs.push((properties::PRODUCER_GROUP, PRODUCER_GROUP.into()));
    }
    properties::rejoin(pairs.iter().map(|(name, value)| (*name, value.as_str())))
}

fn property_of(delay: Delay) -> Option<(&'static str, String)> {
    match delay {
        Delay::None => None,
        Delay::Level(level) => Some((properties::DELAY, level.to_string())),
        Delay::For(delay) => Some((properties::DELAY_MILLIS, delay.as_millis().to_string())),
        Delay::Until(due) => Some((properties::DELIVER_MILLIS, due.millis().to_string())),
    }
}

/// The due time that a move with this timer gives.
pub fn when_of(timer: Delay) -> When {
    match timer {
        Delay::For(delay) => When::InMillis(delay.as_millis() as i64),
        Delay::Until(due) => When::AtMillis(due.millis()),
        Delay::None | Delay::Level(_) => unreachable!("{timer:?} is no timer"),
    }
}
