//! What one topic suffers from another: in lateness, in the cost of its commands, in its sends and in room.

use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use duemq_client::bench::{BenchTarget, ClosedLoopLoad, DelayPlan, OpenLoopLoad, Workload};
use duemq_host::clock::wall_time;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_model::units::Time;

use crate::cancels::run_shop;
use crate::host;
use crate::load::{
    HEADLINE, ONE_SECOND_TIMER, beside, default_broker, faultless, filling, lateness, new_workload,
    prepare_default_broker, send_load, steady,
};
use crate::statistics::{median, millis_of};
use crate::support::broker::Broker;
use crate::support::disk::Disk;
use crate::support::messages::{flood_with, join, send};

const BURST: u64 = 1_000_000;
const MIB: f64 = (1 << 20) as f64;

/// The lateness of one topic, while a million messages of others fall due in its own lane.
pub fn turns() {
    // Each of the topics has a timer in the future, and some of them share the burst.
    for (case, topics, bursting, is_paused) in [
        ("one topic", 1, 1, false),
        ("a paused topic", 1, 1, true),
        ("one of 10,000 topics", 10_000, 1, false),
        ("all of 10,000 topics", 10_000, 10_000, false),
    ] {
        let broker = default_broker("");
        let workload = |topics| {
            let names = (0..topics).map(|number| format!("campaign{number}")).collect();
            Workload::with_topics(&BenchTarget::at(broker.address()), names, 1).unwrap()
        };
        filling(DelayPlan::Month, topics).send(&workload(topics)).unwrap();
        let campaign = workload(bursting);
        if is_paused {
            broker.json(&["pause", "-t", "campaign0"]);
        }
        let due = Time::from_millis(wall_time().millis() + 9000);
        filling(DelayPlan::At(due), BURST).send(&campaign).unwrap();
        sleep(due.since(wall_time()).checked_sub(Duration::from_secs(2)).expect("parking took too long"));
        beside_burst(&broker, &format!("timers of {case}"), ONE_SECOND_TIMER, || {
            sleep(due.since(wall_time()));
        });
    }

    let broker = default_broker("");
    broker.json(&["pause", "--level", "1"]);
    send_load(&broker, "campaign", filling(DelayPlan::Level(1), BURST));
    sleep(Duration::from_secs(2));
    beside_burst(&broker, "a level that catches up", DelayPlan::Level(1), || {
        sleep(Duration::from_secs(2));
        broker.json(&["resume", "--level", "1"]);
    });
}

/// `await_start` returns when the burst begins, about two seconds from now.
fn beside_burst(broker: &Broker, case: &str, delay: DelayPlan, await_start: impl FnOnce()) {
    scope(|scope| {
        let orders = scope.spawn(|| lateness(broker, delay, 5));
        await_start();
        let started = wall_time();
        let in_lanes = || {
            let levels = broker.levels();
            levels.pending() - levels.brakes.iter().map(|brake| brake.lane.pending).sum::<u64>()
        };
        while in_lanes() > BURST / 50 {
            sleep(Duration::from_millis(50));
        }
        let ended = wall_time();
        let meanwhile = orders.join().unwrap().due_between(started..ended);
        println!("  {case}: {} ms; another topic meanwhile: {meanwhile}", ended.since(started).as_millis());
    });
}

/// What the commands on a topic of ten messages cost, beside few and beside very many of another topic.
pub fn cost() {
    const SMALL_TOPICS: usize = 40;
    for others in [100_000, 10_000_000] {
        let broker = default_broker("");
        let client = &mut broker.client();
        let names: Vec<_> = (0..SMALL_TOPICS).map(|number| format!("small{number}")).collect();
        // Each has levels and timers, all over the log.
        for round in 0..10 {
            send_load(
                &broker,
                "large",
                filling([DelayPlan::Month, DelayPlan::Level(18)][round % 2], others / 10),
            );
            let delay = [("TIMER_DELAY_SEC", "864000"), ("DELAY", "18")][round % 2];
            for name in &names {
                flood_with(client, name, 1, 100, |_| join(&[delay]));
            }
        }
        host::settle(&broker.processes());
        let time_each = |command: &[&str]| {
            let time_one = |name: &String| {
                millis_of(|| {
                    broker.json(&[command, &[name]].concat());
                    while !broker.levels().topics_being_deleted.is_empty() {}
                })
            };
            median(&names.iter().map(time_one).collect::<Vec<_>>())
        };
        println!(
            "  beside {others:8}: show {:.0} ms, count {:.0} ms, list {:.0} ms, delete {:.0} ms",
            time_each(&["topic", "show", "-t"]),
            time_each(&["pending", "--count", "-t"]),
            time_each(&["pending", "-t"]),
            time_each(&["topic", "delete", "--yes", "-t"])
        );
        flood_with(client, "left", 100, 100, |_| join(&[("TIMER_DELAY_SEC", "2600000")]));
        broker.json(&["cancel", "-t", "large", "--yes"]);
        let millis = millis_of(|| assert_eq!(broker.json(&["pending"]).len(), 50));
        println!("    the first page of `duemq pending` after a cancel of them all: {millis:.0} ms");
    }
}

