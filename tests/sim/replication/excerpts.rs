//! The requests with which replicas mend each other. The asker blocks, so a request is answered within its step.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use duemq_node::replication::ReplicaNetwork;
use duemq_store::{Excerpt, ExcerptRequest, Layout, Storage};

use super::address_of;
use crate::host::HostId;

/// The files that one shipper answers from.
struct Files {
    storage: Arc<dyn Storage>,
    layout: Layout,
}

/// The shippers that are running, by their brokers' addresses. Clones share them.
#[derive(Clone, Default)]
pub struct RunningShippers(Arc<Mutex<BTreeMap<String, Files>>>);

impl RunningShippers {
    pub fn add(&self, host: HostId, storage: Arc<dyn Storage>, layout: Layout) {
        self.shippers().insert(address_of(host).to_string(), Files { storage, layout });
    }

    pub fn remove(&self, host: HostId) {
        self.shippers().remove(&address_of(host).to_string());
    }

    fn shippers(&self) -> MutexGuard<'_, BTreeMap<String, Files>> {
        self.0.lock().expect("a panic ends the run")
    }
}

impl ReplicaNetwork for RunningShippers {
    fn ask(&self, replicas: &BTreeSet<String>, request: &ExcerptRequest) -> BTreeMap<String, Excerpt> {
        let shippers = self.shippers();
        let answer = |replica: &String| {
            let Files { storage, layout } = shippers.get(replica)?;
            let excerpt = match layout.inspect(storage).ok()? {
                Some(store) => request.answer(&store).ok()?,
                None => Excerpt::default(),
            };
            Some((replica.clone(), excerpt))
        };
        replicas.iter().filter_map(answer).collect()
    }
}
