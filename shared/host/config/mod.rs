//! `broker.conf`: where it is and what it says.

mod console;
mod dirty;
mod effective;
mod file;
mod foreign;
pub mod live;
mod network;
mod replication;
mod security;
#[cfg(test)]
mod tests;

use std::env;
use std::fs::File;
use std::io::Read;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::storage::file_system;
use anyhow::{Context, Result, bail, ensure};
use duemq_model::levels::LevelTable;
use duemq_model::limits;
use duemq_model::retention::RetentionSettings;
use duemq_model::segment::SegmentHeader;
use duemq_model::units::{GIB, KIB, MIB};
use duemq_store::Layout;

pub use console::ConsoleSettings;
pub use dirty::DirtyBudget;
pub use duemq_model::settings::{Flush, LevelOverflow, TransactionChecks};
use file::{Settings, boolean, choice, name, number, path, size};
pub use network::{Network, servers};
pub use replication::{EtcdSettings, Replication};
pub use security::{ClientAuth, Security, Tls, TlsFiles, TlsMode};

pub const SYSTEM_FILE: &str = "/etc/duemq/broker.conf";
const TEN_YEARS: u64 = 3653 * 86_400;
const SYSTEM_STORE: &str = "/var/lib/duemq";

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub cluster_name: String,
    pub broker_name: String,
    pub network: Network,
    pub console: ConsoleSettings,
    pub security: Security,
    pub replication: Replication,
    pub store: Layout,
    pub segment_size: u64,
    pub flush: Flush,
    pub auto_create_topics: bool,
    pub auto_create_groups: bool,
    /// Limits every topic's permissions.
    pub perm: u8,
    pub creates_trace_topic: bool,
    pub checks: TransactionChecks,
    pub default_queues: u16,
    pub max_body: usize,
    pub max_messages_per_pull: usize,
    pub levels: LevelTable,
    pub overflow: LevelOverflow,
    pub longest_timer: Duration,
    pub watchdog: Duration,
    pub retention: RetentionSettings,
    pub min_free_bytes: Option<u64>,
    pub max_clock_step: Duration,
    pub ingest_dirty: DirtyBudget,
    pub dispatcher_dirty: DirtyBudget,
    /// What the file says that has no effect.
    pub warnings: Vec<String>,
}

/// A configuration file as it was read. Without a path, everything has its default.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct ConfigSource {
    pub path: Option<PathBuf>,
    pub bytes: Vec<u8>,
}

impl ConfigSource {
    /// Reads the file named on the command line or by `DUEMQ_CONF`, else the system's if there is one.
    pub fn read(named: Option<&Path>) -> Result<ConfigSource> {
        let from_env = env::var_os("DUEMQ_CONF").filter(|path| !path.is_empty()).map(PathBuf::from);
        let path = match named.map(Path::to_path_buf).or(from_env) {
            Some(path) => std::path::absolute(path)?,
            None if Path::new(SYSTEM_FILE).try_exists().unwrap_or(true) => SYSTEM_FILE.into(),
            None => return Ok(ConfigSource::default()),
        };
        Ok(ConfigSource { bytes: read_small_file(&path)?, path: Some(path) })
    }

    pub fn parse(&self) -> Result<Config> {
        let config =
            Settings::parse(&self.bytes).and_then(|settings| interpret(settings, self.path.as_deref()));
        match &self.path {
            Some(path) => config.with_context(|| path.display().to_string()),
            None => config,
        }
    }
}

/// For the files that an operator writes.
pub fn read_small_file(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limits::CONFIG_FILE + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() as u64 <= limits::CONFIG_FILE, "{} is larger than 1 MiB", path.display());
    Ok(bytes)
}

impl Config {
    pub fn load(named: Option<&Path>) -> Result<Config> {
        ConfigSource::read(named)?.parse()
    }

    /// What a start checks on this host before it changes anything. It gives the address for clients.
    pub fn check(&self) -> Result<SocketAddr> {
        self.security.check_files()?;
        self.replication.etcd.iter().try_for_each(|etcd| crate::tls::for_etcd(&etcd.tls).map(drop))?;
        self.check_place()
    }

    /// The same without the files that can be reloaded.
    pub fn check_place(&self) -> Result<SocketAddr> {
        self.store.inspect(&file_system())?;
        self.network.advertised()
    }
}

