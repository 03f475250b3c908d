//! The files of a stopped RocketMQ store. Nothing here opens one for writing.

mod commit_log;
mod queue_index;
mod timer_wheel;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use duemq_remoting::fastjson;
use duemq_store::if_found;
use serde::Deserialize;
use serde::de::IgnoredAny;

pub use commit_log::{CommitLog, GIVE_EVERY_DIRECTORY, LogEnd};
pub use queue_index::{Entry, QueueIndex, QueueName};
pub use timer_wheel::TimerWheel;

use super::catalogue::{Catalogue, OffsetTable};

const LIGHT_QUEUE_PREFIX: &str = "%LMQ%";

pub struct OldStore {
    pub root: PathBuf,
    pub log: CommitLog,
    pub catalogue: Catalogue,
    /// By level, the offset of the next message that RocketMQ would release.
    pub released: BTreeMap<u8, u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StaticTopics {
    topic_queue_mapping_info_map: BTreeMap<String, IgnoredAny>,
}

impl OldStore {
    /// Without `log_directories`, the log is in its default place.
    pub fn open(root: &Path, log_directories: &[PathBuf]) -> Result<OldStore> {
        let place = root.display();
        ensure!(
            !root.join("abort").exists(),
            "the broker of {place} is running, or has crashed: start it if need be, and stop it with `mqshutdown broker` or SIGTERM"
        );
        let topics = read_config(root, "topics.json")?.with_context(|| {
            format!("{place} has no config/topics.json: give RocketMQ's storePathRootDir; a store in RocksDB is not supported")
        })?;
        let log = match log_directories {
            [] => CommitLog::open(&[root.join("commitlog")])?,
            given => CommitLog::open(given)?,
        };
        let indexed: BTreeSet<_> =
            queue_index::list(root)?.into_iter().map(|found| found.name.topic).collect();
        refuse_unsupported(root, &indexed)?;
        let offsets =
            |name| read_config(root, name).map(|bytes| bytes.unwrap_or(br#"{"offsetTable":{}}"#.into()));
        let mut catalogue = Catalogue::parse(
            &topics,
            &read_config(root, "subscriptionGroup.json")?.unwrap_or(b"{}".into()),
            &offsets("consumerOffset.json")?,
            &indexed,
        )?;
        catalogue.add_retry_topics_of_pop_groups();
        let released = fastjson::from_slice::<OffsetTable<_, _>>(&offsets("delayOffset.json")?)
            .context("cannot read config/delayOffset.json")?
            .offset_table;
        Ok(OldStore { root: root.into(), log, catalogue, released })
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

/// Like RocketMQ, it takes the previous version of a file that is missing or empty.
fn read_config(root: &Path, name: &str) -> Result<Option<Vec<u8>>> {
    for name in [name.to_string(), format!("{name}.bak")] {
        let bytes = read_file(&root.join("config").join(name))?;
        if !bytes.is_empty() {
            return Ok(Some(bytes));
        }
    }
    Ok(None)
}

/// A file that is missing reads as empty.
fn read_file(path: &Path) -> Result<Vec<u8>> {
    Ok(if_found(fs::read(path)).with_context(|| cannot_read(path))?.unwrap_or_default())
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

/// The name and path of each entry. A directory that is missing has none.
fn entries_of(directory: &Path) -> Result<Vec<(String, PathBuf)>> {
    let listing = if_found(fs::read_dir(directory)).with_context(|| cannot_read(directory))?;
    let mut entries = Vec::new();
    for entry in listing.into_iter().flatten() {
        let entry = entry.with_context(|| cannot_read(directory))?;
        entries.push((entry.file_name().to_string_lossy().into_owned(), entry.path()));
    }
    Ok(entries)
}

/// One of the files that together hold a log or an index. It is named by `base`, the offset of its first byte.
struct Part {
    base: u64,
    len: u64,
    path: PathBuf,
}

impl Part {
    /// In order, and without those that are empty.
    fn all_in(directory: &Path) -> Result<Vec<Part>> {
        let mut parts = Vec::new();
        for (name, path) in entries_of(directory)? {
            let Ok(base) = name.parse() else { continue };
            let len = path.metadata().with_context(|| cannot_read(&path))?.len();
            if len > 0 {
                parts.push(Part { base, len, path });
            }
        }
        parts.sort_by_key(|part| part.base);
        Ok(parts)
    }

    fn end(&self) -> u64 {
        self.base.saturating_add(self.len)
    }
}
