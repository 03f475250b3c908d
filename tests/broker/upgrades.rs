//! Stores that other versions wrote. `tests/stores/README.md` says what the one of release 0.1.0 holds.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use bytes::BufMut;
use duemq_client::{Client, succeeded};
use duemq_host::storage::{FileSystem, file_system};
use duemq_model::migration::{Claim, SetClaim};
use duemq_model::record::Record;
use duemq_model::segment::{FORMAT, SegmentHeader};
use duemq_model::state::State;
use duemq_model::units::Position;
use duemq_remoting::codes::{message_flag, request};
use duemq_remoting::frame::Kind;
use duemq_store::log::{Log, replay};
use duemq_store::read_header;
use serde_json::{Value, json};

use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::{contents, files, wait_until};

const RELEASED_FORMAT: u32 = 3;

/// The topic, body and due time of each message that is pending in the store, in due order.
const PENDING: [(&str, &str, i64); 10] = [
    ("paused", "held", 1_798_585_171_396),
    ("orders", "overdue", 1_798_585_172_408),
    ("orders", "thin-level", 4_636_825_158_410),
    ("orders", "level", 4_636_825_170_383),
    ("%RETRY%closers", "released-timer", 4_636_911_570_374),
    ("orders", "thin-timer", 4_700_000_001_000),
    ("orders", "thin-moved", 4_700_000_002_000),
    ("orders", "timer", 4_700_000_003_000),
    ("orders", "replacement", 4_700_000_004_000),
    ("orders", "claimed", 4_700_000_005_000),
];

/// A broker that has not started, with a copy of the store. For a century nothing in it expires,
/// and the time since it last ran counts as downtime.
pub fn with_released_store() -> Broker {
    let broker = Broker::prepare(
        "messageDelayLevel=1s 2s 32850d\nfileReservedTime=876000\ntimerMaxDelaySec=3153600000\n\
         maxClockStepSeconds=3153600000",
    );
    let original = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores/format-3");
    broker.config().store.create_directories(&FileSystem).unwrap();
    for file in files(&original) {
        fs::copy(&file, broker.store().join(file.strip_prefix(&original).unwrap())).unwrap();
    }
    broker
}

/// Opens the log of a broker that is stopped.
fn log_of(broker: &Broker) -> Log {
    Log::open(&broker.config().store.inspect(&file_system()).unwrap().unwrap(), Position(u64::MAX)).unwrap()
}

/// The numbers of `docs/store-format.md` that occur in a log.
#[derive(Debug, Default, PartialEq)]
struct Vocabulary {
    record_kinds: BTreeSet<u8>,
    seals: BTreeSet<u8>,
    close_reasons: BTreeSet<u8>,
    snapshot_sections: BTreeSet<u8>,
}

impl Vocabulary {
    fn of_released_format() -> Vocabulary {
        Vocabulary {
            record_kinds: (1..=29).collect(),
            seals: (1..=3).collect(),
            close_reasons: (1..=6).collect(),
            snapshot_sections: (1..=17).collect(),
        }
    }

    fn of(log: &Log) -> Vocabulary {
        const KIND_AT: usize = 12;
        let mut found = Vocabulary::default();
        for stored in log.scan(Position(0)).records() {
            found.record_kinds.insert(stored.bytes[KIND_AT]);
            match stored.record {
                Record::Seal(seal) => found.seals.extend([seal as u8]),
                Record::Close { reason, .. } => found.close_reasons.extend([reason as u8]),
                Record::Snapshot { mut state, .. } => {
                    assert!(State::restore(&stored).is_some(), "the snapshot at {}", stored.position);
                    while let Some((&[tag, len @ ..], rest)) = state.split_first_chunk::<5>() {
                        found.snapshot_sections.insert(tag);
                        state = &rest[u32::from_le_bytes(len) as usize..];
                    }
                }
                _ => {}
            }
        }
        found
    }
}

#[track_caller]
fn row<'a>(rows: &'a [Value], field: &str, name: &str) -> &'a Value {
    rows.iter().find(|row| row[field] == name).unwrap_or_else(|| panic!("no {name} in {rows:?}"))
}

#[test]
fn every_kind_of_record_of_the_release_is_read_and_replays_to_its_snapshot() {
    let broker = with_released_store();
    let log = log_of(&broker);
    assert_eq!(Vocabulary::of(&log), Vocabulary::of_released_format());
    assert!(log.segments()[0].name.compacted);

    let mut latest = replay(&log).unwrap();
    assert!(latest.epoch_history.epoch() > 0);
    assert_eq!(latest.sql_filters[&("large".into(), "orders".into())], "amount > 5");
    assert_eq!(latest.imports[&7], 1);

    let first = log.opening(&log.segments()[1]).find_map(|stored| State::restore(&stored));
    let mut replayed = first.unwrap();
    for stored in log.scan(log.segments()[1].name.base).records() {
        replayed.apply(&stored.record);
    }
    // A start puts these two in its first snapshot, and in no other record.
    replayed.epoch_history = latest.epoch_history.clone();
    replayed.clock = latest.clock;
    // Taking a snapshot compacts the lanes.
    assert_eq!(State::from_snapshot(&replayed.snapshot()), State::from_snapshot(&latest.snapshot()));
}

