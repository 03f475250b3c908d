//! The stored form of each kind of record: its number, and the fields of its head.

use super::codec::{Field, get, put_if_some};
use super::{Message, Placement, Record, RecordSize, Release, frame};
use crate::state::Doubts;

/// The number of each kind of record. A number is never used again.
mod kind {
    pub const BATCH: u8 = 1;
    pub const SEAL: u8 = 2;
    pub const SNAPSHOT: u8 = 3;
    pub const QUEUED: u8 = 4;
    pub const PARKED: u8 = 5;
    pub const RELEASE: u8 = 6;
    pub const CLOSE: u8 = 7;
    pub const TOPIC: u8 = 8;
    pub const OFFSET: u8 = 9;
    pub const LEVELS: u8 = 10;
    pub const TRIM: u8 = 11;
    pub const CLOCK: u8 = 12;
    pub const MOVE: u8 = 13;
    pub const KEY_CLEARED: u8 = 14;
    pub const SWEEP: u8 = 15;
    pub const BRAKE: u8 = 16;
    pub const PAUSE: u8 = 17;
    pub const GROUP: u8 = 18;
    pub const DELETE_GROUP: u8 = 19;
    pub const SQL_FILTER: u8 = 20;
    pub const OPEN_TRANSACTION: u8 = 21;
    pub const SETTING: u8 = 22;
    pub const DELETE_TOPIC: u8 = 23;
    pub const TOPIC_DRAINED: u8 = 24;
    pub const TOMBSTONE: u8 = 25;
    pub const OFFSET_HISTORY_ENTRY: u8 = 26;
    pub const DELETE_OFFSETS: u8 = 27;
    pub const IMPORTED: u8 = 28;
    pub const CLAIM: u8 = 29;
    pub const TAG_FILTER: u8 = 30;
    pub const LEASE: u8 = 31;
    pub const SETTLE_LEASES: u8 = 32;
    pub const EXTEND_LEASES: u8 = 33;
    pub const FORGET_LEASES: u8 = 34;
    pub const LEASE_CLOCK: u8 = 35;
    pub const POP_MODE: u8 = 36;
    pub const SEND_ONCE_IN_USE: u8 = 37;
    pub const CANCEL_LEASE: u8 = 38;
    pub const TOPIC_POLICY: u8 = 39;
    pub const REFUSALS: u8 = 40;
    pub const RECOUNT: u8 = 41;
    pub const RECOUNTED: u8 = 42;
    pub const SEND_ONCE_EXPIRED: u8 = 43;
}

pub(super) fn is_message(kind: u8) -> bool {
    matches!(kind, kind::QUEUED | kind::PARKED)
}

/// Appends the fields in order, and evaluates to the kind. The field after a second semicolon may be absent.
macro_rules! put {
    ($out:expr, $kind:expr; $($field:expr),* $(; $last:expr)?) => {{
        $($field.put($out);)*
        $(put_if_some($last, $out);)?
        $kind
    }};
}

