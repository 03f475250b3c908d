//! The gateway as one of the broker's processes, and in front of a standby.

use std::net::{TcpListener, TcpStream};

use duemq_model::link::Role;
use nix::sys::signal::Signal;

use crate::support::broker::{Broker, leader_and_standby};
use crate::support::grpc::*;
use crate::support::messages::send;
use crate::support::{free_address, wait_until};

fn has_line_in_status(broker: &Broker) -> bool {
    let processes = broker.json(&["status"]).remove(0)["processes"].take();
    processes.as_array().unwrap().iter().any(|process| process["name"] == "gateway")
}

#[test]
fn a_broker_starts_without_a_gateway_only_if_nobody_has_asked_for_its_port() {
    let mut broker = Broker::prepare("");
    let _taken = TcpListener::bind(broker.gateway()).unwrap();
    broker.up();
    broker.await_log("there is no gRPC or HTTP");
    assert!(!has_line_in_status(&broker));
    broker.stop();

    let moved = free_address();
    let squatter = TcpListener::bind(moved).unwrap();
    broker.set(&format!("gatewayAddress={moved}"));
    let failure = broker.failure(&["up"]);
    assert!(failure.contains("gatewayAddress"), "{failure}");
    drop(squatter);
    broker.up();
    GrpcClient::connect(moved, None).unwrap().send(&message("t", "x")).unwrap();
    assert!(has_line_in_status(&broker));
    assert_eq!(broker.metric("duemq_gateway_calls_total"), Some(1.0));
    broker.stop();

    broker.set("gatewayAddress=off");
    broker.up();
    assert!(TcpStream::connect(moved).is_err() && !has_line_in_status(&broker));
}

#[test]
fn a_frozen_gateway_disturbs_no_client_of_remoting_and_is_replaced() {
    let broker = Broker::start("watchdogSeconds=5");
    broker.grpc().send(&message("t", "before")).unwrap();
    let frozen = broker.freeze(Role::Gateway);
    send(&mut broker.client(), "t", 0, "meanwhile").unwrap();
    broker.await_successor(Role::Gateway, frozen);
    assert_eq!(sorted_texts(&broker.grpc().gather(&receive_request("g", "t"), 2)), ["before", "meanwhile"]);
}

#[test]
fn a_standbys_gateway_serves_the_leaders_topics_and_goes_on_after_its_promotion() {
    let (mut leader, standby) = leader_and_standby();
    let client = standby.grpc();
    client.send(&message("t", "before")).unwrap();
    let held = client.receive_one("g", "t");
    leader.end(Signal::SIGKILL);
    standby.json(&["promote", "--force"]);
    wait_until("a send", || client.send(&message("t", "after")).is_ok());
    client.acknowledge("g", &held).unwrap();
    assert_eq!(client.receive_one("g", "t").text(), "after");
}
