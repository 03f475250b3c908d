//! The topics, with their accounts, quotas and brakes.

use anyhow::Result;
use duemq_diagnosis::view::StoreView;
use duemq_model::admin::TopicReport;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::paging::{Paging, counted_page};
use crate::state::ConsoleState;

const TOPIC_ROWS_MAX: usize = 200;
const SUGGESTIONS_MAX: usize = 20;

/// The query of `GET /api/topics` and `GET /api/topic-names`.
#[derive(Deserialize)]
pub struct TopicQuery {
    /// A part of the topic's name, in upper or lower case.
    #[serde(default)]
    topic: String,
}

impl TopicQuery {
    fn matches(&self, name: &str) -> bool {
        name.to_ascii_lowercase().contains(&self.topic.to_ascii_lowercase())
    }
}

/// The accounts of the topics that match. Those that hold most come first.
pub fn topics(console: &ConsoleState, query: TopicQuery, paging: Paging) -> Result<Value> {
    let numbers = paging.rows(TOPIC_ROWS_MAX)?;
    let view = StoreView::read(&console.broker)?;
    let mut reports = view.topic_reports();
    reports.retain(|report| query.matches(&report.topic));
    let rows = reports.iter().take(numbers.end).skip(numbers.start).map(|report| topic_row(&view, report));
    Ok(counted_page(rows.collect(), numbers, reports.len()))
}

fn topic_row(view: &StoreView, report: &TopicReport) -> Value {
    let state = &view.state;
    let brake = state.topics.named(&report.topic).and_then(|topic| state.brakes.topics.get(&topic.id));
    let mut row = json!(report);
    row["paused"] = json!(brake.is_some_and(|brake| brake.paused));
    row["per_second"] = json!(brake.map(|brake| brake.per_second).filter(|&rate| rate > 0));
    row["kept_back"] = json!(brake.map_or(0, |brake| state.pending_in(brake.lane)));
    row
}

/// A few names that match, the shortest first, for a field in which a topic is being typed.
pub fn topic_names(console: &ConsoleState, query: TopicQuery) -> Result<Value> {
    let view = StoreView::read(&console.broker)?;
    let all = view.state.topics.iter().map(|topic| topic.config.name.as_str());
    let mut names: Vec<_> = all.filter(|name| query.matches(name)).collect();
    names.sort_by_key(|&name| (name.len(), name));
    names.truncate(SUGGESTIONS_MAX);
    Ok(json!(names))
}
