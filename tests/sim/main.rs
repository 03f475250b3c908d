//! `duemq-sim`: the simulator's long mode, and the replay of one seed.

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use clap::Parser;
use duemq_sim::{Counter, Counters, Failure, Fault, Run, YEAR, is_replicated};

/// Runs seed after seed until every goal is reached. Fails if a promise is broken or a rare path is never taken.
#[derive(Parser)]
#[command(name = "duemq-sim")]
struct Arguments {
    /// Print every event of this one seed
    #[arg(long, value_name = "SEED")]
    replay: Option<u64>,
    /// The first seed
    #[arg(long, value_name = "SEED", default_value_t = 0)]
    from: u64,
    /// Stop before this seed, even if a goal has not been reached
    #[arg(long, value_name = "SEED", default_value_t = u64::MAX, hide_default_value = true)]
    to: u64,
    /// Stop after this many seconds, even if a goal has not been reached
    #[arg(long, value_name = "N")]
    seconds: Option<u64>,
    /// The goal for crashes
    #[arg(long, value_name = "N", default_value_t = 1_000_000)]
    crashes: u64,
    /// The goal for failovers
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    failovers: u64,
    /// Run this many seeds at a time
    #[arg(long, value_name = "N", default_value_t = 1)]
    threads: usize,
    /// Turn this fault on for every seed; may be repeated
    #[arg(long, value_name = "FAULT")]
    fault: Vec<Fault>,
    /// Go on after a failure, and print only one line for each
    #[arg(long)]
    keep_going: bool,
}

/// What the seeds so far add up to.
#[derive(Default)]
struct Totals {
    next_seed: u64,
    runs: u64,
    counters: Counters,
    simulated: Duration,
    failures: Vec<Failure>,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let has_passed = match arguments.replay {
        Some(seed) => replay(Run { seed, extra_faults: &arguments.fault }),
        None => run_long(&arguments),
    };
    if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn replay(run: Run) -> bool {
    let result = run.trace();
    let mut out = io::BufWriter::new(io::stdout().lock());
    // The reader may be a pager that has been closed.
    let _ = result.trace.iter().chain(&result.failure).try_for_each(|line| writeln!(out, "{line}"));
    result.failure.is_none()
}

fn run_long(arguments: &Arguments) -> bool {
    let started = Instant::now();
    let totals = Mutex::new(Totals { next_seed: arguments.from, ..Totals::default() });
    std::thread::scope(|scope| {
        for _ in 0..arguments.threads {
            scope.spawn(|| run_seeds(arguments, started, &totals));
        }
    });
    let totals = totals.into_inner().expect("a run catches its own panics");
    let elapsed = started.elapsed();
    print_totals(arguments, &totals, elapsed);

    if let Some(failure) = totals.failures.first() {
        println!("\n{failure}\nFailed after {elapsed:.1?}.");
        return false;
    }
    let unreached = totals.counters.unreached();
    for counter in &unreached {
        println!("Never reached: {}", counter.description());
    }
    unreached.is_empty()
}

/// The work of one thread.
fn run_seeds(arguments: &Arguments, started: Instant, totals: &Mutex<Totals>) {
    let lock = || totals.lock().expect("a run catches its own panics");
    loop {
        let Some(seed) = lock().take_seed(arguments, started) else { return };
        let outcome = Run { seed, extra_faults: &arguments.fault }.check();
        let mut totals = lock();
        totals.runs += 1;
        match outcome {
            Ok(result) => {
                totals.counters.add_all(&result.counters);
                totals.simulated += result.simulated;
            }
            Err(failure) => {
                if arguments.keep_going {
                    println!("{}", failure.summary());
                }
                totals.failures.push(failure);
            }
        }
    }
}

impl Totals {
    /// `None` when it is time to stop. Once one goal is reached, only the seeds that serve the other are taken.
    fn take_seed(&mut self, arguments: &Arguments, started: Instant) -> Option<u64> {
        let is_out_of_time = arguments.seconds.is_some_and(|seconds| started.elapsed().as_secs() >= seconds);
        let has_failed = !self.failures.is_empty() && !arguments.keep_going;
        let needs_crashes = self.counters.get(Counter::Crashes) < arguments.crashes;
        let needs_failovers = self.counters.get(Counter::Failovers) < arguments.failovers;
        if is_out_of_time || has_failed || !(needs_crashes || needs_failovers) {
            return None;
        }
        let is_needed = |seed: &u64| if is_replicated(*seed) { needs_failovers } else { needs_crashes };
        let seed = (self.next_seed..arguments.to).find(is_needed)?;
        self.next_seed = seed + 1;
        Some(seed)
    }
}

fn print_totals(arguments: &Arguments, totals: &Totals, elapsed: Duration) {
    for &counter in Counter::ALL {
        println!("{:>12}  {}", totals.counters.get(counter), counter.description());
    }
    let crashes_per_minute = totals.counters.get(Counter::Crashes) as f64 * 60.0 / elapsed.as_secs_f64();
    println!("\n{:>12}  seeds from {} on", totals.runs, arguments.from);
    println!("{:>12}  seeds that failed", totals.failures.len());
    println!("{:>12.0}  simulated years", totals.simulated.div_duration_f64(YEAR));
    println!(
        "{crashes_per_minute:>12.0}  crashes a minute, over {elapsed:.0?} on {} threads",
        arguments.threads
    );
}
