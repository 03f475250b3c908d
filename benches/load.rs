//! Producers that send as fast as they are answered.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use duemq::units::Time;
use duemq::wire::client::{Client, Send, succeeded};
use duemq::wire::frame::Kind;

use crate::support::DEADLINE;
use crate::support::messages::join;

pub const BODY: [u8; 1024] = [b'x'; 1024];

#[derive(Clone, Copy)]
pub enum Delay {
    Level(u8),
    /// Timers at random times from an hour to 30 days ahead, each under a key of its own.
    Month,
    At(Time),
}

#[derive(Clone, Copy)]
pub struct Load {
    pub connections: usize,
    pub in_flight: usize,
    pub delay: Delay,
    pub body_len: usize,
    /// It ends at whichever of these comes first.
    pub most: u64,
    pub duration: Duration,
}

impl Load {
    /// Returns the acknowledged sends per second. A refusal is a failure.
    pub fn run(&self, broker: SocketAddr, topic: &str) -> f64 {
        let (started, posted) = (Instant::now(), AtomicU64::new(0));
        let connection = || {
            let (mut client, mut in_flight, mut acknowledged) = (Client::connect(broker).unwrap(), 0, 0u64);

            loop {
                while in_flight < self.in_flight && started.elapsed() < self.duration {
                    let number = posted.fetch_add(1, Ordering::Relaxed);
                    if number >= self.most {
                        break;
                    }
                    let id = format!("{:032X}", fastrand::u128(..));
                    let (name, number_of_delay, key) = match self.delay {
                        Delay::Level(level) => ("DELAY", level.into(), ""),
                        Delay::Month => {
                            ("TIMER_DELAY_MS", fastrand::i64(3_600_000..30 * 86_400_000), &id[..16])
                        }
                        Delay::At(time) => ("TIMER_DELIVER_MS", time.millis(), ""),
                    };
                    let pairs = [(name, &*number_of_delay.to_string()), ("UNIQ_KEY", &id), ("KEYS", key)];
                    let properties = join(&pairs[..if key.is_empty() { 2 } else { 3 }]);
                    let send = Send {
                        topic,
                        queue: (number % 4) as i32,
                        sys_flag: 0,
                        properties: &properties,
                        body: &BODY[..self.body_len],
                    };
                    client.post_send(Kind::Request, &send);
                    in_flight += 1;
                }
                if in_flight == 0 {
                    return acknowledged;
                }
                succeeded(client.receive(DEADLINE).unwrap().expect("an answer")).unwrap();
                (in_flight, acknowledged) = (in_flight - 1, acknowledged + 1);
            }
        };
        let acknowledged: u64 = std::thread::scope(|scope| {
            let threads: Vec<_> = (0..self.connections).map(|_| scope.spawn(connection)).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).sum()
        });
        acknowledged as f64 / started.elapsed().as_secs_f64()
    }
}

/// Calls `background` again and again for as long as `foreground` runs.
pub fn beside<T>(mut background: impl FnMut() + std::marker::Send, foreground: impl FnOnce() -> T) -> T {
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                background();
            }
        });
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(foreground));
        done.store(true, Ordering::Relaxed);
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
