//! How many copies a group's commits need, as it grows, shrinks and is retired.

use std::fs;
use std::time::Duration;

use duemq_client::OutgoingMessage;
use duemq_model::link::Role;
use duemq_remoting::codes::result;
use duemq_remoting::frame::Kind;

use crate::failover::{etcd, group};
use crate::mishaps::record;
use crate::support::broker::{Broker, leader_after};
use crate::support::messages::*;
use crate::support::wait_until;

fn shrink(broker: &Broker) {
    broker.json(&["cluster", "shrink", "--yes"]);
}

#[test]
fn a_leader_whose_followers_stall_acknowledges_nothing_that_only_it_has() {
    let etcd = etcd(1);
    let mut brokers = group(&etcd, 3, "");
    let client = &mut brokers[0].client();
    send(client, "t", 3, "on all three").unwrap();
    for follower in &brokers[1..] {
        follower.freeze(Role::Ingest);
    }
    client.post_send(
        Kind::Request,
        &OutgoingMessage { topic: "t", properties: &delay(3), ..Default::default() },
    );
    client.flush().unwrap();
    brokers[0].await_trouble("minInSyncReplicas is 2");
    assert!(client.receive(Duration::ZERO).unwrap().is_none_or(|answer| answer.code == result::UNAVAILABLE));
    assert_refused(
        send(&mut brokers[0].client(), "t", 3, "refused"),
        result::UNAVAILABLE,
        "waits for a replica",
    );

    brokers.iter_mut().for_each(Broker::crash);
    brokers[1..].iter_mut().for_each(Broker::up);
    let leader = &brokers[leader_after(&brokers, 1).0];
    leader.await_followers(1);
    assert_eq!((leader.pending(), leader.hold_causes()), (1, vec![]));
}

#[test]
fn a_founder_commits_alone_until_it_has_had_a_follower_and_again_once_it_is_shrunk() {
    let etcd = etcd(1);
    let mut brokers = group(&etcd, 1, "");
    send(&mut brokers[0].client(), "t", 3, "alone").unwrap();
    brokers[0].stop();
    brokers[0].up();
    leader_after(&brokers, 1);
    send(&mut brokers[0].client(), "t", 3, "alone after a restart").unwrap();

    brokers.push(Broker::start(&etcd.setting()));
    brokers[0].await_followers(1);
    assert!(brokers[0].failure(&["cluster", "shrink", "--yes"]).contains("stop all but one"));
    brokers[1].stop();
    brokers[0].await_trouble("minInSyncReplicas is 2");
    shrink(&brokers[0]);
    send(&mut brokers[0].client(), "t", 3, "alone on purpose").unwrap();

    brokers[1].up();
    brokers[0].await_followers(1);
    brokers[1].stop();
    brokers[0].await_trouble("minInSyncReplicas is 2");
}

#[test]
fn the_survivor_of_two_leads_with_nothing_held_once_it_is_shrunk() {
    let etcd = etcd(1);
    let mut brokers = group(&etcd, 2, "");
    send(&mut brokers[0].client(), "t", 3, "kept").unwrap();
    brokers[0].crash();
    brokers[1].await_trouble("duemq cluster shrink");
    shrink(&brokers[1]);
    send(&mut brokers[1].client(), "t", 3, "alone").unwrap();
    assert_eq!((brokers[1].pending(), brokers[1].hold_causes()), (2, vec![]));
}

#[test]
fn a_replica_becomes_a_single_broker_only_when_its_group_is_shrunk_to_it() {
    let etcd = etcd(1);
    let mut brokers = group(&etcd, 2, "");
    send(&mut brokers[0].client(), "t", 3, "kept").unwrap();
    brokers[1].stop();
    shrink(&brokers[0]);
    assert!(brokers[0].failure(&["cluster", "retire", "--yes"]).contains("is running"));
    brokers[0].stop();
    wait_until("the leases to end", || record(&brokers[0]).0.view("duemq").present.is_empty());
    brokers[0].json(&["cluster", "retire", "--yes"]);
    assert!(brokers[0].failure(&["cluster", "status"]).contains("etcd knows no broker"));

    for broker in &brokers {
        let conf = fs::read_to_string(broker.conf()).unwrap();
        fs::write(broker.conf(), conf.replace(&etcd.setting(), "")).unwrap();
    }
    let refused = brokers[1].run(&["up"], b"");
    let cause = String::from_utf8_lossy(&refused.stderr);
    assert!(!refused.status.success() && cause.contains("set etcdEndpoints again"), "{refused:?}");
    brokers[0].up();
    assert_eq!((brokers[0].pending(), brokers[0].hold_causes()), (1, vec![]));
}
