//! The directory where a broker's processes find each other.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::storage::FileSystem;
use anyhow::{Context, Result, ensure};
use duemq_model::access::Secret;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_model::metrics::Metrics;
use duemq_model::replication::ReplicaStatus;
use duemq_store::Storage;
use duemq_store::{Layout, if_found, side_file};
use nix::unistd::geteuid;
use twox_hash::XxHash3_64;

use super::{CounterFile, tallies};
use crate::config::{Config, ConfigSource, DirtyBudget};

/// Where the systemd units keep it.
const SYSTEM_DIRECTORY: &str = "/run/duemq";
const PRIVATE_DIRECTORIES: &str = "/dev/shm";

/// The arguments by which a process finds its broker.
#[derive(Clone, Debug, clap::Args)]
pub struct Location {
    /// The broker's configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]
    #[arg(short = 'c', long = "config", value_name = "broker.conf", global = true)]
    pub config: Option<PathBuf>,
}

pub struct Runtime {
    path: PathBuf,
}

impl Location {
    /// With a supervisor's directory, the configuration is not read, so a broken one does no harm.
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
    pub const ENV: &str = "DUEMQ_RUNTIME_DIR";

    pub fn from_env() -> Option<Runtime> {
        std::env::var_os(Runtime::ENV)
            .filter(|path| !path.is_empty())
            .map(|path| Runtime { path: path.into() })
    }

    pub fn system() -> Runtime {
        Runtime::at(SYSTEM_DIRECTORY.into())
    }

    /// The system's, and those of the brokers that this user has started.
    pub fn all_of_this_user() -> Vec<Runtime> {
        let is_own = |entry: &fs::DirEntry| {
            entry.file_name().as_bytes().starts_with(b"duemq-")
                && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == geteuid().as_raw())
        };
        let private = fs::read_dir(PRIVATE_DIRECTORIES).into_iter().flatten().flatten().filter(is_own);
        [Runtime::system()].into_iter().chain(private.map(|entry| Runtime::at(entry.path()))).collect()
    }

    pub fn is_systemds(&self) -> bool {
        self.path == Path::new(SYSTEM_DIRECTORY)
    }

    pub fn at(path: PathBuf) -> Runtime {
        Runtime { path }
    }

    /// The directory of the broker that has this store, whoever supervises it.
    pub fn of_store(store: &Layout) -> Runtime {
        let private = Runtime::private(store);
        let serves_store = |system: &Runtime| {
            system
                .settings()
                .and_then(|source| source.parse().ok())
                .is_some_and(|config| config.store == *store)
        };
        // An earlier `duemq up` may have left its directory behind.
        let runs =
            |system: &Runtime| system.watch(Role::Ingest).is_some_and(|ingest| ingest.owner_is_alive());
        let system = Some(Runtime::system())
            .filter(|system| !private.path.exists() || runs(system))
            .filter(serves_store);
        Runtime::from_env().or(system).unwrap_or(private)
    }

    /// The directory of a broker that systemd does not run.
    pub fn private(store: &Layout) -> Runtime {
        let owner = fs::metadata(store.root()).map_or(geteuid().as_raw(), |root| root.uid());
        let name = XxHash3_64::oneshot(store.root().as_os_str().as_bytes());
        Runtime { path: format!("{PRIVATE_DIRECTORIES}/duemq-{owner}-{name:016x}").into() }
    }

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

    /// For a supervisor, before it starts anything.
    pub fn forget_last_run(&self) -> Result<()> {
        let counters =
            Role::all(self.lanes()).chain([Role::Console, Role::Shipper]).map(|role| self.counters(role));
        for path in counters
            .chain(["lanes", "promotion", "settings", "standing", "tallies"].map(|name| self.path.join(name)))
        {
            if_found(fs::remove_file(path))?;
        }
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A socket's path has room for 107 bytes. This name for the directory is short wherever it is,
    /// and holds in this process for as long as the returned file is open.
    pub fn short_path(&self) -> std::io::Result<(File, PathBuf)> {
        let directory = File::open(&self.path)?;
        let path = format!("/proc/self/fd/{}", directory.as_raw_fd()).into();
        Ok((directory, path))
    }

    pub(super) fn counters(&self, role: Role) -> PathBuf {
        self.path.join(format!("{role}.counters"))
    }

    pub fn watch(&self, role: Role) -> Option<CounterFile> {
        CounterFile::watch(&self.counters(role))
    }

    pub(super) fn tallies_file(&self) -> PathBuf {
        self.path.join("tallies")
    }

    /// Ingest's tallies, without its counters. `None` if ingest has never run.
    pub fn tallies(&self) -> Option<Metrics> {
        tallies::watch(&self.tallies_file()).map(|words| Metrics::in_memory().with_tallies(words))
    }

    /// The configuration that ingest started with.
    pub fn settings(&self) -> Option<ConfigSource> {
        side_file::read(&FileSystem, &self.path.join("settings"))
    }

    pub fn publish_settings(&self, source: &ConfigSource) -> Result<()> {
        side_file::write(&FileSystem, &self.path.join("settings"), source)
            .context("cannot write to the runtime directory")
    }

    /// `None` if the broker cannot have replicas.
    pub fn standing(&self) -> Option<ReplicaStatus> {
        side_file::read(&FileSystem, &self.path.join("standing"))
    }

    pub fn publish_standing(&self, standing: Option<&ReplicaStatus>) -> Result<()> {
        let path = self.path.join("standing");
        match standing {
            Some(standing) => side_file::write(&FileSystem, &path, standing),
            None => if_found(fs::remove_file(path)).map(drop),
        }
        .context("cannot write to the runtime directory")
    }

    /// `duemq export` holds a lock on it.
    pub fn export_lock(&self) -> PathBuf {
        self.path.join("export")
    }

    /// `duemq promote` creates it, and a follower that can remove it leads.
    pub fn promotion(&self) -> PathBuf {
        self.path.join("promotion")
    }

    /// Signs the requests of commands on this host.
    pub fn local_secret(&self) -> Option<Secret> {
        fs::read(self.path.join("secret")).ok().map(Secret::new)
    }

    /// It outlasts a restart of ingest, as commands that are under way do.
    pub fn create_local_secret(&self) -> Result<Secret> {
        if self.local_secret().is_none() {
            let mut bytes = [0; 32];
            getrandom::fill(&mut bytes)?;
            side_file::replace(&FileSystem, &self.path.join("secret"), &bytes)
                .context("cannot write to the runtime directory")?;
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

    pub fn publish_budget(&self, role: Role, budget: DirtyBudget) -> Result<()> {
        side_file::write(&FileSystem, &self.budget_file(role), &budget)
            .context("cannot write to the runtime directory")
    }

    pub fn forget_budget(&self, role: Role) -> Result<()> {
        Ok(if_found(fs::remove_file(self.budget_file(role))).map(drop)?)
    }

    fn budget_file(&self, role: Role) -> PathBuf {
        self.path.join(format!("{role}.budget"))
    }

    /// The lanes that need a scheduler, according to ingest.
    pub fn lanes(&self) -> Vec<Lane> {
        let text = fs::read_to_string(self.path.join("lanes")).unwrap_or_default();
        text.lines().filter_map(|line| line.parse().ok()).collect()
    }

    pub fn publish_lanes(&self, lanes: &[Lane]) -> Result<()> {
        let text: String = lanes.iter().map(|lane| format!("{lane}\n")).collect();
        side_file::replace(&FileSystem, &self.path.join("lanes"), text.as_bytes())
            .context("cannot write to the runtime directory")
    }
}
