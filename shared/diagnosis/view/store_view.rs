//! A broker's configuration, processes, log and state at one moment.

use std::fmt::Display;
use std::time::Duration;

use anyhow::{Context, Result};
use duemq_admin::local::{LocalBroker, open_log, replica_status};
use duemq_host::clock::{monotonic, wall_time};
use duemq_host::config::{Config, ConfigSource};
use duemq_host::process::Runtime;
use duemq_host::storage::FileSystem;
use duemq_model::admin::HoldsReport;
use duemq_model::entry::IndexId;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_model::replication::ReplicaStatus;
use duemq_model::state::State;
use duemq_model::units::{Position, Time, TopicId};
use duemq_store::Disk;
use duemq_store::index::{Checkpoint, Index};
use duemq_store::log::{Log, replay};

use super::processes::{ProcessList, ProcessState, ProcessStatus};
use crate::holds::ExplainedHolds;

/// A broker as its files show it at one moment.
pub struct StoreView {
    pub(crate) config_source: ConfigSource,
    /// The settings in effect, with the changes that were made while the broker ran.
    pub config: Config,
    pub(crate) runtime: Runtime,
    pub processes: ProcessList,
    /// The broker's place among its replicas, if it runs and may have any.
    pub replica_status: Option<ReplicaStatus>,
    /// The log up to its committed position.
    pub log: Log,
    /// What that log adds up to.
    pub state: State,
    /// The time by the broker's clock, which does not follow a leap of the system's.
    pub now: Time,
    /// The dispatcher has indexed the log at least up to here.
    pub(crate) indexed: Position,
    /// How a suggested command begins.
    pub(crate) command_prefix: String,
}

impl StoreView {
    /// Reads the counter files, and replays the log from its last snapshot.
    pub fn read(broker: &LocalBroker) -> Result<StoreView> {
        let config_source = broker.config_source()?;
        let config = config_source.parse()?;
        let runtime = Runtime::of_store(&config.store);
        let processes = ProcessList::read(&runtime, &config);

        // The clocks and the dispatcher's progress are read before the log's end, so that nothing looks
        // late for the time that reading takes.
        let wall = wall_time();
        let since_boot = monotonic();
        let ingest = processes.ingest();
        let reported_indexed = ingest.pid.map(|_| Position(ingest.counter(Counter::Indexed)));

        let log = open_log(&config)?;
        let state = replay(&log)
            .filter(|state| !state.level_history.is_empty())
            .context("the log has no undamaged snapshot; `duemq dump` prints what is left of it")?;
        let checkpoint = Checkpoint::read(log.store()).filter(|checkpoint| checkpoint.fits(&log));
        let replica_status = replica_status(&runtime);
        let now = match ingest.state {
            // A follower's log describes the leader's clock.
            _ if replica_status.as_ref().is_some_and(|status| !status.is_leader) => wall,
            ProcessState::Up | ProcessState::Stuck => Time(since_boot.0 + state.clock.boot_offset),
            _ => Time(wall.0 - state.clock.held_back),
        };
        Ok(StoreView {
            config: config_source.parse_with_stored(&state.settings)?,
            config_source,
            runtime,
            processes,
            replica_status,
            log,
            state,
            now,
            indexed: reported_indexed.unwrap_or_default().max(checkpoint.unwrap_or_default().next),
            command_prefix: broker.command_prefix(),
        })
    }

    /// A topic's name. A deleted topic keeps it for as long as it has pending messages.
    pub fn topic_name(&self, id: TopicId) -> &str {
        let name = self.state.topics.get(id).map(|topic| &topic.name);
        name.or(self.state.deleted_topics.get(&id)).map_or("(deleted)", String::as_str)
    }

    /// The size and the free space of the log's file system.
    pub fn log_disk(&self) -> Result<Disk> {
        Ok(Disk::of(&FileSystem, self.config.store.log(), self.config.min_free_bytes)?)
    }

    /// The holds that the log has.
    pub fn holds(&self) -> ExplainedHolds {
        ExplainedHolds::new(&HoldsReport::of(&self.state), &self.command_prefix)
    }

    pub(crate) fn is_follower(&self) -> bool {
        self.replica_status.as_ref().is_some_and(|status| !status.is_leader)
    }

    /// One process as it is now, which need not be among `processes`.
    pub(crate) fn process(&self, role: Role) -> ProcessStatus {
        ProcessStatus::read(&self.runtime, role)
    }

    /// How far the system's clock has leapt ahead of the broker's.
    pub(crate) fn clock_held_back(&self) -> Duration {
        Time(self.state.clock.held_back).since(Time(0))
    }

    pub(crate) fn index(&self, id: IndexId) -> Index<'_> {
        Index { store: self.log.store(), id }
    }

    /// A `duemq` command for this broker, to suggest to the user.
    pub(crate) fn command(&self, arguments: impl Display) -> String {
        format!("{} {arguments}", self.command_prefix)
    }
}
