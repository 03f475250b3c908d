//! Topics, and where each of their queues starts and ends.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::limits;
use crate::record::codec::{Field, get, put_list, stored_as_fields};
use crate::units::{Queue, TopicId};

/// The permission bit that lets a topic be the template of new ones.
pub const PERM_INHERIT: u8 = 1;
/// The permission bit that lets producers send.
pub const PERM_WRITE: u8 = 2;
/// The permission bit that lets consumers pull.
pub const PERM_READ: u8 = 4;

/// With its id after it, the name of a topic whose own name is lost to damage.
const LOST_NAME_PREFIX: &str = "DUEMQ_RECOVERED_";

/// The settings of one topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicConfig {
    pub id: TopicId,
    pub name: String,
    pub read_queues: u16,
    pub write_queues: u16,
    /// A combination of the `PERM_` bits.
    pub perm: u8,
    /// RocketMQ's `topicSysFlag`. Bits that RocketMQ does not use hold the `MessageType` and `ORDERED_FLAG`.
    pub sys_flag: i32,
}
stored_as_fields!(TopicConfig { id, read_queues, write_queues, perm, sys_flag, name });

impl TopicConfig {
    /// The bit of `sys_flag` for RocketMQ's mark `order`, by which admin tools tell ordered topics from others.
    pub const ORDERED_FLAG: i32 = 1 << 27;

    /// A topic that can be read and written, with the same number of queues for both.
    pub fn new(id: TopicId, name: &str, queues: u16) -> TopicConfig {
        let perm = PERM_READ | PERM_WRITE;
        TopicConfig { id, name: name.into(), read_queues: queues, write_queues: queues, perm, sys_flag: 0 }
    }

    pub fn is_ordered(&self) -> bool {
        self.sys_flag & TopicConfig::ORDERED_FLAG != 0
    }

    pub fn set_ordered(&mut self, is_ordered: bool) {
        self.sys_flag &= !TopicConfig::ORDERED_FLAG;
        if is_ordered {
            self.sys_flag |= TopicConfig::ORDERED_FLAG;
        }
    }

    /// The number of queues that can be read or written.
    pub fn queue_count(&self) -> u16 {
        self.read_queues.max(self.write_queues)
    }
}

/// A topic's settings, and the offsets of its queues.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topic {
    pub config: TopicConfig,
    /// The offsets of each queue, up to the highest that ever held a message, even if the topic has shrunk.
    spans: Vec<Range<u64>>,
}
stored_as_fields!(Topic { config, spans });

impl Topic {
    /// Its queues, with those that it had before it shrank.
    pub fn queues(&self) -> impl Iterator<Item = Queue> + use<> {
        let topic = self.config.id;
        (0..self.config.queue_count().max(self.spans.len() as u16)).map(move |id| Queue { topic, id })
    }
}

/// All topics, by id and by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Topics {
    by_id: BTreeMap<TopicId, Topic>,
    ids: FxHashMap<String, TopicId>,
    /// Also counts deleted topics, as an id is never used twice.
    highest_id: TopicId,
    /// The number of queues of all topics together.
    queue_count: usize,
}

impl Topics {
    /// The topic of this name.
    #[inline]
    pub fn named(&self, name: &str) -> Option<&TopicConfig> {
        self.get(*self.ids.get(name)?)
    }

    /// The topic with this id.
    #[inline]
    pub fn get(&self, id: TopicId) -> Option<&TopicConfig> {
        self.by_id.get(&id).map(|topic| &topic.config)
    }

