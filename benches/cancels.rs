//! Cancelling by key, as a shop does, and changing very many messages with one command.

use std::time::{Duration, Instant};

use duemq_client::bench::{ClosedLoopLoad, DelayPlan};
use duemq_client::{Client, OutgoingMessage, succeeded};
use duemq_remoting::frame::Kind;
use nix::sys::signal::Signal;

use crate::host;
use crate::load::{BODY, FILL, default_broker, flood};
use crate::support::DEADLINE;
use crate::support::broker::Broker;
use crate::support::messages::{flood_with, join};

const ORDERS_PER_CONNECTION: usize = 25_000;
const OLD_KEYS: usize = 2000;

pub fn by_key() {
    for pending in [10_000, 10_000_000] {
        let broker = default_broker("");
        flood_with(&mut broker.client(), "orders", OLD_KEYS, 100, |number| {
            join(&[("DELAY", "18"), ("KEYS", &format!("old-{number}"))])
        });
        flood(&broker, "orders", ClosedLoopLoad { max_messages: pending - OLD_KEYS as u64, ..FILL });
        // So that the old keys are found on the disk at both sizes.
        broker.restart_role(duemq_model::link::Role::Ingest, Signal::SIGTERM);
        std::thread::sleep(Duration::from_secs(6));
        let (client, cpu) = (&mut broker.client(), host::cpu_time(&broker.processes()));
        let time_one = |number| {
            let started = Instant::now();
            post(client, &[("DUEMQ_CANCEL_KEY", &format!("old-{number}"))], b"paid");
            await_answer(client);
            started.elapsed().as_secs_f64() * 1000.0
        };
        let median = host::median((0..OLD_KEYS).map(time_one).collect());
        let cpu = (host::cpu_time(&broker.processes()) - cpu).as_micros() / OLD_KEYS as u128;
        let orders = shop(&broker);
        println!(
            "  {pending:8} pending: one cancel takes {median:.2} ms and {cpu} µs of CPU; {orders:.0} orders/s, nine in ten cancelled"
        );
    }
}

/// Each order parks a timeout, and is paid a thousand orders later. Returns the orders per second.
fn shop(broker: &Broker) -> f64 {
    const LAG: usize = 1000;
    let (started, before) = (Instant::now(), broker.pending());
    let till = |till: usize| {
        let (client, mut in_flight) = (&mut broker.client(), 0);
        for number in 0..ORDERS_PER_CONNECTION + LAG {
            if number < ORDERS_PER_CONNECTION {
                post(client, &[("DELAY", "16"), ("KEYS", &format!("{till}-{number}"))], &BODY);
                in_flight += 1;
            }
            if number >= LAG && number % 10 != 0 {
                post(client, &[("DUEMQ_CANCEL_KEY", &format!("{till}-{}", number - LAG))], b"paid");
                in_flight += 1;
            }
            while in_flight >= 16 {
                await_answer(client);
                in_flight -= 1;
            }
        }
        (0..in_flight).for_each(|_| await_answer(client));
    };
    std::thread::scope(|scope| (0..4).for_each(|number| drop(scope.spawn(move || till(number)))));
    let orders = 4 * ORDERS_PER_CONNECTION;
    assert_eq!(broker.pending() - before, orders as u64 / 10);
    orders as f64 / started.elapsed().as_secs_f64()
}

fn post(client: &mut Client, properties: &[(&str, &str)], body: &[u8]) {
    let properties = join(&[properties, &[("UNIQ_KEY", &format!("{:032X}", fastrand::u128(..)))]].concat());
    client.post_send(
        Kind::Request,
        &OutgoingMessage { topic: "orders", properties: &properties, body, ..OutgoingMessage::default() },
    );
}

fn await_answer(client: &mut Client) {
    succeeded(client.receive(DEADLINE).unwrap().expect("an answer")).unwrap();
}

pub fn mend() {
    let broker = default_broker("");
    flood(&broker, "orders", ClosedLoopLoad { delay: DelayPlan::Level(18), max_messages: 500_000, ..FILL });
    for command in [
        &["reschedule", "--level", "18", "--shift", "-1h"][..],
        &["reschedule", "--sent-after", "-1h", "--shift", "5m"],
        &["cancel"],
    ] {
        let started = Instant::now();
        assert_eq!(broker.json(&[command, &["-t", "orders", "--yes"]].concat())[0]["count"], 500_000);
        println!("  {} of 500,000: {:.1} s", command.join(" "), started.elapsed().as_secs_f64());
    }
}
