//! What RocketMQ writes into a message that waits for a level or a timer.

use anyhow::{Context, Result};
use duemq::units::Time;
use duemq::wire::message::Received;
use duemq::wire::properties::{
    DELAY, DELAY_MILLIS, DELAY_SECONDS, DELIVER_MILLIS, REAL_QUEUE, REAL_TOPIC, UNIQUE_KEY,
};
use twox_hash::XxHash3_64;

/// The due time of a timer, rounded down to RocketMQ's precision.
pub const TIMER_OUT: &str = "TIMER_OUT_MS";
const COARSEST_PRECISION_MILLIS: i64 = 1000;
const RECALLED_KEY: &str = "TIMER_DEL_UNIQKEY";

/// A message in the timers' topic. Both kinds have the timer's identity.
pub enum Timer {
    Set(u64, Time),
    Recall(u64),
}

impl Timer {
    pub fn of(message: &Received) -> Result<Timer> {
        let (topic, queue) = real_queue(message)?;
        Ok(match message.property(RECALLED_KEY) {
            Some(key) => {
                let id = key.strip_prefix(topic).and_then(|rest| rest.strip_prefix('+')).unwrap_or(key);
                Timer::Recall(timer_identity(topic, id, message))
            }
            None => Timer::Set(identity((topic, queue), message), timer_due(message)?),
        })
    }
}

/// What a parked message and its released copy have in common.
pub fn identity((topic, queue): (&str, u16), message: &Received) -> u64 {
    let id =
        message.property(UNIQUE_KEY).map_or_else(|| crc32fast::hash(&message.body).to_string(), String::from);
    match message.property(DELAY).filter(|&level| level != "0") {
        Some(level) => XxHash3_64::oneshot(
            format!("{topic} {queue} {level} {id} {} {}", message.born_millis, message.reconsume_times)
                .as_bytes(),
        ),
        None => timer_identity(topic, &id, message),
    }
}

fn timer_identity(topic: &str, id: &str, message: &Received) -> u64 {
    XxHash3_64::oneshot(format!("{topic} {id} {:?}", message.property(TIMER_OUT)).as_bytes())
}

/// The time that the producer asked for, which RocketMQ has rounded down.
fn timer_due(message: &Received) -> Result<Time> {
    let number = |name| message.property(name).and_then(|text| text.parse::<i64>().ok());
    let rounded = number(TIMER_OUT)
        .with_context(|| format!("the timer at position {} has no due time", message.position))?;
    let delay = number(DELAY_SECONDS).map(|seconds| seconds.saturating_mul(1000)).or(number(DELAY_MILLIS));
    let asked = delay
        .map(|delay| message.store_millis.saturating_add(delay).saturating_add(1))
        .or(number(DELIVER_MILLIS));
    let latest = rounded.saturating_add(COARSEST_PRECISION_MILLIS + 1);
    Ok(Time::from_millis(asked.unwrap_or(latest).clamp(rounded, latest)))
}

pub fn real_queue(message: &Received) -> Result<(&str, u16)> {
    // A recall has -1 for its queue.
    let queue = message
        .property(REAL_QUEUE)
        .and_then(|text| text.parse::<i16>().ok())
        .map(|queue| queue.max(0) as u16);
    message
        .property(REAL_TOPIC)
        .zip(queue)
        .with_context(|| format!("the parked message at position {} names no queue", message.position))
}
