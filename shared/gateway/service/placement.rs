//! Chooses the broker and the queue of a send, which gRPC leaves to the server.

use duemq_model::properties::tag_hash;
use twox_hash::XxHash3_64;

use crate::upstream::{BrokerQueues, Route};

/// The id that leaves the choice of a queue to the broker.
const ANY_QUEUE: i32 = -1;

#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub broker: &'a BrokerQueues,
    pub queue_id: i32,
}

impl Place<'_> {
    pub fn anywhere_on(broker: &BrokerQueues) -> Place<'_> {
        Place { broker, queue_id: ANY_QUEUE }
    }
}

/// All brokers, with the best for `name` first. A retry, or a later request about the same message, so
/// begins at the same broker. Those that are closed or away come last.
pub fn brokers_in_turn<'a>(route: &'a Route, name: &str) -> Vec<&'a BrokerQueues> {
    let mut brokers = Vec::from_iter(&route.brokers);
    if brokers.len() > 1 {
        brokers.sort_by_cached_key(|broker| {
            (broker.writable == 0, broker.away_since.is_some(), rank(broker, name))
        });
    }
    brokers
}

/// The one broker that stores the sends of a key, and so puts them in order.
///
/// It stays the same while it is away, as two gateways do not learn of that at the same moment.
pub fn broker_of_key<'a>(route: &'a Route, key: &str) -> &'a BrokerQueues {
    let best = route.brokers.iter().min_by_key(|broker| (broker.writable == 0, rank(broker, key)));
    best.expect("a route has a broker")
}

fn rank(broker: &BrokerQueues, name: &str) -> u64 {
    XxHash3_64::oneshot_with_seed(XxHash3_64::oneshot(name.as_bytes()), broker.name.as_bytes())
}

/// The one queue of a message group. It is the same as at RocketMQ's proxy, so order survives a migration.
pub fn place_of_group<'a>(route: &'a Route, message_group: &str) -> Place<'a> {
    let queues = route.brokers.iter().map(|broker| u32::from(broker.writable)).sum();
    let mut index = consistent_bucket(tag_hash(message_group), queues);
    for broker in &route.brokers {
        match index.checked_sub(broker.writable.into()) {
            Some(rest) => index = rest,
            None => return Place { broker, queue_id: index as i32 },
        }
    }
    // The topic is closed everywhere, which the broker will say.
    Place::anywhere_on(&route.brokers[0])
}

/// Lamping and Veach's jump hash, with the generator and the rounding that Guava gives it.
fn consistent_bucket(hash: i32, buckets: u32) -> u32 {
    const MULTIPLIER: i64 = 2_862_933_555_777_941_757;
    let mut state = i64::from(hash);
    let mut bucket = 0;
    loop {
        state = state.wrapping_mul(MULTIPLIER).wrapping_add(1);
        let top_bits = (state.cast_unsigned() >> 33) as i32;
        let fraction = f64::from(top_bits.wrapping_add(1)) / 2_147_483_648.0;
        let next = (f64::from(bucket + 1) / fraction) as i32;
        match u32::try_from(next) {
            Ok(next) if next < buckets => bucket = next,
            _ => return bucket,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn message_groups_get_the_buckets_that_guava_gives() {
        let buckets = ["order-1", "order-2", "订单", "polygenelubricants"]
            .map(|group| [1, 4, 8, 1000].map(|queues| consistent_bucket(tag_hash(group), queues)));
        assert_eq!(buckets, [[0, 3, 3, 489,], [0, 2, 2, 184,], [0, 1, 7, 50,], [0, 2, 2, 185,],]);
    }
}
