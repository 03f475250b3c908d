//! Tells a supervisor, systemd or `duemq up`, that the working loop still turns.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use duemq_model::link::Role;
use duemq_model::metrics::{Counter, Metrics};
use sd_notify::NotifyState;

use super::{CounterFile, Runtime, tallies};
use crate::clock::{monotonic, wall_time};

pub struct Watchdog {
    pub metrics: Metrics,
    /// Holds the lock that keeps a second copy of the role out.
    _counter_file: CounterFile,
    watchdog: Option<Duration>,
    notified: Cell<Instant>,
    started: Cell<bool>,
}

impl Watchdog {
    /// A loop calls `beat` at least this often, even with nothing to do.
    pub const INTERVAL: Duration = Duration::from_millis(500);

    pub fn start(runtime: &Runtime, role: Role) -> Result<Watchdog> {
        let counters =
            CounterFile::own(&runtime.counters(role)).with_context(|| format!("cannot start {role}"))?;
        let mut metrics = counters.metrics.clone();
        if role == Role::Ingest {
            metrics = metrics.with_tallies(tallies::create(&runtime.tallies_file())?);
        }
        metrics.set(Counter::Ready, 0);
        metrics.set(Counter::LastBeat, monotonic().0 as u64);
        metrics.set(Counter::StartedMillis, wall_time().millis() as u64);
        metrics.add(Counter::Starts, 1);
        metrics.set(Counter::SyncingSince, 0);
        metrics.set(Counter::KnownFormat, duemq_model::segment::FORMAT.into());
        metrics.set(Counter::KnownFormatPid, std::process::id().into());
        metrics.set(Counter::Pid, std::process::id().into());
        let (notified, started) = (Cell::new(Instant::now()), Cell::new(false));
        Ok(Watchdog {
            metrics,
            _counter_file: counters,
            watchdog: sd_notify::watchdog_enabled(),
            notified,
            started,
        })
    }

    pub fn beat(&self) {
        self.metrics.set(Counter::LastBeat, monotonic().0 as u64);
        let Some(watchdog) = self.watchdog else { return };
        if self.notified.get().elapsed() >= watchdog / 8 {
            self.notified.set(Instant::now());
            // systemd's watchdog runs only after start-up, which has a time limit of its own.
            let more_time =
                NotifyState::ExtendTimeoutUsec(watchdog.as_micros().try_into().unwrap_or(u32::MAX));
            notify(&[if self.started.get() { NotifyState::Watchdog } else { more_time }]);
        }
    }

    /// Start-up is over for systemd, whether or not the process can do its job yet.
    pub fn report(&self, ready: bool, status: &str) {
        self.metrics.set(Counter::Ready, ready.into());
        self.started.set(true);
        notify(&[NotifyState::Ready, NotifyState::Status(status)]);
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.metrics.set(Counter::Ready, 0);
        self.metrics.set(Counter::Pid, 0);
    }
}

fn notify(states: &[NotifyState]) {
    if let Err(error) = sd_notify::notify(states) {
        log::warn!("cannot notify systemd: {error}");
    }
}
