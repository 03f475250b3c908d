//! The kinds of record, and the fields in each one's head.

pub mod codec;
mod frame;

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use codec::{Field, get, stored_as_fields};
pub use frame::{ALIGNMENT, Stored};

use crate::entry::{IndexId, Parked};
use crate::keys::KeyHash;
use crate::lane::{Lane, Ticket};
use crate::migration::Claim;
use crate::state::{
    Brake, ClockMark, GroupConfig, LevelChange, OffsetHistoryEntry, OpenTransaction, Setting, Sweep,
    TopicConfig,
};
use crate::units::{Position, Queue, Time, TopicId};

/// The last record of a full segment has this length.
pub const SEAL_LEN: u64 = 24;

#[derive(Clone, Debug, PartialEq)]
pub enum Record<'a> {
    Batch(Batch),
    Seal(Seal),
    /// The whole state as of this position.
    Snapshot {
        time: Time,
        state: &'a [u8],
    },
    Message(Message<'a>),
    Release(Release),
    /// Closes a ticket without delivering its message.
    Close {
        ticket: Ticket,
        time: Time,
        reason: CloseReason,
    },
    Topic(TopicConfig),
    Offset {
        group: &'a str,
        queue: Queue,
        offset: u64,
    },
    Levels(LevelChange),
    /// The entries of an index before `start` have expired.
    Trim {
        index: IndexId,
        start: u64,
    },
    Clock(ClockMark),
    /// Closes a ticket and opens another for the same parked message, in one step.
    Move {
        from: Ticket,
        to: Parked,
        time: Time,
    },
    /// Every earlier message under this key is closed, and the last that were pending were cancelled.
    KeyCleared {
        key: KeyHash,
    },
    Sweep(Sweep),
    Brake(Brake),
    Pause {
        lane: Lane,
        paused: bool,
    },
    Group {
        name: &'a str,
        config: GroupConfig,
    },
    DeleteGroup {
        name: &'a str,
        with_offsets: bool,
    },
    /// An empty `sql` removes it.
    SqlFilter {
        group: &'a str,
        topic: &'a str,
        sql: &'a str,
    },
    /// Follows the message of a transaction.
    OpenTransaction(OpenTransaction),
    Setting {
        key: &'a str,
        setting: Setting,
    },
    DeleteTopic(TopicId),
    /// A deleted topic has no pending message left.
    TopicDrained(TopicId),
    /// Removes a dead letter from its queue.
    Tombstone {
        queue: Queue,
        offset: u64,
    },
    /// Comes before the offset that it explains.
    OffsetHistoryEntry {
        group: &'a str,
        queue: Queue,
        entry: OffsetHistoryEntry,
    },
    /// Removes a group's offsets in a topic.
    DeleteOffsets {
        group: &'a str,
        topic: TopicId,
    },
    /// How far the import of one of RocketMQ's stores has got.
    Imported {
        source: u64,
        reached: u64,
    },
    Claim(Claim),
    /// The tags that a group wants of a topic, as sorted hashes. An empty list is every tag, and `None` removes the filter.
    TagFilter {
        group: &'a str,
        topic: &'a str,
        tag_hashes: Option<Vec<i32>>,
    },
}

impl Record<'_> {
    /// The first store format that may hold a `TagFilter`.
    pub const TAG_FILTER_FORMAT: u32 = 4;
}

/// Opens a run of records that survive a crash together or not at all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Batch {
    /// The term of the broker that wrote it. A broker without replicas has one term, 0.
    pub epoch: u32,
    /// Bytes from this record's start to the batch's end.
    pub len: u32,
    /// Everything before this position was on the disk when the batch was written.
    pub synced: Position,
}
stored_as_fields!(Batch { epoch, len, synced });
stored_as_fields!(Claim { target, positions });

