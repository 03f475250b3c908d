//! Bad sends, requests and frames, and what their clients are told.

use std::io::{Read, Write};
use std::net::TcpStream;

use duemq_client::OutgoingMessage;
use duemq_model::limits;
use duemq_remoting::codes::{request, result};

use crate::support::DEADLINE;
use crate::support::broker::Broker;
use crate::support::messages::*;

#[test]
fn a_bad_send_is_refused_with_its_cause_and_leaves_nothing() {
    let broker = Broker::start("maxMessageSize=1000");
    let client = &mut broker.client();
    let good = OutgoingMessage { topic: "t", body: &[b'x'; 1000], ..Default::default() };
    let long_name = "t".repeat(128);
    let huge = vec![0; 20 << 20];
    let soon = join(&[("DELAY", "soon")]);
    let timer = join(&[("TIMER_DELAY_SEC", "45s")]);
    let half = join(&[("TRAN_MSG", "true")]);
    let long_properties = join(&[("note", &"x".repeat(limits::PROPERTIES))]);
    for (send, code, cause) in [
        (
            OutgoingMessage { body: &[0; 1001], ..good },
            result::ILLEGAL_MESSAGE,
            "1001 bytes, and maxMessageSize is 1000",
        ),
        (OutgoingMessage { body: &huge, ..good }, result::ILLEGAL_MESSAGE, "maxMessageSize is 1000"),
        (OutgoingMessage { topic: "../t\nERROR", ..good }, result::ERROR, "a topic's name has"),
        (OutgoingMessage { topic: &long_name, ..good }, result::OVER_LIMIT, "1 to 127"),
        (OutgoingMessage { topic: "", ..good }, result::ERROR, "1 to 127"),
        (
            OutgoingMessage { topic: "SCHEDULE_TOPIC_XXXX", ..good },
            result::NO_PERMISSION,
            "send to the real topic",
        ),
        (OutgoingMessage { queue: 4, ..good }, result::ERROR, "has no queue 4"),
        (
            OutgoingMessage { properties: &soon, ..good },
            result::ILLEGAL_MESSAGE,
            "DELAY must be a level's number, not \"soon\"",
        ),
        (
            OutgoingMessage { properties: &long_properties, ..good },
            result::ILLEGAL_MESSAGE,
            "the properties have",
        ),
        (
            OutgoingMessage { properties: &timer, ..good },
            result::ILLEGAL_MESSAGE,
            "TIMER_DELAY_SEC must be a whole number",
        ),
        (OutgoingMessage { properties: &half, ..good }, result::ILLEGAL_MESSAGE, "needs the property PGROUP"),
    ] {
        assert_refused(client.send(&send), code, cause);
    }
    assert!(client.queues("t").unwrap().is_none());
    client.send(&good).unwrap();
    assert_eq!(broker.json(&["status"])[0]["refused_sends"], 11);
    assert!(broker.log().contains("refused request 310") && !broker.log().contains("\nERROR"));
}

#[test]
fn the_largest_message_arrives_even_with_the_smallest_segments() {
    let broker = Broker::start("maxMessageSize=15M\nmappedFileSizeCommitLog=64K\ningest.dirtyBytes=64K");
    let client = &mut broker.client();
    let topic = &"t".repeat(limits::TOPIC_NAME);
    let note = "n".repeat(limits::PROPERTIES - "DELAY.1.note..".len());
    let properties = join(&[("DELAY", "1"), ("note", &note)]);
    let body = vec![7; limits::BODY];
    client
        .send(&OutgoingMessage { topic, properties: &properties, body: &body, ..Default::default() })
        .unwrap();
    let message = &read(client, topic, 0, 1)[0];
    assert!(
        message.body == body && message.property("note") == Some(&note) && message.properties.len() <= 32_767
    );
}

#[test]
fn an_unknown_or_incomplete_request_is_answered_as_such() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    assert_refused(client.call(9999, &[], &[]), result::NOT_SUPPORTED, "request 9999 is not supported");
    assert_refused(client.call(request::PULL, &[], &[]), result::ERROR, "the field topic is missing");
    assert_refused(client.call(request::HEARTBEAT, &[], &b"[".repeat(100_000)), result::ERROR, "bad body");
    assert_refused(client.pull(&pull("t", 0)), result::NO_SUCH_TOPIC, "does not exist");
    assert_refused(client.update_topic("t", 1025, 6), result::OVER_LIMIT, "1 to 1024 queues");
}

#[test]
fn a_malformed_frame_closes_its_connection_only() {
    let broker = Broker::start("");
    let bystander = &mut broker.client();
    let frames: [&[u8]; 5] = [
        b"GET / HTTP/1.1\r\n\r\n",
        b"\0\0\0\0\0\0\0\0",
        b"\0\0\0\x08\x07\0\0\x04abcd",
        b"\0\0\0\x08\0\0\0\x04abcd",
        b"\0\0\0\x08\x01\0\0\x04abcd",
    ];
    for frame in frames {
        let mut socket = TcpStream::connect(broker.address()).unwrap();
        socket.set_read_timeout(Some(DEADLINE)).unwrap();
        socket.write_all(frame).unwrap();
        assert_eq!(socket.read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::ConnectionReset);
        send(bystander, "t", 0, "x").unwrap();
    }
    assert_eq!(broker.log().matches("closed the connection").count(), frames.len());
}

#[test]
fn a_request_may_arrive_a_byte_at_a_time_and_just_before_a_close() {
    let broker = Broker::start("");
    let header = br#"{"code":310,"flag":2,"extFields":{"b":"t","e":0}}"#;
    let lengths = [header.len() as u32 + 6, header.len() as u32].map(u32::to_be_bytes);
    let mut socket = TcpStream::connect(broker.address()).unwrap();
    socket.set_nodelay(true).unwrap();
    let client = &mut broker.client();
    client.update_topic("t", 1, 6).unwrap();
    for byte in [lengths.as_flattened(), header, b"hi"].concat() {
        assert_eq!(bounds(client, "t"), (0, 0));
        socket.write_all(&[byte]).unwrap();
    }
    drop(socket);
    assert_eq!(bodies(&read(client, "t", 0, 1)), ["hi"]);
}
