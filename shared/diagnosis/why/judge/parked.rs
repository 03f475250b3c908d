//! Verdicts on a message that was parked and has not reached its queue.

use duemq_admin::text::{format_duration, local_time, shell_quote};
use duemq_model::lane::Lane;
use duemq_model::properties::{KEYS, PRODUCER_GROUP, REPLACE_KEY};
use duemq_model::record::CloseReason;
use duemq_model::state::TicketState;
use duemq_model::units::Time;

use super::{gone, held, pending};
use crate::localized::localized;
use crate::view::StoreView;
use crate::why::context::WhyContext;
use crate::why::history::{MessageHistory, OpenedTicket};
use crate::why::verdict::{Verdict, VerdictKind};

/// The verdict on a message whose latest ticket is `ticket`.
pub fn verdict(context: &WhyContext, history: &MessageHistory, ticket: OpenedTicket) -> Verdict {
    let view = context.view;
    let is_topic_deleted = view.state.topics.get(history.message.queue.topic).is_none();
    match (view.state.ticket_state(ticket.parked.ticket), history.close) {
        (TicketState::Pending, _) if is_topic_deleted => gone::topic_deleted(),
        (TicketState::Pending, _) if ticket.parked.ticket.lane == Lane::HALF => {
            held::transaction_verdict(view, &ticket.parked)
                .unwrap_or_else(|| open_transaction(context, history))
        }
        (TicketState::Pending, _) => pending::verdict(context, history, ticket),
        (_, Some((reason, time))) => closed(context, history, reason, time),
        (TicketState::Cancelled, None) => {
            let text = localized!(
                "It was withdrawn, and the record that says when and how is gone.",
                "消息已被撤回，记载时间和方式的记录已不存在。"
            );
            Verdict::new(VerdictKind::Cancelled, text)
        }
        (_, None) => closed_without_a_record(view, ticket),
    }
}

fn open_transaction(context: &WhyContext, history: &MessageHistory) -> Verdict {
    let group = history.property(PRODUCER_GROUP).unwrap_or_default();
    let age = format_duration(context.view.now.since(history.message.stored));
    let text = localized!(
        "Its transaction has been open for {age}. The broker asks a producer of the group {group} how it \
         ended, whenever one is online. Start one, or withdraw the message.",
        "事务已有 {age} 未提交也未回滚。只要生产者组 {group} 有成员在线，Broker 就会回查。请启动一个生产者，\
         或撤回这条消息。"
    );
    let command = context.view.command(format!("cancel {}", context.id_of(history)));
    Verdict::new(VerdictKind::TransactionOpen, text).with_command(command)
}

fn closed(context: &WhyContext, history: &MessageHistory, reason: CloseReason, time: Time) -> Verdict {
    let at = local_time(time);
    match reason {
        CloseReason::Cancelled => {
            let text = localized!(
                "It was cancelled at {at}, and will never arrive.",
                "消息于 {at} 被取消，不会再投递。"
            );
            Verdict::new(VerdictKind::Cancelled, text)
        }
        CloseReason::RolledBack => {
            let text =
                localized!("Its producer rolled the transaction back at {at}.", "生产者于 {at} 回滚了事务。");
            Verdict::new(VerdictKind::RolledBack, text)
        }
        CloseReason::CarriedOut => {
            let text = localized!(
                "It is a cancel or a move in a transaction, and took effect at {at}. It is not delivered itself.",
                "这是事务中的取消或改期请求，已于 {at} 生效，其本身不会投递。"
            );
            Verdict::new(VerdictKind::CancelMessage, text)
        }
        CloseReason::FoundNothing => {
            let text = localized!(
                "It is a cancel or a move in a transaction. At its commit, at {at}, nothing was pending for it.",
                "这是事务中的取消或改期请求。它于 {at} 提交时，没有可处理的待投放消息。"
            );
            Verdict::new(VerdictKind::CancelMessage, text)
        }
        CloseReason::Exported => {
            let text = localized!(
                "It was exported at {at}, and another broker releases it. Ask that one.",
                "消息已于 {at} 导出，将由另一个 Broker 投放，请向它查询。"
            );
            Verdict::new(VerdictKind::Exported, text)
        }
        CloseReason::Replaced => {
            let text = localized!(
                "A newer message with its key replaced it at {at}.",
                "消息于 {at} 被相同 key 的新消息替换。"
            );
            Verdict::new(VerdictKind::Replaced, text).with_command(show_replacement(context, history))
        }
        CloseReason::TopicDeleted => gone::topic_deleted(),
        CloseReason::Damaged => gone::damaged(context.view, history.position),
    }
}

/// The command that explains the message which has replaced this one.
fn show_replacement(context: &WhyContext, history: &MessageHistory) -> String {
    let keys = history.property(REPLACE_KEY).or(history.property(KEYS)).unwrap_or_default();
    let key = shell_quote(keys.split_whitespace().next().unwrap_or_default());
    let topic = shell_quote(context.topic_of(history));
    context.view.command(format!("why -t {topic} --key={key}"))
}

/// The ticket is closed, and the record of its release or close was not found.
fn closed_without_a_record(view: &StoreView, ticket: OpenedTicket) -> Verdict {
    if view.log.segment_at(ticket.opened_at).is_none_or(|segment| segment.name.compacted) {
        return gone::expired(view, ticket.parked.entry.queue.topic);
    }
    let text = localized!(
        "It is no longer pending, and the record that says why cannot be read. It may never arrive.",
        "它已不再等待投放，但说明原因的记录无法读取，它可能不会到达。"
    );
    Verdict::new(VerdictKind::Damaged, text).with_command(view.command("verify"))
}
