//! Lateness and dirty pages while something else goes wrong.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use duemq_client::PullRequest;
use duemq_client::bench::{Arrivals, ClosedLoopLoad, DelayPlan};
use duemq_host::clock::wall_time;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_model::units::MIB;
use nix::sys::signal::Signal;

use crate::host;
use crate::load::{HEADLINE, beside, default_broker, lateness, prepare_default_broker, send_load};
use crate::support::broker::{Broker, MEMORY_CAP_MIB};
use crate::support::crowd;
use crate::support::messages::pull;

const LEVEL_1_FLOOD: ClosedLoopLoad = ClosedLoopLoad { delay: DelayPlan::Level(1), ..HEADLINE };

/// The lateness of the shortest level, over five seconds.
fn level_1_lateness(broker: &Broker) -> Arrivals {
    lateness(broker, DelayPlan::Level(1), 5)
}

/// The other levels, while one level's scheduler is frozen and while it catches up.
pub fn frozen_level() {
    let broker = default_broker(&format!("messageDelayLevel={}\nwatchdogSeconds=600", "1s ".repeat(18)));
    let other_levels = || lateness(&broker, DelayPlan::Levels(2, 18), 5);
    println!("  levels 2 to 18, before:               {}", other_levels());
    broker.freeze(Role::Scheduler(Lane(1)));
    send_load(&broker, "flood", LEVEL_1_FLOOD);
    println!("  with 500,000 overdue on level 1:      {}", other_levels());
    scope(|scope| {
        let measuring = scope.spawn(other_levels);
        sleep(Duration::from_secs(2));
        let continued = wall_time();
        broker.signal(Role::Scheduler(Lane(1)), Signal::SIGCONT);
        while broker.levels().levels[0].lane.pending > 0 {
            sleep(Duration::from_millis(10));
        }
        let caught_up = wall_time();
        let meanwhile = measuring.join().unwrap().due_between(continued..caught_up);
        let millis = caught_up.since(continued).as_millis();
        println!("  while it catches up, in {millis:4} ms:      {meanwhile}");
    });
}

/// Each worker is killed again and again.
/// The worst lateness includes noticing that and starting its successor.
pub fn resume() {
    let broker = default_broker("");
    for role in [Role::Scheduler(Lane(1)), Role::Dispatcher, Role::Delivery] {
        let kill = || {
            sleep(Duration::from_millis(500));
            broker.restart_role(role, Signal::SIGKILL);
        };
        let lateness = beside(kill, || level_1_lateness(&broker));
        println!("  {:11} killed twice a second: {lateness}", role.to_string());
    }
}

/// Beside a consumer that reads from the disk, and beside one that never reads its replies.
pub fn bad_consumers() {
    let mut broker = default_broker("");
    send_load(
        &broker,
        "old",
        ClosedLoopLoad { delay: DelayPlan::Level(0), max_messages: 1_500_000, ..HEADLINE },
    );
    broker.stop();
    host::evict(&broker.store());
    broker.up();
    let measure = || level_1_lateness(&broker);
    println!("  alone:                                {}", measure());

    let mut cold_reader = broker.client();
    let mut offset = 0;
    let read_cold = || {
        let request =
            PullRequest { max_messages: 32, hold: Duration::from_millis(100), ..pull("old", offset) };
        offset = cold_reader.pull(&request).unwrap().next_offset;
    };
    println!("  beside a consumer of cold data:       {}", beside(read_cold, measure));

    let mut deaf_reader = broker.client();
    let ask_and_never_read = || {
        sleep(Duration::from_millis(1));
        deaf_reader.post_pull(&pull("old", 0));
        deaf_reader.flush().unwrap();
    };
    println!("  beside one that stopped reading:      {}", beside(ask_and_never_read, measure));
}

/// Beside another program that rewrites 1 GiB of the same disk again and again.
pub fn busy_disk() {
    const FILE_MEBIBYTES: u64 = 1024;
    const SECONDS: u64 = 10;
    let broker = default_broker("");
    let file = File::create(broker.path("other")).unwrap();
    let block = vec![1; MIB as usize];
    for mebibytes_per_sync in [8, 1024] {
        let mut written = 0;
        let write = || {
            file.write_all_at(&block, written % FILE_MEBIBYTES * MIB).unwrap();
            written += 1;
            if written % mebibytes_per_sync == 0 {
                file.sync_data().unwrap();
            }
        };
        let lateness = beside(write, || lateness(&broker, DelayPlan::Level(1), SECONDS));
        // The last message arrives a second after the last send.
        let rate = written / (SECONDS + 1);
        println!("  beside {rate:4} MiB/s, synced every {mebibytes_per_sync:4} MiB: {lateness}");
    }
}

