//! The open leases of all groups, or of one.

use anyhow::Result;
use duemq_diagnosis::view::StoreView;
use serde::Deserialize;
use serde_json::{Value, json};

use super::MESSAGE_ROWS_MAX;
use crate::paging::{Paging, counted_page};
use crate::state::ConsoleState;

/// The query of `GET /api/leases`.
#[derive(Deserialize)]
pub struct LeaseQuery {
    group: Option<String>,
    topic: Option<String>,
}

/// One page of the leases that match, by queue and group, and within those the oldest message first.
pub fn leases(console: &ConsoleState, query: LeaseQuery, paging: Paging) -> Result<Value> {
    let numbers = paging.rows(MESSAGE_ROWS_MAX)?;
    let view = StoreView::read(&console.broker)?;
    let address = view.config.network.advertised()?;
    let matching = || {
        view.state.leases.iter().filter(|&(group, queue, _)| {
            query.group.as_ref().is_none_or(|wanted| wanted == group)
                && query.topic.as_ref().is_none_or(|wanted| wanted == view.topic_name(queue.topic))
        })
    };
    let total = matching().map(|(_, _, leases)| leases.open_count()).sum();
    let rows = matching()
        .flat_map(|(group, queue, leases)| leases.iter().map(move |lease| (group, queue, lease)))
        .take(numbers.end)
        .skip(numbers.start)
        .map(|(group, queue, lease)| json!(view.lease_row(address, group, queue, lease)));
    Ok(counted_page(rows.collect(), numbers, total))
}
