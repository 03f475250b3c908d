//! One gateway in front of several brokers, through a failover and the loss of a broker.

use std::collections::BTreeSet;
use std::time::Duration;

use duemq_gateway::proto::{code, resolution};
use duemq_model::link::Role;
use duemq_model::properties::REPLACE_KEY;
use nix::sys::signal::Signal;

use crate::failover::{etcd, group};
use crate::stock::{NEW, Server};
use crate::support::broker::{Broker, leader_after};
use crate::support::grpc::*;
use crate::support::messages::send_with;
use crate::support::wait_until;

const HOUR: Duration = Duration::from_secs(3600);
const SECRET: &str = "replicationSecret=0123456789abcdef";

fn await_brokers(client: &GrpcClient, count: usize) {
    wait_until("the route", || {
        let queues = client.route("t").unwrap();
        BTreeSet::from_iter(queues.into_iter().map(|queue| queue.broker.unwrap().name)).len() == count
    });
}

fn park(broker: &Broker, key: &str) {
    send_with(&mut broker.client(), "t", &[("DELAY", "3"), ("KEYS", key)], "x").unwrap();
}

#[test]
fn one_address_serves_every_broker_and_a_cancel_reaches_them_all() {
    let etcd = etcd(1);
    let [a, mut b] =
        ["a", "b"].map(|name| group(&etcd, 1, &format!("brokerName={name}\n{SECRET}")).remove(0));
    for broker in [&a, &b] {
        broker.client().update_topic("t", 2, 6).unwrap();
    }
    let client = a.grpc();
    await_brokers(&client, 2);
    for number in 0..40 {
        let sent = client.send(&message("t", &number.to_string()).in_transaction()).unwrap();
        client.end_transaction("t", &sent.transaction_id, resolution::COMMIT).unwrap();
    }
    let messages = client.gather(&receive_request("g", "t"), 40);
    assert_eq!(BTreeSet::from_iter(messages.iter().map(|message| &message.system().store_host)).len(), 2);
    let other_gateway = b.grpc();
    for message in &messages {
        other_gateway.acknowledge("g", message).unwrap();
    }

    let pending = |brokers: [&Broker; 2]| brokers.map(Broker::pending).iter().sum::<u64>();
    for key in ["cancelled", "replaced"] {
        park(&a, key);
        park(&b, key);
    }
    assert_eq!(client.cancel("t", "cancelled"), Ok(2));
    let replacement =
        client.send(&message("t", "new").with_property(REPLACE_KEY, "replaced").due_in(HOUR)).unwrap();
    assert_eq!(pending([&a, &b]), 1);
    other_gateway.recall("t", &replacement.recall_handle).unwrap();
    assert_eq!(pending([&a, &b]), 0);

    park(&a, "split");
    park(&b, "split");
    b.stop();
    wait_until("b to leave the route", || a.client().route("t").unwrap().len() == 1);
    a.restart_role(Role::Gateway, Signal::SIGKILL);
    let client = a.grpc();
    assert_status(client.cancel("t", "split"), code::INTERNAL_ERROR, "cannot reach");
    for _ in 0..10 {
        client.send(&message("t", "while b is down")).unwrap();
    }
    assert_eq!(client.gather(&receive_request("g", "t"), 10).len(), 10);
    b.up();
    wait_until("the cancel", || client.cancel("t", "split").is_ok());
    assert_eq!(pending([&a, &b]), 0);
}

#[test]
fn a_cancel_fails_while_a_broker_that_the_name_server_has_forgotten_is_down() {
    let names = Server::name_server(NEW);
    let [a, mut b, bystander] = ["a", "b", "bystander"].map(|name| {
        Broker::start(&format!(
            "brokerName={name}\nnamesrvAddr={}\nmessageDelayLevel=1s 1s 1h",
            names.address
        ))
    });
    park(&a, "split");
    park(&b, "split");
    names.await_routes("t", &["a", "b"]);
    wait_until("all to register", || names.client().registered_brokers().unwrap().len() == 3);
    b.stop();
    names.await_routes("t", &["a"]);

    // This gateway has never seen a route with b in it.
    let client = a.grpc();
    assert_status(client.cancel("t", "split"), code::INTERNAL_ERROR, "cannot reach");
    let replacement = message("t", "new").with_property(REPLACE_KEY, "split").due_in(HOUR);
    assert_status(client.send(&replacement), code::INTERNAL_ERROR, "cannot reach");
    client.send(&message("t", "while b is down")).unwrap();
    b.up();
    wait_until("the cancel", || client.cancel("t", "split").is_ok());
    assert_eq!([&a, &b].map(Broker::pending), [0, 0]);
    assert!(bystander.client().route("t").unwrap().iter().all(|queues| queues.broker_name != "bystander"));
}

#[test]
fn a_client_keeps_its_connection_and_its_lease_through_a_failover() {
    let etcd = etcd(1);
    let mut replicas = group(&etcd, 3, SECRET);
    let bystander = group(&etcd, 1, &format!("brokerName=bystander\n{SECRET}")).remove(0);
    replicas[0].client().update_topic("t", 1, 6).unwrap();
    wait_until("the route", || !bystander.client().route("t").unwrap().is_empty());
    let clients = [replicas[1].grpc(), replicas[2].grpc(), bystander.grpc()];
    let held = clients.each_ref().map(|client| {
        client.send(&message("t", "before")).unwrap();
        client.receive_one("g", "t")
    });
    replicas[0].crash();
    leader_after(&replicas, 1);
    for (client, held) in clients.iter().zip(&held) {
        wait_until("the acknowledgement", || client.acknowledge("g", held).is_ok());
        client.send(&message("t", "after")).unwrap();
        assert_eq!(client.receive_one("g", "t").text(), "after");
    }
}
