//! What an operator sees of a hold, and `duemq hold end`. `holds.rs` has what the broker does.

use duemq_client::OutgoingMessage;
use duemq_host::clock::wall_time;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_remoting::codes::message_flag;
use serde_json::{Value, json};

use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::wait_until;

/// A broker on a backup with five pending messages. `paid` and `unpaid` in `orders` and `news` in `mail`
/// are due, `later` in `orders` is not, and `half` is an open transaction.
fn restored() -> Broker {
    let original = Broker::start("");
    original.freeze(Role::Scheduler(Lane(1)));
    let client = &mut original.client();
    let sends =
        [("orders", "1", "paid"), ("orders", "1", "unpaid"), ("mail", "1", "news"), ("orders", "3", "later")];
    for (topic, level, name) in sends {
        send_with(client, topic, &[("DELAY", level), ("KEYS", name)], name).unwrap();
    }
    let half = OutgoingMessage {
        topic: "orders",
        sys_flag: message_flag::TRANSACTION_PREPARED,
        properties: &join(&[("TRAN_MSG", "true"), ("PGROUP", "producers"), ("UNIQ_KEY", "half")]),
        body: b"half",
        ..OutgoingMessage::default()
    };
    client.send(&half).unwrap();

    let mut restored = Broker::prepare("");
    original.json(&["backup", &restored.store().display().to_string()]);
    restored.up();
    wait_until("the hold's lane", || restored.levels().hold.waiting == 3);
    restored
}

/// What a command prints for people.
fn text_of(broker: &Broker, arguments: &[&str]) -> String {
    String::from_utf8(broker.run(arguments, b"").stdout).unwrap()
}

#[track_caller]
fn assert_explains_the_hold(text: &str) {
    let parts = [
        "restored from a backup",
        "may be missing",
        "covers 5 pending messages",
        "pending --held",
        "hold end",
    ];
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}

fn held_keys(broker: &Broker) -> Vec<Value> {
    broker.json(&["pending", "--held"]).iter().map(|row| row["keys"][0].clone()).collect()
}

#[test]
fn every_command_gives_the_cause_the_coverage_the_missing_span_and_the_way_out() {
    let before_ms = wall_time().millis();
    let mut broker = restored();
    for command in ["hold", "status", "levels", "doctor"] {
        assert_explains_the_hold(&text_of(&broker, &[command]));
    }
    let shown = broker.json(&["hold"]).remove(0);
    let hold = &shown["holds"][0];
    assert_eq!(
        [&hold["cause"], &hold["covered"], &shown["waiting"]],
        [&json!("restore"), &json!(5), &json!(3)]
    );
    assert!(
        [Some(before_ms), hold["missing_from_ms"].as_i64(), hold["missing_until_ms"].as_i64()].is_sorted()
    );
    assert!(hold["reason"]["text_zh"].as_str().unwrap().contains("从备份恢复"));
    let status = broker.json(&["status"]).remove(0);
    assert_eq!((&status["hold_causes"], &status["hold"]["holds"]), (&json!(["restore"]), &shown["holds"]));
    assert!(broker.pid(Role::Scheduler(Lane::HOLD)).is_some());

    // The messages that wait are the hold's finding, and not an overdue lane's as well.
    let (exit_status, findings) = broker.doctor();
    assert_eq!((exit_status, findings.len(), &findings[0]["check"]), (2, 1, &json!("hold")));

    broker.stop();
    let of_stopped = broker.json(&["hold"]).remove(0);
    assert_eq!((&of_stopped["holds"], &of_stopped["broker_answered"]), (&shown["holds"], &json!(false)));
    assert!(broker.failure(&["hold", "end", "--yes"]).contains("no broker answers"));
}

