//! Reports on groups: who is connected, and how far they have read.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::rc::Rc;

use duemq_model::admin::GroupReport;
use duemq_model::entry::IndexId;
use duemq_model::limits;
use duemq_model::names::DEAD_LETTER_PREFIX;
use duemq_model::state::{State, TopicConfig};
use duemq_model::units::{Queue, Time};

use super::rows::{Report, Rows};
use crate::consume::GroupRegistry;
use crate::context::{Context, Handled};
use crate::error::{Error, Limit};
use crate::metadata::group_configs;
use crate::reads::{ReadPurpose, Reads};
use crate::reply::{ClientConnection, Consumers, Reply, ReportKind, SubscriptionInForce};
use crate::session::Caller;
use crate::statistics::Flow;

/// A queue that a group reads, and the offset that it has committed there.
pub(super) struct ConsumedQueue {
    pub topic: Rc<str>,
    pub queue: Queue,
    pub committed: Option<u64>,
    pub lag: u64,
    /// The group's open leases, if it leases the queue.
    pub leased: Option<u64>,
}

pub(super) fn connections<'a>(
    context: &Context,
    registry: &'a GroupRegistry,
    group: &str,
) -> Vec<ClientConnection<'a>> {
    let connections = registry.members(group).map(|(client_id, member)| ClientConnection {
        client_id,
        address: context.peer(member.session),
        language: &member.language,
        version: member.version,
        last_heartbeat: context.time - (context.monotonic - member.heard),
    });
    connections.collect()
}

pub fn list_consumers(context: &Context, consumers: &GroupRegistry, caller: Caller, group: &str) -> Handled {
    let member = consumers.member(group, caller.session).ok_or_else(|| Error::GroupOffline(group.into()))?;
    let mut subscriptions = BTreeMap::new();
    for (topic, wanted) in consumers.members(group).flat_map(|(_, member)| &member.subscriptions) {
        let in_force = SubscriptionInForce {
            expression: &wanted.expression,
            is_sql: wanted.is_sql(),
            version: wanted.version,
        };
        subscriptions.insert(topic.as_str(), in_force);
    }
    let connections = connections(context, consumers, group);
    context.succeed(
        caller,
        Reply::Consumers(Consumers { settings: member.settings, subscriptions, connections }),
    )
}

pub fn list_producers(context: &Context, producers: &GroupRegistry, caller: Caller, group: &str) -> Handled {
    let connections = connections(context, producers, group);
    if connections.is_empty() {
        return Err(Error::ProducersOffline(group.into()));
    }
    context.succeed(caller, Reply::Producers(connections))
}

pub fn list_groups_of_topic(
    context: &Context,
    consumers: &GroupRegistry,
    caller: Caller,
    name: &str,
) -> Handled {
    let state = context.state();
    let with_offsets = state.topics.named(name).into_iter().flat_map(|topic| state.groups_in(topic.id));
    let groups = consumers.subscribers(name).chain(with_offsets.map(String::as_str)).collect();
    context.succeed(caller, Reply::GroupNames(groups))
}

/// The topics that the group subscribes to, or has offsets in.
pub(super) fn topics_of<'a>(
    state: &'a State,
    consumers: &GroupRegistry,
    group: &str,
) -> Vec<&'a TopicConfig> {
    let subscribed = consumers.members(group).flat_map(|(_, member)| member.subscriptions.keys());
    let with_offsets = state.offsets.get(group).into_iter().flat_map(BTreeMap::keys).map(|queue| queue.topic);
    let ids: BTreeSet<_> =
        subscribed.filter_map(|name| Some(state.topics.named(name)?.id)).chain(with_offsets).collect();
    ids.into_iter().filter_map(|id| state.topics.get(id)).collect()
}

/// At most `limits::QUEUES_PER_REPORT` of the topics' queues.
fn consumed_queues(state: &State, group: &str, topics: &[&TopicConfig]) -> Vec<ConsumedQueue> {
    let offsets = state.offsets.get(group);
    let queues = topics.iter().flat_map(|topic| {
        let name = Rc::<str>::from(topic.name.as_str());
        state.queues_read_by(group, topic).map(move |queue| {
            let committed = offsets.and_then(|offsets| offsets.get(&queue)).copied();
            let leased = state.leases.get(group, queue).map(|leases| leases.open_count() as u64);
            ConsumedQueue { topic: name.clone(), queue, committed, lag: state.lag(group, queue), leased }
        })
    });
    queues.take(limits::QUEUES_PER_REPORT).collect()
}

