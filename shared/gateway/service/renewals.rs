//! Keeps the leases of push consumers alive, which name no time and expect their server to do that.
//!
//! If the gateway is killed, the handles stay valid. Whatever is not settled returns when its lease ends.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use duemq_model::admin::{Lease, LeaseAction, LeaseStatus};
use duemq_model::limits::HANDLES_PER_REQUEST;
use duemq_remoting::codes::request;

use super::Gateway;
use super::settle::{read_statuses, settle_body};
use crate::call::{Call, ClientKey};
use crate::proto::code;
use crate::refusal::Refusal;
use crate::upstream::{Purpose, Request};
use crate::{limits, lock};

/// How long a push consumer's lease lasts without a renewal.
pub const RENEWED_LEASE: Duration = Duration::from_secs(30);
/// A third of that, so that a renewal or two may fail.
const RENEW_AFTER: Duration = Duration::from_secs(10);
/// A client that has ended its stream has this long to come back, or to settle what it is working on.
const GRACE: Duration = Duration::from_secs(2);
/// SDKs send a heartbeat every 10 s.
const SILENCE_MAX: Duration = Duration::from_secs(40);
const ROUND_INTERVAL: Duration = Duration::from_millis(500);

/// Where some leases are from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Source {
    pub broker: String,
    pub group: String,
    pub topic: String,
}

#[derive(Default)]
pub struct Renewals(Mutex<Holders>);

#[derive(Default)]
struct Holders {
    /// The clients that hold any lease.
    by_client: HashMap<ClientKey, Holder>,
    lease_count: usize,
}

struct Holder {
    /// By the broker's handle.
    leases: HashMap<String, HeldLease>,
    last_heard: Instant,
    gone_since: Option<Instant>,
}

struct HeldLease {
    receive: Arc<Receive>,
    renewed: Instant,
}

/// The call that has brought some leases. They are renewed with its credentials.
struct Receive {
    call: Call,
    source: Source,
    time: Instant,
}

/// The leases that one request renews or returns.
struct Batch {
    receive: Arc<Receive>,
    handles: Vec<String>,
    /// Their holder has gone, so the messages go back at once.
    is_returned: bool,
}

impl Renewals {
    pub fn check_room(&self) -> Result<(), Refusal> {
        if lock(&self.0).lease_count < limits::RENEWED_LEASES {
            return Ok(());
        }
        let cause = format!("push consumers hold {} messages, which is the limit", limits::RENEWED_LEASES);
        Err(Refusal::new(code::TOO_MANY_REQUESTS, cause))
    }

    pub fn add(&self, call: &Call, source: Source, leases: Vec<Lease>) {
        let now = Instant::now();
        let receive = Arc::new(Receive { call: call.clone(), source, time: now });
        let Holders { by_client, lease_count } = &mut *lock(&self.0);
        let new_holder = || Holder { leases: HashMap::new(), last_heard: now, gone_since: None };
        let holder = by_client.entry(call.client_key()).or_insert_with(new_holder);
        for Lease { handle, .. } in leases {
            let earlier = holder.leases.insert(handle, HeldLease { receive: receive.clone(), renewed: now });
            *lease_count += usize::from(earlier.is_none());
        }
    }

    /// For leases that their consumer settles or changes, which also shows that it is still at work.
    pub fn remove(&self, call: &Call, handles: &[String]) {
        self.forget(call, handles);
        if let Some(holder) = lock(&self.0).by_client.get_mut(&call.client_key()) {
            holder.last_heard = Instant::now();
        }
    }

    fn forget(&self, call: &Call, handles: &[String]) {
        let Holders { by_client, lease_count } = &mut *lock(&self.0);
        let Some(holder) = by_client.get_mut(&call.client_key()) else { return };
        *lease_count -= handles.iter().filter_map(|handle| holder.leases.remove(handle)).count();
    }

    pub fn note_alive(&self, call: &Call) {
        if let Some(holder) = lock(&self.0).by_client.get_mut(&call.client_key()) {
            holder.last_heard = Instant::now();
            holder.gone_since = None;
        }
    }

