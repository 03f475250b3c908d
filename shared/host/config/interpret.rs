//! From the keys of a file to a `Config`, with the defaults.

use std::env;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use duemq_model::limits;
use duemq_model::maintenance::ScrubSettings;
use duemq_model::retention::RetentionSettings;
use duemq_model::segment::SegmentHeader;
use duemq_model::settings::Quotas;
use duemq_model::units::{GIB, KIB, MIB};
use duemq_store::Layout;

use super::file::Settings;
use super::values::{boolean, choice, millis, name, number, path, seconds, size};
use super::{
    Config, ConsoleSettings, DirtyBudget, Flush, GatewaySettings, LevelOverflow, Network, Replication,
    Resolved, SYSTEM_FILE, Security, TransactionChecks, foreign,
};

const SYSTEM_STORE: &str = "/var/lib/duemq";
const TEN_YEARS: Duration = Duration::from_secs(3653 * 86_400);

/// `file` is where the settings were read from, which is where relative paths start.
pub(super) fn interpret(
    mut settings: Settings,
    file: Option<&Path>,
    resolved: Option<&Resolved>,
) -> Result<Config> {
    foreign::refuse_unkept_promises(&mut settings)?;

    // RocketMQ's own listing of its settings has these with no value.
    for key in ["brokerIP1", "namesrvAddr", "storePathCommitLog"] {
        settings.ignore_if_empty(key);
    }
    let mut network = Network::take(&mut settings, resolved.map(|resolved| resolved.address))?;
    let security = Security::take(&mut settings, file)?;
    let console = ConsoleSettings::take(&mut settings, &network)?;
    let replication = Replication::take(&mut settings, &network, &security, file)?;
    network.has_replicas = replication.ships;
    let flush = choice(&[("SYNC_FLUSH", Flush::Sync), ("ASYNC_FLUSH", Flush::Async)]);
    let overflow = choice(&[("clamp", LevelOverflow::Clamp), ("reject", LevelOverflow::Reject)]);
    let delay = seconds(1..=limits::MAX_DELAY.as_secs());
    Ok(Config {
        cluster_name: settings.take("brokerClusterName", name)?.unwrap_or_else(|| "DefaultCluster".into()),
        broker_name: settings.take("brokerName", name)?.unwrap_or_else(|| "duemq".into()),
        gateway: GatewaySettings::take(&mut settings, &network, &console)?,
        console,
        replication,
        network,
        security,
        store: take_layout(&mut settings, file, resolved)?,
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
        io_threads: settings.take("ioThreads", number(0..=64))?.unwrap_or_else(default_io_threads),
        levels: settings.take("messageDelayLevel", |text| Ok(text.parse()?))?.unwrap_or_default(),
        overflow: settings.take("delayLevelOverflow", overflow)?.unwrap_or(LevelOverflow::Reject),
        longest_timer: settings.take("timerMaxDelaySec", &delay)?.unwrap_or(TEN_YEARS),
        dedup_window: settings.take("dedupWindowSeconds", &delay)?.unwrap_or(Duration::from_secs(86_400)),
        watchdog: settings.take("watchdogSeconds", seconds(2..=86_400))?.unwrap_or(Duration::from_secs(30)),
        retention: take_retention(&mut settings)?,
        quotas: take_quotas(&mut settings)?,
        scrub: take_scrub(&mut settings)?,
        min_free_bytes: settings.take("diskMinFreeBytes", size(MIB..=1024 * GIB))?,
        max_clock_step: settings.take("maxClockStepSeconds", &delay)?.unwrap_or(Duration::from_secs(60)),
        ingest_dirty: DirtyBudget::take(&mut settings, "ingest.dirtyBytes", "ingest.dirtyRatio")?,
        dispatcher_dirty: DirtyBudget::take(&mut settings, "dispatcher.dirtyBytes", "dispatcher.dirtyRatio")?,
        warnings: settings.finish()?,
    })
}

fn take_layout(settings: &mut Settings, file: Option<&Path>, resolved: Option<&Resolved>) -> Result<Layout> {
    let directory = path(file);
    let root = match settings.take("storePathRootDir", &directory)? {
        Some(root) => root,
        None if let Some(resolved) = resolved => resolved.store_root.clone(),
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

/// RocketMQ takes any count, and a pull may always get fewer messages. So a count above the limit is lowered,
/// not refused.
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
    let up_to_a_day = millis(1..=86_400_000);
    Ok(TransactionChecks {
        first_after: settings.take("transactionTimeOut", &up_to_a_day)?.unwrap_or(Duration::from_secs(6)),
        interval: settings.take("transactionCheckInterval", &up_to_a_day)?.unwrap_or(Duration::from_secs(60)),
        max: settings.take("transactionCheckMax", number(1..=1_000_000))?.unwrap_or(15),
    })
}

fn take_retention(settings: &mut Settings) -> Result<RetentionSettings> {
    let hours_kept = settings.take("fileReservedTime", number(0.0001..=876_000.0))?.unwrap_or(72.0_f64);
    let hours = settings.take("deleteWhen", parse_hours)?;
    Ok(RetentionSettings {
        keep: Duration::from_secs_f64(hours_kept * 3600.0),
        hours: hours.unwrap_or(1 << 4),
        max_used_percent: settings.take("diskMaxUsedSpaceRatio", number(1..=100))?.unwrap_or(75),
    })
}

/// Each is 0 for no limit.
fn take_quotas(settings: &mut Settings) -> Result<Quotas> {
    let if_limited = |value: Option<u64>| value.filter(|&value| value > 0);
    let count = number(0..=limits::QUOTA);
    let max_delay_seconds = settings.take("topicMaxDelaySeconds", number(0..=limits::MAX_DELAY.as_secs()))?;
    Ok(Quotas {
        max_pending: if_limited(settings.take("topicMaxPendingMessages", &count)?),
        max_bytes: if_limited(settings.take("topicMaxBytes", size(0..=limits::QUOTA))?),
        max_delay_ms: if_limited(max_delay_seconds).map(|seconds| seconds * 1000),
        max_sends_per_second: if_limited(settings.take("topicMaxSendsPerSecond", &count)?),
    })
}

fn take_scrub(settings: &mut Settings) -> Result<ScrubSettings> {
    let default = ScrubSettings::default();
    Ok(ScrubSettings {
        bytes_per_second: settings
            .take("scrubBytesPerSecond", size(0..=GIB))?
            .unwrap_or(default.bytes_per_second),
        interval: settings.take("scrubIntervalSeconds", seconds(0..=31_536_000))?.unwrap_or(default.interval),
    })
}

/// Hours of the day, as a bit for each.
fn parse_hours(text: &str) -> Result<u32> {
    if text == "*" {
        return Ok((1 << 24) - 1);
    }
    let mut hours = 0;
    for hour in text.split_terminator(';') {
        let hour: u32 = number(0..=23)(hour.trim()).context("list hours with ; between them, or write *")?;
        hours |= 1 << hour;
    }
    Ok(hours)
}

/// Two cores are left to ingest's main thread and the dispatcher.
/// Half of the remaining ones are left to the other processes and the kernel.
fn default_io_threads() -> usize {
    /// Further threads would only wait for the main one.
    const MAX_BY_DEFAULT: usize = 8;
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    (cores.saturating_sub(2) / 2).min(MAX_BY_DEFAULT)
}
