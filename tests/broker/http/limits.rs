//! Clients of HTTP that ask too much of the gateway, which runs under a memory cap here.

use std::io::{Read, Write};

use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use serde_json::json;

use crate::support::broker::Broker;
use crate::support::http::HttpResponse;
use crate::support::messages::flood;
use crate::support::wait_until;

const MIB: usize = 1 << 20;

/// The gateway has survived, and serves a new client.
fn assert_serves(broker: &Broker) {
    wait_until("a send", || broker.api().post("small/messages", json!({ "body": "x" })).status == 200);
    assert_eq!(broker.counter(Role::Gateway, Counter::Starts), 1);
}

#[test]
fn requests_that_are_too_large_or_would_swell_are_refused() {
    let broker = Broker::start_capped("maxMessageSize=1M");
    let api = broker.api();
    let largest = "x".repeat(MIB);
    api.send("t", json!({ "body": largest }));
    assert!(api.gather("t", 1)[0]["body"] == largest);
    api.post("t/messages", json!({ "body": largest + "x" })).assert_problem(
        413,
        "too_large",
        "maxMessageSize",
    );

    HttpResponse::read(api.begin("POST", "t/messages", 16 * MIB, "")).assert_problem(
        413,
        "too_large",
        "up to",
    );
    HttpResponse::read(api.begin("PATCH", "t/timers/k", MIB, "")).assert_problem(413, "too_large", "up to");
    let swelling = format!(r#"{{"messages": [{}{{}}]}}"#, "{},".repeat(MIB));
    api.call("POST", "t/messages", &swelling).assert_invalid("up to 1000");
    api.post("t/messages", json!({ "body": "x", "keys": vec!["k"; 129] })).assert_invalid("up to 128");
    api.get(&format!("t/timers/{}", "k".repeat(1025))).assert_invalid("1024 bytes");
    let long_head = api.with("Padding", &"x".repeat(20_000)).begin("GET", "t/timers", 0, "");
    assert_eq!(HttpResponse::read(long_head).status, 431);
    broker.await_log("a request's line and headers have up to");
    assert_serves(&broker);
}

#[test]
fn a_body_without_a_length_has_the_same_limit() {
    let broker = Broker::start("");
    let api = broker.api();
    let chunked = |method, path, pieces: &[&str]| {
        let mut request =
            api.head(method, path, 0).replace("Content-Length: 0", "Transfer-Encoding: chunked");
        for piece in pieces.iter().chain(&[""]) {
            request += &format!("{:x}\r\n{piece}\r\n", piece.len());
        }
        let mut socket = api.connect();
        // The gateway may refuse it before all is written.
        let _ = socket.write_all(request.as_bytes());
        HttpResponse::read(socket)
    };
    chunked("PUT", "t/timers/k", &[r#"{"delay":"#, r#" "1h"}"#]).ok();
    chunked("PATCH", "t/timers/k", &[&" ".repeat(MIB / 4), " "]).assert_problem(413, "too_large", "up to");
}

#[test]
fn unfinished_requests_stay_within_the_budget_and_are_closed() {
    let broker = Broker::start_capped("maxFrameSeconds=2");
    let api = broker.api();
    let mut unfinished = Vec::from_iter((0..100).map(|_| api.begin("POST", "t/messages", 4 * MIB, "{")));
    broker.await_log("near maxBufferedBytes");
    let mut without_headers = api.connect();
    without_headers.write_all(b"GET /v1/").unwrap();
    unfinished.push(without_headers);
    assert_serves(&broker);
    for mut socket in unfinished {
        // The connection ends, with a reset or without.
        let _ = socket.read_to_end(&mut Vec::new());
    }
    broker.await_log("did not finish a request or read a reply within 2 s");
    broker.await_log("did not finish a request's headers");
    wait_until("the memory", || broker.counter(Role::Gateway, Counter::GatewayBufferedBytes) == 0);
}

#[test]
fn a_consumer_that_does_not_read_is_closed_and_loses_nothing() {
    let broker = Broker::start_capped("maxFrameSeconds=2\nmaxMessageSize=15M\nmaxBufferedBytes=64M");
    flood(&mut broker.client(), "t", 0, 1, 12 * MIB);
    let wanted = r#"{"wait": "50s", "lease": "1s"}"#;
    let _deaf = broker.api().begin("POST", "t/groups/g/receive", wanted.len(), wanted);
    broker.await_log("did not finish a request or read a reply within 2 s");
    wait_until("the memory", || broker.counter(Role::Gateway, Counter::GatewayBufferedBytes) == 0);
    assert_eq!(broker.json(&["group", "lag", "-g", "g"])[0]["lag"], 1);
    assert_serves(&broker);
}
