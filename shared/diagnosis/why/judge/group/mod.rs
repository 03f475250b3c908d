//! The verdict for one consumer group on a message that can be read in its queue.

mod access;
mod case;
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
    if case.committed_offset() > Some(case.place.offset) {
        return passed::verdict(case);
    }
    access::denied_by_acl(case)
        .or_else(|| access::forbidden_by_settings(case))
        .or_else(|| access::unserved(case))
        .or_else(|| subscriptions::mismatch(case))
        .unwrap_or_else(|| progress::verdict(case))
}
