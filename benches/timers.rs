//! Very many timers: spread over a month, and all in one millisecond.

use std::thread::{scope, sleep};
use std::time::Duration;

use duemq_client::bench::{ClosedLoopLoad, DelayPlan};
use duemq_host::clock::wall_time;
use duemq_model::units::Time;

use crate::host;
use crate::load::{
    HEADLINE, ONE_SECOND_TIMER, beside, default_broker, faultless, filling, lateness, new_workload, send_load,
};
use crate::statistics::{median, millis_of};

const ROUNDS: usize = 7;

/// Sends, lateness and memory with ten million timers pending.
pub fn many() {
    let full = default_broker("");
    let empty = default_broker("");
    let processes = full.processes();
    let mut peak_memory = 0.0_f64;
    let mut watch_memory = || {
        peak_memory = peak_memory.max(host::anonymous_mebibytes(&processes));
        sleep(Duration::from_millis(50));
    };
    let rate = beside(&mut watch_memory, || send_load(&full, "month", filling(DelayPlan::Month, 10_000_000)));
    println!("  10 million timers parked at {rate:.0}/s");

    let load = ClosedLoopLoad { delay: DelayPlan::Month, max_messages: 100_000, ..HEADLINE };
    let mut empty_rates = Vec::new();
    let mut full_rates = Vec::new();
    for _ in 0..ROUNDS {
        empty_rates.push(send_load(&empty, "month", load));
        full_rates.push(send_load(&full, "month", load));
    }
    let empty_rate = median(&empty_rates);
    let full_rate = median(&full_rates);
    let ratio = full_rate / empty_rate;
    println!("  sends/s: {full_rate:.0}, against {empty_rate:.0} on a new broker, ratio {ratio:.2}");
    println!("  a level:                    {}", lateness(&full, DelayPlan::Level(1), 5));
    println!("  timers due before them all: {}", lateness(&full, ONE_SECOND_TIMER, 5));

    let millis = millis_of(|| beside(&mut watch_memory, || assert_eq!(full.json(&["pending"]).len(), 50)));
    println!("  the first page of `duemq pending`: {millis:.0} ms");
    let memory = host::anonymous_mebibytes(&processes);
    println!("  anonymous memory: {memory:.0} MiB, and at most {:.0} MiB", peak_memory.max(memory));
}

/// A million timers fall due in one instant, without and with a consumer, while a level's lateness is
/// measured.
pub fn burst() {
    /// The measuring of the level starts so long before the timers are due.
    const LEAD: Duration = Duration::from_secs(2);
    for consumes in [false, true] {
        let broker = default_broker("");
        let workload = new_workload(broker.address());
        let due = Time::from_millis(wall_time().millis() + 8000);
        filling(DelayPlan::At(due), 1_000_000).send(&workload).unwrap();
        let time_left = due.since(wall_time());
        assert!(time_left > LEAD, "parking took too long");
        sleep(time_left - LEAD);
        scope(|scope| {
            let level = scope.spawn(|| lateness(&broker, DelayPlan::Level(1), 4));
            let outcome = if consumes {
                faultless(workload.collect(due).unwrap());
                "are at one consumer"
            } else {
                workload.await_release(&mut broker.client(), due).unwrap();
                "can be pulled"
            };
            let done = wall_time();
            let meanwhile = level.join().unwrap().due_between(due..done);
            let millis = done.since(due).as_millis();
            println!("  a million {outcome} after {millis} ms; a level meanwhile: {meanwhile}");
        });
    }
}