/// The time for one send, alone and while a producer floods another topic.
pub fn flood() {
    let broker = default_broker("");
    let time_sends = || {
        let client = &mut broker.client();
        let started = Instant::now();
        let mut times = Vec::new();
        while started.elapsed() < Duration::from_secs(3) {
            times.push(millis_of(|| send(client, "orders", 18, "x").unwrap()));
        }
        times.sort_by(f64::total_cmp);
        (median(&times), times[times.len() * 99 / 100])
    };
    let (alone, slowest) = time_sends();
    println!("  alone: p50 {alone:.2} ms, p99 {slowest:.2} ms");
    for (connections, in_flight, body_len) in [(4, 512, 1024), (200, 64, 1024), (200, 4, 256 << 10)] {
        let duration = Duration::from_millis(3500);
        let load =
            ClosedLoopLoad { connections, in_flight, body_len, duration, max_messages: u64::MAX, ..HEADLINE };
        let (rate, (usual, slowest)) = scope(|scope| {
            let campaign = scope.spawn(|| send_load(&broker, "campaign", load));
            sleep(Duration::from_millis(300));
            let times = time_sends();
            (campaign.join().unwrap(), times)
        });
        println!(
            "  beside {connections} connections with {in_flight} sends of {body_len} bytes in flight, {:.0} MiB/s: \
             p50 {usual:.2} ms, p99 {slowest:.2} ms",
            rate * body_len as f64 / MIB
        );
    }
}

/// A shop that cancels nine orders in ten, on a disk that could not hold all that it sends. It needs root.
pub fn room() {
    const DISK_MEBIBYTES: u64 = 640;
    let mut broker = prepare_default_broker("");
    let _disk = Disk::for_broker(&mut broker, DISK_MEBIBYTES);
    broker.up();
    let mut sent_bytes = 0.0;
    let mut worst_p99 = 0.0_f64;
    let watch_lateness = || worst_p99 = worst_p99.max(small_lateness(&broker));
    beside(watch_lateness, || {
        while sent_bytes < 1.75 * DISK_MEBIBYTES as f64 * MIB {
            run_shop(&broker);
            sent_bytes = broker.topic("orders")["sends"].as_f64().unwrap() * bytes_per_order(&broker);
            sleep(Duration::from_secs(1));
        }
    });
    let copied = broker.counter(Role::Ingest, Counter::ReclaimCopiedBytes) as f64;
    println!(
        "  {:.0} MiB sent, {:.0} MiB copied: write amplification {:.2}; p99 lateness at most {worst_p99:.1} ms",
        sent_bytes / MIB,
        copied / MIB,
        1.0 + copied / sent_bytes
    );

    let campaign = ClosedLoopLoad { max_messages: 1000, body_len: 16 << 10, ..HEADLINE };
    let workload =
        Workload::with_topics(&BenchTarget::at(broker.address()), vec!["campaign".into()], 1).unwrap();
    while campaign.send(&workload).is_ok() {}
    let held = broker.topic("campaign")["held_bytes"].as_u64().unwrap();
    let before = broker.log_bytes();
    let millis = millis_of(|| {
        workload.delete_topics().unwrap();
        while broker.log_bytes() > before - held / 10 * 8 {
            sleep(Duration::from_millis(100));
        }
    });
    println!(
        "  four fifths of a deleted topic's {:.0} MiB are free after {:.1} s",
        held as f64 / MIB,
        millis / 1e3
    );
}

fn bytes_per_order(broker: &Broker) -> f64 {
    let orders = broker.topic("orders");
    orders["pending_bytes"].as_f64().unwrap() / orders["pending"].as_f64().unwrap()
}

/// The 99th percentile over ten seconds, of messages that take next to no room.
fn small_lateness(broker: &Broker) -> f64 {
    let load = OpenLoopLoad { body_len: 100, ..steady(200, DelayPlan::Level(1), 10) };
    let (_, arrivals) = load.measure(&new_workload(broker.address())).unwrap();
    faultless(arrivals).percentile(99)
}
