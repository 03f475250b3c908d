//! RocketMQ's consume queues: for each queue, the positions of its messages in the log.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::{self, Debug};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result};
use bytes::Buf;
use duemq_remoting::message::Received;

use super::files::{FilePart, cannot_read, entries_of};

/// Every queue holds this many entries in memory at once.
const ENTRIES_PER_READ: u64 = 64;
/// The size in the entries that fill a file up to the queue's first offset.
const FILLER_SIZE: i32 = i32::MAX;

/// One queue of RocketMQ, which knows topics only by name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueueName {
    pub topic: String,
    pub id: u16,
}

impl QueueName {
    /// The queue in which RocketMQ has stored `message`.
    pub fn of(message: &Received) -> QueueName {
        QueueName { topic: message.topic.clone(), id: message.queue }
    }
}

impl fmt::Display for QueueName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "queue {} of {}", self.id, self.topic)
    }
}

/// What the entries of a consume queue hold.
#[derive(Clone, Copy, PartialEq)]
enum ConsumeQueueFormat {
    /// Position, size and tag. An entry's place in the files is its offset.
    Simple,
    /// For `queue.type=BatchCQ`: the same, then store time, offset, number of messages and 8 more bytes.
    Batch,
}

impl ConsumeQueueFormat {
    fn directory(self) -> &'static str {
        match self {
            ConsumeQueueFormat::Simple => "consumequeue",
            ConsumeQueueFormat::Batch => "batchconsumequeue",
        }
    }

    fn entry_len(self) -> u64 {
        match self {
            ConsumeQueueFormat::Simple => 20,
            ConsumeQueueFormat::Batch => 46,
        }
    }

    /// `place` is the number of entries before this one, in files that exist or have expired.
    fn decode(self, mut bytes: &[u8], place: u64) -> ConsumeQueueEntry {
        let position = bytes.get_u64();
        let size = bytes.get_i32();
        let tag = bytes.get_i64();
        if self == ConsumeQueueFormat::Simple {
            return ConsumeQueueEntry { position, size, tag, offset: place, messages: 1 };
        }
        let _store_millis = bytes.get_i64();
        ConsumeQueueEntry { position, size, tag, offset: bytes.get_u64(), messages: bytes.get_u16() }
    }
}

/// The entry of one record in a consume queue.
#[derive(Clone, Copy)]
pub struct ConsumeQueueEntry {
    pub position: u64,
    /// The record's length, which is zero in the unused rest of a file.
    size: i32,
    /// The hash of the message's tag, or in the queue of a level, its due time.
    pub tag: i64,
    pub offset: u64,
    /// How many offsets the record takes, which is more than one for a batch that was stored whole.
    messages: u16,
}

impl ConsumeQueueEntry {
    /// The offset of the entry after this one.
    pub fn next_offset(&self) -> u64 {
        self.offset.saturating_add(self.messages.into())
    }
}

/// The files of one consume queue.
pub(super) struct ConsumeQueueFiles {
    pub name: QueueName,
    format: ConsumeQueueFormat,
    parts: Vec<FilePart>,
}

/// Every queue that has an index.
pub(super) fn list(root: &Path) -> Result<Vec<ConsumeQueueFiles>> {
    let mut found = Vec::new();
    for format in [ConsumeQueueFormat::Simple, ConsumeQueueFormat::Batch] {
        let topics = entries_of(&root.join(format.directory()))?;
        for (topic, directory) in topics.into_iter().filter(|(_, path)| path.is_dir()) {
            for (name, directory) in entries_of(&directory)? {
                let Ok(id) = name.parse() else { continue };
                let parts = FilePart::all_in(&directory)?;
                if !parts.is_empty() {
                    found.push(ConsumeQueueFiles {
                        name: QueueName { topic: topic.clone(), id },
                        format,
                        parts,
                    });
                }
            }
        }
    }
    Ok(found)
}

