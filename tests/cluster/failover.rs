//! Groups on etcd, one fault at a time.

use std::net::Ipv4Addr;
use std::time::Duration;

use duemq_client::{Client, OutgoingMessage, PullRequest};
use duemq_model::admin::{Action, CancelVerdict, MessageSelector};
use duemq_model::link::Role;
use duemq_model::recall::RecallHandle;
use duemq_model::state::HoldCause;
use duemq_remoting::codes::result;
use duemq_remoting::frame::Kind;
use nix::sys::signal::{Signal, kill};

use crate::stock::{NEW, OLD, Server, Traffic};
use crate::support::broker::{Broker, leader_after};
use crate::support::etcd::Etcd;
use crate::support::messages::*;
use crate::support::requests::recall;
use crate::support::wait_until;

/// Starts an etcd cluster on loopback.
pub fn etcd(servers: usize) -> Etcd {
    Etcd::start(Ipv4Addr::LOCALHOST.into(), servers, &[])
}

/// Starts a group of `count` replicas, of which the first leads.
pub fn group(etcd: &Etcd, count: usize, settings: &str) -> Vec<Broker> {
    let start = || Broker::start(&format!("{}\nwatchdogSeconds=600\n{settings}", etcd.setting()));
    let mut brokers = vec![start()];
    leader_after(&brokers, 0);
    brokers.extend((1..count).map(|_| start()));
    brokers[0].await_followers(count - 1);
    brokers
}

fn name_servers_of(brokers: &[Broker]) -> String {
    brokers.iter().map(|broker| broker.name_server().to_string()).collect::<Vec<_>>().join(";")
}

