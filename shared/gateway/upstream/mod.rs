//! The brokers behind the gateway: which of them have a topic, and the connections to them.
//!
//! A client talks to one gateway, which passes its requests on to every broker of the cluster. So a client
//! needs only the address that it was given, wherever that is mapped to.

mod dialer;
mod link;
mod roster;
mod routes;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use duemq_host::config::Config;
use duemq_host::process::Runtime;
use duemq_model::access::Perm;
use duemq_remoting::Frame;
use duemq_remoting::codes::{request, result};
use futures_util::future::join_all;
use serde::Serialize;
use serde::de::DeserializeOwned;

use dialer::Dialer;
pub use link::{Link, Pushes, Request};
use roster::RosterCache;
use routes::RouteCache;
pub use routes::{BrokerQueues, Route};

use crate::call::Call;
use crate::lock;
use crate::proto::code;
use crate::refusal::{Origin, Refusal};

/// How long a request waits for a broker to come back. An SDK gives a call 3 s, and retries it at once.
const PATIENCE: Duration = Duration::from_millis(2500);
const RETRY_INTERVAL: Duration = Duration::from_millis(25);
const NAME_SERVER_TIMEOUT: Duration = Duration::from_secs(1);

/// Where a connection leads.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// The gateway's own broker, or through that, the leader of its group.
    Home,
    /// A host and a port.
    At(String),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Target::Home => f.write_str("the gateway's own broker"),
            Target::At(server) => f.write_str(server),
        }
    }
}

/// Each purpose has its own connection to a broker, because a broker holds a connection's later requests
/// back while an earlier one waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// These need no greeting, so a name server or a follower without a leader answers them too.
    Routes,
    /// They wait while the disk is behind.
    Sends,
    /// What acts on a key, and recalls. They wait for the indexes.
    Lookups,
    /// The ends of transactions. They may wait for the look-ups of other brokers, so none must wait for them.
    Commits,
    /// Listings and explanations, which may take long.
    Reports,
    /// Receiving and settling, and whatever else a client asks.
    Consuming,
    /// The gateway's own requests, after which the broker asks it about transactions.
    Checks,
    /// The gateway's own broker hands it requests about a key.
    HandOvers,
}

/// The connection to one target for one purpose.
#[derive(Default)]
struct Slot {
    link: Option<Arc<Link>>,
    /// Why the last dial failed, and until when that stands for the next.
    failure: Option<(Refusal, Instant)>,
}

type SharedSlot = Arc<tokio::sync::Mutex<Slot>>;

pub struct Upstream {
    dialer: Dialer,
    slots: Mutex<HashMap<(Target, Purpose), SharedSlot>>,
    routes: RouteCache,
    roster: RosterCache,
}

impl Upstream {
    pub fn new(
        config: &Config,
        runtime: &Runtime,
        transaction_checks: Pushes,
        hand_overs: Pushes,
    ) -> Arc<Upstream> {
        let runtime = Runtime::at(runtime.path().into());
        let dialer = Dialer { config: config.clone(), runtime, transaction_checks, hand_overs };
        Arc::new(Upstream {
            dialer,
            slots: Mutex::default(),
            routes: RouteCache::default(),
            roster: RosterCache::default(),
        })
    }

    /// The open connection, or a new one. It dials once at most.
    pub async fn link(&self, target: &Target, purpose: Purpose) -> Result<Arc<Link>, Refusal> {
        let slot = lock(&self.slots).entry((target.clone(), purpose)).or_default().clone();
        let mut slot = slot.lock().await;
        if let Some(link) = slot.link.as_ref().filter(|link| !link.is_closed()) {
            return Ok(link.clone());
        }
        if let Some((failure, _)) = slot.failure.as_ref().filter(|(_, until)| Instant::now() < *until) {
            return Err(failure.clone());
        }
        let started = Instant::now();
        // The box keeps this rare and large future out of every call's own.
        let dialled = Box::pin(self.dialer.dial(target, purpose)).await;
        // A host that lets dials time out costs a fifth of the calls their time, and not all of them.
        let pause = RETRY_INTERVAL.max(4 * started.elapsed().min(Duration::from_secs(1)));
        // Calls may go on with the other brokers, and then nothing else would tell of this one.
        if let (Err(failure), None, Target::At(_)) = (&dialled, &slot.failure, target) {
            log::warn!("{}", failure.cause);
        }
        slot.failure = dialled.as_ref().err().map(|failure| (failure.clone(), Instant::now() + pause));
        slot.link = dialled.as_ref().ok().cloned();
        dialled
    }

    /// Fails unless each of these brokers can be reached now.
    pub async fn reach_all(&self, brokers: &[BrokerQueues]) -> Result<(), Refusal> {
        let mut dials = Vec::new();
        for broker in brokers {
            dials.push(self.link(&broker.target, Purpose::Lookups));
        }
        join_all(dials).await.into_iter().try_for_each(|dialled| dialled.map(drop))
    }

