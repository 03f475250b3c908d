//! What `duemq why` cannot know, it says that it cannot know.

use std::fs;

use duemq_model::link::Role;
use duemq_model::migration::Import;
use duemq_remoting::codes::request;
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::support::broker::{Broker, DUEMQ};
use crate::support::messages::*;
use crate::support::{files, flip_a_bit_of, remove_parity, segments, wait_until};

fn send_as(broker: &Broker, id: &str, more: &[(&str, &str)]) -> String {
    send_with(&mut broker.client(), "t", &[&[("UNIQ_KEY", id)], more].concat(), "body").unwrap()
}

#[track_caller]
fn assert_unsure(broker: &Broker, name: &str, kind: &str, cause: &str) {
    let verdict = broker.await_verdict(&[name], kind, cause);
    let says = |field: &str, words| verdict[field].as_str().unwrap().contains(words);
    assert!(!says("text", "never stored") && !says("text_zh", "从未"), "{verdict}");
}

fn has_note(story: &Value, name: &str) -> bool {
    story["notes"].as_array().unwrap().iter().any(|note| note["note"] == name)
}

fn first_verdicts(stories: &[Value]) -> Vec<&str> {
    stories.iter().map(|story| story["verdicts"][0]["verdict"].as_str().unwrap()).collect()
}

#[test]
fn a_key_under_a_wrong_or_deleted_topic_leads_to_its_message() {
    let broker = Broker::start("");
    send_as(&broker, "A", &[("KEYS", "order-1"), ("DELAY", "3")]);
    for question in [&["-t", "u", "--key", "order-1"][..], &["order-1"], &["-t", "t", "--key", "A"]] {
        broker.follow_advice(&broker.await_verdict(question, "other_name", ""), "| grep -q 'It waits until'");
    }
    broker.json(&["topic", "delete", "-t", "t", "--yes"]);
    let question = ["-t", "t", "--key", "order-1"];
    broker.await_verdict(&question, "other_name", "has been deleted");
    broker.json(&["topic", "create", "-t", "t"]);
    broker.follow_advice(
        &broker.await_verdict(&question, "other_name", "has been deleted"),
        "| grep -q 'was deleted'",
    );
}

#[test]
fn a_brokers_id_is_never_said_to_be_unstored() {
    let broker = Broker::start("");
    let id = send_as(&broker, "A", &[("DELAY", "3")]);
    assert_unsure(&broker, "0A00000500002A9F0000000000000004", "other_broker", "10.0.0.5:10911");
    let ipv6 = "FD00000000000000000000000000000500002A9F0000000000000004";
    assert_unsure(&broker, ipv6, "other_broker", "[fd00::5]:10911");
    assert_unsure(
        &broker,
        &format!("{}00000000FFFFFFF8", &id[..16]),
        "not_found",
        "no message at its position",
    );
    // A store that was moved by release 0.1.0 has no note of its earlier address.
    let at_unknown_address = format!("0A00000500002A9F{}", &id[16..]);
    broker.follow_advice(
        &broker.await_verdict(&[&at_unknown_address], "other_broker", "once at that address"),
        "| grep -q 'It waits until'",
    );
}

#[test]
fn a_cancel_message_is_named() {
    let broker = Broker::start("");
    send_as(&broker, "A", &[("KEYS", "k"), ("DELAY", "3")]);
    for _ in 0..2 {
        let cancel = send_as(&broker, "C", &[("DUEMQ_CANCEL_KEY", "k")]);
        assert_unsure(&broker, &cancel, "cancel_message", "carried out");
    }
    assert!(has_note(&broker.json(&["why", "C"])[0], "cancels_are_not_stored"));
}

#[test]
fn damage_that_is_older_than_the_index_and_a_lost_segment_leave_doubt() {
    let mut broker = Broker::start("");
    send_as(&broker, "first", &[("note", "in the head")]);
    for id in ["second", "third"] {
        broker.restart_role(Role::Ingest, Signal::SIGTERM);
        send_as(&broker, id, &[]);
    }
    broker.stop();
    broker.await_verdict(&["other"], "never_stored", "Whether it was refused is not known");

    let log = broker.path("store/commitlog");
    let segment = segments(&log).remove(1);
    fs::rename(&segment, broker.path("aside")).unwrap();
    assert_unsure(&broker, "other", "never_stored_or_damaged", "lacks its segment");
    fs::rename(broker.path("aside"), segment).unwrap();

    flip_a_bit_of(b"in the head", &log);
    remove_parity(&log);
    fs::remove_dir_all(broker.path("store/indexes")).unwrap();
    broker.up();
    wait_until("a run", || !files(&broker.path("store/indexes/keys")).is_empty());
    broker.stop();
    // The counters of the processes that met the damage are gone after a reboot.
    fs::remove_dir_all(broker.runtime().path()).unwrap();
    assert_unsure(&broker, "first", "never_stored_or_damaged", "has damage");
}

#[test]
fn a_restore_and_an_import_leave_doubt() {
    let mut broker = Broker::start("");
    broker.json(&["backup", broker.path("copy").to_str().unwrap()]);
    let id = send_as(&broker, "later", &[]);
    let import = Import { source: 1, from: 0, reached: 1, items: Vec::new() };
    broker.client().call(request::IMPORT, &[], &import.encode()).unwrap();
    assert_unsure(&broker, "other", "not_found", "was imported");
    broker.stop();
    broker.set("storePathRootDir=copy");
    broker.up();
    assert_unsure(&broker, "later", "not_found", "comes from a backup");
    assert!(has_note(&broker.await_verdicts(&[&id], &["not_found"]), "restored"));
}

