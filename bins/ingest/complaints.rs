//! Warnings that clients can cause at any rate, kept to a rate that a log can take.

use std::collections::HashMap;
use std::fmt;
use std::time::{Duration, Instant};

const PERIOD: Duration = Duration::from_secs(10);
const LINES_PER_PERIOD: u32 = 5;

#[derive(Default)]
pub struct Complaints(HashMap<&'static str, (Instant, u32)>);

impl Complaints {
    /// `kind` is a plural, such as "refused requests". Each kind has its own allowance.
    pub fn warn(&mut self, kind: &'static str, text: fmt::Arguments) {
        let (_, count) = self.0.entry(kind).or_insert_with(|| (Instant::now(), 0));
        *count += 1;
        if *count <= LINES_PER_PERIOD {
            log::warn!("{text}");
        }
    }

    pub fn tick(&mut self) {
        for (kind, (_, count)) in self.0.extract_if(|_, (since, _)| since.elapsed() >= PERIOD) {
            if count > LINES_PER_PERIOD {
                log::warn!("{} more {kind} in the last {} s", count - LINES_PER_PERIOD, PERIOD.as_secs());
            }
        }
    }
}
