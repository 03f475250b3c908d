//! What can be said when the search finds no message.
//!
//! "Never stored" needs all of the log, and no doubt about it.

mod broker_id;
mod not_stored;
mod other_name;

use duemq_model::diagnostics::MessageName;
use duemq_model::record::{Record, Stored};
use duemq_model::units::TopicId;

use super::context::WhyContext;
use super::doubts;
use super::explanation::{Explanation, Note};
use super::query::word_of;
use super::search::LogSearch;
use crate::localized::localized;

/// The code of the note on an id that may be a cancel message's.
pub const CANCELS_ARE_NOT_STORED: &str = "cancels_are_not_stored";

/// How many topics, deleted ones among them, are searched for a key. The newest come first.
const TOPICS_SEARCHED_MAX: usize = 16_384;

/// Runs a second search, which also takes the word for a client's id and for a key in any topic.
pub fn search_everywhere<'a>(context: &WhyContext<'a>) -> LogSearch<'a> {
    let word = word_of(context.name);
    let mut search = context.new_search();
    search.add_probe(context.hash_of_id(word));
    let mut topics = (1..context.view.state.topics.next_id().0).rev().map(TopicId);
    for topic in topics.by_ref().take(TOPICS_SEARCHED_MAX) {
        search.add_probe(context.hash_of_key(topic, word));
    }
    search.is_cut_short |= topics.next().is_some();
    search.run_over_the_log_if_small();
    search
}

/// Explains why nothing was found by `search`, which is that of `search_everywhere`.
pub fn explain(context: &WhyContext, search: &LogSearch, has_ingest_responded: bool) -> Explanation {
    let doubts = doubts::about_a_missing_message(context.view, search, has_ingest_responded);
    let mut explanation = match broker_id::verdict(context).or_else(|| other_name::verdict(context, search)) {
        Some(verdict) => Explanation { notes: doubts, ..verdict.into() },
        None => not_stored::verdict(context.view, doubts, has_ingest_responded).into(),
    };
    explanation.notes.extend(match context.name {
        MessageName::Id(id) => notes_on_an_id(id),
        MessageName::Key { topic, .. } => notes_on_a_key(context, search, topic),
    });
    explanation
}

fn notes_on_an_id(id: &str) -> Vec<Note> {
    if id.contains(',') {
        let text = localized!(
            "The result of a batch lists its ids with commas between them. Ask for one at a time.",
            "批量发送的结果用逗号分隔多个 ID，请每次查询一个。"
        );
        return vec![Note::new("several_ids", text)];
    }
    if broker_id::parse(id).is_none() {
        let text = localized!(
            "A cancel message is carried out and not stored, so its id is never found. \
             Ask by the key that it cancels.",
            "取消消息只会被执行，不会被存储，因此查不到它的 ID。请按它要取消的 key 查询。"
        );
        return vec![Note::new(CANCELS_ARE_NOT_STORED, text)];
    }
    Vec::new()
}

fn notes_on_a_key(context: &WhyContext, search: &LogSearch, topic: &str) -> Vec<Note> {
    let mut notes = Vec::new();
    if context.view.state.topics.named(topic).is_none() {
        let text = localized!("There is no topic {topic:?}.", "主题 {topic:?} 不存在。");
        notes.push(Note::new("no_such_topic", text));
    }
    let hashes = context.hashes_asked_for();
    let clears_the_key =
        |stored: &Stored| matches!(stored.record, Record::KeyCleared { key: name } if hashes.contains(&name));
    if search.records.values().any(clears_the_key) {
        let text = localized!(
            "A cancel or a replacement by this key was carried out, so there has been such a message.",
            "按这个 key 执行过取消或替换，因此曾有过这样的消息。"
        );
        notes.push(Note::new("key_cancelled", text));
    }
    notes
}
