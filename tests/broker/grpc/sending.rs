//! Routes and sends, and what the two protocols make of each other's messages.

use std::io::Write;
use std::time::Duration;

use duemq_client::OutgoingMessage;
use duemq_gateway::proto::*;
use duemq_host::clock::wall_time;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_model::properties;
use duemq_remoting::bodies::TopicSettings;
use duemq_remoting::codes::{message_flag, request};
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use nix::sys::signal::Signal;

use crate::support::broker::Broker;
use crate::support::grpc::*;
use crate::support::messages::{bodies, bounds, join, read};

const HOUR: Duration = Duration::from_secs(3600);

/// A broker whose topics have one queue, which is the one that remoting's helpers read.
fn broker_with_single_queues() -> Broker {
    Broker::start("defaultTopicQueueNums=1")
}

#[test]
fn a_route_leads_to_the_address_that_was_dialled_and_creates_nothing() {
    let mut broker = Broker::start("");
    let queues = broker.grpc().route("orders").unwrap();
    assert_eq!(Vec::from_iter(queues.iter().map(|queue| queue.id)), [0, 1, 2, 3]);
    let address = &queues[0].broker.as_ref().unwrap().endpoints.as_ref().unwrap().addresses[0];
    assert_eq!((address.host.as_str(), address.port), ("mapped.test", 443));
    assert!(!broker.client().has_topic("orders").unwrap());
    broker.grpc().send(&message("orders", "first")).unwrap();
    assert_eq!(broker.client().queues("orders").unwrap().unwrap().write_queue_nums, 4);
    assert_status(broker.grpc().route("two words"), code::BAD_TOPIC, "letters");

    broker.stop();
    broker.set("autoCreateTopicEnable=false");
    broker.up();
    assert_eq!(broker.grpc().route("orders").unwrap().len(), 4);
    assert_status(broker.grpc().route("other"), code::TOPIC_NOT_FOUND, "autoCreateTopicEnable");
    assert_status(broker.grpc().send(&message("other", "x")), code::TOPIC_NOT_FOUND, "autoCreateTopicEnable");
}

#[test]
fn a_consumer_of_remoting_gets_all_that_was_sent_and_never_early() {
    let broker = broker_with_single_queues();
    let due_millis = wall_time().millis() + 300;
    let sent =
        message("t", "body").with_key("a").with_key("b").with_property("colour", "红").with(|system| {
            system.tag = Some("paid".into());
            let just_before = Timestamp::from_millis(due_millis - 1);
            system.delivery_time = Some(Timestamp { nanos: just_before.nanos + 1, ..just_before });
        });
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(b"body").unwrap();
    let packed = Message { body: packer.finish().unwrap().into(), ..sent.clone() };
    let result = broker.grpc().send(&packed.with(|system| system.body_encoding = encoding::GZIP)).unwrap();
    assert_eq!(result.message_id, sent.system().message_id);

    let [got] = read(&mut broker.client(), "t", 0, 1).try_into().unwrap();
    assert!(wall_time().millis() >= due_millis && got.due_millis() >= Some(due_millis));
    let property = |name| got.property(name).unwrap();
    assert_eq!(
        ["KEYS", "TAGS", "colour", "UNIQ_KEY"].map(property),
        ["a b", "paid", "红", &result.message_id]
    );
    assert_eq!(got.plain_body().unwrap(), b"body");
    assert_ne!(got.born_host.port(), 0, "it has the client's address, and not the gateway's");
}

#[test]
fn a_consumer_of_grpc_gets_all_that_remoting_has_sent() {
    let broker = Broker::start("");
    let mut packer = ZlibEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(b"abc").unwrap();
    let properties =
        &join(&[("DELAY", "1"), ("TAGS", "paid"), ("KEYS", "a b"), ("WAIT", "true"), ("colour", "red")]);
    let body = &packer.finish().unwrap();
    let sent_at = wall_time().millis();
    let outgoing =
        OutgoingMessage { topic: "t", properties, body, sys_flag: message_flag::COMPRESSED, queue: 2 };
    let response = broker.client().send(&outgoing).unwrap();

    let got = broker.grpc().receive_one("g", "t");
    let system = got.system();
    assert_eq!((got.text(), system.body_encoding), ("abc", encoding::IDENTITY));
    assert_eq!(system.body_digest.as_ref().unwrap().checksum, "900150983CD24FB0D6963F7D28E17F72");
    assert_eq!(
        (system.tag.as_deref(), system.keys.join(","), system.queue_id),
        (Some("paid"), "a,b".into(), 2)
    );
    assert_eq!(Vec::from_iter(got.user_properties.clone()), [("colour".into(), "red".into())]);
    assert_eq!(system.message_id[..16], response.text("msgId").unwrap()[..16]);
    let due = system.delivery_time.unwrap().millis_rounded_up();
    assert!((sent_at + 1000..=wall_time().millis()).contains(&due));
}