impl<'a> Record<'a> {
    /// The part that has a checksum of its own, so that reading the head need not touch it.
    pub(super) fn body(&self) -> &'a [u8] {
        match self {
            Record::Snapshot { state, .. } => state,
            Record::Message(message) => message.body,
            _ => &[],
        }
    }

    /// Appends the fields of the head, and returns the record's kind.
    pub(super) fn put_head(&self, out: &mut Vec<u8>) -> u8 {
        match self {
            Record::Batch(batch) => put!(out, kind::BATCH; batch),
            Record::Seal(seal) => put!(out, kind::SEAL; seal),
            Record::Snapshot { time, .. } => put!(out, kind::SNAPSHOT; time),
            Record::Message(message) => message.put_head(out),
            Record::Release(release) => put!(out, kind::RELEASE; release),
            Record::Close { ticket, time, reason, message } => {
                put!(out, kind::CLOSE; ticket, time, reason; message)
            }
            Record::Topic(topic) => put!(out, kind::TOPIC; topic),
            Record::Offset { group, queue, offset } => put!(out, kind::OFFSET; group, queue, offset),
            Record::Levels(change) => put!(out, kind::LEVELS; change),
            Record::Trim { index, start, bytes } => put!(out, kind::TRIM; index, start; bytes),
            Record::Clock(mark) => put!(out, kind::CLOCK; mark),
            Record::Move { from, to, time } => put!(out, kind::MOVE; from, to, time),
            Record::KeyCleared { key } => put!(out, kind::KEY_CLEARED; key),
            Record::Sweep(sweep) => put!(out, kind::SWEEP; sweep),
            Record::Brake(brake) => put!(out, kind::BRAKE; brake),
            Record::Pause { lane, paused } => put!(out, kind::PAUSE; lane, paused),
            Record::Group { name, config } => put!(out, kind::GROUP; name, config),
            Record::DeleteGroup { name, with_offsets } => put!(out, kind::DELETE_GROUP; name, with_offsets),
            Record::SqlFilter { group, topic, sql } => put!(out, kind::SQL_FILTER; group, topic, sql),
            Record::OpenTransaction(open) => put!(out, kind::OPEN_TRANSACTION; open),
            Record::Setting { key, setting } => put!(out, kind::SETTING; key, setting),
            Record::Doubts(doubts) => put!(out, kind::SETTING; Doubts::SETTING_KEY, doubts.to_setting()),
            Record::DeleteTopic(topic) => put!(out, kind::DELETE_TOPIC; topic),
            Record::TopicDrained(topic) => put!(out, kind::TOPIC_DRAINED; topic),
            Record::Tombstone { queue, offset, size } => {
                put!(out, kind::TOMBSTONE; queue, offset; &if_known(*size))
            }
            Record::OffsetHistoryEntry { group, queue, entry } => {
                put!(out, kind::OFFSET_HISTORY_ENTRY; group, queue, entry)
            }
            Record::DeleteOffsets { group, topic } => put!(out, kind::DELETE_OFFSETS; group, topic),
            Record::Imported { source, reached } => put!(out, kind::IMPORTED; source, reached),
            Record::Claim(claim) => put!(out, kind::CLAIM; claim),
            Record::Lease { group, queue, holder, grant } => {
                put!(out, kind::LEASE; group, queue, holder, grant)
            }
            Record::SettleLeases { group, queue, offsets } => {
                put!(out, kind::SETTLE_LEASES; group, queue, offsets)
            }
            Record::CancelLease { group, queue, offset, time } => {
                put!(out, kind::CANCEL_LEASE; group, queue, offset, time)
            }
            Record::ExtendLeases { group, queue, deadline, extension, offsets } => {
                put!(out, kind::EXTEND_LEASES; group, queue, deadline, extension, offsets)
            }
            Record::ForgetLeases { group, queue } => put!(out, kind::FORGET_LEASES; group, queue),
            Record::LeaseClock(clock) => put!(out, kind::LEASE_CLOCK; clock),
            Record::PopMode { group, topic, is_on } => put!(out, kind::POP_MODE; group, topic, is_on),
            Record::SendOnceInUse => kind::SEND_ONCE_IN_USE,
            Record::TopicPolicy { topic, policy } => put!(out, kind::TOPIC_POLICY; topic, policy),
            Record::Refusals { topic, count, time } => put!(out, kind::REFUSALS; topic, count, time),
            Record::SendOnceExpired { topic, bytes } => put!(out, kind::SEND_ONCE_EXPIRED; topic, bytes),
            Record::Recount { topic, holdings } => put!(out, kind::RECOUNT; topic, holdings),
            Record::Recounted(errors_left) => put!(out, kind::RECOUNTED; errors_left),
            Record::TagFilter { group, topic, tag_hashes } => {
                let is_kept = tag_hashes.is_some();
                put!(out, kind::TAG_FILTER; group, topic, is_kept, tag_hashes.clone().unwrap_or_default())
            }
        }
    }

    /// `None` if the kind is unknown or the head is malformed.
    pub(super) fn from_parts(kind: u8, mut head: &'a [u8], body: &'a [u8]) -> Option<Record<'a>> {
        let head = &mut head;
        Some(match kind {
            kind::BATCH => Record::Batch(get(head)?),
            kind::SEAL => Record::Seal(get(head)?),
            kind::SNAPSHOT => Record::Snapshot { time: get(head)?, state: body },
            kind::QUEUED => {
                let placement = Placement::Queued { offset: get(head)? };
                Record::Message(Message::from_parts(placement, head, body)?)
            }
            kind::PARKED => {
                let placement = Placement::Parked { ticket: get(head)?, due: get(head)? };
                Record::Message(Message::from_parts(placement, head, body)?)
            }
            kind::RELEASE => Record::Release(get(head)?),
            kind::CLOSE => {
                Record::Close { ticket: get(head)?, time: get(head)?, reason: get(head)?, message: get(head) }
            }
            kind::TOPIC => Record::Topic(get(head)?),
            kind::OFFSET => Record::Offset { group: get(head)?, queue: get(head)?, offset: get(head)? },
            kind::LEVELS => Record::Levels(get(head)?),
            kind::TRIM => Record::Trim { index: get(head)?, start: get(head)?, bytes: get(head) },
            kind::CLOCK => Record::Clock(get(head)?),
            kind::MOVE => Record::Move { from: get(head)?, to: get(head)?, time: get(head)? },
            kind::KEY_CLEARED => Record::KeyCleared { key: get(head)? },
            kind::SWEEP => Record::Sweep(get(head)?),
            kind::BRAKE => Record::Brake(get(head)?),
            kind::PAUSE => Record::Pause { lane: get(head)?, paused: get(head)? },
            kind::GROUP => Record::Group { name: get(head)?, config: get(head)? },
            kind::DELETE_GROUP => Record::DeleteGroup { name: get(head)?, with_offsets: get(head)? },
            kind::SQL_FILTER => Record::SqlFilter { group: get(head)?, topic: get(head)?, sql: get(head)? },
            kind::OPEN_TRANSACTION => Record::OpenTransaction(get(head)?),
            kind::SETTING => match get(head)? {
                Doubts::SETTING_KEY => Record::Doubts(Doubts::from_setting(&get(head)?)?),
                key => Record::Setting { key, setting: get(head)? },
            },
            kind::DELETE_TOPIC => Record::DeleteTopic(get(head)?),
            kind::TOPIC_DRAINED => Record::TopicDrained(get(head)?),
            kind::TOMBSTONE => Record::Tombstone {
                queue: get(head)?,
                offset: get(head)?,
                size: get(head).unwrap_or_default(),
            },
            kind::DELETE_OFFSETS => Record::DeleteOffsets { group: get(head)?, topic: get(head)? },
            kind::IMPORTED => Record::Imported { source: get(head)?, reached: get(head)? },
            kind::CLAIM => Record::Claim(get(head)?),
            kind::LEASE => {
                Record::Lease { group: get(head)?, queue: get(head)?, holder: get(head)?, grant: get(head)? }
            }
            kind::SETTLE_LEASES => {
                Record::SettleLeases { group: get(head)?, queue: get(head)?, offsets: get(head)? }
            }
            kind::CANCEL_LEASE => Record::CancelLease {
                group: get(head)?,
                queue: get(head)?,
                offset: get(head)?,
                time: get(head)?,
            },
            kind::EXTEND_LEASES => Record::ExtendLeases {
                group: get(head)?,
                queue: get(head)?,
                deadline: get(head)?,
                extension: get(head)?,
                offsets: get(head)?,
            },
            kind::FORGET_LEASES => Record::ForgetLeases { group: get(head)?, queue: get(head)? },
            kind::LEASE_CLOCK => Record::LeaseClock(get(head)?),
            kind::POP_MODE => Record::PopMode { group: get(head)?, topic: get(head)?, is_on: get(head)? },
            kind::SEND_ONCE_IN_USE => Record::SendOnceInUse,
            kind::TOPIC_POLICY => Record::TopicPolicy { topic: get(head)?, policy: get(head)? },
            kind::REFUSALS => Record::Refusals { topic: get(head)?, count: get(head)?, time: get(head)? },
            kind::SEND_ONCE_EXPIRED => Record::SendOnceExpired { topic: get(head)?, bytes: get(head)? },
            kind::RECOUNT => Record::Recount { topic: get(head)?, holdings: get(head)? },
            kind::RECOUNTED => Record::Recounted(get(head)?),
            kind::TAG_FILTER => {
                let group = get(head)?;
                let topic = get(head)?;
                let is_kept: bool = get(head)?;
                Record::TagFilter { group, topic, tag_hashes: is_kept.then_some(get(head)?) }
            }
            kind::OFFSET_HISTORY_ENTRY => {
                Record::OffsetHistoryEntry { group: get(head)?, queue: get(head)?, entry: get(head)? }
            }
            _ => return None,
        })
    }
}

