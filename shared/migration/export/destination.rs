//! The broker that an export goes to, and how it can be made to wait.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::Result;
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

use crate::parked::PARKING_PROPERTIES;
use crate::remote::{RemoteBroker, RemoteSettings};

/// The result codes with which RocketMQ has stored a message, though its disk or its slave is behind.
const STORED_LATE: RangeInclusive<i32> = 10..=12;
/// Added to each delay, as RocketMQ rounds the time of arrival down to a millisecond.
const ROUNDING_MARGIN: Duration = Duration::from_millis(2);

/// What a broker's timers can do.
#[derive(Clone, Copy)]
struct TimerLimits {
    delay_max: Duration,
    /// RocketMQ rounds a due time down to a multiple of this.
    precision: Duration,
}

/// What an export does with one message.
pub enum ExportPlan {
    /// The message goes, with this delay.
    Send(DelayProperty),
    /// The message stays, for this cause.
    Stay(String),
}

/// The property that delays a message on the other broker.
pub struct DelayProperty {
    name: &'static str,
    value: String,
}

/// The broker that an export goes to.
pub struct ExportDestination {
    broker: RemoteBroker,
    levels: LevelTable,
    /// `None` if the broker has only levels.
    timers: Option<TimerLimits>,
    /// How many queues of each topic take sends there.
    writable_queues: HashMap<String, u16>,
    max_late: Duration,
}

impl ExportDestination {
    /// Learns the broker's levels and timers. A level may release a message up to `max_late` late.
    pub fn new(mut broker: RemoteBroker, max_late: Duration) -> Result<ExportDestination> {
        let settings = RemoteSettings::read(&mut broker.client)?;
        let timers = match settings.number("timerMaxDelaySec") {
            Some(seconds) if settings.flag("timerWheelEnable") != Some(false) => Some(TimerLimits {
                delay_max: Duration::from_secs(seconds),
                precision: Duration::from_millis(settings.number("timerPrecisionMs").unwrap_or(0)),
            }),
            _ => None,
        };
        let levels = settings.level_table()?;
        Ok(ExportDestination { broker, levels, timers, writable_queues: HashMap::new(), max_late })
    }

    /// The broker's `brokerName`.
    pub fn name(&self) -> &str {
        &self.broker.name
    }

    /// Decides how a message of `topic` that is due in `time_left` can wait there without being early.
    ///
    /// The delay counts from the message's arrival, so the two clocks need not agree.
    pub fn plan(&mut self, topic: &str, time_left: Duration) -> Result<ExportPlan> {
        if group_of(topic).is_some() {
            return Ok(ExportPlan::Stay("it is a retry".into()));
        }
        if self.writable_queues(topic)? == 0 {
            return Ok(ExportPlan::Stay(format!("{} has no topic {topic} that takes sends", self.name())));
        }
        let delay = time_left + ROUNDING_MARGIN;
        Ok(match self.as_timer(delay).or_else(|| self.as_level(delay)) {
            Some(property) => ExportPlan::Send(property),
            None => ExportPlan::Stay(self.describe_limits()),
        })
    }

    fn as_timer(&self, delay: Duration) -> Option<DelayProperty> {
        let timers = self.timers?;
        let delay = delay + timers.precision;
        (delay <= timers.delay_max)
            .then(|| DelayProperty { name: DELAY_MILLIS, value: delay.as_millis().to_string() })
    }

    /// The shortest level that is neither early nor too late.
    fn as_level(&self, delay: Duration) -> Option<DelayProperty> {
        let acceptable = delay..=delay + self.max_late;
        let levels = self.levels.lanes().zip(self.levels.delays());
        let (lane, _) =
            levels.filter(|(_, delay)| acceptable.contains(*delay)).min_by_key(|(_, delay)| *delay)?;
        Some(DelayProperty { name: DELAY, value: lane.to_string() })
    }

    fn describe_limits(&self) -> String {
        let name = self.name();
        match self.timers {
            Some(timers) => {
                format!("the timers of {name} reach only {} ahead", format_delay(timers.delay_max))
            }
            None => format!(
                "{name} has no timers, and no level that is neither early nor over {} s late (--max-late)",
                self.max_late.as_secs()
            ),
        }
    }

