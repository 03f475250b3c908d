//! Finding a message by its key or id.

use std::net::TcpListener;

use duemq_client::{Client, ClientError, PullRequest};
use duemq_model::offset_id::OffsetId;
use duemq_remoting::codes::{request, result};
use duemq_remoting::message::Received;

use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::wait_for;

fn query(
    client: &mut Client,
    topic: &str,
    key: &str,
    is_id: &str,
    begin: i64,
) -> Result<Vec<Received>, ClientError> {
    let fields = [
        ("topic", topic.into()),
        ("key", key.into()),
        ("maxNum", 32.into()),
        ("beginTimestamp", begin.into()),
        ("endTimestamp", i64::MAX.into()),
        ("_UNIQUE_KEY_QUERY", is_id.into()),
    ];
    Ok(Received::decode_all(&client.call(request::QUERY, &fields, &[])?.body)?)
}

fn view(client: &mut Client, id: &str) -> Result<Received, ClientError> {
    let position = position_in(id);
    Ok(Received::decode_all(&client.call(request::VIEW, &[("offset", position.into())], &[])?.body)?
        .remove(0))
}

#[test]
fn a_key_or_id_finds_what_reached_the_topic_whether_or_not_it_is_sorted_yet() {
    let mut broker = Broker::start("flushDiskType=ASYNC_FLUSH");
    let client = &mut broker.client();
    for (id, level) in [("plain", "0"), ("parked", "3"), ("released", "1")] {
        send_with(client, "t", &[("UNIQ_KEY", id), ("KEYS", "k other"), ("DELAY", level)], id).unwrap();
    }
    let consumed = read(client, "t", 0, 2);
    send_with(client, "elsewhere", &[("UNIQ_KEY", "plain"), ("KEYS", "k")], "x").unwrap();
    for _ in 0..2 {
        let client = &mut broker.client();
        let mut found = wait_for("the indexes", || query(client, "t", "k", "false", 0).ok());
        found.reverse();
        assert_eq!(found, consumed);
        assert_eq!(query(client, "t", "k", "false", consumed[1].store_millis).unwrap(), consumed[1..]);
        assert_eq!(query(client, "t", "plain", "true", 0).unwrap(), consumed[..1]);
        assert_refused(query(client, "t", "parked", "true", 0), result::NOT_FOUND, "no message");
        assert_eq!(
            bodies(&query(client, "SCHEDULE_TOPIC_XXXX", "k", "false", 0).unwrap()),
            ["released", "parked"]
        );
        broker.stop();
        broker.up();
    }
}

#[test]
fn the_id_of_a_send_finds_the_parked_message_in_its_levels_queue() {
    let broker = Broker::start("flushDiskType=ASYNC_FLUSH");
    let client = &mut broker.client();
    let id = send_with(client, "t", &[("DELAY", "3")], "parked").unwrap();
    let parked = view(client, &id).unwrap();
    assert_eq!(
        (&*parked.topic, parked.queue, parked.property("REAL_TOPIC")),
        ("SCHEDULE_TOPIC_XXXX", 2, Some("t"))
    );
    assert_eq!(
        client.pull(&PullRequest { queue: 2, ..pull("SCHEDULE_TOPIC_XXXX", 0) }).unwrap().messages,
        [parked]
    );
    assert_eq!(client.queues("SCHEDULE_TOPIC_XXXX").unwrap().unwrap().read_queue_nums, 3);
    assert_refused(view(client, "7FFFFFFFFFFFFFFF"), result::ERROR, "no message at position");
}

#[test]
fn a_broker_on_ipv6_has_its_address_in_ids_and_records() {
    let Ok(free) = TcpListener::bind("[::1]:0").and_then(|socket| socket.local_addr()) else {
        return eprintln!("skipped: this host has no IPv6");
    };
    // Below the range that the kernel gives out, since ::1 is shared with everybody.
    let port = 20_000 + free.port() % 3000 * 4;
    let broker =
        Broker::start(&format!("bindAddress=::1\nlistenPort={}\nnamesrvListenPort={port}", port + 3));
    let address = broker.config().network.local();
    let client = &mut Client::connect(address).unwrap();
    let id = send_with(client, "t", &[("DELAY", "3")], "x").unwrap();
    let parked = view(client, &id).unwrap();
    assert_eq!(
        (parked.store_host, OffsetId::new(address, parked.position).as_str(), id.len()),
        (address, &*id, 56)
    );
    assert_eq!(broker.json(&["cancel", &id])[0]["count"], 1);
}
