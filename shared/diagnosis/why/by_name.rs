//! Finds the messages that have a word as their id or as a key, in many topics at once and a page at a time.
//!
//! The cost is bounded however many messages there are: two seeks in each file of the key index for each
//! topic, `MESSAGES_EXAMINED_MAX` reads, and a scan of up to `UNINDEXED_RECORDS_MAX` records.

use std::collections::{BinaryHeap, VecDeque};
use std::io;

use duemq_model::keys::{self, KeyHash, KeyedPosition};
use duemq_model::record::{Message, Record};
use duemq_model::units::{Position, TopicId};
use duemq_store::index::ReadMode;
use duemq_store::log::Log;
use duemq_store::sorted::RunSet;
use rustc_hash::FxHashSet;

use crate::view::UNINDEXED_RECORDS_MAX;

/// A page ends after this many messages with the name, even if too few of them were wanted to fill it.
const MESSAGES_EXAMINED_MAX: usize = 10_000;

/// One page of a search for a name.
pub struct NameSearch<'a> {
    /// A client's id of a message, or a business key.
    pub word: &'a str,
    /// The topics in which the word counts as a key. An id counts in all.
    pub topics: Vec<TopicId>,
    /// Only messages before this position are found. The first page has none.
    pub before: Option<Position>,
    pub count_max: usize,
}

/// The messages that a `NameSearch` has found.
#[derive(Default)]
pub struct NamedMessages<'a> {
    /// The newest come first.
    pub messages: Vec<(Position, Message<'a>)>,
    /// The `before` of the next page, if there may be one.
    pub next: Option<Position>,
    /// Whether the index is so far behind that the newest part of the log was not searched.
    pub is_incomplete: bool,
}

/// The newest entry with one hash in one file of the index that has not been examined.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct IndexHead {
    position: Position,
    hash: KeyHash,
    run: usize,
}

impl NameSearch<'_> {
    /// Finds the newest messages with the name, among those that are `wanted`.
    pub fn run<'a>(&self, log: &'a Log, wanted: impl Fn(&Message) -> bool) -> NamedMessages<'a> {
        let search_with = |index: &RunSet<KeyedPosition>| self.run_with(log, index, &wanted);
        // A damaged index counts as an empty one, which leaves all of the log to the scan.
        let index = RunSet::default().reopened(log);
        index
            .and_then(|index| search_with(&index))
            .or_else(|_| search_with(&RunSet::default()))
            .unwrap_or_default()
    }

    fn run_with<'a>(
        &self,
        log: &'a Log,
        index: &RunSet<KeyedPosition>,
        wanted: impl Fn(&Message) -> bool,
    ) -> io::Result<NamedMessages<'a>> {
        let hashes = self.hashes(log);
        let mut before = self.before.unwrap_or(Position(u64::MAX));
        let (mut unindexed, is_incomplete) = scan_unindexed(log, index.covered(), before, &hashes);
        let mut heads = BinaryHeap::new();
        for &hash in &hashes {
            for run in 0..index.runs.len() {
                heads.extend(newest_before(index, run, hash, before)?);
            }
        }

        let mut found = NamedMessages { is_incomplete, ..NamedMessages::default() };
        for _ in 0..MESSAGES_EXAMINED_MAX {
            let position = if let Some(position) = unindexed.pop_back() {
                position
            } else if let Some(IndexHead { position, hash, run }) = heads.pop() {
                heads.extend(newest_before(index, run, hash, position)?);
                position
            } else {
                return Ok(found);
            };
            // A message comes up twice if its id is also its key.
            if position >= before {
                continue;
            }
            if let Some(Record::Message(message)) = log.read(position).map(|stored| stored.record)
                && wanted(&message)
            {
                if found.messages.len() == self.count_max {
                    break;
                }
                found.messages.push((position, message));
            }
            before = position;
        }
        Ok(NamedMessages { next: Some(before), ..found })
    }

    /// The word's hashes as an id and as a key, for messages with a delay and without.
    fn hashes(&self, log: &Log) -> FxHashSet<KeyHash> {
        let secret = log.store().secret;
        let spellings = [self.word.into(), self.word.to_uppercase(), self.word.to_lowercase()];
        let as_id = spellings.iter().map(|id| keys::of_id(secret, id));
        let as_key = self.topics.iter().map(|&topic| keys::of_key(secret, topic, self.word));
        as_id.chain(as_key).flat_map(|hash| [hash, keys::undelayed(hash)]).collect()
    }
}

fn newest_before(
    index: &RunSet<KeyedPosition>,
    run: usize,
    hash: KeyHash,
    before: Position,
) -> io::Result<Option<IndexHead>> {
    let Some(newest) = before.0.checked_sub(1) else { return Ok(None) };
    // Among the entries with one hash, the index has the newest first.
    let entry = index.runs[run].from((hash, !newest), ReadMode::Wait).next().transpose()?;
    Ok(entry.filter(|entry| entry.name == hash).map(|entry| IndexHead {
        position: entry.position,
        hash,
        run,
    }))
}

/// The last records from `start` up to `before` that have any of the hashes, and whether the scan gave up.
fn scan_unindexed(
    log: &Log,
    start: Position,
    before: Position,
    hashes: &FxHashSet<KeyHash>,
) -> (VecDeque<Position>, bool) {
    let mut positions = VecDeque::new();
    let mut records = log.scan(start).records().take_while(|stored| stored.position < before);
    for stored in records.by_ref().take(UNINDEXED_RECORDS_MAX) {
        let mut has_name = false;
        keys::for_each_hash(log.store().secret, &stored.record, |hash| has_name |= hashes.contains(&hash));
        if has_name {
            if positions.len() == MESSAGES_EXAMINED_MAX {
                positions.pop_front();
            }
            positions.push_back(stored.position);
        }
    }
    (positions, records.next().is_some())
}
