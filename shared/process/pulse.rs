//! Tells a supervisor, systemd or `duemq up`, that the working loop still turns.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use sd_notify::NotifyState;

use super::{Counter, Counters, Role, Runtime};
use crate::units::{Time, micros_since_boot};

pub struct Pulse {
    pub counters: Counters,
    watchdog: Option<Duration>,
    notified: Cell<Instant>,
    started: Cell<bool>,
}

impl Pulse {
    /// A loop calls `beat` at least this often, even with nothing to do.
    pub const INTERVAL: Duration = Duration::from_millis(500);

    pub fn start(runtime: &Runtime, role: Role) -> Result<Pulse> {
        let counters =
            Counters::own(&runtime.counters(role)).with_context(|| format!("cannot start {role}"))?;
        counters.set(Counter::Ready, 0);
        counters.set(Counter::LastBeat, micros_since_boot() as u64);
        counters.set(Counter::StartedMillis, Time::now().millis() as u64);
        counters.add(Counter::Starts, 1);
        counters.set(Counter::SyncingSince, 0);
        counters.set(Counter::KnownFormat, crate::store::FORMAT.into());
        counters.set(Counter::KnownFormatPid, std::process::id().into());
        counters.set(Counter::Pid, std::process::id().into());
        let (notified, started) = (Cell::new(Instant::now()), Cell::new(false));
        Ok(Pulse { counters, watchdog: sd_notify::watchdog_enabled(), notified, started })
    }

    pub fn beat(&self) {
        self.counters.set(Counter::LastBeat, micros_since_boot() as u64);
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
        self.counters.set(Counter::Ready, ready.into());
        self.started.set(true);
        notify(&[NotifyState::Ready, NotifyState::Status(status)]);
    }
}

impl Drop for Pulse {
    fn drop(&mut self) {
        self.counters.set(Counter::Ready, 0);
        self.counters.set(Counter::Pid, 0);
    }
}

fn notify(states: &[NotifyState]) {
    if let Err(error) = sd_notify::notify(states) {
        log::warn!("cannot notify systemd: {error}");
    }
}
