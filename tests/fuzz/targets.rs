//! What each fuzzer does with its input.
//! `tests/fuzz/run` drives these with libFuzzer, and `cargo test` with a seed.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::time::Duration;

use duemq_core::{SendOptions, Timing};
use duemq_gateway::proto;
use duemq_host::acl::parse_acl;
use duemq_host::config::{ConfigSource, live};
use duemq_host::storage::FileSystem;
use duemq_model::access::{Addresses, Secret as SecretKey};
use duemq_model::lane::Lane;
use duemq_model::levels::LevelTable;
use duemq_model::migration::{Import, ImportItem, ImportPlacement};
use duemq_model::offset_id::OffsetId;
use duemq_model::properties;
use duemq_model::recall::RecallHandle;
use duemq_model::record::{Batch, CloseReason, Message, Placement, Record, Stored};
use duemq_model::segment::{FORMAT, SegmentHeader, StoreSecret};
use duemq_model::state::{State, TopicConfig};
use duemq_model::units::{Position, Queue, Time, TopicId};
use duemq_remoting::bodies::{HeartbeatData, LockRequestBody};
use duemq_remoting::frame::{Encoding, Extent, Kind, Outgoing};
use duemq_remoting::message::Received;
use duemq_remoting::signature::is_signed_by;
use duemq_remoting::{Frame, batch, fastjson};
use duemq_store::log::Log;
use duemq_store::{Layout, Store};
use prost::Message as _;

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    /// Inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: [Target; 11] = [
    Target {
        name: "migration",
        run: migration,
        seeds: || {
            let items =
                vec![ImportItem { topic: "t", queue: 1, place: ImportPlacement::Start(5), message: None }];
            vec![
                br#"{"t@g":{0:12,-1:[3]},"a\"":"6:"}"#.into(),
                Import { items, ..Import::default() }.encode(),
            ]
        },
    },
    Target {
        name: "frames",
        run: frames,
        seeds: || vec![[frame(Encoding::Json), frame(Encoding::Binary)].concat()],
    },
    Target {
        name: "json_header",
        run: |input| header(Encoding::Json, input),
        seeds: || vec![frame(Encoding::Json)[8..].into()],
    },
    Target {
        name: "binary_header",
        run: |input| header(Encoding::Binary, input),
        seeds: || vec![frame(Encoding::Binary)[8..].into()],
    },
    Target {
        name: "properties",
        run: send_options,
        seeds: || texts(&[PROPERTIES, "TIMER_DELIVER_MS\u{1}99999999999999\u{2}DUEMQ_REPLACE_KEY\u{1}k"]),
    },
    Target {
        name: "batches",
        run: batches,
        seeds: || vec![[&[0; 19][..], b"\x01x\0\x03a\x01b"].concat().repeat(2)],
    },
    Target { name: "grpc_sends", run: grpc_sends, seeds: || vec![grpc_send()] },
    Target {
        name: "filters",
        run: filters,
        seeds: || {
            texts(&[
                "(a BETWEEN 1 AND 2.5e1 OR TAGS IN ('x', 'y''z')) AND NOT b IS NULL /* c */ AND b CONTAINS 'x'",
                "x || y",
            ])
        },
    },
    Target {
        name: "ids",
        run: ids,
        seeds: || texts(&["7F00000100002A9F0000000000000030", &recall_handle("ID")]),
    },
    Target {
        name: "recovery",
        run: recovery,
        seeds: || vec![vec![3; 40], (0..=255).collect(), State::default().snapshot()],
    },
    Target {
        name: "config",
        run: config,
        seeds: || {
            texts(&[
                include_str!("../../conf/broker.conf"),
                &include_str!("../../conf/plain_acl.yml").replace("secretKey:\n", "secretKey: 00123456\n"),
                "1s 5m 2h",
                "10.0.{1,2}.3-9",
                "fd00::*",
            ])
        },
    },
];

const PROPERTIES: &str =
    "a\u{1}1\u{2}b\u{1}x\u{2}TAGS\u{1}x\u{2}DELAY\u{1}0\u{2}TIMER_DELAY_SEC\u{1}5\u{2}KEYS\u{1}k l";

fn texts(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().into()).collect()
}

