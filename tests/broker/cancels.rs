//! Cancelling, replacing and rescheduling pending messages.

use std::fs;

use duemq_client::{Client, OutgoingMessage, succeeded};
use duemq_model::admin::{Action, ActionRequest, ActionResult, CancelVerdict, MessageSelector};
use duemq_model::link::Role;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Kind;
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::{DEADLINE, files, wait_until};

/// The property that delays a message by an hour.
const LATER: (&str, &str) = ("DELAY", "3");

fn cancel(client: &mut Client, target: MessageSelector) -> (CancelVerdict, u64) {
    let acted = act(client, target, Action::Cancel).unwrap();
    (acted.verdict(), acted.done)
}

/// Runs a command, and returns what it prints and whether it succeeds.
fn verdict(broker: &Broker, arguments: &[&str]) -> (String, bool) {
    let output = broker.run(&[arguments, &["--json"]].concat(), b"");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (format!("{} {}", report["verdict"].as_str().unwrap(), report["count"]), output.status.success())
}

#[test]
fn the_answer_is_cancelled_too_late_or_unknown_by_either_id_and_after_a_crash() {
    let mut broker = Broker::start("flushDiskType=ASYNC_FLUSH");
    let client = &mut broker.client();
    let level = send_with(client, "t", &[LATER, ("UNIQ_KEY", "LEVEL")], "x").unwrap();
    let timer = send_with(client, "t", &[("TIMER_DELAY_SEC", "3600"), ("UNIQ_KEY", "TIMER")], "x").unwrap();
    assert_eq!(cancel(client, MessageSelector::Id(timer.clone())), (CancelVerdict::Done, 1));
    assert_eq!(verdict(&broker, &["cancel", "LEVEL"]), ("cancelled 1".into(), true));
    let released =
        send_with(client, "t", &[("TIMER_DELAY_MS", "1"), ("UNIQ_KEY", "RELEASED")], "released").unwrap();
    let position = read(client, "t", 0, 1)[0].position;
    let as_consumed = format!("{}{:016X}", &released[..16], position.0);
    let undelayed = send_with(client, "t", &[], "undelayed").unwrap();
    let nowhere = format!("{}{:016X}", &released[..16], position.0 + 8);
    for _ in 0..2 {
        for id in ["LEVEL", "TIMER", &level, &timer] {
            assert_eq!(verdict(&broker, &["cancel", id]), ("cancelled 0".into(), true), "{id}");
        }
        for id in ["RELEASED", &released, &as_consumed, &undelayed] {
            assert_eq!(verdict(&broker, &["cancel", id]), ("too_late 0".into(), false), "{id}");
        }
        for id in ["NEVER", &nowhere] {
            assert_eq!(verdict(&broker, &["cancel", id]), ("unknown 0".into(), false), "{id}");
        }
        assert_eq!(broker.pending(), 0);
        broker.crash();
        broker.up();
    }
}

#[test]
fn a_key_cancels_all_under_it_in_its_topic_however_old_they_are() {
    let mut broker = Broker::start("");
    flood_with(&mut broker.client(), "t", 100, 1, |_| join(&[LATER, ("KEYS", "shop order order")]));
    send_with(&mut broker.client(), "other", &[LATER, ("KEYS", "order")], "x").unwrap();
    broker.crash();
    broker.up();
    let client = &mut broker.client();
    send_with(client, "t", &[("TIMER_DELAY_SEC", "3600"), ("KEYS", "order")], "x").unwrap();
    // More names than ingest remembers.
    flood_with(client, "t", 25_000, 1, |number| {
        join(&[LATER, ("KEYS", &(0..10).map(|nth| format!("{number}-{nth} ")).collect::<String>())])
    });
    send_with(client, "t", &[LATER, ("KEYS", "order")], "x").unwrap();
    assert_eq!(verdict(&broker, &["cancel", "-t", "t", "--key", "order"]), ("cancelled 102".into(), true));
    for key_name in ["order", "shop"] {
        assert_eq!(cancel(client, key("t", key_name)), (CancelVerdict::AlreadyCancelled, 0));
    }
    for number in (0..25_000).step_by(100) {
        assert_eq!(cancel(client, key("t", &format!("{number}-7"))), (CancelVerdict::Done, 1));
    }
    assert_eq!((cancel(client, key("t", "orde")), broker.pending()), ((CancelVerdict::Unknown, 0), 24_751));
}

