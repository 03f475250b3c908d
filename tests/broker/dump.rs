//! `duemq dump`.

use std::fs;

use duemq_host::clock::wall_time;

use crate::support::broker::Broker;
use crate::support::flip_a_bit_of;
use crate::support::messages::*;

fn kinds(broker: &Broker, filters: &[&str]) -> Vec<String> {
    broker
        .json(&[&["dump"], filters].concat())
        .iter()
        .map(|record| record["kind"].as_str().unwrap().into())
        .collect()
}

#[test]
fn records_are_chosen_by_topic_key_id_position_and_time_in_a_running_or_damaged_store() {
    let mut broker = Broker::start("");
    let client = &mut broker.client();
    let id = send_with(client, "t", &[("UNIQ_KEY", "A"), ("KEYS", "a b"), ("DELAY", "3")], "first").unwrap();
    send_with(client, "u", &[("KEYS", "b"), ("DELAY", "3"), ("note", "in the head")], "second").unwrap();
    broker.json(&["reschedule", "A", "--now"]);
    read(client, "t", 0, 1);
    broker.stop();
    let between = (wall_time().millis() + 1).to_string();
    broker.up();
    broker.json(&["cancel", "-t", "u", "--key", "b"]);

    for filters in [["--id", "A"], ["--id", &id], ["--key", "a"]] {
        assert_eq!(kinds(&broker, &filters), ["message", "move", "release"]);
    }
    assert_eq!(kinds(&broker, &["-t", "u"]), ["topic", "topic", "message", "close"]);
    assert_eq!(kinds(&broker, &["--key", "b", "--since", &between]), ["close"]);
    assert_eq!(
        kinds(&broker, &["--key", "b", "--until", &between]),
        ["message", "message", "move", "release"]
    );
    assert_eq!(kinds(&broker, &["--all", "--limit", "2"]), ["batch", "snapshot"]);
    let opening = broker.json(&["dump", "--all", "--limit", "2"]);
    assert_eq!(opening[0]["time_ms"], opening[1]["time_ms"]);
    let position = position_in(&id).to_string();
    let record = &broker.json(&["dump", "--position", &position, "--limit", "1"])[0];
    assert_eq!([&record["topic"], &record["body"], &record["properties"]["KEYS"]], ["t", "first", "a b"]);
    assert!(broker.failure(&["dump", "--key", "c"]).contains("no record matches"));

    broker.crash();
    fs::remove_dir_all(broker.path("store/indexes")).unwrap();
    for needle in [&b"in the head"[..], b"first"] {
        flip_a_bit_of(needle, &broker.path("store/commitlog"));
    }
    assert_eq!(kinds(&broker, &["--key", "b"]), ["message", "damage", "move", "release"]);
    assert_eq!(broker.json(&["dump", "--id", "A"])[0]["damaged"], true);
}
