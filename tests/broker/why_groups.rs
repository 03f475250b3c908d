//! The verdicts for a consumer group.

use duemq_client::{Client, OutgoingMessage, PullRequest};
use duemq_model::link::Role;
use duemq_remoting::codes::request;
use duemq_remoting::frame::Kind;
use serde_json::json;

use crate::support::broker::Broker;
use crate::support::messages::*;

/// Starts a broker whose queue 0 of `t` has M0, M1 and so on, with the tag `unpaid` and their number as `n`.
fn broker_with(count: usize, settings: &str) -> Broker {
    let broker = Broker::start(settings);
    flood_with(&mut broker.client(), "t", count, 1, |n| {
        join(&[("UNIQ_KEY", &format!("M{n}")), ("TAGS", "unpaid"), ("n", &n.to_string())])
    });
    broker.await_verdicts(&[&format!("M{}", count - 1)], &["no_group"]);
    broker
}

fn member(broker: &Broker, name: &str, topic: &str, tags: &str) -> Client {
    let mut client = broker.client();
    client.join(name, "g", topic, tags).unwrap();
    client
}

fn member_with(broker: &Broker, model: &str, language: &str, filter: &str) -> Client {
    let subscription =
        json!({ "topic": "t", "subString": filter, "expressionType": language, "subVersion": 0 });
    let consumer = json!({ "groupName": "g", "messageModel": model, "subscriptionDataSet": [subscription] });
    let mut client = broker.client();
    client
        .call(
            request::HEARTBEAT,
            &[],
            json!({ "clientID": "one", "consumerDataSet": [consumer] }).to_string().as_bytes(),
        )
        .unwrap();
    client
}

fn pull_at(client: &mut Client, offset: u64) {
    client.pull(&PullRequest { group: "g", max_messages: 2, tags: None, ..pull("t", offset) }).unwrap();
}

fn commit(client: &mut Client, offset: u64) {
    client.commit(Kind::Request, "g", "t", 0, offset).unwrap();
}

#[test]
fn a_group_is_behind_then_stuck_and_each_commit_has_its_client() {
    let mut broker = broker_with(8, "");
    broker.await_verdict(&["M5", "-g", "g"], "not_subscribed", "knows no group");
    let mut one = member(&broker, "one", "t", "*");
    broker.await_verdict(&["M5"], "behind", "No member is pulling queue 0, where it has 5 messages");
    pull_at(&mut one, 0);
    pull_at(&mut one, 2);
    commit(&mut one, 1);
    broker.await_verdict(&["M5"], "behind", "one is 4 messages behind");
    broker.await_verdict(&["M1"], "in_progress", "one has been given it");
    broker.await_verdict(&["M1"], "stuck", "this very message");
    let stuck_on = broker.json(&["why", "M1"])[0]["message"]["offset_msg_id"].take();
    broker.await_verdict(&["M5"], "stuck", &format!("{}, 4 before", stuck_on.as_str().unwrap()));

    commit(&mut one, 2);
    drop(one);
    broker.await_verdict(&["M5"], "group_offline", "No consumer");
    commit(&mut member(&broker, "two", "t", "*"), 6);
    broker.crash();
    broker.up();
    for (id, client) in [("M0", "one"), ("M1", "one"), ("M2", "two"), ("M5", "two")] {
        broker.await_verdict(&[id], "committed", &format!("The client {client} consumed it"));
    }
    broker.stop();
    broker.await_verdict(&["M5"], "committed", "two");
    broker.await_verdict(&["M6"], "broker_down", "not running");
}

#[test]
fn a_group_that_started_or_was_moved_past_a_message_is_not_said_to_have_read_it() {
    let mut broker = broker_with(8, "");
    let mut one = member(&broker, "one", "t", "*");
    pull_at(&mut one, 3);
    broker.await_verdict(&["M2"], "started_past", "at offset 3");
    commit(&mut one, 5);
    drop(one);
    broker.json(&["group", "reset", "-g", "g", "-t", "t", "--to", "end", "--yes"]);
    broker.crash();
    broker.up();
    broker.await_verdict(&["M3"], "committed", "one");
    broker.await_verdict(&["M5"], "skipped_by_reset", "to offset 8");
    let client = &mut broker.client();
    client.send(&OutgoingMessage { topic: "t", queue: 1, ..Default::default() }).unwrap();
    send_with(client, "t", &[], "").unwrap();
    client.commit(Kind::Request, "g", "t", 1, 0).unwrap();
    let advice = broker.await_verdict(&["M2"], "started_past", "at offset 3");
    assert!(advice["command"].as_str().unwrap().contains("--queue 0"));
    broker.follow_advice(&advice, "--yes");
    assert_eq!(client.committed_offset("g", "t", 1).unwrap(), Some(0));
    broker.await_verdicts(&["M2"], &["group_offline"]);
    commit(&mut member(&broker, "two", "t", "*"), 8);
    for id in ["M2", "M5"] {
        broker.await_verdict(&[id], "committed", "two");
    }
}