    /// All topics, in the order of their ids.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Topic> {
        self.by_id.values()
    }

    /// The first topic with this id or a higher one.
    pub fn first_from(&self, id: TopicId) -> Option<&Topic> {
        self.by_id.range(id..).next().map(|(_, topic)| topic)
    }

    /// The number of queues of all topics together.
    pub fn queue_count(&self) -> usize {
        self.queue_count
    }

    /// The id that the next new topic gets.
    pub fn next_id(&self) -> TopicId {
        TopicId(self.highest_id.0 + 1)
    }

    /// A queue's offsets, from the oldest that has not expired to the next that will be given out.
    #[inline]
    pub fn span(&self, queue: Queue) -> Range<u64> {
        let spans = self.by_id.get(&queue.topic).map_or(&[][..], |topic| &topic.spans);
        spans.get(usize::from(queue.id)).cloned().unwrap_or(0..0)
    }

    pub(super) fn configure(&mut self, config: TopicConfig) {
        let spans = self.take(config.id).map_or_else(Vec::new, |topic| topic.spans);
        self.insert(Topic { config, spans });
    }

    fn insert(&mut self, topic: Topic) {
        let id = topic.config.id;
        self.take(id);
        // Two ids have one name only if damage took the record that deleted the older topic.
        if let Some(replaced) = self.ids.insert(topic.config.name.clone(), id).filter(|&old| old != id) {
            self.take(replaced);
        }
        self.queue_count += usize::from(topic.config.queue_count());
        self.highest_id = self.highest_id.max(id);
        self.by_id.insert(id, topic);
    }

    fn take(&mut self, id: TopicId) -> Option<Topic> {
        let topic = self.by_id.remove(&id)?;
        self.queue_count -= usize::from(topic.config.queue_count());
        Some(topic)
    }

    /// Returns the topic's name.
    pub(super) fn remove(&mut self, id: TopicId) -> Option<String> {
        let name = self.take(id)?.config.name;
        self.ids.remove(&name);
        Some(name)
    }

    /// The topic's queues, or none if there is no such topic.
    pub fn queues(&self, id: TopicId) -> impl Iterator<Item = Queue> + use<> {
        self.by_id.get(&id).map(Topic::queues).into_iter().flatten()
    }

    /// Whether damage has cost any topic its name.
    pub fn has_lost_names(&self) -> bool {
        self.iter().any(|topic| topic.config.name.starts_with(LOST_NAME_PREFIX))
    }

    /// Notes that a topic has had this id, even if its record is lost, so that no other topic gets it.
    pub fn retire_id(&mut self, id: TopicId) {
        self.highest_id = self.highest_id.max(id);
    }

    /// Makes sure that the queue has a topic, under a made-up name if the topic's own record is lost.
    pub(super) fn vouch_for(&mut self, queue: Queue) {
        if !self.by_id.contains_key(&queue.topic) {
            self.span_mut(queue);
        }
    }

    /// Notes that `offset` is taken.
    pub fn fill(&mut self, queue: Queue, offset: u64) {
        let span = self.span_mut(queue);
        span.end = span.end.max(offset + 1);
    }

    pub(super) fn trim(&mut self, queue: Queue, start: u64) {
        let span = self.span_mut(queue);
        *span = start..span.end.max(start);
    }

    fn span_mut(&mut self, queue: Queue) -> &mut Range<u64> {
        if !self.by_id.contains_key(&queue.topic) {
            // Damage took the topic's own records. Its messages stay readable under a new name.
            let name = format!("{LOST_NAME_PREFIX}{}", queue.topic.0);
            log::error!("a topic's name is lost to damage in the log; its messages are in {name}");
            self.configure(TopicConfig::new(queue.topic, &name, limits::QUEUES_PER_TOPIC));
        }
        let spans = &mut self.by_id.get_mut(&queue.topic).expect("it was just checked").spans;
        let slot = usize::from(queue.id);
        if spans.len() <= slot {
            spans.resize(slot + 1, 0..0);
        }
        &mut spans[slot]
    }

    pub(super) fn assert_consistent(&self) {
        let queue_count: usize = self.iter().map(|topic| usize::from(topic.config.queue_count())).sum();
        assert_eq!(self.queue_count, queue_count, "the count of queues has drifted");
    }
}

impl Field<'_> for Topics {
    fn put(&self, out: &mut Vec<u8>) {
        self.highest_id.put(out);
        put_list(self.iter(), out);
    }

    #[inline]
    fn get(input: &mut &[u8]) -> Option<Topics> {
        let mut topics = Topics { highest_id: get(input)?, ..Topics::default() };
        for topic in get::<Vec<Topic>>(input)? {
            topics.insert(topic);
        }
        Some(topics)
    }
}
