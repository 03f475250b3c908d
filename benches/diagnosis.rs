//! How long the diagnosis takes on a store of ten million.

use std::time::Instant;

use duemq_client::bench::ClosedLoopLoad;

use crate::host;
use crate::load::{FILL, default_broker, flood};
use crate::support::broker::Broker;
use crate::support::messages::{read, send_with};

const ROUNDS: usize = 5;

pub fn run() {
    let mut broker = default_broker("");
    let id = &send_with(&mut broker.client(), "orders", &[("DELAY", "1"), ("KEYS", "first")], "").unwrap();
    read(&mut broker.client(), "orders", 0, 1);
    flood(&broker, "orders", ClosedLoopLoad { max_messages: 10_000_000 - 100_000 * ROUNDS as u64, ..FILL });
    let whys = [&["why", id][..], &["why", "-t", "orders", "--key", "first"], &["why", "unknown"]];
    let mut worst = [0; 4];
    // The time depends on how far the last snapshot lies back, so more is sent between the rounds.
    for _ in 0..ROUNDS {
        flood(&broker, "orders", ClosedLoopLoad { max_messages: 100_000, ..FILL });
        let times = [
            whys.map(|why| millis(|| broker.json(why))).into_iter().max().unwrap(),
            millis(|| broker.doctor()),
            millis(|| assert_eq!(broker.metric("duemq_store_readable"), Some(1.0))),
            millis(|| assert_eq!(broker.http("GET /api/forecast", "").0, 200)),
        ];
        worst = std::array::from_fn(|slot| times[slot].max(worst[slot]));
    }
    let [why, doctor, metrics, forecast] = worst;
    println!(
        "  worst of {ROUNDS}: why {why} ms, doctor {doctor} ms, /metrics {metrics} ms, the forecast {forecast} ms"
    );
    broker.stop();
    let time = |broker: &Broker| millis(|| broker.json(whys[1]));
    let stopped = time(&broker);
    host::evict(&broker.store());
    println!("  why on the stopped store: {stopped} ms, and {} ms with nothing cached", time(&broker));
}

fn millis<T>(work: impl FnOnce() -> T) -> u128 {
    let started = Instant::now();
    work();
    started.elapsed().as_millis()
}
