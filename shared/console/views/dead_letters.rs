//! A group's dead letters: all of them in order, or those with an id or a key.

use anyhow::{Context, Result, ensure};
use duemq_admin::dead_letters::{DeadLetterPlace, read_dead_letter, read_dead_letters};
use duemq_diagnosis::localized::localized;
use duemq_diagnosis::view::StoreView;
use duemq_diagnosis::why::{NameSearch, checked_word};
use duemq_model::deliverable::Deliverable;
use duemq_model::link::Role;
use duemq_model::names::DEAD_LETTER_PREFIX;
use duemq_model::record::{Message, Placement};
use duemq_model::state::TopicConfig;
use duemq_model::units::Position;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{MESSAGE_ROWS_MAX, READ_TIMEOUT};
use crate::paging::{Paging, no_such_page};
use crate::state::ConsoleState;

/// The query of `GET /api/dead-letters`.
#[derive(Deserialize)]
pub struct DeadLetterQuery {
    group: String,
    /// An id or a key.
    q: Option<String>,
}

/// One page of a group's dead letters. Without a search, the oldest come first.
pub fn dead_letters(console: &ConsoleState, query: DeadLetterQuery, paging: Paging) -> Result<Value> {
    let DeadLetterQuery { group, q } = query;
    let limit = paging.limit(MESSAGE_ROWS_MAX);
    let view = StoreView::read(&console.broker)?;
    let Some(topic) = view.state.topics.named(&format!("{DEAD_LETTER_PREFIX}{group}")) else {
        ensure!(
            view.state.groups.contains_key(&group) || view.state.offsets.contains_key(&group),
            localized!("the group {group:?} does not exist", "消费组 {group:?} 不存在。")
        );
        return Ok(json!({ "rows": [], "limit": limit, "total": 0, "next": null }));
    };
    if let Some(word) = q {
        return search(console, &view, topic, checked_word(&word)?, &paging);
    }
    let from = paging.from.as_deref().map(|text| parse_place(text).with_context(no_such_page)).transpose()?;
    let (mut client, _) = console.connect(&[Role::Delivery], READ_TIMEOUT)?;
    let (rows, next) = read_dead_letters(&mut client, &topic.name, from.unwrap_or_default(), limit)?;
    Ok(json!({
        "rows": rows,
        "limit": limit,
        "total": view.dead_letter_counts().get(group.as_str()),
        "next": next.map(|place| format!("{}-{}", place.queue, place.offset)),
    }))
}

fn parse_place(text: &str) -> Option<DeadLetterPlace> {
    let (queue, offset) = text.split_once('-')?;
    Some(DeadLetterPlace { queue: queue.parse().ok()?, offset: offset.parse().ok()? })
}

/// The letters that have `word` as an id or a key, newest first. The key index finds them among any number.
fn search(
    console: &ConsoleState,
    view: &StoreView,
    topic: &TopicConfig,
    word: &str,
    paging: &Paging,
) -> Result<Value> {
    let (mut client, address) = console.connect(&[Role::Delivery], READ_TIMEOUT)?;
    let place_of = |message: &Message| {
        let Placement::Queued { offset } = message.placement else { return None };
        let is_letter = message.queue.topic == topic.id && view.state.holds(message.queue, offset);
        is_letter.then_some(DeadLetterPlace { queue: message.queue.id, offset })
    };
    let limit = paging.limit(MESSAGE_ROWS_MAX);
    let before = paging.start()?.map(Position);
    let named = NameSearch { word, topics: vec![topic.id], before, count_max: limit }
        .run(&view.log, |message| place_of(message).is_some());
    let by_brokers_id = view.state.position_of(address, word).and_then(|at| Deliverable::at(&view.log, at));
    let messages = by_brokers_id
        .iter()
        .map(|found| &found.message)
        .chain(named.messages.iter().map(|(_, message)| message));
    let mut rows = Vec::new();
    for place in messages.filter_map(place_of) {
        rows.extend(read_dead_letter(&mut client, &topic.name, place)?);
    }
    Ok(json!({
        "rows": rows,
        "limit": limit,
        "next": named.next.map(|before| before.0.to_string()),
        "is_cut_short": named.is_incomplete,
    }))
}
