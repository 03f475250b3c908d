//! The broker's processes, from their counter files. None of them has to answer.

use std::fs;
use std::time::Duration;

use duemq_host::clock::{monotonic, wall_time};
use duemq_host::config::Config;
use duemq_host::process::{CounterFile, Runtime};
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_model::units::{KIB, Time};
use serde::Serialize;

/// Several missed beats.
const STUCK_AFTER: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Up,
    Recovering,
    /// For ingest.
    Waiting,
    Stuck,
    Down,
}

impl Health {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Serialize)]
pub struct Process {
    #[serde(skip)]
    pub role: Role,
    #[serde(skip)]
    counters: Option<CounterFile>,
    pub name: String,
    pub state: Health,
    /// Of one that is stuck or down, its last heartbeat. Of any other, its start.
    pub since_ms: Option<i64>,
    pub silence_ms: Option<u64>,
    pub pid: Option<u64>,
    pub started_ms: Option<u64>,
    pub restarts: u64,
    /// Anonymous memory. The log's pages belong to the page cache.
    pub memory_bytes: Option<u64>,
    pub dirty_bytes: Option<u64>,
    pub dirty_budget: Option<u64>,
}

impl Process {
    pub fn watch(runtime: &Runtime, role: Role) -> Process {
        let counters = runtime.watch(role);
        let alive = counters.as_ref().filter(|counters| counters.owner_is_alive());
        let get = |counter| alive.map(|counters| counters.get(counter));
        let last_beat = counters.as_ref().map(|counters| Time(counters.get(Counter::LastBeat) as i64));
        let silence = last_beat.map(|beat| Time(monotonic().0).since(beat));
        let state = match get(Counter::Ready) {
            None => Health::Down,
            Some(_) if silence >= Some(STUCK_AFTER) => Health::Stuck,
            Some(1) => Health::Up,
            Some(_) if role == Role::Ingest => Health::Recovering,
            Some(_) => Health::Waiting,
        };
        let dirty_budget = get(Counter::DirtyBudget).filter(|&budget| budget > 0);
        Process {
            role,
            name: role.to_string(),
            state,
            since_ms: match state {
                Health::Stuck | Health::Down => silence.map(|silence| (wall_time() - silence).millis()),
                _ => get(Counter::StartedMillis).map(|started| started as i64),
            },
            silence_ms: silence.map(|silence| silence.as_millis() as u64),
            pid: get(Counter::Pid),
            started_ms: get(Counter::StartedMillis),
            restarts: counters.as_ref().map_or(0, |counters| counters.get(Counter::Starts).saturating_sub(1)),
            memory_bytes: get(Counter::Pid).and_then(anonymous_memory),
            dirty_bytes: dirty_budget.and(get(Counter::DirtyBytes)),
            dirty_budget,
            counters,
        }
    }

    pub fn is_up(&self) -> bool {
        self.state == Health::Up
    }

    pub fn counter(&self, counter: Counter) -> u64 {
        self.counters.as_ref().map_or(0, |counters| counters.get(counter))
    }

    /// `None` if it is down.
    pub fn known_format(&self) -> Option<u32> {
        self.pid.and(self.counters.as_ref().map(|file| file.known_format()))
    }
}

pub struct Processes(pub Vec<Process>);

impl Processes {
    /// Those that the broker should have. The console counts once it has run.
    pub fn watch(runtime: &Runtime, config: &Config) -> Processes {
        let console = Some(Role::Console)
            .filter(|&role| config.console.address.is_some() && runtime.watch(role).is_some());
        Processes(
            Role::all(runtime.lanes())
                .chain(config.replication.ships.then_some(Role::Shipper))
                .chain(console)
                .map(|role| Process::watch(runtime, role))
                .collect(),
        )
    }

    pub fn ingest(&self) -> &Process {
        &self.0[0]
    }

    pub fn total(&self, counter: Counter) -> u64 {
        self.0.iter().map(|process| process.counter(counter)).sum()
    }

    pub fn are_all_down(&self) -> bool {
        self.0.iter().all(|process| process.state == Health::Down || process.role == Role::Console)
    }

    /// Its main thread makes some syncs itself, and then looks frozen while the disk is.
    pub fn ingest_waits_for_disk(&self) -> bool {
        let stat =
            self.ingest().pid.and_then(|pid| std::fs::read_to_string(format!("/proc/{pid}/stat")).ok());
        !self.sync_wait().is_zero() && stat.is_some_and(|stat| stat.contains(") D "))
    }

    /// How long ingest has been waiting for the disk.
    pub fn sync_wait(&self) -> Duration {
        match self.ingest().counter(Counter::SyncingSince) {
            since @ 1.. if self.ingest().pid.is_some() => Time(monotonic().0).since(Time(since as i64)),
            _ => Duration::ZERO,
        }
    }
}

fn anonymous_memory(pid: u64) -> Option<u64> {
    Some(proc_number(&format!("/proc/{pid}/status"), "RssAnon:")? * KIB)
}

/// The first number after `label` in a file under `/proc`.
pub fn proc_number(path: &str, label: &str) -> Option<u64> {
    let text = fs::read_to_string(path).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}