#[test]
fn a_cancel_message_succeeds_only_if_it_cancels_and_is_not_delivered() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    let by_message =
        |client: &mut Client, topic, key| send_with(client, topic, &[("DUEMQ_CANCEL_KEY", key)], "cancel");
    send_with(client, "t", &[("TIMER_DELAY_MS", "0"), ("KEYS", "late")], "late").unwrap();
    read(client, "t", 0, 1);
    send_with(client, "t", &[LATER, ("KEYS", "paid")], "x").unwrap();
    for _ in 0..2 {
        by_message(client, "t", "paid").unwrap();
    }
    assert_refused(by_message(client, "t", "late"), result::ILLEGAL_OPERATION, "too late");
    assert_refused(by_message(client, "t", "never"), result::NOT_FOUND, "unknown");
    assert_refused(by_message(client, "new", "paid"), result::NOT_FOUND, "unknown");
    assert_refused(by_message(client, "t", "a b"), result::ILLEGAL_MESSAGE, "not one key");
    assert_eq!(
        (bounds(client, "t"), broker.pending(), client.queues("new").unwrap().is_none()),
        ((0, 1), 0, true)
    );
}

#[test]
fn only_the_last_replacement_arrives_and_a_refused_one_cancels_nothing() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    let replace = ("DUEMQ_REPLACE_KEY", "cart");
    send_with(client, "t", &[LATER, ("KEYS", "cart")], "first").unwrap();
    flood_with(client, "t", 500, 1, |_| join(&[LATER, replace]));
    assert_refused(send_with(client, "t", &[replace], "x"), result::ILLEGAL_MESSAGE, "needs a delay");
    assert_refused(send_with(client, "t", &[replace, ("DELAY", "x")], "x"), result::ILLEGAL_MESSAGE, "DELAY");
    assert_eq!(broker.pending(), 1);
    send_with(client, "t", &[replace, ("TIMER_DELAY_MS", "5")], "last").unwrap();
    let messages = read(client, "t", 0, 1);
    assert_eq!(
        (bodies(&messages), messages[0].property(replace.0), broker.pending()),
        (vec!["last"], None, 0)
    );
}

#[test]
fn a_cancel_takes_what_its_connection_sent_before_it_and_nothing_after() {
    let mut broker = Broker::start("");
    send_with(&mut broker.client(), "t", &[LATER, ("KEYS", "k"), ("UNIQ_KEY", "OLD")], "x").unwrap();
    broker.stop();
    broker.up();
    let client = &mut broker.client();
    let before = [LATER, ("KEYS", "k"), ("UNIQ_KEY", "BEFORE")];
    for properties in
        [&before[..], &[("DUEMQ_CANCEL_KEY", "k")], &[LATER, ("KEYS", "k"), ("UNIQ_KEY", "AFTER")]]
    {
        client.post_send(
            Kind::Request,
            &OutgoingMessage { topic: "t", properties: &join(properties), body: b"x", ..Default::default() },
        );
    }
    let replies = [(); 3].map(|()| succeeded(client.receive(DEADLINE).unwrap().unwrap()).unwrap());
    assert_eq!(replies[1].get("queueOffset"), Some("2"));
    assert_eq!(
        broker.json(&["pending"]).iter().map(|shown| shown["msg_id"].clone()).collect::<Vec<_>>(),
        ["AFTER"]
    );
}

#[test]
fn without_its_index_a_cancel_says_busy_and_later_tells_the_truth() {
    let mut broker = Broker::start("");
    send_with(&mut broker.client(), "t", &[LATER, ("KEYS", "k")], "x").unwrap();
    broker.stop();
    broker.up();
    wait_until("the keys to be sorted", || act(&mut broker.client(), key("t", "k"), Action::Find).is_ok());
    broker.freeze(Role::Dispatcher);
    fs::remove_dir_all(broker.path("store/indexes/keys")).unwrap();
    broker.restart_role(Role::Delivery, Signal::SIGKILL);
    let client = &mut broker.client();
    assert_refused(act(client, key("t", "k"), Action::Cancel), result::BUSY, "nothing was changed");
    broker.signal(Role::Dispatcher, Signal::SIGCONT);
    wait_until("the keys to be sorted again", || act(client, key("t", "k"), Action::Find).is_ok());
    assert_eq!(cancel(client, key("t", "k")), (CancelVerdict::Done, 1));
}

