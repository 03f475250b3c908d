//! The entries of the indexes, which lead from an offset in a queue or lane to a record in the log.

use std::fmt;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use crate::lane::{Lane, Ticket};
use crate::record::codec::{Field, get, stored_as_fields};
use crate::record::{Message, Placement, Record, RecordSize, Release, Stored};
use crate::segment::StoreSecret;
use crate::units::{Position, Queue, Time};

/// Names an index: each queue and each lane has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum IndexId {
    Queue(Queue),
    Lane(Lane),
}

/// This is also the name of the index's directory.
impl fmt::Display for IndexId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            IndexId::Queue(queue) => write!(f, "topic-{}-queue-{}", queue.topic.0, queue.id),
            IndexId::Lane(lane) => write!(f, "lane-{lane}"),
        }
    }
}

/// One entry of an index: all that a release or a tag filter needs to know of a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub position: Position,
    /// In a lane, when the message is due. In a queue, when it got there.
    pub time: Time,
    pub queue: Queue,
    pub tag_hash: i32,
    /// The size of the message's record.
    pub size: RecordSize,
}
stored_as_fields!(Entry { position, time, queue, tag_hash, size });

impl Entry {
    /// The length of an entry in an index file, with its checksum.
    pub const LEN: usize = 32;
    const FIELDS_LEN: usize = Entry::LEN - 4;

    /// The entry that a record calls for, with its index and offset.
    pub fn of(stored: &Stored) -> Option<(IndexId, u64, Entry)> {
        let position = stored.position;
        match stored.record {
            Record::Message(Message {
                placement: Placement::Queued { offset },
                stored: time,
                queue,
                tag_hash,
                ..
            }) => {
                let size = RecordSize::of(stored.bytes.len());
                Some((IndexId::Queue(queue), offset, Entry { position, time, queue, tag_hash, size }))
            }
            Record::Release(Release { offset, time, queue, tag_hash, size, .. }) => {
                Some((IndexId::Queue(queue), offset, Entry { position, time, queue, tag_hash, size }))
            }
            _ => {
                let Parked { ticket, entry } = Parked::of(stored)?;
                Some((IndexId::Lane(ticket.lane), ticket.offset, entry))
            }
        }
    }

    /// An entry for a record that the log no longer has. `time` keeps the index in order.
    pub fn gap(time: Time) -> Entry {
        Entry { time, ..Entry::default() }
    }

    /// Whether the entry leads to no record.
    #[inline]
    pub fn is_gap(&self) -> bool {
        self.position == Position::default()
    }

    /// Appends the stored form, which is valid only at this offset of this index.
    pub fn encode(&self, secret: StoreSecret, index: IndexId, offset: u64, out: &mut Vec<u8>) {
        self.put(out);
        checksum(&out[out.len() - Entry::FIELDS_LEN..], secret, index, offset).put(out);
    }

    /// `None` if the entry is damaged or was never written.
    pub fn decode(
        bytes: &[u8; Entry::LEN],
        secret: StoreSecret,
        index: IndexId,
        offset: u64,
    ) -> Option<Entry> {
        let (mut fields, mut stored_checksum) = bytes.split_at(Entry::FIELDS_LEN);
        if get::<u32>(&mut stored_checksum)? != checksum(fields, secret, index, offset) {
            return None;
        }
        get(&mut fields)
    }
}

/// A ticket, and the parked message that it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parked {
    pub ticket: Ticket,
    pub entry: Entry,
}
stored_as_fields!(Parked { ticket, entry });

impl Parked {
    /// `len` is the length of the message's record.
    pub fn new(
        ticket: Ticket,
        position: Position,
        due: Time,
        queue: Queue,
        tag_hash: i32,
        len: usize,
    ) -> Parked {
        Parked { ticket, entry: Entry { position, time: due, queue, tag_hash, size: RecordSize::of(len) } }
    }

    /// The ticket that a record opens.
    pub fn of(stored: &Stored) -> Option<Parked> {
        Parked::opened_by(&stored.record, stored.position, stored.bytes.len())
    }

    /// As `of`, for a record of `len` bytes that is about to be stored at `position`.
    pub fn opened_by(record: &Record, position: Position, len: usize) -> Option<Parked> {
        match *record {
            Record::Message(Message {
                placement: Placement::Parked { ticket, due },
                queue,
                tag_hash,
                ..
            }) => Some(Parked::new(ticket, position, due, queue, tag_hash, len)),
            Record::Move { to, .. } => Some(to),
            _ => None,
        }
    }

    /// The same message under another ticket.
    pub fn moved(mut self, ticket: Ticket, due: Time) -> Parked {
        self.ticket = ticket;
        self.entry.time = due;
        self
    }
}

/// An entry's checksum is never zero, which is what a hole in the file reads as.
fn checksum(fields: &[u8], secret: StoreSecret, index: IndexId, offset: u64) -> u32 {
    let identity = match index {
        IndexId::Lane(lane) => u64::from(lane.0),
        IndexId::Queue(queue) => u64::from(queue.topic.0) << 32 | u64::from(queue.id) << 8,
    };
    let seed = secret.0 ^ XxHash3_64::oneshot_with_seed(identity, &offset.to_le_bytes());
    (XxHash3_64::oneshot_with_seed(seed, fields) as u32).max(1)
}