impl ConsumeQueueFiles {
    /// Up to `count` entries, after skipping `skipped` of those in the files.
    fn read(&self, mut skipped: u64, count: u64) -> Result<VecDeque<ConsumeQueueEntry>> {
        let entry_len = self.format.entry_len();
        for part in &self.parts {
            let held = part.len / entry_len;
            if skipped >= held {
                skipped -= held;
                continue;
            }
            let mut bytes = vec![0; (count.min(held - skipped) * entry_len) as usize];
            File::open(&part.path)
                .and_then(|file| file.read_exact_at(&mut bytes, skipped * entry_len))
                .with_context(|| cannot_read(&part.path))?;
            let entries = bytes.chunks(entry_len as usize).zip(part.base / entry_len + skipped..);
            return Ok(entries.map(|(bytes, place)| self.format.decode(bytes, place)).collect());
        }
        Ok(VecDeque::new())
    }

    fn entry(&self, skipped: u64) -> Result<ConsumeQueueEntry> {
        self.read(skipped, 1)?.pop_front().with_context(|| format!("the index of {} has shrunk", self.name))
    }

    /// The first entry in `range` of which `is_before` is false, by binary search.
    fn partition_point(
        &self,
        mut range: Range<u64>,
        is_before: impl Fn(&ConsumeQueueEntry) -> bool,
    ) -> Result<u64> {
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            if is_before(&self.entry(middle)?) {
                range.start = middle + 1;
            } else {
                range.end = middle;
            }
        }
        Ok(range.start)
    }
}

/// Gives the entries of one queue in order, from the start of the log on.
pub struct ConsumeQueue {
    files: ConsumeQueueFiles,
    buffer: VecDeque<ConsumeQueueEntry>,
    /// The entries of the files that come after the buffer.
    unread: Range<u64>,
    /// The offsets of the entries that point before the log's first file.
    pub expired: Range<u64>,
}

impl ConsumeQueue {
    /// Opens every queue that has an entry, in the topics that are `wanted`.
    pub fn open_all(
        root: &Path,
        log_start: u64,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<BTreeMap<QueueName, ConsumeQueue>> {
        let mut indexes = BTreeMap::new();
        for files in list(root)?.into_iter().filter(|files| wanted(&files.name.topic)) {
            let capacity = files.parts.iter().map(|part| part.len / files.format.entry_len()).sum();
            let end = files.partition_point(0..capacity, |entry| entry.size > 0)?;
            let first = files.partition_point(0..end, |entry| entry.size == FILLER_SIZE)?;
            if first == end {
                continue;
            }
            let first_in_log = files.partition_point(first..end, |entry| entry.position < log_start)?;
            let first_offset = files.entry(first)?.offset;
            let expired_end = if first_in_log > first {
                files.entry(first_in_log - 1)?.next_offset()
            } else {
                first_offset
            };
            let name = files.name.clone();
            let expired = first_offset..expired_end;
            indexes.insert(
                name,
                ConsumeQueue { files, buffer: VecDeque::new(), unread: first_in_log..end, expired },
            );
        }
        Ok(indexes)
    }

    /// The next entry, which stays the next until `advance`.
    pub fn peek(&mut self) -> Result<Option<ConsumeQueueEntry>> {
        if self.buffer.is_empty() && !self.unread.is_empty() {
            let count = ENTRIES_PER_READ.min(self.unread.end - self.unread.start);
            self.buffer = self.files.read(self.unread.start, count)?;
            self.unread.start += self.buffer.len() as u64;
        }
        Ok(self.buffer.front().copied())
    }

    /// Goes past the entry that `peek` gave.
    pub fn advance(&mut self) {
        self.buffer.pop_front();
    }

    /// How many entries `advance` has not gone past.
    pub fn entries_left(&self) -> u64 {
        self.buffer.len() as u64 + (self.unread.end - self.unread.start)
    }
}