fn if_known(size: RecordSize) -> Option<RecordSize> {
    Some(size).filter(|&size| size != RecordSize::UNKNOWN)
}

#[inline]
fn size_of_message(placement_len: usize, properties: &str, body: &[u8]) -> RecordSize {
    /// From the queue to the length of the properties.
    const COMMON_FIELDS_LEN: usize = 58;
    RecordSize::of(frame::record_len(placement_len + COMMON_FIELDS_LEN + properties.len(), body.len()))
}

impl<'a> Message<'a> {
    /// The size of the message's record.
    #[inline]
    pub fn size(&self) -> RecordSize {
        match self.placement {
            Placement::Queued { .. } => size_of_message(size_of::<u64>(), self.properties, self.body),
            Placement::Parked { .. } => Message::size_of_parked(self.properties, self.body),
        }
    }

    /// The same for a parked message with these properties and this body.
    #[inline]
    pub fn size_of_parked(properties: &str, body: &[u8]) -> RecordSize {
        size_of_message(2 * size_of::<u64>(), properties, body)
    }

    fn put_head(&self, out: &mut Vec<u8>) -> u8 {
        let kind = match self.placement {
            Placement::Queued { offset } => put!(out, kind::QUEUED; offset),
            Placement::Parked { ticket, due } => put!(out, kind::PARKED; ticket, due),
        };
        put!(out, kind; self.queue, self.stored, self.born_millis, self.born_host, self.flag, self.sys_flag,
            self.reconsume_times, self.tag_hash, self.properties)
    }

