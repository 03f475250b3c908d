//! The operator, who does one chore after the other and repeats each until the broker has answered it.

use std::collections::VecDeque;

use duemq_core::command::{ChangeSettings, Command};
use duemq_core::{Error, ErrorKind};
use duemq_model::admin::{
    Action, ActionRequest, EndHolds, HoldId, HoldsReport, LevelsReport, MessageSelector, RemoveDeadLetters,
    SetBrake, SetTopic,
};
use duemq_model::lane::Lane;
use duemq_model::levels::LevelTable;
use duemq_model::migration::{Claim, ImportPlacement, SetClaim};
use duemq_model::properties;
use duemq_model::state::{HoldCause, PERM_READ, PERM_WRITE, Setting, TopicPolicy};
use duemq_model::units::Position;

use super::producer::properties_of;
use super::wire::{OutgoingMessage, Request, Response};
use super::{Client, Intent, Purpose};
use crate::counters::Counter;
use crate::judge::{Acknowledgement, ActionId, ActionKind, Pausable, RequestId, Selection};
use crate::message::{Delay, GROUP, MessageNumber, MessagePlan, Topic, TopicQueue};
use crate::random::Random;
use crate::scenario::choose_levels;
use crate::world::{Event, World};

/// The topics that get brakes.
const BRAKED_TOPICS: [Topic; 3] = [Topic::Orders, Topic::Campaign, Topic::Retries];
const MAX_IMPORT: usize = 4;

#[derive(Debug, Default)]
pub struct Operator {
    /// The first is under way.
    chores: VecDeque<Chore>,
    /// What will be paused or throttled once all chores are done.
    paused: Vec<Pausable>,
    throttled: Vec<Topic>,
    /// All that has ever been paused or throttled.
    once_paused: Vec<Pausable>,
    once_throttled: Vec<Topic>,
    /// How far the import has got.
    imported: u64,
    /// The broker's latest word on what is pending, once the faults have stopped.
    last_report: Option<Box<LevelsReport>>,
}

#[derive(Clone, Debug)]
enum Chore {
    Pause { target: Pausable, is_paused: bool },
    Throttle { topic: Topic, per_second: u32 },
    SetLevels(LevelTable),
    SetPolicy(Topic, TopicPolicy),
    DeleteTopic,
    AcceptClock,
    ReportHolds,
    EndHolds(Vec<HoldId>),
    Import(Vec<(MessageNumber, ImportPlacement)>),
    SetClaim { expected: Claim, claim: Claim },
    HandOver(MessageNumber, Position),
    RemoveDeadLetter { letter: MessageNumber, position: Position, replay: Option<MessageNumber> },
}

impl super::Clients {
    pub fn is_accepting_clock(&self) -> bool {
        self.operator.chores.iter().any(|chore| match chore {
            Chore::EndHolds(holds) => holds.iter().any(|hold| hold.cause == HoldCause::Clock),
            _ => matches!(chore, Chore::AcceptClock),
        })
    }

    pub fn has_seen_nothing_pending(&self) -> bool {
        self.operator.last_report.as_ref().is_some_and(|report| {
            report.pending() == 0 && report.open_transactions == 0 && report.topics_being_deleted.is_empty()
        })
    }
}

impl World {
    pub(super) fn plan_pause_or_resume(&mut self) {
        // The operation may have waited for a leader until after `lift_brakes`.
        if self.agenda.is_healed() {
            return;
        }
        if self.rng.percent(60)
            && let Some(target) = self.clients.operator.paused.pop()
        {
            return self.add_chore(Chore::Pause { target, is_paused: false });
        }
        let target = match self.rng.u32(..4) {
            0 => Pausable::Lane(Lane::TIMER),
            1 => Pausable::Lane(Lane(self.rng.u8(1..=2))),
            _ => Pausable::Topic(self.rng.pick(&BRAKED_TOPICS)),
        };
        self.clients.operator.paused.push(target);
        self.clients.operator.once_paused.push(target);
        self.add_chore(Chore::Pause { target, is_paused: true });
    }

    pub(super) fn plan_throttle(&mut self) {
        if self.agenda.is_healed() {
            return;
        }
        let topic = self.rng.pick(&BRAKED_TOPICS);
        let per_second = self.rng.pick(&[0, 1, 20, 1000]);
        self.clients.operator.throttled.push(topic);
        self.clients.operator.once_throttled.push(topic);
        self.add_chore(Chore::Throttle { topic, per_second });
    }

    pub(super) fn plan_level_change(&mut self) {
        let table = choose_levels(&mut self.rng, self.scenario.workload.horizon);
        self.add_chore(Chore::SetLevels(table));
    }

