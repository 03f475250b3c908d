//! Groups whose disks, network, etcd or operator let them down.

use std::fs::{self, File};
use std::io::Write;
use std::time::Duration;

use duemq_host::replication::open_registry;
use duemq_model::link::Role;
use duemq_model::replication::Registry;
use duemq_model::replication::ReplicaGroup;

use crate::failover::{etcd, group};
use crate::network::{OUTSIDE, hosts};
use crate::support::broker::{Broker, leader_after};
use crate::support::disk::Disk;
use crate::support::etcd::Etcd;
use crate::support::messages::*;
use crate::support::wait_until;

/// The group's record in etcd with its revision, and the registry that has read it.
pub fn record(broker: &Broker) -> (Registry, ReplicaGroup, i64) {
    let config = broker.config();
    let mut registry = open_registry(&config.replication.etcd.unwrap(), &config.cluster_name).unwrap();
    registry.refresh().unwrap();
    let (group, revision) = registry.view("duemq").group.unwrap();
    (registry, group, revision)
}

#[test]
fn a_follower_with_a_full_disk_leaves_the_set() {
    let etcd = etcd(1);
    let leader = group(&etcd, 1, "mappedFileSizeCommitLog=256K\nminInSyncReplicas=1").remove(0);
    let mut follower = Broker::prepare(&etcd.setting());
    let disk = Disk::for_broker(&mut follower, 64);
    follower.up();
    leader.await_followers(1);
    let filler = disk.mount_point.join("filler");
    let mut file = File::create(&filler).unwrap();
    while file.write_all(&[1; 4096]).is_ok() {}
    drop(file);
    let client = &mut leader.client();
    let body = "x".repeat(50_000);
    for _ in 0..20 {
        wait_until("a send", || send(client, "t", 3, &body).is_ok());
    }
    assert_eq!(record(&leader).1.in_sync.len(), 1);
    fs::remove_file(filler).unwrap();
    leader.await_followers(1);
    follower.crash();
}

#[test]
fn a_leader_that_only_etcd_hears_makes_way() {
    let hosts = hosts::<3>();
    let etcd = Etcd::start(OUTSIDE.into(), 1, &[]);
    let mut brokers = Vec::new();
    for host in &hosts {
        let settings = format!("{}\nbindAddress={}\nconsoleAddress=off", etcd.setting(), host.ip);
        let mut broker = Broker::prepare(&settings);
        broker.ip = host.ip;
        host.inside(|| broker.up());
        brokers.push(broker);
        leader_after(&brokers, 0);
    }
    brokers[0].await_followers(2);
    send(&mut brokers[0].client(), "t", 3, "before").unwrap();
    for other in &hosts[1..] {
        hosts[0].set_reaches(other.ip, false);
    }
    wait_until("a leader at work", || {
        brokers[1..].iter().any(|broker| {
            let status = broker.replica_status();
            status.is_leader && status.followers.iter().filter(|follower| follower.is_in_sync).count() == 1
        })
    });
    let new = &brokers[leader_after(&brokers, 1).0];
    new.await_followers(1);
    assert_eq!(new.pending(), 1);
}

#[test]
fn a_winner_that_cannot_begin_its_term_leaves_the_old_leader_electable() {
    let etcd = etcd(1);
    let mut brokers = group(&etcd, 2, "");
    send(&mut brokers[0].client(), "t", 3, "kept").unwrap();
    brokers[1].freeze(Role::Ingest);
    for broker in &mut brokers {
        broker.crash();
    }
    let (mut registry, old, revision) = record(&brokers[0]);
    let winner = *old.in_sync.iter().find(|&&member| member != old.leader).unwrap();
    let claim = ReplicaGroup { epoch: old.epoch + 1, leader: winner, ..old };
    registry.swap("duemq", revision, &claim).unwrap().unwrap();
    // The winner's disk has failed, and is replaced.
    fs::remove_dir_all(brokers[1].store()).unwrap();
    brokers.iter_mut().for_each(Broker::up);
    leader_after(&brokers, 2);
    brokers[0].await_followers(1);
    assert_eq!((brokers[0].pending(), brokers[0].hold_causes()), (1, vec![]));
}

#[test]
fn an_order_to_lead_lapses_while_etcd_is_away() {
    let mut etcd = etcd(1);
    let brokers = group(&etcd, 2, "");
    etcd.kill(0);
    assert!(brokers[1].failure(&["promote", "--force"]).contains("has lapsed"));
    etcd.start_again(0);
    brokers[1].await_replica_status("etcd", |status| status.etcd_trouble.is_none());
    std::thread::sleep(Duration::from_millis(500));
    assert_eq!(record(&brokers[0]).1.forced_epoch, 1);
}
