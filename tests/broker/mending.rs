//! One bad page costs nothing: it is mended at a start, when a reader meets it, or by the scrubber.

use std::fs;
use std::path::{Path, PathBuf};

use duemq_host::storage::file_system;
use duemq_model::admin::{Action, When};
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_model::record::Record;
use duemq_model::units::Position;
use duemq_remoting::frame::Kind;
use duemq_store::parity::{self, PAGE};
use duemq_store::{Log, Store};
use nix::sys::signal::Signal;

use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::{copy_directory, files, flip_a_bit_of, remove_parity, segments, wait_until, zero};
use crate::upgrades::with_released_store;

const IN_AN_HOUR: (&str, &str) = ("TIMER_DELAY_SEC", "3600");
/// Messages expire within two seconds.
const BRIEF_RETENTION: &str = "fileReservedTime=0.0005\ndeleteWhen=*";

fn log_directory(broker: &Broker) -> PathBuf {
    broker.path("store/commitlog")
}

fn store_of(broker: &Broker) -> Store {
    broker.config().store.inspect(&file_system()).unwrap().unwrap()
}

fn is_compacted(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "thin")
}

/// The file and the offset of the first record in a full segment that `is_chosen`.
fn locate(broker: &Broker, is_chosen: impl Fn(&Record) -> bool) -> (PathBuf, u64) {
    let log = Log::open(&store_of(broker), Position(u64::MAX)).unwrap();
    let position = log.scan(Position(0)).records().find(|stored| is_chosen(&stored.record)).unwrap().position;
    let name = log.segment_at(position).unwrap().name;
    (name.path(&log_directory(broker)), position - name.base)
}

fn zero_page_of(broker: &Broker, is_chosen: impl Fn(&Record) -> bool) {
    let (path, offset) = locate(broker, is_chosen);
    zero(&path, offset / PAGE * PAGE..(offset / PAGE + 1) * PAGE);
}

fn has_body(record: &Record, text: &str) -> bool {
    matches!(record, Record::Message(message) if message.body.starts_with(text.as_bytes()))
}

/// Waits until all that a running broker has committed by now has its parity.
fn await_parity(broker: &Broker) {
    let committed = Position(broker.counter(Role::Ingest, Counter::Committed));
    let store = store_of(broker);
    let last = Log::open(&store, committed).unwrap().segment_at(committed).unwrap().name;
    wait_until("parity", || last.base + parity::covered_len(&store, last).unwrap() >= committed);
}

/// Restarts a stopped broker until its first segment is compacted, and leaves it stopped.
fn compact_first_segment(broker: &mut Broker) {
    broker.set(BRIEF_RETENTION);
    broker.up();
    let first = segments(&log_directory(broker)).remove(0);
    wait_until("compaction", || !first.exists());
    broker.stop();
    broker.set("fileReservedTime=72");
}

/// Makes the pending messages of a topic with this key due, and returns how many there were.
fn release(broker: &Broker, topic: &str, name: &str) -> u64 {
    let mut done = 0;
    // While the indexes are being rebuilt, the broker answers that it is busy.
    wait_until("the reschedule", || {
        let result = act(&mut broker.client(), key(topic, name), Action::Reschedule(When::InMillis(0)));
        result.is_ok_and(|result| {
            done = result.done;
            true
        })
    });
    done
}

#[track_caller]
fn assert_mended(broker: &Broker) {
    assert!(broker.counter(Role::Ingest, Counter::MendedPages) > 0);
    assert_no_loss(broker);
}

#[track_caller]
fn assert_no_loss(broker: &Broker) {
    assert!(broker.levels().hold.holds.is_empty());
    assert_eq!(broker.json(&["status"])[0]["damaged"], 0);
}

