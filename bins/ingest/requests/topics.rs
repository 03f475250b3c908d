//! Finding, creating and changing topics.

use std::ops::Range;

use duemq_model::entry::IndexId;
use duemq_model::lane::Lane;
use duemq_model::limits;
use duemq_model::names::{
    HALF_TOPIC, RETRY_PREFIX, SCHEDULE_TOPIC, TIMER_TOPIC, UNSETTLED_TOPIC, check_topic_name, group_of,
};
use duemq_model::record::Record;
use duemq_model::state::{PERM_INHERIT, PERM_READ, PERM_WRITE, TopicConfig};
use duemq_model::units::Queue;
use duemq_remoting::codes::result;
use duemq_remoting::{Frame, Refusal};

use super::Handled;
use crate::broker::Broker;
use crate::net::Caller;

fn no_such_queue(topic: &str, id: i64, count: u16) -> Refusal {
    Refusal::new(
        result::ERROR,
        format!("the topic {topic} has no queue {id}: it has {count}, numbered from 0"),
    )
}

/// A negative `id` leaves the choice to the broker.
pub(super) fn choose_queue(topic: &TopicConfig, id: i32) -> Result<Queue, Refusal> {
    match u16::try_from(id) {
        _ if id < 0 => Ok(Queue {
            topic: topic.id,
            id: fastrand::u16(..topic.write_queues.min(topic.read_queues).max(1)),
        }),
        Ok(id) if id < topic.queue_count() => Ok(Queue { topic: topic.id, id }),
        _ => Err(no_such_queue(&topic.name, id.into(), topic.queue_count())),
    }
}

impl Broker {
    pub(super) fn known_topic(&self, name: &str) -> Result<&TopicConfig, Refusal> {
        let missing = || Refusal::new(result::NO_SUCH_TOPIC, format!("the topic {name:?} does not exist"));
        self.ledger.state().topics.named(name).ok_or_else(missing)
    }

    /// The queue that a request's fields name.
    pub(super) fn named_queue(&self, frame: &Frame) -> Result<(Queue, &TopicConfig), Refusal> {
        let (name, id) = (frame.text("topic")?, frame.number("queueId")?);
        let topic = self.known_topic(name)?;
        match u16::try_from(id) {
            Ok(id) if id < topic.queue_count() => Ok((Queue { topic: topic.id, id }, topic)),
            _ => Err(no_such_queue(name, id, topic.queue_count())),
        }
    }

    /// As `named_queue`, for a topic that may be one of those that show the lanes.
    pub(super) fn named_index(&self, frame: &Frame) -> Result<IndexId, Refusal> {
        let Some(lanes) = self.lanes_shown_in(frame.text("topic")?) else {
            return Ok(IndexId::Queue(self.named_queue(frame)?.0));
        };
        let (id, count) = (frame.number("queueId")?, lanes.end.0 - lanes.start.0);
        match u8::try_from(id) {
            Ok(id) if id < count => Ok(IndexId::Lane(Lane(lanes.start.0 + id))),
            _ => Err(no_such_queue(frame.text("topic")?, id, count.into())),
        }
    }

    /// One for each of the topic's queues.
    pub(super) fn lanes_shown_in(&self, topic: &str) -> Option<Range<Lane>> {
        let (first, last) = match topic {
            SCHEDULE_TOPIC => {
                (Lane(1), self.ledger.state().lanes_in_use().into_iter().rfind(|lane| lane.is_level())?)
            }
            TIMER_TOPIC => (Lane::TIMER, Lane::TIMER),
            HALF_TOPIC => (Lane::HALF, Lane::HALF),
            _ => return None,
        };
        Some(first..Lane(last.0 + 1))
    }

    /// Creates the topic if it may.
    pub(super) fn queue_for_send(
        &mut self,
        name: &str,
        id: i32,
        queues_if_new: u16,
    ) -> Result<Queue, Refusal> {
        let topics = &self.ledger.state().topics;
        if let Some(topic) = topics.named(name) {
            return choose_queue(topic, id);
        }
        let is_the_brokers = group_of(name).is_some() || name == UNSETTLED_TOPIC;
        if !is_the_brokers && !self.config.auto_create_topics {
            let cause = format!("the topic {name} does not exist, and autoCreateTopicEnable is false");
            return Err(Refusal::new(result::NO_SUCH_TOPIC, cause));
        }
        let queues = match name.strip_prefix(RETRY_PREFIX) {
            Some(group) => self.group(group).map_or(1, |group| group.retry_queues.max(1)),
            None if is_the_brokers => 1,
            None => queues_if_new.clamp(1, self.config.default_queues),
        };
        let topic = TopicConfig::new(topics.next_id(), name, queues);
        // A client that borrowed the template's route for a group's topic picks among four queues.
        let queue = if is_the_brokers { Queue { topic: topic.id, id: 0 } } else { choose_queue(&topic, id)? };
        // Another broker may have room for a producer's topic. A group's topic is of use only here.
        let code = if is_the_brokers { result::OVER_LIMIT } else { result::BROKER_FULL };
        self.store_topic(topic).map_err(|refusal| Refusal { code, ..refusal })?;
        Ok(queue)
    }

    pub(super) fn update_topic(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let name = frame.text("topic")?;
        check_topic_name(name)?;
        let topics = &self.ledger.state().topics;
        let topic = TopicConfig {
            id: topics.named(name).map_or(topics.next_id(), |topic| topic.id),
            name: name.into(),
            read_queues: frame.number("readQueueNums")?,
            write_queues: frame.number("writeQueueNums")?,
            perm: frame.number::<u8>("perm")? & (PERM_READ | PERM_WRITE | PERM_INHERIT),
            sys_flag: frame.optional_number("topicSysFlag")?.unwrap_or(0),
        };
        if !(1..=limits::QUEUES_PER_TOPIC).contains(&topic.queue_count()) {
            let code = if topic.queue_count() == 0 { result::ERROR } else { result::OVER_LIMIT };
            return Err(Refusal::new(code, format!("a topic has 1 to {} queues", limits::QUEUES_PER_TOPIC)));
        }
        self.store_topic(topic)?;
        self.succeed(caller, &[], &[])
    }

    pub fn store_topic(&mut self, topic: TopicConfig) -> Handled {
        let topics = &self.ledger.state().topics;
        let stored = topics.get(topic.id);
        if stored == Some(&topic) {
            return Ok(());
        }
        // Every group can still get its two topics, as a retry that has nowhere to go may be lost.
        let spare = if group_of(&topic.name).is_some() { 2 * limits::GROUPS } else { 0 };
        if stored.is_none() && topics.iter().len() >= limits::TOPICS + spare {
            let cause = format!("the broker has {} topics, which is the limit", limits::TOPICS);
            return Err(Refusal::new(result::OVER_LIMIT, cause));
        }
        let other_queues = topics.queue_count() - usize::from(stored.map_or(0, TopicConfig::queue_count));
        if other_queues + usize::from(topic.queue_count()) > limits::QUEUES + spare {
            let cause = format!("all topics together have at most {} queues", limits::QUEUES);
            return Err(Refusal::new(result::OVER_LIMIT, cause));
        }
        log::info!("the topic {} (id {}) has {} queues", topic.name, topic.id.0, topic.queue_count());
        self.touch_routes();
        self.groups.note_new_topic(&topic.name);
        self.rebalance_subscribers(&topic.name);
        self.append_twice(&Record::Topic(topic));
        Ok(())
    }
}