fn frame(encoding: Encoding) -> Vec<u8> {
    let (fields, mut out) = (
        &[("b", "t".into()), ("e", 1.into()), ("i", PROPERTIES.into()), ("Signature", "AAAA".into())],
        Vec::new(),
    );
    Outgoing { encoding, kind: Kind::Request, code: 310, opaque: 7, remark: "é", fields }
        .write(&mut out, |_| {});
    out
}

fn frames(mut input: &[u8]) {
    while let Ok(Some(extent)) = Extent::of(input)
        && extent.header_end <= input.len()
        && let Ok(frame) = Frame::decode(input, extent)
    {
        let _ = (
            frame.json_body::<HeartbeatData>(),
            frame.json_body::<LockRequestBody>(),
            Received::decode_all(&frame.body),
        );
        input = input.get(extent.end..).unwrap_or_default();
    }
}

/// What was read can be written, and reads the same.
fn header(encoding: Encoding, input: &[u8]) {
    let bytes = [&[0; 8], input].concat();
    let Ok(read) = Frame::decode(&bytes, Extent { encoding, header_end: bytes.len(), end: bytes.len() })
    else {
        return;
    };
    assert!(!is_signed_by(&read, &SecretKey::new("a secret")));
    let (fields, mut out): (Vec<_>, _) =
        (read.get("i").map(|text| ("i", text.into())).into_iter().collect(), Vec::new());
    Outgoing {
        encoding,
        kind: read.kind,
        code: read.code,
        opaque: read.opaque,
        remark: &read.remark,
        fields: &fields,
    }
    .write(&mut out, |_| {});
    let again = Frame::decode(&out, Extent::of(&out).unwrap().unwrap()).unwrap();
    assert_eq!(
        (again.kind, again.code, again.opaque, &again.remark, again.get("i")),
        (read.kind, read.code, read.opaque, &read.remark, read.get("i"))
    );
}

fn send_options(input: &[u8]) {
    let text = &String::from_utf8_lossy(input);
    let plainly = text
        .split('\u{2}')
        .filter_map(|pair| pair.split_once('\u{1}'))
        .filter(|(name, value)| !name.is_empty() && !value.is_empty());
    assert!(properties::pairs(text).eq(plainly));
    assert!(properties::pairs(&properties::rejoin(properties::pairs(text))).eq(properties::pairs(text)));
    let options = SendOptions::of(text);
    let _ = (options.check(), options.removal());
    let now = Time(1 << 50);
    let longest = Duration::from_secs(1 << 30);
    if let Ok(Timing::At(due)) = options.timing(now, longest) {
        assert!((now..=now + longest).contains(&due));
    }
}

fn batches(input: &[u8]) {
    let bytes: usize =
        batch::entries(input).flatten().map(|entry| 22 + entry.body.len() + entry.properties.len()).sum();
    assert_eq!(bytes == input.len(), batch::entries(input).all(|entry| entry.is_some()));
}

/// A delayed message, and a compressed one of a message group.
fn grpc_send() -> Vec<u8> {
    const PACKED_X: &[u8] = b"\x78\x9c\xab\0\0\0\x79\0\x79";
    let system = proto::SystemProperties { message_id: "ID".into(), ..Default::default() };
    let delayed = proto::SystemProperties {
        tag: Some("x".into()),
        keys: vec!["k".into()],
        delivery_time: Some(proto::Timestamp::from_millis(1 << 50)),
        ..system.clone()
    };
    let packed = proto::SystemProperties {
        body_encoding: proto::encoding::GZIP,
        message_group: Some("g".into()),
        ..system
    };
    let message = |system| proto::Message {
        topic: proto::Resource::named("t"),
        user_properties: [("a".into(), "1".into())].into(),
        system: Some(system),
        body: PACKED_X.into(),
    };
    let request =
        proto::SendMessageRequest { messages: [delayed, packed].map(message).into() }.encode_to_vec();
    assert!(duemq_gateway::read_send(request.clone().into()).is_ok());
    request
}

