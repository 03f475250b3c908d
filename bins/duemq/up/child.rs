//! Keeps one role running.

use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use duemq_host::process::CounterFile;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::launcher::Launcher;

/// After a process has failed by itself. One that was killed is started again at once.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
const PATIENCE_AT_STOP: Duration = Duration::from_secs(30);

pub struct Child {
    role: Role,
    process: Option<std::process::Child>,
    not_before: Instant,
    counters: Option<CounterFile>,
    last_beat: u64,
    silence: Duration,
}

impl Child {
    pub fn new(role: Role) -> Child {
        Child {
            role,
            process: None,
            not_before: Instant::now(),
            counters: None,
            last_beat: 0,
            silence: Duration::ZERO,
        }
    }

    /// Starts it if it is not running, and kills it if it is frozen. An error says that it has failed by itself.
    pub fn tend(&mut self, launcher: &Launcher, elapsed: Duration, watchdog: Duration) -> Result<()> {
        if let Some(status) = self.process.as_mut().map(std::process::Child::try_wait).transpose()?.flatten()
        {
            self.process = None;
            let was_told_to = status.success()
                || status.signal().is_some_and(|signal| {
                    [Signal::SIGKILL, Signal::SIGTERM].map(|s| s as i32).contains(&signal)
                });
            self.not_before = Instant::now() + if was_told_to { Duration::ZERO } else { PAUSE_AFTER_FAILURE };
            ensure!(was_told_to, "{} failed ({status})", self.role);
            log::warn!("{} ended ({status}); starting it again", self.role);
        }
        if self.process.is_none() && Instant::now() >= self.not_before {
            (self.not_before, self.silence) = (Instant::now() + PAUSE_AFTER_FAILURE, Duration::ZERO);
            self.process = Some(launcher.launch(self.role)?);
            return Ok(());
        }
        if self.counters.is_none() {
            self.counters = launcher.runtime.watch(self.role);
        }
        let beat = self.counters.as_ref().map_or(0, |counters| counters.get(Counter::LastBeat));
        let has_beaten = std::mem::replace(&mut self.last_beat, beat) != beat;
        self.silence =
            if has_beaten || self.process.is_none() { Duration::ZERO } else { self.silence + elapsed };
        if self.silence >= watchdog {
            log::error!("{} has been frozen for {} s; replacing it", self.role, watchdog.as_secs());
            self.silence = Duration::ZERO;
            self.signal(Signal::SIGKILL);
        }
        Ok(())
    }

    pub fn is_ready(&self) -> bool {
        let (Some(process), Some(counters)) = (&self.process, &self.counters) else { return false };
        counters.get(Counter::Pid) == u64::from(process.id()) && counters.get(Counter::Ready) == 1
    }

    pub fn ask_to_stop(&self) {
        self.signal(Signal::SIGTERM);
        self.signal(Signal::SIGCONT);
    }

    pub fn stop(&mut self) {
        self.ask_to_stop();
        let Some(mut process) = self.process.take() else { return };
        let deadline = Instant::now() + PATIENCE_AT_STOP;
        while matches!(process.try_wait(), Ok(None)) {
            if Instant::now() >= deadline {
                log::error!("{} did not stop; killing it", self.role);
                return drop(process.kill());
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// The id is this child's until it has been waited for.
    fn signal(&self, signal: Signal) {
        if let Some(process) = &self.process {
            let _ = kill(Pid::from_raw(process.id() as i32), signal);
        }
    }
}
