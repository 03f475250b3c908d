//! Ingest with I/O threads and many busy connections, which is when it gives those threads work.

use std::thread;

use duemq_client::{Client, Dialer, OutgoingMessage};
use duemq_model::access::Secret;
use duemq_model::link::Role;
use duemq_model::recall::RecallHandle;
use duemq_remoting::codes::result;
use duemq_remoting::frame::{Encoding, Kind};
use duemq_remoting::signature::Credentials;

use crate::support::broker::{Broker, secret_of};
use crate::support::certificates::CertificateAuthority;
use crate::support::messages::*;
use crate::support::pipeline::pipeline;
use crate::support::wait_until;

const CONNECTIONS: usize = 6;
/// RocketMQ 5.5.0's number.
const VERSION_WITH_RECALL: i16 = 513;

/// Runs `work` on as many threads as there are to be connections, each with a topic of its own.
fn on_each_connection(work: impl Fn(usize, &str) + Sync) {
    thread::scope(|scope| {
        for number in 0..CONNECTIONS {
            let work = &work;
            scope.spawn(move || work(number, &format!("topic-{number}")));
        }
    });
}

/// How often ingest's I/O threads have gone to sleep, which they do once at their start and after work.
fn sleeps_of_io_threads(broker: &Broker) -> u64 {
    let threads = std::fs::read_dir(format!("/proc/{}/task", broker.pid(Role::Ingest).unwrap())).unwrap();
    let statuses =
        threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("status")).ok());
    let sleeps_in = |status: String| {
        let count = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
        count.unwrap().trim().parse::<u64>().unwrap()
    };
    statuses.filter(|status| status.starts_with("Name:\tio-")).map(sleeps_in).sum()
}

#[test]
fn signed_floods_over_tls_arrive_whole_and_in_order() {
    let mut broker = Broker::prepare(
        "ioThreads=2\naclEnable=true\ntls.server.certPath=broker.pem\ntls.server.keyPath=broker.key\n\
         tls.server.mode=enforcing",
    );
    CertificateAuthority::new().issue(&broker, "broker");
    broker.write_acl(&[("shop-app", "admin: true")]);
    broker.up();
    let dial = |secret: String| {
        let mut client = Dialer::of(&broker.config()).unwrap().dial(&format!("{}:10911", broker.ip)).unwrap();
        client.credentials = Some(Credentials { key: "shop-app".into(), secret: Secret::new(secret) });
        client
    };
    let flood_and_check = |number, topic: &str| {
        if number == 0 {
            let codes = pipeline(&mut dial("a wrong secret".into()), 2000, |client, _| {
                client.post_send(Kind::Request, &OutgoingMessage { topic, body: b"x", ..Default::default() });
            });
            return assert_eq!(Vec::from_iter(codes), [(result::NO_PERMISSION, 2000)]);
        }
        let (count, size) = if number == 1 { (8, 1_000_000) } else { (2000, 700) };
        let client = &mut dial(secret_of("shop-app"));
        flood(client, topic, 0, count, size);
        assert_eq!(bodies(&read(client, topic, 0, count)), numbers(count));
    };
    // The main thread does the jobs that the others do not get to, which on a busy host can be nearly all.
    let sleeps_before = sleeps_of_io_threads(&broker);
    let mut round = 0;
    wait_until("the threads to have had work", || {
        round += 1;
        on_each_connection(|number, topic| flood_and_check(number, &format!("{topic}-{round}")));
        sleeps_of_io_threads(&broker) > sleeps_before + 10
    });
}

#[test]
fn each_receipt_is_that_of_its_own_send() {
    let broker = Broker::start("ioThreads=2");
    on_each_connection(|number, topic| {
        let mut client = broker.client();
        client.version = VERSION_WITH_RECALL;
        client.encoding = [Encoding::Json, Encoding::Binary][number % 2];
        let post = |client: &mut Client, id: &str| {
            let properties = &join(&[("DELAY", "3"), ("UNIQ_KEY", id)]);
            client.post_send(
                Kind::Request,
                &OutgoingMessage { topic, properties, body: b"x", ..Default::default() },
            )
        };
        let sends = Vec::from_iter(numbers(1000).into_iter().map(|id| (post(&mut client, &id), id)));
        for (opaque, id) in sends {
            let receipt = client.reply_to(opaque).unwrap();
            let handle = RecallHandle::decode(receipt.text("recallHandle").unwrap()).unwrap();
            assert_eq!((receipt.encoding, handle.topic.as_str(), handle.id), (client.encoding, topic, id));
            assert_eq!(handle.position.unwrap().0, position_in(receipt.text("msgId").unwrap()));
        }
    });
    assert_eq!(broker.pending(), 1000 * CONNECTIONS as u64);
}

#[test]
fn connections_that_break_off_or_talk_nonsense_have_their_earlier_sends_stored() {
    let broker = Broker::start("ioThreads=2");
    on_each_connection(|number, topic| {
        for _ in 0..20 {
            let mut client = broker.client();
            let message = OutgoingMessage { topic, properties: &delay(3), body: b"x", ..Default::default() };
            for _ in 0..10 {
                client.post_send(Kind::OneWay, &message);
            }
            if number % 2 == 0 {
                client.unsent().extend(b"\0\0\0\x08\0\0\0\x04{{{{");
            }
            client.flush().unwrap();
        }
    });
    wait_until("every send", || broker.pending() == 200 * CONNECTIONS as u64);
    broker.await_log("closed the connection from");
}
