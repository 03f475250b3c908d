//! What a cluster keeps in etcd. Each group has these keys under `/duemq/CLUSTER/BROKER/`:
//!
//! | Key | Value | Written by |
//! |---|---|---|
//! | `group` | The [`ReplicaGroup`] as JSON | Any replica or command, by compare-and-swap |
//! | `routes` | The [`Routes`] as compressed JSON | The leader |
//! | `alive/ADDRESS` | A [`Presence`] as JSON | That replica, with its lease |

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use serde::Serialize;

use super::{Etcd, EtcdError, EtcdValue, GroupView, Guard, LeaseId, Presence, ReplicaGroup, Routes};
use crate::units::{MIB, Monotonic};

/// The shortest lease that etcd grants, with its default election timeout.
const LEASE_LIFE: Duration = Duration::from_secs(2);
const RENEWAL_INTERVAL: Duration = Duration::from_millis(400);
/// The limit on a group's routes as JSON, before compression.
const MAX_ROUTES_BYTES: u64 = 16 * MIB;

/// Why the cluster cannot be read or changed.
#[derive(Debug, thiserror::Error)]
pub enum RegistryError {
    #[error(transparent)]
    Etcd(#[from] EtcdError),
    #[error("{key} in etcd is not as duemq writes it")]
    Malformed { key: String, source: io::Error },
}

#[derive(Clone, Copy)]
struct Lease {
    id: LeaseId,
    renewed: Monotonic,
}

/// A copy of one cluster's keys, and the writes to them.
pub struct Registry {
    etcd: Box<dyn Etcd>,
    prefix: String,
    /// The revision at which each key was copied.
    revisions: BTreeMap<String, i64>,
    groups: Arc<BTreeMap<String, GroupView>>,
    lease: Option<Lease>,
    /// Whether the presence has been written with this lease.
    is_shown: bool,
}

impl Registry {
    /// The copy is empty until the first `refresh`.
    pub fn new(etcd: Box<dyn Etcd>, cluster: &str) -> Registry {
        Registry {
            etcd,
            prefix: format!("/duemq/{cluster}/"),
            revisions: BTreeMap::new(),
            groups: Arc::default(),
            lease: None,
            is_shown: false,
        }
    }

    /// The groups by `brokerName`. While a caller holds the `Arc`, every change makes a new one.
    pub fn groups(&self) -> &Arc<BTreeMap<String, GroupView>> {
        &self.groups
    }

    /// One group, which is empty if etcd has nothing of it.
    pub fn view(&self, broker_name: &str) -> GroupView {
        self.groups.get(broker_name).cloned().unwrap_or_default()
    }

    /// Brings the copy up to date. It fetches only the values that have changed.
    pub fn refresh(&mut self) -> Result<(), RegistryError> {
        let listed = self.etcd.list(&self.prefix)?;
        let all_keys = listed.keys().chain(self.revisions.keys());
        let has_changed = |key: &&String| listed.get(*key) != self.revisions.get(*key);
        let changed: BTreeSet<String> = all_keys.filter(has_changed).cloned().collect();
        for key in changed {
            let value = self.etcd.get(&key)?;
            if let Err(source) = self.copy_key(&key, value.as_ref()) {
                return Err(RegistryError::Malformed { key, source });
            }
            match value {
                Some(value) => self.revisions.insert(key, value.revision),
                None => self.revisions.remove(&key),
            };
        }
        Ok(())
    }

    /// `value` is `None` for a key that has gone. Keys of an unknown form are passed over.
    fn copy_key(&mut self, key: &str, value: Option<&EtcdValue>) -> io::Result<()> {
        let Some((name, kind)) = key.strip_prefix(&self.prefix).and_then(|rest| rest.split_once('/')) else {
            return Ok(());
        };
        let view = Arc::make_mut(&mut self.groups).entry(name.into()).or_default();
        if let Some(Ok(address)) = kind.strip_prefix("alive/").map(str::parse) {
            match value {
                Some(value) => view.present.insert(address, serde_json::from_slice(&value.bytes)?),
                None => view.present.remove(&address),
            };
            return Ok(());
        }
        match (kind, value) {
            ("group", Some(value)) => {
                view.group = Some((serde_json::from_slice(&value.bytes)?, value.revision));
            }
            ("group", None) => view.group = None,
            ("routes", Some(value)) => view.routes = Arc::new(unpack_routes(&value.bytes)?),
            ("routes", None) => view.routes = Arc::default(),
            _ => {}
        }
        Ok(())
    }