    fn from_parts(placement: Placement, head: &mut &'a [u8], body: &'a [u8]) -> Option<Message<'a>> {
        Some(Message {
            placement,
            queue: get(head)?,
            stored: get(head)?,
            born_millis: get(head)?,
            born_host: get(head)?,
            flag: get(head)?,
            sys_flag: get(head)?,
            reconsume_times: get(head)?,
            tag_hash: get(head)?,
            properties: get(head)?,
            body,
        })
    }
}

/// The offset is stored in six bytes, which count 281 trillion messages in a queue.
impl Field<'_> for Release {
    fn put(&self, out: &mut Vec<u8>) {
        put!(out, (); self.ticket, self.parked, self.tag_hash, self.due, self.time, self.queue);
        let offset_low = self.offset as u32;
        let offset_high = (self.offset >> 32) as u16;
        put!(out, (); offset_low, offset_high; &if_known(self.size));
    }

    fn get(input: &mut &[u8]) -> Option<Release> {
        Some(Release {
            ticket: get(input)?,
            parked: get(input)?,
            tag_hash: get(input)?,
            due: get(input)?,
            time: get(input)?,
            queue: get(input)?,
            offset: get(input).map(|(low, high): (u32, u16)| u64::from(high) << 32 | u64::from(low))?,
            size: get(input).unwrap_or_default(),
        })
    }
}
