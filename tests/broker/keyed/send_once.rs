//! `DUEMQ_DEDUP_KEY`.

use std::collections::BTreeSet;
use std::fs;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_remoting::codes::{REPEAT_OF, result};

use super::*;
use crate::support::broker::{Broker, leader_and_standby};
use crate::support::messages::{assert_refused, bodies, bounds, flood, flood_with, read, send_with};
use crate::support::wait_until;

const ONCE: (&str, &str) = ("DUEMQ_DEDUP_KEY", "event 1");

/// The client's id of the first message, if this send is a repeat.
fn repeated(client: &mut Client, properties: Properties) -> Option<String> {
    submit(client, properties, "body").unwrap().get(REPEAT_OF).map(String::from)
}

#[test]
fn a_repeat_gets_the_first_ids_and_does_not_arm_a_cancelled_timeout_again() {
    let mut broker = Broker::start("");
    let client = &mut broker.client();
    let arm = |id| [ONCE, ("DUEMQ_REPLACE_KEY", "order"), IN_AN_HOUR, ("UNIQ_KEY", id)];
    let first = send_with(client, "t", &arm("FIRST"), "body").unwrap();
    let repeat = submit(client, &arm("SECOND"), "another body").unwrap();
    assert_eq!((repeat.get("msgId"), repeat.get(REPEAT_OF)), (Some(first.as_str()), Some("FIRST")));
    assert_eq!((broker.pending(), broker.counter(Role::Ingest, Counter::RepeatedSends)), (1, 1));
    assert_ne!(send_with(client, "another", &[ONCE], "body").unwrap(), first);

    assert_eq!(count_of(client, &[CANCEL_ORDER]).unwrap(), 1);
    broker.crash();
    fs::remove_dir_all(broker.path("store/indexes")).unwrap();
    broker.up();
    assert_eq!(repeated(&mut broker.client(), &arm("THIRD")).as_deref(), Some("FIRST"));
    assert_eq!(broker.pending(), 0);
}

#[test]
fn a_consumer_does_not_get_the_key_and_so_can_send_the_message_on() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    submit(client, &[ONCE], "body").unwrap();
    assert_eq!(read(client, "t", 0, 1)[0].property(ONCE.0), None);
}

#[test]
fn sends_that_race_store_one_message_for_each_key() {
    const KEYS: usize = 500;
    let broker = Broker::start("");
    scope(|scope| {
        for _ in 0..4 {
            let mut client = broker.client();
            scope.spawn(move || {
                flood_with(&mut client, "t", KEYS, 1, |key| join(&[(ONCE.0, &key.to_string())]))
            });
        }
    });
    let messages = read(&mut broker.client(), "t", 0, KEYS);
    assert_eq!((messages.len(), BTreeSet::from_iter(bodies(&messages)).len()), (KEYS, KEYS));
}

#[test]
fn a_batch_stores_each_key_once() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    let old = send_with(client, "t", &[ONCE], "old").unwrap();
    let new = [(ONCE.0, "event 2")];
    let ids = submit_batch(client, &[(&[ONCE], "repeat"), (&new, "new"), (&new, "repeat"), (&[], "plain")])
        .unwrap();
    assert_eq!((&ids[0], &ids[2]), (&old, &ids[1]));
    assert_eq!(bodies(&read(client, "t", 0, 3)), ["old", "new", "plain"]);
}

#[test]
fn keys_are_known_beyond_what_ingest_remembers() {
    const KEYS: usize = 130_000;
    let broker = Broker::start("");
    let client = &mut broker.client();
    let properties_of = |key: usize| join(&[(ONCE.0, &key.to_string()), ("DELAY", "3")]);
    flood_with(client, "t", KEYS, 1, properties_of);
    flood_with(client, "t", 1000, 1, |number| properties_of(number * 131));
    assert_eq!(broker.pending(), (KEYS + 7) as u64);
}

#[test]
fn the_window_starts_when_the_wait_ends_and_retention_keeps_the_key_until_then() {
    const WINDOW: Duration = Duration::from_secs(4);
    let broker = Broker::start(
        "dedupWindowSeconds=4\nfileReservedTime=0.0001\ndeleteWhen=*\nmappedFileSizeCommitLog=256K",
    );
    let client = &mut broker.client();
    let arm = |id| [ONCE, ORDER, IN_AN_HOUR, ("UNIQ_KEY", id)];
    assert_eq!(repeated(client, &arm("FIRST")), None);
    flood(client, "busy", 0, 1000, 1000);
    wait_until("expiry", || bounds(client, "busy") == (1000, 1000));
    assert_eq!(repeated(client, &arm("WHILE PENDING")).as_deref(), Some("FIRST"));

    let before_release = Instant::now();
    count_of(client, &[MOVE_ORDER, AT_ONCE]).unwrap();
    flood(client, "busy", 0, 1000, 1000);
    wait_until("the window to end", || {
        sleep(Duration::from_millis(50));
        repeated(client, &arm("SECOND")).is_none()
    });
    assert!(before_release.elapsed() >= WINDOW);
    assert_eq!(repeated(client, &arm("THIRD")).as_deref(), Some("SECOND"));
}

#[test]
fn a_promoted_standby_knows_the_keys() {
    let (mut leader, standby) = leader_and_standby();
    submit(&mut leader.client(), &[ONCE, ("UNIQ_KEY", "FIRST")], "body").unwrap();
    leader.crash();
    standby.await_replica_status("the leader to be missed", |status| status.trouble.is_some());
    standby.json(&["promote"]);
    wait_until("the promotion", || standby.replica_status().is_leader);
    assert_eq!(repeated(&mut standby.client(), &[ONCE]).as_deref(), Some("FIRST"));
}

#[test]
fn a_query_stores_nothing_and_a_misplaced_key_is_refused() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    let query = [("DUEMQ_DEDUP_QUERY", ONCE.1)];
    assert_refused(submit(client, &query, ""), result::NOT_FOUND, "no message has lately had");
    submit(client, &[ONCE, ("UNIQ_KEY", "FIRST")], "body").unwrap();
    assert_eq!(repeated(client, &query).as_deref(), Some("FIRST"));

    let long = "k".repeat(257);
    let refusals: [(Properties, _); 3] = [
        (&[ONCE, CANCEL_ORDER], "not for a cancel"),
        (&[ONCE, ("TRAN_MSG", "true"), ("PGROUP", "shop")], "or a transaction"),
        (&[(ONCE.0, &long)], "has up to 256"),
    ];
    for (properties, cause) in refusals {
        assert_refused(submit(client, properties, "body"), result::ILLEGAL_MESSAGE, cause);
    }
    assert_eq!(read(client, "t", 0, 1).len(), 1);
}

#[test]
fn the_command_line_says_that_a_repeat_stored_nothing() {
    let broker = Broker::start("");
    let send =
        || broker.json(&["send", "-t", "t", "--delay", "1h", "--dedup-key", "event", "body"]).remove(0);
    let [first, second] = [send(), send()];
    assert_eq!((&first["repeat"], &second["repeat"]), (&false.into(), &true.into()));
    assert_eq!((&first["msg_id"], &first["offset_msg_id"]), (&second["msg_id"], &second["offset_msg_id"]));
    assert_eq!((broker.pending(), &broker.json(&["status"])[0]["repeated_sends"]), (1, &1.into()));
}
