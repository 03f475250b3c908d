//! Listing what is pending. The broker gives each stretch of a lane a page at a time, and the client merges them.

use duemq_model::access::Perm;
use duemq_model::admin::{LaneRange, LaneRanges, PendingMessage, ScanRequest, ScanResponse};
use duemq_model::entry::{IndexId, Parked};
use duemq_model::lane::Lane;
use duemq_model::link::{Job, Outcome};
use duemq_model::units::{Time, TopicId};
use duemq_remoting::Frame;

use super::Handled;
use super::tickets::few;
use crate::broker::Broker;
use crate::net::Caller;
use crate::waiting::Ask;

impl Broker {
    pub(super) fn list_sources(&mut self, caller: Caller) -> Handled {
        self.succeed_with_json(caller, &LaneRanges { sources: self.sources() })
    }

    pub(super) fn sources(&self) -> Vec<LaneRange> {
        let runs = self
            .ledger
            .state()
            .lanes
            .iter()
            .filter(|&(&lane, _)| lane != Lane::HALF)
            .flat_map(|(&lane, state)| state.runs().map(move |run| (lane, run)));
        runs.map(|(lane, run)| LaneRange { lane, start: run.start, end: run.end, from: (0, 0) }).collect()
    }

    pub(super) fn scan(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let ScanRequest { mut source, topic } = frame.json_body()?;
        let grant = self.grant(caller);
        topic.as_ref().map_or_else(|| grant.every_topic(), |topic| grant.topic(topic, Perm::BOTH))?;
        let topic = topic.map(|name| self.known_topic(&name).map(|topic| topic.id)).transpose()?;
        source.end = source.end.min(self.ledger.state().next_ticket(source.lane).offset);
        self.defer(caller, Ask::Scan { source, topic })
    }

    /// `None` if nothing in it is open.
    pub(super) fn scan_job(&self, source: &LaneRange, topic: Option<TopicId>) -> Option<Job> {
        let (state, LaneRange { lane, from, .. }) = (self.ledger.state(), *source);
        let open = state.lanes.get(&lane)?;
        let first = open.first_open_from(source.start).filter(|&first| first < source.end)?;
        let offsets = if lane == Lane::TIMER {
            open.start..self.indexing.end(IndexId::Lane(lane))
        } else {
            first..source.end
        };
        Some(Job::Scan { lane, offsets, from, sweeps: state.sweeps.clone(), topic })
    }

    pub(super) fn answer_scan(
        &mut self,
        caller: Caller,
        source: LaneRange,
        found: &[Parked],
        last: Option<Parked>,
    ) {
        let state = self.ledger.state();
        let is_pending = |parked: &&Parked| {
            parked.ticket.offset < source.end
                && state.is_open(parked.ticket)
                && state.topics.get(parked.entry.queue.topic).is_some()
        };
        let scanned = ScanResponse {
            found: found.iter().filter(is_pending).map(|parked| self.describe_ticket(parked)).collect(),
            reached: last.map_or(Time(i64::MAX), |last| last.entry.time),
            rest: source.after(last),
        };
        let _ = self.succeed_with_json(caller, &scanned);
    }

    pub(super) fn describe(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let (grant, positions) = (self.grant(caller), few(frame.json_body()?)?);
        self.read(caller, frame.code, Job::Describe(positions.clone()), move |broker, outcome| {
            broker.check_positions(&grant, &positions, Perm::BOTH)?;
            match outcome {
                Outcome::Described(details) => broker.succeed_with_json(caller, &details),
                _ => unreachable!("that is what the job gives"),
            }
        })
    }

    pub(super) fn describe_ticket(&self, &Parked { ticket, entry }: &Parked) -> PendingMessage {
        let topic = self
            .ledger
            .state()
            .topics
            .get(entry.queue.topic)
            .map(|topic| topic.name.clone())
            .unwrap_or_default();
        PendingMessage {
            position: entry.position,
            lane: ticket.lane,
            due: entry.time,
            topic,
            queue: entry.queue.id,
            tag_hash: entry.tag_hash,
        }
    }
}