/// No text of the sender's can break out of its property.
fn grpc_sends(input: &[u8]) {
    let Ok(mut messages) = duemq_gateway::read_send(input.to_vec().into()) else { return };
    let _ = duemq_gateway::unpack_bodies(&mut messages);
    for message in messages {
        let mut names = HashSet::new();
        assert!(properties::pairs(&message.properties).all(|(name, _)| names.insert(name)));
        assert_eq!(properties::get(&message.properties, properties::UNIQUE_KEY), Some(&*message.id));
    }
}

fn filters(input: &[u8]) {
    let text = &String::from_utf8_lossy(input);
    assert!(properties::tags(text).all(|tag| !tag.is_empty()));
    if let Ok(filter) = duemq_model::sql::parse(text) {
        let _ = [PROPERTIES, "", text].map(|properties| filter.matches(properties));
    }
}

fn ids(input: &[u8]) {
    let text = &String::from_utf8_lossy(input);
    for broker in ["127.0.0.1:10911", "[fd00::5]:10911"].map(|address| address.parse::<SocketAddr>().unwrap())
    {
        if let Some(position) = OffsetId::parse(broker, text) {
            assert!(OffsetId::new(broker, position).as_str().eq_ignore_ascii_case(text));
        }
    }
    for handle in
        [RecallHandle::decode(text), RecallHandle::decode(&recall_handle(text))].into_iter().flatten()
    {
        let RecallHandle { topic, broker, due_millis, id, position } = &handle;
        let same = RecallHandle::<&str> { topic, broker, due_millis: *due_millis, id, position: *position };
        assert_eq!(RecallHandle::decode(&same.encode()).unwrap(), handle);
    }
}

fn recall_handle(id: &str) -> String {
    RecallHandle { topic: "t", broker: "b", due_millis: 1, id, position: Some(Position(48)) }.encode()
}

fn config(input: &[u8]) {
    let text = &String::from_utf8_lossy(input);
    let _ = ConfigSource::of_file(Some("/etc/duemq/broker.conf".into()), input.into()).parse();
    let _ = (live::requested(input), parse_acl(input), Addresses::default().add(text));
    if let Ok(table) = text.parse::<LevelTable>() {
        assert_eq!(table.to_string().parse::<LevelTable>().unwrap(), table);
    }
}

const SECRET: StoreSecret = StoreSecret(7);

/// The input is read as a record and a snapshot, and then as a list of injuries to a
/// log that has to be recovered.
fn recovery(input: &[u8]) {
    let _ = State::from_snapshot(input);
    if let Some((&kind, head)) = input.split_first().filter(|(_, head)| head.len() < 60_000) {
        let len = 16 + head.len();
        let checked =
            [&(len as u32).to_le_bytes()[..], &[kind, 0], &(head.len() as u16).to_le_bytes(), head].concat();
        let check = twox_hash::XxHash3_64::oneshot_with_seed(SECRET.0, &checked).to_le_bytes();
        let _ = Stored::decode(SECRET, Position(0), &[&check[..], &checked, &[0; 8]].concat());
    }
    static CRASHED: std::sync::LazyLock<Vec<u8>> = std::sync::LazyLock::new(crashed_log);
    let mut bytes = CRASHED.clone();
    for &[how, low, high, more] in input.as_chunks().0.iter().take(16) {
        let Some(at) = usize::from(u16::from_le_bytes([low, high])).checked_rem(bytes.len()) else { break };
        let end = bytes.len().min(at + usize::from(more));
        match how % 5 {
            0 => bytes.truncate(at),
            1 => bytes[at..end].fill(0),
            2 => bytes.copy_within(at..end, at / 2),
            3 => bytes[at] ^= more,
            _ => bytes[at..end].iter_mut().zip(input).for_each(|(byte, other)| *byte = *other),
        }
    }
    let (_directory, store) = new_store();
    std::fs::write(segment_of(&store), bytes).unwrap();
    let Ok(first) = duemq_store::recover(&store, &|| {}) else { return };
    for stored in Log::open(&store, Position(u64::MAX)).unwrap().scan(Position(0)).records() {
        let is_original =
            |stored: &Stored| CRASHED[stored.position.0 as usize..].starts_with(&stored.bytes[..16]);
        assert!(matches!(stored.record, Record::Seal(_)) || is_original(&stored), "a record was made up");
    }
    assert_eq!(duemq_store::recover(&store, &|| {}).unwrap().state, first.state, "a second recovery differs");
}