#[test]
fn the_releases_topics_groups_and_settings_are_as_it_left_them() {
    let mut broker = with_released_store();
    broker.up();
    let client = &mut broker.client();

    let audit = client.queues("audit").unwrap().unwrap();
    assert_eq!((audit.read_queue_nums, audit.write_queue_nums, audit.perm), (3, 2, 4));
    assert!(!client.has_topic("deleted").unwrap());
    assert_eq!(bounds(client, "imported"), (100, 100));
    assert_eq!(bounds(client, "orders"), (2, 7));
    assert_eq!(
        bodies(&read(client, "orders", 2, 5)),
        ["consumed", "released-level", "released-timer", "committed", "promoted"]
    );
    assert_eq!(bodies(&read(client, "%DLQ%closers", 0, 2)), ["thin-dead", "released-level"]);

    let groups = broker.json(&["group", "list"]);
    assert_eq!(row(&groups, "group", "closers")["max_retries"], 5);
    assert_eq!(row(&groups, "group", "closers")["can_broadcast"], false);
    assert!(groups.iter().all(|group| group["group"] != "gone"));
    assert_eq!(client.committed_offset("closers", "orders", 0).unwrap(), Some(3));
    assert_eq!(client.committed_offset("skippers", "orders", 0).unwrap(), Some(6));
    let lags = broker.json(&["group", "lag", "-g", "closers"]);
    assert!(lags.iter().all(|lag| lag["topic"] != "audit"), "{lags:?}");

    assert_eq!(client.settings().unwrap()["transactionCheckMax"], "7");
    let levels = broker.levels();
    assert_eq!(levels.table, "1s 2s 32850d 32851d");
    assert!(levels.levels.iter().map(|level| level.lane.paused).eq([false, true, false, false]));
    let brakes: Vec<_> = levels
        .brakes
        .iter()
        .map(|brake| (brake.topic.as_str(), brake.lane.paused, brake.per_second))
        .collect();
    assert_eq!(brakes, [("paused", true, None), ("throttled", false, Some(100))]);
    broker.assert_no_error();
}

#[test]
fn what_the_release_left_pending_arrives_and_what_it_closed_stays_closed() {
    let mut broker = with_released_store();
    broker.up();
    let client = &mut broker.client();
    wait_until("the indexes", || broker.json(&["pending"]).len() == PENDING.len());
    for (row, (topic, id, due_ms)) in broker.json(&["pending"]).iter().zip(PENDING) {
        assert!(row["topic"] == topic && row["msg_id"] == id && row["due_ms"] == due_ms, "{id}: {row}");
    }
    for id in ["thin-cancelled", "cancelled"] {
        broker.await_verdicts(&[id], &["cancelled"]);
    }
    broker.json(&["verify"]);

    let claim: Claim = client.call_json(request::CLAIM, &SetClaim::default()).unwrap();
    assert_eq!((claim.target.as_str(), claim.positions.len()), ("other", 1));
    client
        .call_json::<Claim>(request::CLAIM, &SetClaim { expected: claim, claim: Claim::default() })
        .unwrap();

    assert_eq!(broker.levels().open_transactions, 2);
    for id in ["thin-open", "open"] {
        let half = broker.json(&["dump", "--id", id]).remove(0);
        let (_, offset) = half["ticket"].as_str().unwrap().split_once('/').unwrap();
        let fields = [
            ("producerGroup", "shop".into()),
            ("tranStateTableOffset", offset.into()),
            ("commitLogOffset", half["position"].as_u64().unwrap().into()),
            ("commitOrRollback", message_flag::TRANSACTION_COMMITTED.into()),
        ];
        client.call(request::END_TRANSACTION, &fields, &[]).unwrap();
    }
    wait_until("the committed timer", || {
        broker.json(&["pending"]).last().unwrap()["due_ms"] == 4_700_000_006_000_i64
    });

    // Moving the overdue ones too makes them due even on a clock that is behind the store's.
    for topic in ["orders", "paused", "%RETRY%closers"] {
        broker.json(&["reschedule", "-t", topic, "--now", "--yes"]);
    }
    broker.json(&["resume", "-t", "paused"]);
    broker.json(&["resume", "--level", "2"]);
    wait_until("every release", || broker.pending() == 0);
    for (topic, from, transactions) in
        [("orders", 7, &["thin-open", "open"][..]), ("paused", 0, &[]), ("%RETRY%closers", 0, &[])]
    {
        let pending = PENDING.iter().filter(|pending| pending.0 == topic).map(|pending| pending.1);
        let mut expected: Vec<_> = pending.chain(transactions.iter().copied()).collect();
        let messages = read(client, topic, from, expected.len());
        let mut arrived = bodies(&messages);
        arrived.sort_unstable();
        expected.sort_unstable();
        assert_eq!(arrived, expected);
    }
    broker.json(&["verify"]);
    broker.assert_no_error();
}

