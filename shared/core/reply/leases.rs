//! What the core tells consumers that lease.

use std::time::Duration;

use duemq_model::admin::LeaseStatus;
use duemq_model::lease::{Handle, HandleSigner, LeaseId};
use duemq_model::segment::StoreSecret;
use duemq_model::units::Queue;

use super::Messages;

/// The reply to a receive. It has no messages if none came in time.
#[derive(Debug)]
pub struct Received<'a> {
    pub group: &'a str,
    pub id: LeaseId,
    /// The leases end this long after the time in `id`.
    pub invisible: Duration,
    pub messages: Messages<'a>,
    /// One for each message. Those of one queue are in the order of their offsets.
    pub leases: &'a [GivenLease],
    /// The messages of the same queues that the group has not looked at yet.
    pub backlog: u64,
    pub(crate) secret: StoreSecret,
}

impl Received<'_> {
    /// The text of each lease's handle.
    pub fn handles(&self) -> impl Iterator<Item = String> {
        let signer = HandleSigner::new(self.secret, self.group);
        let handle = |lease: &GivenLease| Handle { queue: lease.queue, offset: lease.offset, id: self.id };
        self.leases.iter().map(move |lease| signer.encode(handle(lease)))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct GivenLease {
    pub queue: Queue,
    pub offset: u64,
    /// 1 for the first delivery.
    pub attempt: u32,
    /// What the message's count of retries has to say to this consumer.
    pub shown_retries: i32,
}

/// The reply to a request to settle leases.
#[derive(Debug)]
pub struct Settled {
    /// One for each lease of the request.
    pub statuses: Vec<LeaseStatus>,
    /// The first lease's id, which no extension changes.
    pub first_id: LeaseId,
    /// When extended leases end, by the wall clock.
    pub deadline_millis: i64,
}

/// The queues that a consumer should take, on all brokers that have the topic.
#[derive(Debug)]
pub struct Assignment<'a> {
    pub topic: &'a str,
    pub is_leased: bool,
    /// Each is a broker's name and a queue, or `None` for all of that broker's.
    /// No list means that the broker cannot tell yet, and the consumer should keep what it has.
    pub queues: Option<Vec<(&'a str, Option<u16>)>>,
}
