//! Groups in which a replica's store, or etcd itself, is put back from the past.

use std::fs;

use duemq_model::admin::Action;
use duemq_model::link::Role;
use serde_json::json;

use crate::failover::{etcd, group};
use crate::mishaps::record;
use crate::support::broker::{Broker, leader_after};
use crate::support::messages::*;
use crate::support::{copy_directory, wait_until};

/// Copies the store of a running follower as a snapshot of its file system would, with every file in it.
fn take_copy(follower: &mut Broker) {
    follower.stop();
    copy_directory(&follower.store(), &follower.path("copy"));
    follower.up();
}

fn put_back(broker: &Broker) {
    fs::remove_dir_all(broker.store()).unwrap();
    fs::rename(broker.path("copy"), broker.store()).unwrap();
}

/// Ends all at once, so that none sees another go.
fn cut_power(brokers: &mut [Broker]) {
    for broker in &*brokers {
        broker.freeze(Role::Ingest);
    }
    brokers.iter_mut().for_each(Broker::crash);
}

fn park_one_to_cancel(leader: &Broker) {
    send_with(&mut leader.client(), "t", &[("DELAY", "3"), ("KEYS", "k")], "cancelled").unwrap();
}

/// Leaves two messages pending, which only a copy of this moment can tell from the one before.
fn cancel_it_and_park_two(leader: &Broker) {
    let client = &mut leader.client();
    for _ in 0..2 {
        send(client, "t", 3, "kept").unwrap();
    }
    assert_eq!(act(client, key("t", "k"), Action::Cancel).unwrap().done, 1);
}

#[track_caller]
fn assert_nothing_is_lost_or_held(leader: &Broker) {
    assert_eq!(leader.pending(), 2);
    assert_eq!(leader.hold_causes(), []);
}

#[test]
fn a_store_that_was_put_back_waits_for_a_better_one_and_follows_it() {
    let etcd = etcd(1);
    let mut brokers = group(&etcd, 3, "");
    park_one_to_cancel(&brokers[0]);
    take_copy(&mut brokers[1]);
    brokers[1].await_replica_status("it to copy", |status| status.trouble.is_none());
    brokers[0].await_followers(2);
    cancel_it_and_park_two(&brokers[0]);
    cut_power(&mut brokers);
    put_back(&brokers[1]);

    brokers[1].up();
    brokers[1].await_trouble("may have a later copy");
    brokers[2].up();
    assert_eq!(leader_after(&brokers, 1).0, 2);
    brokers[2].await_followers(1);
    assert_nothing_is_lost_or_held(&brokers[2]);
}

#[test]
fn the_last_leader_of_two_does_not_yield_to_a_store_that_was_put_back() {
    let etcd = etcd(1);
    let mut brokers = group(&etcd, 2, "minInSyncReplicas=1");
    park_one_to_cancel(&brokers[0]);
    take_copy(&mut brokers[1]);
    brokers[1].await_replica_status("it to copy", |status| status.trouble.is_none());
    brokers[0].await_followers(1);
    cancel_it_and_park_two(&brokers[0]);
    cut_power(&mut brokers);
    put_back(&brokers[1]);

    brokers[1].up();
    brokers[1].await_trouble("may have a later copy");
    brokers[0].up();
    assert_eq!(leader_after(&brokers, 1).0, 0);
    brokers[0].await_followers(1);
    assert_nothing_is_lost_or_held(&brokers[0]);
}

#[test]
fn a_replica_that_only_a_restored_etcd_calls_in_sync_does_not_lead() {
    let mut etcd = etcd(1);
    let mut brokers = group(&etcd, 3, "");
    park_one_to_cancel(&brokers[0]);
    etcd.take_snapshot();
    brokers[1].crash();
    wait_until("the set to shrink", || record(&brokers[0]).1.in_sync.len() == 2);
    cancel_it_and_park_two(&brokers[0]);
    for index in [0, 2] {
        brokers[index].crash();
    }
    etcd.restore_snapshot();

    brokers[1].up();
    brokers[1].await_trouble("the group has no leader");
    assert_eq!(record(&brokers[1]).1.in_sync.len(), 3);
    brokers[2].up();
    assert_eq!(leader_after(&brokers, 1).0, 2);
    brokers[2].await_followers(1);
    assert_nothing_is_lost_or_held(&brokers[2]);
}

#[test]
fn a_running_group_elects_anew_when_etcd_is_restored_to_an_earlier_epoch() {
    let mut etcd = etcd(1);
    let brokers = group(&etcd, 2, "");
    park_one_to_cancel(&brokers[0]);
    etcd.take_snapshot();
    brokers[0].json(&["cluster", "handover"]);
    let (leader, epoch) = leader_after(&brokers, 1);
    brokers[leader].await_followers(1);
    cancel_it_and_park_two(&brokers[leader]);
    etcd.restore_snapshot();

    let leader = &brokers[leader_after(&brokers, epoch).0];
    leader.await_followers(1);
    assert_nothing_is_lost_or_held(leader);
}

#[test]
fn a_group_elects_anew_when_etcd_has_lost_its_record() {
    let etcd = etcd(1);
    let brokers = group(&etcd, 2, "");
    park_one_to_cancel(&brokers[0]);
    cancel_it_and_park_two(&brokers[0]);
    // Every key, in Base64.
    let everything = json!({ "key": "AA==", "range_end": "AA==" });
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    agent.post(format!("{}/v3/kv/deleterange", etcd.endpoints[0])).send_json(everything).unwrap();

    let leader = &brokers[leader_after(&brokers, 1).0];
    leader.await_followers(1);
    assert_nothing_is_lost_or_held(leader);
}