/// Joins a group as a Go consumer, whose tags format 4 stores.
fn subscribe_as_go_client(client: &mut Client) {
    const OPAQUE: i32 = 1_000_000;
    let header = json!({ "code": request::HEARTBEAT, "language": "GO", "opaque": OPAQUE }).to_string();
    let consumer =
        json!({ "groupName": "new", "subscriptionDataSet": [{ "topic": "orders", "subString": "paid" }] });
    let body = json!({ "clientID": "127.0.0.1@1", "consumerDataSet": [consumer] }).to_string();
    let frame = client.unsent();
    frame.put_u32((4 + header.len() + body.len()) as u32);
    frame.put_u32(header.len() as u32);
    frame.put_slice(header.as_bytes());
    frame.put_slice(body.as_bytes());
    succeeded(client.reply_to(OPAQUE).unwrap()).unwrap();
}

/// Puts a broker through everyday traffic, a crash and a start.
fn work(broker: &mut Broker) {
    let client = &mut broker.client();
    subscribe_as_go_client(client);
    send_with(client, "orders", &[("DUEMQ_REPLACE_KEY", "cart"), ("DELAY", "3")], "newer").unwrap();
    let (_, end) = bounds(client, "orders");
    send_with(client, "orders", &[("TAGS", "paid"), ("TIMER_DELAY_MS", "10")], "paid").unwrap();
    let delivered = read(client, "orders", end, 1);
    send_back(client, "new", &delivered[0], 3, 16).unwrap();
    client.commit(Kind::Request, "new", "orders", 0, end + 1).unwrap();
    broker.crash();
    broker.up();
}

#[test]
fn the_releases_store_keeps_its_format_until_it_is_upgraded() {
    let mut broker = with_released_store();
    broker.up();
    work(&mut broker);
    broker.json(&["backup", broker.path("store/backup").to_str().unwrap()]);
    broker.stop();
    let headers =
        files(&broker.store()).into_iter().filter_map(|path| read_header(&FileSystem, &path).unwrap());
    assert_eq!(headers.map(|header| header.format).collect::<BTreeSet<_>>(), [RELEASED_FORMAT].into());
    assert_eq!(Vocabulary::of(&log_of(&broker)), Vocabulary::of_released_format());

    broker.up();
    let is_behind = broker.config().store.format(&FileSystem).unwrap() < FORMAT;
    if is_behind {
        broker.await_finding("store_format", "has format 3");
        assert!(broker.failure(&["upgrade-store"]).contains("add --yes"));
        let send_once = ["send", "-t", "orders", "--dedup-key", "k", "body"];
        assert!(broker.failure(&send_once).contains("run `duemq upgrade-store`"));
    }
    assert_eq!(broker.json(&["upgrade-store", "--yes"])[0]["changed"], is_behind);
    assert_eq!(broker.json(&["upgrade-store"])[0]["changed"], false);
    work(&mut broker);
    assert_eq!(broker.config().store.format(&FileSystem).unwrap(), FORMAT);
    assert_eq!(broker.pending(), PENDING.len() as u64 + 2, "each round of work leaves a retry");
    broker.json(&["verify"]);
    broker.stop();
    let has_newer_records = Vocabulary::of(&log_of(&broker)) != Vocabulary::of_released_format();
    assert_eq!(has_newer_records, is_behind, "`work` has to use what the newer format adds");
}

#[test]
fn a_store_of_an_unreleased_or_newer_format_is_refused_untouched() {
    for (format, cause) in [(1, "no release"), (2, "no release"), (FORMAT + 1, "run a newer duemq")] {
        // Without `identity`, only the segments tell the format.
        for has_identity in [true, false] {
            let broker = with_released_store();
            for (path, mut bytes) in contents(&broker.store()) {
                let header = SegmentHeader { format, ..read_header(&FileSystem, &path).unwrap().unwrap() };
                bytes[..SegmentHeader::LEN].copy_from_slice(&header.encode());
                fs::write(path, bytes).unwrap();
            }
            if !has_identity {
                fs::remove_file(broker.path("store/identity")).unwrap();
            }
            let before = contents(&broker.store());
            for command in ["up", "verify", "upgrade-store"] {
                let error = broker.failure(&[command]);
                assert!(error.contains(&format!("format {format}")) && error.contains(cause), "{error}");
            }
            assert!(contents(&broker.store()) == before);
        }
    }
}
