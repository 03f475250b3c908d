//! A topic's pending messages on all its brokers, in an order in which a later request can go on.
//!
//! Each range of a lane is in that order already, so a listing merges the ranges, and holds a page of each.

use std::collections::VecDeque;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bytes::{Buf, BufMut};
use duemq_admin::pending::PendingFilter;
use duemq_model::admin::{
    LaneRange, LaneRanges, MessageDetails, POSITIONS_PER_REQUEST, PendingMessage, ScanRequest, ScanResponse,
};
use duemq_model::lane::Lane;
use duemq_model::link::TICKETS_PER_SCAN;
use duemq_model::units::{Position, Time};
use duemq_remoting::codes::request;
use twox_hash::XxHash3_64;

use crate::call::Call;
use crate::memory::Reservation;
use crate::proto::code;
use crate::refusal::Refusal;
use crate::service::Gateway;
use crate::upstream::{BrokerQueues, Purpose, Route};

/// About what a message takes in a listing's memory, besides its topic's name.
const LISTED_BYTES: usize = size_of::<Listed>();
/// A filter on details rejects some of what it reads, so reading fewer at a time would take many round trips.
const DESCRIBED_AT_ONCE: usize = 4 * POSITIONS_PER_REQUEST;

/// Where a message is in a listing. It stays there for as long as it has its ticket.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The due time, before any postponement. It is 0 in the lanes of brakes and holds, which are in no order
    /// of time, and have only what is due.
    time: u64,
    /// A hash of the broker's name.
    broker: u64,
    lane: u8,
    offset: u64,
}

/// A message that a listing has come to.
pub struct Listed<'a> {
    pub place: Place,
    pub broker: &'a BrokerQueues,
    pub message: PendingMessage,
    /// They are blank unless they were asked for.
    pub details: MessageDetails,
}

/// Reads one range of a lane.
struct Source<'a> {
    broker: &'a BrokerQueues,
    page: VecDeque<Listed<'a>>,
    /// Nothing after the page is before this.
    reached: Place,
    /// What the broker has yet to scan.
    rest: Option<LaneRange>,
    _memory: Option<Reservation>,
}

pub struct Listing<'a> {
    gateway: &'a Gateway,
    call: &'a Call,
    topic: &'a str,
    filter: &'a PendingFilter,
    /// Where the page before has ended.
    after: Option<Place>,
    sources: Vec<Source<'a>>,
    /// The messages that have passed the filter, and have not been taken.
    ready: VecDeque<Listed<'a>>,
}

impl Place {
    fn new(broker: &BrokerQueues, lane: Lane, time: u64, offset: u64) -> Place {
        let time = if lane.is_held() { 0 } else { time };
        Place { time, broker: XxHash3_64::oneshot(broker.name.as_bytes()), lane: lane.0, offset }
    }

    pub fn to_cursor(self) -> String {
        let mut bytes = Vec::new();
        bytes.put_u64(self.time);
        bytes.put_u64(self.broker);
        bytes.put_u8(self.lane);
        bytes.put_u64(self.offset);
        bytes.put_u32(XxHash3_64::oneshot(&bytes) as u32);
        URL_SAFE_NO_PAD.encode(bytes)
    }

    /// `None` unless the text is just what `to_cursor` gives, checksum and all.
    pub fn of_cursor(text: &str) -> Option<Place> {
        let mut bytes = &URL_SAFE_NO_PAD.decode(text).ok()?[..];
        let place = Place {
            time: bytes.try_get_u64().ok()?,
            broker: bytes.try_get_u64().ok()?,
            lane: bytes.try_get_u8().ok()?,
            offset: bytes.try_get_u64().ok()?,
        };
        (place.to_cursor() == text).then_some(place)
    }

    /// The first time and offset in a lane that are after this place.
    fn successor_in(self, broker: &BrokerQueues, lane: Lane) -> (u64, u64) {
        let other = Place::new(broker, lane, 0, 0);
        match (other.broker, other.lane).cmp(&(self.broker, self.lane)) {
            std::cmp::Ordering::Less => (self.time.saturating_add(1), 0),
            std::cmp::Ordering::Equal => (self.time, self.offset.saturating_add(1)),
            std::cmp::Ordering::Greater => (self.time, 0),
        }
    }
}

