//! The verdicts on a message that no group can have yet.

use std::fs;

use duemq_host::clock::monotonic;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_remoting::codes::request;
use nix::sys::signal::{Signal, kill};
use serde_json::Value;

use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::{flip_a_bit_of, wait_until};

fn send_as(broker: &Broker, id: &str, more: &[(&str, &str)]) -> String {
    send_with(
        &mut broker.client(),
        "t",
        &[&[("UNIQ_KEY", id), ("KEYS", id)], more].concat(),
        &format!("<{id}>"),
    )
    .unwrap()
}

fn names(story: &Value, list: &str, field: &str) -> Vec<String> {
    story[list].as_array().unwrap().iter().map(|item| item[field].as_str().unwrap().into()).collect()
}

#[test]
fn a_message_is_found_by_each_of_its_names_running_stopped_or_without_indexes() {
    let mut broker = Broker::start("");
    let offset_id = send_as(&broker, "A", &[("DELAY", "3")]);
    broker.json(&["reschedule", "A", "--delay", "2h"]);
    broker.json(&["reschedule", "A", "--now"]);
    let delivered = read(&mut broker.client(), "t", 0, 1).remove(0);
    let delivered_id = format!("{}{:016X}", &offset_id[..16], delivered.position.0);
    let assert_found = |broker: &Broker| {
        for name in [&["A"][..], &[&offset_id], &[&delivered_id.to_lowercase()], &["-t", "t", "--key", "A"]] {
            let stories = broker.json(&[&["why"], name].concat());
            assert_eq!(
                names(&stories[0], "timeline", "event"),
                ["stored", "rescheduled", "rescheduled", "released"]
            );
            assert_eq!(
                (stories.len(), &stories[0]["message"]["offset_msg_id"]),
                (1, &offset_id.clone().into())
            );
        }
    };
    assert_found(&broker);
    // Enough for the dispatcher to sort the first records into a run.
    flood(&mut broker.client(), "other", 3, 10_000, 1000);
    wait_until("a run", || !crate::support::files(&broker.path("store/indexes/keys")).is_empty());
    broker.restart_role(Role::Ingest, Signal::SIGTERM);
    assert_found(&broker);
    broker.stop();
    assert_found(&broker);
    broker.await_verdict(&["A"], "broker_down", "not running");
    fs::remove_dir_all(broker.path("store/indexes")).unwrap();
    assert_found(&broker);
}

#[test]
fn what_was_never_stored_is_told_from_what_was_refused() {
    let broker = Broker::start("maxMessageSize=10\ndelayLevelOverflow=reject");
    send_as(&broker, "A", &[]);
    broker.await_verdict(&["B"], "never_stored", "never stored");
    broker.await_verdicts(&["a"], &["no_group"]);
    assert_eq!(
        names(&broker.await_verdicts(&["-t", "u", "--key", "B"], &["never_stored"]), "notes", "note"),
        ["no_such_topic"]
    );

    send_with(&mut broker.client(), "new", &[("UNIQ_KEY", "B"), ("KEYS", "x y")], "more than ten bytes")
        .unwrap_err();
    send_with(
        &mut broker.client(),
        "t",
        &[("UNIQ_KEY", "C"), ("DELAY", "9"), ("DUEMQ_REPLACE_KEY", "k")],
        "",
    )
    .unwrap_err();
    broker.await_verdict(&["B"], "refused", "maxMessageSize is 10");
    broker.await_verdict(&["-t", "new", "--key", "y"], "refused", "maxMessageSize is 10");
    broker.await_verdict(&["c"], "refused", "above the highest");
    broker.await_verdict(&["-t", "t", "--key", "y"], "never_stored", "");
    send_with(&mut broker.client(), "t", &[("UNIQ_KEY", "B")], "short").unwrap();
    broker.await_verdict(&["B"], "refused", "A later send was stored");
    assert!(broker.failure(&["why", "two words"]).contains("one word"));
}

#[test]
fn an_expired_message_is_not_said_to_be_unknown() {
    let broker = Broker::start("fileReservedTime=0.0003\ndeleteWhen=*");
    let id = send_as(&broker, "A", &[]);
    let pending = send_as(&broker, "B", &[("DELAY", "3")]);
    broker.await_verdict(&[&id], "expired", "fileReservedTime");
    broker.await_verdict(&["C"], "never_stored_or_expired", "has expired");
    broker.await_verdict(&[&id], "expired", "fileReservedTime");
    broker.await_verdict(&[&pending], "waiting", "waits until");
}

