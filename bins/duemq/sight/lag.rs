//! What has reached its queues and is not consumed.

use std::collections::{BTreeMap, BTreeSet};

use duemq_model::entry::IndexId;
use duemq_model::names::{DEAD_LETTER_PREFIX, TRACE_TOPIC};
use duemq_model::units::{Queue, Time, TopicId};
use duemq_store::index::Index;

use super::Sight;

pub struct Lag<'a> {
    /// `None` if no group has an offset in the topic.
    pub group: Option<&'a str>,
    pub topic: &'a str,
    pub messages: u64,
    /// When the first of them reached its queue.
    pub oldest: Option<Time>,
}

impl Sight {
    /// One for each group and topic in which it has an offset, and one for each topic that nobody reads.
    pub fn lags(&self) -> Vec<Lag<'_>> {
        let read: BTreeSet<_> = self
            .state
            .offsets
            .iter()
            .flat_map(|(group, offsets)| offsets.keys().map(move |queue| (queue.topic, group.as_str())))
            .collect();
        let topics_read: BTreeSet<_> = read.iter().map(|&(topic, _)| topic).collect();
        let unread = self.state.topics.iter().map(|topic| &topic.config).filter(|topic| {
            !topics_read.contains(&topic.id)
                && !topic.name.starts_with(DEAD_LETTER_PREFIX)
                && topic.name != TRACE_TOPIC
        });
        read.into_iter()
            .map(|(topic, group)| self.lag(topic, Some(group)))
            .chain(unread.map(|topic| self.lag(topic.id, None)))
            .collect()
    }

    fn lag<'a>(&'a self, topic: TopicId, group: Option<&'a str>) -> Lag<'a> {
        let unread = |queue: Queue| {
            let span = self.state.topics.span(queue);
            let first = group.and_then(|group| self.state.offset(group, queue)).unwrap_or(0).max(span.start);
            (span.end.saturating_sub(first), queue, first)
        };
        let queues: Vec<_> =
            self.state.topics.queues(topic).map(unread).filter(|&(count, ..)| count > 0).collect();
        let time = |&(_, queue, first): &(u64, Queue, u64)| {
            Some(Index { store: self.log.store(), id: IndexId::Queue(queue) }.entry(first).ok()??.time)
        };
        Lag {
            group,
            topic: self.topic_name(topic),
            messages: queues.iter().map(|&(count, ..)| count).sum(),
            oldest: queues.iter().filter_map(time).min(),
        }
    }

    /// By group, for those that have or had any.
    pub fn dead_letters(&self) -> BTreeMap<&str, u64> {
        let count = |topic| self.state.topics.queues(topic).map(|queue| self.state.count_in(queue)).sum();
        let topics = self.state.topics.iter().map(|topic| &topic.config);
        topics
            .filter_map(|topic| Some((topic.name.strip_prefix(DEAD_LETTER_PREFIX)?, count(topic.id))))
            .collect()
    }
}
