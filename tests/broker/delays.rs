//! Delay levels: when a message arrives, and in which order.

use std::time::Duration;

use duemq_client::{Client, OutgoingMessage, PullRequest, PullResult};
use duemq_host::clock::wall_time;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_model::offset_id::OffsetId;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::{Encoding, Kind};

use crate::support::broker::Broker;
use crate::support::messages::*;

#[test]
fn a_delayed_message_wakes_a_held_pull_with_all_that_was_sent() {
    let broker = Broker::start("");
    for (encoding, port, topic) in [(Encoding::Json, 10911, "json"), (Encoding::Binary, 10909, "binary")] {
        let mut client = Client::connect((broker.ip, port)).unwrap();
        client.encoding = encoding;
        let sent =
            [("TAGS", "订单"), ("KEYS", "a b"), ("UNIQ_KEY", "ID1"), ("shop", "\"x\"\n"), ("DELAY", "1")];
        let before = wall_time();
        let send = OutgoingMessage {
            topic,
            queue: 2,
            sys_flag: 0x301,
            properties: &join(&sent),
            body: b"\0\xffbody",
        };
        let receipt = client.send(&send).unwrap();
        let answered = wall_time();
        let held =
            client.post_pull(&PullRequest { queue: 2, hold: Duration::from_secs(60), ..pull(topic, 0) });
        let [message] = &PullResult::from_reply(client.reply_to(held).unwrap()).unwrap().messages[..] else {
            panic!()
        };

        assert!(wall_time() >= before + Duration::from_secs(1));
        let due = message.due_millis().unwrap();
        assert!((before.millis()..=answered.millis()).contains(&(due - 1000)) && message.store_millis >= due);
        assert!((before.millis()..=answered.millis()).contains(&message.born_millis));
        assert_eq!(
            (&*message.topic, message.queue, message.sys_flag, &*message.body),
            (topic, 2, 0x301, send.body)
        );
        for &(name, value) in &sent {
            assert_eq!(message.property(name), Some(value));
        }
        assert_eq!((message.store_host, receipt.get("queueId")), (broker.address(), Some("2")));
        assert_eq!(
            receipt.get("msgId").unwrap()[..16],
            OffsetId::new(broker.address(), message.position).as_str()[..16]
        );
    }
}

#[test]
fn a_level_keeps_the_order_of_sending_and_a_shorter_one_overtakes() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    send(client, "t", 3, "in an hour").unwrap();
    flood(client, "t", 1, 5000, 1);
    assert_eq!(bodies(&read(client, "t", 0, 5000)), numbers(5000));
    assert_eq!(broker.pending(), 1);
}

#[test]
fn level_zero_or_less_and_the_long_and_one_way_forms_of_a_send() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    client.post_send(Kind::OneWay, &OutgoingMessage { topic: "t", body: b"one-way", ..Default::default() });
    let properties = join(&[("DELAY", "-1"), ("DUEMQ_DUE_MS", "5")]);
    client
        .call(
            request::SEND,
            &[("topic", "t".into()), ("queueId", 0.into()), ("properties", properties.as_str().into())],
            b"long",
        )
        .unwrap();
    send(client, "t", 0, "zero").unwrap();
    assert_eq!(bounds(client, "t"), (0, 3));
    let messages = read(client, "t", 0, 3);
    assert_eq!(bodies(&messages), ["one-way", "long", "zero"]);
    assert!(messages.iter().all(|message| message.due_millis().is_none()));
    assert!(client.receive(Duration::ZERO).unwrap().is_none(), "a one-way send got an answer");
}

#[test]
fn clamping_gives_a_level_above_the_table_the_highest_and_is_logged_and_counted() {
    let broker = Broker::start("messageDelayLevel=1h 1s\ndelayLevelOverflow=clamp");
    let client = &mut broker.client();
    send(client, "t", 19, "clamped").unwrap();
    assert_eq!(read(client, "t", 0, 1)[0].property("DELAY"), Some("2"));
    assert_eq!(broker.levels().clamped, 1);
    broker.await_log("asked for delay level 19 on t and got the highest, 2");
}

#[test]
fn a_level_above_the_table_is_refused_except_in_a_retry_and_the_last_retry_is_a_dead_letter() {
    let broker = Broker::start("messageDelayLevel=1s");
    let client = &mut broker.client();
    assert_refused(
        send(client, "t", 2, "x"),
        result::ILLEGAL_MESSAGE,
        "delay level 2 is above the highest, 1",
    );
    for (times, body) in [(16, "retry"), (17, "dead")] {
        let level = delay(18);
        let fields =
            [("b", "%RETRY%g".into()), ("e", 0.into()), ("i", level.as_str().into()), ("j", times.into())];
        client.call(request::SEND_SHORT, &fields, body.as_bytes()).unwrap();
    }
    assert_eq!(bodies(&read(client, "%DLQ%g", 0, 1)), ["dead"]);
    assert_eq!(bodies(&read(client, "%RETRY%g", 0, 1)), ["retry"]);
}

#[test]
fn all_64_levels_run() {
    let broker = Broker::start(&format!("messageDelayLevel={}1s", "1d ".repeat(63)));
    send(&mut broker.client(), "t", 64, "last").unwrap();
    assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 1)), ["last"]);
}

#[test]
fn a_message_for_a_queue_that_has_gone_goes_to_one_that_is_read() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    let scheduler = broker.freeze(Role::Scheduler(Lane(1)));
    client
        .send(&OutgoingMessage {
            topic: "t",
            queue: 3,
            properties: &delay(1),
            body: b"moved",
            ..Default::default()
        })
        .unwrap();
    client.update_topic("t", 1, 6).unwrap();
    nix::sys::signal::kill(scheduler, nix::sys::signal::SIGCONT).unwrap();
    assert_eq!(bodies(&read(client, "t", 0, 1)), ["moved"]);
}
