//! The envelope of every record: checksums, lengths and padding.
//!
//! | Bytes | Field |
//! |---|---|
//! | 8 | A hash of the rest of the prefix and the head, seeded with the store's secret and the position |
//! | 4 | The record's length, without padding |
//! | 1 | The kind |
//! | 1 | Zero |
//! | 2 | The head's length |
//! | varies | The head, which ends with the body's CRC-32 if there is a body |
//! | varies | The body, and zeros up to a multiple of `ALIGNMENT` |

use std::ops::Range;

use twox_hash::XxHash3_64;

use super::Record;
use super::codec::{Field, get};
use crate::segment::StoreSecret;
use crate::units::Position;

/// Every record starts at a multiple of this.
pub const ALIGNMENT: u64 = 8;

const CHECK_LEN: usize = 8;
const LEN_AT: usize = CHECK_LEN;
const KIND_AT: usize = 12;
const HEAD_LEN_AT: usize = 14;
const PREFIX_LEN: usize = 16;
const BODY_CRC_LEN: usize = 4;

/// A record whose head passed its check.
#[derive(Clone, Debug)]
pub struct Stored<'a> {
    pub position: Position,
    pub record: Record<'a>,
    /// The whole record, with its padding.
    pub bytes: &'a [u8],
    /// The CRC-32 that the body had when it was written.
    pub body_crc: u32,
}

/// The first bytes of what may be a record. They tell how much more has to be read to check it.
#[derive(Clone, Copy, Debug)]
pub struct Prefix {
    check: u64,
    len: u32,
    kind: u8,
    head_len: u16,
}

impl Prefix {
    pub const LEN: u64 = PREFIX_LEN as u64;

    /// `None` if no record starts with these bytes.
    #[inline]
    pub fn read(mut bytes: &[u8]) -> Option<Prefix> {
        let bytes = &mut bytes;
        let check = get(bytes)?;
        let len = get(bytes)?;
        let kind = get(bytes)?;
        let spare: u8 = get(bytes)?;
        let prefix = Prefix { check, len, kind, head_len: get(bytes)? };
        (kind != 0 && spare == 0 && prefix.front_len() <= len.into()).then_some(prefix)
    }

    /// The length of the *front*: all that comes before the body.
    #[inline]
    pub fn front_len(self) -> u64 {
        Prefix::LEN + u64::from(self.head_len)
    }

    /// The length of the whole record.
    #[inline]
    pub fn padded_len(self) -> u64 {
        padded(self.len) as u64
    }

    /// Whether `front` is the undamaged front of a record at `position`.
    #[inline]
    pub fn is_of(self, secret: StoreSecret, position: Position, front: &[u8]) -> bool {
        front.len() as u64 == self.front_len()
            && head_check(secret, position, &front[CHECK_LEN..]) == self.check
    }

    /// The one of `positions` for which `front` is undamaged, if any. This tries them all, in order.
    pub fn search_position(
        self,
        secret: StoreSecret,
        positions: Range<Position>,
        front: &[u8],
    ) -> Option<Position> {
        let crc_len = if self.front_len() < self.len.into() { BODY_CRC_LEN } else { 0 };
        // The search is long, so it is spared for bytes that do not even have a head's form.
        Record::from_parts(self.kind, front.get(PREFIX_LEN..front.len().checked_sub(crc_len)?)?, &[])?;
        let mut candidates = (positions.start.0..positions.end.0).step_by(ALIGNMENT as usize).map(Position);
        candidates.find(|&position| self.is_of(secret, position, front))
    }
}

