//! Consumers that have one client id, and one consumer that has several connections.

use std::time::Duration;

use duemq_client::Client;
use duemq_remoting::codes::request;
use serde_json::{Value, json};

use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::{DEADLINE, wait_until};

const ID: &str = "172.17.0.2@1";

fn broker_with_a_message(settings: &str) -> Broker {
    let broker = Broker::start(settings);
    send_with(&mut broker.client(), "t", &[("UNIQ_KEY", "A")], "").unwrap();
    broker
}

fn beat(client: &mut Client) {
    client.join(ID, "g", "t", "*").unwrap();
}

fn beat_each(clients: &mut [Client]) {
    for client in clients {
        beat(client);
    }
}

/// Two connections whose heartbeats have had one client id in turn.
fn twins(broker: &Broker) -> [Client; 2] {
    let mut twins = [broker.client(), broker.client()];
    for _ in 0..2 {
        beat_each(&mut twins);
    }
    twins
}

/// Which of `doctor`, `why` and `group list` name the id, with the remedy.
fn reports(broker: &Broker) -> [bool; 3] {
    broker.await_verdicts(&["A", "-g", "g"], &["behind"]);
    [&["doctor"][..], &["why", "A"], &["group", "list"]].map(|command| {
        let text = String::from_utf8(broker.run(command, b"").stdout).unwrap();
        text.contains(&format!("have the client id {ID:?}")) && text.contains("instance name")
    })
}

fn await_connections_of_id(broker: &Broker, count: usize) {
    wait_until("the broker to see who has left", || {
        let report = broker.json(&["group", "list"]).remove(0);
        report["shared_ids"][0]["addresses"].as_array().map_or(1, Vec::len) == count
    });
}

/// Says whether the client holds the lock of queue 0 after this request.
fn lock(client: &mut Client, code: i32) -> bool {
    let queue = json!({ "topic": "t", "brokerName": "duemq", "queueId": 0 });
    let body = json!({ "consumerGroup": "g", "clientId": ID, "mqSet": [queue] });
    let reply = client.call(code, &[], body.to_string().as_bytes()).unwrap();
    code == request::LOCK && reply.json_body::<Value>().unwrap()["lockOKMQSet"][0].is_object()
}

fn has_notice(client: &mut Client, timeout: Duration) -> bool {
    client.receive(timeout).unwrap().is_some_and(|frame| frame.code == request::REBALANCE)
}

#[test]
fn twins_are_named_until_one_is_left_and_that_one_stays_a_member() {
    let broker = broker_with_a_message("");
    let [mut first, second] = twins(&broker);
    assert_eq!(reports(&broker), [true; 3]);
    broker.await_finding("client_ids", "2 consumers of the group g");
    beat(&mut first);
    assert_eq!(broker.log().matches("have the client id").count(), 1);
    assert_eq!(first.members("g").unwrap(), [ID]);

    // The one that was heard last leaves, without a word and then by unregistering.
    drop(first);
    await_connections_of_id(&broker, 1);
    assert_eq!(reports(&broker), [false; 3]);
    let mut clients = [second, broker.client()];
    for _ in 0..2 {
        beat_each(&mut clients);
    }
    await_connections_of_id(&broker, 2);
    let leave = [("clientID", ID.into()), ("consumerGroup", "g".into())];
    clients[1].call(request::UNREGISTER, &leave, &[]).unwrap();
    assert_eq!(reports(&broker), [false; 3]);
    assert_eq!(clients[0].members("g").unwrap(), [ID]);
    clients[0].call(request::UNREGISTER, &leave, &[]).unwrap();
    assert!(clients[0].members("g").is_err());
}

#[test]
fn one_client_on_several_connections_is_not_reported() {
    let broker = broker_with_a_message("brokerRole=ASYNC_MASTER");
    let standbys = [(); 2].map(|()| Broker::start(&format!("replicaOf={}", broker.address())));
    let mut abandoned = broker.client();
    beat(&mut abandoned);
    assert!(lock(&mut abandoned, request::LOCK));
    let vip = Client::connect((broker.ip, 10909)).unwrap();
    let mut connections = [broker.client(), vip, standbys[0].client(), standbys[1].client()];
    for _ in 0..3 {
        beat_each(&mut connections);
    }
    assert_eq!(reports(&broker), [false; 3]);
    assert!(!broker.log().contains("have the client id"));
    assert!(connections.iter_mut().all(|connection| lock(connection, request::LOCK)));

    // A connection that it has abandoned does not keep it in the group.
    drop(connections);
    wait_until("the group to be empty", || abandoned.members("g").is_err());
}

#[test]
fn only_one_twin_holds_a_queues_lock() {
    let broker = broker_with_a_message("");
    let [mut first, mut second] = twins(&broker);
    assert!(lock(&mut first, request::LOCK));
    lock(&mut second, request::UNLOCK);
    assert!(!lock(&mut second, request::LOCK));
    assert!(lock(&mut first, request::LOCK));
    drop(first);
    wait_until("the lock to pass on", || lock(&mut second, request::LOCK));
}

#[test]
fn each_twin_is_told_to_rebalance_and_their_heartbeats_disturb_nobody() {
    let broker = broker_with_a_message("");
    let mut twins = twins(&broker);
    for twin in &mut twins {
        twin.members("g").unwrap();
        while has_notice(twin, Duration::from_millis(10)) {}
    }
    let mut other = broker.client();
    other.join("other", "g", "t", "*").unwrap();
    assert!(twins.iter_mut().all(|twin| has_notice(twin, DEADLINE)));

    other.members("g").unwrap();
    while has_notice(&mut other, Duration::from_millis(10)) {}
    beat_each(&mut twins);
    other.members("g").unwrap();
    assert!(!has_notice(&mut other, Duration::from_millis(10)));
}
