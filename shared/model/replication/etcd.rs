//! The few calls that duemq makes to etcd. A broker makes them over HTTP, and the simulator in memory.

use std::collections::BTreeMap;
use std::time::Duration;

/// Why a call has failed. A write that has failed may still take effect, then or later.
#[derive(Debug, thiserror::Error)]
#[error("etcd at {endpoint}: {cause}")]
pub struct EtcdError {
    pub endpoint: String,
    pub cause: String,
}

/// What a key holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EtcdValue {
    pub bytes: Vec<u8>,
    /// The revision of etcd at which the key was last written.
    pub revision: i64,
}

/// The condition of a write: `key` has this revision, or with 0, is absent.
#[derive(Clone, Copy, Debug)]
pub struct Guard<'a> {
    pub key: &'a str,
    pub revision: i64,
}

/// Names a lease. When the lease runs out, etcd removes the keys that were written with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LeaseId(pub i64);

/// A linearizable key-value store with leases. Each call blocks until it has an answer, or has timed out.
pub trait Etcd: Send {
    /// The keys under `prefix`, which ends in a slash, each with its revision.
    fn list(&mut self, prefix: &str) -> Result<BTreeMap<String, i64>, EtcdError>;

    fn get(&mut self, key: &str) -> Result<Option<EtcdValue>, EtcdError>;

    /// Writes a key, and returns its new revision. `None` if the `guard` does not hold.
    fn put(
        &mut self,
        key: &str,
        value: &[u8],
        lease: Option<LeaseId>,
        guard: Option<Guard>,
    ) -> Result<Option<i64>, EtcdError>;

    /// Makes a lease that runs out `life` after it was last renewed.
    fn grant(&mut self, life: Duration) -> Result<LeaseId, EtcdError>;

    /// Renews a lease, and says whether it still exists.
    fn keep_alive(&mut self, lease: LeaseId) -> Result<bool, EtcdError>;

    /// Ends a lease at once.
    fn revoke(&mut self, lease: LeaseId) -> Result<(), EtcdError>;
}
