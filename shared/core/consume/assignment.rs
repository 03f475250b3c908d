//! For consumers that let the broker say which queues are theirs, and whether to lease or to pull them.

use std::collections::{BTreeMap, BTreeSet};

use duemq_model::limits;
use duemq_model::names::RETRY_PREFIX;
use duemq_model::record::Record;
use duemq_model::replication::QueueData;
use duemq_model::state::PERM_READ;

use super::{GroupRegistry, Groups, ListedRoutes, leases};
use crate::command::{AskAssignment, QueueDivision};
use crate::context::{Context, Handled};
use crate::error::{Error, Limit};
use crate::metadata::routes::{self, ClusterView};
use crate::metadata::{group_configs, topics};
use crate::reply::{Assignment, Reply};
use crate::session::Caller;

/// Has the group's consumers lease a topic, or pull it. They hear of it at once.
pub fn set_pop_mode(
    context: &mut Context,
    groups: &mut Groups,
    caller: Caller,
    group: &str,
    name: &str,
    is_on: bool,
) -> Handled {
    let topic = topics::find(context.state(), name)?.id;
    if name.starts_with(RETRY_PREFIX) {
        return Err(Error::RetryTopicIsPulled);
    }
    if is_on {
        leases::require_format(context)?;
    }
    group_configs::find_or_create(context, group)?;
    let modes = &context.state().pop_modes;
    if modes.contains(&(group.into(), topic)) != is_on {
        if is_on && modes.len() >= limits::POP_MODES {
            return Err(Limit::PopModes.into());
        }
        log::info!("the group {group} is told to {} the topic {name}", if is_on { "lease" } else { "pull" });
        context.journal.append_twice(&Record::PopMode { group, topic, is_on });
        groups.ask_for_rebalance(group);
    }
    context.succeed(caller, Reply::Done)
}

/// A leasing consumer shares every queue with the others, so none is left unserved when a consumer hangs.
pub fn assign(
    context: &mut Context,
    listed: &mut ListedRoutes,
    consumers: &GroupRegistry,
    cluster: &ClusterView,
    caller: Caller,
    request: &AskAssignment,
) -> Handled {
    let AskAssignment { group, topic, client_id, division } = request;
    let state = context.state();
    let is_leased = *division != QueueDivision::Broadcast
        && state
            .topics
            .named(topic)
            .is_some_and(|topic| state.pop_modes.contains(&(group.clone(), topic.id)));
    let brokers = queues_by_broker(context, cluster, listed, topic).unwrap_or_default();
    let readable = brokers.values().filter(|queues| queues.perm & PERM_READ != 0);
    let queues = if brokers.is_empty() {
        None
    } else if is_leased {
        Some(readable.map(|queues| (queues.broker_name.as_str(), None)).collect())
    } else {
        let all = readable
            .flat_map(|queues| (0..queues.read_queue_nums).map(|id| (queues.broker_name.as_str(), Some(id))));
        let members: BTreeSet<_> = consumers.members(group).map(|(id, _)| id).collect();
        let place = members.iter().position(|&id| id == client_id);
        match division {
            QueueDivision::Broadcast => Some(all.collect()),
            _ => place.map(|place| share_of(all.collect(), *division, place, members.len())),
        }
    };
    context.succeed(caller, Reply::Assignment(Assignment { topic, is_leased, queues }))
}

/// `None` if no broker is known to have the topic, or the name servers have yet to say which others do.
fn queues_by_broker(
    context: &mut Context,
    cluster: &ClusterView,
    listed: &mut ListedRoutes,
    topic: &str,
) -> Option<BTreeMap<String, QueueData>> {
    let known = routes::all_routes(context, cluster, topic);
    if known.is_empty() {
        return None;
    }
    // What this broker knows itself is newer, so it comes last and counts.
    let all = listed.get(context, topic)?.iter().cloned().chain(known.into_iter().map(|route| route.queues));
    Some(all.map(|queues| (queues.broker_name.clone(), queues)).collect())
}

/// The same shares as clients work out themselves, so that both kinds can be in one group.
fn share_of<T>(all: Vec<T>, division: QueueDivision, place: usize, members: usize) -> Vec<T> {
    if division == QueueDivision::RoundRobin {
        return all.into_iter().skip(place).step_by(members).collect();
    }
    // The first members get one more each, if the queues cannot be divided evenly.
    let least = all.len() / members;
    let left_over = all.len() % members;
    let start = place * least + place.min(left_over);
    all.into_iter().skip(start).take(least + usize::from(place < left_over)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_queue_has_one_member_as_with_the_clients_own_strategies() {
        let shares = |division, queues, members| -> Vec<Vec<u16>> {
            (0..members).map(|place| share_of(Vec::from_iter(0..queues), division, place, members)).collect()
        };
        assert_eq!(shares(QueueDivision::Runs, 8, 3), [vec![0, 1, 2], vec![3, 4, 5], vec![6, 7]]);
        assert_eq!(shares(QueueDivision::Runs, 2, 3), [vec![0], vec![1], vec![]]);
        assert_eq!(shares(QueueDivision::RoundRobin, 5, 2), [vec![0, 2, 4], vec![1, 3]]);
    }
}
