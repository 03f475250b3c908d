//! A message as consumers receive it, and the id that names its position.

use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4};

use bytes::{Buf, BufMut};

use super::codes::message_flag;
use super::properties::{self, CANCEL_KEY, CLUSTER, DELAY, DUE_MILLIS, REAL_QUEUE, REAL_TOPIC, REPLACE_KEY};
use crate::log::{Log, Message, Placement, Record, Release, Stored};
use crate::units::{GIB, Position};

const MAGIC: u32 = 0xDAA3_20A7;

/// The broker as its clients know it.
#[derive(Clone, Debug)]
pub struct Identity {
    pub cluster: String,
    pub name: String,
    pub address: SocketAddrV4,
}

/// The `msgId` of a send's reply, which Java calls `offsetMsgId`.
pub struct OffsetId([u8; 32]);

impl OffsetId {
    pub fn new(broker: SocketAddrV4, position: Position) -> OffsetId {
        let host = u64::from(broker.ip().to_bits()) << 32 | u64::from(broker.port());
        let bits = u128::from(host) << 64 | u128::from(position.0);
        OffsetId(std::array::from_fn(|digit| b"0123456789ABCDEF"[(bits >> (124 - 4 * digit)) as usize & 15]))
    }

    /// The position that `id` names, if it is one of this broker's.
    pub fn parse(broker: SocketAddrV4, id: &str) -> Option<Position> {
        let position = Position(u128::from_str_radix(id, 16).ok()? as u64);
        OffsetId::new(broker, position).as_str().eq_ignore_ascii_case(id).then_some(position)
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("hex digits are text")
    }
}

/// What a queue's entry leads to: a message, through its release if it was delayed.
pub struct Deliverable<'a> {
    position: Position,
    release: Option<Release>,
    message: Message<'a>,
    /// The record that holds the body.
    pub stored: Stored<'a>,
}

impl<'a> Deliverable<'a> {
    pub fn at(log: &'a Log, position: Position) -> Option<Deliverable<'a>> {
        let entry = log.read(position)?;
        let (release, stored) = match entry.record {
            Record::Release(release) => (Some(release), log.read(release.parked)?),
            _ => (None, entry),
        };
        let Record::Message(message) = stored.record else { return None };
        Some(Deliverable { position, release, message, stored })
    }

    pub fn write(&self, broker: &Identity, topic: &str, out: &mut Vec<u8>) {
        let message = &self.message;
        let (queue, offset, time) = match (self.release, message.placement) {
            (Some(release), _) => (release.queue, release.offset, release.time),
            (None, Placement::Queued { offset }) => (message.queue, offset, message.stored),
            (None, Placement::Parked { ticket, .. }) => (message.queue, ticket.offset, message.stored),
        };
        let start = out.len();
        out.put_u32(0);
        out.put_u32(MAGIC);
        out.put_u32(self.stored.body_crc & 0x7FFF_FFFF);
        out.put_u32(queue.id.into());
        out.put_i32(message.flag);
        out.put_u64(offset);
        out.put_u64(self.position.0);
        out.put_i32(message.sys_flag);
        out.put_i64(message.born_millis);
        put_host(out, message.born_host);
        out.put_i64(time.millis());
        put_host(out, broker.address.into());
        out.put_i32(message.reconsume_times);
        out.put_u64(0);
        out.put_u32(message.body.len() as u32);
        out.put_slice(message.body);
        out.put_u8(topic.len() as u8);
        out.put_slice(topic.as_bytes());
        out.put_u16(0);
        let properties_start = out.len();
        self.write_properties(broker, topic, out);
        let (properties_len, len) = (out.len() - properties_start, out.len() - start);
        (&mut out[properties_start - 2..]).put_u16(properties_len as u16);
        (&mut out[start..]).put_u32(len as u32);
    }

    /// A message that a consumer sends on still carries what we added to it, so ours replace those.
    fn write_properties(&self, broker: &Identity, topic: &str, out: &mut Vec<u8>) {
        let level = match self.message.placement {
            Placement::Parked { ticket, .. } => Some(ticket.lane).filter(|lane| lane.is_level()),
            Placement::Queued { .. } => None,
        };
        for (name, value) in properties::pairs(self.message.properties) {
            let is_left_out = match name {
                // A retry would cancel or replace all over again.
                CLUSTER | DUE_MILLIS | CANCEL_KEY | REPLACE_KEY => true,
                DELAY | REAL_TOPIC | REAL_QUEUE => self.release.is_some(),
                _ => false,
            };
            if !is_left_out {
                properties::put(out, name, value);
            }
        }
        properties::put(out, CLUSTER, &broker.cluster);
        if let Some(release) = self.release {
            let mut digits = itoa::Buffer::new();
            if let Some(level) = level {
                properties::put(out, DELAY, digits.format(level.0));
            }
            properties::put(out, REAL_TOPIC, topic);
            properties::put(out, REAL_QUEUE, digits.format(release.queue.id));
            properties::put(out, DUE_MILLIS, digits.format(release.due.millis()));
        }
    }
}

/// Always as IPv4: an IPv6 host garbles the whole reply for older clients.
fn put_host(out: &mut Vec<u8>, host: SocketAddr) {
    out.put_u32(match host.ip() {
        IpAddr::V4(address) => address.to_bits(),
        IpAddr::V6(_) => 0,
    });
    out.put_u32(host.port().into());
}

/// A message at a consumer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Received {
    pub topic: String,
    pub queue: u16,
    pub offset: u64,
    pub position: Position,
    pub flag: i32,
    pub sys_flag: i32,
    pub born_millis: i64,
    pub store_millis: i64,
    pub store_host: SocketAddrV4,
    pub reconsume_times: i32,
    pub properties: String,
    /// As it was sent, so perhaps compressed.
    pub body: Vec<u8>,
}

