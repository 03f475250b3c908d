//! Short histories on both sides of each promise.

use std::panic::{AssertUnwindSafe, catch_unwind};

use duemq_model::admin::{CancelVerdict, When};
use duemq_model::lane::Lane;

use super::*;
use crate::message::{Body, Delay, Released};
use crate::time::{DAY, SECOND, SimTime};

const QUEUE: TopicQueue = TopicQueue { topic: Topic::Orders, id: 0 };
const NUMBER: MessageNumber = MessageNumber(0);
const BODY: Body = Body { number: NUMBER, padding: 0 };
const ORIGIN: Position = Position(64);
const DELAY_SECONDS: u32 = 10;

/// What happens to one message that was acknowledged at time zero, with a delay of ten seconds.
#[derive(Clone, Copy)]
enum Step {
    /// The message is released and pulled, so many seconds into the run.
    Arrive(u32),
    Cancel(Option<CancelVerdict>),
    RescheduleIn(u32),
    CutPower,
    /// The log is put back to just after the send, so many seconds into the run.
    PutLogBack(u32),
    EndHold,
    /// Time moves on to so many seconds into the run.
    Wait(u32),
    StopScheduler(Lane),
}

fn at(seconds: u32) -> SimTime {
    SimTime::default() + seconds * SECOND
}

fn play(flush: Flush, steps: &[Step]) {
    let mut judge = Judge::new(flush, DAY, DAY, LevelTable::default());
    let delay = Delay::For(DELAY_SECONDS * SECOND);
    let plan = MessagePlan {
        queue: QUEUE,
        body: BODY,
        key: None,
        tag: "",
        delay,
        transaction: None,
        at_commit: None,
        send_once: None,
        retries: 0,
    };
    let route = Route { connection: 1, ingest: 1 };
    let request = judge.timeline.begin(route);
    judge.add_message(plan, false);
    judge.send_attempted(NUMBER, request);
    judge.timeline.end(request);
    judge.send_acknowledged(NUMBER, Acknowledgement { request, position: Some(ORIGIN), is_durable: false });

    let selection = Selection::Message(NUMBER);
    for (offset, step) in (0..).zip(steps) {
        let request = judge.timeline.begin(route);
        match *step {
            Step::Arrive(seconds) => {
                judge.timeline.advance(at(seconds));
                let entered = at(seconds).wall();
                let release =
                    Some(Released { lane: Lane::TIMER, due: entered.min(at(DELAY_SECONDS).wall()) });
                let position = Position(128 + offset);
                let body = Some(BODY);
                let messages = &[Delivered {
                    offset,
                    position,
                    origin: ORIGIN,
                    body,
                    size: 0,
                    retries: 0,
                    entered,
                    release,
                }];
                let offsets = offset..offset + 1;
                judge.pulled(
                    request,
                    &PullResult { queue: QUEUE, tag: None, offsets, is_out_of_range: false, messages },
                );
            }
            Step::Cancel(verdict) => {
                let cancel = judge.action_sent(request, ActionKind::Cancel, selection);
                if verdict.is_some() {
                    judge.action_answered(cancel, ActionOutcome::CarriedOut { verdict, count: None });
                }
            }
            Step::RescheduleIn(seconds) => {
                let kind = ActionKind::Reschedule(When::InMillis(1000 * i64::from(seconds)));
                let action = judge.action_sent(request, kind, selection);
                judge.action_answered(action, ActionOutcome::CarriedOut { verdict: None, count: Some(1) });
            }
            Step::PutLogBack(seconds) => {
                judge.timeline.advance(at(seconds));
                let positions = std::iter::once(Position(128)..Position(128 + offset)).collect();
                let records = LostRecords { positions, ..LostRecords::default() };
                judge.records_lost(LossKind::OldLog, records, at(1)..=at(seconds));
            }
            Step::EndHold => judge.end_of_hold_sent(request),
            Step::Wait(seconds) => judge.timeline.advance(at(seconds)),
            Step::CutPower => judge.timeline.note_power_cut(),
            Step::StopScheduler(lane) => judge.timeline.set_disturbed(Disturbance::Scheduler(lane), true),
        }
    }
    judge.conclude();
}

