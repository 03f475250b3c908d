//! Pausing and throttling topics and levels.

use duemq_model::admin::Action;
use duemq_model::lane::Lane;
use duemq_model::link::Role;

use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::wait_until;

fn held(broker: &Broker) -> u64 {
    broker.levels().brakes.iter().map(|brake| brake.lane.pending).sum()
}

#[test]
fn a_paused_topic_holds_its_own_messages_only_and_across_a_crash() {
    let mut broker = Broker::start("");
    let client = &mut broker.client();
    client.update_topic("t", 1, 6).unwrap();
    assert_eq!(
        [true, false].map(|_| broker.json(&["pause", "-t", "t"])[0]["changed"].clone()),
        [true, false]
    );
    flood(client, "t", 1, 3000, 1);
    send_with(client, "t", &[("TIMER_DELAY_MS", "1"), ("KEYS", "paid")], "cancelled").unwrap();
    send(client, "other", 1, "on time").unwrap();
    assert_eq!(bodies(&read(client, "other", 0, 1)), ["on time"]);
    wait_until("all to be held", || held(&broker) == 3001);
    broker.crash();
    broker.up();
    let client = &mut broker.client();
    assert_eq!(broker.json(&["pending", "--limit", "1"])[0]["held"], true);
    assert_eq!(act(client, key("t", "paid"), Action::Cancel).unwrap().done, 1);
    send(client, "t", 1, "3000").unwrap();
    wait_until("one more to be held", || held(&broker) == 3001);
    assert_eq!(bounds(client, "t"), (0, 0));

    assert_eq!(broker.json(&["resume", "-t", "t"])[0]["held"], 3001);
    assert_eq!(bodies(&read(client, "t", 0, 3001)), numbers(3001));
    wait_until("the brake's scheduler to go", || broker.pid(Role::Scheduler(Lane(128))).is_none());
    assert!(broker.levels().brakes.is_empty());
}

#[test]
fn the_start_of_a_brakes_scheduler_is_no_fault() {
    let broker = Broker::start("");
    for topic in ["a", "b", "c"] {
        broker.client().update_topic(topic, 1, 6).unwrap();
        broker.json(&["throttle", "-t", topic, "--per-second", "5"]);
        broker.json(&["status"]);
    }
}

#[test]
fn a_paused_level_holds_that_level_only() {
    let mut broker = Broker::start("");
    broker.json(&["pause", "--level", "1"]);
    send(&mut broker.client(), "t", 1, "held").unwrap();
    broker.crash();
    broker.up();
    let client = &mut broker.client();
    send(client, "t", 2, "on time").unwrap();
    assert_eq!(bodies(&read(client, "t", 0, 1)), ["on time"]);
    assert!(broker.levels().levels[0].lane.paused);
    broker.json(&["resume", "--level", "1"]);
    assert_eq!(bodies(&read(client, "t", 1, 1)), ["held"]);
    assert!(broker.failure(&["pause", "--level", "9"]).contains("there is no level 9"));
    assert!(broker.failure(&["pause", "-t", "typo"]).contains("does not exist"));
}

#[test]
fn a_throttle_spaces_out_a_backlog_in_order_and_outlasts_a_pause() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    client.update_topic("t", 1, 6).unwrap();
    for command in [&["throttle", "--per-second", "200"][..], &["pause"], &["resume"]] {
        assert_eq!(broker.json(&[command, &["-t", "t"]].concat())[0]["per_second"], 200);
    }
    flood(client, "t", 1, 300, 1);
    let messages = read(client, "t", 0, 300);
    assert_eq!(bodies(&messages), numbers(300));
    assert!(messages.windows(201).all(|second| second[200].store_millis - second[0].store_millis >= 900));

    broker.json(&["throttle", "-t", "t", "--per-second", "1"]);
    flood(client, "t", 1, 1000, 1);
    wait_until("a backlog", || held(&broker) > 900);
    broker.json(&["throttle", "-t", "t", "--off"]);
    assert_eq!(bodies(&read(client, "t", 300, 1000)), numbers(1000));
}

#[test]
fn a_held_message_is_still_chosen_by_its_level() {
    let broker = Broker::start("messageDelayLevel=0s 0s");
    let client = &mut broker.client();
    client.update_topic("t", 1, 6).unwrap();
    broker.json(&["pause", "-t", "t"]);
    for level in [1, 1, 2] {
        send(client, "t", level, "x").unwrap();
    }
    wait_until("all to be held", || held(&broker) == 3);
    assert_eq!(broker.json(&["pending", "--level", "1", "--count"])[0]["count"], 2);
    assert_eq!(broker.json(&["cancel", "--level", "1", "--yes"])[0]["count"], 2);
    assert_eq!(broker.json(&["pending"])[0]["level"], 2);
}
