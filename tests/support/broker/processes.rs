//! Finding, signalling and watching the single processes of a broker.

use std::fs;

use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::Broker;
use crate::support::{pid_of, wait_for, wait_until};

impl Broker {
    /// Every role that should have a process, apart from the console and the gateway.
    pub fn roles(&self) -> Vec<Role> {
        Role::all(self.runtime().lanes()).collect()
    }

    /// Every process that runs now. `duemq up` comes last.
    pub fn processes(&self) -> Vec<Pid> {
        let roles = self.roles().into_iter().chain([Role::Console, Role::Gateway]);
        roles.filter_map(|role| self.pid(role)).chain(self.supervisor_pid()).collect()
    }

    /// The process of `duemq up`, while the broker runs.
    pub fn supervisor_pid(&self) -> Option<Pid> {
        self.up.as_ref().map(pid_of)
    }

    /// The process that has this role now, as its counter file tells.
    pub fn pid(&self, role: Role) -> Option<Pid> {
        let counters = self.runtime().watch(role).filter(|counters| counters.owner_is_alive())?;
        match counters.get(Counter::Pid) {
            0 => None,
            pid => Some(Pid::from_raw(pid as i32)),
        }
    }

    /// One counter of a role. It is zero if the role has never started.
    pub fn counter(&self, role: Role, counter: Counter) -> u64 {
        self.runtime().watch(role).map_or(0, |counters| counters.get(counter))
    }

    /// Waits until the role has a process, signals that, and returns it.
    pub fn signal(&self, role: Role, signal: Signal) -> Pid {
        wait_for("the process to run", || self.pid(role).filter(|&pid| kill(pid, signal).is_ok()))
    }

    /// Stops a role's process with `SIGSTOP`, and returns it when it can no longer run.
    pub fn freeze(&self, role: Role) -> Pid {
        let pid = self.signal(role, Signal::SIGSTOP);
        wait_until("the process to stop", || {
            fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(") T ")
        });
        pid
    }

    /// Ends a role's process with `signal`, and returns when its successor is at work.
    pub fn restart_role(&self, role: Role, signal: Signal) {
        let old = self.signal(role, signal);
        self.await_successor(role, old);
    }

    /// Waits until another process than `old` has the role, and is ready.
    pub fn await_successor(&self, role: Role, old: Pid) {
        wait_until("a successor", || {
            self.pid(role).is_some_and(|pid| pid != old) && self.counter(role, Counter::Ready) == 1
        });
    }
}

/// The processes that the main thread of `parent` has started.
pub(super) fn children_of(parent: Pid) -> Vec<Pid> {
    let list = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")).unwrap_or_default();
    list.split_whitespace().map(|pid| Pid::from_raw(pid.parse().unwrap())).collect()
}

/// Whether any thread of a process is not a zombie. The process keeps its files and ports for so long.
pub(super) fn has_live_thread(process: Pid) -> bool {
    let Ok(threads) = fs::read_dir(format!("/proc/{process}/task")) else { return false };
    let mut states =
        threads.flatten().filter_map(|thread| fs::read_to_string(thread.path().join("stat")).ok());
    states.any(|stat| !stat.contains(") Z "))
}
