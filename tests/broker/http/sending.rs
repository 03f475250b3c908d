//! Sends over HTTP.

use serde_json::json;

use crate::support::broker::Broker;
use crate::support::grpc::receive_request;
use crate::support::http::texts;

#[test]
fn a_message_arrives_with_all_that_it_was_sent_with_over_either_protocol() {
    let broker = Broker::start("");
    let api = broker.api();
    let message = json!({
        "body": "订单\n42", "tag": "paid", "keys": ["42", "a/b"], "message_group": "m",
        "properties": { "shop": "é" },
    });
    let receipt = api.send("t", message.clone());
    assert_eq!(receipt, json!({ "id": receipt["id"], "repeated": false }));
    let received = api.gather("t", 1).remove(0);
    for (field, value) in message.as_object().unwrap() {
        assert_eq!(received[field], *value, "{field}");
    }
    assert_eq!((&received["id"], &received["attempt"]), (&receipt["id"], &json!(1)));
    assert_eq!(broker.grpc().gather(&receive_request("other", "t"), 1)[0].body, "订单\n42".as_bytes());

    for binary in ["/wA=", "AAE="] {
        api.send("t", json!({ "body_base64": binary }));
        let received = api.gather("t", 1).remove(0);
        assert_eq!((&received["body_base64"], received.get("body")), (&json!(binary), None));
    }
}

#[test]
fn each_message_of_a_batch_has_its_own_delay_and_none_is_early() {
    let broker = Broker::start("");
    let api = broker.api();
    let tomorrow = jiff::Timestamp::now().as_second() + 86_400;
    let tomorrow = jiff::Timestamp::from_second(tomorrow).unwrap();
    let in_shanghai = tomorrow.display_with_offset(jiff::tz::offset(8)).to_string();
    let messages = json!([
        { "body": "at", "at": in_shanghai },
        { "body": "delay", "delay": "500ms" },
        { "body": "level", "level": 1 },
        { "body": "past", "at": "2020-01-01T00:00:00Z" },
    ]);
    let receipts = api.post("t/messages", json!({ "messages": messages })).ok()["messages"].take();
    assert_eq!(receipts[0]["due_at"], format!("{tomorrow:.3}"));

    let mut bodies = Vec::new();
    for _ in 0..3 {
        let received = api.gather("t", 1).remove(0);
        let due: jiff::Timestamp = received["due_at"].as_str().unwrap().parse().unwrap();
        assert!(due <= jiff::Timestamp::now());
        assert_eq!(received["properties"], json!({}));
        bodies.push(received["body"].as_str().unwrap().to_owned());
    }
    bodies.sort();
    assert_eq!(bodies, ["delay", "level", "past"]);
    assert_eq!(broker.pending(), 1);
}

#[test]
fn what_is_not_understood_is_refused_with_its_cause_and_not_stored() {
    let broker = Broker::start("");
    let api = broker.api();
    for (body, cause) in [
        (r#"{"body": "x", "dealy": "1h"}"#, "unknown field `dealy`"),
        (r#"{"messages": [{"body": "x"}, {"body": "x", "dealy": "1h"}]}"#, "messages[1].dealy"),
        (r#"{"messages": [{"body": "x"}], "delay": "1h"}"#, "unknown field `delay`"),
        (r#"{"messages": [{"body": "x"}, {"delay": "1h"}]}"#, "messages[1]: a message has one of body"),
        (r#"{"messages": [["x"]]}"#, "expected an object"),
        (r#"{"messages": []}"#, "at least one"),
        (r#"{"body": "x", "delay": "1h", "delay": "0s"}"#, "duplicate field"),
        (r#"{"body": "x", "delay": 60}"#, "delay: invalid type"),
        (r#"{"body": "x", "delay": "60"}"#, "delay: write numbers with the units"),
        (r#"{"body": "x", "delay": "-1s"}"#, "negative"),
        (r#"{"body": "x", "delay": "36000d"}"#, "timerMaxDelaySec"),
        (r#"{"body": "x", "at": "2030-01-01T10:00:00"}"#, "with its offset"),
        (r#"{"body": "x", "at": "0001-01-01T00:00:00Z"}"#, "before 2002"),
        (r#"{"body": "x", "level": 0}"#, "from 1 to 64"),
        (r#"{"body": "x", "level": 4}"#, "above the highest"),
        (r#"{"body": "x", "level": 1, "delay": "1s"}"#, "only one of"),
        (r#"{"body": ""}"#, "empty"),
        (r#"{"body_base64": "?"}"#, "body_base64"),
        (r#"{"body": "x", "keys": ["two words"]}"#, "keys[0]"),
        (r#"{"body": "x", "tag": "a\u0002DELAY\u00013"}"#, "control character"),
        (r#"{"body": "x", "properties": {"DUEMQ_CANCEL_KEY": "k"}}"#, "the broker's own"),
        (r#"{"body": "x", "properties": {"DELAY": "1"}}"#, "the system's own"),
        (r#"{"body": "x"} {}"#, "trailing"),
    ] {
        api.call("POST", "t/messages", body).assert_invalid(cause);
    }
    let message = || json!({ "body": "x" });
    api.post("t/messages?delay=1h", message()).assert_invalid("unknown field `delay`");
    api.post("a.b/messages", message()).assert_invalid("a topic's name");
    api.post("t/message", message()).assert_problem(404, "no_such_path", "openapi.json");
    let wrong_method = api.get("t/messages");
    wrong_method.assert_problem(405, "wrong_method", "Allow");
    assert!(wrong_method.head.contains("allow: post"));
    assert!(!broker.client().has_topic("t").unwrap());
    broker.await_log("refused POST \"/v1/topics/t/messages\"");
}

#[test]
fn a_repeat_of_an_idempotency_key_gets_the_first_receipt_and_stores_nothing() {
    let broker = Broker::start("");
    let api = broker.api();
    let once = api.with("Idempotency-Key", "one");
    let mut first = once.send("t", json!({ "body": "first", "delay": "1h" }));
    first["repeated"] = true.into();
    assert_eq!(once.send("t", json!({ "body": "second" })), first);
    assert_eq!(api.send("t", json!({ "body": "third", "idempotency_key": "one" })), first);
    once.post("t/messages", json!({ "body": "x", "idempotency_key": "two" })).assert_invalid("not both");

    let batch = json!({ "messages": [{ "body": "a", "level": 3 }, { "body": "b", "level": 3 }] });
    let [sent, repeated] = [(); 2].map(|()| {
        api.with("Idempotency-Key", "many").post("t/messages", batch.clone()).ok()["messages"].take()
    });
    assert_eq!(texts(sent.as_array().unwrap(), "id"), texts(repeated.as_array().unwrap(), "id"));
    assert_eq!([&sent[1]["repeated"], &repeated[1]["repeated"]], [false, true]);
    assert_eq!(broker.pending(), 3);
}