    /// Writes a group's record if that still has `revision`, or with 0, is absent. If so, it returns the new
    /// revision.
    pub fn swap(
        &mut self,
        broker_name: &str,
        revision: i64,
        record: &ReplicaGroup,
    ) -> Result<Option<i64>, RegistryError> {
        let key = self.key(broker_name, "group");
        Ok(self.etcd.put(&key, &to_json(record), None, Some(Guard { key: &key, revision }))?)
    }

    /// Writes a group's routes while its record has `revision`, which a leader that was replaced never
    /// knows. Says whether it has written them.
    pub fn publish_routes(
        &mut self,
        broker_name: &str,
        revision: i64,
        routes: &Routes,
    ) -> Result<bool, RegistryError> {
        let key = self.key(broker_name, "routes");
        let guard = Guard { key: &self.key(broker_name, "group"), revision };
        Ok(self.etcd.put(&key, &pack_routes(routes), None, Some(guard))?.is_some())
    }

    /// Removes a group's record and routes, if the record still has `revision`. Says whether it has.
    pub fn retire(&mut self, broker_name: &str, revision: i64) -> Result<bool, RegistryError> {
        let view = self.view(broker_name);
        let group_key = self.key(broker_name, "group");
        let routes_key = self.key(broker_name, "routes");
        let guard = Some(Guard { key: &group_key, revision });
        // A key goes with its lease, which also finishes the removal if this process ends halfway.
        let lease = self.etcd.grant(LEASE_LIFE)?;
        let mut is_unchanged =
            self.etcd.put(&routes_key, &pack_routes(&view.routes), Some(lease), guard)?.is_some();
        if let Some(record) = view.record() {
            is_unchanged = self.etcd.put(&group_key, &to_json(record), Some(lease), guard)?.is_some();
        }
        self.etcd.revoke(lease)?;
        Ok(is_unchanged)
    }

    /// Keeps a replica's presence in etcd. It has to be called several times a second.
    pub fn show(
        &mut self,
        now: Monotonic,
        broker_name: &str,
        presence: &Presence,
    ) -> Result<(), RegistryError> {
        let lease = self.renew_lease(now)?;
        let key = self.key(broker_name, &format!("alive/{}", presence.member.address));
        // A restore of etcd can bring an earlier presence back, so what counts is what etcd shows.
        let shown = self.groups.get(broker_name).and_then(|view| view.presence(&presence.member));
        if !self.is_shown || shown != Some(presence) {
            self.etcd.put(&key, &to_json(presence), Some(lease), None)?;
            self.is_shown = true;
        }
        Ok(())
    }

    /// Removes the presence at once.
    pub fn withdraw(&mut self) -> Result<(), RegistryError> {
        if let Some(lease) = self.lease.take() {
            self.etcd.revoke(lease.id)?;
        }
        Ok(())
    }

    /// Takes a new lease if the last has run out.
    fn renew_lease(&mut self, now: Monotonic) -> Result<LeaseId, EtcdError> {
        let id = match self.lease {
            Some(lease) if now - lease.renewed < RENEWAL_INTERVAL => return Ok(lease.id),
            Some(lease) if self.etcd.keep_alive(lease.id)? => lease.id,
            _ => {
                self.is_shown = false;
                self.etcd.grant(LEASE_LIFE)?
            }
        };
        self.lease = Some(Lease { id, renewed: now });
        Ok(id)
    }

    fn key(&self, broker_name: &str, kind: &str) -> String {
        format!("{}{broker_name}/{kind}", self.prefix)
    }
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("every map here has text for keys")
}

fn pack_routes(routes: &Routes) -> Vec<u8> {
    let mut packed = Vec::new();
    let json = to_json(routes);
    GzEncoder::new(&json[..], Compression::default()).read_to_end(&mut packed).expect("both are in memory");
    packed
}

fn unpack_routes(packed: &[u8]) -> io::Result<Routes> {
    let mut json = Vec::new();
    GzDecoder::new(packed).take(MAX_ROUTES_BYTES).read_to_end(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}
