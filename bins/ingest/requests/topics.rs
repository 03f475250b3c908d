//! Finding, creating and changing topics.

use duemq::limits;
use duemq::log::Record;
use duemq::state::{PERM_INHERIT, PERM_READ, PERM_WRITE, TopicConfig};
use duemq::units::Queue;
use duemq::wire::codes::result;
use duemq::wire::names::check_topic_name;
use duemq::wire::{Frame, Refusal};

use super::Handled;
use crate::broker::Broker;
use crate::net::Caller;

fn no_such_queue(topic: &str, id: i64, count: u16) -> Refusal {
    Refusal::new(
        result::ERROR,
        format!("the topic {topic} has no queue {id}: it has {count}, numbered from 0"),
    )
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

    /// Creates the topic if it may. A negative `id` leaves the choice to the broker.
    pub(super) fn queue_for_send(
        &mut self,
        name: &str,
        id: i32,
        queues_if_new: u16,
    ) -> Result<Queue, Refusal> {
        let choose = |topic: &TopicConfig| match u16::try_from(id) {
            _ if id < 0 => Ok(Queue { topic: topic.id, id: fastrand::u16(..topic.write_queues.max(1)) }),
            Ok(id) if id < topic.queue_count() => Ok(Queue { topic: topic.id, id }),
            _ => Err(no_such_queue(name, id.into(), topic.queue_count())),
        };
        let topics = &self.ledger.state().topics;
        if let Some(topic) = topics.named(name) {
            return choose(topic);
        }
        let is_a_groups = super::send::is_a_groups(name);
        if !is_a_groups && !self.config.auto_create_topics {
            let cause = format!("the topic {name} does not exist, and autoCreateTopicEnable is false");
            return Err(Refusal::new(result::NO_SUCH_TOPIC, cause));
        }
        let queues = if is_a_groups { 1 } else { queues_if_new.clamp(1, self.config.default_queues) };
        let topic = TopicConfig::new(topics.next_id(), name, queues);
        // A client that borrowed the template's route for a group's topic picks among four queues.
        let queue = if is_a_groups { Queue { topic: topic.id, id: 0 } } else { choose(&topic)? };
        self.store_topic(topic).map(|()| queue)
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
            return Err(Refusal::new(
                result::ERROR,
                format!("a topic has 1 to {} queues", limits::QUEUES_PER_TOPIC),
            ));
        }
        self.store_topic(topic)?;
        self.succeed(caller, &[], &[])
    }

    pub(super) fn store_topic(&mut self, topic: TopicConfig) -> Handled {
        let topics = &self.ledger.state().topics;
        match topics.get(topic.id) {
            Some(stored) if *stored == topic => return Ok(()),
            None if topics.iter().len() >= limits::TOPICS => {
                return Err(Refusal::new(
                    result::ERROR,
                    format!("the broker has {} topics, which is the limit", limits::TOPICS),
                ));
            }
            _ => {
                log::info!("the topic {} (id {}) has {} queues", topic.name, topic.id.0, topic.queue_count())
            }
        }
        self.groups.note_new_topic(&topic.name);
        self.rebalance_subscribers(&topic.name);
        self.append_twice(&Record::Topic(topic));
        Ok(())
    }
}
