//! Chaos runs: clients send, cancel and consume while a broker suffers faults, and then its promises are
//! checked.
//!
//! [`record`] runs the clients beside any faults, and [`judge`] checks what they saw. [`Chaos`] does both for
//! the faults of a single broker. The seed fixes the order of faults, not their timing.

mod canceller;
mod connection;
mod consumer;
mod faults;
mod history;
mod producer;
mod promises;

use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::scope;
use std::time::Duration;

use crossbeam::channel::unbounded;
use duemq_client::Client;
use duemq_model::admin::{BrakeSet, LevelsReport, SetBrake};
use duemq_model::units::Time;
use duemq_remoting::codes::request;

pub use faults::Chaos;
pub use history::History;

use super::broker::Broker;
use super::wait_until;
use canceller::Canceller;
use connection::Destination;
use producer::Producer;

const TOPIC: &str = "chaos";
const QUEUES: u16 = 4;
const PRODUCERS: u64 = 3;

/// Sets a flag when it is dropped, so that the clients also finish when a check panics.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Runs clients against the broker at `address` during `make_faults`, and then until nothing is pending.
/// `make_faults` returns the times of its power cuts.
pub fn record(address: SocketAddr, seed: u64, make_faults: impl FnOnce() -> Vec<Time>) -> History {
    println!("chaos with DUEMQ_SEED={seed}");
    let client = || Client::connect(address).unwrap();
    client().update_topic(TOPIC, QUEUES, 6).unwrap();
    // A throttle that holds nothing back keeps the scheduler of the topic's brake among the processes.
    let throttle = SetBrake::Throttle { topic: TOPIC.into(), per_second: 100_000 };
    client().call_json::<BrakeSet>(request::BRAKE, &throttle).unwrap();

    let faults_are_over = &AtomicBool::new(false);
    let all_is_released = &AtomicBool::new(false);
    let destination = &Destination { address, is_abandoned: AtomicBool::new(false) };
    scope(|scope| {
        let _stop_reconnecting = SetOnDrop(&destination.is_abandoned);
        let stop_producers = SetOnDrop(faults_are_over);
        let stop_consumer = SetOnDrop(all_is_released);
        let (nominate, candidates) = unbounded();
        let mut producers = Vec::new();
        for id in 0..PRODUCERS {
            let producer = Producer::new(seed, id, nominate.clone());
            producers.push(scope.spawn(move || producer.run(destination, faults_are_over)));
        }
        // The canceller finishes when the last producer has dropped its end of the channel.
        drop(nominate);
        let canceller = scope.spawn(move || Canceller::new(seed, candidates).run(destination));
        let consumer = scope.spawn(move || consumer::consume(destination, all_is_released));

        let power_cuts = make_faults();

        drop(stop_producers);
        let sent = producers.into_iter().flat_map(|producer| producer.join().unwrap()).collect();
        let changes = canceller.join().unwrap();
        wait_until("every message to be released", || {
            client().call_json::<LevelsReport>(request::LEVELS, &()).is_ok_and(|levels| levels.pending() == 0)
        });
        drop(stop_consumer);
        let consumed = consumer.join().unwrap();
        let stored = (0..QUEUES).flat_map(|queue| consumer::read_whole_queue(&mut client(), queue)).collect();
        History { sent, consumed, stored, power_cuts, changes, clock_error: Duration::ZERO }
    })
}

/// Checks the promises against `history`, and the store against itself.
/// For a broken promise it also prints the message's records from the log.
pub fn judge(history: &History, broker: &Broker) {
    let config = broker.config();
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| promises::check(history, &config))) {
        // The text of a broken promise starts with its message's key.
        let key = panic.downcast_ref::<String>().and_then(|text| text.split(' ').next()).unwrap_or_default();
        let records = broker.run(&["dump", "--key", key], b"").stdout;
        eprintln!("{}Power cuts: {:?}", String::from_utf8_lossy(&records), history.power_cuts);
        resume_unwind(panic);
    }
    broker.json(&["verify"]);
}
