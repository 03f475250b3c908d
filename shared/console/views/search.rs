//! The search box: the story of each message that has a word as its id or as a key.

use anyhow::Result;
use duemq_diagnosis::why::{self, Explanation};
use duemq_model::units::Position;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::paging::Paging;
use crate::state::ConsoleState;

/// The query of `GET /api/search`.
#[derive(Deserialize)]
pub struct SearchQuery {
    /// An id or a key.
    q: String,
}

/// One page of explanations, newest first. A page starts before a position in the log.
pub fn search(console: &ConsoleState, SearchQuery { q }: SearchQuery, paging: Paging) -> Result<Value> {
    let page = why::search(&console.broker, &q, paging.start()?.map(Position))?;
    let rows: Vec<_> = page.explanations.iter().map(with_due_time).collect();
    Ok(json!({ "rows": rows, "notes": page.notes, "next": page.next.map(|before| before.0.to_string()) }))
}

fn with_due_time(explanation: &Explanation) -> Value {
    let mut row = json!(explanation);
    if let Some(message) = &explanation.message {
        row["message"]["due_ms"] = json!(message.due.map(|due| due.millis()));
    }
    row
}
