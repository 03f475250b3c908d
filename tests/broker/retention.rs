//! What expires, when, and what never does.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use duemq_host::clock::wall_time;
use duemq_host::storage::file_system;
use duemq_model::admin::Action;
use duemq_model::entry::IndexId;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Kind;
use duemq_store::{Index, ReadMode};
use nix::sys::signal::Signal;

use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::pipeline::all_succeed;
use crate::support::requests::{post_message, post_topic};
use crate::support::{files, segments, wait_until};

/// A retention time of 1.8 seconds, and small segments.
const BRIEFLY: &str = "fileReservedTime=0.0005\nmappedFileSizeCommitLog=256K";

/// The bytes that the store uses, without the reserve and the segment being written.
fn bytes_used(broker: &Broker) -> u64 {
    let mut files = files(&broker.store());
    files.retain(|path| !path.ends_with("reserve"));
    let active = files.iter().rposition(|path| path.extension().is_some_and(|extension| extension == "seg"));
    active.map(|active| files.remove(active));
    files.iter().filter_map(|path| fs::metadata(path).ok()).map(|file| file.blocks() * 512).sum()
}

#[test]
fn expiry_spares_pending_messages_and_dead_letters_which_pin_little_space() {
    let mut broker = Broker::start(&format!("{BRIEFLY}\ndeleteWhen=*\nwatchdogSeconds=600"));
    let client = &mut broker.client();
    broker.freeze(Role::Scheduler(Lane(1)));
    for number in 0..20 {
        send(client, "parked", 1, &number.to_string()).unwrap();
        send(client, "%DLQ%g", 0, &number.to_string()).unwrap();
        flood(client, "busy", 2 * (number % 2), 500, 1000);
    }
    wait_until("expiry", || bounds(client, "busy") == (10_000, 10_000) && bytes_used(&broker) < 400_000);
    let pulled = client.pull(&pull("busy", 0)).unwrap();
    assert_eq!((pulled.code, pulled.next_offset), (result::OFFSET_MOVED, 10_000));
    assert_eq!(client.committed_offset("new", "busy", 0).unwrap(), None);
    broker.json(&["verify"]);

    broker.crash();
    fs::remove_dir_all(broker.path("store/indexes")).unwrap();
    broker.set("fileReservedTime=1");
    broker.up();
    let client = &mut broker.client();
    assert_eq!(bodies(&read(client, "parked", 0, 20)), numbers(20));
    assert_eq!(bodies(&read(client, "%DLQ%g", 0, 20)), numbers(20));
    assert_eq!(bounds(client, "busy"), (10_000, 10_000));
    broker.assert_no_error();
}

#[test]
fn retention_counts_from_the_release_and_what_nobody_read_is_counted() {
    let broker = Broker::start(&format!("{BRIEFLY}\ndeleteWhen=*\nwatchdogSeconds=600"));
    let client = &mut broker.client();
    broker.freeze(Role::Scheduler(Lane(1)));
    flood(client, "t", 1, 10, 1);
    flood(client, "read", 0, 10, 1);
    client.commit(Kind::Request, "g", "read", 0, 10).unwrap();
    let is_thin = |path: &std::path::PathBuf| path.extension().is_some_and(|extension| extension == "thin");
    wait_until("thinning", || files(&broker.store()).iter().any(is_thin));
    let before_release = wall_time();
    broker.signal(Role::Scheduler(Lane(1)), Signal::SIGCONT);
    wait_until("expiry", || bounds(client, "t") == (10, 10));
    assert!(wall_time().since(before_release) >= Duration::from_millis(1800));
    wait_until("the thin segment to go", || !files(&broker.store()).iter().any(is_thin));
    assert_eq!(broker.json(&["status"])[0]["expired_unconsumed"], 10);
    broker.await_log("10 messages in queue 0 of t expired before any group read them");
    let holds_removed_files = |role| {
        let maps = fs::read_to_string(format!("/proc/{}/maps", broker.pid(role).unwrap())).unwrap();
        maps.lines().any(|line| line.contains("commitlog") && line.ends_with("(deleted)"))
    };
    wait_until("every process to let go", || !broker.roles().into_iter().any(holds_removed_files));
}

