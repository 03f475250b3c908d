//! Short ways to lease and settle messages, as the group `g`.

use duemq_client::{Client, ClientError};
use duemq_model::admin::{Lease, LeaseAction, LeaseStatus, ReceiveRequest, SettleRequest};
use duemq_remoting::codes::request;
use duemq_remoting::frame::Frame;
use duemq_remoting::message::Received;

use super::wait_until;

pub const GROUP: &str = "g";
/// No test lasts as long as this lease.
pub const HOUR_MS: u64 = 3_600_000;

/// A message with its lease.
#[derive(Clone, Debug)]
pub struct Leased {
    pub message: Received,
    pub lease: Lease,
}

impl Leased {
    /// The body as text, without a flood's padding.
    pub fn body(&self) -> &str {
        str::from_utf8(&self.message.body).unwrap().trim_end()
    }
}

/// A receive of all that there is, for an hour, which does not wait.
pub fn receive_from(topic: &str) -> ReceiveRequest {
    ReceiveRequest {
        group: GROUP.into(),
        topic: topic.into(),
        max_messages: 128,
        invisible_ms: HOUR_MS,
        holder: "consumer-1".into(),
        ..ReceiveRequest::default()
    }
}

pub fn leased_in(reply: &Frame) -> Vec<Leased> {
    let leases: Vec<Lease> = serde_json::from_str(reply.text(Lease::FIELD).unwrap()).unwrap();
    let messages = Received::decode_all(&reply.body).unwrap();
    assert_eq!(messages.len(), leases.len());
    messages.into_iter().zip(leases).map(|(message, lease)| Leased { message, lease }).collect()
}

pub fn receive(client: &mut Client, request: &ReceiveRequest) -> Result<Vec<Leased>, ClientError> {
    Ok(leased_in(&client.call(request::RECEIVE, &[], &serde_json::to_vec(request).unwrap())?))
}

/// Receives until exactly `count` messages have come.
#[track_caller]
pub fn take(client: &mut Client, request: &ReceiveRequest, count: usize) -> Vec<Leased> {
    let mut taken = Vec::new();
    wait_until("messages to lease", || {
        let max_messages = request.max_messages.min(count - taken.len());
        taken.extend(
            receive(client, &ReceiveRequest { max_messages, wait_ms: 1000, ..request.clone() }).unwrap(),
        );
        taken.len() == count
    });
    taken
}

#[track_caller]
pub fn assert_nothing_to_lease(client: &mut Client, request: &ReceiveRequest) {
    let leased = receive(client, request).unwrap();
    assert!(leased.is_empty(), "{:?}", bodies_of(&leased));
}

pub fn bodies_of(leased: &[Leased]) -> Vec<&str> {
    leased.iter().map(Leased::body).collect()
}

pub fn settle<'a>(
    client: &mut Client,
    leased: impl IntoIterator<Item = &'a Leased>,
    action: LeaseAction,
) -> Result<Vec<LeaseStatus>, ClientError> {
    let handles = leased.into_iter().map(|leased| leased.lease.handle.clone()).collect();
    client.call_json(request::SETTLE, &SettleRequest { group: GROUP.into(), handles, action })
}

/// Does something that has to succeed to each lease.
#[track_caller]
pub fn settle_all<'a>(
    client: &mut Client,
    leased: impl IntoIterator<Item = &'a Leased>,
    action: LeaseAction,
) {
    let statuses = settle(client, leased, action).unwrap();
    assert!(statuses.iter().all(|&status| status == LeaseStatus::Done), "{statuses:?}");
}

pub fn extend_to(invisible_ms: u64) -> LeaseAction {
    LeaseAction::Extend { invisible_ms, is_uncounted: false }
}
