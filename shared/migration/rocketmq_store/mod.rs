//! The files of a stopped RocketMQ store. Nothing here opens one for writing.

mod commit_log;
mod files;
mod queue_index;
mod timer_wheel;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use duemq_remoting::fastjson;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::metadata::{BrokerMetadata, OffsetTable};
use files::read_config;

pub use commit_log::{GIVE_EVERY_DIRECTORY, RocketMqLog, RocketMqLogEnd};
pub use queue_index::{ConsumeQueue, ConsumeQueueEntry, QueueName};
pub use timer_wheel::TimerWheel;

const LIGHT_QUEUE_PREFIX: &str = "%LMQ%";
/// What stands in for a file of offsets that RocketMQ has not written yet.
const NO_OFFSETS: &[u8] = br#"{"offsetTable":{}}"#;

/// The store of a RocketMQ broker that was stopped cleanly.
pub struct RocketMqStore {
    /// RocketMQ's `storePathRootDir`.
    pub root: PathBuf,
    pub log: RocketMqLog,
    pub metadata: BrokerMetadata,
    /// By level, the offset of the next message that RocketMQ would release.
    pub released: BTreeMap<u8, u64>,
}

/// The JSON of `topicQueueMapping.json`, of which only the topics' names matter.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StaticTopics {
    topic_queue_mapping_info_map: BTreeMap<String, IgnoredAny>,
}

impl RocketMqStore {
    /// Opens the store, unless it uses a feature that duemq lacks.
    ///
    /// Without `log_directories`, the log is in its default place.
    pub fn open(root: &Path, log_directories: &[PathBuf]) -> Result<RocketMqStore> {
        let place = root.display();
        ensure!(
            !root.join("abort").exists(),
            "the broker of {place} is running, or has crashed: start it if need be, \
             and stop it with `mqshutdown broker` or SIGTERM"
        );
        let Some(topics) = read_config(root, "topics.json")? else {
            bail!(
                "{place} has no config/topics.json: give RocketMQ's storePathRootDir; \
                 a store in RocksDB is not supported"
            );
        };
        let log = match log_directories {
            [] => RocketMqLog::open(&[root.join("commitlog")])?,
            given => RocketMqLog::open(given)?,
        };
        let indexed: BTreeSet<_> =
            queue_index::list(root)?.into_iter().map(|found| found.name.topic).collect();
        refuse_unsupported(root, &indexed)?;

        let groups = read_config(root, "subscriptionGroup.json")?.unwrap_or(b"{}".into());
        let offsets = read_config(root, "consumerOffset.json")?.unwrap_or(NO_OFFSETS.into());
        let mut metadata = BrokerMetadata::parse(&topics, &groups, &offsets, &indexed)?;
        metadata.add_retry_topics_of_pop_groups();

        let released = read_config(root, "delayOffset.json")?.unwrap_or(NO_OFFSETS.into());
        let released: OffsetTable<u8, u64> =
            fastjson::from_slice(&released).context("cannot read config/delayOffset.json")?;
        Ok(RocketMqStore { root: root.into(), log, metadata, released: released.offset_table })
    }
}

/// `indexed` are the topics that have had messages.
fn refuse_unsupported(root: &Path, indexed: &BTreeSet<String>) -> Result<()> {
    let place = root.display();
    let queues = root.join("consumequeue");
    ensure!(
        queues.exists() && !queues.join("CURRENT").exists() && !root.join("consumequeue_r").exists(),
        "{place} has no queues in files under consumequeue; a store in RocksDB is not supported"
    );
    ensure!(
        !root.join("kvStore").exists(),
        "{place} keeps what POP consumers have not acknowledged in RocksDB, which is not supported"
    );
    ensure!(
        !indexed.iter().any(|topic| topic.starts_with(LIGHT_QUEUE_PREFIX)),
        "{place} has light message queues ({LIGHT_QUEUE_PREFIX}), which are not supported"
    );
    let mapping = read_config(root, "topicQueueMapping.json")?.unwrap_or(b"{}".into());
    let mapping: StaticTopics =
        fastjson::from_slice(&mapping).context("cannot read config/topicQueueMapping.json")?;
    ensure!(
        mapping.topic_queue_mapping_info_map.is_empty(),
        "{place} has static topics, which are not supported"
    );
    Ok(())
}