#[test]
fn what_a_restart_or_a_frozen_ingest_hides_is_said() {
    let mut broker = Broker::start("flushDiskType=ASYNC_FLUSH\nwatchdogSeconds=600\nmaxMessageSize=1");
    send_with(&mut broker.client(), "t", &[("UNIQ_KEY", "A")], "too long").unwrap_err();
    broker.restart_role(Role::Ingest, Signal::SIGTERM);
    broker.await_verdict(&["A"], "never_stored", "since its start at");
    broker.freeze(Role::Ingest);
    assert_unsure(&broker, "A", "not_found", "may not be committed yet");
    broker.crash();
    broker.up();
    assert_unsure(&broker, "A", "not_found", "ASYNC_FLUSH");
}

#[test]
fn a_standby_does_not_speak_for_its_leader() {
    let mut leader = Broker::start("brokerRole=ASYNC_MASTER");
    let mut standby = Broker::start(&format!("replicaOf={}", leader.address()));
    send_as(&leader, "copied", &[("DELAY", "3")]);
    standby.await_replica_status("a whole copy", |status| status.is_whole);
    assert!(has_note(&standby.await_verdicts(&["copied"], &["waiting"]), "follower"));
    assert_unsure(&standby, "missed", "not_found", "Ask the leader");
    standby.stop();
    send_as(&leader, "missed", &[]);
    assert_unsure(&standby, "missed", "not_found", "Ask the leader");
    leader.crash();
    standby.up();
    standby.await_replica_status("the leader to be missed", |status| status.trouble.is_some());
    standby.json(&["promote"]);
    assert_unsure(&standby, "missed", "not_found", "was promoted");
}

#[test]
fn each_send_of_one_message_object_has_its_own_story() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    let mut send = |number: usize| {
        let properties = [("UNIQ_KEY", "A"), ("KEYS", &format!("order-{number}")), ("DELAY", "3")];
        send_with(client, "t", &properties, &format!("tick {number}")).unwrap()
    };
    let ids: Vec<_> = (0..12).map(&mut send).collect();
    broker.json(&["cancel", &ids[0]]);
    let stories = broker.json(&["why", "A"]);
    assert_eq!(first_verdicts(&stories), [&["cancelled"][..], &["waiting"; 11]].concat());
    assert!(stories.iter().all(|story| has_note(story, "id_reused")));

    for number in 12..120 {
        send(number);
    }
    for question in [&["why", &ids[0]][..], &["why", "-t", "t", "--key", "order-0"]] {
        assert_eq!(first_verdicts(&broker.json(question)), ["cancelled"]);
    }
    assert!(has_note(&broker.json(&["why", "A"])[0], "older_left_out"));
}

#[test]
fn a_retry_belongs_to_the_send_that_failed() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    for body in ["first", "second", "third"] {
        send_with(client, "t", &[("UNIQ_KEY", "A")], body).unwrap();
    }
    let delivered = read(client, "t", 0, 3);
    send_back(client, "g", &delivered[1], 3, 16).unwrap();
    // What the Java client does when a send-back fails.
    let own_copy = [("UNIQ_KEY", "A"), ("ORIGIN_MESSAGE_ID", "A"), ("DELAY", "3")];
    send_with(client, "%RETRY%h", &own_copy, "third").unwrap();
    let stories = broker.json(&["why", "A"]);
    let groups: Vec<_> = stories.iter().map(|story| story["verdicts"][0]["group"].as_str()).collect();
    assert_eq!(groups, [Some("tests"), Some("g"), Some("h")]);
}

#[test]
fn every_printed_time_has_its_offset_and_is_read_back_in_any_zone() {
    let broker = Broker::start("");
    let run = |zone: &str, words: &[&str]| {
        let output = broker.command(DUEMQ).env("TZ", zone).args(words).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let india = |words: &[&str]| run("IST-5:30", words);
    let year = jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC).year() + 2;
    let due = format!("{year}-01-31 15:00:00.000+05:30");
    assert!(
        india(&["send", "-t", "t", "--key", "k", "--at", &format!("{year}-01-31T09:30Z"), "x"])
            .contains(&due)
    );
    india(&["send", "-t", "%DLQ%g", "x"]);
    for words in [
        &["why", "-t", "t", "--key", "k"][..],
        &["pending"],
        &["levels"],
        &["status"],
        &["dump"],
        &["dlq", "list", "-g", "g"],
        &["consume", "-t", "%DLQ%g", "--count", "1"],
    ] {
        let text = india(words);
        let is_time = |word: &&str| word.get(2..3) == Some(":") && word.get(5..6) == Some(":");
        let times: Vec<_> = text.split_whitespace().filter(is_time).collect();
        assert!(!times.is_empty() && times.iter().all(|time| time.contains("+05:30")), "{text}");
    }
    run("EST5", &["send", "-t", "t", "--at", &due, "y"]);
    let pending = broker.json(&["pending", "-t", "t"]);
    assert_eq!(pending[0]["due_ms"], pending[1]["due_ms"]);
}
