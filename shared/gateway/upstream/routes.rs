//! Which brokers have a topic, as the name servers last said.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use duemq_model::limits;
use duemq_model::message_type::MessageType;
use duemq_model::names::TEMPLATE_TOPIC;
use duemq_model::replication::QueueData;
use duemq_model::state::{PERM_READ, PERM_WRITE};
use duemq_remoting::codes::request;
use duemq_remoting::fastjson;
use duemq_remoting::gateway::INCLUDES_LEADERLESS;
use serde::Deserialize;
use twox_hash::XxHash3_64;

use super::{Patience, Request, Target, Upstream};
use crate::lock;
use crate::proto::code;
use crate::refusal::Refusal;

/// A route of this age is still used, and is asked for again in the background.
const REFRESH_AFTER: Duration = Duration::from_millis(500);
/// An older one is used only if no newer one can be had.
const STALE_AFTER: Duration = Duration::from_secs(2);
/// How long the gateway believes that a topic does not exist.
const ABSENT_FOR: Duration = Duration::from_millis(50);
/// A broker that stock name servers leave out is expected back for this long, and keeps its message groups.
const AWAY_FOR: Duration = Duration::from_secs(120);
/// As many as a producer of remoting asks for.
const QUEUES_OF_A_NEW_TOPIC: u16 = 4;
const MASTER_ID: &str = "0";

/// The brokers of one topic, by name. There is at least one.
#[derive(Clone)]
pub struct Route {
    pub brokers: Vec<BrokerQueues>,
    /// False if the topic has yet to be created. Its one broker is then that on which a send will do so.
    pub exists: bool,
    fetched: Instant,
}

impl Route {
    /// For a topic that the name servers do not list, until a broker is added.
    pub(super) fn unlisted() -> Route {
        Route { brokers: Vec::new(), exists: false, fetched: Instant::now() }
    }
}

/// One broker's part of a topic.
#[derive(Clone)]
pub struct BrokerQueues {
    pub name: String,
    pub target: Target,
    /// None of them if the topic is closed to readers there.
    pub readable: u16,
    /// None of them if the topic is closed to senders there.
    pub writable: u16,
    pub message_type: Option<MessageType>,
    /// Since when the broker has seemed to be down, if it does.
    pub away_since: Option<Instant>,
    /// Whether only a stock name server tells of the broker, which then need not be a duemq.
    pub(super) may_be_rocketmq: bool,
}

impl BrokerQueues {
    /// A broker that no route lists. It has no queues, so that nothing is placed on it by choice.
    pub fn unlisted(name: &str, target: Target) -> BrokerQueues {
        BrokerQueues {
            name: name.into(),
            target,
            readable: 0,
            writable: 0,
            message_type: None,
            away_since: None,
            may_be_rocketmq: false,
        }
    }
}

