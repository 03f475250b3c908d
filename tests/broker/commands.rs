//! The everyday commands, such as `send`, `consume` and `levels`.

use std::io::{Read, Write};
use std::process::Stdio;

use duemq_client::OutgoingMessage;
use duemq_model::lane::Lane;
use duemq_model::link::Role;

use crate::support::broker::{Broker, DUEMQ};
use crate::support::messages::*;
use crate::support::{wait_for, wait_until};

#[test]
fn consume_waits_for_a_new_topic_and_shows_how_late_a_message_was() {
    let broker = Broker::start("");
    let mut consume = broker.command(DUEMQ);
    let consume =
        consume.args(["consume", "-t", "orders", "-g", "g", "--count", "1", "--json"]).stdout(Stdio::piped());
    let mut consume = consume.spawn().unwrap();
    wait_until("the consumer to join", || broker.client().members("g").is_ok());
    let sent =
        broker.json(&["send", "-t", "orders", "--level", "1", "--tag", "unpaid", "--key", "42", "close 42"]);
    let mut line = String::new();
    consume.stdout.take().unwrap().read_to_string(&mut line).unwrap();
    assert!(consume.wait().unwrap().success());
    let shown: serde_json::Value = serde_json::from_str(&line).unwrap();
    assert_eq!((&shown["msg_id"], &sent[0]["delay_ms"]), (&sent[0]["msg_id"], &1000.into()));
    assert!(shown["body"] == "close 42" && shown["tag"] == "unpaid" && shown["keys"][0] == "42");
    assert!(shown["late_ms"].as_f64().unwrap() >= 0.0);
}

#[test]
fn lines_are_sent_in_order_however_they_were_saved_and_count_leaves_the_rest() {
    let broker = Broker::start("");
    let utf16: Vec<u8> =
        "\u{feff}one\r\n订单\r\nthree\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for input in ["one\n订单\nthree\n".as_bytes(), "\u{feff}one\r\n\r\n订单\r\n \nthree".as_bytes(), &utf16]
    {
        assert!(broker.run(&["send", "-t", "t"], input).status.success());
        let shown = [
            broker.json(&["consume", "-t", "t", "--count", "2"]),
            broker.json(&["consume", "-t", "t", "--count", "1"]),
        ];
        assert_eq!(
            shown.concat().iter().map(|shown| shown["body"].clone()).collect::<Vec<_>>(),
            ["one", "订单", "three"]
        );
    }
}

#[test]
fn a_body_is_decompressed_and_cannot_steer_the_terminal() {
    let broker = Broker::start("");
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    zlib.write_all(b"a\x1b[2J\nb").unwrap();
    broker
        .client()
        .send(&OutgoingMessage {
            topic: "t",
            sys_flag: 1,
            body: &zlib.finish().unwrap(),
            ..Default::default()
        })
        .unwrap();
    let output = broker.run(&["consume", "-t", "t", "--count", "1"], b"");
    assert!(String::from_utf8(output.stdout).unwrap().ends_with("no delay  a\\u{1b}[2J\\nb\n"));
}

#[test]
fn levels_shows_what_is_pending_and_what_is_overdue() {
    let broker = Broker::start("");
    broker.freeze(Role::Scheduler(Lane(2)));
    for level in [1, 2, 3, 3] {
        send(&mut broker.client(), "t", level, "x").unwrap();
    }
    let levels = wait_for("level 2 to be overdue", || {
        let levels = broker.json(&["levels"]).remove(0);
        (levels["levels"][1]["overdue_ms"].as_f64() > Some(1000.0) && levels["levels"][0]["released"] == 1)
            .then_some(levels)
    });
    let [first, _, third] = &levels["levels"].as_array().unwrap()[..] else { panic!() };
    assert!(first["pending"] == 0 && first["next_due_ms"].is_null() && first["last_lateness_ms"].is_f64());
    assert!(
        third["pending"] == 2
            && third["delay_ms"] == 3_600_000
            && third["next_due_ms"].as_i64() > levels["now_ms"].as_i64()
    );
    let text = String::from_utf8(broker.run(&["levels"], b"").stdout).unwrap();
    assert!(text.lines().nth(2).unwrap().ends_with("overdue"), "{text}");
    assert!(broker.failure(&["status"]).contains("1 of 9 processes are not up"));
}

#[test]
fn a_command_that_fails_says_why_in_one_line() {
    let mut broker = Broker::start("");
    assert!(broker.failure(&["send", "-t", "a b", "x"]).contains("a topic's name"));
    assert!(broker.failure(&["send", "-t", "t"]).contains("nothing was sent"));
    assert!(broker.failure(&["consume", "-t", "a b"]).contains("a topic's name"));
    assert!(broker.failure(&["clock", "accept"]).contains("no step to accept"));
    broker.stop();
    for command in [&["levels"][..], &["send", "-t", "t", "x"], &["consume", "-t", "t"]] {
        assert!(broker.failure(command).contains("no broker answers at"));
    }
    broker.set("flushDiskType=fast");
    assert!(broker.failure(&["up"]).contains("flushDiskType is \"fast\""));
}