/// The peak of dirty pages under a flood.
/// The kernel counts for the whole host, so nothing else should be writing.
pub fn dirty_budget() {
    for budget in [1, 8, 64] {
        let broker = default_broker(&format!(
            "flushDiskType=ASYNC_FLUSH\ningest.dirtyBytes={budget}M\ndispatcher.dirtyBytes=1M"
        ));
        host::write_back();
        let counters = broker.runtime().watch(Role::Ingest).unwrap();
        let host_before = host::dirty_mebibytes();
        let mut host_peak = 0.0_f64;
        let mut ingest_peak = 0.0_f64;
        let watch = || {
            host_peak = host_peak.max(host::dirty_mebibytes() - host_before);
            ingest_peak = ingest_peak.max(counters.get(Counter::DirtyBytes) as f64 / MIB as f64);
            sleep(Duration::from_millis(1));
        };
        let load = ClosedLoopLoad { in_flight: 256, max_messages: 1_500_000, ..HEADLINE };
        let rate = beside(watch, || send_load(&broker, "flood", load));
        println!(
            "  budgets of {budget:2} + 1 MiB: peak {ingest_peak:5.2} MiB in ingest, \
             {host_peak:5.2} MiB on the host, {rate:.0} sends/s"
        );
    }
}

/// Beside a topic on the same level that is paused, and then drains under a throttle.
pub fn brake() {
    let broker = default_broker("");
    broker.client().update_topic("braked", 4, 6).unwrap();
    broker.json(&["pause", "-t", "braked"]);
    let keep_sending = || {
        send_load(&broker, "braked", ClosedLoopLoad { connections: 1, max_messages: 1000, ..LEVEL_1_FLOOD });
        sleep(Duration::from_millis(50));
    };
    let lateness = beside(keep_sending, || level_1_lateness(&broker));
    println!("  beside a paused topic on the same level:  {lateness}");

    broker.json(&["throttle", "-t", "braked", "--per-second", "5000"]);
    broker.json(&["resume", "-t", "braked"]);
    let released = || broker.levels().brakes[0].lane.released;
    let released_before = released();
    let started = Instant::now();
    let lateness = level_1_lateness(&broker);
    let rate = (released() - released_before) as f64 / started.elapsed().as_secs_f64();
    println!("  while a throttle of 5,000 releases {rate:.0}/s: {lateness}");
}

/// Beside crowds of connections that arrive while the messages fall due, with a cap on each process's memory.
pub fn crowd() {
    let idle = |broker: &Broker| crowd::connect(broker, 5000, b"");
    beside_crowd("5,000 idle connections:", 8192, idle);
    beside_crowd("5,000 that send most of a frame:", 8192, crowd::half_senders);
    beside_crowd("200 that pull and never read:", 8192, |broker| crowd::deaf_readers(broker, 200));
    beside_crowd("5,000, with 512 open files allowed:", 512, idle);
}

fn beside_crowd<T: Send>(what: &str, open_files: u32, connect: impl Fn(&Broker) -> T + Sync) {
    let mut broker = prepare_default_broker(crowd::SETTINGS);
    broker.set_ulimits(&[&format!("-d {}", MEMORY_CAP_MIB << 10), &format!("-n {open_files}")]);
    broker.up();
    scope(|scope| {
        // The thread's result keeps the connections open until the scope ends.
        let _crowd = scope.spawn(|| {
            sleep(Duration::from_secs(1));
            connect(&broker)
        });
        let lateness = level_1_lateness(&broker);
        let memory = host::anonymous_mebibytes(&[broker.pid(Role::Ingest).unwrap()]);
        println!("  {what:38} {lateness}; ingest has {memory:.0} MiB");
    });
    assert_eq!(broker.counter(Role::Ingest, Counter::Starts), 1);
}