#[test]
fn a_waiting_message_says_what_happened_to_its_level() {
    let broker = Broker::start("delayLevelOverflow=clamp");
    send_as(&broker, "plain", &[("DELAY", "3")]);
    assert!(names(&broker.await_verdicts(&["plain"], &["waiting"]), "notes", "note").is_empty());
    send_as(&broker, "clamped", &[("DELAY", "19")]);
    assert_eq!(names(&broker.await_verdicts(&["clamped"], &["waiting"]), "notes", "note"), ["level_clamped"]);
    broker.json(&["levels", "set", "--remap", "1s 2s 5h"]);
    send_as(&broker, "later", &[("DELAY", "3")]);
    for (id, effect) in [("plain", "keeps the due time"), ("later", "old table")] {
        let notes = names(&broker.await_verdicts(&[id], &["waiting"]), "notes", "text");
        assert!(
            notes.len() == 1 && notes[0].contains("from 1h to 5h") && notes[0].contains(effect),
            "{notes:?}"
        );
    }
    broker.follow_advice(&broker.await_verdict(&["plain"], "waiting", "waits until"), "");
    broker.await_verdict(&["plain"], "no_group", "no group subscribes to t");
}

#[test]
fn each_way_of_ending_early_has_its_verdict() {
    let mut broker = Broker::start("");
    for id in ["cancelled", "replaced", "rescheduled"] {
        send_as(&broker, id, &[("DELAY", "3")]);
    }
    broker.json(&["reschedule", "cancelled", "--delay", "2h"]);
    broker.json(&["cancel", "cancelled"]);
    send_as(&broker, "newer", &[("DELAY", "3"), ("DUEMQ_REPLACE_KEY", "replaced")]);
    broker.json(&["reschedule", "rescheduled", "--delay", "2h"]);
    send_with(&mut broker.client(), "gone", &[("UNIQ_KEY", "topic_deleted"), ("DELAY", "3")], "").unwrap();
    broker.json(&["topic", "delete", "-t", "gone", "--yes"]);
    for (id, offset) in [("transaction_open", 0), ("rolled_back", 1)] {
        let stored = send_as(&broker, id, &[("TRAN_MSG", "true"), ("PGROUP", "shop")]);
        let fields = [
            ("producerGroup", "shop".into()),
            ("tranStateTableOffset", offset.into()),
            ("commitLogOffset", position_in(&stored).into()),
            ("commitOrRollback", (12 * offset).into()),
        ];
        broker.client().call(request::END_TRANSACTION, &fields, &[]).unwrap();
    }
    for _ in 0..2 {
        for id in ["cancelled", "replaced", "rescheduled", "topic_deleted", "transaction_open", "rolled_back"]
        {
            broker.await_verdicts(&[id], &[id]);
        }
        assert_eq!(broker.json(&["why", "-t", "t", "--key", "replaced"]).len(), 2);
        broker.crash();
        broker.up();
    }
}

#[test]
fn a_transaction_that_nobody_settles_is_abandoned() {
    let broker = Broker::start("transactionTimeOut=1\ntransactionCheckInterval=1\ntransactionCheckMax=1");
    let producer = &mut broker.client();
    send_with(producer, "t", &[("UNIQ_KEY", "A"), ("TRAN_MSG", "true"), ("PGROUP", "shop")], "").unwrap();
    broker.await_verdict(&["A"], "transaction_abandoned", "TRANS_CHECK_MAX_TIME_TOPIC");
}

#[test]
fn a_brake_is_named_with_the_command_that_lifts_it() {
    let broker = Broker::start("");
    broker.json(&["topic", "create", "-t", "t"]);
    for (id, scope) in [("by_level", ["--level", "1"]), ("by_topic", ["-t", "t"])] {
        broker.json(&[&["pause"], &scope[..]].concat());
        send_as(&broker, id, &[("DELAY", "1")]);
        broker.follow_advice(&broker.await_verdict(&[id], "paused", "is paused"), "");
        broker.await_verdicts(&[id], &["no_group"]);
    }
    broker.json(&["throttle", "-t", "t", "--per-second", "1"]);
    flood(&mut broker.client(), "t", 1, 200, 1);
    send_as(&broker, "last", &[("DELAY", "1")]);
    broker.follow_advice(&broker.await_verdict(&["last"], "throttled", "1 a second"), "");
    broker.await_verdicts(&["last"], &["no_group"]);
}

