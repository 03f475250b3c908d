//! From a kill of the whole broker under load to the next release at a consumer.

use std::time::{Duration, Instant};

use duemq_client::bench::{ClosedLoopLoad, DelayPlan};
use duemq_client::{Client, OutgoingMessage};
use duemq_remoting::frame::Kind;

use crate::host::median;
use crate::load::{BODY, FILL, beside, default_broker, flood};

use crate::support::messages::{delay, read, send};

pub fn run() {
    let mut broker = default_broker("");
    let address = broker.address();
    for pending in [1_000_000, 10_000_000] {
        let most = pending - broker.pending();
        flood(&broker, "pending", ClosedLoopLoad { delay: DelayPlan::Level(18), max_messages: most, ..FILL });
        let mut restart = |round: u32| {
            let topic = format!("probe-{pending}-{round}");
            let (mut load, properties) = (Client::connect(address).unwrap(), delay(1));
            let keep_sending = || {
                let send = OutgoingMessage {
                    topic: "load",
                    properties: &properties,
                    body: &BODY,
                    ..OutgoingMessage::default()
                };
                for _ in 0..20 {
                    load.post_send(Kind::OneWay, &send);
                }
                let _ = load.flush();
                std::thread::sleep(Duration::from_millis(1));
            };
            send(&mut broker.client(), &topic, 1, "x").unwrap();
            beside(keep_sending, || {
                std::thread::sleep(Duration::from_millis(800));
                broker.crash();
            });
            // By now the probe is due, so what is timed is the broker alone.
            std::thread::sleep(Duration::from_millis(300));
            let started = Instant::now();
            broker.up();
            read(&mut broker.client(), &topic, 0, 1);
            started.elapsed().as_secs_f64() * 1000.0
        };
        let times: Vec<_> = (0..5).map(&mut restart).collect();
        let worst = times.iter().copied().fold(0.0, f64::max);
        println!("  {pending:8} pending: median {:.0} ms, worst {worst:.0} ms, of 5", median(times));
    }
}
