//! A message's properties: pairs of a name and a value in one string, as RocketMQ writes them.

const AFTER_NAME: char = '\u{1}';
const AFTER_VALUE: char = '\u{2}';

/// The message's one tag.
pub const TAGS: &str = "TAGS";
/// The message's business keys, with spaces between them.
pub const KEYS: &str = "KEYS";
/// The message group, within which an ordered consumer group keeps the order.
pub const MESSAGE_GROUP: &str = "__SHARDINGKEY";
/// What a POP consumer knows its lease by. The client adds it to what it receives.
pub const POP_HANDLE: &str = "POP_CK";
/// The delay level.
pub const DELAY: &str = "DELAY";
/// The id that the client gave the message.
pub const UNIQUE_KEY: &str = "UNIQ_KEY";
/// Says that the born time is from a gateway's clock, and so tells nothing of the sender's.
pub const BORN_AT_GATEWAY: &str = "__BORN_AT_GATEWAY";
/// The broker's cluster, added on delivery.
pub const CLUSTER: &str = "CLUSTER";
/// The broker's region, added on delivery.
pub const REGION: &str = "MSG_REGION";
/// Lets consumers write traces, added on delivery.
pub const TRACE_ON: &str = "TRACE_ON";
/// The topic that a parked message is meant for.
pub const REAL_TOPIC: &str = "REAL_TOPIC";
/// The queue that a parked message is meant for.
pub const REAL_QUEUE: &str = "REAL_QID";
/// Marks the half message of a transaction.
pub const TRANSACTION: &str = "TRAN_MSG";
/// The group that is asked about a transaction.
pub const PRODUCER_GROUP: &str = "PGROUP";
/// The seconds until a transaction's first check, as RocketMQ's clients and as ONS spell it.
pub const CHECK_AFTER_SECONDS: [&str; 2] = ["CHECK_IMMUNITY_TIME_IN_SECONDS", "CheckImmunityTimeInSeconds"];
/// How often a transaction has been checked.
pub const CHECKS: &str = "TRANSACTION_CHECK_TIMES";
/// The topic that a retry or a dead letter first came from.
pub const RETRY_TOPIC: &str = "RETRY_TOPIC";
/// The id of the message that a retry repeats.
pub const ORIGINAL_ID: &str = "ORIGIN_MESSAGE_ID";
/// In request-reply, the client that waits for the reply.
pub const REPLY_TO: &str = "REPLY_TO_CLIENT";
/// In request-reply, when the broker pushed the reply.
pub const REPLY_TIME: &str = "PUSH_REPLY_TIME";
/// When a delayed message was due, added on delivery.
pub const DUE_MILLIS: &str = "DUEMQ_DUE_MS";
/// Turns a send into a cancel of the pending messages with this key.
pub const CANCEL_KEY: &str = "DUEMQ_CANCEL_KEY";
/// Cancels the pending messages with this key, and gives the key to the new one.
pub const REPLACE_KEY: &str = "DUEMQ_REPLACE_KEY";
/// Turns a send into a move: its due time goes to the pending messages with this key.
pub const MOVE_KEY: &str = "DUEMQ_MOVE_KEY";
/// With the value `true`, a cancel by key also stops the retries of the key's messages.
pub const CANCEL_RETRIES: &str = "DUEMQ_CANCEL_RETRIES";
/// A position. A gateway's cancel by key takes nothing unless the message there is still pending.
pub const CANCEL_IF_PENDING: &str = "__CANCEL_IF_PENDING";
/// The message is stored only if its topic has not lately had one with this key.
pub const DEDUP_KEY: &str = "DUEMQ_DEDUP_KEY";
/// Turns a send into the question whether one with this `DEDUP_KEY` would be a repeat.
pub const DEDUP_QUERY: &str = "DUEMQ_DEDUP_QUERY";
/// The id that the message had at the broker that `duemq export` took it from.
pub const EXPORTED_AS: &str = "DUEMQ_EXPORTED_AS";
/// A send with a property that starts with this, and is none of those above, is refused.
const OWN_PREFIX: &str = "DUEMQ";
/// RocketMQ 5's cancel marker: the client's id of the timer that is to go.
pub const CANCEL_ID: &str = "TIMER_DEL_UNIQKEY";
/// These ask for something to be done when their message is sent. No consumer gets them, as it may send the
/// message on with all its properties.
pub const KEYED_REQUESTS: [&str; 7] =
    [CANCEL_KEY, CANCEL_ID, CANCEL_RETRIES, REPLACE_KEY, MOVE_KEY, DEDUP_KEY, DEDUP_QUERY];
/// Only a message that duemq or RocketMQ has held back and then delivered has one of these.
pub const TRACES_OF_A_DELAY: [&str; 2] = [DUE_MILLIS, REAL_TOPIC];
/// A timer, in seconds from now.
pub const DELAY_SECONDS: &str = "TIMER_DELAY_SEC";
/// A timer, in milliseconds from now.
pub const DELAY_MILLIS: &str = "TIMER_DELAY_MS";
/// A timer, in milliseconds since the epoch.
pub const DELIVER_MILLIS: &str = "TIMER_DELIVER_MS";
/// The ways to ask for a delay that is not a level. Of several, the one that is first here counts.
pub const TIMERS: [&str; 4] = [DELAY_SECONDS, DELAY_MILLIS, DELIVER_MILLIS, "__STARTDELIVERTIME"];

