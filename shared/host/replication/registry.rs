//! What a cluster keeps in etcd, under `/duemq/CLUSTER/BROKER/`.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use duemq_model::replication::{GroupView, Presence, ReplicaGroup, Routes};
use duemq_model::units::MIB;
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};

use super::etcd::Etcd;
use crate::config;

/// The shortest that etcd grants, with its default election timeout.
const LEASE: Duration = Duration::from_secs(2);
const RENEWAL: Duration = Duration::from_millis(400);
const LARGEST_ROUTES: u64 = 16 * MIB;

pub struct Registry {
    etcd: Etcd,
    prefix: String,
    revisions: BTreeMap<String, i64>,
    /// By `brokerName`.
    pub groups: Arc<BTreeMap<String, GroupView>>,
    lease: Option<(i64, Instant)>,
    shown: Option<Presence>,
}

impl Registry {
    pub fn new(settings: &config::EtcdSettings, cluster: &str) -> Result<Registry> {
        Ok(Registry {
            etcd: Etcd::new(settings)?,
            prefix: format!("/duemq/{cluster}/"),
            revisions: BTreeMap::new(),
            groups: Arc::default(),
            lease: None,
            shown: None,
        })
    }

    /// It fetches only what has changed.
    pub fn refresh(&mut self) -> Result<()> {
        let listed = self.etcd.list(&self.prefix)?;
        let differs = |key: &&String| listed.get(*key) != self.revisions.get(*key);
        let changed: std::collections::BTreeSet<_> =
            listed.keys().chain(self.revisions.keys()).filter(differs).cloned().collect();
        for key in changed {
            let found = self.etcd.get(&key)?;
            self.take(&key, found.as_ref())
                .with_context(|| format!("{key} in etcd is not as duemq writes it"))?;
            match found {
                Some((_, revision)) => self.revisions.insert(key, revision),
                None => self.revisions.remove(&key),
            };
        }
        Ok(())
    }

    fn take(&mut self, key: &str, found: Option<&(Vec<u8>, i64)>) -> Result<()> {
        let Some((name, kind)) = key.strip_prefix(&self.prefix).and_then(|rest| rest.split_once('/')) else {
            return Ok(());
        };
        let seen = Arc::make_mut(&mut self.groups).entry(name.into()).or_default();
        match (kind, kind.strip_prefix("alive/").and_then(|address| address.parse().ok()), found) {
            ("group", _, None) => seen.group = None,
            ("group", _, Some((value, revision))) => {
                seen.group = Some((serde_json::from_slice(value)?, *revision))
            }
            ("routes", _, None) => seen.routes = Arc::default(),
            ("routes", _, Some((value, _))) => {
                let mut json = Vec::new();
                GzDecoder::new(&value[..]).take(LARGEST_ROUTES).read_to_end(&mut json)?;
                seen.routes = Arc::new(serde_json::from_slice(&json)?);
            }
            (_, Some(address), None) => drop(seen.present.remove(&address)),
            (_, Some(address), Some((value, _))) => {
                drop(seen.present.insert(address, serde_json::from_slice(value)?))
            }
            _ => {}
        }
        Ok(())
    }

    pub fn seen(&self, name: &str) -> GroupView {
        self.groups.get(name).cloned().unwrap_or_default()
    }

    /// Only if the record still has `revision`, or with 0, is absent. It gives the new revision if so.
    pub fn swap(&mut self, name: &str, revision: i64, group: &ReplicaGroup) -> Result<Option<i64>> {
        let key = format!("{}{name}/group", self.prefix);
        self.etcd.put(&key, &serde_json::to_vec(group)?, 0, Some((&key, revision)))
    }

    /// Only while the group's record has `revision`, so never by a leader that was replaced.
    pub fn publish_routes(&mut self, name: &str, revision: i64, routes: &Routes) -> Result<bool> {
        let mut packed = Vec::new();
        GzEncoder::new(&serde_json::to_vec(routes)?[..], Compression::default()).read_to_end(&mut packed)?;
        let [key, guard] = ["routes", "group"].map(|kind| format!("{}{name}/{kind}", self.prefix));
        Ok(self.etcd.put(&key, &packed, 0, Some((&guard, revision)))?.is_some())
    }

    /// It has to be called several times a second.
    pub fn show(&mut self, name: &str, presence: &Presence) -> Result<()> {
        let lease = match self.lease {
            Some((lease, renewed)) if renewed.elapsed() < RENEWAL => (lease, renewed),
            Some((lease, _)) if self.etcd.keep_alive(lease)? => (lease, Instant::now()),
            _ => {
                self.shown = None;
                (self.etcd.grant(LEASE)?, Instant::now())
            }
        };
        self.lease = Some(lease);
        let key = format!("{}{name}/alive/{}", self.prefix, presence.member.address);
        if self.shown.as_ref() != Some(presence) || !self.revisions.contains_key(&key) {
            self.etcd.put(&key, &serde_json::to_vec(presence)?, lease.0, None)?;
            self.shown = Some(presence.clone());
        }
        Ok(())
    }

    pub fn withdraw(&mut self) -> Result<()> {
        self.lease.take().map_or(Ok(()), |(lease, _)| self.etcd.revoke(lease))
    }
}
