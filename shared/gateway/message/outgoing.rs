//! Gives a stored message the form in which an SDK receives it.

use std::io::Read;

use duemq_model::limits;
use duemq_model::message_type::MessageType;
use duemq_model::names::DEAD_LETTER_PREFIX;
use duemq_model::offset_id::OffsetId;
use duemq_model::properties::{
    self, DUE_MILLIS, EXPORTED_AS, KEYS, MESSAGE_GROUP, RETRY_TOPIC, TAGS, TRANSACTION, UNIQUE_KEY,
};
use duemq_remoting::codes::message_flag;
use duemq_remoting::message::{Received, unpacked};
use md5::{Digest as _, Md5};

use super::{BORN_HOST, TRACE_CONTEXT, is_system_name};
use crate::proto::{DeadLetterOrigin, Digest, MD5, Message, Resource, SystemProperties, Timestamp, encoding};

/// The message without its lease. It takes long for a body that is large or compressed.
pub fn to_grpc(stored: Received) -> Message {
    let text = |name| stored.property(name).map(String::from);
    let id =
        text(UNIQUE_KEY).unwrap_or_else(|| OffsetId::new(stored.store_host, stored.position).as_str().into());
    let origin = text(RETRY_TOPIC).filter(|_| stored.topic.starts_with(DEAD_LETTER_PREFIX));
    let keys = stored.property(KEYS).unwrap_or_default().split(' ').filter(|key| !key.is_empty());
    let mut system = SystemProperties {
        tag: text(TAGS),
        keys: keys.map(String::from).collect(),
        message_type: type_of(&stored) as i32,
        born_time: Some(Timestamp::from_millis(stored.born_millis)),
        born_host: text(BORN_HOST).unwrap_or_else(|| stored.born_host.ip().to_string()),
        store_time: Some(Timestamp::from_millis(stored.store_millis)),
        store_host: stored.store_host.to_string(),
        delivery_time: stored.due_millis().map(Timestamp::from_millis),
        queue_id: stored.queue.into(),
        queue_offset: Some(stored.offset as i64),
        message_group: text(MESSAGE_GROUP),
        trace_context: text(TRACE_CONTEXT),
        dead_letter_of: origin.map(|topic| DeadLetterOrigin { topic, message_id: id.clone() }),
        message_id: id,
        ..SystemProperties::default()
    };
    let is_users =
        |(name, _): &(&str, &str)| !is_system_name(name) && ![DUE_MILLIS, EXPORTED_AS].contains(name);
    let user_properties = properties::pairs(&stored.properties).filter(is_users);
    let user_properties = user_properties.map(|(name, value)| (name.into(), value.into())).collect();

    let (body, body_encoding) = plain_body(stored.sys_flag, stored.body);
    system.body_encoding = body_encoding;
    system.body_digest = Some(Digest { algorithm: MD5, checksum: upper_hex(&Md5::digest(&body)) });
    Message {
        topic: Resource::named(&stored.topic),
        user_properties,
        system: Some(system),
        body: body.into(),
    }
}

fn type_of(stored: &Received) -> MessageType {
    let was_committed = stored.sys_flag & message_flag::TRANSACTION == message_flag::TRANSACTION_COMMITTED;
    if was_committed || stored.property(TRANSACTION).is_some() {
        MessageType::Transaction
    } else if stored.due_millis().is_some() {
        MessageType::Delay
    } else if stored.property(MESSAGE_GROUP).is_some() {
        MessageType::Fifo
    } else {
        MessageType::Normal
    }
}

/// Remoting's producers compress with zlib, LZ4 or zstd, and no one of those suits every SDK.
///
/// A body that cannot be unpacked within the limit goes as it is, and labelled, as RocketMQ sends them all.
fn plain_body(sys_flag: i32, body: Vec<u8>) -> (Vec<u8>, i32) {
    if sys_flag & message_flag::COMPRESSED == 0 {
        return (body, encoding::IDENTITY);
    }
    let mut plain = Vec::new();
    let len = unpacked(sys_flag, &body)
        .and_then(|reader| reader.take(limits::BODY as u64 + 1).read_to_end(&mut plain));
    match len {
        Ok(len) if len <= limits::BODY => (plain, encoding::IDENTITY),
        _ => (body, encoding::GZIP),
    }
}

fn upper_hex(bytes: &[u8]) -> String {
    let digit = |value: u8| char::from(b"0123456789ABCDEF"[usize::from(value)]);
    bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect()
}
