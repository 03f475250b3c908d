//! Reads a stopped RocketMQ store, to find what is unconsumed and what is pending. It opens nothing for writing.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use duemq::lane::Lane;
use duemq::limits;
use duemq::store::if_found;
use duemq::units::Time;
use duemq::wire::fastjson;
use duemq::wire::message::Received;
use duemq::wire::properties::DELAY;
use duemq::wire::{HALF_TOPIC, SCHEDULE_TOPIC, TIMER_TOPIC};
use indicatif::ProgressBar;
use roaring::RoaringTreemap;
use twox_hash::XxHash3_64;

use super::catalogue::{Catalogue, OffsetTable, ROCKSDB_HALF_TOPIC, TRANSACTION_GROUP};
use super::parked::{TIMER_OUT, Timer, identity, real_queue};

/// Its timers bring back the messages that POP consumers have not acknowledged.
const REVIVE_PREFIX: &str = "rmq_sys_REVIVE_LOG_";
const SETTLED_TOPIC: &str = "RMQ_SYS_TRANS_OP_HALF_TOPIC";
/// What follows the length of the padding at a file's end.
const PADDING_MAGIC: [u8; 4] = 0xCBD4_3194_u32.to_be_bytes();
const INNER_BATCH_FLAG: i32 = 0x80;
const QUEUE_ENTRY_LEN: u64 = 20;

/// Files that are each named by the offset of their first byte.
struct Chain(BTreeMap<u64, PathBuf>);

