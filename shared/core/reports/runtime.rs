//! The report on the broker as a whole, which `mqadmin brokerStatus` prints.

use std::time::Duration;

use duemq_model::entry::IndexId;
use duemq_model::lane::Lane;
use duemq_model::link::ENTRIES_PER_JOB;
use duemq_model::metrics::Counter;
use duemq_model::units::{Monotonic, Time, TopicId};

use crate::context::{Context, Handled};
use crate::reads::{ReadPurpose, Reads};
use crate::reply::{Reply, RuntimeReport};
use crate::session::Caller;

/// The report matters more than the time of the oldest message, so the search for that is given up after this long.
const SEARCH_TIME: Duration = Duration::from_secs(1);

/// A report that waits for the times of the queues' first messages, which delivery reads a page at a time.
pub struct RuntimeQuery {
    next_topic: TopicId,
    earliest: Option<Time>,
    give_up_at: Monotonic,
}

impl RuntimeQuery {
    pub fn start(context: &mut Context, reads: &mut Reads, caller: Caller) -> Handled {
        let give_up_at = context.monotonic + SEARCH_TIME;
        RuntimeQuery { next_topic: TopicId::default(), earliest: None, give_up_at }
            .read_page(context, reads, caller)
    }

    /// `times` is `None` if delivery has not answered.
    pub fn take_page(
        mut self,
        context: &mut Context,
        reads: &mut Reads,
        caller: Caller,
        times: Option<Vec<(IndexId, Time)>>,
    ) -> Handled {
        let Some(times) = times.filter(|_| context.monotonic < self.give_up_at) else {
            return respond(context, caller, None);
        };
        self.earliest = times.into_iter().map(|(_, time)| time).chain(self.earliest).min();
        self.read_page(context, reads, caller)
    }

    fn read_page(mut self, context: &mut Context, reads: &mut Reads, caller: Caller) -> Handled {
        let mut entries = Vec::new();
        while let Some(topic) = context.state().topics.first_from(self.next_topic) {
            let first_of = |index| Some((index, context.visible(index).next()?));
            let firsts = Vec::from_iter(topic.queues().map(IndexId::Queue).filter_map(first_of));
            if !entries.is_empty() && entries.len() + firsts.len() > ENTRIES_PER_JOB {
                break;
            }
            entries.extend(firsts);
            self.next_topic = TopicId(topic.config.id.0 + 1);
        }
        if entries.is_empty() {
            return respond(context, caller, self.earliest);
        }
        reads.read_times(context, caller, entries, ReadPurpose::Runtime(self))
    }
}

fn respond(context: &mut Context, caller: Caller, earliest_message: Option<Time>) -> Handled {
    context.statistics.sample(context.monotonic);
    let state = context.state();
    let committed = context.journal.committed();
    let levels = state.lanes.iter().filter(|(lane, _)| lane.is_level());
    let started_millis = context.metrics.get(Counter::StartedMillis);
    let report = RuntimeReport {
        started_millis,
        uptime: context.time.since(Time::from_millis(started_millis as i64)),
        traffic: context.statistics.report(context.monotonic),
        refused_sends: context.metrics.get(Counter::RefusedSends),
        is_write_permission_wiped: *context.is_write_permission_wiped,
        disk: context.journal.disk().clone(),
        committed,
        unsynced_bytes: context.journal.dirty_bytes(),
        unindexed_bytes: context.journal.bytes_between(context.indexes.indexed(), committed),
        earliest_message,
        pending_messages: state.pending() - state.pending_in(Lane::HALF),
        pending_timers: state.pending_in(Lane::TIMER),
        open_transactions: state.pending_in(Lane::HALF),
        levels: levels
            .map(|(&lane, tickets)| (lane, tickets.first_open().unwrap_or(tickets.end)..tickets.end))
            .collect(),
    };
    context.succeed(caller, Reply::Runtime(Box::new(report)))
}
