//! Leases: what a million open ones cost, and how late an ended one is offered again.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use duemq_model::admin::ReceiveRequest;
use duemq_model::link::Role;
use duemq_model::metrics::{BOUNDS_MICROS, Counter};

use crate::host;
use crate::statistics::{max, median, millis_of, min};
use crate::support::broker::Broker;
use crate::support::leases::{extend_to, receive, receive_from, settle_all, take};
use crate::support::messages::{flood, read};

/// Each of several groups leases all of one queue.
pub fn many() {
    const GROUPS: usize = 20;
    const MESSAGES: usize = 50_000;
    let mut broker = Broker::start("");
    let client = &mut broker.client();
    flood(client, "t", 0, MESSAGES, 100);
    read(client, "t", MESSAGES as u64 - 1, 1);
    let memory_of = |broker: &Broker| host::anonymous_mebibytes(&[broker.pid(Role::Ingest).unwrap()]);
    let before = memory_of(&broker);
    for group in 0..GROUPS {
        take(client, &ReceiveRequest { group: format!("g{group}"), ..receive_from("t") }, MESSAGES);
    }
    let open = broker.counter(Role::Ingest, Counter::OpenLeases);
    println!("  {open} open leases add {:.0} MiB to ingest's anonymous memory", memory_of(&broker) - before);
    broker.crash();
    let millis = millis_of(|| broker.up());
    println!("  a start after a crash takes {millis:.0} ms");
}

/// One consumer lets each lease end, while another waits.
/// Lateness counts from before the request that set the end.
pub fn lateness() {
    const MESSAGES: usize = 1000;
    const INVISIBLE: Duration = Duration::from_secs(1);
    const SPACING: Duration = Duration::from_millis(10);
    let broker = Broker::start("");
    let first = &mut broker.client();
    flood(first, "t", 0, MESSAGES, 1024);
    let leased = take(first, &receive_from("t"), MESSAGES);
    let second = &mut broker.client();
    let (ends, arrivals) = std::thread::scope(|scope| {
        let arrivals = scope.spawn(|| {
            let mut arrivals = HashMap::new();
            while arrivals.len() < MESSAGES {
                let again =
                    receive(second, &ReceiveRequest { wait_ms: 10_000, ..receive_from("t") }).unwrap();
                let now = Instant::now();
                arrivals.extend(again.iter().map(|leased| (leased.message.offset, now)));
            }
            arrivals
        });
        let mut ends = Vec::new();
        for leased in &leased {
            ends.push((leased.message.offset, Instant::now() + INVISIBLE));
            settle_all(first, [leased], extend_to(INVISIBLE.as_millis() as u64));
            std::thread::sleep(SPACING);
        }
        (ends, arrivals.join().unwrap())
    });
    let late_millis = |&(offset, end): &(u64, Instant)| {
        arrivals[&offset].checked_duration_since(end).expect("no lease ends early").as_secs_f64() * 1000.0
    };
    let mut lateness: Vec<_> = ends.iter().map(late_millis).collect();
    lateness.sort_by(f64::total_cmp);
    println!(
        "  {MESSAGES} ended leases, ms late: least {:.2}, median {:.2}, p99 {:.2}, most {:.2}",
        min(&lateness),
        median(&lateness),
        lateness[MESSAGES * 99 / 100],
        max(&lateness)
    );
    // A lease is on the disk before its message goes out, so a disk that stalls makes it late.
    let syncs = broker.runtime().watch(Role::Ingest).unwrap().syncs().counts();
    let stalled: u64 = syncs[BOUNDS_MICROS.partition_point(|&bound| bound <= 10_000)..].iter().sum();
    println!("  {stalled} syncs took over 10 ms");
}