/// `fault` is a part of what the judge says, or empty if the history is right.
#[track_caller]
fn check(flush: Flush, steps: &[Step], fault: &str) {
    let report = catch_unwind(AssertUnwindSafe(|| play(flush, steps))).err();
    let report = report.map(|panic| *panic.downcast::<String>().unwrap()).unwrap_or_default();
    assert!(report.contains(fault) && report.is_empty() == fault.is_empty(), "{report:?}");
}

#[test]
fn message_is_never_early() {
    check(Flush::Sync, &[Step::Arrive(10)], "");
    check(Flush::Sync, &[Step::Arrive(9)], "was early");
    check(Flush::Sync, &[Step::RescheduleIn(5), Step::Arrive(5)], "");
    check(Flush::Sync, &[Step::RescheduleIn(20), Step::Arrive(10)], "was early");
}

#[test]
fn message_is_never_lost_unless_its_send_did_not_wait_for_the_disk() {
    check(Flush::Async, &[Step::CutPower], "");
    check(Flush::Async, &[], "is lost");
    check(Flush::Sync, &[Step::CutPower], "is lost");
}

#[test]
fn message_is_released_once() {
    check(Flush::Sync, &[Step::Arrive(10), Step::Arrive(11)], "released twice");
}

#[test]
fn cancel_is_definite_and_too_late_is_true() {
    check(Flush::Sync, &[Step::Cancel(Some(CancelVerdict::Done))], "");
    check(Flush::Sync, &[Step::Cancel(Some(CancelVerdict::Done)), Step::Arrive(10)], "after the response");
    check(
        Flush::Sync,
        &[Step::Arrive(10), Step::Cancel(Some(CancelVerdict::Done))],
        "cancelled, and arrived",
    );
    check(Flush::Sync, &[Step::Arrive(10), Step::Cancel(Some(CancelVerdict::TooLate))], "");
    check(Flush::Sync, &[Step::Cancel(Some(CancelVerdict::TooLate))], "had not been released");
    check(Flush::Sync, &[Step::Cancel(Some(CancelVerdict::Unknown))], "was unknown");
}

#[test]
fn cancel_without_a_response_may_have_taken_effect_or_not() {
    check(Flush::Sync, &[Step::Cancel(None)], "");
    check(Flush::Sync, &[Step::Cancel(None), Step::Arrive(10)], "");
}

#[test]
fn stopped_level_delays_only_itself() {
    check(Flush::Sync, &[Step::StopScheduler(Lane::TIMER), Step::Arrive(1000)], "");
    check(Flush::Sync, &[Step::StopScheduler(Lane(1)), Step::Arrive(1000)], "was late");
}

#[test]
fn lost_cancel_is_definite_until_an_operator_ends_the_hold() {
    let cancel = Step::Cancel(Some(CancelVerdict::Done));
    let lost_cancel = [Step::Wait(2), cancel, Step::PutLogBack(3)];
    check(Flush::Sync, &[&lost_cancel[..], &[Step::Arrive(10)]].concat(), "after the response");
    check(Flush::Sync, &[&lost_cancel[..], &[Step::EndHold, Step::Arrive(10)]].concat(), "");
    check(Flush::Sync, &[cancel, Step::PutLogBack(3), Step::EndHold, Step::Arrive(10)], "after the response");
}

#[test]
fn lost_release_is_repeated_only_after_an_operator_ends_the_hold() {
    check(Flush::Sync, &[Step::Arrive(10), Step::PutLogBack(11), Step::Arrive(12)], "released twice");
    check(Flush::Sync, &[Step::Arrive(10), Step::PutLogBack(11), Step::EndHold, Step::Arrive(12)], "");
}

#[test]
fn message_from_before_a_lost_end_of_the_log_is_not_lost() {
    check(Flush::Sync, &[Step::PutLogBack(3), Step::EndHold], "is lost");
}
