//! How things stand with a message that the log has: one verdict for all groups, or one for each.

pub mod gone;
mod group;
mod held;
mod parked;
mod pending;
mod readable;

use std::collections::BTreeSet;

use duemq_admin::text::{local_time, shell_quote};
use duemq_model::names::DEAD_LETTER_PREFIX;

use super::context::WhyContext;
use super::history::{MessageHistory, QueuePlace};
use super::verdict::{Verdict, VerdictKind};
use crate::localized::localized;
use crate::view::StoreView;
use readable::readable_place;

/// The verdicts on a `send`, whose retries and dead letters are `copies`, oldest first.
pub fn verdicts(context: &WhyContext, send: &MessageHistory, copies: &[&MessageHistory]) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    let mut judged = BTreeSet::new();
    // For a group that sent the message back, the latest copy is what counts.
    for copy in copies.iter().rev().chain([&send]) {
        if let Some(group) = context.retry_group_of(copy)
            && judged.insert(group)
        {
            verdicts.push(judge_copy(context, copy, group).for_group(group));
        }
    }
    let is_itself_a_copy = context.retry_group_of(send).is_some();
    if is_itself_a_copy || context.group.is_some_and(|group| judged.contains(group)) {
        return verdicts;
    }
    let place = match readable_place(context, send) {
        Ok(place) => place,
        Err(for_all_groups) => {
            verdicts.insert(0, for_all_groups);
            return verdicts;
        }
    };
    for diagnostics in context.group_diagnostics(place.queue, context.group) {
        if !judged.contains(diagnostics.group.as_str()) {
            verdicts.push(group::verdict(context, send, place, &diagnostics).for_group(&diagnostics.group));
        }
    }
    verdicts.sort_by(|a, b| a.group.cmp(&b.group));
    if verdicts.is_empty() {
        verdicts.push(no_group(context.view, place));
    }
    verdicts
}

/// The verdict on a retry or a dead letter of `group`.
fn judge_copy(context: &WhyContext, copy: &MessageHistory, group: &str) -> Verdict {
    let is_dead_letter = context.topic_of(copy).starts_with(DEAD_LETTER_PREFIX);
    let verdict = match readable_place(context, copy) {
        Ok(place) if is_dead_letter => return dead_letter(context, copy, group, place),
        Ok(place) => {
            let diagnostics = context.group_diagnostics(place.queue, Some(group)).remove(0);
            group::verdict(context, copy, place, &diagnostics)
        }
        Err(Verdict { kind: VerdictKind::Expired, .. }) if is_dead_letter => {
            let text = localized!("It was a dead letter, and has been purged.", "它曾是死信，已被清除。");
            return Verdict::new(VerdictKind::Purged, text);
        }
        Err(waiting @ Verdict { kind: VerdictKind::Waiting | VerdictKind::Rescheduled, .. }) => {
            Verdict { kind: VerdictKind::InRetry, ..waiting }
        }
        Err(verdict) => verdict,
    };
    let times = copy.message.reconsume_times;
    if times <= 0 {
        return verdict;
    }
    let opening = localized!(
        "The group has failed it, and this is about retry {times}.",
        "消费组处理失败，以下是第 {times} 次重试的情况。"
    );
    Verdict { text: opening.and(verdict.text), ..verdict }
}

fn dead_letter(context: &WhyContext, copy: &MessageHistory, group: &str, place: QueuePlace) -> Verdict {
    let at = local_time(place.time);
    let text = localized!(
        "It has been a dead letter since {at}. Mend the consumer, then replay it.",
        "消息于 {at} 成为死信。请修复消费者后重放。"
    );
    let command =
        context.view.command(format!("dlq replay -g {} {}", shell_quote(group), context.id_of(copy)));
    Verdict::new(VerdictKind::DeadLettered, text).with_command(command)
}

fn no_group(view: &StoreView, place: QueuePlace) -> Verdict {
    let topic = view.topic_name(place.queue.topic);
    let ingest = view.processes.ingest();
    if !ingest.is_up() {
        let text = localized!(
            "It is in its queue, and no group has an offset in {topic}.",
            "消息已在队列中，但没有消费组在 {topic} 上有位点。"
        );
        return Verdict::new(VerdictKind::BrokerDown, text).because(view.process_problem(ingest));
    }
    let text = localized!(
        "It is in its queue, and no group subscribes to {topic}.",
        "消息已在队列中，但没有消费组订阅 {topic}。"
    );
    let advice = localized!(
        "Check the consumer's topic, namespace and name server. \
         A broadcasting group shows only while it is online.",
        "请检查消费者的主题、命名空间和 NameServer 地址。广播模式的消费组只有在线时才会显示。"
    );
    Verdict::new(VerdictKind::NoGroup, text.and(advice)).with_command(view.command("group list"))
}
