//! What a send-once key costs a send, in a store that has ten million of them.

use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use duemq_client::{Client, OutgoingMessage};
use duemq_model::link::Role;
use duemq_remoting::frame::Kind;
use nix::sys::signal::Signal;

use crate::host;
use crate::load::{BODY, default_broker};
use crate::statistics::median;
use crate::support::broker::Broker;
use crate::support::messages::{await_success, flood_with, join};

const TOPIC: &str = "orders";
const CONNECTIONS: usize = 4;
const IN_FLIGHT_EACH: usize = 16;
const SENDS_EACH: usize = 25_000;
const ROUNDS: usize = 5;
/// Long enough for a new ingest to read its filter.
const SETTLING_TIME: Duration = Duration::from_secs(5);

pub fn run() {
    let old_keys = if crate::is_quick() { SENDS_EACH * CONNECTIONS } else { 10_000_000 };
    for flush in ["ASYNC_FLUSH", "SYNC_FLUSH"] {
        let broker = default_broker(&format!("flushDiskType={flush}"));
        flood_with(&mut broker.client(), TOPIC, old_keys, 1, |number| {
            join(&[("DELAY", "18"), ("DUEMQ_DEDUP_KEY", &format!("old-{number}"))])
        });
        broker.restart_role(Role::Ingest, Signal::SIGTERM);
        sleep(SETTLING_TIME);
        let memory = host::anonymous_mebibytes(&[broker.pid(Role::Ingest).unwrap()]);

        let mut plain = Vec::new();
        let mut new = Vec::new();
        for round in 0..ROUNDS {
            plain.push(sends_per_second(&broker, "note", &format!("plain{round}")));
            new.push(sends_per_second(&broker, "DUEMQ_DEDUP_KEY", &format!("new{round}")));
        }
        let repeats = sends_per_second(&broker, "DUEMQ_DEDUP_KEY", "old");
        assert_eq!(broker.pending() as usize, old_keys + 2 * ROUNDS * CONNECTIONS * SENDS_EACH);
        let (plain, new) = (median(&plain), median(&new));
        println!(
            "  {flush}, {old_keys} keys: {plain:.0} plain sends/s, {new:.0} with a new key ({:.0}%), \
             {repeats:.0} repeats/s; ingest has {memory:.0} MiB",
            100.0 * new / plain
        );
    }
}

/// Each message has `property`, with a value of its own that starts with `prefix`.
fn sends_per_second(broker: &Broker, property: &str, prefix: &str) -> f64 {
    host::settle(&broker.processes());
    let started = Instant::now();
    scope(|scope| {
        for connection in 0..CONNECTIONS {
            let values =
                (0..SENDS_EACH).map(move |number| format!("{prefix}-{}", connection * SENDS_EACH + number));
            scope.spawn(move || send_all(&mut broker.client(), property, values));
        }
    });
    (CONNECTIONS * SENDS_EACH) as f64 / started.elapsed().as_secs_f64()
}

fn send_all(client: &mut Client, property: &str, values: impl Iterator<Item = String>) {
    for (number, value) in values.enumerate() {
        if number >= IN_FLIGHT_EACH {
            await_success(client);
        }
        let properties = &join(&[("DELAY", "18"), (property, &value)]);
        client.post_send(
            Kind::Request,
            &OutgoingMessage { topic: TOPIC, properties, body: &BODY, ..Default::default() },
        );
    }
    for _ in 0..IN_FLIGHT_EACH {
        await_success(client);
    }
}
