//! The built-in name server: which brokers have a topic, among this one and the other groups in etcd.

use std::collections::{BTreeMap, BTreeSet};

use duemq_model::names::{
    HALF_TOPIC, RETRY_PREFIX, SCHEDULE_TOPIC, TEMPLATE_TOPIC, TIMER_TOPIC, TRACE_TOPIC, UNSETTLED_TOPIC,
    check_topic_name, group_of,
};
use duemq_model::replication::{GroupView, QueueData};
use duemq_model::state::{PERM_INHERIT, PERM_READ, PERM_WRITE, TopicConfig};
use duemq_model::units::TopicId;

use super::topics;
use crate::context::{Context, Event, Handled};
use crate::error::{Closed, Error};
use crate::reply::Reply;
use crate::session::Caller;

/// A cluster's name with this after it is the topic by which responders find brokers.
const REPLY_TOPIC_SUFFIX: &str = "_REPLY_TOPIC";

/// The groups of replicas in the cluster, by `brokerName`. Without etcd there are none.
pub type ClusterView = BTreeMap<String, GroupView>;

/// One broker that has a topic.
#[derive(Debug)]
pub struct BrokerRoute {
    /// The host and the port that clients dial.
    pub address: String,
    pub queues: QueueData,
}

/// The brokers that have a topic, by name.
/// A group without a live leader is left out, unless no other has the topic or `includes_leaderless` is set.
///
/// `own` is a leader's name and what it has itself, which is newer than what etcd says of it.
pub fn routes_of_topic(
    cluster: &ClusterView,
    topic: &str,
    own: Option<(&str, Option<BrokerRoute>)>,
    includes_leaderless: bool,
) -> Vec<BrokerRoute> {
    let (own_name, own_route) = own.unwrap_or_default();
    let mut live = Vec::from_iter(own_route);
    let mut leaderless = Vec::new();
    for (_, view) in cluster.iter().filter(|(name, _)| *name != own_name) {
        let Some((address, queues)) = leader_address(view).zip(view.routes.get(topic)) else { continue };
        let routes =
            if includes_leaderless || view.live_leader().is_some() { &mut live } else { &mut leaderless };
        routes.push(BrokerRoute { address, queues: queues.clone() });
    }
    let mut routes = if live.is_empty() { leaderless } else { live };
    routes.sort_by(|one, other| one.queues.broker_name.cmp(&other.queues.broker_name));
    routes
}

fn leader_address(view: &GroupView) -> Option<String> {
    let leader = &view.record()?.leader;
    let given = view.presence(leader).and_then(|presence| presence.route_address.clone());
    Some(given.unwrap_or_else(|| leader.address.to_string()))
}

/// The brokers that have a topic, this one included.
pub(crate) fn all_routes(context: &Context, cluster: &ClusterView, topic: &str) -> Vec<BrokerRoute> {
    routes_of_topic(cluster, topic, Some(own_route(context, topic)), false)
}

fn own_route<'a>(context: &'a Context, topic: &str) -> (&'a str, Option<BrokerRoute>) {
    let identity = &context.settings.identity;
    let own = routed_topic(context, topic).map(|topic| BrokerRoute {
        address: identity.route_address.clone(),
        queues: queue_data(context, &within_broker_permission(context, topic)),
    });
    (&identity.name, own)
}

pub(crate) fn read_route(
    context: &Context,
    cluster: &ClusterView,
    caller: Caller,
    topic: &str,
    includes_leaderless: bool,
) -> Handled {
    let routes = routes_of_topic(cluster, topic, Some(own_route(context, topic)), includes_leaderless);
    if routes.is_empty() {
        return Err(Error::NoRoute);
    }
    context.succeed(caller, Reply::Route(routes))
}

pub(crate) fn read_cluster(context: &Context, cluster: &ClusterView, caller: Caller) -> Handled {
    let identity = &context.settings.identity;
    let others = cluster.iter().filter_map(|(name, view)| Some((name.as_str(), leader_address(view)?)));
    let brokers = others.chain([(identity.name.as_str(), identity.route_address.clone())]).collect();
    context.succeed(caller, Reply::Cluster(brokers))
}

pub(crate) fn list_topic_names(context: &Context, cluster: &ClusterView, caller: Caller) -> Handled {
    let identity = &context.settings.identity;
    let topics = &context.state().topics;
    let is_only_a_route = |topic: &str| {
        topic == TEMPLATE_TOPIC
            || topic == identity.cluster
            || cluster.contains_key(topic)
            || topic.ends_with(REPLY_TOPIC_SUFFIX)
    };
    let other_groups = cluster.iter().filter(|(name, _)| **name != identity.name);
    let elsewhere: BTreeSet<_> = other_groups
        .flat_map(|(_, view)| view.routes.keys().map(String::as_str))
        .filter(|topic| !is_only_a_route(topic))
        .chain([SCHEDULE_TOPIC])
        .filter(|topic| topics.named(topic).is_none())
        .collect();
    let names = topics.iter().map(|topic| topic.config.name.as_str()).chain(elsewhere).collect();
    context.succeed(caller, Reply::TopicNames(names))
}

