//! Simple and push consumers.

use std::time::Duration;

use duemq_gateway::proto::client_type::PUSH_CONSUMER;
use duemq_gateway::proto::*;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_remoting::codes::request;
use duemq_remoting::frame::Encoding;
use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::broker::Broker;
use crate::support::grpc::*;
use crate::support::{DEADLINE, wait_until};

fn push_request(group: &str, topic: &str) -> ReceiveMessageRequest {
    ReceiveMessageRequest { renews_itself: true, invisible_for: None, ..receive_request(group, topic) }
}

#[test]
fn a_message_returns_until_it_is_acknowledged_and_a_stale_handle_does_nothing() {
    let broker = Broker::start("");
    let client = broker.grpc();
    client.send(&message("t", "x")).unwrap();
    let brief = ReceiveMessageRequest {
        invisible_for: Some(Duration::from_millis(50).into()),
        ..receive_request("g", "t")
    };
    let first = client.gather(&brief, 1).remove(0);
    let second = client.receive_one("g", "t");
    assert_eq!((first.attempt(), second.attempt()), (1, 2));
    assert_status(client.acknowledge("g", &first), code::BAD_HANDLE, "given out again");
    assert_status(
        client.change_invisibility("g", &first, Duration::ZERO),
        code::BAD_HANDLE,
        "given out again",
    );
    assert_status(client.acknowledge("other", &second), code::BAD_HANDLE, "this group");
    let too_long = Duration::from_secs(13 * 3600);
    assert_status(client.change_invisibility("g", &second, too_long), code::BAD_INVISIBLE_TIME, "12 h");
    client.change_invisibility("g", &second, Duration::ZERO).unwrap();
    let third = client.receive_one("g", "t");

    broker.restart_role(Role::Gateway, Signal::SIGKILL);
    let client = broker.grpc();
    let reply: AckMessageReply =
        client.call("AckMessage", &ack_request("g", "t", ["junk", third.handle(), "duemq junk"]));
    let codes = Vec::from_iter(reply.entries.iter().map(|entry| entry.status.as_ref().unwrap().code));
    assert_eq!(codes, [code::BAD_HANDLE, code::OK, code::BAD_HANDLE]);
    assert_eq!(reply.status.unwrap().code, code::MIXED_RESULTS);
    assert_status(client.change_invisibility("g", &third, Duration::ZERO), code::BAD_HANDLE, "acknowledged");
    assert_eq!(client.poll("g", "t"), []);
}

#[test]
fn a_consumer_may_wait_before_its_topic_exists_and_through_a_restart_of_ingest() {
    let broker = Broker::start("");
    let client = broker.grpc();
    let consumer = broker.grpc();
    // A receive waits for ingest for as long as it polls.
    let request = ReceiveMessageRequest { polling_time: Some(DEADLINE.into()), ..receive_request("g", "t") };
    let waiting = std::thread::spawn(move || consumer.gather(&request, 2));
    wait_until("the receive", || broker.counter(Role::Gateway, Counter::GatewayCalls) > 0);
    client.send(&message("t", "first")).unwrap();
    wait_until("its delivery", || broker.counter(Role::Gateway, Counter::GatewayCalls) > 2);
    broker.restart_role(Role::Ingest, Signal::SIGKILL);
    client.send(&message("t", "second")).unwrap();
    assert_eq!(sorted_texts(&waiting.join().unwrap()), ["first", "second"]);
}

#[test]
fn filters_choose_by_tag_and_by_sql() {
    let broker = Broker::start("");
    let client = broker.grpc();
    for (tag, amount) in [("paid", "5"), ("paid", "50"), ("open", "500"), ("lost", "1")] {
        let tagged = message("t", amount).with(|system| system.tag = Some(tag.into()));
        client.send(&tagged.with_property("amount", amount)).unwrap();
    }
    let filtered = |group, language, text: &str| ReceiveMessageRequest {
        filter: Some(FilterExpression { language, text: text.into() }),
        ..receive_request(group, "t")
    };
    assert_eq!(
        sorted_texts(&client.gather(&filtered("a", filter_language::TAG, "open || lost"), 2)),
        ["1", "500"]
    );
    assert_eq!(
        sorted_texts(&client.gather(&filtered("b", filter_language::SQL, "amount > 10"), 2)),
        ["50", "500"]
    );
    assert_status(
        client.receive(&filtered("c", filter_language::SQL, "amount >")),
        code::BAD_FILTER,
        "SQL92",
    );
    let endless = ReceiveMessageRequest { invisible_for: None, ..receive_request("d", "t") };
    assert_status(client.receive(&endless), code::BAD_INVISIBLE_TIME, "12 h");
}