impl Record<'_> {
    /// Appends the stored form, which is valid at `position` only.
    pub fn encode(&self, secret: StoreSecret, position: Position, out: &mut Vec<u8>) {
        let end = out.len() + self.encode_front(secret, position, out);
        out.extend_from_slice(self.body());
        out.resize(end, 0);
    }

    /// Appends all that comes before the body. Returns the length of the whole record, with its padding.
    pub fn encode_front(&self, secret: StoreSecret, position: Position, out: &mut Vec<u8>) -> usize {
        let start = out.len();
        out.resize(start + PREFIX_LEN, 0);
        let kind = self.put_head(out);
        let body = self.body();
        if !body.is_empty() {
            crc32fast::hash(body).put(out);
        }
        let head_len =
            u16::try_from(out.len() - start - PREFIX_LEN).expect("every field of a head has a limit");
        let len = u32::try_from(out.len() - start + body.len()).expect("every body has a limit");
        let record = &mut out[start..];
        record[LEN_AT..KIND_AT].copy_from_slice(&len.to_le_bytes());
        record[KIND_AT] = kind;
        record[HEAD_LEN_AT..PREFIX_LEN].copy_from_slice(&head_len.to_le_bytes());
        let check = head_check(secret, position, &record[CHECK_LEN..]);
        record[..CHECK_LEN].copy_from_slice(&check.to_le_bytes());
        padded(len)
    }
}

