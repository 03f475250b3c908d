//! Commands that read the store's files, whether or not a broker has them open.

pub mod backup;
mod describe;
pub mod dump;
pub mod verify;

use anyhow::{Context, Result};
use duemq_host::config::Config;
use duemq_host::process::Runtime;
use duemq_host::storage::{StoreLock, file_system};
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_model::units::Position;
use duemq_store::log::{Log, Tail, latest_snapshot};
use indicatif::{ProgressBar, ProgressStyle};

/// The log as far as it is committed, or as far as recovery would keep it.
pub fn open_log(config: &Config) -> Result<Log> {
    let store = config
        .store
        .inspect(&file_system())?
        .with_context(|| format!("there is no store in {}", config.store.root().display()))?;
    let runtime = Runtime::of_store(&config.store);
    // While the broker's other processes run, ingest is about to start, and must not find the store locked.
    let mut processes = Role::all([]).chain([Role::Console]).filter_map(|role| runtime.watch(role));
    let committed = runtime.watch(Role::Ingest).map_or(0, |ingest| ingest.get(Counter::Committed));
    if committed > 0 && processes.any(|process| process.owner_is_alive()) {
        return Ok(Log::open(&store, Position(committed))?);
    }
    // Recovery cuts the file that is being read here.
    let _lock = StoreLock::take(&config.store)
        .context("cannot tell how far the log is committed; try again, as the broker's user")?;
    let mut log = Log::open(&store, Position(u64::MAX))?;
    let snapshot = latest_snapshot(&log).map_or(Position::default(), |(position, _)| position);
    let end = Tail::survey(&mut log, snapshot, &|| {})?.end();
    log.advance(end)?;
    Ok(log)
}

/// Counts the log's bytes. It shows only on a terminal.
fn progress_bar(log: &Log) -> Result<ProgressBar> {
    let bytes = log.segments().iter().map(|segment| segment.contents(log.end()).len() as u64).sum();
    Ok(ProgressBar::new(bytes)
        .with_style(ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?))
}
