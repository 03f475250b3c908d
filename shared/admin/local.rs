//! The broker on this host: its configuration, its runtime directory and its log.

use std::path::PathBuf;

use anyhow::{Context, Result};
use duemq_host::config::{Config, ConfigSource};
use duemq_host::process::Runtime;
use duemq_host::storage::{StoreLock, file_system};
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_model::replication::ReplicaStatus;
use duemq_model::units::Position;
use duemq_store::Store;
use duemq_store::log::{Log, Tail, latest_snapshot};

use crate::running;
use crate::text::shell_quote;

/// The broker on this host, known by its configuration file.
#[derive(Clone)]
pub struct LocalBroker {
    /// The file that `-c` names. Without one, the default places are tried.
    config_path: Option<PathBuf>,
}

impl LocalBroker {
    /// Names the broker by its file, which is not read yet.
    pub fn new(config_path: Option<PathBuf>) -> LocalBroker {
        LocalBroker { config_path }
    }

    /// The configuration that the next start will have.
    pub fn config_on_disk(&self) -> Result<Config> {
        self.next_source()?.parse()
    }

    /// The file as it is now, with the variables and the `--set` arguments that the running broker was given.
    pub fn next_source(&self) -> Result<ConfigSource> {
        let mut given = ConfigSource::read_given(self.config_path.as_deref())?;
        let Some(running) = running::find(&given)? else { return given.with_name_servers_variable() };
        let own = std::mem::replace(&mut given.overrides, running.overrides);
        given.overrides.extend(own);
        Ok(given)
    }

    /// The configuration by which the broker runs, or would run if it were started.
    pub fn config(&self) -> Result<Config> {
        self.config_source()?.parse()
    }

    /// The text behind `config`.
    ///
    /// A running broker goes by what it was given at its start, so later edits do not count here either.
    pub fn config_source(&self) -> Result<ConfigSource> {
        let given = ConfigSource::read_given(self.config_path.as_deref())?;
        running::find(&given)?.map_or_else(|| given.with_name_servers_variable(), Ok)
    }

    /// Whether anything points to a broker on this host: a file, a setting, a running broker or a store.
    pub fn exists(&self) -> bool {
        let Ok(given) = ConfigSource::read_given(self.config_path.as_deref()) else { return true };
        given.path.is_some()
            || given.overrides.values.iter().any(running::tells_brokers_apart)
            || !running::with_file(None).is_empty()
            || given.parse().is_ok_and(|config| config.store.root().exists())
    }

    /// How a suggested command begins, so that it reaches this broker when the user pastes it.
    pub fn command_prefix(&self) -> String {
        match &self.config_path {
            Some(path) => format!("duemq -c {}", shell_quote(&path.to_string_lossy())),
            None => "duemq".into(),
        }
    }
}

/// Whether an ingest process owns its counter file in `runtime`. A frozen one counts as alive.
pub fn is_ingest_alive(runtime: &Runtime) -> bool {
    runtime.watch(Role::Ingest).is_some_and(|ingest| ingest.owner_is_alive())
}

/// The broker's place among its replicas. `None` unless ingest runs and may have replicas.
pub fn replica_status(runtime: &Runtime) -> Option<ReplicaStatus> {
    runtime.standing().filter(|_| is_ingest_alive(runtime))
}

/// The broker's store. Having none yet is an error.
pub fn existing_store(config: &Config) -> Result<Store> {
    let root = config.store.root().display();
    config.store.inspect(&file_system())?.with_context(|| format!("there is no store in {root}"))
}

/// Opens the log as far as it is committed, or for a stopped broker, as far as recovery would keep it.
pub fn open_log(config: &Config) -> Result<Log> {
    let store = existing_store(config)?;
    if let Some(committed) = committed_position(&Runtime::of_store(&config.store)) {
        return Ok(Log::open(&store, committed)?);
    }
    // The lock keeps ingest from starting, as its recovery would cut the file that is being read here.
    let _lock = StoreLock::take(&config.store)
        .context("cannot tell how far the log is committed; try again, as the broker's user")?;
    let mut log = Log::open(&store, Position(u64::MAX))?;
    let snapshot = latest_snapshot(&log).map_or(Position::default(), |(position, _)| position);
    let end = Tail::survey(&mut log, snapshot, &|| {})?.end();
    log.advance(end)?;
    Ok(log)
}

/// The committed position in ingest's counter file, while any of the broker's processes runs.
///
/// If only the others run, ingest is about to start, and must not find the store locked by a reader.
fn committed_position(runtime: &Runtime) -> Option<Position> {
    let committed = runtime.watch(Role::Ingest)?.get(Counter::Committed);
    let mut processes = Role::all([]).chain([Role::Console]).filter_map(|role| runtime.watch(role));
    (committed > 0 && processes.any(|process| process.owner_is_alive())).then_some(Position(committed))
}

/// How many bytes the log's segments hold, up to its end.
pub fn log_bytes(log: &Log) -> u64 {
    log.segments().iter().map(|segment| segment.contents(log.end()).len() as u64).sum()
}