    pub(super) fn plan_policy(&mut self) {
        let (topic, policy) = self.random_policy();
        self.add_chore(Chore::SetPolicy(topic, policy));
    }

    pub(super) fn plan_deletion(&mut self) {
        self.add_chore(Chore::DeleteTopic);
    }

    pub(super) fn plan_import(&mut self) {
        let queue = TopicQueue::first_of(Topic::Orders);
        self.start_reading(queue);
        let mut messages = Vec::new();
        for _ in 0..self.rng.usize(1..=MAX_IMPORT) {
            let due = self.random_due_time();
            let lane = self.rng.pick(&[Lane(1), Lane(3), Lane::TIMER]);
            let plan = self.plan_message(queue, Delay::Until(due));
            messages.push((self.judge.add_message(plan, true), ImportPlacement::Parked(lane, due)));
        }
        self.add_chore(Chore::Import(messages));
    }

    /// The three steps of `duemq export`, for one message.
    pub(super) fn plan_export(&mut self) {
        let Some(number) = self.random_message() else { return };
        let Some(position) = self.clients.receipts.get(&number).map(|copy| copy.position) else { return };
        self.judge.allow_hold(HoldCause::Export);
        let claim = Claim { target: "broker-b".into(), positions: vec![position] };
        self.add_chore(Chore::SetClaim { expected: Claim::default(), claim: claim.clone() });
        self.add_chore(Chore::HandOver(number, position));
        self.add_chore(Chore::SetClaim { expected: claim, claim: Claim::default() });
    }

    pub(super) fn plan_dead_letter_removal(&mut self) {
        let Some((letter, delivered)) = self.clients.consumer.dead_letters.pop() else { return };
        let replay = self.rng.bool().then(|| self.plan_copy(letter, Topic::Retries, Delay::None, 0, true));
        self.add_chore(Chore::RemoveDeadLetter { letter, position: delivered.position, replay });
    }

    pub fn accept_clock(&mut self) {
        self.add_chore(Chore::AcceptClock);
    }

    /// The two steps of `duemq hold end`.
    pub fn plan_end_of_holds(&mut self) {
        self.add_chore(Chore::ReportHolds);
    }

    /// The operator vouches only for a right clock, and lets an export that is under way finish.
    fn choose_holds_to_end(&mut self, report: &HoldsReport) {
        let is_clock_right = self.hosts.iter().all(|host| !host.clock.has_leapt());
        let may_end = |hold: &HoldId| match hold.cause {
            HoldCause::Clock => is_clock_right,
            HoldCause::Export => self.agenda.is_healed() && self.clients.operator.chores.len() == 1,
            _ => true,
        };
        for hold in &report.holds {
            self.judge.hold_shown(hold.id.cause);
        }
        let holds: Vec<_> = report.holds.iter().map(|hold| hold.id).filter(may_end).collect();
        if !holds.is_empty() {
            self.clients.operator.chores.insert(1, Chore::EndHolds(holds));
        }
    }

    /// Records are lost, so any brake that was lifted may be on again.
    pub fn distrust_brakes(&mut self) {
        let operator = &mut self.clients.operator;
        operator.paused.clone_from(&operator.once_paused);
        operator.throttled.clone_from(&operator.once_throttled);
        for &target in &operator.paused {
            self.judge.pause_possible(target);
        }
    }

    /// Ends all that holds messages back for a stated reason.
    pub fn lift_brakes(&mut self) {
        for target in std::mem::take(&mut self.clients.operator.paused) {
            self.add_chore(Chore::Pause { target, is_paused: false });
        }
        for topic in std::mem::take(&mut self.clients.operator.throttled) {
            self.add_chore(Chore::Throttle { topic, per_second: 0 });
        }
        self.accept_clock();
    }

    pub fn ask_what_is_pending(&mut self) {
        self.act(Intent::AskWhatIsPending);
    }

    pub(super) fn note_pending(&mut self, response: Response) {
        let Response::Levels(report) = response else { return };
        // A topic that has lost its name keeps its pause, and only the report tells the new name.
        let is_renamed = |name: &str| BRAKED_TOPICS.iter().all(|topic| topic.name() != name);
        for brake in report.brakes.iter().filter(|brake| brake.lane.paused && is_renamed(&brake.topic)) {
            let resume = SetBrake::PauseTopic { topic: brake.topic.clone(), paused: false };
            self.send_command(Client::Consumer, Command::SetBrake(resume), Purpose::Other);
        }
        self.clients.operator.last_report = Some(report);
        if self.clients.has_seen_nothing_pending() {
            self.schedule(self.now, Event::Agenda);
        }
    }

