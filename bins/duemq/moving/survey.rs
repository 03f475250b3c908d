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
use duemq::wire::properties::{
    DELAY, DELAY_MILLIS, DELAY_SECONDS, DELIVER_MILLIS, REAL_QUEUE, REAL_TOPIC, UNIQUE_KEY,
};
use duemq::wire::{HALF_TOPIC, SCHEDULE_TOPIC, TIMER_TOPIC};
use indicatif::ProgressBar;
use roaring::RoaringTreemap;
use twox_hash::XxHash3_64;

use super::catalogue::{Catalogue, OffsetTable, TRANSACTION_GROUP};

/// The due time of a timer, rounded down to RocketMQ's precision.
pub const TIMER_OUT: &str = "TIMER_OUT_MS";
const COARSEST_PRECISION_MILLIS: i64 = 1000;
const RECALLED_KEY: &str = "TIMER_DEL_UNIQKEY";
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
            let real_topic = || {
                message
                    .property(REAL_TOPIC)
                    .with_context(|| format!("the parked message at position {position} names no topic"))
            };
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
                TIMER_TOPIC if message.property(RECALLED_KEY).is_some() => {
                    let key = message.property(RECALLED_KEY).unwrap_or_default();
                    let id = key
                        .strip_prefix(real_topic()?)
                        .and_then(|rest| rest.strip_prefix('+'))
                        .unwrap_or(key);
                    recalled.insert(timer_identity(real_topic()?, id, &message));
                    return Ok(());
                }
                TIMER_TOPIC => Some((Lane::TIMER, timer_due(&message)?)),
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
            let identity = identity(if waits.is_some() { real_topic()? } else { topic }, &message);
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
                if !self.catalogue.topics.contains_key(real_topic()?) {
                    topics_of.insert(position, real_topic()?.to_string());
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
        halves.remove_range(..self.catalogue.offset(HALF_TOPIC, TRANSACTION_GROUP, 0));
        survey.open_transactions = (halves - settled).len();
        self.leave_out_consumed(&mut survey);
        Ok(survey)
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

/// What a parked message and its released copy have in common.
fn identity(topic: &str, message: &Received) -> u64 {
    let id =
        message.property(UNIQUE_KEY).map_or_else(|| crc32fast::hash(&message.body).to_string(), String::from);
    match message.property(DELAY).is_some_and(|level| level != "0") {
        true => XxHash3_64::oneshot(
            format!("{topic} {id} {} {}", message.born_millis, message.reconsume_times).as_bytes(),
        ),
        false => timer_identity(topic, &id, message),
    }
}

fn timer_identity(topic: &str, id: &str, message: &Received) -> u64 {
    XxHash3_64::oneshot(format!("{topic} {id} {:?}", message.property(TIMER_OUT)).as_bytes())
}

/// The time that the producer asked for, which RocketMQ has rounded down.
fn timer_due(message: &Received) -> Result<Time> {
    let number = |name| message.property(name).and_then(|text| text.parse::<i64>().ok());
    let rounded = number(TIMER_OUT)
        .with_context(|| format!("the timer at position {} has no due time", message.position))?;
    let delay = number(DELAY_SECONDS).map(|seconds| seconds.saturating_mul(1000)).or(number(DELAY_MILLIS));
    let asked = delay
        .map(|delay| message.store_millis.saturating_add(delay).saturating_add(1))
        .or(number(DELIVER_MILLIS));
    let latest = rounded.saturating_add(COARSEST_PRECISION_MILLIS + 1);
    Ok(Time::from_millis(asked.unwrap_or(latest).clamp(rounded, latest)))
}

pub fn real_queue(message: &Received) -> Result<(&str, u16)> {
    let queue = message.property(REAL_QUEUE).and_then(|text| text.parse().ok());
    message
        .property(REAL_TOPIC)
        .zip(queue)
        .with_context(|| format!("the parked message at position {} names no queue", message.position))
}
