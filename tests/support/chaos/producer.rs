//! The producers of a chaos run.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use crossbeam::channel::Sender;
use duemq_client::{Client, ClientError, OutgoingMessage, succeeded};
use duemq_host::clock::wall_time;
use duemq_model::units::Time;
use duemq_remoting::frame::Kind;

use super::canceller::Candidate;
use super::connection::{Destination, next_reply, reconnecting};
use super::history::SentMessage;
use super::{QUEUES, TOPIC};
use crate::support::messages::join;

/// A producer sends bursts of up to so many messages, and then waits for their acknowledgements.
const BURST_MAX: usize = 8;

/// Sends random messages. Like a stock client, it sends again what was not acknowledged, under the same id.
pub struct Producer {
    id: u64,
    random: fastrand::Rng,
    /// Hands some of the acknowledged messages to the canceller.
    nominate: Sender<Candidate>,
    acknowledged: Vec<SentMessage>,
    in_flight: VecDeque<SentMessage>,
}

impl Producer {
    pub fn new(seed: u64, id: u64, nominate: Sender<Candidate>) -> Producer {
        let random = fastrand::Rng::with_seed(seed ^ ((id + 1) << 32));
        Producer { id, random, nominate, acknowledged: Vec::new(), in_flight: VecDeque::new() }
    }

    /// Sends until `finish` is set and every send is acknowledged. Returns the messages in their order.
    pub fn run(mut self, destination: &Destination, finish: &AtomicBool) -> Vec<SentMessage> {
        reconnecting(destination, |client| {
            for message in &mut self.in_flight {
                post(client, message);
            }
            loop {
                if self.in_flight.is_empty() {
                    if finish.load(Ordering::Relaxed) {
                        return Ok(());
                    }
                    self.post_burst(client);
                }
                self.await_acknowledgement(client)?;
            }
        });
        self.acknowledged
    }

    fn post_burst(&mut self, client: &mut Client) {
        sleep(Duration::from_millis(self.random.u64(..4)));
        for _ in 0..self.random.usize(1..=BURST_MAX) {
            let mut message = self.random_message();
            post(client, &mut message);
            self.in_flight.push_back(message);
        }
    }

    fn random_message(&mut self) -> SentMessage {
        let random = &mut self.random;
        let level = random.u8(..=2);
        let queue = random.u16(..QUEUES);
        let is_large = random.u16(..500) == 0;
        let size = if is_large { random.usize(..100_000) } else { random.usize(..200) };
        let is_timer = level == 0 && random.bool();
        SentMessage {
            producer: self.id,
            number: (self.acknowledged.len() + self.in_flight.len()) as u64,
            level,
            timer_delay: is_timer.then(|| Duration::from_millis(random.u64(..1500))),
            queue,
            size,
            first_sent: wall_time(),
            acknowledged: Time(0),
            attempts: 0,
        }
    }

    fn await_acknowledgement(&mut self, client: &mut Client) -> Result<(), ClientError> {
        succeeded(next_reply(client, "a send")?)?;
        let mut message = self.in_flight.pop_front().unwrap();
        message.acknowledged = wall_time();

        let is_delayed = message.level > 0 || message.timer_delay.is_some();
        // A message that was resent may be stored twice, and then a cancel has no one right result.
        if is_delayed && message.attempts == 1 && self.random.u8(..20) == 0 {
            // Level N of a test's broker is N seconds.
            let delay = message.timer_delay.unwrap_or(Duration::from_secs(message.level.into()));
            let _ = self.nominate.send(Candidate { due: message.first_sent + delay, key: message.key() });
        }
        self.acknowledged.push(message);
        Ok(())
    }
}

/// Posts one more attempt. The message's flag carries the attempt's number, which tells its copies apart.
fn post(client: &mut Client, message: &mut SentMessage) {
    message.attempts += 1;
    let key = message.key();
    let timer_millis = message.timer_delay.map(|delay| delay.as_millis().to_string());
    let properties = join(&[
        ("UNIQ_KEY", &key),
        ("KEYS", &key),
        ("DELAY", &message.level.to_string()),
        ("TIMER_DELAY_MS", &timer_millis.unwrap_or_default()),
    ]);
    let outgoing = OutgoingMessage {
        topic: TOPIC,
        queue: message.queue.into(),
        sys_flag: 0,
        properties: &properties,
        body: &message.body(),
    };
    client.post_send_as(Kind::Request, &outgoing, message.attempts, wall_time().millis());
}