    fn add_chore(&mut self, chore: Chore) {
        self.clients.operator.chores.push_back(chore);
        if self.clients.operator.chores.len() == 1 {
            self.act(Intent::Operate);
        }
    }

    pub(super) fn attempt_chore(&mut self) {
        let chore = self.clients.operator.chores[0].clone();
        let request = self.begin_request(Client::Operator);
        let action = self.tell_judge_of_attempt(&chore, request);
        let content = self.request_for(chore);
        self.transmit(Client::Operator, request, content, Some(Purpose::Operator(action)));
    }

    fn tell_judge_of_attempt(&mut self, chore: &Chore, request: RequestId) -> Option<ActionId> {
        for number in chore.messages() {
            self.judge.send_attempted(number, request);
        }
        match chore {
            Chore::Pause { target, is_paused } => self.judge.pause_sent(*target, *is_paused),
            Chore::SetLevels(table) => self.judge.levels_sent(table),
            Chore::SetPolicy(topic, policy) => self.judge.policy_sent(*topic, *policy),
            Chore::DeleteTopic => {
                self.suspend_reader(TopicQueue::first_of(Topic::Scratch));
                self.judge.deletion_sent(request);
            }
            Chore::RemoveDeadLetter { letter, .. } => self.judge.removal_sent(*letter, request),
            Chore::HandOver(number, _) => {
                self.judge.hand_over_sent(*number, request);
                return Some(self.judge.action_sent(
                    request,
                    ActionKind::Cancel,
                    Selection::Message(*number),
                ));
            }
            Chore::EndHolds(holds) => {
                if holds.iter().any(|hold| !matches!(hold.cause, HoldCause::Clock | HoldCause::Export)) {
                    self.judge.end_of_hold_sent(request);
                }
            }
            Chore::Throttle { .. }
            | Chore::AcceptClock
            | Chore::ReportHolds
            | Chore::Import(_)
            | Chore::SetClaim { .. } => {}
        }
        None
    }

    fn request_for(&self, chore: Chore) -> Request {
        Request::Command(match chore {
            Chore::Pause { target: Pausable::Lane(lane), is_paused } => {
                Command::SetBrake(SetBrake::PauseLane { lane, paused: is_paused })
            }
            Chore::Pause { target: Pausable::Topic(topic), is_paused } => {
                Command::SetBrake(SetBrake::PauseTopic { topic: topic.name().into(), paused: is_paused })
            }
            Chore::Throttle { topic, per_second } => {
                Command::SetBrake(SetBrake::Throttle { topic: topic.name().into(), per_second })
            }
            Chore::SetLevels(table) => Command::ChangeSettings(Box::new(ChangeSettings {
                changes: vec![(
                    "autoCreateTopicEnable".into(),
                    Setting { value: "true".into(), in_file: "".into() },
                )],
                result: self.scenario.live_settings.clone(),
                levels: Some(table),
                remap: true,
            })),
            Chore::SetPolicy(topic, policy) => Command::SetTopicWithPolicy(SetTopic {
                topic: topic.name().into(),
                read_queues: topic.queue_count(),
                write_queues: topic.queue_count(),
                perm: PERM_READ | PERM_WRITE,
                policy,
            }),
            Chore::DeleteTopic => Command::DeleteTopic { topic: Topic::Scratch.name() },
            Chore::AcceptClock => Command::AcceptClock,
            Chore::ReportHolds => Command::ReportHolds,
            Chore::EndHolds(holds) => Command::EndHolds(EndHolds { holds }),
            Chore::Import(messages) => return self.import_request(&messages),
            Chore::SetClaim { expected, claim } => Command::SetClaim(SetClaim { expected, claim }),
            Chore::HandOver(_, position) => Command::Act(ActionRequest {
                target: MessageSelector::Positions(vec![position]),
                action: Action::HandOver,
            }),
            Chore::RemoveDeadLetter { position, replay, .. } => {
                Command::RemoveDeadLetters(RemoveDeadLetters {
                    group: GROUP.into(),
                    positions: vec![position],
                    replay: replay.is_some(),
                })
            }
        })
    }

    fn import_request(&self, messages: &[(MessageNumber, ImportPlacement)]) -> Request {
        let item = |&(number, placement): &(MessageNumber, ImportPlacement)| {
            // The placement has the due time.
            let plan = MessagePlan { delay: Delay::None, ..self.judge.message(number).plan };
            (
                plan.queue,
                placement,
                OutgoingMessage { properties: properties_of(&plan, properties::KEYS), body: plan.body },
            )
        };
        let from = self.clients.operator.imported;
        Request::Import { from, stored: self.now.wall(), messages: messages.iter().map(item).collect() }
    }

