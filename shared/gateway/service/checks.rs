//! Passes a broker's questions about open transactions on to producers.
//!
//! The gateway joins a topic's producer group only while it has a producer for that topic, because a broker
//! gives up on a transaction after so many questions.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use duemq_model::access::Perm;
use duemq_model::limits::GROUPS_PER_HEARTBEAT;
use duemq_remoting::Frame;
use duemq_remoting::bodies::{ConsumerData, HeartbeatData};
use duemq_remoting::codes::request;
use duemq_remoting::message::Received;
use tokio::sync::mpsc;

use super::telemetry::Outbox;
use super::{Gateway, aside};
use crate::call::{Call, ClientKey};
use crate::message::{PRODUCER_GROUP_PREFIX, to_grpc};
use crate::proto::{Status, TelemetryCommand, TransactionCheck, code};
use crate::refusal::Refusal;
use crate::upstream::{Link, Purpose, Request, Target};
use crate::{limits, lock};

/// How soon a broker hears that a topic has got its first producer, or has lost its last.
const ANNOUNCE_INTERVAL: Duration = Duration::from_millis(200);
/// Well within the time after which a broker drops a silent member.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(20);

/// The producers that have a telemetry stream.
#[derive(Default)]
pub struct Producers {
    by_client: Mutex<HashMap<ClientKey, Producer>>,
    has_changed: AtomicBool,
}

struct Producer {
    /// That of its stream.
    call: Call,
    outbox: Outbox,
    /// The topics that it may send to, each with whether it has sent a transaction there.
    topics: BTreeMap<String, bool>,
}

/// The producer groups that one broker has been told of.
struct Membership {
    link: Arc<Link>,
    topics: BTreeSet<String>,
}

impl Producers {
    /// Takes the place of an earlier stream of the same client.
    pub fn add(&self, call: &Call, outbox: &Outbox) {
        let mut producers = lock(&self.by_client);
        let topics = producers.remove(&call.client_key()).map(|earlier| earlier.topics).unwrap_or_default();
        producers.insert(call.client_key(), Producer { call: call.clone(), outbox: outbox.clone(), topics });
    }

    pub fn remove(&self, call: &Call) {
        if lock(&self.by_client).remove(&call.client_key()).is_some() {
            self.has_changed.store(true, Relaxed);
        }
    }

    /// Removes the producer unless it has opened another stream.
    pub fn remove_stream(&self, call: &Call, outbox: &Outbox) {
        let is_current =
            lock(&self.by_client).get(&call.client_key()).is_some_and(|known| known.outbox.is_same(outbox));
        if is_current {
            self.remove(call);
        }
    }

    pub fn has_topic(&self, call: &Call, topic: &str) -> bool {
        lock(&self.by_client).get(&call.client_key()).is_some_and(|known| known.topics.contains_key(topic))
    }

    /// For a topic that the producer names in its settings, and may send to.
    pub fn note_topic(&self, call: &Call, topic: &str) {
        self.note(call, topic, false);
    }

    pub fn note_transaction(&self, call: &Call, topic: &str) {
        self.note(call, topic, true);
    }

    fn note(&self, call: &Call, topic: &str, has_sent: bool) {
        let mut producers = lock(&self.by_client);
        let Some(Producer { topics, .. }) = producers.get_mut(&call.client_key()) else { return };
        if let Some(had_sent) = topics.get_mut(topic) {
            *had_sent |= has_sent;
        } else if topics.len() < limits::TOPICS_PER_PRODUCER {
            topics.insert(topic.into(), has_sent);
            self.has_changed.store(true, Relaxed);
        }
    }

    fn forget_topic(&self, call: &Call, topic: &str) {
        if let Some(producer) = lock(&self.by_client).get_mut(&call.client_key()) {
            producer.topics.remove(topic);
            self.has_changed.store(true, Relaxed);
        }
    }

    fn topics(&self) -> BTreeSet<String> {
        let producers = lock(&self.by_client);
        let topics: BTreeSet<&String> =
            producers.values().flat_map(|producer| producer.topics.keys()).collect();
        topics.into_iter().cloned().collect()
    }

    /// One that has sent a transaction there is preferred, as any other may have no checker.
    fn choose(&self, topic: &str) -> Option<(Call, Outbox)> {
        let producers = lock(&self.by_client);
        let ranked = producers
            .values()
            .filter_map(|producer| Some((*producer.topics.get(topic)?, fastrand::u32(..), producer)));
        let (.., chosen) = ranked.max_by_key(|&(has_sent, lot, _)| (has_sent, lot))?;
        Some((chosen.call.clone(), chosen.outbox.clone()))
    }
}

