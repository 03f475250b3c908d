//! The message id that names a position in a broker's log.

use std::net::{IpAddr, SocketAddr};

use bytes::BufMut;

use crate::units::Position;

/// An IPv6 address, a port in four bytes, and a position.
const MAX_BYTES: usize = 16 + 4 + 8;
/// The leading digits that an IPv4 address does not have.
const IPV6_ONLY_DIGITS: usize = 2 * (16 - 4);
const POSITION_DIGITS: usize = 16;

/// The `msgId` of a send's response, which Java calls `offsetMsgId`: a broker's address
/// and a position, in hex.
pub struct OffsetId {
    digits: [u8; 2 * MAX_BYTES],
    /// The first digit that is part of the id.
    start: usize,
}

impl OffsetId {
    /// The id of the record at `position` in the log of `broker`.
    pub fn new(broker: SocketAddr, position: Position) -> OffsetId {
        let address = match broker.ip() {
            IpAddr::V4(address) => address.to_bits().into(),
            IpAddr::V6(address) => address.to_bits(),
        };
        let mut bytes = [0; MAX_BYTES];
        let out = &mut bytes.as_mut_slice();
        out.put_u128(address);
        out.put_u32(broker.port().into());
        out.put_u64(position.0);
        let digit = |value: u8| value + if value < 10 { b'0' } else { b'A' - 10 };
        let mut digits = [0; 2 * MAX_BYTES];
        for (pair, byte) in digits.as_chunks_mut().0.iter_mut().zip(bytes) {
            *pair = [digit(byte >> 4), digit(byte & 15)];
        }
        OffsetId { digits, start: if broker.is_ipv4() { IPV6_ONLY_DIGITS } else { 0 } }
    }

    /// The position that `id` names, if it is one of this broker's.
    pub fn parse(broker: SocketAddr, id: &str) -> Option<Position> {
        let digits = id.get(id.len().checked_sub(POSITION_DIGITS)?..)?;
        let position = Position(u64::from_str_radix(digits, 16).ok()?);
        OffsetId::new(broker, position).as_str().eq_ignore_ascii_case(id).then_some(position)
    }

    /// The id as clients see it.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.digits[self.start..]).expect("hex digits are text")
    }
}
