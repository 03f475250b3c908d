//! Finding, creating and changing topics.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use duemq_model::admin::SetTopic;
use duemq_model::entry::IndexId;
use duemq_model::lane::Lane;
use duemq_model::limits;
use duemq_model::message_type::MessageType;
use duemq_model::names::{HALF_TOPIC, RETRY_PREFIX, SCHEDULE_TOPIC, TIMER_TOPIC, check_topic_name, group_of};
use duemq_model::record::Record;
use duemq_model::settings::Quotas;
use duemq_model::state::{State, TopicConfig, TopicPolicy, Topics};
use duemq_model::units::{Queue, TopicId};
use fastrand::Rng;

use super::group_configs;
use crate::command::QueueName;
use crate::context::{Context, Event, Handled};
use crate::error::{Error, Limit};
use crate::reply::Reply;
use crate::session::Caller;

const MIN_RETENTION: Duration = Duration::from_secs(1);

pub fn find<'a>(state: &'a State, name: &str) -> Result<&'a TopicConfig, Error> {
    state.topics.named(name).ok_or_else(|| Error::NoSuchTopic(name.into()))
}

pub fn find_queue(state: &State, name: QueueName) -> Result<Queue, Error> {
    queue_of(find(state, name.topic)?, name.id)
}

fn queue_of(topic: &TopicConfig, id: i64) -> Result<Queue, Error> {
    match u16::try_from(id) {
        Ok(id) if id < topic.queue_count() => Ok(Queue { topic: topic.id, id }),
        _ => Err(Error::NoSuchQueue { topic: topic.name.clone(), id, count: topic.queue_count() }),
    }
}

/// As `find_queue`, for a topic that may be one of those that show the lanes.
pub fn find_index(state: &State, name: QueueName) -> Result<IndexId, Error> {
    let Some(lanes) = lanes_shown_in(state, name.topic) else {
        return find_queue(state, name).map(IndexId::Queue);
    };
    let count = lanes.end.0 - lanes.start.0;
    match u8::try_from(name.id) {
        Ok(id) if id < count => Ok(IndexId::Lane(Lane(lanes.start.0 + id))),
        _ => Err(Error::NoSuchQueue { topic: name.topic.into(), id: name.id, count: count.into() }),
    }
}

/// The lanes that a topic shows, one for each of its queues, if it is one in which RocketMQ parks messages.
pub fn lanes_shown_in(state: &State, topic: &str) -> Option<Range<Lane>> {
    let (first, last) = match topic {
        SCHEDULE_TOPIC => (Lane(1), state.lanes_in_use().into_iter().rfind(|lane| lane.is_level())?),
        TIMER_TOPIC => (Lane::TIMER, Lane::TIMER),
        HALF_TOPIC => (Lane::HALF, Lane::HALF),
        _ => return None,
    };
    Some(first..Lane(last.0 + 1))
}

/// The queue for a send. A negative `id` leaves the choice to the broker.
pub fn choose_queue(topic: &TopicConfig, id: i32, random: &mut Rng) -> Result<Queue, Error> {
    if id >= 0 {
        return queue_of(topic, id.into());
    }
    let usable_queues = topic.write_queues.min(topic.read_queues).max(1);
    Ok(Queue { topic: topic.id, id: random.u16(..usable_queues) })
}

/// Creates the topic that a send names, if that is allowed, and returns the send's queue.
pub fn create_for_send(
    context: &mut Context,
    name: &str,
    id: i32,
    wanted_queues: u16,
) -> Result<Queue, Error> {
    if group_of(name).is_some() {
        // A client that borrowed the template's route for a group's topic picks among four queues.
        return queue_in_own_topic(context, name);
    }
    if !context.live.auto_create_topics {
        return Err(Error::TopicNotCreated(name.into()));
    }
    let queues = wanted_queues.clamp(1, context.live.default_queues);
    let topic = TopicConfig::new(context.state().topics.next_id(), name, queues);
    let queue = choose_queue(&topic, id, context.random)?;
    // Another broker may have room for a producer's topic.
    store(context, topic).map_err(Error::BrokerFull)?;
    Ok(queue)
}

/// A queue in a topic that the broker makes when it needs it: a group's retries or dead letters, or the
/// unsettled transactions.
pub fn queue_in_own_topic(context: &mut Context, name: &str) -> Result<Queue, Error> {
    if let Some(topic) = context.journal.state().topics.named(name) {
        return choose_queue(topic, -1, context.random);
    }
    let group = name.strip_prefix(RETRY_PREFIX).and_then(|group| group_configs::find(context, group).ok());
    let queues = group.map_or(1, |group| group.retry_queues.max(1));
    let id = context.state().topics.next_id();
    store(context, TopicConfig::new(id, name, queues))?;
    Ok(Queue { topic: id, id: 0 })
}