/// A report on a group's offsets, which waits for the times of the last messages that the group has consumed.
pub struct GroupOffsetsQuery {
    queues: Vec<ConsumedQueue>,
    per_second: f64,
}

impl GroupOffsetsQuery {
    /// With `only_topic`, the report leaves out the group's other topics.
    pub fn new(
        context: &Context,
        consumers: &GroupRegistry,
        group: &str,
        only_topic: Option<&str>,
    ) -> Result<GroupOffsetsQuery, Error> {
        let mut topics = topics_of(context.state(), consumers, group);
        topics.retain(|topic| only_topic.is_none_or(|only| only == topic.name));
        let queues = topics.iter().flat_map(|topic| context.state().queues_read_by(group, topic));
        if queues.take(limits::QUEUES_PER_REPORT + 1).count() > limits::QUEUES_PER_REPORT {
            return Err(Limit::QueuesInReport.into());
        }
        let rates = topics.iter().map(|topic| {
            context.statistics.per_second(context.monotonic, Flow::DeliveredTo(topic.id, group))
        });
        // An empty sum of floats would be negative zero.
        let per_second = rates.fold(0.0, |sum, rate| sum + rate);
        Ok(GroupOffsetsQuery { queues: consumed_queues(context.state(), group, &topics), per_second })
    }

    pub fn read(self, context: &mut Context, reads: &mut Reads, caller: Caller) -> Handled {
        let last_consumed = |consumed: &ConsumedQueue| {
            Some((IndexId::Queue(consumed.queue), consumed.committed?.checked_sub(1)?))
        };
        let entries = self.queues.iter().filter_map(last_consumed).collect();
        reads.read_times(context, caller, entries, ReadPurpose::GroupOffsets(self))
    }

    pub fn into_report(self, times: Vec<(IndexId, Time)>) -> Report {
        let rows = Rows::QueueOffsets { queues: self.queues.into_iter(), times: times.into_iter().collect() };
        Report::new(ReportKind::GroupOffsets { per_second: self.per_second }, rows)
    }
}

/// The report on one group, with each of its queues.
pub fn report_group(context: &Context, consumers: &GroupRegistry, name: &str) -> Report {
    if first_group(context.state(), consumers, Bound::Included(name)).is_none_or(|first| first != name) {
        return Report::new(ReportKind::Groups, Rows::None);
    }
    let GroupSummary { report, queues } = summarise(context, consumers, name);
    Report::new(ReportKind::Group(report), Rows::QueueLags(queues.into_iter()))
}

/// Of the groups that have settings, offsets or members, the first by name from `from` on.
pub(super) fn first_group<'a>(
    state: &'a State,
    consumers: &'a GroupRegistry,
    from: Bound<&str>,
) -> Option<&'a String> {
    let range = (from, Bound::Unbounded);
    let with_settings = state.groups.range::<str, _>(range).map(|(name, _)| name).next();
    let with_offsets = state.offsets.range::<str, _>(range).map(|(name, _)| name).next();
    let with_members = consumers.names_from(from).next();
    [with_settings, with_offsets, with_members].into_iter().flatten().min()
}

pub(super) struct GroupSummary {
    /// Its own list of queues is empty.
    pub report: GroupReport,
    queues: Vec<ConsumedQueue>,
}

pub(super) fn summarise(context: &Context, consumers: &GroupRegistry, name: &str) -> GroupSummary {
    let state = context.state();
    let queues = consumed_queues(state, name, &topics_of(state, consumers, name));
    let dead_letter_topic = state.topics.named(&format!("{DEAD_LETTER_PREFIX}{name}"));
    let dead_letter_queues = dead_letter_topic.into_iter().flat_map(|topic| state.topics.queues(topic.id));
    let config = group_configs::find(context, name).unwrap_or_default();
    let report = GroupReport {
        group: name.into(),
        members: consumers.members(name).count(),
        can_consume: config.can_consume,
        can_broadcast: config.can_broadcast,
        max_retries: config.max_retries,
        retry_queues: config.retry_queues,
        is_ordered: config.is_ordered,
        lag: queues.iter().map(|consumed| consumed.lag).sum(),
        leased: queues.iter().filter_map(|consumed| consumed.leased).sum(),
        dead_letters: dead_letter_queues.map(|queue| state.count_in(queue)).sum(),
        queues: Vec::new(),
        shared_ids: consumers.shared_ids(name),
    };
    GroupSummary { report, queues }
}
