//! Clients that ask too much of the gateway, which runs under a memory cap here.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use bytes::{BufMut, Bytes};
use duemq_client::bench::raise_open_file_limit;
use duemq_gateway::proto::*;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use tokio::sync::mpsc;

use crate::support::broker::Broker;
use crate::support::grpc::*;
use crate::support::messages::flood;
use crate::support::{DEADLINE, wait_for, wait_until};

const MIB: usize = 1 << 20;
const RESOURCE_EXHAUSTED: u32 = 8;
const UNIMPLEMENTED: u32 = 12;

/// The gateway has survived, and serves a new client.
fn assert_serves(broker: &Broker) {
    let client = wait_for("a place", || {
        Some(broker.grpc()).filter(|client| client.try_call::<StatusReply>("Heartbeat", &()).is_ok())
    });
    client.send(&message("small", "x")).unwrap();
    assert_eq!(broker.counter(Role::Gateway, Counter::Starts), 1);
}

fn prefix(len: usize) -> Vec<u8> {
    let mut bytes = vec![0];
    bytes.put_u32(len as u32);
    bytes
}

#[test]
fn the_largest_message_passes_and_requests_that_would_swell_are_refused() {
    let broker = Broker::start_capped("maxMessageSize=15M\nmaxBufferedBytes=64M");
    let client = broker.grpc();
    let largest = message("t", &"x".repeat(15 * MIB));
    client.send(&largest).unwrap();
    assert!(client.receive_one("g", "t").body == largest.body);

    let call = |method, request: Vec<u8>| {
        block_on(async { client.channel.begin(method, request.into()).await?.next::<StatusReply>().await })
    };
    let refusal_of = |fields: Vec<u8>| {
        checked(call("SendMessage", [prefix(fields.len()), fields].concat()).unwrap().unwrap().status)
    };
    assert_status(refusal_of([0x0a, 0].repeat(7 * MIB)), code::BAD_TOPIC, "name");
    let empty_keys = message("t", "x").with(|system| system.keys = vec![String::new(); MIB]);
    assert_status(client.send(&empty_keys), code::PROPERTIES_TOO_LARGE, "properties");
    assert_status(refusal_of(vec![0xff; 100]), code::BAD_REQUEST, "not protobuf");
    assert_eq!(call("SendMessage", prefix(1 << 30)).unwrap_err().grpc_code, Some(RESOURCE_EXHAUSTED));
    assert_eq!(call("AckMessage", prefix(MIB)).unwrap_err().grpc_code, Some(RESOURCE_EXHAUSTED));
    assert_eq!(call("PullMessage", prefix(0)).unwrap_err().grpc_code, Some(UNIMPLEMENTED));
    assert_serves(&broker);
}

#[test]
fn unfinished_requests_stay_within_the_budget_and_are_closed() {
    let broker = Broker::start_capped("maxFrameSeconds=2");
    let start = Bytes::from([prefix(4 * MIB), vec![0; MIB]].concat());
    let mut unfinished = Vec::new();
    for _ in 0..100 {
        let channel = broker.grpc().channel;
        let (sender, requests) = mpsc::unbounded_channel();
        sender.send(start.clone()).unwrap();
        unfinished.push((
            sender,
            spawn(async move { channel.begin_stream("SendMessage", requests).await.map(drop) }),
        ));
    }
    assert_serves(&broker);
    broker.await_log("near maxBufferedBytes");
    broker.await_log("did not finish a request or read a reply within 2 s");
    let large = SendMessageRequest { messages: vec![message("t", &"x".repeat(4 * MIB))] };
    wait_until("room for a large send", || {
        broker.grpc().try_call::<SendMessageReply>("SendMessage", &large).is_ok()
    });
    assert_serves(&broker);
}

#[test]
fn consumers_that_do_not_read_stay_within_the_budget_and_lose_nothing() {
    const COUNT: usize = 40;
    let broker = Broker::start_capped("maxFrameSeconds=2");
    flood(&mut broker.client(), "t", 0, COUNT, 4 * MIB);
    let brief = ReceiveMessageRequest {
        invisible_for: Some(Duration::from_secs(1).into()),
        ..receive_request("g", "t")
    };
    let deaf_reader = |_| {
        let channel = broker.grpc().channel;
        let request = framed(&brief);
        spawn(async move { channel.begin("ReceiveMessage", request).await })
    };
    let _unread = Vec::from_iter(Vec::from_iter((0..COUNT).map(deaf_reader)).into_iter().map(block_on));
    broker.await_log("near maxBufferedBytes");
    assert_serves(&broker);

    let client = broker.grpc();
    let mut numbers = std::collections::BTreeSet::new();
    wait_until("every message", || {
        let messages = client.receive(&receive_request("g", "t")).unwrap_or_default();
        numbers.extend(messages.iter().map(|message| message.text().trim_end().to_owned()));
        numbers.len() == COUNT
    });
    assert_serves(&broker);
}

#[test]
fn silent_connections_make_way_for_clients_and_another_protocol_is_named() {
    raise_open_file_limit().unwrap();
    let broker = Broker::start_capped("");
    let working = broker.grpc();
    working.send(&message("t", "x")).unwrap();
    let _silent = Vec::from_iter((0..1000).map(|_| TcpStream::connect(broker.gateway()).unwrap()));
    broker.await_log("the gateway has 512 connections, which is all that maxBufferedBytes allows");
    working.send(&message("t", "x")).unwrap();
    assert_serves(&broker);

    let mut remoting = TcpStream::connect(broker.gateway()).unwrap();
    remoting.set_read_timeout(Some(DEADLINE)).unwrap();
    remoting.write_all(&crate::support::crowd::send_frame(100)).unwrap();
    // The connection ends, with a reset or without.
    let _ = remoting.read_to_end(&mut Vec::new());
    broker.await_log("it does not speak gRPC");
}
