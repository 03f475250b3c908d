//! Reads ingest's longest turn while something is done, and sets off the jobs that any state can meet.

use std::fs;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use duemq_host::process::Watchdog;
use duemq_host::storage::FileSystem;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_remoting::codes::request;
use duemq_store::log::SegmentName;

use crate::load::default_broker;
use crate::support::broker::Broker;
use crate::support::messages::{flood, send};
use crate::support::wait_until;

const TARGET_MILLIS: f64 = 20.0;
/// 3.6 seconds.
pub const BRIEF_RETENTION: &str = "fileReservedTime=0.001";

/// It removes nothing until `deleteWhen` is changed, and lets a process be frozen.
pub fn start(settings: &str) -> Broker {
    let hour = jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::system()).hour();
    let far_hour = (hour + 12) % 24;
    default_broker(&format!(
        "deleteWhen={far_hour:02}\ndiskMaxUsedSpaceRatio=100\nwatchdogSeconds=600\n{settings}"
    ))
}

/// It changes whenever the whole state is written to the log, inside a segment or at the start of one.
fn snapshot_mark(broker: &Broker) -> (Option<Vec<u8>>, Option<SegmentName>) {
    let layout = broker.config().store;
    (fs::read(layout.snapshot_hint()).ok(), SegmentName::list(&FileSystem, layout.log()).unwrap().pop())
}

/// Prints the longest turn during `work` and the tick after it.
pub fn measure<T>(broker: &Broker, what: &str, work: impl FnOnce() -> T) -> T {
    let counters = &broker.runtime().watch(Role::Ingest).unwrap();
    let kinds = [Counter::LONGEST_TURN, Counter::LONGEST_TURN_CPU];
    for counter in kinds.into_iter().flatten() {
        counters.set(counter, 0);
    }
    let mark = snapshot_mark(broker);
    let (stop, stopped) = channel::<()>();
    // Ingest forgets a turn after a minute or two, so they are read all along.
    let watch = move || {
        let mut longest = [0; 2];
        let mut is_running = true;
        while is_running {
            is_running = stopped.recv_timeout(Duration::from_secs(10)) == Err(RecvTimeoutError::Timeout);
            for (longest, [present, previous]) in longest.iter_mut().zip(kinds) {
                *longest = counters.get(present).max(counters.get(previous)).max(*longest);
            }
        }
        longest.map(|micros| micros as f64 / 1000.0)
    };
    std::thread::scope(|scope| {
        let watcher = scope.spawn(watch);
        let result = work();
        std::thread::sleep(Watchdog::INTERVAL);
        // An answer shows that the turns before it have ended.
        broker.client().call(request::CLUSTER, &[], &[]).unwrap();
        drop(stop);
        let [wall, cpu] = watcher.join().unwrap();
        let verdict = if wall < TARGET_MILLIS { "" } else { "  MISSED" };
        let note = if snapshot_mark(broker) == mark { "" } else { " (the state was written)" };
        println!("  {wall:6.1} ms, {cpu:6.1} ms of CPU  {what}{note}{verdict}");
        result
    })
}

pub fn configure(broker: &Broker, settings: &str) {
    broker.client().call(request::UPDATE_CONFIG, &[], settings.as_bytes()).unwrap();
}

/// Sends to `topic` until the state has been written inside a segment, and then at the start of a new one.
pub fn snapshot_and_roll(broker: &Broker, topic: &str, state: &str) {
    let client = &mut broker.client();
    measure(broker, &format!("a snapshot of {state}"), || {
        let before = snapshot_mark(broker);
        wait_until("a snapshot", || {
            flood(client, topic, 0, 256, 64 << 10);
            snapshot_mark(broker) != before
        });
    });
    send(client, topic, 0, "").unwrap();
    measure(broker, &format!("a new segment with {state}"), || {
        let before = snapshot_mark(broker);
        // A segment is closed when it has been in use for a quarter of that time.
        configure(broker, BRIEF_RETENTION);
        wait_until("a new segment", || snapshot_mark(broker) != before);
        configure(broker, "fileReservedTime=72");
    });
}
