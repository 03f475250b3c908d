//! The broker's processes, from their counter files. None of them has to respond.

use std::fmt::Debug;
use std::fs;
use std::time::Duration;

use duemq_host::clock::{monotonic, wall_time};
use duemq_host::config::Config;
use duemq_host::process::{CounterFile, Runtime};
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_model::state::HoldCause;
use duemq_model::units::{KIB, Monotonic, Time};
use serde::Serialize;

/// A message or a sync that takes this long is not just under way.
pub const OVERDUE_AFTER: Duration = Duration::from_secs(1);
/// A process that is silent for this long has missed several heartbeats.
const STUCK_AFTER: Duration = Duration::from_secs(3);
/// The time that a supervisor is given to start the scheduler of a new lane.
const SCHEDULER_START_TIME: Duration = Duration::from_secs(2);
const START_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Whether a process is doing its job. The names are part of `--json`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ProcessState {
    Up,
    /// Ingest is replaying the log.
    Recovering,
    /// Another process is waiting for ingest.
    Waiting,
    /// The process exists, and its heartbeats have stopped.
    Stuck,
    Down,
}

impl ProcessState {
    /// The state as `--json` spells it.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// One process, as `duemq status` and the console show it.
#[derive(Serialize)]
pub struct ProcessStatus {
    #[serde(skip)]
    pub role: Role,
    /// The counter file, which outlives its process. `None` if the process has never run.
    #[serde(skip)]
    counters: Option<CounterFile>,
    pub name: String,
    pub state: ProcessState,
    /// The last heartbeat of a process that is stuck or down, and the start of any other.
    pub since_ms: Option<i64>,
    /// The time since the last heartbeat.
    pub silence_ms: Option<u64>,
    pub pid: Option<u64>,
    pub started_ms: Option<u64>,
    pub restarts: u64,
    /// Anonymous memory. The log's pages belong to the page cache.
    pub memory_bytes: Option<u64>,
    /// What a process that writes to the store has not synced yet.
    pub dirty_bytes: Option<u64>,
    /// The limit of `dirty_bytes`.
    pub dirty_budget: Option<u64>,
}

impl ProcessStatus {
    /// Reads the counter file of `role`.
    pub fn read(runtime: &Runtime, role: Role) -> ProcessStatus {
        let counters = runtime.watch(role);
        let alive = counters.as_ref().filter(|counters| counters.owner_is_alive());
        let if_alive = |counter| alive.map(|counters| counters.get(counter));
        let silence = counters.as_ref().map(|counters| elapsed_since(counters.get(Counter::LastBeat)));
        let state = match if_alive(Counter::Ready) {
            None => ProcessState::Down,
            Some(_) if silence >= Some(STUCK_AFTER) => ProcessState::Stuck,
            Some(1) => ProcessState::Up,
            Some(_) if role == Role::Ingest => ProcessState::Recovering,
            Some(_) => ProcessState::Waiting,
        };
        let since_ms = match state {
            ProcessState::Stuck | ProcessState::Down => {
                silence.map(|silence| (wall_time() - silence).millis())
            }
            _ => if_alive(Counter::StartedMillis).map(|started| started as i64),
        };
        let starts = counters.as_ref().map_or(0, |counters| counters.get(Counter::Starts));
        let dirty_budget = if_alive(Counter::DirtyBudget).filter(|&budget| budget > 0);
        ProcessStatus {
            role,
            name: role.to_string(),
            state,
            since_ms,
            silence_ms: silence.map(|silence| silence.as_millis() as u64),
            pid: if_alive(Counter::Pid),
            started_ms: if_alive(Counter::StartedMillis),
            restarts: starts.saturating_sub(1),
            memory_bytes: if_alive(Counter::Pid).and_then(anonymous_memory),
            dirty_bytes: dirty_budget.and(if_alive(Counter::DirtyBytes)),
            dirty_budget,
            counters,
        }
    }

    /// Whether the process is doing its job.
    pub fn is_up(&self) -> bool {
        self.state == ProcessState::Up
    }

    /// Whether this is a scheduler that has never run, or has yet to reach ingest.
    fn is_new_scheduler(&self) -> bool {
        matches!(self.role, Role::Scheduler(_))
            && (self.counter(Counter::Pid) == 0 || self.state == ProcessState::Waiting)
    }

    /// One of the process's counters, which keeps its last value while the process is down.
    pub fn counter(&self, counter: Counter) -> u64 {
        self.counters.as_ref().map_or(0, |counters| counters.get(counter))
    }

