//! Lateness: arrival at a waiting consumer, less the time before the send, less the delay.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use duemq::units::Time;
use duemq::wire::client::{Client, Pull, Pulled, Send, succeeded};
use duemq::wire::frame::Kind;

use crate::load::BODY;
use crate::support::DEADLINE;
use crate::support::messages::{delay, join, pull};

/// Of every level that is probed.
const DELAY: Duration = Duration::from_secs(1);
const QUEUES: u16 = 4;
const PER_SECOND: u32 = 1000;

/// Each message's due time, and how many milliseconds after it the message arrived.
pub struct Lateness(pub Vec<(Time, f64)>);

impl Lateness {
    /// Sends on a fixed timetable, to `levels` in turn. It fails if a message is early, missing or repeated.
    pub fn measure(broker: SocketAddr, levels: RangeInclusive<u8>, seconds: u32) -> Lateness {
        Lateness::with(broker, &levels.map(delay).collect::<Vec<_>>(), seconds)
    }

    pub fn of_timers(broker: SocketAddr, seconds: u32) -> Lateness {
        Lateness::with(broker, &[join(&[("TIMER_DELAY_SEC", "1")])], seconds)
    }

    fn with(broker: SocketAddr, delays: &[String], seconds: u32) -> Lateness {
        let (topic, count) = (&format!("lateness{}", fastrand::u32(..)), seconds * PER_SECOND);
        let mut producer = Client::connect(broker).unwrap();
        producer.update_topic(topic, QUEUES, 6).unwrap();
        std::thread::scope(|scope| {
            let consumer = scope.spawn(|| consume(broker, topic, count as usize));
            let started = Instant::now();
            for (number, properties) in (0..count).zip(delays.iter().cycle()) {
                std::thread::sleep(
                    (Duration::from_secs(number.into()) / PER_SECOND).saturating_sub(started.elapsed()),
                );
                let mut body = BODY;
                body[..8].copy_from_slice(&Time::now().0.to_le_bytes());
                let send = Send { topic, queue: (number % 4) as i32, sys_flag: 0, properties, body: &body };
                producer.post_send(Kind::Request, &send);
                producer.flush().unwrap();
                // An answer from a second ago, so that waiting for it does not upset the timetable.
                if number >= PER_SECOND {
                    succeeded(producer.receive(DEADLINE).unwrap().expect("an answer")).unwrap();
                }
            }
            Lateness(consumer.join().unwrap())
        })
    }

    pub fn due_between(&self, times: std::ops::Range<Time>) -> Lateness {
        Lateness(self.0.iter().copied().filter(|(due, _)| times.contains(due)).collect())
    }

    pub fn percentile(&self, percent: usize) -> f64 {
        let mut millis: Vec<_> = self.0.iter().map(|&(_, late)| late).collect();
        millis.sort_by(f64::total_cmp);
        millis[(millis.len() - 1) * percent / 100]
    }
}

impl fmt::Display for Lateness {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [median, p99, worst] = [50, 99, 100].map(|percent| self.percentile(percent));
        write!(f, "median {median:.2} ms, p99 {p99:.2} ms, worst {worst:.1} ms, of {}", self.0.len())
    }
}

fn consume(broker: SocketAddr, topic: &str, count: usize) -> Vec<(Time, f64)> {
    let mut client = Client::connect(broker).unwrap();
    let post = |client: &mut Client, queue, offset| {
        (client.post_pull(&Pull { queue, hold: Duration::from_secs(15), ..pull(topic, offset) }), queue)
    };
    let mut pulls: HashMap<_, _> = (0..QUEUES).map(|queue| post(&mut client, queue, 0)).collect();
    let (mut arrivals, mut seen, mut last_arrival) = (Vec::new(), HashSet::new(), Time::now());
    while arrivals.len() < count {
        let reply = client.receive(DEADLINE).unwrap().expect("an answer");
        let (arrived, queue) = (Time::now(), pulls.remove(&reply.opaque).unwrap());
        let pulled = Pulled::from_reply(reply).unwrap();
        for message in pulled.messages {
            let due = Time(i64::from_le_bytes(*message.body.first_chunk().unwrap())) + DELAY;
            // RocketMQ counts in whole milliseconds.
            assert!(arrived.millis() >= due.millis(), "a message was early");
            assert!(seen.insert((queue, due)), "a message came twice");
            arrivals.push((due, (arrived.0 - due.0) as f64 / 1000.0));
            last_arrival = arrived;
        }
        assert!(arrived.since(last_arrival) < DEADLINE, "messages are missing");
        pulls.extend([post(&mut client, queue, pulled.next_offset)]);
    }
    arrivals
}
