//! A deterministic simulator. It runs the product's own core, store and workers in one thread, on a
//! simulated clock, disk and network, and a plain model of the promises judges what the clients saw.
//!
//! One seed decides a whole run. `docs/simulator.md` explains how to run, replay and extend it.

mod agenda;
mod clients;
mod clock;
mod counters;
mod disk;
mod faults;
mod history;
mod host;
mod judge;
mod message;
mod queue;
mod random;
mod replication;
mod scenario;
mod time;
mod trace;
mod world;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use clap::ValueEnum;

pub use counters::{Counter, Counters};
pub use faults::Fault;
pub use replication::is_replicated;
pub use time::YEAR;

use time::SimTime;
use world::World;

/// How many of the last events the report of a failure shows.
const LINES_IN_REPORT: usize = 60;

/// All that decides a run.
#[derive(Clone, Copy, Debug)]
pub struct Run<'a> {
    pub seed: u64,
    /// The faults that are on besides those that the seed chooses.
    pub extra_faults: &'a [Fault],
}

/// What came of a run.
#[derive(Debug, PartialEq)]
pub struct RunResult {
    pub counters: Counters,
    pub simulated: Duration,
    /// Every event, if the run was traced.
    pub trace: Vec<String>,
    /// Every byte that was written to the log or any other file, if the run was traced.
    pub written: Vec<u8>,
    /// The broken promise or assertion that ended the run.
    pub failure: Option<String>,
}

/// A failed run, with all that is needed to look into it.
pub struct Failure {
    seed: u64,
    replay_command: String,
    cause: String,
    last_events: Vec<String>,
}

impl Run<'_> {
    pub fn of_seed(seed: u64) -> Run<'static> {
        Run { seed, extra_faults: &[] }
    }

    /// Runs without a trace, which is fast. A run that fails is run again for its last events.
    pub fn check(self) -> Result<RunResult, Failure> {
        let result = self.execute(false);
        let Some(cause) = result.failure else { return Ok(result) };
        let mut last_events = self.trace().trace;
        last_events.drain(..last_events.len().saturating_sub(LINES_IN_REPORT));
        Err(Failure { seed: self.seed, replay_command: self.replay_command(), cause, last_events })
    }

    /// Runs, and keeps every event.
    pub fn trace(self) -> RunResult {
        self.execute(true)
    }

    fn execute(self, is_traced: bool) -> RunResult {
        trace::start(is_traced);
        let mut world = World::new(self.seed, self.extra_faults);
        let has_passed = catch_unwind(AssertUnwindSafe(|| world.run())).is_ok();
        let recording = trace::finish();
        world.counters.add_all(&recording.counters);
        RunResult {
            counters: std::mem::take(&mut world.counters),
            simulated: world.now - SimTime::default(),
            trace: recording.lines,
            written: recording.written,
            failure: (!has_passed).then(|| recording.panic.unwrap_or_default()),
        }
    }

    fn replay_command(self) -> String {
        let mut command = format!("cargo run -p duemq-sim -- --replay {}", self.seed);
        for fault in self.extra_faults.iter().filter_map(Fault::to_possible_value) {
            command += " --fault ";
            command += fault.get_name();
        }
        command
    }
}

impl Failure {
    /// The seed and the start of the cause, on one line.
    pub fn summary(&self) -> String {
        let cause: Vec<_> = self.cause.lines().take(2).collect();
        format!("seed {}: {:.300}", self.seed, cause.join(" "))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "The last events of seed {}:", self.seed)?;
        for line in &self.last_events {
            writeln!(f, "{line:.400}")?;
        }
        writeln!(f, "\nSeed {} failed: {}", self.seed, self.cause)?;
        write!(f, "\nTo see all its events: {}", self.replay_command)
    }
}
