//! Short ways to put load on a broker. Any fault ends the benchmark.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use duemq_client::bench::{Arrivals, BenchTarget, ClosedLoopLoad, DelayPlan, OpenLoopLoad, Workload};
use duemq_model::levels::LevelTable;

use crate::support::broker::Broker;

pub const BODY: [u8; 1024] = [b'x'; 1024];

/// The load of the headline figures, on a level that is not due for hours.
pub const MANY: ClosedLoopLoad = ClosedLoopLoad {
    connections: 4,
    in_flight: 16,
    delay: DelayPlan::Level(18),
    body_len: BODY.len(),
    max_messages: 500_000,
    duration: Duration::from_secs(60),
};

/// For filling a store.
pub const FILL: ClosedLoopLoad = ClosedLoopLoad {
    connections: 2,
    in_flight: 512,
    delay: DelayPlan::Month,
    body_len: 100,
    max_messages: 0,
    duration: Duration::from_secs(600),
};

pub const ONE_SECOND_TIMER: DelayPlan = DelayPlan::Timer(Duration::from_secs(1));

/// A broker with duemq's defaults, apart from `settings`. It is not started.
pub fn default_settings(settings: &str) -> Broker {
    Broker::prepare(&format!(
        "messageDelayLevel={}\nmappedFileSizeCommitLog=1G\n{settings}",
        LevelTable::default()
    ))
}

pub fn default_broker(settings: &str) -> Broker {
    let mut broker = default_settings(settings);
    broker.up();
    broker
}

/// A new topic with four queues.
pub fn course(broker: SocketAddr) -> Workload {
    Workload::new(&BenchTarget::at(broker), 1, 4).unwrap()
}

/// Returns the sends a second.
pub fn flood(broker: &Broker, topic: &str, flood: ClosedLoopLoad) -> f64 {
    let course = Workload::with_topics(&BenchTarget::at(broker.address()), vec![topic.into()], 4).unwrap();
    flood.send(&course).unwrap().per_second()
}

pub fn timetable(per_second: u32, delay: DelayPlan, seconds: u64) -> OpenLoopLoad {
    OpenLoopLoad { per_second, duration: Duration::from_secs(seconds), delay, body_len: BODY.len() }
}

/// At 1,000 a second.
pub fn lateness(broker: &Broker, delay: DelayPlan, seconds: u64) -> Arrivals {
    faultless(timetable(1000, delay, seconds).measure(&course(broker.address())).unwrap().1)
}

#[track_caller]
pub fn faultless(arrivals: Arrivals) -> Arrivals {
    assert!(arrivals.faults.is_none(), "{}", arrivals.faults);
    arrivals
}

/// Calls `background` again and again for as long as `foreground` runs.
pub fn beside<T>(mut background: impl FnMut() + Send, foreground: impl FnOnce() -> T) -> T {
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                background();
            }
        });
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(foreground));
        done.store(true, Ordering::Relaxed);
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
