//! How long the diagnosis takes on a store of ten million messages.

use duemq_client::bench::DelayPlan;

use crate::host;
use crate::load::{default_broker, filling, send_load};
use crate::statistics::{max, millis_of};
use crate::support::messages::{read, send_with};

const MESSAGES: u64 = 10_000_000;
const ROUNDS: u64 = 5;
/// The time depends on how far the last snapshot lies back, so this many more are sent before each round.
const MESSAGES_PER_ROUND: u64 = 100_000;

pub fn run() {
    let mut broker = default_broker("");
    let id = send_with(&mut broker.client(), "orders", &[("DELAY", "1"), ("KEYS", "first")], "").unwrap();
    read(&mut broker.client(), "orders", 0, 1);
    send_load(&broker, "orders", filling(DelayPlan::Month, MESSAGES - ROUNDS * MESSAGES_PER_ROUND));

    let why_by_key = ["why", "-t", "orders", "--key", "first"];
    let [mut why, mut doctor, mut metrics, mut forecast] = [const { Vec::new() }; 4];
    for _ in 0..ROUNDS {
        send_load(&broker, "orders", filling(DelayPlan::Month, MESSAGES_PER_ROUND));
        for command in [&["why", &id][..], &why_by_key, &["why", "unknown"]] {
            why.push(millis_of(|| broker.json(command)));
        }
        doctor.push(millis_of(|| broker.doctor()));
        metrics.push(millis_of(|| assert_eq!(broker.metric("duemq_store_readable"), Some(1.0))));
        forecast.push(millis_of(|| assert_eq!(broker.http("GET /api/forecast", "").0, 200)));
    }
    println!(
        "  worst of {ROUNDS}: why {:.0} ms, doctor {:.0} ms, /metrics {:.0} ms, the forecast {:.0} ms",
        max(&why),
        max(&doctor),
        max(&metrics),
        max(&forecast)
    );

    broker.stop();
    let cached = millis_of(|| broker.json(&why_by_key));
    host::evict(&broker.store());
    let cold = millis_of(|| broker.json(&why_by_key));
    println!("  why on the stopped store: {cached:.0} ms, and {cold:.0} ms with nothing cached");
}
