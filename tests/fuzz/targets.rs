//! What each fuzzer does with its input. `tests/fuzz/run` drives these with libFuzzer, and `cargo test` with a seed.

use std::net::SocketAddr;
use std::time::Duration;

use duemq_host::acl::parse_acl;
use duemq_host::config::{ConfigSource, live};
use duemq_host::storage::FileSystem;
use duemq_model::access::{Addresses, Secret as SecretKey};
use duemq_model::levels::LevelTable;
use duemq_model::migration::{Import, ImportItem, ImportPlacement};
use duemq_model::offset_id::OffsetId;
use duemq_model::properties;
use duemq_model::recall::RecallHandle;
use duemq_model::record::{Message, Placement, Record, Stored};
use duemq_model::segment::StoreSecret;
use duemq_model::state::{State, TopicConfig};
use duemq_model::units::{Position, Queue, Time, TopicId};
use duemq_remoting::bodies::{Heartbeat, Locking};
use duemq_remoting::frame::{Encoding, Extent, Kind, Outgoing};
use duemq_remoting::message::Received;
use duemq_remoting::signature::Signer;
use duemq_remoting::{Frame, batch, fastjson};
use duemq_store::log::Log;
use duemq_store::{Layout, Store};

#[allow(dead_code, unused_imports, reason = "ingest uses the rest")]
#[path = "../../bins/ingest/store/mod.rs"]
mod store;
#[allow(dead_code, reason = "ingest uses the rest")]
#[path = "../../bins/ingest/requests/timing.rs"]
mod timing;

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    /// Inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: [Target; 10] = [
    Target {
        name: "moving",
        run: moving,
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
        run: wishes,
        seeds: || texts(&[PROPERTIES, "TIMER_DELIVER_MS\u{1}99999999999999\u{2}DUEMQ_REPLACE_KEY\u{1}k"]),
    },
    Target {
        name: "batches",
        run: batches,
        seeds: || vec![[&[0; 19][..], b"\x01x\0\x03a\x01b"].concat().repeat(2)],
    },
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
        let _ =
            (frame.json_body::<Heartbeat>(), frame.json_body::<Locking>(), Received::decode_all(&frame.body));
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
    assert!(!SecretKey::new("a secret").has_signed(&read));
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

fn wishes(input: &[u8]) {
    let text = &String::from_utf8_lossy(input);
    let plainly = text
        .split('\u{2}')
        .filter_map(|pair| pair.split_once('\u{1}'))
        .filter(|(name, value)| !name.is_empty() && !value.is_empty());
    assert!(properties::pairs(text).eq(plainly));
    assert!(properties::pairs(&properties::rejoin(properties::pairs(text))).eq(properties::pairs(text)));
    let (wishes, now, longest) = (timing::Wishes::of(text), Time(1 << 50), Duration::from_secs(1 << 30));
    let _ = (wishes.check(), wishes.removal());
    if let Ok(timing::Timing::At(due)) = wishes.timing(now, longest) {
        assert!((now..=now + longest).contains(&due));
    }
}

fn batches(input: &[u8]) {
    let bytes: usize =
        batch::entries(input).flatten().map(|entry| 22 + entry.body.len() + entry.properties.len()).sum();
    assert_eq!(bytes == input.len(), batch::entries(input).all(|entry| entry.is_some()));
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
    let _ = ConfigSource { path: Some("/etc/duemq/broker.conf".into()), bytes: input.into() }.parse();
    let _ = (live::requested(input), parse_acl(input), Addresses::default().add(text));
    if let Ok(table) = text.parse::<LevelTable>() {
        assert_eq!(table.to_string().parse::<LevelTable>().unwrap(), table);
    }
}

const SECRET: StoreSecret = StoreSecret(7);

/// The input is read as a record and a snapshot, and then as a list of injuries to a log that has to be recovered.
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

fn crashed_log() -> Vec<u8> {
    let (_directory, store) = new_store();
    let space = duemq_store::Space::open(&store, None).unwrap();
    let mut ledger = store::Ledger::open(
        &store,
        State::default(),
        Position(0),
        Time(1),
        space,
        64 << 10,
        store::Syncer::start(|| {}).unwrap(),
    )
    .unwrap();
    let (queue, lane) = (Queue { topic: TopicId(1), id: 0 }, duemq_model::lane::Lane(1));
    ledger.append(&Record::Topic(TopicConfig::new(queue.topic, "t", 1)));
    for number in 0..24 {
        let (ticket, time) = (ledger.state().next_ticket(lane), Time(number));
        let placement = if number % 3 == 0 {
            Placement::Queued { offset: number as u64 / 3 }
        } else {
            Placement::Parked { ticket, due: time }
        };
        let (born_host, body) = (([127, 0, 0, 1], 1).into(), &[number as u8; 20]);
        ledger.append(&Record::Message(Message {
            queue,
            placement,
            stored: time,
            born_millis: 0,
            born_host,
            flag: 0,
            sys_flag: 0,
            reconsume_times: 0,
            tag_hash: 0,
            properties: "",
            body,
        }));
        if number % 6 == 1 {
            ledger.append(&Record::Close {
                ticket,
                time,
                reason: duemq_model::record::CloseReason::Cancelled,
            });
        }
        if number % 8 == 3 {
            let awaited = ledger.await_commit();
            while ledger.committed() < awaited {
                ledger.write();
                ledger.collect_sync();
            }
        } else if number % 2 == 1 {
            ledger.write();
        }
    }
    let mut bytes = std::fs::read(segment_of(&store)).unwrap();
    bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).unwrap() + 64);
    bytes
}

/// What comes from RocketMQ and its store.
fn moving(input: &[u8]) {
    let quoted = fastjson::with_quoted_keys(input);
    if serde_json::from_slice::<serde_json::Value>(input).is_ok() {
        assert_eq!(quoted, input);
    }
    let _ = (Import::decode(input), Received::decode_all(input));
}
