//! The message id that names a position in a broker's log.

use std::net::{IpAddr, SocketAddr};

use bytes::BufMut;

use crate::units::Position;

/// The `msgId` of a send's reply, which Java calls `offsetMsgId`.
pub struct OffsetId {
    digits: [u8; 56],
    /// With an IPv4 address, the first digits are not part of it.
    start: usize,
}

impl OffsetId {
    pub fn new(broker: SocketAddr, position: Position) -> OffsetId {
        let (address, start) = match broker.ip() {
            IpAddr::V4(address) => (address.to_bits().into(), 24),
            IpAddr::V6(address) => (address.to_bits(), 0),
        };
        let mut bytes = [0; 28];
        let out = &mut bytes.as_mut_slice();
        out.put_u128(address);
        out.put_u32(broker.port().into());
        out.put_u64(position.0);
        let digit = |value: u8| value + if value < 10 { b'0' } else { b'A' - 10 };
        let mut digits = [0; 56];
        for (pair, byte) in digits.as_chunks_mut().0.iter_mut().zip(bytes) {
            *pair = [digit(byte >> 4), digit(byte & 15)];
        }
        OffsetId { digits, start }
    }

    /// The position that `id` names, if it is one of this broker's.
    pub fn parse(broker: SocketAddr, id: &str) -> Option<Position> {
        let position = Position(u64::from_str_radix(id.get(id.len().checked_sub(16)?..)?, 16).ok()?);
        OffsetId::new(broker, position).as_str().eq_ignore_ascii_case(id).then_some(position)
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.digits[self.start..]).expect("hex digits are text")
    }
}
