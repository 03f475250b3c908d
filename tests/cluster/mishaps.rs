//! Groups whose disks, network, etcd or operator let them down.

use std::fs::{self, File};
use std::io::Write;
use std::time::Duration;

use duemq_host::replication::open_registry;
use duemq_model::link::Role;
use duemq_model::replication::Registry;
use duemq_model::replication::ReplicaGroup;
use nix::sys::signal::Signal;
use serde_json::json;

use crate::failover::{etcd, group};
use crate::network::{OUTSIDE, hosts};
use crate::support::broker::{Broker, leader_after};
use crate::support::disk::Disk;
use crate::support::etcd::Etcd;
use crate::support::messages::*;
use crate::support::{copy_directory, wait_until};

fn record(broker: &Broker) -> (Registry, ReplicaGroup, i64) {
    let config = broker.config();
    let mut registry = open_registry(&config.replication.etcd.unwrap(), &config.cluster_name).unwrap();
    registry.refresh().unwrap();
    let (group, revision) = registry.view("duemq").group.unwrap();
    (registry, group, revision)
}

#[test]
fn a_follower_with_a_full_disk_leaves_the_set() {
    let etcd = etcd(1);
    let leader = group(&etcd, 1, "mappedFileSizeCommitLog=256K").remove(0);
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
        let settings =
            format!("{}\nbindAddress={}\nconsoleAddress=off\nminInSyncReplicas=2", etcd.setting(), host.ip);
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
    registry.swap("duemq", revision, &old.claimed_by(winner).unwrap()).unwrap().unwrap();
    brokers[0].up();
    leader_after(&brokers, 2);
    assert_eq!(brokers[0].pending(), 1);
}

#[test]
fn a_store_that_was_put_back_cuts_nothing_that_was_committed() {
    let etcd = etcd(1);
    let mut brokers = group(&etcd, 2, "");
    let store = brokers[1].store();
    let copy = brokers[1].path("copy");
    brokers[1].stop();
    copy_directory(&store, &copy);
    brokers[1].up();
    brokers[0].await_followers(1);
    send(&mut brokers[0].client(), "t", 3, "after the copy").unwrap();
    // Both stop as members of the set.
    etcd.signal(0, Signal::SIGSTOP);
    for broker in &mut brokers {
        broker.stop();
    }
    etcd.signal(0, Signal::SIGCONT);
    fs::remove_dir_all(&store).and_then(|()| fs::rename(copy, &store)).unwrap();
    brokers[1].up();
    leader_after(&brokers, 1);
    brokers[0].up();
    brokers[0].await_trouble("lacks what was committed");
    brokers[0].json(&["promote", "--force"]);
    brokers[0].await_followers(1);
    assert_eq!(brokers[0].pending(), 1);
}

#[test]
fn a_replica_leaves_its_group_only_on_purpose() {
    let etcd = etcd(1);
    let mut broker = group(&etcd, 1, "").remove(0);
    send(&mut broker.client(), "t", 3, "kept").unwrap();
    broker.stop();
    let conf = fs::read_to_string(broker.conf()).unwrap();
    fs::write(broker.conf(), conf.replace(&etcd.setting(), "")).unwrap();
    let refused = broker.run(&["up"], b"");
    assert!(
        !refused.status.success()
            && String::from_utf8_lossy(&refused.stderr).contains("set etcdEndpoints again"),
        "{refused:?}"
    );
    fs::remove_file(broker.store().join("commitlog/membership")).unwrap();
    broker.up();
    assert_eq!(broker.pending(), 1);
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

#[test]
fn a_group_goes_on_when_etcd_has_lost_its_record() {
    let etcd = etcd(1);
    let brokers = group(&etcd, 2, "");
    // Every key, in Base64.
    let everything = json!({ "key": "AA==", "range_end": "AA==" });
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    agent.post(format!("{}/v3/kv/deleterange", etcd.endpoints[0])).send_json(everything).unwrap();
    for broker in &brokers {
        broker.await_log("no record of the group");
    }
    for broker in &brokers {
        send(&mut broker.client(), "t", 3, "x").unwrap();
    }
    assert_eq!(brokers[0].pending(), 2);
}
