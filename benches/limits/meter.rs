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
use crate::support::requests::round_trip;
use crate::support::wait_until;

/// A turn of ingest's event loop should be shorter than this.
const TARGET_MILLIS: f64 = 20.0;
/// Ingest forgets a turn after a minute or two, so its counters are read this often.
const READ_INTERVAL: Duration = Duration::from_secs(10);
/// A retention time of 3.6 seconds.
pub const BRIEF_RETENTION: &str = "fileReservedTime=0.001";

/// Starts a broker that removes nothing until `deleteWhen` is changed, and whose processes may stay frozen.
pub fn start(settings: &str) -> Broker {
    let hour = jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::system()).hour();
    let far_hour = (hour + 12) % 24;
    default_broker(&format!(
        "deleteWhen={far_hour:02}\ndiskMaxUsedSpaceRatio=100\nwatchdogSeconds=600\n{settings}"
    ))
}

/// A value that changes whenever the whole state is written to the log, inside a segment or at the start of
/// one.
#[derive(PartialEq)]
struct SnapshotMark {
    hint: Option<Vec<u8>>,
    last_segment: Option<SegmentName>,
}

fn snapshot_mark(broker: &Broker) -> SnapshotMark {
    let layout = broker.config().store;
    SnapshotMark {
        hint: fs::read(layout.snapshot_hint()).ok(),
        last_segment: SegmentName::list(&FileSystem, layout.log()).unwrap().pop(),
    }
}

/// Runs `work`, and prints ingest's longest turn during that and the tick after it.
pub fn measure<T>(broker: &Broker, what: &str, work: impl FnOnce() -> T) -> T {
    let counters = &broker.runtime().watch(Role::Ingest).unwrap();
    for counter in [Counter::LONGEST_TURN, Counter::LONGEST_TURN_CPU].into_iter().flatten() {
        counters.set(counter, 0);
    }
    // Each figure has two counters, for the present minute and for the one before.
    let millis_of =
        |[present, previous]: [Counter; 2]| counters.get(present).max(counters.get(previous)) as f64 / 1000.0;
    let mark = snapshot_mark(broker);
    let (stop, stopped) = channel::<()>();
    let watch = move || {
        let mut wall = 0.0_f64;
        let mut cpu = 0.0_f64;
        loop {
            let is_over = stopped.recv_timeout(READ_INTERVAL) != Err(RecvTimeoutError::Timeout);
            wall = wall.max(millis_of(Counter::LONGEST_TURN));
            cpu = cpu.max(millis_of(Counter::LONGEST_TURN_CPU));
            if is_over {
                return (wall, cpu);
            }
        }
    };
    std::thread::scope(|scope| {
        let watcher = scope.spawn(watch);
        let result = work();
        std::thread::sleep(Watchdog::INTERVAL);
        round_trip(&mut broker.client());
        drop(stop);
        let (wall, cpu) = watcher.join().unwrap();
        let verdict = if wall < TARGET_MILLIS { "" } else { "  MISSED" };
        let note = if snapshot_mark(broker) == mark { "" } else { " (the state was written)" };
        println!("  {wall:6.1} ms, {cpu:6.1} ms of CPU  {what}{note}{verdict}");
        result
    })
}

/// Changes settings of the running broker.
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