impl Received {
    /// Every message in the body of a pull's reply.
    pub fn decode_all(mut body: &[u8]) -> io::Result<Vec<Received>> {
        let mut messages = Vec::new();
        while !body.is_empty() {
            messages.push(Received::decode(&mut body)?);
        }
        Ok(messages)
    }

    fn decode(input: &mut &[u8]) -> io::Result<Received> {
        fn sized<'a>(input: &mut &'a [u8], length_bytes: usize) -> io::Result<&'a [u8]> {
            let len = input.try_get_uint(length_bytes)? as usize;
            input.split_off(..len).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
        }
        let (_size, magic, crc) = (input.try_get_u32()?, input.try_get_u32()?, input.try_get_u32()?);
        let (queue, flag) = (input.try_get_u32()? as u16, input.try_get_i32()?);
        let (offset, position, sys_flag) = (input.try_get_u64()?, input.try_get_u64()?, input.try_get_i32()?);
        if magic != MAGIC || sys_flag & (message_flag::BORN_HOST_V6 | message_flag::STORE_HOST_V6) != 0 {
            return Err(io::Error::other("a message has a form that duemq does not send"));
        }
        let (born_millis, _born_host, store_millis) =
            (input.try_get_i64()?, input.try_get_u64()?, input.try_get_i64()?);
        let store_host =
            SocketAddrV4::new(Ipv4Addr::from_bits(input.try_get_u32()?), input.try_get_u32()? as u16);
        let (reconsume_times, _prepared) = (input.try_get_i32()?, input.try_get_u64()?);
        let body = sized(input, 4)?.to_vec();
        if crc32fast::hash(&body) & 0x7FFF_FFFF != crc {
            return Err(io::Error::other("a message's body does not match its checksum"));
        }
        Ok(Received {
            topic: String::from_utf8_lossy(sized(input, 1)?).into(),
            properties: String::from_utf8_lossy(sized(input, 2)?).into(),
            position: Position(position),
            queue,
            offset,
            flag,
            sys_flag,
            born_millis,
            store_millis,
            store_host,
            reconsume_times,
            body,
        })
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        properties::get(&self.properties, name)
    }

    pub fn due_millis(&self) -> Option<i64> {
        self.property(DUE_MILLIS)?.parse().ok()
    }

    /// The body as its producer's application wrote it.
    pub fn plain_body(&self) -> io::Result<Vec<u8>> {
        const LARGEST: u64 = GIB / 4;
        let body = self.body.as_slice();
        let reader: Box<dyn Read> = match self.sys_flag & message_flag::COMPRESSION {
            _ if self.sys_flag & message_flag::COMPRESSED == 0 => Box::new(body),
            message_flag::LZ4 => Box::new(lz4_flex::frame::FrameDecoder::new(body)),
            message_flag::ZSTD => {
                Box::new(ruzstd::decoding::StreamingDecoder::new(body).map_err(io::Error::other)?)
            }
            _ => Box::new(flate2::read::ZlibDecoder::new(body)),
        };
        let mut plain = Vec::new();
        match reader.take(LARGEST + 1).read_to_end(&mut plain)? as u64 {
            0..=LARGEST => Ok(plain),
            _ => Err(io::Error::other("it expands to more than 256 MiB")),
        }
    }
}