    pub fn note_gone(&self, call: &Call) {
        if let Some(holder) = lock(&self.0).by_client.get_mut(&call.client_key()) {
            holder.gone_since.get_or_insert_with(Instant::now);
        }
    }

    /// What is to be renewed or returned now. Those that are returned are forgotten.
    fn take_due(&self) -> Vec<Batch> {
        let Holders { by_client, lease_count } = &mut *lock(&self.0);
        let mut batches = Vec::new();
        by_client.retain(|_, holder| {
            let has_gone =
                holder.gone_since.is_some_and(|since| since.max(holder.last_heard).elapsed() >= GRACE);
            let is_returned = has_gone || holder.last_heard.elapsed() >= SILENCE_MAX;
            let mut by_source: HashMap<Source, Batch> = HashMap::new();
            let count_before = holder.leases.len();
            holder.leases.retain(|handle, HeldLease { receive, renewed }| {
                if !is_returned && renewed.elapsed() < RENEW_AFTER {
                    return true;
                }
                // A reply may have been lost with its connection, and the client will then never settle it.
                if !is_returned
                    && (receive.call.connection.is_closed() || receive.time.elapsed() >= limits::RENEWAL)
                {
                    return false;
                }
                *renewed = Instant::now();
                let new_batch = || Batch { receive: receive.clone(), handles: Vec::new(), is_returned };
                let batch = by_source.entry(receive.source.clone()).or_insert_with(new_batch);
                batch.handles.push(handle.clone());
                if batch.handles.len() == HANDLES_PER_REQUEST {
                    batches.extend(by_source.remove(&receive.source));
                }
                !is_returned
            });
            *lease_count -= count_before - holder.leases.len();
            batches.extend(by_source.into_values());
            !holder.leases.is_empty()
        });
        batches
    }

    /// Leaves out of a renewal what the consumer has settled or changed since the batch was made.
    fn keep_held(&self, batch: &mut Batch) {
        let holders = lock(&self.0);
        let holder = holders.by_client.get(&batch.receive.call.client_key());
        batch.handles.retain(|handle| holder.is_some_and(|holder| holder.leases.contains_key(handle)));
    }
}

impl Gateway {
    pub(super) async fn renew_leases(self: Arc<Self>) {
        loop {
            tokio::time::sleep(ROUND_INTERVAL).await;
            for batch in self.renewals.take_due() {
                let gateway = self.clone();
                tokio::spawn(async move {
                    let client_id = batch.receive.call.client_id.clone();
                    if let Err(Refusal { cause, .. }) = gateway.renew(batch).await {
                        let reporter = &gateway.reporter;
                        reporter.warn(
                            "failed renewals",
                            format_args!("cannot renew the leases of {client_id:?}: {cause}"),
                        );
                    }
                });
            }
        }
    }

    async fn renew(&self, mut batch: Batch) -> Result<(), Refusal> {
        let receive = batch.receive.clone();
        let Receive { call, source, .. } = &*receive;
        let link = self.upstream.link_to(&source.topic, &source.broker, Purpose::Consuming).await?;
        // Nothing is awaited from here until the request has its place. So a renewal cannot follow the
        // consumer's own change, and undo its back-off.
        if !batch.is_returned {
            self.renewals.keep_held(&mut batch);
        }
        if batch.handles.is_empty() {
            return Ok(());
        }
        let invisible_ms = if batch.is_returned { 0 } else { RENEWED_LEASE.as_millis() as u64 };
        let body = settle_body(
            source,
            batch.handles.clone(),
            LeaseAction::Extend { invisible_ms, is_uncounted: false },
        );
        let posted = link.post(Request {
            code: request::SETTLE,
            client: Some(call.on_behalf()),
            body: &body,
            ..Request::default()
        })?;

        let statuses = read_statuses(&posted.response().await?, batch.handles.len())?;
        let ended =
            batch.handles.into_iter().zip(statuses).filter(|(_, status)| *status != LeaseStatus::Done);
        self.renewals.forget(call, &Vec::from_iter(ended.map(|(handle, _)| handle)));
        Ok(())
    }
}
