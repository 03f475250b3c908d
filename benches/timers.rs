//! Very many timers: spread over a month, and all in one millisecond.

use std::thread::sleep;
use std::time::{Duration, Instant};

use duemq::units::Time;
use duemq::wire::client::{Pull, succeeded};

use crate::host;
use crate::lateness::Lateness;
use crate::load::{Delay, Load, beside};
use crate::speed::{default_broker, processes};
use crate::support::DEADLINE;
use crate::support::broker::Broker;
use crate::support::messages::pull;

pub const FILL: Load = Load {
    connections: 2,
    in_flight: 512,
    delay: Delay::Month,
    body_len: 100,
    most: 0,
    duration: Duration::from_secs(600),
};

pub fn many() {
    let (full, empty) = (default_broker(""), default_broker(""));
    let (its_processes, mut peak) = (processes(&full), 0.0_f64);
    let mut watch = || {
        peak = peak.max(host::anonymous_mebibytes(&its_processes));
        sleep(Duration::from_millis(50));
    };
    let filled = beside(&mut watch, || Load { most: 10_000_000, ..FILL }.run(full.address(), "month"));
    println!("  10 million timers parked at {filled:.0}/s");
    let load = Load { connections: 4, in_flight: 16, body_len: 1024, most: 100_000, ..FILL };
    let rates: Vec<_> =
        (0..7).map(|_| [&empty, &full].map(|broker| load.run(broker.address(), "month"))).collect();
    let [few, many] = [0, 1].map(|broker| host::median(rates.iter().map(|rates| rates[broker]).collect()));
    println!("  sends/s: {many:.0}, against {few:.0} on a new broker, ratio {:.2}", many / few);
    println!("  a level:                    {}", Lateness::measure(full.address(), 1..=1, 5));
    println!("  timers due before them all: {}", Lateness::of_timers(full.address(), 5));
    let started = Instant::now();
    beside(&mut watch, || assert_eq!(full.json(&["pending"]).len(), 50));
    println!("  the first page of `duemq pending`: {} ms", started.elapsed().as_millis());
    let memory = host::anonymous_mebibytes(&its_processes);
    println!("  anonymous memory: {memory:.0} MiB, and at most {:.0} MiB", peak.max(memory));
}

pub fn burst() {
    const COUNT: u64 = 1_000_000;
    for pulls in [false, true] {
        let broker = default_broker("");
        let due = Time::from_millis(Time::now().millis() + 15_000);
        Load { delay: Delay::At(due), most: COUNT, ..FILL }.run(broker.address(), "burst");
        assert!(due.since(Time::now()) > Duration::from_secs(2), "parking took too long");
        sleep(due.since(Time::now()) - Duration::from_secs(2));
        let (done, levels) = std::thread::scope(|scope| {
            let levels = scope.spawn(|| Lateness::measure(broker.address(), 1..=1, 4));
            (read_to_the_end(&broker, COUNT / 4, pulls), levels.join().unwrap())
        });
        let what = if pulls { "are at one consumer" } else { "can be pulled" };
        println!(
            "  a million {what} after {} ms; a level meanwhile: {}",
            done.since(due).as_millis(),
            levels.due_between(due..done)
        );
    }
}

/// Waits for the last message of each queue, and with `all`, pulls every one on the way.
fn read_to_the_end(broker: &Broker, per_queue: u64, all: bool) -> Time {
    let (mut client, mut next) = (broker.client(), [0; 4]);
    while next != [per_queue; 4] {
        let queues = (0..4).filter(|&queue| next[usize::from(queue)] < per_queue);
        let post = |queue: u16| {
            let offset = next[usize::from(queue)];
            (
                queue,
                client.post_pull(&Pull {
                    queue,
                    hold: DEADLINE / 4,
                    most: if all { 128 } else { 1 },
                    ..pull("burst", offset)
                }),
            )
        };
        for (queue, opaque) in queues.map(post).collect::<Vec<_>>() {
            let reply = succeeded(client.reply_to(opaque).unwrap()).unwrap();
            let (read, end): (u64, u64) =
                (reply.number("nextBeginOffset").unwrap(), reply.number("maxOffset").unwrap());
            next[usize::from(queue)] = if all { read } else { end };
        }
        if !all {
            sleep(Duration::from_millis(2));
        }
    }
    Time::now()
}