impl Source<'_> {
    /// The place of the next message, or a lower bound of it while the page is empty.
    fn head(&self) -> Option<Place> {
        self.page.front().map(|listed| listed.place).or(self.rest.map(|_| self.reached))
    }
}

impl<'a> Listing<'a> {
    /// Lists what passes `filter`, from the place after `after` on.
    pub async fn start(
        gateway: &'a Gateway,
        call: &'a Call,
        route: &'a Route,
        topic: &'a str,
        filter: &'a PendingFilter,
        after: Option<Place>,
    ) -> Result<Listing<'a>, Refusal> {
        let mut listing =
            Listing { gateway, call, topic, filter, after, sources: Vec::new(), ready: VecDeque::new() };
        let mut has_topic = false;
        for broker in &route.brokers {
            match listing.add_broker(broker).await {
                Ok(()) => has_topic = true,
                Err(refusal) if refusal.code == code::TOPIC_NOT_FOUND => {}
                Err(refusal) => return Err(refusal),
            }
        }
        if !has_topic {
            return Err(Refusal::new(code::TOPIC_NOT_FOUND, format!("the topic {topic} does not exist")));
        }
        Ok(listing)
    }

    async fn add_broker(&mut self, broker: &'a BrokerQueues) -> Result<(), Refusal> {
        // A scan of nothing has the broker check the topic and the permission, even if it has no lanes.
        self.scan(broker, LaneRange { lane: Lane::TIMER, start: 0, end: 0, from: (0, 0) }).await?;
        if let Some(key) = &self.filter.key {
            return self.add_key(broker, key).await;
        }
        let upstream = &self.gateway.upstream;
        let LaneRanges { sources } =
            upstream.query(&broker.target, Purpose::Reports, self.call, request::LANE_RANGES, &()).await?;
        for range in sources {
            if self.filter.may_pass_in(range.lane) {
                let rest = Some(self.skip_earlier_pages(broker, range).await?);
                let reached = Place::default();
                self.sources.push(Source { broker, page: VecDeque::new(), reached, rest, _memory: None });
            }
        }
        Ok(())
    }

    /// A key's messages come all at once. Their positions stand in for their offsets.
    async fn add_key(&mut self, broker: &'a BrokerQueues, key: &str) -> Result<(), Refusal> {
        let found = self.gateway.find_pending(self.call, &[broker], self.topic, key).await?.remove(0).pending;
        let place_of = |message: &PendingMessage| (message.due.0.max(0) as u64, message.position.0);
        let places = Vec::from_iter(found.iter().map(place_of));
        let mut source = self.source_of(broker, found, places)?;
        source.page.make_contiguous().sort_by_key(|listed| listed.place);
        self.sources.push(source);
        Ok(())
    }

    /// Leaves out of a range most or all of what is before the cursor.
    async fn skip_earlier_pages(
        &self,
        broker: &BrokerQueues,
        mut range: LaneRange,
    ) -> Result<LaneRange, Refusal> {
        let Some(after) = self.after else { return Ok(range) };
        let (time, offset) = after.successor_in(broker, range.lane);
        if range.lane == Lane::TIMER {
            range.from = (time, offset);
        } else if range.lane.is_held() {
            range.start = if time > 0 { range.end } else { offset.clamp(range.start, range.end) };
        } else {
            // A level's range is in due order, so the cursor's time is found by halving it.
            let mut end = range.end;
            while end.saturating_sub(range.start) > 2 * TICKETS_PER_SCAN as u64 {
                let middle = range.start.midpoint(end);
                let probe = self.scan(broker, LaneRange { start: middle, end, ..range }).await?;
                match (probe.reached.0.max(0) as u64) < time {
                    true => range.start = probe.rest.map_or(end, |rest| rest.start),
                    false => end = middle,
                }
            }
        }
        Ok(range)
    }

    /// The next `count` messages that pass the filter, or all that are left.
    pub async fn take(&mut self, count: usize, with_details: bool) -> Result<Vec<Listed<'a>>, Refusal> {
        while self.ready.len() < count {
            let missing = count - self.ready.len();
            let at_once = if self.filter.needs_details() { missing.max(DESCRIBED_AT_ONCE) } else { missing };
            let mut candidates = Vec::new();
            while candidates.len() < at_once
                && let Some(listed) = self.next_candidate().await?
            {
                candidates.push(listed);
            }
            if candidates.is_empty() {
                break;
            }
            let is_level_hidden =
                self.filter.level.is_some() && candidates.iter().any(|listed| listed.message.lane.is_held());
            if with_details || self.filter.needs_details() || is_level_hidden {
                self.add_details(&mut candidates).await?;
                candidates.retain(|listed| self.filter.passes_by_details(&listed.message, &listed.details));
            }
            self.ready.extend(candidates);
        }
        Ok(self.ready.drain(..count.min(self.ready.len())).collect())
    }

    /// The next message whose index entry passes the filter.
    async fn next_candidate(&mut self) -> Result<Option<Listed<'a>>, Refusal> {
        // The place of what is held has the time 0, and may pass whatever the end is.
        let end = self.filter.due_before.unwrap_or(Time(i64::MAX)).0.max(1) as u64;
        loop {
            let heads =
                self.sources.iter().enumerate().filter_map(|(index, source)| Some((source.head()?, index)));
            let Some((_, index)) = heads.min().filter(|(head, _)| head.time < end) else { return Ok(None) };
            let source = &mut self.sources[index];
            if let Some(listed) = source.page.pop_front() {
                return Ok(Some(listed));
            }
            let (broker, range) = (source.broker, source.rest.expect("a source with a head has more"));
            let ScanResponse { found, places, reached, rest } = self.scan(broker, range).await?;
            let reached = Place::new(broker, range.lane, reached.0.max(0) as u64, 0);
            self.sources[index] = Source { reached, rest, ..self.source_of(broker, found, places)? };
        }
    }

    /// A source that has only those of these messages which are wanted.
    fn source_of(
        &self,
        broker: &'a BrokerQueues,
        found: Vec<PendingMessage>,
        places: Vec<(u64, u64)>,
    ) -> Result<Source<'a>, Refusal> {
        if found.len() != places.len() {
            return Err(Refusal::new(code::UNSUPPORTED, format!("{} is too old for listings", broker.name)));
        }
        let mut page = VecDeque::new();
        for (message, (time, offset)) in found.into_iter().zip(places) {
            let place = Place::new(broker, message.lane, time, offset);
            if Some(place) > self.after && self.filter.passes_by_entry(&message) {
                page.push_back(Listed { place, broker, message, details: MessageDetails::default() });
            }
        }
        let memory = self.call.connection.memory.reserve(page.len() * (LISTED_BYTES + self.topic.len()))?;
        Ok(Source { broker, page, reached: Place::default(), rest: None, _memory: Some(memory) })
    }

    async fn scan(&self, broker: &BrokerQueues, range: LaneRange) -> Result<ScanResponse, Refusal> {
        let scan = ScanRequest { source: range, topic: Some(self.topic.into()) };
        self.gateway.upstream.query(&broker.target, Purpose::Reports, self.call, request::SCAN, &scan).await
    }

    async fn add_details(&self, candidates: &mut [Listed<'a>]) -> Result<(), Refusal> {
        candidates.sort_by_key(|listed| listed.place.broker);
        let mut start = 0;
        while let Some(first) = candidates.get(start) {
            let (broker, hash) = (first.broker, first.place.broker);
            let end = candidates.partition_point(|listed| listed.place.broker <= hash);
            let end = end.min(start + POSITIONS_PER_REQUEST);
            let positions = candidates[start..end].iter().map(|listed| listed.message.position).collect();
            let described = describe(self.gateway, self.call, broker, positions).await?;
            for (listed, details) in candidates[start..end].iter_mut().zip(described) {
                listed.details = details;
            }
            start = end;
        }
        candidates.sort_by_key(|listed| listed.place);
        Ok(())
    }
}

/// Has a broker read the records at up to `POSITIONS_PER_REQUEST` positions, for their details.
pub async fn describe(
    gateway: &Gateway,
    call: &Call,
    broker: &BrokerQueues,
    positions: Vec<Position>,
) -> Result<Vec<MessageDetails>, Refusal> {
    let details: Vec<MessageDetails> =
        gateway.upstream.query(&broker.target, Purpose::Reports, call, request::DESCRIBE, &positions).await?;
    if details.len() == positions.len() { Ok(details) } else { Err(Refusal::malformed_response()) }
}