fn verify_report(broker: &Broker) -> String {
    let output = broker.run(&["verify"], b"");
    assert!(!output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_bad_page_with_a_topic_sends_no_message_to_another_topic() {
    let mut broker = Broker::start("");
    flood(&mut broker.client(), "filler", 0, 50, 100);
    flood_with(&mut broker.client(), "payments", 100, 10, |_| join(&[IN_AN_HOUR, ("KEYS", "k")]));
    broker.stop();
    zero_page_of(&broker, |record| matches!(record, Record::Topic(topic) if topic.name == "payments"));
    assert!(verify_report(&broker).contains("the broker can mend that"));

    broker.up();
    send(&mut broker.client(), "newsletter", 0, "hello").unwrap();
    assert_eq!(release(&broker, "payments", "k"), 100);
    assert_eq!(read(&mut broker.client(), "payments", 0, 100).len(), 100);
    assert_eq!(bodies(&read(&mut broker.client(), "newsletter", 0, 1)), ["hello"]);
    assert_mended(&broker);
    broker.json(&["verify"]);
}

#[test]
fn a_damaged_cancel_or_release_counts_after_a_crash() {
    let is_cancel: fn(&Record) -> bool = |record| matches!(record, Record::Close { .. });
    let is_release: fn(&Record) -> bool = |record| matches!(record, Record::Release(_));
    for is_chosen in [is_cancel, is_release] {
        let mut broker = Broker::start("");
        let client = &mut broker.client();
        send_with(client, "t", &[IN_AN_HOUR, ("KEYS", "k")], "cancelled").unwrap();
        assert_eq!(act(client, key("t", "k"), Action::Cancel).unwrap().done, 1);
        send_with(client, "t", &[("TIMER_DELAY_MS", "1")], "released").unwrap();
        read(client, "t", 0, 1);
        await_parity(&broker);
        broker.crash();
        let (path, offset) = locate(&broker, is_chosen);
        zero(&path, offset..offset + 24);

        broker.up();
        assert_eq!(broker.pending(), 0);
        assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 1)), ["released"]);
        assert_mended(&broker);
    }
}

#[test]
fn a_consumer_and_a_cancel_that_meet_damage_get_the_mended_records() {
    let mut broker = Broker::start("scrubBytesPerSecond=0");
    flood(&mut broker.client(), "t", 0, 100, 500);
    send_with(&mut broker.client(), "parked", &[IN_AN_HOUR, ("KEYS", "k")], "to be cancelled").unwrap();
    // The restart makes ingest forget the key, so that the cancel has to read the log.
    broker.stop();
    broker.up();
    read(&mut broker.client(), "t", 0, 100);
    wait_until("the key index", || act(&mut broker.client(), key("parked", "k"), Action::Find).is_ok());

    for _ in 0..2 {
        zero_page_of(&broker, |record| has_body(record, "50"));
        assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 100)), numbers(100));
    }
    zero_page_of(&broker, |record| has_body(record, "to be cancelled"));
    assert_eq!(act(&mut broker.client(), key("parked", "k"), Action::Cancel).unwrap().done, 1);
    assert_mended(&broker);
}

#[test]
fn indexes_and_sorted_runs_are_rebuilt_from_the_mended_log() {
    for removed in ["store/indexes", "store/indexes/timers"] {
        let mut broker = Broker::start("scrubBytesPerSecond=0");
        flood_with(&mut broker.client(), "t", 100, 500, |_| join(&[IN_AN_HOUR, ("KEYS", "k")]));
        broker.restart_role(Role::Ingest, Signal::SIGTERM);
        wait_until("a sorted run", || !files(&broker.path("store/indexes/timers")).is_empty());
        broker.stop();
        zero_page_of(&broker, |record| has_body(record, "50"));
        fs::remove_dir_all(broker.path(removed)).unwrap();

        broker.up();
        wait_until("the mend", || broker.counter(Role::Ingest, Counter::MendedPages) > 0);
        assert_eq!(broker.json(&["pending", "--limit", "1000"]).len(), 100, "{removed}");
        assert_no_loss(&broker);
    }
}

#[test]
fn the_scrubber_mends_what_nobody_reads_and_counts_a_loss_once() {
    let mut broker = Broker::start("scrubIntervalSeconds=0");
    flood(&mut broker.client(), "t", 3, 100, 500);
    broker.restart_role(Role::Ingest, Signal::SIGTERM);
    wait_until("the index", || broker.levels().levels[2].lane.next_due_ms.is_some());
    let first = segments(&log_directory(&broker)).remove(0);
    let original = fs::read(&first).unwrap();
    zero(&first, 3 * PAGE..4 * PAGE);
    wait_until("the mend", || fs::read(&first).unwrap() == original);
    wait_until("the count", || broker.counter(Role::Ingest, Counter::MendedPages) > 0);
    assert_no_loss(&broker);

    broker.stop();
    zero(&first, 3 * PAGE..5 * PAGE);
    assert!(verify_report(&broker).contains("only another copy can mend that"));
    broker.up();
    let passes = broker.counter(Role::Ingest, Counter::ScrubPasses);
    wait_until("three passes", || broker.counter(Role::Ingest, Counter::ScrubPasses) > passes + 2);
    assert_eq!(broker.json(&["status"])[0]["damaged"], 1);
    assert_eq!(broker.counter(Role::Ingest, Counter::UnmendedStretches), 1);
    assert_eq!(broker.log().matches("nothing can mend that").count(), 1);
}