/// The last record of a segment. It is written once all before it is on the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seal {
    Rolled = 1,
    Stopped = 2,
    Recovered = 3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CloseReason {
    Damaged = 1,
    Cancelled = 2,
    RolledBack = 3,
    TopicDeleted = 4,
    Replaced = 5,
    /// Another broker will release it.
    Exported = 6,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placement {
    Queued { offset: u64 },
    Parked { ticket: Ticket, due: Time },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Message<'a> {
    pub queue: Queue,
    pub placement: Placement,
    pub stored: Time,
    pub born_millis: i64,
    pub born_host: SocketAddr,
    pub flag: i32,
    pub sys_flag: i32,
    pub reconsume_times: i32,
    pub tag_hash: i32,
    pub properties: &'a str,
    pub body: &'a [u8],
}

/// Closes a ticket and gives the parked message its place in a queue, in one step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Release {
    pub ticket: Ticket,
    pub parked: Position,
    pub queue: Queue,
    pub offset: u64,
    pub tag_hash: i32,
    pub due: Time,
    pub time: Time,
}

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
    pub const CLEARED: u8 = 14;
    pub const SWEEP: u8 = 15;
    pub const BRAKE: u8 = 16;
    pub const PAUSE: u8 = 17;
    pub const GROUP: u8 = 18;
    pub const DELETE_GROUP: u8 = 19;
    pub const FILTER: u8 = 20;
    pub const HALF: u8 = 21;
    pub const SETTING: u8 = 22;
    pub const DELETE_TOPIC: u8 = 23;
    pub const EMPTIED: u8 = 24;
    pub const STRIKE: u8 = 25;
    pub const STINT: u8 = 26;
    pub const FORGET: u8 = 27;
    pub const IMPORTED: u8 = 28;
    pub const CLAIM: u8 = 29;
    pub const TAG_FILTER: u8 = 30;
}

macro_rules! put {
    ($out:expr, $kind:expr; $($field:expr),*) => {{
        $($field.put($out);)*
        $kind
    }};
}

impl<'a> Record<'a> {
    fn body(&self) -> &'a [u8] {
        match self {
            Record::Snapshot { state, .. } => state,
            Record::Message(message) => message.body,
            _ => &[],
        }
    }

    /// Returns the record's kind.
    fn put_head(&self, out: &mut Vec<u8>) -> u8 {
        match self {
            Record::Batch(batch) => put!(out, kind::BATCH; batch),
            Record::Seal(seal) => put!(out, kind::SEAL; *seal as u8),
            Record::Snapshot { time, .. } => put!(out, kind::SNAPSHOT; time),
            Record::Message(message) => message.put_head(out),
            Record::Release(release) => put!(out, kind::RELEASE; release),
            Record::Close { ticket, time, reason } => put!(out, kind::CLOSE; ticket, time, *reason as u8),
            Record::Topic(topic) => put!(out, kind::TOPIC; topic),
            Record::Offset { group, queue, offset } => put!(out, kind::OFFSET; group, queue, offset),
            Record::Levels(change) => put!(out, kind::LEVELS; change),
            Record::Trim { index, start } => put!(out, kind::TRIM; index, start),
            Record::Clock(mark) => put!(out, kind::CLOCK; mark),
            Record::Move { from, to, time } => put!(out, kind::MOVE; from, to, time),
            Record::KeyCleared { key: name } => put!(out, kind::CLEARED; name),
            Record::Sweep(sweep) => put!(out, kind::SWEEP; sweep),
            Record::Brake(brake) => put!(out, kind::BRAKE; brake),
            Record::Pause { lane, paused } => put!(out, kind::PAUSE; lane, paused),
            Record::Group { name, config } => put!(out, kind::GROUP; name, config),
            Record::DeleteGroup { name, with_offsets } => put!(out, kind::DELETE_GROUP; name, with_offsets),
            Record::SqlFilter { group, topic, sql } => put!(out, kind::FILTER; group, topic, sql),
            Record::OpenTransaction(half) => put!(out, kind::HALF; half),
            Record::Setting { key, setting } => put!(out, kind::SETTING; key, setting),
            Record::DeleteTopic(topic) => put!(out, kind::DELETE_TOPIC; topic),
            Record::TopicDrained(topic) => put!(out, kind::EMPTIED; topic),
            Record::Tombstone { queue, offset } => put!(out, kind::STRIKE; queue, offset),
            Record::OffsetHistoryEntry { group, queue, entry: stint } => {
                put!(out, kind::STINT; group, queue, stint)
            }
            Record::DeleteOffsets { group, topic } => put!(out, kind::FORGET; group, topic),
            Record::Imported { source, reached } => put!(out, kind::IMPORTED; source, reached),
            Record::Claim(claim) => put!(out, kind::CLAIM; claim),
            Record::TagFilter { group, topic, tag_hashes } => {
                let is_kept = tag_hashes.is_some();
                put!(out, kind::TAG_FILTER; group, topic, is_kept, tag_hashes.clone().unwrap_or_default())
            }
        }
    }

    fn from_parts(kind: u8, mut head: &'a [u8], body: &'a [u8]) -> Option<Record<'a>> {
        let head = &mut head;
        Some(match kind {
            kind::BATCH => Record::Batch(get(head)?),
            kind::SEAL => {
                let code: u8 = get(head)?;
                Record::Seal(
                    [Seal::Rolled, Seal::Stopped, Seal::Recovered].into_iter().find(|&s| s as u8 == code)?,
                )
            }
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
                let (ticket, time, code): (_, _, u8) = (get(head)?, get(head)?, get(head)?);
                let reason = [
                    CloseReason::Damaged,
                    CloseReason::Cancelled,
                    CloseReason::RolledBack,
                    CloseReason::TopicDeleted,
                    CloseReason::Replaced,
                    CloseReason::Exported,
                ]
                .into_iter()
                .find(|&r| r as u8 == code)?;
                Record::Close { ticket, time, reason }
            }
            kind::TOPIC => Record::Topic(get(head)?),
            kind::OFFSET => Record::Offset { group: get(head)?, queue: get(head)?, offset: get(head)? },
            kind::LEVELS => Record::Levels(get(head)?),
            kind::TRIM => Record::Trim { index: get(head)?, start: get(head)? },
            kind::CLOCK => Record::Clock(get(head)?),
            kind::MOVE => Record::Move { from: get(head)?, to: get(head)?, time: get(head)? },
            kind::CLEARED => Record::KeyCleared { key: get(head)? },
            kind::SWEEP => Record::Sweep(get(head)?),
            kind::BRAKE => Record::Brake(get(head)?),
            kind::PAUSE => Record::Pause { lane: get(head)?, paused: get(head)? },
            kind::GROUP => Record::Group { name: get(head)?, config: get(head)? },
            kind::DELETE_GROUP => Record::DeleteGroup { name: get(head)?, with_offsets: get(head)? },
            kind::FILTER => Record::SqlFilter { group: get(head)?, topic: get(head)?, sql: get(head)? },
            kind::HALF => Record::OpenTransaction(get(head)?),
            kind::SETTING => Record::Setting { key: get(head)?, setting: get(head)? },
            kind::DELETE_TOPIC => Record::DeleteTopic(get(head)?),
            kind::EMPTIED => Record::TopicDrained(get(head)?),
            kind::STRIKE => Record::Tombstone { queue: get(head)?, offset: get(head)? },
            kind::FORGET => Record::DeleteOffsets { group: get(head)?, topic: get(head)? },
            kind::IMPORTED => Record::Imported { source: get(head)?, reached: get(head)? },
            kind::CLAIM => Record::Claim(get(head)?),
            kind::TAG_FILTER => {
                let group = get(head)?;
                let topic = get(head)?;
                let is_kept: bool = get(head)?;
                Record::TagFilter { group, topic, tag_hashes: is_kept.then_some(get(head)?) }
            }
            kind::STINT => {
                Record::OffsetHistoryEntry { group: get(head)?, queue: get(head)?, entry: get(head)? }
            }
            _ => return None,
        })
    }
}

