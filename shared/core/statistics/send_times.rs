//! How long sends take, from their records' append until their responses may leave.
//!
//! The sends of one turn are timed together, from the first of them. So a send costs no reading of a clock.

use std::collections::VecDeque;
use std::time::Duration;

use duemq_model::units::{Monotonic, Position};

use super::meter::{Meter, Traffic};
use crate::reply::{RATE_WINDOW_SECONDS, SendTimesReport};

/// The upper bounds of the histogram's buckets. They include all of RocketMQ's.
const BOUNDS_MILLIS: [u64; 22] = [
    1,
    2,
    3,
    5,
    7,
    10,
    15,
    20,
    30,
    50,
    70,
    100,
    200,
    300,
    500,
    1000,
    2000,
    3000,
    4000,
    5000,
    10_000,
    u64::MAX,
];
/// While the disk stalls, any further turns are timed with the last of these.
const MAX_WAITING_TURNS: usize = 1024;

/// The messages that were sent in one turn.
#[derive(Clone, Copy)]
struct Turn {
    since: Monotonic,
    messages: u64,
}

pub struct SendTimes {
    present: Option<Turn>,
    /// Oldest first, each with the end of its records.
    waiting: VecDeque<(Turn, Position)>,
    /// One for each of `BOUNDS_MILLIS`.
    buckets: [Meter; BOUNDS_MILLIS.len()],
    longest: Duration,
}

impl Default for SendTimes {
    fn default() -> SendTimes {
        SendTimes {
            present: None,
            waiting: VecDeque::new(),
            buckets: std::array::from_fn(|_| Meter::new(&RATE_WINDOW_SECONDS)),
            longest: Duration::ZERO,
        }
    }
}

impl SendTimes {
    #[inline]
    pub fn begin(&mut self, now: Monotonic, messages: u64) {
        self.present.get_or_insert(Turn { since: now, messages: 0 }).messages += messages;
    }

    /// The log is written up to `written`, and sends before `answerable` may have their responses.
    pub fn advance(&mut self, now: Monotonic, written: Position, answerable: Position) {
        if let Some(turn) = self.present.take() {
            let is_full = self.waiting.len() == MAX_WAITING_TURNS;
            match self.waiting.back_mut().filter(|_| is_full) {
                Some((last, end)) => {
                    last.messages += turn.messages;
                    *end = written;
                }
                None => self.waiting.push_back((turn, written)),
            }
        }
        while let Some(&(turn, _)) = self.waiting.front().filter(|(_, end)| *end <= answerable) {
            self.waiting.pop_front();
            let took = now - turn.since;
            let bucket = BOUNDS_MILLIS.partition_point(|&bound| Duration::from_millis(bound) <= took);
            self.buckets[bucket].add(now, Traffic::events(turn.messages));
            self.longest = self.longest.max(took);
        }
    }

    pub fn report(&self, now: Monotonic) -> SendTimesReport {
        let counts = self.buckets.iter().map(|meter| meter.message_rates(now)[0].sum);
        let bounds = BOUNDS_MILLIS.into_iter().map(Duration::from_millis);
        SendTimesReport { last_minute: bounds.zip(counts).collect(), longest: self.longest }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_send_is_timed_until_its_commit() {
        let millis = |count: i64| Monotonic(count * 1000);
        let mut times = SendTimes::default();
        times.begin(millis(0), 1);
        times.advance(millis(0), Position(100), Position(0));
        times.begin(millis(36), 999);
        times.advance(millis(36), Position(200), Position(0));
        assert_eq!(times.report(millis(36)).percentile(0.99), Duration::ZERO);

        times.advance(millis(40), Position(200), Position(200));
        let report = times.report(millis(40));
        assert_eq!(report.percentile(0.99), Duration::from_millis(5));
        assert_eq!([report.percentile(1.0), report.longest], [Duration::from_millis(40); 2]);
    }
}
