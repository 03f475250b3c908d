//! Requests that the broker makes of its clients.

use std::net::SocketAddr;

use duemq_model::deliverable::Deliverable;
use duemq_model::state::Topics;
use duemq_model::units::{Position, Time};

use super::{Messages, NewOffsets};
use crate::command::ReplyToRequester;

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
