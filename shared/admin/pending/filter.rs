//! Choosing among the pending messages, and counting them.

use std::net::SocketAddr;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use duemq_client::Client;
use duemq_model::admin::{MAX_DETAIL_LEN, MessageDetails, MessageSelector, PendingMessage};
use duemq_model::lane::Lane;
use duemq_model::properties::tag_hash;
use duemq_model::units::Time;
use rustc_hash::FxHashSet;

use super::change::find_pending;
use super::listing::PendingListing;
use super::row::{PendingRow, describe_pending};
use crate::requests::{levels_report, topic_report};

const PAGE_LEN_MAX: usize = 1024;
/// A filter on details rejects some of each page, so tiny pages would take many round trips.
const PAGE_LEN_MIN_WITH_DETAILS: usize = PAGE_LEN_MAX / 8;

/// Conditions on pending messages. A message passes if it meets all that are set.
#[derive(Clone, Default, PartialEq)]
pub struct PendingFilter {
    pub topic: Option<String>,
    /// A business key, which counts only together with `topic`.
    pub key: Option<String>,
    /// A level, or the timers' lane.
    pub level: Option<Lane>,
    pub tag: Option<String>,
    pub due_before: Option<Time>,
    pub due_after: Option<Time>,
    pub sent_before: Option<Time>,
    pub sent_after: Option<Time>,
    /// Only the messages that a hold covers pass.
    pub held: bool,
    /// Only this many of the soonest due pass.
    pub limit: Option<u64>,
}

/// One page of the messages that pass a filter, soonest due first.
pub struct PendingPage {
    pub rows: Vec<PendingRow>,
    pub has_more: bool,
    /// Whether time ran out, so that messages which are due later may pass too.
    pub is_cut_short: bool,
}

impl PendingFilter {
    /// Whether no condition is set.
    pub fn is_empty(&self) -> bool {
        *self == PendingFilter::default()
    }

    /// The topic and key as the broker looks them up, if both are set.
    pub fn key_selector(&self) -> Option<MessageSelector> {
        Some(MessageSelector::Key { topic: self.topic.clone()?, key: self.key.clone()? })
    }

    /// Whether nothing is set besides the topic and the key.
    pub fn has_only_topic_and_key(&self) -> bool {
        PendingFilter { topic: None, key: None, ..self.clone() }.is_empty()
    }

    /// Starts a listing of all the messages that may pass. An unknown level or topic is an error.
    pub fn listing(&self, client: &mut Client) -> Result<PendingListing> {
        if let Some(level) = self.level.filter(|level| level.is_level()) {
            let is_known = levels_report(client)?.levels.iter().any(|known| known.level == level.0);
            ensure!(is_known, "there is no level {level}");
        }
        if let Some(selector) = self.key_selector() {
            return Ok(PendingListing::of_known(find_pending(client, selector)?));
        }
        if let Some(topic) = &self.topic {
            ensure!(client.queues(topic)?.is_some(), "the topic {topic:?} does not exist");
        }
        PendingListing::start(client, self.topic.clone(), |lane| self.may_pass_in(lane))
    }

    /// Calls `visit` with each page of the messages that pass. `broker` is the address in the broker's ids.
    pub fn visit_rows(
        &self,
        client: &mut Client,
        broker: SocketAddr,
        mut visit: impl FnMut(Vec<PendingRow>) -> Result<()>,
    ) -> Result<()> {
        let listing = self.listing(client)?;
        self.visit_pages(client, listing, true, |page| {
            visit(page.iter().map(|(pending, details)| PendingRow::new(broker, pending, details)).collect())
        })
    }

    /// All the rows of `visit_rows` at once, for a filter whose limit keeps them few.
    pub fn rows(&self, client: &mut Client, broker: SocketAddr) -> Result<Vec<PendingRow>> {
        let mut rows = Vec::new();
        self.visit_rows(client, broker, |page| {
            rows.extend(page);
            Ok(())
        })?;
        Ok(rows)
    }