fn new_store() -> (tempfile::TempDir, Store) {
    let directory = tempfile::tempdir_in("/dev/shm").unwrap();
    let layout = Layout::new(directory.path().into(), None);
    layout.create_directories(&FileSystem).unwrap();
    (directory, Store { layout, secret: SECRET, storage: duemq_host::storage::file_system() })
}

fn segment_of(store: &Store) -> std::path::PathBuf {
    duemq_store::log::SegmentName::full(Position(0)).path(store.layout.log())
}

/// A segment as ingest writes it, made in memory.
struct SegmentImage {
    bytes: Vec<u8>,
    state: State,
    /// Where the open batch starts. Its first record is filled in when it ends.
    batch_start: usize,
    synced: Position,
}

impl SegmentImage {
    const BATCH_RECORD_LEN: usize = 32;

    fn open(header: SegmentHeader) -> SegmentImage {
        let mut bytes = header.encode().to_vec();
        let batch_start = bytes.len();
        bytes.resize(batch_start + SegmentImage::BATCH_RECORD_LEN, 0);
        let mut image = SegmentImage {
            bytes,
            state: State::default(),
            batch_start,
            synced: Position(batch_start as u64),
        };
        let snapshot = image.state.snapshot();
        for _ in 0..2 {
            image.encode(&Record::Snapshot { time: Time(1), state: &snapshot });
        }
        image.end_batch();
        image.sync();
        image
    }

    fn encode(&mut self, record: &Record) {
        record.encode(SECRET, Position(self.bytes.len() as u64), &mut self.bytes);
    }

    fn append(&mut self, record: &Record) {
        self.encode(record);
        self.state.apply(record);
    }

    fn end_batch(&mut self) {
        let batch =
            Batch { epoch: 0, len: (self.bytes.len() - self.batch_start) as u32, synced: self.synced };
        let mut opening = Vec::new();
        Record::Batch(batch).encode(SECRET, Position(self.batch_start as u64), &mut opening);
        self.bytes[self.batch_start..][..SegmentImage::BATCH_RECORD_LEN].copy_from_slice(&opening);
        self.batch_start = self.bytes.len();
        self.bytes.resize(self.batch_start + SegmentImage::BATCH_RECORD_LEN, 0);
    }

    /// Has the later batches say that those which have ended were on the disk.
    fn sync(&mut self) {
        self.synced = Position(self.batch_start as u64);
    }
}

/// A segment without a seal, whose last batches were never synced.
fn crashed_log() -> Vec<u8> {
    let (_directory, store) = new_store();
    let span = (64 << 10) + SegmentHeader::HEADROOM;
    let mut image = SegmentImage::open(SegmentHeader { base: Position(0), span, ..store.identity(FORMAT) });
    let queue = Queue { topic: TopicId(1), id: 0 };
    image.append(&Record::Topic(TopicConfig::new(queue.topic, "t", 1)));
    for number in 0..24 {
        let ticket = image.state.next_ticket(Lane(1));
        let time = Time(number);
        let placement = if number % 3 == 0 {
            Placement::Queued { offset: number as u64 / 3 }
        } else {
            Placement::Parked { ticket, due: time }
        };
        image.append(&Record::Message(Message {
            queue,
            placement,
            stored: time,
            born_millis: 0,
            born_host: ([127, 0, 0, 1], 1).into(),
            flag: 0,
            sys_flag: 0,
            reconsume_times: 0,
            tag_hash: 0,
            properties: "",
            body: &[number as u8; 20],
        }));
        if number % 6 == 1 {
            image.append(&Record::Close { ticket, time, reason: CloseReason::Cancelled, message: None });
        }
        if number % 2 == 1 {
            image.end_batch();
        }
        if number % 8 == 3 {
            image.sync();
        }
    }
    image.bytes
}

fn migration(input: &[u8]) {
    let quoted = fastjson::with_quoted_keys(input);
    if serde_json::from_slice::<serde_json::Value>(input).is_ok() {
        assert_eq!(quoted, input);
    }
    let _ = (Import::decode(input), Received::decode_all(input));
}
