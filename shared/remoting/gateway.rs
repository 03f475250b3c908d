//! What a gateway and ingest say to each other, beyond what any client says.
//!
//! A gateway puts the requests of many clients on one connection. It opens that with `GATEWAY`, whose
//! response has a challenge for its body. Unless the connection came by the socket in the runtime
//! directory, a second `GATEWAY` then gives the field [`PROOF`]. From there on, each request that is made
//! for a client has the fields of an [`OnBehalfOf`], and ingest judges it as that client's own.
//!
//! | Request | Fields |
//! |---|---|
//! | `CHECK_ACCESS` | `topic`, and `perm`, which is `PUB`, `SUB` or `PUB\|SUB` for either |
//! | `END_TRANSACTION_BY_ID` | `topic`, `transactionId` and `commitOrRollback` |
//! | A send | The usual ones, and perhaps [`SENDER_KEY`]. The response's body is a list of [`SendReceipt`] |

use bytes::{Buf, BufMut};
use duemq_model::units::Position;

use crate::frame::{Frame, Value};

/// The field with a signature of the challenge, made with the `replicationSecret`.
pub const PROOF: &str = "proof";
/// What that signature is for, so that it serves no other purpose.
pub const PROOF_PURPOSE: &str = "gateway";
/// A `ROUTE` in which this field is `true` also lists the groups in etcd that have no leader now.
pub const INCLUDES_LEADERLESS: &str = "includesLeaderless";
/// The field of a send that has `SendRequest::sender_key`, as a signed number.
pub const SENDER_KEY: &str = "sender";
/// The field of a send's response with the address in the broker's ids. Only a broker that has a host's name in
/// its routes gives it.
pub const ID_ADDRESS: &str = "idAddress";

/// The client for which a gateway makes a request, with the credentials that the client has shown.
#[derive(Clone, Copy, Debug)]
pub struct OnBehalfOf<'a> {
    /// An IP address and a port.
    pub address: &'a str,
    pub access_key: &'a str,
    /// The text that the client has signed.
    pub date: &'a str,
    /// HMAC-SHA1, in hex.
    pub signature: &'a str,
}

impl<'a> OnBehalfOf<'a> {
    const ADDRESS: &'static str = "@from";
    const ACCESS_KEY: &'static str = "@key";
    const DATE: &'static str = "@date";
    const SIGNATURE: &'static str = "@signature";

    /// The fields of the request. A client without an access key needs only its address.
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, Value<'a>)> + use<'a> {
        let all = [
            (Self::ADDRESS, self.address.into()),
            (Self::ACCESS_KEY, self.access_key.into()),
            (Self::DATE, self.date.into()),
            (Self::SIGNATURE, self.signature.into()),
        ];
        all.into_iter().take(if self.access_key.is_empty() { 1 } else { 4 })
    }

    /// `None` for a request that the gateway makes for itself.
    pub fn of(frame: &'a Frame) -> Option<OnBehalfOf<'a>> {
        Some(OnBehalfOf {
            address: frame.get(Self::ADDRESS)?,
            access_key: frame.get(Self::ACCESS_KEY).unwrap_or_default(),
            date: frame.get(Self::DATE).unwrap_or_default(),
            signature: frame.get(Self::SIGNATURE).unwrap_or_default(),
        })
    }
}

/// What became of one message of a send. Remoting's own response tells that only of a batch's first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SendReceipt {
    Queued {
        queue_id: u16,
        offset: u64,
        position: Position,
    },
    Parked {
        queue_id: u16,
        offset: u64,
        position: Position,
        due_millis: i64,
    },
    /// The message was a cancel, which took so many messages.
    Cancelled {
        count: u64,
    },
    /// The message was a cancel or a move in a batch, and was too late or found nothing.
    NotCancelled,
    /// The message was a move, which gave so many messages this due time.
    Moved {
        count: u64,
        due_millis: i64,
    },
    /// The message has the send-once key of an earlier one, and was not stored.
    Repeated {
        /// The client's id of the earlier message. It is empty if that has none.
        id: String,
        /// The earlier message's own receipt, which is `Queued` or `Parked`.
        first: Box<SendReceipt>,
    },
}

impl SendReceipt {
    /// Appends a byte for the kind, and then the numbers. A repeat's id and first receipt follow those.
    pub fn write(&self, out: &mut Vec<u8>) {
        let (kind, numbers): (u8, &[u64]) = match *self {
            SendReceipt::Queued { queue_id, offset, position } => (0, &[queue_id.into(), offset, position.0]),
            SendReceipt::Parked { queue_id, offset, position, due_millis } => {
                (1, &[queue_id.into(), offset, position.0, due_millis as u64])
            }
            SendReceipt::Cancelled { count } => (2, &[count]),
            SendReceipt::NotCancelled => (3, &[]),
            SendReceipt::Moved { count, due_millis } => (4, &[count, due_millis as u64]),
            SendReceipt::Repeated { ref id, .. } => (5, &[id.len() as u64]),
        };
        out.put_u8(kind);
        for &number in numbers {
            out.put_u64(number);
        }
        if let SendReceipt::Repeated { id, first } = self {
            out.put_slice(id.as_bytes());
            first.write(out);
        }
    }

    /// `None` if the body is not a list of receipts.
    pub fn read_all(mut body: &[u8]) -> Option<Vec<SendReceipt>> {
        let mut receipts = Vec::new();
        while let Some(&kind) = body.first() {
            let read = if kind == 5 { SendReceipt::read_repeat } else { SendReceipt::read_plain };
            receipts.push(read(&mut body)?);
        }
        Some(receipts)
    }

    fn read_plain(body: &mut &[u8]) -> Option<SendReceipt> {
        let kind = body.try_get_u8().ok()?;
        let mut number = || body.try_get_u64().ok();
        Some(match kind {
            0 => SendReceipt::Queued {
                queue_id: number()? as u16,
                offset: number()?,
                position: Position(number()?),
            },
            1 => SendReceipt::Parked {
                queue_id: number()? as u16,
                offset: number()?,
                position: Position(number()?),
                due_millis: number()? as i64,
            },
            2 => SendReceipt::Cancelled { count: number()? },
            3 => SendReceipt::NotCancelled,
            4 => SendReceipt::Moved { count: number()?, due_millis: number()? as i64 },
            _ => return None,
        })
    }

    fn read_repeat(body: &mut &[u8]) -> Option<SendReceipt> {
        body.advance(1);
        let len = body.try_get_u64().ok()? as usize;
        let id = str::from_utf8(body.split_off(..len)?).ok()?.into();
        Some(SendReceipt::Repeated { id, first: Box::new(SendReceipt::read_plain(body)?) })
    }
}
