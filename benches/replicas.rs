//! What a second copy costs, and how long a failover takes.

use std::net::Ipv4Addr;
use std::time::Instant;

use duemq_client::bench::{ClosedLoopLoad, DelayPlan};

use crate::load::{HEADLINE, default_broker, lateness, send_load};
use crate::statistics::{max, median};
use crate::support::broker::{Broker, leader_after};
use crate::support::etcd::Etcd;
use crate::support::messages::{read, send};

const ROUNDS: usize = 5;
const FAILOVERS: u64 = 10;

/// Sends and lateness with a standby, and how long a new standby takes to copy a large log.
pub fn throughput() {
    let load = ClosedLoopLoad { max_messages: 200_000, ..HEADLINE };
    let mut rates_alone = Vec::new();
    let mut rates_with_standby = Vec::new();
    for _ in 0..ROUNDS {
        rates_alone.push(send_load(&default_broker(""), "t", load));
        rates_with_standby.push(with_standby(|leader| send_load(leader, "t", load)));
    }
    let alone = median(&rates_alone);
    let paired = median(&rates_with_standby);
    println!(
        "  Sends a second: {alone:.0} alone, {paired:.0} with a standby on the same disk, {:.2} of that",
        paired / alone
    );
    let arrivals = with_standby(|leader| lateness(leader, DelayPlan::Level(1), 5));
    println!("  Lateness with the standby: {arrivals}");
    first_copy();
}

/// Runs `measure` on a new leader whose commits wait for its standby.
fn with_standby<T>(measure: impl FnOnce(&Broker) -> T) -> T {
    let leader = default_broker("brokerRole=SYNC_MASTER");
    let _standby = standby_of(&leader);
    leader.await_followers(1);
    measure(&leader)
}

fn standby_of(leader: &Broker) -> Broker {
    default_broker(&format!("replicaOf={}", leader.address()))
}

fn first_copy() {
    let leader = default_broker("brokerRole=ASYNC_MASTER");
    send_load(&leader, "t", ClosedLoopLoad { max_messages: 2_000_000, ..HEADLINE });
    let started = Instant::now();
    let standby = standby_of(&leader);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            standby.await_replica_status("the copy", |status| status.is_whole);
            println!("  A new standby has 2 million messages after {:.1} s", started.elapsed().as_secs_f64());
        });
        println!("  Lateness meanwhile: {}", lateness(&leader, DelayPlan::Level(1), 3));
    });
}

/// From the kill of a leader to the next release at a consumer. `etcd` has to be on the path.
pub fn failover() {
    let etcd = Etcd::start(Ipv4Addr::LOCALHOST.into(), 3, &[]);
    let mut brokers: Vec<_> = (0..3).map(|_| default_broker(&etcd.setting())).collect();
    let (mut leader, mut epoch) = leader_after(&brokers, 0);
    brokers[leader].await_followers(2);
    send_load(&brokers[leader], "t", ClosedLoopLoad { max_messages: 1_000_000, body_len: 100, ..HEADLINE });

    let mut seconds = Vec::new();
    for round in 0..FAILOVERS {
        let old_leader = leader;
        brokers[old_leader].await_followers(2);
        send(&mut brokers[old_leader].client(), "probe", 1, "x").unwrap();
        let killed = Instant::now();
        brokers[old_leader].crash();
        (leader, epoch) = leader_after(&brokers, epoch);
        read(&mut brokers[leader].client(), "probe", round, 1);
        seconds.push(killed.elapsed().as_secs_f64());
        brokers[old_leader].up();
    }
    println!(
        "  From the kill to a release, with a million pending: median {:.1} s, worst {:.1} s",
        median(&seconds),
        max(&seconds)
    );
}
