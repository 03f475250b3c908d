//! Listing what is pending.
//! The broker gives each range of a lane a page at a time, and the client merges them.

use duemq_model::admin::{LaneRange, POSITIONS_PER_REQUEST, PendingMessage, ScanRequest, ScanResponse};
use duemq_model::entry::{IndexId, Parked};
use duemq_model::lane::Lane;
use duemq_model::link::Job;
use duemq_model::sorted::{Item, Key};
use duemq_model::state::State;
use duemq_model::units::{Position, Time, TopicId};

use crate::context::{Context, Handled};
use crate::error::Error;
use crate::metadata::topics;
use crate::reads::{PendingRequest, ReadPurpose, Reads};
use crate::reply::Reply;
use crate::session::Caller;

/// The ranges that hold every pending message but the open transactions.
pub fn lane_ranges(state: &State) -> Vec<LaneRange> {
    let lanes = state.lanes.iter().filter(|&(&lane, _)| lane != Lane::HALF);
    let ranges = lanes.flat_map(|(&lane, tickets)| {
        tickets.runs().map(move |run| LaneRange { lane, start: run.start, end: run.end, from: (0, 0) })
    });
    ranges.collect()
}

pub fn scan(context: &mut Context, reads: &mut Reads, caller: Caller, request: ScanRequest) -> Handled {
    let state = context.state();
    let topic = match &request.topic {
        Some(name) => Some(topics::find(state, name)?.id),
        None => None,
    };
    let mut range = request.source;
    range.end = range.end.min(state.next_ticket(range.lane).offset);
    reads.suspend(context, caller, PendingRequest::Scan { range, topic })
}

/// Whether the dispatcher has written every entry of the range.
pub fn is_indexed(context: &Context, range: &LaneRange) -> bool {
    context.indexes.end(IndexId::Lane(range.lane)) >= range.end
}

/// The job that reads the next page of a range. `None` if no ticket in it is open.
pub fn scan_job(context: &Context, range: &LaneRange, topic: Option<TopicId>) -> Option<Job> {
    let state = context.state();
    let lane = range.lane;
    let has_none = |topic| {
        state.exact_accounts().is_some_and(|accounts| accounts.holdings(topic).pending.messages() == 0)
    };
    if topic.is_some_and(has_none) {
        return None;
    }
    let tickets = state.lanes.get(&lane)?;
    let first_open = tickets.first_open_from(range.start).filter(|&first| first < range.end)?;
    let offsets = match lane {
        Lane::TIMER => tickets.start..context.indexes.end(IndexId::Lane(lane)),
        _ => first_open..range.end,
    };
    let sweeps = state.sweeps.clone();
    let is_first_page_of_timers = lane == Lane::TIMER && topic.is_none() && range.from == Key::default();
    Some(match is_first_page_of_timers.then(|| few_topics_with_pending(state)).flatten() {
        Some(topics) => Job::ScanTimersOf { topics, indexed: offsets, sweeps },
        None => Job::Scan { lane, offsets, from: range.from, sweeps, topic },
    })
}

/// The topics that have pending messages, if they are known and few. A listing that reads only those does not have
/// to pass the timers of a topic that was deleted or cancelled just now.
fn few_topics_with_pending(state: &State) -> Option<Vec<TopicId>> {
    const FEW: usize = 64;
    let accounts = state.exact_accounts()?.iter();
    let with_pending =
        accounts.filter(|(_, account)| account.holdings.pending.messages() > 0).map(|(topic, _)| topic);
    let topics: Vec<_> =
        with_pending.filter(|&topic| state.topics.get(topic).is_some()).take(FEW + 1).collect();
    (topics.len() <= FEW).then_some(topics)
}

/// Responds with those of a page's tickets that are still pending.
/// `last` is the last ticket that delivery examined.
pub fn finish_scan(
    context: &Context,
    caller: Caller,
    range: LaneRange,
    found: &[Parked],
    last: Option<Parked>,
) -> Handled {
    let state = context.state();
    let is_pending = |parked: &&Parked| {
        parked.ticket.offset < range.end
            && state.is_open(parked.ticket)
            && state.topics.get(parked.entry.queue.topic).is_some()
    };
    let page = ScanResponse {
        found: found.iter().filter(is_pending).map(|parked| pending_message(state, parked)).collect(),
        places: found.iter().filter(is_pending).map(Parked::key).collect(),
        reached: last.map_or(Time(i64::MAX), |last| last.entry.time),
        rest: range.after(last),
    };
    context.succeed(caller, Reply::Scanned(page))
}

/// Has delivery read what only the messages' own records tell, such as their keys.
pub fn describe(
    context: &mut Context,
    reads: &mut Reads,
    caller: Caller,
    positions: Vec<Position>,
) -> Handled {
    check_position_count(&positions)?;
    let job = Job::Describe(positions.clone());
    let purpose = ReadPurpose::Describe { principal: context.principal(caller), positions };
    reads.read(context, caller, job, purpose)
}

pub fn check_position_count(positions: &[Position]) -> Handled {
    if positions.len() > POSITIONS_PER_REQUEST { Err(Error::TooManyPositions) } else { Ok(()) }
}

/// A ticket as a listing shows it.
pub fn pending_message(state: &State, parked: &Parked) -> PendingMessage {
    let Parked { ticket, entry } = parked;
    let due = state.due_time(parked);
    PendingMessage {
        position: entry.position,
        lane: ticket.lane,
        due,
        topic: state.topics.get(entry.queue.topic).map(|topic| topic.name.clone()).unwrap_or_default(),
        queue: entry.queue.id,
        tag_hash: entry.tag_hash,
        holds: state.holds_on(parked),
        is_postponed: due != entry.time,
    }
}
