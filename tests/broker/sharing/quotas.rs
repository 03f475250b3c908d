//! Quotas refuse a topic's sends, in words and with a code for each protocol, and nothing else.

use std::time::Duration;

use duemq_gateway::proto::code;
use duemq_remoting::codes::{request, result};
use serde_json::json;

use super::TOMORROW;
use crate::support::broker::Broker;
use crate::support::grpc::*;
use crate::support::messages::*;
use crate::support::wait_until;

#[test]
fn a_full_topic_refuses_sends_over_every_protocol_and_still_takes_cancels_moves_and_retries() {
    let broker = Broker::start("defaultTopicQueueNums=1");
    let client = &mut broker.client();
    broker.json(&["topic", "create", "-t", "t", "--queues", "1", "--max-pending", "2"]);
    for key in ["a", "b"] {
        send_with(client, "t", &[TOMORROW, ("KEYS", key)], "x").unwrap();
    }
    let cause = "the topic t has 2 messages pending, and the quota max-pending is 2";
    assert_refused(send_with(client, "t", &[TOMORROW], "x"), result::OVER_QUOTA, cause);
    let later = message("t", "x").due_in(Duration::from_secs(3600));
    assert_status(broker.grpc().send(&later), code::TOO_MANY_REQUESTS, cause);
    let response = broker.api().post("t/messages", json!({ "body": "x", "delay": "1m" }));
    response.assert_problem(429, "over_quota", cause);
    assert!(response.head.contains("retry-after"));
    send_with(client, "other", &[TOMORROW], "x").unwrap();

    send(client, "t", 0, "needs no place among the pending").unwrap();
    let delivered = read(client, "t", 0, 1);
    broker.json(&[
        "topic",
        "change",
        "-t",
        "t",
        "--max-bytes",
        "1",
        "--max-sends-per-second",
        "1",
        "--max-delay",
        "2d",
    ]);
    for _ in 0..5 {
        send_back(client, "g", &delivered[0], 1, 16).unwrap();
        send_with(client, "t", &[("DUEMQ_MOVE_KEY", "a"), ("TIMER_DELAY_SEC", "200000")], "x").unwrap();
    }
    send_with(client, "t", &[("DUEMQ_CANCEL_KEY", "b")], "x").unwrap();
    assert_refused(send_with(client, "t", &[TOMORROW], "x"), result::OVER_QUOTA, "the quota max-bytes is 1");
    broker.json(&["topic", "change", "-t", "t", "--max-bytes", "none"]);
    send_with(client, "t", &[TOMORROW], "x").unwrap();
    wait_until("the refusals to be counted", || broker.topic("t")["refusals"] == 4);
}

#[test]
fn a_replacement_needs_no_new_place() {
    let broker = Broker::start("topicMaxPendingMessages=1");
    let client = &mut broker.client();
    for _ in 0..3 {
        send_with(client, "t", &[TOMORROW, ("DUEMQ_REPLACE_KEY", "a")], "x").unwrap();
    }
    let other = send_with(client, "t", &[TOMORROW, ("DUEMQ_REPLACE_KEY", "b")], "x");
    assert_refused(other, result::OVER_QUOTA, "max-pending is 1");
}

#[test]
fn a_topics_own_quota_takes_the_place_of_the_default_and_outlasts_a_crash_and_mqadmin() {
    let mut broker = Broker::start("topicMaxDelaySeconds=3600");
    broker.json(&["topic", "create", "-t", "patient", "--max-delay", "none"]);
    broker.json(&["topic", "create", "-t", "hasty", "--max-delay", "500ms"]);
    broker.client().update_topic("hasty", 8, 6).unwrap();
    broker.crash();
    broker.up();
    let client = &mut broker.client();
    assert_refused(
        send_with(client, "new", &[TOMORROW], "x"),
        result::ILLEGAL_MESSAGE,
        "max-delay of 3600000 ms",
    );
    assert_refused(send(client, "hasty", 1, "x"), result::ILLEGAL_MESSAGE, "max-delay of 500 ms");
    send_with(client, "patient", &[TOMORROW], "x").unwrap();

    broker.json(&["topic", "change", "-t", "patient", "--max-delay", "default"]);
    assert!(send_with(client, "patient", &[TOMORROW], "x").is_err());
    client.call(request::UPDATE_CONFIG, &[], b"topicMaxDelaySeconds=0").unwrap();
    send_with(client, "patient", &[TOMORROW], "x").unwrap();
}

#[test]
fn sends_beyond_the_rate_are_refused_and_pass_later() {
    let broker = Broker::start("topicMaxSendsPerSecond=1");
    let client = &mut broker.client();
    let refusal = std::iter::repeat_with(|| send(client, "t", 0, "x")).take(100).find(Result::is_err);
    assert_refused(refusal.unwrap(), result::OVER_QUOTA, "max-sends-per-second of 1");
    send(client, "other", 0, "x").unwrap();
    wait_until("the rate to allow a send", || send(client, "t", 0, "x").is_ok());
}
