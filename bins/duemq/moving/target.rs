//! The broker that an export goes to, and how it can be made to wait.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use duemq_client::{OutgoingMessage, none_if_refused};
use duemq_host::clock::wall_time;
use duemq_model::levels::{LevelTable, format_delay};
use duemq_model::names::{SCHEDULE_TOPIC, TIMER_TOPIC, group_of};
use duemq_model::properties::{
    self, CANCEL_ID, DELAY, DELAY_MILLIS, EXPORTED_AS, KEYS, REPLACE_KEY, TIMERS, TRANSACTION, UNIQUE_KEY,
};
use duemq_model::record::Message;
use duemq_model::state::PERM_WRITE;
use duemq_remoting::Refusal;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Kind;
use duemq_remoting::message::Received;

use super::Other;
use super::parked::PARKING_PROPERTIES;

struct Timers {
    longest: Duration,
    /// RocketMQ rounds a due time down to this.
    precision: Duration,
}

pub struct Target {
    pub other: Other,
    levels: LevelTable,
    timers: Option<Timers>,
    /// How many queues of each topic take sends there.
    queues: HashMap<String, u16>,
    max_late: Duration,
}

/// The property that delays a message there.
pub struct Delay(&'static str, String);

impl Target {
    pub fn new(mut other: Other, max_late: Duration) -> Result<Target> {
        let settings = other.client.settings()?;
        let number = |key: &str| settings.get(key).and_then(|text| text.parse().ok());
        let timers = number("timerMaxDelaySec")
            .filter(|_| settings.get("timerWheelEnable").is_none_or(|on| on == "true"))
            .map(|seconds| Timers {
                longest: Duration::from_secs(seconds),
                precision: Duration::from_millis(number("timerPrecisionMs").unwrap_or(0)),
            });
        let levels =
            settings.get("messageDelayLevel").context("the broker does not tell its levels")?.parse()?;
        Ok(Target { other, levels, timers, queues: HashMap::new(), max_late })
    }

    /// The inner error says why the message has to stay. The delay counts from its arrival, so the two clocks need not agree.
    pub fn delay_for(&mut self, topic: &str, left: Duration) -> Result<Result<Delay, String>> {
        let name = self.other.name.clone();
        if group_of(topic).is_some() {
            return Ok(Err("it is a retry".into()));
        } else if self.writable_queues(topic)? == 0 {
            return Ok(Err(format!("{name} has no topic {topic} that takes sends")));
        }
        // RocketMQ rounds the time of arrival down to a millisecond.
        let left = left + Duration::from_millis(2);
        let level = self
            .levels
            .lanes()
            .zip(self.levels.delays())
            .filter(|(_, delay)| (left..=left + self.max_late).contains(*delay))
            .min_by_key(|(_, delay)| *delay);
        Ok(match (&self.timers, level) {
            (Some(Timers { longest, precision }), _) if left + *precision <= *longest => {
                Ok(Delay(DELAY_MILLIS, (left + *precision).as_millis().to_string()))
            }
            (_, Some((lane, _))) => Ok(Delay(DELAY, lane.to_string())),
            (Some(Timers { longest, .. }), _) => {
                Err(format!("the timers of {name} reach only {} ahead", format_delay(*longest)))
            }
            (None, _) => Err(format!(
                "{name} has no timers, and no level that is neither early nor over {} s late (--max-late)",
                self.max_late.as_secs()
            )),
        })
    }

    fn writable_queues(&mut self, topic: &str) -> Result<u16> {
        if !self.queues.contains_key(topic) {
            let route = self.other.name_server.route(topic)?;
            let own = route
                .iter()
                .find(|queues| queues.broker_name == self.other.name && queues.perm & PERM_WRITE != 0);
            self.queues.insert(
                topic.into(),
                own.map_or(0, |queues| queues.write_queue_nums.min(queues.read_queue_nums)),
            );
        }
        Ok(self.queues[topic])
    }

    /// `id` is the message's at this broker. Returns the number that the answer will carry.
    pub fn post(
        &mut self,
        topic: &str,
        message: &Message,
        id: &str,
        Delay(name, value): &Delay,
    ) -> Result<i32> {
        let own = |name| properties::get(message.properties, name);
        // It can still be cancelled by the key that it replaced under, and replaces nothing there.
        let keys = [own(KEYS), own(REPLACE_KEY)].into_iter().flatten().collect::<Vec<_>>().join(" ");
        let kept = properties::pairs(message.properties).filter(|(name, _)| is_senders_own(name));
        let added =
            [(UNIQUE_KEY, own(UNIQUE_KEY).unwrap_or(id)), (KEYS, &keys), (EXPORTED_AS, id), (name, value)];
        let properties = properties::rejoin(kept.chain(added).filter(|(_, value)| !value.is_empty()));
        let queue = (message.queue.id % self.writable_queues(topic)?).into();
        let send = OutgoingMessage {
            topic,
            queue,
            sys_flag: message.sys_flag,
            properties: &properties,
            body: message.body,
        };
        Ok(self.other.client.post_send_as(Kind::Request, &send, message.flag, message.born_millis))
    }

    /// The inner error is a refusal that has certainly stored nothing.
    pub fn await_answer(&mut self, opaque: i32) -> Result<Result<(), String>> {
        /// RocketMQ has stored it, and its disk or its slave is behind.
        const STORED: std::ops::RangeInclusive<i32> = 10..=12;
        let reply = self.other.client.reply_to(opaque)?;
        match reply.code {
            code if code == result::SUCCESS || STORED.contains(&code) => Ok(Ok(())),
            result::BUSY
            | result::ILLEGAL_MESSAGE
            | result::UNAVAILABLE
            | result::NO_PERMISSION
            | result::NO_SUCH_TOPIC => Ok(Err(format!("{} refused it: {}", self.other.name, reply.remark))),
            code => Err(Refusal::new(code, reply.remark).into()),
        }
    }

    /// Whether an interrupted export has got the message there.
    pub fn has(&mut self, topic: &str, message: &Message, id: &str) -> Result<bool> {
        let key = properties::get(message.properties, UNIQUE_KEY).unwrap_or(id);
        for topic in [TIMER_TOPIC, SCHEDULE_TOPIC, topic] {
            let fields = [
                ("topic", topic.into()),
                ("key", key.into()),
                ("maxNum", 64.into()),
                ("beginTimestamp", 0.into()),
                ("endTimestamp", (wall_time().millis() * 2).into()),
                ("_UNIQUE_KEY_QUERY", "true".into()),
            ];
            let reply = none_if_refused(
                result::NO_SUCH_TOPIC,
                none_if_refused(result::NOT_FOUND, self.other.client.call(request::QUERY, &fields, &[])),
            )?
            .flatten();
            let found = reply.map(|reply| Received::decode_all(&reply.body)).transpose()?.unwrap_or_default();
            if found.iter().any(|there| there.property(EXPORTED_AS) == Some(id)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether a property goes along as it is. The others are written anew, or would make the other broker
/// refuse the message, release it at another time, or take it for a cancel.
fn is_senders_own(name: &str) -> bool {
    ![DELAY, KEYS, UNIQUE_KEY, TRANSACTION, CANCEL_ID].contains(&name)
        && !TIMERS.contains(&name)
        && !PARKING_PROPERTIES.contains(&name)
        && !properties::has_own_prefix(name)
}
