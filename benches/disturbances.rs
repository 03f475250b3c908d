//! Lateness and dirty pages while something else goes wrong.

use std::any::Any;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::thread::sleep;
use std::time::Duration;

use duemq_client::PullRequest;
use duemq_client::bench::{ClosedLoopLoad, DelayPlan};
use duemq_host::clock::wall_time;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;

use nix::sys::signal::Signal;

use crate::host;
use crate::load::{MANY, beside, default_broker, default_settings, flood, lateness};

use crate::support::broker::{Broker, MEMORY_CAP_MIB};
use crate::support::crowd;
use crate::support::messages::pull;

const FLOOD: ClosedLoopLoad = ClosedLoopLoad { delay: DelayPlan::Level(1), ..MANY };

pub fn frozen_level() {
    let broker = default_broker(&format!("messageDelayLevel={}\nwatchdogSeconds=600", "1s ".repeat(18)));
    let others = |seconds| lateness(&broker, DelayPlan::Levels(2, 18), seconds);
    println!("  levels 2 to 18, before:               {}", others(5));
    broker.freeze(Role::Scheduler(Lane(1)));
    flood(&broker, "flood", FLOOD);
    println!("  with 500,000 overdue on level 1:      {}", others(5));
    std::thread::scope(|scope| {
        let lateness = scope.spawn(|| others(5));
        sleep(Duration::from_secs(2));
        let continued = wall_time();
        broker.signal(Role::Scheduler(Lane(1)), Signal::SIGCONT);
        while broker.levels().levels[0].lane.pending > 0 {
            sleep(Duration::from_millis(10));
        }
        let caught_up = wall_time();
        let meanwhile = lateness.join().unwrap().due_between(continued..caught_up);
        println!(
            "  while it catches up, in {:4} ms:      {meanwhile}",
            caught_up.since(continued).as_millis()
        );
    });
}

/// The worst lateness includes noticing the death and starting the new process.
pub fn resume() {
    let broker = default_broker("");
    for role in [Role::Scheduler(Lane(1)), Role::Dispatcher, Role::Delivery] {
        let kill = || {
            sleep(Duration::from_millis(500));
            broker.restart_role(role, Signal::SIGKILL);
        };
        let lateness = beside(kill, || lateness(&broker, DelayPlan::Level(1), 5));
        println!("  {:11} killed twice a second: {lateness}", role.to_string());
    }
}

pub fn bad_consumers() {
    let mut broker = default_broker("");
    flood(&broker, "old", ClosedLoopLoad { delay: DelayPlan::Level(0), max_messages: 1_500_000, ..FLOOD });
    broker.stop();
    host::evict(&broker.store());
    broker.up();
    let measure = || lateness(&broker, DelayPlan::Level(1), 5);
    println!("  alone:                                {}", measure());
    let (mut cold, mut offset) = (broker.client(), 0);
    let read_cold = || {
        offset = cold
            .pull(&PullRequest { max_messages: 32, hold: Duration::from_millis(100), ..pull("old", offset) })
            .unwrap()
            .next_offset
    };
    println!("  beside a consumer of cold data:       {}", beside(read_cold, measure));
    let mut deaf = broker.client();
    let ask_and_never_read = || {
        sleep(Duration::from_millis(1));
        deaf.post_pull(&pull("old", 0));
        deaf.flush().unwrap();
    };
    println!("  beside one that stopped reading:      {}", beside(ask_and_never_read, measure));
}

/// The other program rewrites 1 GiB again and again, and syncs after every `chunk` MiB.
pub fn busy_disk() {
    let broker = default_broker("");
    let (file, block) = (File::create(broker.path("other")).unwrap(), vec![1; 1 << 20]);
    for chunk in [8, 1024] {
        let mut written = 0;
        let write = || {
            file.write_all_at(&block, (written % 1024) << 20).unwrap();
            written += 1;
            if written % chunk == 0 {
                file.sync_data().unwrap();
            }
        };
        let lateness = beside(write, || lateness(&broker, DelayPlan::Level(1), 10));
        println!("  beside {:4} MiB/s, synced every {chunk:4} MiB: {lateness}", written / 11);
    }
}

