//! A topic's own retention, and the room that comes back from what no topic holds any more.

use duemq_model::admin::LeaseAction;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Kind;

use super::TOMORROW;
use crate::support::broker::Broker;
use crate::support::leases::{receive_from, settle_all, take};
use crate::support::messages::*;
use crate::support::wait_until;

const SMALL_SEGMENTS: &str = "mappedFileSizeCommitLog=256K";
const ROUNDS: usize = 100;
const MIB: u64 = 1 << 20;

/// Sends 10 MB to `large`, and between them a few messages to `queued` and `parked`.
fn interleave(broker: &Broker, properties: &[(&str, &str)]) {
    let client = &mut broker.client();
    for round in 0..ROUNDS {
        flood_with(client, "large", 10, 10_000, |_| join(properties));
        send(client, "queued", 0, &round.to_string()).unwrap();
        send_with(client, "parked", &[TOMORROW], &round.to_string()).unwrap();
    }
}

/// Fails unless the small topics have all their messages, also by the log alone.
fn assert_others_are_whole(broker: &mut Broker) {
    broker.crash();
    std::fs::remove_dir_all(broker.path("store/indexes")).unwrap();
    broker.up();
    broker.json(&["verify"]);
    assert_eq!(bodies(&read(&mut broker.client(), "queued", 0, ROUNDS)), numbers(ROUNDS));
    wait_until("the timers to be indexed", || broker.json(&["pending", "-t", "parked"]).len() == 50);
    broker.json(&["reschedule", "-t", "parked", "--shift", "-1d", "--yes"]);
    assert_eq!(read(&mut broker.client(), "parked", 0, ROUNDS).len(), ROUNDS);
    broker.assert_no_error();
}

#[test]
fn a_deleted_topic_gives_its_room_back_on_the_leader_and_on_its_standby() {
    let settings = format!("{SMALL_SEGMENTS}\nbrokerRole=ASYNC_MASTER");
    let mut leader = Broker::start(&settings);
    let mut standby = Broker::start(&format!("{settings}\nreplicaOf={}", leader.address()));
    interleave(&leader, &[TOMORROW]);
    wait_until("the copy", || standby.log_bytes() > 10_000_000);
    leader.json(&["topic", "delete", "-t", "large", "--yes"]);
    wait_until("the room", || leader.log_bytes() < 3 * MIB && standby.log_bytes() < 3 * MIB);
    assert!(leader.counter(Role::Ingest, Counter::ReclaimCopiedBytes) < MIB);
    standby.stop();
    standby.json(&["verify"]);
    assert_others_are_whole(&mut leader);
}

#[test]
fn a_topic_keeps_its_messages_for_its_own_time_whether_that_is_shorter_or_longer() {
    let mut broker = Broker::start(SMALL_SEGMENTS);
    broker.json(&["topic", "create", "-t", "large", "--retention", "1s"]);
    interleave(&broker, &[]);
    wait_until("expiry", || broker.topic("large")["retained_bytes"] == 0 && broker.log_bytes() < 3 * MIB);
    assert_eq!(broker.counter(Role::Ingest, Counter::ExpiredUnconsumed), 1000);

    broker.json(&["topic", "change", "-t", "queued", "--retention", "1h"]);
    broker.json(&["topic", "change", "-t", "parked", "--retention", "1h"]);
    send(&mut broker.client(), "usual", 0, "x").unwrap();
    broker.stop();
    broker.set("fileReservedTime=0.0005\ndeleteWhen=*");
    broker.up();
    wait_until("the broker's own expiry", || bounds(&mut broker.client(), "usual") == (1, 1));
    assert_others_are_whole(&mut broker);
}

#[test]
fn until_read_keeps_what_any_group_has_yet_to_read_or_to_acknowledge_and_drops_the_rest() {
    let broker = Broker::start(&format!("{SMALL_SEGMENTS}\nfileReservedTime=0.0005\ndeleteWhen=*"));
    let client = &mut broker.client();
    broker.json(&["topic", "create", "-t", "t", "--queues", "1", "--retention", "until-read"]);
    client.commit(Kind::Request, "offline", "t", 0, 0).unwrap();
    flood(client, "t", 0, 100, 1000);
    let leased = take(client, &receive_from("t"), 100);
    settle_all(client, &leased[..60], LeaseAction::Acknowledge);
    settle_all(client, &leased[61..], LeaseAction::Acknowledge);
    client.commit(Kind::Request, "offline", "t", 0, 30).unwrap();
    send(client, "usual", 0, "x").unwrap();
    wait_until("the broker's own expiry", || bounds(client, "usual") == (1, 1));
    wait_until("what all have read to go", || bounds(client, "t") == (30, 100));
    assert_eq!(bodies(&read(client, "t", 30, 70)), numbers(100)[30..]);

    client.commit(Kind::Request, "offline", "t", 0, 100).unwrap();
    wait_until("all before the open lease to go", || bounds(client, "t") == (60, 100));
    settle_all(client, &leased[60..61], LeaseAction::Acknowledge);
    wait_until("the rest to go", || broker.topic("t")["retained_bytes"] == 0);
    assert_eq!(broker.counter(Role::Ingest, Counter::ExpiredUnconsumed), 1, "only the usual topic's");
}

#[test]
fn a_timer_that_has_arrived_and_was_removed_is_never_said_to_be_cancelled() {
    let mut broker = Broker::start(SMALL_SEGMENTS);
    broker.json(&["topic", "create", "-t", "large", "--queues", "1", "--retention", "1s"]);
    let client = &mut broker.client();
    send_with(client, "large", &[("TIMER_DELAY_MS", "1"), ("DUEMQ_REPLACE_KEY", "k")], "x").unwrap();
    flood(client, "large", 0, 100, 10_000);
    let has_record = || broker.run(&["dump", "-t", "large", "--key", "k"], b"").status.success();
    wait_until("the reclaim", || !has_record());
    broker.stop();
    broker.up();
    let cancel = send_with(&mut broker.client(), "large", &[("DUEMQ_CANCEL_KEY", "k")], "x");
    assert_refused(cancel, result::NOT_FOUND, "unknown");
}

#[test]
fn a_cancelled_message_with_a_send_once_key_counts_until_the_log_lets_go_of_it() {
    let broker = Broker::start("deleteWhen=*\ntopicMaxBytes=15K");
    let client = &mut broker.client();
    let mut send_once =
        |key| send_with(client, "t", &[TOMORROW, ("DUEMQ_DEDUP_KEY", key)], &"x".repeat(10_000));
    send_once("first").unwrap();
    broker.json(&["cancel", "-t", "t", "--yes"]);
    assert_refused(send_once("second"), result::OVER_QUOTA, "max-bytes");
    broker
        .client()
        .call(request::UPDATE_CONFIG, &[], b"fileReservedTime=0.0005\ndedupWindowSeconds=1")
        .unwrap();
    wait_until("expiry", || broker.topic("t")["held_bytes"] == 0);
    send_once("second").unwrap();
}
