//! Requests about a key, in a topic of several brokers.

use std::collections::BTreeSet;
use std::time::Duration;

use duemq_gateway::proto::{SendMessageReply, SendMessageRequest, code, resolution};
use duemq_model::properties::{CANCEL_KEY, DEDUP_KEY, MOVE_KEY};
use duemq_remoting::codes::request;
use serde_json::{Value, json};

use crate::failover::{etcd, group};
use crate::keys_over_remoting::await_both;
use crate::stock::{NEW, Server};
use crate::support::broker::Broker;
use crate::support::etcd::Etcd;
use crate::support::grpc::{MessageParts, message};
use crate::support::http::{HttpClient, HttpResponse, texts};
use crate::support::messages::{join, send_with};
use crate::support::wait_until;

/// With this many keys, each of two brokers is the own broker of some.
pub const KEYS: usize = 24;

fn on_etcd(etcd: &Etcd) -> [Broker; 2] {
    let start = |name| group(etcd, 1, &format!("brokerName={name}\nreplicationSecret=0123456789abcdef"));
    with_topic(["a", "b"].map(|name| start(name).remove(0)))
}

/// Creates the topic `t` on both brokers, and waits until both gateways know that.
fn with_topic(brokers: [Broker; 2]) -> [Broker; 2] {
    for broker in &brokers {
        broker.json(&["topic", "create", "-t", "t", "--queues", "1"]);
        // So the second is asked to create a topic that it already has a route for.
        wait_until("the route", || brokers[1].grpc().route("t").is_ok());
    }
    for broker in &brokers {
        wait_until("the route", || broker.grpc().route("t").is_ok_and(|queues| queues.len() == 2));
    }
    brokers
}

/// Parks a message at this very broker, by sending it as a gateway does.
pub fn park(broker: &Broker, key: &str, more: &[(&str, &str)]) {
    let id = format!("{key}-at-{}", broker.config().broker_name);
    let properties = join(&[&[("DELAY", "3"), ("KEYS", key), ("UNIQ_KEY", &id)], more].concat());
    let mut client = broker.client();
    // Without access control, a gateway need not prove the replicationSecret.
    client.call(request::GATEWAY, &[], &[]).unwrap();
    client.call(request::GATEWAY, &[("proof", "".into())], &[]).unwrap();
    let fields = [
        ("@from", "127.0.0.1:1".into()),
        ("b", "t".into()),
        ("e", 0.into()),
        ("i", properties.as_str().into()),
    ];
    client.call(request::SEND_SHORT, &fields, b"x").unwrap();
}

fn in_an_hour() -> Value {
    json!({ "delay": "1h" })
}

/// Makes a request through both gateways at once.
fn race(brokers: &[Broker; 2], request: impl Fn(HttpClient) -> HttpResponse + Sync) -> [HttpResponse; 2] {
    let request = &request;
    std::thread::scope(|scope| {
        let calls = brokers.each_ref().map(Broker::api).map(|api| scope.spawn(move || request(api)));
        calls.map(|call| call.join().unwrap())
    })
}