fn interpret(mut settings: Settings, path: Option<&Path>) -> Result<Config> {
    foreign::refuse_unkept_promises(&mut settings)?;

    // RocketMQ's own listing of its settings has these with no value.
    ["brokerIP1", "namesrvAddr", "storePathCommitLog"]
        .into_iter()
        .for_each(|key| settings.ignore_if_empty(key));
    settings.alias("mapedFileSizeCommitLog", "mappedFileSizeCommitLog")?;
    let network = Network::take(&mut settings)?;
    let security = Security::take(&mut settings, path)?;
    let flush = choice(&[("SYNC_FLUSH", Flush::Sync), ("ASYNC_FLUSH", Flush::Async)]);
    let overflow = choice(&[("clamp", LevelOverflow::Clamp), ("reject", LevelOverflow::Reject)]);
    Ok(Config {
        cluster_name: settings.take("brokerClusterName", name)?.unwrap_or_else(|| "DefaultCluster".into()),
        broker_name: settings.take("brokerName", name)?.unwrap_or_else(|| "duemq".into()),
        console: ConsoleSettings::take(&mut settings, &network)?,
        replication: Replication::take(&mut settings, &network, &security, path)?,
        network,
        security,
        store: take_layout(&mut settings, path)?,
        segment_size: settings
            .take("mappedFileSizeCommitLog", size(64 * KIB..=SegmentHeader::MAX_SIZE))?
            .unwrap_or(GIB),
        flush: settings.take("flushDiskType", flush)?.unwrap_or(Flush::Sync),
        auto_create_topics: settings.take("autoCreateTopicEnable", boolean)?.unwrap_or(true),
        auto_create_groups: settings.take("autoCreateSubscriptionGroup", boolean)?.unwrap_or(true),
        perm: settings.take("brokerPermission", number(0..=7))?.unwrap_or(6),
        creates_trace_topic: settings.take("traceTopicEnable", boolean)?.unwrap_or(false),
        checks: take_checks(&mut settings)?,
        default_queues: settings
            .take("defaultTopicQueueNums", number(1..=limits::QUEUES_PER_TOPIC))?
            .unwrap_or(8),
        max_body: settings.take("maxMessageSize", size(1..=limits::BODY as u64))?.unwrap_or(4 * MIB) as usize,
        max_messages_per_pull: take_messages_per_pull(&mut settings)?,
        levels: settings.take("messageDelayLevel", |text| Ok(text.parse()?))?.unwrap_or_default(),
        overflow: settings.take("delayLevelOverflow", overflow)?.unwrap_or(LevelOverflow::Reject),
        longest_timer: Duration::from_secs(
            settings.take("timerMaxDelaySec", number(1..=limits::MAX_DELAY.as_secs()))?.unwrap_or(TEN_YEARS),
        ),
        watchdog: Duration::from_secs(settings.take("watchdogSeconds", number(2..=86_400))?.unwrap_or(30)),
        retention: take_retention(&mut settings)?,
        min_free_bytes: settings.take("diskMinFreeBytes", size(MIB..=1024 * GIB))?,
        max_clock_step: Duration::from_secs(
            settings.take("maxClockStepSeconds", number(1..=limits::MAX_DELAY.as_secs()))?.unwrap_or(60),
        ),
        ingest_dirty: DirtyBudget::take(&mut settings, "ingest.dirtyBytes", "ingest.dirtyRatio")?,
        dispatcher_dirty: DirtyBudget::take(&mut settings, "dispatcher.dirtyBytes", "dispatcher.dirtyRatio")?,
        warnings: settings.finish()?,
    })
}

fn take_layout(settings: &mut Settings, file: Option<&Path>) -> Result<Layout> {
    let directory = path(file);
    let root = match settings.take("storePathRootDir", &directory)? {
        Some(root) => root,
        None if file == Some(Path::new(SYSTEM_FILE)) => SYSTEM_STORE.into(),
        None => user_data_directory()?.join("duemq"),
    };
    let log = settings.take("storePathCommitLog", |text| {
        ensure!(!text.contains(','), "the log is in one directory, not a list of them");
        directory(text)
    })?;
    Ok(Layout::new(root, log))
}

fn user_data_directory() -> Result<PathBuf> {
    if let Some(data) = env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute()) {
        return Ok(data);
    }
    match env::home_dir() {
        Some(home) => Ok(home.join(".local/share")),
        None => bail!("this user has no home directory: set storePathRootDir"),
    }
}

/// RocketMQ takes any count, and a pull may always get fewer messages. So one above the limit is lowered, not refused.
fn take_messages_per_pull(settings: &mut Settings) -> Result<usize> {
    const KEY: &str = "maxTransferCountOnMessageInMemory";
    let count = settings.take(KEY, number(1..=i32::MAX as usize))?.unwrap_or(32);
    let limit = limits::MESSAGES_PER_PULL;
    if count > limit {
        settings.warnings.push(format!("{KEY} is {count}, and a pull gets {limit} messages at most"));
    }
    Ok(count.min(limit))
}

fn take_checks(settings: &mut Settings) -> Result<TransactionChecks> {
    let millis = |text: &str| number(1..=86_400_000)(text).map(Duration::from_millis);
    Ok(TransactionChecks {
        first_after: settings.take("transactionTimeOut", millis)?.unwrap_or(Duration::from_secs(6)),
        interval: settings.take("transactionCheckInterval", millis)?.unwrap_or(Duration::from_secs(60)),
        max: settings.take("transactionCheckMax", number(1..=1_000_000))?.unwrap_or(15),
    })
}

fn take_retention(settings: &mut Settings) -> Result<RetentionSettings> {
    let hours_kept = settings.take("fileReservedTime", number(0.0001..=876_000.0))?.unwrap_or(72.0_f64);
    let hours = settings.take("deleteWhen", |text| match text {
        "*" => Ok((1 << 24) - 1),
        _ => text.split_terminator(';').try_fold(0, |hours, hour| {
            let hour = number(0..=23)(hour.trim()).context("list hours with ; between them, or write *")?;
            Ok(hours | 1u32 << hour)
        }),
    })?;
    Ok(RetentionSettings {
        keep: Duration::from_secs_f64(hours_kept * 3600.0),
        hours: hours.unwrap_or(1 << 4),
        max_used_percent: settings.take("diskMaxUsedSpaceRatio", number(1..=100))?.unwrap_or(75),
    })
}
