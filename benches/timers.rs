//! Very many timers: spread over a month, and all in one millisecond.

use std::thread::sleep;
use std::time::{Duration, Instant};

use duemq_client::bench::{ClosedLoopLoad, DelayPlan};
use duemq_host::clock::wall_time;
use duemq_model::units::Time;

use crate::host;
use crate::load::{FILL, MANY, ONE_SECOND_TIMER, beside, course, default_broker, faultless, flood, lateness};

pub fn many() {
    let (full, empty) = (default_broker(""), default_broker(""));
    let (its_processes, mut peak) = (full.processes(), 0.0_f64);
    let mut watch = || {
        peak = peak.max(host::anonymous_mebibytes(&its_processes));
        sleep(Duration::from_millis(50));
    };
    let filled =
        beside(&mut watch, || flood(&full, "month", ClosedLoopLoad { max_messages: 10_000_000, ..FILL }));
    println!("  10 million timers parked at {filled:.0}/s");
    let load = ClosedLoopLoad { delay: DelayPlan::Month, max_messages: 100_000, ..MANY };
    let rates: Vec<_> = (0..7).map(|_| [&empty, &full].map(|broker| flood(broker, "month", load))).collect();
    let [few, many] = [0, 1].map(|broker| host::median(rates.iter().map(|rates| rates[broker]).collect()));
    println!("  sends/s: {many:.0}, against {few:.0} on a new broker, ratio {:.2}", many / few);
    println!("  a level:                    {}", lateness(&full, DelayPlan::Level(1), 5));
    println!("  timers due before them all: {}", lateness(&full, ONE_SECOND_TIMER, 5));
    let started = Instant::now();
    beside(&mut watch, || assert_eq!(full.json(&["pending"]).len(), 50));
    println!("  the first page of `duemq pending`: {} ms", started.elapsed().as_millis());
    let memory = host::anonymous_mebibytes(&its_processes);
    println!("  anonymous memory: {memory:.0} MiB, and at most {:.0} MiB", peak.max(memory));
}

pub fn burst() {
    for consumes in [false, true] {
        let broker = default_broker("");
        let (course, due) = (course(broker.address()), Time::from_millis(wall_time().millis() + 8000));
        ClosedLoopLoad { delay: DelayPlan::At(due), max_messages: 1_000_000, ..FILL }.send(&course).unwrap();
        assert!(due.since(wall_time()) > Duration::from_secs(2), "parking took too long");
        sleep(due.since(wall_time()) - Duration::from_secs(2));
        let (done, levels) = std::thread::scope(|scope| {
            let levels = scope.spawn(|| lateness(&broker, DelayPlan::Level(1), 4));
            if consumes {
                faultless(course.collect(due).unwrap());
            } else {
                course.await_release(&mut broker.client(), due).unwrap();
            }
            (wall_time(), levels.join().unwrap())
        });
        let what = if consumes { "are at one consumer" } else { "can be pulled" };
        println!(
            "  a million {what} after {} ms; a level meanwhile: {}",
            done.since(due).as_millis(),
            levels.due_between(due..done)
        );
    }
}
