//! The runtime directory, where a broker's processes find each other.
//!
//! The directory holds ingest's socket, the metrics, and small files by which ingest and the commands tell
//! each other things. Nothing in it needs to outlast a reboot.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use duemq_model::access::Secret;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_model::metrics::{Counter, Metrics};
use duemq_model::replication::ReplicaStatus;
use duemq_store::{Layout, Storage, if_found, side_file};
use nix::unistd::geteuid;
use twox_hash::XxHash3_64;

use super::CounterFile;
use super::metrics_files::watch_tallies;
use crate::config::{Config, ConfigSource, DirtyBudget};
use crate::storage::FileSystem;

/// The runtime directory of the systemd units.
const SYSTEM_DIRECTORY: &str = "/run/duemq";
/// Where any other broker has its runtime directory.
const PRIVATE_DIRECTORIES: &str = "/dev/shm";

// The names of its files, which the processes of neighbouring releases share.
const EXPORT_LOCK: &str = "export";
const LANES: &str = "lanes";
const LOCAL_SECRET: &str = "secret";
const OVERRIDES: &str = "overrides";
const PROMOTION: &str = "promotion";
const REPLICA_STATUS: &str = "standing";
const SETTINGS: &str = "settings";
const TALLIES: &str = "tallies";

const CANNOT_WRITE: &str = "cannot write to the runtime directory";

/// The arguments by which a process finds its broker.
#[derive(Clone, Debug, clap::Args)]
pub struct Location {
    /// The broker's configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]
    #[arg(short = 'c', long = "config", value_name = "broker.conf", global = true)]
    pub config: Option<PathBuf>,
}

/// What `duemq promote` tells a follower.
#[derive(Clone, Copy, Debug)]
pub struct PromotionOrder {
    pub is_forced: bool,
}

/// The runtime directory of one broker.
pub struct Runtime {
    path: PathBuf,
}

impl Location {
    /// Finds or creates the runtime directory. If a supervisor has named it, the configuration is not read,
    /// so a broken one does no harm.
    pub fn runtime(&self) -> Result<Runtime> {
        let runtime = match Runtime::from_env() {
            Some(runtime) => runtime,
            None => Runtime::of_store(&Config::load(self.config.as_deref())?.store),
        };
        runtime.create()?;
        Ok(runtime)
    }
}

impl Runtime {
    /// The environment variable by which a supervisor names the directory.
    pub const ENV: &str = "DUEMQ_RUNTIME_DIR";
    /// The socket at which a leading ingest takes the gateway's connections.
    pub const GATEWAY_SOCKET: &str = "gateway.sock";
    /// The name under which `last_good` has the files that ingest serves TLS with.
    pub const CERTIFICATE: &str = "certificate";

    /// The directory that a supervisor has named.
    pub fn from_env() -> Option<Runtime> {
        let path = std::env::var_os(Runtime::ENV).filter(|path| !path.is_empty())?;
        Some(Runtime::at(path.into()))
    }

    /// The directory of the broker that systemd runs.
    pub fn system() -> Runtime {
        Runtime::at(SYSTEM_DIRECTORY.into())
    }

