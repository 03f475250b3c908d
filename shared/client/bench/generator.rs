//! Makes the messages of a workload.

use std::ops::Range;
use std::time::Duration;

use duemq_model::lane::Lane;
use duemq_model::properties::{self, DELAY, DELAY_MILLIS, DELIVER_MILLIS, KEYS, UNIQUE_KEY};
use duemq_model::units::Time;
use duemq_remoting::frame::Kind;

use super::Workload;
use crate::{Client, OutgoingMessage};

/// The shortest body, which holds only its stamp.
pub const BODY_LEN_MIN: usize = 16;
/// The delays of `DelayPlan::Month`: from an hour to 30 days.
const MONTH_DELAY_MILLIS: Range<i64> = 3_600_000..30 * 86_400_000;
/// The hexadecimal digits of a message's id. The first half of them is its key, if it has one.
const ID_LEN: usize = 32;

/// How the messages of a load are delayed.
#[derive(Clone, Copy, Debug)]
pub enum DelayPlan {
    /// One level for all. Level zero is no delay.
    Level(u8),
    /// Each level from the first to the last, in turn.
    Levels(u8, u8),
    /// Timers that are due so long after their send.
    Timer(Duration),
    /// Timers that are all due at this time.
    At(Time),
    /// Timers at random times from an hour to 30 days ahead, each under a key of its own.
    Month,
}

/// What the first bytes of a body say about its message.
pub(super) struct BodyStamp {
    /// Counts the messages of a workload, from zero.
    pub number: u64,
    pub due: Time,
}

impl BodyStamp {
    fn write(&self, body: &mut [u8]) {
        body[..8].copy_from_slice(&self.number.to_le_bytes());
        body[8..BODY_LEN_MIN].copy_from_slice(&self.due.0.to_le_bytes());
    }

    /// `None` if the body is too short to have a stamp.
    pub fn read(body: &[u8]) -> Option<BodyStamp> {
        let (number, rest) = body.split_first_chunk()?;
        let due = rest.first_chunk()?;
        Some(BodyStamp { number: u64::from_le_bytes(*number), due: Time(i64::from_le_bytes(*due)) })
    }
}

/// The property that delays one message, and the due time that follows from it.
struct DelayProperty {
    name: &'static str,
    value: i64,
    due: Time,
}

/// Makes messages with the properties that the Java client gives them.
/// Its buffers are reused, so that the load generator allocates nothing for a message.
pub(super) struct MessageGenerator<'a> {
    workload: &'a Workload,
    delay: DelayPlan,
    properties: Vec<u8>,
    body: Vec<u8>,
    random: fastrand::Rng,
    /// The latest due time of the messages so far.
    pub last_due: Time,
}

impl<'a> MessageGenerator<'a> {
    pub fn new(workload: &'a Workload, delay: DelayPlan, body_len: usize) -> MessageGenerator<'a> {
        let mut random = fastrand::Rng::new();
        let mut body = vec![0; body_len.max(BODY_LEN_MIN)];
        random.fill(&mut body);
        MessageGenerator { workload, delay, properties: Vec::new(), body, random, last_due: Time::default() }
    }

    /// Posts the next message.
    /// `now` is read before the message leaves, so lateness includes its way to the broker.
    pub fn post(&mut self, client: &mut Client, now: Time) {
        let number = self.workload.next_message_number();
        let delay = self.delay_property(number, now);
        self.last_due = self.last_due.max(delay.due);
        self.write_properties(&delay);
        BodyStamp { number, due: delay.due }.write(&mut self.body);

        let (topic, queue) = self.workload.queue_of(number);
        let properties = str::from_utf8(&self.properties).expect("the properties were made of text");
        let message =
            OutgoingMessage { topic, queue: queue.into(), sys_flag: 0, properties, body: &self.body };
        client.post_send(Kind::Request, &message);
    }

    fn delay_property(&mut self, number: u64, now: Time) -> DelayProperty {
        let level = |level: u8| {
            let delay = self.workload.levels.delay(Lane(level)).unwrap_or_default();
            DelayProperty { name: DELAY, value: level.into(), due: now + delay }
        };
        let timer =
            |millis| DelayProperty { name: DELAY_MILLIS, value: millis, due: now.plus_millis(millis) };
        match self.delay {
            DelayPlan::Level(only) => level(only),
            DelayPlan::Levels(first, last) => {
                let level_count = u64::from(last - first + 1);
                level(first + (number % level_count) as u8)
            }
            DelayPlan::Timer(delay) => timer(delay.as_millis() as i64),
            DelayPlan::At(due) => DelayProperty { name: DELIVER_MILLIS, value: due.millis(), due },
            DelayPlan::Month => timer(self.random.i64(MONTH_DELAY_MILLIS)),
        }
    }

    fn write_properties(&mut self, delay: &DelayProperty) {
        let id = hex_digits(self.random.u128(..));
        let id = str::from_utf8(&id).expect("hexadecimal digits are text");
        self.properties.clear();
        properties::put(&mut self.properties, UNIQUE_KEY, id);
        properties::put(&mut self.properties, "WAIT", "true");
        properties::put(&mut self.properties, delay.name, itoa::Buffer::new().format(delay.value));
        if matches!(self.delay, DelayPlan::Month) {
            properties::put(&mut self.properties, KEYS, &id[..ID_LEN / 2]);
        }
    }
}

fn hex_digits(bits: u128) -> [u8; ID_LEN] {
    std::array::from_fn(|digit| b"0123456789ABCDEF"[(bits >> (4 * digit)) as usize & 0xF])
}