    /// The newest store format that the running process can read. `None` if it is down.
    pub fn known_format(&self) -> Option<u32> {
        self.pid.and(self.counters.as_ref().map(|file| file.known_format()))
    }
}

/// The processes that a broker should have, with ingest first.
pub struct ProcessList(Vec<ProcessStatus>);

impl ProcessList {
    /// Reads the counter file of each. The console and the gateway count once they have run.
    ///
    /// A pause or a throttle can add a lane. Its scheduler is waited for, so that its start is not taken for a fault.
    pub fn read(runtime: &Runtime, config: &Config) -> ProcessList {
        loop {
            let processes = ProcessList::read_once(runtime, config);
            let is_starting = processes.ingest().is_up()
                && processes.0.iter().any(ProcessStatus::is_new_scheduler)
                && runtime.age_of_lanes().is_some_and(|age| age < SCHEDULER_START_TIME);
            if !is_starting {
                return processes;
            }
            std::thread::sleep(START_POLL_INTERVAL);
        }
    }

    fn read_once(runtime: &Runtime, config: &Config) -> ProcessList {
        let mut roles: Vec<_> = Role::all(runtime.lanes()).collect();
        if config.replication.ships {
            roles.push(Role::Shipper);
        }
        let wants_gateway = config.gateway.address.is_some() || config.may_have_neighbours();
        if wants_gateway && runtime.watch(Role::Gateway).is_some() {
            roles.push(Role::Gateway);
        }
        if config.console.address.is_some() && runtime.watch(Role::Console).is_some() {
            roles.push(Role::Console);
        }
        ProcessList(roles.into_iter().map(|role| ProcessStatus::read(runtime, role)).collect())
    }

    /// Every process, whatever its state.
    pub fn all(&self) -> &[ProcessStatus] {
        &self.0
    }

    /// The processes that are not doing their job.
    pub fn not_up(&self) -> impl Iterator<Item = &ProcessStatus> {
        self.0.iter().filter(|process| !process.is_up())
    }

    /// The sum of a counter over all processes.
    pub fn total(&self, counter: Counter) -> u64 {
        self.0.iter().map(|process| process.counter(counter)).sum()
    }

    /// The causes of the holds that ingest last published.
    pub fn hold_causes(&self) -> Vec<HoldCause> {
        let bits = self.ingest().counter(Counter::HoldCauses);
        HoldCause::ALL.into_iter().filter(|cause| bits & cause.bit() != 0).collect()
    }

    /// How long the sync of the log that is under way has taken.
    pub fn sync_wait(&self) -> Duration {
        match self.ingest().counter(Counter::SyncingSince) {
            since @ 1.. if self.ingest().pid.is_some() => elapsed_since(since),
            _ => Duration::ZERO,
        }
    }

    pub(crate) fn is_sync_overdue(&self) -> bool {
        self.sync_wait() >= OVERDUE_AFTER
    }

    pub(crate) fn ingest(&self) -> &ProcessStatus {
        &self.0[0]
    }

    /// When ingest last started, by the wall clock.
    pub(crate) fn ingest_started(&self) -> Time {
        Time::from_millis(self.ingest().counter(Counter::StartedMillis) as i64)
    }

    /// Whether the broker is stopped. The console and the gateway may run without it.
    pub(crate) fn are_all_down(&self) -> bool {
        let counts = |process: &&ProcessStatus| !matches!(process.role, Role::Console | Role::Gateway);
        self.0.iter().filter(counts).all(|process| process.state == ProcessState::Down)
    }

    /// Whether ingest's main thread is inside a sync, where it looks frozen for as long as the disk is.
    pub(crate) fn ingest_waits_for_disk(&self) -> bool {
        let stat = self.ingest().pid.and_then(|pid| fs::read_to_string(format!("/proc/{pid}/stat")).ok());
        let is_in_uninterruptible_sleep = stat.is_some_and(|stat| stat.contains(") D "));
        is_in_uninterruptible_sleep && !self.sync_wait().is_zero()
    }
}

/// The time since a counter's reading of the monotonic clock.
fn elapsed_since(micros_since_boot: u64) -> Duration {
    monotonic() - Monotonic(micros_since_boot as i64)
}

fn anonymous_memory(pid: u64) -> Option<u64> {
    Some(proc_number(&format!("/proc/{pid}/status"), "RssAnon:")? * KIB)
}

/// The first number after `label` in a file under `/proc`.
pub fn proc_number(path: &str, label: &str) -> Option<u64> {
    let text = fs::read_to_string(path).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}
