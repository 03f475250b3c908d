//! Tells a supervisor, systemd or `duemq up`, that the working loop still turns.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use duemq_model::link::Role;
use duemq_model::metrics::{Counter, Metrics};
use duemq_model::segment::FORMAT;
use sd_notify::NotifyState;

use super::metrics_files::own_tallies;
use super::{CounterFile, Runtime};
use crate::clock::{monotonic, wall_time};

/// systemd is notified this many times within its timeout.
const NOTIFICATIONS_PER_TIMEOUT: u32 = 8;

/// A process's signs of life. `duemq up` reads them from the counters, and systemd gets notifications.
pub struct Watchdog {
    pub metrics: Metrics,
    /// Holds the lock that keeps a second copy of the role out.
    _counter_file: CounterFile,
    /// The unit's `WatchdogSec`, under systemd.
    timeout: Option<Duration>,
    last_notified: Cell<Instant>,
    has_started: Cell<bool>,
}

impl Watchdog {
    /// A loop calls `beat` at least this often, even with nothing to do.
    pub const INTERVAL: Duration = Duration::from_millis(500);

    /// Takes the role's place in the runtime directory. Fails if another process has it.
    pub fn start(runtime: &Runtime, role: Role) -> Result<Watchdog> {
        let counter_file =
            CounterFile::own(&runtime.counter_file(role)).with_context(|| format!("cannot start {role}"))?;
        let mut metrics = counter_file.metrics.clone();
        if role == Role::Ingest {
            let path = runtime.tallies_file();
            let tallies = own_tallies(&path).with_context(|| format!("cannot write {}", path.display()))?;
            metrics = metrics.with_tallies(tallies);
        }
        metrics.set(Counter::Ready, 0);
        metrics.set(Counter::LastBeat, monotonic().0 as u64);
        metrics.set(Counter::StartedMillis, wall_time().millis() as u64);
        metrics.add(Counter::Starts, 1);
        metrics.set(Counter::SyncingSince, 0);
        metrics.set(Counter::KnownFormat, FORMAT.into());
        metrics.set(Counter::KnownFormatPid, std::process::id().into());
        metrics.set(Counter::Pid, std::process::id().into());
        Ok(Watchdog {
            metrics,
            _counter_file: counter_file,
            timeout: sd_notify::watchdog_enabled(),
            last_notified: Cell::new(Instant::now()),
            has_started: Cell::new(false),
        })
    }

    /// Says that the working loop has come round.
    pub fn beat(&self) {
        self.metrics.set(Counter::LastBeat, monotonic().0 as u64);
        let Some(timeout) = self.timeout else { return };
        if self.last_notified.get().elapsed() < timeout / NOTIFICATIONS_PER_TIMEOUT {
            return;
        }
        self.last_notified.set(Instant::now());
        if self.has_started.get() {
            notify(&[NotifyState::Watchdog]);
        } else {
            // systemd's watchdog runs only after start-up, which has a time limit of its own.
            notify(&[NotifyState::ExtendTimeoutUsec(timeout.as_micros().try_into().unwrap_or(u32::MAX))]);
        }
    }

    /// Says whether the process can do its job. For systemd, start-up is over either way.
    pub fn report(&self, is_ready: bool, status: &str) {
        self.metrics.set(Counter::Ready, is_ready.into());
        self.has_started.set(true);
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