    /// The messages that pass, numbered from 0, whose numbers are among `rows`. The filter's limit is ignored.
    ///
    /// The search gives up after `timeout`, since a tag that is rare may take all the backlog to find.
    pub fn page(
        &self,
        client: &mut Client,
        broker: SocketAddr,
        rows: Range<usize>,
        timeout: Duration,
    ) -> Result<PendingPage> {
        let mut listing = self.listing(client)?;
        // A broker that was slow to give its first response must not use up the search's time.
        let deadline = Instant::now() + timeout;
        listing.deadline = Some(deadline);
        let with_one_more = PendingFilter { limit: Some(rows.end as u64 + 1), ..self.clone() };
        let mut on_page = Vec::new();
        let mut passed = 0;
        with_one_more.visit_each(client, listing, |pending| {
            if rows.contains(&passed) {
                on_page.push(pending);
            }
            passed += 1;
        })?;
        let has_more = passed > rows.end;
        let is_cut_short = !has_more && Instant::now() >= deadline;
        let details = describe_pending(client, &on_page)?;
        let rows =
            on_page.iter().zip(&details).map(|(pending, details)| PendingRow::new(broker, pending, details));
        Ok(PendingPage { rows: rows.collect(), has_more, is_cut_short })
    }

    /// Counts the messages that pass.
    pub fn count(&self, client: &mut Client) -> Result<u64> {
        if let Some(count) = self.count_without_listing(client)? {
            return Ok(count);
        }
        let listing = self.listing(client)?;
        let mut count = 0;
        self.visit_each(client, listing, |_| count += 1)?;
        Ok(count)
    }

    /// The broker's own count, where it has one that is exact for this filter.
    fn count_without_listing(&self, client: &mut Client) -> Result<Option<u64>> {
        if let Some(topic) = &self.topic
            && (PendingFilter { topic: None, ..self.clone() }).is_empty()
        {
            // Without the report, the listing says what is wrong.
            let account = topic_report(client, topic, false).ok().and_then(|report| report.account);
            return Ok(account.filter(|account| account.is_exact).map(|account| account.pending));
        }
        let has_only_level = PendingFilter { level: None, ..self.clone() }.is_empty();
        if !has_only_level {
            return Ok(None);
        }
        let report = levels_report(client)?;
        if !report.topics_being_deleted.is_empty() {
            return Ok(None);
        }
        Ok(match self.level {
            None => Some(report.pending()),
            // A brake's lane and the hold's have messages of every level.
            Some(_) if !report.brakes.is_empty() || report.hold.waiting > 0 => None,
            Some(Lane::TIMER) => Some(report.timers.pending),
            Some(lane) => {
                report.levels.iter().find(|level| level.level == lane.0).map(|level| level.lane.pending)
            }
        })
    }

    /// Calls `visit` once with each message that passes, also if it changes its lane while `listing` is read.
    pub(crate) fn visit_each_once(
        &self,
        client: &mut Client,
        listing: PendingListing,
        mut visit: impl FnMut(PendingMessage),
    ) -> Result<()> {
        let mut seen = FxHashSet::default();
        let mut visit_if_new = |pending: PendingMessage| {
            if seen.insert(pending.position) {
                visit(pending);
            }
        };
        self.visit_each(client, listing, &mut visit_if_new)?;
        // What fell due under a brake or a hold meanwhile has left the lanes that were being read.
        if !self.is_empty() && self.key.is_none() && self.limit.is_none() {
            let kept_back = PendingListing::start(client, self.topic.clone(), Lane::is_held)?;
            self.visit_each(client, kept_back, &mut visit_if_new)?;
        }
        Ok(())
    }

