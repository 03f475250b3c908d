//! What an operator sees of the clock's hold, and of the postponements that its end leaves.

use serde_json::{Value, json};

use crate::clock::{broker_with_a_clock, set_clock};
use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::wait_until;

fn park(broker: &Broker, name: &str, property: (&str, &str)) -> String {
    send_with(&mut broker.client(), "t", &[property, ("KEYS", name)], name).unwrap()
}

fn pending_keys(broker: &Broker, filters: &[&str]) -> Vec<Value> {
    broker.json(&[&["pending"], filters].concat()).iter().map(|row| row["keys"][0].clone()).collect()
}

fn leap_two_days(broker: &Broker) {
    set_clock(broker, "+2d");
    wait_until("the hold", || !broker.levels().hold.holds.is_empty());
}

#[test]
fn hold_end_counts_what_is_due_by_the_clock_and_no_delay_that_was_sent_during_the_doubt() {
    let broker = broker_with_a_clock("");
    let in_an_hour = park(&broker, "in-an-hour", ("DELAY", "3"));
    park(&broker, "in-a-week", ("TIMER_DELAY_SEC", "604800"));
    leap_two_days(&broker);
    let during = park(&broker, "during", ("TIMER_DELAY_SEC", "3600"));

    assert_eq!(pending_keys(&broker, &["--held"]), ["in-an-hour", "in-a-week"]);
    broker.await_verdict(&[&in_an_hour], "held_by_clock", "The hold covers 2 pending messages");
    broker.await_verdict(&[&during], "waiting", "behind a clock that is in doubt");
    let ended = broker.json(&["hold", "end", "--yes"]).remove(0);
    assert_eq!([&ended["at_once"], &ended["topics"][0]["later"]], [1, 1]);
    assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 1)), ["in-an-hour"]);
    assert_eq!(broker.pending(), 2);
}

#[test]
fn a_postponed_message_is_listed_and_explained_by_its_real_due_time() {
    let broker = broker_with_a_clock("");
    park(&broker, "in-three-days", ("TIMER_DELAY_SEC", "259200"));
    leap_two_days(&broker);
    // The jump takes the first past its old due time. The second stays ahead of the others in its lane.
    let moved = park(&broker, "moved", ("TIMER_DELAY_SEC", "3600"));
    let in_place = park(&broker, "in-place", ("TIMER_DELAY_SEC", "216000"));
    broker.json(&["clock", "accept"]);

    let events = || broker.await_verdicts(&[&moved], &["waiting"])["timeline"].take();
    wait_until("the move", || events()[1]["event"] == "postponed");
    assert_eq!(broker.await_verdicts(&[&in_place], &["waiting"])["notes"][0]["note"], "postponed");
    assert_eq!(pending_keys(&broker, &[]), ["moved", "in-three-days", "in-place"]);
    assert_eq!(pending_keys(&broker, &["--due-before", "+4d"]), ["moved", "in-three-days"]);

    let dumped = broker.json(&["dump", "--all"]);
    let postponement = &dumped.iter().rfind(|record| record["kind"] == "doubts").unwrap()["postponements"][0];
    assert!(postponement["by_ms"].as_i64() > Some(172_799_000));
    assert_eq!(
        [&postponement["tickets_from"], &postponement["tickets_before"]],
        [&json!(["timer/1"]), &json!(["timer/3"])]
    );
}
