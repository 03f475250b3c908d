//! A pending message as people see it.

use std::net::SocketAddr;

use anyhow::Result;
use duemq_client::Client;
use duemq_model::admin::{MessageDetails, POSITIONS_PER_REQUEST, PendingMessage};
use duemq_model::state::HoldCause;
use duemq_model::units::Position;
use duemq_remoting::codes::request;
use serde::Serialize;

use crate::message::{offset_id, split_keys};
use crate::requests::request_each;

/// A pending message as `duemq pending` and the console show it.
#[derive(Serialize)]
pub struct PendingRow {
    pub msg_id: String,
    pub offset_msg_id: String,
    pub topic: String,
    pub queue: u16,
    /// The delay level, which a timer does not have.
    pub level: Option<u8>,
    /// Whether the message is due, and its topic's brake or a hold keeps it back.
    pub held: bool,
    /// The holds that cover the message, due or not.
    pub holds: Vec<HoldCause>,
    pub due_ms: i64,
    pub sent_ms: i64,
    pub tag: Option<String>,
    pub keys: Vec<String>,
}

impl PendingRow {
    /// `broker` is the address in the broker's ids.
    pub fn new(broker: SocketAddr, pending: &PendingMessage, details: &MessageDetails) -> PendingRow {
        let offset_msg_id = offset_id(broker, pending.position);
        let msg_id = if details.id.is_empty() { offset_msg_id.clone() } else { details.id.clone() };
        // A held message has left the lane that it was sent to.
        let lane = if pending.lane.is_held() { details.level } else { Some(pending.lane) };
        PendingRow {
            msg_id,
            offset_msg_id,
            topic: pending.topic.clone(),
            queue: pending.queue,
            level: lane.filter(|lane| lane.is_level()).map(|lane| lane.0),
            held: pending.lane.is_held(),
            holds: pending.holds.clone(),
            due_ms: pending.due.millis(),
            sent_ms: details.sent.millis(),
            tag: Some(details.tag.clone()).filter(|tag| !tag.is_empty()),
            keys: split_keys(Some(&details.keys)),
        }
    }
}

/// Has the broker read the record of each message, for what its index entry does not tell.
pub fn describe_pending(client: &mut Client, messages: &[PendingMessage]) -> Result<Vec<MessageDetails>> {
    let requests: Vec<Vec<Position>> = messages
        .chunks(POSITIONS_PER_REQUEST)
        .map(|chunk| chunk.iter().map(|pending| pending.position).collect())
        .collect();
    Ok(request_each::<Vec<MessageDetails>>(client, request::DESCRIBE, &requests)?.concat())
}