    /// Calls `visit` with each message of `listing` that passes.
    fn visit_each(
        &self,
        client: &mut Client,
        listing: PendingListing,
        mut visit: impl FnMut(PendingMessage),
    ) -> Result<()> {
        self.visit_pages(client, listing, false, |page| {
            for (pending, _) in page {
                visit(pending);
            }
            Ok(())
        })
    }

    /// Calls `visit` with each page of what passes. Without `with_details`, the details may be blank.
    fn visit_pages(
        &self,
        client: &mut Client,
        mut listing: PendingListing,
        with_details: bool,
        mut visit: impl FnMut(Vec<(PendingMessage, MessageDetails)>) -> Result<()>,
    ) -> Result<()> {
        let mut left = self.limit.map_or(usize::MAX, |limit| limit as usize);
        while left > 0 {
            let candidates = self.next_candidates(client, &mut listing, left)?;
            if candidates.is_empty() {
                break;
            }
            let is_level_hidden =
                self.level.is_some() && candidates.iter().any(|pending| pending.lane.is_held());
            let details = if with_details || self.needs_details() || is_level_hidden {
                describe_pending(client, &candidates)?
            } else {
                vec![MessageDetails::default(); candidates.len()]
            };
            let page: Vec<_> = candidates
                .into_iter()
                .zip(details)
                .filter(|(pending, details)| self.passes_by_details(pending, details))
                .take(left)
                .collect();
            left -= page.len();
            visit(page)?;
        }
        Ok(())
    }

    /// The next page of messages whose index entries pass, when `wanted` more are needed.
    fn next_candidates(
        &self,
        client: &mut Client,
        listing: &mut PendingListing,
        wanted: usize,
    ) -> Result<Vec<PendingMessage>> {
        let page_len_min = if self.needs_details() { PAGE_LEN_MIN_WITH_DETAILS } else { 1 };
        let page_len = wanted.clamp(page_len_min, PAGE_LEN_MAX);
        let mut candidates = Vec::new();
        while candidates.len() < page_len
            && let Some(pending) = listing.next(client, self.due_before)?
        {
            if self.passes_by_entry(&pending) {
                candidates.push(pending);
            }
        }
        Ok(candidates)
    }

    /// Whether any condition is on what only a message's own record tells.
    pub fn needs_details(&self) -> bool {
        self.tag.is_some() || self.sent_before.is_some() || self.sent_after.is_some()
    }

    /// A brake's lane and the hold's have messages of every level.
    pub fn may_pass_in(&self, lane: Lane) -> bool {
        self.level.is_none_or(|level| level == lane || lane.is_held())
    }

    /// Whether a message meets the conditions that its index entry can answer.
    pub fn passes_by_entry(&self, pending: &PendingMessage) -> bool {
        is_between(pending.due, self.due_after, self.due_before)
            && self.may_pass_in(pending.lane)
            && !(self.held && pending.holds.is_empty())
            && self.tag.as_ref().is_none_or(|tag| tag_hash(tag) == pending.tag_hash)
    }

    /// Whether a message meets the other conditions.
    pub fn passes_by_details(&self, pending: &PendingMessage, details: &MessageDetails) -> bool {
        let sent_to = details.level.unwrap_or(Lane::TIMER);
        let has_level = !pending.lane.is_held() || self.level.is_none_or(|level| level == sent_to);
        // The broker cuts a long tag short.
        let has_tag =
            self.tag.as_ref().is_none_or(|tag| tag[..tag.floor_char_boundary(MAX_DETAIL_LEN)] == details.tag);
        has_level && has_tag && is_between(details.sent, self.sent_after, self.sent_before)
    }
}

/// Counts a topic's pending messages.
pub fn count_pending_in(client: &mut Client, topic: &str) -> Result<u64> {
    PendingFilter { topic: Some(topic.into()), ..PendingFilter::default() }.count(client)
}

fn is_between(time: Time, start: Option<Time>, end: Option<Time>) -> bool {
    start.is_none_or(|start| time >= start) && end.is_none_or(|end| time < end)
}
