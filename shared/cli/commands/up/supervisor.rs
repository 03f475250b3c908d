//! Keeps one child running for each role that the broker needs.

use std::collections::BTreeMap;
use std::io::Read;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use duemq_host::config::Config;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use nix::sys::wait::{Id, WaitPidFlag, waitid, waitpid};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use super::child::SupervisedChild;
use super::launcher::Launcher;

const POLL_INTERVAL_WHILE_STARTING: Duration = Duration::from_millis(5);
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// The broker's processes. The set of schedulers follows the lanes that ingest publishes.
pub struct Supervisor<'a> {
    launcher: &'a Launcher<'a>,
    config: &'a Config,
    children: BTreeMap<Role, SupervisedChild>,
    runs_gateway: bool,
    /// Whether all children have been ready once. Until then, the failure of one ends the broker.
    has_started: bool,
}

impl<'a> Supervisor<'a> {
    /// Starts nothing yet.
    pub fn new(launcher: &'a Launcher<'a>, config: &'a Config) -> Supervisor<'a> {
        let is_needed_by_ingest = config.may_have_neighbours() && launcher.is_installed(Role::Gateway);
        let runs_gateway = launcher.has_gateway() || is_needed_by_ingest;
        Supervisor { launcher, config, children: BTreeMap::new(), runs_gateway, has_started: false }
    }

    /// Supervises until a signal asks to stop. `on_ready` is called once, when all children are first ready.
    pub fn run(&mut self, mut signals: SupervisorSignals, on_ready: impl Fn() -> Result<()>) -> Result<()> {
        let mut last_poll = Instant::now();
        while !signals.asks_to_stop() {
            // Time in which this process was frozen too says nothing about its children.
            let elapsed = last_poll.elapsed().min(2 * POLL_INTERVAL);
            last_poll = Instant::now();
            let lanes = self.launcher.runtime.lanes();
            self.tend_children(&lanes, elapsed)?;
            self.reap_orphans();
            if !self.has_started && !lanes.is_empty() && self.children.values().all(SupervisedChild::is_ready)
            {
                self.has_started = true;
                on_ready()?;
            }
            signals.wait(if self.has_started { POLL_INTERVAL } else { POLL_INTERVAL_WHILE_STARTING })?;
        }
        Ok(())
    }

    /// `lanes` is empty until ingest has published them.
    fn tend_children(&mut self, lanes: &[Lane], elapsed: Duration) -> Result<()> {
        let wanted = self.wanted_roles(lanes);
        if !lanes.is_empty() {
            for (_, mut child) in self.children.extract_if(.., |role, _| !wanted.contains(role)) {
                child.stop();
            }
        }
        for role in wanted {
            let child = self.children.entry(role).or_insert_with(|| SupervisedChild::new(role));
            match child.tend(self.launcher, elapsed, self.config.watchdog) {
                Err(error) if self.has_started => log::error!("{error:#}; trying again"),
                tended => tended.context("the broker did not start")?,
            }
        }
        Ok(())
    }

    /// Process 1 of a container adopts every process whose parent has ended, and has to wait for it.
    /// Otherwise each would stay in the process table for good.
    fn reap_orphans(&self) {
        // This only looks, since the exit status of a role's process belongs to its `SupervisedChild`.
        let has_ended = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        while let Some(pid) = waitid(Id::All, has_ended).ok().and_then(|status| status.pid()) {
            let is_supervised = self.children.values().any(|child| child.pid() == Some(pid));
            if is_supervised || waitpid(pid, None).is_err() {
                return;
            }
        }
    }

    fn wanted_roles(&self, lanes: &[Lane]) -> Vec<Role> {
        let mut roles: Vec<_> = Role::all(lanes.iter().copied()).collect();
        if self.launcher.has_console() {
            roles.push(Role::Console);
        }
        if self.runs_gateway {
            roles.push(Role::Gateway);
        }
        if self.config.replication.ships {
            roles.push(Role::Shipper);
        }
        roles
    }

    /// Stops ingest first, so that it responds to its last requests while the others still run.
    pub fn stop_all(mut self) {
        if let Some(mut ingest) = self.children.remove(&Role::Ingest) {
            ingest.stop();
        }
        for child in self.children.values() {
            child.ask_to_stop();
        }
        for child in self.children.values_mut() {
            child.stop();
        }
    }
}

/// The signals that end a wait: those that ask to stop, and the end of a child.
pub struct SupervisorSignals {
    /// Each signal writes a byte to the other end.
    wake_ups: UnixStream,
    stop: Arc<AtomicBool>,
}

impl SupervisorSignals {
    /// Call this early: the kernel drops a signal for which a container's process 1 has no handler.
    pub fn register() -> Result<SupervisorSignals> {
        let (wake_ups, on_signal) = UnixStream::pair()?;
        let stop = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, stop.clone())?;
        }
        for signal in [SIGINT, SIGTERM, SIGHUP, SIGCHLD] {
            signal_hook::low_level::pipe::register(signal, on_signal.try_clone()?)?;
        }
        Ok(SupervisorSignals { wake_ups, stop })
    }

    fn asks_to_stop(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    fn wait(&mut self, timeout: Duration) -> Result<()> {
        self.wake_ups.set_read_timeout(Some(timeout))?;
        // A signal or the timeout: either way, the caller looks again.
        let _ = self.wake_ups.read(&mut [0; 64]);
        Ok(())
    }
}
