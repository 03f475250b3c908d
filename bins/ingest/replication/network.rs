//! Asks the shippers of other replicas for stretches of the log, each on a thread and a
//! connection of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam::channel::unbounded;
use duemq_host::config::Config;
use duemq_host::replication::connection::{Service, UnknownService};
use duemq_node::replication::ReplicaNetwork;
use duemq_store::{Excerpt, ExcerptRequest};

use super::{dial, lock};

/// A new leader mends on its main thread, and loses its lease if that stands still for 3 s.
const ANSWER_TIMEOUT: Duration = Duration::from_millis(2500);
/// A replica that has let that time pass is not asked for this long, or each damaged
/// stretch would wait for it.
const PAUSE_AFTER_SILENCE: Duration = Duration::from_secs(5);

pub(super) struct ShipperClient {
    config: Arc<Config>,
    /// When each replica last failed to answer in time.
    silences: Mutex<BTreeMap<String, Instant>>,
}

impl ShipperClient {
    pub fn new(config: &Config) -> ShipperClient {
        ShipperClient { config: Arc::new(config.clone()), silences: Mutex::default() }
    }
}

impl ReplicaNetwork for ShipperClient {
    fn ask(&self, replicas: &BTreeSet<String>, request: &ExcerptRequest) -> BTreeMap<String, Excerpt> {
        let mut awaited = replicas.clone();
        {
            let mut silences = lock(&self.silences);
            silences.retain(|_, silence| silence.elapsed() < PAUSE_AFTER_SILENCE);
            awaited.retain(|replica| !silences.contains_key(replica));
        }
        let (sender, outcomes) = unbounded();
        for replica in awaited.iter().cloned() {
            let sender = sender.clone();
            let config = self.config.clone();
            let request = request.clone();
            std::thread::spawn(move || {
                let outcome = ask_one(&config, &replica, &request);
                // Nobody waits for an outcome that comes too late.
                let _ = sender.send((replica, outcome));
            });
        }
        drop(sender);

        let deadline = Instant::now() + ANSWER_TIMEOUT;
        let mut answers = BTreeMap::new();
        while let Ok((replica, outcome)) = outcomes.recv_deadline(deadline) {
            awaited.remove(&replica);
            match outcome {
                Ok(excerpt) => drop(answers.insert(replica, excerpt)),
                Err(error) => {
                    log::info!("cannot ask {replica} for position {}: {error:#}", request.positions.start)
                }
            }
        }
        for replica in awaited {
            log::warn!("{replica} does not answer a request for position {}", request.positions.start);
            lock(&self.silences).insert(replica, Instant::now());
        }
        answers
    }
}

fn ask_one(config: &Config, replica: &str, request: &ExcerptRequest) -> Result<Excerpt> {
    let mut connection = match dial(config, replica, Service::Excerpt) {
        // Release 0.1.0 will never have anything to give.
        Err(error) if error.is::<UnknownService>() => return Ok(Excerpt::default()),
        dialled => dialled?,
    };
    connection.introduce::<_, ()>(&config.replication, request)?;
    connection.receive_excerpt()
}
