//! Receiving and settling over HTTP.

use serde_json::json;

use crate::support::broker::Broker;
use crate::support::http::{HttpResponse, texts};

#[test]
fn a_message_is_extended_returned_and_acknowledged() {
    let broker = Broker::start("");
    let api = broker.api();
    let wanted = json!({ "wait": "50s", "lease": "1h" }).to_string();
    let waiting = api.begin("POST", "t/groups/g/receive", wanted.len(), &wanted);
    api.send("t", json!({ "body": "x" }));
    let first = HttpResponse::read(waiting).ok()["messages"][0]["handle"].take();

    api.post("t/groups/g/extend", json!({ "handles": [first], "lease": "2h" })).ok();
    assert_eq!(api.post("t/groups/g/receive", json!({})).ok(), json!({ "messages": [] }));
    api.post("t/groups/g/return", json!({ "handles": [first], "delay": "10ms" })).ok();
    let second = api.gather("t", 1).remove(0);
    assert_eq!(second["attempt"], 2);

    let bad_handles = json!([first, "junk", "no-such-broker junk"]);
    let handles = json!([first, "junk", second["handle"], "no-such-broker junk"]);
    let refused = api.post("t/groups/g/acknowledge", json!({ "handles": handles }));
    refused.assert_problem(409, "bad_handle", "given out again");
    assert_eq!(refused.body["handles"], bad_handles);
    let handles = json!({ "handles": [second["handle"]] });
    api.post("t/groups/g/return", handles.clone()).assert_problem(409, "bad_handle", "acknowledged");
    api.post("t/groups/g/acknowledge", handles).ok();
}

#[test]
fn a_message_that_is_given_up_is_a_dead_letter() {
    let broker = Broker::start("");
    let api = broker.api();
    api.send("t", json!({ "body": "poison" }));
    api.post("t/groups/g/give-up", json!({ "handles": [api.gather("t", 1)[0]["handle"]] })).ok();
    assert_eq!(texts(&api.gather("%25DLQ%25g", 1), "body"), ["poison"]);
}

#[test]
fn a_receive_filters_and_refuses_what_is_beyond_its_limits() {
    let broker = Broker::start("");
    let api = broker.api();
    api.send(
        "t",
        json!({ "body": "small", "tag": "a", "message_group": "m", "properties": { "size": "1" } }),
    );
    api.send(
        "t",
        json!({ "body": "large", "tag": "b", "message_group": "m", "properties": { "size": "9" } }),
    );
    let by_tag = api.post("t/groups/g/receive", json!({ "tags": "b || c", "wait": "50s" })).ok();
    assert_eq!(by_tag["messages"][0]["body"], "large");
    let by_sql = api.post("t/groups/h/receive", json!({ "sql": "size > 5", "wait": "50s" })).ok();
    assert_eq!(by_sql["messages"][0]["body"], "large");

    for (wanted, cause) in [
        (json!({ "max_messages": 129 }), "max_messages"),
        (json!({ "wait": "61s" }), "wait"),
        (json!({ "lease": "0s" }), "lease"),
        (json!({ "lease": "13h" }), "lease"),
        (json!({ "tags": "a", "sql": "b = 1" }), "only one"),
        (json!({ "sql": "size >" }), ""),
    ] {
        api.post("t/groups/g/receive", wanted).assert_invalid(cause);
    }
    api.post("t/groups/g/acknowledge", json!({ "handles": [] })).assert_invalid("at least one");
}
