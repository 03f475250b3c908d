//! A producer's word on its transactions, of its own accord or when the broker asks.

use duemq_core::command::{Command, EndTransaction, TransactionOutcome};

use super::actions::outcome_of_refusal;
use super::producer::{StoredCopy, when_of};
use super::wire::{Request, Response};
use super::{Intent, PRODUCER_GROUP, Purpose};
use crate::counters::Counter;
use crate::judge::{ActionId, ActionKind, ActionOutcome, RequestId, Selection};
use crate::message::{Body, Decision, KeyedChange, MessageNumber, MessagePlan, Topic};
use crate::world::World;

impl World {
    pub(super) fn answer_check(&mut self, body: Option<Body>, copy: StoredCopy) {
        self.counters.count(Counter::TransactionCheck);
        self.note_activity();
        let number = body.expect("a check shows a message that was sent").number;
        self.act(Intent::EndTransaction(number, copy));
    }

    pub(super) fn end_transaction(&mut self, number: MessageNumber, copy: StoredCopy) {
        let outcome = match self.judge.message(number).plan.transaction {
            Some(Decision::Commit) => TransactionOutcome::Commit,
            Some(Decision::Rollback) => TransactionOutcome::Rollback,
            Some(Decision::Undecided) => TransactionOutcome::Unknown,
            None => panic!("the broker has asked about {number}, which is no transaction"),
        };
        let client = self.random_producer();
        let request = self.begin_request(client);
        let is_decided = outcome != TransactionOutcome::Unknown;
        if is_decided {
            self.judge.decision_sent(number, request);
        }
        let StoredCopy { offset, position, .. } = copy;
        let command = Command::EndTransaction(EndTransaction {
            producer_group: PRODUCER_GROUP,
            offset,
            position,
            outcome,
        });
        let action = action_at_commit(&self.judge.message(number).plan)
            .filter(|_| outcome == TransactionOutcome::Commit);
        let action = action.map(|(kind, selection)| (self.judge.action_sent(request, kind, selection), kind));
        let purpose =
            (is_decided && self.rng.bool()).then_some(Purpose::EndTransaction(number, copy, action));
        self.transmit(client, request, Request::Command(command), purpose);
    }

    pub(super) fn finish_transaction(
        &mut self,
        number: MessageNumber,
        copy: StoredCopy,
        request: RequestId,
        action: Option<(ActionId, ActionKind)>,
        response: &Response,
    ) {
        if let Some((action, kind)) = action {
            let outcome = match response {
                Response::Refused(error) => outcome_of_refusal(error),
                // The commit of a deleted topic's transaction has nothing to act on.
                _ if self.judge.message(number).plan.queue.topic == Topic::Scratch => return,
                _ => ActionOutcome::CarriedOut { verdict: None, count: None },
            };
            self.counters.add(Counter::KeyedCommit, matches!(response, Response::Done).into());
            self.note_outcome(action, kind, outcome);
        }
        let is_acknowledged_copy =
            self.clients.receipts.get(&number).is_some_and(|own| own.position == copy.position);
        if is_acknowledged_copy && matches!(response, Response::Done) {
            self.judge.decision_confirmed(number, request);
        }
    }
}

fn action_at_commit(plan: &MessagePlan) -> Option<(ActionKind, Selection)> {
    let (change, key) = plan.at_commit?;
    let topic = plan.queue.topic;
    Some(match change {
        KeyedChange::Cancel => (ActionKind::Cancel, Selection::Key(topic, key)),
        KeyedChange::Replace => (ActionKind::Cancel, Selection::KeyExcept(topic, key, plan.body.number)),
        KeyedChange::Move => (ActionKind::Reschedule(when_of(plan.delay)), Selection::Key(topic, key)),
    })
}
