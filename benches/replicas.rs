//! What a second copy costs, and how long a failover takes.

use std::net::Ipv4Addr;
use std::time::Instant;

use crate::load::{MANY, default_broker, flood, lateness};
use crate::support::broker::{Broker, leader_after};
use crate::support::etcd::Etcd;
use crate::support::messages::{read, send};
use duemq_client::bench::{ClosedLoopLoad, DelayPlan};

const ROUNDS: usize = 5;

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn pair() -> (Broker, Broker) {
    let leader = default_broker("brokerRole=SYNC_MASTER");
    let standby = default_broker(&format!("replicaOf={}", leader.address()));
    leader.await_followers(1);
    (leader, standby)
}

pub fn throughput() {
    let load = ClosedLoopLoad { max_messages: 200_000, ..MANY };
    let (single, double) =
        (0..ROUNDS).map(|_| (flood(&default_broker(""), "t", load), flood(&pair().0, "t", load))).unzip();
    let (single, double) = (median(single), median(double));
    println!(
        "  Sends a second: {single:.0} alone, {double:.0} with a standby on the same disk, {:.2} of that",
        double / single
    );
    println!("  Lateness with the standby: {}", lateness(&pair().0, DelayPlan::Level(1), 5));

    let leader = default_broker("brokerRole=ASYNC_MASTER");
    flood(&leader, "t", ClosedLoopLoad { max_messages: 2_000_000, ..MANY });
    let (started, standby) = (Instant::now(), default_broker(&format!("replicaOf={}", leader.address())));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            standby.await_replica_status("the copy", |status| status.is_whole);
            println!("  A new standby has 2 million messages after {:.1} s", started.elapsed().as_secs_f64());
        });
        println!("  Lateness meanwhile: {}", lateness(&leader, DelayPlan::Level(1), 3));
    });
}

/// It needs etcd on the path.
pub fn failover() {
    let etcd = Etcd::start(Ipv4Addr::LOCALHOST.into(), 3, &[]);
    let mut brokers: Vec<_> = (0..3).map(|_| default_broker(&etcd.setting())).collect();
    let (mut leader, mut epoch) = leader_after(&brokers, 0);
    brokers[leader].await_followers(2);
    flood(&brokers[leader], "t", ClosedLoopLoad { max_messages: 1_000_000, body_len: 100, ..MANY });
    let seconds = (0..2 * ROUNDS as u64).map(|round| {
        brokers[leader].await_followers(2);
        send(&mut brokers[leader].client(), "probe", 1, "x").unwrap();
        let (old, killed) = (leader, Instant::now());
        brokers[old].crash();
        (leader, epoch) = leader_after(&brokers, epoch);
        read(&mut brokers[leader].client(), "probe", round, 1);
        let took = killed.elapsed().as_secs_f64();
        brokers[old].up();
        took
    });
    let seconds: Vec<_> = seconds.collect();
    println!(
        "  From the kill to a release, with a million pending: median {:.1} s, worst {:.1} s",
        median(seconds.clone()),
        seconds.iter().copied().fold(0.0, f64::max)
    );
}
