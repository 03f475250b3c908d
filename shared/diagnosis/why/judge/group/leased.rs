//! Verdicts for a group that leases the message's queue: who has the message, until when, at which attempt.

use duemq_admin::message::offset_id;
use duemq_admin::text::local_time;
use duemq_model::entry::IndexId;
use duemq_model::lease::{LeaseTime, OnExpiry};
use duemq_model::limits;
use duemq_model::state::{OpenLease, QueueLeases};

use super::case::GroupCase;
use crate::localized::{LocalizedText, localized};
use crate::why::verdict::{Verdict, VerdictKind};

/// The verdict if a consumer has the message now, which is so whatever else is wrong.
pub fn held_by_consumer(case: &GroupCase, leases: &QueueLeases) -> Option<Verdict> {
    let lease = leases.get(case.place.offset).filter(|lease| lease.attempt > 0)?;
    let end = case.view.state.leases.clock.time_at(lease.deadline);
    if lease.deadline == LeaseTime::PAST || end <= case.view.now {
        return None;
    }
    let holder = holder_of(case, lease);
    let until = local_time(end);
    let attempt = lease.attempt;
    let text = localized!(
        "It is leased to {holder} until {until}, at attempt {attempt}.",
        "它已租给 {holder}，直到 {until}，这是第 {attempt} 次投递。"
    );
    let sequel = match lease.on_expiry {
        OnExpiry::DeadLetter => localized!(
            "Unless it is acknowledged by then, it becomes a dead letter.",
            "如果届时仍未确认，它将成为死信。"
        ),
        _ => localized!(
            "Unless it is acknowledged by then, it is offered again.",
            "如果届时仍未确认，它会被再次投递。"
        ),
    };
    Some(Verdict::new(VerdictKind::Leased, text.and(sequel)))
}

/// The verdict on a message that is not settled, and that no consumer has now.
pub fn waiting(case: &GroupCase, leases: &QueueLeases) -> Verdict {
    let Some(lease) = leases.get(case.place.offset) else { return not_reached(case, leases) };
    if lease.deadline == LeaseTime::NEVER {
        return behind_its_key(case, leases.first_with(lease.key).unwrap_or_default());
    }
    let holder = holder_of(case, lease);
    let attempt = lease.attempt;
    if lease.on_expiry.is_final() {
        let text = localized!(
            "Its last attempt, number {attempt} by {holder}, has ended. It is being copied to the dead letters, \
             which needs room on the disk.",
            "它的最后一次投递（第 {attempt} 次，由 {holder} 处理）已结束，正在转入死信，这需要磁盘空间。"
        );
        return Verdict::new(VerdictKind::DeadLettered, text).with_command(case.view.command("doctor"));
    }
    let text = match attempt {
        0 => localized!("It is next in its message group.", "它是所在消息组的下一条消息。"),
        _ => localized!(
            "Attempt {attempt}, by {holder}, has ended, and the next receive gets it again.",
            "第 {attempt} 次投递（由 {holder} 处理）已结束，下一次接收会再次得到它。"
        ),
    };
    let kind = if attempt == 0 { VerdictKind::Behind } else { VerdictKind::InRetry };
    Verdict::new(kind, text.and(receivers(case))).with_command(case.lag_command())
}

fn behind_its_key(case: &GroupCase, first: u64) -> Verdict {
    let entry = case.view.index(IndexId::Queue(case.place.queue)).entry(first).ok().flatten();
    let id = offset_id(case.context.address, entry.map(|entry| entry.position).unwrap_or_default());
    let text = localized!(
        "The group is ordered, and has yet to settle the message {id}, which is earlier in the same message group.",
        "该消费组是顺序消费，同一消息组中更早的消息 {id} 尚未确认。"
    );
    Verdict::new(VerdictKind::BehindKey, text).with_command(case.view.command(format!("why {id}")))
}

fn not_reached(case: &GroupCase, leases: &QueueLeases) -> Verdict {
    let id = case.place.queue.id;
    if case.view.state.leases.room(case.group, case.place.queue) == 0 {
        let open = leases.open_count();
        let own_limit = limits::OPEN_LEASES_PER_QUEUE;
        let shared_limit = limits::OPEN_LEASES;
        let text = localized!(
            "The group has {open} open leases in queue {id}, and gets no more until it settles some. \
             The limits are {own_limit} there, and {shared_limit} for all groups together.",
            "消费组在队列 {id} 上有 {open} 个未确认的租约，确认一部分之前不会得到新消息。\
             单个队列的上限是 {own_limit}，所有消费组合计的上限是 {shared_limit}。"
        );
        return Verdict::new(VerdictKind::Stuck, text).with_command(case.lag_command());
    }
    let ahead = case.place.offset.saturating_sub(leases.next());
    let text = localized!(
        "The group leases queue {id}, and has {ahead} message{} to look at before this one.",
        "消费组以租约方式消费队列 {id}，它前面还有 {ahead} 条消息。",
        ahead
    );
    Verdict::new(VerdictKind::Behind, text.and(receivers(case))).with_command(case.lag_command())
}

fn receivers(case: &GroupCase) -> Option<LocalizedText> {
    let none =
        localized!("No consumer of the group is asking for messages.", "该消费组目前没有消费者在等待消息。");
    (case.diagnostics.waiting_receives == 0).then_some(none)
}

fn holder_of<'a>(case: &GroupCase<'a>, lease: &OpenLease) -> &'a str {
    case.view.state.leases.holder_of(lease).unwrap_or("?")
}