impl<'a> Stored<'a> {
    /// Reads the record at the start of `bytes`, without touching its body. `None` if its head is damaged.
    pub fn decode(secret: StoreSecret, position: Position, bytes: &'a [u8]) -> Option<Stored<'a>> {
        let prefix = Prefix::read(bytes)?;
        let bytes = bytes.get(..padded(prefix.len))?;
        let (front, body) = bytes[..prefix.len as usize].split_at(prefix.front_len() as usize);
        if !prefix.is_of(secret, position, front) {
            return None;
        }
        let mut head = &front[PREFIX_LEN..];
        let mut body_crc = 0;
        if !body.is_empty() {
            let (fields, crc) = head.split_last_chunk::<BODY_CRC_LEN>()?;
            head = fields;
            body_crc = u32::from_le_bytes(*crc);
        }
        Some(Stored { position, record: Record::from_parts(prefix.kind, head, body)?, bytes, body_crc })
    }

    /// Reads the whole body, and compares its checksum.
    pub fn body_is_intact(&self) -> bool {
        crc32fast::hash(self.record.body()) == self.body_crc
    }

    /// The position of the next record.
    #[inline]
    pub fn end(&self) -> Position {
        self.position + self.bytes.len() as u64
    }

    /// Tells this record from any other that a different history could have put at its position.
    pub fn fingerprint(&self) -> u64 {
        get(&mut &*self.bytes).expect("a record starts with its check")
    }
}

/// Whether damaged `bytes` are evidently a single record that decides no other message's fate.
///
/// The checksum no longer vouches for the kind or the length. But a length that leads exactly to the next
/// good record is no accident, and a record of that length and of such a kind is too long to close a ticket.
pub fn is_one_harmless_record(bytes: &[u8]) -> bool {
    /// The length of a move or a release, which are the longest records that close a ticket.
    const MAX_CLOSING_LEN: usize = 72;

    let Some(len) = bytes.get(LEN_AT..).and_then(|mut rest| get::<u32>(&mut rest)) else { return false };
    padded(len) == bytes.len() && bytes.len() > MAX_CLOSING_LEN && super::head::is_message(bytes[KIND_AT])
}

/// The length of a record with a head and a body of these lengths, without its padding.
#[inline]
pub(super) fn record_len(head_len: usize, body_len: usize) -> usize {
    PREFIX_LEN + head_len + if body_len == 0 { 0 } else { BODY_CRC_LEN + body_len }
}

fn head_check(secret: StoreSecret, position: Position, bytes: &[u8]) -> u64 {
    XxHash3_64::oneshot_with_seed(secret.0 ^ position.0, bytes)
}

fn padded(len: u32) -> usize {
    u64::from(len).next_multiple_of(ALIGNMENT) as usize
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::entry::{Entry, IndexId, Parked};
    use crate::lane::{Lane, Ticket};
    use crate::lease::{Extension, Grant, GrantedMessage, LeaseClock, LeaseId, LeaseTime, OrderKey};
    use crate::record::{Batch, CloseReason, ClosedMessage, Message, Placement, RecordSize, Release, Seal};
    use crate::state::{
        AccountErrors, AdvanceReason, Amount, Brake, ClockMark, GroupConfig, Holdings, LevelChange,
        OffsetHistoryEntry, OpenTransaction, Setting, Sweep, TopicConfig, TopicPolicy, TopicRetention,
    };
    use crate::units::{Queue, Time, TopicId};

    const SECRET: StoreSecret = StoreSecret(0x5eed);
    const AT: Position = Position(4096);

    fn one_of_each() -> Vec<Record<'static>> {
        let size = RecordSize::of(200);
        let queue = Queue { topic: TopicId(7), id: 3 };
        let time = Time(1_700_000_000_000_001);
        let ticket = Ticket { lane: Lane(3), offset: 1 << 40 };
        let message = Message {
            queue,
            placement: Placement::Queued { offset: 9 },
            stored: time,
            born_millis: 1_700_000_000_000,
            born_host: "10.1.2.3:4567".parse().unwrap(),
            flag: -1,
            sys_flag: 1,
            reconsume_times: 2,
            tag_hash: -77,
            properties: "TAGS\u{1}paid\u{2}",
            body: b"order 1",
        };
        vec![
            Record::Batch(Batch { epoch: 0, len: 96, synced: Position(48) }),
            Record::Seal(Seal::Stopped),
            Record::Snapshot { time, state: b"state" },
            Record::Message(message),
            Record::Message(Message {
                placement: Placement::Parked { ticket, due: time },
                body: b"",
                ..message
            }),
            Record::Release(Release {
                ticket,
                parked: Position(80),
                queue,
                offset: 5,
                tag_hash: 1,
                due: time,
                time,
                size,
            }),
            Record::Close { ticket, time, reason: CloseReason::Damaged, message: None },
            Record::Topic(TopicConfig::new(TopicId(7), "orders", 4)),
            Record::Offset { group: "closer", queue, offset: 12 },
            Record::Levels(LevelChange {
                time,
                table: "1s 2h".parse().unwrap(),
                file_accepted: "1s".parse().unwrap(),
                file_seen: "2s".parse().unwrap(),
            }),
            Record::Close {
                ticket,
                time,
                reason: CloseReason::Cancelled,
                message: Some(ClosedMessage { topic: queue.topic, size }),
            },
            Record::Move { from: ticket, to: Parked { ticket, entry: Entry::gap(time) }, time },
            Record::KeyCleared { key: 99 },
            Record::Group {
                name: "g",
                config: GroupConfig { can_broadcast: false, ..GroupConfig::default() },
            },
            Record::DeleteGroup { name: "g", with_offsets: true },
            Record::SqlFilter { group: "g", topic: "t", sql: "a > 1" },
            Record::TagFilter { group: "g", topic: "t", tag_hashes: Some(vec![-1, 7]) },
            Record::TagFilter { group: "g", topic: "t", tag_hashes: Some(Vec::new()) },
            Record::TagFilter { group: "g", topic: "t", tag_hashes: None },
            Record::OpenTransaction(OpenTransaction {
                parked: Parked { ticket, entry: Entry::gap(time) },
                group: "p".into(),
                options: "d".into(),
            }),
            Record::Setting { key: "k", setting: Setting { value: "1".into(), in_file: "2".into() } },
            Record::DeleteTopic(TopicId(7)),
            Record::TopicDrained(TopicId(7)),
            Record::Tombstone { queue, offset: 3, size },
            Record::Group { name: "g", config: GroupConfig { is_ordered: true, ..GroupConfig::default() } },
            Record::Lease {
                group: "g",
                queue,
                holder: "h",
                grant: Grant {
                    passed: 2..5,
                    id: LeaseId { given_millis: 6, nonce: 7 },
                    deadline: LeaseTime(8),
                    messages: vec![GrantedMessage {
                        offset: 3,
                        attempt: 1,
                        key: OrderKey(9),
                        is_last_attempt: true,
                    }],
                },
            },
            Record::SettleLeases { group: "g", queue, offsets: vec![3, 4] },
            Record::CancelLease { group: "g", queue, offset: 3, time: Time(7) },
            Record::ExtendLeases {
                group: "g",
                queue,
                deadline: LeaseTime(8),
                extension: Extension::Uncounted,
                offsets: vec![3],
            },
            Record::ForgetLeases { group: "g", queue },
            Record::LeaseClock(LeaseClock { reading: LeaseTime(1), boot: 2, epoch: 3, monotonic: 4, time }),
            Record::PopMode { group: "g", topic: TopicId(7), is_on: true },
            Record::SendOnceInUse,
            Record::DeleteOffsets { group: "g", topic: TopicId(7) },
            Record::OffsetHistoryEntry {
                group: "g",
                queue,
                entry: OffsetHistoryEntry {
                    offsets: 2..5,
                    reason: AdvanceReason::Reset,
                    began: time,
                    client: "c".into(),
                    filter: "a".into(),
                    is_sql: true,
                },
            },
            Record::Close { ticket, time, reason: CloseReason::Replaced, message: None },
            Record::Sweep(Sweep { known_end: 9, due: time, offset: 3 }),
            Record::Brake(Brake { topic: TopicId(7), lane: Lane(128), paused: true, per_second: 5 }),
            Record::Pause { lane: Lane::TIMER, paused: true },
            Record::Trim { index: IndexId::Queue(queue), start: 4, bytes: Some(900) },
            Record::Trim { index: IndexId::Lane(Lane(2)), start: 4, bytes: None },
            Record::TopicPolicy {
                topic: queue.topic,
                policy: TopicPolicy {
                    max_bytes: Some(5),
                    retention: TopicRetention::Millis(9),
                    ..TopicPolicy::default()
                },
            },
            Record::Refusals { topic: queue.topic, count: 2, time },
            Record::Recount {
                topic: queue.topic,
                holdings: Holdings { retained: Amount::new(1, 2), ..Holdings::default() },
            },
            Record::SendOnceExpired { topic: queue.topic, bytes: 8 },
            Record::Recounted(AccountErrors { miscounts: 1, estimates: 2 }),
            Record::Clock(ClockMark { boot: 9, boot_offset: 10, held_back: 11 }),
        ]
    }