/// The kernel counts dirty pages for the whole host, so nothing else should be writing.
pub fn dirty_budget() {
    for budget in [1, 8, 64] {
        let broker = default_broker(&format!(
            "flushDiskType=ASYNC_FLUSH\ningest.dirtyBytes={budget}M\ndispatcher.dirtyBytes=1M"
        ));
        nix::unistd::syncfs(File::open(broker.store()).unwrap()).unwrap();
        let (before, counters) = (host::dirty_mebibytes(), broker.runtime().watch(Role::Ingest).unwrap());
        let (mut kernel, mut own) = (0.0_f64, 0);
        let watch = || {
            (kernel, own) =
                (kernel.max(host::dirty_mebibytes() - before), own.max(counters.get(Counter::DirtyBytes)));
            sleep(Duration::from_millis(1));
        };
        let load =
            ClosedLoopLoad { in_flight: 256, delay: DelayPlan::Level(18), max_messages: 1_500_000, ..FLOOD };
        let rate = beside(watch, || flood(&broker, "flood", load));
        let own = own as f64 / f64::from(1 << 20);
        println!(
            "  budgets of {budget:2} + 1 MiB: peak {own:5.2} MiB in ingest, {kernel:5.2} MiB on the host, {rate:.0} sends/s"
        );
    }
}

pub fn brake() {
    let broker = default_broker("");
    let measure = || lateness(&broker, DelayPlan::Level(1), 5);
    broker.client().update_topic("braked", 4, 6).unwrap();
    broker.json(&["pause", "-t", "braked"]);
    let keep_sending = || {
        flood(&broker, "braked", ClosedLoopLoad { connections: 1, max_messages: 1000, ..FLOOD });
        sleep(Duration::from_millis(50));
    };
    println!("  beside a paused topic on the same level:  {}", beside(keep_sending, measure));
    broker.json(&["throttle", "-t", "braked", "--per-second", "5000"]);
    broker.json(&["resume", "-t", "braked"]);
    let released = || (broker.levels().brakes[0].lane.released, wall_time());
    let (before, lateness, after) = (released(), measure(), released());
    let rate = (after.0 - before.0) as f64 / after.1.since(before.1).as_secs_f64();
    println!("  while a throttle of 5,000 releases {rate:.0}/s: {lateness}");
}

/// Each crowd arrives while the messages fall due.
pub fn crowd() {
    let case = |name: &str, files: &str, gather: &(dyn Fn(&Broker) -> Box<dyn Any + Send> + Sync)| {
        let mut broker = default_settings(crowd::SETTINGS);
        broker.set_ulimits(&[&format!("-d {}", MEMORY_CAP_MIB << 10), files]);
        broker.up();
        std::thread::scope(|scope| {
            let crowd = scope.spawn(|| {
                sleep(Duration::from_secs(1));
                gather(&broker)
            });
            let lateness = lateness(&broker, DelayPlan::Level(1), 5);
            let memory = host::anonymous_mebibytes(&[broker.pid(Role::Ingest).unwrap()]);
            println!("  {name:38} {lateness}; ingest has {memory:.0} MiB");
            drop(crowd.join());
        });
        assert_eq!(broker.counter(Role::Ingest, Counter::Starts), 1);
    };
    case("5,000 idle connections:", "-n 8192", &|broker| Box::new(crowd::connect(broker, 5000, b"")));
    case("5,000 that send most of a frame:", "-n 8192", &|broker| Box::new(crowd::half_senders(broker)));
    case("200 that pull and never read:", "-n 8192", &|broker| Box::new(crowd::deaf_readers(broker, 200)));
    case("5,000, with 512 open files allowed:", "-n 512", &|broker| {
        Box::new(crowd::connect(broker, 5000, b""))
    });
}