    fn writable_queues(&mut self, topic: &str) -> Result<u16> {
        if let Some(&count) = self.writable_queues.get(topic) {
            return Ok(count);
        }
        let route = self.broker.name_server.route(topic)?;
        let own =
            route.iter().find(|queues| queues.broker_name == self.name() && queues.perm & PERM_WRITE != 0);
        let count = own.map_or(0, |queues| queues.write_queue_nums.min(queues.read_queue_nums));
        self.writable_queues.insert(topic.into(), count);
        Ok(count)
    }

    /// Sends the message whose id at this broker is `id`,
    /// and returns the number that the response will carry.
    pub fn send(&mut self, topic: &str, message: &Message, id: &str, delay: &DelayProperty) -> Result<i32> {
        let properties = exported_properties(message, id, delay);
        let queue = (message.queue.id % self.writable_queues(topic)?).into();
        let send = OutgoingMessage {
            topic,
            queue,
            sys_flag: message.sys_flag,
            properties: &properties,
            body: message.body,
        };
        let opaque = self.broker.client.post_send_as(Kind::Request, &send, message.flag, message.born_millis);
        // The delay was reckoned for now, so the message must not wait in a buffer.
        self.broker.client.flush()?;
        Ok(opaque)
    }

    /// Waits for the response to a send. `None` means that the message is stored.
    ///
    /// A cause is returned for a refusal that has certainly stored nothing. Any other result is an error.
    pub fn await_refusal(&mut self, opaque: i32) -> Result<Option<String>> {
        let reply = self.broker.client.reply_to(opaque)?;
        match reply.code {
            code if code == result::SUCCESS || STORED_LATE.contains(&code) => Ok(None),
            result::BUSY
            | result::ILLEGAL_MESSAGE
            | result::UNAVAILABLE
            | result::NO_PERMISSION
            | result::NO_SUCH_TOPIC => Ok(Some(format!("{} refused it: {}", self.name(), reply.remark))),
            code => Err(Refusal::new(code, reply.remark).into()),
        }
    }

    /// Whether an interrupted export has got the message there, be it waiting or released.
    pub fn has(&mut self, topic: &str, message: &Message, id: &str) -> Result<bool> {
        let client_id = properties::get(message.properties, UNIQUE_KEY).unwrap_or(id);
        for topic in [TIMER_TOPIC, SCHEDULE_TOPIC, topic] {
            let found = self.query_by_id(topic, client_id)?;
            if found.iter().any(|there| there.property(EXPORTED_AS) == Some(id)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn query_by_id(&mut self, topic: &str, client_id: &str) -> Result<Vec<Received>> {
        let fields = [
            ("topic", topic.into()),
            ("key", client_id.into()),
            ("maxNum", 64.into()),
            ("beginTimestamp", 0.into()),
            ("endTimestamp", (wall_time().millis() * 2).into()),
            ("_UNIQUE_KEY_QUERY", "true".into()),
        ];
        let reply = self.broker.client.call(request::QUERY, &fields, &[]);
        match none_if_refused(result::NO_SUCH_TOPIC, none_if_refused(result::NOT_FOUND, reply))?.flatten() {
            Some(reply) => Ok(Received::decode_all(&reply.body)?),
            None => Ok(Vec::new()),
        }
    }
}

fn exported_properties(message: &Message, id: &str, delay: &DelayProperty) -> String {
    let own = |name| properties::get(message.properties, name);
    // The key that the message replaced under becomes an ordinary one, so that it can still cancel the
    // message there, and replaces nothing.
    let keys = [own(KEYS), own(REPLACE_KEY)].into_iter().flatten().collect::<Vec<_>>().join(" ");
    let kept = properties::pairs(message.properties).filter(|(name, _)| is_kept_as_it_is(name));
    let added = [
        (UNIQUE_KEY, own(UNIQUE_KEY).unwrap_or(id)),
        (KEYS, &keys),
        (EXPORTED_AS, id),
        (delay.name, &delay.value),
    ];
    properties::rejoin(kept.chain(added).filter(|(_, value)| !value.is_empty()))
}

/// Whether a property goes along as it is. The others are written anew, or would make the other broker
/// refuse the message, release it at another time, or take it for a cancel.
fn is_kept_as_it_is(name: &str) -> bool {
    ![DELAY, KEYS, UNIQUE_KEY, TRANSACTION, CANCEL_ID].contains(&name)
        && !TIMERS.contains(&name)
        && !PARKING_PROPERTIES.contains(&name)
        && !properties::has_own_prefix(name)
}
