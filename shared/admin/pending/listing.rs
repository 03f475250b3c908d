//! The pending messages in due order, merged from the broker's lanes a page at a time.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use anyhow::Result;
use duemq_client::Client;
use duemq_model::admin::{LaneRange, LaneRanges, PendingMessage, ScanRequest, ScanResponse};
use duemq_model::lane::Lane;
use duemq_model::units::{Position, Time};
use duemq_remoting::codes::request;

use crate::requests::request_one;

/// Reads one range of a lane, which the broker gives in due order.
struct RangeCursor {
    lane: Lane,
    page: VecDeque<PendingMessage>,
    /// Nothing after the page is due before this time.
    reached: Time,
    /// What the broker has yet to scan.
    rest: Option<LaneRange>,
}

impl RangeCursor {
    fn new(range: LaneRange) -> RangeCursor {
        RangeCursor { lane: range.lane, page: VecDeque::new(), reached: Time(i64::MIN), rest: Some(range) }
    }

    /// The due time and position of the next message, or a lower bound of them while the page is empty.
    fn head(&self) -> Option<(Time, Position)> {
        match self.page.front() {
            Some(pending) => Some((pending.due, pending.position)),
            None => self.rest.map(|_| (self.reached, Position::default())),
        }
    }

    /// Reads the next page, and returns its postponed messages, which would upset the page's order.
    fn fetch_page(&mut self, client: &mut Client, topic: Option<String>) -> Result<Vec<PendingMessage>> {
        let Some(range) = self.rest else { return Ok(Vec::new()) };
        let scanned: ScanResponse =
            request_one(client, request::SCAN, &ScanRequest { source: range, topic })?;
        let (postponed, in_order): (Vec<_>, Vec<_>) =
            scanned.found.into_iter().partition(|pending| pending.is_postponed);
        self.page = in_order.into();
        self.reached = scanned.reached;
        self.rest = scanned.rest;
        Ok(postponed)
    }
}

/// Gives pending messages one by one, soonest due first, and holds only a page for each range of a lane.
pub struct PendingListing {
    cursors: Vec<RangeCursor>,
    /// The postponed messages that have been read, until the listing gets to their due times.
    postponed: BTreeMap<(Time, Position), PendingMessage>,
    topic: Option<String>,
    /// The listing asks the broker for nothing more after this time, and so may end early.
    pub(super) deadline: Option<Instant>,
}

impl PendingListing {
    /// Lists what is pending now in the lanes that are `wanted`, in one topic or in all.
    pub fn start(
        client: &mut Client,
        topic: Option<String>,
        wanted: impl Fn(Lane) -> bool,
    ) -> Result<PendingListing> {
        let LaneRanges { sources } = client.call_json(request::LANE_RANGES, &())?;
        let cursors = sources.into_iter().filter(|range| wanted(range.lane)).map(RangeCursor::new).collect();
        Ok(PendingListing { cursors, postponed: BTreeMap::new(), topic, deadline: None })
    }

    /// Lists messages that are known already.
    pub fn of_known(pending: Vec<PendingMessage>) -> PendingListing {
        let cursor = RangeCursor { lane: Lane::TIMER, page: pending.into(), reached: Time(0), rest: None };
        PendingListing { cursors: vec![cursor], postponed: BTreeMap::new(), topic: None, deadline: None }
    }

    /// The next message. With `due_before`, the listing may skip those that are due at that time or later.
    pub fn next(&mut self, client: &mut Client, due_before: Option<Time>) -> Result<Option<PendingMessage>> {
        let end = due_before.unwrap_or(Time(i64::MAX));
        loop {
            let soonest = self
                .cursors
                .iter_mut()
                .filter_map(|cursor| Some((cursor.head()?, cursor)))
                // A brake and the hold keep messages in the order of their offers, which a late level upsets.
                .filter(|((due, _), cursor)| *due < end || cursor.lane.is_held())
                .min_by_key(|(head, _)| *head);
            if let Some(postponed) = self.postponed.first_entry()
                && soonest.as_ref().is_none_or(|(head, _)| postponed.key() < head)
            {
                return Ok(Some(postponed.remove()));
            }
            let Some((_, cursor)) = soonest else { return Ok(None) };
            if let Some(pending) = cursor.page.pop_front() {
                return Ok(Some(pending));
            }
            if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(None);
            }
            for pending in cursor.fetch_page(client, self.topic.clone())? {
                self.postponed.insert((pending.due, pending.position), pending);
            }
        }
    }
}

/// The due time of the first timer, if there is any.
pub fn next_timer_due(client: &mut Client) -> Result<Option<Time>> {
    let mut timers = PendingListing::start(client, None, |lane| lane == Lane::TIMER)?;
    Ok(timers.next(client, None)?.map(|pending| pending.due))
}
