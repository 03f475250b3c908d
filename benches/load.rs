//! Brokers with their default settings, and short ways to put load on them. Any fault ends the benchmark.

use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use duemq_client::bench::{Arrivals, BenchTarget, ClosedLoopLoad, DelayPlan, OpenLoopLoad, Workload};
use duemq_model::levels::LevelTable;

use crate::support::broker::Broker;

/// The body that a message has unless a benchmark says otherwise.
pub const BODY: [u8; 1024] = [b'x'; 1024];
/// The queues of each topic that a load goes to.
pub const QUEUES: u16 = 4;

/// The load of the headline figures, on a level that is not due for hours.
pub const HEADLINE: ClosedLoopLoad = ClosedLoopLoad {
    connections: 4,
    in_flight: 16,
    delay: DelayPlan::Level(18),
    body_len: BODY.len(),
    max_messages: 500_000,
    duration: Duration::from_secs(60),
};

pub const ONE_SECOND_TIMER: DelayPlan = DelayPlan::Timer(Duration::from_secs(1));

/// The load that fills a store with `count` small messages as fast as possible.
pub fn filling(delay: DelayPlan, count: u64) -> ClosedLoopLoad {
    ClosedLoopLoad {
        connections: 2,
        in_flight: 512,
        delay,
        body_len: 100,
        max_messages: count,
        duration: Duration::from_secs(600),
    }
}

/// The load that sends at a fixed rate.
pub fn steady(per_second: u32, delay: DelayPlan, seconds: u64) -> OpenLoopLoad {
    OpenLoopLoad { per_second, duration: Duration::from_secs(seconds), delay, body_len: BODY.len() }
}

/// Prepares a broker that has duemq's defaults and not those of the tests, apart from `settings`.
pub fn prepare_default_broker(settings: &str) -> Broker {
    let levels = LevelTable::default();
    Broker::prepare(&format!("messageDelayLevel={levels}\nmappedFileSizeCommitLog=1G\n{settings}"))
}

/// Prepares such a broker, and starts it.
pub fn default_broker(settings: &str) -> Broker {
    let mut broker = prepare_default_broker(settings);
    broker.up();
    broker
}

/// A workload of one new topic.
pub fn new_workload(broker: SocketAddr) -> Workload {
    Workload::new(&BenchTarget::at(broker), 1, QUEUES).unwrap()
}

/// Runs a load on the topic of this name, and returns the sends a second.
pub fn send_load(broker: &Broker, topic: &str, load: ClosedLoopLoad) -> f64 {
    let target = BenchTarget::at(broker.address());
    let workload = Workload::with_topics(&target, vec![topic.into()], QUEUES).unwrap();
    load.send(&workload).unwrap().per_second()
}

/// Measures the lateness of 1,000 messages a second.
pub fn lateness(broker: &Broker, delay: DelayPlan, seconds: u64) -> Arrivals {
    let (_, arrivals) = steady(1000, delay, seconds).measure(&new_workload(broker.address())).unwrap();
    faultless(arrivals)
}

/// Panics if any message was early, missing or repeated.
#[track_caller]
pub fn faultless(arrivals: Arrivals) -> Arrivals {
    assert!(arrivals.faults.is_none(), "{}", arrivals.faults);
    arrivals
}

/// Calls `background` again and again on another thread, for as long as `foreground` runs.
pub fn beside<T>(mut background: impl FnMut() + Send, foreground: impl FnOnce() -> T) -> T {
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                background();
            }
        });
        // The scope waits for the other thread, so that has to be stopped after a panic too.
        let outcome = catch_unwind(AssertUnwindSafe(foreground));
        is_done.store(true, Ordering::Relaxed);
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    })
}
