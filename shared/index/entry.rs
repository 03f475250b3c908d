use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::{Index, IndexId};
use crate::log::codec::{Field, get, stored_as_fields};
use crate::log::{Placement, Record, Stored};
use crate::units::{Position, Queue, Time};

const PAGE: usize = 4096;

/// All that a release needs to know of a message, and all that a filter needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub position: Position,
    /// In a lane, when the message is due. In a queue, when it got there.
    pub time: Time,
    pub queue: Queue,
    pub tag_hash: i32,
    pages: u16,
}
stored_as_fields!(Entry { position, time, queue, tag_hash, pages });

impl Entry {
    pub const LEN: usize = 32;
    const CHECKED: usize = Entry::LEN - 4;

    /// The entry that a record calls for, with its index and offset.
    pub fn of(stored: &Stored) -> Option<(IndexId, u64, Entry)> {
        let (index, offset, time, queue, tag_hash) = match &stored.record {
            Record::Message(m) => match m.placement {
                Placement::Queued { offset } => {
                    (IndexId::Queue(m.queue), offset, m.stored, m.queue, m.tag_hash)
                }
                Placement::Parked { ticket, due } => {
                    (IndexId::Lane(ticket.lane), ticket.offset, due, m.queue, m.tag_hash)
                }
            },
            Record::Release(r) => (IndexId::Queue(r.queue), r.offset, r.time, r.queue, r.tag_hash),
            _ => return None,
        };
        let pages = stored.bytes.len().div_ceil(PAGE) as u16;
        Some((index, offset, Entry { position: stored.position, time, queue, tag_hash, pages }))
    }

    /// Stands for a record that the log no longer has. `time` keeps the index in order.
    pub fn gap(time: Time) -> Entry {
        Entry { time, ..Entry::default() }
    }

    pub fn is_gap(&self) -> bool {
        self.position == Position::default()
    }

    /// The record's size, rounded up.
    pub fn size(&self) -> usize {
        usize::from(self.pages) * PAGE
    }

    pub fn encode(&self, index: &Index, offset: u64, out: &mut Vec<u8>) {
        self.put(out);
        check(&out[out.len() - Entry::CHECKED..], index, offset).put(out);
    }

    pub(super) fn decode(bytes: &[u8; Entry::LEN], index: &Index, offset: u64) -> Option<Entry> {
        let (mut fields, mut stored_check) = bytes.split_at(Entry::CHECKED);
        if get::<u32>(&mut stored_check)? != check(fields, index, offset) {
            return None;
        }
        get(&mut fields)
    }
}

/// Never zero, which is what a hole in the file reads as.
fn check(fields: &[u8], index: &Index, offset: u64) -> u32 {
    let identity = match index.id {
        IndexId::Lane(lane) => u64::from(lane.0),
        IndexId::Queue(queue) => u64::from(queue.topic.0) << 32 | u64::from(queue.id) << 8,
    };
    let seed = index.store.secret.0 ^ XxHash3_64::oneshot_with_seed(identity, &offset.to_le_bytes());
    (XxHash3_64::oneshot_with_seed(seed, fields) as u32).max(1)
}