#[test]
fn a_bad_message_gets_rocketmqs_code_and_is_not_stored() {
    let broker = Broker::start("maxMessageSize=1000\ntimerMaxDelaySec=1000");
    let plain = || message("t", "x");
    let tagged = |tag: &str| plain().with(|system| system.tag = Some(tag.into()));
    let many_properties =
        (0..129).fold(plain(), |message, number| message.with_property(&format!("p{number}"), "v"));
    let cases = [
        (message("no spaces", "x"), code::BAD_TOPIC, "letters"),
        (message("SCHEDULE_TOPIC_XXXX", "x"), code::BAD_TOPIC, "the broker's own"),
        (message("t", ""), code::BODY_EMPTY, "empty"),
        (message("t", &"x".repeat(1001)), code::BODY_TOO_LARGE, "maxMessageSize is 1000"),
        (tagged("a|b"), code::BAD_TAG, "a|b"),
        (tagged(" "), code::BAD_TAG, "blank"),
        (plain().with_key("a\u{2}DELAY\u{1}3"), code::BAD_KEY, "control"),
        (plain().in_group(&"g".repeat(64)), code::BAD_MESSAGE_GROUP, "63 bytes"),
        (plain().with(|system| system.message_id.clear()), code::BAD_MESSAGE_ID, "needs an id"),
        (plain().with(|system| system.born_host = "h\u{2}".into()), code::BAD_REQUEST, "host"),
        (plain().with_property("DELAY", "3"), code::BAD_PROPERTY, "system's own"),
        (plain().with_property("a", "b\u{2}TAGS\u{1}c"), code::BAD_PROPERTY, "control"),
        (plain().with_property("DUEMQ_CANCLE_KEY", "k"), code::BAD_PROPERTY, "did you mean DUEMQ_CANCEL_KEY"),
        (plain().with_property("a", &"b".repeat(16_384)), code::PROPERTIES_TOO_LARGE, "16384"),
        (many_properties, code::PROPERTIES_TOO_LARGE, "128"),
        (plain().due_in(HOUR), code::BAD_DELIVERY_TIME, "timerMaxDelaySec"),
        (plain().due_at(wall_time().millis() / 1000), code::BAD_DELIVERY_TIME, "looks like seconds"),
        (plain().due_at(0).with(|system| system.delivery_time = None), code::BAD_DELIVERY_TIME, "needs"),
        (plain().with(|system| system.priority = Some(1)), code::UNSUPPORTED, "priorities"),
        (plain().with(|system| system.body_encoding = encoding::GZIP), code::CORRUPT_BODY, "unpacked"),
    ];
    let client = broker.grpc();
    for (message, code, cause) in &cases {
        assert_status(client.send(message), *code, cause);
    }
    assert!(!broker.client().has_topic("t").unwrap());
    assert_eq!(broker.json(&["status"])[0]["refused_sends"], cases.len());
    assert_status(
        client.with_header("x-mq-client-id", "").send(&plain()),
        code::NO_CLIENT_ID,
        "x-mq-client-id",
    );
}

#[test]
fn a_topic_with_a_type_takes_only_that_and_keeps_it_through_changes() {
    let mut broker = Broker::start("");
    let update = |broker: &Broker, attributes: &str| {
        let numbers = ["readQueueNums", "writeQueueNums", "perm"].map(|key| (key, 6.into()));
        let fields = [&numbers[..], &[("topic", "t".into()), ("attributes", attributes.into())]].concat();
        broker.client().call(request::UPDATE_TOPIC, &fields, &[])
    };
    update(&broker, "+message.type=DELAY").unwrap();
    assert!(update(&broker, "+message.type=LITE").is_err());
    broker.json(&["topic", "change", "-t", "t", "--queues", "2"]);
    broker.crash();
    broker.up();
    let listed = broker.client().call(request::TOPIC_CONFIG, &[("topic", "t".into())], &[]).unwrap();
    assert_eq!(listed.json_body::<TopicSettings>().unwrap().attributes["message.type"], "DELAY");

    let client = broker.grpc();
    for wrong in [message("t", "x"), message("t", "x").in_group("g"), message("t", "x").in_transaction()] {
        assert_status(client.send(&wrong), code::WRONG_MESSAGE_TYPE, "message.type=DELAY");
    }
    client.send(&message("t", "x").with_key("k").due_in(HOUR)).unwrap();
    assert_eq!(client.cancel("t", "k"), Ok(1));
    update(&broker, "-message.type").unwrap();
    crate::support::wait_until("the type to go", || client.send(&message("t", "x")).is_ok());
}

