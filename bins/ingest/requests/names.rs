//! The built-in name service.

use duemq::state::{PERM_INHERIT, PERM_READ, PERM_WRITE};
use duemq::wire::bodies::QueueData;
use duemq::wire::codes::result;
use duemq::wire::names::check_topic_name;
use duemq::wire::{Frame, RETRY_PREFIX, TEMPLATE_TOPIC};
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

    fn queue_data(&self, name: &str) -> Option<QueueData> {
        let (read_queue_nums, write_queue_nums, perm, topic_sys_flag) =
            match self.ledger.state().topics.named(name) {
                Some(topic) => (topic.read_queues, topic.write_queues, topic.perm, topic.sys_flag),
                None if name == TEMPLATE_TOPIC && self.config.auto_create_topics => (
                    self.config.default_queues,
                    self.config.default_queues,
                    PERM_READ | PERM_WRITE | PERM_INHERIT,
                    0,
                ),
                // Admin tools find brokers by these two routes.
                None if name == self.identity.cluster || name == self.identity.name => {
                    (1, 1, PERM_READ | PERM_WRITE, 0)
                }
                // Clients heartbeat only to brokers that they have seen in a route. This route is how a
                // consumer whose topic does not exist yet gets here, and so can be told when it does.
                None if name.starts_with(RETRY_PREFIX) && check_topic_name(name).is_ok() => {
                    (1, 1, PERM_READ | PERM_WRITE, 0)
                }
                None => return None,
            };
        Some(QueueData {
            broker_name: self.identity.name.clone(),
            perm,
            read_queue_nums,
            topic_sys_flag,
            write_queue_nums,
        })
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
        let names: Vec<_> = self.ledger.state().topics.iter().map(|topic| &topic.config.name).collect();
        self.succeed_with_json(caller, &json!({ "topicList": names }))
    }
}
