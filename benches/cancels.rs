//! Cancelling by key, as a shop does, and changing very many messages with one command.

use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use duemq_client::bench::DelayPlan;
use duemq_client::{Client, OutgoingMessage};
use duemq_model::link::Role;
use duemq_remoting::frame::Kind;
use nix::sys::signal::Signal;

use crate::host;
use crate::load::{BODY, default_broker, filling, send_load};
use crate::statistics::{median, millis_of};
use crate::support::broker::Broker;
use crate::support::messages::{await_success, flood_with, join};

const TOPIC: &str = "orders";
/// The messages that are parked first, and later cancelled one at a time.
const OLD_KEYS: usize = 2000;
const SHOP_LEVEL: usize = 16;
const SHOP_CONNECTIONS: usize = 4;
const ORDERS_PER_CONNECTION: usize = 25_000;
/// An order is paid when so many later ones have been placed.
const PAYMENT_LAG: usize = 1000;
const IN_FLIGHT_MAX: usize = 16;

/// Times single cancels and a shop's mix of sends and cancels, in a small store and in a large one.
pub fn by_key() {
    for pending in [10_000, 10_000_000] {
        let broker = default_broker("");
        flood_with(&mut broker.client(), TOPIC, OLD_KEYS, 100, |number| {
            join(&[("DELAY", "18"), ("KEYS", &format!("old-{number}"))])
        });
        send_load(&broker, TOPIC, filling(DelayPlan::Month, pending - OLD_KEYS as u64));
        // After a restart, the old keys have to be found on the disk at both sizes.
        broker.restart_role(Role::Ingest, Signal::SIGTERM);
        sleep(Duration::from_secs(6));

        let client = &mut broker.client();
        let cpu_before = host::cpu_time(&broker.processes());
        let time_cancel = |number| {
            millis_of(|| {
                post_cancel(client, &format!("old-{number}"));
                await_success(client);
            })
        };
        let times: Vec<_> = (0..OLD_KEYS).map(time_cancel).collect();
        let cpu_micros = (host::cpu_time(&broker.processes()) - cpu_before).as_micros() / OLD_KEYS as u128;
        println!(
            "  {pending:8} pending: one cancel takes {:.2} ms and {cpu_micros} µs of CPU; \
             {:.0} orders/s, nine in ten cancelled",
            median(&times),
            run_shop(&broker)
        );
    }
}

/// Returns the orders a second.
pub fn run_shop(broker: &Broker) -> f64 {
    let started = Instant::now();
    let pending = || broker.levels().levels[SHOP_LEVEL - 1].lane.pending;
    let pending_before = pending();
    // The keys of each run are new.
    let run = fastrand::u32(..);
    scope(|scope| {
        for connection in 0..SHOP_CONNECTIONS {
            scope.spawn(move || place_and_pay_orders(&mut broker.client(), &format!("{run:x}-{connection}")));
        }
    });
    let orders = SHOP_CONNECTIONS * ORDERS_PER_CONNECTION;
    assert_eq!(pending() - pending_before, orders as u64 / 10);
    orders as f64 / started.elapsed().as_secs_f64()
}

/// Each order parks a timeout. Nine in ten are paid, which cancels that.
fn place_and_pay_orders(client: &mut Client, prefix: &str) {
    let mut in_flight = 0;
    for number in 0..ORDERS_PER_CONNECTION + PAYMENT_LAG {
        if number < ORDERS_PER_CONNECTION {
            post(
                client,
                &[("DELAY", &SHOP_LEVEL.to_string()), ("KEYS", &format!("{prefix}-{number}"))],
                &BODY,
            );
            in_flight += 1;
        }
        if number >= PAYMENT_LAG && number % 10 != 0 {
            post_cancel(client, &format!("{prefix}-{}", number - PAYMENT_LAG));
            in_flight += 1;
        }
        while in_flight >= IN_FLIGHT_MAX {
            await_success(client);
            in_flight -= 1;
        }
    }
    for _ in 0..in_flight {
        await_success(client);
    }
}

fn post_cancel(client: &mut Client, key: &str) {
    post(client, &[("DUEMQ_CANCEL_KEY", key)], b"paid");
}

/// Posts a message that also has an id, as a stock client's does.
fn post(client: &mut Client, properties: &[(&str, &str)], body: &[u8]) {
    let id = format!("{:032X}", fastrand::u128(..));
    let properties = &join(&[properties, &[("UNIQ_KEY", &id)]].concat());
    client
        .post_send(Kind::Request, &OutgoingMessage { topic: TOPIC, properties, body, ..Default::default() });
}

/// Times `duemq reschedule` and `duemq cancel` on half a million messages.
pub fn in_bulk() {
    let broker = default_broker("");
    send_load(&broker, TOPIC, filling(DelayPlan::Level(18), 500_000));
    for command in [
        &["reschedule", "--level", "18", "--shift", "-1h"][..],
        &["reschedule", "--sent-after", "-1h", "--shift", "5m"],
        &["cancel"],
    ] {
        let started = Instant::now();
        let report = broker.json(&[command, &["-t", TOPIC, "--yes"]].concat());
        assert_eq!(report[0]["count"], 500_000);
        println!("  {} of 500,000: {:.1} s", command.join(" "), started.elapsed().as_secs_f64());
    }
}
