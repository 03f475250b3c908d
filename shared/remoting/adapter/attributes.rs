//! The attributes that RocketMQ 5's tools give topics and groups. Each is kept, or the request is refused.

use std::collections::BTreeMap;

use duemq_core::{Error, ErrorKind};
use duemq_model::message_type::MessageType;

use super::errors::rejection;

/// RocketMQ's other attributes of a topic. Each has the one value that is true of every topic here,
/// and what to tell an operator who asks for another.
const FIXED: [(&str, &str, &str); 3] = [
    ("cleanup.policy", "DELETE", "duemq does not compact topics by key"),
    ("queue.type", "SimpleCQ", "duemq has one kind of queue"),
    ("reserve.time", "-1", "set the topic's retention with `duemq topic change --retention`"),
];

/// Splits a list of changes, such as `+message.type=DELAY,-other`, into keys and values.
pub(super) fn split(changes: &str) -> impl Iterator<Item = (&str, &str)> {
    let changes = changes.split(',').map(str::trim).filter(|change| !change.is_empty());
    changes.map(|change| change.split_once('=').unwrap_or((change, "")))
}

/// Returns the type that the changes give a topic, if they name one.
///
/// A key with `-` before it is removed. One with `+` is set, and so is a bare one, as in an exported topic.
pub(super) fn read_for_topic<'a>(
    changes: impl Iterator<Item = (&'a str, &'a str)>,
) -> Result<Option<MessageType>, Error> {
    let mut message_type = None;
    for (key, value) in changes {
        if let Some(removed) = key.strip_prefix('-') {
            message_type = (removed == MessageType::ATTRIBUTE).then_some(MessageType::Mixed).or(message_type);
            continue;
        }
        let key = key.trim_start_matches('+');
        match FIXED.into_iter().find(|&(fixed, ..)| fixed == key) {
            Some((_, only_value, _)) if value == only_value => {}
            Some((_, only_value, reason)) => {
                return Err(refusal(format!("{key} can only be {only_value}: {reason}")));
            }
            None if key == MessageType::ATTRIBUTE => {
                let parsed = value.parse::<MessageType>();
                message_type = Some(parsed.map_err(|error| refusal(error.to_string()))?);
            }
            None => {
                let kept = MessageType::ATTRIBUTE;
                return Err(refusal(format!("a topic has no attribute {key:?}: duemq keeps only {kept}")));
            }
        }
    }
    Ok(message_type)
}

/// A group has no attributes, so it can only lose some.
pub(super) fn check_for_group(changes: &BTreeMap<String, Option<String>>) -> Result<(), Error> {
    match changes.keys().find(|key| !key.starts_with('-')) {
        Some(key) => Err(refusal(format!("a group has no attribute {:?}", key.trim_start_matches('+')))),
        None => Ok(()),
    }
}

fn refusal(cause: String) -> Error {
    rejection(ErrorKind::NotSupported, format!("nothing was changed: {cause}"))
}
