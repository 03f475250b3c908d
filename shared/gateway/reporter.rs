//! The gateway's counters and warnings.

use std::fmt;
use std::sync::Mutex;

use duemq_core::RateLimitedLog;
use duemq_host::clock::monotonic;
use duemq_model::metrics::Metrics;

use crate::lock;

pub struct Reporter {
    pub metrics: Metrics,
    warnings: Mutex<RateLimitedLog>,
}

impl Reporter {
    pub fn new(metrics: Metrics) -> Reporter {
        Reporter { metrics, warnings: Mutex::default() }
    }

    /// Logs a warning that clients can cause at any rate. `kind` is a plural, and each has its own allowance.
    pub fn warn(&self, kind: &'static str, text: fmt::Arguments) {
        lock(&self.warnings).warn(monotonic(), kind, text);
    }

    pub fn sum_up_warnings(&self) {
        lock(&self.warnings).tick(monotonic());
    }
}