impl<'a> Message<'a> {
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

/// The offset's six bytes count 281 trillion messages in a queue, and keep a release at 64 bytes.
impl Field<'_> for Release {
    fn put(&self, out: &mut Vec<u8>) {
        put!(out, (); self.ticket, self.parked, self.tag_hash, self.due, self.time, self.queue);
        put!(out, (); self.offset as u32, (self.offset >> 32) as u16);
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
        })
    }
}

impl Field<'_> for SocketAddr {
    fn put(&self, out: &mut Vec<u8>) {
        let address = match self.ip() {
            IpAddr::V4(address) => address.to_ipv6_mapped(),
            IpAddr::V6(address) => address,
        };
        put!(out, (); address.to_bits(), self.port());
    }

    fn get(input: &mut &[u8]) -> Option<SocketAddr> {
        Some(SocketAddr::new(Ipv6Addr::from_bits(get(input)?).to_canonical(), get(input)?))
    }
}

impl Field<'_> for IndexId {
    fn put(&self, out: &mut Vec<u8>) {
        match self {
            IndexId::Lane(lane) => lane.put(out),
            IndexId::Queue(queue) => put!(out, (); 0u8, queue),
        }
    }

    fn get(input: &mut &[u8]) -> Option<IndexId> {
        Some(match get(input)? {
            0u8 => IndexId::Queue(get(input)?),
            lane => IndexId::Lane(Lane(lane)),
        })
    }
}
