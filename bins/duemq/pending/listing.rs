//! The pending messages in due order, merged from the broker's sources a page at a time.

use std::collections::VecDeque;

use anyhow::Result;
use duemq_client::Client;
use duemq_model::admin::{LaneRange, LaneRanges, PendingMessage, ScanRequest, ScanResponse};
use duemq_model::lane::Lane;
use duemq_model::units::{Position, Time};
use duemq_remoting::codes::request;

use crate::context::ask_each;

struct Stream {
    lane: Lane,
    page: VecDeque<PendingMessage>,
    /// Nothing after the page is due before this.
    reached: Time,
    rest: Option<LaneRange>,
}

impl Stream {
    fn head(&self) -> Option<(Time, Position)> {
        let first = self.page.front().map(|pending| (pending.due, pending.position));
        first.or(self.rest.map(|_| (self.reached, Position::default())))
    }
}

pub struct Listing {
    streams: Vec<Stream>,
    topic: Option<String>,
}

impl Listing {
    /// Of what is pending now in these lanes.
    pub fn start(
        client: &mut Client,
        topic: Option<String>,
        lanes: impl Fn(Lane) -> bool,
    ) -> Result<Listing> {
        let LaneRanges { sources } = client.call_json(request::SOURCES, &())?;
        let stream = |source: LaneRange| Stream {
            lane: source.lane,
            page: VecDeque::new(),
            reached: Time(i64::MIN),
            rest: Some(source),
        };
        Ok(Listing {
            streams: sources.into_iter().filter(|source| lanes(source.lane)).map(stream).collect(),
            topic,
        })
    }

    /// Of messages that are known already.
    pub fn of(pending: Vec<PendingMessage>) -> Listing {
        Listing {
            streams: vec![Stream { lane: Lane::TIMER, page: pending.into(), reached: Time(0), rest: None }],
            topic: None,
        }
    }

    /// It may skip those that are not due before `end`.
    pub fn next(&mut self, client: &mut Client, end: Time) -> Result<Option<PendingMessage>> {
        loop {
            let heads = self.streams.iter_mut().filter_map(|stream| Some((stream.head()?, stream)));
            // A brake holds messages in the order in which they were offered, which a late level upsets.
            let heads = heads.filter(|((due, _), stream)| *due < end || stream.lane.is_held());
            let Some((_, stream)) = heads.min_by_key(|(head, _)| *head) else { return Ok(None) };
            if let Some(pending) = stream.page.pop_front() {
                return Ok(Some(pending));
            }
            let scans = stream.rest.map(|source| ScanRequest { source, topic: self.topic.clone() });
            for ScanResponse { found, reached, rest } in ask_each(client, request::SCAN, scans.as_slice())? {
                (stream.page, stream.reached, stream.rest) = (found.into(), reached, rest);
            }
        }
    }
}