#[test]
fn removal_waits_for_its_hour_unless_the_disk_is_fuller_than_the_ratio() {
    let far_hour = (jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::system()).hour() + 12) % 24;
    let settings = |ratio| format!("{BRIEFLY}\ndeleteWhen={far_hour:02}\ndiskMaxUsedSpaceRatio={ratio}");
    let waits = Broker::start(&settings(100));
    let pressed = Broker::start(&settings(1));
    let young = Broker::start(&format!("{}\nfileReservedTime=1", settings(1)));
    let brokers = [&young, &waits, &pressed];
    for broker in &brokers {
        flood(&mut broker.client(), "t", 0, 1000, 1000);
    }
    // Any disk that holds a build is more than 1% full, unless it is very large.
    let disk = nix::sys::statvfs::statvfs(&pressed.store()).unwrap();
    if (disk.blocks() - disk.blocks_free()) * 50 > disk.blocks() {
        wait_until("expiry", || bounds(&mut pressed.client(), "t") == (1000, 1000));
    }
    assert_eq!([&young, &waits].map(|broker| bounds(&mut broker.client(), "t")), [(0, 1000); 2]);
}

#[test]
fn an_expiry_of_many_turns_reaches_every_queue_and_counts_what_the_slowest_group_missed() {
    const TOPICS: usize = 20;
    const QUEUES: u16 = 1000;
    let broker = Broker::start("deleteWhen=*\nwatchdogSeconds=600\nmappedFileSizeCommitLog=64M");
    let client = &mut broker.client();
    // The dispatcher would make an index file for each queue.
    broker.freeze(Role::Dispatcher);
    let topics: Vec<_> = (0..TOPICS).map(|number| format!("t{number}")).collect();
    for topic in &topics {
        all_succeed(client, 1, |client, _| post_topic(client, topic, QUEUES));
        all_succeed(client, QUEUES.into(), |client, queue| post_message(client, topic, queue as u16, ""));
        for queue in 0..QUEUES {
            client.commit(Kind::OneWay, "quick", topic, queue, 1).unwrap();
            client.commit(Kind::OneWay, "slow", topic, queue, (queue % 2).into()).unwrap();
        }
    }
    client.call(request::UPDATE_CONFIG, &[], b"fileReservedTime=0.0005").unwrap();
    broker.await_log("9900 messages in 9900 more queues expired unread");
    assert_eq!(broker.log().matches("expired before the group slow read them").count(), 100);
    assert_eq!(broker.counter(Role::Ingest, Counter::ExpiredUnconsumed), 10_000);
    let reports = broker.json(&["topic", "list"]);
    assert_eq!(reports.iter().filter(|report| report["messages"] == 0).count(), TOPICS);
}

#[test]
fn what_expires_unread_is_counted_for_each_group_that_loses_it() {
    let broker = Broker::start("deleteWhen=*");
    let client = &mut broker.client();
    client.update_topic("t", 2, 6).unwrap();
    flood(client, "t", 0, 50, 1);
    client.commit(Kind::Request, "quick", "t", 0, 50).unwrap();
    client.commit(Kind::Request, "slow", "t", 0, 20).unwrap();
    client.commit(Kind::Request, "elsewhere", "t", 1, 0).unwrap();
    client.call(request::UPDATE_CONFIG, &[], b"fileReservedTime=0.0005").unwrap();
    broker.await_log("30 messages in queue 0 of t expired before the group slow read them");
    broker.await_log("50 messages in queue 0 of t expired before the group elsewhere read them");
    assert_eq!(broker.counter(Role::Ingest, Counter::ExpiredUnconsumed), 80);
}

#[test]
fn a_lane_that_is_rebuilt_from_a_compacted_segment_has_no_holes_to_stop_its_scheduler() {
    const SENT: u64 = 1001;
    let mut broker = Broker::start("deleteWhen=*");
    let client = &mut broker.client();
    let key_of = |number| if number % 2 == 0 { "stay" } else { "gone" };
    flood_with(client, "t", SENT as usize, 1, |number| join(&[("DELAY", "3"), ("KEYS", key_of(number))]));
    assert_eq!(act(client, key("t", "gone"), Action::Cancel).unwrap().done, SENT / 2);
    client.call(request::UPDATE_CONFIG, &[], b"fileReservedTime=0.0005").unwrap();
    let first = segments(&broker.store()).remove(0);
    wait_until("compaction", || !first.exists());
    broker.stop();
    fs::remove_dir_all(broker.path("store/indexes")).unwrap();

    broker.up();
    let store = broker.config().store.inspect(&file_system()).unwrap().unwrap();
    let index = Index { store: &store, id: IndexId::Lane(Lane(3)) };
    wait_until("the index", || index.entry(SENT - 1).unwrap().is_some());
    assert_eq!(index.read(0..SENT, ReadMode::Wait).unwrap().len() as u64, SENT);
}
