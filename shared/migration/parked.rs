//! What RocketMQ writes into a message that waits for a level or a timer.

use anyhow::{Context, Result};
use duemq_model::properties::{
    CANCEL_ID, DELAY, DELAY_MILLIS, DELAY_SECONDS, DELIVER_MILLIS, REAL_QUEUE, REAL_TOPIC, UNIQUE_KEY,
};
use duemq_model::units::Time;
use duemq_remoting::message::Received;
use twox_hash::XxHash3_64;

/// The due time of a timer, rounded down to RocketMQ's precision.
pub const TIMER_OUT: &str = "TIMER_OUT_MS";
/// How often a timer that is far ahead has been parked again.
pub const ROLL_TIMES: &str = "TIMER_ROLL_TIMES";
/// What RocketMQ adds to a message while it is parked.
/// With `TIMER_OUT`, it would deliver the message at once.
pub const PARKING_PROPERTIES: [&str; 6] =
    [REAL_TOPIC, REAL_QUEUE, TIMER_OUT, "TIMER_ENQUEUE_MS", "TIMER_DEQUEUE_MS", ROLL_TIMES];
const COARSEST_PRECISION_MILLIS: i64 = 1000;

/// The hashes of the two names by which a recall can mean a timer.
///
/// Both hold its rounded due time. One has `topic+id`, and the other, for some versions of RocketMQ 5, the
/// id alone.
pub type RecallNames = [u64; 2];

/// A message in the timers' topic.
pub enum TimerMessage {
    /// A timer.
    Set {
        /// What `identity_hash` gives for the timer and for its released copy.
        identity: u64,
        recall_names: RecallNames,
        due: Time,
    },
    /// A cancel marker, which withdraws every timer that has this among its `recall_names`.
    Recall(u64),
}

impl TimerMessage {
    /// Tells a timer from a recall.
    pub fn of(message: &Received) -> Result<TimerMessage> {
        if let Some(key) = message.property(CANCEL_ID) {
            return Ok(TimerMessage::Recall(timer_name(key, message)));
        }
        let destination = real_queue(message)?;
        let id = id_of(message);
        Ok(TimerMessage::Set {
            identity: identity_hash(destination, message),
            recall_names: [timer_name(&format!("{}+{id}", destination.0), message), timer_name(id, message)],
            due: timer_due(message)?,
        })
    }
}

/// A hash of what a parked message and its released copy have in common.
pub fn identity_hash((topic, queue): (&str, u16), message: &Received) -> u64 {
    let id = id_of(message);
    let level = message.property(DELAY).and_then(|text| text.parse::<i32>().ok()).filter(|&level| level > 0);
    let wait = match level {
        Some(level) => format!("level {level}"),
        None => format!("timer {:?}", message.property(TIMER_OUT)),
    };
    let Received { born_millis, reconsume_times, .. } = message;
    // A program may send one message object again with another body, under the same id.
    let text = format!("{topic} {queue} {wait} {id} {born_millis} {reconsume_times}");
    XxHash3_64::oneshot_with_seed(crc32fast::hash(&message.body).into(), text.as_bytes())
}

fn id_of(message: &Received) -> &str {
    message.property(UNIQUE_KEY).unwrap_or_default()
}

fn timer_name(key: &str, message: &Received) -> u64 {
    XxHash3_64::oneshot(format!("{key} {:?}", message.property(TIMER_OUT)).as_bytes())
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

/// The topic and the queue to which a parked message is released.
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