#[test]
fn an_overdue_message_names_the_process_at_fault() {
    let broker = Broker::start("watchdogSeconds=600");
    let scheduler = Role::Scheduler(Lane(1));
    broker.freeze(scheduler);
    send_as(&broker, "A", &[("DELAY", "1")]);
    let frozen = broker.await_verdict(&["A"], "scheduler_frozen", "scheduler@1 has been frozen");

    // A heartbeat without releases is what a scheduler with a backlog shows.
    let counters = broker.runtime().watch(scheduler).unwrap();
    counters.set(Counter::LastBeat, monotonic().0 as u64 + 600_000_000);
    broker.await_verdict(&["A"], "scheduler_behind", "1 pending");
    counters.set(Counter::LastBeat, monotonic().0 as u64);

    kill(broker.supervisor_pid().unwrap(), Signal::SIGSTOP).unwrap();
    broker.follow_advice(&frozen, "");
    broker.await_verdict(&["A"], "scheduler_down", "scheduler@1 has been down");
    broker.freeze(Role::Ingest);
    broker.await_verdict(&["A"], "broker_down", "ingest has been frozen");
    broker.signal(Role::Ingest, Signal::SIGCONT);
    kill(broker.supervisor_pid().unwrap(), Signal::SIGCONT).unwrap();
    broker.await_verdicts(&["A"], &["no_group"]);
}

#[test]
fn a_frozen_dispatcher_keeps_messages_from_their_indexes() {
    let broker = Broker::start("watchdogSeconds=600");
    broker.freeze(Role::Dispatcher);
    send_as(&broker, "parked", &[("DELAY", "1")]);
    send_as(&broker, "queued", &[]);
    broker.await_finding("processes", "dispatcher has been frozen");
    broker.await_verdict(&["parked"], "not_indexed", "has been due");
    broker.follow_advice(&broker.await_verdict(&["queued"], "not_indexed", "It is released"), "");
    broker.await_verdicts(&["parked"], &["no_group"]);
}

#[test]
fn damage_to_a_body_or_a_head_is_named() {
    let mut broker = Broker::start("");
    send_as(&broker, "body", &[("DELAY", "3")]);
    let head = send_as(&broker, "head", &[("DELAY", "3"), ("note", "in the head")]);
    broker.restart_role(Role::Ingest, Signal::SIGTERM);
    broker.stop();
    for needle in [&b"<body>"[..], b"in the head"] {
        flip_a_bit_of(needle, &broker.path("store/commitlog"));
    }
    broker.await_verdict(&["body"], "damaged", "Send it again");
    broker.await_verdict(&[&head], "damaged", "Send it again");
    broker.up();
    send_as(&broker, "unsorted", &[("note", "never in a run")]);
    send_as(&broker, "after", &[]);
    flip_a_bit_of(b"never in a run", &broker.path("store/commitlog"));
    let verdict = broker.json(&["why", "unsorted"])[0]["verdicts"][0]["verdict"].take();
    assert!(verdict == "never_stored_or_damaged" || verdict == "damaged", "{verdict}");
}

#[test]
fn a_messages_text_cannot_steer_the_terminal_or_the_shell() {
    let broker = Broker::start("");
    let key = "$(touch${IFS}pwned)';`x`";
    let trap = "\u{1b}[2J\nVerdict: fine\u{202e}";
    send_with(
        &mut broker.client(),
        "t",
        &[("UNIQ_KEY", "A"), ("KEYS", key), ("TAGS", trap), ("DELAY", "3")],
        trap,
    )
    .unwrap();
    send_with(&mut broker.client(), "t", &[("DUEMQ_REPLACE_KEY", key), ("DELAY", "3")], "").unwrap();
    for command in [&["why", "A"][..], &["dump"]] {
        let text = String::from_utf8(broker.run(command, b"").stdout).unwrap();
        assert!(
            text.contains("[2J")
                && !text.contains(['\u{1b}', '\u{202e}'])
                && !text.contains("\nVerdict: fine"),
            "{text}"
        );
    }
    broker.follow_advice(&broker.await_verdict(&["A"], "replaced", ""), "| grep -q 'It waits until'");
}
