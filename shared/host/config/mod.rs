//! A broker's settings: where they are given, and what they say.

mod console;
mod dirty;
mod effective;
mod file;
mod foreign;
mod gateway;
mod interpret;
pub mod keys;
pub mod live;
mod network;
mod overrides;
mod replication;
mod security;
mod source;
#[cfg(test)]
mod tests;
mod values;

use std::fs::File;
use std::io::Read;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use duemq_model::levels::LevelTable;
use duemq_model::limits;
use duemq_model::maintenance::ScrubSettings;
use duemq_model::retention::RetentionSettings;
use duemq_model::settings::Quotas;

use duemq_store::Layout;

pub use console::ConsoleSettings;
pub use dirty::DirtyBudget;
pub use duemq_model::settings::{Flush, LevelOverflow, TransactionChecks};
pub use foreign::{folklore_keys, refused_keys};
pub use gateway::GatewaySettings;
pub use network::{Network, servers};
pub use overrides::{
    MAX_OVERRIDE_BYTES, NAME_SERVERS_VARIABLE, Origin, Override, Overrides, SET_ARGUMENTS_VARIABLE,
    inherited_arguments,
};
pub use replication::{EtcdSettings, Replication};
pub use security::{ClientAuth, Security, Tls, TlsFiles, TlsMode};
pub use source::{ConfigSource, Resolved, name_servers_in_env};
pub use values::size as size_within;

use crate::storage::file_system;

/// The configuration that counts if no other is named.
pub const SYSTEM_FILE: &str = "/etc/duemq/broker.conf";

/// A broker's settings, checked and with their defaults. `docs/settings.md` describes each key.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub cluster_name: String,
    pub broker_name: String,
    pub network: Network,
    pub console: ConsoleSettings,
    pub gateway: GatewaySettings,
    pub security: Security,
    pub replication: Replication,
    pub store: Layout,
    /// The intended size of a log segment, in bytes.
    pub segment_size: u64,
    pub flush: Flush,
    pub auto_create_topics: bool,
    pub auto_create_groups: bool,
    /// The `PERM_` bits that limit every topic's own.
    pub perm: u8,
    pub creates_trace_topic: bool,
    pub checks: TransactionChecks,
    /// The queues of a topic that a send creates.
    pub default_queues: u16,
    /// The largest body of a message, in bytes.
    pub max_body: usize,
    pub max_messages_per_pull: usize,
    /// The threads of ingest that read and write clients' sockets. With none, its main thread does that.
    pub io_threads: usize,
    pub levels: LevelTable,
    pub overflow: LevelOverflow,
    /// How far ahead a timer may be due.
    pub longest_timer: Duration,
    /// How long a send-once key counts after its message's release or cancel.
    pub dedup_window: Duration,
    /// A process that shows no sign of life for this long is restarted.
    pub watchdog: Duration,
    pub retention: RetentionSettings,
    /// The quotas of a topic that has none of its own.
    pub quotas: Quotas,
    pub scrub: ScrubSettings,
    /// Sends are refused with less than this free. `None` means a share of the disk.
    pub min_free_bytes: Option<u64>,
    /// A larger step of the wall clock is held back until an operator accepts it.
    pub max_clock_step: Duration,
    pub ingest_dirty: DirtyBudget,
    pub dispatcher_dirty: DirtyBudget,
    /// What is given and has no effect, or one that may surprise.
    pub warnings: Vec<String>,
}

/// Reads a file that an operator writes, of at most `limits::CONFIG_FILE` bytes.
pub fn read_small_file(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limits::CONFIG_FILE + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() as u64 <= limits::CONFIG_FILE, "{} is larger than 1 MiB", path.display());
    Ok(bytes)
}

impl Config {
    /// Reads and parses what `ConfigSource::read` finds.
    pub fn load(named: Option<&Path>) -> Result<Config> {
        ConfigSource::read(named)?.parse()
    }

    /// Whether other brokers can share a topic with this one.
    /// Ingest then needs its gateway for requests about a key, even if that has no port.
    pub fn may_have_neighbours(&self) -> bool {
        !self.network.name_servers.is_empty() || self.replication.etcd.is_some()
    }

    /// Makes the checks that a start makes on this host before it changes anything. Returns the address for
    /// clients.
    pub fn check(&self) -> Result<SocketAddr> {
        self.security.check_files()?;
        if let Some(etcd) = &self.replication.etcd {
            crate::tls::for_etcd(&etcd.tls)?;
        }
        self.check_place()
    }

    /// As `check`, without the files that can be reloaded.
    pub fn check_place(&self) -> Result<SocketAddr> {
        let may_follow = self.replication.etcd.is_some() || self.replication.replica_of.is_some();
        let inspect = if may_follow { Layout::inspect_replica } else { Layout::inspect };
        inspect(&self.store, &file_system())?;
        self.network.advertised()
    }
}