#[test]
fn an_ordered_group_keeps_each_message_group_in_order_and_gives_up_a_stuck_message() {
    let broker = Broker::start("");
    broker.json(&["group", "create", "-g", "g", "--ordered", "true"]);
    let client = broker.grpc();
    assert_eq!(
        client
            .start(consumer_settings(PUSH_CONSUMER, "g"))
            .unwrap()
            .settings
            .subscription
            .unwrap()
            .is_ordered,
        Some(true)
    );
    for body in ["a1", "a2", "b1", "b2"] {
        client.send(&message("t", body).in_group(&body[..1])).unwrap();
    }
    let mut firsts = client.gather(&receive_request("g", "t"), 2);
    firsts.sort_by_key(|message| message.body.clone());
    assert_eq!(sorted_texts(&firsts), ["a1", "b1"]);
    client.acknowledge("g", &firsts[1]).unwrap();
    assert_eq!(client.receive_one("g", "t").text(), "b2");

    let forward = ForwardToDeadLettersRequest {
        group: Resource::named("g"),
        topic: Resource::named("t"),
        receipt_handle: firsts[0].handle().into(),
    };
    checked(client.call::<StatusReply>("ForwardMessageToDeadLetterQueue", &forward).status).unwrap();
    assert_eq!(client.receive_one("g", "t").text(), "a2");
    let dead = client.receive_one("coroner", "%DLQ%g");
    assert_eq!((dead.text(), dead.system().dead_letter_of.as_ref().unwrap().topic.as_str()), ("a1", "t"));
    assert_eq!(dead.system().message_id, firsts[0].system().message_id);
}

#[test]
fn clients_are_told_the_brokers_limit_and_the_groups_retry_policy() {
    let mut broker = Broker::start("maxMessageSize=1000");
    let publishing = broker.grpc().start(producer_settings(&[])).unwrap().settings.publishing.unwrap();
    assert_eq!(publishing.max_body_size, 1000);
    let policy_of = |client: GrpcClient| {
        client.start(consumer_settings(PUSH_CONSUMER, "g")).unwrap().settings.retry_policy.unwrap()
    };
    let waits = |policy: RetryPolicy| {
        Vec::from_iter(policy.listed.unwrap().waits.iter().map(|wait| wait.duration().unwrap().as_millis()))
    };
    assert_eq!(policy_of(broker.grpc()).max_attempts, 17);
    assert_eq!(waits(policy_of(broker.grpc())), [1000, 2000, 3_600_000]);

    let set_policy = |broker: &Broker, policy| {
        let group = json!({ "groupName": "g", "retryMaxTimes": 2, "groupRetryPolicy": policy });
        broker.client().call(request::UPDATE_GROUP, &[], group.to_string().as_bytes())
    };
    set_policy(&broker, json!({ "type": "EXPONENTIAL", "exponentialRetryPolicy": { "initial": 100, "max": 500, "multiplier": 3 } })).unwrap();
    assert_eq!(waits(policy_of(broker.grpc())), [100, 300, 500]);
    assert!(
        set_policy(&broker, json!({ "type": "CUSTOMIZED", "customizedRetryPolicy": { "next": [-1] } }))
            .is_err()
    );
    set_policy(&broker, json!({ "type": "CUSTOMIZED", "customizedRetryPolicy": { "next": [7, 9000] } }))
        .unwrap();
    broker.json(&["group", "change", "-g", "g", "--max-retries", "4"]);
    broker.stop();
    broker.set("autoCreateSubscriptionGroup=false");
    broker.up();
    assert_eq!((policy_of(broker.grpc()).max_attempts, waits(policy_of(broker.grpc()))), (5, vec![7, 9000]));

    let node = |version| {
        broker.grpc().with_header("x-mq-language", "HTTP").with_header("x-mq-client-version", version)
    };
    let longest_seconds =
        ["1.0.8", "1.1.0"].map(|version| policy_of(node(version)).exponential.unwrap().max.unwrap().seconds);
    assert_eq!(longest_seconds, [9000, 9]);
    let unknown = broker.grpc().start(consumer_settings(PUSH_CONSUMER, "unknown")).err().unwrap();
    assert!(unknown.cause.contains("autoCreateSubscriptionGroup"), "{unknown:?}");
}