impl Chain {
    fn list(directory: &Path) -> Result<Chain> {
        let mut files = BTreeMap::new();
        for entry in if_found(fs::read_dir(directory))
            .with_context(|| format!("cannot read {}", directory.display()))?
            .into_iter()
            .flatten()
        {
            let entry = entry?;
            files.extend(
                entry
                    .file_name()
                    .to_str()
                    .and_then(|name| name.parse().ok())
                    .map(|base: u64| (base, entry.path())),
            );
        }
        Ok(Chain(files))
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> Option<()> {
        let (base, path) = self.0.range(..=offset).next_back()?;
        File::open(path).ok()?.read_exact_at(bytes, offset - base).ok()
    }
}

pub struct OldStore {
    root: PathBuf,
    log: Chain,
    pub catalogue: Catalogue,
    /// By level, the offset of the next message that RocketMQ would release.
    released: BTreeMap<u8, u64>,
}

#[derive(Default)]
pub struct Survey {
    /// It differs if the store has changed.
    pub fingerprint: u64,
    /// For each topic and queue, the offsets that are to be brought over. An empty range still says where the queue ends.
    pub queues: BTreeMap<(String, u16), std::ops::Range<u64>>,
    /// The position before which a queue's messages are those of an earlier topic with its name.
    pub restarts: BTreeMap<(String, u16), u64>,
    /// By position in RocketMQ's log.
    pub pending: BTreeMap<u64, (Lane, Time)>,
    pub open_transactions: u64,
    /// The topics that have been deleted, and how many pending messages they have.
    pub orphans: BTreeMap<String, u64>,
    /// The topics that have been deleted and made again, and how many messages went with that.
    pub deleted: BTreeMap<String, u64>,
}

impl OldStore {
    pub fn open(root: &Path, log: Option<&Path>) -> Result<OldStore> {
        let place = root.display();
        let read = |name: &str| {
            let path = root.join("config").join(name);
            if_found(fs::read(&path)).with_context(|| format!("cannot read {}", path.display()))
        };
        ensure!(
            !root.join("abort").exists(),
            "the broker of {place} is running, or has crashed: start it if need be, and stop it with `mqshutdown broker` or SIGTERM"
        );
        let topics = read("topics.json")?.with_context(|| format!("{place} has no config/topics.json: give RocketMQ's storePathRootDir; a store in RocksDB is not supported"))?;
        let offsets = |name| read(name).map(|bytes| bytes.unwrap_or(br#"{"offsetTable":{}}"#.into()));
        let catalogue = Catalogue::parse(
            &topics,
            &read("subscriptionGroup.json")?.unwrap_or(b"{}".into()),
            &offsets("consumerOffset.json")?,
        )?;
        let released = fastjson::from_slice::<OffsetTable<_, _>>(&offsets("delayOffset.json")?)
            .context("cannot read config/delayOffset.json")?
            .offset_table;
        let directory = log.map_or(root.join("commitlog"), PathBuf::from);
        let log = Chain::list(&directory)?;
        ensure!(
            !log.0.is_empty(),
            "there is no log in {}: give its directory with --commit-log",
            directory.display()
        );
        let queues = root.join("consumequeue");
        ensure!(
            queues.exists() && !queues.join("CURRENT").exists() && !root.join("consumequeue_r").exists(),
            "{place} has no queues in files under consumequeue; a store in RocksDB is not supported"
        );
        Ok(OldStore { root: root.into(), log, catalogue, released })
    }

    /// What `each_message` adds to a progress bar.
    pub fn bytes(&self) -> u64 {
        self.log.0.values().filter_map(|path| Some(path.metadata().ok()?.len())).sum()
    }

    /// From the position `from` on, each with the position after it.
    pub fn each_message(
        &self,
        from: u64,
        progress: &ProgressBar,
        mut take: impl FnMut(Received, u64) -> Result<()>,
    ) -> Result<()> {
        for (&base, path) in &self.log.0 {
            let map = File::open(path)
                .and_then(|file| duemq::sys::map::segment(&file))
                .with_context(|| format!("cannot read {}", path.display()))?;
            let (mut rest, before) =
                (map.get(from.saturating_sub(base) as usize..).unwrap_or_default(), progress.position());
            while rest.len() >= 8 && rest[..8] != [0; 8] && rest[4..8] != PADDING_MAGIC {
                let (position, len) = (
                    base + (map.len() - rest.len()) as u64,
                    u32::from_be_bytes(*rest.first_chunk().expect("it has 8")),
                );
                let damaged = || format!("{} is damaged at position {position}", path.display());
                let message = Received::decode(&mut rest.split_off(..len as usize).with_context(damaged)?)
                    .with_context(damaged)?;
                ensure!(message.position.0 == position, damaged());
                take(message, position + u64::from(len))?;
                progress.set_position(before + position - base);
            }
            progress.set_position(before + map.len() as u64);
        }
        Ok(())
    }

    /// RocketMQ's progress files can lag behind its log, so a parked message also counts as released if the log has its copy.
    pub fn survey(&self, progress: &ProgressBar) -> Result<Survey> {
        let mut survey = Survey::default();
        let (mut parked, mut topics_of) = (HashMap::<u64, VecDeque<u64>>::new(), HashMap::new());
        let (mut halves, mut settled, mut schedules) =
            (RoaringTreemap::new(), RoaringTreemap::new(), BTreeMap::new());
        let mut recalled = BTreeSet::new();
        self.each_message(0, progress, |message, end| {
            let (position, topic) = (message.position.0, message.topic.as_str());
            survey.fingerprint = XxHash3_64::oneshot_with_seed(end, &message.store_millis.to_le_bytes());
            let waits = match topic {
                HALF_TOPIC => {
                    halves.insert(message.offset);
                    return Ok(());
                }
                SETTLED_TOPIC => {
                    settled.extend(
                        String::from_utf8_lossy(&message.body)
                            .split(',')
                            .filter_map(|offset| offset.parse::<u64>().ok()),
                    );
                    return Ok(());
                }
                ROCKSDB_HALF_TOPIC => {
                    bail!("the store keeps transactions in RocksDB, which is not supported")
                }
                TIMER_TOPIC => match Timer::of(&message)? {
                    Timer::Set(_, due) => Some((Lane::TIMER, due)),
                    Timer::Recall(identity) => {
                        recalled.insert(identity);
                        return Ok(());
                    }
                },
                SCHEDULE_TOPIC => {
                    let level = u8::try_from(message.queue + 1)
                        .ok()
                        .map(Lane)
                        .filter(|lane| lane.is_level())
                        .context("a level is above 64")?;
                    if self.released.get(&level.0).is_some_and(|&next| message.offset < next) {
                        return Ok(());
                    }
                    Some((level, self.level_due(&message, &mut schedules)?))
                }
                _ => None,
            };
            let is_copy = waits.is_none()
                && (message.property(DELAY).is_some() || message.property(TIMER_OUT).is_some());
            // A timer that is far ahead is parked again every two days.
            let is_rolled = topic == TIMER_TOPIC && message.property("TIMER_ROLL_TIMES").is_some();
            let destination = if waits.is_some() { real_queue(&message)? } else { (topic, message.queue) };
            let identity = identity(destination, &message);
            if (is_copy || is_rolled)
                && let Some(twins) = parked.get_mut(&identity)
            {
                twins
                    .pop_front()
                    .map(|original| (survey.pending.remove(&original), topics_of.remove(&original)));
                if twins.is_empty() {
                    parked.remove(&identity);
                }
            }
            if let Some(waits) = waits {
                check_size(&message)?;
                parked.entry(identity).or_default().push_back(position);
                survey.pending.insert(position, waits);
                if !self.catalogue.topics.contains_key(destination.0) {
                    topics_of.insert(position, destination.0.to_string());
                }
            } else if self.catalogue.topics.contains_key(topic) {
                check_size(&message)?;
                let key = (message.topic, message.queue);
                let span = survey.queues.entry(key.clone()).or_insert(message.offset..message.offset);
                // A topic that was deleted and made again counts from zero again.
                if message.offset != span.end {
                    ensure!(
                        message.offset == 0,
                        "queue {} of {} jumps from offset {} to {}",
                        key.1,
                        key.0,
                        span.end,
                        message.offset
                    );
                    survey.restarts.insert(key, position);
                }
                *span =
                    if message.offset == span.end { span.start } else { message.offset }..message.offset + 1;
            }
            Ok(())
        })?;
        for position in recalled.iter().filter_map(|identity| parked.get(identity)).flatten() {
            survey.pending.remove(position);
        }
        for (position, topic) in topics_of {
            *survey.orphans.entry(topic).or_default() +=
                u64::from(survey.pending.remove(&position).is_some());
        }
        survey.orphans.retain(|_, count| *count > 0);
        ensure!(
            !survey.orphans.keys().any(|topic| topic.starts_with(REVIVE_PREFIX)),
            "POP consumers have messages in flight: stop them, and let RocketMQ run until those are visible again"
        );
        self.leave_out_deleted(&mut survey)?;
        halves.remove_range(..self.catalogue.offset(HALF_TOPIC, TRANSACTION_GROUP, 0));
        survey.open_transactions = (halves - settled).len();
        self.leave_out_consumed(&mut survey);
        Ok(survey)
    }

    /// The log keeps the messages of a topic that was deleted and made again. Only their index is gone.
    fn leave_out_deleted(&self, survey: &mut Survey) -> Result<()> {
        for ((topic, queue), span) in std::mem::take(&mut survey.queues) {
            let is_indexed = |kind: &str| {
                Chain::list(&self.root.join(kind).join(&topic).join(queue.to_string()))
                    .map(|chain| !chain.0.is_empty())
            };
            if is_indexed("consumequeue")? || is_indexed("batchconsumequeue")? {
                survey.queues.insert((topic, queue), span);
            } else {
                *survey.deleted.entry(topic).or_default() += span.end - span.start;
            }
        }
        Ok(())
    }

    fn leave_out_consumed(&self, survey: &mut Survey) {
        for (name, topic) in &self.catalogue.topics {
            for queue in 0..topic.queue_count() {
                let offsets: Vec<_> = self
                    .catalogue
                    .readers(name)
                    .map(|group| self.catalogue.offset(name, group, queue))
                    .collect();
                // Retention may have left none of the queue's messages.
                let furthest = offsets.iter().copied().max().unwrap_or(0);
                let span = survey.queues.entry((name.clone(), queue)).or_insert(furthest..furthest);
                span.start = offsets.into_iter().min().unwrap_or(0).clamp(span.start, span.end);
            }
        }
    }

    /// Only the level's index has it, as the table may have changed since the message was sent.
    fn level_due(&self, message: &Received, schedules: &mut BTreeMap<u16, Chain>) -> Result<Time> {
        let directory = self.root.join("consumequeue").join(SCHEDULE_TOPIC).join(message.queue.to_string());
        let chain = match schedules.entry(message.queue) {
            std::collections::btree_map::Entry::Occupied(known) => known.into_mut(),
            std::collections::btree_map::Entry::Vacant(place) => place.insert(Chain::list(&directory)?),
        };
        let mut entry = [0; QUEUE_ENTRY_LEN as usize];
        let found = chain
            .read(message.offset.saturating_mul(QUEUE_ENTRY_LEN), &mut entry)
            .filter(|()| entry[..8] == message.position.0.to_be_bytes());
        match found.map(|()| i64::from_be_bytes(*entry.last_chunk().expect("it has 20"))) {
            // RocketMQ rounds the time of arrival down to a millisecond.
            Some(due) if due >= message.store_millis => Ok(Time::from_millis(due).plus_millis(1)),
            _ => bail!(
                "{} lacks the due time of message {}; a store with enableConsumeQueueExt or in RocksDB is not supported",
                directory.display(),
                message.offset
            ),
        }
    }
}

fn check_size(message: &Received) -> Result<()> {
    let fits = message.body.len() <= limits::BODY
        && message.properties.len() <= limits::PROPERTIES
        && message.queue < limits::QUEUES_PER_TOPIC;
    ensure!(
        fits && message.sys_flag & INNER_BATCH_FLAG == 0,
        "the message at position {} of {} is beyond duemq's limits, or a batch that was stored whole",
        message.position,
        message.topic
    );
    Ok(())
}
