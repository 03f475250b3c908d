//! Acknowledged sends, lateness and memory, beside RocketMQ where there is one.

use std::net::SocketAddr;
use std::time::Duration;

use duemq::levels::LevelTable;
use duemq::process::Role;
use duemq::wire::client::Client;
use nix::unistd::Pid;

use crate::host;
use crate::lateness::Lateness;
use crate::load::{Delay, Load};
use crate::rocketmq::{self, RocketMq};
use crate::support::broker::Broker;

/// A broker with duemq's defaults, apart from `settings`.
pub fn default_broker(settings: &str) -> Broker {
    Broker::start(&format!(
        "messageDelayLevel={}\nmappedFileSizeCommitLog=1G\n{settings}",
        LevelTable::default()
    ))
}

pub fn processes(broker: &Broker) -> Vec<Pid> {
    broker
        .roles()
        .into_iter()
        .chain([Role::Console])
        .filter_map(|role| broker.pid(role))
        .chain(broker.supervisor_pid())
        .collect()
}

pub fn run() {
    for flush in ["SYNC_FLUSH", "ASYNC_FLUSH"] {
        let broker = default_broker(&format!("flushDiskType={flush}"));
        let ours = figures(broker.address(), &processes(&broker));
        drop(broker);
        let theirs = RocketMq::start(flush).map(|broker| figures(rocketmq::ADDRESS, &[broker.pid()]));
        for (number, (name, figure)) in ours.into_iter().enumerate() {
            let other = theirs.map(|theirs| theirs[number].1);
            let comparison =
                other.map(|other| format!("   RocketMQ {other:9.2}   ratio {:.3}", figure / other));
            println!("  {flush:11} {name:38} {figure:10.2}{}", comparison.unwrap_or_default());
        }
    }
}

fn figures(broker: SocketAddr, processes: &[Pid]) -> [(&'static str, f64); 5] {
    Client::connect(broker).unwrap().update_topic("load", 4, 6).unwrap();
    let many = Load {
        connections: 4,
        in_flight: 16,
        delay: Delay::Level(18),
        body_len: 1024,
        most: 400_000,
        duration: Duration::from_secs(4),
    };
    let one = Load { connections: 1, in_flight: 1, duration: Duration::from_secs(2), ..many };
    // Warms a JVM, for sends and for releases.
    Load { most: 200_000, duration: Duration::from_secs(20), ..many }.run(broker, "load");
    Lateness::measure(broker, 1..=1, 5);
    let median_of_three = |load: Load| host::median((0..3).map(|_| load.run(broker, "load")).collect());
    let lateness = Lateness::measure(broker, 1..=1, 10);
    [
        ("lateness at 1,000/s, median, ms", lateness.percentile(50)),
        ("lateness at 1,000/s, p99, ms", lateness.percentile(99)),
        ("sends/s, one at a time", median_of_three(one)),
        ("sends/s, 4 connections, 16 in flight", median_of_three(many)),
        ("anonymous memory afterwards, MiB", host::anonymous_mebibytes(processes)),
    ]
}

pub fn idle() {
    const WATCHED: Duration = Duration::from_secs(10);
    let broker = default_broker("");
    let processes = processes(&broker);
    Lateness::measure(broker.address(), 1..=1, 1);
    Load {
        connections: 1,
        in_flight: 1,
        delay: Delay::Level(18),
        body_len: 1024,
        most: 100,
        duration: WATCHED,
    }
    .run(broker.address(), "waiting");
    let before = host::cpu_time(&processes);
    std::thread::sleep(WATCHED);
    let percent = (host::cpu_time(&processes) - before).div_duration_f64(WATCHED) * 100.0;
    let memory = host::anonymous_mebibytes(&processes);
    println!(
        "  {} processes use {percent:.2}% of a core and {memory:.1} MiB of anonymous memory",
        processes.len()
    );
}
