//! The pending messages, soonest due first.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use duemq_admin::pending::PendingFilter;
use duemq_diagnosis::localized::localized;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{MESSAGE_ROWS_MAX, READ_TIMEOUT};
use crate::paging::Paging;
use crate::state::ConsoleState;

/// How long the search for one page may take.
const LISTING_TIMEOUT: Duration = Duration::from_secs(5);

/// The query of `GET /api/pending`.
#[derive(Deserialize)]
pub struct PendingQuery {
    topic: Option<String>,
    key: Option<String>,
    tag: Option<String>,
    level: Option<String>,
    #[serde(default)]
    held: bool,
}

/// One page of the pending messages that match.
pub fn pending(console: &ConsoleState, query: PendingQuery, paging: Paging) -> Result<Value> {
    let PendingQuery { topic, key, tag, level, held } = query;
    ensure!(
        topic.is_some() || key.is_none(),
        localized!(
            "here a key needs its topic; /api/search finds it in any",
            "此处的 key 需要同时给出主题；/api/search 可以在所有主题中查找。"
        )
    );
    let numbers = paging.rows(MESSAGE_ROWS_MAX)?;
    let level = level.map(|level| known_level(console, &level)).transpose()?;
    let (mut client, address) = console.connect(&[Role::Delivery], READ_TIMEOUT)?;
    if let Some(topic) = &topic {
        let no_such_topic = localized!("the topic {topic:?} does not exist", "主题 {topic:?} 不存在。");
        ensure!(client.queues(topic)?.is_some(), no_such_topic);
    }
    let filter = PendingFilter { topic, key, tag, level, held, ..PendingFilter::default() };
    let page = filter.page(&mut client, address, numbers.clone(), LISTING_TIMEOUT)?;
    Ok(json!({
        "rows": page.rows,
        "limit": numbers.len(),
        "next": page.has_more.then(|| numbers.end.to_string()),
        "is_cut_short": page.is_cut_short,
    }))
}

/// The lane that `text` names. A level that the broker does not have is an error.
pub fn known_level(console: &ConsoleState, text: &str) -> Result<Lane> {
    let is_known = |lane: &Lane| !lane.is_level() || console.runtime.lanes().contains(lane);
    text.parse().ok().filter(is_known).context(localized!(
        "there is no level {text:?}: write a level's number, or timer",
        "没有级别 {text:?}。请填写级别的编号，或 timer。"
    ))
}
