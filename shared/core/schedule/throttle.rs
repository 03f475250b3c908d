//! Spaces the releases of throttled topics evenly.

use std::collections::BTreeMap;

use duemq_model::lane::Lane;
use duemq_model::state::Brake;
use duemq_model::units::Monotonic;

const NANOS_PER_MICRO: i64 = 1000;
const NANOS_PER_SECOND: i64 = 1_000_000_000;
/// A throttle makes up for a turn that comes this late, so that a high rate can be reached.
const SLACK_NANOS: i64 = 10_000_000;

#[derive(Default)]
pub struct Throttles {
    /// By the lane of a brake, when its next release may go, in nanoseconds since boot.
    next_release: BTreeMap<Lane, i64>,
    /// When the first of the offers that wait for a throttle can go on.
    deadline: Option<Monotonic>,
}

impl Throttles {
    /// Says whether the brake's rate allows one more release now, and counts it if so.
    pub fn allow(&mut self, brake: &Brake, now: Monotonic) -> bool {
        let now = now.0 * NANOS_PER_MICRO;
        let next = self.next_release.entry(brake.lane).or_insert(now);
        if *next > now {
            return false;
        }
        let slot = if now - *next > SLACK_NANOS { now } else { *next };
        *next = slot + NANOS_PER_SECOND / i64::from(brake.per_second);
        true
    }

    /// Notes that an offer of this lane waits for its throttle.
    pub fn wait_for(&mut self, lane: Lane) {
        let Some(&next) = self.next_release.get(&lane) else { return };
        self.wake_at(Monotonic((next + NANOS_PER_MICRO - 1) / NANOS_PER_MICRO));
    }

    /// Notes that an offer can go on at this time.
    pub fn wake_at(&mut self, time: Monotonic) {
        self.deadline = Some(self.deadline.map_or(time, |deadline| deadline.min(time)));
    }

    pub fn deadline(&self) -> Option<Monotonic> {
        self.deadline
    }

    pub fn clear_deadline(&mut self) {
        self.deadline = None;
    }

    /// A new rate need not wait for the old one's next release.
    pub fn reset(&mut self, lane: Lane) {
        self.next_release.remove(&lane);
    }
}

#[cfg(test)]
mod tests {
    use duemq_model::units::TopicId;

    use super::*;

    #[test]
    fn a_throttle_reaches_its_rate_and_saves_nothing_up() {
        for per_second in [1, 70, 50_000] {
            let brake = Brake { topic: TopicId(1), lane: Lane(128), paused: false, per_second };
            let mut throttles = Throttles::default();
            let mut released_at = |millis: i64| {
                let attempts = std::iter::repeat_with(|| throttles.allow(&brake, Monotonic(millis * 1000)));
                attempts.take_while(|&is_allowed| is_allowed).count() as u32
            };
            let in_ten_seconds: u32 = (0..=10_000).step_by(2).map(&mut released_at).sum();
            assert_eq!(in_ten_seconds, 10 * per_second + 1);
            assert_eq!(released_at(60_000), 1);
        }
    }
}
