//! The brokers that a route leaves out, and that may yet have a topic's messages.
//!
//! A stock name server forgets a broker that is down. It keeps the name that each duemq broker leaves in its settings.
//! etcd forgets none, but hears of a new topic only after a moment, or after its own outage.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use duemq_client::{BROKERS_NAMESPACE, ListedBroker, read_registered_brokers};
use duemq_remoting::codes::request;
use futures_util::future::join_all;

use super::{BrokerQueues, Request, Route, Target, Upstream};
use crate::lock;
use crate::proto::code;
use crate::refusal::Refusal;

/// An older roster is used only if no newer one can be had.
const STALE_AFTER: Duration = Duration::from_secs(2);

/// The duemq brokers that have ever registered, by name.
type Roster = BTreeMap<String, ListedBroker>;

/// The last roster, and when it was last asked for.
#[derive(Default)]
pub struct RosterCache(Mutex<Option<(Arc<Roster>, Instant)>>);

impl Upstream {
    /// The route with every duemq broker that may have the topic's messages.
    /// A request about a key needs them all.
    pub async fn whole_route(self: &Arc<Self>, topic: &str) -> Result<Arc<Route>, Refusal> {
        let (listed, absence) = match self.route(topic).await {
            Ok(route) => (route, None),
            // The topic's only broker may be one that is down.
            Err(refusal) if refusal.code == code::TOPIC_NOT_FOUND => {
                (Route::unlisted().into(), Some(refusal))
            }
            Err(refusal) => return Err(refusal),
        };
        let listed = self.with_groups_that_gained(listed, topic).await;
        let roster = self.roster().await?;
        let route = self.with_unlisted_brokers(without_rocketmq(listed, &roster), &roster, topic).await;
        if route.brokers.is_empty() {
            let cause = || format!("no duemq broker has the topic {topic}");
            return Err(absence.unwrap_or_else(|| Refusal::new(code::TOPIC_NOT_FOUND, cause())));
        }
        Ok(route)
    }

    /// Adds each group with a leader that has the topic by its own word, or cannot be asked.
    async fn with_groups_that_gained(self: &Arc<Self>, route: Arc<Route>, topic: &str) -> Arc<Route> {
        let config = &self.dialer.config;
        if config.replication.etcd.is_none() {
            return route;
        }
        // Every broker has a route under its cluster's name.
        let groups = match self.route(&config.cluster_name).await {
            Ok(groups) if groups.brokers.len() > 1 => groups,
            _ => return route,
        };
        let mut brokers = if route.exists { route.brokers.clone() } else { Vec::new() };
        let unlisted = groups.brokers.iter().filter(|group| {
            group.away_since.is_none()
                && !group.may_be_rocketmq
                && brokers.iter().all(|known| known.name != group.name)
        });
        let answers =
            join_all(unlisted.map(|group| self.own_part(&group.name, group.target.clone(), topic))).await;
        let gained = Vec::from_iter(answers.into_iter().flatten());
        if gained.is_empty() {
            return route;
        }
        brokers.extend(gained);
        // Unless one says that it has the topic, a send still needs the broker that is to create it.
        let exists = route.exists || brokers.iter().any(|broker| broker.away_since.is_none());
        if !exists {
            brokers.retain(|away| route.brokers.iter().all(|creator| creator.name != away.name));
            brokers.extend(route.brokers.iter().cloned());
        }
        brokers.sort_by(|one, other| one.name.cmp(&other.name));
        let mut whole = Route::clone(&route);
        (whole.brokers, whole.exists) = (brokers, exists);
        whole.into()
    }

    /// What a broker says that it has of the topic. One that cannot be asked may have anything.
    async fn own_part(&self, name: &str, target: Target, topic: &str) -> Option<BrokerQueues> {
        match self.ask_one(&target, topic, false).await {
            Ok(own_route) => own_route.into_iter().find(|broker| broker.name == name),
            Err(_) => Some(BrokerQueues {
                away_since: Some(Instant::now()),
                ..BrokerQueues::unlisted(name, target)
            }),
        }
    }

    /// Adds each broker of the cluster that has the topic or cannot be asked.
    async fn with_unlisted_brokers(&self, mut route: Arc<Route>, roster: &Roster, topic: &str) -> Arc<Route> {
        for (name, ListedBroker { cluster, address }) in roster {
            let is_known =
                name == self.home_name() || route.brokers.iter().any(|broker| broker.name == *name);
            if is_known || *cluster != self.dialer.config.cluster_name {
                continue;
            }
            if let Some(broker) = self.own_part(name, Target::At(address.clone()), topic).await {
                let brokers = &mut Arc::make_mut(&mut route).brokers;
                brokers.insert(brokers.partition_point(|known| known.name < broker.name), broker);
            }
        }
        route
    }

    async fn roster(&self) -> Result<Arc<Roster>, Refusal> {
        let last = lock(&self.roster.0).clone();
        let roster = match last {
            Some((roster, asked)) if asked.elapsed() < STALE_AFTER => return Ok(roster),
            Some((stale, _)) => self.fetch_roster().await.unwrap_or(stale),
            None => self.fetch_roster().await?,
        };
        *lock(&self.roster.0) = Some((roster.clone(), Instant::now()));
        Ok(roster)
    }

    /// It is empty without stock name servers.
    async fn fetch_roster(&self) -> Result<Arc<Roster>, Refusal> {
        let fields = [("namespace", BROKERS_NAMESPACE.into())];
        let request = Request { code: request::NAME_SETTINGS, fields: &fields, ..Request::default() };
        let mut outcome = Ok(Roster::new());
        for server in &self.dialer.config.network.name_servers {
            outcome = match self.ask_name_server(&Target::At(server.clone()), request).await {
                Ok(Some(response)) => {
                    return read_registered_brokers(&response)
                        .map(Arc::new)
                        .map_err(|_| Refusal::malformed_response());
                }
                // A server that has just been set up knows no broker, and the next may.
                Ok(None) => Ok(Roster::new()),
                Err(refusal) => Err(refusal),
            };
        }
        outcome.map(Arc::new)
    }
}

/// RocketMQ knows no keys, and would deliver a cancel like any other message.
fn without_rocketmq(mut route: Arc<Route>, roster: &Roster) -> Arc<Route> {
    let is_duemq = |broker: &BrokerQueues| !broker.may_be_rocketmq || roster.contains_key(&broker.name);
    if !route.brokers.iter().all(is_duemq) {
        Arc::make_mut(&mut route).brokers.retain(is_duemq);
    }
    route
}