#[test]
fn a_message_that_is_leased_for_a_cancelled_call_loses_no_attempt() {
    let broker = Broker::start("");
    broker.client().update_topic("t", 1, 6).unwrap();
    let client = broker.grpc();
    let channel = client.channel.clone();
    let long = ReceiveMessageRequest {
        polling_time: Some(Duration::from_secs(60).into()),
        ..receive_request("g", "t")
    };
    let cancelled =
        spawn(async move { channel.call_for_all::<ReceiveMessageReply>("ReceiveMessage", &long).await });
    wait_until("the receive to wait", || !broker.json(&["group", "list"]).is_empty());
    cancelled.abort();
    assert!(block_on(cancelled).is_err());
    // This follows the cancel on one connection.
    client.send(&message("t", "x")).unwrap();
    assert_eq!(client.receive_one("g", "t").attempt(), 1);
}

#[test]
fn the_filter_of_a_cancelled_call_passes_over_no_later_message() {
    let broker = Broker::start("");
    let remoting = &mut broker.client();
    remoting.encoding = Encoding::Json;
    remoting.update_topic("t", 1, 6).unwrap();
    let client = broker.grpc();
    let channel = client.channel.clone();
    let narrow = ReceiveMessageRequest {
        filter: Some(FilterExpression { language: filter_language::TAG, text: "old".into() }),
        polling_time: Some(Duration::from_secs(60).into()),
        ..receive_request("g", "t")
    };
    let cancelled =
        spawn(async move { channel.call_for_all::<ReceiveMessageReply>("ReceiveMessage", &narrow).await });
    let mut has_waiting = |count| {
        let fields = [("consumerGroup", "g".into()), ("topic", "t".into()), ("queueId", (-1).into())];
        let reply = remoting.call(request::POLL_COUNT, &fields, &[]);
        reply.is_ok_and(|reply| reply.get("pollingNum") == Some(count))
    };
    wait_until("the receive to wait", || has_waiting("1"));
    cancelled.abort();
    let cancelled_at = std::time::Instant::now();
    wait_until("the receive to end", || has_waiting("0"));
    assert!(cancelled_at.elapsed() < Duration::from_secs(50), "the receive has only timed out");
    client.send(&message("t", "x")).unwrap();
    assert_eq!(client.receive_one("g", "t").attempt(), 1);
}

#[test]
fn a_push_consumer_keeps_its_message_for_as_long_as_it_is_there() {
    let broker = Broker::start("");
    let [slow, other] = [(); 2].map(|()| broker.grpc());
    let telemetry = slow.start(consumer_settings(PUSH_CONSUMER, "g")).unwrap();
    slow.send(&message("t", "x")).unwrap();
    let held = slow.gather(&push_request("g", "t"), 1).remove(0);
    let lease = held.system().invisible_for.unwrap().duration().unwrap();
    let received_at = std::time::Instant::now();
    while received_at.elapsed() <= lease {
        checked(slow.call::<StatusReply>("Heartbeat", &()).status).unwrap();
        assert_eq!(other.receive(&receive_request("g", "t")), Ok(vec![]));
    }
    drop(telemetry);
    assert_eq!(other.receive_one("g", "t").attempt(), 2);
}