#[test]
fn a_pending_message_can_be_cancelled_replaced_and_recalled() {
    let broker = Broker::start("");
    let client = broker.grpc();
    let years_ahead = message("t", "x").with_key("a").due_in(5 * 8760 * HOUR);
    client.send(&years_ahead).unwrap();
    assert_eq!(client.cancel("t", "a"), Ok(1));
    assert_status(client.cancel("t", "b"), code::NOT_FOUND, "unknown");

    let recalled = client.send(&message("t", "x").due_in(HOUR)).unwrap();
    assert_eq!(client.recall("t", &recalled.recall_handle), Ok(recalled.message_id));
    assert_status(client.recall("t", "junk"), code::BAD_REQUEST, "not a recall handle");
    assert_eq!(broker.pending(), 0);

    let replacing =
        |body, delay| message("t", body).with_property(properties::REPLACE_KEY, "c").due_in(delay);
    client.send(&replacing("old", HOUR)).unwrap();
    let new = client.send(&replacing("new", Duration::ZERO)).unwrap();
    assert_eq!(client.receive_one("g", "t").text(), "new");
    assert_eq!(broker.pending(), 0);
    assert_status(client.recall("t", &new.recall_handle), code::BAD_REQUEST, "too late");
}

#[test]
fn a_batch_gets_a_result_for_each_message() {
    let broker = broker_with_single_queues();
    let client = broker.grpc();
    let cancel = message("t", "").with_property(properties::CANCEL_KEY, "nobody's");
    let batch = [message("t", "a"), message("t", "later").due_in(HOUR), message("t", "b"), cancel];
    let reply = client.send_all(&batch);
    assert_eq!(reply.status.unwrap().code, code::MIXED_RESULTS);
    let codes = Vec::from_iter(reply.entries.iter().map(|entry| entry.status.as_ref().unwrap().code));
    assert_eq!(codes, [code::OK, code::OK, code::OK, code::NOT_FOUND]);
    assert_eq!((reply.entries[0].offset, reply.entries[2].offset), (0, 1));
    assert_eq!(client.recall("t", &reply.entries[1].recall_handle).unwrap(), batch[1].system().message_id);

    let two_topics = client.send_all(&[message("t", "c"), message("u", "d")]);
    assert_status(checked(two_topics.status), code::BAD_REQUEST, "one topic");
    assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 2)), ["a", "b"]);
}

#[test]
fn a_retry_is_stored_once_only_for_an_sdk_that_gives_each_call_a_new_id() {
    let broker = broker_with_single_queues();
    let client_of =
        |language, id| broker.grpc().with_header("x-mq-language", language).with_header("x-mq-client-id", id);
    let stored = || bounds(&mut broker.client(), "t").1;
    let sent = message("t", "x");
    let first = client_of("JAVA", "one").send(&sent).unwrap();
    broker.restart_role(Role::Gateway, Signal::SIGKILL);
    // SDKs stamp each attempt with its own time.
    let retry = sent.clone().with(|system| system.born_time = Some(Timestamp::from_millis(1)));
    assert_eq!(client_of("JAVA", "one").send(&retry).unwrap(), first);
    assert_eq!((stored(), broker.counter(Role::Ingest, Counter::Resends)), (1, 1));

    client_of("JAVA", "a client whose ids happen to be the same").send(&sent).unwrap();
    client_of("JAVA", "one").send(&Message { body: "y".into(), ..sent.clone() }).unwrap();
    assert_eq!(stored(), 3);
    for language in ["PYTHON", "PYTHON", "RUST", "RUST"] {
        client_of(language, "two").send(&sent).unwrap();
    }
    assert_eq!(stored(), 7);
}
