//! The requests that only a gateway makes, and the responses that only it gets.

use std::net::SocketAddr;

use duemq_core::command::Command;
use duemq_core::error::{Denial, IllegalMessage};
use duemq_core::reply::{Receipt, Sent};
use duemq_core::{Error, ErrorKind};
use duemq_model::access::Perm;
use duemq_model::identity::BrokerIdentity;
use duemq_model::units::{Queue, Time};

use super::errors::{rejection, result_code};
use super::produce::read_outcome;
use super::response::Response;
use crate::codes::{request, result};
use crate::frame::Frame;
use crate::gateway::{ID_ADDRESS, SendReceipt};

/// Whether a gateway may make this request in its own name. It needs these to find brokers, to tell clients
/// the settings, and to be asked about transactions.
pub fn is_gateways_own(code: i32) -> bool {
    matches!(code, request::ROUTE | request::READ_CONFIG | request::HEARTBEAT | request::UNREGISTER)
}

pub(super) fn read_access_check<'a>(frame: &'a Frame) -> Result<Command<'a>, Error> {
    let name = frame.text("perm")?;
    let needed = [Perm::PUB, Perm::SUB, Perm::BOTH].into_iter().find(|perm| perm.to_string() == name);
    let needed = needed.ok_or_else(|| rejection(ErrorKind::Other, format!("{name:?} is no permission")))?;
    Ok(Command::CheckAccess { topic: frame.text("topic")?, needed })
}

pub(super) fn read_end_by_id<'a>(frame: &'a Frame) -> Result<Command<'a>, Error> {
    Ok(Command::EndTransactionById {
        topic: frame.text("topic")?,
        id: frame.text("transactionId")?,
        outcome: read_outcome(frame)?,
    })
}

pub(super) fn write_sent(response: Response, sent: &Sent, broker: &BrokerIdentity) {
    let stored = |position, queue: Queue, offset, due: Option<Time>| match due {
        Some(due) => SendReceipt::Parked { queue_id: queue.id, offset, position, due_millis: due.millis() },
        None => SendReceipt::Queued { queue_id: queue.id, offset, position },
    };
    let mut first_ids = sent.first_ids.iter().cloned();
    let receipts = sent.receipts.iter().map(|receipt| match *receipt {
        Receipt::Stored { position, queue, offset, due } => stored(position, queue, offset, due),
        Receipt::Repeated { position, queue, offset, due } => SendReceipt::Repeated {
            id: first_ids.next().expect("each repeat has an id"),
            first: Box::new(stored(position, queue, offset, due)),
        },
        Receipt::Cancelled { count, .. } => SendReceipt::Cancelled { count },
        Receipt::Moved { count, due, .. } => SendReceipt::Moved { count, due_millis: due.millis() },
        Receipt::NotCancelled { .. } => SendReceipt::NotCancelled,
    });
    let is_named = broker.route_address.parse::<SocketAddr>().is_err();
    let id_address = is_named.then(|| broker.address.to_string());
    let field = id_address.as_deref().map(|address| (ID_ADDRESS, address.into()));
    response.succeed(field.as_slice(), |out| {
        for receipt in receipts {
            receipt.write(out);
        }
    });
}

/// gRPC tells more causes apart than remoting does.
pub(super) fn detailed_result_code(error: &Error) -> i32 {
    use IllegalMessage::*;
    match error {
        Error::Denied(Denial::Unidentified(_)) => result::UNIDENTIFIED,
        Error::IllegalMessage(BodyTooLarge { .. }) => result::BODY_TOO_LARGE,
        Error::IllegalMessage(PropertiesTooLarge { .. }) => result::PROPERTIES_TOO_LARGE,
        Error::IllegalMessage(
            NotATime { .. } | TooFarAhead { .. } | DelayOverQuota { .. } | Undelayed(_),
        ) => result::BAD_DELAY,
        Error::IllegalMessage(
            UnknownProperty { .. }
            | EmptyProperty(_)
            | SeveralRemovals
            | SeveralKeys(_)
            | StrayCancelRetries
            | MisplacedSendOnceKey
            | MisplacedSendOnceQuery
            | KeyTooLong { .. },
        ) => result::BAD_PROPERTY,
        _ => result_code(error.kind()),
    }
}
