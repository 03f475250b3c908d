//! The other replicas as a source of good bytes: whom to ask, and who has not answered.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use duemq_model::segment::StoreSecret;
use duemq_model::units::Position;
use duemq_store::{Excerpt, ExcerptRequest, Layout, OtherCopies, Storage, Store};

use super::{ReplicaSettings, membership};

/// Beyond this many requests, the memory of who has answered starts anew.
const MAX_REMEMBERED_REQUESTS: usize = 8192;

/// How a shell reaches the shippers of other replicas, which call `ExcerptRequest::answer`.
pub trait ReplicaNetwork: Send + Sync {
    /// Asks all `replicas` at once, and returns within a few seconds with the answers that have come.
    /// A replica is a host and its `listenPort`.
    fn ask(&self, replicas: &BTreeSet<String>, request: &ExcerptRequest) -> BTreeMap<String, Excerpt>;
}

/// Fetches stretches of the log for a `Mender`, before and after this replica begins to lead.
pub struct OtherReplicas {
    network: Box<dyn ReplicaNetwork>,
    storage: Arc<dyn Storage>,
    layout: Layout,
    own_address: String,
    knowledge: Mutex<Knowledge>,
}

#[derive(Default)]
struct Knowledge {
    /// The leader of a standby, and the replicas that etcd last showed. The membership file names the rest.
    seen: BTreeSet<String>,
    /// Whether a replica has ever answered for the stretch that starts at a position.
    has_answered: BTreeMap<(String, Position), bool>,
}

impl OtherReplicas {
    pub fn new(
        network: Box<dyn ReplicaNetwork>,
        settings: &ReplicaSettings,
        storage: Arc<dyn Storage>,
        layout: Layout,
    ) -> OtherReplicas {
        let knowledge =
            Knowledge { seen: settings.replica_of.iter().cloned().collect(), ..Knowledge::default() };
        let own_address = settings.address.to_string();
        OtherReplicas { network, storage, layout, own_address, knowledge: Mutex::new(knowledge) }
    }

    /// Takes note of the group's replicas that are alive.
    pub(super) fn note_present(&self, replicas: BTreeSet<String>) {
        self.knowledge().seen = replicas;
    }

    /// Whether `replica` was asked for a part of `stretch`, and has never answered.
    pub(super) fn awaits_answer(&self, replica: &str, stretch: &Range<Position>) -> bool {
        let requests = (replica.to_string(), stretch.start)..(replica.to_string(), stretch.end);
        self.knowledge().has_answered.range(requests).any(|(_, has_answered)| !has_answered)
    }

    fn replicas(&self) -> BTreeSet<String> {
        let peers = membership::read(&*self.storage, &self.layout).unwrap_or_default().peers;
        let mut replicas = self.knowledge().seen.clone();
        replicas.extend(peers.iter().map(|peer| peer.address.to_string()));
        replicas.remove(&self.own_address);
        replicas
    }

    fn knowledge(&self) -> MutexGuard<'_, Knowledge> {
        self.knowledge.lock().expect("a panic on any thread ends the process")
    }
}

impl OtherCopies for OtherReplicas {
    fn fetch(&self, secret: StoreSecret, positions: Range<Position>) -> Vec<Excerpt> {
        let replicas = self.replicas();
        if replicas.is_empty() {
            return Vec::new();
        }
        let store = Store { layout: self.layout.clone(), secret, storage: self.storage.clone() };
        let answers = match ExcerptRequest::new(&store, positions.clone()) {
            Ok(request) => self.network.ask(&replicas, &request),
            Err(error) => {
                log::error!(
                    "cannot read the log, to ask other replicas for position {}: {error}",
                    positions.start
                );
                return Vec::new();
            }
        };

        let mut knowledge = self.knowledge();
        if knowledge.has_answered.len() >= MAX_REMEMBERED_REQUESTS {
            knowledge.has_answered.clear();
        }
        for replica in replicas {
            let has_answered = answers.contains_key(&replica);
            *knowledge.has_answered.entry((replica, positions.start)).or_default() |= has_answered;
        }
        answers.into_values().collect()
    }
}