#[derive(Default)]
pub struct RouteCache {
    /// By topic. Each has the time at which a refresh was last begun.
    routes: Mutex<HashMap<String, (Arc<Route>, Instant)>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RouteBody {
    broker_datas: Vec<BrokerData>,
    queue_datas: Vec<QueueData>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BrokerData {
    broker_name: String,
    /// By `brokerId`.
    broker_addrs: BTreeMap<String, String>,
}

impl Upstream {
    /// The topic's route. It fails if the topic does not exist, and no send can create it.
    pub async fn route(self: &Arc<Self>, topic: &str) -> Result<Arc<Route>, Refusal> {
        let mut stale = None;
        if let Some((route, refresh_begun)) = lock(&self.routes.routes).get_mut(topic) {
            let usable_for = if route.exists { STALE_AFTER } else { ABSENT_FOR };
            if route.fetched.elapsed() < usable_for {
                if refresh_begun.elapsed() >= REFRESH_AFTER {
                    *refresh_begun = Instant::now();
                    let (upstream, topic) = (self.clone(), topic.to_owned());
                    tokio::spawn(async move { upstream.fetch_route(&topic).await.map(drop) });
                }
                return Ok(route.clone());
            }
            stale = Some(route.clone());
        }
        let patience = Patience::begin();
        loop {
            // The box keeps this rare and large future out of every call's own.
            match (Box::pin(self.fetch_route(topic)).await, &stale) {
                (Err(refusal), Some(route)) if refusal.is_passing() => return Ok(route.clone()),
                (Err(refusal), _) => patience.wait(refusal).await?,
                (fetched, _) => return fetched,
            }
        }
    }

    /// Drops a route that has turned out to be wrong, as when a send has created the topic.
    pub fn forget_route(&self, topic: &str) {
        lock(&self.routes.routes).remove(topic);
    }

    async fn fetch_route(&self, topic: &str) -> Result<Arc<Route>, Refusal> {
        let mut brokers = self.ask_for_brokers(topic).await?;
        let last = lock(&self.routes.routes).get(topic).map(|(route, _)| route.clone());
        let last_brokers = last.iter().filter(|route| route.exists).flat_map(|route| &route.brokers);
        let left_out = last_brokers.filter(|old| brokers.iter().all(|new| new.name != old.name));
        // Only stock name servers forget a broker that is down. Any other has deleted the topic.
        let may_be_down = !self.dialer.config.network.name_servers.is_empty();
        let away = left_out.filter(|old| may_be_down && old.target != Target::Home).filter_map(|old| {
            let since = old.away_since.unwrap_or_else(Instant::now);
            (since.elapsed() < AWAY_FOR).then(|| BrokerQueues { away_since: Some(since), ..old.clone() })
        });
        let away = Vec::from_iter(away);
        brokers.extend(away);
        let exists = !brokers.is_empty();
        if exists {
            brokers.sort_by(|one, other| one.name.cmp(&other.name));
        } else {
            let creator = self.find_creator(topic).await.inspect_err(|_| self.forget_route(topic))?;
            brokers.push(creator);
        }

        let route = Arc::new(Route { brokers, exists, fetched: Instant::now() });
        let mut routes = lock(&self.routes.routes);
        if routes.len() >= 2 * limits::TOPICS {
            routes.retain(|_, (route, _)| route.exists && route.fetched.elapsed() < AWAY_FOR);
        }
        if routes.len() < 2 * limits::TOPICS || routes.contains_key(topic) {
            routes.insert(topic.into(), (route.clone(), route.fetched));
        }
        Ok(route)
    }

    /// The broker on which a send creates the topic. Every gateway picks the same, so that the first
    /// messages of a message group do not go to different ones.
    async fn find_creator(&self, topic: &str) -> Result<BrokerQueues, Refusal> {
        let templates = self.ask_for_brokers(TEMPLATE_TOPIC).await?;
        let seed = XxHash3_64::oneshot(topic.as_bytes());
        let rank = |broker: &BrokerQueues| {
            (
                broker.writable > 0,
                broker.away_since.is_none(),
                XxHash3_64::oneshot_with_seed(seed, broker.name.as_bytes()),
            )
        };
        let Some(template) = templates.into_iter().max_by_key(rank) else {
            let cause = format!("the topic {topic} does not exist, and autoCreateTopicEnable is false");
            return Err(Refusal::new(code::TOPIC_NOT_FOUND, cause));
        };
        Ok(BrokerQueues {
            readable: template.readable.min(QUEUES_OF_A_NEW_TOPIC),
            writable: template.writable.min(QUEUES_OF_A_NEW_TOPIC),
            ..template
        })
    }

    /// The gateway's own broker knows those in etcd. Stock name servers know any others.
    async fn ask_for_brokers(&self, topic: &str) -> Result<Vec<BrokerQueues>, Refusal> {
        let mut brokers = self.ask_one(&Target::Home, topic, false).await?;
        if self.dialer.config.replication.etcd.is_some() {
            let mut leaderless = self.ask_one(&Target::Home, topic, true).await?;
            leaderless.retain(|other| brokers.iter().all(|live| live.name != other.name));
            brokers.extend(
                leaderless
                    .into_iter()
                    .map(|broker| BrokerQueues { away_since: Some(Instant::now()), ..broker }),
            );
        }
        let mut failure = None;
        for server in &self.dialer.config.network.name_servers {
            match self.ask_one(&Target::At(server.clone()), topic, false).await {
                Ok(mut listed) => {
                    listed.retain(|new| {
                        new.target != Target::Home && brokers.iter().all(|known| known.name != new.name)
                    });
                    brokers
                        .extend(listed.into_iter().map(|new| BrokerQueues { may_be_rocketmq: true, ..new }));
                    return Ok(brokers);
                }
                Err(refusal) => failure = Some(refusal),
            }
        }
        failure.map_or(Ok(brokers), Err)
    }

    pub(super) async fn ask_one(
        &self,
        name_server: &Target,
        topic: &str,
        includes_leaderless: bool,
    ) -> Result<Vec<BrokerQueues>, Refusal> {
        let fields = [
            ("topic", topic.into()),
            (INCLUDES_LEADERLESS, if includes_leaderless { "true" } else { "false" }.into()),
        ];
        let request = Request { code: request::ROUTE, fields: &fields, ..Request::default() };
        let Some(response) = self.ask_name_server(name_server, request).await? else { return Ok(Vec::new()) };
        let body: RouteBody =
            fastjson::from_slice(&response.body).map_err(|_| Refusal::malformed_response())?;
        Ok(body
            .queue_datas
            .iter()
            .filter_map(|queues| self.read_broker(queues, &body.broker_datas))
            .collect())
    }

    /// `None` for a broker that has no master.
    fn read_broker(&self, queues: &QueueData, brokers: &[BrokerData]) -> Option<BrokerQueues> {
        let name = &queues.broker_name;
        let address =
            brokers.iter().find(|broker| broker.broker_name == *name)?.broker_addrs.get(MASTER_ID)?;
        let if_allowed = |perm, count| if queues.perm & perm != 0 { count } else { 0 };
        Some(BrokerQueues {
            name: name.clone(),
            target: if name == self.home_name() { Target::Home } else { Target::At(address.clone()) },
            readable: if_allowed(PERM_READ, queues.read_queue_nums),
            writable: if_allowed(PERM_WRITE, queues.write_queue_nums.min(queues.read_queue_nums.max(1))),
            message_type: MessageType::in_sys_flag(queues.topic_sys_flag),
            away_since: None,
            may_be_rocketmq: false,
        })
    }
}
