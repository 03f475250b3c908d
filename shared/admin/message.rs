//! The parts of a message as the tools show them.

use std::io::Read;
use std::net::SocketAddr;

use duemq_model::offset_id::OffsetId;
use duemq_model::properties::UNIQUE_KEY;
use duemq_model::record::Message;
use duemq_model::units::Position;
use duemq_remoting::message::{Received, unpacked};

/// Up to `max_bytes` of a body as its producer wrote it, or as it is stored if it cannot be decompressed.
pub fn plain_body(message: &Message, max_bytes: u64) -> Vec<u8> {
    let mut plain = Vec::new();
    let read = unpacked(message.sys_flag, message.body)
        .and_then(|body| body.take(max_bytes).read_to_end(&mut plain));
    match read {
        Ok(_) => plain,
        Err(_) => message.body[..message.body.len().min(max_bytes as usize)].into(),
    }
}

/// A message's business keys, from its `KEYS` property. Only a space separates them, as in the index.
pub fn split_keys(keys: Option<&str>) -> Vec<String> {
    keys.unwrap_or_default().split(' ').filter(|key| !key.is_empty()).map(String::from).collect()
}

/// The broker's id of the record at `position`, which clients call `offsetMsgId`.
pub fn offset_id(broker: SocketAddr, position: Position) -> String {
    OffsetId::new(broker, position).as_str().into()
}

/// The id that the producer gave a message, or else the broker's.
pub fn message_id(message: &Received) -> String {
    match message.property(UNIQUE_KEY) {
        Some(id) => id.into(),
        None => offset_id(message.store_host, message.position),
    }
}
