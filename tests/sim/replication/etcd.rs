//! etcd in memory: keys with revisions, compare-and-swap and leases, behind connections that fail.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use duemq_model::replication::{Etcd, EtcdError, EtcdValue, Guard, LeaseId};
use fastrand::Rng;

use crate::counters::{Counter, Counters};
use crate::host::HostId;
use crate::random::Random;
use crate::time::{MILLISECOND, SECOND, SimTime};
use crate::trace::trace;

/// The longest that a write is on its way after its sender has given up.
const MAX_LATENESS: Duration = Duration::from_secs(8);

/// What is wrong between one host and etcd.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EtcdTrouble {
    /// No request arrives.
    Unreachable,
    /// Requests take effect, and no answer comes back.
    AnswersLost,
    /// Some calls fail, and half of the writes. A write that fails takes effect at once, later or never.
    Flaky,
}

/// What becomes of one call.
#[derive(PartialEq, Eq)]
enum CallFate {
    Answered,
    AnswerLost,
    /// The caller gives up, and a write takes effect later.
    Late,
    RequestLost,
}

struct Write {
    key: String,
    bytes: Vec<u8>,
    lease: Option<LeaseId>,
    /// A key, and the revision that it has to have.
    guard: Option<(String, i64)>,
}

struct StoredValue {
    value: EtcdValue,
    lease: Option<LeaseId>,
}

struct GrantedLease {
    life: Duration,
    expires: SimTime,
}

pub struct EtcdServer {
    now: SimTime,
    revision: i64,
    values: BTreeMap<String, StoredValue>,
    leases: BTreeMap<LeaseId, GrantedLease>,
    leases_granted: i64,
    /// The writes that are on their way, each with the time at which it lands.
    late_writes: Vec<(SimTime, Write)>,
    /// Each host's trouble, with its end.
    troubles: BTreeMap<HostId, (EtcdTrouble, SimTime)>,
    /// Whether a call has failed since the world last asked.
    pub has_failed_a_call: bool,
    /// The rare paths since the world last took them.
    pub counters: Counters,
    rng: Rng,
}

/// The one etcd of a run.
#[derive(Clone)]
pub struct SimEtcd(Arc<Mutex<EtcdServer>>);

/// A connection to etcd from a replica's host, or without a host, from the operator, whom nothing troubles.
struct EtcdConnection {
    etcd: SimEtcd,
    host: Option<HostId>,
}

impl SimEtcd {
    pub fn new(seed: u64) -> SimEtcd {
        SimEtcd(Arc::new(Mutex::new(EtcdServer {
            now: SimTime::default(),
            revision: 1,
            values: BTreeMap::new(),
            leases: BTreeMap::new(),
            leases_granted: 0,
            late_writes: Vec::new(),
            troubles: BTreeMap::new(),
            has_failed_a_call: false,
            counters: Counters::default(),
            rng: Rng::with_seed(seed),
        })))
    }

    pub fn connect(&self, host: Option<HostId>) -> Box<dyn Etcd> {
        Box::new(EtcdConnection { etcd: self.clone(), host })
    }

    /// The server, with all that was due by `now` done. Calls find it at the time of the last `at`.
    pub fn at(&self, now: SimTime) -> MutexGuard<'_, EtcdServer> {
        let mut server = self.server();
        server.advance(now);
        server
    }

    fn server(&self) -> MutexGuard<'_, EtcdServer> {
        self.0.lock().expect("a panic ends the run")
    }
}

impl EtcdServer {
    pub fn revision(&self) -> i64 {
        self.revision
    }

    pub fn trouble(&mut self, host: HostId, trouble: EtcdTrouble, until: SimTime) {
        self.troubles.insert(host, (trouble, until));
    }

    /// Lets no lease run out before it could be renewed after `until`, as an etcd does that elects a leader.
    pub fn extend_leases(&mut self, until: SimTime) {
        for lease in self.leases.values_mut() {
            lease.expires = lease.expires.max(until + lease.life);
        }
    }

    fn advance(&mut self, now: SimTime) {
        self.now = now;
        let expired = self.leases.iter().filter(|(_, lease)| lease.expires <= now).map(|(&id, _)| id);
        for lease in expired.collect::<Vec<_>>() {
            self.end_lease(lease);
        }
        let landed: Vec<_> = self.late_writes.extract_if(.., |(time, _)| *time <= now).collect();
        for (_, write) in landed {
            let is_swap = write.guard.is_some();
            if matches!(self.apply(write), Ok(Some(_))) && is_swap {
                self.counters.count(Counter::LateEtcdWrite);
            }
        }
    }

