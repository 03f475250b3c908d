//! The verdict for one consumer group on a message that can be read in its queue.

mod access;
mod case;
mod leased;
mod passed;
mod progress;
mod subscriptions;

use duemq_model::diagnostics::GroupDiagnostics;

use crate::localized::LocalizedText;
use crate::why::context::WhyContext;
use crate::why::history::{MessageHistory, QueuePlace};
use crate::why::verdict::Verdict;
use case::GroupCase;

/// Judges the message of `history`, which is at `place`, for the group of `diagnostics`.
pub fn verdict(
    context: &WhyContext,
    history: &MessageHistory,
    place: QueuePlace,
    diagnostics: &GroupDiagnostics,
) -> Verdict {
    let case =
        GroupCase { context, view: context.view, history, place, group: &diagnostics.group, diagnostics };
    let mut verdict = judge_case(&case);
    for shared in &diagnostics.shared_ids {
        verdict.text = verdict.text.and(LocalizedText::of_shared_id(case.group, shared));
    }
    verdict
}

fn judge_case(case: &GroupCase) -> Verdict {
    let leases = case.view.state.leases.get(case.group, case.place.queue);
    let is_settled = leases.is_some_and(|leases| leases.is_settled(case.place.offset));
    if is_settled || case.committed_offset() > Some(case.place.offset) {
        return passed::verdict(case);
    }
    // A group that has gone back to pulling keeps its leases until it commits beyond them.
    let leases = leases.filter(|_| case.diagnostics.puller.is_none());
    leases
        .and_then(|leases| leased::held_by_consumer(case, leases))
        .or_else(|| access::denied_by_acl(case))
        .or_else(|| access::forbidden_by_settings(case))
        .or_else(|| access::unserved(case))
        .or_else(|| Some(leased::waiting(case, leases?)))
        .or_else(|| subscriptions::mismatch(case))
        .unwrap_or_else(|| progress::verdict(case))
}
