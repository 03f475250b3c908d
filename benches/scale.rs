//! Whether a message costs more in a broker that has more of everything else.

use std::time::Duration;

use duemq_client::bench::{BenchTarget, ClosedLoopLoad, DelayPlan, Workload};

use crate::host;
use crate::load::{FILL, MANY, beside, course, default_broker, faultless, flood, lateness, timetable};
use crate::support::broker::Broker;

const ASYNC: &str = "flushDiskType=ASYNC_FLUSH";

/// The microseconds of CPU in all of the broker's processes, for each message that `work` sends.
fn cost(broker: &Broker, work: impl FnOnce() -> u64) -> f64 {
    let processes = broker.processes();
    host::settle(&processes);
    let (before, count) = (host::cpu_time(&processes), work());
    host::settle(&processes);
    (host::cpu_time(&processes) - before).as_secs_f64() * 1e6 / count as f64
}

/// Takes the two cases in turn, three times, and prints their medians.
fn compare(what: &str, names: [&str; 2], mut measure: impl FnMut(usize) -> f64) {
    let rounds: Vec<_> = (0..3).map(|_| [0, 1].map(&mut measure)).collect();
    let [few, many] = [0, 1].map(|case| host::median(rounds.iter().map(|round| round[case]).collect()));
    println!("  {what}: {few:.2} with {}, {many:.2} with {}, ratio {:.2}", names[0], names[1], many / few);
}

fn compare_messages(brokers: &[Broker; 2], names: [&str; 2], course: impl Fn(usize) -> Workload) {
    let courses = [0, 1].map(&course);
    let sends = ClosedLoopLoad { max_messages: 200_000, ..MANY };
    compare("µs of CPU for a send", names, |case| {
        cost(&brokers[case], || sends.send(&courses[case]).unwrap().count)
    });
    let courses = [0, 1].map(course);
    for case in [0, 1] {
        let (broker, mut arrivals) = (&brokers[case], None);
        let cost = cost(broker, || {
            let (rate, measured) = timetable(10_000, DelayPlan::Level(1), 8).measure(&courses[case]).unwrap();
            arrivals = Some(faultless(measured));
            rate.count
        });
        let arrivals = arrivals.unwrap();
        println!(
            "  from send to consumer at 10,000/s, with {}: {cost:.1} µs of CPU; {arrivals}",
            names[case]
        );
    }
}

pub fn pending() {
    let brokers = [1_000_000, 10_000_000].map(|most| {
        let broker = default_broker(ASYNC);
        flood(&broker, "pending", ClosedLoopLoad { delay: DelayPlan::Level(18), max_messages: most, ..FILL });
        broker
    });
    compare_messages(&brokers, ["1 million pending", "10 million"], |case| course(brokers[case].address()));
}

pub fn queues() {
    let brokers = [(); 2].map(|()| default_broker(ASYNC));
    compare_messages(&brokers, ["10 queues", "10,000"], |case| {
        Workload::new(&BenchTarget::at(brokers[case].address()), 10, [1, 1000][case]).unwrap()
    });
}

pub fn connections() {
    let broker = default_broker(ASYNC);
    let course = course(broker.address());
    compare("µs of CPU for a send, one in flight on each", ["10 connections", "5,000"], |case| {
        let sends =
            ClosedLoopLoad { connections: [10, 5000][case], in_flight: 1, max_messages: 150_000, ..MANY };
        cost(&broker, || sends.send(&course).unwrap().count)
    });
}

/// The bodies are scattered among others. Only pages that no process maps can be evicted, hence the restart.
pub fn cold() {
    for evicts in [false, true] {
        let mut broker = default_broker("");
        let (probes, others) = (course(broker.address()), course(broker.address()));
        let scatter = || _ = timetable(100_000, DelayPlan::Level(18), 1).send(&others).unwrap();
        let sent = beside(scatter, || timetable(1000, DelayPlan::Level(3), 5).send(&probes).unwrap());
        broker.stop();
        if evicts {
            host::evict(&broker.store());
        }
        broker.up();
        if evicts {
            // The start has read the log's end.
            host::evict(&broker.store());
        }
        let arrivals = faultless(probes.collect(sent.last_due).unwrap());
        println!("  bodies {}: {arrivals}", if evicts { "on the disk" } else { "in memory  " });
    }
}

pub fn idle() {
    const WATCHED: Duration = Duration::from_secs(10);
    let broker = default_broker("");
    let processes = broker.processes();
    lateness(&broker, DelayPlan::Level(1), 1);
    flood(&broker, "waiting", ClosedLoopLoad { max_messages: 100, ..MANY });
    let before = host::cpu_time(&processes);
    std::thread::sleep(WATCHED);
    let percent = (host::cpu_time(&processes) - before).div_duration_f64(WATCHED) * 100.0;
    let memory = host::anonymous_mebibytes(&processes);
    println!(
        "  {} processes use {percent:.2}% of a core and {memory:.1} MiB of anonymous memory",
        processes.len()
    );
}