    fn end_lease(&mut self, lease: LeaseId) {
        trace!("etcd ends {lease:?}");
        self.leases.remove(&lease);
        self.values.retain(|_, stored| stored.lease != Some(lease));
        self.revision += 1;
    }

    fn apply(&mut self, write: Write) -> Result<Option<i64>, EtcdError> {
        if let Some((key, wanted)) = &write.guard
            && self.values.get(key).map_or(0, |stored| stored.value.revision) != *wanted
        {
            return Ok(None);
        }
        if write.lease.is_some_and(|lease| !self.leases.contains_key(&lease)) {
            return Err(error("requested lease not found"));
        }
        self.revision += 1;
        if !write.key.ends_with("/routes") {
            trace!("etcd sets {} to {}", write.key, String::from_utf8_lossy(&write.bytes));
        }
        let value = EtcdValue { bytes: write.bytes, revision: self.revision };
        self.values.insert(write.key, StoredValue { value, lease: write.lease });
        Ok(Some(self.revision))
    }

    fn choose_fate(&mut self, host: Option<HostId>, is_swap: bool) -> CallFate {
        let trouble = host.and_then(|host| self.troubles.get(&host)).filter(|(_, until)| self.now < *until);
        let fate = match trouble {
            None => CallFate::Answered,
            Some((EtcdTrouble::Unreachable, _)) => CallFate::RequestLost,
            Some((EtcdTrouble::AnswersLost, _)) => CallFate::AnswerLost,
            Some((EtcdTrouble::Flaky, _)) => match self.rng.u32(..if is_swap { 6 } else { 60 }) {
                0 => CallFate::RequestLost,
                1 => CallFate::AnswerLost,
                2 | 3 => CallFate::Late,
                _ => CallFate::Answered,
            },
        };
        self.has_failed_a_call |= fate != CallFate::Answered;
        fate
    }
}

impl EtcdConnection {
    /// Makes a call other than a write of a key.
    fn call<T>(&self, work: impl FnOnce(&mut EtcdServer) -> T) -> Result<T, EtcdError> {
        let mut server = self.etcd.server();
        match server.choose_fate(self.host, false) {
            CallFate::Answered => return Ok(work(&mut server)),
            CallFate::AnswerLost => _ = work(&mut server),
            CallFate::Late | CallFate::RequestLost => {}
        }
        Err(error("timeout"))
    }
}

impl Etcd for EtcdConnection {
    fn list(&mut self, prefix: &str) -> Result<BTreeMap<String, i64>, EtcdError> {
        self.call(|server| {
            let under_prefix = server.values.iter().filter(|(key, _)| key.starts_with(prefix));
            under_prefix.map(|(key, stored)| (key.clone(), stored.value.revision)).collect()
        })
    }

    fn get(&mut self, key: &str) -> Result<Option<EtcdValue>, EtcdError> {
        self.call(|server| server.values.get(key).map(|stored| stored.value.clone()))
    }

    fn put(
        &mut self,
        key: &str,
        value: &[u8],
        lease: Option<LeaseId>,
        guard: Option<Guard>,
    ) -> Result<Option<i64>, EtcdError> {
        let is_swap = guard.is_some();
        let guard = guard.map(|guard| (guard.key.to_owned(), guard.revision));
        let write = Write { key: key.into(), bytes: value.into(), lease, guard };
        let mut server = self.etcd.server();
        match server.choose_fate(self.host, is_swap) {
            CallFate::Answered => return server.apply(write),
            CallFate::AnswerLost => {
                if matches!(server.apply(write), Ok(Some(_))) && is_swap {
                    server.counters.count(Counter::LostEtcdAnswer);
                }
            }
            CallFate::Late => {
                let lands = server.now + server.rng.span(100 * MILLISECOND, MAX_LATENESS);
                server.late_writes.push((lands, write));
            }
            CallFate::RequestLost => {}
        }
        Err(error("timeout"))
    }

    fn grant(&mut self, life: Duration) -> Result<LeaseId, EtcdError> {
        assert!(life >= SECOND, "etcd counts a lease in seconds");
        self.call(|server| {
            server.leases_granted += 1;
            let id = LeaseId(server.leases_granted);
            server.leases.insert(id, GrantedLease { life, expires: server.now + life });
            id
        })
    }

    fn keep_alive(&mut self, lease: LeaseId) -> Result<bool, EtcdError> {
        self.call(|server| {
            let Some(lease) = server.leases.get_mut(&lease) else { return false };
            lease.expires = server.now + lease.life;
            true
        })
    }

    fn revoke(&mut self, lease: LeaseId) -> Result<(), EtcdError> {
        self.call(|server| server.end_lease(lease))
    }
}

fn error(cause: &str) -> EtcdError {
    EtcdError { endpoint: "the simulator".into(), cause: cause.into() }
}
