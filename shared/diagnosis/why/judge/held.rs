//! Verdicts on a message that a hold covers.

use duemq_admin::text::{format_duration, local_time};
use duemq_model::entry::Parked;
use duemq_model::state::HoldCause;

use super::pending::due_since;
use crate::holds::ExplainedHold;
use crate::localized::{LocalizedText, localized};
use crate::view::StoreView;
use crate::why::verdict::{Verdict, VerdictKind};

/// The verdict on a pending message that a hold keeps back, or will when it is due.
pub fn verdict(view: &StoreView, parked: &Parked) -> Option<Verdict> {
    let due = view.state.due_time(parked);
    if view.state.hold_on(parked).is_some() {
        let text = if due <= view.now {
            due_since(view, due).and(localized!("It is on hold.", "它正被扣留。"))
        } else {
            let left = format_duration(due.since(view.now));
            let due = local_time(due);
            localized!(
                "It is due at {due}, in {left}, and will not be released while it is on hold.",
                "消息将于 {due} 到期，还有 {left}，但扣留结束前不会投放。"
            )
        };
        return Some(because_of_holds(view, parked, Verdict::new(VerdictKind::Held, text)));
    }
    let is_due_only_by_the_clock = view.now < due && due <= view.now + view.clock_held_back();
    if is_due_only_by_the_clock && view.state.holds_on(parked).contains(&HoldCause::Clock) {
        let left = format_duration(due.since(view.now));
        let due = local_time(due);
        let text = localized!(
            "It is due at {due}, which has passed by the clock, and is {left} away by the broker's time.",
            "消息应于 {due} 到期。按系统时钟该时间已过，按 Broker 的时间还有 {left}。"
        );
        return Some(because_of_holds(view, parked, Verdict::new(VerdictKind::HeldByClock, text)));
    }
    None
}

/// The verdict on an open transaction that a hold covers.
pub fn transaction_verdict(view: &StoreView, parked: &Parked) -> Option<Verdict> {
    view.state.hold_on(parked)?;
    let text = localized!(
        "Its transaction is open and on hold. It may have ended in the missing span, so the broker does not ask its producer until the hold ends.",
        "事务尚未结束，且正被扣留。它可能已在缺失的时间段内结束，因此扣留结束前 Broker 不会回查生产者。"
    );
    Some(because_of_holds(view, parked, Verdict::new(VerdictKind::Held, text)))
}

/// Says that the times in a verdict are not the clock's, while the two differ.
pub fn remark_on_the_brokers_time(view: &StoreView) -> Option<LocalizedText> {
    let behind = view.clock_held_back();
    let step = format_duration(behind);
    let text = localized!(
        "That is by the broker's time, which is {step} behind a clock that is in doubt.",
        "这是 Broker 的时间，它比存疑的系统时钟慢 {step}。"
    );
    (!behind.is_zero()).then_some(text)
}

/// Adds each hold that covers the message, and suggests the command of the first.
fn because_of_holds(view: &StoreView, parked: &Parked, mut verdict: Verdict) -> Verdict {
    let holds = view.holds();
    let covering = view.state.holds_on(parked).into_iter().filter_map(|cause| holds.of(cause));
    for problem in covering.map(ExplainedHold::problem) {
        verdict.text = verdict.text.and(problem.text);
        verdict.command.get_or_insert(problem.command);
    }
    verdict
}
