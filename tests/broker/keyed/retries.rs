//! Cancels of a key whose message has been released, and would come again.

use duemq_model::admin::LeaseAction;
use duemq_remoting::codes::result;

use super::*;
use crate::support::broker::Broker;
use crate::support::leases::{
    GROUP, assert_nothing_to_lease, bodies_of, extend_to, receive_from, settle_all, take,
};
use crate::support::messages::{assert_refused, read, send_back, send_with};
use crate::support::wait_until;

const WITH_RETRIES: (&str, &str) = ("DUEMQ_CANCEL_RETRIES", "true");

/// Has a timeout of `topic` released, and failed by each of the groups, which get it again in an hour.
fn fail_timeout(client: &mut Client, topic: &str, key: (&str, &str), groups: &[&str]) {
    send_with(client, topic, &[key, AT_ONCE], "close it").unwrap();
    let message = &read(client, topic, 0, 1)[0];
    for group in groups {
        send_back(client, group, message, 3, 16).unwrap();
    }
}

#[test]
fn a_cancel_tells_of_retries_or_stops_those_of_its_own_topic() {
    let mut broker = Broker::start("");
    let client = &mut broker.client();
    fail_timeout(client, "t", ("DUEMQ_REPLACE_KEY", "order"), &["closers", "mailers"]);
    fail_timeout(client, "another", ORDER, &["closers"]);
    for _ in 0..2 {
        let outcome = count_of(&mut broker.client(), &[CANCEL_ORDER]);
        assert_refused(outcome, result::ILLEGAL_OPERATION, "2 of its retries are pending");
        broker.crash();
        broker.up();
    }
    let client = &mut broker.client();
    assert_eq!(count_of(client, &[CANCEL_ORDER, WITH_RETRIES]).unwrap(), 2);
    assert_eq!(broker.pending(), 1);
    let refusal = count_of(client, &[CANCEL_ORDER]).unwrap_err().to_string();
    assert!(refusal.contains("too late") && !refusal.contains("retries"), "{refusal}");
}

#[test]
fn a_cancel_that_stops_retries_ends_the_keys_leases() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    submit(client, &[ORDER, AT_ONCE], "close it").unwrap();
    read(client, "t", 0, 1);
    submit(client, &[("KEYS", "another")], "close another").unwrap();
    let leased = take(client, &receive_from("t"), 2);
    assert_refused(count_of(client, &[CANCEL_ORDER]), result::ILLEGAL_OPERATION, "1 of its retries");

    settle_all(client, &leased, extend_to(0));
    assert_eq!(count_of(client, &[CANCEL_ORDER, WITH_RETRIES]).unwrap(), 1);
    assert_eq!(bodies_of(&take(client, &receive_from("t"), 1)), ["close another"]);
    assert_nothing_to_lease(client, &receive_from("t"));
    let why = broker.json(&["why", "-t", "t", "--key", "order", "-g", GROUP]).remove(0);
    assert_eq!(why["verdicts"][0]["verdict"], "cancelled", "{why}");
}

#[test]
fn a_cancel_stops_the_retries_of_a_replayed_dead_letter_of_its_own_topic() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    for topic in ["t", "another"] {
        send_with(client, topic, &[ORDER, AT_ONCE], topic).unwrap();
        let leased = take(client, &receive_from(topic), 1);
        settle_all(client, &leased, LeaseAction::DeadLetter);
    }
    wait_until("both dead letters", || broker.json(&["group", "list"])[0]["dead_letters"] == 2);
    broker.json(&["dlq", "replay", "-g", GROUP, "--yes"]);
    let replayed = take(client, &receive_from("t"), 2);
    settle_all(client, &replayed, extend_to(0));

    assert_refused(count_of(client, &[CANCEL_ORDER]), result::ILLEGAL_OPERATION, "1 of its retries");
    assert_eq!(count_of(client, &[CANCEL_ORDER, WITH_RETRIES]).unwrap(), 1);
    assert_eq!(bodies_of(&take(client, &receive_from("t"), 1)), ["another"]);
    assert_nothing_to_lease(client, &receive_from("t"));
}

#[test]
fn the_command_line_does_the_same() {
    let broker = Broker::start("");
    fail_timeout(&mut broker.client(), "t", ORDER, &["closers"]);
    let cancel = ["cancel", "-t", "t", "--key", "order"];
    assert!(broker.failure(&cancel).contains("Retries are pending for 1 message"));
    let report = broker.json(&[&cancel[..], &["--retries"]].concat()).remove(0);
    assert_eq!((&report["count"], &report["pending_retries"], broker.pending()), (&1.into(), &0.into(), 0));
    assert!(
        broker.failure(&[&cancel[..], &["--retries", "--tag", "x"]].concat()).contains("no other filter")
    );
}
