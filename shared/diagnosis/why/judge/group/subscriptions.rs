//! Whether a group's members ask for the message at all.

use duemq_model::diagnostics::Selection;
use duemq_model::properties::{TAGS, tags};
use duemq_model::sql;

use super::case::GroupCase;
use crate::localized::{LocalizedText, localized};
use crate::why::verdict::{Verdict, VerdictKind};

/// The verdict if the group filters the message out, does not subscribe to its topic, or is offline.
pub fn mismatch(case: &GroupCase) -> Option<Verdict> {
    let verdict = |kind, text| Some(Verdict::new(kind, text).with_command(case.lag_command()));
    if let Some(disagreement) = describe_disagreement(case) {
        return verdict(VerdictKind::SubscriptionsDiffer, disagreement);
    }
    if let Some(exclusion) = present_filter(case).and_then(|filter| describe_exclusion(case, &filter)) {
        return verdict(VerdictKind::FilteredOut, exclusion);
    }
    let variants = &case.diagnostics.subscriptions;
    if case.diagnostics.puller.is_some() || variants.iter().any(|variant| variant.subscription.is_some()) {
        return None;
    }
    if variants.is_empty() {
        return Some(offline(case));
    }
    let topic = case.topic();
    let text = localized!(
        "The group is online, and does not subscribe to {topic}.",
        "消费组在线，但没有订阅 {topic}。"
    );
    verdict(VerdictKind::NotSubscribed, text)
}

fn offline(case: &GroupCase) -> Verdict {
    let state = &case.view.state;
    let text = if state.has_offsets_in(case.group, case.place.queue.topic) {
        localized!(
            "No consumer of the group is connected. Start one: the message is waiting in its queue.",
            "消费组没有在线的消费者。消息仍在队列中，请启动一个消费者。"
        )
    } else if state.groups.contains_key(case.group) {
        let topic = case.topic();
        localized!(
            "No consumer of the group is connected, and it has no offset in {topic}. \
             It has not read that topic, its offsets were dropped, or it broadcasts.",
            "消费组没有在线的消费者，在 {topic} 上也没有位点。它没有读过这个主题，或位点已被删除，\
             或者是广播模式。"
        )
    } else {
        let text = localized!("The broker knows no group with this name.", "Broker 没有这个名字的消费组。");
        return Verdict::new(VerdictKind::NotSubscribed, text).with_command(case.view.command("group list"));
    };
    Verdict::new(VerdictKind::GroupOffline, text).with_command(case.lag_command())
}

/// The filter on which the group's members agree. Of a group that is offline, only an SQL filter is kept.
pub fn present_filter(case: &GroupCase) -> Option<Selection> {
    match &case.diagnostics.subscriptions[..] {
        [only] => only.subscription.clone(),
        [] => {
            let sql = case.view.state.sql_filters.get(&(case.group.into(), case.topic().into()))?;
            Some(Selection { expression: sql.clone(), is_sql: true })
        }
        _ => None,
    }
}

/// Says that `filter` leaves the message out, if it does.
pub fn describe_exclusion(case: &GroupCase, filter: &Selection) -> Option<LocalizedText> {
    let expression = &filter.expression;
    if filter.is_sql {
        let properties = case.history.message.properties;
        let excludes = sql::parse(expression).is_ok_and(|parsed| !parsed.matches(properties));
        let text = localized!(
            "The group's SQL filter {expression:?} does not match it.",
            "消费组的 SQL 过滤条件 {expression:?} 与它不匹配。"
        );
        return excludes.then_some(text);
    }
    let tag = case.history.property(TAGS).unwrap_or_default();
    let takes_all = tags(expression).next().is_none();
    if takes_all || tags(expression).any(|wanted| wanted == tag) {
        return None;
    }
    Some(localized!(
        "Its tag is {tag:?}, and the group's filter {expression:?} leaves that out.",
        "它的 tag 是 {tag:?}，不在消费组的过滤条件 {expression:?} 之内。"
    ))
}

/// Says that the members of a clustering group subscribe differently, and how, if they do.
pub fn describe_disagreement(case: &GroupCase) -> Option<LocalizedText> {
    let variants = &case.diagnostics.subscriptions;
    if variants.len() <= 1 || case.diagnostics.broadcasts {
        return None;
    }
    let mut text =
        localized!("The group's members subscribe to different things.", "消费组成员的订阅不一致。");
    for variant in variants {
        let clients = variant.clients.join(", ");
        text = text.and(match variant.subscription.as_ref().map(|filter| &filter.expression) {
            Some(filter) => localized!("{clients}: {filter:?}.", "{clients}：{filter:?}。"),
            None => localized!("{clients}: not this topic.", "{clients}：未订阅该主题。"),
        });
    }
    let advice = localized!(
        "Each queue goes to one member, whatever that wants. Give all the same subscriptions, \
         or each its own group.",
        "每个队列只分给一个成员，不论它订阅了什么。请让所有成员订阅一致，或分成不同的消费组。"
    );
    Some(text.and(advice))
}
