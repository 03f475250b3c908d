//! Verdicts for a group whose offset is beyond the message: it consumed, filtered out or skipped it.

use duemq_admin::text::local_time;
use duemq_model::diagnostics::Selection;
use duemq_model::state::{AdvanceReason, OffsetHistoryEntry};

use super::case::GroupCase;
use super::subscriptions;
use crate::localized::{Problem, localized};
use crate::why::verdict::{Verdict, VerdictKind};

/// Judges by the entry of the group's offset history that covers the message, if that is still kept.
pub fn verdict(case: &GroupCase) -> Verdict {
    let entry = case.view.state.history_entry(case.group, case.place.queue, case.place.offset);
    if let Some(verdict) = lease_cancelled(case, entry) {
        return verdict;
    }
    let filter_then = entry
        .filter(|entry| !entry.filter.is_empty())
        .map(|entry| Selection { expression: entry.filter.clone(), is_sql: entry.is_sql });
    let missed = entry.and_then(skipped).or_else(|| filtered_out(case, filter_then.as_ref()));
    let Some(missed) = missed else { return committed(entry, filter_then.is_some()) };
    let remedy = localized!(
        "Moving the group back gives it this message, and all since in its queue.",
        "把消费组的位点回拨后，它会收到这条消息以及同一队列中之后的所有消息。"
    );
    missed.because(Problem::new(remedy, case.rewind_command()))
}

/// The verdict if a cancel has ended the group's lease, and the group has not been moved back since.
fn lease_cancelled(case: &GroupCase, entry: Option<&OffsetHistoryEntry>) -> Option<Verdict> {
    let time = *case.history.cancelled_leases.get(case.group)?;
    let at = local_time(time);
    let text = localized!(
        "A consumer had leased it. At {at}, a cancel of its retries ended that lease, and it does not come again.",
        "曾有消费者租用它。{at}，一次取消重试的请求结束了该租约，它不会再被投递。"
    );
    entry.is_none_or(|entry| entry.began <= time).then(|| Verdict::new(VerdictKind::Cancelled, text))
}

/// The verdict if the offset jumped over the message.
fn skipped(entry: &OffsetHistoryEntry) -> Option<Verdict> {
    let at = local_time(entry.began);
    let start = entry.offsets.end;
    match entry.reason {
        AdvanceReason::Reset => {
            let text = localized!(
                "The group was moved past it at {at}, to offset {start}.",
                "消费组的位点于 {at} 被重置到 {start}，跳过了它。"
            );
            Some(Verdict::new(VerdictKind::SkippedByReset, text))
        }
        AdvanceReason::StartedPast => {
            let text = localized!(
                "The group started after it, at offset {start}, at {at}.",
                "消费组于 {at} 从位点 {start} 开始消费，在它之后。"
            );
            Some(Verdict::new(VerdictKind::StartedPast, text))
        }
        _ => None,
    }
}

/// The verdict if the group's filter at the time, or failing that its present one, leaves the message out.
fn filtered_out(case: &GroupCase, filter_then: Option<&Selection>) -> Option<Verdict> {
    let filter = filter_then.cloned().or_else(|| subscriptions::present_filter(case))?;
    let exclusion = subscriptions::describe_exclusion(case, &filter)?;
    if let Some(disagreement) = subscriptions::describe_disagreement(case) {
        return Some(Verdict::new(VerdictKind::SubscriptionsDiffer, exclusion.and(disagreement)));
    }
    let remark = if filter_then.is_some() {
        localized!("Correct the filter if that is wrong.", "如果这不是本意，请修改过滤条件。")
    } else {
        localized!("The filter that it had at the time is not known.", "它当时使用的过滤条件已无从得知。")
    };
    Some(Verdict::new(VerdictKind::FilteredOut, exclusion.and(remark)))
}

fn committed(entry: Option<&OffsetHistoryEntry>, is_filter_known: bool) -> Verdict {
    let unsure = localized!(
        "Its filter at the time is not on record, and may have left it out.",
        "它当时的过滤条件没有记录，这条消息可能被过滤掉了。"
    );
    let text = match entry.map(|entry| &entry.client).filter(|client| !client.is_empty()) {
        Some(client) if client == OffsetHistoryEntry::LEASING_CLIENTS => localized!(
            "A consumer of the group has leased it and acknowledged it.",
            "该消费组的消费者已租用并确认了它。"
        )
        .and((!is_filter_known).then_some(unsure)),
        Some(client) if is_filter_known => localized!(
            "The client {client} consumed it, and committed its offset.",
            "客户端 {client} 已消费它并提交了位点。"
        ),
        Some(client) => {
            localized!("The client {client} has committed its offset.", "客户端 {client} 已提交它的位点。")
                .and(unsure)
        }
        None => localized!("The group has committed its offset.", "消费组已提交它的位点。").and(unsure),
    };
    Verdict::new(VerdictKind::Committed, text)
}
