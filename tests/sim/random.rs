//! The kinds of random choice that the simulator makes. All come from a run's seed.

use std::time::Duration;

use fastrand::Rng;

/// Choices beyond those of [`Rng`]. They use no floating point, so a seed means the same on every machine.
pub trait Random {
    /// True in `percent` cases of a hundred.
    fn percent(&mut self, percent: u32) -> bool;

    /// A number from `min` to `max`. Each order of magnitude is about as likely as any other.
    fn magnitude(&mut self, min: u64, max: u64) -> u64;

    /// A span from `min` to `max`, chosen as by [`Random::magnitude`].
    fn span(&mut self, min: Duration, max: Duration) -> Duration;

    /// One of `items`, which must not be empty.
    fn pick<T: Copy>(&mut self, items: &[T]) -> T;

    /// One of `items`, each with a chance in proportion to its weight. `None` if all weigh nothing.
    fn weighted<T: Copy>(&mut self, items: &[(T, u32)]) -> Option<T>;
}

impl Random for Rng {
    fn percent(&mut self, percent: u32) -> bool {
        self.u32(..100) < percent
    }

    fn magnitude(&mut self, min: u64, max: u64) -> u64 {
        let bits = self.u32(min.max(1).ilog2()..=max.max(1).ilog2());
        let lowest = 1 << bits;
        self.u64(lowest..2 * lowest).clamp(min, max)
    }

    fn span(&mut self, min: Duration, max: Duration) -> Duration {
        Duration::from_micros(self.magnitude(min.as_micros() as u64, max.as_micros() as u64))
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.usize(..items.len())]
    }

    fn weighted<T: Copy>(&mut self, items: &[(T, u32)]) -> Option<T> {
        let total: u32 = items.iter().map(|(_, weight)| weight).sum();
        let mut rest = self.u32(..total.max(1));
        for &(item, weight) in items {
            if rest < weight {
                return Some(item);
            }
            rest -= weight;
        }
        None
    }
}
