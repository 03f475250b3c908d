//! Finds when the first and the last of each topic's pending messages are due.

use std::io;

use duemq_model::admin::{DueSpan, DueSpans};
use duemq_model::entry::Parked;
use duemq_model::lane::Lane;
use duemq_model::state::{LaneEnds, State};
use duemq_model::units::{Monotonic, TopicId};

use super::by_topic::Source;
use super::{TicketsByTopic, TopicQuery};
use crate::Log;

/// The spans of one topic or of all. `state` has to know the tickets, and `indexed` are the ends of the lanes'
/// indexes. There are no spans while the runs or the indexes are rebuilt.
pub fn find_due_spans(
    log: &Log,
    state: &State,
    indexed: &LaneEnds,
    only: Option<TopicId>,
) -> io::Result<DueSpans> {
    let mut tickets = TicketsByTopic::default();
    let mut spans = DueSpans::new();
    for (&lane, open) in state.lanes.iter().filter(|&(&lane, _)| lane != Lane::HALF) {
        let Some(first_open) = open.first_open() else { continue };
        if !tickets.follow(log, lane, first_open..indexed.of(lane), Monotonic::default())? {
            return Ok(DueSpans::new());
        }
        // Each of these ranges is in due order.
        let ranges = TopicQuery::places_of(lane, open.runs());
        tickets.visit_topics(lane, only, &ranges, &state.sweeps, |topic, source, numbers| {
            let Some(first) = find_open(source, state, numbers.clone())? else { return Ok(()) };
            let last = find_open(source, state, numbers.rev())?.unwrap_or(first);
            for due in [first, last].map(|parked| state.due_time(&parked)) {
                let span = spans.entry(topic).or_insert(DueSpan { next: due, last: due });
                *span = DueSpan { next: span.next.min(due), last: span.last.max(due) };
            }
            Ok(())
        })?;
    }
    Ok(spans)
}

fn find_open(
    source: &mut Source,
    state: &State,
    numbers: impl Iterator<Item = u64>,
) -> io::Result<Option<Parked>> {
    for number in numbers {
        let parked = source.get(number)?;
        if state.is_open(parked.ticket) {
            return Ok(Some(parked));
        }
    }
    Ok(None)
}
