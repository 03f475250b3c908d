//! Requests about pending messages: recalls, cancels, reschedules and listings.

use duemq_core::Error;
use duemq_core::command::Command;
use duemq_model::admin::{
    Action, ActionRequest, ActionResult, CancelVerdict, LaneRange, MessageSelector, ScanRequest, When,
};
use duemq_model::offset_id::OffsetId;
use duemq_model::recall::RecallHandle;

use super::wire::{Request, Response};
use super::{Client, Purpose};
use crate::counters::Counter;
use crate::judge::{ActionId, ActionKind, ActionOutcome, RequestId, Selection};
use crate::message::{MessageNumber, Topic};
use crate::random::Random;
use crate::replication::address_of;
use crate::scenario::BROKER_NAME;
use crate::world::World;

impl World {
    /// A message that a producer has sent, more likely a recent one.
    pub(super) fn random_message(&mut self) -> Option<MessageNumber> {
        let count = self.judge.next_number().0;
        let age = self.rng.magnitude(1, count.max(1) as u64) as usize;
        let number = MessageNumber(count.checked_sub(age)?);
        (self.judge.message(number).plan.body.number == number).then_some(number)
    }

    pub(super) fn recall(&mut self) {
        let Some(number) = self.random_message() else { return };
        let Some(copy) = self.clients.receipts.get(&number).copied() else { return };
        let Some(due) = copy.due else { return };
        let topic = self.judge.message(number).plan.queue.topic.name();
        let handle = RecallHandle {
            topic: topic.into(),
            broker: BROKER_NAME.into(),
            due_millis: due.millis(),
            id: number.to_string(),
            position: Some(copy.position),
        };
        self.send_action(ActionKind::Cancel, Selection::Message(number), Command::Recall { topic, handle });
    }

    pub(super) fn cancel(&mut self) {
        let (selection, target) = self.random_target();
        let command = Command::Act(ActionRequest { target, action: Action::Cancel });
        self.send_action(ActionKind::Cancel, selection, command);
    }

    pub(super) fn reschedule(&mut self) {
        let millis = self.random_wait().as_millis() as i64;
        let when = match self.rng.u32(..5) {
            0 => When::InMillis(0),
            1 => When::InMillis(millis),
            2 => When::AtMillis(self.random_due_time().millis()),
            3 => When::ShiftMillis(millis),
            _ => When::ShiftMillis(-millis),
        };
        let (selection, target) = self.random_target();
        let command = Command::Act(ActionRequest { target, action: Action::Reschedule(when) });
        self.send_action(ActionKind::Reschedule(when), selection, command);
    }

    pub(super) fn finish_action(&mut self, action: ActionId, kind: ActionKind, response: Response) {
        let outcome = match response {
            Response::Acted(result) => outcome_of_result(&result),
            Response::Refused(error) => {
                self.counters.add(Counter::CancelBusy, matches!(error, Error::Busy(_)).into());
                outcome_of_refusal(&error)
            }
            // A recall does not tell whether the message had been cancelled before.
            _ => ActionOutcome::CarriedOut { verdict: Some(CancelVerdict::Done), count: None },
        };
        self.note_outcome(action, kind, outcome);
    }

    pub(super) fn note_outcome(&mut self, action: ActionId, kind: ActionKind, outcome: ActionOutcome) {
        self.judge.action_answered(action, outcome);
        let ActionOutcome::CarriedOut { verdict: Some(verdict), .. } = outcome else { return };
        match (kind, verdict) {
            (ActionKind::Cancel, CancelVerdict::Done) => self.counters.count(Counter::CancelDone),
            (ActionKind::Cancel, CancelVerdict::TooLate) => self.counters.count(Counter::CancelTooLate),
            (ActionKind::Reschedule(_), CancelVerdict::Done) => self.counters.count(Counter::Reschedule),
            _ => {}
        }
    }

    pub(super) fn find_by_key(&mut self) {
        let (selection, target) = self.random_key_target();
        let client = self.random_producer();
        self.send_command(
            client,
            Command::Act(ActionRequest { target, action: Action::Find }),
            Purpose::Find(selection),
        );
    }

    pub(super) fn finish_find(&mut self, request: RequestId, selection: Selection, response: Response) {
        if let Response::Found(positions) = response {
            self.judge.listed(request, positions, Some(selection));
        }
    }

    pub(super) fn list_pending(&mut self) {
        let topic = self.rng.bool().then(|| self.random_queue().topic);
        self.send_command(Client::Consumer, Command::ListLaneRanges, Purpose::ListPending(topic));
    }

    /// Reads each stretch of each lane to its end, as `duemq pending` does.
    pub(super) fn continue_listing(&mut self, request: RequestId, topic: Option<Topic>, response: Response) {
        let ranges: Vec<LaneRange> = match response {
            Response::LaneRanges(ranges) => ranges,
            Response::Scanned(scanned) => {
                self.judge.listed(
                    request,
                    scanned.found.iter().map(|pending| pending.position).collect(),
                    None,
                );
                scanned.rest.into_iter().collect()
            }
            _ => Vec::new(),
        };
        for source in ranges {
            self.send_command(
                Client::Consumer,
                Command::ScanLane(ScanRequest { source, topic: topic.map(|topic| topic.name().into()) }),
                Purpose::ListPending(topic),
            );
        }
    }

    fn send_action(&mut self, kind: ActionKind, selection: Selection, command: Command<'static>) {
        let client = self.random_producer();
        let request = self.begin_request(client);
        let action = self.judge.action_sent(request, kind, selection);
        self.transmit(client, request, Request::Command(command), Some(Purpose::Action(action, kind)));
    }

    /// Some messages, as the judge and the broker name them.
    fn random_target(&mut self) -> (Selection, MessageSelector) {
        let Some(number) = self.random_message().filter(|_| self.rng.percent(70)) else {
            return self.random_key_target();
        };
        let target = match (self.clients.receipts.get(&number), self.rng.u32(..3)) {
            (Some(copy), 0) => MessageSelector::Positions(vec![copy.position]),
            (Some(copy), 1) => {
                MessageSelector::Id(OffsetId::new(address_of(copy.broker), copy.position).as_str().into())
            }
            _ => MessageSelector::Id(number.to_string()),
        };
        (Selection::Message(number), target)
    }

    fn random_key_target(&mut self) -> (Selection, MessageSelector) {
        let topic = self.random_queue().topic;
        let key = self.random_key();
        (
            Selection::Key(topic, key),
            MessageSelector::Key { topic: topic.name().into(), key: key.to_string() },
        )
    }
}

pub fn outcome_of_result(result: &ActionResult) -> ActionOutcome {
    ActionOutcome::CarriedOut { verdict: Some(result.verdict()), count: Some(result.done) }
}

/// "Too late" and "unknown" travel as refusals, and are verdicts.
pub fn outcome_of_refusal(error: &Error) -> ActionOutcome {
    let verdict = match error {
        Error::TooLate(_) | Error::TooLateWithRetries { .. } => CancelVerdict::TooLate,
        Error::CancelledAlready(_) => CancelVerdict::AlreadyCancelled,
        Error::NeverDelayed(_) => CancelVerdict::Unknown,
        _ => return ActionOutcome::Refused,
    };
    ActionOutcome::CarriedOut { verdict: Some(verdict), count: Some(0) }
}