/// Whether the name starts like duemq's own, in any case of its letters and after stray spaces.
/// With another separator than the underscore, only the requests about keys count.
#[inline]
pub fn has_own_prefix(name: &str) -> bool {
    let starts_with = |text: &[u8], start: &str| {
        text.get(..start.len()).is_some_and(|found| found.eq_ignore_ascii_case(start.as_bytes()))
    };
    let name = name.trim_ascii_start().as_bytes();
    if !starts_with(name, OWN_PREFIX) {
        return false;
    }
    match &name[OWN_PREFIX.len()..] {
        [b'_', ..] => true,
        [b'-' | b'.', rest @ ..] => {
            ["CANCEL", "REPLACE", "MOVE", "DEDUP"].into_iter().any(|request| starts_with(rest, request))
        }
        _ => false,
    }
}

/// The names and values. A pair with an empty side is left out, as in RocketMQ.
#[inline]
pub fn pairs(properties: &str) -> impl Iterator<Item = (&str, &str)> {
    pairs_with_blanks(properties).filter(|(_, value)| !value.is_empty())
}

/// As `pairs`, with those that have a name and no value.
#[inline]
pub fn pairs_with_blanks(properties: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut rest = properties;
    std::iter::from_fn(move || {
        while !rest.is_empty() {
            let end = memchr::memchr(AFTER_VALUE as u8, rest.as_bytes()).unwrap_or(rest.len());
            let pair = &rest[..end];
            rest = rest.get(end + 1..).unwrap_or_default();
            let name_len = pair.bytes().position(|byte| byte == AFTER_NAME as u8).unwrap_or(0);
            if name_len > 0 {
                return Some((&pair[..name_len], &pair[name_len + 1..]));
            }
        }
        None
    })
}

/// The keys, the id and the message group that a message has or acts on.
/// Two sends that have none in common may be carried out in either order.
pub fn ordering_keys(properties: &str) -> impl Iterator<Item = &str> {
    let values = pairs(properties).filter_map(|(name, value)| match name {
        KEYS | CANCEL_KEY | REPLACE_KEY | MOVE_KEY | DEDUP_KEY | DEDUP_QUERY | MESSAGE_GROUP => Some(value),
        // A marker may have the topic and a plus before the id.
        UNIQUE_KEY | CANCEL_ID => value.rsplit('+').next(),
        _ => None,
    });
    values.flat_map(|value| value.split(' '))
}

/// A property's value. Of two pairs with one name, the later counts.
pub fn get<'a>(properties: &'a str, name: &str) -> Option<&'a str> {
    pairs(properties).filter(|(key, _)| *key == name).last().map(|(_, value)| value)
}

/// Appends one pair, which must not contain a separator.
#[inline]
pub fn put(out: &mut Vec<u8>, name: &str, value: &str) {
    out.extend_from_slice(name.as_bytes());
    out.push(AFTER_NAME as u8);
    out.extend_from_slice(value.as_bytes());
    out.push(AFTER_VALUE as u8);
}

/// Properties from pairs that cannot contain a separator: those that `pairs` gave, or the broker's own.
pub fn rejoin<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let mut properties = String::new();
    extend(&mut properties, pairs);
    properties
}

/// As `rejoin`, at the end of some properties, which may lack their last separator.
pub fn extend<'a>(properties: &mut String, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) {
    if !properties.is_empty() && !properties.ends_with(AFTER_VALUE) {
        properties.push(AFTER_VALUE);
    }
    for (name, value) in pairs {
        properties.push_str(name);
        properties.push(AFTER_NAME);
        properties.push_str(value);
        properties.push(AFTER_VALUE);
    }
}

/// Whether a message's level is left over from an earlier delay, and a timer property has taken its place.
pub fn timer_outranks_level(properties: &str) -> bool {
    let has_any = |names: &[&str]| pairs(properties).any(|(name, _)| names.contains(&name));
    has_any(&TRACES_OF_A_DELAY) && has_any(&TIMERS)
}

/// Properties from a user's pairs. `None` if a name or a value contains one of the two separators.
pub fn join<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Option<String> {
    let is_plain = |text: &str| !text.contains([AFTER_NAME, AFTER_VALUE]);
    let mut properties = String::new();
    for (name, value) in pairs {
        if !is_plain(name) || !is_plain(value) {
            return None;
        }
        extend(&mut properties, [(name, value)]);
    }
    Some(properties)
}

/// The tags of a subscription's expression. A subscription to everything has none.
pub fn tags(expression: &str) -> impl Iterator<Item = &str> {
    expression.split("||").map(str::trim).filter(move |tag| !tag.is_empty() && expression.trim() != "*")
}

/// Java's `String.hashCode`, by which RocketMQ filters tags.
pub fn tag_hash(tag: &str) -> i32 {
    tag.encode_utf16().fold(0, |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_hash_as_in_java() {
        assert_eq!(
            ["", "TagA", "订单", "polygenelubricants"].map(tag_hash),
            [0, 2_598_919, 1_129_459, i32::MIN]
        );
    }

    #[test]
    fn pairs_survive_a_missing_last_separator_and_empty_sides() {
        let found: Vec<_> = pairs("a\u{1}1\u{2}\u{1}x\u{2}b\u{1}\u{2}junk\u{2}c\u{1}3").collect();
        assert_eq!(found, [("a", "1"), ("c", "3")]);
    }
}
