//! Listing and counting what is pending, with the filters of `duemq pending`.

use axum::extract::State;
use duemq_admin::message::split_keys;
use duemq_admin::pending::PendingFilter;
use duemq_model::admin::{MessageDetails, PendingMessage};
use duemq_model::lane::Lane;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::extract::{Json, NoBody, Path, Query};
use super::listing::{Listing, Place};
use super::values::{Key, Moment, TopicPath};
use super::{Outcome, Problem, ProblemCode, Shared};
use crate::call::Call;
use crate::limits::{LISTING_TIME, TIMERS_PER_PAGE};
use crate::upstream::BrokerQueues;

const DEFAULT_LIMIT: usize = 50;
/// How many messages a count takes from its listing at a time.
const COUNTED_AT_ONCE: usize = 512;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListQuery {
    /// Only those with this key.
    key: Option<Key>,
    /// Only those of this level, or with `timer`, of none.
    #[param(pattern = "^([0-9]{1,2}|timer)$")]
    level: Option<String>,
    /// Only those with this tag.
    #[param(min_length = 1)]
    tag: Option<String>,
    /// Only those due before this time.
    due_before: Option<Moment>,
    /// Only those due at or after this time.
    due_after: Option<Moment>,
    /// Only those that reached the broker before this time.
    sent_before: Option<Moment>,
    /// Only those that reached the broker at or after this time.
    sent_after: Option<Moment>,
    /// If true, only those that a hold covers, due or not.
    #[serde(default)]
    held: bool,
    /// At most this many are listed. The default is 50.
    #[param(maximum = 1000)]
    limit: Option<usize>,
    /// The `next_cursor` of the page before, which had the same filters.
    cursor: Option<String>,
    /// Also count all that pass the filters, on every page.
    #[serde(default)]
    count: bool,
}

/// A pending message. Its tag is shown up to 200 bytes.
#[derive(Serialize, ToSchema)]
pub struct Timer {
    /// A message has none if its producer gave it none.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    /// As many of its keys as fit in 1,024 bytes.
    keys: Vec<String>,
    /// It is there, and true, if the message has more keys than those.
    #[serde(skip_serializing_if = "Option::is_none")]
    more_keys: Option<bool>,
    due_at: Moment,
    /// When it reached the broker.
    sent_at: Moment,
    #[serde(skip_serializing_if = "Option::is_none")]
    tag: Option<String>,
    /// The level at which it waits, unless it has a due time of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    level: Option<u8>,
    /// Whether a hold covers it.
    held: bool,
    /// Whether it is due, and its topic's pause or throttle keeps it back.
    braked: bool,
    /// The broker that has it.
    broker: String,
}

/// Pending messages, soonest due first.
#[derive(Serialize, ToSchema)]
pub struct TimerPage {
    timers: Vec<Timer>,
    /// Leads to the next page. The last page has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
    /// Only if it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<u64>,
}

/// List and count what is pending
#[utoipa::path(
    get,
    path = "/v1/topics/{topic}/timers",
    operation_id = "list_timers",
    tag = "timers",
    params(TopicPath, ListQuery),
    responses((status = 200, description = "One page.", body = TimerPage))
)]
pub async fn list(
    State(gateway): Shared,
    call: Call,
    Path(TopicPath { topic }): Path<TopicPath>,
    Query(query): Query<ListQuery>,
    _: NoBody,
) -> Outcome<TimerPage> {
    let filter = query.filter(&topic.0)?;
    let limit = query.limit.unwrap_or(DEFAULT_LIMIT);
    if limit > TIMERS_PER_PAGE || (limit == 0 && !query.count) {
        return Err(Problem::invalid(format!("limit: write 1 to {TIMERS_PER_PAGE}, or 0 with count=true")));
    }
    let unknown_cursor = || Problem::invalid("cursor: no listing has given it");
    let after =
        query.cursor.as_deref().map(|text| Place::of_cursor(text).ok_or_else(unknown_cursor)).transpose()?;

    let route = gateway.upstream.whole_route(&topic.0).await?;
    let page = async {
        let listing_after = |after| Listing::start(&gateway, &call, &route, &topic.0, &filter, after);
        let mut page = read_page(listing_after(after).await?, limit).await?;
        if query.count {
            page.count = Some(count_all(listing_after(None).await?).await?);
        }
        Ok(page)
    };
    let Ok(page) = tokio::time::timeout(LISTING_TIME, page).await else {
        let detail = format!(
            "the listing took over {} s: a broker does not answer, or the filters leave too much to read",
            LISTING_TIME.as_secs()
        );
        return Err(Problem::new(ProblemCode::Busy, detail));
    };
    page.map(Json)
}

async fn read_page(mut listing: Listing<'_>, limit: usize) -> Result<TimerPage, Problem> {
    // One more than the page shows whether it is the last.
    let mut listed = listing.take(limit + 1, true).await?;
    let has_more = listed.len() > limit;
    listed.truncate(limit);
    Ok(TimerPage {
        next_cursor: listed.last().filter(|_| has_more).map(|last| last.place.to_cursor()),
        timers: listed.iter().map(|one| Timer::new(one.broker, &one.message, &one.details)).collect(),
        count: None,
    })
}

async fn count_all(mut listing: Listing<'_>) -> Result<u64, Problem> {
    let mut count = 0;
    while let more @ 1.. = listing.take(COUNTED_AT_ONCE, false).await?.len() {
        count += more as u64;
    }
    Ok(count)
}

impl ListQuery {
    fn filter(&self, topic: &str) -> Result<PendingFilter, Problem> {
        let level = match self.level.as_deref().map(str::parse::<Lane>) {
            None => None,
            Some(Ok(lane)) if !lane.is_held() => Some(lane),
            Some(_) => return Err(Problem::invalid("level: write a level's number, or timer")),
        };
        if self.tag.as_deref() == Some("") {
            return Err(Problem::invalid("tag: it is empty, which no message's tag is"));
        }
        let time = |moment: Option<Moment>| moment.map(|moment| moment.0);
        Ok(PendingFilter {
            topic: Some(topic.into()),
            key: self.key.as_ref().map(|key| key.0.clone()),
            level,
            tag: self.tag.clone(),
            due_before: time(self.due_before),
            due_after: time(self.due_after),
            sent_before: time(self.sent_before),
            sent_after: time(self.sent_after),
            held: self.held,
            limit: None,
        })
    }
}

impl Timer {
    pub fn new(broker: &BrokerQueues, message: &PendingMessage, details: &MessageDetails) -> Timer {
        // A held message has left the lane that it was sent to.
        let lane = if message.lane.is_held() { details.level } else { Some(message.lane) };
        let unless_empty = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        Timer {
            id: unless_empty(&details.id),
            keys: split_keys(Some(&details.keys)),
            more_keys: details.has_more_keys.then_some(true),
            due_at: Moment(message.due),
            sent_at: Moment(details.sent),
            tag: unless_empty(&details.tag),
            level: lane.filter(|lane| lane.is_level()).map(|lane| lane.0),
            held: !message.holds.is_empty(),
            braked: message.lane.is_held() && message.lane != Lane::HOLD,
            broker: broker.name.clone(),
        }
    }
}