/// The topics that the broker has for itself, which admin tools set apart from those of applications.
pub(crate) fn list_system_topics(context: &Context, caller: Caller) -> Handled {
    let identity = &context.settings.identity;
    let reply_topic = format!("{}{REPLY_TOPIC_SUFFIX}", identity.cluster);
    let fixed = [TEMPLATE_TOPIC, SCHEDULE_TOPIC, TIMER_TOPIC, HALF_TOPIC, UNSETTLED_TOPIC, TRACE_TOPIC];
    // An application may have made a topic of its own with one of these names.
    let for_finding_brokers = [identity.name.as_str(), &identity.cluster, &reply_topic]
        .into_iter()
        .filter(|name| context.state().topics.named(name).is_none());
    let topics = fixed.into_iter().chain(for_finding_brokers).filter_map(|name| routed_topic(context, name));
    context.succeed(caller, Reply::SystemTopics(topics.map(|topic| topic.name).collect()))
}

/// Changes only the routes, so a producer whose route is older still has its sends stored.
pub(crate) fn set_write_permission(
    context: &mut Context,
    cluster: &ClusterView,
    caller: Caller,
    broker: &str,
    is_wiped: bool,
) -> Handled {
    if broker != context.settings.identity.name {
        let is_known = cluster.contains_key(broker);
        return Err(if is_known {
            Error::OtherBroker(broker.into())
        } else {
            Error::NoSuchBroker(broker.into())
        });
    }
    if !is_wiped && context.live.broker_permission & PERM_WRITE == 0 {
        return Err(Closed::BrokerToSenders.into());
    }
    *context.is_write_permission_wiped = is_wiped;
    context.announce(Event::RoutesChanged);
    warn_if_write_permission_is_wiped(context);
    context.succeed(caller, Reply::RoutesChanged { count: context.state().topics.iter().len() })
}

pub(crate) fn warn_if_write_permission_is_wiped(context: &Context) {
    if *context.is_write_permission_wiped {
        log::warn!("routes send no producer to this broker, until `mqadmin addWritePerm` or a restart");
    }
}

/// All that stock name servers and etcd are told.
pub(crate) fn own_routes(context: &Context) -> Vec<TopicConfig> {
    let identity = &context.settings.identity;
    let reply_topic = format!("{}{REPLY_TOPIC_SUFFIX}", identity.cluster);
    let built_in = [TEMPLATE_TOPIC, SCHEDULE_TOPIC, &identity.name, &identity.cluster, &reply_topic];
    let stored = context.state().topics.iter().map(|topic| topic.config.clone());
    let all = stored.chain(built_in.into_iter().filter_map(|name| routed_topic(context, name)));
    all.map(|topic| within_broker_permission(context, topic)).collect()
}

pub(crate) fn queue_data(context: &Context, topic: &TopicConfig) -> QueueData {
    QueueData {
        broker_name: context.settings.identity.name.clone(),
        perm: topic.perm,
        read_queue_nums: topic.read_queues,
        topic_sys_flag: topic.sys_flag,
        write_queue_nums: topic.write_queues,
    }
}

fn within_broker_permission(context: &Context, topic: TopicConfig) -> TopicConfig {
    // A group's retries go on while the broker is drained.
    let always_allowed =
        if group_of(&topic.name).is_some() { PERM_INHERIT | PERM_WRITE } else { PERM_INHERIT };
    let wiped = if *context.is_write_permission_wiped { PERM_WRITE } else { 0 };
    let allowed = (context.live.broker_permission & !wiped) | always_allowed;
    TopicConfig { perm: topic.perm & allowed, ..topic }
}

/// A stored topic, or one of those that have a route and nothing else.
pub(crate) fn routed_topic(context: &Context, name: &str) -> Option<TopicConfig> {
    let identity = &context.settings.identity;
    let only_a_route =
        |queues, perm| Some(TopicConfig { perm, ..TopicConfig::new(TopicId::default(), name, queues) });
    if let Some(topic) = context.state().topics.named(name) {
        return Some(topic.clone());
    }
    if let Some(lanes) = topics::lanes_shown_in(context.state(), name) {
        return only_a_route((lanes.end.0 - lanes.start.0).into(), PERM_READ);
    }
    if name == TEMPLATE_TOPIC && context.live.auto_create_topics {
        return only_a_route(context.live.default_queues, PERM_READ | PERM_WRITE | PERM_INHERIT);
    }
    // Admin tools find brokers by the first two routes, and responders by the third.
    let finds_brokers = name == identity.cluster
        || name == identity.name
        || name.strip_suffix(REPLY_TOPIC_SUFFIX) == Some(&identity.cluster);
    // Clients send heartbeats only to brokers that they have seen in a route. This route is how a
    // consumer whose topic does not exist yet gets here, and so can be told when it does.
    let is_retry_topic = name.starts_with(RETRY_PREFIX) && check_topic_name(name).is_ok();
    if finds_brokers || is_retry_topic { only_a_route(1, PERM_READ | PERM_WRITE) } else { None }
}