    fn encode(record: &Record) -> Vec<u8> {
        let mut bytes = Vec::new();
        record.encode(SECRET, AT, &mut bytes);
        bytes
    }

    #[test]
    fn a_record_reads_back_only_at_its_position_in_its_store() {
        for record in one_of_each() {
            let bytes = encode(&record);
            let stored = Stored::decode(SECRET, AT, &bytes).unwrap();
            assert_eq!((&stored.record, stored.bytes.len()), (&record, bytes.len()));
            assert!(stored.body_is_intact());
            assert!(Stored::decode(SECRET, AT + 8, &bytes).is_none());
            assert!(Stored::decode(StoreSecret(1), AT, &bytes).is_none());
        }
    }

    #[test]
    fn no_flipped_bit_changes_a_record_unnoticed() {
        for record in one_of_each() {
            let mut bytes = encode(&record);
            for bit in 0..bytes.len() * 8 {
                bytes[bit / 8] ^= 1 << (bit % 8);
                if let Some(stored) = Stored::decode(SECRET, AT, &bytes).filter(Stored::body_is_intact) {
                    assert_eq!(stored.record, record, "bit {bit}");
                }
                bytes[bit / 8] ^= 1 << (bit % 8);
            }
        }
    }

    #[test]
    fn a_message_knows_the_size_of_its_record() {
        for record in one_of_each() {
            let Record::Message(message) = record else { continue };
            for len in 0..20 {
                let message = Message { body: &[7; 20][..len], ..message };
                assert_eq!(message.size().bytes(), Some(encode(&Record::Message(message)).len() as u64));
            }
        }
    }

    #[test]
    fn a_release_takes_72_bytes_and_64_without_its_size() {
        let release = one_of_each().into_iter().find(|record| matches!(record, Record::Release(_))).unwrap();
        assert_eq!([encode(&release).len(), encode(&release.without_sizes().unwrap()).len()], [72, 64]);
    }
}