    /// The connection to the broker of this name, which has the topic. It waits for a restart or a failover.
    pub async fn link_to(
        self: &Arc<Self>,
        topic: &str,
        broker: &str,
        purpose: Purpose,
    ) -> Result<Arc<Link>, Refusal> {
        let patience = Patience::begin();
        loop {
            match self.link(&self.locate(topic, broker).await?, purpose).await {
                Err(refusal) => patience.wait(refusal).await?,
                linked => return linked,
            }
        }
    }

    /// Where the broker of this name is, which has the topic.
    pub async fn locate(self: &Arc<Self>, topic: &str, broker: &str) -> Result<Target, Refusal> {
        if broker == self.home_name() {
            return Ok(Target::Home);
        }
        let route = self.route(topic).await?;
        let found = route.brokers.iter().find(|known| known.name == broker);
        let absent = || {
            Refusal::new(
                code::INTERNAL_ERROR,
                format!("the broker {broker:?} is not in the route of {topic}"),
            )
        };
        found.map(|known| known.target.clone()).ok_or_else(absent)
    }

    pub fn home_name(&self) -> &str {
        &self.dialer.config.broker_name
    }

    /// Makes a request of the broker of this name, which has the topic.
    pub async fn call(
        self: &Arc<Self>,
        topic: &str,
        broker: &str,
        purpose: Purpose,
        request: Request<'_>,
    ) -> Result<Frame<'static>, Refusal> {
        self.link_to(topic, broker, purpose).await?.call(request).await
    }

    /// Makes a request with JSON bodies that changes nothing, so it is repeated while the broker is busy.
    pub async fn query<T: DeserializeOwned>(
        &self,
        target: &Target,
        purpose: Purpose,
        call: &Call,
        code: i32,
        question: &impl Serialize,
    ) -> Result<T, Refusal> {
        let body = serde_json::to_vec(question).expect("a question is JSON");
        let request = Request { code, client: Some(call.on_behalf()), body: &body, ..Request::default() };
        let patience = Patience::begin();
        loop {
            match async { self.link(target, purpose).await?.call(request).await }.await {
                Ok(response) => {
                    call.connection.memory.check_room(response.body.len())?;
                    return response.json_body().map_err(|_| Refusal::malformed_response());
                }
                Err(refusal) if refusal.origin == Origin::Broker(result::BUSY) => {
                    patience.pause(refusal).await?
                }
                Err(refusal) => patience.wait(refusal).await?,
            }
        }
    }

    /// Gives `None` if the name server has nothing under the name that is asked for.
    async fn ask_name_server(
        &self,
        name_server: &Target,
        request: Request<'_>,
    ) -> Result<Option<Frame<'static>>, Refusal> {
        let link = self.link(name_server, Purpose::Routes).await?;
        match tokio::time::timeout(NAME_SERVER_TIMEOUT, link.call(request)).await {
            Ok(Ok(response)) => Ok(Some(response)),
            Ok(Err(Refusal {
                origin: Origin::Broker(result::NO_SUCH_TOPIC | result::NOT_FOUND), ..
            })) => Ok(None),
            Ok(Err(refusal)) => {
                Err(Refusal::unreachable(format!("{name_server} gives no route: {}", refusal.cause)))
            }
            Err(_) => {
                link.close();
                Err(Refusal::unreachable(format!("{name_server} does not respond")))
            }
        }
    }

    /// Has a broker judge whether the caller has `needed` on the topic.
    pub async fn check_access(
        &self,
        target: &Target,
        call: &Call,
        topic: &str,
        needed: Perm,
    ) -> Result<(), Refusal> {
        let needed = needed.to_string();
        let fields = [("topic", topic.into()), ("perm", needed.as_str().into())];
        let request = Request {
            code: request::CHECK_ACCESS,
            client: Some(call.on_behalf()),
            fields: &fields,
            ..Request::default()
        };
        self.link(target, Purpose::Consuming).await?.call(request).await.map(drop)
    }
}

/// The time that one request may spend waiting for a broker that cannot be reached.
pub struct Patience(Instant);

impl Patience {
    pub fn begin() -> Patience {
        Patience(Instant::now() + PATIENCE)
    }

    pub fn until(end: Instant) -> Patience {
        Patience(end)
    }

    /// Pauses if the request was not sent and there is time for another try. Otherwise it fails.
    pub async fn wait(&self, refusal: Refusal) -> Result<(), Refusal> {
        if refusal.origin == Origin::Unreachable { self.pause(refusal).await } else { Err(refusal) }
    }

    async fn pause(&self, refusal: Refusal) -> Result<(), Refusal> {
        if Instant::now() >= self.0 {
            return Err(refusal);
        }
        tokio::time::sleep(RETRY_INTERVAL).await;
        Ok(())
    }
}
