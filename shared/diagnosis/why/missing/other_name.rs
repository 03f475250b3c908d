//! Verdicts on a word that names a message, but not in the way that it was asked for.

use duemq_admin::text::shell_quote;
use duemq_model::names::group_of;

use crate::localized::localized;
use crate::why::context::WhyContext;
use crate::why::history::MessageHistory;
use crate::why::query::word_of;
use crate::why::search::LogSearch;
use crate::why::verdict::{Verdict, VerdictKind};

/// The verdict, if the word is an id that was given as a key, or a key of another topic.
pub fn verdict(context: &WhyContext, search: &LogSearch) -> Option<Verdict> {
    let histories = MessageHistory::all(context.view, &search.records);
    as_an_id(context, &histories).or_else(|| as_a_key(context, &histories))
}

fn as_an_id(context: &WhyContext, histories: &[MessageHistory]) -> Option<Verdict> {
    let word = word_of(context.name);
    let hashes = [context.hash_of_id(word)];
    if !histories.iter().any(|history| context.has_any_hash(history, &hashes)) {
        return None;
    }
    let text = localized!("{word:?} is a message's id, not a key.", "{word:?} 是消息的 ID，不是 key。");
    let command = context.view.command(format!("why -- {}", shell_quote(word)));
    Some(Verdict::new(VerdictKind::OtherName, text).with_command(command))
}

fn as_a_key(context: &WhyContext, histories: &[MessageHistory]) -> Option<Verdict> {
    let view = context.view;
    let word = word_of(context.name);
    let has_key = |history: &&MessageHistory| {
        context.has_any_hash(history, &[context.hash_of_key(history.message.queue.topic, word)])
    };
    let topic_of = |history: &MessageHistory| view.state.topics.get(history.message.queue.topic);
    // A deleted topic ranks highest, as it may be the one that was asked for. Retries rank lowest.
    let rank = |history: &&MessageHistory| match topic_of(history) {
        None => 2,
        Some(topic) if group_of(&topic.name).is_none() => 1,
        Some(_) => 0,
    };
    let history = histories.iter().filter(has_key).max_by_key(rank)?;

    let Some(topic) = topic_of(history).map(|topic| &topic.name) else {
        let text = localized!(
            "A topic that has been deleted had a message with the key {word:?}. Its name is no longer known.",
            "一个已删除的主题中有过 key 为 {word:?} 的消息，该主题的名字已无从得知。"
        );
        let command = view.command(format!("why {}", context.id_of(history)));
        return Some(Verdict::new(VerdictKind::OtherName, text).with_command(command));
    };
    let text = localized!(
        "It was not found as asked for, but a message in the topic {topic} has the key {word:?}.",
        "按给出的条件没有找到，但主题 {topic} 中有一条 key 为 {word:?} 的消息。"
    );
    let command = view.command(format!("why --topic={} --key={}", shell_quote(topic), shell_quote(word)));
    Some(Verdict::new(VerdictKind::OtherName, text).with_command(command))
}
