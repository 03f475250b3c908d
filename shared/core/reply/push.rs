//! Requests that the broker makes of its clients.

use std::net::SocketAddr;

use duemq_model::deliverable::Deliverable;
use duemq_model::state::Topics;
use duemq_model::units::{Monotonic, Position, Time};

use super::{Messages, NewOffsets};
use crate::command::{BatchEntry, ReplyToRequester, SendRequest};
use crate::session::Sender;

pub enum Push<'a> {
    /// The group's members or topics have changed, so its queues have to be shared out anew.
    Rebalance { group: &'a str },
    /// An operator has reset the group. `stated_millis` is the time in that request.
    MoveToOffsets { group: &'a str, new: NewOffsets<'a>, stated_millis: i64 },
    /// Asks a producer what became of a transaction. It responds with `Command::EndTransaction`.
    CheckTransaction {
        message: Deliverable<'a>,
        topics: &'a Topics,
        /// Where the message goes when it is committed.
        topic: &'a str,
        queue_id: u16,
        /// These two name the transaction in the producer's response.
        offset: u64,
        position: Position,
        /// The first check is number 1.
        check_number: u32,
    },
    /// Another client's request. The response comes back as an `Input::RelayResponse` with this id.
    Relayed { id: i32, request: RelayedRequest<'a> },
    /// For this broker's gateway. `GatewayNews::HandOverEnded` follows.
    HandOver(HandedRequest<'a>),
}

/// A request about a key, which the gateway is to carry out on all brokers of its topic.
pub struct HandedRequest<'a> {
    pub number: u64,
    pub kind: HandedKind,
    pub sender: &'a Sender,
    pub time: Time,
    /// When ingest answers "busy". Nothing may be begun for the request after that.
    pub give_up_at: Monotonic,
    /// Whether this broker has the topic. The gateway's route may be too old to show that.
    pub has_topic: bool,
    /// Only its topic and its numbers count.
    pub send: SendRequest<'a>,
    /// Each has all its properties, also those that it inherits from a batch.
    pub messages: &'a [BatchEntry<'a>],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandedKind {
    Send,
    Batch,
    /// The one message is a transaction's cancel, replacement or move. Ingest does this broker's part itself.
    Commit,
}

#[derive(Debug)]
pub enum RelayedRequest<'a> {
    /// A consumer's reply, for the producer that awaits it.
    Reply {
        reply: ReplyToRequester<'a>,
        from: SocketAddr,
        time: Time,
    },
    ConsumerStatus {
        group: &'a str,
        client_id: &'a str,
        with_stacks: bool,
    },
    /// Has a consumer consume one message, whatever its offset is.
    ConsumeDirectly {
        group: &'a str,
        client_id: &'a str,
        offset_id: &'a str,
        message: Messages<'a>,
    },
}

/// A client's response to a relayed request. The core does not read its body.
#[derive(Clone, Copy, Debug)]
pub struct RelayedResponse<'a> {
    /// The protocol's number for the result.
    pub status: i32,
    pub remark: &'a str,
    pub body: &'a [u8],
    /// The limit of retries in a consumer's status, which is negative if it has chosen none.
    pub max_retries: Option<i32>,
}
