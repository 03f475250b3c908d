//! The built-in name service.

use duemq::state::{PERM_INHERIT, PERM_READ, PERM_WRITE, TopicConfig};
use duemq::units::TopicId;
use duemq::wire::bodies::QueueData;
use duemq::wire::codes::result;
use duemq::wire::message::Identity;
use duemq::wire::names::{check_topic_name, group_of};
use duemq::wire::{Frame, RETRY_PREFIX, SCHEDULE_TOPIC, TEMPLATE_TOPIC};
use serde_json::json;

use super::Handled;
use crate::broker::Broker;
use crate::net::Caller;

/// Clients from 4.9.4 on want a number that is a key in quotes. Some older ones misread that.
const FIRST_VERSION_WITH_QUOTED_KEYS: i32 = 401;

impl Broker {
    pub(super) fn route(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let topic = frame.text("topic")?;
        let Some(queues) = self.queue_data(topic) else {
            self.answer_negative(caller, result::NO_SUCH_TOPIC, "the topic does not exist");
            return Ok(());
        };
        if self.groups.discovers(caller.client, topic) {
            // A Java consumer asks for an unknown route in the middle of a rebalance, too late for that one.
            self.rebalance_subscribers(topic);
        }
        let quoted = frame.version >= FIRST_VERSION_WITH_QUOTED_KEYS
            || frame.get("acceptStandardJsonOnly") == Some("true");
        let (broker, queues) = (self.broker_data(quoted), json!(queues));
        let route =
            format!(r#"{{"brokerDatas":[{broker}],"filterServerTable":{{}},"queueDatas":[{queues}]}}"#);
        self.succeed(caller, &[], route.as_bytes())
    }

    fn route_of(&self, name: &str) -> Option<TopicConfig> {
        // A group's retries go on while the broker is drained.
        let allowed = self.config.perm | PERM_INHERIT | group_of(name).map_or(0, |_| PERM_WRITE);
        self.routed_topic(name).map(|topic| TopicConfig { perm: topic.perm & allowed, ..topic })
    }

    fn queue_data(&self, name: &str) -> Option<QueueData> {
        let topic = self.route_of(name)?;
        Some(QueueData {
            broker_name: self.identity.name.clone(),
            perm: topic.perm,
            read_queue_nums: topic.read_queues,
            topic_sys_flag: topic.sys_flag,
            write_queue_nums: topic.write_queues,
        })
    }

    /// All that stock name servers are told.
    pub fn publish_routes(&mut self) {
        if self.registrar.wants_routes() {
            let Identity { name, cluster, .. } = &self.identity;
            let replies = format!("{cluster}_REPLY_TOPIC");
            let stored = self.ledger.state().topics.iter().map(|topic| topic.config.name.as_str());
            let names = stored.chain([TEMPLATE_TOPIC, SCHEDULE_TOPIC, name, cluster, &replies]);
            let routes = names.filter_map(|name| self.route_of(name)).collect();
            self.registrar.publish(routes);
        }
    }

    /// They have changed.
    pub(super) fn touch_routes(&mut self) {
        self.registrar.is_stale = true;
        self.needs_tick |= self.registrar.wants_routes();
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

    /// Not JSON unless `quoted`.
    fn broker_data(&self, quoted: bool) -> String {
        let (master, address) = (if quoted { "\"0\"" } else { "0" }, self.identity.address);
        let (name, cluster) = (json!(self.identity.name), json!(self.identity.cluster));
        format!(r#"{{"brokerAddrs":{{{master}:"{address}"}},"brokerName":{name},"cluster":{cluster}}}"#)
    }

    pub(super) fn cluster(&mut self, caller: Caller) -> Handled {
        let (broker, name, cluster) =
            (self.broker_data(false), json!(self.identity.name), json!(self.identity.cluster));
        let body =
            format!(r#"{{"brokerAddrTable":{{{name}:{broker}}},"clusterAddrTable":{{{cluster}:[{name}]}}}}"#);
        self.succeed(caller, &[], body.as_bytes())
    }

    pub(super) fn topic_list(&mut self, caller: Caller) -> Handled {
        let names: Vec<_> = self
            .ledger
            .state()
            .topics
            .iter()
            .map(|topic| topic.config.name.as_str())
            .chain([SCHEDULE_TOPIC])
            .collect();
        self.succeed_with_json(caller, &json!({ "topicList": names }))
    }
}