/// Creates or changes topics. If one of them is refused, none is set.
pub fn set_topics(context: &mut Context, caller: Caller, list: Vec<TopicConfig>) -> Handled {
    if list.len() > limits::CONFIGS_PER_REQUEST {
        return Err(Limit::ConfigsInRequest.into());
    }
    let topics = &context.state().topics;
    let mut usage = Usage::of(topics);
    let mut names = BTreeSet::new();
    for topic in &list {
        check(topic)?;
        if !names.insert(&topic.name) {
            return Err(Error::TopicListedTwice(topic.name.clone()));
        }
        usage.change(topics.named(&topic.name), topic)?;
    }
    for topic in list {
        configure(context, topic)?;
    }
    context.succeed(caller, Reply::Done)
}

/// Creates or changes a topic together with its quotas and its retention.
pub fn set_topic_with_policy(context: &mut Context, caller: Caller, request: SetTopic) -> Handled {
    let SetTopic { topic: name, read_queues, write_queues, perm, policy } = request;
    check_policy(context, &name, policy)?;
    let sys_flag = context.state().topics.named(&name).map_or(0, |known| known.sys_flag);
    let id = TopicId::default();
    let topic = configure(
        context,
        TopicConfig { id, name: name.clone(), read_queues, write_queues, perm, sys_flag },
    )?;
    let old = context.state().policy(topic);
    if policy != old {
        log::info!("the topic {name} has {policy:?}");
        context.journal.append_twice(&Record::TopicPolicy { topic, policy });
    }
    if policy.retention != old.retention {
        context.announce(Event::RetentionChanged { topic });
    }
    context.succeed(caller, Reply::Done)
}

fn check_policy(context: &Context, name: &str, policy: TopicPolicy) -> Handled {
    if policy != TopicPolicy::default() && context.state().accounts.is_none() {
        return Err(Error::AccountsNeedUpgrade { format: context.journal.format() });
    }
    if group_of(name).is_some() && policy.quotas(Quotas::default()) != Quotas::default() {
        return Err(Error::QuotaOnGroupsTopic);
    }
    let is_delay_valid =
        policy.max_delay_ms.is_none_or(|millis| Duration::from_millis(millis) <= limits::MAX_DELAY);
    let is_time_valid =
        policy.retention.time().is_none_or(|time| (MIN_RETENTION..=limits::MAX_DELAY).contains(&time));
    if is_delay_valid && is_time_valid { Ok(()) } else { Err(Limit::TopicPolicy.into()) }
}

fn check(topic: &TopicConfig) -> Handled {
    check_topic_name(&topic.name)?;
    match topic.queue_count() {
        0 => Err(Error::NoQueues),
        count if count > limits::QUEUES_PER_TOPIC => Err(Limit::QueuesOfTopic.into()),
        _ => Ok(()),
    }
}

/// Returns the topic's id.
fn configure(context: &mut Context, mut topic: TopicConfig) -> Result<TopicId, Error> {
    check(&topic)?;
    let topics = &context.state().topics;
    let known = topics.named(&topic.name);
    topic.id = known.map_or(topics.next_id(), |known| known.id);
    // As with RocketMQ's attributes, a change that names no type keeps the one that is there.
    if MessageType::in_sys_flag(topic.sys_flag).is_none()
        && let Some(kept) = known.and_then(|known| MessageType::in_sys_flag(known.sys_flag))
    {
        topic.sys_flag = kept.put_in(topic.sys_flag);
    }
    let id = topic.id;
    store(context, topic)?;
    Ok(id)
}

/// Creates or changes a topic.
pub(super) fn store(context: &mut Context, topic: TopicConfig) -> Result<(), Limit> {
    let topics = &context.state().topics;
    let stored = topics.get(topic.id);
    if stored == Some(&topic) {
        return Ok(());
    }
    Usage::of(topics).change(stored, &topic)?;
    log::info!("the topic {} (id {}) has {} queues", topic.name, topic.id.0, topic.queue_count());
    context.announce(Event::TopicStored { name: topic.name.clone() });
    context.journal.append_twice(&Record::Topic(topic));
    Ok(())
}

/// How much of the limits on topics and queues is used.
pub(super) struct Usage {
    topics: usize,
    queues: usize,
}

impl Usage {
    pub(super) fn of(topics: &Topics) -> Usage {
        Usage { topics: topics.iter().len(), queues: topics.queue_count() }
    }

    /// Counts `new` in place of `old`, unless that passes a limit.
    pub(super) fn change(&mut self, old: Option<&TopicConfig>, new: &TopicConfig) -> Result<(), Limit> {
        // Every group can still get its two topics, as a retry that has nowhere to go may be lost.
        let spare = if group_of(&new.name).is_some() { 2 * limits::GROUPS } else { 0 };
        if old.is_none() && self.topics >= limits::TOPICS + spare {
            return Err(Limit::Topics);
        }
        let old_queues = usize::from(old.map_or(0, TopicConfig::queue_count));
        let queues = self.queues - old_queues + usize::from(new.queue_count());
        if queues > limits::QUEUES + spare && queues > self.queues {
            return Err(Limit::Queues);
        }
        self.topics += usize::from(old.is_none());
        self.queues = queues;
        Ok(())
    }
}
