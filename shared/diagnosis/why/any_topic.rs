//! `why` for a word that may be an id or a key, in whichever topic. The console's search box asks this.

use anyhow::Result;
use duemq_admin::local::LocalBroker;
use duemq_model::deliverable::Deliverable;
use duemq_model::diagnostics::{MessageName, RefusedSend};
use duemq_model::names::group_of;
use duemq_model::properties::{self, ORIGINAL_ID};
use duemq_model::record::Message;
use duemq_model::units::Position;
use duemq_remoting::codes::request;

use super::by_name::NameSearch;
use super::context::WhyContext;
use super::explanation::{Explanation, Note};
use super::query::checked_word;
use super::{doubts, explain_name, found, missing, refusals};
use crate::ingest::IngestProbe;
use crate::view::{StoreView, UNINDEXED_RECORDS_MAX};

const SENDS_PER_PAGE: usize = 10;
/// The shortest id that a stock client or the broker gives has this many hexadecimal digits.
const ID_LEN_MIN: usize = 32;

/// One page of what a word stands for.
pub struct SearchPage {
    /// The refusals, and then the newest sends first.
    pub explanations: Vec<Explanation>,
    /// What holds for the search as a whole.
    pub notes: Vec<Note>,
    /// The `before` of the next page, if there may be one.
    pub next: Option<Position>,
}

/// Explains the newest sends before the position `before` that have `word` as an id or as a key.
pub fn search(broker: &LocalBroker, word: &str, before: Option<Position>) -> Result<SearchPage> {
    let word = checked_word(word)?;
    let name = &MessageName::Id(word.into());
    let ingest = IngestProbe::connect(broker)?;
    let refused = if before.is_none() { refusals_of(&ingest, word) } else { Some(Vec::new()) };
    let view = &StoreView::read(broker)?;
    let address = view.config.network.advertised()?;
    let scanned_records_max = UNINDEXED_RECORDS_MAX;
    let context = &WhyContext { view, address, name, group: None, ingest, scanned_records_max };
    if context.position_asked_for().is_some() {
        return Ok(only_page(context, word, refused));
    }

    let existing = view.state.topics.iter().map(|topic| topic.config.id);
    let topics = existing.chain(view.state.deleted_topics.keys().copied()).collect();
    let named = NameSearch { word, topics, before, count_max: SENDS_PER_PAGE }
        .run(&view.log, |message| !is_shown_with_its_original(context, message));
    if named.messages.is_empty() && named.next.is_none() && before.is_none() {
        return Ok(only_page(context, word, refused));
    }
    let positions: Vec<_> = named.messages.iter().map(|&(position, _)| position).collect();
    let (mut explanations, mut notes) = found::explain_at(context, &positions);
    if named.is_incomplete && notes.iter().all(|note| note.code != doubts::UNSCANNED) {
        notes.push(doubts::unscanned());
    }
    explanations.extend(refusals::explain(view, refused.unwrap_or_default(), &explanations));
    explanations.reverse();
    Ok(SearchPage { explanations, notes, next: named.next })
}

/// The refused sends with this id or key, newest first. `None` if ingest does not tell.
fn refusals_of(ingest: &IngestProbe, word: &str) -> Option<Vec<RefusedSend>> {
    let in_any_topic = MessageName::Key { topic: String::new(), key: word.into() };
    let mut refusals: Vec<RefusedSend> = ingest.request(request::REFUSALS, &in_any_topic)?;
    refusals.extend(ingest.request::<Vec<_>>(request::REFUSALS, &MessageName::Id(word.into()))?);
    refusals.sort_by_key(|refusal| std::cmp::Reverse(refusal.time));
    Some(refusals)
}

/// The page for one of the broker's own ids, or for a word that names no message.
fn only_page(context: &WhyContext, word: &str, refused: Option<Vec<RefusedSend>>) -> SearchPage {
    let mut explanations = explain_name(context, refused);
    explanations.reverse();
    let may_be_an_id = word.len() >= ID_LEN_MIN && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    for explanation in &mut explanations {
        explanation.notes.retain(|note| may_be_an_id || note.code != missing::CANCELS_ARE_NOT_STORED);
    }
    SearchPage { explanations, notes: Vec::new(), next: None }
}

/// A retry or a dead letter has the id and the keys of its original, whose timeline tells of it.
fn is_shown_with_its_original(context: &WhyContext, message: &Message) -> bool {
    let view = context.view;
    let original = properties::get(message.properties, ORIGINAL_ID)
        .and_then(|id| view.state.position_of(context.address, id));
    group_of(view.topic_name(message.queue.topic)).is_some()
        && original.is_some_and(|position| Deliverable::at(&view.log, position).is_some())
}