#[test]
fn a_compacted_segment_outlives_its_table_even_without_parity() {
    let mut broker = Broker::start("");
    flood_with(&mut broker.client(), "t", 500, 10, |_| join(&[IN_AN_HOUR, ("KEYS", "k")]));
    broker.stop();
    compact_first_segment(&mut broker);
    let compacted = segments(&log_directory(&broker)).remove(0);
    let len = compacted.metadata().unwrap().len();
    zero(&compacted, len - 512..len);
    remove_parity(&log_directory(&broker));
    assert!(verify_report(&broker).contains("the table of"));

    // Retention meets the damage, unless the reschedule does first.
    broker.set(BRIEF_RETENTION);
    broker.up();
    wait_until("the mend", || broker.counter(Role::Ingest, Counter::MendedPages) > 0);
    broker.stop();
    broker.set("fileReservedTime=72");
    broker.up();
    assert_eq!(release(&broker, "t", "k"), 500);
    assert_eq!(read(&mut broker.client(), "t", 0, 500).len(), 500);
    assert_no_loss(&broker);
}

#[test]
fn a_timer_whose_record_is_lost_is_closed_and_counted() {
    let mut broker = Broker::start("");
    for name in ["first", "lost", "last"] {
        send_with(&mut broker.client(), "t", &[IN_AN_HOUR, ("KEYS", &format!("key-{name}"))], name).unwrap();
    }
    broker.restart_role(Role::Ingest, Signal::SIGTERM);
    broker.stop();
    flip_a_bit_of(b"key-lost", &log_directory(&broker));
    remove_parity(&log_directory(&broker));
    fs::remove_dir_all(broker.path("store/indexes")).unwrap();

    broker.up();
    wait_until("the lost timer to be closed", || broker.pending() == 2);
    broker.await_log("timer 1 is lost to damage");
    assert_eq!(broker.counter(Role::Ingest, Counter::LostMessages), 1);
    assert_eq!(broker.json(&["status"])[0]["damaged"], 1);
}

#[test]
fn verify_lists_a_lost_end_of_the_log() {
    let remove: fn(&Path) = |path| fs::remove_file(path).unwrap();
    let halve: fn(&Path) = |path| {
        fs::File::options()
            .write(true)
            .open(path)
            .unwrap()
            .set_len(path.metadata().unwrap().len() / 2)
            .unwrap()
    };
    let empty: fn(&Path) = |path| fs::write(path, b"").unwrap();
    for lose in [remove, halve, empty] {
        let mut broker = Broker::start("");
        broker.restart_role(Role::Ingest, Signal::SIGTERM);
        flood(&mut broker.client(), "t", 3, 500, 100);
        broker.stop();
        lose(segments(&log_directory(&broker)).last().unwrap());
        assert!(verify_report(&broker).contains("the records between are lost"));
        broker.up();
        assert_eq!(broker.json(&["status"])[0]["damaged"], 1);
    }
}

#[test]
fn a_store_of_format_3_gets_parity_only_once_it_is_upgraded() {
    let mut broker = with_released_store();
    let has_parity = |segment: &PathBuf| Path::new(&format!("{}.parity", segment.display())).exists();
    broker.up();
    broker.stop();
    assert!(!segments(&log_directory(&broker)).iter().any(has_parity));
    broker.up();
    broker.json(&["upgrade-store", "--yes"]);
    wait_until("parity", || segments(&log_directory(&broker)).iter().all(has_parity));
}

#[test]
fn a_backup_can_mend_what_was_damaged_in_the_original() {
    let mut original = Broker::start("");
    flood(&mut original.client(), "t", 0, 100, 500);
    original.stop();
    zero_page_of(&original, |record| has_body(record, "50"));
    let mut restored = Broker::prepare("");
    original.json(&["backup", &restored.store().display().to_string()]);
    restored.up();
    assert_eq!(bodies(&read(&mut restored.client(), "t", 0, 100)), numbers(100));
    assert_mended(&restored);
}

/// What a store promises: the messages in its queues, and those that are pending with their due times.
#[derive(Debug, PartialEq)]
struct Contents {
    queued: Vec<Vec<String>>,
    pending: Vec<String>,
    pending_count: u64,
    offset: Option<u64>,
}

