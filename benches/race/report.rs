//! The figures that a load generator in another process prints.

use std::process::Command;

use duemq_client::bench::DeliveryFaults;
use serde_json::Value;

use crate::support::output_of;

/// The JSON object on the last line that `duemq bench` or `StockClient.java` prints.
pub struct JsonReport(Value);

impl JsonReport {
    /// Runs the load generator, which has to succeed.
    pub fn of(command: &mut Command) -> JsonReport {
        let output = output_of(command);
        let last_line = output.trim().lines().last().expect("the load generator prints a report");
        JsonReport(serde_json::from_str(last_line).unwrap())
    }

    pub fn figure(&self, key: &str) -> f64 {
        self.0[key].as_f64().unwrap_or_else(|| panic!("{} has no figure {key}", self.0))
    }

    pub fn count(&self, key: &str) -> u64 {
        self.figure(key) as u64
    }

    pub fn faults(&self) -> DeliveryFaults {
        DeliveryFaults {
            early: self.count("early"),
            missing: self.count("missing"),
            repeated: self.count("repeated"),
        }
    }
}
