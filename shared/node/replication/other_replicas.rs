//! The other replicas as a source of good bytes: whom to ask, and who has not answered.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use duemq_model::replication::Membership;
use duemq_model::segment::StoreSecret;
use duemq_model::units::Position;
use duemq_store::{Excerpt, ExcerptRequest, Layout, OtherCopies, Storage, Store};

use super::{ReplicaSettings, membership};

/// Beyond this many requests, the memory of who has answered starts anew.
const MAX_REMEMBERED_REQUESTS: usize = 8192;
/// A replica that withholds a stretch gets its proof with the next commits. If it has none after this many
/// requests, those commits may be waiting for the mend.
const MAX_TIMES_WITHHELD: u32 = 30;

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
    /// Whether the peers should have all that is committed. An asynchronous standby is never waited for.
    commits_await_peers: bool,
    knowledge: Mutex<Knowledge>,
}

#[derive(Default)]
struct Knowledge {
    /// The leader of a standby, and the replicas that etcd last showed. The membership file names the rest.
    seen: BTreeSet<String>,
    /// What each replica has said about the stretch that starts at a position.
    answers: BTreeMap<(String, Position), Answers>,
}

#[derive(Default)]
struct Answers {
    /// Whether the replica has ever given all that it has of the stretch.
    has_given: bool,
    times_withheld: u32,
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
        let commits_await_peers = settings.is_grouped || settings.followers.min_in_sync > 1;
        OtherReplicas {
            network,
            storage,
            layout,
            own_address,
            commits_await_peers,
            knowledge: Mutex::new(knowledge),
        }
    }

    /// Takes note of the group's replicas that are alive.
    pub(super) fn note_present(&self, replicas: BTreeSet<String>) {
        self.knowledge().seen = replicas;
    }

    /// Whether `replica` was asked for a part of `stretch`, and has never answered.
    pub(super) fn awaits_answer(&self, replica: &str, stretch: &Range<Position>) -> bool {
        self.has_request(replica, stretch, |answers| !answers.has_given && answers.times_withheld == 0)
    }

    /// Whether `replica` was asked for a part of `stretch`, with answers that `fit`.
    fn has_request(&self, replica: &str, stretch: &Range<Position>, fit: fn(&Answers) -> bool) -> bool {
        let requests = (replica.to_string(), stretch.start)..(replica.to_string(), stretch.end);
        self.knowledge().answers.range(requests).any(|(_, answers)| fit(answers))
    }

    fn membership(&self) -> Membership {
        membership::read(&*self.storage, &self.layout).unwrap_or_default()
    }

    fn replicas(&self) -> BTreeSet<String> {
        let mut replicas: BTreeSet<_> =
            self.membership().peers.iter().map(|peer| peer.address.to_string()).collect();
        replicas.extend(self.knowledge().seen.iter().cloned());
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
        if knowledge.answers.len() >= MAX_REMEMBERED_REQUESTS {
            knowledge.answers.clear();
        }
        for replica in replicas {
            let is_withheld = answers.get(&replica).map(|excerpt| excerpt.is_withheld);
            let known = knowledge.answers.entry((replica, positions.start)).or_default();
            known.has_given |= is_withheld == Some(false);
            known.times_withheld = known.times_withheld.saturating_add((is_withheld == Some(true)).into());
        }
        answers.into_values().collect()
    }

    fn may_yet_give(&self, stretch: &Range<Position>) -> bool {
        let is_open = |answers: &Answers| !answers.has_given && answers.times_withheld < MAX_TIMES_WITHHELD;
        let Membership { peers, is_alone, .. } = self.membership();
        let are_peers_awaited = self.commits_await_peers && !is_alone;
        are_peers_awaited
            && peers.iter().any(|peer| self.has_request(&peer.address.to_string(), stretch, is_open))
    }
}
