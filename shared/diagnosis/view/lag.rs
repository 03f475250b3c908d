//! What has reached its queues and is not consumed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use duemq_model::entry::IndexId;
use duemq_model::names::{DEAD_LETTER_PREFIX, RETRY_PREFIX, TRACE_TOPIC};
use duemq_model::units::TopicId;

use super::store_view::StoreView;

/// How far one group is behind in one topic.
pub struct TopicLag<'a> {
    /// `None` if no group is known to read the topic.
    pub group: Option<&'a str>,
    pub topic: &'a str,
    pub messages: u64,
    /// Of those, the ones with open leases.
    pub leased: u64,
    /// How long the oldest of those messages has been in its queue.
    pub age: Option<Duration>,
}

impl StoreView {
    /// One lag for each group and topic that it is known to read, and one for each topic that nobody reads.
    ///
    /// A group reads the topics in which it has an offset or a lease, and its own retries.
    pub fn lags(&self) -> Vec<TopicLag<'_>> {
        let mut readers = BTreeSet::new();
        for (group, offsets) in &self.state.offsets {
            readers.extend(offsets.keys().map(|queue| (queue.topic, group.as_str())));
        }
        readers.extend(self.state.leases.iter().map(|(group, queue, _)| (queue.topic, group)));
        for topic in self.state.topics.iter().map(|topic| &topic.config) {
            readers.extend(topic.name.strip_prefix(RETRY_PREFIX).map(|group| (topic.id, group)));
        }
        let mut lags: Vec<_> = readers.iter().map(|&(topic, group)| self.lag(topic, Some(group))).collect();

        let read_topics: BTreeSet<_> = readers.iter().map(|&(topic, _)| topic).collect();
        for topic in self.state.topics.iter().map(|topic| &topic.config) {
            let needs_no_reader = topic.name.starts_with(DEAD_LETTER_PREFIX) || topic.name == TRACE_TOPIC;
            if !read_topics.contains(&topic.id) && !needs_no_reader {
                lags.push(self.lag(topic.id, None));
            }
        }
        lags
    }

    /// The lag of one group in one topic. Without an offset, all of the topic's messages count.
    pub fn lag<'a>(&'a self, topic: TopicId, group: Option<&'a str>) -> TopicLag<'a> {
        let mut lag = TopicLag { group, topic: self.topic_name(topic), messages: 0, leased: 0, age: None };
        for queue in self.state.topics.queues(topic) {
            let offsets = self.state.topics.span(queue);
            let committed = group.and_then(|group| self.state.offset(group, queue));
            let first_unread = committed.unwrap_or(0).max(offsets.start);
            if first_unread >= offsets.end {
                continue;
            }
            lag.messages += group.map_or(offsets.end - first_unread, |group| self.state.lag(group, queue));
            let leases = group.and_then(|group| self.state.leases.get(group, queue));
            lag.leased += leases.map_or(0, |leases| leases.open_count() as u64);
            if let Ok(Some(entry)) = self.index(IndexId::Queue(queue)).entry(first_unread) {
                lag.age = lag.age.max(Some(self.now.since(entry.time)));
            }
        }
        lag
    }

    /// The number of dead letters of each group that has or had any.
    pub fn dead_letter_counts(&self) -> BTreeMap<&str, u64> {
        let mut counts = BTreeMap::new();
        for topic in self.state.topics.iter().map(|topic| &topic.config) {
            if let Some(group) = topic.name.strip_prefix(DEAD_LETTER_PREFIX) {
                let queues = self.state.topics.queues(topic.id);
                counts.insert(group, queues.map(|queue| self.state.count_in(queue)).sum());
            }
        }
        counts
    }
}