    pub(super) fn finish_chore(&mut self, request: RequestId, action: Option<ActionId>, response: Response) {
        let chore = self.clients.operator.chores[0].clone();
        if let Response::Refused(error) = &response {
            for number in chore.messages() {
                self.judge.send_refused(number, request);
            }
            if matches!(error.kind(), ErrorKind::Busy | ErrorKind::Unavailable) {
                return self.retry_later(Intent::Operate);
            }
            self.note_refused_chore(&chore, error);
        } else if matches!(chore, Chore::RemoveDeadLetter { position, .. } if self.judge.went_bad_during(request, position))
        {
            // It counts as a request without a response.
            return self.retry_later(Intent::Operate);
        } else if let Some(reached) = self.forgotten_import(&response) {
            for number in chore.messages() {
                self.judge.send_refused(number, request);
            }
            self.clients.operator.imported = reached;
        } else {
            self.note_done_chore(&chore, request, &response);
        }
        if let Some(action) = action {
            self.finish_action(action, ActionKind::Cancel, response);
        }

        self.clients.operator.chores.pop_front();
        if !self.clients.operator.chores.is_empty() {
            self.act(Intent::Operate);
        }
    }

    /// How far the import has got, if the broker has lost its latest parts and so has not stored this one.
    fn forgotten_import(&self, response: &Response) -> Option<u64> {
        let &Response::Imported { reached } = response else { return None };
        (self.judge.has_lost_records() && reached != self.clients.operator.imported + 1).then_some(reached)
    }

    fn note_refused_chore(&mut self, chore: &Chore, error: &Error) {
        match (chore, error) {
            // A level that does not exist is not paused.
            (Chore::Pause { target, .. }, Error::NoSuchLevel(_)) => {
                self.judge.pause_confirmed(*target, false)
            }
            (Chore::Pause { .. } | Chore::Throttle { .. } | Chore::Import(_), Error::NoSuchTopic(_)) => {}
            (Chore::EndHolds(_), Error::NoHold | Error::HoldsHaveChanged) => {}
            (Chore::SetClaim { .. } | Chore::RemoveDeadLetter { .. }, _) if self.judge.has_lost_records() => {
            }
            // The claim was among the lost records.
            (Chore::HandOver(..), Error::NotClaimed) if self.judge.has_lost_records() => {}
            (Chore::AcceptClock, Error::NoStepToAccept) => {}
            _ => panic!("{chore:?} was refused: {error}"),
        }
    }

    fn note_done_chore(&mut self, chore: &Chore, request: RequestId, response: &Response) {
        if let (Chore::ReportHolds, Response::Holds(report)) = (chore, response) {
            return self.choose_holds_to_end(report);
        }
        self.judge.timeline.end_durably(request);
        // A dead letter that is no longer there counts as removed, and is not replayed.
        let is_void =
            matches!(chore, Chore::RemoveDeadLetter { letter, .. } if self.judge.may_be_lost(*letter));
        for number in chore.messages().into_iter().filter(|_| !is_void) {
            self.judge
                .send_acknowledged(number, Acknowledgement { request, position: None, is_durable: true });
        }
        match chore {
            Chore::Pause { target, is_paused } => self.judge.pause_confirmed(*target, *is_paused),
            Chore::SetLevels(_) => self.judge.levels_confirmed(),
            Chore::SetPolicy(..) => self.judge.policy_confirmed(),
            Chore::DeleteTopic => {
                self.judge.deletion_confirmed();
                self.resume_reader(TopicQueue::first_of(Topic::Scratch));
            }
            Chore::AcceptClock => self.counters.count(Counter::ClockAccepted),
            Chore::Import(_) => {
                self.clients.operator.imported += 1;
                let expected = self.clients.operator.imported;
                let is_right = matches!(response, Response::Imported { reached } if *reached == expected);
                assert!(is_right, "an import should have reached {expected}: {response:?}");
            }
            Chore::RemoveDeadLetter { letter, replay, .. } => {
                self.counters.add(Counter::DeadLetterReplayed, replay.is_some().into());
                self.judge.removal_confirmed(*letter, request);
            }
            Chore::EndHolds(holds) => self.counters.add(Counter::HoldEnded, holds.len() as u64),
            Chore::Throttle { .. } | Chore::ReportHolds | Chore::SetClaim { .. } | Chore::HandOver(..) => {}
        }
    }
}

impl Chore {
    /// The messages that the chore stores.
    fn messages(&self) -> Vec<MessageNumber> {
        match self {
            Chore::Import(messages) => messages.iter().map(|&(number, _)| number).collect(),
            Chore::RemoveDeadLetter { replay: Some(number), .. } => vec![*number],
            _ => Vec::new(),
        }
    }
}