impl Gateway {
    /// Keeps each broker told which of its topics have a producer here.
    pub(super) async fn announce_producers(self: Arc<Self>) {
        let client_id = format!("duemq-gateway@{}@{:08x}", self.upstream.home_name(), fastrand::u32(..));
        let mut memberships: HashMap<Target, Membership> = HashMap::new();
        let mut next_heartbeat = Instant::now();
        loop {
            tokio::time::sleep(ANNOUNCE_INTERVAL).await;
            let is_cut_off = memberships.extract_if(|_, membership| membership.link.is_closed()).count() > 0;
            let is_due = Instant::now() >= next_heartbeat;
            if !(self.producers.has_changed.swap(false, Relaxed) || is_cut_off || is_due) {
                continue;
            }
            let (mut wanted, mut is_complete) = self.topics_by_broker().await;
            for target in memberships.keys() {
                wanted.entry(target.clone()).or_default();
            }
            for (target, topics) in wanted {
                let earlier = memberships.remove(&target);
                match self.announce(&client_id, &target, earlier, topics).await {
                    Ok(membership) if membership.topics.is_empty() => {}
                    Ok(membership) => drop(memberships.insert(target, membership)),
                    Err(_) => is_complete = false,
                }
            }
            next_heartbeat =
                Instant::now() + if is_complete { HEARTBEAT_INTERVAL } else { 5 * ANNOUNCE_INTERVAL };
        }
    }

    /// Also says whether every route could be had.
    async fn topics_by_broker(&self) -> (HashMap<Target, BTreeSet<String>>, bool) {
        let mut by_broker: HashMap<Target, BTreeSet<String>> = HashMap::new();
        for topic in self.producers.topics() {
            match self.upstream.route(&topic).await {
                Ok(route) => {
                    for broker in &route.brokers {
                        by_broker.entry(broker.target.clone()).or_default().insert(topic.clone());
                    }
                }
                Err(refusal) if refusal.is_passing() => return (by_broker, false),
                Err(_) => {}
            }
        }
        (by_broker, true)
    }

    /// After a failure the connection is closed, which makes the broker forget what it was told.
    async fn announce(
        &self,
        client_id: &str,
        target: &Target,
        earlier: Option<Membership>,
        topics: BTreeSet<String>,
    ) -> Result<Membership, Refusal> {
        let link = self.upstream.link(target, Purpose::Checks).await?;
        let group_of = |topic| format!("{PRODUCER_GROUP_PREFIX}{topic}");
        let left = Vec::from_iter(
            earlier.iter().flat_map(|earlier| earlier.topics.difference(&topics)).map(group_of),
        );
        for group in left {
            let fields = [("clientID", client_id.into()), ("producerGroup", group.as_str().into())];
            let leave = Request { code: request::UNREGISTER, fields: &fields, ..Request::default() };
            link.call(leave).await.inspect_err(|_| link.close())?;
        }
        let groups = Vec::from_iter(topics.iter().map(group_of));
        for chunk in groups.chunks(GROUPS_PER_HEARTBEAT) {
            let producers = chunk
                .iter()
                .map(|group| ConsumerData { group_name: group.clone(), ..ConsumerData::default() });
            let heartbeat = HeartbeatData {
                client_id: client_id.into(),
                producer_data_set: Some(producers.collect()),
                ..HeartbeatData::default()
            };
            let body = serde_json::to_vec(&heartbeat).expect("a heartbeat is JSON");
            let join = Request { code: request::HEARTBEAT, body: &body, ..Request::default() };
            link.call(join).await.inspect_err(|_| link.close())?;
        }
        Ok(Membership { link, topics })
    }

    pub(super) async fn pass_on_checks(self: Arc<Self>, mut pushes: mpsc::Receiver<Frame<'static>>) {
        while let Some(push) = pushes.recv().await {
            if push.code == request::CHECK_TRANSACTION
                && let Err(Refusal { cause, .. }) = self.pass_on_check(&push).await
            {
                let id = push.get("transactionId").unwrap_or_default();
                self.reporter.warn(
                    "checks that reached nobody",
                    format_args!("nobody was asked about the transaction {id:?}: {cause}"),
                );
            }
        }
    }

    /// A check shows the message, so its producer has to be one that may send it even now.
    async fn pass_on_check(&self, push: &Frame<'_>) -> Result<(), Refusal> {
        let stored = Received::decode(&mut &push.body[..]).map_err(|_| Refusal::malformed_response())?;
        let topic = stored.topic.clone();
        let broker = push.get("bname").unwrap_or_default();
        let target = self.upstream.locate(&topic, broker).await?;
        let (call, outbox) = loop {
            let chosen = self.producers.choose(&topic);
            let (call, outbox) =
                chosen.ok_or_else(|| Refusal::new(code::NOT_FOUND, "its topic has no producer"))?;
            match self.upstream.check_access(&target, &call, &topic, Perm::PUB).await {
                Ok(()) => break (call, outbox),
                Err(refusal) if refusal.is_denial() => self.producers.forget_topic(&call, &topic),
                Err(refusal) => return Err(refusal),
            }
        };
        let message = aside(|| to_grpc(stored)).await?;
        let transaction_id = push.get("transactionId").unwrap_or_default().into();
        let check = TransactionCheck { message: Some(message), transaction_id };
        outbox.offer(&call, &TelemetryCommand { status: Status::ok(), settings: None, check: Some(check) })
    }
}
