//! Records the longest turn of the event loop. Nothing else is served during a turn.

use std::time::{Duration, Instant};

use duemq_model::metrics::{Counter, Metrics};
use nix::time::ClockId;

/// The counters hold the longest turn of the present period and that of the period before.
const PERIOD: Duration = Duration::from_secs(60);

pub struct TurnRecorder {
    metrics: Metrics,
    period_started: Instant,
    /// The thread's CPU time at the end of the last turn.
    /// Waiting takes none, so one reading serves two turns.
    cpu_time: Duration,
}

impl TurnRecorder {
    pub fn start(metrics: Metrics) -> TurnRecorder {
        for counter in Counter::LONGEST_TURN.into_iter().chain(Counter::LONGEST_TURN_CPU) {
            metrics.set(counter, 0);
        }
        TurnRecorder { metrics, period_started: Instant::now(), cpu_time: thread_cpu_time() }
    }

    /// Called at the end of the turn that began at `started`.
    pub fn record(&mut self, started: Instant) {
        let now = Instant::now();
        if now - self.period_started >= PERIOD {
            self.begin_period(now);
        }
        let cpu_time = thread_cpu_time();
        self.metrics.raise(Counter::LongestTurnMicros, (now - started).as_micros() as u64);
        self.metrics.raise(Counter::LongestTurnCpuMicros, (cpu_time - self.cpu_time).as_micros() as u64);
        self.cpu_time = cpu_time;
    }

    fn begin_period(&mut self, now: Instant) {
        self.period_started = now;
        for [present, previous] in [Counter::LONGEST_TURN, Counter::LONGEST_TURN_CPU] {
            self.metrics.set(previous, self.metrics.get(present));
            self.metrics.set(present, 0);
        }
    }
}

fn thread_cpu_time() -> Duration {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().expect("Linux has this clock for every thread").into()
}
