//! Starts a lane's scheduler when the lane appears, and stops it when the lane goes. Acting only on
//! changes is what leaves a scheduler stopped that the operator stopped.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result};
use duemq_host::process::Runtime;
use duemq_host::storage::FileSystem;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_store::side_file;
use sd_notify::NotifyState;

use super::systemctl::systemctl;

/// The unit's `RuntimeDirectory=`. systemd names it in a variable only from version 240 on.
const OWN_DIRECTORY: &str = "/run/duemq-lanes";
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const RETRY_INTERVAL: Duration = Duration::from_secs(5);

/// The schedulers' units, as far as this process has started them.
struct SchedulerUnits {
    /// The lanes whose scheduler was started, whether or not it still runs.
    started: BTreeSet<Lane>,
    /// Where `started` survives a restart of this process.
    started_file: PathBuf,
    /// When systemd last refused to start or stop one, as it does if the unit is masked.
    refused: BTreeMap<Lane, Instant>,
}

/// Follows the lanes that ingest publishes, until systemd stops this process.
pub fn run(runtime: &Runtime) -> Result<()> {
    let own_directory = env::var_os("RUNTIME_DIRECTORY").unwrap_or_else(|| OWN_DIRECTORY.into());
    let started_file = PathBuf::from(own_directory).join("started");
    let started = side_file::read(&FileSystem, &started_file).unwrap_or_default();
    let mut schedulers = SchedulerUnits { started, started_file, refused: BTreeMap::new() };
    schedulers.follow_lanes(runtime)?;
    sd_notify::notify(&[NotifyState::Ready])?;
    loop {
        thread::sleep(POLL_INTERVAL);
        schedulers.follow_lanes(runtime)?;
        sd_notify::notify(&[NotifyState::Watchdog])?;
    }
}

impl SchedulerUnits {
    fn follow_lanes(&mut self, runtime: &Runtime) -> Result<()> {
        let wanted = BTreeSet::from_iter(runtime.lanes());
        // A table has at least one level, so ingest has not spoken yet.
        if wanted.is_empty() {
            return Ok(());
        }
        for lane in &wanted ^ &self.started {
            if self.refused.get(&lane).is_none_or(|refusal| refusal.elapsed() >= RETRY_INTERVAL) {
                self.switch(lane, wanted.contains(&lane))?;
            }
        }
        Ok(())
    }

    fn switch(&mut self, lane: Lane, on: bool) -> Result<()> {
        let unit = format!("duemq-{}.service", Role::Scheduler(lane));
        if let Err(error) = systemctl(&[if on { "start" } else { "stop" }, &unit]) {
            if self.refused.insert(lane, Instant::now()).is_none() {
                log::warn!("{error:#}");
            }
            return Ok(());
        }
        self.refused.remove(&lane);
        if on {
            self.started.insert(lane);
        } else {
            self.started.remove(&lane);
            log::info!("level {lane} is empty and no longer in use, so its scheduler stops");
        }
        side_file::write(&FileSystem, &self.started_file, &self.started)
            .with_context(|| format!("cannot write {}", self.started_file.display()))
    }
}
