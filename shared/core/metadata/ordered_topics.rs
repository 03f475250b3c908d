//! The name server's list of the queues of each ordered topic, which `mqadmin updateTopic -o true` writes.
//!
//! RocketMQ stores that list beside the topic. Here it is read from the routes, so it cannot differ from them.

use duemq_model::state::TopicConfig;

use super::routes::{self, ClusterView};
use super::topics;
use crate::context::{Context, Handled};
use crate::error::Error;
use crate::reply::Reply;
use crate::session::Caller;

/// Responds with the brokers on which the topic is ordered.
pub fn read(context: &Context, cluster: &ClusterView, caller: Caller, topic: &str) -> Handled {
    let mut routes = routes::all_routes(context, cluster, topic);
    routes.retain(|route| route.queues.topic_sys_flag & TopicConfig::ORDERED_FLAG != 0);
    if routes.is_empty() {
        return Err(Error::NotOrdered(topic.into()));
    }
    context.succeed(caller, Reply::OrderedQueues(routes))
}

/// `brokers` has each broker's name and its number of queues. With none, the topic is no longer ordered.
///
/// Each broker keeps its own entry. Admin tools have set the topic on the others just before, which etcd may
/// not have told yet, so only the names of those are checked.
pub fn set(
    context: &mut Context,
    cluster: &ClusterView,
    caller: Caller,
    name: &str,
    brokers: &[(&str, u16)],
) -> Handled {
    let own_name = context.settings.identity.name.as_str();
    let mut is_ordered = false;
    for &(broker, queues) in brokers {
        if broker == own_name {
            let write_queues = topics::find(context.state(), name)?.write_queues;
            if queues != write_queues {
                return Err(Error::OrderedQueuesDiffer { topic: name.into(), write_queues });
            }
            is_ordered = true;
        } else if !cluster.contains_key(broker) {
            return Err(Error::NoSuchBroker(broker.into()));
        }
    }
    if let Some(mut topic) = context.state().topics.named(name).cloned() {
        topic.set_ordered(is_ordered);
        topics::store(context, topic)?;
    }
    context.succeed(caller, Reply::Done)
}
