//! Warnings that clients can cause at any rate, kept to a rate that a log can take.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use duemq_model::units::Monotonic;

const PERIOD: Duration = Duration::from_secs(10);
const LINES_PER_PERIOD: u32 = 5;

#[derive(Default)]
pub struct RateLimitedLog {
    /// By kind of warning.
    periods: BTreeMap<&'static str, Period>,
}

struct Period {
    start: Monotonic,
    warnings: u32,
}

impl RateLimitedLog {
    /// `kind` is a plural, such as "refused requests". Each kind has its own allowance.
    pub fn warn(&mut self, now: Monotonic, kind: &'static str, text: fmt::Arguments) {
        let period = self.periods.entry(kind).or_insert(Period { start: now, warnings: 0 });
        period.warnings += 1;
        if period.warnings <= LINES_PER_PERIOD {
            log::warn!("{text}");
        }
    }

    /// Ends the periods that are over, each with a line that counts the warnings which were left out.
    pub fn tick(&mut self, now: Monotonic) {
        for (kind, period) in self.periods.extract_if(.., |_, period| now - period.start >= PERIOD) {
            if period.warnings > LINES_PER_PERIOD {
                let left_out = period.warnings - LINES_PER_PERIOD;
                log::warn!("{left_out} more {kind} in the last {} s", PERIOD.as_secs());
            }
        }
    }
}
