//! Listing and counting pending messages.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::broker::Broker;
use crate::support::http::{HttpClient, texts};
use crate::support::wait_until;

/// Sends `count` messages like this one, and gives their ids.
fn send_many(api: &HttpClient, topic: &str, count: usize, mut message: Value) -> Vec<String> {
    message["body"] = "x".into();
    let sent = api.post(&format!("{topic}/messages"), json!({ "messages": vec![message; count] })).ok();
    texts(sent["messages"].as_array().unwrap(), "id").into_iter().map(String::from).collect()
}

fn tomorrow() -> String {
    (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24)).to_string()
}

#[test]
fn the_pages_have_each_message_once_in_due_order_even_if_many_are_due_together() {
    let broker = Broker::start("");
    let api = broker.api();
    let mut ids = send_many(&api, "t", 700, json!({ "at": tomorrow() }));
    for _ in 0..5 {
        ids.extend(send_many(&api, "t", 500, json!({ "level": 3 })));
        ids.extend(send_many(&api, "t", 20, json!({ "delay": "1h" })));
        send_many(&api, "another", 100, json!({ "level": 3 }));
    }
    broker.json(&["pause", "-t", "t"]);
    ids.extend(send_many(&api, "t", 300, json!({ "delay": "1ms" })));
    wait_until("the brake to hold them", || broker.levels().timers.pending == 800);

    let listed = api.list("t", "limit=230");
    assert_eq!(listed.len(), ids.len());
    assert_eq!(BTreeSet::from_iter(texts(&listed, "id")), ids.iter().map(String::as_str).collect());
    assert!(texts(&listed, "due_at").is_sorted());
    assert_eq!(listed.iter().take_while(|timer| timer["braked"] == true).count(), 300);
    assert!(listed.iter().all(|timer| timer["held"] == false));
    let cursor = api.get("t/timers").ok()["next_cursor"].take();
    assert_eq!(api.count("t", &format!("cursor={}", cursor.as_str().unwrap())), ids.len() as u64);
    assert_eq!(api.count("t", ""), ids.len() as u64);
}

#[test]
fn a_cursor_goes_on_after_its_own_message_is_cancelled() {
    let broker = Broker::start("");
    let api = broker.api();
    let at = tomorrow();
    for key in ["a", "b", "c"] {
        api.put(&format!("t/timers/{key}"), json!({ "at": at })).ok();
    }
    let first = api.get("t/timers?limit=1&count=true").ok();
    assert_eq!((&first["timers"][0]["keys"][0], &first["count"]), (&json!("a"), &json!(3)));
    api.delete("t/timers/a").ok();
    let rest = api.get(&format!("t/timers?limit=2&cursor={}", first["next_cursor"].as_str().unwrap())).ok();
    assert_eq!([&rest["timers"][0]["keys"][0], &rest["timers"][1]["keys"][0]], ["b", "c"]);
    assert_eq!(rest.get("next_cursor"), None);
}

#[test]
fn the_filters_are_those_of_the_command_line() {
    let broker = Broker::start("");
    let api = broker.api();
    api.get("t/timers").assert_problem(404, "no_such_topic", "t");
    api.send("t", json!({ "body": "not delayed" }));
    assert_eq!(api.get("t/timers").ok(), json!({ "timers": [] }));
    let at = tomorrow();
    send_many(&api, "t", 1, json!({ "level": 3, "tag": "Aa" }));
    send_many(&api, "t", 2, json!({ "delay": "2h", "tag": "BB", "keys": ["k"] }));
    send_many(&api, "t", 4, json!({ "at": at, "keys": ["k"] }));
    for (filters, count) in [
        ("level=3", 1),
        ("level=timer", 6),
        // The two tags have one hash.
        ("tag=Aa", 1),
        ("key=k", 6),
        ("key=k&tag=BB", 2),
        ("key=none", 0),
        (&format!("due_before={at}"), 3),
        (&format!("due_after={at}"), 4),
        (&format!("sent_before={at}"), 7),
        (&format!("sent_after={at}"), 0),
        ("held=true", 0),
    ] {
        assert_eq!(api.count("t", filters), count, "{filters}");
        assert_eq!(api.list("t", &format!("limit=2&{filters}")).len() as u64, count, "{filters}");
    }
    for (query, cause) in [
        ("tags=a", "unknown field `tags`"),
        ("limit=0", "limit"),
        ("limit=1001", "limit"),
        ("level=hold", "level"),
        ("cursor=AAAA", "cursor"),
        ("due_after=2030-01-01T10:00:00+08:00", "%2B"),
    ] {
        api.get(&format!("t/timers?{query}")).assert_invalid(cause);
    }
}
