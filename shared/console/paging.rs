//! Which page of a list is asked for. Every list's response has `next`, which is the `from` of the next page.

use std::ops::Range;
use std::str::FromStr;

use anyhow::{Context, Result};
use duemq_diagnosis::localized::{LocalizedText, localized};
use serde::Deserialize;
use serde_json::{Value, json};

/// The part of a query that chooses the page.
#[derive(Deserialize)]
pub struct Paging {
    /// Where the page starts. What that means is up to each list, and the first page has none.
    pub from: Option<String>,
    /// How many rows are wanted, if fewer than the list's maximum.
    limit: Option<usize>,
}

impl Paging {
    /// How many rows the page has at most.
    pub fn limit(&self, rows_max: usize) -> usize {
        self.limit.unwrap_or(rows_max).clamp(1, rows_max)
    }

    /// Where the page starts, in a list whose places are numbers.
    pub fn start<T: FromStr>(&self) -> Result<Option<T>> {
        self.from.as_ref().map(|from| from.parse().ok().with_context(no_such_page)).transpose()
    }

    /// The numbers of the page's rows, in a list that is paged by counting them from 0.
    pub fn rows(&self, rows_max: usize) -> Result<Range<usize>> {
        let start = self.start::<u32>()?.unwrap_or(0) as usize;
        Ok(start..start + self.limit(rows_max))
    }
}

/// The error for a `from` that no list has given.
pub fn no_such_page() -> LocalizedText {
    localized!("the list has no such page", "列表中没有这一页。")
}

/// The response for the rows with these `numbers`, of a list that has `total` rows.
pub fn counted_page(rows: Vec<Value>, numbers: Range<usize>, total: usize) -> Value {
    let next = (numbers.end < total).then(|| numbers.end.to_string());
    json!({ "rows": rows, "limit": numbers.len(), "total": total, "next": next })
}