#[test]
fn the_filter_of_the_time_counts() {
    let broker = broker_with(4, "");
    let mut one = member(&broker, "one", "t", "paid || sent");
    broker.await_verdict(&["M0"], "filtered_out", r#"Its tag is "unpaid""#);
    pull_at(&mut one, 0);
    commit(&mut one, 1);
    let mut one = member_with(&broker, "CLUSTERING", "SQL92", "n > 1");
    broker.await_verdict(&["M1"], "filtered_out", r#"SQL filter "n > 1""#);
    commit(&mut one, 3);
    let _one = member(&broker, "one", "t", "*");
    broker.await_verdict(&["M0"], "filtered_out", "paid || sent");
    broker.await_verdict(&["M1"], "filtered_out", "n > 1");
    broker.await_verdict(&["M2"], "committed", "one");
}

#[test]
fn members_that_disagree_are_named() {
    let broker = broker_with(2, "");
    let mut one = member(&broker, "one", "other", "*");
    broker.await_verdict(&["M0", "-g", "g"], "not_subscribed", "does not subscribe to t");
    let _two = member(&broker, "two", "t", "unpaid");
    broker.await_verdict(&["M0"], "subscriptions_differ", r#"one: not this topic. two: "unpaid"."#);
    one.join("one", "g", "t", "paid").unwrap();
    pull_at(&mut one, 0);
    commit(&mut one, 1);
    broker.await_verdict(&["M0"], "subscriptions_differ", r#"filter "paid" leaves that out"#);
}

#[test]
fn each_prohibition_comes_with_the_command_that_lifts_it() {
    let broker = broker_with(1, "");
    let _one = member_with(&broker, "BROADCASTING", "TAG", "*");
    for (command, words) in [
        (["topic", "change", "-t", "t", "--readable"], "closed to readers"),
        (["group", "change", "-g", "g", "--consume"], "may not consume"),
        (["group", "change", "-g", "g", "--broadcast"], "may not broadcast"),
    ] {
        broker.json(&[&command[..], &["false"]].concat());
        broker.follow_advice(&broker.await_verdict(&["M0"], "may_not_read", words), "");
        broker.await_verdict(&["M0"], "broadcast", "cannot tell");
    }
    broker.freeze(Role::Delivery);
    broker.follow_advice(&broker.await_verdict(&["M0"], "delivery_down", "frozen"), "");
    broker.await_verdicts(&["M0"], &["broadcast"]);
}

#[test]
fn retries_and_dead_letters_are_followed_for_their_group_only() {
    for has_id in [true, false] {
        let broker = Broker::start("");
        let client = &mut broker.client();
        let id = &send_with(client, "t", &[("DELAY", "1"), ("UNIQ_KEY", if has_id { "A" } else { "" })], "")
            .unwrap();
        send_back(client, "g", &read(&mut broker.client(), "t", 0, 1)[0], 0, 1).unwrap();
        let mut other = broker.client();
        other.join("one", "other", "t", "*").unwrap();
        let story = broker.await_verdicts(&[id], &["in_retry", "behind"]);
        assert!(story["verdicts"][0]["text"].as_str().unwrap().contains("retry 1. It waits until"));

        broker.follow_advice(&story["verdicts"][0], "");
        send_back(client, "g", &read(&mut broker.client(), "%RETRY%g", 0, 1)[0], 0, 1).unwrap();
        broker.follow_advice(
            &broker.await_verdict(&[id, "-g", "g"], "dead_lettered", "a dead letter since"),
            "",
        );
        broker.await_verdicts(&[id, "-g", "g"], &["not_subscribed"]);
        send_back(client, "g", &read(&mut broker.client(), "%RETRY%g", 1, 1)[0], -1, 1).unwrap();
        let letter = broker.json(&["dlq", "list", "-g", "g"])[0]["offset_msg_id"].take();
        broker.json(&["dlq", "purge", "-g", "g", "--yes"]);
        let story = broker.await_verdicts(&[letter.as_str().unwrap(), "-g", "g"], &["purged"]);
        let events: Vec<_> =
            story["timeline"].as_array().unwrap().iter().map(|event| &event["event"]).collect();
        assert_eq!(
            events,
            [
                "stored",
                "released",
                "retried",
                "rescheduled",
                "released",
                "dead_lettered",
                "replayed",
                "dead_lettered"
            ]
        );
    }
}

#[test]
fn a_stale_commit_after_a_reset_does_not_make_skipped_messages_consumed() {
    let broker = broker_with(8, "");
    let mut one = member(&broker, "one", "t", "*");
    pull_at(&mut one, 0);
    commit(&mut one, 2);
    broker.json(&["group", "reset", "-g", "g", "-t", "t", "--to", "end", "--yes"]);
    commit(&mut one, 1);
    pull_at(&mut one, 8);
    commit(&mut one, 8);
    broker.await_verdict(&["M1"], "committed", "one consumed it");
    broker.await_verdict(&["M2"], "skipped_by_reset", "");
    // A consumer that does go back has read them.
    commit(&mut one, 4);
    pull_at(&mut one, 4);
    commit(&mut one, 8);
    broker.await_verdict(&["M3"], "skipped_by_reset", "");
    broker.await_verdict(&["M4"], "committed", "one consumed it");
}

#[test]
fn nothing_is_said_to_be_consumed_under_an_unknown_filter() {
    let broker = broker_with(4, "");
    let mut silent = broker.client();
    pull_at(&mut silent, 0);
    broker.await_verdict(&["M0"], "no_heartbeat", "has not said");
    commit(&mut silent, 1);
    let many_tags: Vec<_> = (0..200).map(|n| format!("event-{n}")).collect();
    commit(&mut member(&broker, "one", "t", &many_tags.join("||")), 2);
    for id in ["M0", "M1"] {
        broker.await_verdict(&[id], "committed", "may have left it out");
    }
}

#[test]
fn the_members_of_a_broadcasting_group_may_differ() {
    let broker = broker_with(1, "");
    let _one = member_with(&broker, "BROADCASTING", "TAG", "paid");
    broker.await_verdicts(&["M0"], &["filtered_out"]);
    let _two = member(&broker, "two", "t", "unpaid");
    broker.await_verdicts(&["M0"], &["broadcast"]);
}
