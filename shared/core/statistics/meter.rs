//! Counts of messages and bytes in sliding windows of time.

use std::ops::AddAssign;

use duemq_model::record::RecordSize;
use duemq_model::units::Monotonic;

use crate::reply::Rate;

/// A window is this many parts, of which the newest is still filling.
const PARTS: u64 = 12;
const MICROS_PER_SECOND: u64 = 1_000_000;

/// Some messages, and the bytes of their records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub messages: u64,
    pub bytes: u64,
}

impl Traffic {
    /// One message.
    #[inline]
    pub fn of(size: RecordSize) -> Traffic {
        Traffic { messages: 1, bytes: size.upper_bound() }
    }

    /// Events that have no size.
    pub fn events(count: u64) -> Traffic {
        Traffic { messages: count, bytes: 0 }
    }
}

impl AddAssign for Traffic {
    #[inline]
    fn add_assign(&mut self, other: Traffic) {
        self.messages += other.messages;
        self.bytes += other.bytes;
    }
}

/// The lengths of a meter's windows, in seconds.
pub type Windows = [u64; 3];

/// The traffic of three windows that end now. It takes no memory for them until it has counted something.
pub struct Meter {
    seconds: &'static Windows,
    windows: Option<Box<[[Part; PARTS as usize]; 3]>>,
}

#[derive(Clone, Copy, Default)]
struct Part {
    /// Counted from the zero of the monotonic clock.
    number: u64,
    traffic: Traffic,
}

impl Meter {
    pub fn new(seconds: &'static Windows) -> Meter {
        Meter { seconds, windows: None }
    }

    pub fn add(&mut self, now: Monotonic, traffic: Traffic) {
        if traffic.messages == 0 {
            return;
        }
        for (parts, &seconds) in self.windows.get_or_insert_default().iter_mut().zip(self.seconds) {
            let number = now.0 as u64 / part_micros(seconds);
            let part = &mut parts[(number % PARTS) as usize];
            if part.number != number {
                *part = Part { number, traffic: Traffic::default() };
            }
            part.traffic += traffic;
        }
    }

    /// One for each window. `count` chooses between messages and bytes.
    pub fn rates(&self, now: Monotonic, count: fn(Traffic) -> u64) -> [Rate; 3] {
        let Some(windows) = &self.windows else { return Default::default() };
        std::array::from_fn(|window| {
            let part_micros = part_micros(self.seconds[window]);
            let newest = now.0 as u64 / part_micros;
            let recent = windows[window].iter().filter(|part| part.number + PARTS > newest);
            let sum = recent.map(|part| count(part.traffic)).sum();
            let covered_micros = (PARTS - 1) * part_micros + now.0 as u64 % part_micros;
            Rate { sum, per_second: sum as f64 * MICROS_PER_SECOND as f64 / covered_micros as f64 }
        })
    }

    pub fn message_rates(&self, now: Monotonic) -> [Rate; 3] {
        self.rates(now, |traffic| traffic.messages)
    }

    /// Whether every window is empty.
    pub fn is_idle(&self, now: Monotonic) -> bool {
        self.message_rates(now).iter().all(|rate| rate.sum == 0)
    }
}

fn part_micros(window_seconds: u64) -> u64 {
    window_seconds * MICROS_PER_SECOND / PARTS
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reply::RATE_WINDOW_SECONDS;

    fn second(number: i64) -> Monotonic {
        Monotonic(number * 1_000_000)
    }

    #[test]
    fn a_count_leaves_each_window_in_its_time() {
        let mut meter = Meter::new(&RATE_WINDOW_SECONDS);
        meter.add(second(0), Traffic::events(7));
        meter.add(second(60), Traffic::events(1));
        let sums_at = |now| meter.message_rates(second(now)).map(|rate| rate.sum);
        assert_eq!([60, 120, 3600, 86_400].map(sums_at), [[1, 8, 8], [0, 8, 8], [0, 0, 8], [0, 0, 0]]);
    }

    #[test]
    fn a_steady_rate_reads_the_same_at_any_second() {
        let mut meter = Meter::new(&RATE_WINDOW_SECONDS);
        for now in 0..200 {
            if now >= 60 {
                assert_eq!(meter.rates(second(now), |traffic| traffic.bytes)[0].per_second, 700.0);
            }
            meter.add(second(now), Traffic { messages: 7, bytes: 700 });
        }
    }
}
