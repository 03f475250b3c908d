//! Writing a stored message for a consumer.

use std::cell::LazyCell;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use bytes::BufMut;
use duemq_model::deliverable::Deliverable;
use duemq_model::identity::BrokerIdentity;
use duemq_model::lane::Lane;
use duemq_model::limits;
use duemq_model::names::{DEAD_LETTER_PREFIX, HALF_TOPIC, SCHEDULE_TOPIC, TIMER_TOPIC, UNSETTLED_TOPIC};
use duemq_model::properties::{
    self, CHECK_AFTER_SECONDS, CLUSTER, DELAY, DUE_MILLIS, KEYED_REQUESTS, POP_HANDLE, PRODUCER_GROUP,
    REAL_QUEUE, REAL_TOPIC, REGION, RETRY_TOPIC, TIMERS, TRACE_ON, TRANSACTION,
};
use duemq_model::record::Placement;
use duemq_model::state::Topics;
use duemq_model::units::{Position, TopicId};

use super::{CHECKSUM_BITS, MAGIC};
use crate::codes::message_flag;

/// Where a message appears to be, to the client that receives it.
#[derive(Clone, Copy)]
pub struct ShownPlace<'a> {
    pub topic: &'a str,
    pub queue_id: u16,
    pub offset: u64,
}

