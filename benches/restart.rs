//! From a kill of the whole broker under load to the next release at a consumer.

use std::thread::sleep;
use std::time::Duration;

use duemq_client::OutgoingMessage;
use duemq_client::bench::DelayPlan;
use duemq_remoting::frame::Kind;

use crate::load::{BODY, beside, default_broker, filling, send_load};
use crate::statistics::{max, median, millis_of};
use crate::support::broker::Broker;
use crate::support::messages::{delay, read, send};

const ROUNDS: usize = 5;

pub fn run() {
    let mut broker = default_broker("");
    for pending in [1_000_000, 10_000_000] {
        send_load(&broker, "pending", filling(DelayPlan::Level(18), pending - broker.pending()));
        let time_round = |round| restart_millis(&mut broker, &format!("probe-{pending}-{round}"));
        let times: Vec<_> = (0..ROUNDS).map(time_round).collect();
        println!(
            "  {pending:8} pending: median {:.0} ms, worst {:.0} ms, of {ROUNDS}",
            median(&times),
            max(&times)
        );
    }
}

/// Kills the broker under load, and times its start until a message in `probe_topic` has arrived.
fn restart_millis(broker: &mut Broker, probe_topic: &str) -> f64 {
    let mut producer = broker.client();
    let properties = &delay(1);
    let message = OutgoingMessage { topic: "load", properties, body: &BODY, ..Default::default() };
    let keep_sending = || {
        for _ in 0..20 {
            producer.post_send(Kind::OneWay, &message);
        }
        let _ = producer.flush();
        sleep(Duration::from_millis(1));
    };
    send(&mut broker.client(), probe_topic, 1, "x").unwrap();
    beside(keep_sending, || {
        sleep(Duration::from_millis(800));
        broker.crash();
    });
    // After this the probe is due, so what is timed is the broker alone.
    sleep(Duration::from_millis(300));
    millis_of(|| {
        broker.up();
        read(&mut broker.client(), probe_topic, 0, 1)
    })
}