#[test]
fn a_key_that_many_released_messages_have_still_leads_to_all_that_is_pending() {
    let mut broker = Broker::start("");
    let client = &mut broker.client();
    // Of each three, one waits under the key, one waits under another, and one is released.
    flood_with(client, "t", 18_000, 1, |number| match number % 3 {
        0 if number < 3000 => join(&[LATER, ("KEYS", "tenant"), ("UNIQ_KEY", &format!("ID{number}"))]),
        1 => join(&[LATER, ("KEYS", "another")]),
        _ => join(&[("TIMER_DELAY_MS", "0"), ("KEYS", "tenant")]),
    });
    broker.json(&["reschedule", "ID3", "--delay", "2h"]);
    broker.json(&["cancel", "ID6"]);
    wait_until("the releases", || broker.pending() == 6999);
    broker.stop();
    broker.up();
    let client = &mut broker.client();
    send_with(client, "t", &[LATER, ("KEYS", "tenant")], "recent").unwrap();
    wait_until("the keys to be sorted", || act(client, key("t", "none"), Action::Find).is_ok());
    let cancel = OutgoingMessage {
        topic: "t",
        properties: &join(&[("DUEMQ_CANCEL_KEY", "tenant")]),
        ..Default::default()
    };
    assert_eq!((client.send(&cancel).unwrap().get("queueOffset"), broker.pending()), (Some("1000"), 6000));
}

#[test]
fn more_pending_under_a_key_than_the_limit_is_not_mistaken_for_too_late() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    flood_with(client, "t", 50_001, 1, |_| join(&[LATER, ("KEYS", "k")]));
    let refused = send_with(client, "t", &[("DUEMQ_CANCEL_KEY", "k")], "cancel");
    assert_refused(refused, result::OVER_LIMIT, "more than 50000 messages");
    assert_eq!(broker.pending(), 50_001);
}

#[test]
fn a_cancel_that_is_misspelt_is_refused_and_one_on_a_retry_topic_works() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    send_with(client, "%RETRY%g", &[LATER, ("KEYS", "k")], "retry").unwrap();
    for topic in ["t", "%RETRY%g"] {
        let misspelt = send_with(client, topic, &[("DUEMQ_CANCEL", "k")], "cancel");
        assert_refused(misspelt, result::ILLEGAL_MESSAGE, "did you mean DUEMQ_CANCEL_KEY?");
    }
    send_with(client, "%RETRY%g", &[("DUEMQ_CANCEL_KEY", "k")], "cancel").unwrap();
    assert_eq!((bounds(client, "%RETRY%g"), broker.pending()), ((0, 0), 0));
}

#[test]
fn a_rescheduled_message_keeps_its_ids_and_can_be_moved_or_cancelled_again() {
    let mut broker = Broker::start("");
    let ids = ["A", "B"].map(|id| {
        send_with(&mut broker.client(), "t", &[LATER, ("UNIQ_KEY", id), ("KEYS", id)], id).unwrap()
    });
    for arguments in [
        &["A", "--delay", "2h"][..],
        &[&ids[0], "--shift", "-10m"],
        &["-t", "t", "--key", "B", "--at", "+5h"],
    ] {
        assert_eq!(verdict(&broker, &[&["reschedule"], arguments].concat()), ("rescheduled 1".into(), true));
        broker.crash();
        broker.up();
    }
    assert!(broker.failure(&["reschedule", "A", "--delay", "4000d"]).contains("timerMaxDelaySec"));
    let pending = broker.json(&["pending"]);
    let minutes = |shown: &Value| {
        (shown["due_ms"].as_i64().unwrap() - shown["sent_ms"].as_i64().unwrap()) / 600_000 * 10
    };
    assert_eq!(pending.iter().map(minutes).collect::<Vec<_>>(), [110, 300]);
    assert!(pending[0]["msg_id"] == "A" && pending[0]["offset_msg_id"] == ids[0]);
    assert_eq!(verdict(&broker, &["cancel", &ids[1]]), ("cancelled 1".into(), true));
    assert_eq!(verdict(&broker, &["reschedule", "B", "--now"]), ("cancelled 0".into(), false));
    broker.json(&["reschedule", "A", "--now"]);
    assert_eq!(read(&mut broker.client(), "t", 0, 1)[0].property("UNIQ_KEY"), Some("A"));
    assert_eq!(
        (verdict(&broker, &["reschedule", "A", "--now"]), broker.pending()),
        (("too_late 0".into(), false), 0)
    );
}

