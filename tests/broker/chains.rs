//! A consumer sends a received message on, with all its properties. It does what its sender asks now.

use duemq_client::{Client, OutgoingMessage};
use duemq_host::clock::wall_time;
use duemq_model::properties;
use duemq_remoting::codes::request;
use duemq_remoting::message::Received;

use crate::support::broker::Broker;
use crate::support::messages::*;

const HOUR_MILLIS: i64 = 3_600_000;

/// Sends a received message again. As a client's setters do, `set` replaces the properties of the same names.
fn send_on(client: &mut Client, message: &Received, topic: &str, set: &[(&str, &str)]) {
    let kept =
        properties::pairs(&message.properties).filter(|(name, _)| set.iter().all(|(new, _)| new != name));
    let properties = properties::rejoin(set.iter().copied().chain(kept));
    client
        .send(&OutgoingMessage { topic, properties: &properties, body: &message.body, ..Default::default() })
        .unwrap();
}

/// Each way to ask for a delay. Only that of the level is fixed: it is `level`'s.
fn delays(level: u8, millis: i64) -> [(&'static str, String); 5] {
    let due = wall_time().millis() + millis;
    [
        ("DELAY", level.to_string()),
        ("TIMER_DELAY_SEC", (millis / 1000).to_string()),
        ("TIMER_DELAY_MS", millis.to_string()),
        ("TIMER_DELIVER_MS", due.to_string()),
        ("__STARTDELIVERTIME", due.to_string()),
    ]
}

/// The minutes from now until each pending message of a topic is due.
fn minutes_to_wait(broker: &Broker, topic: &str) -> Vec<i64> {
    let minutes = |shown: &serde_json::Value| {
        (shown["due_ms"].as_i64().unwrap() - wall_time().millis() + 59_999) / 60_000
    };
    broker.json(&["pending", "-t", topic]).iter().map(minutes).collect()
}

#[test]
fn a_new_delay_of_any_kind_follows_a_delay_of_any_kind() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    for (name, value) in delays(1, 1) {
        send_with(client, "first", &[(name, &value)], name).unwrap();
    }
    for received in read(client, "first", 0, 5) {
        for (name, value) in delays(3, HOUR_MILLIS) {
            send_on(client, &received, "second", &[(name, &value)]);
        }
    }
    assert_eq!(minutes_to_wait(&broker, "second"), [60; 25]);
}

#[test]
fn a_timer_that_is_sent_on_without_a_delay_arrives_at_once() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    send_with(client, "level", &[("DELAY", "1")], "x").unwrap();
    let level = read(client, "level", 0, 1).remove(0);
    assert_eq!(level.property("DELAY"), Some("1"));
    // The level of its first trip does not come back on its third.
    for (name, value) in &delays(0, 1000)[1..] {
        send_on(client, &level, "timer", &[(name, value)]);
    }
    for timer in read(client, "timer", 0, 4) {
        send_on(client, &timer, "plain", &[]);
    }
    assert_eq!((bounds(client, "plain"), broker.pending()), ((0, 4), 0));
    assert!(read(client, "plain", 0, 4).iter().all(|message| message.due_millis().is_none()));
}

#[test]
fn a_timer_waits_on_a_groups_own_topics_too() {
    let broker = Broker::start("messageDelayLevel=0s 0s 0s");
    let client = &mut broker.client();
    send_with(client, "t", &[("TIMER_DELAY_MS", "1")], "x").unwrap();
    let received = read(client, "t", 0, 1).remove(0);
    send_back(client, "g", &received, 0, 16).unwrap();
    let retry = read(client, "%RETRY%g", 0, 1).remove(0);
    for topic in ["%RETRY%g", "%DLQ%g"] {
        send_on(client, &received, topic, &[("TIMER_DELAY_SEC", "3600")]);
        send_on(client, &retry, topic, &[("TIMER_DELAY_SEC", "3600")]);
        assert_eq!(minutes_to_wait(&broker, topic), [60; 2], "{topic}");
    }
    // The level of the last retry does not hold back a message that its consumer gives up.
    send_on(client, &retry, "%DLQ%g", &[]);
    assert_eq!(read(client, "%DLQ%g", 0, 1)[0].due_millis(), None);
}

#[test]
fn a_committed_message_that_is_sent_on_is_a_transaction_only_if_its_sender_says_so() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    let commit = |client: &mut Client, offset: u64| {
        let half = read(client, "RMQ_SYS_TRANS_HALF_TOPIC", offset, 1).remove(0);
        let fields = [
            ("producerGroup", "p".into()),
            ("tranStateTableOffset", offset.into()),
            ("commitLogOffset", half.position.0.into()),
            ("commitOrRollback", 8.into()),
        ];
        client.call(request::END_TRANSACTION, &fields, &[]).unwrap();
    };
    let transaction = [("TRAN_MSG", "true"), ("PGROUP", "p")];
    send_with(client, "t", &[transaction[0], transaction[1], ("DELAY", "1")], "x").unwrap();
    commit(client, 0);
    let received = read(client, "t", 0, 1).remove(0);

    send_on(client, &received, "plain", &[("DELAY", "0")]);
    assert_eq!(bounds(client, "plain"), (0, 1));
    send_on(client, &received, "again", &[transaction[0], transaction[1], ("TIMER_DELAY_SEC", "3600")]);
    assert_eq!(minutes_to_wait(&broker, "again"), [0; 0]);
    commit(client, 1);
    assert_eq!(minutes_to_wait(&broker, "again"), [60]);
}

#[test]
fn the_retry_of_a_message_that_was_sent_on_names_its_new_topic() {
    let broker = Broker::start("messageDelayLevel=0s");
    let client = &mut broker.client();
    send(client, "first", 0, "x").unwrap();
    let received = read(client, "first", 0, 1).remove(0);
    send_back(client, "g", &received, 0, 16).unwrap();
    let retry = read(client, "%RETRY%g", 0, 1).remove(0);
    send_on(client, &retry, "second", &[]);
    let received = read(client, "second", 0, 1).remove(0);
    send_back(client, "h", &received, 0, 16).unwrap();
    let second_retry = read(client, "%RETRY%h", 0, 1).remove(0);
    assert_eq!(second_retry.property("RETRY_TOPIC"), Some("second"));
    assert_ne!(second_retry.property("ORIGIN_MESSAGE_ID"), retry.property("ORIGIN_MESSAGE_ID"));
}

#[test]
fn a_dead_letter_does_not_keep_the_level_of_the_retry_that_it_never_had() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    let fields = [("b", "%RETRY%g".into()), ("e", 0.into()), ("i", "DELAY\u{1}19".into()), ("j", 17.into())];
    client.call(request::SEND_SHORT, &fields, b"given up").unwrap();
    let letter = read(client, "%DLQ%g", 0, 1).remove(0);
    send_on(client, &letter, "t", &[]);
    send_on(client, &letter, "t", &[("TIMER_DELAY_SEC", "3600")]);
    assert_eq!((bounds(client, "t"), minutes_to_wait(&broker, "t")), ((0, 1), vec![60]));
}