/// Each topic, and how many messages its queue has.
const QUEUED: [(&str, usize); 3] = [("orders", 4), ("refunds", 4), ("%DLQ%g", 3)];
const PARKED_TOPICS: [&str; 2] = ["orders", "refunds"];
/// How many messages each of those has pending.
const PENDING: usize = 9;

/// Sends to each topic a message for each fate. With `is_expiring`, only those that outlive retention.
fn send_one_of_each(broker: &Broker, round: &str, is_expiring: bool) {
    let client = &mut broker.client();
    let body = |topic: &str, fate: &str| format!("{topic} {round} {fate} {}", "x".repeat(400));
    for topic in PARKED_TOPICS {
        let mut park = |delay, name: &str| {
            let keys = format!("all {round}-{name}");
            send_with(client, topic, &[delay, ("KEYS", &keys)], &body(topic, name)).unwrap();
        };
        park(("DELAY", "3"), "level");
        park(IN_AN_HOUR, "timer");
        park(("DELAY", "3"), "cancelled");
        park(("DELAY", "3"), "moved");
        let later = Action::Reschedule(When::InMillis(7_200_000));
        for (name, action) in [("cancelled", Action::Cancel), ("moved", later)] {
            assert_eq!(act(client, key(topic, &format!("{round}-{name}")), action).unwrap().done, 1);
        }
        if !is_expiring {
            let (_, end) = bounds(client, topic);
            send(client, topic, 0, &body(topic, "plain")).unwrap();
            send_with(client, topic, &[("TIMER_DELAY_MS", "1")], &body(topic, "released")).unwrap();
            read(client, topic, end, 2);
        }
    }
    send(client, "%DLQ%g", 0, &body("%DLQ%g", "dead")).unwrap();
}

fn contents_of(broker: &Broker) -> Contents {
    let client = &mut broker.client();
    let queued = QUEUED
        .map(|(topic, count)| bodies(&read(client, topic, 0, count)).into_iter().map(String::from).collect());
    let mut pending = Vec::new();
    for topic in PARKED_TOPICS {
        wait_until("the key index", || {
            let found = act(client, key(topic, "all"), Action::Find);
            found.map(|found| pending.push(format!("{:?}", found.pending))).is_ok()
        });
    }
    let offset = client.committed_offset("g", "orders", 0).unwrap();
    Contents { queued: queued.into(), pending, pending_count: broker.pending(), offset }
}

/// Releases all that is pending, and returns the bodies that arrive in each topic.
fn release_all(broker: &Broker) -> [Vec<String>; 2] {
    PARKED_TOPICS.map(|topic| {
        let (_, end) = bounds(&mut broker.client(), topic);
        assert_eq!(release(broker, topic, "all"), PENDING as u64);
        let messages = read(&mut broker.client(), topic, end, PENDING);
        let mut bodies: Vec<_> = bodies(&messages).into_iter().map(String::from).collect();
        bodies.sort();
        bodies
    })
}

#[test]
fn no_one_page_of_any_file_costs_anything() {
    const SETTINGS: &str = "mappedFileSizeCommitLog=64K\nscrubBytesPerSecond=0";
    let mut original = Broker::start(SETTINGS);
    send_one_of_each(&original, "compacted", true);
    original.stop();
    compact_first_segment(&mut original);
    for round in ["sealed", "last"] {
        original.up();
        send_one_of_each(&original, round, false);
        original.client().commit(Kind::Request, "g", "orders", 0, 1).unwrap();
        original.stop();
    }
    fs::remove_file(original.config().store.reserve()).unwrap();
    assert!(is_compacted(&segments(&log_directory(&original))[0]));

    let start_on_copy = |damage: &dyn Fn(&Path)| {
        let mut broker = Broker::prepare(SETTINGS);
        copy_directory(&original.store(), &broker.store());
        damage(&broker.store());
        broker.up();
        broker
    };
    let whole = start_on_copy(&|_| {});
    let expected = (contents_of(&whole), release_all(&whole));
    assert_eq!(expected.0.pending_count, 2 * PENDING as u64);

    for path in files(&original.store()) {
        let name = path.strip_prefix(original.store()).unwrap();
        for offset in (0..path.metadata().unwrap().len()).step_by(PAGE as usize) {
            eprintln!("offset {offset} of {}", name.display());
            let broker = start_on_copy(&|store| zero(&store.join(name), offset..offset + PAGE));
            assert_eq!((contents_of(&broker), release_all(&broker)), expected);
            assert!(broker.levels().hold.holds.is_empty());
            assert_eq!(broker.counter(Role::Ingest, Counter::Damaged), 0);
        }
    }
}