#[test]
fn retention_keeps_what_was_rescheduled_and_frees_what_was_cancelled() {
    let mut broker = Broker::start("fileReservedTime=0.0005\nmappedFileSizeCommitLog=256K\ndeleteWhen=*");
    let client = &mut broker.client();
    flood_with(client, "t", 3000, 500, |number| {
        let delay = if number % 2 == 0 { LATER } else { ("TIMER_DELAY_SEC", "3600") };
        join(&[
            delay,
            ("KEYS", if number % 1001 == 0 { "keep" } else { "drop" }),
            ("UNIQ_KEY", &format!("ID{number}")),
        ])
    });
    broker.json(&["reschedule", "ID1001", "--delay", "2h"]);
    assert_eq!(cancel(client, key("t", "drop")), (CancelVerdict::Done, 2997));
    let bytes_in = |directory| {
        let mut files = files(&broker.path(directory));
        files.retain(|path| !path.ends_with("reserve"));
        files.iter().filter_map(|path| fs::metadata(path).ok()).map(|file| file.len()).sum::<u64>()
    };
    wait_until("expiry", || {
        bytes_in("store/commitlog") < 300_000
            && bytes_in("store/indexes/keys") + bytes_in("store/indexes/timers") < 20_000
    });
    assert_eq!(cancel(client, MessageSelector::Id("ID5".into())), (CancelVerdict::Unknown, 0));
    broker.json(&["verify"]);

    broker.crash();
    fs::remove_dir_all(broker.path("store/indexes")).unwrap();
    broker.set("fileReservedTime=1");
    broker.up();
    assert_eq!(broker.json(&["pending"]).len(), 3);
    broker.json(&["reschedule", "-t", "t", "--key", "keep", "--now"]);
    assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 3)), ["0", "2002", "1001"]);
    broker.assert_no_error();
}

#[test]
fn the_id_of_a_delivered_message_does_not_cancel_its_retries() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    send_with(client, "t", &[("TIMER_DELAY_MS", "0"), ("UNIQ_KEY", "ID")], "x").unwrap();
    read(client, "t", 0, 1);
    let retry = send_with(client, "%RETRY%g", &[LATER, ("UNIQ_KEY", "ID")], "x").unwrap();
    assert_eq!(
        (cancel(client, MessageSelector::Id("ID".into())), broker.pending()),
        ((CancelVerdict::TooLate, 0), 1)
    );
    assert_eq!(cancel(client, MessageSelector::Id(retry)), (CancelVerdict::Done, 1));
}

#[test]
fn a_replacement_that_is_sent_again_after_a_restart_restarts_its_delay() {
    let broker = Broker::start("");
    let renew = || {
        send_with(&mut broker.client(), "t", &[LATER, ("UNIQ_KEY", "ID"), ("DUEMQ_REPLACE_KEY", "k")], "x")
            .unwrap()
    };
    let first = renew();
    broker.restart_role(Role::Ingest, Signal::SIGKILL);
    let second = renew();
    assert!(
        first != second && broker.pending() == 1 && broker.json(&["pending"])[0]["offset_msg_id"] == second
    );
}

#[test]
fn a_search_catches_up_with_what_is_sent_and_moved_while_it_waits() {
    let mut broker = Broker::start("");
    flood_with(&mut broker.client(), "t", 100, 1, |_| join(&[LATER, ("KEYS", "k")]));
    broker.json(&["reschedule", "-t", "t", "--key", "k", "--shift", "1h"]);
    broker.stop();
    broker.up();
    let many_keys = |number: usize| {
        join(&[LATER, ("KEYS", &(0..2000).map(|nth| format!("{number}-{nth} ")).collect::<String>())])
    };
    let searcher = &mut broker.client();
    let client = &mut broker.client();
    wait_until("a search that outlasts the recent names", || {
        let before = act(client, key("t", "k"), Action::Find).map(|found| found.done);
        broker.freeze(Role::Delivery);
        let find =
            serde_json::to_vec(&ActionRequest { target: key("t", "k"), action: Action::Find }).unwrap();
        let opaque = searcher.post(Kind::Request, request::ACT, &[], &find);
        // Its answer shows that the search has begun.
        searcher.queues("t").unwrap();
        send_with(client, "t", &[LATER, ("KEYS", "k")], "meanwhile").unwrap();
        flood_with(client, "other", 120, 1, many_keys);
        broker.signal(Role::Delivery, Signal::SIGCONT);
        let found = succeeded(searcher.reply_to(opaque).unwrap())
            .map(|reply| reply.json_body::<ActionResult>().unwrap().done);
        before
            .ok()
            .zip(found.ok())
            .inspect(|(before, found)| assert!(*before >= 100 && *found == before + 1))
            .is_some()
    });
}
