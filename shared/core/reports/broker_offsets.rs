//! The report on the offsets of all groups, which `mqadmin brokerConsumeStats` prints.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use duemq_model::entry::IndexId;
use duemq_model::limits;
use duemq_model::link::ENTRIES_PER_JOB;
use duemq_model::state::TopicConfig;
use duemq_model::units::{Queue, Time};

use super::groups::{first_group, topics_of};
use super::rows::{Report, Rows};
use crate::consume::GroupRegistry;
use crate::context::{Budget, Context};
use crate::error::{Error, Limit};
use crate::reads::{ReadPurpose, Reads};
use crate::reply::{GroupProgress, QueueProgress, ReportKind, TopicProgress};
use crate::session::Caller;
use crate::statistics::Flow;

/// An index, and an offset in it.
type Entry = (IndexId, u64);

/// Gathers some groups, has delivery read the times of the last messages that they have consumed, and goes on.
pub struct BrokerOffsetsQuery {
    only_ordered_topics: bool,
    /// Where the groups begin that are still to be gathered. `None` after the last.
    next_group: Option<Bound<String>>,
    groups: Vec<GroupProgress>,
    /// The topics and the queues in `groups`.
    row_count: usize,
    unasked: BTreeSet<Entry>,
    /// What delivery is reading, in order.
    asked: Vec<Entry>,
    times: BTreeMap<Entry, Time>,
}

impl BrokerOffsetsQuery {
    pub fn new(only_ordered_topics: bool) -> BrokerOffsetsQuery {
        BrokerOffsetsQuery {
            only_ordered_topics,
            next_group: Some(Bound::Unbounded),
            groups: Vec::new(),
            row_count: 0,
            unasked: BTreeSet::new(),
            asked: Vec::new(),
            times: BTreeMap::new(),
        }
    }

    /// About what the query takes in memory.
    pub fn bytes(&self) -> usize {
        256 * self.row_count
    }

    /// Returns the report once it is whole. Until then, the query waits in `reads`.
    pub fn advance(
        mut self,
        context: &mut Context,
        consumers: &GroupRegistry,
        reads: &mut Reads,
        caller: Caller,
    ) -> Result<Option<Report>, Error> {
        let mut budget = Budget::default();
        while self.unasked.len() < ENTRIES_PER_JOB
            && let Some(from) = &self.next_group
            && !budget.is_spent(context)
        {
            let name = first_group(context.state(), consumers, from.as_ref().map(String::as_str)).cloned();
            if let Some(name) = &name {
                self.gather(context, consumers, name)?;
            }
            self.next_group = name.map(Bound::Excluded);
        }
        if self.next_group.is_none() && self.unasked.is_empty() {
            return Ok(Some(self.into_report()));
        }
        self.asked = std::iter::from_fn(|| self.unasked.pop_first()).take(ENTRIES_PER_JOB).collect();
        reads.read_times(context, caller, self.asked.clone(), ReadPurpose::BrokerOffsets(self))?;
        Ok(None)
    }

    fn gather(&mut self, context: &Context, consumers: &GroupRegistry, group: &str) -> Result<(), Limit> {
        let mut topics = Vec::new();
        for topic in topics_of(context.state(), consumers, group) {
            if topic.is_ordered() || !self.only_ordered_topics {
                topics.push(self.gather_topic(context, group, topic));
            }
            if self.row_count > limits::QUEUES_PER_REPORT {
                return Err(Limit::QueuesOfAllGroups);
            }
        }
        if !topics.is_empty() {
            self.groups.push(GroupProgress { group: group.into(), topics });
        }
        Ok(())
    }

    fn gather_topic(&mut self, context: &Context, group: &str, topic: &TopicConfig) -> TopicProgress {
        let state = context.state();
        let progress_in = |queue| QueueProgress {
            queue,
            end: state.topics.span(queue).end,
            committed: state.offset(group, queue),
            last_consumed: None,
        };
        let queues = Vec::from_iter(state.queues_read_by(group, topic).map(progress_in));
        self.row_count += 1 + queues.len();
        let is_needed = |entry: &Entry| {
            let &(index, offset) = entry;
            context.visible(index).contains(&offset) && !self.times.contains_key(entry)
        };
        let last_entries = queues.iter().filter_map(|queue| last_consumed(queue.queue, queue.committed));
        self.unasked.extend(last_entries.filter(is_needed));
        let per_second = context.statistics.per_second(context.monotonic, Flow::DeliveredTo(topic.id, group));
        TopicProgress { topic: topic.name.clone(), per_second, queues }
    }

    /// Delivery keeps the order of the entries, but names no offsets and leaves out what it cannot read.
    /// So an index gets its times only if all of them have come.
    pub fn take_times(&mut self, times: &[(IndexId, Time)]) {
        let found = times.chunk_by(|one, other| one.0 == other.0);
        let found: BTreeMap<_, _> = found.map(|of_index| (of_index[0].0, of_index)).collect();
        for entries in self.asked.chunk_by(|one, other| one.0 == other.0) {
            if let Some(times) = found.get(&entries[0].0).filter(|times| times.len() == entries.len()) {
                self.times.extend(entries.iter().zip(*times).map(|(&entry, &(_, time))| (entry, time)));
            }
        }
    }

    fn into_report(mut self) -> Report {
        let mut total_lag = 0;
        let topics = self.groups.iter_mut().flat_map(|group| &mut group.topics);
        for queue in topics.flat_map(|topic| &mut topic.queues) {
            let entry = last_consumed(queue.queue, queue.committed);
            queue.last_consumed = entry.and_then(|entry| self.times.get(&entry).copied());
            total_lag += queue.end.saturating_sub(queue.committed.unwrap_or(0));
        }
        Report::new(ReportKind::BrokerOffsets { total_lag }, Rows::GroupProgress(self.groups.into_iter()))
    }
}

fn last_consumed(queue: Queue, committed: Option<u64>) -> Option<Entry> {
    Some((IndexId::Queue(queue), committed?.checked_sub(1)?))
}