    /// The system's directory, and those of the brokers that this user has started.
    pub fn all_of_this_user() -> Vec<Runtime> {
        let is_own = |entry: &fs::DirEntry| {
            entry.file_name().as_bytes().starts_with(b"duemq-")
                && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == geteuid().as_raw())
        };
        let private = fs::read_dir(PRIVATE_DIRECTORIES).into_iter().flatten().flatten().filter(is_own);
        [Runtime::system()].into_iter().chain(private.map(|entry| Runtime::at(entry.path()))).collect()
    }

    /// Whether this is the directory of the broker that systemd runs.
    pub fn is_systemds(&self) -> bool {
        self.path == Path::new(SYSTEM_DIRECTORY)
    }

    /// The directory at `path`, which need not exist yet.
    pub fn at(path: PathBuf) -> Runtime {
        Runtime { path }
    }

    /// The directory of the broker that has this store, whoever supervises it.
    pub fn of_store(store: &Layout) -> Runtime {
        if let Some(runtime) = Runtime::from_env() {
            return runtime;
        }
        let system = Runtime::system();
        let private = Runtime::private(store);
        // An earlier `duemq up` may have left its directory behind, so a running system broker wins.
        let prefers_system = !private.path.exists() || system.has_ingest();
        if prefers_system && system.serves(store) { system } else { private }
    }

    fn has_ingest(&self) -> bool {
        self.watch(Role::Ingest).is_some_and(|ingest| ingest.owner_is_alive())
    }

    fn serves(&self, store: &Layout) -> bool {
        let config = self.settings().and_then(|source| source.parse().ok());
        config.is_some_and(|config| config.store == *store)
    }

    /// The directory of a broker that systemd does not run.
    pub fn private(store: &Layout) -> Runtime {
        let owner = fs::metadata(store.root()).map_or(geteuid().as_raw(), |root| root.uid());
        let name = XxHash3_64::oneshot(store.root().as_os_str().as_bytes());
        Runtime { path: format!("{PRIVATE_DIRECTORIES}/duemq-{owner}-{name:016x}").into() }
    }

    /// Creates the directory if it is missing, and checks that no other user controls it.
    pub fn create(&self) -> Result<()> {
        let path = self.path.display();
        FileSystem.create_directory(&self.path).with_context(|| format!("cannot create {path}"))?;
        let found = fs::symlink_metadata(&self.path)?;
        ensure!(
            found.is_dir() && found.uid() == geteuid().as_raw() && found.mode() & 0o022 == 0,
            "{path} must be a directory that only this user can write to"
        );
        Ok(())
    }

    /// Removes what an earlier run has published. A supervisor calls this before it starts anything.
    ///
    /// Only ingest's count of what was committed stays, as the latest proof of how long the log was.
    pub fn forget_last_run(&self) -> Result<()> {
        const PROOF: [Counter; 2] = [Counter::Committed, Counter::CommittedInStore];
        let proof = self.watch(Role::Ingest).map(|old| PROOF.map(|counter| old.metrics.get(counter)));
        for role in Role::all(self.lanes()).chain([Role::Console, Role::Shipper, Role::Gateway]) {
            self.forget_role(role)?;
        }
        for name in [LANES, OVERRIDES, PROMOTION, REPLICA_STATUS, SETTINGS, TALLIES] {
            if_found(fs::remove_file(self.path.join(name)))?;
        }
        if let Some(values) = proof {
            let new = CounterFile::own(&self.counter_file(Role::Ingest))?;
            for (counter, value) in PROOF.into_iter().zip(values) {
                new.metrics.set(counter, value);
            }
        }
        Ok(())
    }

    /// Removes the counters of a role that the broker does without, so that it does not show as down.
    pub fn forget_role(&self, role: Role) -> Result<()> {
        Ok(if_found(fs::remove_file(self.counter_file(role))).map(drop)?)
    }

    /// Where the directory is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A name for the directory that is short wherever that is, since a socket's path has room for only 107
    /// bytes. The name holds in this process for as long as the returned file is open.
    pub fn short_path(&self) -> std::io::Result<(File, PathBuf)> {
        let directory = File::open(&self.path)?;
        let path = format!("/proc/self/fd/{}", directory.as_raw_fd()).into();
        Ok((directory, path))
    }

    pub(super) fn counter_file(&self, role: Role) -> PathBuf {
        self.path.join(format!("{role}.counters"))
    }

    /// A role's counters, or `None` if the role has never run.
    pub fn watch(&self, role: Role) -> Option<CounterFile> {
        CounterFile::watch(&self.counter_file(role))
    }

    pub(super) fn tallies_file(&self) -> PathBuf {
        self.path.join(TALLIES)
    }

    /// Ingest's tallies, without its counters. `None` if ingest has never run.
    pub fn tallies(&self) -> Option<Metrics> {
        watch_tallies(&self.tallies_file()).map(|words| Metrics::in_memory().with_tallies(words))
    }

    /// The configuration that ingest started with.
    pub fn settings(&self) -> Option<ConfigSource> {
        let (path, bytes) = side_file::read(&FileSystem, &self.path.join(SETTINGS))?;
        let (overrides, resolved) =
            side_file::read(&FileSystem, &self.path.join(OVERRIDES)).unwrap_or_default();
        Some(ConfigSource { path, bytes, overrides, resolved })
    }

    /// Tells the other processes which configuration is in force.
    pub fn publish_settings(&self, source: &ConfigSource) -> Result<()> {
        let ConfigSource { path, bytes, overrides, resolved } = source;
        // Readers wait for the second file, so they never have it without the first.
        side_file::write(&FileSystem, &self.path.join(OVERRIDES), &(overrides, resolved))
            .context(CANNOT_WRITE)?;
        side_file::write(&FileSystem, &self.path.join(SETTINGS), &(path, bytes)).context(CANNOT_WRITE)
    }

    /// Ingest's place among its replicas, or `None` if the broker cannot have any.
    pub fn standing(&self) -> Option<ReplicaStatus> {
        side_file::read(&FileSystem, &self.path.join(REPLICA_STATUS))
    }

    /// Tells the commands about ingest's place among its replicas.
    pub fn publish_standing(&self, standing: Option<&ReplicaStatus>) -> Result<()> {
        let path = self.path.join(REPLICA_STATUS);
        match standing {
            Some(standing) => side_file::write(&FileSystem, &path, standing),
            None => if_found(fs::remove_file(path)).map(drop),
        }
        .context(CANNOT_WRITE)
    }

    /// The file that `duemq export` keeps locked.
    pub fn export_lock(&self) -> PathBuf {
        self.path.join(EXPORT_LOCK)
    }

    /// The file that `duemq promote` creates. A follower that can remove it leads.
    pub fn promotion(&self) -> PathBuf {
        self.path.join(PROMOTION)
    }

    /// Creates that file.
    /// Ingest may lack the right to read it, so only its length says that the order is forced.
    pub fn order_promotion(&self, order: PromotionOrder) -> Result<()> {
        let content: &[u8] = if order.is_forced { b"forced\n" } else { b"" };
        side_file::replace(&FileSystem, &self.promotion(), content).context(CANNOT_WRITE)
    }

    /// Removes that file if it is there, which tells `duemq promote` that its order is taken.
    pub fn take_promotion(&self) -> Option<PromotionOrder> {
        let is_forced = fs::metadata(self.promotion()).ok()?.len() > 0;
        fs::remove_file(self.promotion()).ok().map(|()| PromotionOrder { is_forced })
    }

    /// The secret that signs the requests of commands on this host.
    pub fn local_secret(&self) -> Option<Secret> {
        fs::read(self.path.join(LOCAL_SECRET)).ok().map(Secret::new)
    }

    /// Makes that secret unless it exists, because commands that are under way outlast a restart of ingest.
    pub fn create_local_secret(&self) -> Result<Secret> {
        if self.local_secret().is_none() {
            let mut bytes = [0; 32];
            getrandom::fill(&mut bytes)?;
            side_file::replace(&FileSystem, &self.path.join(LOCAL_SECRET), &bytes).context(CANNOT_WRITE)?;
        }
        self.local_secret().context("cannot read the runtime directory")
    }

    /// Where ingest keeps the last good contents of files that it reloads.
    pub fn last_good(&self, name: &str) -> PathBuf {
        self.path.join(format!("{name}.last-good"))
    }

    /// The budget that `duemq reload` left for a role.
    pub fn reloaded_budget(&self, role: Role) -> Option<DirtyBudget> {
        side_file::read(&FileSystem, &self.budget_file(role))
    }

    /// Gives a role a new budget, which it reads when it is told to reload.
    pub fn publish_budget(&self, role: Role, budget: DirtyBudget) -> Result<()> {
        side_file::write(&FileSystem, &self.budget_file(role), &budget).context(CANNOT_WRITE)
    }

    /// Takes that back, so that the role's environment and the configuration count again.
    pub fn forget_budget(&self, role: Role) -> Result<()> {
        Ok(if_found(fs::remove_file(self.budget_file(role))).map(drop)?)
    }

    fn budget_file(&self, role: Role) -> PathBuf {
        self.path.join(format!("{role}.budget"))
    }

    /// The lanes that need a scheduler, according to ingest.
    pub fn lanes(&self) -> Vec<Lane> {
        let text = fs::read_to_string(self.path.join(LANES)).unwrap_or_default();
        text.lines().filter_map(|line| line.parse().ok()).collect()
    }

    /// How long ago ingest has published the lanes.
    pub fn age_of_lanes(&self) -> Option<Duration> {
        fs::metadata(self.path.join(LANES)).ok()?.modified().ok()?.elapsed().ok()
    }

    /// Tells the supervisor which schedulers to run.
    ///
    /// A lane that comes back into use gets new counters, so that its scheduler's start is not taken for a restart.
    pub fn publish_lanes(&self, lanes: &[Lane]) -> Result<()> {
        let in_use = self.lanes();
        for role in lanes.iter().filter(|lane| !in_use.contains(lane)).map(|&lane| Role::Scheduler(lane)) {
            if self.watch(role).is_some_and(|counters| !counters.owner_is_alive()) {
                self.forget_role(role).context(CANNOT_WRITE)?;
            }
        }
        let text: String = lanes.iter().map(|lane| format!("{lane}\n")).collect();
        side_file::replace(&FileSystem, &self.path.join(LANES), text.as_bytes()).context(CANNOT_WRITE)
    }
}
