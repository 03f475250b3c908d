//! A message as consumers receive it, and the id that names its position.

use std::cell::LazyCell;
use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use bytes::{Buf, BufMut};
use duemq_model::deliverable::Deliverable;
use duemq_model::identity::BrokerIdentity;
use duemq_model::lane::Lane;
use duemq_model::limits;
use duemq_model::names::{DEAD_LETTER_PREFIX, HALF_TOPIC, SCHEDULE_TOPIC, TIMER_TOPIC, UNSETTLED_TOPIC};
use duemq_model::properties::{
    self, CANCEL_ID, CANCEL_KEY, CHECK_AFTER_SECONDS, CLUSTER, DELAY, DUE_MILLIS, PRODUCER_GROUP, REAL_QUEUE,
    REAL_TOPIC, REGION, REPLACE_KEY, RETRY_TOPIC, TIMERS, TRACE_ON, TRANSACTION,
};
use duemq_model::record::Placement;
use duemq_model::state::Topics;
use duemq_model::units::{GIB, Position, TopicId};

use crate::codes::message_flag;

const MAGIC: u32 = 0xDAA3_20A7;
/// RocketMQ 5 has this one for a topic with a long name.
const LONG_TOPIC_MAGIC: u32 = 0xDAA3_20AB;

/// Writes a message in the form that consumers read.
pub trait ConsumerForm<'a> {
    /// A parked message shows in the topic where RocketMQ would have parked it.
    fn write(&self, broker: &BrokerIdentity, topics: &Topics, out: &mut Vec<u8>);

    /// As if it were at this topic, queue and offset.
    fn write_in(
        &self,
        place: (&'a str, u16, u64),
        broker: &BrokerIdentity,
        topics: &Topics,
        out: &mut Vec<u8>,
    );
}

impl<'a> ConsumerForm<'a> for Deliverable<'a> {
    fn write(&self, broker: &BrokerIdentity, topics: &Topics, out: &mut Vec<u8>) {
        let place = match (self.place(), self.message.placement) {
            (None, Placement::Parked { ticket, .. }) => match ticket.lane {
                Lane::TIMER => (TIMER_TOPIC, 0, ticket.offset),
                Lane::HALF => (HALF_TOPIC, 0, ticket.offset),
                Lane(level) => (SCHEDULE_TOPIC, u16::from(level) - 1, ticket.offset),
            },
            (place, _) => {
                let (queue, offset) = place.unwrap_or_default();
                (name_of(topics, queue.topic), queue.id, offset)
            }
        };
        self.write_in(place, broker, topics, out);
    }

    fn write_in(
        &self,
        (mut topic, queue, offset): (&'a str, u16, u64),
        broker: &BrokerIdentity,
        topics: &Topics,
        out: &mut Vec<u8>,
    ) {
        let message = &self.message;
        if topic.len() > limits::TOPIC_NAME {
            // Only a long group's own topics are too long for a record, and clients put the original back anyway.
            let original = properties::get(message.properties, RETRY_TOPIC);
            topic = original
                .filter(|original| original.len() <= limits::TOPIC_NAME)
                .unwrap_or(&topic[..limits::TOPIC_NAME]);
        }
        // An IPv6 host garbles the whole reply for older clients, so only an IPv6 broker shows one.
        let born_host = match message.born_host {
            SocketAddr::V6(host) if broker.address.is_ipv4() => (Ipv4Addr::UNSPECIFIED, host.port()).into(),
            host => host,
        };
        let half =
            self.release.filter(|_| self.first_lane() == Some(Lane::HALF)).map(|release| release.parked);
        let flags = [
            (half.is_some(), message_flag::TRANSACTION_COMMITTED),
            (born_host.is_ipv6(), message_flag::BORN_HOST_V6),
            (broker.address.is_ipv6(), message_flag::STORE_HOST_V6),
        ];
        let start = out.len();
        out.put_u32(0);
        out.put_u32(MAGIC);
        out.put_u32(self.body_crc & 0x7FFF_FFFF);
        out.put_u32(queue.into());
        out.put_i32(message.flag);
        out.put_u64(offset);
        out.put_u64(self.position.0);
        out.put_i32(
            flags.iter().fold(message.sys_flag, |all, &(is_set, flag)| if is_set { all | flag } else { all }),
        );
        out.put_i64(message.born_millis);
        put_host(out, born_host);
        out.put_i64(self.release.map_or(message.stored, |release| release.time).millis());
        put_host(out, broker.address);
        out.put_i32(message.reconsume_times);
        out.put_u64(half.unwrap_or_default().0);
        out.put_u32(message.body.len() as u32);
        out.put_slice(message.body);
        out.put_u8(topic.len() as u8);
        out.put_slice(topic.as_bytes());
        out.put_u16(0);
        let properties_start = out.len();
        write_properties(self, topic, broker, topics, out);
        let (properties_len, len) = (out.len() - properties_start, out.len() - start);
        (&mut out[properties_start - 2..]).put_u16(properties_len as u16);
        (&mut out[start..]).put_u32(len as u32);
    }
}

