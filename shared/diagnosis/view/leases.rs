//! The open leases: who has which message, and until when.

use std::net::SocketAddr;

use duemq_admin::message::{offset_id, split_keys};
use duemq_model::deliverable::Deliverable;
use duemq_model::entry::IndexId;
use duemq_model::lease::LeaseTime;
use duemq_model::properties::{self, KEYS, UNIQUE_KEY};
use duemq_model::state::OpenLease;
use duemq_model::units::Queue;
use serde::Serialize;

use super::store_view::StoreView;

/// How things stand with an open lease.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LeaseState {
    /// A consumer has the message.
    Leased,
    /// The lease has run out, and the message waits for the next receive.
    Ended,
    /// The message waits for an earlier one of its message group.
    BehindKey,
    /// The last attempt has ended, and the message is about to become a dead letter.
    Dying,
}

/// One open lease, as the console shows it.
#[derive(Serialize)]
pub struct LeaseRow<'a> {
    pub group: &'a str,
    pub topic: &'a str,
    pub queue: u16,
    pub offset: u64,
    pub state: LeaseState,
    /// The consumer that had the message last.
    pub holder: Option<&'a str>,
    pub attempt: u32,
    /// When the lease runs out, while a consumer has the message.
    pub until_ms: Option<i64>,
    /// The broker's id of the message. It is absent, like the other names, until the message is indexed.
    pub offset_msg_id: Option<String>,
    pub msg_id: Option<&'a str>,
    pub keys: Vec<String>,
}

impl StoreView {
    /// Describes one lease of `group` in `queue`. `broker` is the address in the broker's ids.
    pub fn lease_row<'a>(
        &'a self,
        broker: SocketAddr,
        group: &'a str,
        queue: Queue,
        lease: &OpenLease,
    ) -> LeaseRow<'a> {
        let leases = &self.state.leases;
        let end = leases.clock.time_at(lease.deadline);
        let state = match lease.deadline {
            LeaseTime::NEVER => LeaseState::BehindKey,
            deadline if deadline != LeaseTime::PAST && end > self.now => LeaseState::Leased,
            _ if lease.on_expiry.is_final() => LeaseState::Dying,
            _ => LeaseState::Ended,
        };
        let entry = self.index(IndexId::Queue(queue)).entry(lease.offset).ok().flatten();
        let found = entry.and_then(|entry| Deliverable::at(&self.log, entry.position));
        let property = |name| properties::get(found.as_ref()?.message.properties, name);
        LeaseRow {
            group,
            topic: self.topic_name(queue.topic),
            queue: queue.id,
            offset: lease.offset,
            state,
            holder: leases.holder_of(lease).filter(|holder| !holder.is_empty()),
            attempt: lease.attempt,
            until_ms: (state == LeaseState::Leased).then(|| end.millis()),
            offset_msg_id: found.as_ref().map(|found| offset_id(broker, found.position)),
            msg_id: property(UNIQUE_KEY),
            keys: split_keys(property(KEYS)),
        }
    }
}
