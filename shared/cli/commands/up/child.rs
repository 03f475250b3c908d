//! Keeps one role running.

use std::os::unix::process::ExitStatusExt;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use duemq_host::process::{CounterFile, Runtime};
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::launcher::Launcher;

/// The wait after a process has failed by itself. One that was killed is started again at once.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
const STOP_TIMEOUT: Duration = Duration::from_secs(30);
const STOP_POLL_INTERVAL: Duration = Duration::from_millis(2);

/// One role, and the process that fills it now.
pub struct SupervisedChild {
    role: Role,
    process: Option<std::process::Child>,
    /// The role is not started again before this time.
    next_start: Instant,
    /// The role's counter file, once a process has made it.
    counters: Option<CounterFile>,
    last_beat: u64,
    /// How long `last_beat` has been seen to stand still.
    silence: Duration,
}

impl SupervisedChild {
    /// The first `tend` starts the process.
    pub fn new(role: Role) -> SupervisedChild {
        SupervisedChild {
            role,
            process: None,
            next_start: Instant::now(),
            counters: None,
            last_beat: 0,
            silence: Duration::ZERO,
        }
    }

    /// Starts the process if it is not running, and kills it if it has been silent for `watchdog_timeout`.
    ///
    /// `elapsed` is the time since the last call. An error says that the process has failed by itself.
    pub fn tend(&mut self, launcher: &Launcher, elapsed: Duration, watchdog_timeout: Duration) -> Result<()> {
        self.reap()?;
        if self.process.is_none() && Instant::now() >= self.next_start {
            return self.start(launcher);
        }
        self.measure_silence(launcher.runtime, elapsed);
        if self.silence >= watchdog_timeout {
            log::error!("{} has been frozen for {} s; replacing it", self.role, watchdog_timeout.as_secs());
            self.silence = Duration::ZERO;
            self.signal(Signal::SIGKILL);
        }
        Ok(())
    }

    /// Forgets a process that has ended, and decides when the next may start.
    fn reap(&mut self) -> Result<()> {
        let Some(process) = &mut self.process else { return Ok(()) };
        let Some(status) = process.try_wait()? else { return Ok(()) };
        self.process = None;
        let signal = status.signal().and_then(|number| Signal::try_from(number).ok());
        let was_told_to_end = status.success() || matches!(signal, Some(Signal::SIGKILL | Signal::SIGTERM));
        if !was_told_to_end {
            self.next_start = Instant::now() + PAUSE_AFTER_FAILURE;
            bail!("{} failed ({status})", self.role);
        }
        self.next_start = Instant::now();
        log::warn!("{} ended ({status}); starting it again", self.role);
        Ok(())
    }

    fn start(&mut self, launcher: &Launcher) -> Result<()> {
        // A launch that fails is not tried again at once either.
        self.next_start = Instant::now() + PAUSE_AFTER_FAILURE;
        self.silence = Duration::ZERO;
        self.process = Some(launcher.launch(self.role)?);
        Ok(())
    }

    fn measure_silence(&mut self, runtime: &Runtime, elapsed: Duration) {
        if self.counters.is_none() {
            self.counters = runtime.watch(self.role);
        }
        let beat = self.counters.as_ref().map_or(0, |counters| counters.get(Counter::LastBeat));
        if beat == self.last_beat && self.process.is_some() {
            self.silence += elapsed;
        } else {
            self.silence = Duration::ZERO;
        }
        self.last_beat = beat;
    }

    /// Whether the present process, and not an earlier one, has said that it is ready.
    pub fn is_ready(&self) -> bool {
        let Some(process) = &self.process else { return false };
        let Some(counters) = &self.counters else { return false };
        counters.get(Counter::Pid) == u64::from(process.id()) && counters.get(Counter::Ready) == 1
    }

    /// Asks the process to end, and wakes it in case it is frozen.
    pub fn ask_to_stop(&self) {
        self.signal(Signal::SIGTERM);
        self.signal(Signal::SIGCONT);
    }

    /// Asks the process to end and waits for that. One that takes too long is killed.
    pub fn stop(&mut self) {
        self.ask_to_stop();
        let Some(mut process) = self.process.take() else { return };
        let deadline = Instant::now() + STOP_TIMEOUT;
        while matches!(process.try_wait(), Ok(None)) {
            if Instant::now() >= deadline {
                log::error!("{} did not stop; killing it", self.role);
                let _ = process.kill();
                return;
            }
            thread::sleep(STOP_POLL_INTERVAL);
        }
    }

    /// The process id cannot have been reused: it is this child's until that has been waited for.
    pub fn pid(&self) -> Option<Pid> {
        self.process.as_ref().map(|process| Pid::from_raw(process.id() as i32))
    }

    fn signal(&self, signal: Signal) {
        if let Some(pid) = self.pid() {
            let _ = kill(pid, signal);
        }
    }
}