/// A consumer may send the message on with all its properties. So what asked for a timer, a cancel
/// or a transaction is left out once it is spent, and what the broker adds replaces that of an earlier trip.
fn write_properties(
    found: &Deliverable,
    topic: &str,
    broker: &BrokerIdentity,
    topics: &Topics,
    out: &mut Vec<u8>,
) {
    let (lane, mut digits) = (found.first_lane(), itoa::Buffer::new());
    let level = lane.filter(|lane| lane.is_level());
    let is_delivered = found.place().is_some();
    let is_level_outranked = LazyCell::new(|| properties::timer_outranks_level(found.message.properties));
    // A client that gives up on a message still sets the level of its next retry, which never happens.
    let is_undelayed_dead_letter =
        || lane.is_none() && name_of(topics, found.message.queue.topic).starts_with(DEAD_LETTER_PREFIX);
    for (name, value) in properties::pairs(found.message.properties) {
        let is_left_out = match name {
            CLUSTER | REGION | TRACE_ON | DUE_MILLIS => true,
            CANCEL_KEY | REPLACE_KEY | CANCEL_ID => true,
            DELAY => level.is_some() || *is_level_outranked || is_undelayed_dead_letter(),
            REAL_TOPIC | REAL_QUEUE => lane.is_some(),
            // A transaction takes both. Consumers read the first, and whoever settles one by hand the second.
            TRANSACTION => topic == UNSETTLED_TOPIC,
            PRODUCER_GROUP => is_delivered && topic != UNSETTLED_TOPIC,
            _ => is_delivered && (TIMERS.contains(&name) || CHECK_AFTER_SECONDS.contains(&name)),
        };
        if !is_left_out {
            properties::put(out, name, value);
        }
    }
    properties::put(out, CLUSTER, &broker.cluster);
    // Without these two, newer consumers write no trace.
    properties::put(out, REGION, "DefaultRegion");
    properties::put(out, TRACE_ON, "true");
    if let Some(level) = level {
        properties::put(out, DELAY, digits.format(level.0));
    }
    let Placement::Parked { ticket, due } = found.message.placement else { return };
    let (lane, queue, due) =
        found.release.map_or((ticket.lane, found.message.queue, due), |r| (r.ticket.lane, r.queue, r.due));
    properties::put(out, REAL_TOPIC, name_of(topics, found.message.queue.topic));
    properties::put(out, REAL_QUEUE, digits.format(queue.id));
    if lane != Lane::HALF {
        properties::put(out, DUE_MILLIS, digits.format(due.millis()));
    }
}

fn name_of(topics: &Topics, id: TopicId) -> &str {
    topics.get(id).map_or("(deleted)", |topic| &topic.name)
}

fn put_host(out: &mut Vec<u8>, host: SocketAddr) {
    match host.ip() {
        IpAddr::V4(address) => out.put_u32(address.to_bits()),
        IpAddr::V6(address) => out.put_u128(address.to_bits()),
    }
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
    pub born_host: SocketAddr,
    pub store_millis: i64,
    pub store_host: SocketAddr,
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

    /// RocketMQ's log holds messages in this form too.
    pub fn decode(input: &mut &[u8]) -> io::Result<Received> {
        fn sized<'a>(input: &mut &'a [u8], length_bytes: usize) -> io::Result<&'a [u8]> {
            let len = input.try_get_uint(length_bytes)? as usize;
            input.split_off(..len).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
        }
        let (_size, magic, crc) = (input.try_get_u32()?, input.try_get_u32()?, input.try_get_u32()?);
        let (queue, flag) = (input.try_get_u32()? as u16, input.try_get_i32()?);
        let (offset, position, sys_flag) = (input.try_get_u64()?, input.try_get_u64()?, input.try_get_i32()?);
        if magic != MAGIC && magic != LONG_TOPIC_MAGIC {
            return Err(io::Error::other("a message has an unknown form"));
        }
        let host = |input: &mut &[u8], flag: i32| {
            let address: IpAddr = match sys_flag & flag {
                0 => Ipv4Addr::from_bits(input.try_get_u32()?).into(),
                _ => Ipv6Addr::from_bits(input.try_get_u128()?).into(),
            };
            io::Result::Ok(SocketAddr::new(address, input.try_get_u32()? as u16))
        };
        let (born_millis, born_host) = (input.try_get_i64()?, host(input, message_flag::BORN_HOST_V6)?);
        let (store_millis, store_host) = (input.try_get_i64()?, host(input, message_flag::STORE_HOST_V6)?);
        let (reconsume_times, _prepared) = (input.try_get_i32()?, input.try_get_u64()?);
        let body = sized(input, 4)?.to_vec();
        if crc32fast::hash(&body) & 0x7FFF_FFFF != crc {
            return Err(io::Error::other("a message's body does not match its checksum"));
        }
        Ok(Received {
            topic: String::from_utf8_lossy(sized(input, if magic == MAGIC { 1 } else { 2 })?).into(),
            properties: String::from_utf8_lossy(sized(input, 2)?).into(),
            position: Position(position),
            queue,
            offset,
            flag,
            sys_flag,
            born_millis,
            born_host,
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
        let mut plain = Vec::new();
        match unpacked(self.sys_flag, &self.body)?.take(LARGEST + 1).read_to_end(&mut plain)? as u64 {
            0..=LARGEST => Ok(plain),
            _ => Err(io::Error::other("it expands to more than 256 MiB")),
        }
    }
}

pub fn unpacked(sys_flag: i32, body: &[u8]) -> io::Result<Box<dyn Read + '_>> {
    Ok(match sys_flag & message_flag::COMPRESSION {
        _ if sys_flag & message_flag::COMPRESSED == 0 => Box::new(body),
        message_flag::LZ4 => Box::new(lz4_flex::frame::FrameDecoder::new(body)),
        message_flag::ZSTD => {
            Box::new(ruzstd::decoding::StreamingDecoder::new(body).map_err(io::Error::other)?)
        }
        _ => Box::new(flate2::read::ZlibDecoder::new(body)),
    })
}