#[test]
fn a_single_broker_founds_a_group_and_its_ids_outlive_it() {
    let etcd = etcd(1);
    let mut brokers = vec![Broker::start("")];
    let client = &mut brokers[0].client();
    let ids = ["a", "b", "c", "d"].map(|name| {
        send_with(client, "t", &[("DELAY", "3"), ("UNIQ_KEY", name), ("KEYS", name)], name).unwrap()
    });
    brokers[0].stop();
    brokers[0].set(&etcd.setting());
    brokers[0].up();
    brokers.extend([(); 2].map(|()| Broker::start(&etcd.setting())));
    brokers[0].await_followers(2);
    send(&mut brokers[0].client(), "t", 1, "due after the crash").unwrap();
    brokers[0].crash();

    let (leader, epoch) = leader_after(&brokers, 1);
    let new = &brokers[leader];
    let client = &mut brokers[leader].client();
    assert_eq!(bodies(&read(client, "t", 0, 1)), ["due after the crash"]);
    new.await_verdict(&[&ids[0]], "waiting", "");
    assert_eq!(new.json(&["cancel", &ids[0]])[0]["count"], 1);
    assert_eq!(brokers[3 - leader].json(&["cancel", "b"])[0]["count"], 1);
    let handle =
        RecallHandle { topic: "t", broker: "duemq", due_millis: 0, id: "c", position: None }.encode();
    recall(client, "t", &handle).unwrap();
    assert_eq!((new.pending(), new.hold_causes()), (1, vec![]));
    brokers[0].up();
    brokers[leader].await_followers(2);
    let status = brokers[0].json(&["cluster", "status"]);
    assert!(
        status.len() == 3 && status.iter().all(|row| row["in_sync"] == true && row["epoch"] == epoch),
        "{status:?}"
    );
    assert_eq!(status[leader]["role"], "leader");
    assert_eq!(
        (brokers[0].metric("duemq_replica_is_leader"), brokers[0].metric("duemq_replica_epoch")),
        (Some(0.0), Some(epoch.into()))
    );
    assert!(brokers[leader].http("GET /api/overview", "").1.contains(r#""role":"follower""#));
    for broker in &brokers {
        assert_eq!(broker.doctor(), (0, Vec::new()));
    }
}

#[test]
fn a_frozen_leader_is_fenced_although_it_never_hears_from_etcd() {
    let etcd = etcd(1);
    let brokers = group(&etcd, 2, "minInSyncReplicas=1");
    let stale = &mut brokers[0].client();
    let id = send_with(stale, "t", &[("DELAY", "2")], "released by one").unwrap();
    let frozen = brokers[0].freeze(Role::Ingest);
    leader_after(&brokers, 1);
    send(&mut brokers[1].client(), "other", 0, "once it has dropped the old leader").unwrap();
    etcd.signal(0, Signal::SIGSTOP);
    assert_eq!(read(&mut brokers[1].client(), "t", 0, 1).len(), 1);

    let posted = stale.post_send(
        Kind::Request,
        &OutgoingMessage { topic: "t", body: b"never acknowledged", ..Default::default() },
    );
    let pulled = stale.post_pull(&PullRequest { hold: Duration::from_secs(50), ..pull("t", 0) });
    stale.flush().unwrap();
    kill(frozen, Signal::SIGCONT).unwrap();
    brokers[0].await_trouble("is silent");
    while let Some(answer) = stale.receive(Duration::from_millis(500)).unwrap() {
        assert!(
            [posted, pulled].contains(&answer.opaque) && answer.code == result::UNAVAILABLE,
            "{answer:?}"
        );
    }
    etcd.signal(0, Signal::SIGCONT);
    brokers[1].await_followers(1);
    brokers[0].json(&["cluster", "handover", "--to", &brokers[0].address().to_string()]);
    assert_eq!(bodies(&read(&mut brokers[0].client(), "t", 0, 1)), ["released by one"]);
    assert_eq!(
        act(&mut brokers[0].client(), MessageSelector::Id(id), Action::Cancel).unwrap().verdict(),
        CancelVerdict::TooLate
    );
}

#[test]
fn without_etcd_a_whole_group_goes_on_and_a_broken_one_waits() {
    let mut etcd = etcd(3);
    let mut brokers = group(&etcd, 2, "minInSyncReplicas=1");
    for server in [0, 1] {
        etcd.kill(server);
    }
    brokers[0].await_finding("replicas", "no failover");
    for round in 0..4 {
        send(&mut brokers[round % 2].client(), "t", 1, "x").unwrap();
        read(&mut brokers[0].client(), "t", round as u64, 1);
    }
    assert!(brokers[0].failure(&["cluster", "status"]).contains("only what this broker knows"));
    brokers[1].crash();
    brokers[0].await_trouble("takes etcd");
    etcd.start_again(1);
    brokers[0].await_followers(0);
    send(&mut brokers[0].client(), "t", 0, "alone").unwrap();
}

#[test]
fn a_replica_that_lacks_something_is_never_elected() {
    let etcd = etcd(1);
    let mut brokers = group(&etcd, 3, "");
    send(&mut brokers[0].client(), "t", 3, "on all three").unwrap();
    brokers[1].crash();
    wait_until("the set to shrink", || brokers[0].json(&["cluster", "status"]).len() == 2);
    send(&mut brokers[0].client(), "t", 3, "not on the second").unwrap();
    brokers[2].crash();
    brokers[0].await_trouble("minInSyncReplicas is 2");
    assert_refused(
        send(&mut brokers[0].client(), "t", 3, "refused"),
        result::UNAVAILABLE,
        "waits for a replica",
    );
    brokers[0].crash();
    std::fs::remove_dir_all(brokers[2].store()).unwrap();
    for broker in &mut brokers[1..] {
        broker.up();
    }
    brokers[1].await_trouble("may have a later copy");
    assert!(brokers.iter().all(|broker| !broker.replica_status().is_leader));
    assert!(
        brokers[1].failure(&["promote"]).contains("--force")
            && brokers[2].failure(&["promote", "--force"]).contains("never caught up")
    );

    assert_eq!(brokers[1].json(&["promote", "--force"])[0]["may_lack_commits"], true);
    brokers[0].up();
    brokers[0].await_log("lacks 1 messages");
    brokers[1].await_followers(2);
    assert_eq!((brokers[1].pending(), brokers[1].hold_causes()), (1, vec![HoldCause::Promotion]));

    brokers[1].json(&["hold", "end", "--yes"]);
    let epoch = brokers[1].replica_status().epoch;
    brokers[1].json(&["cluster", "handover"]);
    assert_eq!(brokers[leader_after(&brokers, epoch).0].hold_causes(), []);
}

#[test]
fn the_stock_client_has_no_failed_send_in_a_handover() {
    let etcd = etcd(1);
    let brokers = group(&etcd, 2, "");
    brokers[0].client().update_topic("orders", 4, 6).unwrap();
    let mut traffic = Traffic::start(&name_servers_of(&brokers), "orders", Duration::from_secs(30));
    for round in 1..=4 {
        traffic.await_arrivals(&["duemq"], 300);
        assert_eq!(
            brokers[0].json(&["cluster", "handover"])[0]["leader"],
            brokers[round % 2].address().to_string()
        );
    }
    assert_eq!(traffic.finish(), 0);
}

#[test]
fn two_groups_share_a_topic_and_the_stock_client_carries_on_after_a_kill() {
    let etcd = etcd(1);
    let mut a = group(&etcd, 3, "brokerName=a");
    let b = group(&etcd, 2, "brokerName=b");
    for broker in [&a[0], &b[1]] {
        broker.client().update_topic("orders", 4, 6).unwrap();
    }
    for broker in a.iter().chain(&b) {
        let names = &mut Client::connect(broker.name_server()).unwrap();
        wait_until("both routes", || names.route("orders").unwrap().len() == 2);
        assert_eq!(names.brokers().unwrap()["b"].address, b[0].address().to_string());
    }
    assert_eq!(a[1].json(&["-n", &name_servers_of(&a), "levels"]).len(), 2);
    let mut traffic = Traffic::start(&name_servers_of(&a), "orders", Duration::from_secs(1));
    traffic.await_arrivals(&["a", "b"], 100);
    a[0].crash();
    leader_after(&a, 1);
    traffic.await_arrivals(&["a", "b"], 500);
    assert_eq!(traffic.finish(), 0);
}

#[test]
fn with_stock_name_servers_the_leader_is_broker_0() {
    let etcd = etcd(1);
    let servers = [OLD, NEW].map(Server::name_server);
    let brokers = group(
        &etcd,
        2,
        &format!("minInSyncReplicas=1\nnamesrvAddr={};{}", servers[0].address, servers[1].address),
    );
    let await_master = |broker: &Broker| {
        let is_master = |server: &Server| {
            server
                .client()
                .brokers()
                .unwrap()
                .get("duemq")
                .is_some_and(|master| master.address == broker.address().to_string())
        };
        wait_until("the master's address", || servers.iter().all(is_master));
    };
    brokers[0].client().update_topic("orders", 4, 6).unwrap();
    await_master(&brokers[0]);
    let frozen = brokers[0].freeze(Role::Ingest);
    await_master(&brokers[1]);
    kill(frozen, Signal::SIGCONT).unwrap();
    brokers[1].await_followers(1);
    await_master(&brokers[1]);
    for server in &servers {
        server.await_routes("orders", &["duemq"]);
    }
}
