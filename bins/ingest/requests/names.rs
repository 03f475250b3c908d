//! The built-in name service.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use duemq_model::identity::BrokerIdentity;
use duemq_model::names::{RETRY_PREFIX, SCHEDULE_TOPIC, TEMPLATE_TOPIC, check_topic_name, group_of};
use duemq_model::replication::{GroupView, QueueData};
use duemq_model::state::{PERM_INHERIT, PERM_READ, PERM_WRITE, TopicConfig};
use duemq_model::units::TopicId;
use duemq_remoting::Frame;
use duemq_remoting::codes::result;

use super::Handled;
use crate::broker::Broker;
use crate::long_requests::write_json;
use crate::net::{Answer, Caller};
use crate::routes::{self, Listing};

impl Broker {
    pub(super) fn route(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let topic = frame.text("topic")?;
        let own = self
            .route_of(topic)
            .map(|topic| Listing { address: self.identity.address, queues: self.queue_data(&topic) });
        let listings = Listing::of_topic(&self.other_groups(), topic, Some((&self.identity.name, own)));
        let Some(route) = routes::route(&self.identity.cluster, &listings, frame) else {
            self.answer_negative(caller, result::NO_SUCH_TOPIC, "the topic does not exist");
            return Ok(());
        };
        if self.groups.discovers(caller.client, topic) {
            // A Java consumer asks for an unknown route in the middle of a rebalance, too late for that one.
            self.rebalance_subscribers(topic);
        }
        self.answer_for_names(caller, route.as_bytes())
    }

    fn other_groups(&self) -> Arc<BTreeMap<String, GroupView>> {
        self.replicas.as_ref().map(|replicas| replicas.followers.groups().clone()).unwrap_or_default()
    }

    /// It waits for no follower, as clients need it to find another group.
    fn answer_for_names(&mut self, caller: Caller, body: &[u8]) -> Handled {
        if self.awaits_followers() {
            self.clients.answer(caller, Answer::default(), |out| out.extend_from_slice(body));
            return Ok(());
        }
        self.succeed(caller, &[], body)
    }

    fn route_of(&self, name: &str) -> Option<TopicConfig> {
        self.routed_topic(name).map(|topic| self.within_broker_permission(topic))
    }

    fn within_broker_permission(&self, topic: TopicConfig) -> TopicConfig {
        // A group's retries go on while the broker is drained.
        let allowed = self.config.perm | PERM_INHERIT | group_of(&topic.name).map_or(0, |_| PERM_WRITE);
        TopicConfig { perm: topic.perm & allowed, ..topic }
    }

    fn queue_data(&self, topic: &TopicConfig) -> QueueData {
        QueueData {
            broker_name: self.identity.name.clone(),
            perm: topic.perm,
            read_queue_nums: topic.read_queues,
            topic_sys_flag: topic.sys_flag,
            write_queue_nums: topic.write_queues,
        }
    }

    fn wants_routes(&self) -> bool {
        self.registrar.is_stale
            && (self.registrar.has_servers()
                || self.replicas.as_ref().is_some_and(|replicas| replicas.followers.wants_routes()))
    }

    /// All that stock name servers and etcd are told.
    pub fn publish_routes(&mut self) {
        if self.wants_routes() {
            let BrokerIdentity { name, cluster, .. } = &self.identity;
            let replies = format!("{cluster}_REPLY_TOPIC");
            let topics = &self.ledger.state().topics;
            let stored = topics.iter().map(|topic| self.within_broker_permission(topic.config.clone()));
            let built_in = [TEMPLATE_TOPIC, SCHEDULE_TOPIC, name, cluster, &replies];
            let routes: Vec<_> =
                stored.chain(built_in.into_iter().filter_map(|name| self.route_of(name))).collect();
            let by_name =
                || routes.iter().map(|topic| (topic.name.clone(), self.queue_data(topic))).collect();
            let by_name = by_name();
            if let Some(replicas) = &mut self.replicas {
                replicas.publish_routes(by_name);
            }
            self.registrar.publish(routes);
        }
    }

    /// They have changed.
    pub(super) fn touch_routes(&mut self) {
        self.registrar.is_stale = true;
        self.needs_tick |= self.wants_routes();
    }

    /// The built-in name service knows of one broker.
    pub(super) fn name_settings(&mut self, caller: Caller) -> Handled {
        self.answer_negative(caller, result::NOT_FOUND, "the name service keeps no settings");
        Ok(())
    }

    /// Some topics have a route and nothing else.
    pub(super) fn routed_topic(&self, name: &str) -> Option<TopicConfig> {
        let (queues, perm) = match (self.ledger.state().topics.named(name), self.lanes_shown_in(name)) {
            (Some(topic), _) => return Some(topic.clone()),
            (_, Some(lanes)) => ((lanes.end.0 - lanes.start.0).into(), PERM_READ),
            _ if name == TEMPLATE_TOPIC && self.config.auto_create_topics => {
                (self.config.default_queues, PERM_READ | PERM_WRITE | PERM_INHERIT)
            }
            // Admin tools find brokers by the first two routes, and responders by the third.
            _ if name == self.identity.cluster
                || name == self.identity.name
                || name.strip_suffix("_REPLY_TOPIC") == Some(&self.identity.cluster) =>
            {
                (1, PERM_READ | PERM_WRITE)
            }
            // Clients heartbeat only to brokers that they have seen in a route. This route is how a
            // consumer whose topic does not exist yet gets here, and so can be told when it does.
            _ if name.starts_with(RETRY_PREFIX) && check_topic_name(name).is_ok() => {
                (1, PERM_READ | PERM_WRITE)
            }
            _ => return None,
        };
        Some(TopicConfig { perm, ..TopicConfig::new(TopicId::default(), name, queues) })
    }

    pub(super) fn cluster(&mut self, caller: Caller) -> Handled {
        let groups = self.other_groups();
        let others = groups
            .iter()
            .filter_map(|(name, seen)| Some((name.as_str(), seen.group.as_ref()?.0.leader.address)));
        let body = routes::cluster(
            &self.identity.cluster,
            &others.chain([(self.identity.name.as_str(), self.identity.address)]).collect(),
        );
        self.answer_for_names(caller, body.as_bytes())
    }

    pub(super) fn topic_list(&mut self, caller: Caller) -> Handled {
        let (groups, BrokerIdentity { name, cluster, .. }) = (self.other_groups(), &self.identity);
        let others =
            groups.iter().filter(|(other, _)| *other != name).flat_map(|(_, seen)| seen.routes.keys());
        let others = others.filter(|topic| {
            *topic != TEMPLATE_TOPIC
                && *topic != cluster
                && !groups.contains_key(*topic)
                && !topic.ends_with("_REPLY_TOPIC")
        });
        let own = self.ledger.state().topics.iter().map(|topic| &topic.config.name);
        let mut seen = HashSet::new();
        let others = others
            .map(String::as_str)
            .chain([SCHEDULE_TOPIC])
            .filter(|name| self.ledger.state().topics.named(name).is_none() && seen.insert(*name));
        let names: Vec<_> = own.map(String::as_str).chain(others).collect();
        let mut body = Vec::new();
        write_json(&mut body, &BTreeMap::from([("topicList", names)]));
        self.answer_for_names(caller, &body)
    }
}