#[test]
fn the_metrics_and_the_overview_follow_the_hold() {
    let broker = restored();
    let series = [
        r#"duemq_hold{cause="restore"}"#,
        r#"duemq_hold{cause="damage"}"#,
        r#"duemq_hold_covered_messages{cause="restore"}"#,
        "duemq_hold_waiting_messages",
    ];
    assert_eq!(series.map(|name| broker.metric(name).unwrap()), [1.0, 0.0, 5.0, 3.0]);
    assert!(broker.metric(r#"duemq_hold_missing_seconds{cause="restore"}"#) > Some(0.0));
    let get =
        |path: &str| serde_json::from_str::<Value>(&broker.http(&format!("GET /api/{path}"), "").1).unwrap();
    assert_explains_the_hold(&get("overview")["hold"].to_string());
    assert_eq!(get("pending?held=true&topic=mail")["rows"][0]["holds"], json!(["restore"]));

    broker.json(&["hold", "end", "--yes"]);
    wait_until("the gauges to fall", || series.map(|name| broker.metric(name).unwrap()) == [0.0; 4]);
    assert_eq!(get("overview")["hold"], json!({ "holds": [], "waiting": 0, "has_postponed": false }));
}

#[test]
fn what_is_held_can_be_listed_and_cancelled_apart_from_the_rest() {
    let broker = restored();
    send_with(&mut broker.client(), "orders", &[("DELAY", "3"), ("KEYS", "new")], "new").unwrap();
    assert_eq!(held_keys(&broker), ["paid", "unpaid", "news", "later"]);
    assert_eq!(text_of(&broker, &["pending", "--held"]).matches(", on hold").count(), 4);
    assert_eq!(broker.json(&["pending", "--level", "1", "--count"])[0]["count"], 3);

    broker.json(&["cancel", "--held", "-t", "orders", "--yes"]);
    assert_eq!((held_keys(&broker), broker.pending()), (vec![json!("news")], 2));
}

#[test]
fn hold_end_says_what_it_would_release_asks_and_never_succeeds_for_nothing() {
    let broker = restored();
    broker.json(&["cancel", "-t", "orders", "--key", "paid"]);
    broker.json(&["throttle", "-t", "orders", "--per-second", "50"]);
    broker.json(&["pause", "-t", "mail"]);
    let plan = broker.json(&["hold", "end", "--dry-run"]).remove(0);
    assert_eq!((&plan["verdict"], &plan["at_once"]), (&json!("dry_run"), &json!(1)));
    let topics = json!([
        { "topic": "mail", "at_once": 0, "paused": 1, "later": 0, "still_held": 0, "per_second": null },
        { "topic": "orders", "at_once": 1, "paused": 0, "later": 1, "still_held": 0, "per_second": 50 },
    ]);
    assert_eq!(plan["topics"], topics);
    let told = text_of(&broker, &["hold", "end"]);
    assert!(told.contains("Risk: A message that was cancelled") && told.contains("50/s"), "{told}");
    assert!(broker.failure(&["hold", "end"]).contains("release 1 message at once: add --yes"));
    assert!(
        broker
            .failure(&["hold", "end", "--cause", "clock", "--yes"])
            .contains("no hold with the cause clock")
    );
    assert_eq!((broker.levels().hold.waiting, bounds(&mut broker.client(), "orders")), (2, (0, 0)));

    let ended = broker.json(&["hold", "end", "--yes"]).remove(0);
    assert_eq!((&ended["verdict"], &ended["left"]), (&json!("ended"), &json!([])));
    assert_eq!(bodies(&read(&mut broker.client(), "orders", 0, 1)), ["unpaid"]);
    broker.await_verdict(&["-t", "mail", "--key", "news"], "paused", "mail is paused");
    assert!(broker.failure(&["hold", "end", "--yes"]).contains("there is no hold to end"));
    assert_eq!(text_of(&broker, &["hold"]), "There is no hold.\n");
}

#[test]
fn why_explains_a_held_message_due_or_not_and_an_open_transaction() {
    let broker = restored();
    let unpaid = ["-t", "orders", "--key", "unpaid"];
    let due = broker.await_verdict(&unpaid, "held", "It has been due since");
    let not_due =
        broker.await_verdict(&["-t", "orders", "--key", "later"], "held", "will not be released while");
    let open = broker.await_verdict(&["half"], "held", "does not ask its producer");
    for verdict in [&due, &not_due, &open] {
        assert_explains_the_hold(&verdict.to_string());
        assert!(verdict["text_zh"].as_str().unwrap().contains("存储是从备份恢复的"));
    }

    broker.follow_advice(&due, "--yes");
    let released = broker.await_verdicts(&unpaid, &["no_group"]);
    let events: Vec<_> =
        released["timeline"].as_array().unwrap().iter().map(|event| &event["event"]).collect();
    assert_eq!(events, ["stored", "held_in_doubt", "released"]);
    broker.await_verdicts(&["half"], &["transaction_open"]);
}

#[test]
fn dump_shows_where_a_hold_began_and_where_it_ended() {
    let broker = restored();
    broker.json(&["hold", "end", "--yes"]);
    let dumped = broker.json(&["dump", "--all"]);
    let last = |kind| dumped.iter().rfind(|record| record["kind"] == kind).unwrap();
    let hold = &last("snapshot")["doubts"]["holds"][0];
    assert_eq!(
        (&hold["cause"], &hold["tickets_before"]),
        (&json!("restore"), &json!(["1/3", "3/1", "half/1"]))
    );
    assert_eq!(last("doubts")["holds"], json!([]));
}

#[test]
fn an_export_leaves_what_a_hold_covers() {
    let broker = restored();
    let other = Broker::start("brokerName=other");
    other.client().update_topic("orders", 1, 6).unwrap();
    send(&mut broker.client(), "orders", 3, "certain").unwrap();
    let report = broker.json(&["export", "--to", &other.name_server().to_string(), "--yes"]);
    let causes: Vec<_> = report.iter().filter_map(|row| row["stays_because"].as_str()).collect();
    assert!(causes.len() == 4 && causes.iter().all(|cause| cause.contains("a hold covers it")), "{causes:?}");
    assert_eq!((broker.pending(), other.pending()), (4, 1));
}