/// Every kind of request about a key reaches both brokers, and is busy while one is down.
fn check_all_brokers_are_covered([a, mut b]: [Broker; 2]) {
    let api = a.api();
    park(&a, "split", &[]);
    park(&b, "split", &[]);
    park(&b, "far", &[]);
    assert_eq!(api.get("t/timers/split").ok()["count"], 2);
    assert_eq!(texts(&api.list("t", "limit=1"), "id"), ["split-at-a", "split-at-b", "far-at-b"]);
    assert_eq!(api.patch("t/timers/split", json!({ "delay": "2h" })).ok()["moved"], 2);
    let by_grpc = message("t", "").with_property(MOVE_KEY, "split").due_in(Duration::from_secs(7200));
    assert_eq!(a.grpc().send(&by_grpc).unwrap().offset, 2);
    assert_eq!(api.count("t", "level=timer"), 2);
    api.patch("t/timers/none", in_an_hour()).assert_problem(404, "unknown", "none");
    let explanations = api.get("t/timers/far/why").ok()["explanations"].take();
    assert_eq!(texts(explanations.as_array().unwrap(), "broker"), ["b"]);

    // A commit goes by what ingest knows, and that can learn of the other broker later than its gateway.
    await_both(&a, "split");
    park(&a, "paid", &[]);
    park(&b, "paid", &[]);
    let half = a.grpc().send(&message("t", "").with_property(CANCEL_KEY, "paid").in_transaction()).unwrap();
    assert_eq!(api.get("t/timers/paid").ok()["count"], 2);
    b.grpc().end_transaction("t", &half.transaction_id, resolution::COMMIT).unwrap();
    assert_eq!(api.count("t", "key=paid"), 0);

    park(&a, "batched", &[]);
    park(&b, "batched", &[]);
    let batch = ["batched", "none"].map(|key| message("t", "").with_property(CANCEL_KEY, key));
    let reply: SendMessageReply =
        a.grpc().call("SendMessage", &SendMessageRequest { messages: batch.into() });
    let results = reply.entries.iter().map(|entry| (entry.status.as_ref().unwrap().code, entry.offset));
    assert_eq!(Vec::from_iter(results), [(code::OK, 2), (code::NOT_FOUND, 0)]);

    for number in 0..KEYS {
        let key = format!("sent-{number}");
        park(&b, &key, &[(DEDUP_KEY, &key)]);
        let repeat = api.with("Idempotency-Key", &key).send("t", json!({ "body": "x", "delay": "1h" }));
        assert_eq!((&repeat["id"], &repeat["repeated"]), (&json!(format!("{key}-at-b")), &json!(true)));
    }
    assert_eq!(a.pending(), 1);

    b.stop();
    let requests = [
        ("GET", "t/timers/far", ""),
        ("GET", "t/timers", ""),
        ("GET", "t/timers/far/why", ""),
        ("DELETE", "t/timers/far", ""),
        ("PATCH", "t/timers/far", r#"{"delay": "1h"}"#),
        ("PUT", "t/timers/far", r#"{"delay": "1h"}"#),
        ("PUT", "t/timers/split", r#"{"delay": "1h"}"#),
        ("POST", "t/messages", r#"{"body": "x", "delay": "1h", "idempotency_key": "sent-0"}"#),
        ("POST", "t/messages", r#"{"body": "x", "delay": "1h", "idempotency_key": "sent-1"}"#),
    ];
    std::thread::scope(|scope| {
        for (method, path, body) in requests {
            let api = &api;
            scope.spawn(move || api.call(method, path, body).assert_problem(503, "busy", ""));
        }
    });
    assert_eq!(a.pending(), 1);
    b.up();
    wait_until("the replacement", || api.put("t/timers/split", in_an_hour()).status == 200);
    assert_eq!(api.get("t/timers/split").ok()["count"], 1);

    // A late repeat of a replacement takes nothing from either broker.
    let arm_once = || api.with("Idempotency-Key", "armed").put("t/timers/late", in_an_hour()).ok();
    arm_once();
    api.delete("t/timers/late").ok();
    park(&a, "late", &[]);
    park(&b, "late", &[]);
    assert_eq!(arm_once()["repeated"], true);
    assert_eq!(api.get("t/timers/late").ok()["count"], 2);
}

#[test]
fn a_key_is_followed_to_every_group_on_etcd() {
    let etcd = etcd(1);
    check_all_brokers_are_covered(on_etcd(&etcd));
}

#[test]
fn a_key_is_followed_to_every_broker_of_a_name_server() {
    let names = Server::name_server(NEW);
    let start = |name| Broker::start(&format!("brokerName={name}\nnamesrvAddr={}", names.address));
    let brokers = with_topic(["a", "b"].map(start));
    wait_until("both to register", || names.client().registered_brokers().unwrap().len() == 2);
    check_all_brokers_are_covered(brokers);
}

#[test]
fn keyed_sends_that_race_through_two_gateways_leave_one_message() {
    let etcd = etcd(1);
    let brokers = on_etcd(&etcd);
    let api = brokers[0].api();
    for number in 0..KEYS {
        let key = format!("replaced-{number}");
        park(&brokers[0], &key, &[]);
        park(&brokers[1], &key, &[]);
        let ids = race(&brokers, |api| api.put(&format!("t/timers/{key}"), in_an_hour()));
        let ids = ids.map(|response| response.ok()["id"].take());
        let left = api.get(&format!("t/timers/{key}")).ok();
        assert!(left["count"] == 1 && ids.contains(&left["id"]), "{left}");
    }

    let message =
        |number| json!({ "body": "x", "delay": "1h", "tag": "once", "idempotency_key": format!("{number}") });
    let batch = json!({ "messages": Vec::from_iter((0..KEYS).map(message)) });
    let [one, other] = race(&brokers, |api| api.post("t/messages", batch.clone()));
    let [one, other] = [one, other].map(|response| response.ok()["messages"].as_array().unwrap().clone());
    assert_eq!(texts(&one, "id"), texts(&other, "id"));
    let stored = api.list("t", "tag=once");
    assert_eq!((stored.len(), BTreeSet::from_iter(texts(&stored, "broker")).len()), (KEYS, 2));
}

#[test]
fn replacements_that_race_leave_one_message_while_a_broker_refuses_sends() {
    let etcd = etcd(1);
    let mut brokers = on_etcd(&etcd);
    for number in 0..KEYS {
        park(&brokers[1], &number.to_string(), &[]);
    }
    brokers[1].stop();
    brokers[1].set("diskMinFreeBytes=1024G");
    brokers[1].up();
    for broker in &brokers {
        wait_until("both brokers", || broker.api().get("t/timers/0").status == 200);
    }
    wait_until("the refusal", || send_with(&mut brokers[1].client(), "t", &[], "x").is_err());

    let mut statuses = BTreeSet::new();
    for number in 0..KEYS {
        let timer = format!("t/timers/{number}");
        let responses = race(&brokers, |api| api.put(&timer, in_an_hour()));
        let left = brokers[0].api().get(&timer).ok();
        assert_eq!(left["count"], 1);
        // The old message stays just if the key belongs to the broker that refuses.
        let expected = if left["broker"] == "b" { 503 } else { 200 };
        assert_eq!(responses.map(|response| response.status), [expected; 2]);
        statuses.insert(expected);
    }
    assert_eq!(statuses.len(), 2);
}