impl<'a> ShownPlace<'a> {
    /// A parked message shows in the topic where RocketMQ would have parked it.
    fn of(found: &Deliverable, topics: &'a Topics) -> ShownPlace<'a> {
        let ticket = match (found.place(), found.message.placement) {
            (None, Placement::Parked { ticket, .. }) => ticket,
            (place, _) => {
                let (queue, offset) = place.unwrap_or_default();
                return ShownPlace { topic: name_of(topics, queue.topic), queue_id: queue.id, offset };
            }
        };
        let offset = ticket.offset;
        match ticket.lane {
            Lane::TIMER => ShownPlace { topic: TIMER_TOPIC, queue_id: 0, offset },
            Lane::HALF => ShownPlace { topic: HALF_TOPIC, queue_id: 0, offset },
            Lane(level) => ShownPlace { topic: SCHEDULE_TOPIC, queue_id: u16::from(level) - 1, offset },
        }
    }
}

/// Appends a message to `out`, in the place that it has.
pub fn write_message(found: &Deliverable, broker: &BrokerIdentity, topics: &Topics, out: &mut Vec<u8>) {
    write_message_at(found, ShownPlace::of(found, topics), broker, topics, out);
}

/// Appends a message to `out`, as if it were in `place`.
pub fn write_message_at(
    found: &Deliverable,
    place: ShownPlace,
    broker: &BrokerIdentity,
    topics: &Topics,
    out: &mut Vec<u8>,
) {
    let start = out.len();
    out.put_u32(0);
    write_fixed_fields(found, place, broker, out);
    out.put_u32(found.message.body.len() as u32);
    out.put_slice(found.message.body);
    let topic = shortened_topic(place.topic, found.message.properties);
    out.put_u8(topic.len() as u8);
    out.put_slice(topic.as_bytes());

    out.put_u16(0);
    let properties_start = out.len();
    write_own_properties(found, topic, topics, out);
    write_added_properties(found, broker, topics, out);

    let properties_len = out.len() - properties_start;
    (&mut out[properties_start - 2..]).put_u16(properties_len as u16);
    let len = out.len() - start;
    (&mut out[start..]).put_u32(len as u32);
}

/// Writes all that lies between a message's size and its body.
fn write_fixed_fields(found: &Deliverable, place: ShownPlace, broker: &BrokerIdentity, out: &mut Vec<u8>) {
    let message = &found.message;
    // An IPv6 host garbles the whole response for older clients, so only an IPv6 broker shows one.
    let born_host = match message.born_host {
        SocketAddr::V6(host) if broker.address.is_ipv4() => (Ipv4Addr::UNSPECIFIED, host.port()).into(),
        host => host,
    };
    let mut sys_flag = message.sys_flag;
    let mut prepared_at = Position::default();
    if let Some(release) = found.release
        && found.first_lane() == Some(Lane::HALF)
    {
        sys_flag |= message_flag::TRANSACTION_COMMITTED;
        prepared_at = release.parked;
    }
    if born_host.is_ipv6() {
        sys_flag |= message_flag::BORN_HOST_V6;
    }
    if broker.address.is_ipv6() {
        sys_flag |= message_flag::STORE_HOST_V6;
    }
    out.put_u32(MAGIC);
    out.put_u32(found.body_crc & CHECKSUM_BITS);
    out.put_u32(place.queue_id.into());
    out.put_i32(message.flag);
    out.put_u64(place.offset);
    out.put_u64(found.position.0);
    out.put_i32(sys_flag);
    out.put_i64(message.born_millis);
    put_host(out, born_host);
    out.put_i64(found.release.map_or(message.stored, |release| release.time).millis());
    put_host(out, broker.address);
    out.put_i32(message.reconsume_times);
    out.put_u64(prepared_at.0);
}

/// Only the retry and dead-letter topics of a group with a long name are too long for a message.
/// Clients put a retry's original topic back anyway, so that is shown instead.
fn shortened_topic<'a>(topic: &'a str, properties: &'a str) -> &'a str {
    if topic.len() <= limits::TOPIC_NAME {
        return topic;
    }
    properties::get(properties, RETRY_TOPIC)
        .filter(|original| original.len() <= limits::TOPIC_NAME)
        .unwrap_or(&topic[..limits::TOPIC_NAME])
}

/// Writes the properties that the message was sent with.
///
/// A consumer may send the message on with all its properties. So what asked for a timer, a cancel or a
/// transaction is left out once it is spent, and so is what the broker added on an earlier trip.
fn write_own_properties(found: &Deliverable, topic: &str, topics: &Topics, out: &mut Vec<u8>) {
    let lane = found.first_lane();
    let has_level = lane.is_some_and(Lane::is_level);
    let is_delivered = found.place().is_some();
    let is_level_outranked = LazyCell::new(|| properties::timer_outranks_level(found.message.properties));
    // A client that gives up on a message still sets the level of its next retry, which never happens.
    let is_undelayed_dead_letter =
        || lane.is_none() && name_of(topics, found.message.queue.topic).starts_with(DEAD_LETTER_PREFIX);
    for (name, value) in properties::pairs(found.message.properties) {
        let is_left_out = match name {
            CLUSTER | REGION | TRACE_ON | DUE_MILLIS => true,
            // A producer that is asked about its transaction has to know what that would do.
            _ if KEYED_REQUESTS.contains(&name) => is_delivered || lane != Some(Lane::HALF),
            // A POP client would take it for the handle of this delivery.
            POP_HANDLE => true,
            DELAY => has_level || *is_level_outranked || is_undelayed_dead_letter(),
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
}

/// Writes the properties that tell of the broker, and of the message's delay.
fn write_added_properties(found: &Deliverable, broker: &BrokerIdentity, topics: &Topics, out: &mut Vec<u8>) {
    properties::put(out, CLUSTER, &broker.cluster);
    // Without these two, newer consumers write no trace.
    properties::put(out, REGION, "DefaultRegion");
    properties::put(out, TRACE_ON, "true");

    let Placement::Parked { ticket, due } = found.message.placement else { return };
    let mut digits = itoa::Buffer::new();
    if ticket.lane.is_level() {
        properties::put(out, DELAY, digits.format(ticket.lane.0));
    }
    // The message may have been rescheduled since it was parked, so its release knows better.
    let (last_lane, queue, due) = match found.release {
        Some(release) => (release.ticket.lane, release.queue, release.due),
        None => (ticket.lane, found.message.queue, due),
    };
    properties::put(out, REAL_TOPIC, name_of(topics, found.message.queue.topic));
    properties::put(out, REAL_QUEUE, digits.format(queue.id));
    if last_lane != Lane::HALF {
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
